//! Files that list names, such as scripts or dependencies, and when each name left them.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value;

use crate::audit::Project;
use crate::git::Id;
use crate::text::likeness;

/// The versions of one kind of manifest that are read, the latest first.
const MOST_VERSIONS: usize = 3_000;

/// The share of their words that two commands must have in common for one to be the other, renamed.
const ALIKE: f64 = 0.5;

/// Each name, with what it stands for.
pub type Entries = BTreeMap<String, String>;

pub struct Manifest {
    pub matches_file_name: fn(&str) -> bool,
    /// None for a text that cannot be parsed, which says nothing of what it lists.
    pub read: fn(&str) -> Option<Entries>,
}

pub struct Removal {
    pub at: usize,
    /// The name that took its place in that commit.
    pub successor: Option<String>,
    /// Whether any name came with that commit.
    pub has_newcomer: bool,
    /// What it stood for.
    pub meaning: String,
}

pub fn json(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default()).ok()
}

pub fn toml(text: &str) -> Option<Value> {
    toml::from_str(text).ok()
}

/// The entries of the tables at some JSON pointers.
pub fn tables(document: &Value, pointers: &[&str]) -> Entries {
    let tables = pointers.iter().filter_map(|pointer| document.pointer(pointer)?.as_object());
    tables.flatten().map(|(name, value)| (name.clone(), value.to_string())).collect()
}

impl Manifest {
    fn is_at(&self, path: &str) -> bool {
        (self.matches_file_name)(path.rsplit('/').next().unwrap_or(path))
            && !path.contains("node_modules/")
            && !path.contains("evals/")
    }

    /// What each such file lists now, by its path.
    pub fn present<'p>(&self, project: &'p Project) -> BTreeMap<&'p str, Entries> {
        let paths = project.files.keys().filter(|path| self.is_at(path));
        paths.filter_map(|path| Some((path.as_str(), (self.read)(&project.read(path)?)?))).collect()
    }

    /// The latest removal of each name, among the first so many touches.
    pub fn removals(&self, project: &Project, touches: usize) -> HashMap<String, Removal> {
        let mut parsed = HashMap::<Option<Id>, Option<Rc<Entries>>>::from([(None, Some(Rc::default()))]);
        let mut removals = HashMap::new();
        let own = project
            .touches
            .iter()
            .enumerate()
            .take(touches)
            .filter(|(_, it)| it.before.is_some() && self.is_at(&it.path));
        for (at, touch) in own.take(MOST_VERSIONS) {
            let mut entries =
                |blob| parsed.entry(blob).or_insert_with(|| (self.read)(&project.blob(blob)).map(Rc::new)).clone();
            let (Some(before), Some(after)) = (entries(touch.before), entries(touch.after)) else { continue };
            let [lost, gained] = [(&before, &after), (&after, &before)]
                .map(|(own, other)| own.iter().filter(|(name, _)| !other.contains_key(*name)).collect::<Vec<_>>());
            for (name, meaning) in &lost {
                let same = gained.iter().find(|(_, own)| own == meaning && !own.is_empty());
                // That one went and one came is not enough: `test` may have made room for `deploy`.
                let is_alike = |(other, own): &&(&String, &String)| {
                    (lost.len(), gained.len()) == (1, 1)
                        && (own == meaning
                            || likeness(own, meaning) >= ALIKE
                            || other.contains(*name)
                            || name.contains(*other))
                };
                let successor = same.or(gained.first().filter(is_alike)).map(|it| it.0.clone());
                removals.entry((*name).clone()).or_insert(Removal {
                    at,
                    successor,
                    has_newcomer: !gained.is_empty(),
                    meaning: (*meaning).clone(),
                });
            }
        }
        removals
    }
}
