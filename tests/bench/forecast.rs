//! How near a dry run's calls, dollars and time come to those of the command, once ten rollouts have been measured.

use std::time::Duration;

use serde_json::Value;

use crate::gain::in_threads;
use crate::header;
use crate::support::*;

const SEEDS: u64 = 10;
/// The trials mostly wait, so several share a core.
const AT_ONCE: u64 = 5;
const TOLERANCE: f64 = 0.3;
const FIELDS: [&str; 3] = ["calls", "cost", "seconds"];
/// The mean wait for a reply, which varies by half either way.
const LATENCY: Duration = Duration::from_millis(200);

type Opener<'a> = &'a (dyn Fn(u64) -> (TestRepo, Server) + Sync);

const SAMPLES: &str = ".git/skillopt/usage.jsonl";

/// For each field, the real figure as a multiple of the forecast, and whether every maximum held.
type Accuracy = ([f64; 3], bool);

/// Runs a command once, after a forecast from each of some sets of samples.
fn trial<const N: usize>(repo: &TestRepo, line: &str, samples: [&str; N]) -> [Accuracy; N] {
    let forecasts = samples.map(|known| {
        repo.write(SAMPLES, known);
        repo.json(&format!("{line} --dry-run"))
    });
    let began = std::time::Instant::now();
    let mut real = repo.json(line);
    real["seconds"] = began.elapsed().as_secs_f64().into();
    let number = |from: &Value, key: &str| from[key].as_f64().unwrap_or(f64::INFINITY);
    forecasts.map(|forecast| {
        let ratios = FIELDS.map(|field| number(&real, field) / number(&forecast, &format!("likely_{field}")));
        (ratios, FIELDS.iter().all(|field| number(&real, field) <= number(&forecast, &format!("max_{field}"))))
    })
}

fn print_row(name: &str, trials: &[Accuracy]) {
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
    let commands = ["`run`, after ten rollouts", "`run`, after a run of 40 calls", "`eval`, after ten rollouts"];
    let mut all = [Vec::new(), Vec::new(), Vec::new()];
    for (name, open, cap) in worlds {
        let slow = |seed: u64| {
            let (repo, server) = open(seed);
            server.delay(LATENCY);
            repo.configure("model = 'openai:gpt-4o'\n");
            (repo, server)
        };
        let trials = in_threads(AT_ONCE, SEEDS, |seed| {
            let (other, _server) = slow(seed + SEEDS);
            other.json("run --trust --max-calls 40");
            let (repo, _server) = slow(seed);
            let few = Vec::from_iter(repo.read(TASKS_PATH).lines().take(5)).join("\n");
            repo.write("skills/shelve/evals/few.jsonl", few);
            repo.json("eval --trust --tasks skills/shelve/evals/few.jsonl");
            let [ten, of_a_run] = [&repo, &other].map(|it| it.read(SAMPLES));
            let [first, second] =
                trial(&repo, &format!("run --trust --seed {seed} --max-calls {cap}"), [&ten, &of_a_run]);
            repo.json("cache prune");
            [first, second, trial(&repo, "eval --trust", [&ten])[0]]
        });
        for (at, command) in commands.iter().enumerate() {
            let own = Vec::from_iter(trials.iter().map(|it| it[at]));
            print_row(&format!("{name}, cap {cap} | {command}"), &own);
            all[at].extend(own);
        }
    }
    all.iter().zip(commands).for_each(|(trials, command)| print_row(&format!("all | {command}"), trials));
}
