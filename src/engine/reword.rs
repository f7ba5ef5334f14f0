//! `reword`: a person's wording against the one that it replaces. Theirs stands unless it does worse beyond chance.

use super::candidate::{Draft, Rewrite};
use super::confirm::{Confirmed, Sealed, veto};
use super::gate::tally;
use super::lineage::{Lineage, Settlement};
use super::runner::Runner;
use super::{Method, Version};
use crate::eval::Halt;
use crate::record::{Fate, Rewording, Source, Step, Stop};
use crate::skill::{Edit, Op};
use crate::stats::SIGNIFICANT;
use crate::tasks::Task;

const RATIONALE: &str = "Reworded by hand.";

pub struct Reword<'a> {
    pub rewording: &'a Rewording,
    /// All that are not sealed.
    pub tasks: Vec<&'a Task>,
    pub repeats: usize,
    /// Whether there is a gain over `best` to confirm, and sealed tasks to confirm it on.
    pub can_confirm: bool,
    pub is_kept: bool,
}

impl Reword<'_> {
    fn draft(&self) -> Draft {
        let rationale = RATIONALE.to_owned();
        match self.rewording.clone() {
            Rewording::Passage { old, new } => Draft {
                edits: vec![Edit { op: Op::Replace, anchor: old, content: new, rationale, ..Edit::default() }],
                rewrite: None,
            },
            Rewording::Text(body) => {
                Draft { edits: Vec::new(), rewrite: Some(Rewrite { body, dropped: rationale.clone(), rationale }) }
            }
        }
    }
}

impl Method for Reword<'_> {
    fn reserve(&self, runner: &Runner, sealed: &Sealed, total: usize) -> usize {
        if self.can_confirm { sealed.reserve(total, |task| runner.calls_on_every_target(task), false) } else { 0 }
    }

    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt> {
        let mut candidate = lineage.admit(vec![self.draft()], Source::Reflection)?.candidates.pop().unwrap_or_default();
        let Some(reworded) = lineage.merge(&mut candidate)? else { return Ok(Some(Stop::Converged)) };
        let earlier = lineage.incumbent.clone();
        let sides = [&earlier, &reworded];
        // A quarter of the room stays for retries, and for a second look at `must_pass` tasks.
        self.tasks.truncate((runner.room()? * 3 / 4 / (2 * self.repeats)).max(1));
        runner.announce(Step::Gate);
        runner.run(Step::Gate, runner.missing(&sides, &self.tasks, self.repeats)).await?;
        sides.iter().try_for_each(|side| runner.ensure_measured(side, &self.tasks))?;

        let paired = runner.ledger.paired(sides, &self.tasks, runner.metric);
        let [_, chance_of_loss] = paired.p_values();
        let objection = match chance_of_loss <= SIGNIFICANT || paired.fails_more_calls() {
            true => Some("worse than the earlier wording".to_owned()),
            false => veto(runner, Step::Gate, sides, &self.tasks).await?,
        };
        self.is_kept = objection.is_none();
        let reason = objection.unwrap_or("not clearly worse than the earlier wording".into()) + &tally(&paired);
        lineage.note_race(&reworded, &candidate, self.is_kept, &reason, paired.comparison());
        lineage.settle(&candidate, &Settlement::new(if self.is_kept { Fate::Kept } else { Fate::Rejected }, reason));
        Ok(Some(Stop::Converged))
    }

    fn reports_train_score(&self) -> bool {
        false
    }

    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        sealed: Sealed<'_>,
        sides: [&Version; 2],
    ) -> Result<Confirmed, Halt> {
        if !self.is_kept {
            Ok(Confirmed::unjudged("your wording was not kept, so this is the earlier proposal"))
        } else if self.can_confirm {
            sealed.confirm_gain(runner, sides).await
        } else {
            Ok(Confirmed::unjudged("your wording was measured against the earlier one, which confirms no gain"))
        }
    }
}
