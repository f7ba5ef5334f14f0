//! Cuts one conversation into episodes: a request, its answer, and what the person said of that.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::Value;

use super::action::{self, Action, Edit, Ended};
use super::basket::Basket;
use super::episode::{Episode, Reception};
use super::excerpt;
use super::feedback::{Feedback, Remark};
use super::findings::{Exchange, Harvest, MOST_EXCHANGES, keep_latest};
use super::records::Records;
use super::refusal;
use super::search::Search;
use super::skip::Skip;
use super::work::Work;
use crate::skill::is_valid_name;
use crate::store::git_path;
use crate::text::{digest, likeness, one_line};

const LONGEST_REQUEST: usize = 16 * 1024;
const LONGEST_TEXT: usize = 2000;
const MOST_REMARKS: usize = 8;
/// So many messages with no verdict are one long exchange.
const LONG_EXCHANGE: usize = 3;
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_EXCERPT: usize = 700;
const LONGEST_ERROR: usize = 300;
const MOST_ACTIONS: usize = 30;
/// Bounds the memory: the calls of a turn, and the episodes that wait to see what becomes of their edits.
const MOST_HELD: usize = 200;

static SKILL_READ: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"skills[/\\]+([\w.-]+)[/\\]+SKILL\.md").expect("valid"));

/// What all sessions add to.
pub(super) struct Gathering<'a> {
    pub agent: &'static str,
    pub search: &'a Search<'a>,
    pub feedback: Feedback,
    pub harvest: Harvest,
    pub basket: Basket,
}

/// An episode, with those of its edits that the agent has left alone since.
struct Pending {
    episode: Episode,
    edits: Vec<Edit>,
}

/// The person's latest message, and what the agent has done since.
#[derive(Default)]
struct OpenTurn {
    message: String,
    is_answered: bool,
    last_words: String,
    /// The calls that have yet to end, each with its id.
    begun: Vec<(String, Action)>,
    ended: Vec<Ended>,
}

pub struct Session<'s, 'a> {
    all: &'s mut Gathering<'a>,
    pub file: &'s Path,
    /// When it last changed, for a message that has no time of its own.
    written: Timestamp,
    pub project: Option<String>,
    pub commit: Option<String>,
    /// The ids of messages, for a format that writes one again when it changes.
    pub seen: HashSet<String>,
    excluded: Option<Skip>,
    /// The requests since the last verdict or change of subject. The last is the one that the agent is on.
    open: Vec<Pending>,
    closed: Vec<Vec<Pending>>,
    turn: OpenTurn,
    exchanges: Vec<Exchange>,
    loaded: BTreeMap<String, Timestamp>,
    /// None before the first request.
    work: Option<Work>,
}

impl<'s, 'a> Session<'s, 'a> {
    pub(super) fn new(all: &'s mut Gathering<'a>, file: &'s Path, written: Timestamp) -> Self {
        let is_subagent = file.components().any(|part| part.as_os_str() == "subagents");
        let is_old = all.search.since.is_some_and(|since| written < since);
        Self {
            all,
            file,
            written,
            project: None,
            commit: None,
            seen: HashSet::new(),
            excluded: is_subagent.then_some(Skip::Subagent).or(is_old.then_some(Skip::OldSession)),
            open: Vec::new(),
            closed: Vec::new(),
            turn: OpenTurn::default(),
            exchanges: Vec::new(),
            loaded: BTreeMap::new(),
            work: None,
        }
    }

    /// Reads its file a line at a time, until it is excluded. `read` returns None for a line of the wrong form.
    pub fn each_line(&mut self, mut read: impl FnMut(&[u8], &mut Self) -> Option<()>) -> io::Result<()> {
        let mut records = Records::of(self.file)?;
        while !self.is_excluded()
            && let Some(record) = records.next()?
        {
            if read(record, self).is_none() {
                self.skip(Skip::BrokenRecord);
            }
        }
        Ok(())
    }

    pub fn skip(&mut self, reason: Skip) {
        self.all.harvest.skip(reason, 1);
    }

    pub fn exclude(&mut self, reason: Skip) {
        if reason != Skip::Headless || !self.all.search.includes_headless {
            self.excluded.get_or_insert(reason);
        }
    }

    pub fn is_excluded(&self) -> bool {
        self.excluded.is_some()
    }

    pub fn is_in(&mut self, folder: Option<&str>) {
        let Some(folder) = folder.filter(|_| self.project.is_none()) else { return };
        let path = dunce::canonicalize(folder).unwrap_or_else(|_| folder.into());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.starts_with(std::env::temp_dir())
            && (name.starts_with("skillopt-") || name.starts_with("skillopt_sleep"))
        {
            self.exclude(Skip::OwnCall);
        } else if self.all.search.project.is_some() && self.all.search.checkout_of(&path).is_none() {
            self.exclude(Skip::OtherProject);
        }
        self.project = Some(folder.to_owned());
    }

    fn current(&mut self) -> Option<&mut Episode> {
        self.open.last_mut().map(|it| &mut it.episode)
    }

    /// A message that the person typed. `skill` is the one that it invokes.
    pub fn person(&mut self, text: &str, at: Option<Timestamp>, skill: Option<&str>) {
        self.hear(text, at, skill, None);
    }

    /// `usual` is what the message is, unless a model has said otherwise.
    fn hear(&mut self, text: &str, at: Option<Timestamp>, skill: Option<&str>, usual: Option<Remark>) {
        let text = text.trim();
        // Some formats save each message twice.
        if text.is_empty() || (self.turn.message == text && !self.turn.is_answered) {
            return;
        }
        let before = self.end_turn(text);
        let has_answer = self.current().is_some_and(|last| before.is_answered || !last.answer.is_empty());
        let at = at.or(self.current().map(|last| last.at)).unwrap_or(self.written);
        let may_judge = has_answer && skill.is_none();
        let remark = may_judge.then(|| self.remark([&before.message, &before.last_words, text], at, usual)).flatten();
        match (remark, self.current()) {
            (Some(Remark::FollowUp), Some(last)) if last.outcome != Reception::Success => {
                last.follow_ups.extend((last.follow_ups.len() < MOST_REMARKS).then(|| excerpt(text, LONGEST_TEXT)));
            }
            (Some(remark @ (Remark::Correction | Remark::Praise)), Some(last)) => {
                if remark == Remark::Correction && last.corrections.len() < MOST_REMARKS {
                    last.corrections.push(excerpt(text, LONGEST_TEXT));
                }
                last.is_fixed = remark == Remark::Praise && !last.corrections.is_empty();
                last.outcome = if last.corrections.is_empty() { Reception::Success } else { Reception::Fail };
                last.at = at;
                let judged = self.open.pop();
                self.close();
                self.open.extend(judged);
            }
            _ => self.begin_request(text, at, skill),
        }
    }

    fn begin_request(&mut self, text: &str, at: Timestamp, skill: Option<&str>) {
        let is_over = |last: &mut Episode| {
            let is_new_subject = skill.is_some() || last.skill.is_some() || likeness(&last.request, text) >= 0.5;
            last.outcome != Reception::Unknown || is_new_subject || at.duration_since(last.at) > LONGEST_PAUSE
        };
        if self.current().is_some_and(is_over) || self.open.len() > MOST_REMARKS {
            self.close();
        }
        self.work.get_or_insert_with(|| Work { began: at, ..Work::default() });
        let episode = Episode {
            request: text[..text.floor_char_boundary(LONGEST_REQUEST + 4)].to_owned(),
            times: 1,
            source: self.all.agent.into(),
            project: self.project.clone().unwrap_or_default(),
            commit: self.commit.clone(),
            at,
            ..Episode::default()
        };
        self.open.push(Pending { episode, edits: Vec::new() });
        skill.into_iter().for_each(|name| self.skill(name));
    }

    /// Returns the turn that has ended, and begins one with the next message.
    fn end_turn(&mut self, next: &str) -> OpenTurn {
        let turn = std::mem::replace(&mut self.turn, OpenTurn { message: next.to_owned(), ..OpenTurn::default() });
        if let Some(episode) = self.current().filter(|it| it.unspoken.is_empty()) {
            episode.unspoken.extend(action::retried(&turn.ended));
        }
        turn
    }

    /// What a model has said of an exchange, or else what its phrases do.
    fn remark(&mut self, texts: [&str; 3], at: Timestamp, usual: Option<Remark>) -> Option<Remark> {
        let [asked, answer, next] = texts.map(|text| excerpt(text, LONGEST_EXCERPT));
        let key = digest(&(&asked, &answer, &next));
        let verdict = self.all.search.verdicts.get(&key).copied().flatten();
        if self.all.search.since.is_none_or(|since| at >= since) {
            self.exchanges.push(Exchange { key, asked, answer, next, at });
        }
        if self.exchanges.len() > 2 * MOST_EXCHANGES {
            keep_latest(&mut self.exchanges);
        }
        verdict.or(usual).or_else(|| self.all.feedback.of(texts[2]))
    }

    /// For an agent that saves `/name words` as it was typed.
    pub fn typed(&mut self, text: &str, at: Option<Timestamp>) {
        let invoked =
            text.strip_prefix('/').and_then(|rest| rest.split_once(' ')).filter(|(name, _)| is_valid_name(name));
        self.person(invoked.map_or(text, |(_, words)| words), at, invoked.map(|(name, _)| name));
    }

    /// The answer of an episode is the agent's last word before the first correction.
    pub fn agent(&mut self, text: &str) {
        self.turn.is_answered = true;
        if !text.trim().is_empty() {
            self.turn.last_words = excerpt(text.trim(), LONGEST_EXCERPT);
            if let Some(last) = self.current().filter(|last| last.outcome == Reception::Unknown) {
                last.answer = excerpt(text.trim(), LONGEST_TEXT);
            }
        }
    }

    /// The agent used a tool, of which no more is known.
    pub fn works(&mut self) {
        self.turn.is_answered = true;
        self.current().into_iter().for_each(|last| last.used_tools = true);
    }

    pub fn tool(&mut self, id: &str, name: &str, input: &Value) {
        self.works();
        let action = Action::of(input);
        for pending in self.closed.iter_mut().flatten().chain(&mut self.open) {
            pending.edits.retain(|edit| !action.overtakes(edit));
        }
        if let Some(last) =
            self.current().filter(|it| it.outcome == Reception::Unknown && it.actions.len() < MOST_ACTIONS)
        {
            last.actions.push(action::summary(name, input).replace(&format!("{}/", last.project), ""));
        }
        if self.turn.begun.len() < MOST_HELD {
            self.turn.begun.push((id.to_owned(), action));
        }
    }

    /// `error` is what the call printed, if it failed.
    pub fn tool_ended(&mut self, id: &str, error: Option<&str>) {
        let Some(at) = self.turn.begun.iter().rposition(|(own, _)| own == id) else { return };
        let (_, action) = self.turn.begun.remove(at);
        if let Some(reason) = error.and_then(refusal::reason) {
            // Calls that were made together may each be refused, for one reason or each for its own.
            if self.turn.message == reason {
                return;
            }
            let others = std::mem::take(&mut self.turn.begun);
            self.hear(reason, None, None, Some(Remark::Correction));
            self.turn.is_answered |= !others.is_empty();
            self.turn.begun = others;
            return;
        }
        // A command that failed did run, and an edit that failed changed nothing.
        if let Some(work) =
            self.work.as_mut().filter(|it| it.has_room() && (error.is_none() || matches!(action, Action::Command(_))))
        {
            work.note(&action);
        }
        if let (Action::Edit(edit), None, Some(pending)) = (&action, error, self.open.last_mut()) {
            pending.edits.extend((pending.edits.len() < MOST_ACTIONS).then(|| edit.clone()));
        }
        if self.turn.ended.len() < MOST_HELD {
            let error = error.map(|text| one_line(&excerpt(text, LONGEST_ERROR), 2 * LONGEST_ERROR));
            self.turn.ended.push(Ended { action, error });
        }
    }

    pub fn skill(&mut self, name: &str) {
        let name = excerpt(name, 200);
        let at = self.open.last().map_or(self.written, |it| it.episode.at);
        self.current().into_iter().for_each(|last| _ = last.skill.get_or_insert_with(|| name.clone()));
        self.loaded.insert(name, at);
    }

    /// For an agent with no tool for skills. Returns whether a call's input names the file of one.
    pub fn reads_skill(&mut self, input: &Value) -> bool {
        SKILL_READ.captures(&input.to_string()).map(|found| self.skill(&found[1])).is_some()
    }

    fn close(&mut self) {
        self.closed.push(std::mem::take(&mut self.open));
        if self.closed.len() > MOST_HELD {
            // The rest of the session may yet take their edits back.
            let oldest = self.closed.remove(0);
            self.gather(oldest.into_iter().map(|it| it.episode).collect());
        }
    }

    fn with_undone_edits(&self, Pending { mut episode, edits }: Pending) -> Episode {
        let project = Path::new(&episode.project);
        let undone = edits.iter().filter_map(|edit| edit.undone(project, self.all.search.may_live_on));
        let undone: Vec<_> = undone.take(MOST_REMARKS).collect();
        episode.unspoken.extend(undone);
        episode
    }

    /// Takes in requests that followed each other with no verdict.
    fn gather(&mut self, episodes: Vec<Episode>) {
        let (faulty, mut plain): (Vec<Episode>, Vec<Episode>) = episodes.into_iter().partition(Episode::has_fault);
        if plain.len() >= LONG_EXCHANGE && plain.iter().all(|it| it.skill.is_none()) {
            let rest = plain.split_off(1);
            plain[0].at = rest.last().map_or(plain[0].at, |last| last.at);
            plain[0].follow_ups.extend(rest.iter().map(|it| excerpt(&it.request, LONGEST_TEXT)));
        }
        for mut episode in faulty.into_iter().chain(plain) {
            if episode.outcome == Reception::Unknown && 1 + episode.follow_ups.len() >= LONG_EXCHANGE {
                episode.outcome = Reception::Mixed;
            }
            if self.all.search.since.is_some_and(|since| episode.at < since) {
                self.skip(Skip::OldRequest);
            } else if episode.request.len() > LONGEST_REQUEST {
                self.skip(Skip::TooLong);
            } else if episode.answer.is_empty() && !episode.used_tools {
                self.skip(Skip::Unanswered);
            } else {
                self.all.harvest.earliest = self.all.harvest.earliest.into_iter().chain([episode.at]).min();
                self.all.harvest.note_complaints(&episode);
                self.all.basket.add(episode);
            }
        }
    }

    pub(super) fn finish(mut self) {
        if !self.is_placed() {
            self.exclude(Skip::OtherProject);
        }
        if let Some(reason) = self.excluded {
            return self.skip(reason);
        }
        self.end_turn("");
        self.close();
        for stretch in std::mem::take(&mut self.closed) {
            self.gather(stretch.into_iter().map(|it| self.with_undone_edits(it)).collect());
        }
        let harvest = &mut self.all.harvest;
        if let Some(mut work) = self.work.take().filter(Work::is_telling) {
            let folder = Path::new(self.project.as_deref().unwrap_or_default());
            let real = dunce::canonicalize(folder).unwrap_or(folder.to_owned());
            let top = self.all.search.checkout_of(&real).unwrap_or("".as_ref());
            let place = |file: &String| {
                git_path(top, &real.join(Path::new(file).strip_prefix(folder).unwrap_or(file.as_ref())))
            };
            work.files = work.files.iter().filter_map(place).collect();
            harvest.note_work(Work { skills: self.loaded.keys().cloned().collect(), ..work });
        }
        harvest.exchanges.append(&mut self.exchanges);
        keep_latest(&mut harvest.exchanges);
        for (name, at) in self.loaded {
            harvest.loaded.entry(name).and_modify(|known| *known = at.max(*known)).or_insert(at);
        }
        *harvest.sessions.entry(self.all.agent).or_default() += 1;
    }

    /// Whether an episode may be closed yet: one whose project is unknown could be another's.
    pub fn is_placed(&self) -> bool {
        self.project.is_some() || self.all.search.project.is_none()
    }
}
