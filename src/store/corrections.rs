//! The proposal of `audit --fix`. It is recorded as a run with no tasks, so that it is read, shared and undone as any other.

use serde_json::json;

use super::recorder::{EDIT_TRAILER, RUN_TRAILER};
use super::run::{RUN_FILE, SPLITS_FILE, round_file};
use super::{FORMAT, RunRecord, Store, WorkingCopy};
use crate::error::Result;
use crate::eval::{Caps, Spend};
use crate::record::{Conclusion, Fate, Method, Policy, Round, Ruling, Source, Stop, Verdict};
use crate::skill::{Change, Edit};
use crate::text::{count, one_line};

/// Runs that are searched for corrections.
const RUNS_RECALLED: usize = 50;

impl Store {
    /// `correct` takes the text that `best` and the copy have together, and gives it after each correction, with the reason.
    /// None if there is nothing to propose.
    pub fn propose_corrections(
        &self,
        copy: &WorkingCopy,
        corrections: impl IntoIterator<Item = (impl Fn(&str) -> Option<String>, String)>,
    ) -> Result<Option<RunRecord>> {
        let _lock = self.lock("audit")?;
        self.settle()?;
        let started = jiff::Timestamp::now();
        let run = RunRecord::new_id(started);
        let origin = self.origin(copy, None, started)?;
        let mut tip = origin.start;
        let mut edits: Vec<Ruling> = Vec::new();
        for (correct, rationale) in corrections {
            let before = self.text(tip)?;
            let Some(after) = correct(&before) else { continue };
            let change = Change::between(&before, &after);
            let number = edits.len() + 1;
            let story = format!("{}\n\n{}", change.headline(70), one_line(&rationale, 500));
            let message = format!("{story}\n\n{RUN_TRAILER}: {run}\n{EDIT_TRAILER}: {number}\n");
            tip = self.repo.write_commit(self.tree_with(tip, &after)?, &[tip], &message, started)?;
            edits.push(Ruling {
                number,
                edit: Edit { rationale, ..change.as_edit() },
                source: Source::Reflection,
                commit: Some(tip.to_string()),
                fate: Fate::Kept,
                reason: "checked against the repository".into(),
                probes: None,
                bundle: 1,
                feedback: String::new(),
            });
        }
        if edits.is_empty() {
            return Ok(None);
        }
        // A commit of one edit stands for that edit alone, so the whole has a commit of its own.
        let whole = format!("Correct {} of {}\n\n{RUN_TRAILER}: {run}\n", count(edits.len(), "line"), self.name);
        let tip = self.repo.write_commit(self.repo.commit(tip)?.tree, &[tip], &whole, started)?;
        let conclusion =
            Conclusion { proposal: Some(tip.to_string()), ..Conclusion::new(Verdict::Unconfirmed, Stop::Converged) };
        let record = RunRecord {
            format: FORMAT,
            run,
            skill: self.name.clone(),
            started,
            models: Default::default(),
            suite: String::new(),
            conditions: String::new(),
            task_file: None,
            splits: [0; 3],
            confirming_tasks: None,
            policy: Policy { method: Method::Correct, shape: (*self.shape).clone(), ..Policy::default() },
            caps: Caps { calls: 0, tokens: None, cost: None, seconds: None },
            is_priced: true,
            best: origin.best.to_string(),
            start: origin.start.to_string(),
            rounds: 0,
            spent: Spend::default(),
            conclusion: Some(conclusion),
            unsealed: false,
            promotion: None,
        };
        let round = Round { number: 1, incumbent: tip.to_string(), proposed: edits.len(), edits, ..Round::default() };
        // The next run takes its splits from the latest record.
        let files =
            [(RUN_FILE, json!(record)), (SPLITS_FILE, json!(self.latest_splits()?)), (&round_file(1), json!(round))];
        let files = files.iter().map(|(path, value)| self.record_file(path, value)).collect::<Result<Vec<_>>>()?;
        let message = format!("Propose corrections of {}\n", self.name);
        let commit =
            self.repo.write_commit(self.repo.write_tree(None, &files)?, &[tip, origin.best], &message, started)?;
        self.advance(&self.run_ref(&record.run), None, commit)?;
        if self.best()?.is_none() {
            self.advance(&self.best_ref(), None, origin.best)?;
        }
        Ok(Some(record))
    }

    /// The edits that `audit --fix` has proposed, here or in a clone whose runs were fetched.
    pub fn corrections(&self) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for run in self.runs()?.take(RUNS_RECALLED) {
            let run = run?;
            if run.record.policy.method == Method::Correct {
                edits.extend(self.rounds(&run)?.into_iter().flat_map(|round| round.edits).map(|ruling| ruling.edit));
            }
        }
        Ok(edits)
    }
}
