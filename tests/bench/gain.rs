//! What runs truly gain, and how often they promote what is no gain.

use statrs::statistics::Statistics;

use crate::support::*;
use crate::{header, plot};

const SEEDS: u64 = 40;
const GATES: [&str; 2] = ["confirm", "strict"];
const CAPS: [usize; 4] = [125, 250, 500, 1000];
const COMPARISONS: u64 = 100;
const UPKEEP_SEEDS: u64 = 20;
const SERIES: u64 = 20;
const RUNS_A_SERIES: u64 = 30;
const RATE_SEEDS: u64 = 400;
const TINY: Climate = Climate { books: 24, ..USUAL };

struct Trial {
    /// True points gained by `best`, and by the run's final proposal.
    gain: f64,
    offered: f64,
    is_promoted: bool,
    calls: f64,
    tokens: f64,
}

/// Runs some work for each seed, on every core.
pub fn for_seeds<T: Send>(seeds: u64, work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    in_threads(std::thread::available_parallelism().unwrap().get() as u64, seeds, work)
}

pub fn in_threads<T: Send>(threads: u64, seeds: u64, work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let work = &work;
    std::thread::scope(|scope| {
        let share = |first| scope.spawn(move || (first..seeds).step_by(threads as usize).map(work).collect::<Vec<T>>());
        let shares: Vec<_> = (0..threads).map(share).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    })
}

fn trial((repo, server): (TestRepo, Server), flags: &str, cap: usize, gain: impl Fn(&str) -> f64) -> Trial {
    let run = repo.json(&format!("run {flags} --max-calls {cap} --trust"));
    assert!(run["calls"] == server.count() && server.count() <= cap);
    Trial {
        gain: gain(&repo.skill_at(BEST)),
        offered: run["proposal"].as_str().map_or(0.0, |commit| gain(&repo.skill_at(commit))),
        is_promoted: run["outcome"] == "promoted",
        calls: server.count() as f64,
        tokens: run["tokens"].as_f64().unwrap(),
    }
}

fn trials(climate: Climate, gate: &str, cap: usize) -> Vec<Trial> {
    for_seeds(SEEDS, |seed| {
        let world = World::new(climate, seed);
        trial(world.open(), &format!("--gate {gate} --seed {seed}"), cap, |skill| world.gain(skill))
    })
}

const COLUMNS: &str = "Gain | Offered | Promoted | False promotions | Calls | Tokens";

fn print_row(name: &str, trials: &[Trial]) {
    let mean = |field: fn(&Trial) -> f64| trials.iter().map(field).mean();
    println!(
        "| {name} | {:.1} ± {:.1} | {:.1} | {:.0}% | {:.0}% | {:.0} | {:.0}k |",
        mean(|it| it.gain),
        trials.iter().map(|it| it.gain).std_dev() / (SEEDS as f64).sqrt(),
        mean(|it| it.offered),
        mean(|it| 100.0 * f64::from(it.is_promoted)),
        mean(|it| 100.0 * f64::from(it.is_promoted && it.gain <= 0.0)),
        mean(|it| it.calls),
        mean(|it| it.tokens / 1000.0),
    );
}

pub fn library() {
    println!("Means of {SEEDS} seeds. The most to gain is {:.1}.\n", World::new(USUAL, 0).most_gain());
    header(&format!("World | Cap | {COLUMNS}"));
    for (name, climate, cap) in [
        ("foreign", Climate { is_foreign: true, ..USUAL }, 500),
        ("steady", Climate { is_steady: true, ..USUAL }, 1000),
        ("20 tasks", Climate { books: 20, ..USUAL }, 150),
        ("tiny", TINY, 1000),
        ("tiny, steady", Climate { is_steady: true, ..TINY }, 1000),
    ] {
        print_row(&format!("{name} | {cap}"), &trials(climate, "confirm", cap));
    }
}

pub fn bindery() {
    let usual = Workload { jobs: 120, is_silent: false };
    let most = (0..SEEDS).map(|seed| Bindery::new(usual, seed).most_gain()).mean();
    println!("Means of {SEEDS} seeds. The most to gain is {most:.1}.\n");
    header(&format!("World | Cap | {COLUMNS}"));
    for (name, workload, cap) in [
        ("usual", usual, 150),
        ("usual", usual, 300),
        ("silent", Workload { is_silent: true, ..usual }, 300),
        ("20 tasks", Workload { jobs: 20, ..usual }, 150),
        ("tiny", Workload { jobs: 24, ..usual }, 300),
    ] {
        let trials = for_seeds(SEEDS, |seed| {
            let bindery = Bindery::new(workload, seed);
            trial(bindery.open(), &format!("--seed {seed}"), cap, |skill| bindery.gain(skill))
        });
        print_row(&format!("{name} | {cap}"), &trials);
    }
}

/// Where the optimizer writes whole texts.
pub fn sorting() {
    header(&format!("World | Cap | {COLUMNS}"));
    let usual = Office { parcels: 100, most_texts: 4 };
    for (name, office, cap) in [
        ("usual", usual, 300),
        ("one text a request", Office { most_texts: 1, ..usual }, 300),
        ("20 tasks", Office { parcels: 20, ..usual }, 150),
    ] {
        let trials = for_seeds(SEEDS, |seed| {
            let sorting = Sorting::new(office, seed);
            trial(sorting.open(), &format!("--seed {seed}"), cap, |skill| sorting.gain(skill))
        });
        print_row(&format!("{name} | {cap}"), &trials);
    }
}

/// Where no edit can help.
pub fn futile() {
    header(&format!("World | Gate | {COLUMNS}"));
    for (name, climate) in [("futile", FUTILE), ("futile, steady", Climate { is_steady: true, ..FUTILE })] {
        for gate in GATES {
            print_row(&format!("{name} | {gate}"), &trials(climate, gate, 500));
        }
    }
}

/// How often a suite of 24 tasks confirms what it should not.
pub fn small() {
    header(&format!("World | Target | Promoted, of {RATE_SEEDS} | `best` left worse"));
    for (name, insight, shortcuts) in [("futile", 0.0, TINY.shortcuts), ("mostly harmful", 0.1, 0.9)] {
        for is_steady in [false, true] {
            let trials = for_seeds(RATE_SEEDS, |seed| {
                let world = World::new(Climate { insight, shortcuts, is_steady, ..TINY }, seed);
                trial(world.open(), &format!("--seed {seed}"), 400, |skill| world.gain(skill))
            });
            let [promoted, worse] = [|it: &&Trial| it.is_promoted, |it: &&Trial| it.gain < 0.0]
                .map(|test| trials.iter().filter(test).count());
            println!("| {name} | {} | {promoted} | {worse} |", if is_steady { "steady" } else { "usual" });
        }
    }
}

pub fn cost() {
    header(&format!("World | Promoted, of {SEEDS} | With a harmful rule | Calls"));
    for (name, town) in [
        ("a rule saves 30%", TOWN),
        ("no harmless rule saves anything", Town { has_saving: false, ..TOWN }),
        ("a rule saves 30%, and 10% of rollouts slip", Town { slips: 0.1, ..TOWN }),
    ] {
        let runs = for_seeds(SEEDS, |seed| {
            let (repo, server) = Errands::open(town, seed);
            let is_promoted = repo.json(&format!("run --goal tokens --seed {seed}"))["outcome"] == "promoted";
            [is_promoted.into(), Errands::is_harmful(&repo.skill_at(BEST)).into(), server.count()]
        });
        let [promoted, harmful, calls] = [0, 1, 2].map(|at| runs.iter().map(|run| run[at]).sum::<usize>());
        println!("| {name} | {promoted} | {harmful} | {} |", calls / runs.len());
    }
}

pub fn curve() {
    header(&format!("Gate | Cap | {COLUMNS}"));
    let lines = GATES.map(|gate| {
        let point = |cap| {
            let trials = trials(USUAL, gate, cap);
            print_row(&format!("{gate} | {cap}"), &trials);
            (trials.iter().map(|it| it.calls).mean(), trials.iter().map(|it| it.gain).mean())
        };
        (gate, CAPS.map(point).to_vec())
    });
    let file = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("gain.svg");
    plot::gain_against_calls(&file, &lines, World::new(USUAL, 0).most_gain()).unwrap();
    println!("\nThe plot is {}", file.display());
}

/// Night after night on one sealed split, where no edit helps.
pub fn series() {
    header(&format!("Gate | Series of {RUNS_A_SERIES} futile runs in which `best` moved"));
    for gate in GATES {
        let moved = for_seeds(SERIES, |world| {
            let (repo, _server) = World::new(FUTILE, world).open();
            (0..RUNS_A_SERIES)
                .any(|seed| repo.json(&format!("run --gate {gate} --seed {seed}"))["outcome"] == "promoted")
        });
        println!("| {gate} | {} of {SERIES} |", moved.iter().filter(|moved| **moved).count());
    }
}

/// How often `compare` fails an edit.
pub fn compare() {
    header(&format!("Tasks | Edit | True change | Failed, of {COMPARISONS} | Calls | Inside the forecast range"));
    let full = skill_without(0);
    let retitled = full.replace("# Shelve", "# Shelving");
    for (books, name, new) in [
        (240, "drops the biggest rule", skill_without(1)),
        (240, "changes nothing that matters", retitled.clone()),
        (20, "drops every rule", SKILL.into()),
        (20, "changes nothing that matters", retitled),
    ] {
        let climate = Climate { books, ..USUAL };
        let trials = for_seeds(COMPARISONS, |seed| {
            let (repo, server) = World::new(climate, seed).open();
            repo.write("old.md", &full);
            repo.write("new.md", &new);
            let range = repo.json("compare shelve old.md new.md --dry-run")["calls_range"].take();
            let compared = repo.skillopt("compare shelve old.md new.md");
            let calls = Some(server.count() as u64);
            let has_failed = compared.code != Some(0) && compared.exits(1).stdout.contains("worse");
            [has_failed.into(), server.count(), (range[0].as_u64()..=range[1].as_u64()).contains(&calls).into()]
        });
        let world = World::new(climate, 0);
        let [failed, calls, inside] = [0, 1, 2].map(|at| trials.iter().map(|it| it[at]).sum::<usize>());
        let change = world.gain(&new) - world.gain(&full);
        println!("| {books} | {name} | {change:.1} | {failed} | {} | {inside} |", calls / trials.len());
    }
}

/// The seven conventions among 24 useless lines.
pub fn shrink() {
    header("Target | Useless lines cut | True change | Promoted | Calls");
    for is_steady in [false, true] {
        let trials = for_seeds(UPKEEP_SEEDS, |seed| {
            let world = World::new(Climate { books: 240, is_steady, ..USUAL }, seed);
            let start = bloated(24, seed);
            let (repo, server) = world.open();
            repo.write(SKILL_PATH, &start);
            let run = repo.json("shrink --max-calls 4000");
            let result = run["proposal"].as_str().map_or(start.clone(), |commit| repo.skill_at(commit));
            let cut = 100.0 - result.matches("Dust").count() as f64 / 0.24;
            [
                cut,
                world.gain(&result) - world.gain(&start),
                100.0 * f64::from(run["outcome"] == "promoted"),
                server.count() as f64,
            ]
        });
        let [cut, change, promoted, calls] = [0, 1, 2, 3].map(|at| trials.iter().map(|it| it[at]).mean());
        println!(
            "| {} | {cut:.0}% | {change:+.1} | {promoted:.0}% | {calls:.0} |",
            if is_steady { "steady" } else { "usual" }
        );
    }
}

/// Sixteen commits, one of which drops the two biggest rules.
pub fn bisect() {
    header(&format!("Right, of {UPKEEP_SEEDS} | Calls"));
    let trials = for_seeds(UPKEEP_SEEDS, |seed| {
        let (repo, server) = World::new(Climate { books: 240, ..USUAL }, seed).open();
        let culprit = 1 + seed % 16;
        for commit in 0..=16 {
            repo.write(
                SKILL_PATH,
                format!("{}\nRevision {commit}.\n", skill_without(if commit < culprit { 0 } else { 2 })),
            );
            repo.commit();
        }
        let found = repo.json("bisect shelve HEAD~16 HEAD --max-calls 2000");
        (found["first_bad"] == repo.id(&format!("HEAD~{}", 16 - culprit)), server.count() as f64)
    });
    println!("| {} | {:.0} |", trials.iter().filter(|it| it.0).count(), trials.iter().map(|it| it.1).mean());
}
