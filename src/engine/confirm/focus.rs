//! What a confirmation is about: the whole score, or some rules that were named before any sealed task ran.
//!
//! One mended rule of twenty hardly moves the mean, and the noise of the other nineteen would hide it.

use crate::engine::objective::LIKELY;
use crate::engine::runner::Runner;
use crate::engine::table::Table;
use crate::engine::version::Version;
use crate::eval::{Halt, Metric, Rollout, Tally};
use crate::record::{RuleChange, Step};
use crate::stats::{ExactTest, Paired, SIGNIFICANT, mean, separation, significant};
use crate::tasks::{Task, rules_of};

/// One of the things that a rollout is graded on.
#[derive(Clone, PartialEq)]
enum Part {
    OwnChecks,
    Rule(String),
}

impl Part {
    /// None where it did not apply.
    fn score(&self, rollout: &Rollout, metric: Metric) -> Option<f64> {
        match self {
            Self::OwnChecks => rollout.grade()?.without_rules().map(|own| own.score(metric)),
            Self::Rule(id) => rollout.obeyed(id).map(f64::from),
        }
    }
}

/// With nothing named, it is the whole score.
#[derive(Default)]
pub struct Focus {
    named: Vec<Part>,
    others: Vec<Part>,
}

impl Focus {
    /// Names the parts in which the result seems to have gained on the open tasks: those with a likely lead that is at least
    /// half of the largest. A part that leads by luck only dilutes the test, which is on other tasks.
    pub async fn choose(runner: &mut Runner<'_>, sides: [&Version; 2], open: &[&Task]) -> Result<Self, Halt> {
        let rules = rules_of(open.iter().copied());
        // A run that began from an earlier proposal, or from the owner's changes, has never run `best`.
        if !rules.is_empty() && open.iter().all(|task| runner.table.latest(sides[0], task).is_none()) {
            let done = open.iter().copied().filter(|task| runner.table.latest(sides[1], task).is_some());
            let done: Vec<&Task> = done.take(runner.sizes()?.wave).collect();
            runner.fill(Step::RollOut, &sides[..1], &done, 1).await?;
        }
        let table = &runner.table;
        let lead = |part: &Part| {
            let [before, after] = sides.map(|side| {
                let rollouts = open.iter().flat_map(|task| table.samples(side, task));
                Vec::from_iter(rollouts.filter_map(|it| part.score(it, table.metric)))
            });
            separation(&before, &after)
        };
        let parts: Vec<Part> = rules.iter().map(|it| Part::Rule(it.id.clone())).chain([Part::OwnChecks]).collect();
        let bar = parts.iter().map(|part| lead(part) / 2.0).fold(LIKELY, f64::max);
        let (named, others): (Vec<Part>, Vec<Part>) = parts.into_iter().partition(|part| lead(part) >= bar);
        Ok(if named.iter().all(|part| *part == Part::OwnChecks) { Self::default() } else { Self { named, others } })
    }

    pub fn is_whole_score(&self) -> bool {
        self.named.is_empty()
    }

    /// What the result gained in the named parts, on the open tasks. None for the whole score.
    pub fn gain(&self, table: &Table, sides: [&Version; 2], open: &[&Task]) -> Option<f64> {
        let [before, after] = sides.map(|side| {
            let rollouts = open.iter().flat_map(|task| table.samples(side, task));
            mean(rollouts.filter_map(|it| mean(self.named.iter().filter_map(|part| part.score(it, table.metric)))))
        });
        Some(after? - before?)
    }

    /// The scores that the test is on.
    pub fn paired(&self, table: &Table, sides: [&Version; 2], tasks: &[&Task]) -> Paired {
        if self.is_whole_score() { table.paired(sides, tasks) } else { paired(&self.named, table, sides, tasks) }
    }

    /// What the result does clearly worse, of all that was not named.
    pub fn loss(&self, table: &Table, sides: [&Version; 2], tasks: &[&Task]) -> Option<String> {
        let test = |parts: &[Part]| ExactTest::of_loss(&paired(parts, table, sides, tasks));
        let rules: Vec<Part> =
            self.named.iter().chain(&self.others).filter(|it| **it != Part::OwnChecks).cloned().collect();
        let losses = significant(&Vec::from_iter(rules.chunks(1).map(test)), SIGNIFICANT);
        match rules.iter().zip(losses).find(|(_, is_loss)| *is_loss) {
            _ if self.is_whole_score() => None,
            _ if test(&[Part::OwnChecks]).p_value <= SIGNIFICANT => {
                Some("it does worse on the tasks' own checks".into())
            }
            Some((Part::Rule(id), _)) => Some(format!("it breaks the rule {id} more often")),
            _ => (test(&self.others).p_value <= SIGNIFICANT).then(|| "it breaks the other rules more often".into()),
        }
    }

    pub fn changes(&self, table: &Table, sides: [&Version; 2], tasks: &[&Task]) -> Vec<RuleChange> {
        let change = |part: &Part| {
            let Part::Rule(id) = part else { return None };
            let tally =
                |side| Tally::of(id, tasks.iter().flat_map(|task| table.samples(side, task)).map(AsRef::as_ref));
            Some(RuleChange { id: id.clone(), before: tally(sides[0]), after: tally(sides[1]) })
        };
        self.named.iter().filter_map(change).collect()
    }
}

/// A rollout to which none of the parts applied has no score, so avoiding a rule's occasion gains nothing.
fn paired(parts: &[Part], table: &Table, sides: [&Version; 2], tasks: &[&Task]) -> Paired {
    let score = |rollout: &Rollout| mean(parts.iter().filter_map(|part| part.score(rollout, table.metric)));
    table.paired_by(sides, tasks, score).with_failed_calls_of(&table.paired(sides, tasks))
}
