//! `prune`, `purge` and `deinit`.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn runs(repo: &TestRepo) -> usize {
    repo.git("for-each-ref refs/skillopt/runs").lines().count()
}

#[test]
fn prune_keeps_what_is_in_use_and_a_fetch_brings_nothing_back() {
    let (repo, _server) = library();
    let origin = repo.publish();
    let other = repo.another_clone("other", "");
    for letters in ["a", "u", "u", "u"] {
        repo.learn(letters);
    }
    repo.json("push");
    other.json("fetch");
    assert_eq!(repo.json("prune --older-than 1d")["removed"], json!([]));
    repo.skillopt("prune --keep 0 --dry-run").says("would remove 2 runs").says("evidence for edits on best");
    repo.json("prune --keep 0");
    repo.json("push");
    assert_eq!([&repo, &origin].map(runs), [2, 4]);

    other.json("prune --keep 2 --everywhere");
    other.json("push");
    assert_eq!([&other, &origin].map(runs), [3, 3]);
    for spared in ["--keep 100", "--older-than 1d"] {
        assert_eq!(repo.json(&format!("prune {spared} --everywhere"))["removed"], json!([]));
    }
    repo.json("prune --keep 0 --everywhere");
    repo.json("push");
    assert_eq!(runs(&origin), 2);
}

#[test]
fn a_purged_run_leaves_no_object_with_its_secret_here_on_the_remote_or_in_another_clone() {
    let secret = "the vault opens at midnight";
    let (repo, _server) =
        desk(&three_subjects(), move |call| match (call.body["model"] == "leaky", call.is_rollout()) {
            (true, true) => Response::text(call, format!("{secret} {}", call.system().len())),
            (true, false) => propose(call, &[json!({"op": "add", "content": "- Whistle.", "rationale": secret})]),
            _ => by_subject(call),
        });
    let origin = repo.publish();
    let other = repo.another_clone("other", "");
    repo.learn("a");
    let leaky: Value = repo.json("run --model openai:leaky --rounds 1");
    repo.json("push");
    other.json("fetch");
    let holds_secret = |clone: &TestRepo| {
        clone.git("gc -q --prune=now");
        let objects = clone.command("git", "cat-file --batch-all-objects --batch").output().unwrap().stdout;
        String::from_utf8_lossy(&objects).contains(secret)
    };
    assert_eq!([&repo, &origin, &other].map(holds_secret), [true; 3]);

    repo.json(&format!("purge shelve {}", leaky["run"]));
    assert!(!holds_secret(&repo) && repo.json("cache")["files"] == 0);
    repo.git("push -q origin --delete refs/notes/skillopt");
    for clone in [&repo, &other] {
        clone.json("push");
    }
    assert_eq!([&repo, &origin, &other].map(holds_secret), [false; 3]);
    assert!(origin.git(&format!("notes --ref=skillopt show {BEST}")).contains("promoted"));
}

#[test]
fn deinit_removes_every_trace_and_nothing_else() {
    let (repo, _server) = library();
    let origin = repo.publish();
    repo.git("branch skillopt/mine");
    repo.script(".git/hooks/pre-push", "exit 0");
    let state = || {
        (
            repo.git("for-each-ref"),
            origin.git("for-each-ref"),
            repo.read(".git/hooks/pre-push"),
            repo.read(".git/config"),
        )
    };
    let before = state();
    repo.learn("a");
    for line in ["hook install", "pin shelve v1", "review", "rollback", "push"] {
        repo.json(line);
    }
    repo.skillopt("deinit").fails(2, "for good");
    assert_eq!(runs(&repo), 1);
    repo.json("deinit --force --remote origin");
    assert_eq!(state(), before);
    assert!(!repo.folder.join(".git/skillopt").exists());
}
