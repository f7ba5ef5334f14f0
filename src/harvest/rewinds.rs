//! The parts of a transcript that the person took back. What they typed next is no verdict on those.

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
    /// Any other record that names the one that it follows.
    Link,
    /// The conversation goes back to before the message with this key.
    BackTo(String),
    /// It goes back so many messages.
    Back(usize),
}

#[derive(Default)]
pub struct Rewinds {
    /// Those that stand, each with its line.
    messages: Vec<(String, usize)>,
    taken_back: Vec<Range<usize>>,
    has_links: bool,
}

impl Rewinds {
    pub fn of(file: &Path, step: fn(&str) -> Option<Step>) -> io::Result<Self> {
        let mut rewinds = Self::default();
        let mut records = Records::of(file)?;
        for number in 0.. {
            let Some(record) = records.next()? else { break };
            str::from_utf8(record).ok().and_then(step).into_iter().for_each(|step| rewinds.note(step, number));
        }
        Ok(rewinds)
    }

    fn note(&mut self, step: Step, line: usize) {
        let step = match step {
            Step::FirstMessage if self.has_links => Step::MessageAfter(String::new()),
            Step::FirstMessage => Step::Message(String::new()),
            step => step,
        };
        self.has_links |= matches!(step, Step::Link);
        let place = |key: &String| self.messages.iter().rposition(|(own, _)| own == key);
        let kept = match &step {
            Step::Message(_) | Step::FirstMessage | Step::Link => None,
            Step::MessageAfter(key) | Step::BackTo(key) => place(key),
            Step::Back(count) => Some(self.messages.len().saturating_sub(*count)),
        };
        if let Some((_, first)) = kept.and_then(|kept| self.messages.drain(kept..).next()) {
            self.taken_back.push(first..line);
        }
        if let Step::Message(key) | Step::MessageAfter(key) = step
            && self.messages.last().is_none_or(|(last, _)| *last != key)
        {
            self.messages.push((key, line));
        }
    }

    pub fn has_taken_back(&self, line: usize) -> bool {
        self.taken_back.iter().any(|lines| lines.contains(&line))
    }
}
