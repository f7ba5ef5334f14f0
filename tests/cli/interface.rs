//! The flags, JSON fields and exit codes that programs rely on. Each may be added to, and none may change or go.
//!
//! `UPDATE_EXPECT=1 cargo test` adds new ones to `fixtures/interface`. It never takes one out.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

/// Every command, in an order that gives each something to do. What comes before `log` makes a format's fixture.
pub const TOUR: &str = "\
run shelve --optimizer openai:au --rounds 2
pin shelve v1
run shelve --optimizer openai:bc --rounds 2
review shelve
adopt shelve --commit
reject shelve --edit 2 --reason Wrong
adopt shelve
shrink shelve --margin 30
triggers shelve --draft
triggers shelve --measure
triggers shelve --rounds 1
evolve essay 2
harvest
sleep
log
status
stop
show shelve
show shelve last/1
show shelve last --rollouts
show shelve v1
diff shelve v1 best
blame shelve
report shelve
export shelve
export shelve -o -
pin shelve
lint
audit
audit essay --model house --dry-run
check
doctor
trust
init fresh
tasks check shelve --measure
tasks draft fresh -n 1
tasks review fresh --accept all
tasks import fresh skills/shelve/evals/tasks.jsonl
tasks export shelve -o ../harbor
tasks mine shelve --test true --dry-run
tasks mine shelve --test true
judge check essay --labels ../labels.jsonl
eval shelve
compare shelve HEAD v1
compare --changed HEAD
matrix shelve
bisect shelve best~2 best
run shelve --dry-run
run --all --rounds 1
eval shelve --dry-run
compare shelve HEAD v1 --dry-run
matrix shelve --dry-run
bisect shelve best~2 best --dry-run
report
rollback shelve v1 --adopt
undo
reject shelve --lift
reword shelve --edit 1 --text Reworded.
push
fetch
hook install
hook uninstall
schedule list
schedule remove
install man completions skill --prefix ../prefix
mcp
audit shelve --measure --rollouts 4 --rule Hum.
cache
cache prune
prune --keep 1
purge essay last
run nothing
run shelve --model openai:revoked
deinit --force";

/// Answers each kind of request well enough for its command to finish.
pub fn omniscient(call: &Call) -> Response {
    let system = call.system();
    let user = call.user();
    if call.body["model"] == "revoked" {
        return Response::error(401, "No.");
    } else if call.is_rollout() && user.starts_with("Item 53 ") {
        // A gain has an interval only if it differs between tasks.
        return wrong(call);
    } else if call.asks_for("edits") && user.contains("Item ") || call.is_rollout() && user.starts_with("Item ") {
        return by_subject(call);
    } else if call.asks_for_a_choice() {
        return Response::text(call, json!({"skill": if user.contains("Stray") { "shelve" } else { "none" }}));
    } else if call.is_rollout() && user.starts_with("a ") && user.contains('y') {
        // So the night ends unconfirmed, with a doubt and a remedy.
        return Response::text(call, "A brief.");
    } else if call.is_rollout() {
        return Response::text(call, crate::nights::think(system, false));
    }
    let prompt = |n| json!({"aspect": format!("Aspect {n}"), "prompt": format!("Request {} {n}", call.number)});
    let kind = if user.contains("are not for it") { "Stray" } else { "Query" };
    let mut answer = json!({
        "prompts": (0..10).map(prompt).collect::<Value>(), "flaw": "It names no risks.", "category": "logic", "severity": 3, "fix": "Name them.",
        "a_complies": true, "b_complies": true, "winner": if user.rfind("Risks") > user.find("name=\"B\"") { "B" } else { "A" },
        "queries": (0..5).map(|n| format!("{kind} {} {n}", call.number)).collect::<Value>(),
        "tasks": [{"prompt": "A draft", "rubric": "It is apt"}],
        "findings": [], "rules": [{"id": "hum", "evidence": "It is silent.", "verdict": "broken"}],
    });
    let lessons: Value = serde_json::from_str(&crate::nights::think("It was missing.", true)).unwrap();
    answer.as_object_mut().unwrap().extend(lessons.as_object().unwrap().clone());
    Response::text(call, answer)
}

pub fn tour() -> (TestRepo, Server) {
    let (repo, server) = desk(&three_subjects(), |call| match omniscient(call) {
        // Only the alias has a price, and a run's cost is known only if every call's is.
        reply if reply.status == 200 && call.body["model"] != "m" => reply.with("/usage/cost", 0.001),
        reply => reply,
    });
    repo.write("skills/essay/SKILL.md", "---\nname: essay\ndescription: Write an essay.\n---\nWrite well.\n");
    let config = "model = \"house\"\nmax_calls = 900\n[skills.essay]\njudge_samples = 1\n[ban]\nlinks = 'https?://'\n\
        [models.house]\nmodel = \"openai:m\"\nprice = { input = 1, output = 2 }\n";
    repo.write(".skillopt.toml", config);
    repo.commit();
    repo.publish();
    repo.corrected("", &[&crate::nights::TOPICS[..], &["a loyalty card", "an earlier start"]].concat());
    let label = |label| json!({"prompt": "Write.", "output": label, "label": label, "rubric": "It is apt"});
    repo.write_tasks("../labels.jsonl", &["pass", "fail"].map(label));
    (repo, server)
}

/// A line for each field, with its type. A null says only that the field is there.
fn fields(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    match value {
        Value::Object(all) => all.iter().for_each(|(key, value)| fields(&format!("{path}.{key}"), value, lines)),
        Value::Array(all) => all.iter().for_each(|value| fields(&format!("{path}[]"), value, lines)),
        Value::String(_) => _ = lines.insert(format!("{path}: string")),
        Value::Number(_) => _ = lines.insert(format!("{path}: number")),
        Value::Bool(_) => _ = lines.insert(format!("{path}: boolean")),
        Value::Null => {}
    }
    lines.insert(format!("{path}:"));
}

/// Each entry is a heading and a line below it.
fn assert_kept(file: &str, now: BTreeSet<(String, String)>) {
    let file = format!("{}/fixtures/interface/{file}", env!("CARGO_MANIFEST_DIR"));
    let mut promised = BTreeSet::new();
    let mut heading = "";
    let old = std::fs::read_to_string(&file).unwrap();
    for line in old.lines() {
        match line.strip_prefix("  ") {
            Some(entry) => _ = promised.insert((heading.to_owned(), entry.to_owned())),
            None => heading = line,
        }
    }
    let lost: Vec<_> = promised.difference(&now).collect();
    assert!(lost.is_empty(), "a release promised these: {lost:#?}");
    let is_implied = |(heading, line): &(String, String)| {
        let stem = line.strip_suffix(':').map(|stem| [": ", ".", "[]"].map(|next| format!("{stem}{next}")));
        stem.into_iter().flatten().any(|start| {
            now.range((heading.clone(), start.clone())..)
                .next()
                .is_some_and(|it| it.0 == *heading && it.1.starts_with(&start))
        })
    };
    promised.extend(now.iter().filter(|entry| !is_implied(entry)).cloned());
    let mut text = String::new();
    let mut last = "";
    for (heading, line) in &promised {
        text.extend((std::mem::replace(&mut last, heading) != heading).then(|| format!("{heading}\n")));
        text += &format!("  {line}\n");
    }
    expect_test::expect_file![file].assert_eq(&text);
}

#[test]
fn each_commands_json_fields_and_exit_codes_stay() {
    let (repo, _server) = tour();
    let mut now = BTreeSet::new();
    for line in TOUR.lines() {
        let finished = repo.skillopt(&format!("{line} --json"));
        let mut lines = BTreeSet::from([format!("exit {}", finished.code.unwrap())]);
        fields("", &finished.json(), &mut lines);
        now.extend(lines.into_iter().map(|entry| (line.to_owned(), entry)));
    }
    assert_kept("json.txt", now);
}

#[test]
fn each_commands_flags_stay_and_the_tour_visits_it() {
    let repo = TestRepo::plain();
    let mut open = vec![String::new()];
    let mut now = BTreeSet::new();
    let [commands, flags] =
        [r"(?m)^  ([a-z]+)  ", r"(?m)^ {2,6}((?:-\w, )?--[a-z-]+)"].map(|it| regex::Regex::new(it).unwrap());
    while let Some(command) = open.pop() {
        let help = repo.skillopt(&format!("{command}-h")).exits(0).stdout;
        open.extend(
            commands.captures_iter(&help).filter(|it| &it[1] != "help").map(|it| format!("{command}{} ", &it[1])),
        );
        assert!(TOUR.lines().any(|line| format!("{line} ").starts_with(&command)), "{command}");
        let heading = format!("git skillopt {command}").trim_end().to_owned();
        now.extend(flags.captures_iter(&help).map(|it| (heading.clone(), it[1].to_owned())));
    }
    assert_kept("flags.txt", now);
}
