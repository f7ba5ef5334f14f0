//! Kills at every write, and random days of commands, hand edits, switches and kills.
#![cfg(unix)]

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::scripted::*;
use crate::support::*;

/// Kills the program just before its nth write through git, or for an odd `point` just after.
fn killed_at(repo: &TestRepo, point: usize, line: &str) -> Finished {
    let action = if point.is_multiple_of(2) { "" } else { "git \"$@\";" };
    let script = format!(
        "PATH=${{PATH#*:}}\ncase \" $* \" in *update-ref* | *update-index* | *' commit '* | *' add '* | *' push '* | *' fetch '*)\n\
         echo >>\"$HOME/writes\"\nif [ $(wc -l <\"$HOME/writes\") -eq {} ]; then {action} kill -9 $PPID; exit; fi\nesac\nexec git \"$@\"",
        point / 2 + 1
    );
    repo.write("../writes", "");
    repo.script("../bin/git", &script);
    let finished = repo.skillopt(line);
    std::fs::remove_file(repo.home.path().join("bin/git")).unwrap();
    finished
}

fn copy_of(repo: &TestRepo) -> TestRepo {
    let copy = repo.at("../copy");
    repo.command("sh", "-c 'rm -rf ../copy && cp -a . ../copy'").status().unwrap();
    copy
}

/// All that a command's end is judged by.
fn outcome(repo: &TestRepo) -> String {
    let status = repo.status();
    let refs = repo.git("for-each-ref --format=%(refname:rstrip=1) refs/heads refs/skillopt/pins refs/skillopt/runs");
    let ours = [repo.skill_at(BEST), status["rejected"].as_array().map_or(0, Vec::len).to_string(), refs];
    [ours.concat(), repo.read(SKILL_PATH), repo.read(TASKS_PATH), repo.git("log --format=%s%T"), repo.git("status -s")]
        .concat()
}

fn repeats_to_the_same_end(before: &[&str], line: &str) {
    let (repo, _server) = library();
    repo.write_tasks("../new.jsonl", &tasks(1));
    repo.learn("u");
    repo.learn("ab");
    before.iter().for_each(|line| _ = repo.json(line));
    let whole = copy_of(&repo);
    whole.json(line);
    let wanted = outcome(&whole);
    for point in 0.. {
        let copy = copy_of(&repo);
        if killed_at(&copy, point, line).code.is_some() {
            return assert!(point >= 2, "{line} wrote nothing");
        }
        copy.skillopt(line).exits(0);
        assert_eq!(outcome(&copy), wanted, "{line}, killed at {point}");
    }
}

#[test]
fn a_killed_adopt_or_its_undo_can_be_repeated() {
    repeats_to_the_same_end(&[], "adopt --commit");
    repeats_to_the_same_end(&["pin shelve v1", "adopt --commit"], "undo");
}

#[test]
fn a_killed_rollback_can_be_repeated() {
    repeats_to_the_same_end(&["adopt --commit"], "rollback --adopt --commit");
}

#[test]
fn so_can_every_other_command_that_writes() {
    for line in ["reject -m No", "pin shelve v1", "review", "prune --keep 1", "tasks import shelve ../new.jsonl"] {
        repeats_to_the_same_end(&[], line);
    }
}

/// Every byte, ref and staged change of the person's.
fn belongings(repo: &TestRepo) -> BTreeMap<String, String> {
    let listed = repo.git("ls-files --cached --others");
    let read = |path: &str| std::fs::read_to_string(repo.folder.join(path)).unwrap_or_default();
    let mut all: BTreeMap<String, String> = listed.lines().map(|path| (path.to_owned(), read(path))).collect();
    // A command that is repeated after a kill makes its own commit anew.
    let target = "%(if)%(trailers:key=Skillopt-Version)%(then)%(tree) %(parent)%(else)%(objectname)%(end)";
    let refs =
        repo.git(&format!("for-each-ref --format='%(refname) {target}' refs/heads refs/tags refs/stash refs/notes"));
    let is_theirs =
        |line: &&str| !line.starts_with("refs/heads/skillopt/shelve/") && !line.starts_with("refs/notes/skillopt ");
    all.extend(refs.lines().filter(is_theirs).map(|line| (line.to_owned(), String::new())));
    all.insert("the index".into(), repo.git("ls-files --stage"));
    let hooks = read(".git/hooks/pre-push") + &read(".git/hooks/pre-push.before-skillopt");
    all.insert("the hook".into(), hooks.contains("make test").to_string());
    all
}

const COMMANDS: [&str; 18] = [
    "run --optimizer openai:a --rounds 1 --max-calls 120",
    "run --optimizer openai:bc --rounds 1 --max-calls 120",
    "adopt",
    "adopt --commit",
    "adopt --unconfirmed --commit",
    "rollback --adopt",
    "rollback --adopt --commit",
    "reject -m No",
    "pin shelve v1",
    "review",
    "export --force",
    "report",
    "tasks import shelve ../new.jsonl",
    "harvest -o notes.txt",
    "hook install",
    "hook uninstall",
    "prune --keep 1",
    "init shelve",
];

fn play_a_day(seed: u64, steps: usize) {
    let (repo, _server) = library();
    let mut dice = Rng::with_seed(seed);
    repo.write_tasks("../new.jsonl", &tasks(1));
    repo.script(".git/hooks/pre-push", "make test");
    ["best_skill.md", "notes.txt", "skillopt-report.html"].into_iter().for_each(|path| repo.write(path, "Mine.\n"));
    for line in [
        "branch other",
        "branch skillopt/mine/best",
        "branch old/skillopt/shelve/best",
        "tag v1",
        "notes add -m Mine",
        "worktree add -q --detach ../skillopt-shelve",
    ] {
        repo.git(line);
    }
    let worktree = repo.at("../skillopt-shelve");
    let mut story = Vec::new();
    worktree.git("commit -q --allow-empty -m Mine");
    repo.learn("ab");
    for step in 0..steps {
        match dice.u8(..8) {
            0 => repo.write(SKILL_PATH, repo.read(SKILL_PATH).replacen("# Shelve", &format!("# Shelve {step}"), 1)),
            1 => repo.write(SKILL_PATH, repo.read(SKILL_PATH) + &format!("- Mind step {step}.\n")),
            2 => _ = repo.git("add skills"),
            3 => _ = repo.try_git(dice.choice(["commit -q -m Mine", "switch -q other", "switch -q main"]).unwrap()),
            _ => {}
        }
        let line = if step + 1 == steps { "deinit --force" } else { dice.choice(COMMANDS).unwrap() };
        let before = belongings(&repo);
        let point = if dice.u8(..3) == 0 { dice.usize(..12) } else { 9_999 };
        story.push(format!("{line} {point}"));
        let finished = killed_at(&repo, point, line);
        assert!(matches!(finished.code, None | Some(0 | 2)), "seed {seed}: {story:?}: {finished:?}");
        let is_lost = |now: &BTreeMap<String, String>| {
            before.iter().find(|(name, text)| now.get(*name) != Some(text)).map(|it| it.0.clone())
        };
        if is_lost(&belongings(&repo)).is_some() {
            let copy = copy_of(&repo);
            let undone = copy.skillopt("undo");
            assert_eq!(is_lost(&belongings(&copy)), None, "seed {seed}: {story:?}: {undone:?}");
        }
    }
    assert_eq!(worktree.git("log -1 --format=%s"), "Mine\n");
}

/// `DAYS=200 cargo test random_days` runs it long.
#[test]
fn random_days_lose_nothing_that_undo_does_not_bring_back() {
    let days = std::env::var("DAYS").map_or(2, |days| days.parse().unwrap());
    std::thread::scope(|scope| {
        for first in 0..2 {
            scope.spawn(move || (first..days).step_by(2).for_each(|seed| play_a_day(seed, 16)));
        }
    });
}
