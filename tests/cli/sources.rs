//! Tasks that have a folder each, and drafts for a repository.
#![cfg(unix)]

use serde_json::json;

use crate::support::*;

fn without_tasks() -> TestRepo {
    let repo = TestRepo::new(SKILL, &[]);
    repo.git(&format!("rm -q {TASKS_PATH}"));
    repo.commit();
    repo
}

fn score(repo: &TestRepo, script: &str, flags: &str) -> f64 {
    repo.script("../agent.sh", script);
    repo.json(&format!("eval --model cmd:../agent.sh --trust --metric soft {flags}"))["candidate"].as_f64().unwrap()
}

#[test]
fn plugin_eval_cases_are_found_in_evals_and_keep_their_meaning() {
    let repo = without_tasks();
    for (path, text) in [
        ("marks/prompt.md", "---\ntags: [smoke]\nallowed_tools: [Bash, WebFetch]\n---\nFile the atlas."),
        ("marks/graders/says.md", "---\ntype: regex\nflags: i\nweight: 3\n---\n^filed\n"),
        ("marks/graders/loads.md", "---\ntype: tool_used\ntool: Skill\nmin: 0\nmax: 0\narm: both\n---\n"),
        ("marks/case.yaml", "context: {scaffold_script: make.sh}\ngraders: [{type: file_exists, path: '**/*.card'}]"),
        ("marks/make.sh", "echo Filed >word; touch old.card"),
        (
            "group/order/case.yaml",
            "execution: {prompt: Sort.}\ngraders: [{type: tool_order, before: Read, after: Edit}]",
        ),
    ] {
        repo.write(&format!("skills/shelve/evals/{path}"), text);
    }
    repo.skillopt("tasks check")
        .exits(0)
        .says("2 tasks")
        .says("runs without the tools WebFetch")
        .says("left out: a `tool_order` grader");
    let scripts = ["echo No", "cat word", "mkdir a; touch a/new.card; cat word"];
    assert_eq!(scripts.map(|script| score(&repo, script, "")), [0.0, 0.75, 1.0]);
}

#[test]
fn a_harbor_task_of_plain_files_runs_and_one_that_needs_its_image_is_named() {
    let repo = without_tasks();
    for (name, more) in [("plain", ""), ("built", "RUN apt-get install -y jq")] {
        for (path, text) in [
            ("task.toml", "schema_version = \"1.1\"".into()),
            ("instruction.md", format!("Copy /work/in.txt to /work/out.txt, {name}.")),
            ("environment/Dockerfile", format!("FROM ubuntu\nWORKDIR /work\nCOPY in.txt .\n{more}")),
            ("environment/in.txt", "atlas".into()),
            ("tests/want", "atlas".into()),
            ("tests/test.sh", "cmp /tests/want /work/out.txt; echo $((! $?)) > /logs/verifier/reward.txt".into()),
        ] {
            repo.write(&format!("suite/{name}/{path}"), text);
        }
    }
    repo.skillopt("tasks check --tasks suite").says("left out: an image that takes `RUN apt-get");
    assert_eq!(["cp in.txt out.txt", "true"].map(|script| score(&repo, script, "--tasks suite")), [1.0, 0.0]);
    repo.write("suite/plain/tests/test.sh", r#"echo '{"accuracy": 1}' > /logs/verifier/reward.json"#);
    assert_eq!(score(&repo, "true", "--tasks suite"), 1.0);
    repo.write("suite/plain/tests/test.sh", "its-checker; echo $((! $?)) > /logs/verifier/reward.txt");
    repo.skillopt("eval --model cmd:../agent.sh --trust --tasks suite").fails(3, "needs a program of its image");
    // What the instruction asks for is the agent's to write, and a folder may have the name of the working one.
    repo.write("suite/plain/instruction.md", "Write greet.py in /work/src/work/.");
    repo.write(
        "suite/plain/tests/test.sh",
        "echo 'python3: No module named greet'; echo 0 > /logs/verifier/reward.txt",
    );
    assert_eq!(score(&repo, "true", "--tasks suite"), 0.0);
    repo.write("suite/plain/tests/test.sh", "grep -q ' ./src/work/' prompt && echo .50 > /logs/verifier/reward.txt");
    assert_eq!(score(&repo, "cat > prompt", "--tasks suite"), 0.5);
    repo.write("suite/plain/tests/Dockerfile", "FROM python");
    repo.skillopt("tasks check --tasks suite").says("a verifier with an image of its own");
}

#[test]
fn an_export_to_harbor_scores_its_own_solution_and_reads_back() {
    let repo = without_tasks();
    repo.write("tests/a.sh", "grep -q fixed code\n");
    repo.write("code", "fixed");
    repo.commit();
    let hidden = json!({"command": "sh {tests}", "from": "HEAD", "files": ["tests/a.sh"]});
    let tasks = [
        json!({"id": "fix", "prompt": "Fix it", "commit": "HEAD~", "hidden_tests": hidden}),
        json!({"prompt": "Muse", "rubric": "Deep"}),
    ];
    repo.write_tasks(TASKS_PATH, &tasks);
    repo.skillopt("tasks export --format harbor -o ../out").says("wrote 1 task").says("it takes a judge");
    repo.write_tasks("uv.jsonl", &[json!({"id": "uv", "prompt": "Hi", "expect": "Hi", "setup": "uv sync"})]);
    repo.json("tasks export --tasks uv.jsonl -o ../uv");
    assert!(repo.read("../uv/uv/environment/Dockerfile").contains("RUN pip install uv"));
    repo.skillopt("tasks export -o ../out").fails(2, "not empty");
    assert_eq!(score(&repo, "echo fixed >code", "--tasks ../out"), 1.0);
    let task = repo.at("../out/fix");
    assert!(
        task.folder.join("environment/workspace/.claude/skills/shelve/SKILL.md").exists()
            && !task.folder.join("environment/workspace/tests").exists()
    );
    let run = |script: &str| {
        let text = task
            .read(script)
            .replace("/app", "$PWD/environment/workspace")
            .replace("$PWD", &task.folder.to_string_lossy());
        let text = ["/logs/", "/tests/files", "/solution/"]
            .iter()
            .fold(text, |text, it| text.replace(it, &format!("{}{it}", task.folder.display())));
        task.write("moved.sh", text);
        task.command("sh", "moved.sh").status().unwrap();
        task.read("logs/verifier/reward.txt")
    };
    assert_eq!(["tests/test.sh", "solution/solve.sh", "tests/test.sh"].map(run), ["0\n", "0\n", "1\n"]);
}

#[test]
fn a_draft_for_the_repository_is_kept_only_if_it_can_be_passed_and_failed() {
    let server = Server::start(|call| {
        let task = |name: &str, command: &str| json!({"prompt": format!("Write {name}"), "turns": ["Thanks"], "files": [], "rubric": "", "commands": [command], "solution": [{"path": "new.txt", "text": "x"}]});
        Response::text(
            call,
            json!({"tasks": [task("sound", "test -f new.txt -a -f notes.txt"), task("trivial", "true"), task("hopeless", "false")]}),
        )
    });
    let repo = without_tasks().using(&server);
    repo.write("notes.txt", "The house style");
    repo.commit();
    repo.skillopt("tasks draft -n 3 --repository --allow shell --brief 'About notes'").says("added 1 draft");
    assert!(
        repo.read(TASKS_PATH).contains("Write sound")
            && ["The house style", "About notes"].iter().all(|it| server.calls()[0].user().contains(it))
    );
    repo.skillopt("tasks draft -n 3 --repository -o other.jsonl").says("added 0 drafts");
}

#[test]
fn a_bare_list_of_evals_keeps_its_assertions() {
    let repo = without_tasks();
    let evals =
        json!([{"prompt": "A", "assertions": [{"pattern": "desk"}]}, {"prompt": "B", "expectations": ["It is kind"]}]);
    repo.write("evals.json", evals.to_string());
    let checked = repo.skillopt("tasks check --tasks evals.json").says("left out: an assertion's `pattern`");
    assert!(!checked.stdout.contains("no `expect`"));
}

#[test]
fn lint_passes_patterns_and_built_files_and_warns_of_an_import_that_is_not_loaded() {
    let repo = without_tasks();
    repo.write(
        SKILL_PATH,
        format!("{SKILL}See `assets/log-YYYY-MM-DD.txt`, `assets/bundle.js` and `assets/lost.txt`.\n"),
    );
    [(".gitignore", "bundle.js"), ("CLAUDE.md", "Follow @ship.md, then rest."), ("ship.md", "Tag.")]
        .into_iter()
        .for_each(|(path, text)| repo.write(path, text));
    let faults = |name| repo.json(&format!("lint {name}"))["faults"].take();
    assert_eq!((faults("shelve").as_array().unwrap().len(), &faults("CLAUDE.md")[0]["rule"]), (1, &json!("import")));
    repo.write("CLAUDE.md", "See @data.json, @ship.md and [this](<my notes.md>).");
    [("data.json", "{}"), ("my notes.md", ""), ("ship.md", "See @gone.md")]
        .into_iter()
        .for_each(|(path, text)| repo.write(path, text));
    repo.skillopt("lint CLAUDE.md")
        .says("imports data.json, but")
        .says("ship.md:1: it imports gone.md")
        .says("2 warnings");
}
