//! `adopt` in parts, `reject`, `pin`, `rollback`, `undo` and `blame`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// `best` and the committed skill have each rule, from a run of its own.
fn adopted(letters: &str) -> (Sandbox, Server) {
    let (sandbox, server) = library();
    for letter in letters.chars() {
        assert_eq!(sandbox.learn(&letter.to_string())["outcome"], "promoted");
        sandbox.json("adopt --commit");
    }
    (sandbox, server)
}

#[test]
fn chosen_edits_are_adopted_and_the_rest_stay_on_offer() {
    let (sandbox, _server) = library();
    sandbox.learn("abc");
    sandbox.skillopt("adopt --edit 999").fails(2, "no edit \"999\"").says("File poetry");
    sandbox.json(&format!("adopt --edit {},{}", &sandbox.edit(RULES[0])[..7], sandbox.edit(RULES[2])));
    assert_eq!(rules_in(&sandbox.read(SKILL_PATH)), "ac");
    assert_eq!(sandbox.status()["copy"], "behind");
    sandbox.json("adopt");
    assert_eq!(sandbox.read(SKILL_PATH), sandbox.skill_at(BEST));
}

#[test]
fn adopt_asks_edit_by_edit() {
    let (sandbox, _server) = library();
    sandbox.learn("abc");
    assert_eq!(sandbox.json("adopt -i")["changed"], false, "no answer is no consent");
    let mut child = sandbox.command(PROGRAM, "adopt -i").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"n\nwhat?\ny\nq\n").unwrap();
    let asked = Finished::from(child.wait_with_output().unwrap()).exits(0).says("(3/3)").says("adopted 1 edit");
    let second =
        asked.stderr.split("Take it?").nth(1).unwrap().lines().find(|line| line.starts_with('+')).unwrap().to_owned();
    assert_eq!(sandbox.read(SKILL_PATH), format!("{SKILL}{}\n", &second[1..]));
}

#[test]
fn adopt_commits_only_the_skill_and_undo_takes_the_commit_back() {
    let (sandbox, _server) = library();
    sandbox.learn("a");
    sandbox.write("staged.txt", "mine");
    sandbox.git("add staged.txt");
    let head = sandbox.id("HEAD");
    let status = sandbox.git("status --porcelain");
    assert_eq!(sandbox.json("adopt --commit")["committed"], sandbox.id("HEAD"));
    assert_eq!(
        sandbox.git("show --format=%s --name-only"),
        format!("Add \"File history by period\"\n\n{SKILL_PATH}\n")
    );
    assert_eq!(sandbox.json("undo")["uncommitted"], true);
    assert_eq!((sandbox.id("HEAD"), sandbox.git("status --porcelain")), (head, status));
    sandbox.skillopt("undo").fails(2, "nothing to undo");
}

#[test]
fn undo_leaves_a_pushed_commit_and_restores_the_file() {
    let (sandbox, _server) = adopted("a");
    sandbox.publish();
    let head = sandbox.id("HEAD");
    sandbox.skillopt("undo").exits(0).says("no commit was removed");
    assert_eq!((sandbox.id("HEAD"), sandbox.read(SKILL_PATH)), (head, SKILL.into()));
}

#[test]
fn undo_restores_every_byte_and_merges_later_changes_or_refuses() {
    let (sandbox, _server) = library();
    let odd = format!("\u{feff}{}", SKILL.replace('\n', "\r\n").trim_end());
    sandbox.write(SKILL_PATH, &odd);
    sandbox.learn("a");
    sandbox.json("adopt");
    sandbox.json("undo");
    assert_eq!(sandbox.read(SKILL_PATH), odd);

    let (sandbox, _server) = library();
    sandbox.learn("a");
    sandbox.json("adopt");
    let reworded = with_rules("a").replace("by period", "by century");
    sandbox.write(SKILL_PATH, &reworded);
    sandbox.skillopt("undo").fails(2, "clash");
    assert_eq!(sandbox.read(SKILL_PATH), reworded);
    sandbox.write(SKILL_PATH, with_rules("a") + "- Mine.\n");
    assert_eq!(sandbox.json("undo")["merged"], true);
    assert_eq!(sandbox.read(SKILL_PATH), format!("{SKILL}- Mine.\n"));
}

#[test]
fn undoing_an_unconfirmed_adopt_offers_the_proposal_again() {
    let (sandbox, _server) = desk(&tasks(7), usual);
    let run = sandbox.json("run");
    sandbox.json("adopt --unconfirmed --commit");
    assert!(sandbox.git("log -1").contains("Skillopt-Verdict: unconfirmed"));
    let accepted = sandbox.id(BEST);
    sandbox.json("undo");
    assert_eq!((sandbox.skill_at(BEST), sandbox.id(&format!("{BEST}^"))), (SKILL.into(), accepted));
    assert_eq!(sandbox.status()["proposal"], run["proposal"]);
}

#[test]
fn a_rejected_proposal_is_withdrawn_and_its_reason_reaches_later_runs_on_any_model() {
    let (sandbox, server) = desk(&tasks(7), usual);
    sandbox.json("run");
    sandbox.skillopt("reject").fails(2, "needs a reason");
    sandbox.json("reject --reason 'Policy: the catalogue is closed'");
    assert_eq!(sandbox.status()["proposal"], json!(null));
    let since = server.count();
    assert_eq!(sandbox.json("run --model openai:other --rounds 1")["proposal"], json!(null));
    assert!(optimizer_input(&server, since).contains("Policy: the catalogue is closed"));
    assert!(sandbox.git(&format!("notes --ref=skillopt show {}", sandbox.edit(CURE))).contains("rejected-by-person"));

    sandbox.json("reject --lift");
    assert!(sandbox.status()["proposal"].is_string());
    sandbox.json("undo");
    assert_eq!(sandbox.status()["rejected"].as_array().unwrap().len(), 1);
    sandbox.json("undo");
    assert_eq!(sandbox.status()["rejected"], json!([]));
}

#[test]
fn a_rejected_edit_leaves_best_and_does_not_come_back_in_other_words() {
    let reworded = "- Always file cookery books by region, ahead of main ingredient.";
    let corrected = "- File cookery by cuisine ahead of main ingredient.";
    let (sandbox, _server) = desk(&three_subjects(), move |call| match call.body["model"] == "later" {
        true => propose(call, &[add(reworded), add(corrected)]),
        false => by_subject(call),
    });
    sandbox.learn("abc");
    sandbox.json(&format!("reject shelve {} -m 'we go by cuisine'", sandbox.edit(RULES[1])));
    assert_eq!(rules_in(&sandbox.skill_at(BEST)), "ac");
    sandbox.json("run --optimizer openai:later --rounds 1");
    let fate = |content: &str| {
        rulings(&sandbox).into_iter().find(|it| it["edit"]["content"] == content).unwrap()["verdict"].clone()
    };
    assert_eq!(fate(reworded), "refused");
    assert_ne!(fate(corrected), "refused");
}

#[test]
fn a_pin_never_moves_and_names_a_version_everywhere() {
    let (sandbox, _server) = library();
    sandbox.json("pin shelve v0");
    sandbox.learn("a");
    assert_eq!(sandbox.git("cat-file -t refs/skillopt/pins/shelve/v0"), "tag\n");
    sandbox.skillopt("pin shelve v0").fails(2, "never moves");
    for name in ["best", "a b", "../x", "x.lock"] {
        sandbox.skillopt(&format!("pin shelve '{name}'")).fails(2, "cannot be called");
    }
    sandbox.json("adopt");
    assert_eq!(sandbox.skillopt("export shelve v0 -o -").exits(0).stdout, SKILL);
    sandbox.skillopt("diff shelve v0").says(&format!("-{}", RULES[0]));
    sandbox.skillopt("diff shelve v0 best").says(&format!("+{}", RULES[0]));
    sandbox.skillopt("adopt shelve v0").fails(2, "rollback shelve v0 --adopt");
    sandbox.json("pin shelve v1");
    sandbox.json("undo");
    assert_eq!(sandbox.status()["pins"], json!(["v0"]));
}

#[test]
fn each_rollback_goes_one_version_back_by_a_new_commit_and_is_never_proposed_again() {
    let (sandbox, _server) = adopted("ab");
    sandbox.json("pin shelve both");
    for letters in ["a", ""] {
        let before = sandbox.id(BEST);
        sandbox.json("rollback");
        assert_eq!((sandbox.skill_at(BEST), sandbox.id(&format!("{BEST}^"))), (with_rules(letters), before));
    }
    sandbox.skillopt("rollback").fails(2, "no earlier version");
    assert!(sandbox.git(&format!("notes --ref=skillopt show {BEST}")).contains("reverted"));
    assert_eq!(sandbox.read(SKILL_PATH), with_rules("ab"));
    sandbox.json("adopt --commit");
    assert_eq!(sandbox.read(SKILL_PATH), SKILL);
    assert_eq!(sandbox.learn("ab")["proposal"], json!(null));

    assert_eq!(sandbox.json("rollback shelve both --adopt")["label"], "confirmed");
    assert_eq!((sandbox.read(SKILL_PATH), sandbox.status()["rejected"].clone()), (with_rules("ab"), json!([])));
}

#[test]
fn one_edit_is_reverted_from_the_middle_around_the_person_s_own_and_undone() {
    let (sandbox, _server) = adopted("abc");
    let own = with_rules("abc").replace(RULES[2], &format!("- Mine.\n{}", RULES[2]));
    sandbox.write(SKILL_PATH, &own);
    sandbox.json(&format!("rollback --edit {} --adopt", sandbox.edit(RULES[1])));
    assert_eq!(
        (sandbox.skill_at(BEST), sandbox.read(SKILL_PATH)),
        (with_rules("ac"), own.replace(&format!("{}\n", RULES[1]), ""))
    );
    sandbox.json("undo");
    assert_eq!((sandbox.skill_at(BEST), sandbox.read(SKILL_PATH)), (with_rules("abc"), own));
    assert_eq!(
        (sandbox.status()["label"].clone(), sandbox.status()["rejected"].clone()),
        (json!("confirmed"), json!([]))
    );
}

#[test]
fn a_rollback_keeps_what_the_person_wrote_before_the_run() {
    let (sandbox, _server) = adopted("a");
    sandbox.write(SKILL_PATH, with_rules("a") + "- Mine.\n");
    sandbox.learn("b");
    sandbox.json("adopt");
    sandbox.json("rollback --adopt");
    assert_eq!(sandbox.read(SKILL_PATH), with_rules("a") + "- Mine.\n");
}

#[test]
fn a_rollback_that_clashes_changes_nothing() {
    let (sandbox, _server) = adopted("a");
    sandbox.write(SKILL_PATH, with_rules("a").replace("by period", "by century"));
    let refs = sandbox.git("for-each-ref");
    sandbox.skillopt("rollback --adopt").fails(2, "clash");
    assert_eq!(sandbox.git("for-each-ref"), refs);
}

#[test]
fn a_plain_git_revert_is_not_offered_or_proposed_again() {
    let (sandbox, _server) = adopted("a");
    sandbox.git("revert --no-edit HEAD");
    assert_eq!(
        (sandbox.status()["copy"].clone(), sandbox.json("adopt")["changed"].clone()),
        (json!("reverted"), json!(false))
    );
    assert_eq!(sandbox.learn("ab")["outcome"], "promoted");
    assert_eq!(sandbox.skill_at(BEST), with_rules("b"));
}

#[test]
fn blame_names_the_person_or_the_run_with_its_failures_and_its_gain() {
    let (sandbox, _server) = adopted("a");
    sandbox.write(SKILL_PATH, with_rules("a") + "- Mine.\n");
    let blame = sandbox.json("blame");
    let [.., old, trained, new] = &blame["lines"].as_array().unwrap()[..] else { panic!() };
    assert_eq!([&old["author"], &trained["author"], &new["commit"]], [&json!("test"), &json!(null), &json!(null)]);
    assert_eq!((&trained["run"], &trained["commit"]), (&sandbox.json("show")["run"], &json!(sandbox.edit(RULES[0]))));
    sandbox
        .skillopt("blame")
        .says("is on history. -> stack")
        .says("won its race")
        .says("0% -> 33%")
        .says("The marks were wrong.");
}
