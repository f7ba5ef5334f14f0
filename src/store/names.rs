//! The names of refs, and which of them are shared.

use crate::text::digest;

pub(super) const NOTES: &str = "refs/notes/skillopt";
pub(super) const BRANCHES: &str = "refs/heads/skillopt";
pub(super) const RECORDS: &str = "refs/skillopt";
pub(super) const LOCAL: &str = "refs/skillopt-local";
/// Only a remote has these. They lie beside `RECORDS`, where a release that knows no lessons would refuse them.
pub(super) const LESSONS: &str = "refs/skillopt-lessons";
const LONGEST_NAME: usize = 64;
/// What `ref_component` adds to a name that it had to change.
const HASH_LENGTH: usize = 6;

/// In the order in which they are shared: evidence goes before what rests on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RefKind {
    Decision,
    Run,
    Pin,
    Notes,
    Best,
}

/// A ref that `push` and `fetch` carry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shared {
    pub kind: RefKind,
    pub skill: String,
    /// The id of a run or a decision, or the name of a pin.
    pub leaf: String,
    pub name: String,
}

impl Shared {
    /// None for any other ref, and for a name that we would never write.
    pub fn parse(name: &str) -> Option<Self> {
        let (kind, skill, leaf) = match name.split('/').collect::<Vec<&str>>()[..] {
            ["refs", "notes", "skillopt"] => (RefKind::Notes, "skillopt", "notes"),
            ["refs", "heads", "skillopt", skill, "best"] => (RefKind::Best, skill, "best"),
            ["refs", "skillopt", "decisions", skill, id] => (RefKind::Decision, skill, id),
            ["refs", "skillopt", "runs", skill, id] => (RefKind::Run, skill, id),
            ["refs", "skillopt", "pins", skill, pin] => (RefKind::Pin, skill, pin),
            _ => return None,
        };
        (is_safe(skill) && is_safe(leaf)).then(|| Self {
            kind,
            skill: skill.into(),
            leaf: leaf.into(),
            name: name.into(),
        })
    }
}

/// Whether a ref has one of the tool's names: a record, a local one, or a branch, here or on a remote.
pub fn is_ours(name: &str) -> bool {
    matches!(
        name.split('/').collect::<Vec<&str>>()[..],
        ["refs", "skillopt" | "skillopt-local" | "skillopt-lessons", ..]
            | ["refs", "notes", "skillopt"]
            | ["refs", "heads", "skillopt", _, "best"]
            | ["refs", "heads", "skillopt", _, "review", _]
            | ["refs", "remotes", _, "skillopt", _, "best"]
            | ["refs", "remotes", _, "skillopt", _, "review", _]
    )
}

pub struct ReviewRef<'a> {
    pub skill: &'a str,
    pub branch: String,
    /// None for a local branch.
    pub remote: Option<&'a str>,
}

pub fn review_branch(name: &str) -> Option<ReviewRef<'_>> {
    let (remote, skill, id) = match name.split('/').collect::<Vec<&str>>()[..] {
        ["refs", "heads", "skillopt", skill, "review", id] => (None, skill, id),
        ["refs", "remotes", remote, "skillopt", skill, "review", id] => (Some(remote), skill, id),
        _ => return None,
    };
    (is_safe(skill) && is_safe(id)).then(|| ReviewRef {
        skill,
        branch: format!("skillopt/{skill}/review/{id}"),
        remote,
    })
}

pub fn is_notes(name: &str) -> bool {
    name.starts_with("refs/notes/")
}

pub fn of_branch(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

pub fn is_lesson(name: &str) -> bool {
    name.starts_with(LESSONS)
}

pub fn is_local(name: &str) -> bool {
    name.starts_with(LOCAL)
}

/// Whether a name can stand in a ref, a path and a command as it is.
pub fn is_safe(name: &str) -> bool {
    !name.is_empty() && name.chars().count() <= LONGEST_NAME + 1 + HASH_LENGTH && cleaned(name) == name
}

fn cleaned(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || "._-".contains(c) { c } else { '-' };
    let cleaned = name.chars().map(safe).collect::<String>().replace("..", "-").replace(".lock", "-lock");
    cleaned.trim_matches(['.', '-']).to_owned()
}

/// What the records of a file that is no `SKILL.md` are filed under.
pub fn of_file(path: &str) -> String {
    ref_component(&path.replace('/', "-"))
}

/// A name that is safe in a ref and as a folder. One that had to change gets a hash, to stay distinct.
pub(super) fn ref_component(name: &str) -> String {
    match cleaned(&name.chars().take(LONGEST_NAME).collect::<String>()).as_str() {
        same if same == name && !name.is_empty() => same.to_owned(),
        "" => digest(name)[..HASH_LENGTH].to_owned(),
        changed => format!("{changed}-{}", &digest(name)[..HASH_LENGTH]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_makes_a_valid_and_distinct_ref_that_is_shared() {
        let long = "x".repeat(200);
        let names =
            ["triage", "CLAUDE.md", "a b", "a-b", "..", "", "-x", "x.lock", "a...b", "@{1}", "../up", "résumé", &long];
        let components: std::collections::HashSet<String> = names.map(ref_component).into();
        assert_eq!(components.len(), names.len());
        for name in components.iter().map(|it| format!("{BRANCHES}/{it}/best")) {
            assert!(
                git2::Reference::is_valid_name(&name) && Shared::parse(&name).is_some() && is_ours(&name),
                "{name}"
            );
        }
        assert!(["triage", "CLAUDE.md", "résumé"].iter().all(|name| components.contains(*name)));
    }

    #[test]
    fn local_refs_odd_names_and_other_branches_are_not_shared() {
        let names = [
            "refs/skillopt-local/undo/a",
            "refs/skillopt/runs/a/$(x)",
            "refs/skillopt/pins/-a/b",
            "refs/heads/skillopt/mine",
        ];
        assert!(names.iter().all(|name| Shared::parse(name).is_none()));
        assert!(!is_ours("refs/heads/skillopt/mine"));
    }
}
