//! Everything from outside that a run has acted on. The engine is otherwise deterministic, so
//! a run resumes by starting again and being served from here until the journal runs out.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::budget::Hold;
use super::command::Checked;
use super::{Allowance, Measured, Spend, lines};
use crate::error::Result;
use crate::model::Reply;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Written before a request leaves, so that one lost in flight is still counted.
    Sent {
        hold: Hold,
        seconds: f64,
    },
    Ended {
        hold: Hold,
        used: Hold,
        seconds: f64,
        retry: bool,
        answer: Option<(String, Measured<Reply>)>,
    },
    Cached {
        key: String,
        reply: Reply,
    },
    /// A command's verdict on a chat model's reply. A flaky one would otherwise change the replay.
    Checked {
        key: String,
        result: Measured<Checked>,
    },
    Planned(Allowance),
    /// Failures that stopped the run, which a resume must try again.
    Forget(Vec<String>),
}

#[derive(Default)]
pub struct Journal {
    path: Option<PathBuf>,
    answers: RefCell<HashMap<String, Measured<Reply>>>,
    checks: RefCell<HashMap<String, Measured<Checked>>>,
    allowances: RefCell<VecDeque<Allowance>>,
    pub(super) retries: Cell<u64>,
    pub spent: Spend,
}

impl Journal {
    pub fn open(path: PathBuf) -> Self {
        let mut journal = Self::default();
        let answers = journal.answers.get_mut();
        let spent = &mut journal.spent;
        for entry in lines::read(&path) {
            match entry {
                Entry::Sent { hold, seconds } => *spent = Spend { seconds, ..spent.sent(hold) },
                Entry::Ended { hold, used, seconds, retry, answer } => {
                    *spent = Spend { seconds, ..spent.settled(hold, used) };
                    *journal.retries.get_mut() += u64::from(retry);
                    answers.extend(answer);
                }
                Entry::Cached { key, reply } => _ = answers.insert(key, Ok(reply)),
                Entry::Checked { key, result } => _ = journal.checks.get_mut().insert(key, result),
                Entry::Planned(allowance) => journal.allowances.get_mut().push_back(allowance),
                Entry::Forget(keys) => {
                    for key in &keys {
                        answers.remove(key);
                        journal.checks.get_mut().remove(key);
                    }
                }
            }
        }
        Self { path: Some(path), ..journal }
    }

    pub(super) fn take_check(&self, key: &str) -> Option<Measured<Checked>> {
        self.checks.borrow_mut().remove(key)
    }

    /// Once a run pays for something new, what it once had left is no longer true.
    pub(super) fn end_replay(&self) {
        self.allowances.borrow_mut().clear();
    }

    pub(super) fn write(&self, entry: &Entry) -> Result<()> {
        self.path.as_ref().map_or(Ok(()), |path| lines::append(path, entry))
    }

    pub(super) fn take_answer(&self, key: &str) -> Option<Measured<Reply>> {
        self.answers.borrow_mut().remove(key)
    }

    pub(super) fn take_allowance(&self) -> Option<Allowance> {
        self.allowances.borrow_mut().pop_front()
    }
}
