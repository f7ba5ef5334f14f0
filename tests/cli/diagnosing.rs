//! `doctor`.

use crate::scripted::*;
use crate::support::*;

#[test]
fn a_sound_setup_takes_one_call_that_holds_nothing_of_the_skill() {
    let (repo, server) = desk(&tasks(24), |call| Response::text(call, "Hello."));
    repo.skillopt("doctor --offline").exits(0).says("was not called");
    repo.skillopt("doctor").exits(0).says("openai:m answers").says("1 valid skill, 1 with tasks");
    assert_eq!((server.count(), server.calls()[0].system()), (1, ""));
}

#[test]
fn every_fault_is_named_at_once_with_its_fix() {
    let (repo, ..) = trained();
    let refusing = Server::start(|_| Response::error(401, "No."));
    let repo = repo.using(&refusing);
    repo.write(TASKS_PATH, "{");
    repo.git(&format!("worktree add -q ../best {BEST}"));
    let found = repo.skillopt("doctor --json").exits(1).json();
    let errors: Vec<_> = found["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "error").collect();
    assert_eq!(
        errors.iter().map(|it| it["area"].as_str().unwrap()).collect::<Vec<_>>(),
        ["repository", "tasks", "model"]
    );
    assert!(errors.iter().all(|it| it["hints"][0].is_string()));
    repo.write(".skillopt.toml", "max_cals = 3");
    repo.skillopt("doctor").fails(1, "did you mean `max_calls`");
}

#[test]
#[cfg(unix)]
fn it_works_where_nothing_else_does_and_starts_no_agent_that_was_not_named() {
    let ollama = Server::start(|_| Response::error(404, "No."));
    let repo = TestRepo::plain().with("OLLAMA_HOST", &ollama.url);
    repo.script("../bin/claude", "touch ~/started");
    repo.skillopt("doctor --offline").exits(0).says("git init").says("claude auth login");
    assert!(!repo.home.path().join("started").exists());
    repo.script("../bin/git", "echo git version 2.20.1");
    repo.skillopt("doctor").fails(1, "git 2.20 is too old");
    repo.with("PATH", "").skillopt("doctor").fails(1, "cannot run git");
}
