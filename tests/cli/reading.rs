//! The commands that read what runs have recorded.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

#[test]
fn each_command_that_a_run_or_status_suggests_works() {
    let (repo, _server) = desk(&tasks(24), usual);
    for (line, label) in [("status", "next       "), ("status", "next       "), ("show", "next: ")] {
        let said = repo.skillopt(line).exits(0).stdout;
        let next = said.split_once(label).unwrap().1.trim();
        for command in next.split(", then ").filter(|command| !command.contains("COMMIT")) {
            repo.skillopt(command.strip_prefix("git skillopt ").unwrap()).exits(0);
        }
    }
    assert!(repo.read(SKILL_PATH).contains(CURE));
}

#[test]
fn status_suggests_no_second_run_on_tasks_that_all_passed() {
    let (repo, _server) = desk(&tasks(24), right);
    repo.json("run");
    repo.skillopt("status").says("next       add harder tasks");
    repo.write_tasks(TASKS_PATH, &tasks(30));
    repo.skillopt("status").says("next       git skillopt run");
}

#[test]
fn status_and_log_follow_the_runs() {
    let (repo, _server, first) = trained();
    let second = repo.json("run");
    let status = &repo.json("status")["skills"][0];
    assert_eq!(status["best"], repo.git(&format!("rev-parse {BEST}")).trim());
    assert_eq!((&status["copy"], &status["last_run"]["outcome"]), (&json!("behind"), &json!("no-headroom")));
    let runs = &repo.json("log")["runs"];
    assert_eq!([&runs[0]["run"], &runs[1]["run"]], [&second["run"], &first["run"]]);
    assert_eq!(repo.json("log -n 1")["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn show_gives_a_run_a_proposal_and_a_rollout() {
    let (repo, _server, run) = trained();
    let id = run["run"].as_str().unwrap();
    let commit = run["kept"][0]["commit"].as_str().unwrap();
    repo.skillopt(&format!("show {id}")).exits(0).says("round 1:").says("kept: it won its race");
    repo.skillopt(&format!("show shelve {}", &commit[..8])).exits(0).says("verdict kept").says(&format!("+{CURE}"));
    repo.skillopt(&format!("show {id}/1"))
        .exits(0)
        .says("output\n  stack")
        .says("fail expect: the reply must be \"mark");
    repo.skillopt(&format!("show {id}/9999")).fails(2, "has no rollout 9999");
    repo.skillopt("show nothing").fails(2, "no skill, run or proposal");
}

#[test]
fn a_model_s_escapes_stay_text() {
    let (repo, _server) = desk(&tasks(24), |call| match call.is_rollout() && !call.system().contains(CURE) {
        true => Response::text(call, "\u{1b}[2J\u{9b}31m"),
        false => usual(call),
    });
    repo.json("run");
    for line in ["show last/1", "show --rollouts", "show last/1 --json"] {
        let said = repo.skillopt(line).exits(0).says("[2J").stdout;
        assert!(!said.contains(['\u{1b}', '\u{9b}']), "{line}");
    }
}

#[test]
fn diff_is_a_patch_that_git_applies() {
    let (repo, _server, _) = trained();
    repo.write("../gain.patch", repo.skillopt("diff").exits(0).stdout);
    repo.git("apply ../gain.patch");
    assert_eq!(repo.read(SKILL_PATH), repo.skill_at(BEST));
    assert_eq!(repo.skillopt("diff").exits(0).stdout, "");
}

#[test]
fn export_writes_the_skill_and_the_round_log_and_replaces_nothing_unasked() {
    let (repo, _server, run) = trained();
    repo.write("best_skill.md", "mine");
    repo.skillopt("export").fails(2, "there already");
    repo.json("export --force");
    assert_eq!(repo.read("best_skill.md"), repo.skill_at(BEST));

    let log = repo.skillopt("export --format jsonl").exits(0).stdout;
    let rounds: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((json!(rounds.len()), &rounds[0]["run"]), (run["rounds"].clone(), &run["run"]));
    repo.json("export -o log.tsv");
    let table = repo.read("log.tsv");
    assert_eq!(table.lines().map(|row| row.split('\t').count()).collect::<Vec<_>>(), vec![12; 1 + rounds.len()]);
    assert!(table.contains("#1 + Consult the catalogue."));
}

#[test]
fn day_one_with_many_skills_and_no_config_ends_in_a_command_that_runs() {
    let (repo, _server) = desk(&tasks(24), usual);
    ["a", "b", "c"].iter().for_each(|name| repo.write(&format!("skills/{name}/SKILL.md"), SKILL));
    repo.skillopt("status").says("next: git skillopt run shelve, or");
    repo.skillopt("diff a").fails(2, "git skillopt evolve a`");
    repo.write("AGENTS.md", "# Shop\n");
    repo.skillopt("status AGENTS.md").exits(0).says("git skillopt audit AGENTS.md --measure");
    repo.write("../.config/skillopt/config.toml", "");
    repo.json("run shelve --model openai:m");
    repo.skillopt("run shelve --model openai:m").says("which your copy lacks");
    repo.json("adopt shelve");
    repo.skillopt("status shelve").says("git skillopt run shelve --model openai:m");
    assert!(!repo.skillopt("rollback shelve --adopt").exits(0).stdout.contains("git commit"));
    repo.json("init a");
    repo.skillopt("run a --model openai:m --dry-run").says("placeholders").says("0 sealed, and it takes 5");
}
