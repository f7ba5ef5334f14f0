//! A command as another terminal sees it: in the background, followed and stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::scripted::*;
use crate::support::*;

/// A desk that answers so many calls, and holds the rest until that number is raised.
pub fn gated(allowed: usize) -> (TestRepo, Server, Arc<AtomicUsize>) {
    let allowed = Arc::new(AtomicUsize::new(allowed));
    let gate = allowed.clone();
    let answered = AtomicUsize::new(0);
    let (repo, server) = desk(&tasks(24), move |call| {
        let number = answered.fetch_add(1, Ordering::SeqCst);
        wait_until(|| number < gate.load(Ordering::SeqCst));
        usual(call)
    });
    repo.configure("model = 'openai:gpt-4o'\njobs = 1\n");
    (repo, server, allowed)
}

fn progress(repo: &TestRepo) -> Value {
    repo.json("status")["skills"][0]["progress"].take()
}

#[test]
fn a_detached_run_shows_its_bill_and_is_followed_to_its_result() {
    let (repo, _server, allowed) = gated(5);
    let id = repo.json("run --detach --max-calls 100")["id"].as_str().unwrap().to_owned();
    wait_until(|| progress(&repo)["calls"] == 5);
    let now = progress(&repo);
    assert!(now["cost"].as_f64() > Some(0.0) && now["seconds_left"].is_number() && now["score"] == 0.0, "{now}");
    repo.skillopt("status").says("is running: 5/100 calls, $0.0").says("the leader scores 0%").says("--follow");
    repo.skillopt(&format!("show {id}")).says("5 calls, ").says("is running: 5/100 calls");
    repo.skillopt("run --detach").fails(2, "is locked");
    assert_eq!(repo.json(&format!("status --id {id} --wait 0"))["background"][0]["running"], true);

    allowed.store(usize::MAX, Ordering::SeqCst);
    repo.skillopt(&format!("status --follow --id {id}")).exits(0).says("round 1: ").says("shelve: promoted");
    let ended = repo.json(&format!("status --id {id}"));
    assert_eq!(
        [&ended["background"][0]["result"]["outcome"], &ended["skills"][0]["last_run"]["run"]],
        ["promoted", &id]
    );
    repo.skillopt("status --id nonsense").fails(2, "no command here has the id");
}

#[test]
fn a_stopped_run_keeps_its_bill_and_can_be_resumed() {
    let (repo, server, allowed) = gated(5);
    repo.skillopt("stop").exits(0).says("nothing is running");
    let id = repo.json("run --detach --max-calls 100")["id"].as_str().unwrap().to_owned();
    wait_until(|| server.count() == 6);
    std::thread::scope(|scope| {
        let stop = scope.spawn(|| repo.skillopt("stop shelve"));
        wait_until(|| repo.skillopt("status --wait 0").stderr.contains("stopping once"));
        allowed.store(usize::MAX, Ordering::SeqCst);
        stop.join().unwrap().exits(0).says("--resume");
    });
    repo.skillopt(&format!("status --id {id}")).exits(130).says("interrupted");
    assert_eq!([&repo.json("show")["calls"], &repo.json("log")["runs"][0]["calls"]], [6, 6]);
    assert_eq!(repo.json("run --resume")["outcome"], "promoted");
}

#[test]
fn a_command_in_another_terminal_is_seen_and_leaves_nothing_behind() {
    let (repo, _server, allowed) = gated(7);
    std::thread::scope(|scope| {
        let eval = scope.spawn(|| repo.json("eval"));
        wait_until(|| progress(&repo)["calls"] == 7);
        repo.skillopt("status").says("`eval` of shelve is running: 7/48 calls");
        allowed.store(usize::MAX, Ordering::SeqCst);
        eval.join().unwrap();
    });
    assert_eq!(
        (progress(&repo), repo.folder.join(".git/skillopt/commands").read_dir().unwrap().count()),
        (Value::Null, 0)
    );
}
