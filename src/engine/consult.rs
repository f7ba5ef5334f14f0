//! Putting a round's questions to the optimizer, all at once, and reading its answers.

use serde_json::Value;

use super::prompts::LONGEST_ADVICE;
use super::proposal::{Brief, Proposal};
use super::{Engine, Step};
use crate::eval::{Halt, Question, Sampling};
use crate::redact::redact;
use crate::skill::Edit;
use crate::text::one_line;

/// A server that enforces no schema may send any number.
const MOST_EDITS_READ: usize = 16;
/// A question is worth asking only if there is room for so many probes of its edits.
const PROBES_A_QUESTION: usize = 4;
/// Questions in a row with no usable answer, after which the run stops.
const MOST_UNANSWERED: usize = 4;

pub enum Query {
    Edits(Question, Brief),
    Advice(Question),
}

enum Answer {
    Edits(Result<Vec<Edit>, String>, Brief),
    Advice(Option<String>),
}

impl Engine<'_> {
    /// Returns the edits, and takes the advice.
    pub(super) async fn consult(&mut self, mut queries: Vec<Query>) -> Result<Vec<Proposal>, Halt> {
        queries.truncate(self.room(Step::Reflect)?.div_ceil(PROBES_A_QUESTION));
        let Some(Query::Edits(first, _) | Query::Advice(first)) = queries.first() else { return Ok(Vec::new()) };
        self.announce(Step::Reflect);
        let (caller, role) = (&self.evaluator.caller, first.role);
        let ask = async |query| {
            Ok(match query {
                Query::Edits(question, brief) => {
                    Answer::Edits(caller.ask(question, Sampling::Fresh, read_edits).await?, brief)
                }
                // Advice is a help, so a run that gets none goes on with what it had.
                Query::Advice(question) => {
                    Answer::Advice(caller.ask(question, Sampling::Fresh, read_advice).await?.ok())
                }
            })
        };
        let (mut pool, mut faults, mut is_answered) = (Vec::new(), Vec::new(), false);
        for answer in self.evaluator.together(queries.into_iter().map(ask)).await? {
            match answer {
                Answer::Advice(advice) => {
                    self.advice = advice.clone().unwrap_or_else(|| self.advice.clone());
                    self.round.advice = advice;
                }
                Answer::Edits(edits, brief) => {
                    brief.shown.iter().for_each(|&task| self.study.attempt(task));
                    self.round.failures += brief.shown.len();
                    is_answered |= edits.is_ok();
                    let edits = edits.map_err(|reason| faults.push(reason)).unwrap_or_default();
                    pool.extend(edits.into_iter().map(|edit| self.new_proposal(edit, &brief)));
                }
            }
        }
        self.was_answered |= is_answered;
        self.unanswered = if is_answered { 0 } else { self.unanswered + faults.len() };
        match faults.first() {
            Some(reason) if !self.was_answered || self.unanswered >= MOST_UNANSWERED => {
                return Err(caller
                    .give_up(role, reason, "check the server, or use a model that can write JSON")
                    .into());
            }
            Some(_) => self.warn(format!("some replies of the {} were unusable, and were left out", role.name())),
            None => {}
        }
        Ok(pool)
    }
}

/// The well-formed edits of an answer. One that has only malformed ones is unreadable.
pub fn read_edits(answer: Value) -> Option<Vec<Edit>> {
    let items = answer["edits"].as_array()?;
    let read = |item: &Value| {
        let mut fields = item.as_object()?.clone();
        fields.retain(|_, value| !value.is_null());
        let mut edit: Edit = serde_json::from_value(fields.into()).ok()?;
        edit.rationale = redact(&edit.rationale);
        Some(edit)
    };
    let edits: Vec<Edit> = items.iter().filter_map(read).take(MOST_EDITS_READ).collect();
    (items.is_empty() || !edits.is_empty()).then_some(edits)
}

fn read_advice(answer: Value) -> Option<String> {
    Some(one_line(answer["advice"].as_str()?, LONGEST_ADVICE))
}
