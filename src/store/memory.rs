//! What earlier runs pass on to the next: a query over their records.

use std::collections::HashMap;

use super::run::SPLITS_FILE;
use super::{Run, Store, Veto};
use crate::error::Result;
use crate::git::Id;
use crate::record::{Fate, LONGEST_ADVICE, Memory, Rejection, Source};
use crate::tasks::{Names, SplitRecord, Task};
use crate::text::one_line;

/// How many runs' rejections and advice are recalled.
const RUNS_RECALLED: usize = 30;
const LONGEST_FLAW: usize = 300;

impl Store {
    /// A measured rejection is only evidence, so it lapses when the suite or the conditions change.
    pub fn memory(&self, suite: &str, conditions: &str, sealed: &[Names]) -> Result<Memory> {
        let mut memory = Memory::default();
        let mut overlaps = HashMap::new();
        let mut last_prompt = None;
        for (age, run) in self.runs()?.enumerate() {
            let run = run?;
            let record = &run.record;
            if record.has_failed_to_confirm() {
                memory.failed_confirmations += self.overlap(&run, sealed, &mut overlaps)?;
            }
            if memory.pool.is_empty() {
                memory.pool = record.policy.method.pool().to_vec();
            }
            if age >= RUNS_RECALLED {
                continue;
            }
            for round in self.rounds(&run)?.into_iter().rev() {
                if let Some(critique) = &round.critique {
                    memory.flaws.insert(0, one_line(&critique.flaw.flaw, LONGEST_FLAW));
                    last_prompt = last_prompt.or(critique.benchmark);
                }
                if memory.advice.is_empty() {
                    memory.advice = one_line(round.advice.as_deref().unwrap_or_default(), LONGEST_ADVICE);
                }
                if record.suite == suite && record.conditions == conditions {
                    let rejected =
                        round.edits.iter().rev().filter(|it| it.fate == Fate::Rejected && it.source != Source::Shrink);
                    memory.rejected.extend(rejected.map(|ruling| Rejection::measured(ruling, &round)));
                }
            }
        }
        memory.rejected.reverse();
        memory.next_prompt = last_prompt.map_or(0, |at| at % memory.pool.len().max(1) + 1);
        Ok(memory)
    }

    /// The splits so far, ready to take some tasks. An older release kept no wordings, but its rollouts have the prompts.
    pub fn splits_for(&self, tasks: &[Task]) -> Result<SplitRecord> {
        let mut record = self.latest_splits()?;
        if record.lacks_wordings(tasks) {
            for run in self.runs()?.take(RUNS_RECALLED) {
                for trace in self.recorded_rollouts(&run?)? {
                    record.note_wording(&Task { prompt: trace.prompt.clone(), ..Task::default() }.key(), &trace.prompt);
                }
            }
        }
        Ok(record)
    }

    /// A person's rejection stands until they lift it, whatever the suite and the model.
    pub fn final_rejections(&self) -> Result<Vec<Rejection>> {
        let rejection = |veto: Veto| {
            let reason = format!("a person {} it. {}", veto.verdict, veto.reason);
            Rejection {
                edit: veto.edit.change.as_edit(),
                reason: reason.trim_end().to_owned(),
                is_final: true,
                ..Rejection::default()
            }
        };
        Ok(self.vetoes()?.into_iter().map(rejection).collect())
    }

    /// The share of today's sealed tasks that were sealed for an earlier run too.
    pub(super) fn overlap(&self, run: &Run, sealed: &[Names], known: &mut HashMap<Option<Id>, f64>) -> Result<f64> {
        let blob = self.repo.entry(run.tip, SPLITS_FILE)?.map(|file| file.blob);
        if let Some(overlap) = known.get(&blob) {
            return Ok(*overlap);
        }
        let then = self.splits(run)?;
        let shared = sealed.iter().filter(|task| then.has_sealed(task)).count();
        Ok(*known.entry(blob).or_insert(shared as f64 / sealed.len().max(1) as f64))
    }
}
