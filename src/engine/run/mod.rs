//! `run`: training on failed tasks, for a higher score.

mod roll_out;
mod screen;

use super::candidate::{Candidate, Draft, Unit, proposals};
use super::exam::Learner;
use super::gate::{Bar, Gate, GateResult, Loser};
use super::lineage::{Lineage, Settlement};
use super::propose::{Attempt, Briefing, Epoch, Occasion, Proposer};
use super::runner::Runner;
use super::sizes::{Sizes, WAVE};
use super::task_stats::{Example, TaskStats, TrainTask};
use super::{Method, Version};
use crate::eval::{Halt, Role};
use crate::record::{Fate, GateRule, Memory, Policy, Source, Step, Stop};
use crate::skill::Edit;
use crate::tasks::Task;
use roll_out::{due, roll_out};
use screen::Screen;

const MOST_RIVALS: usize = 3;
const MOST_ALTERNATIVES: usize = 2;
/// Rounds without a winner after which the optimizer is told to change course.
const DISCOURAGING: usize = 2;
/// A tidy text may be this much longer, for the headings that group its rules.
const TIDY_GROWTH: f64 = 1.1;

pub struct Run<'a> {
    policy: &'a Policy,
    proposer: Proposer<'a>,
    stats: TaskStats<'a>,
    role: Role,
    advice: String,
    /// The incumbent when the epoch began.
    epoch: Option<Version>,
    kept: Vec<Unit<'a>>,
    /// Candidates that lost and won on some tasks, the latest last, and the latest round's other losers.
    rivals: Vec<Loser<'a>>,
    attempts: Vec<Attempt<'a>>,
    /// Rounds in a row that kept nothing, and those in which there was nothing to measure.
    idle: usize,
    empty: usize,
    /// Whether the last answer left many failures aside. It is then no use to gather a large batch.
    is_sated: bool,
}

impl<'a> Run<'a> {
    pub fn new(policy: &'a Policy, proposer: Proposer<'a>, stats: TaskStats<'a>, memory: &Memory) -> Self {
        let role = Role::Optimizer;
        let advice = memory.advice.clone();
        Self {
            policy,
            proposer,
            stats,
            role,
            advice,
            epoch: None,
            kept: Vec::new(),
            rivals: Vec::new(),
            attempts: Vec::new(),
            idle: 0,
            empty: 0,
            is_sated: false,
        }
    }

    fn sizes(&self, runner: &Runner) -> Result<Sizes, Halt> {
        let sizes = Sizes::new(runner.whole_room()?, self.stats.val.len(), self.policy);
        Ok(Sizes { failures: if self.is_sated { WAVE } else { sizes.failures }, ..sizes })
    }

    /// A rewrite that was the last thing kept is of one piece already, and the strict rule keeps nothing that only ties.
    fn wants_tidying(&self) -> bool {
        self.policy.gate == GateRule::Confirm
            && self.kept.last().is_some_and(|unit| !unit.is_rewrite)
            && !self.proposer.is_simple()
    }

    /// Calls for the request, a short race and a wave that looks for harm.
    fn tidying_reserve(&self, total: usize) -> usize {
        if self.wants_tidying() { (total / 30).min(1 + 3 * WAVE) } else { 0 }
    }

    /// After an epoch comes the slow update: the optimizer sees both skills, and the tasks that have run under each.
    fn occasion(&mut self, runner: &Runner, incumbent: &Version) -> Occasion<'a> {
        let earlier = self.epoch.get_or_insert_with(|| incumbent.clone());
        let ends_epoch = runner.round > 1 && (runner.round - 1).is_multiple_of(self.policy.epoch);
        if ends_epoch && self.role == Role::Optimizer && !self.proposer.is_simple() {
            let earlier = std::mem::replace(earlier, incumbent.clone());
            let both = |task: TrainTask<'a>| {
                let then = Example { task, rollout: runner.ledger.latest(&earlier, &task)?.clone() };
                Some([then, self.stats.current(task)?])
            };
            let tasks = self.stats.train().filter_map(both).collect();
            Occasion::Epoch(Epoch { earlier: (*earlier.document).clone(), tasks })
        } else if self.idle >= DISCOURAGING || self.role == Role::Oracle {
            Occasion::Stuck(self.idle)
        } else {
            Occasion::Failures
        }
    }

    /// Returns the candidates, and leaves in `failures` those that the optimizer read.
    async fn diagnose(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        failures: &mut Vec<Example<'a>>,
        sizes: Sizes,
    ) -> Result<Vec<Candidate<'a>>, Halt> {
        let occasion = self.occasion(runner, &lineage.incumbent);
        let source = match occasion {
            _ if self.role == Role::Oracle => Source::Oracle,
            Occasion::Epoch(_) => Source::SlowUpdate,
            _ => Source::Reflection,
        };
        let rivals = self.rivals.iter().map(|rival| rival.attempt.clone());
        let mut briefing = Briefing {
            occasion,
            failures: std::mem::take(failures),
            results: self.stats.train().filter_map(|task| self.stats.current(task)).collect(),
            attempts: rivals.chain(std::mem::take(&mut self.attempts)).collect(),
            advice: self.advice.clone(),
            // Each takes a race of its own, and the first candidate must still have room for a whole one.
            alternatives: (runner.room()? / (2 * sizes.long_race))
                .saturating_sub(usize::from(sizes.long_race == 2 * WAVE))
                .min(MOST_ALTERNATIVES),
        };
        let answer = self.proposer.ask(runner, lineage, self.role, &mut briefing, lineage.round.learning_rate).await?;
        *failures = briefing.failures;
        failures.iter().for_each(|failure| self.stats.note_read(&failure.task));
        let is_for = |draft: &Draft, task: &Task| {
            draft.rewrite.is_some() || draft.edits.iter().any(|edit| edit.tasks.contains(&task.id))
        };
        let answered = failures.iter().filter(|it| answer.drafts.iter().any(|draft| is_for(draft, &it.task))).count();
        self.is_sated = 4 * answered < 3 * failures.len();
        self.advice = answer.advice.clone().unwrap_or(briefing.advice);
        lineage.round.advice = answer.advice;
        lineage.round.diagnosis = answer.diagnosis;
        self.proposer.admit(lineage, answer.drafts, source)
    }

    /// Returns whether anything was kept.
    async fn gate(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        candidates: Vec<Candidate<'a>>,
        failures: &[Example<'a>],
        bar: impl Fn(&[Unit]) -> Bar,
    ) -> Result<bool, Halt> {
        let gate = Gate { rule: self.policy.gate, sizes: self.sizes(runner)?, earlier: &self.kept, failures };
        let GateResult { kept, losers } = gate.choose(runner, lineage, &mut self.stats, candidates, bar).await?;
        let (rivals, others): (Vec<Loser>, Vec<Loser>) = losers.into_iter().partition(|loser| loser.is_rival);
        self.attempts.extend(others.into_iter().map(|loser| loser.attempt));
        self.rivals.extend(rivals);
        self.rivals.drain(..self.rivals.len().saturating_sub(MOST_RIVALS));
        let has_won = !kept.is_empty();
        self.kept.extend(kept);
        Ok(has_won)
    }

    /// Tries the edits of each rival on top of the incumbent. Only the optimizer can join two rewrites.
    async fn join_rivals(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<bool, Halt> {
        let is_joinable = |rival: &mut Loser| rival.candidate.iter().all(|unit| !unit.is_rewrite);
        let mut drafts = Vec::new();
        for rival in self.rivals.extract_if(.., is_joinable) {
            let is_open = |edit: &Edit| {
                edit.apply(&lineage.incumbent.document).is_ok()
                    && lineage.rejected.iter().all(|it| it.edit.identity() != edit.identity())
            };
            let edits = proposals(&rival.candidate).flat_map(|it| it.patch.script.clone()).filter(is_open).collect();
            drafts.push(Draft { edits, rewrite: None });
        }
        let candidates = lineage.admit(drafts, Source::Reflection)?.candidates;
        self.gate(runner, lineage, candidates, &[], |_| Bar::Rise).await
    }

    /// Whether the outputs are the same under every skill tried, and under none.
    async fn ignores_skill(&self, runner: &mut Runner<'_>, incumbent: &Version) -> Result<bool, Halt> {
        let seen: Vec<&Task> =
            self.stats.all().filter(|task| !self.stats.results(task).is_empty()).take(WAVE).collect();
        let is_flat = runner.ledger.is_flat()
            && runner.fill(Step::RollOut, &[&incumbent.blank()], &seen, 1).await?
            && runner.ledger.is_flat();
        if is_flat {
            runner.warn("the target gives the same outputs with every skill and with none; check that it reads its system message".into());
        }
        Ok(is_flat)
    }

    /// After a round that kept nothing: goes on, joins the rivals, turns to the oracle, or stops.
    async fn persist(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        has_failures: bool,
    ) -> Result<Option<Stop>, Halt> {
        self.idle += 1;
        let is_flat = self.ignores_skill(runner, &lineage.incumbent).await?;
        let is_stuck = !has_failures || is_flat || self.idle >= self.policy.stall || self.empty > DISCOURAGING;
        if !is_stuck {
            return Ok(None);
        } else if self.join_rivals(runner, lineage).await? {
            self.idle = 0;
            return Ok(None);
        } else if self.role == Role::Optimizer && self.proposer.has_oracle() {
            self.role = Role::Oracle;
            self.stats.reopen();
            return Ok(None);
        }
        Ok(Some(if is_flat { Stop::FlatSignal } else { Stop::Converged }))
    }
}

impl<'a> Learner<'a> for Run<'a> {
    fn stats(&mut self) -> &mut TaskStats<'a> {
        &mut self.stats
    }

    fn begin_lesson(&mut self) {
        // An oracle that was asked only after the last exam could have nothing confirmed.
        if !self.proposer.has_oracle() {
            self.idle = 0;
        }
        self.empty = 0;
    }

    async fn has_work(&mut self, runner: &mut Runner<'_>, lineage: &Lineage<'_>) -> Result<bool, Halt> {
        let sizes = self.sizes(runner)?;
        Ok(!roll_out(runner, &mut self.stats, &lineage.incumbent, sizes).await?.is_empty())
    }
}

impl Method for Run<'_> {
    fn reserve(&self, runner: &Runner, sealed: &super::Sealed, total: usize) -> usize {
        let to_confirm = sealed.reserve(total, |task| runner.calls_on_every_target(task), runner.ledger.is_steady());
        (if self.policy.gate == GateRule::Strict { 0 } else { to_confirm }) + self.tidying_reserve(total)
    }

    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt> {
        let sizes = self.sizes(runner)?;
        runner.ensure_room(sizes.gate + WAVE / 2)?;
        let mut failures = roll_out(runner, &mut self.stats, &lineage.incumbent, sizes).await?;
        if failures.is_empty() {
            let has_all_run = due(&self.stats, runner.ledger.is_steady(), true).is_empty();
            let has_failed =
                self.stats.train().any(|task| self.stats.results(&task).iter().any(|it| self.stats.falls_short(it)));
            return match (has_all_run, has_failed || lineage.proposed > 0) {
                (false, _) => Ok(Some(Stop::Cap(runner.allowance()?.cap))),
                (true, false) => Ok(Some(Stop::NoHeadroom)),
                (true, true) => self.persist(runner, lineage, false).await,
            };
        }
        let candidates = self.diagnose(runner, lineage, &mut failures, sizes).await?;
        self.empty = if candidates.is_empty() { self.empty + 1 } else { 0 };
        let screen = Screen { failures: &failures, sizes, floor: self.policy.floor, top_k: self.policy.top_k };
        let screened = screen.run(runner, lineage, &mut self.stats, candidates).await?;

        // A rewrite changes more than its probes can speak for.
        let bar = |units: &[Unit]| if units.iter().any(|unit| unit.is_rewrite) { Bar::Rise } else { Bar::NoHarm };
        let mut has_won = self.gate(runner, lineage, screened.candidates, &failures, bar).await?;
        for deletion in screened.deletions {
            has_won |= self.gate(runner, lineage, vec![vec![deletion]], &failures, bar).await?;
        }
        let stop = if has_won {
            self.idle = 0;
            self.role = Role::Optimizer;
            None
        } else {
            self.persist(runner, lineage, true).await?
        };
        lineage.round.pending = self.rivals.iter().map(|rival| proposals(&rival.candidate).count()).sum();
        Ok(stop)
    }

    async fn finish(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<(), Halt> {
        runner.reserve = runner.reserve.saturating_sub(self.tidying_reserve(runner.allowance()?.total));
        if !self.wants_tidying() {
            return Ok(());
        }
        let sizes = self.sizes(runner)?;
        runner.ensure_room(sizes.short_race)?;
        let start = (*self.kept[0].proposals[0].patch.before).clone();
        let mut briefing = Briefing { occasion: Occasion::Tidy(start), ..Briefing::default() };
        lineage.round.learning_rate = self.policy.learning_rate;
        let answer =
            self.proposer.ask(runner, lineage, Role::Optimizer, &mut briefing, self.policy.learning_rate).await?;
        let takes_out =
            |draft: &Draft| draft.rewrite.is_some() || draft.edits.iter().any(|it| !it.removed().is_empty());
        let Some(mut draft) = answer.drafts.into_iter().rfind(takes_out) else { return Ok(()) };
        // Taking text out is what was asked for, so it needs no other reason.
        draft.rewrite.iter_mut().for_each(|rewrite| rewrite.dropped = "tidying".into());
        let mut candidates = lineage.admit(vec![draft], Source::Shrink)?.candidates;
        let longest = (lineage.incumbent.document.text().len() as f64 * TIDY_GROWTH) as usize;
        for candidate in &mut candidates {
            if lineage.try_merge(candidate)?.is_some_and(|tidied| tidied.document.text().len() > longest) {
                lineage.settle(
                    &std::mem::take(candidate),
                    &Settlement::new(Fate::SetAside, "a tidying may not make the skill longer"),
                );
            }
        }
        self.gate(runner, lineage, candidates, &[], |_| Bar::NoHarm).await.map(drop)
    }
}
