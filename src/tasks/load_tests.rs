use proptest::prelude::*;
use serde_json::json;

use super::*;

const JSONL: &str = r#"{"id": "a", "prompt": "Where, then?", "expect": "1.10", "must_pass": true}
{"id": "b", "prompt": "Why?", "checks": [{"op": "max_chars", "arg": 9}], "tags": ["x", "y"]}
"#;

fn errors(text: &str, extension: &str) -> Vec<String> {
    TaskFile::parse(text, extension).errors().map(|error| format!("{}: {}", error.line, error.message)).collect()
}

#[test]
fn every_format_and_way_of_saving_gives_the_same_tasks() {
    let clean = TaskFile::parse(JSONL, "jsonl").tasks;
    assert_eq!(clean.len(), 2);
    let yaml = "- id: a\n  prompt: Where, then?\n  expect: 1.10\n  must_pass: true\n\
        - id: b\n  prompt: Why?\n  checks: [{op: max_chars, arg: 9}]\n  tags: [x, y]\n";
    let check = r#""[{""op"": ""max_chars"", ""arg"": 9}]""#;
    let csv = format!("id,prompt,expect,must_pass,checks,tags\na,\"Where, then?\",1.10,true,,\nb,Why?,,,{check},x;y\n");
    let sheet = format!(
        "My tasks\r\n\r\nID;Prompt;Expect;Must Pass;Checks;Tags;\r\na;Where, then?;1.10;YES\r\n;;;\r\nb;Why?;;;{check};x, y\r\n"
    );
    for (text, extension) in [
        (JSONL.replace('\n', "\r\n\r\n"), "jsonl"),
        (format!("[{}]", JSONL.trim().replace('\n', ",\n")), "json"),
        (yaml.to_owned(), "yaml"),
        (format!("tasks:\n{yaml}"), "yml"),
        (csv, "csv"),
        (sheet, "csv"),
    ] {
        let file = TaskFile::parse(&text, extension);
        assert_eq!((&file.tasks, file.problems.len()), (&clean, 0), "{text}");
    }
}

#[test]
fn every_problem_is_listed_with_its_line() {
    let text = r#"{"id": "a", "prompt": "p", "checks": [{"op": "regex", "arg": "("}]}

{"id": "b", "expect": "x"}
{"id": "c", "prompt": "q", "expect": }
{"id": "d", "prompt": "r", "expect": "x", "must_pas": true}
{"id": "d", "prompt": "s", "expect": "x"}
{"prompt": "t", "expect": "x", "split": "train"}
{"prompt": "T", "expect": "x", "split": "test"}"#;
    let expected = [
        "1: task \"a\" has a regex that does not compile",
        "3: task \"b\" has no `prompt`",
        "4: this is not valid JSON",
        "5: task \"d\" has an unknown field `must_pas`; did you mean `must_pass`?",
        "6: task \"d\" has the same id as the task on line 5",
        "8: a task has the prompt of line 7 in another split",
    ];
    let found = errors(text, "jsonl");
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    assert!(found.iter().zip(expected).all(|(found, start)| found.starts_with(start)), "{found:#?}");
}

#[test]
fn repeats_of_a_prompt_on_one_line_get_ids_of_their_own() {
    let file = TaskFile::parse(&json!(vec![json!({"prompt": "p", "expect": "x"}); 4]).to_string(), "json");
    assert_eq!(file.errors().count(), 0);
    assert_eq!(file.tasks.iter().map(|task| &task.id).collect::<std::collections::HashSet<_>>().len(), 4);
}

#[test]
fn an_ambiguous_table_names_the_cause() {
    for (text, cause) in [
        ("question,answer\na,b\n", "1: there is no header row"),
        ("prompt,expect,Expect\na,b,c\n", "1: there are two `expect` columns"),
        ("prompt,expect\n\nWhere, then?,here\n", "3: this row has more cells"),
        ("prompt,expect\na,\"b\nc,d\n", "2: a quote is never closed"),
    ] {
        assert!(errors(text, "csv")[0].starts_with(cause), "{text}: {:?}", errors(text, "csv"));
    }
}

#[test]
fn deep_nesting_is_refused() {
    let deep = format!("{}{}", "[".repeat(2000), "]".repeat(2000));
    assert!(["jsonl", "yaml"].iter().all(|extension| errors(&deep, extension)[0].contains("recursion limit")));
}

#[test]
fn a_suite_that_checks_only_shape_gets_a_warning() {
    let file = TaskFile::parse(r#"{"prompt": "p", "checks": [{"op": "section", "arg": "Results"}]}"#, "jsonl");
    assert!(file.problems[0].message.starts_with("every check is about shape"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_gives_tasks_or_a_problem(
        text in r#"(prompt|expect|checks|- |[\[\]{}":,;\n\r é1]){0,40}"#,
        extension in prop::sample::select(vec!["jsonl", "yaml", "csv"]),
    ) {
        let file = TaskFile::parse(&text, extension);
        prop_assert!(!file.tasks.is_empty() || file.errors().next().is_some());
    }

    #[test]
    fn any_prompt_survives_each_format(prompt in "[a-z][a-zé世,;|\"'#: \n-]{0,30}[a-z]") {
        let task = json!({"prompt": prompt, "expect": "x"});
        let csv = format!("prompt,expect\n\"{}\",x\n", prompt.replace('"', "\"\""));
        for (text, extension) in [(task.to_string(), "jsonl"), (serde_yaml::to_string(&[&task]).unwrap(), "yaml"), (csv, "csv")] {
            prop_assert_eq!(&TaskFile::parse(&text, extension).tasks[0].prompt, &prompt);
        }
    }
}
