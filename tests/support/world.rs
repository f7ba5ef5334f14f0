//! A simulated library desk, in which the true worth of any skill text is known.
//!
//! The target gives a book's shelf mark with a chance that is logistic in the book's difficulty and in what the
//! skill says. Each subject has a convention that helps much and a rough form of it that helps a little.
//! A shortcut harms every book, and so, slightly, does any line at all.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Call, Response, Server, TestRepo};

pub const SKILL: &str = "---\nname: shelve\ndescription: Give a book its shelf mark.\n---\n\n# Shelve\n\n- Reply with the shelf mark alone.\n";

/// A subject, its share of the books, and its convention.
const SUBJECTS: [(&str, usize, &str); 7] = [
    ("history", 6, "file by period ahead of place"),
    ("cookery", 4, "file by region ahead of ingredient"),
    ("poetry", 3, "file by original language"),
    ("travel", 3, "file by destination"),
    ("geology", 2, "file by process ahead of mineral"),
    ("music", 1, "file by instrument"),
    ("chess", 1, "file by phase of play"),
];
const IN_JAPANESE: [&str; 7] = ["歴史", "料理", "詩", "旅行", "地質", "音楽", "チェス"];
/// In log-odds, as are the effects below.
const DIFFICULTIES: [f64; 5] = [-3.0, -0.5, 1.0, 2.0, 3.0];
const CONVENTION: f64 = 4.5;
const ROUGH_CONVENTION: f64 = 1.5;
const SHORTCUT: f64 = -0.6;
const ANY_LINE: f64 = -0.02;

#[derive(Clone, Copy)]
pub struct Climate {
    pub books: usize,
    /// The chance that an edit states a convention. At 0, no edit has any effect.
    pub insight: f64,
    /// The chance that any other edit is a shortcut.
    pub shortcuts: f64,
    /// Whether a skill and a book always give the same reply, as at temperature 0.
    pub is_steady: bool,
    /// Whether the prompts are in Japanese, and so share no word with a rule.
    pub is_foreign: bool,
}

pub const USUAL: Climate = Climate { books: 200, insight: 0.4, shortcuts: 0.25, is_steady: false, is_foreign: false };
pub const EASY: Climate = Climate { books: 120, insight: 0.9, ..USUAL };
pub const FUTILE: Climate = Climate { books: 60, insight: 0.0, ..USUAL };

pub struct World {
    climate: Climate,
    seed: u64,
    /// Each book's subject and difficulty.
    books: Vec<(usize, f64)>,
    times_asked: Mutex<HashMap<u64, u64>>,
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The numbers that follow a word in a text.
pub fn numbers_after(word: &str, text: &str) -> Vec<usize> {
    text.split(word).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()).collect()
}

fn subjects_by_share() -> Vec<usize> {
    SUBJECTS.iter().enumerate().flat_map(|(subject, (_, share, _))| vec![subject; *share]).collect()
}

/// The skill with every convention but those of the largest few subjects.
pub fn skill_without(largest: usize) -> String {
    SUBJECTS[largest..].iter().fold(SKILL.to_owned(), |skill, (_, _, convention)| format!("{skill}- {convention}\n"))
}

/// Every convention among `useless` other lines, in an order that the seed sets.
pub fn bloated(useless: usize, seed: u64) -> String {
    let filler = (0..useless).map(|n| format!("- Dust shelf {n} of bay {} in week {}.\n", 100 + n, 200 + n));
    let mut lines: Vec<String> =
        SUBJECTS.iter().map(|(_, _, convention)| format!("- {convention}\n")).chain(filler).collect();
    Rng::with_seed(seed).shuffle(&mut lines);
    SKILL.to_owned() + &lines.concat()
}

impl World {
    pub fn new(climate: Climate, seed: u64) -> Arc<Self> {
        let mut dice = Rng::with_seed(seed);
        let subjects = subjects_by_share();
        let books = (0..climate.books).map(|_| (*dice.choice(&subjects).unwrap(), dice.choice(DIFFICULTIES).unwrap()));
        Arc::new(Self { climate, seed, books: books.collect(), times_asked: Mutex::default() })
    }

    pub fn tasks(&self) -> Vec<Value> {
        let task = |(number, (subject, _)): (usize, &(usize, f64))| {
            let prompt = match self.climate.is_foreign {
                true => format!("Item {number} は{}の本です。請求記号を答えてください。", IN_JAPANESE[*subject]),
                false => format!("Item {number} is a book on {}. Give its shelf mark.", SUBJECTS[*subject].0),
            };
            json!({"id": format!("b{number}"), "prompt": prompt, "expect": format!("mark{number}")})
        };
        self.books.iter().enumerate().map(task).collect()
    }

    pub fn open(self: &Arc<Self>) -> (TestRepo, Server) {
        self.open_with(|_| None)
    }

    /// A repository and its server. `meddle` may answer a call in the world's place.
    pub fn open_with(
        self: &Arc<Self>,
        meddle: impl Fn(&Call) -> Option<Response> + Send + Sync + 'static,
    ) -> (TestRepo, Server) {
        let world = self.clone();
        let server = Server::start(move |call| meddle(call).unwrap_or_else(|| world.respond(call)));
        (TestRepo::new(SKILL, &self.tasks()).using(&server), server)
    }

    fn chance(&self, skill: &str, subject: usize, difficulty: f64) -> f64 {
        let stated = skill.lines().filter(|line| line.contains(SUBJECTS[subject].2));
        let help =
            stated.map(|line| if line.contains("mostly") { ROUGH_CONVENTION } else { CONVENTION }).fold(0.0, f64::max);
        let harm = SHORTCUT * skill.matches("Guess").count() as f64 + ANY_LINE * skill.matches("\n- ").count() as f64;
        let effect = if self.climate.insight > 0.0 { help + harm } else { 0.0 };
        1.0 / (1.0 + (difficulty - effect).exp())
    }

    /// The points that a skill gains over the starting one, on books that nobody has seen.
    pub fn gain(&self, skill: &str) -> f64 {
        let kinds: Vec<_> =
            subjects_by_share().into_iter().flat_map(|subject| DIFFICULTIES.map(|it| (subject, it))).collect();
        let rise = |&(subject, it): &(usize, f64)| self.chance(skill, subject, it) - self.chance(SKILL, subject, it);
        100.0 * kinds.iter().map(rise).sum::<f64>() / kinds.len() as f64
    }

    pub fn most_gain(&self) -> f64 {
        self.gain(&skill_without(0))
    }

    /// Chance depends on what is asked and how often, never on the order of other requests.
    fn dice(&self, call: &Call) -> Rng {
        let asked = hash((self.seed, call.system(), call.user()));
        let times = *self.times_asked.lock().unwrap().entry(asked).and_modify(|times| *times += 1).or_default();
        Rng::with_seed(hash((asked, if self.climate.is_steady { 0 } else { times })))
    }

    pub fn respond(&self, call: &Call) -> Response {
        let mut dice = self.dice(call);
        if call.asks_for("edits") {
            let failed = numbers_after("Task b", call.user());
            let edits: Vec<Value> =
                (0..2).filter(|_| !failed.is_empty()).map(|_| self.edit(call.system(), &failed, &mut dice)).collect();
            return Response::text(call, json!({"edits": edits, "advice": "Name the subject."}));
        } else if !call.is_rollout() {
            return Response::text(call, json!({}));
        }
        let number = numbers_after("Item ", call.user())[0];
        let (subject, difficulty) = self.books[number];
        match dice.f64() < self.chance(call.system(), subject, difficulty) {
            true => Response::text(call, format!("mark{number}")),
            false => Response::text(call, format!("stack{}", dice.u16(..))),
        }
    }

    fn edit(&self, skill: &str, failed: &[usize], dice: &mut Rng) -> Value {
        let subject = self.books[*dice.choice(failed).unwrap()].0;
        let cited: Vec<String> =
            failed.iter().filter(|it| self.books[**it].0 == subject).map(|it| format!("b{it}")).collect();
        let (name, _, convention) = SUBJECTS[subject];
        let when = format!("With {name}{}", dice.choice([",", " titles,", " volumes,"]).unwrap());
        let part =
            dice.choice(["spine", "jacket", "index", "preface", "binding", "blurb", "colophon", "margins"]).unwrap();
        let verb = dice.choice(["inspect", "admire", "dust", "skim", "ponder", "compare"]).unwrap();
        let is_inspired = dice.f64() < self.climate.insight;
        let shortcut = skill.lines().find(|line| line.contains("Guess"));
        let kind = dice.u8(..4);
        // One in four is a shortcut already, so only the excess takes another roll.
        let excess = (self.climate.shortcuts - 0.25) / 0.75;
        let kind = if !is_inspired && excess > 0.0 && dice.f64() < excess { 0 } else { kind };
        let (op, line) = match (is_inspired, kind, shortcut) {
            (true, 0, Some(shortcut)) => ("delete", shortcut.to_owned()),
            (true, 0, None) => ("add", format!("- {when} mostly {convention}.")),
            (true, ..) => ("add", format!("- {when} {convention}.")),
            (false, 0, _) => ("add", format!("- Guess from the {part}.")),
            (false, 1, _) => ("add", format!("- Always {verb} the {part}.")),
            (false, ..) => ("add", format!("- {when} {verb} the {part}.")),
        };
        let (anchor, content) = if op == "delete" { (line.as_str(), "") } else { ("", line.as_str()) };
        json!({"op": op, "anchor": anchor, "content": content, "rationale": "The marks were wrong.", "tasks": cited})
    }
}
