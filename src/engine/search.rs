//! The search: one loop for `run`, `sleep`, `shrink`, `triggers`, `reword` and `--goal`. They differ only in their
//! objective and their source of candidates.

use std::ops::ControlFlow;

use super::confirm::{Confirmation, Sealed, strict_doubt};
use super::contest::Contest;
use super::lineage::Lineage;
use super::objective::{CLEAR, Objective, z_score};
use super::rounds::Trainer;
use super::runner::Runner;
use super::screen::screen;
use super::source::{CandidateSource, Offer};
use super::table::Table;
use super::tasks::OpenTasks;
use super::version::Version;
use crate::eval::Halt;
use crate::record::{GateRule, Method, Policy, Stop};

pub struct Search<'a> {
    pub policy: &'a Policy,
    pub objective: Objective,
    pub source: CandidateSource<'a>,
    pub tasks: OpenTasks<'a>,
    /// Whether the run starts from an earlier run's proposal, and not from `best`.
    pub starts_unconfirmed: bool,
}

impl Trainer for Search<'_> {
    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt> {
        // The source rolls out, asks the optimizer and vets, as far as it needs to.
        let Offer { failures, heats } = match self.source.offer(runner, lineage, &mut self.tasks).await? {
            ControlFlow::Continue(offer) => offer,
            ControlFlow::Break(stop) => return Ok(Some(stop)),
        };
        let mut screened = Vec::new();
        for heat in heats {
            screened.push(screen(runner, lineage, self.policy, &failures, heat).await?);
        }
        let contest =
            Contest { objective: self.objective, gate: self.policy.gate, tasks: &self.tasks, failures: &failures };
        let mut outcomes = Vec::new();
        let ended = contest.run(runner, lineage, screened, &mut outcomes).await;
        self.reinstate_earlier_leader(&runner.table, lineage);
        self.source.record(lineage, &outcomes);
        ended?;
        self.source.learn(runner, lineage, &mut self.tasks, outcomes).await
    }

    fn reserve(&self, runner: &Runner, lineage: &Lineage, sealed: &Sealed) -> Result<usize, Halt> {
        let total = runner.allowance()?.total;
        let needs_confirmation =
            self.policy.gate == GateRule::Confirm && (self.objective != Objective::Wording || self.starts_unconfirmed);
        let calls_for = |task: &_| runner.calls_on_every_target(task);
        let gain = lineage.gain(&runner.table, &self.tasks.all());
        Ok(if needs_confirmation { sealed.reserve(total, gain, calls_for, runner.table.is_steady()) } else { 0 })
    }

    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        sealed: Sealed<'_>,
        best: &Version,
    ) -> Result<Confirmation, Halt> {
        let sides = [best, lineage.leader()];
        let [before, after] = sides.map(|side| side.document.text());
        let only_cuts = || after.lines().all(|line| before.lines().any(|own| own == line));
        let doubt = match self.policy.method {
            // The run may have started from a text that never raced against `best`.
            _ if self.policy.gate == GateRule::Strict => {
                let doubt = strict_doubt(runner, sides, &self.tasks.val).await?;
                return Ok(Confirmation { doubt, ..Confirmation::default() });
            }
            Method::Reword if lineage.kept().is_empty() => "your wording was not kept, so this is the earlier proposal",
            Method::Reword if !self.starts_unconfirmed => {
                "your wording was measured against the earlier one, which confirms no gain"
            }
            Method::Shrink { .. } if after.len() >= before.len() => "it is no smaller than best",
            // "No worse" would let through any edit that the run started with.
            Method::Shrink { .. } if self.starts_unconfirmed && !only_cuts() => {
                "it holds edits that are not on best, which only `run` can confirm"
            }
            _ => {
                let open = self.tasks.all();
                return sealed.confirm(runner, sides, &open, lineage.gain(&runner.table, &open)).await;
            }
        };
        Ok(Confirmation::unjudged(doubt))
    }
}

impl Search<'_> {
    /// A short race can crown the wrong version. Later rollouts correct that: the lead goes back to an earlier leader
    /// as soon as the table has it clearly ahead.
    fn reinstate_earlier_leader(&self, table: &Table, lineage: &mut Lineage) {
        if self.objective != Objective::Score || self.policy.gate == GateRule::Strict {
            return;
        }
        let tasks = self.tasks.all();
        let lead_of =
            |version: &Version| z_score(&self.objective.gains(table, [lineage.leader(), version], &tasks), 0.0);
        let leads = lineage.leaders.iter().map(|leader| lead_of(&leader.version)).enumerate();
        if let Some((place, _)) = leads.filter(|(_, lead)| *lead >= CLEAR).max_by(|a, b| a.1.total_cmp(&b.1)) {
            lineage.reinstate(place, "it led for a time, until an earlier version proved clearly better");
        }
    }
}
