//! `shrink`, `triggers`, `bisect`, `matrix`, the inventory and `report`.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

#[test]
fn shrink_keeps_what_is_needed_frozen_or_untested_and_cuts_the_rest() {
    let (repo, _server) = library();
    let kept =
        format!("{}<!-- frozen -->\nBe calm.\n<!-- /frozen -->\n\n## Maps\n\nRoll them up.\n", with_rules("abc"));
    repo.write(SKILL_PATH, kept.replace(RULES[1], &format!("{USELESS}\n{}\n{}", RULES[1], RULES[0])));
    let run = repo.json("shrink");
    let result = repo.skill_at(run["proposal"].as_str().unwrap());
    assert_eq!(result, kept.replace("- Reply with the shelf mark alone.\n", ""));
    assert!(
        run["outcome"] == "unconfirmed" && run["doubt"].as_str().unwrap().contains("it takes 59 sealed tasks"),
        "{run}"
    );
    let needed = run["shrink"]["lines"].as_array().unwrap().iter().filter(|line| line["verdict"] == "needed");
    assert_eq!(
        (needed.map(|line| line["broken"].clone()).collect::<Value>(), &run["shrink"]["untested"]),
        (json!([12, 12, 12]), &json!(["Maps"]))
    );

    repo.skillopt("shrink --margin 30 --cut-untested --from best").exits(0).says("promoted").says("tokens a call");
    repo.json("adopt");
    assert_eq!((rules_in(&repo.read(SKILL_PATH)), repo.read(SKILL_PATH).contains("Roll")), ("abc".into(), false));
}

#[test]
fn a_size_limit_refuses_a_candidate_that_passes_it() {
    let (repo, _server) = offering(&tasks(24), vec![add(CURE)]);
    assert_eq!(repo.json(&format!("run --rounds 1 --max-size {}", SKILL.len() + 5))["outcome"], "no-gain");
    assert!(rulings(&repo)[0]["reason"].as_str().unwrap().contains("over the limit"));
}

#[test]
fn an_instruction_file_does_not_grow_past_what_its_chain_has_room_for() {
    let (repo, _server) = offering(&tasks(24), vec![add(CURE)]);
    repo.write("AGENTS.md", "Shelve.\n");
    let run = format!("run AGENTS.md --tasks {TASKS_PATH} --rounds 1");
    for (deeper, outcome) in [(32_750, "no-gain"), (32_700, "promoted")] {
        repo.write("app/AGENTS.md", "b".repeat(deeper));
        assert_eq!(repo.json(&run)["outcome"], outcome);
    }
}

/// The target loads the first skill whose description has the message's last word.
#[test]
fn triggers_measures_theft_and_refuses_a_gain_at_a_siblings_cost() {
    let (repo, _server) = desk(&[], |call| {
        let word = call.user().rsplit(' ').next().unwrap();
        let line = call.system().lines().find(|line| line.starts_with("- ") && line.contains(word));
        match () {
            () if call.asks_for_a_choice() => {
                Response::text(call, json!({"skill": line.map_or("none", |it| &it[2..it.find(':').unwrap()])}))
            }
            () if call.asks_for("queries") => {
                Response::text(call, json!({"queries": [call.user().lines().next(), "Either"]}))
            }
            () => {
                propose(call, &["Use for an atlas or a loan.", "Use for <any> atlas.", "Use for: an atlas."].map(add))
            }
        }
    });
    repo.write("skills/track/SKILL.md", "---\nname: track\ndescription: Follow a loan, or an atlas.\n---\nTrack.\n");
    repo.skillopt("triggers shelve").fails(2, "--draft");
    assert_eq!(repo.json("triggers shelve --draft")["tasks"], 3);
    let query = |word: &str, n, should| json!({"query": format!("Number {n} is my {word}"), "should_trigger": should});
    let own = (0..32)
        .map(|n| query(if n < 28 { "atlas" } else { "book" }, n, true))
        .chain((0..4).map(|n| query("lunch", n, false)));
    repo.write("skills/shelve/evals/triggers.json", own.collect::<Value>().to_string());
    repo.write("skills/track/evals/triggers.json", json!([query("loan", 1, true)]).to_string());
    repo.skillopt("triggers shelve --measure")
        .exits(0)
        .says("precision 100%, recall 12%; track takes 28 of its queries");

    let run = repo.json("triggers shelve");
    assert_eq!((&run["outcome"], &run["triggers"]["after"]["recall"]), (&json!("promoted"), &json!(1.0)));
    assert_eq!(
        repo.skill_at(BEST),
        SKILL.replace("Give a book its shelf mark.", "\"Give a book its shelf mark. Use for: an atlas.\"")
    );
    let log = repo.json("show shelve last")["log"].to_string();
    assert!(log.contains("must pass: track-") && log.contains("breaks lint"), "{log}");
}

#[test]
fn an_unconfirmed_body_does_not_ride_on_a_run_that_trains_the_description() {
    let (repo, _server) = desk(&tasks(6), |call| match call.asks_for_a_choice() {
        true => Response::text(call, json!({"skill": "shelve"})),
        false => usual(call),
    });
    let offered = repo.json("run");
    let queries = (0..8).map(|n| json!({"query": format!("Query {n}"), "should_trigger": true}));
    repo.write("skills/shelve/evals/triggers.json", queries.collect::<Value>().to_string());
    assert_eq!((&offered["outcome"], &repo.json("triggers")["start"]), (&json!("unconfirmed"), &offered["best"]));
}

#[test]
fn bisect_names_the_commit_and_first_shows_that_the_ends_differ() {
    let (repo, _server) = World::new(EASY, 1).open();
    for commit in 0..=8 {
        repo.write(SKILL_PATH, format!("{}\nRevision {commit}.\n", skill_without(if commit < 3 { 0 } else { 2 })));
        repo.commit();
        repo.git("commit -q --allow-empty -m Other");
    }
    let found = repo.json("bisect shelve HEAD~17 HEAD");
    assert_eq!((&found["first_bad"], &found["commits"]), (&json!(repo.id("HEAD~11")), &json!(8)));
    assert!(found["confidence"].as_f64() > Some(0.9) && repo.git("status --short").is_empty());
    repo.skillopt("bisect shelve HEAD~17").says(&format!("next: git show {}", &repo.id("HEAD~11")[..7]));
    assert_eq!(repo.json("bisect shelve HEAD~17 HEAD~13")["first_bad"], Value::Null);
    repo.skillopt("bisect shelve HEAD HEAD~17").fails(2, "no ancestor");
}

/// `old` needs the cure, `new` needs nothing, `weak` never passes, and `odd` is thrown by the cure.
fn four_models(call: &Call) -> Response {
    match (call.body["model"].as_str().unwrap(), call.system().contains(CURE)) {
        _ if !call.is_rollout() => usual(call),
        ("old", true) | ("new", _) | ("odd", false) => right(call),
        _ => wrong(call),
    }
}

#[test]
fn matrix_gives_a_verdict_for_each_model() {
    let (repo, _server) = desk(&tasks(20), four_models);
    repo.write(SKILL_PATH, format!("{SKILL}{CURE}\n"));
    let cells = repo.json("matrix --models openai:old,openai:new,openai:weak,openai:odd")["cells"].take();
    assert_eq!(
        cells.as_array().unwrap().iter().map(|cell| cell["verdict"].clone()).collect::<Value>(),
        json!(["keep", "retire", "retune", "retire"])
    );
    repo.skillopt("matrix shelve --target openai:old --format md").says("| keep |");
    // A few easy tasks do not show that a skill is needless.
    let whole = repo.json("matrix shelve --models openai:a,openai:b --dry-run")["likely_calls"].take();
    repo.skillopt("matrix shelve --models openai:a,openai:b --max-calls 12 --dry-run")
        .says(&format!("--max-calls {whole} would"));
    repo.skillopt("matrix shelve --target openai:new --max-calls 12 --format md").says("| shrink |");
}

#[test]
fn a_run_with_several_targets_regresses_on_none_and_its_evidence_goes_stale() {
    let (repo, _server) = desk(&tasks(24), four_models);
    assert_eq!(repo.json("run --target openai:old --target openai:odd --rounds 1")["outcome"], "no-gain");
    assert!(repo.json("show")["log"].to_string().contains("it regresses on openai:odd"));
    assert_eq!(repo.json("run --target openai:old,openai:new")["outcome"], "promoted");
    assert_eq!(repo.json("status --model openai:old")["skills"][0]["stale"], json!([]));
    repo.write_tasks(TASKS_PATH, &tasks(25));
    repo.skillopt("status").says("from openai:old, and the model is now openai:m").says("other tasks");
}

#[test]
fn the_inventory_has_each_skill_once_its_broken_references_and_the_totals() {
    let repo = TestRepo::new(
        &format!("{SKILL}See [the forms](references/forms.md) and [us](https://example.com).\n"),
        &tasks(3),
    );
    repo.write(".agents/skills/shelve/SKILL.md", repo.read(SKILL_PATH));
    repo.write("../.claude/skills/own/SKILL.md", SKILL.replace("shelve", "own"));
    repo.write("AGENTS.md", "a".repeat(20_000));
    repo.write("app/AGENTS.md", "b".repeat(20_000));
    repo.write(".skillopt.toml", "description_limit = 50");
    let lint =
        repo.skillopt("lint").exits(0).says("3 skills: 0 errors, 1 warning").says("points to references/forms.md");
    lint.says(&format!("copied at {SKILL_PATH}")).says("54 characters in the descriptions of 2 skills are over");
    repo.skillopt("status").says("40000 bytes in the longest chain of AGENTS.md (limit 32768)");
}

#[test]
fn a_report_holds_the_run_and_a_models_text_stays_text() {
    let (repo, _server) = desk(&split_tasks(24), |call| match call.is_rollout() && !call.system().contains(CURE) {
        true => Response::text(call, "</pre><script>alert(1)</script>"),
        false => usual(call),
    });
    repo.json("run");
    repo.json("report");
    let page = repo.read("skillopt-report.html");
    assert!(
        ["promoted", "6 tasks did better", "class=\"added\">+- Consult", "<circle", "alert(1)"]
            .iter()
            .all(|it| page.contains(it))
    );
    assert!(!page.contains("<script") && !page.contains("http:") && !page.contains("https:"));
    repo.skillopt("report --format markdown").says("Consult the catalogue");
    repo.skillopt(&format!("report -o {SKILL_PATH}")).fails(2, "is no report");
}
