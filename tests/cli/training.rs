//! A whole run, and what it leaves in git.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

#[test]
fn a_run_promotes_a_true_gain_and_leaves_the_checkout_alone() {
    let world = World::new(EASY, 1);
    let (repo, server) = world.open();
    let checkout = || ["status --porcelain --ignored", "rev-parse HEAD", "worktree list"].map(|line| repo.git(line));
    let before = checkout();
    let run = repo.json("run shelve --max-calls 400");

    assert_eq!((&run["outcome"], &run["calls"]), (&json!("promoted"), &json!(server.count())));
    assert!(server.count() <= 400 && run["p_value"].as_f64().unwrap() < 0.05);
    assert!(world.gain(&repo.skill_at(BEST)) > 25.0);
    assert_eq!(repo.skill_at(run["proposal"].as_str().unwrap()), repo.skill_at(BEST));
    assert_eq!(repo.git(&format!("ls-tree -r --name-only {BEST}")), "SKILL.md\n");
    assert_eq!(checkout(), before);
}

#[test]
fn the_optimizer_sees_only_train_tasks_and_only_the_confirmation_runs_sealed_ones() {
    let (repo, server) = World::new(USUAL, 2).open();
    let id = repo.json("run --max-calls 500")["run"].as_str().unwrap().to_owned();
    let splits: Value =
        serde_json::from_str(&repo.git(&format!("show refs/skillopt/runs/shelve/{id}:splits.json"))).unwrap();
    let split = |number: usize| splits["ids"][format!("b{number}")].as_str().unwrap();

    let (rollouts, questions): (Vec<Call>, Vec<Call>) = server.calls().into_iter().partition(Call::is_rollout);
    let shown = questions.iter().flat_map(|call| numbers_after("Item ", &call.body.to_string()));
    assert_eq!(shown.map(split).collect::<HashSet<_>>(), ["train"].into());
    let first_sealed = rollouts.iter().find(|call| split(item(call)) == "test").unwrap().number;
    assert!(server.calls()[first_sealed..].iter().all(|call| call.is_rollout() && split(item(call)) == "test"));
}

#[test]
fn plain_git_tells_the_story_after_gc() {
    let (repo, _server) = offering(&split_tasks(24), vec![add("- Hum a tune."), add(CURE)]);
    repo.skillopt("run")
        .exits(0)
        .says("shelve: promoted, 0% -> 100% on 6 sealed tasks")
        .says("next: git skillopt diff");
    repo.git("reflog expire --expire=now --all");
    repo.git("gc -q --prune=now");
    repo.git("fsck --strict");
    let log = repo.git("log --graph --notes=skillopt --glob=refs/skillopt/runs");
    for told in
        ["+ Hum a tune.", "\"verdict\":\"rejected\"", "\"verdict\":\"kept\"", "Round 1:", "\"verdict\":\"promoted\""]
    {
        assert!(log.contains(told), "no {told} in {log}");
    }
    assert!(repo.git(&format!("notes --ref=skillopt show {BEST}^{{tree}}")).contains("promoted"));
    assert_eq!(repo.git("branch --format=%(refname:short)"), format!("main\n{BEST}\n"));
}

#[test]
fn the_same_seed_gives_the_same_run_at_any_jobs() {
    let [one, many] = [1, 16].map(|jobs| {
        let (repo, _server) = World::new(USUAL, 3).open();
        let run = repo.json(&format!("run --max-calls 400 --seed 5 --jobs {jobs}"));
        let fates: Vec<Value> = rulings(&repo).iter().map(|it| json!([it["edit"], it["reason"]])).collect();
        (fates, json!([run["calls"], run["tokens"], run["evidence"]]))
    });
    assert_eq!(one, many);
}

#[test]
fn a_winner_that_is_no_gain_on_new_tasks_is_promoted_in_at_most_one_run_of_twenty() {
    let promotions = |flags: &str, seeds: u64| {
        let run = |seed: u64| {
            let world = World::new(FUTILE, seed);
            let tasks = FUTILE.books;
            // The edit works on all but the sealed tasks, so each run gets as far as its last check.
            let (repo, _server) = world.open_with(move |call| match call.is_rollout() {
                true => (item(call) >= tasks / 2).then(|| usual(call)),
                false => Some(usual(call)),
            });
            let mut suite = world.tasks();
            suite[..tasks / 2].iter_mut().for_each(|task| task["split"] = json!("test"));
            repo.write_tasks(TASKS_PATH, &suite);
            let run = repo.json(&format!("run --rounds 1 {flags}"));
            assert!(run["proposal"].is_string());
            run
        };
        (0..seeds).filter(|seed| run(*seed)["outcome"] == "promoted").count()
    };
    assert!(promotions("", 40) <= 2);
    assert_eq!(promotions("--gate strict", 3), 3);
}

#[test]
fn a_gain_that_the_sealed_tasks_lack_is_offered_and_tightens_the_next_threshold() {
    let mut tasks = tasks(40);
    tasks.iter_mut().enumerate().for_each(|(n, task)| task["split"] = json!(["train", "train", "val", "test"][n % 4]));
    let (repo, _server) = desk(&tasks, |call| match call.is_rollout() {
        true if item(call) % 4 == 3 => wrong(call),
        true if item(call) < 8 && !call.system().contains("again") => wrong(call),
        false if call.system().contains(CURE) && call.body["model"] == "second" => {
            propose(call, &[add("- Look again.")])
        }
        _ => usual(call),
    });
    let first = repo.json("run");
    assert_eq!((&first["outcome"], &first["evidence"]["threshold"]), (&json!("unconfirmed"), &json!(0.05)));
    let second = repo.json("run --optimizer openai:second");
    assert_eq!(second["start"], first["proposal"]);
    assert!(second["evidence"]["threshold"].as_f64().unwrap() < 0.02);
    assert_eq!(repo.skill_at(BEST), SKILL);
}

#[test]
fn a_suite_too_small_to_confirm_says_so_first_and_never_promotes() {
    let (repo, _server) = desk(&split_tasks(12), usual);
    repo.skillopt("run --dry-run").exits(0).says("too few tasks to confirm a gain: 3 sealed, and it takes 5");
    assert_eq!(repo.json("run")["outcome"], "unconfirmed");
    assert_eq!(repo.skill_at(BEST), SKILL);
    assert_eq!(repo.json("run --gate strict --from best")["outcome"], "promoted");
    assert_eq!(repo.json("status")["skills"][0]["label"], "strict");
}

#[test]
fn each_way_of_gaining_nothing_has_its_own_outcome() {
    let outcome = |(repo, _server): (TestRepo, Server)| {
        let run = repo.json("run");
        assert_eq!((&run["proposal"], repo.skill_at(BEST).as_str()), (&Value::Null, SKILL));
        format!("{} {}", run["outcome"], run["stop"]).replace('"', "")
    };
    assert_eq!(outcome(desk(&tasks(24), right)), "no-headroom no-headroom");
    assert_eq!(outcome(offering(&tasks(24), vec![])), "nothing-proposed converged");
    assert_eq!(outcome(offering(&tasks(24), vec![add("- Hum a tune.")])), "no-gain converged");
    let deaf = |call: &Call| match call.is_rollout() {
        true => Response::text(call, "no idea"),
        false => propose(call, &[add(&format!("- Hum {} tunes.", call.number))]),
    };
    assert_eq!(outcome(desk(&tasks(24), deaf)), "no-gain flat-signal");
}

#[test]
fn git_s_variables_a_signer_and_hooks_do_not_reach_a_run() {
    let (repo, _server) = desk(&tasks(24), usual);
    let decoy = TestRepo::new(SKILL, &[]);
    repo.git("config commit.gpgsign true");
    repo.git("config gpg.program no-such-signer");
    let repo = repo.with("GIT_DIR", decoy.folder.join(".git").to_str().unwrap());
    assert_eq!(repo.json("run")["outcome"], "promoted");
    assert_eq!(decoy.git("for-each-ref --format=%(refname)"), "refs/heads/main\n");
}

#[test]
fn a_key_in_a_reply_reaches_neither_git_nor_the_optimizer() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let leaked = format!("try {key}");
    let (repo, server) = desk(&tasks(24), move |call| match call.is_rollout() && !call.system().contains(CURE) {
        true => Response::text(call, &leaked),
        false => usual(call),
    });
    repo.json("run --share-excerpts");
    let history = repo.git("log --all --patch -m");
    assert!(history.contains("try ghp_[redacted") && !history.contains(&key));
    assert!(server.calls().iter().all(|call| !call.body.to_string().contains(&key)));
}
