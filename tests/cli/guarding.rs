//! `check`, and the hook that runs it.

use crate::scripted::*;
use crate::support::*;

fn guarded() -> (TestRepo, Server) {
    let (repo, server) = library();
    repo.publish();
    repo.json("hook install");
    (repo, server)
}

fn push(repo: &TestRepo, file: &str, text: &str) -> Finished {
    repo.write(file, text);
    repo.commit();
    repo.try_git("push -q")
}

#[test]
fn the_hook_stops_each_fault_in_the_pushed_commits_and_calls_no_model() {
    let (repo, server) = guarded();
    let key = format!("sk-{}", "Ab3".repeat(10));
    for (file, text, cause) in [
        (SKILL_PATH, SKILL.replace("name: shelve", "name: Shelve"), "`name` must be"),
        (
            SKILL_PATH,
            format!("{SKILL}<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"),
            "SKILL.md:9: error: this is a conflict marker",
        ),
        ("docs/AGENTS.md", format!("Use {key}\n"), "secret key"),
        ("skills/shelve/references/api.md", format!("Use {key}\n"), "api.md:1: error"),
    ] {
        let stopped = push(&repo, file, &text).exits(1).says(cause);
        assert!(!stopped.stderr.contains(&key));
        repo.write(file, SKILL);
        repo.skillopt("check").exits(1).says(cause);
        repo.git("reset -q --hard origin/main");
    }
    repo.write(SKILL_PATH, "broken in the checkout alone");
    repo.write("other.txt", &key);
    repo.git("add other.txt");
    repo.git("commit -q -m Other");
    assert_eq!(repo.try_git("push -q").exits(0).stderr, "");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_secret_that_a_later_commit_takes_out_is_still_stopped() {
    let (repo, _server) = guarded();
    push(&repo, SKILL_PATH, &format!("{SKILL}ghp_{}\n", "a1".repeat(18))).exits(1);
    push(&repo, SKILL_PATH, SKILL).exits(1).says("secret key");
}

#[test]
fn markers_that_a_merge_commit_brings_are_stopped_on_a_new_branch_too() {
    let (repo, _server) = guarded();
    for (start, rule) in [("switch -q -c one", RULES[0]), ("switch -q -c two main", RULES[1])] {
        repo.git(start);
        repo.write(SKILL_PATH, format!("{SKILL}{rule}\n"));
        repo.commit();
        repo.git("push -q origin HEAD");
    }
    repo.try_git("merge one").exits(1);
    repo.commit();
    repo.try_git("push -q origin HEAD:refs/heads/three").exits(1).says("conflict marker");
}

#[test]
fn a_reverted_edit_is_stopped_until_it_is_restored() {
    let (repo, _server) = guarded();
    repo.learn("b");
    repo.json("rollback -m 'too vague'");
    let wrapped = format!("{SKILL}\nFile cookery by region\nahead of main ingredient.\n");
    let stopped = push(&repo, SKILL_PATH, &wrapped).exits(1).says("was reverted: too vague");
    let hint = stopped.stderr.split('`').find_map(|part| part.strip_prefix("git skillopt reject")).unwrap();
    repo.json(&format!("reject {hint}"));
    repo.try_git("push -q").exits(0);
}

#[test]
fn a_change_with_no_evidence_is_a_warning_or_by_a_setting_an_error() {
    let (repo, _server) = guarded();
    push(&repo, SKILL_PATH, &with_rules("a")).exits(0).says("warning: it has changed, and there is no evidence");
    repo.write(".skillopt.toml", "require_evidence = true\n");
    push(&repo, SKILL_PATH, &with_rules("ab")).exits(1).says("no evidence");
    repo.skillopt("check --config-from origin/main").exits(0);
    repo.json("compare shelve HEAD~1 HEAD");
    repo.try_git("push -q").exits(0);

    repo.learn("c");
    repo.git(&format!("merge -q --squash {}", repo.json("review")["branch"]));
    repo.git("commit -q -m Squashed");
    assert_eq!(repo.try_git("push -q").exits(0).stderr, "", "evidence is found by content");
}

#[test]
fn a_moved_pin_and_a_rewritten_best_are_stopped() {
    let (repo, _server) = guarded();
    repo.json("pin shelve v0");
    repo.learn("a");
    for line in ["pin shelve v1", "push"] {
        repo.json(line);
    }
    let pins = "refs/skillopt/pins/shelve";
    for refspec in [format!("+{pins}/v1:{pins}/v0"), format!(":{pins}/v0")] {
        repo.try_git(&format!("push origin {refspec}")).exits(1).says("move or delete a pin");
    }
    for refspec in [format!("+{BEST}^:refs/heads/{BEST}"), format!(":{BEST}")] {
        repo.try_git(&format!("push origin {refspec}")).exits(1).says("only moves forward");
    }
}

#[test]
fn an_existing_hook_keeps_its_name_its_input_and_its_veto_under_hooks_path() {
    let (repo, _server) = library();
    repo.publish();
    repo.git("config core.hooksPath ../hooks");
    repo.script("../hooks/pre-push", "echo \"${0##*/} $1 $(cat)\" >\"$HOME/seen\"; test ! -e \"$HOME/veto\"");
    let earlier = repo.read("../hooks/pre-push");
    assert_eq!(repo.at("skills").json("hook install")["chained"], true);
    assert_eq!(repo.json("hook install")["changed"], false);
    push(&repo, "a.txt", "a").exits(0);
    assert!(repo.read("../seen").starts_with(&format!("pre-push origin refs/heads/main {}", repo.id("HEAD"))));
    repo.write("../veto", "");
    push(&repo, "a.txt", "b").exits(1);
    repo.json("hook uninstall");
    assert_eq!(repo.read("../hooks/pre-push"), earlier);
}
