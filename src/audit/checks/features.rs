//! The Cargo features that a command turns on. One is gone if it has left `[features]`, and no `Cargo.toml` has the word now.

use super::Gone;
use super::manifests::{self, Entries, Manifest, tables};
use crate::audit::Project;
use crate::audit::mentions::Mention;
use crate::audit::project::Names;
use crate::error::Result;

const CARGO_TOML: Manifest = Manifest { matches_file_name: |name| name == "Cargo.toml", read: features };
/// With these subcommands, the features may be those of someone else's crate.
const FOR_OTHER_CRATES: [&str; 2] = ["add", "install"];

/// Each feature, with what it enables. An empty list is left blank, so that two such features do not look like a rename.
fn features(text: &str) -> Option<Entries> {
    let mut features = tables(&manifests::toml(text)?, &["/features"]);
    features.values_mut().filter(|enabled| enabled.as_str() == "[]").for_each(String::clear);
    Some(features)
}

/// The features that one command asks for. What follows `--` is for the program that cargo runs.
fn names<'w>(words: &[&'w str]) -> Vec<&'w str> {
    let words: Vec<&'w str> =
        words.iter().copied().skip_while(|word| word.contains('=')).take_while(|word| *word != "--").collect();
    if words.first() != Some(&"cargo") || words.iter().any(|word| FOR_OTHER_CRATES.contains(word)) {
        return Vec::new();
    }
    let lists = words.windows(2).filter_map(|pair| match pair[0] {
        "--features" | "-F" => Some(pair[1]),
        _ => pair[1].strip_prefix("--features="),
    });
    lists.flat_map(|list| list.split(',')).map(|name| name.trim_matches(['"', '\''])).collect()
}

pub fn gone<'m>(project: &Project, mentions: &'m [Mention<'m>]) -> Result<Vec<Gone<'m>>> {
    let mut named: Vec<(&'m Mention<'m>, &'m str)> = Vec::new();
    for mention in mentions {
        for words in mention.commands() {
            named.extend(names(&words).into_iter().map(|name| (mention, name)));
        }
    }
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let removals = CARGO_TOML.removals(project, usize::MAX);
    named.retain(|(_, name)| removals.contains_key(*name));
    // An optional dependency is a feature too, so it is not enough to look in `[features]`.
    let searched = Names::of_packages(named.iter().map(|(_, name)| *name))?;
    let unused = project.unused(&searched, |path| path.ends_with("Cargo.toml"));
    let present = CARGO_TOML.present(project);
    let mut gone = Vec::new();
    for (mention, name) in named.into_iter().filter(|(_, name)| unused.contains(name)) {
        let removal = &removals[name];
        let now = removal.successor.clone().filter(|new| present.values().any(|entries| entries.contains_key(new)));
        gone.push(Gone { is_certain: true, ..Gone::new(mention, name, "Cargo feature", removal.at, now) });
    }
    Ok(gone)
}
