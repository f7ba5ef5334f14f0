//! What real sessions hold besides a straight conversation.

use serde_json::{Value, json};

use crate::support::*;

const CORRECTION: &str = "No, that's wrong: prices are whole cents.";

fn project() -> TestRepo {
    let repo = TestRepo::new(SKILL, &[]);
    repo.write("CLAUDE.md", "# Shop\n");
    repo
}

fn record(repo: &TestRepo, role: &str, content: impl Into<Value>) -> Value {
    json!({"type": role, "cwd": repo.folder, "message": {"content": content.into()}})
}

/// Each task's request, with its corrections.
fn harvest(repo: &TestRepo, file: &str, records: &[Value]) -> Vec<String> {
    let text: String = records.iter().map(|it| format!("{it}\n").replace("HALF", r"\ud83d")).collect();
    repo.write(&format!("../{file}"), text);
    let tasks = repo.json("harvest")["tasks"].take();
    let mut seen =
        Vec::from_iter(tasks.as_array().unwrap().iter().map(|it| format!("{} {}", it["prompt"], it["corrections"])));
    seen.iter_mut().for_each(|it| *it = it.replace('"', ""));
    seen
}

fn claude(repo: &TestRepo, records: &[Value]) -> Vec<String> {
    harvest(repo, ".claude/projects/shop/a.jsonl", records)
}

#[test]
fn after_a_rewind_a_correction_is_of_the_answer_that_stands() {
    let expected = [format!("Add a price [{CORRECTION}]")];
    let talk = [(true, "Add a price"), (false, "As a float."), (true, "Now draw a logo"), (false, "Drawn.")];
    let repo = project();
    let after = |parent: usize, (is_person, text): (bool, &str)| {
        let mut record = record(&repo, if is_person { "user" } else { "assistant" }, text);
        record["parentUuid"] = parent.to_string().into();
        record
    };
    let records = talk.into_iter().enumerate().map(|(at, it)| after(at, it)).chain([after(2, (true, CORRECTION))]);
    assert_eq!(claude(&repo, &Vec::from_iter(records)), expected);

    let repo = project();
    let event = |payload: Value| json!({"type": "event_msg", "payload": payload});
    let said = |(is_person, text): (bool, &str)| match is_person {
        true => event(json!({"type": "user_message", "message": format!("# Context\n\n## My request:\n{text}\n")})),
        false => event(json!({"type": "agent_message", "message": text})),
    };
    let mut records = vec![json!({"type": "session_meta", "payload": {"cwd": repo.folder}})];
    records.extend(talk.map(said));
    records.extend([event(json!({"type": "thread_rolled_back", "num_turns": 1})), said((true, CORRECTION))]);
    assert_eq!(harvest(&repo, ".codex/sessions/a.jsonl", &records), expected);
}

#[test]
fn a_branch_that_the_person_returns_to_stands_and_the_one_that_they_left_does_not() {
    let repo = project();
    let talk = [
        (None, "user", "Add a price"),
        (Some(0), "assistant", "As a float."),
        (Some(1), "user", CORRECTION),
        (Some(2), "assistant", "As cents."),
        (Some(1), "user", "Rename the table"),
        (Some(4), "assistant", "Renamed."),
        (Some(3), "user", "Perfect, thanks"),
    ];
    let records = talk.into_iter().enumerate().map(|(at, (parent, role, text))| {
        let mut record = record(&repo, role, text);
        record["parentUuid"] = parent.map(|it: usize| it.to_string()).into();
        record["uuid"] = at.to_string().into();
        record
    });
    assert_eq!(claude(&repo, &Vec::from_iter(records)), [format!("Add a price [{CORRECTION}]")]);
}

#[test]
fn the_reason_for_a_refusal_is_a_correction_in_any_worktree() {
    let repo = project();
    repo.git("worktree add -q -b prices ../prices");
    let beside = repo.at("../prices");
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nWe have pnpm.";
    let records = [
        record(&beside, "user", "Add dayjs"),
        record(
            &beside,
            "assistant",
            json!([{"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "npm i"}}]),
        ),
        record(
            &beside,
            "user",
            json!([{"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": refusal}]),
        ),
    ];
    assert_eq!(claude(&repo, &records), ["Add dayjs [We have pnpm.]"]);
}

#[test]
fn a_first_message_can_be_taken_back_and_no_typed_word_is_lost() {
    let repo = project();
    let text = |text: &str| json!({"type": "text", "text": text});
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "Bash", "input": {}});
    let refusal = |id: &str, words: &str| {
        let content = format!("The user doesn't want to proceed with this tool use. To go on, the user said:\n{words}");
        json!({"type": "tool_result", "tool_use_id": id, "is_error": true, "content": content})
    };
    let mut records = [
        record(&repo, "user", "Drop the table"),
        record(&repo, "assistant", "Dropped."),
        record(
            &repo,
            "user",
            json!([text("<system-reminder>Hm</system-reminder> Add"), {"type": "image"}, text("this<system-reminder>Ha</system-reminder>")]),
        ),
        record(&repo, "assistant", json!([call("a"), call("b"), call("c")])),
        record(&repo, "user", json!([refusal("a", "Use pnpm."), refusal("b", "Use pnpm."), refusal("c", "Skip it.")])),
    ];
    records[1]["parentUuid"] = "first".into();
    assert_eq!(claude(&repo, &records), [r"Add\nthis [Use pnpm.,Skip it.]"]);
}

#[test]
fn a_cut_emoji_loses_no_message_and_a_cut_leaves_no_half_of_a_secret() {
    let repo = project();
    let key = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");
    let long = format!("{CORRECTION} {}", format!("{key} and then ").repeat(80));
    let said = [("user", "Add a price HALF"), ("assistant", "As a float."), ("user", &long)];
    let seen = claude(&repo, &said.map(|(role, text)| record(&repo, role, text))).remove(0);
    assert!(
        seen.starts_with("Add a price \u{fffd} [No,") && !["aB3dE", "F3hJ6"].iter().any(|it| seen.contains(it)),
        "{seen}"
    );
}

#[test]
fn a_plugin_s_skill_gets_its_own_lessons_and_no_other_plugin_s() {
    for (plugin, file) in [("library", SKILL_PATH), ("other", "CLAUDE.md")] {
        let repo = project();
        repo.write(".claude-plugin/plugin.json", r#"{"name": "library"}"#);
        repo.corrected(&format!("{plugin}:shelve"), &["Atlases"]);
        repo.skillopt("sleep --dry-run --model openai:m").says(file);
    }
}
