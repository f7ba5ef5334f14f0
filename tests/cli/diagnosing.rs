//! `doctor`.

use crate::scripted::*;
use crate::support::*;

#[test]
fn a_sound_setup_takes_one_call_that_holds_nothing_of_the_skill() {
    let (sandbox, server) = desk(&tasks(24), |call| Response::text(call, "Hello."));
    sandbox.skillopt("doctor --offline").exits(0).says("was not called");
    sandbox.skillopt("doctor").exits(0).says("openai:m answers").says("1 valid skill, 1 with tasks");
    assert_eq!((server.count(), server.calls()[0].system()), (1, ""));
}

#[test]
fn every_fault_is_named_at_once_with_its_fix() {
    let (sandbox, ..) = trained();
    let refusing = Server::start(|_| Response::error(401, "No."));
    let sandbox = sandbox.using(&refusing);
    sandbox.write(TASKS_PATH, "{");
    sandbox.git(&format!("worktree add -q ../best {BEST}"));
    let found = sandbox.skillopt("doctor --json").exits(1).json();
    let errors: Vec<_> = found["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "error").collect();
    assert_eq!(
        errors.iter().map(|it| it["area"].as_str().unwrap()).collect::<Vec<_>>(),
        ["repository", "tasks", "model"]
    );
    assert!(errors.iter().all(|it| it["hints"][0].is_string()));
    sandbox.write(".skillopt.toml", "max_cals = 3");
    sandbox.skillopt("doctor").fails(1, "did you mean `max_calls`");
}

#[test]
#[cfg(unix)]
fn it_works_where_nothing_else_does_and_starts_no_agent_that_was_not_named() {
    let ollama = Server::start(|_| Response::error(404, "No."));
    let sandbox = Sandbox::plain().with("OLLAMA_HOST", &ollama.url);
    sandbox.script("../bin/claude", "touch ~/started");
    sandbox.skillopt("doctor --offline").exits(0).says("git init").says("claude auth login");
    assert!(!sandbox.home.path().join("started").exists());
    sandbox.script("../bin/git", "echo git version 2.20.1");
    sandbox.skillopt("doctor").fails(1, "git 2.20 is too old");
    sandbox.with("PATH", "").skillopt("doctor").fails(1, "cannot run git");
}
