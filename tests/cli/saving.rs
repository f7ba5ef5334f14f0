//! `run --goal tokens|time`.

use serde_json::json;

use crate::support::*;

const SURE: Town = Town { slips: 0.0, ..TOWN };

#[test]
fn a_rule_that_saves_is_promoted_and_none_that_gives_up_rides_along() {
    let (repo, server) = Errands::open(SURE, 1);
    let run = repo.json("run --goal tokens");
    let best = repo.skill_at(BEST);
    let evidence = &run["evidence"];
    assert!(run["outcome"] == "promoted" && best.contains(MAP) && !Errands::is_harmful(&best), "{run}");
    let tokens = &run["effort"]["tokens"];
    assert!(tokens["interval"][1].as_f64() < Some(0.0) && evidence["saving"]["p_value"].as_f64() < Some(0.005));
    let request = server.calls().into_iter().find(|call| call.asks_for("edits")).unwrap();
    assert!(
        request.user().contains(" tokens, 0 tool calls, passed") && request.user().contains("## The most expensive")
    );
    repo.skillopt("adopt --commit").exits(0);
    assert!(repo.git("log -1 --format=%b").contains("tokens a task"));
}

#[test]
fn where_only_harm_saves_best_stays() {
    let (repo, _server) = Errands::open(Town { has_saving: false, ..SURE }, 1);
    assert_ne!(repo.json("run --goal tokens")["outcome"], "promoted");
    assert_eq!(repo.skill_at(BEST), SKILL);
}

#[test]
fn a_small_suite_says_which_loss_it_can_rule_out_and_a_margin_accepts_it() {
    let (repo, _server) = Errands::open(Town { errands: 32, ..SURE }, 1);
    let plan = repo.skillopt("run --goal tokens --dry-run --json").says("so pass --margin 18").json();
    assert_eq!((&plan["narrowest_margin"], &plan["can_confirm"]), (&json!(18), &json!(false)));
    repo.skillopt("run --goal tokens").says("unconfirmed").says("git skillopt run shelve --goal tokens --margin 18");
    assert_eq!(repo.json("run --goal tokens --margin 18")["outcome"], "promoted");
    repo.skillopt("run --goal tokens --gate strict").fails(2, "--gate strict");
}

#[test]
fn time_is_measured_on_fresh_rollouts_that_take_turns() {
    let (repo, server) = Errands::open(Town { errands: 32, ..SURE }, 1);
    repo.json("run --goal tokens");
    let proposal = repo.status()["proposal"].as_str().unwrap().to_owned();
    server.forget();
    let run = repo.json(&format!("run --goal time --from {proposal} --rounds 1 --jobs 1"));
    let calls = server.calls();
    let pairs = calls[calls.len() - 32..].chunks(2);
    assert!(pairs.clone().all(|pair| pair[0].user() == pair[1].user() && pair[0].system() != pair[1].system()));
    assert!((1..16).contains(&pairs.filter(|pair| pair[0].system().contains(MAP)).count()));
    assert_eq!(run["evidence"]["saving"]["goal"], "time");
}

#[test]
fn a_dry_run_promises_a_round_only_if_one_is_played() {
    let promised = [24, 30, 40, 50, 60, 90].map(|cap| {
        let (repo, _server) = Errands::open(SURE, 1);
        let command = format!("run --goal tokens --max-calls {cap}");
        let is_promised = repo.json(&format!("{command} --dry-run"))["likely_rounds"] != 0;
        let is_played = repo.json(&command)["rounds"] != 0;
        assert!(is_played || !is_promised, "{cap}");
        is_promised
    });
    assert!(!promised[0] && promised[5]);
}
