//! The last part of the screen: an edit that could touch any task is run on tasks that reliably pass.
//!
//! Harm shows there in far fewer calls than in a race, where most of the noise comes from flaky tasks.
//! The result decides only how soon and how hard the gate tests the edit.

use super::measure::Want;
use super::proposal::{Proposal, Scope};
use super::{Engine, Step};
use crate::eval::{Halt, Sampling};

const SENTINELS: usize = 8;
/// A sentinel must be this likely to pass, and the incumbent runs it again while it is under `PROVEN`.
const CREDIBLE: f64 = 0.75;
const PROVEN: f64 = 0.87;
const MOST_WAVES: usize = 4;
/// The share of passes that survive the harm that is looked for.
const HARM: f64 = 0.85;
/// Log-odds of harm that end the test, and those with which a suspect starts again.
const CLEAR: f64 = 1.5;
const ONCE_SUSPECT: f64 = 0.5;

struct Watch {
    /// The edit's place on the bench.
    at: usize,
    results: Vec<(usize, bool)>,
    /// Log-odds that it does harm.
    suspicion: f64,
}

impl Watch {
    /// A suspect that is proposed again gets another chance.
    fn begin(at: usize, proposal: &Proposal) -> Option<Self> {
        let suspicion = match proposal.scope {
            Scope::General if proposal.cures() => 0.0,
            Scope::Suspect { votes } if proposal.votes > votes => ONCE_SUSPECT,
            _ => return None,
        };
        Some(Self { at, results: Vec::new(), suspicion })
    }
}

impl Engine<'_> {
    pub(super) async fn look_for_side_effects(&mut self) -> Result<(), Halt> {
        let mut watches: Vec<Watch> =
            self.bench.iter().enumerate().filter_map(|(at, it)| Watch::begin(at, it)).collect();
        if watches.is_empty() {
            return Ok(());
        }
        for _ in 0..if self.ledger.is_steady() { 0 } else { 2 } {
            let mut unproven = self.sentinels(&[]);
            unproven.retain(|&task| self.study.reliability(task) < PROVEN);
            self.run_train(Step::Screen, &unproven, Sampling::Reusable).await?;
        }
        for wave in 1..=MOST_WAVES {
            self.watch(&mut watches).await?;
            let is_over = |watch: &mut Watch| watch.suspicion.abs() >= CLEAR || wave == MOST_WAVES;
            for watch in watches.extract_if(.., is_over).filter(|watch| !watch.results.is_empty()) {
                let proposal = &mut self.bench[watch.at];
                if watch.suspicion < 0.0 {
                    proposal.scope = Scope::Contained;
                    watch.results.into_iter().for_each(|(task, passed)| self.study.witness(task, passed));
                } else {
                    proposal.scope = Scope::Suspect { votes: proposal.votes };
                }
            }
        }
        Ok(())
    }

    /// Runs each edit on the sentinels once, if there is room.
    async fn watch(&mut self, watches: &mut [Watch]) -> Result<(), Halt> {
        let (train, mut probes, mut wants) = (self.train, Vec::new(), Vec::new());
        for (place, watch) in watches.iter().enumerate() {
            let version = self.bench[watch.at].version.as_ref().expect("a screened edit has a commit");
            let spent: Vec<usize> =
                watch.results.iter().map(|(task, _)| *task).filter(|_| self.ledger.is_steady()).collect();
            for task in self.sentinels(&spent) {
                probes.push((place, task));
                wants.push(Want::new(version, &train[task], Sampling::Reusable));
            }
        }
        for ((place, task), rollout) in
            probes.into_iter().zip(self.buy(Step::Screen, &wants).await?.unwrap_or_default())
        {
            let (passed, usual) = (rollout.passed() == Some(true), self.study.reliability(task));
            watches[place].suspicion += if passed { HARM } else { (1.0 - HARM * usual) / (1.0 - usual) }.ln();
            watches[place].results.push((task, passed));
        }
        Ok(())
    }

    /// The train tasks that pass most surely.
    fn sentinels(&self, except: &[usize]) -> Vec<usize> {
        let is_fit = |task: &usize| self.study.reliability(*task) >= CREDIBLE && !except.contains(task);
        let mut tasks: Vec<usize> = self.train_order.iter().copied().filter(is_fit).collect();
        tasks.sort_by(|&a, &b| self.study.reliability(b).total_cmp(&self.study.reliability(a)));
        tasks.truncate(SENTINELS);
        tasks
    }
}
