//! What a released version stored must open, whole, in every later one.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// A repository with a config, tasks, a promoted run and an unconfirmed one.
fn stored(format: u32) -> Sandbox {
    let sandbox = Sandbox::plain();
    sandbox.git("init -q -b main");
    let history = format!("{}/fixtures/format-{format}/history.fast-import", env!("CARGO_MANIFEST_DIR"));
    let import = sandbox.command("git", "fast-import --quiet").stdin(std::fs::File::open(history).unwrap()).output();
    Finished::from(import.unwrap()).exits(0);
    sandbox.git("reset -q --hard");
    sandbox
}

#[test]
fn format_1_is_read_adopted_and_trained_further() {
    let server =
        Server::start(|call| if call.is_rollout() { wrong(call) } else { propose(call, &[add("- Hum a tune.")]) });
    let sandbox = stored(1).using(&server);
    let runs = sandbox.json("log")["runs"].clone();
    assert_eq!([&runs[0]["outcome"], &runs[1]["outcome"]], ["unconfirmed", "promoted"]);
    let first = runs[1]["run"].as_str().unwrap();
    sandbox.skillopt(&format!("show {first}")).exits(0).says("rejected: fixed 0 of").says("refused: its anchor");
    sandbox.skillopt(&format!("show {first}/1")).exits(0).says("fail expect");
    assert!(sandbox.git(&format!("notes --ref=skillopt show {BEST}")).contains("promoted"));

    assert_eq!(sandbox.json("adopt")["label"], "confirmed");
    assert_eq!(sandbox.read(SKILL_PATH), format!("{SKILL}{CURE}\n"));

    let run = sandbox.json("run --rounds 1");
    assert_eq!((&run["start"], &run["splits"]), (&runs[0]["proposal"], &json!({"train": 12, "val": 6, "test": 6})));
    assert!(rulings(&sandbox)[0]["reason"].as_str().unwrap().starts_with("it was rejected before"));
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let sandbox = stored(1);
    sandbox.git("switch -q --orphan future");
    sandbox.write("run.json", r#"{"format": 2}"#);
    sandbox.commit();
    sandbox.git("update-ref refs/skillopt/runs/shelve/99990101-000000-000000 HEAD");
    sandbox.git("switch -q main");
    sandbox.skillopt("log").fails(2, "a newer git skillopt wrote this record");
}
