//! `evolve`, with a critic and a judge whose habits are known.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

/// Each round's edit adds a numbered rule, and a reply has a star for each rule. `judge` gets the stars of A and B.
fn studio(severity: u64, judge: fn(usize, usize) -> Value) -> (TestRepo, Server) {
    let rounds = AtomicUsize::new(0);
    let (repo, server) = desk(&[], move |call| {
        let stars =
            |side: &str| call.user().split(side).nth(1).unwrap().split("</reply>").next().unwrap().matches('*').count();
        let answer = if call.is_rollout() {
            return Response::text(call, format!("Done{}", "*".repeat(call.system().matches("Rule").count())));
        } else if call.asks_for("prompts") {
            let prompt = |n| json!({"aspect": format!("Aspect {n}"), "prompt": format!("Request {} {n}", call.number)});
            json!({"prompts": (0..10).map(prompt).collect::<Vec<Value>>()})
        } else if call.asks_for("flaw") {
            let flaw = format!("=Flaw {}", rounds.fetch_add(1, Ordering::Relaxed));
            json!({"flaw": flaw, "category": "logic", "severity": severity, "fix": "Add a rule."})
        } else if call.asks_for("winner") {
            judge(stars("name=\"A\""), stars("name=\"B\""))
        } else {
            json!({"edits": [add(&format!("- Rule {}.", rounds.load(Ordering::Relaxed)))]})
        };
        Response::text(call, answer)
    });
    repo.git("rm -rq skills/shelve/evals");
    repo.commit();
    (repo, server)
}

fn verdict(winner: &str, complies: [bool; 2]) -> Value {
    json!({"a_complies": complies[0], "b_complies": complies[1], "reason": "It reads better.", "winner": winner})
}

fn fair(a: usize, b: usize) -> Value {
    verdict(if a > b { "A" } else { "B" }, [true, true])
}

fn benchmarks(run: &Value) -> Vec<u64> {
    run["evolve"]["rounds"].as_array().unwrap().iter().map(|round| round["benchmark"].as_u64().unwrap()).collect()
}

#[test]
fn kept_edits_are_commits_and_are_judged_on_fresh_prompts_and_the_pool_is_reused_in_rotation() {
    let (repo, server) = studio(3, fair);
    let run = repo.json("evolve 3");
    assert_eq!(
        (&run["outcome"], &run["evolve"]["kept"], &run["calls"]),
        (&json!("promoted"), &json!(3), &json!(server.count()))
    );
    assert_eq!((run["evidence"]["better"].clone(), benchmarks(&run)), (json!(10), vec![0, 1, 2]));
    let log = repo.git(&format!("log --notes=skillopt {BEST}"));
    assert!(log.contains("evolve(shelve): + Rule 2.") && log.contains("\"verdict\":\"kept\""), "{log}");
    assert!(log.contains("Skillopt-Verdict: judged") && !log.contains("confirmed"), "{log}");
    assert_eq!((repo.read(SKILL_PATH), repo.git("status --short")), (SKILL.into(), String::new()));
    assert!(server.calls().iter().filter(|call| call.asks_for("winner")).all(|call| !call.user().contains("Rule 3")));

    let again = repo.json("evolve shelve 3 --adopt");
    assert_eq!((&again["evolve"]["pool"], benchmarks(&again)), (&run["evolve"]["pool"], vec![3, 4, 0]));
    assert!(server.calls().iter().rfind(|call| call.asks_for("flaw")).unwrap().user().contains("=Flaw 0"));
    assert_eq!(repo.git(&format!("show HEAD:{SKILL_PATH}")).matches("Rule").count(), 6);

    repo.json("export");
    let results = repo.read("evolve-results.tsv");
    assert!(
        results.starts_with("round\tskill\tbenchmark\tflaw\tcategory\tseverity\tverdict\treason\n1\tshelve\tRequest")
    );
    assert!(results.lines().count() == 7 && results.contains("\t'=Flaw 5\tlogic\t3\tkept\t"), "{results}");
    assert!(repo.read("evolve-benchmark.md").contains("## 5. Aspect 4"));
}

#[test]
fn a_judge_that_always_says_a_keeps_nothing_and_severity_one_is_skipped() {
    let (repo, _server) = studio(3, |_, _| verdict("A", [true, true]));
    let run = repo.json("evolve overnight");
    assert_eq!((&run["outcome"], &run["evolve"]["reverted"]), (&json!("no-gain"), &json!(20)));
    assert_eq!(repo.skill_at(BEST), SKILL);
    let (repo, server) = studio(1, fair);
    repo.skillopt("evolve").exits(0).says("kept 0, reverted 0, skipped 1; prompts of the pool used 0/5");
    assert_eq!(optimizer_input(&server, 0), "");
}

#[test]
fn compliance_beats_preference_and_an_unreadable_judge_is_no_verdict() {
    let (repo, _server) = studio(3, |a, b| verdict(if a > b { "A" } else { "B" }, [a < b, b < a]));
    repo.skillopt("evolve").exits(0).says("compliance decided it, as only the old reply passed").says("reverted 1");
    let (repo, _server) = studio(3, |_, _| json!({}));
    repo.skillopt("evolve").fails(3, "could not measure with the judge").says("evolve shelve --resume");
}

#[test]
fn a_written_benchmark_is_used_a_tight_cap_leaves_a_proposal_and_the_report_is_in_the_persons_language() {
    let (repo, server) = studio(3, fair);
    repo.write("skills/shelve/evolve-benchmark.md", "- Shelve a cookbook\n- Shelve an atlas\n- Shelve a novel\n");
    repo.write("CLAUDE.md", "Always respond in Japanese.\n");
    repo.skillopt("evolve shelve --max-calls 12").exits(0).says("shelve: 未確認").says("採用 1").says("1/3");
    assert!(server.calls().iter().all(|call| !call.asks_for("prompts")) && repo.skill_at(BEST) == SKILL);
    assert!(server.calls().iter().any(|call| call.asks_for("flaw") && call.user().contains("in Japanese")));
}

#[test]
fn with_no_language_asked_for_the_report_is_in_the_critics() {
    let (repo, server) = desk(&[], |call| match call.asks_for("flaw") {
        true => Response::text(
            call,
            json!({"flaw": "Nichts fehlt.", "severity": 1, "fix": "Keiner.", "language": "German"}),
        ),
        false => crate::interface::omniscient(call),
    });
    repo.skillopt("evolve").exits(0).says("Runde 1: übersprungen");
    assert!(questions(&server, "flaw")[0].user().contains("in the language of the instructions"));
}

#[test]
fn a_resume_asks_again_for_a_pool_that_came_out_too_small() {
    let (repo, server) = desk(&[], |call| match call.asks_for("prompts") && call.number < 9 {
        true => Response::text(call, json!({"prompts": ["The same request"]})),
        false => crate::interface::omniscient(call),
    });
    repo.skillopt("evolve").fails(3, "it wrote 1 distinct prompt,");
    let spent = server.count();
    assert!(repo.json("evolve --resume")["calls"].as_u64() > Some(spent as u64));
}

#[test]
fn the_judge_is_not_held_to_the_rule_that_an_edit_mends_and_reads_all_the_others() {
    let wrong = "- Shout every word.";
    let last = "- Sign it.";
    let (repo, server) = desk(&[], move |call| match () {
        () if call.is_rollout() => Response::text(call, if call.system().contains(wrong) { "DONE" } else { "Done" }),
        () if call.asks_for("winner") => {
            let is_a_new = call.user().contains("name=\"A\">\nDone");
            let must_shout = call.user().contains(wrong);
            Response::text(
                call,
                verdict(if is_a_new { "A" } else { "B" }, [!must_shout || !is_a_new, !must_shout || is_a_new]),
            )
        }
        () if call.asks_for("edits") => {
            propose(call, &[json!({"op": "replace", "anchor": wrong, "content": "- Speak calmly."})])
        }
        () => crate::interface::omniscient(call),
    });
    repo.git("rm -rq skills/shelve/evals");
    let filler: String = (0..300).map(|n| format!("- Dust shelf {n} on its own day.\n")).collect();
    repo.write(SKILL_PATH, format!("{SKILL}{wrong}\n{filler}{last}\n"));
    assert_eq!(repo.json("evolve 1")["evolve"]["kept"], 1);
    assert!(
        questions(&server, "winner")
            .iter()
            .all(|call| call.user().contains("shelf 150 ") && !call.user().contains("calmly"))
    );
}
