//! Other tools' task files, and `tasks draft`, `review` and `check --measure`.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

/// The target says the prompt back, so a task's prompt is the reply that is checked. The judge gives 7, then 9.
fn echoing() -> (TestRepo, Server) {
    let (repo, server) = desk(&[], |call| match call.is_rollout() {
        true => Response::text(call, call.user()),
        false => Response::text(call, json!({"reason": "So.", "score": 7, "scores": {"c1": 6, "c2": 10}})),
    });
    repo.git(&format!("rm -q {TASKS_PATH}"));
    (repo, server)
}

/// A + for each task that passes and a - for each that fails: as the file stands, and again once it is imported.
fn verdicts(path: &str, text: &str) -> String {
    let (repo, _server) = echoing();
    repo.write(&format!("skills/shelve/{path}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let marks = || {
        let eval = repo.json("eval --judge-samples 1");
        let passes = |result: &Value| {
            let grade = &result["with"][0]["outcome"]["scored"];
            grade["threshold"].is_number()
                || grade["checks"].as_array().unwrap().iter().all(|mark| mark["passed"] == true)
        };
        (
            eval["results"].as_array().unwrap().iter().map(|it| if passes(it) { '+' } else { '-' }).collect::<String>(),
            eval["candidate"].clone(),
        )
    };
    let before = marks();
    repo.json("tasks import -o mine.jsonl");
    std::fs::rename(repo.folder.join("mine.jsonl"), repo.folder.join(TASKS_PATH))
        .unwrap_or_else(|_| repo.write(TASKS_PATH, repo.read("mine.jsonl")));
    assert_eq!(marks(), before);
    let passed = before.0.matches('+').count() as f64;
    assert!((before.1.as_f64().unwrap() - passed / before.0.len() as f64).abs() < 1e-9, "{before:?}");
    before.0
}

#[test]
fn checks_of_one_name_keep_the_meaning_that_each_tool_gives_them() {
    let cases = [
        ("say KEY", "contains", json!("key")),
        ("a\nend", "regex", json!("^end")),
        ("## The Risks", "section_present", json!("Risks")),
        ("é😀", "max_chars", json!("2")),
    ];
    let judge = |op, arg| json!({"kind": "rule", "checks": [{"op": op, "arg": arg}]});
    let sleep = cases
        .clone()
        .map(|(text, op, arg)| json!({"id": op, "intent": text, "reference_kind": "rule", "judge": judge(op, arg)}));
    let gbrain =
        cases.map(|(text, op, arg)| format!("{}\n", json!({"task_id": op, "task": text, "judge": judge(op, arg)})));
    assert_eq!(verdicts("evals/tasks.json", &format!("{:#}", json!({"reviewed": true, "tasks": sleep}))), "+-++");
    assert_eq!(verdicts("skillopt-benchmark.jsonl", &(gbrain.concat() + "# BOOTSTRAP_PENDING_REVIEW\n")), "-+--");
}

#[test]
fn sleeps_references_the_trainers_answers_and_skill_creators_expectations() {
    let sleep = json!([
        {"id": "a", "intent": "Port: 84430.", "reference_kind": "exact", "reference": "8443", "split": "holdout"},
        {"id": "b", "intent": "Explain", "reference_kind": "rubric", "reference": "Is kind"},
        {"id": "c", "intent": "I cannot help.", "reference_kind": "rule", "judge": {"checks": [{"op": "no_refusal", "arg": null}]}},
        {"id": "d", "intent": "TOOL_CALL: find", "reference_kind": "rule", "judge": {"checks": [{"op": "tool_called", "arg": "find"}]}},
    ]);
    assert_eq!(verdicts("evals/tasks.json", &sleep.to_string()), "+--+");
    let items = json!([{"id": 1, "question": "The Nile!", "context": "", "answers": ["nile"]}, {"id": 2, "question": "Nile delta", "answers": ["nile"]}]);
    assert_eq!(verdicts("evals/train/items.json", &items.to_string()), "+-");
    let evals = json!({"evals": [{"id": 1, "prompt": "a", "assertions": ["x", "y"]}, {"id": 2, "prompt": "b", "expectations": ["x"]}, {"id": 3, "prompt": "c"}]});
    assert_eq!(verdicts("evals/evals.json", &format!("{evals:#}")), "-+");
}

#[test]
fn promptfoos_assertions_weights_and_sets_are_run_and_the_rest_are_named() {
    let config = "prompts: ['Say {{ it }}']\ndefaultTest:\n  assert: [{type: not-icontains, value: as an ai}]\ntests:\n\
        - vars: {it: [Tea pot, tea, 'tea, As an AI']}\n  assert: [{type: contains, value: tea}]\n\
        - vars: {it: thirty days}\n  threshold: 0.7\n  assert: [{type: contains-any, value: [30, thirty], weight: 2}, {type: is-json}]\n\
        - vars: {it: '42'}\n  assert: [{type: assert-set, threshold: 0.5, assert: [{type: is-json}, {type: regex, value: '\\d+'}]}]\n\
        - vars: {it: code}\n  assert: [{type: javascript, value: 'true'}]\n";
    assert_eq!(verdicts("promptfooconfig.yaml", config), "-+-++");
    let (repo, _server) = echoing();
    repo.write("skills/shelve/promptfooconfig.yaml", "prompts: ['{{it}}']\ntests: file://cases.csv\n");
    repo.write("skills/shelve/cases.csv", "it;__expected\r\nsame;same\r\nlonger;contains: long\r\nx;python: 1\r\n");
    repo.skillopt("eval").exits(0).says("cannot be run here, so it is left out: python").says("100% with the skill");
}

#[test]
fn only_promptfoos_lists_of_texts_are_expanded_and_no_test_vanishes() {
    let config = "prompts: ['{{it}}{{more}}']\ndefaultTest: {vars: {it: [a, b]}}\ntests:\n\
        - {vars: {it: empty, more: }, assert: [{type: equals, value: empty}]}\n\
        - {vars: {it: [1, 2]}, assert: [{type: equals, value: '1,2'}]}\n\
        - {options: {disableVarExpansion: true}, assert: [{type: equals, value: 'a,b'}]}\n\
        - {assert: [{type: equals, value: b}]}\n";
    assert_eq!(verdicts("promptfooconfig.yaml", config), "+++-+");
    let (repo, _server) = echoing();
    let many = json!((0..40).map(|it| format!("v{it}")).collect::<Vec<_>>());
    repo.write("skills/shelve/promptfooconfig.yaml", format!("{config}- vars: {{it: {many}, more: {many}}}\n"));
    repo.skillopt("eval").exits(0).says("left out: more than 1000 combinations");
}

#[test]
#[cfg(unix)]
fn drafts_are_marked_as_a_models_and_are_accepted_edited_or_dropped() {
    let (repo, _server) = desk(&tasks(1), |call| {
        let checks = json!([{"op": "command", "arg": "rm x"}, {"op": "max_chars", "arg": "9"}]);
        let task = |n| json!({"prompt": format!("Draft {} {n}", call.number), "checks": checks, "rubric": "It is apt"});
        Response::text(call, json!({"tasks": [task(1), task(2)]}))
    });
    let own = repo.read(TASKS_PATH);
    assert_eq!(repo.json("tasks draft -n 4")["tasks"], 4);
    let drafted = repo.read(TASKS_PATH);
    assert!(drafted.starts_with(&own) && !drafted.contains("rm x") && drafted.matches("model: openai:m").count() == 4);
    repo.skillopt("tasks check").exits(0).says("nobody has reviewed 4 tasks");
    repo.script("../bin/reword", "sed s/apt/right/ \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\"");
    repo.write("../answers", "a\ne\na\nd\nq\n");
    let answers = std::fs::File::open(repo.home.path().join("answers")).unwrap();
    let review = repo.command(PROGRAM, "tasks review").env("GIT_EDITOR", "reword").stdin(answers).output().unwrap();
    Finished::from(review).exits(0).says("2 accepted, 1 dropped, 1 task still");
    assert_eq!(repo.read(TASKS_PATH).matches("It is right").count(), 1);
}

#[test]
fn measuring_finds_tasks_that_are_too_easy_too_hard_flaky_or_twins() {
    let mut tasks = tasks(4);
    tasks[3]["prompt"] = "item 0, item".into();
    let (repo, _server) = desk(&tasks, |call| match numbers_after("Item ", call.user()).first() {
        Some(0) => right(call),
        Some(2) if call.number % 2 == 0 => right(call),
        _ => Response::text(call, "stack"),
    });
    let found = repo.json("tasks check --measure -j1");
    let lists = ["pass_without", "never_pass", "flaky", "near_repeats"].map(|key| found[key].clone());
    assert_eq!(json!(lists), json!([["b0"], ["b1", "b3"], ["b2"], ["b0 ~ b3"]]));
}

#[test]
fn promptfoos_files_templates_and_scenarios_are_read_as_it_reads_them() {
    let (repo, server) = echoing();
    for (path, text) in [
        (
            "promptfooconfig.yaml",
            "prompts: [chat.json]\ndefaultTest: file://shared.yaml\ntests: file://cases/*.csv\n\
            kept: {type: word-count, value: {max: 2}}\nscenarios:\n- config: [{vars: {Ask: [one, two more words]}}]\n  tests: [{assert: [$ref: '#/kept']}]\n",
        ),
        (
            "chat.json",
            r#"[{"role": "system", "content": "{{guide}} Be kind."}, {"role": "user", "content": "{{ Ask | upper }}"}]"#,
        ),
        (
            "shared.yaml",
            "vars: {guide: 'file://SKILL.md'}\nassert: [{type: skill-used, value: shelve}, {type: not-contains, value: SORRY}]",
        ),
        ("cases/a.csv", "Ask,__expected\n\"a \"\"b\"\"\",levenshtein(1): A \"C\"\nsorry,\n"),
    ] {
        repo.write(&format!("skills/shelve/{path}"), text);
    }
    let eval = repo.json("eval");
    assert_eq!((&eval["candidate"], eval["results"].as_array().unwrap().len()), (&json!(0.5), 4));
    assert!(server.calls().iter().all(|call| call.system().ends_with("Be kind.")));
    assert_eq!(server.calls().iter().map(|call| call.system().matches("# Shelve").count()).sum::<usize>(), 4);
}

#[test]
fn a_field_that_is_not_understood_stops_its_task() {
    let (repo, server) = echoing();
    for (test, named) in [
        ("assert: [{type: contains, value: a}, {type: latency}]", "latency"),
        ("assert: [{type: contains, value: a, novelty: 1}]", "novelty"),
        ("options: {transform: x}, assert: [{type: llm-rubric, value: a}]", "transform"),
        ("providerOutput: a, assert: [{type: contains, value: a}]", "providerOutput"),
        ("assert: [{type: contains, value: '{{ env.HOME }}'}]", "env."),
        ("assert: [{type: contains, value: 'file://../../.git/config'}]", ".git/config"),
    ] {
        repo.write("skills/shelve/promptfooconfig.yaml", format!("prompts: [Say a]\ntests: [{{{test}}}]"));
        repo.skillopt("eval").fails(2, "no task can be scored").says(named);
    }
    assert_eq!(server.count(), 0);
}
