//! Programs as models. The agents here are stand-ins that print what the real ones printed.

use std::time::Duration;

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

pub const AGENTS: [&str; 4] = ["claude", "codex", "copilot", "gemini"];
const ANSWER: &str = "Update mug price to 12.50 EUR";

pub fn printing(output: &str) -> String {
    format!("cat '{}/fixtures/agent-output/{output}.jsonl'", env!("CARGO_MANIFEST_DIR"))
}

/// `$LOG` in the script is a file that the test can read as `../log`.
pub fn standing_in(name: &str, tasks: &[Value], script: &str) -> Sandbox {
    let sandbox = Sandbox::new(SKILL, tasks);
    sandbox.script(&format!("../bin/{name}"), script);
    let log = sandbox.home.path().join("log");
    sandbox.with("LOG", log.to_str().unwrap())
}

fn one_task() -> [Value; 1] {
    [json!({"prompt": "Name it.", "expect": ANSWER})]
}

#[test]
fn each_agents_answer_tools_and_tokens_are_read_and_its_key_is_the_only_one_passed() {
    for (agent, tool) in AGENTS.into_iter().zip(["Skill", "shell(SKILL.md)", "skill", "activate_skill"]) {
        let called = |tool| json!({"prompt": tool, "expect": ANSWER, "checks": [{"op": "tool_called", "arg": tool}]});
        let script = format!("(env; ls .*/skills/shelve) >> $LOG; {}", printing(&format!("{agent}.success")));
        let sandbox = standing_in(agent, &[called(tool), called("Write")], &script);
        let eval = sandbox.with("OPENAI_API_KEY", "other").with("GITHUB_TOKEN", "ci").with("GIT_DIR", ".git");
        let finished = eval.skillopt(&format!("eval --model {agent} --json")).exits(0).says("paid by");
        let result = finished.json();
        let log = eval.read("../log");
        assert_eq!((&result["candidate"], &result["calls"]), (&json!(0.5), &json!(4)), "{agent}");
        assert!(agent == "copilot" || result["tokens"] == 4 * 450, "{agent}: {result}");
        assert!(log.contains("SKILL.md") && !["evals", "OPENAI_API_KEY", "GIT_DIR"].iter().any(|it| log.contains(it)));
        assert_eq!(log.contains("GITHUB_TOKEN"), agent == "copilot");
    }
}

/// Cursor's output is written from its documentation.
#[test]
fn pi_opencode_and_cursor_are_read_and_started_with_no_more_than_the_task_needs() {
    for (agent, program, output, tool, flag) in [
        ("pi", "pi", "pi", "read", "--tools read,grep,find,ls --extension"),
        ("opencode", "opencode", "opencode", "skill", "--pure"),
        ("opencode", "opencode", "opencode-2", "skill", "--standalone"),
        ("cursor", "cursor-agent", "cursor", "read", "--mode ask"),
    ] {
        let called = |tool| json!({"prompt": tool, "expect": ANSWER, "checks": [{"op": "tool_called", "arg": tool}]});
        let version = if output == "opencode-2" { "opencode v2.2.5" } else { "1.19.5" };
        let script = |output: String| {
            format!("[ $1 = --version ] && exec echo {version}; (echo \"$@\"; env) >> $LOG; {}", printing(&output))
        };
        let sandbox = standing_in(program, &[called(tool), called("Write")], &script(format!("{output}.success")));
        let result = sandbox.clone().with("GITHUB_TOKEN", "ci").json(&format!("eval --model {agent}"));
        assert_eq!((&result["candidate"], &result["tokens"]), (&json!(0.5), &json!(4 * 450)), "{output}");
        let log = sandbox.read("../log");
        assert!(log.contains(flag) && !log.contains("GITHUB_TOKEN"), "{log}");
        if agent != "cursor" {
            let sandbox = standing_in(program, &tasks(8), &script(format!("{output}.login")));
            sandbox.skillopt(&format!("run --model {agent}")).fails(3, "not logged in");
        }
    }
}

#[test]
fn a_login_error_stops_at_the_probe_and_is_no_score() {
    for agent in AGENTS {
        let sandbox = standing_in(agent, &tasks(8), &format!("{}; exit 1", printing(&format!("{agent}.login"))));
        let run = sandbox.skillopt(&format!("run --model {agent} --json")).fails(3, "not logged in").json();
        assert!(run["outcome"] == "unmeasured" && run["calls"].as_u64() <= Some(2), "{run}");
    }
}

#[test]
fn a_subscription_pays_unless_the_key_is_chosen() {
    let script = format!("echo \"[$ANTHROPIC_API_KEY]\" > $LOG; {}", printing("claude.success"));
    let sandbox = standing_in("claude", &one_task(), &script).with("ANTHROPIC_API_KEY", "dummy");
    sandbox.write("../.claude/.credentials.json", "{}");
    sandbox.skillopt("eval --model claude").exits(0).says("paid by your Claude login");
    assert_eq!(sandbox.read("../log"), "[]\n");
    sandbox.write(
        "../.config/skillopt/config.toml",
        "[models.paid]\nmodel = \"claude:opus\"\nkey_env = \"ANTHROPIC_API_KEY\"\n",
    );
    sandbox.skillopt("eval --model paid").exits(0).says("paid by the account of ANTHROPIC_API_KEY");
    assert_eq!(sandbox.read("../log"), "[dummy]\n");
}

#[test]
fn a_usage_limit_stops_the_run_says_when_it_resets_and_the_run_resumes() {
    let limit =
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_800_000_000}});
    let result = json!({"type": "result", "is_error": true, "result": "You have hit your limit"});
    let script = format!(
        "echo >> $LOG; if [ $(wc -l < $LOG) -gt 3 ] && [ ! -e $LOG.reset ]; then echo '{limit}'; echo '{result}'; exit 1; fi; {} | sed s/mug/mug$$/",
        printing("claude.success")
    );
    let server = Server::start(usual);
    let sandbox = standing_in("claude", &tasks(8), &script).using(&server).with("TZ", "UTC");
    sandbox.skillopt("run --target claude --rounds 1 -j1").fails(3, "resets at 2027-01-15 08:00").says("--resume");
    sandbox.write("../log.reset", "");
    assert_eq!(sandbox.json("run --resume")["outcome"], "no-gain");
    assert!(optimizer_input(&server, 0).contains("Tool call: Skill"));
}

#[test]
fn a_rollout_that_never_loads_the_skill_or_changes_it_is_unmeasured() {
    let unloaded = standing_in("gemini", &one_task(), &format!("{} | grep -v tool_", printing("gemini.success")));
    unloaded.skillopt("eval --model gemini").fails(3, "never loaded the skill");
    let meddling = standing_in("own", &one_task(), "echo more >> $SKILLOPT_SKILL; echo done");
    meddling.skillopt("eval --model cmd:own").fails(3, "changed the skill");
    standing_in("own", &one_task(), "echo broken >&2; exit 4")
        .skillopt("eval --model cmd:own")
        .fails(3, "code 4: broken");
}

#[test]
fn a_sandbox_that_cannot_start_is_no_score_and_a_file_that_quotes_one_is_no_fault() {
    let complaint = "bwrap: setting up uid map: Permission denied";
    let ending_with = |code: u8| {
        let output = format!("Process exited with code {code}\nOriginal token count: 11\nOutput:\n{complaint}\n");
        let save =
            format!("mkdir -p $CODEX_HOME/sessions; cp $LOG $CODEX_HOME/sessions; {}", printing("codex.success"));
        let sandbox = standing_in("codex", &one_task(), &save);
        sandbox.write("../log", json!({"payload": {"type": "function_call_output", "output": output}}).to_string());
        sandbox.skillopt("eval --model codex")
    };
    ending_with(1).fails(3, complaint).says("user namespaces");
    ending_with(0).exits(0).says("100% with the skill");
}

#[test]
fn a_command_serves_in_every_role() {
    let edits = json!({"ready": true, "edits": [add(CURE)]});
    let script = format!(
        "if [ -z \"$SKILLOPT_SKILL\" ]; then echo '{edits}'; elif grep -q catalogue \"$SKILLOPT_SKILL\"; \
         then sed 's/Item /mark/; s/?//'; else echo stack; fi"
    );
    let sandbox = Sandbox::new(SKILL, &tasks(24));
    sandbox.script("tools/my agent.sh", &script);
    assert_eq!(sandbox.json("run --model 'cmd:tools/my agent.sh'")["outcome"], "promoted");
}

#[test]
fn a_task_has_its_files_and_turns_and_is_checked_in_its_workspace_inside_the_wrapper() {
    let checks =
        json!([{"op": "command", "arg": "test \"$(cat done)\" = \"$(cat src/a.txt)$WRAPPED\" && test ! -e evals"}]);
    let task = json!({"prompt": "One", "turns": ["Two"], "files": ["project"], "checks": checks, "expect": "both"});
    let script = "tr -d '\\n' | grep -q 'One.*Two' && (cat src/a.txt; echo $WRAPPED) > done; echo both";
    let sandbox = standing_in("own", &[task], script);
    sandbox.write("skills/shelve/evals/project/src/a.txt", "given");
    assert_eq!(sandbox.json("eval --model cmd:own --trust --wrap 'env WRAPPED={workspace}'")["candidate"], 1.0);
    sandbox.skillopt("eval --model openai:m").fails(2, "which openai:m cannot do");
}

#[test]
fn a_file_that_escapes_or_holds_the_answers_is_refused() {
    for files in [
        json!(["../SKILL.md"]),
        json!(["/etc/hosts"]),
        json!({"a/../../b": "x"}),
        json!(["tasks.jsonl"]),
        json!(["none"]),
    ] {
        let sandbox = Sandbox::new(SKILL, &[json!({"prompt": "p", "expect": "x", "files": files})]);
        sandbox.skillopt("tasks check").exits(1).says("has the file");
    }
}

#[test]
fn a_repository_cannot_name_a_program_a_wrapper_or_a_shell_without_trust() {
    for setting in
        ["model = 'cmd:own'", "wrap = 'env'", "allow = 'shell'", "model = 'x'\n[models.x]\nmodel = 'cmd:own'"]
    {
        let sandbox = standing_in("own", &one_task(), "echo ran | tee $LOG");
        sandbox.write("../.config/skillopt/config.toml", "model = 'cmd:own -q'");
        sandbox.write(".skillopt.toml", setting);
        sandbox.skillopt("eval").fails(2, "not trusted");
        assert!(!sandbox.home.path().join("log").exists());
        sandbox.json("trust");
        sandbox.json("eval");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_time_out_and_ctrl_c_end_the_whole_process_tree() {
    let script = "(setsid sleep 300 & echo $! >> $LOG); sleep 300 & echo $! >> $LOG; wait";
    let until = |is_so: &dyn Fn() -> bool| {
        assert!((0..2000).any(|_| is_so() || (std::thread::sleep(Duration::from_millis(10)), false).1))
    };
    for (flags, code) in [("--timeout 1 --retries 0", 3), ("", 130)] {
        let sandbox = standing_in("own", &one_task(), script);
        let child = sandbox.command(PROGRAM, &format!("eval --model cmd:own {flags}")).spawn().unwrap();
        let pids = || std::fs::read_to_string(sandbox.home.path().join("log")).unwrap_or_default();
        until(&|| pids().lines().count() == 2);
        if code == 130 {
            sandbox.command("kill", &format!("-INT {}", child.id())).status().unwrap();
        }
        Finished::from(child.wait_with_output().unwrap()).exits(code);
        let runs =
            |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
        until(&|| !pids().lines().any(runs));
    }
}
