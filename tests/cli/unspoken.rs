//! What a night learns that nobody said, and how it follows a rule up.

use serde_json::{Value, json};

use crate::nights::{CORRECTIONS, TOPICS, office, think};
use crate::scripted::*;
use crate::support::*;

impl TestRepo {
    /// Saves a session of one request. Each call has a tool, its input, and whether it failed.
    fn worked(&self, request: &str, calls: &[(&str, Value, bool)], next: Option<&str>) {
        let record = |kind: &str, block: Value| json!({"type": kind, "cwd": self.folder, "entrypoint": "cli", "message": {"content": [block]}});
        let text = |kind: &str, text: &str| record(kind, json!({"type": "text", "text": text}));
        let mut records = vec![text("user", request)];
        for (id, (name, input, has_failed)) in calls.iter().enumerate() {
            let id = id.to_string();
            records.push(record("assistant", json!({"type": "tool_use", "id": id, "name": name, "input": input})));
            records.push(record(
                "user",
                json!({"type": "tool_result", "tool_use_id": id, "is_error": has_failed, "content": "no such tool"}),
            ));
        }
        records.push(text("assistant", "Done."));
        records.extend(next.into_iter().flat_map(|next| [text("user", next), text("assistant", "Done.")]));
        self.write_tasks(&format!("../.claude/projects/work/{request}.jsonl"), &records);
    }

    fn signs(&self) -> Vec<Value> {
        let tasks = self.json("harvest")["tasks"].take();
        tasks.as_array().unwrap().iter().flat_map(|task| task["unspoken"].as_array().unwrap().clone()).collect()
    }
}

#[test]
fn a_command_that_is_wrong_before_it_is_right_becomes_a_rule() {
    const RULE: &str = "- Run the tests with pnpm.";
    let (repo, server) = desk(&[], |call| match call.is_rollout() {
        true => Response::text(call, if call.system().contains(RULE) { "pnpm test" } else { "npm test" }),
        false => Response::text(
            call,
            json!({"lasting": true, "checks": [{"op": "contains", "arg": "pnpm", "on": "reply"}], "edits": [add(RULE)], "reason": "Fine.", "score": 9}),
        ),
    });
    let calls = [("Bash", json!({"command": "npm test"}), true), ("Bash", json!({"command": "pnpm test"}), false)];
    repo.worked("Check the basket", &calls, None);
    repo.skillopt("sleep").exits(0).says("1 with a fault that nobody named").says("must recur");
    repo.worked("Is checkout green", &calls, None);
    repo.skillopt("sleep").exits(0).says(&RULE[2..]).says("`npm test` failed, and `pnpm test` then worked");
    assert!(questions(&server, "lasting").iter().all(|call| call.user().contains("Bash npm test\nBash pnpm test")));
    assert!(server.calls().iter().any(|call| call.is_rollout() && call.system().contains("the exact commands")));
}

#[test]
fn an_edit_that_the_person_undid_is_a_sign_unless_it_lives_on_another_branch() {
    let repo = TestRepo::new(SKILL, &[]);
    let edit = json!({"file_path": repo.folder.join("total.py"), "old_string": "sum(prices)", "new_string": "round(float(x), 2)"});
    repo.worked("Round the total", &[("Edit", edit, false)], None);
    repo.write("total.py", "round(float(x), 2)\n");
    assert_eq!(repo.signs(), [] as [Value; 0]);
    repo.git("switch -qc rounding");
    repo.commit();
    repo.git("switch -q main");
    repo.write("total.py", "sum(prices)\n");
    assert_eq!(repo.signs(), [] as [Value; 0]);
    repo.git("branch -qD rounding");
    assert_eq!(repo.signs(), [json!({"kind": "undone", "path": "total.py", "text": "round(float(x), 2)"})]);
}

#[test]
fn a_request_that_recurs_is_a_sign_the_third_time() {
    let repo = TestRepo::new(SKILL, &[]);
    for (month, signs) in [("五", 0), ("六", 0), ("七", 3)] {
        repo.worked(&format!("{month}月の売上報告を表にして、税抜きの金額でまとめてください"), &[], None);
        assert_eq!(repo.signs().iter().filter(|sign| sign["kind"] == "recurs").count(), signs);
    }
}

#[test]
#[cfg(unix)]
fn a_replay_is_scored_on_the_files_that_it_changed() {
    const RULE: &str = "- Change the schema, and never what is generated from it.";
    let (repo, server) = desk(&[], |call| {
        let check = json!({"op": "not_contains", "arg": "api.gen", "on": "changed_files"});
        Response::text(
            call,
            json!({"lasting": true, "checks": [check], "edits": [add(RULE)], "reason": "Fine.", "score": 9}),
        )
    });
    ["api.gen", "api.schema", "CLAUDE.md"].iter().for_each(|file| repo.write(file, "# Shop\n"));
    repo.commit();
    repo.script(
        "../bin/own",
        "grep -q schema CLAUDE.md && file=api.schema || file=api.gen; echo field >> $file; echo Added $$",
    );
    for request in ["Add a colour to orders", "Let customers have nicknames"] {
        repo.worked(request, &[("Read", json!({}), false)], Some("That's wrong, you edited the generated file"));
    }
    repo.skillopt("sleep --target cmd:own").exits(0).says(&format!("learned  + {}", &RULE[2..]));
    // Work that failed the check is not worth a judge's call.
    let judged = questions(&server, "score");
    assert!(!judged.is_empty());
    assert!(judged.iter().all(|call| call.user().contains("api.schema") && call.user().contains("+field")));
}

#[test]
fn status_says_of_each_adopted_rule_whether_its_correction_came_back() {
    let (repo, server) = desk(&[], |call| match call.asks_for("broken") {
        true => {
            let broken = call.user().contains(CORRECTIONS[0]).then(|| json!({"remark": 1, "rule": 1}));
            Response::text(call, json!({"broken": Vec::from_iter(broken)}))
        }
        false => Response::text(call, think(&format!("{}{}", call.system(), call.user()), !call.is_rollout())),
    });
    let relapses = || {
        let rules = repo.json("status")["sleep"]["rules"].take();
        rules.as_array().unwrap().iter().map(|rule| rule["relapses"].as_array().unwrap().len()).collect::<Vec<usize>>()
    };
    repo.corrected("shelve", &TOPICS[..3]);
    repo.json("sleep");
    assert_eq!(relapses(), [0; 0], "nothing is adopted yet");
    repo.json("adopt --unconfirmed");
    repo.json("sleep");
    repo.skillopt("status").says("no night has read a session since it was adopted");
    assert!(questions(&server, "broken").is_empty(), "those corrections came before the rules");

    repo.converse("later", &["Rename the parser", "That's wrong, keep the old name too"]);
    repo.json("sleep");
    repo.skillopt("status").says("has not come back in 1 night");
    repo.corrected("shelve", &TOPICS[4..5]);
    for _ in 0..2 {
        repo.json("sleep");
        assert_eq!((relapses(), questions(&server, "broken").len()), (vec![1, 0], 2));
    }
    repo.skillopt("status").says("has come back 1 time").says("has not come back in 2 nights");
}

#[test]
fn status_and_harvest_name_the_skills_that_no_agent_loads() {
    let (repo, _server) = office();
    repo.write("skills/idle/SKILL.md", SKILL.replace("shelve", "idle"));
    repo.corrected("shelve", &TOPICS[..1]);
    assert_eq!(repo.json("harvest")["never_loaded"], json!(["idle"]));
    repo.json("sleep");
    std::fs::remove_dir_all(repo.home.path().join(".claude")).unwrap();
    repo.json("sleep");
    assert_eq!(repo.json("status")["sleep"]["never_loaded"], json!(["idle"]));
}
