//! One pass over the agents' folders.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::basket::Basket;
use super::feedback::Feedback;
use super::findings::Harvest;
use super::rewinds::{Rewinds, Step};
use super::search::Search;
use super::session::{Gathering, Session};
use super::skip::Skip;
use crate::workspace::walk;

pub struct Scan<'a>(Gathering<'a>);

impl<'a> Scan<'a> {
    pub fn new(search: &'a Search<'a>) -> Self {
        let basket = Basket::new(search.most_tasks);
        Self(Gathering { agent: "", search, feedback: Feedback::new(), harvest: Harvest::default(), basket })
    }

    /// Counts what `read` finds as one agent's.
    pub fn read(&mut self, agent: &'static str, read: impl FnOnce(&mut Self)) {
        self.0.agent = agent;
        self.0.harvest.sessions.entry(agent).or_default();
        read(self);
    }

    pub fn finish(self) -> Harvest {
        let Gathering { mut harvest, basket, .. } = self.0;
        let (episodes, dropped) = basket.into_best();
        harvest.skip(Skip::OverLimit, dropped);
        harvest.keep_latest_complaints();
        harvest.complaints.iter_mut().for_each(|it| it.text = crate::redact::redact(&it.text));
        Harvest { episodes, ..harvest }
    }

    pub fn project(&self) -> Option<&Path> {
        self.0.search.project.as_deref()
    }

    pub fn skip(&mut self, reason: Skip) {
        self.0.harvest.skip(reason, 1);
    }

    /// The files below a folder that have one of some extensions.
    pub fn files_in(&mut self, folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = walk(folder).flatten().collect();
        let compressed = files.iter().filter(|file| file.to_string_lossy().ends_with(".jsonl.zst"));
        self.0.harvest.skip(Skip::UnreadableFile, compressed.count());
        files.retain(|file| extensions.iter().any(|wanted| file.extension().is_some_and(|own| own == *wanted)));
        files
    }

    /// Reads each JSONL file below a folder as a session, without what its steps show to have been taken back.
    /// `read_record` returns None for a line of the wrong form.
    pub fn each_file(
        &mut self,
        folder: &Path,
        step: fn(&str) -> Option<Step>,
        read_record: fn(&[u8], &mut Session) -> Option<()>,
    ) {
        for file in self.files_in(folder, &["jsonl"]) {
            self.session(&file, |session| {
                let mut rewinds = None;
                let mut lines = 0..;
                session.each_line(|line, session| {
                    let number = lines.next()?;
                    // Most sessions are of other projects, and are known for that by their first lines.
                    if rewinds.is_none() && session.is_placed() {
                        rewinds = Some(Rewinds::of(&file, step).ok()?);
                    }
                    if rewinds.as_ref().is_some_and(|it| it.has_taken_back(number)) {
                        Some(())
                    } else {
                        read_record(line, session)
                    }
                })
            });
        }
    }

    pub fn session(&mut self, file: &Path, read: impl FnOnce(&mut Session) -> io::Result<()>) {
        let written = file.metadata().and_then(|facts| facts.modified()).ok().and_then(|it| it.try_into().ok());
        self.session_at(file, written.unwrap_or_else(Timestamp::now), read);
    }

    /// For a file with several sessions, of which this one last changed at `written`.
    pub fn session_at(&mut self, file: &Path, written: Timestamp, read: impl FnOnce(&mut Session) -> io::Result<()>) {
        let mut session = Session::new(&mut self.0, file, written);
        if !session.is_excluded() && read(&mut session).is_err() {
            session.exclude(Skip::UnreadableFile);
        }
        session.finish();
    }
}
