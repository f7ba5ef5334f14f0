//! The parts of a transcript that the person took back. What they typed next is no verdict on those.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::path::Path;

use super::records::Records;

/// What one record says about the shape of its conversation.
pub enum Step {
    /// A message of the person's, by a key that its repeats share.
    Message(String),
    /// The same, by the record that it follows. A later one that follows the same record takes its place.
    MessageAfter(String),
    /// A message of the person's that follows no record. A later one takes its place, if the file links its records at all.
    FirstMessage,
    /// Any other record that names the one that it follows, with its own id if it has one.
    Link(Option<String>),
    /// The conversation goes back to before the message with this key.
    BackTo(String),
    /// It goes back so many messages.
    Back(usize),
}

/// A message of the person's, and the work that it led to.
struct Exchange {
    key: String,
    lines: Range<usize>,
    /// The place of the exchange that it follows.
    previous: Option<usize>,
}

/// A transcript's exchanges, of which those stand that lead up to the latest.
#[derive(Default)]
struct Tree {
    exchanges: Vec<Exchange>,
    latest: Option<usize>,
    /// The exchange that each linked record is in, by the record's id.
    owners: HashMap<String, usize>,
    has_links: bool,
}

impl Tree {
    /// From the latest back to the first.
    fn standing(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.latest, |at| self.exchanges[*at].previous)
    }

    fn note(&mut self, step: Step, line: usize) {
        let with_key = |key: &str| self.standing().find(|at| self.exchanges[*at].key == key);
        match step {
            Step::Link(id) => {
                self.has_links = true;
                self.owners.extend(id.zip(self.latest));
            }
            Step::FirstMessage if self.has_links => self.note(Step::MessageAfter(String::new()), line),
            Step::FirstMessage => self.add(String::new(), line),
            Step::Message(key) => self.add(key, line),
            Step::MessageAfter(key) => {
                // The person may return to a branch that they had left.
                let resumed = self.owners.get(&key).copied().filter(|owner| self.standing().all(|at| at != *owner));
                let replaced = with_key(&key);
                self.latest = resumed.or(self.latest);
                self.take_back(replaced, line);
                self.add(key, line);
            }
            Step::BackTo(key) => self.take_back(with_key(&key), line),
            Step::Back(count) => self.take_back(self.standing().take(count).last(), line),
        }
    }

    fn take_back(&mut self, from: Option<usize>, line: usize) {
        let Some(from) = from else { return };
        self.end_exchange(line);
        self.latest = self.exchanges[from].previous;
    }

    fn add(&mut self, key: String, line: usize) {
        if self.latest.is_none_or(|at| self.exchanges[at].key != key) {
            self.end_exchange(line);
            let previous = self.latest.replace(self.exchanges.len());
            self.exchanges.push(Exchange { key, lines: line..usize::MAX, previous });
        }
    }

    fn end_exchange(&mut self, line: usize) {
        if let Some(last) = self.exchanges.last_mut() {
            last.lines.end = last.lines.end.min(line);
        }
    }
}

#[derive(Default)]
pub struct Rewinds {
    taken_back: Vec<Range<usize>>,
}

impl Rewinds {
    pub fn of(file: &Path, step: fn(&str) -> Option<Step>) -> io::Result<Self> {
        let mut tree = Tree::default();
        let mut records = Records::of(file)?;
        for number in 0.. {
            let Some(record) = records.next()? else { break };
            str::from_utf8(record).ok().and_then(step).into_iter().for_each(|step| tree.note(step, number));
        }
        let standing: HashSet<usize> = tree.standing().collect();
        let others = tree.exchanges.into_iter().enumerate().filter(|(at, _)| !standing.contains(at));
        Ok(Self { taken_back: others.map(|(_, exchange)| exchange.lines).collect() })
    }

    pub fn has_taken_back(&self, line: usize) -> bool {
        self.taken_back.iter().any(|lines| lines.contains(&line))
    }
}
