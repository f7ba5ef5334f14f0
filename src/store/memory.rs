//! What earlier runs pass on to the next: a query over their records.

use std::collections::{BTreeSet, HashMap};

use super::run::SPLITS_FILE;
use super::{Run, Store};
use crate::engine::{Fate, Memory, Rejection, Verdict};
use crate::error::Result;
use crate::git::Id;
use crate::tasks::Split;

/// How many runs' rejections and advice are recalled.
const RUNS_RECALLED: usize = 30;

impl Store {
    /// A measured rejection is only evidence, so it lapses when the suite or the conditions change.
    pub fn memory(&self, suite: &str, conditions: &str, sealed: &BTreeSet<String>) -> Result<Memory> {
        let mut memory = Memory::default();
        let mut overlaps = HashMap::new();
        for (age, run) in self.runs()?.enumerate() {
            let run = run?;
            let record = &run.record;
            if record.unsealed && record.conclusion.as_ref().is_some_and(|it| it.outcome != Verdict::Promoted) {
                memory.failed_confirmations += self.overlap(&run, sealed, &mut overlaps)?;
            }
            if age >= RUNS_RECALLED {
                continue;
            }
            for round in self.rounds(&run)?.into_iter().rev() {
                if memory.advice.is_empty() {
                    memory.advice = round.advice.unwrap_or_default();
                }
                if record.suite == suite && record.conditions == conditions {
                    let rejected = round.edits.into_iter().rev().filter(|ruling| ruling.verdict == Fate::Rejected);
                    memory
                        .rejected
                        .extend(rejected.map(|ruling| Rejection { edit: ruling.edit, reason: ruling.reason }));
                }
            }
        }
        memory.rejected.reverse();
        Ok(memory)
    }

    /// The share of today's sealed tasks that were sealed for an earlier run too.
    fn overlap(&self, run: &Run, sealed: &BTreeSet<String>, known: &mut HashMap<Option<Id>, f64>) -> Result<f64> {
        let blob = self.repo.entry(run.tip, SPLITS_FILE)?.map(|file| file.blob);
        if let Some(overlap) = known.get(&blob) {
            return Ok(*overlap);
        }
        let then = self.splits(run)?.prompts;
        let shared = sealed.iter().filter(|key| then.get(*key) == Some(&Split::Test)).count();
        Ok(*known.entry(blob).or_insert(shared as f64 / sealed.len().max(1) as f64))
    }
}
