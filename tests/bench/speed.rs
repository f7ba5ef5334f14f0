//! Time and memory. The program's figures include the git processes that it starts.

use std::process::Stdio;
use std::time::{Duration, Instant};

use wait4::Wait4;

use crate::header;
use crate::support::*;

const LATENCY: Duration = Duration::from_millis(100);
const JOBS: u32 = 8;
const SEEDS: u64 = 3;

struct Cost {
    wall: Duration,
    cpu: Duration,
    megabytes: u64,
}

fn measure(repo: &TestRepo, line: &str) -> Cost {
    let started = Instant::now();
    let child = repo.command(PROGRAM, line).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let used = child.unwrap().wait4().unwrap();
    assert!(used.status.success() || (line == "audit" && used.status.code() == Some(1)), "{line}");
    Cost {
        wall: started.elapsed(),
        cpu: used.rusage.utime + used.rusage.stime,
        megabytes: used.rusage.maxrss / 1_000_000,
    }
}

fn median_time(repo: &TestRepo, line: &str) -> Duration {
    let mut times: Vec<Duration> = (0..9).map(|_| measure(repo, line).wall).collect();
    times.sort();
    times[times.len() / 2]
}

/// What `check` adds to a push, in a repository of 5,000 files with a trained skill.
pub fn hook() {
    header("Pushed commits | `check` time");
    let (repo, _server) = World::new(USUAL, 0).open();
    (0..5000).for_each(|file| repo.write(&format!("src/{}/{file}.txt", file % 100), file.to_string()));
    repo.commit();
    repo.publish();
    repo.json("run");
    for commit in 0..10 {
        repo.write(&format!("src/{commit}/new.txt"), "new");
        repo.commit();
    }
    println!("| ten that change no skill | {:.0?} |", median_time(&repo, "check"));
    repo.json("adopt --commit");
    println!("| and one that does | {:.0?} |", median_time(&repo, "check"));
}

/// A history in which each commit changes three files. The instructions are as old as it, and name paths and functions,
/// a tenth of which are gone.
pub fn audit() {
    header("Commits | Files | `audit` time | `check` time for the last ten");
    for (commits, files) in [(10_000, 5_000), (100_000, 50_000)] {
        let repo = TestRepo::plain();
        repo.git("init -q -b main");
        let path = |file: usize| format!("src/{}/{}/m{file}.py", file % 50, file / 50 % 20);
        let written = |path: &str, text: &str| format!("M 644 inline {path}\ndata {}\n{text}\n", text.len());
        let source = |file, version| {
            written(&path(file), &format!("def load_{file}(row):\n    return {version}\n{}", "# More.\n".repeat(300)))
        };
        let commit = |at: usize| {
            format!("commit refs/heads/main\ncommitter a <a@example.com> {} +0000\ndata 0\n", 1_600_000_000 + at)
        };
        let lines: String = (0..100).map(|file| format!("- `{}` has `load_{file}()`.\n", path(file))).collect();
        let mut history = commit(0) + &written("AGENTS.md", &lines);
        history.extend((0..files).map(|file| source(file, 0)));
        let mut dice = fastrand::Rng::with_seed(0);
        for at in 1..commits {
            history += &commit(at);
            history.extend((0..3).map(|_| source(dice.usize(10..files), at)));
            history.extend((at % (commits / 10) == 1).then(|| format!("D {}\n", path(at / (commits / 10)))));
        }
        repo.write("../history", history);
        let stream = std::fs::File::open(repo.folder.join("../history")).unwrap();
        assert!(repo.command("git", "fast-import --quiet").stdin(stream).status().unwrap().success());
        repo.git("reset -q --hard");
        assert_eq!(repo.skillopt("audit --json").json()["findings"].as_array().unwrap().len(), 20);
        println!(
            "| {commits} | {files} | {:.1?} | {:.0?} |",
            measure(&repo, "audit").wall,
            median_time(&repo, "check HEAD~10..HEAD")
        );
    }
}

pub fn speed() {
    println!("At {LATENCY:?} a call and {JOBS} jobs.\n");
    header("Seed | Calls | Time | Times the calls packed perfectly | CPU a call | Peak memory");
    for seed in 0..SEEDS {
        let (repo, server) = World::new(USUAL, seed).open_with(|_| {
            std::thread::sleep(LATENCY);
            None
        });
        let Cost { wall, cpu, megabytes } = measure(&repo, &format!("run --jobs {JOBS} --seed {seed}"));
        let calls = server.count() as u32;
        let packing = wall.div_duration_f64(LATENCY * calls / JOBS);
        println!("| {seed} | {calls} | {wall:.1?} | {packing:.2} | {:.0?} | {megabytes} MB |", cpu / calls);
    }
}

pub fn scale() {
    header("Input | `run` time | `run` memory | `status` time");
    let report = |input: String, repo: &TestRepo, line: &str| {
        let Cost { wall, megabytes, .. } = measure(repo, line);
        println!("| {input} | {wall:.2?} | {megabytes} MB | {:.0?} |", median_time(repo, "status"));
    };
    for books in [1000, 10_000] {
        let (repo, _server) = World::new(Climate { books, ..USUAL }, 0).open();
        report(format!("{books} tasks"), &repo, "run");
    }
    let (repo, server) = World::new(FUTILE, 0).open();
    for recorded in 0..=1000 {
        // Or the requests that this process keeps would count towards the peak.
        server.forget();
        let line = format!("run --rounds 1 --seed {recorded}");
        match recorded {
            100 | 1000 => report(format!("{recorded} recorded runs"), &repo, &line),
            _ => _ = measure(&repo, &line),
        }
    }
}

pub fn inventory() {
    header("Skills | `lint` time | `status` time");
    let repo = TestRepo::new(SKILL, &[]);
    for skill in 1..500 {
        repo.write(&format!("skills/s{skill}/SKILL.md"), bloated(60, skill).replace("shelve", &format!("s{skill}")));
        repo.write(
            &format!("skills/s{skill}/evals/tasks.jsonl"),
            "{\"prompt\": \"p\", \"expect\": \"e\"}\n".repeat(20),
        );
    }
    repo.commit();
    println!("| 500 | {:.0?} | {:.0?} |", median_time(&repo, "lint"), median_time(&repo, "status"));
}

/// Copies of a real session, each with requests of its own and a large tool result.
pub fn harvest() {
    header("Transcripts | `harvest` time | Peak memory");
    let repo = TestRepo::plain();
    let session = include_str!("../../fixtures/transcripts/claude/projects/-home-dev-shop/eb265208.jsonl");
    let session = session.replace("teapot,31.00", &"teapot,31.00\\n".repeat(3000));
    let mut bytes = 0;
    for file in 0..1000 {
        let text: String = (0..20).map(|copy| session.replace("a mug", &format!("mug {file}-{copy}"))).collect();
        bytes += text.len();
        repo.write(&format!("../.claude/projects/shop/{file}.jsonl"), text);
    }
    let Cost { wall, megabytes, .. } = measure(&repo, "harvest --scope all --lookback-hours 0");
    println!("| {:.2} GB | {wall:.1?} | {megabytes} MB |", bytes as f64 / 1e9);
}

/// A rollout's whole time, with an agent that does nothing, in a commit of 20,000 files.
pub fn workspace() {
    header("Files | First two rollouts | Each later one");
    let repo = TestRepo::new(SKILL, &[]);
    (0..20_000).for_each(|file| repo.write(&format!("src/{}/{file}.txt", file % 200), format!("{file}\n").repeat(200)));
    repo.commit();
    let time = |first: usize, count: usize| {
        let task = |n| serde_json::json!({"prompt": format!("Task {n}"), "commit": "HEAD", "setup": "mkdir kit", "expect": "x"});
        repo.write_tasks(TASKS_PATH, &(first..first + count).map(task).collect::<Vec<_>>());
        measure(&repo, "eval --model 'cmd:echo x' --trust --jobs 1").wall
    };
    println!("| 20,000 | {:.1?} | {:.1?} |", time(0, 1), time(1, 3) / 6);
}

/// A rollout of an agent that answers at once, with one check that is a command.
pub fn sandbox() {
    const TASKS: u32 = 50;
    header("A rollout, with `--no-sandbox` | In the sandbox | Added");
    let task = |n| serde_json::json!({"prompt": format!("Task {n}"), "checks": [{"op": "command", "arg": "true"}]});
    let repo = TestRepo::new(SKILL, &(0..TASKS).map(task).collect::<Vec<_>>());
    let output = include_str!("../../fixtures/agent-output/claude.success.jsonl");
    repo.write("../bin/output", output);
    repo.script("../bin/claude", "cat ${0%/*}/output");
    let [without, with] = ["--no-sandbox", ""]
        .map(|flag| measure(&repo, &format!("eval --model claude --trust --jobs 1 {flag}")).wall / (2 * TASKS));
    println!("| {without:.0?} | {with:.0?} | {:.0?} |", with.saturating_sub(without));
}
