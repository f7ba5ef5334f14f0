//! From the end of the search to the run's verdict.

use std::rc::Rc;

use super::confirm::{Confirmed, Sealed, evidence};
use super::gate::strict_doubt;
use super::lineage::Lineage;
use super::runner::Runner;
use super::{Method, Version};
use crate::eval::{Effort, Halt};
use crate::record::{Conclusion, GateRule, Memory, Policy, Stop, Verdict};
use crate::stats::mean;
use crate::tasks::{Split, Splits, Task};

pub struct Ending<'a> {
    pub stop: Stop,
    pub best: &'a Version,
    pub start: &'a Version,
    pub policy: &'a Policy,
    pub splits: &'a Splits,
    pub memory: &'a Memory,
}

impl Ending<'_> {
    pub async fn conclude(
        self,
        method: &mut impl Method,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        sealed: Sealed<'_>,
    ) -> Result<Conclusion, Halt> {
        let sides = [self.best, &lineage.incumbent];
        let val = Vec::from_iter(&self.splits.val);
        let has_winner =
            (!lineage.kept.is_empty() || self.memory.inherits_winner) && sides[0].document != sides[1].document;
        let confirmed = match &self.memory.inherited_evidence {
            _ if !has_winner => Ok(Confirmed::default()),
            // The run may have started from a skill that never raced against `best`.
            _ if self.policy.gate == GateRule::Strict => {
                strict_doubt(runner, sides, &val).await.map(|doubt| Confirmed { doubt, ..Confirmed::default() })
            }
            Some(earlier) if lineage.kept.is_empty() => Ok(Confirmed {
                evidence: Some(earlier.clone()),
                ..Confirmed::unjudged("nothing new won, and these sealed tasks have already judged this proposal")
            }),
            _ => method.confirm(runner, sealed, sides).await,
        };
        let mut confirmed = match confirmed {
            Err(Halt::Cap(_)) => Confirmed::unjudged("the cap was reached during the confirmation"),
            confirmed => confirmed?,
        };
        if has_winner && self.policy.is_rehearsal {
            confirmed.doubt = Some("--no-stage was given".into());
        }
        if has_winner && confirmed.evidence.is_none() && self.memory.exam.is_none() {
            confirmed.evidence = evidence(runner, Split::Val, sides, &val, self.policy.repeats);
        }
        let served_by = runner.targets().served_by;
        if served_by.len() > 1 {
            runner.warn(format!(
                "several models answered for the target, so scores may not compare: {}",
                served_by.join(", ")
            ));
        }
        let verdict = match self.stop {
            _ if has_winner && confirmed.doubt.is_none() => Verdict::Promoted,
            _ if has_winner => Verdict::Unconfirmed,
            Stop::NoHeadroom => Verdict::NoHeadroom,
            _ if lineage.proposed == 0 => Verdict::NothingProposed,
            _ => Verdict::NoGain,
        };
        Ok(Conclusion {
            verdict,
            stop: self.stop,
            proposal: has_winner.then(|| lineage.incumbent.commit.clone()),
            evidence: confirmed.evidence,
            doubt: confirmed.doubt,
            train_score: method.reports_train_score().then(|| self.train_score(runner)).flatten(),
            warnings: runner.warnings.clone(),
            exam: confirmed.exam,
            remedy: confirmed.remedy,
            effort: self.effort(runner, if has_winner { sides } else { [self.start; 2] }),
        })
    }

    /// On the sealed tasks if both have run them, since no result picked those.
    fn effort(&self, runner: &Runner, sides: [&Version; 2]) -> Option<Effort> {
        let row = |task: &Task| sides.map(|side| runner.ledger.samples(side, task).iter().map(Rc::as_ref).collect());
        Effort::of(self.splits.test.iter().map(row)).or_else(|| Effort::of(self.splits.all().map(row)))
    }

    /// From each task's first rollout, since later ones were picked by how that went.
    fn train_score(&self, runner: &Runner) -> Option<(f64, usize)> {
        let first =
            |task: &Task| runner.ledger.scores(self.start, task, self.policy.metric).into_iter().flatten().next();
        let scores: Vec<f64> = self.splits.train.iter().filter(|task| task.can_be_scored()).filter_map(first).collect();
        Some((mean(scores.iter().copied())?, scores.len()))
    }
}
