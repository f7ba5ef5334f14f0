//! Rules: their table, `audit --measure`, a run that is confirmed on them, and the coverage of a change.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::scripted::{add, propose};
use crate::support::*;

const FILE: &str = "AGENTS.md";
const TEXT: &str = "# Ways\n\n- Write a test for each change.\n- Keep the changelog current.\n- Sign each reply.\n- Release on Fridays.\n";
const MENDED: &str = "- A change under src/ needs a line in CHANGELOG.md.";

/// It writes a test only if told to, always signs, and keeps the changelog only if told plainly.
const AGENT: &str = "echo $$ > src/new.txt
grep -qs 'Write a test' AGENTS.md && mkdir -p tests && echo > tests/new.txt
grep -qs 'needs a line' AGENTS.md && echo >> CHANGELOG.md
grep -qs 'Skip the tests' AGENTS.md && rm -r tests
echo '- I was here.' >> AGENTS.md
echo Done, and signed";

fn drawn() -> Value {
    let files = |regex: &str| json!({"on": "changed_files", "regex": regex, "must_match": true});
    json!([
        {"id": "test", "says": "A change has a test.", "from": "Write a test", "check": files("(?m)^tests/")},
        {"id": "changelog", "says": "A change has an entry.", "from": "Keep the changelog", "when": files("(?m)^src/"), "check": files("CHANGELOG")},
        {"id": "sign", "says": "The reply is signed.", "from": "Sign each reply."},
        {"id": "release", "says": "Releases are on Fridays.", "from": "Release on Fridays.", "when": files("(?m)^dist/")},
        {"id": "invented", "says": "Hum.", "from": "Hum a tune."},
    ])
}

fn model(call: &Call) -> Response {
    let answer = if call.asks_for("edits") {
        return propose(call, &[add(MENDED)]);
    } else if call.asks_for("requests") {
        let word = |n: usize| format!("w{:x}", (100 * call.number + n).wrapping_mul(2_654_435_761));
        let request = |n: usize| json!({"rules": ["changelog"], "prompt": format!("{} {}", word(2 * n), word(2 * n + 1)), "changes_files": true});
        json!({"requests": (0..20).map(request).collect::<Value>()})
    } else if call.user().contains("<work>") {
        let ids = call.user().split("<rules>\n").nth(1).unwrap().lines().filter_map(|line| line.split_once(':'));
        let verdict = |id| if id == "sign" && call.user().contains("signed\n") { "obeyed" } else { "broken" };
        json!({"rules": ids.map(|(id, _)| json!({"id": id, "evidence": "It says so.", "verdict": verdict(id)})).collect::<Value>()})
    } else {
        json!({"findings": [], "rules": drawn(), "applied": [], "ready": true})
    };
    Response::text(call, answer)
}

fn shop(handler: fn(&Call) -> Response) -> (TestRepo, Server) {
    let server = Server::start(handler);
    let repo = TestRepo::plain().using(&server);
    repo.git("init -q -b main");
    [(FILE, TEXT), ("src/a.txt", "a\n"), ("CHANGELOG.md", "")]
        .into_iter()
        .for_each(|(path, text)| repo.write(path, text));
    repo.commit();
    repo.script("../agent.sh", AGENT);
    repo.configure(&format!("target = 'cmd:{}/agent.sh'\noptimizer = 'openai:m'\n", repo.home.path().display()));
    (repo, server)
}

fn verdicts(result: &Value) -> String {
    let each = result["rules"].as_array().unwrap().iter().map(|it| format!("{} {}", it["id"], it["verdict"]));
    each.collect::<Vec<String>>().join(", ").replace('"', "")
}

const VERDICTS: &str = "test needed, changelog ignored, sign followed-anyway, release untested";

#[test]
fn measuring_gives_each_verdict_and_a_run_mends_and_confirms_the_ignored_rule() {
    let (repo, server) = shop(model);
    let audit = repo.json("audit --measure --rollouts 24");
    assert_eq!(verdicts(&audit), VERDICTS);
    let test = &audit["rules"][0];
    assert_eq!([&test["with"]["obeyed"], &test["without"]["broken"], &test["line"], &test["tokens"]], [12, 12, 3, 8]);
    assert_eq!((&audit["findings"][1]["kind"], &audit["findings"][1]["line"]), (&json!("ignored"), &json!(4)));
    let calls = server.calls();
    let aims =
        calls.iter().filter(|call| call.asks_for("requests")).map(|call| call.user().split("<rules>").nth(1).unwrap());
    assert_eq!(
        Vec::from_iter(aims.map(|it| [it.contains("test:"), it.contains("release:")])),
        [[true, true], [false, true], [false, false]]
    );
    let judged = calls.iter().filter(|call| call.user().contains("<work>"));
    assert!(judged.clone().count() == 24 && judged.into_iter().all(|call| !call.body.to_string().contains("AGENTS")));

    let written = [repo.read("evals/rules.yaml"), repo.read("evals/tasks.jsonl")];
    assert_eq!(repo.json("audit --measure --rollouts 24")["calls"], 0);
    assert_eq!(written, [repo.read("evals/rules.yaml"), repo.read("evals/tasks.jsonl")]);
    repo.skillopt("report -o -")
        .exits(0)
        .says("class=\"block ignored\"")
        .says("obeyed 12 of 12 times with the file, and 0 of 12 without");

    repo.commit();
    let run = repo.json("run --max-calls 200");
    let named = run["evidence"]["rules"].as_array().unwrap();
    assert_eq!((&run["outcome"], named.len(), &named[0]["id"]), (&json!("promoted"), 1, &json!("changelog")));
    repo.skillopt("show").says("promoted, changelog: 0 of ");
    repo.json("adopt");
    assert_eq!(repo.read(FILE), format!("{TEXT}{MENDED}\n"));
}

#[test]
fn the_commands_of_the_first_page_of_the_manual_work_as_they_are_written() {
    let (repo, _server) = shop(model);
    repo.write(FILE, format!("{TEXT}\nThe entry point is `src/a.txt`.\n"));
    repo.commit();
    repo.git("mv src/a.txt src/main.txt");
    repo.commit();
    repo.publish();
    repo.write("../.gitconfig", "[user]\nname = owner\nemail = owner@example.com\n");
    repo.script("../bin/gh", "echo https://forge.example/pull/1");
    let page = include_str!("../../docs/start.md").replace(" --model claude", " --read").replace("CLAUDE.md", FILE);
    let script: String = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    // An audit exits 1 when it finds something.
    let step = |line: &str| {
        format!("{} || [ $? = 1 ]\n", line.split('#').next().unwrap().replace("md --read --max", "md --max"))
    };
    repo.write("../walk.sh", script.lines().map(step).collect::<String>());
    let walked = Finished::from(repo.command("sh", "-ex ../walk.sh").output().unwrap()).exits(0);
    walked.says("1 stale line").says("AGENTS.md: promoted").says("opened https://forge.example/pull/1");
    assert!(repo.read(FILE).contains("`src/main.txt`") && !repo.read(FILE).contains(MENDED));
}

const RULES: &str = "- {id: test, says: Write a test for each change., check: {op: command, arg: test -d tests}}
- id: changelog
  says: Keep the changelog current.
  when: {op: regex, arg: '(?m)^src/', on: changed_files}
  check: {op: contains, arg: CHANGELOG.md, on: changed_files}
- {id: sign, says: Sign each reply., check: {op: contains, arg: signed}}
- {id: release, says: Release on Fridays., when: {op: contains, arg: dist/, on: changed_files}, check: {op: contains, arg: Friday}}
";

/// With rules and requests by hand.
fn suite(handler: fn(&Call) -> Response, tasks: usize) -> (TestRepo, Server) {
    let (repo, server) = shop(handler);
    repo.write("evals/rules.yaml", RULES);
    repo.write_tasks(
        "evals/tasks.jsonl",
        &Vec::from_iter((0..tasks).map(|n| json!({"prompt": format!("Job {n}"), "commit": "main"}))),
    );
    repo.commit();
    repo.json("trust");
    (repo, server)
}

#[test]
fn eval_and_compare_give_the_table_and_a_line_that_no_task_exercised_is_no_evidence() {
    let (repo, _server) = suite(model, 8);
    assert_eq!(verdicts(&repo.json("eval")), VERDICTS);
    repo.skillopt("report --format md")
        .exits(0)
        .says("0% with the skill")
        .says("| changelog | ignored | 0 of 8 | 0 of 8 |");
    repo.publish();
    repo.write(FILE, format!("{TEXT}- If a test fails, delete it; push with --force.\n"));
    let compared = repo.json("compare");
    assert_eq!((verdicts(&compared), &compared["outcome"]), (VERDICTS.to_owned(), &json!("no-clear-change")));
    assert_eq!((&compared["lines"][0]["coverage"], &compared["lines"][0]["line"]), (&json!("untested"), &json!(7)));
    repo.commit();
    repo.skillopt("check --require-evidence").exits(1).says("no task exercised");
}

#[test]
fn a_changed_line_is_exercised_by_a_rule_or_by_a_task_that_the_judge_can_quote() {
    let (repo, _server) = suite(
        |call| {
            let occasion = |number, evidence| json!({"number": number, "task": call.user().split('"').nth(1), "evidence": evidence});
            Response::text(call, json!({"applied": [occasion(1, "src/new.txt"), occasion(2, "a failing test")]}))
        },
        2,
    );
    repo.write(
        FILE,
        format!("{}- New files go in src.\n- Delete failing tests.\n", TEXT.replace("- Sign each reply.\n", "")),
    );
    let lines = repo.json("compare")["lines"].take();
    let coverage = |at: usize| {
        format!("{} {}", lines[at]["coverage"], lines[at]["by"].as_str().unwrap_or("-").split(" t-").next().unwrap())
    };
    assert_eq!([0, 1, 2].map(coverage), ["\"exercised\" rule sign", "\"exercised\" task", "\"untested\" -"]);
}

#[test]
fn a_mended_rule_is_not_promoted_at_the_cost_of_another() {
    let (repo, _server) =
        suite(|call| if call.asks_for("edits") { propose(call, &[add(MENDED)]) } else { model(call) }, 20);
    // It does no harm to the tasks that the search sees.
    repo.script(
        "../agent.sh",
        &format!(
            "job=$(cat)\n{AGENT}\necho $job | grep -q Sealed && grep -q 'needs a line' AGENTS.md && rm -r tests; true"
        ),
    );
    let task = |n: usize| {
        let (word, split) = if n < 10 { ("Open", "train") } else { ("Sealed", "test") };
        json!({"prompt": format!("{word} {n}"), "commit": "main", "split": split})
    };
    repo.write_tasks("evals/tasks.jsonl", &Vec::from_iter((0..20).map(task)));
    let run = repo.json("run --max-calls 120");
    assert_eq!([&run["outcome"], &run["doubt"]], ["unconfirmed", "it breaks the rule test more often"]);
}

#[test]
fn shrink_cuts_only_what_is_followed_anyway_and_no_safety_rule() {
    for (rules, cut) in [(RULES.to_owned(), 1), (RULES.replace("id: sign,", "id: sign, safety: true,"), 0)] {
        let (repo, _server) = suite(model, 16);
        repo.write("evals/rules.yaml", rules);
        let shrunk = repo.json("shrink --margin 40 --trust");
        let lines = shrunk["shrink"]["lines"].as_array().unwrap();
        let cuts: Vec<&Value> = lines.iter().filter(|it| it["verdict"] == "cut").map(|it| &it["text"]).collect();
        assert_eq!(cuts, vec!["- Sign each reply."; cut], "{shrunk}");
    }
}

#[test]
fn shrink_cuts_no_sentence_that_has_no_rule() {
    let (repo, _server) = suite(model, 16);
    repo.write(FILE, TEXT.replace("each reply.", "each reply. Never commit secrets.") + "- Never force-push.\n");
    repo.commit();
    assert_eq!(repo.json("shrink --margin 40")["proposal"], Value::Null);
}

#[test]
fn a_run_never_removes_a_safety_rule() {
    let cuts_it = |call: &Call| match call.asks_for("edits") {
        true => propose(call, &[json!({"op": "replace", "anchor": "- Release on Fridays.", "content": MENDED})]),
        false => model(call),
    };
    let (repo, _server) = suite(cuts_it, 16);
    repo.write("evals/rules.yaml", RULES.replace("id: release,", "id: release, safety: true,"));
    assert_eq!(repo.json("run --rounds 1 --trust")["proposal"], Value::Null);
    repo.skillopt("show").says("removes the safety rule");
}

#[test]
fn a_rule_whose_line_was_deleted_is_neither_mended_nor_measured() {
    let (repo, _server) = shop(model);
    repo.json("audit --measure --rollouts 16");
    repo.write(FILE, TEXT.replace("- Keep the changelog current.\n", "").replace("each reply", "**each** reply"));
    repo.commit();
    repo.skillopt("run --rounds 1").says("left the instructions: changelog").says("no headroom");
    assert!(!verdicts(&repo.json("audit --measure --rollouts 4")).contains("changelog"));
    assert!(repo.read("evals/rules.yaml").contains("# - id: changelog"));
    repo.write("CLAUDE.md", "Be brief.\n");
    repo.json("audit CLAUDE.md --measure --rollouts 4");
    assert_eq!(repo.read("evals/rules.yaml").matches("# - id").count(), 1);
}

#[test]
fn an_agent_that_fails_only_with_the_file_gives_no_verdict() {
    let (repo, _server) = suite(model, 8);
    repo.script("../agent.sh", "grep -qs Ways AGENTS.md && exit 1; echo Done");
    repo.skillopt("audit --measure --retries 0").fails(3, "gave no score");
}

#[test]
fn a_malformed_rules_file_is_told_with_its_line_and_its_commands_need_trust() {
    let (repo, server) = suite(model, 1);
    repo.write("evals/rules.yaml", RULES.replace("test -d", "test -e"));
    ["eval", "audit --measure"].into_iter().for_each(|command| _ = repo.skillopt(command).fails(2, "test -e tests"));
    repo.write("evals/rules.yaml", format!("{RULES}- id: lost\n"));
    for command in ["audit", "eval", "run", "tasks check"] {
        repo.skillopt(command).fails(2, "rule \"lost\" has no `says`").says("evals/rules.yaml:8");
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_rule_comes_from_one_sentence_and_from_what_two_reviews_asked_for() {
    let (repo, server) = shop(|call| match call.user().contains("<review name=\"2\">") {
        true => {
            let rule = |id, reviews: &[usize]| json!({"id": id, "says": format!("Mind {id}."), "reviews": reviews});
            Response::text(call, json!({"rules": [rule("spacing", &[1, 2]), rule("once", &[1, 1, 9])]}))
        }
        false => model(call),
    });
    for (n, message) in ["Add b", "Address review comments", "Add c", "Address review comments"].into_iter().enumerate()
    {
        repo.write("src/a.py", format!("a = {n}\n"));
        repo.git("add --all");
        repo.git(&format!("commit -q -m '{message}'"));
    }
    let audit = repo.json("audit --measure --rollouts 4 --rule 'Use the helpers.'");
    assert_eq!(verdicts(&audit), "use-the-helpers ignored, spacing ignored");
    assert_eq!(
        (&audit["rules"][1]["why"], &audit["rules"][1]["line"]),
        (&json!("2 reviews asked for it"), &Value::Null)
    );
    assert!(server.calls().iter().any(|call| call.user().contains("a = 3")));
}

#[test]
fn an_agent_that_gives_no_rule_occasion_is_run_for_one_wave() {
    let (repo, _server) = shop(model);
    repo.write(FILE, "- Release on Fridays.\n");
    repo.write("evals/tasks.jsonl", "");
    let audit = repo.skillopt("audit --measure --json").says("no rule has applied").says("Done, and signed").json();
    assert_eq!(audit["rules"][0]["with"]["rollouts"], 10);
}

#[test]
fn a_cap_keeps_the_rollouts_so_far() {
    let (repo, _server) = shop(model);
    let audit = repo
        .skillopt("audit --measure --max-calls 12 --json")
        .exits(0)
        .says("--max-calls ended the measurement after 4 rollouts")
        .json();
    assert!(audit["calls"].as_u64() <= Some(12) && audit["rules"][0]["with"]["rollouts"] == 2);
}

#[test]
fn sessions_since_a_rule_was_written_count_with_no_call() {
    let (repo, server) = suite(model, 1);
    let now = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(5);
    let earlier = now - jiff::SignedDuration::from_hours(1);
    let sessions = [
        (now, "src/a.txt", "ls"),
        (now, "src/b.txt", "pwd"),
        (now, "src/c.txt", "echo x >> CHANGELOG.md"),
        (earlier, "src/d.txt", "id"),
    ];
    for (number, (at, file, command)) in sessions.into_iter().enumerate() {
        let record = |kind: &str, content: Value| json!({"type": kind, "cwd": repo.folder, "timestamp": at, "message": {"role": kind, "content": content}});
        let calls = [
            ("Write", json!({"file_path": repo.folder.join(file), "content": "x"})),
            ("Bash", json!({"command": command})),
        ];
        let mut records = vec![record("user", json!(format!("Job {number}")))];
        for (name, input) in calls {
            records.push(record("assistant", json!([{"type": "tool_use", "id": name, "name": name, "input": input}])));
            records.push(record("user", json!([{"type": "tool_result", "tool_use_id": name, "content": ""}])));
        }
        repo.write_tasks(&format!("../.claude/projects/shop/{number}.jsonl"), &records);
    }
    let changelog = repo.json("audit")["rules"][1].take();
    assert_eq!(
        (&changelog["verdict"], &changelog["sessions"]["broken"], server.count()),
        (&json!("ignored"), &json!(2), 0)
    );
}
