//! The message of a commit that brings trained edits to a person's branch. It is also a pull request's body,
//! so all that a model or a task file wrote is indented, which Markdown leaves as it is.

use super::{changes, figures, run};
use crate::record::{LoggedRollout, Method, MethodName, Round};
use crate::store::{CHECKED, RunRecord, TrainedEdit, Veto};
use crate::text::{count, one_line};

/// With more, the body would not fit on a command line.
const MOST_EDITS: usize = 24;
const MOST_RUNS: usize = 4;
const WIDEST_EDIT: usize = 300;
const WIDEST_LINE: usize = 72;

pub struct Message {
    pub title: String,
    pub body: String,
    trailers: String,
}

impl Message {
    pub fn whole(&self) -> String {
        format!("{}\n\n{}\n\n{}", self.title, self.body, self.trailers)
    }
}

pub struct Story<'a> {
    pub skill: &'a str,
    pub label: &'a str,
    pub gained: Vec<TrainedEdit>,
    pub lost: Vec<Veto>,
    /// The latest first.
    pub runs: Vec<SourceRun>,
}

/// A run that wrote some of the edits.
pub struct SourceRun {
    pub record: RunRecord,
    pub rounds: Vec<Round>,
    pub rollouts: Vec<LoggedRollout>,
    /// Whether it scored the very text that the commit has.
    pub is_exact: bool,
}

impl Story<'_> {
    pub fn message(&self, trailers: String) -> Message {
        let exact = self.runs.iter().find(|run| run.is_exact);
        let label = self.label;
        let conclusion = exact.and_then(|run| run.record.conclusion.as_ref());
        // A run's account is of its own edits, so it does not tell of a commit that has others too.
        let is_whole_story = exact.is_some_and(|run| self.gained.iter().all(|edit| edit.run == run.record.run));
        let changed =
            conclusion.and_then(|it| it.changes.as_ref()).filter(|_| is_whole_story && !self.gained.is_empty());
        let account = changed.and_then(|it| it.account.as_ref());
        let title = account.map_or_else(|| self.plain_title(exact), |it| it.title.clone());
        let mut parts =
            Vec::from_iter(account.map(|it| textwrap::indent(&textwrap::fill(&it.summary, WIDEST_LINE), "    ")));
        parts.extend(
            changed
                .filter(|it| !it.removed.is_empty())
                .map(|it| textwrap::indent(&changes::lines(it).join("\n"), "    ")),
        );
        parts.extend(
            self.runs
                .iter()
                .filter(|it| it.record.policy.method != Method::Correct)
                .take(MOST_RUNS)
                .map(SourceRun::evidence),
        );
        if label == "unconfirmed" {
            parts.insert(0, "Unconfirmed: no unseen tasks have shown that this is a gain.".into());
        }
        if self.only_corrects() {
            parts.insert(
                0,
                "The facts were checked against the repository. The effect on the agent was not measured.".into(),
            );
        } else if exact.is_none() || label == CHECKED {
            parts.push("No run has confirmed this very text. `git skillopt compare` measures it.".into());
        }
        let lost = self
            .lost
            .iter()
            .map(|veto| format!("    {}\n      {}", veto.edit.change.headline(WIDEST_EDIT), veto.describe()));
        let lists: [(&str, Vec<String>); 2] =
            [("Edits", self.gained.iter().map(|edit| self.edit(edit)).collect()), ("Taken out", lost.collect())];
        for (heading, entries) in lists.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            let more = entries
                .len()
                .checked_sub(MOST_EDITS + 1)
                .map_or_else(String::new, |more| format!("\n    and {} more", more + 1));
            parts.push(format!("{heading}:\n\n{}{more}", entries[..entries.len().min(MOST_EDITS)].join("\n")));
        }
        Message { title, body: parts.join("\n\n"), trailers }
    }

    /// A checked version may also bring trained edits that the branch lacked.
    fn only_corrects(&self) -> bool {
        let is_trained = |edit: &TrainedEdit| {
            self.runs.iter().any(|it| it.record.run == edit.run && it.record.policy.method != Method::Correct)
        };
        self.label == CHECKED && !self.gained.iter().any(is_trained)
    }

    /// Where no model has named the change, its first rule does.
    fn plain_title(&self, exact: Option<&SourceRun>) -> String {
        let skill = self.skill;
        match (&self.gained[..], self.lost.len()) {
            ([], 0) => format!("Update {skill} ({})", self.label),
            ([], lost) => format!("Revert {} of {skill}", count(lost, "edit")),
            (gained, _) if exact.is_some_and(|run| run.record.policy.method.name() == MethodName::Shrink) => {
                format!("Shrink {skill} by {} ({})", count(gained.len(), "edit"), self.label)
            }
            (gained, _) if self.only_corrects() => format!("Correct {} of {skill}", count(gained.len(), "line")),
            ([first, others @ ..], _) => {
                let more = if others.is_empty() {
                    String::new()
                } else {
                    format!(", and {}", count(others.len(), "more edit"))
                };
                let edit = first.change.as_edit();
                let (verb, text) =
                    if edit.added().trim().is_empty() { ("Remove", edit.removed()) } else { ("Add", edit.added()) };
                let text = text.trim_start_matches(['-', '*', '#', ' ', '\n']).trim_end_matches(['.', '\n']);
                format!("{verb} \"{}\"{more}", one_line(text, WIDEST_LINE - verb.len() - more.len() - 3))
            }
        }
    }

    fn edit(&self, edit: &TrainedEdit) -> String {
        let commit = edit.commit.to_string();
        let rulings = self.runs.iter().flat_map(|run| &run.rounds).flat_map(|round| &round.edits);
        let worth = rulings.into_iter().find(|ruling| ruling.commit.as_ref() == Some(&commit)).map(run::worth);
        let lines = [
            Some(edit.change.headline(WIDEST_EDIT)),
            Some(format!("  why: {}", one_line(&edit.rationale, WIDEST_EDIT))).filter(|_| !edit.rationale.is_empty()),
            Some(format!(
                "  {}: {}",
                figures::short(&commit),
                one_line(worth.as_deref().unwrap_or("its run is not in this clone"), WIDEST_EDIT)
            )),
        ];
        lines.into_iter().flatten().map(|line| format!("    {line}")).collect::<Vec<String>>().join("\n")
    }
}

impl SourceRun {
    fn evidence(&self) -> String {
        let record = &self.record;
        let conclusion = self.record.conclusion.as_ref();
        let mut lines = vec![run::state(record)];
        lines.extend(conclusion.and_then(|it| run::fine_print(it.evidence.as_ref()?)));
        lines.extend(conclusion.and_then(|it| it.effort).iter().flat_map(|it| super::effort::lines(it, true)));
        lines.extend(conclusion.and_then(|it| Some(format!("Not promoted: {}.", it.doubt.as_ref()?))));
        for (word, tasks) in ["Better", "Worse"].into_iter().zip(self.movers()).filter(|(_, tasks)| !tasks.is_empty()) {
            lines.push(format!("{word}: {}", figures::listed(&tasks)));
        }
        let models: Vec<String> =
            record.models.iter().map(|(role, model)| format!("{} {model}", role.name())).collect();
        lines.extend([format!("Models: {}", models.join(", ")), format!("Cost: {}", figures::bill(&record.spent))]);
        format!(
            "Run {}:\n{}",
            record.run,
            lines.iter().map(|line| format!("\n    {}", one_line(line, 2 * WIDEST_EDIT))).collect::<String>()
        )
    }

    /// The tasks that did better, and those that did worse.
    fn movers(&self) -> [Vec<&str>; 2] {
        let all = super::movers::movements(&self.record, &self.rollouts);
        [1.0, -1.0].map(|sign| all.iter().filter(|it| it.went(sign)).map(|it| it.task).collect())
    }
}
