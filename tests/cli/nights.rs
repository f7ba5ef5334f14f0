//! `harvest` and `sleep`. The fixtures are trimmed transcripts that the real agents wrote, but for those of Cursor and
//! VS Code, which are written from descriptions of their formats.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

pub const TOPICS: [&str; 6] =
    ["new vans", "a second bakery", "solar panels", "free returns", "a night shift", "leased laptops"];
pub const CORRECTIONS: [&str; 2] = ["missing Key Risks and Confidence", "Key RisksとConfidenceが抜けています"];
const LESSONS: [&str; 2] = ["- Add a section headed Key Risks.", "- End with a Confidence line."];

/// A model that mines the two rules, proposes them, obeys them, and judges kindly.
pub fn think(request: &str, is_question: bool) -> String {
    let checks = json!([{"op": "section", "arg": "Key Risks", "why": "it names risks"}, {"op": "contains", "arg": "Confidence"}]);
    let edits = LESSONS.map(|lesson| json!({"op": "add", "content": lesson, "rationale": request}));
    let parts = LESSONS
        .into_iter()
        .zip(["\n## Key Risks", "\nConfidence: high"])
        .filter(|(lesson, _)| request.contains(lesson));
    match is_question {
        true => json!({"ready": true, "lasting": true, "checks": checks, "rubric": "It is a brief.", "edits": edits, "reason": "Fine.", "score": 9}).to_string(),
        false => parts.fold("A brief.".to_owned(), |brief, (_, part)| brief + part),
    }
}

pub fn with_lessons(text: &str) -> String {
    let gap = if text.is_empty() { "" } else { "\n" };
    let lessons = LESSONS.join("\n");
    format!(
        "{text}{gap}<!-- SKILLOPT-SLEEP:LEARNED START -->\n## Learned from corrections\n\n{lessons}\n<!-- SKILLOPT-SLEEP:LEARNED END -->\n"
    )
}

pub fn office() -> (TestRepo, Server) {
    desk(&tasks(2), |call| {
        Response::text(call, think(&format!("{}{}", call.system(), call.user()), !call.is_rollout()))
    })
}

impl TestRepo {
    /// Saves a session in which the agent answers each message.
    pub fn converse(&self, name: &str, messages: &[&str]) {
        let record = |kind: &str, content: Value| json!({"type": kind, "cwd": self.folder, "entrypoint": "cli", "message": {"content": content}});
        let exchange = |message: &&str| {
            let tool = json!({"type": "tool_use", "name": "Read", "input": {}});
            let answer = [json!({"type": "text", "text": "A brief."})]
                .into_iter()
                .chain(message.contains("notes").then_some(tool));
            [record("user", json!(message)), record("assistant", answer.collect())]
        };
        self.write_tasks(
            &format!("../.claude/projects/work/{name}.jsonl"),
            &messages.iter().flat_map(exchange).collect::<Vec<_>>(),
        );
    }

    pub fn corrected(&self, skill: &str, topics: &[&str]) {
        for (topic, correction) in topics.iter().zip(CORRECTIONS.into_iter().cycle()) {
            let invoked = format!(
                "<command-message>x</command-message><command-name>/{skill}</command-name><command-args>{topic}</command-args>"
            );
            self.converse(&format!("{skill}{topic}"), &[if skill.is_empty() { topic } else { &invoked }, correction]);
        }
    }
}

fn harvested(source: &str, flags: &str) -> Value {
    let repo = TestRepo::plain();
    let mut home = format!("{}/fixtures/transcripts/{source}", env!("CARGO_MANIFEST_DIR"));
    let agent = source.split('-').next().unwrap();
    if agent == "opencode" {
        let database = rusqlite::Connection::open(repo.folder.join("opencode.db")).unwrap();
        database.execute_batch(&std::fs::read_to_string(format!("{home}.sql")).unwrap()).unwrap();
        home = ".".into();
    }
    // The session of 1.x was made with `opencode run`.
    let headless = if source == "opencode-1" { "--include-headless" } else { "" };
    repo.json(&format!("harvest --source {agent} --{agent}-home '{home}' --lookback-hours 0 {headless} {flags}"))
}

#[test]
fn each_agents_transcripts_give_the_request_its_corrections_its_answer_and_its_skill() {
    for source in ["claude", "codex", "copilot", "gemini", "pi", "opencode-1", "opencode-2", "cursor", "vscode"] {
        let harvest = harvested(source, "--project /home/dev/shop");
        let (tasks, first) = (harvest["tasks"].as_array().unwrap(), &harvest["tasks"][0]);
        assert_eq!(
            (&first["prompt"], &first["outcome"]),
            (&json!("What does a mug cost? Check prices.csv."), &json!("fail")),
            "{source}"
        );
        assert_eq!(
            (&first["answer"], first["corrections"].as_array().unwrap().len()),
            (&json!("A mug costs $12.5."), 2),
            "{source}"
        );
        assert!(tasks.iter().any(|task| task["skill"] == "commit-message"), "{source}");
        assert!(tasks.iter().all(|task| !task["prompt"].as_str().unwrap().starts_with(['<', '#', '['])), "{harvest}");
        assert!(harvest["n_sessions"] == 1 && harvest["skipped"].get("unknown-record").is_none(), "{harvest}");
        assert_eq!(harvested(source, "")["tasks"], json!([]), "another project's");
    }
    for source in ["pi", "opencode-1", "opencode-2"] {
        let sign = &harvested(source, "--scope all")["tasks"][1]["unspoken"][0];
        assert_eq!([&sign["wrong"], &sign["right"]], ["pytest", "make test"], "{source}");
    }
    assert_eq!(harvested("claude", "--scope all")["skipped"]["subagent"], 1);
    assert_eq!(harvested("codex", "--scope all")["skipped"]["headless"], 1);
    assert_eq!(harvested("codex", "--scope all --include-headless")["n_sessions"], 2);
}

#[test]
fn outcomes_groups_secrets_added_phrases_and_broken_records() {
    let repo = TestRepo::new(SKILL, &[]).with("SKILLOPT_SLEEP_NEG_FEEDBACK", "meh, a(b");
    let secret = format!("Deploy with sk-{}", "Ab3".repeat(10));
    repo.converse("a", &["That's wrong is a good title for a song", "Thanks!", &secret, "meh"]);
    repo.converse("b", &["Port the parser", "Now the tests", "What about docs", "Keep going"]);
    repo.converse("c", &["Sum up the weekly sales report for shop one", "Sum up the weekly sales report for shop two"]);
    let file = "../.claude/projects/work/c.jsonl";
    repo.write(file, repo.read(file) + "{\"type\": \"dream\"}\n{\"type\": \"us");
    repo.skillopt("harvest -o mined.jsonl")
        .exits(0)
        .says("skipped 1 record: half-written")
        .says("1 record: of an unknown kind");
    let tasks: Vec<Value> = repo.read("mined.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        tasks.iter().map(|task| task["outcome"].clone()).collect::<Value>(),
        json!(["fail", "success", "mixed", "unknown", "unknown"])
    );
    assert_eq!((&tasks[3]["group"], &tasks[3]["split"]), (&tasks[4]["group"], &tasks[4]["split"]));
    assert!(!repo.read("mined.jsonl").contains("Ab3"));
    assert_eq!(repo.json("tasks check --tasks mined.jsonl")["errors"], 0);
    repo.skillopt(&format!("harvest -o {SKILL_PATH}")).fails(2, "more than an earlier harvest");
}

#[test]
fn a_night_stages_each_lesson_for_its_skill_and_one_adopt_and_one_undo_cover_it() {
    let (repo, server) = office();
    repo.corrected("shelve", &TOPICS[..3]);
    repo.corrected("", &TOPICS[3..]);
    let night = repo.json("sleep");
    let fields = ["outcome", "accepted", "gate_action", "night", "n_tasks", "n_accepted_edits", "calls"]
        .map(|key| night[key].clone());
    assert_eq!(json!(fields), json!(["unconfirmed", true, "accept_new_best", 1, 6, 4, server.count()]));
    assert_eq!(repo.git("status --short"), "");
    let objects = repo.command("git", "cat-file --batch-all-objects --batch").output().unwrap().stdout;
    assert!(
        !["bakery", "laptops", "missing Key"].iter().any(|words| String::from_utf8_lossy(&objects).contains(words))
    );

    std::fs::remove_dir_all(repo.home.path().join(".claude")).unwrap();
    assert_eq!((repo.json("sleep")["calls"].clone(), night["calls"].clone()), (json!(0), json!(server.count())));
    repo.skillopt("status").says("2 nights so far").says("learned  + Add a section").says(CORRECTIONS[1]);
    repo.skillopt("adopt").fails(2, "unconfirmed");
    repo.json("adopt --unconfirmed");
    assert_eq!((repo.read(SKILL_PATH), repo.read("CLAUDE.md")), (with_lessons(SKILL), with_lessons("")));
    repo.json("undo");
    assert_eq!(repo.git("status --short"), "");

    assert_eq!(repo.json("tasks review shelve --accept all")["accepted"], 3);
    assert_eq!(repo.json("tasks check")["tasks"], 5);
}

#[test]
fn one_correction_waits_for_a_second_and_is_then_replayed_with_it() {
    let (repo, _server) = office();
    repo.corrected("shelve", &TOPICS[..1]);
    repo.skillopt("sleep").exits(0).says("a correction must recur");
    repo.corrected("shelve", &TOPICS[1..2]);
    assert_eq!(repo.json("sleep --no-stage")["accepted"], false);
    assert_eq!(
        (repo.status()["proposal"].clone(), repo.json("sleep --edit-budget 1")["n_accepted_edits"].clone()),
        (json!(null), json!(1))
    );
    repo.corrected("shelve", &TOPICS[2..3]);
    assert_eq!(repo.json("sleep")["n_tasks"], 3);
}

#[test]
fn lessons_that_a_cap_left_no_room_for_wait_for_the_next_night() {
    let (repo, _server) = office();
    repo.corrected("shelve", &TOPICS);
    repo.skillopt("sleep --max-calls 16").exits(0).says("wait for the next night");
    assert_eq!(repo.json("sleep")["accepted"], true);
}

#[test]
fn a_night_that_fails_says_so_and_the_next_goes_on_from_there() {
    let (repo, server) = desk(&[], |call| match call.number {
        6 => Response::error(401, "Expired"),
        _ => Response::text(call, think(call.system(), !call.is_rollout())),
    });
    repo.corrected("shelve", &TOPICS[..3]);
    repo.skillopt("sleep -j1").fails(3, "Expired");
    repo.skillopt("status").says("none has succeeded").says("failed: could not measure");
    repo.skillopt("sleep").exits(0).says("resuming run").says("learned");
    assert_eq!(server.calls().iter().filter(|call| call.asks_for("lasting")).count(), 3);
}

#[test]
fn a_file_of_tasks_can_be_confirmed_and_adopted_at_once() {
    let (repo, _server) = offering(&tasks(24), vec![add(CURE)]);
    let night = repo.json(&format!("sleep --tasks-file {TASKS_PATH} --target-skill-path {SKILL_PATH} --auto-adopt"));
    assert_eq!(
        (&night["outcome"], &night["adopted"], &night["edits"][0]["target"]),
        (&json!("promoted"), &json!(true), &json!("skill"))
    );
    assert!(repo.read(SKILL_PATH).contains(&format!("{CURE}\n<!-- SKILLOPT-SLEEP:LEARNED END")));
}

#[test]
#[cfg(unix)]
fn a_task_that_used_tools_is_replayed_on_a_copy_of_the_repository() {
    let (repo, _server) = office();
    repo.write("notes.txt", "then");
    repo.commit();
    repo.write("notes.txt", "now");
    repo.script(
        "../bin/own",
        &format!("cat notes.txt > {}/seen; ls skills >> {0}/seen; echo ok $$", repo.home.path().display()),
    );
    repo.corrected("shelve", &["the notes on vans", "the notes on a bakery"]);
    repo.json("sleep --target cmd:own -j1");
    assert_eq!(repo.read("../seen"), "then");
}

#[test]
fn the_optimizer_and_not_the_phrases_says_what_is_a_correction_and_reads_each_message_once() {
    let rows: Vec<Value> =
        include_str!("../../fixtures/remarks.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let labels = rows.clone();
    let (repo, server) = desk(&tasks(2), move |call| {
        let verdict = |(at, moment): (usize, &str)| {
            let said = |row: &&Value| moment.contains(&format!("<next>\n{}\n", row["next"].as_str().unwrap()));
            json!({"moment": at, "is": labels.iter().find(said).unwrap()["is"]})
        };
        let verdicts: Value = call.user().split("<moment").enumerate().skip(1).map(verdict).collect();
        Response::text(call, json!({"verdicts": verdicts, "checks": [], "lasting": false}))
    });
    for (at, row) in rows.iter().enumerate() {
        let turn = |(kind, key): (&str, &str)| json!({"type": kind, "cwd": repo.folder, "entrypoint": "cli", "message": {"content": [{"type": "text", "text": row[key]}]}});
        let turns = [("user", "asked"), ("assistant", "answer"), ("user", "next")].map(turn);
        repo.write_tasks(&format!("../.claude/projects/work/{at}.jsonl"), &turns);
    }
    repo.json("sleep --max-tasks 100");
    let mined: Vec<Call> = questions(&server, "lasting");
    let corrections: Vec<&str> =
        rows.iter().filter(|it| it["is"] == "correction").map(|it| it["next"].as_str().unwrap()).collect();
    assert_eq!((mined.len(), questions(&server, "verdicts").len()), (corrections.len(), 4));
    assert!(corrections.iter().all(|text| mined.iter().any(|call| call.user().contains(text))));
    assert_eq!(repo.json("sleep --max-tasks 100")["calls"], 0);
}

#[test]
fn a_rule_whose_replies_the_judge_never_scored_is_set_aside_and_not_rejected() {
    let (repo, _server) = desk(&[], |call| match call.asks_for("score") {
        true => Response::text(call, "No comment."),
        false => Response::text(call, think(call.system(), !call.is_rollout())),
    });
    repo.corrected("shelve", &TOPICS[..2]);
    repo.skillopt("sleep");
    let fates: Vec<Value> = rulings(&repo).iter().map(|it| it["verdict"].clone()).collect();
    assert!(fates.contains(&json!("set-aside")) && !fates.contains(&json!("rejected")), "{fates:?}");
}

#[test]
fn a_night_on_many_tasks_confirms_its_gain() {
    let world = World::new(Climate { books: 240, ..EASY }, 1);
    let (repo, _server) = world.open();
    let mut tasks = world.tasks();
    tasks.iter_mut().for_each(|task| task["skill"] = json!("shelve"));
    repo.write_tasks("../night.jsonl", &tasks);
    assert_eq!(repo.json("sleep --tasks-file ../night.jsonl")["outcome"], "promoted");
    assert!(world.gain(&repo.skill_at(BEST)) > 15.0);
}

#[test]
fn a_killed_night_does_not_pay_again_for_what_it_had_read() {
    let (repo, server) = desk(&[], |call| {
        std::thread::sleep(std::time::Duration::from_secs(if call.number == 3 { 600 } else { 0 }));
        let verdicts: Value = (1..=16).map(|at| json!({"moment": at, "is": "request"})).collect();
        Response::text(call, json!({"verdicts": verdicts}))
    });
    (0..64)
        .for_each(|n| repo.converse(&format!("s{n}"), &[&format!("Write report {n}"), &format!("Now draw chart {n}")]));
    let mut night = repo.command(PROGRAM, "sleep -j1").spawn().unwrap();
    wait_until(|| server.count() == 3);
    night.kill().and_then(|()| night.wait()).unwrap();
    repo.skillopt("sleep -j1");
    assert_eq!(questions(&server, "verdicts").len(), 4 + 1);
}
