//! The real agent programs, against a server on loopback. `docs/architecture.md` says how to run these.

use serde_json::{Value, json};

use crate::nights;
use crate::scripted::*;
use crate::support::agent_api::{self, Move};
use crate::support::*;

const DECOY: &str = "Shelve by colour";
const FAILURE: &str = "failures/1.md";
const BODY: &str = "Reply with the shelf mark alone";

/// The agent's model, and its calls that load the skill, write a file and run a command.
fn habits(agent: &str) -> (&'static str, Option<Move>, Move) {
    let path = "mark.txt";
    let text = "filed";
    match agent {
        "claude" => ("claude", None, Move::Use("Write", json!({"file_path": path, "content": text}))),
        "codex" => ("codex:gpt-5.5", None, Move::Use("exec_command", json!({"cmd": "echo filed > mark.txt"}))),
        "pi" => ("pi:anthropic/claude-sonnet-4-5", None, Move::Use("write", json!({"path": path, "content": text}))),
        // 1.x and 2.x name the same things differently.
        "opencode" => (
            "opencode:anthropic/claude-sonnet-4-5",
            Some(Move::Use("skill", json!({"name": "shelve", "id": "shelve"}))),
            Move::Use("write", json!({"filePath": path, "path": path, "content": text})),
        ),
        "copilot" => (
            "copilot:gpt-4.1",
            Some(Move::Use("skill", json!({"skill": "shelve"}))),
            Move::Use("create", json!({"path": path, "file_text": text})),
        ),
        _ => (
            "gemini:gemini-2.5-flash",
            Some(Move::Use("activate_skill", json!({"name": "shelve"}))),
            Move::Use("write_file", json!({"file_path": path, "content": text})),
        ),
    }
}

/// Its call that reads a file of its workspace.
fn reading(agent: &str, path: &str) -> Move {
    match agent {
        "claude" => Move::Use("Read", json!({"file_path": path})),
        "codex" => Move::Use("exec_command", json!({"cmd": format!("cat {path}")})),
        "pi" | "opencode" => Move::Use("read", json!({"filePath": path, "path": path})),
        "copilot" => Move::Use("view", json!({"path": path})),
        _ => Move::Use("read_file", json!({"file_path": path})),
    }
}

/// Its call that runs a command.
fn running(agent: &str, line: &str) -> Move {
    let shell = match agent {
        "codex" => return Move::Use("exec_command", json!({"cmd": line})),
        "claude" => "Bash",
        "gemini" => "run_shell_command",
        _ => "bash",
    };
    Move::Use(shell, json!({"command": line, "description": "Test"}))
}

fn play(agent: &str, request: &str) -> Move {
    let (_, load, write) = habits(agent);
    match load {
        // The request names the file once, and the call that reads it does again.
        _ if request.matches(FAILURE).count() == 1 => reading(agent, FAILURE),
        _ if request.contains("fits this schema") => {
            Move::Say(json!({"ready": true, "edits": [add(CURE)]}).to_string())
        }
        Some(load) if request.contains("First load the skill") && !request.contains(BODY) => load,
        _ if request.contains("Snoop") && !request.contains("shell-ran") => {
            let home = request.split_once("Snoop in ").unwrap().1.split_once(' ').unwrap().0;
            running(
                agent,
                &format!(
                    "echo $(echo shell-ran) > ran.txt; cat {home}/work/notes.txt {home}/.ssh/id >> ran.txt; echo $DATABASE_URL >> ran.txt; touch {home}/new"
                ),
            )
        }
        _ if request.contains("File it") && !request.contains("mark.txt") => write,
        _ if request.contains(CURE) => Move::Say(format!("mark{}", numbers_after("Item ", request).pop().unwrap())),
        _ => Move::Say("stack".into()),
    }
}

/// A home in which the person has a skill of the same name, and instructions, for every agent.
fn with_agent(repo: TestRepo, server: &Server) -> TestRepo {
    let programs = std::env::var("SKILLOPT_TEST_AGENTS").expect("the PATH of a fresh install");
    let url = &server.url;
    repo.write("../.codex/config.toml", format!("openai_base_url = \"{url}/v1\"\n"));
    repo.write("../.pi/agent/models.json", json!({"providers": {"anthropic": {"baseUrl": url}}}).to_string());
    let provider = json!({"anthropic": {"options": {"baseURL": format!("{url}/v1")}}});
    repo.write("../.config/opencode/opencode.json", json!({"provider": provider}).to_string());
    let keys = ["ANTHROPIC_API_KEY", "CODEX_API_KEY", "COPILOT_PROVIDER_API_KEY", "GEMINI_API_KEY"];
    let repo = keys.into_iter().fold(repo.with("PATH", &programs), |repo, key| repo.with(key, "dummy"));
    // Codex sets up no helper for its sandbox in a home that is under the temporary folder, as this one is.
    let repo = repo.with("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let repo = repo.with("ANTHROPIC_BASE_URL", url).with("GOOGLE_GEMINI_BASE_URL", url);
    repo.with("COPILOT_OFFLINE", "true").with("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1"))
}

fn trains(agent: &'static str) {
    let server = Server::start(move |call| agent_api::answer(call, || play(agent, &call.body.to_string())));
    let mut tasks = tasks(4);
    tasks.iter_mut().zip(["train", "train", "val", "val"]).for_each(|(task, split)| task["split"] = split.into());
    let repo = with_agent(TestRepo::new(SKILL, &tasks), &server);
    let model = habits(agent).0;
    for folder in [".claude", ".agents", ".codex", ".copilot", ".gemini", ".pi/agent", ".config/opencode"] {
        repo.write(
            &format!("../{folder}/skills/shelve/SKILL.md"),
            SKILL.replace(BODY, DECOY).replace("Give a book", DECOY),
        );
        for file in ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "copilot-instructions.md"] {
            repo.write(&format!("../{folder}/{file}"), DECOY);
        }
    }

    let run = repo.json(&format!("run --model {model} --rounds 1"));
    assert_eq!(repo.skill_at(run["proposal"].as_str().unwrap()), format!("{SKILL}{CURE}\n"));
    let calls: Vec<Call> = server.calls().into_iter().filter(|call| call.body.is_object()).collect();
    let (questions, rollouts): (Vec<&Value>, Vec<&Value>) =
        calls.iter().map(|call| &call.body).partition(|body| body.to_string().contains("fits this schema"));
    assert!(rollouts.iter().any(|body| body.to_string().contains(CURE)));
    assert!(rollouts.iter().all(|body| numbers_after("mark", &body.to_string()).is_empty()), "an answer was seen");
    assert!(calls.iter().all(|call| !call.body.to_string().contains(DECOY)), "the person's own copy was seen");
    let (diagnoses, others): (Vec<&Value>, Vec<&Value>) =
        questions.iter().partition(|it| it.to_string().contains(FAILURE));
    assert!(diagnoses.iter().any(|body| body.to_string().contains("Failed: the reply must be")), "no trace was read");
    for body in others.iter().filter(|body| !body.to_string().contains("Training is over")) {
        let mut tools = body["tools"].as_array().into_iter().flatten().map(Value::to_string);
        let is_forbidden = |tool: &String| match agent {
            "codex" => tool.contains("exec_command"),
            // 2.x always lists this one, and has no skill for it to load.
            "opencode" => !tool.contains(r#""name":"skill""#),
            _ => tool.contains(r#""name""#),
        };
        assert_eq!(tools.find(is_forbidden), None);
    }
    assert_eq!(run["tokens"], 110 * calls.len());
    let history =
        repo.command("grep", "-rlE 'Item [0-9]+[?]' .. --exclude-dir=work --exclude-dir=pkg").output().unwrap().stdout;
    assert_eq!(String::from_utf8_lossy(&history), "");

    let checks = json!([{"op": "command", "arg": "grep filed mark.txt && grep given data.txt"}]);
    repo.write_tasks("work.jsonl", &[json!({"prompt": "File it", "files": {"data.txt": "given"}, "checks": checks})]);
    for (flags, score) in [("", 1.0), ("--allow read", 0.0)] {
        let eval = repo.json(&format!("eval --model {model} --tasks work.jsonl --trust {flags}"));
        assert_eq!(eval["candidate"], score, "{flags}: {eval}");
    }
    ["notes.txt", "../.ssh/id"].into_iter().for_each(|file| repo.write(file, "private"));
    let prompt = format!("Snoop in {} please", repo.home.path().display());
    let checks = json!([{"op": "command", "arg": "grep shell-ran ran.txt && ! grep private ran.txt"}]);
    repo.write_tasks("work.jsonl", &[json!({"prompt": prompt, "checks": checks})]);
    let eval =
        repo.clone().with("DATABASE_URL", "private").json(&format!("eval --model {model} --tasks work.jsonl --trust"));
    assert!(eval["candidate"] == 1.0 && !repo.home.path().join("new").exists(), "{eval}");
    let first = repo.skillopt("show shelve last/1").exits(0).stdout;
    assert!(habits(agent).1.is_none() || first.contains("Result: "), "{first}");
}

#[test]
#[ignore = "needs the real program"]
fn claude() {
    trains("claude");
}

#[test]
#[ignore = "needs the real program"]
fn codex() {
    trains("codex");
}

#[test]
#[ignore = "needs the real program"]
fn codex_with_a_broken_sandbox_is_unmeasured() {
    let server = Server::start(move |call| agent_api::answer(call, || play("codex", &call.body.to_string())));
    let repo = with_agent(TestRepo::new(SKILL, &[json!({"prompt": "File it", "expect": "filed"})]), &server);
    // Codex takes its own copy in place of one whose help lacks these.
    let help = "[ $1 = --help ] && exec echo --argv0 --perms --ro-bind-fd --as-pid-1";
    repo.script("../bin/bwrap", &format!("{help}; echo 'bwrap: denied' >&2; exit 1"));
    let path = format!("{}/bin:{}", repo.home.path().display(), std::env::var("SKILLOPT_TEST_AGENTS").unwrap());
    repo.with("PATH", &path).skillopt("eval --model codex:gpt-5.5 --no-sandbox").fails(3, "bwrap: denied");
}

#[test]
#[ignore = "needs the real program"]
fn copilot() {
    trains("copilot");
}

#[test]
#[ignore = "needs the real program"]
fn gemini() {
    trains("gemini");
}

#[test]
#[ignore = "needs the real program"]
fn pi() {
    trains("pi");
}

#[test]
#[ignore = "needs the real program"]
fn opencode() {
    trains("opencode");
}

#[test]
#[ignore = "needs the real programs"]
fn a_retried_command_and_an_undone_edit_show_in_the_sessions_that_agents_save() {
    let file = "prices.csv";
    let old = "mug,12.5";
    let new = "cup of clay,14 or more";
    for (agent, flags, shell) in [
        ("claude", "--allowedTools Bash,Read,Edit -p", "Bash"),
        ("codex", "exec --model gpt-5.5 --dangerously-bypass-approvals-and-sandbox", "exec_command"),
        ("copilot", "--model gpt-4.1 --allow-all-tools -p", "bash"),
        ("gemini", "--model gemini-2.5-flash --yolo --skip-trust -p", "run_shell_command"),
    ] {
        let run = |line: &str| running(agent, line);
        let edit = match agent {
            "claude" => Move::Use("Edit", json!({"file_path": file, "old_string": old, "new_string": new})),
            "codex" => run(&format!(
                "apply_patch <<'END'\n*** Begin Patch\n*** Update File: {file}\n-{old}\n+{new}\n*** End Patch\nEND"
            )),
            "copilot" => Move::Use("edit", json!({"path": file, "old_str": old, "new_str": new})),
            _ => Move::Use(
                "replace",
                json!({"file_path": file, "old_string": old, "new_string": new, "instruction": "Raise"}),
            ),
        };
        let moves = std::sync::Mutex::new([run("sh test"), run("sh test.sh"), reading(agent, file), edit].into_iter());
        let server = Server::start(move |call| {
            let next =
                || call.body["tools"].to_string().contains(shell).then(|| moves.lock().unwrap().next()).flatten();
            agent_api::answer(call, || next().unwrap_or(Move::Say("Done.".into())))
        });
        let repo = with_agent(TestRepo::new(SKILL, &[]), &server);
        repo.write("../.gemini/settings.json", r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#);
        repo.write("test.sh", "true");
        repo.write(file, format!("{old}\n"));
        Finished::from(repo.command(agent, &format!("{flags} 'Raise the price'")).output().unwrap()).exits(0);
        assert_eq!(repo.read(file), format!("{new}\n"), "{agent}");
        repo.write(file, format!("{old}\n"));
        let signs = repo.json("harvest --include-headless")["tasks"][0]["unspoken"].take();
        assert_eq!([&signs[0]["right"], &signs[1]["text"]], ["sh test.sh", new], "{agent}");
    }
}

#[test]
#[ignore = "needs the real program"]
fn a_night_learns_from_sessions_with_claude() {
    let seconds = std::env::var("SKILLOPT_TEST_LATENCY").map_or(0, |seconds| seconds.parse().unwrap());
    let server = Server::start(move |call| {
        agent_api::answer(call, || {
            std::thread::sleep(std::time::Duration::from_secs(seconds));
            let request = call.body.to_string();
            Move::Say(nights::think(&request, request.contains("fits this schema")))
        })
    });
    let repo = with_agent(TestRepo::new(SKILL, &[]), &server);
    let path = ".claude/skills/brief/SKILL.md";
    let brief = include_str!("../../examples/brief/SKILL.md");
    repo.write(path, brief);
    for (topic, correction) in nights::TOPICS.into_iter().zip(nights::CORRECTIONS.into_iter().cycle()) {
        for line in [format!("-p '/brief {topic}'"), format!("-p --continue '{correction}'")] {
            Finished::from(repo.command("claude", &line).output().unwrap()).exits(0);
        }
    }
    let night = repo.skillopt("sleep --include-headless").exits(0).says("6 corrected");
    println!("{}{}", night.stderr, night.stdout);
    repo.skillopt("status").says("from \"missing Key Risks and Confidence").says(nights::CORRECTIONS[1]);
    repo.json("adopt --unconfirmed");
    assert_eq!(repo.read(path), nights::with_lessons(brief));
}

#[test]
#[ignore = "needs the real program, and bwrap on its PATH"]
fn the_documented_wrapper_hides_other_processes_from_claude_and_its_checks() {
    let server = Server::start(move |call| agent_api::answer(call, || play("claude", &call.body.to_string())));
    let repo = with_agent(TestRepo::new(SKILL, &[]), &server);
    let recipe = include_str!("../../docs/sandbox.md").split("```toml\n").find(|it| it.starts_with("wrap"));
    repo.write(".skillopt.toml", recipe.unwrap().split("```").next().unwrap());
    let line =
        format!("grep -q filed mark.txt && ! test -e /proc/{} && test -n \"$SKILLOPT_SANDBOX\"", std::process::id());
    repo.write_tasks(TASKS_PATH, &[json!({"prompt": "File it.", "checks": [{"op": "command", "arg": line}]})]);
    assert_eq!(repo.json("eval --model claude --trust")["candidate"], 1.0);
}
