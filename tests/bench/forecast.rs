//! How near a dry run's calls, dollars and time come to those of the command, once ten rollouts have been measured.

use std::time::Duration;

use serde_json::Value;

use crate::gain::for_seeds;
use crate::header;
use crate::support::*;

const SEEDS: u64 = 10;
const TOLERANCE: f64 = 0.3;
const FIELDS: [&str; 3] = ["calls", "cost", "seconds"];
/// The mean wait for a reply, which varies by half either way.
const LATENCY: Duration = Duration::from_millis(200);

type Opener<'a> = &'a (dyn Fn(u64) -> (TestRepo, Server) + Sync);

/// For each field, the real figure as a multiple of the forecast, and whether every maximum held.
fn trial(repo: &TestRepo, line: &str) -> ([f64; 3], bool) {
    let forecast = repo.json(&format!("{line} --dry-run"));
    let began = std::time::Instant::now();
    let mut real = repo.json(line);
    real["seconds"] = began.elapsed().as_secs_f64().into();
    let number = |from: &Value, key: &str| from[key].as_f64().unwrap_or(f64::INFINITY);
    let ratios = FIELDS.map(|field| number(&real, field) / number(&forecast, &format!("likely_{field}")));
    (ratios, FIELDS.iter().all(|field| number(&real, field) <= number(&forecast, &format!("max_{field}"))))
}

fn print_row(name: &str, trials: &[([f64; 3], bool)]) {
    let cell = |at: usize| {
        let mut ratios = Vec::from_iter(trials.iter().map(|(ratios, _)| ratios[at]));
        ratios.sort_by(f64::total_cmp);
        let near = ratios.iter().filter(|ratio| (1.0 / *ratio - 1.0).abs() <= TOLERANCE).count();
        format!("{}% ({:.2})", 100 * near / ratios.len(), ratios[ratios.len() / 2])
    };
    println!("| {name} | {} | {} | {} | {} |", cell(0), cell(1), cell(2), trials.iter().all(|(_, holds)| *holds));
}

pub fn forecast() {
    println!(
        "The share of {SEEDS} seeds in which the forecast is within 30%, and the median of the real figure over it.\n"
    );
    header("World | Command | Calls | Dollars | Time | Every maximum held");
    let library = |climate: Climate| move |seed| World::new(climate, seed).open();
    let bindery = |jobs: usize| move |seed| Bindery::new(Workload { jobs, is_silent: false }, seed).open();
    let worlds: [(&str, Opener, usize); 7] = [
        ("library", &library(USUAL), 250),
        ("library", &library(USUAL), 1000),
        ("library, 20 tasks", &library(Climate { books: 20, ..USUAL }), 150),
        ("futile", &library(FUTILE), 500),
        ("bindery", &bindery(120), 300),
        ("bindery, 20 tasks", &bindery(20), 150),
        ("sorting office", &|seed| Sorting::new(Office { parcels: 100, most_texts: 4 }, seed).open(), 300),
    ];
    let mut all = [Vec::new(), Vec::new()];
    for (name, open, cap) in worlds {
        let trials = for_seeds(SEEDS, |seed| {
            let (repo, server) = open(seed);
            server.delay(LATENCY);
            repo.configure("model = 'openai:gpt-4o'\n");
            repo.write(
                "skills/shelve/evals/few.jsonl",
                Vec::from_iter(repo.read(TASKS_PATH).lines().take(5)).join("\n"),
            );
            repo.json("eval --trust --tasks skills/shelve/evals/few.jsonl");
            // The run goes first, so that each is forecast from as few rollouts of its own kind as can be.
            let run = trial(&repo, &format!("run --trust --seed {seed} --max-calls {cap}"));
            std::fs::remove_file(repo.folder.join(".git/skillopt/usage.jsonl")).unwrap();
            repo.json("cache prune");
            repo.json("eval --trust --tasks skills/shelve/evals/few.jsonl");
            [run, trial(&repo, "eval --trust")]
        });
        for (at, command) in [format!("`run --max-calls {cap}`"), "`eval`".into()].iter().enumerate() {
            let own = Vec::from_iter(trials.iter().map(|it| it[at]));
            print_row(&format!("{name} | {command}"), &own);
            all[at].extend(own);
        }
    }
    all.iter().zip(["run", "eval"]).for_each(|(trials, command)| print_row(&format!("all | `{command}`"), trials));
}
