//! What the optimizer is told, whichever way it is asked.

use crate::engine::task_stats::Example;
use crate::record::{Flaw, Goal, Rejection};
use crate::skill::{Document, Edit, SKILL_FILE, Shape, bundle};
use crate::text::{clip, tagged};

/// Why the optimizer is asked.
#[derive(Default)]
pub enum Occasion<'a> {
    #[default]
    Failures,
    /// The slow update.
    Epoch(Epoch<'a>),
    /// Rounds in a row that kept nothing.
    Stuck(usize),
    /// The owner's corrections, for `sleep`.
    Corrections,
    /// A critic's finding, for `evolve`.
    Flaw(&'a Flaw),
    /// The end of a run, with the skill that it began with.
    Tidy(Document),
    /// The dearest rollouts stand in the place of failures, whether or not they pass.
    Cost(Goal),
    /// Fewer words, for `shrink`.
    Condense,
}

/// The skill as it was when an epoch began, and the train tasks that have run under both.
pub struct Epoch<'a> {
    pub earlier: Document,
    /// Each task's result then, and now.
    pub tasks: Vec<[Example<'a>; 2]>,
}

/// A candidate that lost at the gate.
#[derive(Clone)]
pub struct Attempt<'a> {
    pub diff: String,
    pub feedback: String,
    /// Train tasks that pass without it and failed with it.
    pub broken: Vec<Example<'a>>,
}

#[derive(Default)]
pub struct Briefing<'a> {
    pub occasion: Occasion<'a>,
    /// The most telling first. Asking leaves those that were shown.
    pub failures: Vec<Example<'a>>,
    /// Every train task that has run under the skill.
    pub results: Vec<Example<'a>>,
    pub attempts: Vec<Attempt<'a>>,
    pub advice: String,
    /// How many further candidates there is room to measure.
    pub alternatives: usize,
}

/// A briefing, with the skill and the history that it is about.
pub struct ProposalContext<'c, 'a> {
    pub briefing: &'c Briefing<'a>,
    pub skill: &'c Document,
    pub rejected: &'c [Rejection],
    pub passed_over: &'c [(Edit, String)],
    pub most_edits: usize,
}

/// The parts of a skill that an optimizer may edit. The main one is always there, and others as far as there is room.
pub fn open_parts(skill: &Document, trains_scripts: bool, mut room: usize) -> Vec<(String, String)> {
    let mut parts = skill.parts();
    if skill.shape().is_whole() {
        parts.retain(|(name, _)| trains_scripts || !bundle::is_script(name));
        parts.retain(|(name, text)| name.is_empty() || room.checked_sub(text.len()).map(|left| room = left).is_some());
    }
    parts
}

pub fn editable(skill: &Document, trains_scripts: bool, room: usize) -> String {
    let parts = open_parts(skill, trains_scripts, room);
    let name = |own: &str| if parts.len() > 1 && own.is_empty() { SKILL_FILE.to_owned() } else { own.to_owned() };
    let context = matches!(skill.shape(), Shape::Learned | Shape::Description)
        .then(|| tagged("read-only", "", &clip(&skill.body(), room)));
    let shown = parts.iter().map(|(own, text)| tagged("instructions", &name(own), text));
    context.into_iter().chain(shown).collect::<Vec<String>>().join("\n\n")
}

/// A skill as a critic or a writer of tasks reads it.
pub fn instructions(skill: &Document) -> String {
    let purpose = Some(skill.description()).filter(|text| !text.is_empty()).map(|text| format!("Purpose: {text}\n\n"));
    purpose.unwrap_or_default() + &tagged("instructions", "", &skill.reading(&[]))
}
