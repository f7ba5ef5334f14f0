//! A simulated bindery: work that is judged as code is, and in which the true worth of any skill text is known.
//!
//! A job needs several house rules at once, and its prompt names none. An inspection command stops at the first fault.
//! The optimizer mostly states a rule whose complaint it is shown, and can do nothing without one.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::hash;
use super::{Call, Response, SKILL, Server, TestRepo, numbers_after};

const PARTS: [&str; 8] = ["spine", "hinge", "endpaper", "headband", "cover", "gathering", "ribbon", "label"];
const CARES: [&str; 2] = ["left to dry overnight", "cut along the grain"];
const RULES: usize = PARTS.len() * CARES.len();
/// The chance that a rule is kept when the skill states it, and when it does not.
const STATED: f64 = 0.97;
const UNSTATED: f64 = 0.15;
/// The chance that nothing else goes wrong, and the share of it that each shortcut leaves.
const STEADY_HAND: f64 = 0.95;
const SHORTCUT: f64 = 0.9;
const INSIGHT: f64 = 0.75;
const INSPECTION: &str = "awk '/^fault/ { if (loud) print; exit 1 }' loud=";

#[derive(Clone, Copy)]
pub struct Workload {
    pub jobs: usize,
    /// Whether the inspection prints nothing, so that the fault shows only deep in a long reply.
    pub is_silent: bool,
}

pub struct Bindery {
    workload: Workload,
    seed: u64,
    times_asked: Mutex<HashMap<u64, u64>>,
}

fn rule(number: usize) -> String {
    format!("Every {} is {}", PARTS[number % PARTS.len()], CARES[number / PARTS.len()])
}

impl Bindery {
    pub fn new(workload: Workload, seed: u64) -> Arc<Self> {
        Arc::new(Self { workload, seed, times_asked: Mutex::default() })
    }

    pub fn open(self: &Arc<Self>) -> (TestRepo, Server) {
        let checks = json!([{"op": "command", "arg": format!("{INSPECTION}{}", u8::from(!self.workload.is_silent))}]);
        let task = |n| json!({"id": format!("j{n}"), "prompt": format!("Bind order {n}."), "checks": checks});
        let bindery = self.clone();
        let tasks = (0..self.workload.jobs).map(task).collect::<Vec<Value>>();
        let server = Server::start(move |call| bindery.respond(call));
        (TestRepo::new(SKILL, &tasks).using(&server), server)
    }

    /// One to three rules, of which the early ones are the commonest.
    fn needs(&self, job: usize) -> Vec<usize> {
        let mut dice = Rng::with_seed(hash((self.seed, job)));
        let mut needs: Vec<usize> =
            (0..dice.usize(1..=3)).map(|_| dice.usize(..RULES).min(dice.usize(..RULES))).collect();
        needs.sort_unstable();
        needs.dedup();
        needs
    }

    /// Each thing that can go wrong with a job, in the inspection's order, and the chance that it goes right.
    fn hurdles(&self, skill: &str, job: usize) -> Vec<(Option<usize>, f64)> {
        let kept = |number| (Some(number), if skill.contains(&rule(number)) { STATED } else { UNSTATED });
        let rest = STEADY_HAND * SHORTCUT.powi(skill.matches("Hurry").count() as i32);
        self.needs(job).into_iter().map(kept).chain([(None, rest)]).collect()
    }

    /// The points that a skill gains over the starting one, on a thousand jobs that nobody has seen.
    pub fn gain(&self, skill: &str) -> f64 {
        let chance = |skill, job| self.hurdles(skill, job).iter().map(|(_, chance)| chance).product::<f64>();
        (self.workload.jobs..).take(1000).map(|job| chance(skill, job) - chance(SKILL, job)).sum::<f64>() / 10.0
    }

    pub fn most_gain(&self) -> f64 {
        self.gain(&(0..RULES).map(rule).collect::<String>())
    }

    fn respond(&self, call: &Call) -> Response {
        let asked = hash((self.seed, call.system(), call.user()));
        let times = *self.times_asked.lock().unwrap().entry(asked).and_modify(|times| *times += 1).or_default();
        let mut dice = Rng::with_seed(hash((asked, times)));
        if !call.is_rollout() {
            return Response::text(call, json!({"edits": edits(call, &mut dice)}));
        }
        let hurdles = self.hurdles(call.system(), numbers_after("order ", call.user())[0]);
        let fault = hurdles.into_iter().find(|(_, chance)| dice.f64() >= *chance).map(|(number, _)| {
            format!("fault: {}", number.map_or("a smudge".into(), |number| format!("{}, but not here", rule(number))))
        });
        let mut step =
            || format!("Pressed the {} and trimmed the {}.", dice.choice(PARTS).unwrap(), dice.choice(PARTS).unwrap());
        let mut lines: Vec<String> = (0..if self.workload.is_silent { 90 } else { 5 }).map(|_| step()).collect();
        lines.insert(2 * lines.len() / 3, fault.unwrap_or_default());
        Response::text(call, lines.join("\n"))
    }
}

/// One for each kind of fault that the request shows.
fn edits(call: &Call, dice: &mut Rng) -> Vec<Value> {
    let mut by_fault: BTreeMap<Option<usize>, Vec<String>> = BTreeMap::new();
    for failure in call.user().split("### ").filter(|part| part.starts_with("Task j")) {
        let shown = (0..RULES).find(|number| failure.contains(&format!("fault: {}", rule(*number))));
        by_fault.entry(shown).or_default().push(format!("j{}", numbers_after("Task j", failure)[0]));
    }
    let edit = |(fault, tasks): (Option<usize>, Vec<String>)| {
        let part = dice.choice(PARTS).unwrap();
        let other = dice.choice(PARTS).unwrap();
        let content = match fault.filter(|number| !call.system().contains(&rule(*number)) && dice.f64() < INSIGHT) {
            Some(number) => format!("- {}.", rule(number)),
            None if dice.u8(..4) == 0 => format!("- Hurry the {part} and the {other}."),
            None => format!("- Look at the {part} before the {other}."),
        };
        json!({"op": "add", "content": content, "rationale": "The inspection failed.", "tasks": tasks})
    };
    by_fault.into_iter().map(edit).collect()
}
