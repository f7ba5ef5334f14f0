//! A candidate against the incumbent on `val`, paired by task, until the answer is clear.

use super::proposal::{Proposal, Scope};
use super::vocabulary::content_words;
use super::{Engine, GateRule, Step, Version};
use crate::eval::stats::{Comparison, Paired, mean};
use crate::eval::{Halt, Sampling};
use crate::tasks::Task;

const FIRST_LOOK: usize = 16;
const STRIDE: usize = 8;
const SHORTEST_RACE: usize = 8;
const LONGEST_RACE: usize = 64;
/// For narrow edits: the most tasks that they are about, and the most others, which watch for harm.
const MOST_WITNESSES: usize = 24;
const BYSTANDERS: std::ops::RangeInclusive<usize> = 8..=16;
/// Further samples of the tasks on which the two disagree, when a race ends close, and when narrow edits still trail.
const RESAMPLES: usize = 2;
const MOST_RESAMPLES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finish {
    Won,
    Tie,
    Worse,
    BreaksCalls,
    Vetoed(String),
    Regressed(String),
    Unfinished,
}

impl Finish {
    pub fn describe(&self, comparison: Option<&Comparison>) -> String {
        let tally = comparison.map_or_else(String::new, |it| {
            let [before, after] = [it.baseline, it.candidate].map(|score| 100.0 * score);
            format!(": {before:.0}% -> {after:.0}% ({} better, {} worse of {})", it.better, it.worse, it.tasks)
        });
        match self {
            Self::Won => format!("won on val{tally}"),
            Self::Tie => format!("no clear gain on val{tally}"),
            Self::Worse => format!("worse on val{tally}"),
            Self::BreaksCalls => "more rollouts gave no score with it".into(),
            Self::Vetoed(task) => format!("it breaks a task that must pass: {task}"),
            Self::Regressed(reason) => reason.clone(),
            Self::Unfinished => "the cap left no room to finish its race".into(),
        }
    }
}

/// What a race takes, in units of z.
struct Bars {
    /// These end it early.
    plainly_better: f64,
    plainly_worse: f64,
    /// This suffices at its end.
    better: f64,
    /// The most tasks, for edits that name none.
    length: usize,
}

/// An edit needs less, the more the screen has seen of its side effects.
fn bars(scope: &Scope) -> Bars {
    let (plainly_better, plainly_worse, better, length) = match scope {
        Scope::Narrow(_) => (1.65, -1.3, 0.0, LONGEST_RACE),
        Scope::Contained => (1.0, -2.0, 0.0, 24),
        Scope::Requirement | Scope::General => (2.0, -1.3, 1.0, LONGEST_RACE),
        Scope::Suspect { .. } => (2.0, -1.3, 1.0, 24),
        Scope::Deletion => (1.65, -1.3, 0.5, LONGEST_RACE),
    };
    Bars { plainly_better, plainly_worse, better, length }
}

impl<'a> Engine<'a> {
    /// The `val` tasks that a bundle's edits name, and the rest.
    pub(super) fn witnesses(&self, bundle: &[Proposal]) -> (Vec<&'a Task>, Vec<&'a Task>) {
        self.val.iter().partition(|task| {
            let words = content_words(&task.prompt);
            bundle.iter().any(|proposal| matches!(&proposal.scope, Scope::Narrow(cues) if !cues.is_disjoint(&words)))
        })
    }

    pub(super) async fn race(
        &mut self,
        candidate: &Version,
        bundle: &[Proposal],
    ) -> Result<(Finish, Option<Comparison>), Halt> {
        let finish = match (self.veto(candidate).await?, self.policy.gate) {
            (Some(finish), _) => finish,
            (None, GateRule::Strict) => self.strict_race(&self.incumbent.clone(), candidate).await?,
            (None, GateRule::Confirm) => self.sequential_race(candidate, bundle).await?,
        };
        let (incumbent, val) =
            (self.incumbent.clone(), if finish == Finish::Won { self.val.clone() } else { Vec::new() });
        let regression =
            if val.is_empty() { None } else { self.regression(Step::Gate, [&incumbent, candidate], &val).await? };
        let finish = regression.map_or(finish, Finish::Regressed);
        Ok((finish, self.standings(candidate, &self.val).comparison()))
    }

    fn standings(&self, candidate: &Version, tasks: &[&Task]) -> Paired {
        self.ledger.paired([&self.incumbent, candidate], tasks, self.policy.metric)
    }

    /// Brings both sides up to `count` samples of each task. False if there is no room.
    async fn run_both(&mut self, sides: [&Version; 2], tasks: &[&'a Task], count: usize) -> Result<bool, Halt> {
        let wants = self.lacking(&sides, tasks, count, Sampling::Reusable);
        Ok(self.buy(Step::Gate, &wants).await?.is_some())
    }

    async fn veto(&mut self, candidate: &Version) -> Result<Option<Finish>, Halt> {
        let guards: Vec<&Task> = self.val.iter().copied().chain(self.train).filter(|task| task.must_pass).collect();
        let incumbent = self.incumbent.clone();
        if !self.run_both([&incumbent, candidate], &guards, self.policy.repeats).await? {
            return Ok(Some(Finish::Unfinished));
        }
        Ok(self.broken_guard([&incumbent, candidate], &guards).map(|task| Finish::Vetoed(task.id.clone())))
    }

    /// A `must_pass` task that the second skill passes less surely than the first.
    pub(super) fn broken_guard(&mut self, sides: [&Version; 2], tasks: &[&'a Task]) -> Option<&'a Task> {
        for task in tasks.iter().filter(|task| task.must_pass) {
            let [before, after] = sides.map(|side| {
                let samples = self.ledger.samples(side, task).iter();
                mean(samples.map(|sample| f64::from(sample.rollout.passed() == Some(true)))).unwrap_or_default()
            });
            if after < before {
                return Some(task);
            }
            if after == 0.0 {
                self.warn(format!("the must_pass task \"{}\" fails both with and without some edits", task.id));
            }
        }
        None
    }

    pub(super) async fn strict_race(&mut self, baseline: &Version, candidate: &Version) -> Result<Finish, Halt> {
        let val = self.val.clone();
        if !self.run_both([baseline, candidate], &val, self.policy.repeats).await? {
            return Ok(Finish::Unfinished);
        }
        self.insist_on(baseline, &val)?;
        Ok(match self.ledger.paired([baseline, candidate], &val, self.policy.metric) {
            paired if paired.candidate_breaks_more() => Finish::BreaksCalls,
            paired if paired.rose() => Finish::Won,
            paired if paired.z() < 0.0 => Finish::Worse,
            _ => Finish::Tie,
        })
    }

    async fn sequential_race(&mut self, candidate: &Version, bundle: &[Proposal]) -> Result<Finish, Halt> {
        let (incumbent, repeats) = (self.incumbent.clone(), self.policy.repeats);
        let Bars { plainly_better, plainly_worse, better, .. } = bars(&bundle[0].scope);
        let (mut field, others) = self.field(bundle);
        let (mut run, mut is_biased) = (0, bundle[0].is_narrow());
        while run < field.len() {
            let next = if run == 0 { FIRST_LOOK } else { run + STRIDE }.min(field.len());
            let room = self.room(Step::Gate)?;
            let fits = |end: &usize| {
                self.lacking(&[&incumbent, candidate], &field[..*end], repeats, Sampling::Reusable).len() <= room
            };
            // At the cap, a short race is better than losing what the screen has paid for.
            let Some(end) = (run + 1..=next).rfind(fits) else { break };
            if !self.run_both([&incumbent, candidate], &field[..end], repeats).await? {
                break;
            }
            run = end;
            self.insist_on(&incumbent, &field[..run])?;
            let paired = self.standings(candidate, &field[..run]);
            if paired.candidate_breaks_more() {
                return Ok(Finish::BreaksCalls);
            } else if paired.z() <= plainly_worse {
                return Ok(Finish::Worse);
            } else if is_biased && self.standings(candidate, &others).z() <= plainly_worse {
                // It may cost the other tasks more than it gives its own, which only a fair sample can tell.
                field = self.val.iter().copied().take(LONGEST_RACE).collect();
                (run, is_biased) = (0, false);
            } else if paired.z() >= plainly_better {
                return Ok(Finish::Won);
            }
        }
        if run < SHORTEST_RACE.min(field.len()) {
            return Ok(Finish::Unfinished);
        }
        field.truncate(run);
        let named = if is_biased { self.witnesses(bundle).0 } else { Vec::new() };
        for extra in 1..=MOST_RESAMPLES {
            let trails = is_biased && !self.standings(candidate, &field).rose();
            if self.ledger.is_steady() || (extra > RESAMPLES && !trails) {
                break;
            }
            let disagree = |task: &&Task| self.standings(candidate, &[task]).z() != 0.0 || named.contains(task);
            let disputed: Vec<&Task> = field.iter().copied().filter(disagree).collect();
            if !self.run_both([&incumbent, candidate], &disputed, repeats + extra).await?
                || !(plainly_worse..plainly_better).contains(&self.standings(candidate, &field).z())
            {
                break;
            }
        }
        Ok(match self.standings(candidate, &field) {
            paired if paired.rose() && paired.z() >= better => Finish::Won,
            paired if paired.z() <= plainly_worse => Finish::Worse,
            _ => Finish::Tie,
        })
    }

    /// The tasks of a race in the order to run them, and the tasks that the bundle does not name.
    /// A narrow edit's gain would drown in the noise of tasks that it cannot touch, so those it names go first.
    fn field(&self, bundle: &[Proposal]) -> (Vec<&'a Task>, Vec<&'a Task>) {
        let (witnesses, others) = self.witnesses(bundle);
        if witnesses.is_empty() && !bundle[0].is_narrow() {
            return (others.iter().copied().take(bars(&bundle[0].scope).length).collect(), others);
        }
        let bystanders = witnesses.len().clamp(*BYSTANDERS.start(), *BYSTANDERS.end());
        let turn = |at: usize| witnesses.get(at).into_iter().chain(others.get(at).filter(|_| at < bystanders));
        ((0..MOST_WITNESSES).flat_map(turn).copied().collect(), others)
    }

    /// Stops the run if a skill that is not on trial has too few scores to compare with.
    pub(super) fn insist_on(&self, version: &Version, tasks: &[&Task]) -> Result<(), Halt> {
        let samples = tasks.iter().flat_map(|task| self.ledger.samples(version, task));
        self.evaluator.insist_on(samples.map(|sample| &sample.rollout))
    }
}
