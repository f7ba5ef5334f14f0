//! Settings, trust and bad input. A mistake is named, and costs nothing.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

#[test]
fn bad_input_exits_2_before_any_call_and_changes_nothing() {
    let broken_regex = r#"{"id": "r-3", "prompt": "x", "checks": [{"op": "regex", "arg": "("}]}"#;
    let only_sealed = r#"{"prompt": "x", "expect": "y", "split": "test"}"#;
    for (file, text, line, cause) in [
        ("note", "", "run shelf", "did you mean `shelve`?"),
        ("note", "", "run --jobs 0", "--jobs cannot be 0"),
        ("note", "", "run --model gpt", "does not name a model"),
        ("note", "", "run --max-time soon", "not a length of time"),
        ("note", "", "run --tasks absent.csv", "has no task file"),
        ("note", "", "adopt", "has not been trained yet"),
        (TASKS_PATH, broken_regex, "run", "task \"r-3\" has a regex that does not compile"),
        (TASKS_PATH, only_sealed, "run", "there is no task to train on"),
        (TASKS_PATH, "", "run", "the file has no tasks"),
        (".skillopt.toml", "\nmax_cals = 5", "run", ".skillopt.toml:2"),
        (".skillopt.toml", "max_calls = \"many\"", "run", "`max_calls` has a bad value"),
        (".skillopt.toml", "[models.a]\nmodel = \"openai:a\"\nadress = \"x\"", "run", "unknown field `adress`"),
        (".skillopt.toml", "[ban]\nodd = '('", "run", "the ban pattern \"odd\" does not compile"),
        (SKILL_PATH, "\0", "run", "not UTF-8 text"),
        (SKILL_PATH, &"long ".repeat(300_000), "run", "over the limit of 1 MiB"),
    ] {
        let (repo, server) = desk(&tasks(24), usual);
        repo.write(file, text);
        let failed = repo.skillopt(&format!("{line} --json")).fails(2, cause);
        assert_eq!((&failed.json()["error"]["kind"], server.count()), (&json!("usage"), 0));
        assert_eq!(repo.git("for-each-ref --format=%(refname)"), "refs/heads/main\n");
    }
}

#[test]
fn flags_outrank_the_skill_s_table_the_repository_and_the_user() {
    let repo = TestRepo::new(SKILL, &tasks(24));
    let cap = |flags: &str| repo.json(&format!("run --dry-run --model openai:m {flags}"))["max_calls"].clone();
    assert_eq!(cap(""), 1000);
    repo.write("../.config/skillopt/config.toml", "max_calls = 100");
    assert_eq!(cap(""), 100);
    repo.write(".skillopt.toml", "\u{feff}max-calls = 200\r\n");
    assert_eq!(cap(""), 200);
    repo.write(".skillopt.toml", "max_calls = 200\n[skills.shelve]\nmax_calls = 300");
    assert_eq!((cap(""), cap("--max-calls 400")), (json!(300), json!(400)));
}

#[test]
fn a_repository_s_endpoint_is_used_only_while_it_is_trusted() {
    let server = Server::start(right);
    let repo = TestRepo::new(SKILL, &tasks(2));
    let config = format!("model = \"house\"\n[models.house]\nmodel = \"openai:m\"\nurl = \"{}\"\n", server.url);
    repo.write(".skillopt.toml", &config);
    repo.skillopt("eval").fails(2, "you have not trusted").says("git skillopt trust shelve");
    assert_eq!(server.count(), 0);
    repo.skillopt("trust shelve").exits(0).says(&server.url);
    repo.json("eval");
    repo.write(".skillopt.toml", config + "key_env = \"HOME\"");
    repo.skillopt("eval").fails(2, "sends the value of HOME");
    repo.json("eval --trust");
}

#[test]
fn tasks_check_lists_every_problem_with_its_line() {
    let repo = TestRepo::new(SKILL, &tasks(24));
    assert_eq!(repo.json("tasks check")["tasks"], 24);
    let lines = [
        r#"{"id": "a", "prompt": "x", "expect": "y"}"#,
        "",
        r#"{"id": "a", "prompt": "z"}"#,
        "{oops",
        r#"{"prompt": "w", "expcet": "v"}"#,
    ];
    repo.write(TASKS_PATH, lines.join("\n"));
    let problems = repo.skillopt("tasks check --json").exits(1).json()["problems"].clone();
    assert_eq!(
        problems.as_array().unwrap().iter().map(|it| it["line"].as_u64().unwrap()).collect::<Vec<_>>(),
        [3, 4, 5]
    );
}

#[test]
fn a_spreadsheet_trains_like_the_same_tasks_in_jsonl() {
    let (repo, _server, run) = trained();
    let rows: String = (0..24).rev().map(|n| format!("b{n};Item {n}?;mark{n}\r\n")).collect();
    repo.write("saved.csv", format!("\u{feff}Shelf marks;;\r\n;;\r\nID;Prompt;Expect\r\n{rows}"));
    assert_eq!(repo.json("tasks check shelve --tasks saved.csv")["splits"], run["splits"]);
    assert_eq!(repo.json("eval shelve best --tasks saved.csv")["candidate"], 1.0);
}

#[test]
fn init_starts_a_skill_that_passes_every_free_check_and_replaces_nothing() {
    let repo = TestRepo::plain();
    repo.git("init -q");
    assert_eq!(repo.json("init greet")["created"].as_array().unwrap().len(), 3);
    repo.skillopt("lint").exits(0).says("1 skill: 0 errors, 0 warnings");
    repo.skillopt("tasks check greet").exits(0);
    repo.skillopt("run greet --dry-run --model openai:m").exits(0).says("too few tasks");
    repo.write(".skillopt.toml", "seed = 1");
    repo.skillopt("init greet").exits(0).says("everything is in place");
    assert_eq!(repo.read(".skillopt.toml"), "seed = 1");
}

#[test]
fn lint_names_each_fault_s_line_and_fails_only_on_errors() {
    let repo = TestRepo::new("---\nname: shelve\ndescription: >\n  name: x\nown: Rule: do x\n---\n", &[]);
    repo.skillopt("lint").exits(0).says("SKILL.md:5: warning: `own` is not strict YAML");
    repo.write(SKILL_PATH, format!("---\nname: other\ndescription: {}\n---\n", "x".repeat(1025)));
    repo.skillopt("lint").exits(1).says("SKILL.md:2: error: `name` is other").says("SKILL.md:3: error");
}

#[test]
fn the_example_passes_every_free_check() {
    let repo = TestRepo::plain();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/destination");
    for file in ["SKILL.md", "evals/tasks.jsonl"] {
        repo.write(&format!("destination/{file}"), std::fs::read(format!("{example}/{file}")).unwrap());
    }
    assert_eq!(repo.json("lint destination")["faults"], json!([]));
    assert_eq!(repo.json("tasks check destination")["problems"], json!([]));
}

#[test]
#[cfg(unix)]
fn the_hook_refuses_a_commit_that_breaks_a_skill() {
    let repo = TestRepo::new(SKILL, &[]);
    let folder = std::path::Path::new(PROGRAM).parent().unwrap();
    let repo = repo.with("PATH", &format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    std::fs::create_dir_all(repo.folder.join(".git/hooks")).unwrap();
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/hooks/pre-commit"), repo.folder.join(".git/hooks/pre-commit"))
        .unwrap();
    repo.git("commit --allow-empty -m Sound");
    repo.write(SKILL_PATH, "No front matter");
    let commit = repo.command("git", "-c user.name=t -c user.email=t@example.com commit -am Broken").output();
    Finished::from(commit.unwrap()).exits(1).says("there is no front matter");
}
