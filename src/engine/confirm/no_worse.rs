//! Confirming that a result is no worse: that it is within a margin of `best`.

use super::{CUT_SHORT, Confirmed, MOST_REPEATS, NO_ROOM, Sealed, veto};
use crate::engine::Version;
use crate::engine::resample::sample;
use crate::engine::runner::Runner;
use crate::eval::Halt;
use crate::record::{Evidence, Remedy, Step};
use crate::stats::{Claim, Paired, Test, TestResult, margin_to_settle, narrowest_margin};
use crate::tasks::{Split, Task};

pub(super) const MOST_TASKS: usize = 200;
/// The repeats of each look, and its share of the threshold. Ruling out a small loss takes many more than showing a large gain.
const LOOKS: [(usize, f64); 2] = [(4, 0.2), (20, 0.8)];

impl Sealed<'_> {
    pub(super) fn needed_for(&self, margin: f64) -> usize {
        Test { claim: Claim::NoWorse { margin }, threshold: self.threshold }.fewest_tasks()
    }

    /// Says so if there are too few tasks to rule out a loss of the margin, and which loss they can rule out.
    pub fn margin_shortfall(&self, margin: f64) -> Option<String> {
        let have = self.distinct;
        let needed = self.needed_for(margin);
        let points = 100.0 * margin;
        let wider = narrowest_margin(have, self.threshold)
            .map_or("add tasks".into(), |it| format!("they can rule out {it}, which --margin {it} accepts"));
        (have < needed).then(|| {
            format!(
                "it takes {needed} sealed tasks to rule out a loss of {points:.0} points, and there are {have}; {wider}"
            )
        })
    }

    /// The calls to set aside, up to `most`.
    pub fn reserve_for_no_worse(&self, most: usize, calls_for: impl Fn(&Task) -> usize, margin: f64) -> usize {
        let repeats = if self.tasks.len() < self.needed_for(margin) { 1 } else { MOST_REPEATS };
        most.min((self.calls_a_pair(calls_for) * (self.tasks.len() * repeats) as f64) as usize)
    }

    /// Why some results do not show that the loss is within a margin.
    pub(super) fn doubt_about_loss(&self, paired: &Paired, test: Test, margin: f64, tasks: usize) -> Option<String> {
        match test.decide(paired) {
            TestResult::FailsMoreCalls => Some("more rollouts gave no score with it".into()),
            _ if tasks < self.needed_for(margin) => self.margin_shortfall(margin).or(Some(NO_ROOM.into())),
            TestResult::Accept => None,
            _ => Some(format!("a loss of {:.0} points is not ruled out", 100.0 * margin)),
        }
    }

    pub async fn confirm_no_worse(
        self,
        runner: &mut Runner<'_>,
        sides: [&Version; 2],
        margin: f64,
    ) -> Result<Confirmed, Halt> {
        let pairs = runner.room()? / 2;
        let tasks = &self.tasks[..self.distinct.min(MOST_TASKS).min(pairs)];
        let needed = self.needed_for(margin);
        let mut scores = vec![[Vec::new(), Vec::new()]; tasks.len()];
        let mut confirmed = Confirmed::unjudged("no sealed task could be run");
        for (repeats, share) in LOOKS.into_iter().filter(|_| !tasks.is_empty()) {
            let repeats = if tasks.len() < needed { 1 } else { repeats.min(pairs / tasks.len()) };
            for nth in scores[0][0].len()..repeats {
                for (side, version) in sides.into_iter().enumerate() {
                    match sample(runner, Step::Confirm, version, tasks, nth).await {
                        Ok(row) => scores.iter_mut().zip(row).for_each(|(own, score)| own[side].push(score)),
                        Err(Halt::Cap(_)) => return Ok(Confirmed { doubt: Some(CUT_SHORT.into()), ..confirmed }),
                        Err(error) => return Err(error),
                    }
                }
            }
            let mut paired = Paired::default();
            scores.iter().for_each(|[before, after]| paired.add(before, after));
            let test = Test { claim: Claim::NoWorse { margin }, threshold: self.threshold * share };
            let (doubt, remedy) = match self.doubt_about_loss(&paired, test, margin, tasks.len()) {
                None => (veto(runner, Step::Confirm, sides, tasks).await?, None),
                doubt => (doubt, margin_to_settle(&paired, self.next_threshold * LOOKS[1].1).map(Remedy::Margin)),
            };
            let evidence = paired.comparison().map(|comparison| Evidence {
                p_value: Some(test.p_value(&paired)),
                threshold: Some(test.threshold),
                repeats,
                margin: Some(margin),
                ..Evidence::new(Split::Test, comparison)
            });
            confirmed = Confirmed { evidence, doubt, remedy, ..Confirmed::default() };
            if confirmed.doubt.is_none() {
                break;
            }
        }
        Ok(confirmed)
    }
}
