//! A report says what is so, and lets a reviewer act on it.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// A page, in which every link must lead somewhere.
#[track_caller]
fn page(repo: &TestRepo, words: &str) -> String {
    let page = repo.skillopt(&format!("report {words} -o -")).exits(0).stdout;
    for link in page.split("href=\"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert_eq!(page.matches(&format!("id=\"{link}\"")).count(), 1, "{link}");
    }
    page
}

#[track_caller]
fn assert_in_order(page: &str, parts: &[&str]) {
    let mut rest = &page[page.find("<main>").unwrap()..];
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in {page}")).1;
    }
}

#[test]
fn the_overview_comes_first_then_the_advice_the_diagnosis_the_diff_and_a_failure() {
    let (repo, _server) = desk(&tasks(24), |call| match call.is_rollout() {
        true => usual(call),
        false => Response::text(call, json!({"diagnosis": "It <b>guesses</b>.", "edits": [add(CURE)]})),
    });
    repo.json("run");
    let added = format!("class=\"added\">+{CURE}");
    let parts = [
        "All skills",
        "<a href=\"#run-",
        " UTC",
        "Take this change",
        "git skillopt adopt shelve",
        "7 tokens longer",
        "unknown, as a model has no price",
        "It &lt;b&gt;guesses",
        &added,
        "<pre>stack",
        "<pre>mark",
        "The start: 0%",
        "the result: 100%",
        "1 edit proposed: 1 kept",
        "tasks that the optimizer could read",
        "over time",
    ];
    assert_in_order(&page(&repo, ""), &parts);
    repo.json("adopt");
    assert_in_order(&page(&repo, "shelve"), &["Next: <code>git skillopt status shelve"]);
}

#[test]
fn several_skills_each_have_their_runs_their_dollars_and_the_command_for_each_run() {
    let (repo, server) = library();
    repo.alias(&server, "price = { input = 100, output = 100 }");
    repo.write("skills/other/SKILL.md", SKILL.replace("shelve", "other"));
    let lines = ["run shelve --max-calls 12".into(), "run shelve".into(), format!("run other --tasks {TASKS_PATH}")];
    let runs = lines.map(|line: String| repo.json(&line));
    let dollars =
        |of: &[serde_json::Value]| format!("${:.2}", of.iter().map(|it| it["cost"].as_f64().unwrap()).sum::<f64>());
    let page = page(&repo, "");
    assert_in_order(
        &page,
        &["2 skills, 3 runs, 2 promoted", ">other</a>", &dollars(&runs[2..]), ">shelve</a>", &dollars(&runs[..2])],
    );
    for run in &runs {
        let words = format!("{} {}", run["skill"].as_str().unwrap(), run["run"].as_str().unwrap());
        assert!(page.contains(&format!("git skillopt report {words}")));
        assert_in_order(
            &self::page(&repo, &words),
            &[run["run"].as_str().unwrap(), &dollars(std::slice::from_ref(run))],
        );
    }
    repo.skillopt("report --format md").exits(0).says("| shelve | promoted |");
}

#[test]
fn a_result_that_a_person_rejected_is_not_shown_as_promoted() {
    let (repo, _server) = library();
    repo.learn("ab");
    repo.json(&format!("reject --edit {} --reason 'Too vague'", repo.edit(RULES[0])));
    assert_in_order(
        &page(&repo, ""),
        &["partly rejected", "Only 1 edit of this change", "Too vague", ">rejected by a person<"],
    );
    repo.json(&format!("reject --edit {} --reason 'Too vague'", repo.edit(RULES[1])));
    let whole = page(&repo, "");
    assert_in_order(&whole, &["0 promoted", ">rejected<", "Do not take this change. It was rejected", "Too vague"]);
    assert!(!whole.contains(">promoted</td>") && !whole.contains("<p>promoted, ") && !whole.contains(">kept<"));
    repo.skillopt("report shelve --format md").says("shelve: rejected").says("Too vague");
    repo.skillopt("show").says("It was rejected");
}

#[test]
fn a_result_that_a_commit_took_out_is_not_recommended() {
    let (repo, _server) = library();
    repo.learn("ab");
    repo.json("adopt --commit");
    assert!(page(&repo, "").contains("Take this change"));
    repo.git("revert --no-edit HEAD");
    let advice = "Your branch had this change and took it out";
    let whole = page(&repo, "");
    assert!(whole.contains(advice) && !whole.contains("Take this change") && !whole.contains("skillopt adopt"));
    repo.skillopt("report shelve --format md").says(advice);
    repo.skillopt("show").says(advice);
}

#[test]
fn a_run_that_was_cut_short_in_its_first_round_has_its_bill() {
    let (repo, server) = desk(&tasks(24), |call| match call.asks_for("edits") {
        true => Response::error(401, "Revoked"),
        false => usual(call),
    });
    repo.alias(&server, "price = { input = 100, output = 100 }");
    repo.skillopt("run").exits(3);
    let calls = format!("<dd>{}</dd>", server.count());
    let page = page(&repo, "");
    assert_in_order(&page, &["unfinished", "has not finished", "run shelve --resume", &calls]);
    assert!(!page.contains("$0.00") && repo.json("show")["calls"] == server.count());
}

#[test]
fn a_task_that_did_worse_is_a_link_away_with_its_verdict_and_error_first() {
    let (repo, _server) = desk(&split_tasks(48), |call| match call.is_rollout() {
        true if item(call) == 3 => {
            if call.system().contains(CURE) {
                wrong(call)
            } else {
                right(call)
            }
        }
        true => usual(call),
        false => propose(call, &[json!({"op": "add", "content": CURE, "rationale": "It guessed."})]),
    });
    repo.json("run --max-calls 400");
    let parts = [
        "1 task did worse</a>",
        ">b3</a>",
        " open><summary><b>b3</b> 100% → 0%",
        "Item 3?",
        ">passed<",
        ">failed<",
        "fail expect",
        "Reply, after",
        "Why it was proposed</dt><dd>It guessed.",
        "Why it was kept",
    ];
    assert_in_order(&page(&repo, "shelve"), &parts);
}

#[test]
fn a_result_that_scored_lower_does_not_look_like_one_that_won() {
    // It mends every task that the search has, and breaks the sealed ones that passed.
    let (repo, _server) = desk(&split_tasks(96), |call| match call.is_rollout() {
        true if item(call) % 4 == 3 && !call.system().contains(CURE) && item(call) % 16 == 3 => right(call),
        true if item(call) % 4 == 3 => wrong(call),
        _ => usual(call),
    });
    assert_eq!(repo.json("run")["outcome"], "unconfirmed");
    assert_in_order(&page(&repo, "shelve"), &["advice bad", "It scored lower", "run shelve --from best"]);
}

#[cfg(unix)]
#[test]
fn an_agents_steps_and_diff_are_shown_before_and_after() {
    let output = |name: &str| format!("cat '{}/fixtures/agent-output/{name}.jsonl'", env!("CARGO_MANIFEST_DIR"));
    let check = json!({"op": "contains", "arg": "+Money", "on": "diff", "why": "sums are exact"});
    let tasks = Vec::from_iter((0..20).map(|n| json!({"prompt": format!("Item {n}?"), "checks": [check]})));
    let server = Server::start(usual);
    let repo = TestRepo::new(SKILL, &tasks).with_log().using(&server).with("ANTHROPIC_API_KEY", "dummy");
    let work = "(grep -rq catalogue .claude && echo Money || echo float) > app.py";
    repo.script("../bin/claude", &format!("cat >/dev/null; {work}; {}", output("claude.success")));
    assert_eq!(repo.json("run --target claude --max-calls 200")["outcome"], "promoted");
    let parts = [">failed<", "sums are exact", ">passed<", "+float", "Steps, before", "+Money", "Steps, after"];
    assert_in_order(&page(&repo, "shelve"), &parts);
}
