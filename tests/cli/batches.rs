//! `run --all`, and its shards.

use std::process::Child;

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "shelve"];

fn catalogue(handler: impl Fn(&Call) -> Response + Send + Sync + 'static) -> (TestRepo, Server) {
    let (repo, server) = desk(&tasks(24), handler);
    for name in &NAMES[..4] {
        repo.write(&format!("skills/{name}/SKILL.md"), SKILL.replace("shelve", name).replace("Shelve", name));
        repo.write_tasks(&format!("skills/{name}/evals/tasks.jsonl"), &tasks(24));
    }
    repo.write("AGENTS.md", "- Be brief.\n");
    repo.commit();
    (repo, server)
}

fn of_runs(batch: &Value, field: &str) -> Value {
    batch["runs"].as_array().unwrap().iter().map(|run| run[field].clone()).collect()
}

#[test]
fn every_skill_with_tasks_is_trained_under_one_budget_and_bad_input_holds_up_no_other() {
    let (repo, server) = catalogue(usual);
    let planned = repo.json("run --all --max-calls 500 --dry-run");
    assert_eq!((of_runs(&planned, "max_calls"), server.count()), (json!([100, 100, 100, 100, 100]), 0));
    repo.write("skills/b/evals/tasks.jsonl", "{");
    let batch = repo.skillopt("run --all --max-calls 500 --json").exits(2).says("AGENTS.md has no tasks").json();
    assert_eq!(of_runs(&batch, "outcome"), json!(["promoted", null, "promoted", "promoted", "promoted"]));
    assert!(batch["calls"] == server.count() && server.count() <= 500);
}

#[test]
fn a_budget_too_small_for_all_goes_to_those_that_have_waited_longest() {
    let (repo, _server) = catalogue(usual);
    let nights = [0, 1].map(|_| of_runs(&repo.json("run --all --max-calls 130"), "skill"));
    assert_eq!(nights, [json!(["a", "b"]), json!(["c", "d"])]);
}

#[test]
fn a_batch_resumes_inside_its_budget_and_repeats_no_run() {
    let (repo, server) =
        catalogue(|call| if call.number == 100 { Response::error(401, "Revoked") } else { usual(call) });
    repo.skillopt("run --all --max-calls 450").fails(3, "run --all --resume");
    let batch = repo.json("run --all --resume");
    assert!(batch["calls"] == server.count() && server.count() <= 450);
    assert_eq!(
        (of_runs(&batch, "skill"), repo.git("for-each-ref refs/skillopt/runs").lines().count()),
        (json!(NAMES), 5)
    );
}

#[test]
fn four_shards_share_the_budget_and_meet_by_pushing_at_once() {
    let (repo, server) = catalogue(usual);
    let origin = repo.publish();
    let jobs = [1, 2, 3, 4].map(|job| repo.another_clone(&format!("job{job}"), "--depth 1"));
    let together = |line: fn(usize) -> String| {
        let children: Vec<Child> =
            jobs.iter().zip(1..).map(|(job, at)| job.command(PROGRAM, &line(at)).spawn().unwrap()).collect();
        children.into_iter().for_each(|child| _ = Finished::from(child.wait_with_output().unwrap()).exits(0));
    };
    together(|job| format!("run --all --shard {job}/4 --max-calls 500"));
    assert!(server.count() <= 500);
    // Every job also trains one skill that they all have, so that `best` races too.
    together(|job| format!("run shelve --seed {job}"));
    together(|_| "push".into());
    assert_eq!(origin.git("for-each-ref refs/skillopt/runs").lines().count(), 9);
    for name in NAMES {
        assert!(
            origin.git(&format!("log --notes=skillopt --format=%N skillopt/{name}/best")).contains("\"promoted\""),
            "{name}"
        );
    }
    jobs.iter().for_each(|job| _ = origin.git(&format!("merge-base --is-ancestor {} {BEST}", job.id(BEST))));
    origin.git("fsck --strict");
    repo.skillopt("run --shard 5/4").exits(2).says("I from 1 to N");
}
