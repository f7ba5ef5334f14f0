//! From the end of the search to the run's verdict.

use std::rc::Rc;

use similar::{ChangeTag, TextDiff};

use super::candidate::EditSet;
use super::confirm::{Confirmation, Sealed, evidence, look_closer_at_losses};
use super::lineage::Lineage;
use super::propose::account;
use super::rounds::Trainer;
use super::runner::Runner;
use super::table::{Table, commonest_share};
use super::version::Version;
use crate::eval::{Effort, Evaluator, Halt};
use crate::record::{Changes, Conclusion, Memory, Method, Policy, Removal, Stop, Verdict};
use crate::stats::mean;
use crate::tasks::{Split, Splits, Task};

/// Replies have collapsed if this share of them are one and the same, where under `best` fewer than half were.
const COLLAPSED: f64 = 0.8;
/// With fewer replies than this, their being alike means nothing.
const FEWEST_TO_COLLAPSE: usize = 6;

pub struct Ending<'a> {
    pub evaluator: &'a Evaluator,
    pub stop: Stop,
    pub best: &'a Version,
    pub policy: &'a Policy,
    pub splits: &'a Splits,
    pub memory: &'a Memory,
}

impl Ending<'_> {
    pub async fn conclude(
        self,
        trainer: &mut impl Trainer,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        sealed: Sealed<'_>,
    ) -> Result<Conclusion, Halt> {
        let sides = [self.best, lineage.leader()];
        let has_kept = !lineage.kept().is_empty();
        let has_winner = (has_kept || self.memory.inherits_winner) && sides[0].document != sides[1].document;
        let changes = if has_kept { Some(self.changes(lineage).await?) } else { None };
        let confirmed = match &self.memory.inherited_evidence {
            _ if !has_winner => Ok(Confirmation::default()),
            Some(earlier) if !has_kept => Ok(Confirmation {
                evidence: Some(earlier.clone()),
                ..Confirmation::unjudged("nothing new won, and these sealed tasks have already judged this proposal")
            }),
            _ => trainer.confirm(runner, lineage, sealed, self.best).await,
        };
        let mut confirmed = match confirmed {
            Err(Halt::Cap(_)) => Confirmation::unjudged("the cap was reached during the confirmation"),
            confirmed => confirmed?,
        };
        if let Some(evidence) = confirmed.evidence.as_mut().filter(|_| confirmed.doubt.is_none()) {
            look_closer_at_losses(runner, sides, self.splits, &mut evidence.repositories).await?;
        }
        if has_winner {
            let loss = confirmed.evidence.iter().flat_map(|it| &it.repositories).find(|part| part.is_loss);
            let loss = loss.map(|part| format!("it does worse in {}", part.name()));
            if let Some(doubt) = self.doubt_about_the_run(runner, sides).or(loss) {
                (confirmed.doubt, confirmed.remedy) = (Some(doubt), None);
            }
            let val = Vec::from_iter(&self.splits.val);
            confirmed.evidence =
                confirmed.evidence.or_else(|| evidence(&runner.table, Split::Val, sides, &val, self.policy.repeats));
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
            proposal: has_winner.then(|| lineage.leader().commit.clone()),
            evidence: confirmed.evidence,
            doubt: confirmed.doubt,
            train_score: self.train_score(&runner.table, lineage.start()),
            warnings: runner.warnings.clone(),
            remedy: confirmed.remedy,
            effort: self.effort(&runner.table, if has_winner { sides } else { [lineage.start(); 2] }),
            changes,
        })
    }

    /// Why no score of this run can promote, whatever it is.
    fn doubt_about_the_run(&self, runner: &Runner, sides: [&Version; 2]) -> Option<String> {
        let served_by = runner.targets().served_by;
        if self.policy.method.is_rehearsal() {
            Some("--no-stage was given".into())
        } else if served_by.len() > 1 {
            Some(format!(
                "several models answered for the target, so its scores do not compare: {}",
                served_by.join(", ")
            ))
        } else {
            self.has_collapsed(&runner.table, sides).then(|| {
                "it gives nearly every task the same reply, which may satisfy the checks without doing the job".into()
            })
        }
    }

    /// Where most tasks do expect one answer, replies that are no more alike than that have not collapsed.
    fn has_collapsed(&self, table: &Table, [best, result]: [&Version; 2]) -> bool {
        let tasks: Vec<&Task> = self.splits.all().filter(|task| table.latest(result, task).is_some()).collect();
        let expected = commonest_share(tasks.iter().map(|task| match task.should_trigger {
            Some(should) => Ok(should.to_string()),
            None => task.expect.clone().ok_or(&task.id),
        }));
        let sameness = table.sameness(result, &tasks);
        tasks.len() >= FEWEST_TO_COLLAPSE
            && sameness >= COLLAPSED
            && 1.0 - sameness < (1.0 - expected) / 2.0
            && table.sameness(best, &Vec::from_iter(self.splits.all())) < 0.5
    }

    async fn changes(&self, lineage: &Lineage<'_>) -> Result<Changes, Halt> {
        let [start, result] = [lineage.start(), lineage.leader()].map(|it| &*it.document);
        let kept = lineage.kept();
        let reason = |edit_set: &EditSet| match (&edit_set.proof, &self.policy.method) {
            (Some(proof), _) => proof.clone(),
            (None, Method::Economize { goal, .. }) => format!("the text without it clearly saved {}", goal.unit()),
            (None, Method::Reword) => "you reworded it".into(),
            (None, Method::Evolve { .. }) => "the judge preferred the text without it on every prompt".into(),
            (None, _) => "no task broke without it".into(),
        };
        let removal = |line: String| {
            let reason =
                kept.iter().rfind(|edit_set| edit_set.removed.contains(&line)).map(|edit_set| reason(edit_set));
            Removal { line, reason: reason.unwrap_or_default() }
        };
        let diff = TextDiff::from_lines(start.text(), result.text());
        let added = diff.iter_all_changes().filter(|it| it.tag() == ChangeTag::Insert && !it.value().trim().is_empty());
        let needs_account = matches!(self.policy.method, Method::Run | Method::Economize { .. });
        Ok(Changes {
            account: if needs_account {
                account(self.evaluator, self.policy, [start, result], &kept).await?
            } else {
                None
            },
            lines_added: added.count(),
            removed: lineage.owner.lost(start, result).into_iter().map(removal).collect(),
            versions: lineage.raced.len(),
        })
    }

    /// On the sealed tasks if both have run them, since no result picked those.
    fn effort(&self, table: &Table, sides: [&Version; 2]) -> Option<Effort> {
        let row = |task: &Task| sides.map(|side| table.samples(side, task).iter().map(Rc::as_ref).collect());
        Effort::of(self.splits.test.iter().map(row)).or_else(|| Effort::of(self.splits.all().map(row)))
    }

    /// From each task's first rollout, since later ones were picked by how that went.
    fn train_score(&self, table: &Table, start: &Version) -> Option<(f64, usize)> {
        let first = |task: &Task| table.scores(start, task).into_iter().flatten().next();
        let scores: Vec<f64> = self.splits.train.iter().filter(|task| task.can_be_scored()).filter_map(first).collect();
        let is_telling = !matches!(self.policy.method, Method::Shrink { .. } | Method::Reword);
        Some((mean(scores.iter().copied())?, scores.len())).filter(|_| is_telling)
    }
}
