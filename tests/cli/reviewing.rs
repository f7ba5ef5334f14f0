//! `review`, and how `status` sees it land.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn branch(review: &Value) -> &str {
    review["branch"].as_str().unwrap()
}

#[test]
fn a_review_is_one_commit_on_the_target_with_the_evidence_and_leaves_the_checkout_alone() {
    let (repo, _server) = library();
    let run = repo.learn("ab");
    repo.write(SKILL_PATH, "half-written");
    let status = repo.git("status --porcelain --branch");
    let review = repo.json("review");
    assert_eq!(repo.git("status --porcelain --branch"), status);
    assert!(branch(&review).starts_with("skillopt/shelve/review/"));
    assert_eq!(repo.id(&format!("{}^", branch(&review))), repo.id("main"));
    assert_eq!(repo.git(&format!("diff --numstat main {}", branch(&review))), format!("2\t0\t{SKILL_PATH}\n"));
    let message = repo.try_git(&format!("log -1 {}", branch(&review)));
    let scores = format!("0% -> {:.0}%", 100.0 * run["candidate"].as_f64().unwrap());
    let tally = format!("{} better, 0 worse", run["evidence"]["better"]);
    let evidence = [scores.as_str(), &tally, "95% interval", "Better: b", "File history", "why: The marks", "Cost: "];
    evidence.into_iter().fold(message, Finished::says);
    assert_eq!(repo.json("review")["branch"], review["branch"]);
    repo.git("commit -q --allow-empty -m Later");
    assert_ne!(repo.json("review")["branch"], review["branch"], "a reused branch would conflict after a squash");
}

#[test]
fn status_sees_a_merge_a_rebase_and_a_squash() {
    for landing in ["merge -q --no-ff --no-edit", "cherry-pick", "merge -q --squash"] {
        let (repo, _server) = library();
        repo.learn("a");
        let review = repo.json("review");
        repo.write(SKILL_PATH, SKILL.replace("# Shelve", "# Shelving"));
        repo.commit();
        assert_eq!(repo.status()["reviews"][0]["landed"], false);
        repo.git(&format!("{landing} {}", branch(&review)));
        repo.git("commit -q --allow-empty -m Land");
        assert_eq!(
            (&repo.status()["reviews"][0]["landed"], &repo.status()["copy"]),
            (&json!(true), &json!("ahead")),
            "{landing}"
        );
        assert_eq!(repo.json("review")["branch"], json!(null));
    }
}

#[test]
fn a_landing_on_the_remote_shows_before_the_pull() {
    let (repo, _server) = library();
    repo.publish();
    repo.learn("a");
    repo.git(&format!("push -q origin {}:main", branch(&repo.json("review"))));
    repo.skillopt("status").says("has landed on main").says("pull main");
}

#[test]
fn any_proposal_can_be_reviewed_and_stays_labelled() {
    let (repo, _server) = library();
    repo.learn("u");
    let review = repo.json(&format!("review shelve {}", repo.edit(USELESS)));
    assert_eq!(review["label"], "unconfirmed");
    repo.try_git(&format!("show {}", branch(&review)))
        .says("Unconfirmed")
        .says("fixed 0 of")
        .says(&format!("+{USELESS}"));
}

#[test]
fn a_rollback_is_reviewed_with_its_reason() {
    let (repo, _server) = library();
    repo.learn("a");
    repo.json("adopt --commit");
    repo.json("rollback -m 'readers complained'");
    let review = repo.json("review");
    assert_eq!(repo.git(&format!("show {}:{SKILL_PATH}", branch(&review))), SKILL);
    assert!(
        review["title"] == "Revert 1 edit of shelve" && review["body"].as_str().unwrap().contains("readers complained")
    );
}

#[test]
#[cfg(unix)]
fn a_pull_request_is_opened_with_the_forge_s_program_or_else_by_hand() {
    for (host, program, flag) in [("github.com", "gh", "--head"), ("gitlab.example.com", "glab", "--source-branch")] {
        let (repo, _server) = library();
        let origin = repo.publish();
        let address = format!("https://me:hunter2@{host}/team/skills.git");
        repo.git(&format!("config url.{}.insteadOf {address}", repo.origin_url()));
        repo.git(&format!("remote set-url origin {address}"));
        repo.learn("a");

        repo.script(
            &format!("../bin/{program}"),
            "printf '%s\\n' \"$@\" >\"$HOME/asked\"; echo https://forge.example/pull/7",
        );
        let review = repo.json("review --pr");
        assert_eq!(
            (&review["url"], &review["commit"]),
            (&json!("https://forge.example/pull/7"), &json!(origin.id(branch(&review))))
        );
        let asked = repo.read("../asked");
        assert!(
            asked.contains(&format!("{flag}\n{}\n", branch(&review))) && asked.contains("6 better, 0 worse"),
            "{asked}"
        );

        repo.script(&format!("../bin/{program}"), "echo not logged in >&2; exit 4");
        let by_hand = repo.skillopt("review --pr").exits(0).says("not logged in").says("6 better, 0 worse");
        assert!(
            by_hand.stdout.contains(&format!("https://{host}/team/skills/")) && !by_hand.stdout.contains("hunter2")
        );
    }
}

#[test]
fn a_reviewer_sees_the_review_and_it_lands_only_when_the_remote_has_it() {
    for (flags, fetches) in [("", false), ("--single-branch", true)] {
        let (author, _server) = library();
        ["a", "b", "c"].iter().for_each(|name| author.write(&format!("skills/{name}/SKILL.md"), SKILL));
        author.commit();
        author.publish();
        author.learn("a");
        let review = author.json("review shelve");
        author.git(&format!("push -q origin {}", branch(&review)));
        let reviewer = author.another_clone("reviewer", flags);
        if fetches {
            assert_eq!(reviewer.json("fetch")["reviews"], json!([branch(&review)]));
        }
        let theirs = format!("origin/{}", branch(&review));
        reviewer.skillopt("").says(&format!("{theirs} is open, for main")).says(&format!("git show {theirs}"));

        reviewer.git(&format!("merge -q {theirs}"));
        reviewer.skillopt("status").says("is merged here and not yet pushed");
        assert_eq!(reviewer.status()["reviews"][0]["landed"], false);
        reviewer.git("push -q origin main");
        assert_eq!(reviewer.status()["reviews"][0]["landed"], true);
        author.git(&format!("push -q origin :{}", branch(&review)));
        reviewer.json("fetch");
        assert_eq!(reviewer.status()["reviews"], json!([]));
    }
}
