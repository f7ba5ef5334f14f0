//! `push` and `fetch`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::output::Output;
use crate::app::Context;
use crate::app::share::{self, Synced};
use crate::error::Result;
use crate::report;
use crate::store::Transfer;
use crate::store::names::{RefKind, Shared};
use crate::text::count;

const MOST_REFUSALS_SHOWN: usize = 10;

/// Send the records and reviewed lessons to a remote
///
/// The records are every skill's best, runs, pins, decisions and notes. It first takes in what the remote has.
/// Nothing is forced. A run holds edits, scores and diagnoses, and no prompt or reply unless it had --share-excerpts.
#[derive(clap::Args)]
pub struct Push {
    /// A remote's name or address [default: as for `git push`]
    remote: Option<String>,
}

/// Take in the records, reviews and lessons of a remote
///
/// Your checkout is not touched. A record that is broken, huge or from a newer release is named and left out.
#[derive(clap::Args)]
pub struct Fetch {
    /// A remote's name or address [default: as for `git push`]
    remote: Option<String>,
}

impl Push {
    pub fn run(self, context: &Context) -> Result<Output> {
        share::sync(context, self.remote.as_deref(), true).map(output)
    }
}

impl Fetch {
    pub fn run(self, context: &Context) -> Result<Output> {
        share::sync(context, self.remote.as_deref(), false).map(output)
    }
}

/// "triage (best, 2 runs), notes"
fn summary(refs: &BTreeSet<Shared>) -> String {
    let skills: BTreeSet<&str> =
        refs.iter().filter(|it| it.kind != RefKind::Notes).map(|it| it.skill.as_str()).collect();
    let of_skill = |skill: &str| {
        let kinds =
            [(RefKind::Best, ""), (RefKind::Run, "run"), (RefKind::Pin, "pin"), (RefKind::Decision, "decision")];
        let parts = kinds.into_iter().filter_map(|(kind, noun)| {
            match refs.iter().filter(|it| it.kind == kind && it.skill == skill).count() {
                0 => None,
                _ if kind == RefKind::Best => Some("best".into()),
                some => Some(count(some, noun)),
            }
        });
        format!("{skill} ({})", parts.collect::<Vec<String>>().join(", "))
    };
    let notes = refs.iter().any(|it| it.kind == RefKind::Notes).then(|| "notes".into());
    skills.into_iter().map(of_skill).chain(notes).collect::<Vec<String>>().join(", ")
}

fn output(Synced { remote, records, lessons }: Synced) -> Output {
    let Transfer { received, sent, removed, joined, reviews, refused } = &records;
    let moves = [
        (format!("from {remote}"), received),
        (format!("to {remote}"), sent),
        ("removed for everyone".into(), removed),
    ];
    let mut lines: Vec<String> = moves
        .iter()
        .filter(|(_, refs)| !refs.is_empty())
        .map(|(way, refs)| format!("{way}: {}", summary(refs)))
        .collect();
    lines.extend(reviews.iter().map(|branch| format!("from {remote}: the review {branch}")));
    let pooled = [(lessons.received, "from"), (lessons.sent, "to"), (lessons.withdrawn, "withdrawn from")];
    lines.extend(
        pooled
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, way)| format!("{way} {remote}: {}", count(*n, "reviewed lesson"))),
    );
    lines.extend(joined.iter().map(|skill| {
        format!("{skill}: the two bests had diverged and are joined; the next run starts from the edits of both")
    }));
    if lines.is_empty() {
        lines.push(if refused.is_empty() { format!("up to date with {remote}") } else { "nothing else is new".into() });
    }
    for (name, error) in refused.iter().take(MOST_REFUSALS_SHOWN) {
        report::error(&error.clone().at(name));
    }
    if refused.len() > MOST_REFUSALS_SHOWN {
        report::hint(&format!("--json lists all {} that were left out", refused.len()));
    }
    let names = |refs: &BTreeSet<Shared>| refs.iter().map(|it| it.name.clone()).collect::<Vec<String>>();
    let errors: Vec<Value> = refused.iter().map(|(name, error)| json!({"ref": name, "error": error})).collect();
    let fields = json!({
        "remote": remote, "received": names(received), "sent": names(sent), "removed": names(removed), "joined": joined, "refused": errors,
        "reviews": reviews, "lessons": lessons,
    });
    Output::new(&fields, lines.join("\n"))
        .exiting(refused.values().map(|error| error.exit_code()).max().unwrap_or_default())
}
