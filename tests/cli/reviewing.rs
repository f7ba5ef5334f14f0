//! `review`, and how `status` sees it land.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn branch(review: &Value) -> &str {
    review["branch"].as_str().unwrap()
}

#[test]
fn a_review_is_one_commit_on_the_target_with_the_evidence_and_leaves_the_checkout_alone() {
    let (sandbox, _server) = library();
    let run = sandbox.learn("ab");
    sandbox.write(SKILL_PATH, "half-written");
    let status = sandbox.git("status --porcelain --branch");
    let review = sandbox.json("review");
    assert_eq!(sandbox.git("status --porcelain --branch"), status);
    assert!(branch(&review).starts_with("skillopt/shelve/review/"));
    assert_eq!(sandbox.id(&format!("{}^", branch(&review))), sandbox.id("main"));
    assert_eq!(sandbox.git(&format!("diff --numstat main {}", branch(&review))), format!("2\t0\t{SKILL_PATH}\n"));
    let message = sandbox.try_git(&format!("log -1 {}", branch(&review)));
    let scores = format!("0% -> {:.0}%", 100.0 * run["candidate"].as_f64().unwrap());
    let tally = format!("{} better, 0 worse", run["evidence"]["better"]);
    let evidence = [scores.as_str(), &tally, "95% interval", "Better: b", "File history", "why: The marks", "Cost: "];
    evidence.into_iter().fold(message, Finished::says);
    assert_eq!(sandbox.json("review")["branch"], review["branch"]);
    sandbox.git("commit -q --allow-empty -m Later");
    assert_ne!(sandbox.json("review")["branch"], review["branch"], "a reused branch would conflict after a squash");
}

#[test]
fn status_sees_a_merge_a_rebase_and_a_squash() {
    for landing in ["merge -q --no-ff --no-edit", "cherry-pick", "merge -q --squash"] {
        let (sandbox, _server) = library();
        sandbox.learn("a");
        let review = sandbox.json("review");
        sandbox.write(SKILL_PATH, SKILL.replace("# Shelve", "# Shelving"));
        sandbox.commit();
        assert_eq!(sandbox.status()["reviews"][0]["landed"], false);
        sandbox.git(&format!("{landing} {}", branch(&review)));
        sandbox.git("commit -q --allow-empty -m Land");
        assert_eq!(
            (&sandbox.status()["reviews"][0]["landed"], &sandbox.status()["copy"]),
            (&json!(true), &json!("ahead")),
            "{landing}"
        );
        assert_eq!(sandbox.json("review")["branch"], json!(null));
    }
}

#[test]
fn a_landing_on_the_remote_shows_before_the_pull() {
    let (sandbox, _server) = library();
    sandbox.publish();
    sandbox.learn("a");
    sandbox.git(&format!("push -q origin {}:main", branch(&sandbox.json("review"))));
    sandbox.skillopt("status").says("has landed on main").says("pull main");
}

#[test]
fn any_proposal_can_be_reviewed_and_stays_labelled() {
    let (sandbox, _server) = library();
    sandbox.learn("u");
    let review = sandbox.json(&format!("review shelve {}", sandbox.edit(USELESS)));
    assert_eq!(review["label"], "unconfirmed");
    sandbox
        .try_git(&format!("show {}", branch(&review)))
        .says("Unconfirmed")
        .says("fixed 0 of")
        .says(&format!("+{USELESS}"));
}

#[test]
fn a_rollback_is_reviewed_with_its_reason() {
    let (sandbox, _server) = library();
    sandbox.learn("a");
    sandbox.json("adopt --commit");
    sandbox.json("rollback -m 'readers complained'");
    let review = sandbox.json("review");
    assert_eq!(sandbox.git(&format!("show {}:{SKILL_PATH}", branch(&review))), SKILL);
    assert!(
        review["title"] == "Revert 1 edit of shelve" && review["body"].as_str().unwrap().contains("readers complained")
    );
}

#[test]
#[cfg(unix)]
fn a_pull_request_is_opened_with_the_forge_s_program_or_else_by_hand() {
    for (host, program, flag) in [("github.com", "gh", "--head"), ("gitlab.example.com", "glab", "--source-branch")] {
        let (sandbox, _server) = library();
        let origin = sandbox.publish();
        let address = format!("https://me:hunter2@{host}/team/skills.git");
        sandbox.git(&format!("config url.{}.insteadOf {address}", sandbox.origin_url()));
        sandbox.git(&format!("remote set-url origin {address}"));
        sandbox.learn("a");

        sandbox.script(
            &format!("../bin/{program}"),
            "printf '%s\\n' \"$@\" >\"$HOME/asked\"; echo https://forge.example/pull/7",
        );
        let review = sandbox.json("review --pr");
        assert_eq!(
            (&review["url"], &review["commit"]),
            (&json!("https://forge.example/pull/7"), &json!(origin.id(branch(&review))))
        );
        let asked = sandbox.read("../asked");
        assert!(
            asked.contains(&format!("{flag}\n{}\n", branch(&review))) && asked.contains("6 better, 0 worse"),
            "{asked}"
        );

        sandbox.script(&format!("../bin/{program}"), "echo not logged in >&2; exit 4");
        let by_hand = sandbox.skillopt("review --pr").exits(0).says("not logged in").says("6 better, 0 worse");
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
