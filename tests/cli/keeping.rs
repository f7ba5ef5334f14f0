//! A person's files, branches and hooks outlast every command.
#![cfg(unix)]

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

fn taught() -> (Sandbox, Server) {
    let (sandbox, server) = library();
    sandbox.learn("ab");
    (sandbox, server)
}

/// Runs a command until it asks, changes a file, and answers.
fn interrupt(sandbox: &Sandbox, line: &str, question: &str, (path, text): (&str, &str), answer: &str) -> Finished {
    let mut child = sandbox.command(PROGRAM, line).stdin(Stdio::piped()).spawn().unwrap();
    let mut said = Vec::new();
    while !said.ends_with(question.as_bytes()) {
        said.push(0);
        child.stderr.as_mut().unwrap().read_exact(std::slice::from_mut(said.last_mut().unwrap())).unwrap();
    }
    sandbox.write(path, text);
    child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn deinit_names_all_that_goes_and_keeps_what_only_has_our_names() {
    let (sandbox, _server) = taught();
    let review = sandbox.json("review")["branch"].as_str().unwrap().to_owned();
    for line in [
        &format!("branch backup/{BEST} {BEST}"),
        "branch skillopt/mine/best",
        &format!("switch -q {review}"),
        "commit -q --amend --no-edit --date=2020-01-01",
        "switch -q main",
    ] {
        sandbox.git(line);
    }
    sandbox.json("hook install");
    sandbox.write(
        ".git/hooks/pre-push",
        sandbox.read(".git/hooks/pre-push").replace("updates=", "make test || exit\nupdates="),
    );
    sandbox.json("hook install");
    sandbox
        .skillopt("deinit")
        .exits(2)
        .says(&format!("\n  refs/heads/{BEST}"))
        .says("\n  .git/hooks/pre-push")
        .says(&format!("{review} stays"));
    sandbox.json("deinit --force");
    assert_eq!(
        sandbox.git("branch --format=%(refname:short)"),
        format!("backup/{BEST}\nmain\nskillopt/mine/best\n{review}\n")
    );
    assert_eq!(sandbox.read(".git/hooks/pre-push"), "#!/bin/sh\nmake test || exit\n");
}

#[test]
fn an_edit_that_is_saved_while_a_command_waits_is_merged_or_stops_it() {
    let (sandbox, _server) = taught();
    let mine = SKILL.replace("alone", "only");
    interrupt(&sandbox, "adopt -i", "[q]uit:", (SKILL_PATH, &mine), "a\n").fails(2, "has changed since it was read");
    assert_eq!(sandbox.read(SKILL_PATH), mine);

    let drafts =
        format!("{}\n{}\n{}\n", json!({"prompt": "a", "expect": "a", "reviewed": false}), tasks(2)[0], tasks(2)[1]);
    sandbox.write(TASKS_PATH, &drafts);
    let more = format!("{drafts}# Mine.\n");
    interrupt(&sandbox, "tasks review", "[q]uit:", (TASKS_PATH, &more), "a\n").exits(0);
    assert_eq!(sandbox.read(TASKS_PATH), more.replace("false", "true"));
    sandbox.json("undo");
    assert_eq!(sandbox.read(TASKS_PATH), more);
}

#[test]
fn new_line_endings_are_no_clash() {
    let (sandbox, _server) = taught();
    sandbox.write(SKILL_PATH, SKILL.replace('\n', "\r\n"));
    sandbox.json("adopt");
    assert_eq!(sandbox.read(SKILL_PATH), with_rules("ab").replace('\n', "\r\n"));
}

#[test]
fn added_tasks_never_break_or_hide_the_suite() {
    let sandbox = Sandbox::new(SKILL, &[]);
    sandbox.write_tasks("../new.jsonl", &tasks(4)[3..]);
    let array = format!("{:#}", json!(tasks(3)));
    sandbox.write(TASKS_PATH, &array);
    sandbox.json("tasks import shelve ../new.jsonl");
    assert_eq!(sandbox.json("tasks check")["tasks"], 4);
    sandbox.json("undo");
    assert_eq!(sandbox.read(TASKS_PATH), array);

    sandbox.write("../data.txt", "");
    sandbox.write_tasks("../filed.jsonl", &[json!({"prompt": "p", "expect": "x", "files": ["data.txt"]})]);
    sandbox.skillopt("tasks import shelve ../filed.jsonl").fails(2, "would break the file");
    std::fs::rename(sandbox.folder.join(TASKS_PATH), sandbox.folder.join(TASKS_PATH.replace("jsonl", "json"))).unwrap();
    sandbox.skillopt("tasks import shelve ../new.jsonl").fails(2, "only be added to a JSONL file");
    sandbox.skillopt(&format!("tasks import shelve ../new.jsonl -o {TASKS_PATH}")).fails(2, "would hide");
}

#[test]
fn undo_acts_on_this_clone_and_that_branch_and_restores_the_index() {
    let (sandbox, _server) = taught();
    sandbox.write(SKILL_PATH, SKILL.replace("a book", "staged"));
    sandbox.git("add --all");
    sandbox.write(SKILL_PATH, SKILL.replace("a book", "saved"));
    let before = sandbox.git("status --porcelain=2 --branch");
    sandbox.json("adopt --commit");
    sandbox.git("gc -q --prune=now");
    sandbox.git("switch -q -c other");
    sandbox.skillopt("undo").fails(2, "was made on main");
    sandbox.git("switch -q main");
    sandbox.command("cp", "-a . ../copy").status().unwrap();
    let copy = sandbox.at("../copy");
    copy.json("undo");
    assert_eq!((copy.git("status --porcelain=2 --branch"), rules_in(&sandbox.read(SKILL_PATH))), (before, "ab".into()));
    assert!(copy.git(&format!("show :{SKILL_PATH}")).contains("staged"));
}

#[test]
fn a_run_that_was_pruned_here_can_be_purged_from_the_remote() {
    let (sandbox, _server) = library();
    let origin = sandbox.publish();
    let first = sandbox.learn("u")["run"].as_str().unwrap().to_owned();
    sandbox.learn("a");
    for line in ["push", "prune --keep 1", &format!("purge shelve {first}"), "push"] {
        sandbox.json(line);
    }
    assert!(!origin.git("for-each-ref refs/skillopt/runs").contains(&first));
}
