//! Gate: measure a bundle against the incumbent on tasks that it was not written for, and keep it if it holds up.

mod finish;
mod harm;
mod judge;
mod race;
mod veto;

use std::collections::{HashMap, VecDeque};

pub use finish::tally;
pub use judge::strict_doubt;
pub use veto::{Objection, broken_guard, regression};

use super::Version;
use super::candidate::{Candidate, Unit, halves};
use super::lineage::{Lineage, Settlement};
use super::propose::Attempt;
use super::runner::Runner;
use super::sizes::Sizes;
use super::task_stats::{Example, TaskStats};
use crate::eval::Halt;
use crate::record::{Fate, GateRule};
use crate::stats::{Harm, Paired};
use crate::tasks::Task;
use crate::text::unified_diff;
use finish::Finish;
use judge::Contender;

/// Outputs that must be compared before their being alike means anything.
const FEWEST_TO_COLLAPSE: usize = 6;
const MOST_BROKEN_SHOWN: usize = 3;

/// What a candidate must show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bar {
    /// That it harms nothing. It has fixed its own tasks, or only takes text out.
    NoHarm,
    /// That it scores higher.
    Rise,
}

/// A candidate that was measured and not kept.
pub struct Loser<'a> {
    pub candidate: Candidate<'a>,
    pub attempt: Attempt<'a>,
    /// Whether it beat the incumbent on some task, and was seen to break nothing.
    pub is_rival: bool,
}

#[derive(Default)]
pub struct GateResult<'a> {
    pub kept: Candidate<'a>,
    pub losers: Vec<Loser<'a>>,
}

pub struct Gate<'g, 'a> {
    pub rule: GateRule,
    pub sizes: Sizes,
    /// The units kept so far, whose own tasks are run again if a candidate takes their text out.
    pub earlier: &'g [Unit<'a>],
    /// Failures that stay evidence, unless the winner was for them.
    pub failures: &'g [Example<'a>],
}

impl<'a> Gate<'_, 'a> {
    /// Rivals race each other first. The best goes to the gate, and the next only if it falls. A bundle that does harm is halved.
    pub async fn choose(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        stats: &mut TaskStats<'a>,
        candidates: Vec<Candidate<'a>>,
        bar: impl Fn(&[Unit]) -> Bar,
    ) -> Result<GateResult<'a>, Halt> {
        let mut field = stats.field();
        field.truncate(self.sizes.long_race);
        let mut entrants = Vec::new();
        for mut candidate in candidates {
            entrants.extend(lineage.merge(&mut candidate)?.map(|version| (version, candidate)));
        }
        let places = race::rank(runner, &entrants.iter().map(|it| &it.0).collect::<Vec<_>>(), &field).await?;
        let mut outcome = GateResult::default();
        let mut is_decided = false;
        for (version, candidate) in places.into_iter().map(|at| entrants[at].clone()) {
            if is_decided {
                let incumbent = lineage.incumbent.clone();
                let paired = runner.paired([&incumbent, &version], &field);
                let standing = if outcome.kept.is_empty() { String::new() } else { tally(&paired) };
                let settlement = Settlement::new(Fate::SetAside, format!("another candidate did better{standing}"));
                lineage.settle(&candidate, &settlement);
                let attempt = attempt(runner, stats, [&incumbent, &version], &settlement);
                outcome.losers.push(Loser { candidate, attempt, is_rival: wins_somewhere(&paired) });
                continue;
            }
            let mut queue = VecDeque::from([candidate]);
            while let Some(mut candidate) = queue.pop_front() {
                let Some(version) = lineage.merge(&mut candidate)? else { continue };
                let incumbent = lineage.incumbent.clone();
                let entry =
                    Contender { units: &candidate, sides: [&incumbent, &version], field: &field, bar: bar(&candidate) };
                let finish = self.judge(runner, lineage, stats, &entry).await?;
                // If the best rival is no gain, the others are none either. One that does harm may have had the most gain too.
                is_decided |= !finish.is_harmful();
                for half in
                    self.settle(runner, lineage, stats, &entry, &finish, &mut outcome).into_iter().flatten().rev()
                {
                    queue.push_front(half);
                }
            }
        }
        Ok(outcome)
    }

    /// Records a finish, and adds it to the outcome. Returns the halves of a harmful bundle, which are still to be judged.
    fn settle(
        &self,
        runner: &mut Runner,
        lineage: &mut Lineage,
        stats: &mut TaskStats<'a>,
        entry: &Contender<'_, 'a>,
        finish: &Finish,
        outcome: &mut GateResult<'a>,
    ) -> Option<[Candidate<'a>; 2]> {
        let Contender { units, sides, field, .. } = *entry;
        let raced = if self.rule == GateRule::Strict { &stats.val } else { field };
        let paired = runner.ledger.paired(sides, raced, runner.metric);
        let settlement = finish.settlement(&paired, stats.stage);
        let is_won = settlement.fate == Fate::Kept;
        lineage.note_race(sides[1], units, is_won, &settlement.reason, paired.comparison());
        // Splitting a rewrite measures texts that nobody wrote, which only a large budget can afford.
        let may_split = finish.is_harmful() && (self.sizes.is_thorough || units.iter().all(|unit| !unit.is_rewrite));
        if may_split && let Some(halves) = halves(units.to_vec()) {
            return Some(halves);
        }
        lineage.settle(units, &settlement);
        if is_won {
            self.succeed(runner, stats, sides, units);
            let is_cleared = matches!(finish, Finish::Won(Harm::RuledOut) | Finish::Held(Harm::RuledOut));
            outcome.kept.extend(units.iter().map(|unit| Unit { is_cleared, ..unit.clone() }));
        } else if !matches!(finish, Finish::NoRoom | Finish::Overruled) {
            let attempt = attempt(runner, stats, sides, &settlement);
            let is_rival = !finish.is_harmful() && wins_somewhere(&paired);
            outcome.losers.push(Loser { candidate: units.to_vec(), attempt, is_rival });
        }
        None
    }

    fn succeed(&self, runner: &mut Runner, stats: &mut TaskStats<'a>, [old, new]: [&Version; 2], winner: &[Unit<'a>]) {
        let probes: Vec<Example> = winner.iter().flat_map(|unit| unit.probes.clone()).collect();
        // A winner may cure failures that it did not cite. Only a large budget can afford to run them all again.
        let is_for = |unit: &Unit, task: &Task| {
            unit.is_rewrite || unit.edits().any(|edit| edit.tasks.is_empty() || edit.tasks.contains(&task.id))
        };
        let failures = if self.sizes.is_thorough { &[] } else { self.failures };
        let mut unaffected: Vec<&Task> = failures.iter().map(|it| it.task.task()).collect();
        unaffected.retain(|task| winner.iter().all(|unit| unit.only_deletes() || !is_for(unit, task)));
        stats.update(&runner.ledger, old);
        if self.undone_by(winner).next().is_some() {
            stats.forget_old_results();
        }
        stats.succeed(&runner.ledger, new, &unaffected, &probes);
        let tasks: Vec<&Task> = stats.all().collect();
        if alike_share(runner, new, &tasks) >= 0.8 && alike_share(runner, old, &tasks) < 0.5 {
            runner.warn("a kept edit makes the outputs of different tasks alike; read it before you adopt it".into());
        }
    }
}

fn wins_somewhere(paired: &Paired) -> bool {
    paired.differences().iter().any(|it| *it > 0.0)
}

fn attempt<'a>(
    runner: &Runner,
    stats: &TaskStats<'a>,
    [old, new]: [&Version; 2],
    settlement: &Settlement,
) -> Attempt<'a> {
    let broken = stats.train().filter(|task| stats.passes(task)).filter_map(|task| {
        Some(Example {
            task,
            rollout: runner.ledger.latest(new, &task).filter(|it| it.passed() == Some(false))?.clone(),
        })
    });
    Attempt {
        diff: unified_diff(old.document.text(), new.document.text()),
        feedback: settlement.feedback.as_ref().unwrap_or(&settlement.reason).clone(),
        broken: broken.take(MOST_BROKEN_SHOWN).collect(),
    }
}

/// The share of a skill's outputs that are the most common one.
fn alike_share(runner: &Runner, version: &Version, tasks: &[&Task]) -> f64 {
    let mut counts: HashMap<(&str, &str), usize> = HashMap::new();
    for rollout in tasks.iter().filter_map(|task| runner.ledger.latest(version, task)) {
        *counts.entry((rollout.output.trim(), &rollout.trace.diff)).or_default() += 1;
    }
    let all: usize = counts.values().sum();
    counts.values().max().map_or(0.0, |most| *most as f64 / all.max(FEWEST_TO_COLLAPSE) as f64)
}
