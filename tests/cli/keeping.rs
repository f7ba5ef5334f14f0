//! A person's files, branches and hooks outlast every command.
#![cfg(unix)]

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

fn taught() -> (TestRepo, Server) {
    let (repo, server) = library();
    repo.learn("ab");
    (repo, server)
}

/// Runs a command until it asks, changes a file, and answers.
fn interrupt(repo: &TestRepo, line: &str, question: &str, (path, text): (&str, &str), answer: &str) -> Finished {
    let mut child = repo.command(PROGRAM, line).stdin(Stdio::piped()).spawn().unwrap();
    let mut said = Vec::new();
    while !said.ends_with(question.as_bytes()) {
        said.push(0);
        child.stderr.as_mut().unwrap().read_exact(std::slice::from_mut(said.last_mut().unwrap())).unwrap();
    }
    repo.write(path, text);
    child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn deinit_names_all_that_goes_and_keeps_what_only_has_our_names() {
    let (repo, _server) = taught();
    let review = repo.json("review")["branch"].as_str().unwrap().to_owned();
    for line in [
        &format!("branch backup/{BEST} {BEST}"),
        "branch skillopt/mine/best",
        &format!("switch -q {review}"),
        "commit -q --amend --no-edit --date=2020-01-01",
        "switch -q main",
    ] {
        repo.git(line);
    }
    repo.json("hook install");
    repo.write(
        ".git/hooks/pre-push",
        repo.read(".git/hooks/pre-push").replace("updates=", "make test || exit\nupdates="),
    );
    repo.json("hook install");
    repo.skillopt("deinit")
        .exits(2)
        .says(&format!("\n  refs/heads/{BEST}"))
        .says("\n  .git/hooks/pre-push")
        .says(&format!("{review} stays"));
    repo.json("deinit --force");
    assert_eq!(
        repo.git("branch --format=%(refname:short)"),
        format!("backup/{BEST}\nmain\nskillopt/mine/best\n{review}\n")
    );
    assert_eq!(repo.read(".git/hooks/pre-push"), "#!/bin/sh\nmake test || exit\n");
}

#[test]
fn an_edit_that_is_saved_while_a_command_waits_is_merged_or_stops_it() {
    let (repo, _server) = taught();
    let mine = SKILL.replace("alone", "only");
    interrupt(&repo, "adopt -i", "[q]uit:", (SKILL_PATH, &mine), "a\n").fails(2, "has changed since it was read");
    assert_eq!(repo.read(SKILL_PATH), mine);

    let drafts =
        format!("{}\n{}\n{}\n", json!({"prompt": "a", "expect": "a", "reviewed": false}), tasks(2)[0], tasks(2)[1]);
    repo.write(TASKS_PATH, &drafts);
    let more = format!("{drafts}# Mine.\n");
    interrupt(&repo, "tasks review", "[q]uit:", (TASKS_PATH, &more), "a\n").exits(0);
    assert_eq!(repo.read(TASKS_PATH), more.replace("false", "true"));
    repo.json("undo");
    assert_eq!(repo.read(TASKS_PATH), more);
}

#[test]
fn new_line_endings_are_no_clash() {
    let (repo, _server) = taught();
    repo.write(SKILL_PATH, SKILL.replace('\n', "\r\n"));
    repo.json("adopt");
    assert_eq!(repo.read(SKILL_PATH), with_rules("ab").replace('\n', "\r\n"));
}

#[test]
fn added_tasks_never_break_or_hide_the_suite() {
    let repo = TestRepo::new(SKILL, &[]);
    repo.write_tasks("../new.jsonl", &tasks(4)[3..]);
    let array = format!("{:#}", json!(tasks(3)));
    repo.write(TASKS_PATH, &array);
    repo.json("tasks import shelve ../new.jsonl");
    assert_eq!(repo.json("tasks check")["tasks"], 4);
    repo.json("undo");
    assert_eq!(repo.read(TASKS_PATH), array);

    repo.write("../data.txt", "");
    repo.write_tasks("../filed.jsonl", &[json!({"prompt": "p", "expect": "x", "files": ["data.txt"]})]);
    repo.skillopt("tasks import shelve ../filed.jsonl").fails(2, "would break the file");
    std::fs::rename(repo.folder.join(TASKS_PATH), repo.folder.join(TASKS_PATH.replace("jsonl", "json"))).unwrap();
    repo.skillopt("tasks import shelve ../new.jsonl").fails(2, "only be added to a JSONL file");
    repo.skillopt(&format!("tasks import shelve ../new.jsonl -o {TASKS_PATH}")).fails(2, "would hide");
}

#[test]
fn undo_acts_on_this_clone_and_that_branch_and_restores_the_index() {
    let (repo, _server) = taught();
    repo.write(SKILL_PATH, SKILL.replace("a book", "staged"));
    repo.git("add --all");
    repo.write(SKILL_PATH, SKILL.replace("a book", "saved"));
    let before = repo.git("status --porcelain=2 --branch");
    repo.json("adopt --commit");
    repo.git("gc -q --prune=now");
    repo.git("switch -q -c other");
    repo.skillopt("undo").fails(2, "was made on main");
    repo.git("switch -q main");
    repo.command("cp", "-a . ../copy").status().unwrap();
    let copy = repo.at("../copy");
    copy.json("undo");
    assert_eq!((copy.git("status --porcelain=2 --branch"), rules_in(&repo.read(SKILL_PATH))), (before, "ab".into()));
    assert!(copy.git(&format!("show :{SKILL_PATH}")).contains("staged"));
}

#[test]
fn a_run_that_was_pruned_here_can_be_purged_from_the_remote() {
    let (repo, _server) = library();
    let origin = repo.publish();
    let first = repo.learn("u")["run"].as_str().unwrap().to_owned();
    repo.learn("a");
    for line in ["push", "prune --keep 1", &format!("purge shelve {first}"), "push"] {
        repo.json(line);
    }
    assert!(!origin.git("for-each-ref refs/skillopt/runs").contains(&first));
}
