//! The steps of the loop, and the settings that steer them.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

#[test]
fn a_rejected_edit_is_shown_to_the_next_run_and_not_paid_for_again_until_the_model_changes() {
    let (repo, server) = offering(&split_tasks(24), vec![add("- Hum a tune.")]);
    repo.json("run --rounds 1");
    let before = server.count();
    repo.json("run --rounds 1");
    let second = &server.calls()[before..];
    assert!(second.iter().any(|call| call.user().contains("did not help:\n+ Hum a tune.")));
    assert!(second.iter().all(|call| !call.system().contains("Hum a tune")));
    assert!(rulings(&repo)[0]["reason"].as_str().unwrap().starts_with("it was rejected before"));
    repo.json("run --rounds 1 --target openai:newer");
    assert!(rulings(&repo).iter().any(|ruling| ruling["verdict"] == "rejected"));
}

#[test]
fn the_learning_rate_bounds_each_round_and_follows_its_schedule() {
    let rule = |n: usize| format!("- Mind shelf {}.", char::from(b'A' + n as u8));
    let (repo, _server) = desk(&tasks(128), move |call| match call.is_rollout() {
        true if call.system().contains(&rule(item(call) % 8)) => right(call),
        true => wrong(call),
        false => {
            let failed = numbers_after("Task b", call.user());
            let cited = |n| failed.iter().filter(|it| **it % 8 == n).map(|it| format!("b{it}")).collect::<Vec<_>>();
            let edits = (0..8).filter(|n| !cited(*n).is_empty());
            propose(
                call,
                &edits.map(|n| json!({"op": "add", "content": rule(n), "tasks": cited(n)})).collect::<Vec<_>>(),
            )
        }
    });
    repo.json("run --rounds 3 --learning-rate 3 --schedule linear");
    let log = repo.json("show")["log"].clone();
    for (round, rate) in [(&log[0], 3), (&log[1], 2), (&log[2], 1)] {
        let kept = round["edits"].as_array().unwrap().iter().filter(|ruling| ruling["verdict"] == "kept").count();
        assert!(round["learning_rate"] == rate && kept == rate, "{round}");
    }
}

#[test]
fn after_an_epoch_the_optimizer_reviews_it_and_writes_advice_that_never_ships() {
    let (repo, server) = World::new(USUAL, 5).open();
    let start = repo.json("run --epoch 1 --rounds 5")["start"].clone();
    assert!(
        questions(&server, "edits")
            .iter()
            .any(|call| call.user().starts_with("Every few rounds you take the long view"))
    );
    assert!(rulings(&repo).iter().any(|ruling| ruling["source"] == "slow-update"));
    assert!(questions(&server, "edits").iter().any(|call| call.system().contains("Name the subject.")));
    assert!(server.calls().iter().all(|call| !call.is_rollout() || !call.system().contains("Name the subject.")));
    let before = server.count();
    repo.json(&format!("run --rounds 1 --from {start}"));
    assert!(server.calls()[before..].iter().any(|call| call.system().contains("Name the subject.")));
}

#[test]
fn the_oracle_is_asked_only_at_a_stall() {
    let (repo, server) = desk(&tasks(24), |call| match call.body["model"] == "m" && !call.is_rollout() {
        true => propose(call, &[add("- Hum a tune.")]),
        false => usual(call),
    });
    let run = repo.json("run --oracle openai:wise --stall 2");
    assert_eq!((&run["outcome"], &run["kept"][0]["source"]), (&json!("promoted"), &json!("oracle")));
    assert_eq!(questions(&server, "edits").iter().position(|call| call.body["model"] == "wise"), Some(2));
}

#[test]
fn the_optimizer_is_shown_what_its_own_rule_broke_and_may_take_it_back() {
    const BLUNT: &str = "- Distrust every label.";
    let (repo, _server) = desk(&tasks(96), |call| match call.is_rollout() {
        true if call.system().contains(BLUNT) && item(call) % 4 == 1 => wrong(call),
        true if item(call) % 2 == 1 || call.system().contains(BLUNT) => right(call),
        true => usual(call),
        false if !call.system().contains(BLUNT) => propose(call, &[add(BLUNT)]),
        false => {
            assert!(numbers_after("### Task b", call.user()).iter().any(|task| task % 4 == 1));
            propose(call, &[json!({"op": "replace", "anchor": BLUNT, "content": CURE})])
        }
    });
    let run = repo.json("run");
    assert_eq!((&run["outcome"], &run["changes"]["removed"]), (&json!("promoted"), &json!([])));
    assert_eq!(repo.skill_at(BEST), format!("{SKILL}{CURE}\n"));
}

#[test]
fn top_k_keeps_the_edits_that_moved_most_and_the_floor_drops_those_that_moved_too_little() {
    // The first rule mends all the failures that it cites, and the second only those of even items.
    let kept = |flags: &str| {
        let (repo, _server) = desk(&three_subjects(), |call| match call.is_rollout() {
            true if item(call) % 6 == 1 => wrong(call),
            true => by_subject(call),
            false => {
                let mut failed = numbers_after("### Task b", call.user());
                failed.sort_unstable();
                let cited = |n| Vec::from_iter(failed.iter().filter(|it| **it % 3 == n).map(|it| format!("b{it}")));
                propose(call, &[1, 0].map(|n| json!({"op": "add", "content": RULES[n], "tasks": cited(n)})))
            }
        });
        let run = repo.json(&format!("run --rounds 1 {flags}"));
        rules_in(&repo.skill_at(run["proposal"].as_str().unwrap()))
    };
    assert_eq!(["", "--top-k 1", "--floor 0.9"].map(kept), ["ab", "a", "a"]);
}

#[test]
fn an_edit_for_failures_that_come_and_go_without_it_is_not_kept() {
    // Each task fails the first time that it is asked, under any text.
    let asked = std::sync::Mutex::new(std::collections::HashSet::new());
    let (repo, _server) = desk(&tasks(48), move |call| match call.is_rollout() {
        true if asked.lock().unwrap().insert(item(call)) => wrong(call),
        true => right(call),
        false => propose(call, &[add(USELESS)]),
    });
    assert_eq!(repo.json("run --rounds 1")["outcome"], "no-gain");
    assert_eq!(rulings(&repo)[0]["reason"], "its failures come and go without it too");
}

#[test]
fn a_bundle_that_only_quotes_its_failures_gets_no_head_start() {
    let (repo, _server) = desk(&tasks(96), |call| match call.is_rollout() {
        true if item(call).is_multiple_of(2) || call.system().contains(call.user()) => right(call),
        true => wrong(call),
        false => {
            let examples = numbers_after("### Task b", call.user()).into_iter().map(|n| format!("- Item {n}? Look.\n"));
            propose(call, &[add(&String::from_iter(examples))])
        }
    });
    assert_eq!(repo.json("run --rounds 1")["outcome"], "no-gain");
    assert!(rulings(&repo)[0]["reason"].as_str().unwrap().starts_with("it did no better in its race"));
}

#[test]
fn it_stops_when_there_is_nothing_new_to_show() {
    for (edit_count, most_requests) in [(0, 1), (1, 4)] {
        let (repo, server) = desk(&split_tasks(40), move |call| match call.is_rollout() {
            true if item(call) == 0 => wrong(call),
            true => right(call),
            false => propose(call, &vec![add(&format!("- Hum {} tunes.", call.number)); edit_count]),
        });
        assert_eq!(repo.json("run")["stop"], "converged");
        assert_eq!(questions(&server, "edits").len(), most_requests);
    }
}

#[test]
fn it_stops_by_itself_when_little_is_left_to_gain() {
    let (repo, server) = desk(&split_tasks(80), |call| match call.is_rollout() && item(call) == 2 {
        true => wrong(call),
        false => usual(call),
    });
    let run = repo.json("run --max-calls 150");
    assert_eq!((&run["outcome"], &run["stop"]), (&json!("promoted"), &json!("converged")));
    assert!(server.count() <= 80 && questions(&server, "edits").len() == 1, "{run}");
}

#[test]
fn a_request_has_earlier_scores_successes_what_a_loser_broke_and_the_rounds_left() {
    let desks = ["north", "south", "east"];
    let task = |n: usize| json!({"id": format!("b{n}"), "prompt": format!("Item {n}?"), "expect": desks[n % 3]});
    let (repo, server) = desk(&Vec::from_iter((0..60).map(task)), move |call| match call.is_rollout() {
        true if call.system().contains(USELESS) => Response::text(call, "east"),
        true if call.system().contains(CURE) => Response::text(call, desks[item(call) % 3 % 2]),
        true => Response::text(call, "nowhere"),
        false if call.system().contains(CURE) => Response::text(
            call,
            json!({"skill": format!("# Shelve\n\n- Reply with the shelf mark alone.\n{USELESS}\n")}),
        ),
        false => usual(call),
    });
    repo.json("run --rounds 3");
    let last = questions(&server, "edits").pop().unwrap();
    let told = [
        "The owner's text scored 0%, and the present one",
        "## Successes",
        "This candidate was not kept: ",
        "It broke this one:",
        "This is the last round.",
    ];
    told.iter().for_each(|it| assert!(last.user().contains(it), "no {it} in {}", last.user()));
    let about_the_loser = last.user().split("This candidate was not kept").nth(1).unwrap();
    assert!(about_the_loser.lines().any(|line| line.contains("south") && line.contains("east")), "{about_the_loser}");
}

#[test]
fn a_small_model_is_asked_for_one_rule_that_states_the_requirement_that_its_failures_share() {
    let mut tasks = tasks(24);
    let check = json!([{"op": "regex", "arg": "^mark", "why": "a label holds the mark alone"}]);
    tasks.iter_mut().for_each(|task| task["checks"] = check.clone());
    let (repo, server) =
        offering(&tasks, vec![add("Those replies all broke this requirement."), add("{\"a\": 1}"), add(CURE)]);
    assert_eq!(repo.json("run --proposer simple")["outcome"], "promoted");
    assert_eq!(rulings(&repo)[0]["reason"], "it repeats the request");
    assert_eq!(rulings(&repo)[1]["reason"], "it is bare JSON, and no instruction");
    for call in questions(&server, "edits") {
        let edits = &call.body["response_format"]["json_schema"]["schema"]["properties"]["edits"];
        assert!(edits["maxItems"] == 1 && call.user().contains("label holds the mark alone"));
    }
}

#[test]
fn a_must_pass_task_vetoes_a_winner() {
    let mut tasks = tasks(24);
    tasks[0]["must_pass"] = json!(true);
    let (repo, _server) = desk(&tasks, |call| match call.is_rollout() && item(call) == 0 {
        true if call.system().contains(CURE) => wrong(call),
        true => right(call),
        false => usual(call),
    });
    assert_eq!(repo.json("run")["outcome"], "no-gain");
    assert!(rulings(&repo).iter().any(|ruling| ruling["reason"] == "it breaks a task that must pass: b0"));
}

#[test]
fn an_edit_that_makes_calls_fail_loses_whatever_the_rest_score() {
    let (repo, _server) = desk(&tasks(48), |call| match call.is_rollout() && call.system().contains(CURE) {
        true if item(call).is_multiple_of(3) => usual(call).with("/choices/0/finish_reason", "length"),
        _ => usual(call),
    });
    assert_eq!(repo.json("run")["outcome"], "no-gain");
    assert!(rulings(&repo).iter().any(|ruling| ruling["reason"].as_str().unwrap().contains("gave no score")));
}

#[test]
fn a_deletion_and_a_replacement_can_win() {
    let old = "Reply with the shelf mark alone.";
    for edit in [json!({"op": "delete", "anchor": old}), json!({"op": "replace", "anchor": old, "content": "Think."})] {
        let (repo, _server) = desk(&tasks(24), move |call| match call.is_rollout() {
            true if call.system().contains(old) => wrong(call),
            true => right(call),
            false => propose(call, std::slice::from_ref(&edit)),
        });
        assert_eq!(repo.json("run")["outcome"], "promoted");
        assert!(!repo.skill_at(BEST).contains(old));
    }
}

#[test]
fn replies_that_collapse_end_unconfirmed() {
    let task = |n| json!({"prompt": format!("Item {n}?"), "checks": [{"op": "contains", "arg": "ok"}]});
    let (repo, _server) = desk(&(0..40).map(task).collect::<Vec<Value>>(), |call| match call.is_rollout() {
        true if call.system().contains(CURE) => Response::text(call, "ok"),
        true => right(call),
        false => usual(call),
    });
    repo.skillopt("run").exits(0).says("unconfirmed, 0% -> 100%").says("nearly every task the same reply");
    assert_eq!(repo.skill_at(BEST), SKILL);
}

#[test]
fn repeats_are_averaged_and_their_spread_is_reported() {
    let (repo, _server) = World::new(Climate { books: 200, ..EASY }, 6).open();
    let evidence = &repo.json("run --repeats 3 --rounds 2")["evidence"];
    assert_eq!(evidence["repeats"], 3);
    assert!(evidence["spread"][0].as_f64().unwrap() > 0.0);
}

#[test]
fn the_optimizer_s_json_is_found_in_prose_and_asked_for_once_more() {
    let (repo, _server) = desk(&tasks(24), |call| match call.asks_for("edits") {
        true if !call.user().contains("fits this schema") => Response::text(call, "Let me see."),
        true => {
            Response::text(call, format!("<think>{{}}</think>Here:\n```json\n{}\n```", json!({"edits": [add(CURE)]})))
        }
        false => usual(call),
    });
    assert_eq!(repo.json("run")["outcome"], "promoted");
}
