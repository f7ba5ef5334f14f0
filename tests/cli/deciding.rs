//! `adopt` in parts, `reject`, `pin`, `rollback`, `undo` and `blame`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// `best` and the committed skill have each rule, from a run of its own.
fn adopted(letters: &str) -> (TestRepo, Server) {
    let (repo, server) = library();
    for letter in letters.chars() {
        assert_eq!(repo.learn(&letter.to_string())["outcome"], "promoted");
        repo.json("adopt --commit");
    }
    (repo, server)
}

#[test]
fn chosen_edits_are_adopted_and_the_rest_stay_on_offer() {
    let (repo, _server) = library();
    repo.learn("abc");
    repo.skillopt("adopt --edit 999").fails(2, "no edit \"999\"").says("File poetry");
    repo.json(&format!("adopt --edit {},{}", &repo.edit(RULES[0])[..7], repo.edit(RULES[2])));
    assert_eq!(rules_in(&repo.read(SKILL_PATH)), "ac");
    assert_eq!(repo.status()["copy"], "behind");
    repo.json("adopt");
    assert_eq!(repo.read(SKILL_PATH), repo.skill_at(BEST));
}

#[test]
fn adopt_asks_edit_by_edit() {
    let (repo, _server) = library();
    repo.learn("abc");
    assert_eq!(repo.json("adopt -i")["changed"], false, "no answer is no consent");
    let mut child = repo.command(PROGRAM, "adopt -i").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"n\nwhat?\ny\nq\n").unwrap();
    let asked = Finished::from(child.wait_with_output().unwrap()).exits(0).says("(3/3)").says("adopted 1 edit");
    let second =
        asked.stderr.split("Take it?").nth(1).unwrap().lines().find(|line| line.starts_with('+')).unwrap().to_owned();
    assert_eq!(repo.read(SKILL_PATH), format!("{SKILL}{}\n", &second[1..]));
}

#[test]
fn adopt_commits_only_the_skill_and_undo_takes_the_commit_back() {
    let (repo, _server) = library();
    repo.learn("a");
    repo.write("staged.txt", "mine");
    repo.git("add staged.txt");
    let head = repo.id("HEAD");
    let status = repo.git("status --porcelain");
    assert_eq!(repo.json("adopt --commit")["committed"], repo.id("HEAD"));
    assert_eq!(repo.git("show --format=%s --name-only"), format!("Add \"File history by period\"\n\n{SKILL_PATH}\n"));
    assert_eq!(repo.json("undo")["uncommitted"], true);
    assert_eq!((repo.id("HEAD"), repo.git("status --porcelain")), (head, status));
    repo.skillopt("undo").fails(2, "nothing to undo");
}

#[test]
fn undo_leaves_a_pushed_commit_and_restores_the_file() {
    let (repo, _server) = adopted("a");
    repo.publish();
    let head = repo.id("HEAD");
    repo.skillopt("undo").exits(0).says("no commit was removed");
    assert_eq!((repo.id("HEAD"), repo.read(SKILL_PATH)), (head, SKILL.into()));
}

#[test]
fn undo_restores_every_byte_and_merges_later_changes_or_refuses() {
    let (repo, _server) = library();
    let odd = format!("\u{feff}{}", SKILL.replace('\n', "\r\n").trim_end());
    repo.write(SKILL_PATH, &odd);
    repo.learn("a");
    repo.json("adopt");
    repo.json("undo");
    assert_eq!(repo.read(SKILL_PATH), odd);

    let (repo, _server) = library();
    repo.learn("a");
    repo.json("adopt");
    let reworded = with_rules("a").replace("by period", "by century");
    repo.write(SKILL_PATH, &reworded);
    repo.skillopt("undo").fails(2, "clash");
    assert_eq!(repo.read(SKILL_PATH), reworded);
    repo.write(SKILL_PATH, with_rules("a") + "- Mine.\n");
    assert_eq!(repo.json("undo")["merged"], true);
    assert_eq!(repo.read(SKILL_PATH), format!("{SKILL}- Mine.\n"));
}

#[test]
fn undoing_an_unconfirmed_adopt_offers_the_proposal_again() {
    let (repo, _server) = desk(&tasks(7), usual);
    let run = repo.json("run");
    repo.json("adopt --unconfirmed --commit");
    assert!(repo.git("log -1").contains("Skillopt-Verdict: unconfirmed"));
    let accepted = repo.id(BEST);
    repo.json("undo");
    assert_eq!((repo.skill_at(BEST), repo.id(&format!("{BEST}^"))), (SKILL.into(), accepted));
    assert_eq!(repo.status()["proposal"], run["proposal"]);
}

#[test]
fn a_rejected_proposal_is_withdrawn_and_its_reason_reaches_later_runs_on_any_model() {
    let (repo, server) = desk(&tasks(7), usual);
    repo.json("run");
    repo.skillopt("reject").fails(2, "needs a reason");
    repo.json("reject --reason 'Policy: the catalogue is closed'");
    assert_eq!(repo.status()["proposal"], json!(null));
    let since = server.count();
    assert_eq!(repo.json("run --model openai:other --rounds 1")["proposal"], json!(null));
    assert!(optimizer_input(&server, since).contains("Policy: the catalogue is closed"));
    assert!(repo.git(&format!("notes --ref=skillopt show {}", repo.edit(CURE))).contains("rejected-by-person"));

    repo.json("reject --lift");
    assert!(repo.status()["proposal"].is_string());
    repo.json("undo");
    assert_eq!(repo.status()["rejected"].as_array().unwrap().len(), 1);
    repo.json("undo");
    assert_eq!(repo.status()["rejected"], json!([]));
}

#[test]
fn a_rejected_edit_leaves_best_and_does_not_come_back_in_other_words() {
    let reworded = "- Always file cookery books by region, ahead of main ingredient.";
    let corrected = "- File cookery by cuisine ahead of main ingredient.";
    let (repo, _server) = desk(&three_subjects(), move |call| match call.body["model"] == "later" {
        true => propose(call, &[add(reworded), add(corrected)]),
        false => by_subject(call),
    });
    repo.learn("abc");
    repo.json(&format!("reject shelve {} -m 'we go by cuisine'", repo.edit(RULES[1])));
    assert_eq!(rules_in(&repo.skill_at(BEST)), "ac");
    repo.json("run --optimizer openai:later --rounds 1");
    let fate = |content: &str| {
        rulings(&repo).into_iter().find(|it| it["edit"]["content"] == content).unwrap()["verdict"].clone()
    };
    assert_eq!(fate(reworded), "refused");
    assert_ne!(fate(corrected), "refused");
}

#[test]
fn a_pin_never_moves_and_names_a_version_everywhere() {
    let (repo, _server) = library();
    repo.json("pin shelve v0");
    repo.learn("a");
    assert_eq!(repo.git("cat-file -t refs/skillopt/pins/shelve/v0"), "tag\n");
    repo.skillopt("pin shelve v0").fails(2, "never moves");
    for name in ["best", "a b", "../x", "x.lock"] {
        repo.skillopt(&format!("pin shelve '{name}'")).fails(2, "cannot be called");
    }
    repo.json("adopt");
    assert_eq!(repo.skillopt("export shelve v0 -o -").exits(0).stdout, SKILL);
    repo.skillopt("diff shelve v0").says(&format!("-{}", RULES[0]));
    repo.skillopt("diff shelve v0 best").says(&format!("+{}", RULES[0]));
    repo.skillopt("adopt shelve v0").fails(2, "rollback shelve v0 --adopt");
    repo.json("pin shelve v1");
    repo.json("undo");
    assert_eq!(repo.status()["pins"], json!(["v0"]));
}

#[test]
fn each_rollback_goes_one_version_back_by_a_new_commit_and_is_never_proposed_again() {
    let (repo, _server) = adopted("ab");
    repo.json("pin shelve both");
    for letters in ["a", ""] {
        let before = repo.id(BEST);
        repo.json("rollback");
        assert_eq!((repo.skill_at(BEST), repo.id(&format!("{BEST}^"))), (with_rules(letters), before));
    }
    repo.skillopt("rollback").fails(2, "no earlier version");
    _ = ["log", "status"].map(|line| repo.skillopt(line).says("reverted; the run had measured"));
    assert!(repo.git(&format!("notes --ref=skillopt show {BEST}")).contains("reverted"));
    assert_eq!(repo.read(SKILL_PATH), with_rules("ab"));
    repo.json("adopt --commit");
    assert_eq!(repo.read(SKILL_PATH), SKILL);
    assert_eq!(repo.learn("ab")["proposal"], json!(null));

    assert_eq!(repo.json("rollback shelve both --adopt")["label"], "confirmed");
    assert_eq!((repo.read(SKILL_PATH), repo.status()["rejected"].clone()), (with_rules("ab"), json!([])));
}

#[test]
fn one_edit_is_reverted_from_the_middle_around_the_person_s_own_and_undone() {
    let (repo, _server) = adopted("abc");
    let own = with_rules("abc").replace(RULES[2], &format!("- Mine.\n{}", RULES[2]));
    repo.write(SKILL_PATH, &own);
    repo.json(&format!("rollback --edit {} --adopt", repo.edit(RULES[1])));
    assert_eq!(
        (repo.skill_at(BEST), repo.read(SKILL_PATH)),
        (with_rules("ac"), own.replace(&format!("{}\n", RULES[1]), ""))
    );
    repo.json("undo");
    assert_eq!((repo.skill_at(BEST), repo.read(SKILL_PATH)), (with_rules("abc"), own));
    assert_eq!((repo.status()["label"].clone(), repo.status()["rejected"].clone()), (json!("confirmed"), json!([])));
}

#[test]
fn a_rollback_after_a_rejection_takes_out_the_rest_and_brings_nothing_back() {
    let (repo, _server) = adopted("a");
    repo.learn("bc");
    repo.json("adopt");
    repo.json("reject --edit 2 --reason harmful");
    repo.json("rollback --adopt");
    assert_eq!(repo.read(SKILL_PATH), with_rules("a"));
}

#[test]
fn a_rollback_keeps_what_the_person_wrote_before_the_run() {
    let (repo, _server) = adopted("a");
    repo.write(SKILL_PATH, with_rules("a") + "- Mine.\n");
    repo.learn("b");
    repo.json("adopt");
    repo.json("rollback --adopt");
    assert_eq!(repo.read(SKILL_PATH), with_rules("a") + "- Mine.\n");
}

#[test]
fn a_rollback_that_clashes_changes_nothing() {
    let (repo, _server) = adopted("a");
    repo.write(SKILL_PATH, with_rules("a").replace("by period", "by century"));
    let refs = repo.git("for-each-ref");
    repo.skillopt("rollback --adopt").fails(2, "clash");
    assert_eq!(repo.git("for-each-ref"), refs);
}

#[test]
fn a_plain_git_revert_is_not_offered_or_proposed_again() {
    let (repo, _server) = adopted("a");
    repo.git("revert --no-edit HEAD");
    assert_eq!(
        (repo.status()["copy"].clone(), repo.json("adopt")["changed"].clone()),
        (json!("reverted"), json!(false))
    );
    assert_eq!(repo.learn("ab")["outcome"], "promoted");
    assert_eq!(repo.skill_at(BEST), with_rules("b"));
}

#[test]
fn some_edits_that_were_committed_and_reverted_are_not_offered_again_and_the_rest_are() {
    let (repo, _server) = library();
    repo.learn("abc");
    repo.json(&format!("adopt --commit --edit {},{}", repo.edit(RULES[0]), repo.edit(RULES[2])));
    repo.git("revert --no-edit HEAD");
    repo.json("adopt");
    assert_eq!(rules_in(&repo.read(SKILL_PATH)), "b");
    assert_eq!(repo.json("adopt")["changed"], false);
    repo.json("undo");
    repo.learn("abc");
    assert_eq!(rules_in(&repo.skill_at(BEST)), "b");
}

#[test]
fn blame_names_the_person_or_the_run_with_its_failures_and_its_gain() {
    let (repo, _server) = adopted("a");
    repo.write(SKILL_PATH, with_rules("a") + "- Mine.\n");
    let blame = repo.json("blame");
    let [.., old, trained, new] = &blame["lines"].as_array().unwrap()[..] else { panic!() };
    assert_eq!([&old["author"], &trained["author"], &new["commit"]], [&json!("test"), &json!(null), &json!(null)]);
    assert_eq!((&trained["run"], &trained["commit"]), (&repo.json("show")["run"], &json!(repo.edit(RULES[0]))));
    repo.skillopt("blame")
        .says("is on history. -> stack")
        .says("won its race")
        .says("0% -> 33%")
        .says("The marks were wrong.");
}
