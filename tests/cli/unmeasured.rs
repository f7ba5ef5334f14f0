//! A failure of the machine, of a cap or of the diff is no score, and the cache does not keep it.

use serde_json::json;

use crate::mining::project;
use crate::support::*;

const EVAL: &str = "eval CLAUDE.md --model cmd:../agent.sh";
const RIGHT_FIX: &str = "echo 'f1() { echo f1; }' >>lib.sh; echo done";

/// One mined task, whose test command first runs whatever `../out/log` holds.
fn mined(agent: &str) -> TestRepo {
    let repo = project();
    repo.fix(1);
    repo.json("tasks mine CLAUDE.md --test '. $LOG; sh run.sh {tests}'");
    repo.script("../agent.sh", agent);
    repo
}

#[test]
fn a_right_fix_scores_one_once_the_trouble_is_over() {
    for (trouble, flags) in [
        ("sleep 300", "--max-time 1s"),
        ("sleep 300", "--timeout 1 --retries 0"),
        ("echo 'write error: No space left on device' >&2; exit 1", ""),
        ("kill -9 $$", ""),
        ("no-such-toolchain; exit", ""),
        ("echo 'the licence server is down'; exit 1", ""),
    ] {
        let repo = mined(RIGHT_FIX);
        repo.write("../out/log", trouble);
        assert_eq!(repo.skillopt(&format!("{EVAL} {flags} --json")).exits(3).json()["candidate"], json!(null));
        repo.write("../out/log", "");
        assert_eq!(repo.json(EVAL)["candidate"], 1.0, "{trouble}");
    }
}

#[test]
fn a_time_out_counts_against_the_agent_if_the_real_fix_is_quick() {
    let repo = mined("echo 'f1() { sleep 300; }' >>lib.sh; echo done");
    assert_eq!(repo.json(&format!("{EVAL} --timeout 4"))["candidate"], 0.0);
}

#[test]
fn checks_on_the_diff_see_the_work_whatever_became_of_the_workspace_s_git_folder() {
    let repo = project();
    let checks = json!([{"op": "not_contains", "arg": "lib.sh", "on": "changed_files"}]);
    repo.write_tasks(
        "evals/tasks.jsonl",
        &[json!({"prompt": "Leave lib.sh alone", "commit": "HEAD", "checks": checks})],
    );
    for habit in [
        ":",
        "rm -rf .git",
        "rm -rf .git; git init -q; git add -A",
        "echo lib.sh >> .gitignore; git rm -q --cached lib.sh",
    ] {
        repo.script("../agent.sh", &format!("echo changed > lib.sh; {habit}; echo done"));
        assert_eq!(repo.json(EVAL)["candidate"], 0.0, "{habit}");
    }
}

#[test]
fn a_check_reads_the_whole_of_a_long_diff() {
    let repo = project();
    let checks = json!([{"op": "not_contains", "arg": "FIXME", "on": "diff"}]);
    repo.write_tasks("evals/tasks.jsonl", &[json!({"prompt": "Work", "commit": "HEAD", "checks": checks})]);
    repo.script("../agent.sh", "seq 100000 > a.txt; echo FIXME >> a.txt; seq 100000 >> a.txt; echo done");
    assert_eq!(repo.json(EVAL)["candidate"], 0.0);
}
