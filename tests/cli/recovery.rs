//! Runs that are killed, starved of disk or raced. Nothing paid for is lost.

use std::process::Child;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

/// Holds one call at the server, so that a test can act at a known moment of a run.
struct Hold {
    arrived: Receiver<()>,
    release: Sender<()>,
}

impl Hold {
    /// It gives up in the end, or a run that fails early would hang the tests.
    #[track_caller]
    fn wait_for_the_call(&self) {
        self.arrived.recv_timeout(Duration::from_secs(120)).expect("the run ended before that call");
    }
}

fn hold(number: usize) -> (Hold, impl Fn(&Call) + Send + Sync) {
    let (arrive, arrived) = channel();
    let (release, released) = channel();
    let released = Mutex::new(released);
    let wait = move |call: &Call| {
        if call.number == number {
            arrive.send(()).unwrap();
            let _ = released.lock().unwrap().recv();
        }
    };
    (Hold { arrived, release }, wait)
}

/// A run that is waiting for the reply to one call.
fn held_run(number: usize, flags: &str) -> (TestRepo, Server, Child, Sender<()>) {
    let (hold, wait) = hold(number);
    let (repo, server) = desk(&tasks(24), move |call| {
        wait(call);
        usual(call)
    });
    let child = repo.command(PROGRAM, &format!("run shelve {flags}")).spawn().unwrap();
    hold.wait_for_the_call();
    (repo, server, child, hold.release)
}

fn assert_whole(repo: &TestRepo, run: &Value) {
    assert_eq!(run["outcome"], "promoted");
    assert_eq!(repo.skill_at(BEST), format!("{SKILL}{CURE}\n"));
    assert!(repo.git(&format!("notes --ref=skillopt show {BEST}")).contains("promoted"));
    assert_eq!(repo.git("for-each-ref refs/skillopt/runs").lines().count(), 1);
    assert_eq!(repo.git("worktree list").lines().count(), 1);
    repo.git("fsck --strict");
}

#[test]
fn after_a_kill_a_resume_repeats_only_the_call_in_flight() {
    let world = || World::new(Climate { is_steady: true, ..EASY }, 1);
    let (repo, server) = world().open();
    let whole = repo.json("run --jobs 1 --rounds 4");
    let calls = server.count();
    let best = repo.skill_at(BEST);
    for number in [1, 30, calls / 2, calls - 5] {
        let (hold, wait) = hold(number);
        let (repo, server) = world().open_with(move |call| {
            wait(call);
            None
        });
        let mut child = repo.command(PROGRAM, "run --jobs 1 --rounds 4").spawn().unwrap();
        hold.wait_for_the_call();
        child.kill().and_then(|()| child.wait()).unwrap();
        // Until the probe has passed, no ref holds the starting commit.
        repo.git(if number > 1 { "gc -q --prune=now" } else { "gc -q" });
        let run = repo.json("run --resume --jobs 8");
        assert_eq!((&run["calls"], server.count()), (&json!(calls + 1), calls + 1), "killed at {number}");
        assert_eq!((&run["evidence"], &repo.skill_at(BEST)), (&whole["evidence"], &best));
        repo.git("fsck --strict");
    }
}

#[test]
fn with_a_noisy_target_a_resume_keeps_every_round_and_pays_for_no_call_twice() {
    let (hold, wait) = hold(150);
    let (repo, server) = World::new(EASY, 1).open_with(move |call| {
        wait(call);
        None
    });
    let mut child = repo.command(PROGRAM, "run --jobs 1 --rounds 6").spawn().unwrap();
    hold.wait_for_the_call();
    child.kill().and_then(|()| child.wait()).unwrap();
    let before = repo.json("show")["log"].take();
    let finished = repo.skillopt("run --resume --jobs 8 --json").exits(0);
    assert!(!finished.stderr.contains("cannot be replayed"));
    assert_eq!(finished.json()["calls"], server.count());
    let before = before.as_array().unwrap();
    assert!(!before.is_empty() && repo.json("show")["log"].as_array().unwrap().starts_with(before));
}

#[test]
fn a_resume_stays_inside_the_original_cap() {
    let (repo, server) =
        World::new(EASY, 1).open_with(|call| (call.number == 50).then(|| Response::error(401, "Revoked")));
    let failed = repo.skillopt("run --max-calls 200 --json").fails(3, "Revoked").json();
    assert_eq!((&failed["outcome"], &failed["proposal"]), (&json!("unmeasured"), &Value::Null));
    assert_eq!(repo.skill_at(BEST), SKILL);
    assert_eq!(repo.json("run --resume --max-calls 5000")["calls"], server.count());
    assert!(server.count() <= 200);
}

#[test]
fn a_second_run_is_told_who_holds_the_lock_which_a_dead_run_gives_up() {
    let (repo, _server, mut child, _release) = held_run(5, "");
    repo.skillopt("run").fails(2, &format!("locked by `git skillopt run`, process {}", child.id()));
    assert_eq!(repo.json("status")["skills"][0]["running"], true);
    child.kill().and_then(|()| child.wait()).unwrap();
    repo.skillopt("status").says("git skillopt run shelve --resume");
    assert_whole(&repo, &repo.json("run --resume"));
}

#[test]
fn runs_on_several_skills_and_worktrees_lose_nothing_of_each_other_s() {
    let (repo, _server) = desk(&tasks(24), usual);
    let names = ["a", "b", "c", "d"];
    for name in names {
        repo.write(&format!("skills/{name}/SKILL.md"), SKILL.replace("shelve", name));
        repo.write_tasks(&format!("skills/{name}/evals/tasks.jsonl"), &tasks(24));
    }
    repo.commit();
    repo.git("worktree add -q ../linked");
    let start =
        |(name, folder)| repo.command(PROGRAM, &format!("run {name}")).current_dir(repo.folder.join(folder)).spawn();
    let children: Vec<Child> = names.into_iter().zip([".", ".", "../linked", "../linked"]).flat_map(start).collect();
    for (name, child) in names.into_iter().zip(children) {
        Finished::from(child.wait_with_output().unwrap()).exits(0).says("promoted");
        let log = repo.git(&format!("log --notes=skillopt --format=%N skillopt/{name}/best"));
        assert!(["\"kept\"", "\"won\"", "\"promoted\""].iter().all(|verdict| log.contains(verdict)), "{log}");
    }
    repo.git("fsck --strict");
}

#[test]
fn best_never_moves_while_it_is_checked_out() {
    let (repo, _server, child, release) = held_run(20, "");
    repo.git(&format!("worktree add -q ../look {BEST}"));
    drop(release);
    Finished::from(child.wait_with_output().unwrap()).fails(2, "is checked out");
    assert_eq!(repo.skill_at(BEST), SKILL);
    repo.git("worktree remove ../look");
    assert_whole(&repo, &repo.json("run --resume"));
}

#[cfg(unix)]
mod on_unix {
    use std::io::{BufRead, BufReader};

    use super::*;

    /// Sends Ctrl-C, and waits until the run has taken note of it.
    fn interrupt(repo: &TestRepo, child: &mut Child) {
        repo.command("sh", &format!("-c 'kill -INT {}'", child.id())).status().unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        lines.find(|line| line.as_ref().unwrap().contains("Ctrl-C again"));
    }

    #[test]
    fn ctrl_c_keeps_the_call_in_flight_and_a_second_one_stops_at_once() {
        let calls = trained().1.count();
        for (presses, repeated) in [(1, 0), (2, 1)] {
            let (repo, server, mut child, release) = held_run(20, "--jobs 1");
            (0..presses).for_each(|_| interrupt(&repo, &mut child));
            drop(release);
            assert_eq!(child.wait().unwrap().code(), Some(130));
            assert_whole(&repo, &repo.json("run --resume"));
            assert_eq!(server.count(), calls + repeated);
        }
    }

    /// Puts a `git` on the PATH that runs `action` in place of its `nth` write.
    fn sabotage(repo: &TestRepo, nth: usize, action: &str) {
        let script = format!(
            "PATH=${{PATH#*:}}\ncase \"$*\" in *update-ref* | *'worktree add'* | *reset*)\n\
             echo >>\"$HOME/writes\"\nif [ $(wc -l <\"$HOME/writes\") -eq {nth} ]; then {action}; fi\nesac\nexec git \"$@\""
        );
        repo.script("../bin/git", &script);
    }

    fn survives_at_each_write(action: &str, code: Option<i32>) {
        let calls = trained().1.count();
        for nth in 1.. {
            let (repo, server) = desk(&tasks(24), usual);
            sabotage(&repo, nth, action);
            let first = repo.command(PROGRAM, "run").output().unwrap();
            if first.status.success() {
                return assert!(nth > 8, "only {nth} writes were tried");
            }
            assert_eq!(first.status.code(), code);
            repo.git("fsck --strict");
            assert_whole(&repo, &repo.json("run --resume"));
            assert_eq!(server.count(), calls, "at write {nth}");
        }
    }

    #[test]
    fn a_kill_before_each_write_to_git_loses_nothing() {
        survives_at_each_write("kill -9 $PPID; exit", None);
    }

    #[test]
    fn a_kill_after_each_write_to_git_loses_nothing() {
        survives_at_each_write("git \"$@\"; kill -9 $PPID; exit", None);
    }

    #[test]
    fn a_full_disk_at_each_write_to_git_loses_nothing() {
        survives_at_each_write("echo 'fatal: No space left on device' >&2; exit 128", Some(3));
    }

    #[test]
    fn a_disk_that_fills_in_the_middle_of_a_line_stops_the_run_resumably() {
        let calls = trained().1.count();
        let (repo, server) = desk(&tasks(24), |call| match call.is_rollout() && !call.system().contains(CURE) {
            true => Response::text(call, "stack ".repeat(500)),
            false => usual(call),
        });
        let limited = format!(
            "-c 'trap \"\" XFSZ; ulimit -f 40; exec \"$0\" run --jobs 1' {}",
            shlex::try_quote(PROGRAM).unwrap()
        );
        Finished::from(repo.command("sh", &limited).output().unwrap()).fails(3, "cannot write").says("free space");
        assert!(server.count() > 1);
        assert_whole(&repo, &repo.json("run --resume"));
        assert!(server.count() <= calls + 1);
    }

    #[test]
    fn a_ref_lock_that_a_killed_git_left_clears_itself() {
        let (repo, _server) = desk(&tasks(24), usual);
        repo.write(".git/refs/notes/skillopt.lock", "");
        assert_whole(&repo, &repo.json("run"));
    }
}
