//! What people have decided. Each decision is a ref that never moves, so clones share them without merging.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::notes::Note;
use super::{RunRecord, Store, TrainedEdit, UndoStep};
use crate::error::Result;
use crate::git::Id;
use crate::redact::redact;
use crate::skill::Change;
use crate::text::one_line;

pub(super) const DECISION_FILE: &str = "decision.json";
const LONGEST_REASON: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub id: String,
    /// The person's `user.name`.
    pub by: Option<String>,
    #[serde(flatten)]
    pub act: Act,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Act {
    Reject {
        edits: Vec<TrainedEdit>,
        reason: String,
    },
    Revert {
        edits: Vec<TrainedEdit>,
        reason: String,
    },
    /// It names the decisions that it answers, since two clones' clocks cannot say which came first.
    Lift {
        changes: Vec<Change>,
        of: BTreeSet<String>,
    },
    /// An `undo`.
    Cancel {
        of: Vec<String>,
    },
    Prune {
        runs: Vec<String>,
    },
    Purge {
        runs: Vec<String>,
    },
}

/// An edit that a person has rejected or reverted, and has not restored.
#[derive(Clone, Debug)]
pub struct Veto {
    pub edit: TrainedEdit,
    /// "rejected" or "reverted".
    pub verdict: &'static str,
    pub reason: String,
    pub by: Option<String>,
    pub decision: String,
}

impl Veto {
    pub fn any_covers(vetoes: &[Self], change: &Change) -> bool {
        vetoes.iter().any(|veto| veto.covers(change))
    }

    pub fn covers(&self, change: &Change) -> bool {
        self.edit.change.identity() == change.identity()
    }

    /// "rejected by NAME: REASON"
    pub fn describe(&self) -> String {
        let by = self.by.as_ref().map_or_else(String::new, |name| format!(" by {}", one_line(name, 60)));
        let reason = if self.reason.is_empty() { String::new() } else { format!(": {}", one_line(&self.reason, 300)) };
        format!("{}{by}{reason}", self.verdict)
    }
}

impl Store {
    pub(super) fn decision_at(&self, commit: Id) -> Result<Decision> {
        self.read(commit, DECISION_FILE)
    }

    pub(super) fn decisions_under(&self, prefix: &str) -> Result<Vec<Decision>> {
        self.refs_below(prefix)?.into_iter().map(|(_, commit)| self.decision_at(commit)).collect()
    }

    /// The earliest first.
    pub fn vetoes(&self) -> Result<Vec<Veto>> {
        let mut decisions = self.decisions_under(&self.prefix_of("decisions"))?;
        let cancelled =
            decisions.iter().flat_map(|it| if let Act::Cancel { of } = &it.act { of.clone() } else { Vec::new() });
        let cancelled: HashSet<String> = cancelled.collect();
        decisions.retain(|decision| !cancelled.contains(&decision.id));
        let mut vetoes = Vec::new();
        let mut lifts = Vec::new();
        for Decision { id, by, act } in decisions {
            let veto = |verdict, reason: &String, edit: &TrainedEdit| Veto {
                edit: edit.clone(),
                verdict,
                reason: reason.clone(),
                by: by.clone(),
                decision: id.clone(),
            };
            match act {
                Act::Reject { edits, reason } => vetoes.extend(edits.iter().map(|it| veto("rejected", &reason, it))),
                Act::Revert { edits, reason } => vetoes.extend(edits.iter().map(|it| veto("reverted", &reason, it))),
                Act::Lift { changes, of } => lifts.push((changes, of)),
                Act::Cancel { .. } | Act::Prune { .. } | Act::Purge { .. } => {}
            }
        }
        vetoes.retain(|veto| {
            !lifts.iter().any(|(changes, of)| of.contains(&veto.decision) && changes.iter().any(|it| veto.covers(it)))
        });
        Ok(vetoes)
    }

    pub fn vetoed(&self) -> Result<Vec<Change>> {
        Ok(self.vetoes()?.into_iter().map(|veto| veto.edit.change).collect())
    }

    /// Records a decision below a prefix, and returns its id.
    pub(super) fn decide_under(&self, prefix: &str, act: Act) -> Result<String> {
        self.record_decision(prefix, RunRecord::new_id(jiff::Timestamp::now()), act)
    }

    /// A decision that is part of a step.
    fn decide_in(&self, step: &mut UndoStep, act: Act) -> Result<String> {
        let id = RunRecord::new_id(jiff::Timestamp::now());
        step.decisions.push(id.clone());
        self.log(step)?;
        self.record_decision(&self.prefix_of("decisions"), id, act)
    }

    fn record_decision(&self, prefix: &str, id: String, act: Act) -> Result<String> {
        let now = jiff::Timestamp::now();
        let decision = Decision { id, by: self.repo.setting("user.name")?, act };
        let tree = self.repo.write_tree(None, &[self.record_file(DECISION_FILE, &decision)?])?;
        let message =
            format!("Record a decision on {}: {}\n", self.name, json!(decision)["kind"].as_str().unwrap_or_default());
        self.advance(&format!("{prefix}{}", decision.id), None, self.repo.write_commit(tree, &[], &message, now)?)?;
        Ok(decision.id)
    }

    pub fn decide(&self, act: Act) -> Result<String> {
        self.decide_under(&self.prefix_of("decisions"), act)
    }

    /// Records that a person does not want some edits, and notes it on each one's commit and on `also`.
    pub fn veto(
        &self,
        step: &mut UndoStep,
        edits: &[TrainedEdit],
        is_revert: bool,
        reason: &str,
        also: Option<Id>,
    ) -> Result<()> {
        let reason = one_line(&redact(reason), LONGEST_REASON);
        let (verdict, act) = match is_revert {
            true => ("reverted", Act::Revert { edits: edits.to_vec(), reason: reason.clone() }),
            false => ("rejected-by-person", Act::Reject { edits: edits.to_vec(), reason: reason.clone() }),
        };
        let decision = self.decide_in(step, act)?;
        let notes = edits.iter().flat_map(|edit| {
            let fields =
                json!({"verdict": verdict, "reason": reason, "edit": edit.change.as_edit(), "decision": decision});
            [edit.commit].into_iter().chain(also).map(move |object| Note::new(object, Some(&edit.run), fields.clone()))
        });
        self.annotate(&notes.collect::<Vec<Note>>())
    }

    pub fn lift(&self, step: &mut UndoStep, vetoes: &[Veto]) -> Result<()> {
        let (changes, of) = vetoes.iter().map(|veto| (veto.edit.change.clone(), veto.decision.clone())).unzip();
        self.decide_in(step, Act::Lift { changes, of }).map(drop)
    }
}
