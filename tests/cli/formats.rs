//! What a released version stored must open, whole, in every later one.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::interface::{TOUR, omniscient, tour};
use crate::scripted::*;
use crate::support::*;

fn fixture(format: impl Display, file: &str) -> String {
    format!("{}/fixtures/format-{format}/{file}", env!("CARGO_MANIFEST_DIR"))
}

/// A repository with a config, tasks, a run of each kind, notes, a pin, decisions, a review and a night's diary.
fn stored(format: impl Display + Copy) -> TestRepo {
    let repo = TestRepo::plain();
    repo.git("init -q -b main");
    repo.git(&format!("fetch -q --update-head-ok '{}' refs/*:refs/*", fixture(format, "repository.bundle")));
    repo.git("reset -q --hard");
    let root = json!(dunce::canonicalize(&repo.folder).unwrap()).to_string();
    let diary = std::fs::read_to_string(fixture(format, "diary.json")).unwrap();
    repo.write(".git/skillopt/diary.json", diary.replace("{root}", root.trim_matches('"')));
    repo
}

#[test]
#[ignore = "run it once for a new format, with that format's number"]
fn write_fixture() {
    let format = &std::env::var("FORMAT").unwrap();
    std::fs::create_dir(fixture(format, "")).unwrap();
    let (repo, _server) = tour();
    TOUR.lines().take_while(|line| *line != "log").for_each(|line| drop(repo.skillopt(line)));
    repo.commit();
    repo.git(&format!(
        "bundle create '{}' --branches --glob=refs/skillopt/ refs/notes/skillopt",
        fixture(format, "repository.bundle")
    ));
    let diary = repo.read(".git/skillopt/diary.json").replace(repo.folder.to_str().unwrap(), "{root}");
    std::fs::write(fixture(format, "diary.json"), diary).unwrap();
}

#[test]
fn every_reading_command_opens_format_1() {
    let repo = stored(1);
    let runs = repo.json("log")["runs"].take();
    let runs = runs.as_array().unwrap();
    let kinds: Vec<Value> = runs.iter().rev().map(|run| json!([run["method"], run["outcome"]])).collect();
    assert_eq!(
        json!(kinds),
        json!([
            ["run", "promoted"],
            ["run", "promoted"],
            ["shrink", "promoted"],
            ["run", "no-gain"],
            ["evolve", "promoted"],
            ["sleep", "unconfirmed"]
        ])
    );
    for run in runs {
        let skill = run["skill"].as_str().unwrap();
        let id = run["run"].as_str().unwrap();
        assert_eq!(repo.json(&format!("show {skill} {id}"))["calls"], run["calls"]);
        repo.skillopt(&format!("show {skill} {id}/1")).exits(0).says("checks");
        repo.skillopt(&format!("report {skill} {id} -o -")).exits(0).says(id);
        repo.skillopt(&format!("export {skill} {id} --format tsv")).exits(0).says(id);
    }
    let status = repo.json("status shelve");
    assert_eq!((&status["skills"][0]["pins"], &status["sleep"]["nights"]), (&json!(["v1"]), &json!(1)));
    assert_eq!(status["skills"][0]["rejected"][0]["reason"], "Wrong");
    repo.skillopt("status").exits(0).says("has landed on main").says("Key Risks");
    repo.skillopt("blame shelve").exits(0).says("The marks were wrong.");
    repo.skillopt("diff shelve v1 best").exits(0).says(&format!("+{}", RULES[1]));
    assert_eq!(rules_in(&repo.skillopt("export shelve v1 -o -").exits(0).stdout), "a");
    assert_eq!(repo.json("tasks check shelve")["splits"], json!({"train": 18, "val": 18, "test": 18}));
    for line in ["lint", "check", "doctor --offline"] {
        assert_eq!(repo.json(line)["errors"], 0, "{line}");
    }
    assert_eq!(repo.json("lint")["skills"], 2);
    repo.skillopt("doctor --offline").says("with 3 trained skills");
    repo.skillopt("pin shelve").exits(0).says("v1");
    repo.skillopt("prune shelve --keep 1 --dry-run").exits(0).says("evidence for edits on best").says("remove 0 runs");
    let plan = repo.json("run shelve --dry-run");
    assert_eq!([&plan["max_calls"], &plan["splits"]["test"]], [900, 18]);
    assert_eq!(plan["models"]["target"]["model"], "house");
    assert_eq!(repo.json("sleep --dry-run")["night"], 1);
    assert!(repo.git(&format!("notes --ref=skillopt show {}", runs[5]["best"].as_str().unwrap())).contains("promoted"));
}

#[test]
fn format_1_is_shared_adopted_and_trained_further() {
    let server = Server::start(omniscient);
    let repo = stored(1).using(&server);
    repo.publish();
    repo.json("push");
    let clone = repo.another_clone("other", "");
    assert_eq!(clone.json("fetch")["refused"], json!([]));
    assert_eq!(clone.json("log"), repo.json("log"));

    repo.json("run shelve --optimizer openai:c --rounds 1");
    assert!(repo.json("show shelve")["log"].to_string().contains("a person rejected it"));
    repo.json("rollback shelve v1 --adopt");
    assert_eq!(rules_in(&repo.read(SKILL_PATH)), "a");
}

/// 0.2.0 added fields to format 1, for goals and for its own way of confirming in a small suite.
#[test]
fn what_0_2_0_stored_opens_and_is_trained_further() {
    let server = Server::start(omniscient);
    let repo = stored("1-0.2.0").using(&server);
    let runs = repo.json("log")["runs"].take();
    let methods: Vec<&Value> = runs.as_array().unwrap().iter().rev().map(|run| &run["method"]).collect();
    assert_eq!(json!(methods), json!(["run", "run", "shrink", "run", "evolve", "sleep"]));
    for run in runs.as_array().unwrap() {
        let [skill, id] = ["skill", "run"].map(|key| run[key].as_str().unwrap());
        assert_eq!(repo.json(&format!("show {skill} {id}"))["calls"], run["calls"]);
        repo.skillopt(&format!("report {skill} {id} -o -")).exits(0).says(id);
    }
    assert!(runs[0]["evidence"]["is_by_exam"] == true && runs[0]["examiners"].is_number());
    repo.skillopt("log").says("unread task");
    repo.skillopt("blame shelve").exits(0).says("The marks were wrong.");
    repo.json("run shelve --optimizer openai:c --rounds 1");
    assert!(repo.json("show shelve")["log"].to_string().contains("a person rejected it"));
}

/// The rest of what 0.2.0 stored: mined tasks with their journal, a rewording, a run with a goal, and pooled lessons.
#[cfg(unix)]
#[test]
fn what_0_2_0_mined_reworded_and_pooled_opens_whole() {
    const FORMAT: &str = "1-0.2.0-mined";
    let server = Server::start(omniscient);
    let repo = stored(FORMAT).using(&server);
    repo.write(".git/skillopt/mined.jsonl", std::fs::read(fixture(FORMAT, "mined.jsonl")).unwrap());
    let then: Value = serde_json::from_slice(&std::fs::read(fixture(FORMAT, "log.json")).unwrap()).unwrap();
    assert_within(&then, &repo.json("log"), "");
    for run in then["runs"].as_array().unwrap() {
        let [skill, id] = ["skill", "run"].map(|key| run[key].as_str().unwrap());
        repo.skillopt(&format!("report {skill} {id} -o -")).exits(0).says(id);
        repo.skillopt(&format!("show {skill} {id}/1")).exits(0).says("checks");
    }

    repo.json("trust");
    assert_eq!(repo.score(&crate::mining::AGENT.replace("grep -q catalogue", "test -f")), 1.0);
    assert_eq!(repo.score("echo Nothing."), 0.0);
    let mined = repo.read("evals/tasks.jsonl");
    repo.configure("");
    repo.json(crate::mining::MINE);
    assert_eq!((repo.mined().len(), repo.read("evals/tasks.jsonl")), (3, mined));

    repo.publish();
    repo.git("push -q origin refs/skillopt-lessons/*:refs/skillopt-lessons/*");
    let fetched = repo.another_clone("other", "").json("fetch");
    assert_eq!((&fetched["lessons"]["received"], &fetched["refused"]), (&json!(2), &json!([])));
}

/// Asserts that every value of some JSON is in other JSON too, in the same place.
#[cfg(unix)]
fn assert_within(then: &Value, now: &Value, path: &str) {
    match then {
        Value::Object(all) => all.iter().for_each(|(key, it)| assert_within(it, &now[key], &format!("{path}.{key}"))),
        Value::Array(all) => all.iter().enumerate().for_each(|(at, it)| assert_within(it, &now[at], path)),
        _ => assert_eq!(then, now, "{path}"),
    }
}

/// A repository in which an earlier release was cut short.
fn left_unfinished(release: &str, server: &Server) -> TestRepo {
    let folder = format!("{}/fixtures/unfinished-run-{release}", env!("CARGO_MANIFEST_DIR"));
    let repo = TestRepo::plain().using(server);
    repo.git("init -q -b main");
    repo.git(&format!("fetch -q --update-head-ok '{folder}/repository.bundle' refs/*:refs/*"));
    repo.git("reset -q --hard");
    let read = |file: &str| std::fs::read_to_string(format!("{folder}/{file}")).unwrap();
    let root = json!(repo.folder).to_string();
    for file in ["plan.json", "journal.jsonl"] {
        repo.write(
            &format!(".git/skillopt/skills/shelve/{file}"),
            read(file).replace("{root}", root.trim_matches('"')),
        );
    }
    repo
}

/// Its 24 tasks were all open to an earlier run. It had kept one rule.
#[test]
fn a_small_suite_that_0_2_0_left_unfinished_keeps_its_rule_and_no_read_task_confirms() {
    let server = Server::start(by_subject);
    let repo = left_unfinished("0.2.0", &server);
    repo.skillopt("run").fails(2, "is unfinished after 9 calls");
    let run = repo.json("run --resume");
    assert_eq!((&run["outcome"], &run["splits"]["test"]), (&json!("unconfirmed"), &json!(0)));
    assert_eq!(rules_in(&repo.skill_at(run["start"].as_str().unwrap())), "b");
    assert_eq!(repo.json("run")["splits"], json!({"train": 24, "val": 0, "test": 0}));
}

/// The first engine stopped in its third round, with one rule kept and 400 calls as its cap.
#[test]
fn a_run_that_another_engine_left_unfinished_is_closed_and_a_new_one_starts_from_its_last_version() {
    let server = Server::start(by_subject);
    let repo = left_unfinished("1", &server);
    let before = repo.json("show");

    let run = repo.skillopt("run --resume --json").exits(0).says("starts from its last version").json();
    let after = repo.json(&format!("show {}", before["run"].as_str().unwrap()));
    assert_eq!((&run["outcome"], &after["outcome"]), (&json!("promoted"), &json!("unconfirmed")));
    assert_eq!((rules_in(&repo.skill_at(BEST)), &run["start"]), ("abc".into(), &after["proposal"]));
    let spent_before = after["calls"].as_u64().unwrap() as usize;
    assert!(spent_before >= 75 && spent_before + server.count() <= 400, "{run}");
    assert!(server.calls().iter().filter(|call| call.asks_for("edits")).all(|call| call.system().contains(RULES[0])));
    assert_eq!(after["log"].as_array().unwrap()[..2], before["log"].as_array().unwrap()[..2]);
    repo.json("run --dry-run");
    repo.git("fsck --strict");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let repo = stored(1);
    repo.git("switch -q --orphan future");
    repo.write("run.json", r#"{"format": 2}"#);
    repo.commit();
    repo.git("update-ref refs/skillopt/runs/shelve/99990101-000000-000000 HEAD");
    repo.git("switch -q main");
    repo.skillopt("log").fails(2, "a newer git skillopt wrote this record");
}
