//! Screen: probe each edit alone on the failures it is for, and stop as soon as it is plainly good or useless.

use super::measure::Want;
use super::proposal::{Proposal, Scope};
use super::{Engine, Fate, Probes, Step, Version};
use crate::eval::stats::{mean, separation};
use crate::eval::{Halt, Metric, Rollout, Sampling};

/// With fewer sure failures than this, a narrow edit is also probed on tasks that fail now and then.
const FEW_FAILURES: usize = 4;
/// Partial credit shows progress that a pass or fail would hide.
const METRIC: Metric = Metric::Mixed;
/// Separation from the incumbent that ends the screen early, and that suffices at its end.
const PLAIN: f64 = 2.0;
const LIKELY: f64 = 1.4;
/// Rounds for which an edit that could touch any task gives way to one that says when it applies.
const PATIENCE: usize = 2;

/// The probes in all after each stage, and the most controls on one task. The first stage has no controls.
fn stages(scope: &Scope) -> (&'static [usize], usize) {
    match scope {
        // Few `val` tasks can judge it, so the screen has to.
        Scope::Narrow(_) => (&[2, 4, 8, 16], 8),
        // It has few wordings, so losing one by chance is dear, and the best of them is wanted.
        Scope::Requirement => (&[4, 8], 2),
        _ => (&[2, 4, 8], 2),
    }
}

struct Trial {
    proposal: Proposal,
    version: Version,
    /// The task of each probe to come, and the results so far.
    plan: Vec<usize>,
    results: Vec<Rollout>,
}

impl Trial {
    fn next_stage(&self) -> &[usize] {
        let end = self.stages().iter().copied().find(|end| *end > self.results.len()).unwrap_or_default();
        &self.plan[..end.min(self.plan.len())]
    }

    fn stages(&self) -> &'static [usize] {
        stages(&self.proposal.scope).0
    }

    /// A few lucky controls should not sink an edit that passes, nor a few unlucky probes one that was proposed often.
    fn deserves_more(&self) -> bool {
        let (proposal, run) = (&self.proposal, self.results.len());
        run < self.stages()[0] * proposal.votes || (proposal.is_narrow() && proposal.cures() && run <= self.stages()[1])
    }

    /// Whether it has fresh samples of the incumbent to compare with, after so many probes.
    fn is_controlled(&self, probes: usize) -> bool {
        probes > self.stages()[0] || probes == self.plan.len()
    }
}

enum Finding {
    Good,
    Useless(String),
    Unclear,
}

impl<'a> Engine<'a> {
    /// Moves the edits that hold up to the bench. All trials advance together, so that `--jobs` stay busy.
    pub(super) async fn screen(&mut self) -> Result<(), Halt> {
        let mut trials: Vec<Trial> = Vec::new();
        loop {
            self.start_trials(&mut trials)?;
            if trials.is_empty() {
                break;
            }
            let room = self.room(Step::Screen)?;
            while self.wants(&trials).len() > room {
                let unfinished = trials.pop().expect("no trial wants no rollout");
                self.rule(unfinished.proposal, Fate::SetAside, "the cap left no room to probe it");
            }
            self.advance(&mut trials).await?;
            for trial in std::mem::take(&mut trials) {
                trials.extend(self.settle_trial(trial));
            }
        }
        self.look_for_side_effects().await?;
        self.bench.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        for proposal in self.bench.split_off(self.policy.top_k.min(self.bench.len())) {
            self.rule(proposal, Fate::SetAside, "other edits did better in the screen");
        }
        Ok(())
    }

    fn start_trials(&mut self, trials: &mut Vec<Trial>) -> Result<(), Halt> {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|proposal| (!proposal.is_narrow(), std::cmp::Reverse(proposal.votes)));
        self.has_narrow_edits |= waiting.iter().any(Proposal::is_narrow);
        for proposal in waiting {
            let plan = self.plan(&proposal);
            if proposal.scope == Scope::Deletion {
                self.admit_deletion(proposal)?;
            } else if let Some(cure) =
                self.bench.iter().find(|other| other.cures() && !other.is_long_shot() && other.rivals(&proposal))
            {
                let reason = format!("edit {} fixes the same tasks", cure.number);
                self.rule(proposal, Fate::SetAside, reason);
            } else if plan.is_empty() {
                self.rule(proposal, Fate::SetAside, "its tasks pass without it");
            } else if self.must_wait(&proposal, trials) {
                self.waiting.push(proposal);
            } else if let Some(proposal) = self.commit(proposal)? {
                let version = proposal.version.clone().expect("it was just committed");
                trials.push(Trial { proposal, version, plan, results: Vec::new() });
            }
        }
        Ok(())
    }

    /// The narrowest edit that fixes a failure has the fewest side effects, so those go first.
    fn must_wait(&self, proposal: &Proposal, trials: &[Trial]) -> bool {
        let on_trial = || trials.iter().map(|trial| &trial.proposal);
        match proposal.scope {
            Scope::General => {
                let has_time = self.round.number < proposal.born + PATIENCE && !self.is_last_round();
                on_trial().any(|other| other.is_narrow() || other.paraphrases(proposal))
                    || (self.has_narrow_edits && has_time)
            }
            _ => proposal.is_narrow() && on_trial().any(|other| other.rivals(proposal)),
        }
    }

    /// A deletion goes straight to the gate, unless it undoes an edit that was just seen to work.
    fn admit_deletion(&mut self, proposal: Proposal) -> Result<(), Halt> {
        let anchor = proposal.edit.anchor.trim();
        let undone =
            self.kept.iter().find(|kept| kept.is_narrow() && kept.cures() && kept.edit.content.contains(anchor));
        match undone.map(|kept| kept.number) {
            Some(number) => {
                self.rule(proposal, Fate::SetAside, format!("it undoes edit {number}, which fixed its tasks"))
            }
            None => {
                let committed = self.commit(proposal)?;
                self.bench.extend(committed);
            }
        }
        Ok(())
    }

    fn plan(&self, proposal: &Proposal) -> Vec<usize> {
        let has_failed = |task: &usize| self.study.failing_score(*task, METRIC).is_some();
        let (mut tasks, flaky): (Vec<usize>, Vec<usize>) =
            proposal.reach.iter().copied().filter(has_failed).partition(|&task| self.study.is_failing(task));
        if proposal.is_narrow() && tasks.len() < FEW_FAILURES {
            tasks.extend(flaky);
        }
        let most = *stages(&proposal.scope).0.last().expect("there is a stage");
        let most = if self.ledger.is_steady() { most.min(tasks.len()) } else { most };
        tasks.into_iter().cycle().take(most).collect()
    }

    /// The incumbent's scores that played no part in picking a task. One that repeats itself has no others.
    fn controls(&self, task: usize) -> Vec<Option<f64>> {
        let samples = self.ledger.samples(&self.incumbent, &self.train[task]).iter();
        let unbiased = samples.filter(|sample| sample.sampling == Sampling::Fresh || self.ledger.is_steady());
        unbiased.map(|sample| sample.rollout.score(METRIC)).collect()
    }

    /// The next probes of each trial, then the controls that those past their first stage need.
    fn wants(&self, trials: &[Trial]) -> Vec<(usize, Want<'a>)> {
        let train = self.train;
        let mut wants = Vec::new();
        for trial in trials {
            let probes = &trial.next_stage()[trial.results.len()..];
            wants
                .extend(probes.iter().map(|&task| (task, Want::new(&trial.version, &train[task], Sampling::Reusable))));
        }
        let mut controls: Vec<usize> = Vec::new();
        let times = |tasks: &[usize], task: usize| tasks.iter().filter(|other| **other == task).count();
        for trial in trials.iter().filter(|trial| trial.is_controlled(trial.next_stage().len())) {
            let most = if self.ledger.is_steady() { 1 } else { stages(&trial.proposal.scope).1 };
            for &task in trial.next_stage() {
                if self.controls(task).len() + times(&controls, task) < times(trial.next_stage(), task).min(most) {
                    controls.push(task);
                }
            }
        }
        wants
            .extend(controls.into_iter().map(|task| (task, Want::new(&self.incumbent, &train[task], Sampling::Fresh))));
        wants
    }

    async fn advance(&mut self, trials: &mut [Trial]) -> Result<(), Halt> {
        let (tasks, wants): (Vec<usize>, Vec<Want>) = self.wants(trials).into_iter().unzip();
        let mut results = tasks.into_iter().zip(self.buy(Step::Screen, &wants).await?.unwrap_or_default());
        for trial in trials {
            let due = trial.next_stage().len() - trial.results.len();
            trial.results.extend(results.by_ref().take(due).map(|(_, rollout)| rollout));
        }
        results.for_each(|(task, control)| self.study.observe(task, &control));
        Ok(())
    }

    /// Gives back a trial that must go on.
    fn settle_trial(&mut self, mut trial: Trial) -> Option<Trial> {
        match self.weigh(&mut trial) {
            Finding::Unclear => return Some(trial),
            Finding::Useless(reason) => self.rule(trial.proposal, Fate::Rejected, reason),
            Finding::Good => self.bench.push(trial.proposal),
        }
        None
    }

    fn weigh(&self, trial: &mut Trial) -> Finding {
        let (run, is_over) = (trial.results.len(), trial.results.len() == trial.plan.len());
        let after: Vec<f64> = trial.results.iter().filter_map(|rollout| rollout.score(METRIC)).collect();
        if run == 0 {
            return Finding::Unclear;
        }
        if 2 * after.len() < run {
            return Finding::Useless(format!("{} of {run} probes gave no score", run - after.len()));
        }
        let fixed = trial.results.iter().filter(|rollout| rollout.passed() == Some(true)).count();
        trial.proposal.probes = Some(Probes { fixed, of: after.len() });
        let mut tasks = trial.plan[..run].to_vec();
        tasks.sort_unstable();
        tasks.dedup();
        let is_controlled = trial.is_controlled(run);
        let before: Vec<f64> = match is_controlled {
            true => tasks.iter().flat_map(|&task| self.controls(task)).flatten().collect(),
            false => tasks.iter().filter_map(|&task| self.study.failing_score(task, METRIC)).collect(),
        };
        let [low, high] = [&before, &after].map(|scores| mean(scores.iter().copied()).unwrap_or(1.0));
        trial.proposal.merit = high - low;
        let useless =
            || Finding::Useless(format!("fixed {fixed} of {} probes, no better than without it", after.len()));
        let is_spared = !is_over && trial.deserves_more();
        match separation(&before, &after) {
            _ if high <= low && !is_spared => useless(),
            _ if !is_controlled => Finding::Unclear,
            _ if high - low < self.policy.floor * (1.0 - low) && !is_spared => useless(),
            gap if gap >= if is_over { LIKELY } else { PLAIN } => Finding::Good,
            _ if is_over => useless(),
            _ => Finding::Unclear,
        }
    }
}
