//! What the optimizer is told, whichever way it is asked.

use std::rc::Rc;

use super::examples::confusions;
use crate::engine::lineage::Lineage;
use crate::engine::table::Table;
use crate::engine::tasks::{Example, OpenTasks};
use crate::engine::version::Version;
use crate::record::{Flaw, Goal, Rejection};
use crate::skill::{Document, Edit, SKILL_FILE, Shape, bundle};
use crate::text::{clip, count, tagged, unified_diff};

pub const UNWANTED: &str = "The owner does not want these edits, in any wording";
pub const DESCRIPTION: &str =
    "The instructions are a skill's description, from which alone an agent decides whether to load it.";
/// Earlier leaders that a request tells of, besides the starting text.
const MOST_EARLIER: usize = 4;
/// Tasks that a losing candidate broke, which are shown whole.
const MOST_BROKEN: usize = 2;

/// Why the optimizer is asked.
#[derive(Default)]
pub enum Occasion<'a> {
    #[default]
    Failures,
    /// The slow update, with the text as it was when the epoch began.
    Epoch(Rc<Document>),
    /// Rounds in a row that kept nothing.
    Stuck(usize),
    /// The owner's corrections, for `sleep`.
    Corrections,
    /// A critic's finding, for `evolve`.
    Flaw(&'a Flaw),
    /// The most expensive rollouts stand in the place of failures, whether or not they pass.
    Cost(Goal),
    /// Fewer words, for `shrink`.
    Condense,
}

/// A candidate that lost a race.
pub struct Attempt {
    /// The leader that it met, and itself.
    pub sides: [Version; 2],
    pub feedback: String,
}

/// An attempt as the optimizer is told of it.
pub struct Loss<'a> {
    /// Its diff against the leader, or its whole text if that is shorter.
    pub text: String,
    pub feedback: String,
    pub confusions: String,
    /// Train tasks that passed without it and failed with it.
    pub broken: Vec<Example<'a>>,
}

#[derive(Default)]
pub struct Briefing<'a> {
    pub occasion: Occasion<'a>,
    /// The most telling first. Asking leaves those that were shown.
    pub failures: Vec<Example<'a>>,
    /// Every train task that has run under the skill.
    pub results: Vec<Example<'a>>,
    /// Successes under earlier leaders, the latest leader's first.
    pub past_successes: Vec<Example<'a>>,
    /// Where answers are labels, which the leader takes for which.
    pub confusions: String,
    /// A line for each earlier leader, with its score beside the present one's.
    pub earlier: Vec<String>,
    pub losses: Vec<Loss<'a>>,
    /// About how many more requests will follow this one.
    pub rounds_left: Option<usize>,
    pub advice: String,
    /// How many further candidates there is room to measure.
    pub alternatives: usize,
}

impl<'a> Briefing<'a> {
    /// All that the table says of earlier versions. Tasks outside `train` appear only in counts.
    pub fn of_history(table: &Table, lineage: &Lineage, tasks: &OpenTasks<'a>, attempts: &[Attempt]) -> Self {
        let (leader, all) = (lineage.leader(), tasks.all());
        let former = &lineage.leaders[..lineage.leaders.len() - 1];
        let passes = |version: &Version| {
            let mut results = tasks.results(table, version);
            results.retain(|it| !table.falls_short(&it.rollout));
            results
        };
        let score = |(at, version): (usize, &Version)| {
            let it = table.paired([version, leader], &all).comparison()?;
            let name = match former.len() - at {
                _ if at == 0 => "The owner's text".to_owned(),
                1 => "The previous version".to_owned(),
                back => format!("The version from {back} changes ago"),
            };
            let [then, now] = [it.baseline, it.candidate].map(|score| 100.0 * score);
            Some(format!(
                "- {name} scored {then:.0}%, and the present one {now:.0}%, on {} that both did.",
                count(it.tasks, "task")
            ))
        };
        let told = former
            .iter()
            .map(|it| &it.version)
            .enumerate()
            .filter(|(at, _)| *at == 0 || at + MOST_EARLIER >= former.len());
        let loss = |Attempt { sides: [rival, loser], feedback }: &Attempt| {
            let passed = passes(rival);
            let mut broken = tasks.results(table, loser);
            broken.retain(|it| table.falls_short(&it.rollout) && passed.iter().any(|own| own.task.id == it.task.id));
            broken.truncate(MOST_BROKEN);
            let diff = unified_diff(leader.document.text(), loser.document.text());
            let whole = loser.document.body();
            let text =
                if whole.len() < diff.len() { tagged("candidate", "", &whole) } else { tagged("diff", "", &diff) };
            Loss { text, feedback: feedback.clone(), confusions: confusions(table, loser, &all), broken }
        };
        Self {
            past_successes: former.iter().rev().flat_map(|it| passes(&it.version)).collect(),
            confusions: confusions(table, leader, &all),
            earlier: told.filter_map(score).collect(),
            losses: attempts.iter().map(loss).collect(),
            ..Self::default()
        }
    }
}

/// A briefing, with the skill and the history that it is about.
pub struct ProposalContext<'c, 'a> {
    pub briefing: &'c Briefing<'a>,
    pub skill: &'c Document,
    /// The text that the run began with.
    pub start: &'c Document,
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
