//! Nothing outlives its command.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::agents::standing_in;
use crate::sandboxing::with_stubbed_calls;
use crate::support::*;

/// One process leaves the session, and one stays.
const START_TWO: &str = "(setsid sleep 300 & echo $! >> $LOG); sleep 300 & echo $! >> $LOG";

fn is_running(process: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

/// The program as a terminal starts it, even if these tests run under `nohup`.
fn hearing_hangups(repo: &TestRepo, line: &str) -> Command {
    let mut command = repo.command(PROGRAM, line);
    // SAFETY: `signal` is safe to call between a fork and an exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
    command
}

#[test]
fn a_time_out_and_any_signal_end_all_that_a_rollout_started() {
    for signal in ["", "INT", "HUP", "TERM", "KILL"] {
        let repo = standing_in("own", &[json!({"prompt": "p", "expect": "x"})], &format!("{START_TWO}; wait"));
        let flags = if signal.is_empty() { "--timeout 1 --retries 0" } else { "" };
        let child = hearing_hangups(&repo, &format!("eval --model cmd:own {flags}")).spawn().unwrap();
        wait_until(|| repo.read("../out/log").lines().count() >= 2);
        if !signal.is_empty() {
            repo.command("kill", &format!("-{signal} {}", child.id())).status().unwrap();
        }
        let code = child.wait_with_output().unwrap().status.code();
        assert_eq!(code, (signal != "KILL").then_some(if signal.is_empty() { 3 } else { 130 }), "{signal}");
        wait_until(|| !repo.read("../out/log").lines().any(is_running));
    }
}

#[test]
fn a_login_that_waits_ends_with_the_command() {
    for signal in ["TERM", "KILL"] {
        let (repo, server) = crate::scripted::desk(&crate::scripted::tasks(2), crate::scripted::usual);
        let repo = repo.with_log();
        repo.script("../bin/login", "echo $$ >> $LOG; exec sleep 300");
        repo.configure(&format!("[models.own]\nmodel = 'openai:m'\nurl = '{}'\nkey_command = 'login'\n", server.url));
        let mut child = repo.command(PROGRAM, "eval --model own").spawn().unwrap();
        wait_until(|| repo.read("../out/log").ends_with('\n'));
        repo.command("kill", &format!("-{signal} {}", child.id())).status().unwrap();
        wait_until(|| child.try_wait().unwrap().is_some() && !repo.read("../out/log").lines().any(is_running));
    }
}

#[test]
fn a_server_that_an_agent_or_a_check_leaves_behind_ends_with_it() {
    let repo = standing_in(
        "own",
        &[json!({"prompt": "p", "checks": [{"op": "command", "arg": START_TWO}]})],
        &format!("{START_TWO}; echo done"),
    );
    assert_eq!(repo.json("eval --model cmd:own --trust")["candidate"], 1.0);
    let started = repo.read("../out/log");
    assert!(started.lines().count() >= 4 && !started.lines().any(is_running), "{started}");
}

#[test]
fn a_workspace_is_its_owners_alone_and_one_that_a_kill_left_goes_with_the_next_command() {
    let script = "[ -s $LOG ] || { pwd > $LOG; sleep 300; }; echo x";
    let repo = standing_in("own", &[json!({"prompt": "p", "expect": "x"})], script);
    let mut child = repo.command(PROGRAM, "eval --model cmd:own -j1").spawn().unwrap();
    wait_until(|| repo.read("../out/log").ends_with('\n'));
    let workspace = std::path::PathBuf::from(repo.read("../out/log").trim());
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&workspace.metadata().unwrap().permissions()) & 0o777, 0o700);
    child.kill().and_then(|()| child.wait()).unwrap();
    repo.json("eval --model cmd:own");
    assert!(!workspace.exists());
}

#[test]
fn a_detached_run_says_how_to_stop_it() {
    let (repo, _server) = crate::scripted::desk(&crate::scripted::tasks(8), crate::scripted::usual);
    Finished::from(repo.command("nohup", "git-skillopt run").output().unwrap()).exits(0).says("`kill ");
    assert!(!Finished::from(hearing_hangups(&repo, "run").output().unwrap()).stderr.contains("`kill "));
}

/// Linux gives 0 for a process outside the PID namespace, as in a container, and for the session that init starts in.
#[test]
fn a_run_works_where_its_session_and_its_parent_have_no_id() {
    let (repo, _server) = crate::scripted::desk(&crate::scripted::tasks(24), crate::scripted::usual);
    let run = || hearing_hangups(&repo, "run").output().unwrap().into();
    let finished = with_stubbed_calls(&[libc::SYS_getsid, libc::SYS_getppid], 0, run).exits(0).says("promoted");
    assert!(!finished.stderr.contains("`kill "));
}
