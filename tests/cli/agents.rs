//! Programs as models. The agents here are stand-ins that print what the real ones printed.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

pub const AGENTS: [&str; 4] = ["claude", "codex", "copilot", "gemini"];
const ANSWER: &str = "Update mug price to 12.50 EUR";

pub fn printing(output: &str) -> String {
    format!("cat '{}/fixtures/agent-output/{output}.jsonl'", env!("CARGO_MANIFEST_DIR"))
}

/// `$LOG` in the script is a file that the test can read as `../out/log`.
pub fn standing_in(name: &str, tasks: &[Value], script: &str) -> TestRepo {
    let repo = TestRepo::new(SKILL, tasks).with_log();
    repo.script(&format!("../bin/{name}"), script);
    repo
}

fn one_task() -> [Value; 1] {
    [json!({"prompt": "Name it.", "expect": ANSWER})]
}

#[test]
fn each_agents_answer_tools_and_tokens_are_read_and_its_key_is_the_only_one_passed() {
    for (agent, tool) in AGENTS.into_iter().zip(["Skill", "shell(SKILL.md)", "skill", "activate_skill"]) {
        let called = |tool| json!({"prompt": tool, "expect": ANSWER, "checks": [{"op": "tool_called", "arg": tool}]});
        let script = format!(
            "[ \"$2\" = --version ] && exit; (env; ls .*/skills/shelve) >> $LOG; {}",
            printing(&format!("{agent}.success"))
        );
        let repo = standing_in(agent, &[called(tool), called("Write")], &script);
        let eval = repo.with("OPENAI_API_KEY", "other").with("GITHUB_TOKEN", "ci").with("GIT_DIR", ".git");
        let finished = eval.skillopt(&format!("eval --model {agent} --json")).exits(0).says("paid by");
        let result = finished.json();
        let log = eval.read("../out/log");
        assert_eq!((&result["candidate"], &result["calls"]), (&json!(0.5), &json!(4)), "{agent}");
        assert!(agent == "copilot" || result["tokens"] == 4 * 450, "{agent}: {result}");
        assert!(
            log.contains("SKILL.md") && !["evals", "OPENAI_API_KEY", "GIT_DIR"].iter().any(|it| log.contains(it)),
            "{log}"
        );
        assert_eq!(log.contains("GITHUB_TOKEN"), agent == "copilot");
    }
}

/// Cursor's output is written from its documentation.
#[test]
fn pi_opencode_and_cursor_are_read_and_started_with_no_more_than_is_allowed() {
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
        let repo = standing_in(program, &[called(tool), called("Write")], &script(format!("{output}.success")));
        let result = repo.clone().with("GITHUB_TOKEN", "ci").json(&format!("eval --model {agent} --allow read"));
        assert_eq!((&result["candidate"], &result["tokens"]), (&json!(0.5), &json!(4 * 450)), "{output}");
        let log = repo.read("../out/log");
        assert!(log.contains(flag) && !log.contains("GITHUB_TOKEN"), "{log}");
        if agent != "cursor" {
            let repo = standing_in(program, &tasks(8), &script(format!("{output}.login")));
            repo.skillopt(&format!("run --model {agent}")).fails(3, "not logged in");
        }
    }
}

#[test]
fn a_login_error_stops_at_the_probe_and_is_no_score() {
    for agent in AGENTS {
        let repo = standing_in(agent, &tasks(8), &format!("{}; exit 1", printing(&format!("{agent}.login"))));
        let run = repo.skillopt(&format!("run --model {agent} --json")).fails(3, "not logged in").json();
        assert!(run["outcome"] == "unmeasured" && run["calls"].as_u64() <= Some(2), "{run}");
    }
}

#[test]
fn a_subscription_pays_unless_the_key_is_chosen() {
    let script = format!("echo \"[$ANTHROPIC_API_KEY]\" > $LOG; {}", printing("claude.success"));
    let repo = standing_in("claude", &one_task(), &script).with("ANTHROPIC_API_KEY", "dummy");
    repo.write("../.claude/.credentials.json", "{}");
    repo.skillopt("eval --model claude").exits(0).says("paid by your Claude login");
    assert_eq!(repo.read("../out/log"), "[]\n");
    repo.configure("[models.paid]\nmodel = \"claude:opus\"\nkey_env = \"ANTHROPIC_API_KEY\"\n");
    repo.skillopt("eval --model paid").exits(0).says("paid by the account of ANTHROPIC_API_KEY");
    assert_eq!(repo.read("../out/log"), "[dummy]\n");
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
    let repo = standing_in("claude", &tasks(8), &script).using(&server).with("TZ", "UTC");
    repo.skillopt("run --target claude --rounds 1 -j1").fails(3, "resets at 2027-01-15 08:00").says("--resume");
    repo.write("../out/log.reset", "");
    assert_eq!(repo.json("run --resume")["outcome"], "no-gain");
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
fn an_agents_own_sandbox_that_cannot_start_is_no_score_and_a_file_that_quotes_one_is_no_fault() {
    let complaint = "bwrap: setting up uid map: Permission denied";
    let ending_with = |code: u8| {
        let output = format!("Process exited with code {code}\nOriginal token count: 11\nOutput:\n{complaint}\n");
        let save =
            format!("mkdir -p $CODEX_HOME/sessions; cp $LOG $CODEX_HOME/sessions; {}", printing("codex.success"));
        let repo = standing_in("codex", &one_task(), &save);
        repo.write("../out/log", json!({"payload": {"type": "function_call_output", "output": output}}).to_string());
        repo.skillopt("eval --model codex --no-sandbox")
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
    let repo = TestRepo::new(SKILL, &tasks(24));
    repo.script("tools/my agent.sh", &script);
    assert_eq!(repo.json("run --model 'cmd:tools/my agent.sh'")["outcome"], "promoted");
}

#[test]
fn a_task_has_its_files_and_turns_and_is_checked_in_its_workspace_inside_the_wrapper() {
    let checks =
        json!([{"op": "command", "arg": "test \"$(cat done)\" = \"$(cat src/a.txt)$WRAPPED\" && test ! -e evals"}]);
    let task = json!({"prompt": "One", "turns": ["Two"], "files": ["project"], "checks": checks, "expect": "both"});
    let script = "tr -d '\\n' | grep -q 'One.*Two' && (cat src/a.txt; echo $WRAPPED) > done; echo both";
    let repo = standing_in("own", &[task], script);
    repo.write("skills/shelve/evals/project/src/a.txt", "given");
    assert_eq!(repo.json("eval --model cmd:own --trust --wrap 'env WRAPPED={workspace}'")["candidate"], 1.0);
    repo.skillopt("eval --model openai:m").fails(2, "which openai:m cannot do");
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
        let repo = TestRepo::new(SKILL, &[json!({"prompt": "p", "expect": "x", "files": files})]);
        repo.skillopt("tasks check").exits(1).says("has the file");
    }
}

#[test]
fn a_repository_cannot_name_a_program_or_a_wrapper_or_widen_the_sandbox_without_trust() {
    for setting in [
        "model = 'cmd:own'",
        "wrap = 'env'",
        "no_sandbox = true",
        "sandbox_read = ['/var']",
        "sandbox_write = ['/var']",
        "sandbox_env = ['DATABASE_URL']",
        "sandbox_network = true",
        "setup_read = ['/var']",
        "setup_env = ['NPM_TOKEN']",
        "model = 'x'\n[models.x]\nmodel = 'cmd:own'",
    ] {
        let repo = standing_in("own", &one_task(), "echo ran | tee $LOG");
        repo.configure("model = 'cmd:own -q'");
        repo.write(".skillopt.toml", setting);
        repo.skillopt("eval").fails(2, "not trusted");
        assert_eq!(repo.read("../out/log"), "");
        repo.json("trust");
        repo.json("eval");
    }
}

#[test]
fn an_agent_renews_its_own_login_in_place_or_by_renaming_and_reads_no_other() {
    for save in ["echo $NEW > $FILE", "echo $NEW > $FILE.new; mv $FILE.new $FILE"] {
        let others = "cat $(cat $LOG)/.claude/.credentials.json $(cat $LOG)/.codex/history.jsonl >> $LOG.read";
        let script = format!(
            "FILE=$CODEX_HOME/auth.json NEW='{{\"tokens\":2}}'; {save}; {others}; {}",
            printing("codex.success")
        );
        let repo = standing_in("codex", &one_task(), &script);
        repo.write("../out/log", repo.home.path().to_str().unwrap());
        repo.write("../.codex/auth.json", r#"{"tokens":1}"#);
        ["../.claude/.credentials.json", "../.codex/history.jsonl"].into_iter().for_each(|it| repo.write(it, "{}"));
        assert_eq!(repo.json("eval --model codex")["candidate"], 1.0);
        assert_eq!([repo.read("../.codex/auth.json").trim(), &repo.read("../out/log.read")], [r#"{"tokens":2}"#, ""]);
    }
}
