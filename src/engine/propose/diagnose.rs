//! The request for a capable optimizer: everything that is known, and a free hand.

use super::briefing::{Attempt, Epoch, Occasion, ProposalContext, editable, open_parts};
use super::examples::{bills, describe, fit, overview};
use super::reply::Form;
use crate::engine::task_stats::Example;
use crate::eval::{Question, Role};
use crate::model::LONGEST_TEXT;
use crate::record::{Goal, Policy, Rejection};
use crate::skill::{Document, Shape, bundle};
use crate::text::{clip, count, one_line, tagged, unified_diff};
use crate::workspace::{Content, Files};

const METHOD: &str = include_str!("diagnose.md");
const ECONOMIZING: &str = include_str!("economize.md");
const EDITING: &str = "You maintain the instructions that an AI follows in its work. It reads every line on every task. \
    Write as a careful maintainer would: concretely, and in the file's own language and voice. Each change is measured, \
    kept only if it holds up, and then read by the people who own the file.";
const SUCCESSES: usize = 3;
/// Characters of each text of a rollout that is there for comparison.
const GLIMPSE: usize = 1_200;
const MOST_LISTED: usize = 16;
const LONGEST_LISTED: usize = 240;

/// What stays the same from one request to the next.
pub struct Diagnose<'a> {
    pub policy: &'a Policy,
    /// The target, in a sentence.
    pub target: String,
    pub allows_new_files: bool,
    /// Bytes for the whole request.
    pub budget: usize,
    /// Whether the optimizer opens the failures as files, and whether the repository is among those.
    pub reads_files: bool,
    pub has_repository: bool,
}

pub struct Inquiry {
    pub question: Question,
    pub form: Form,
    pub files: Files,
    /// How many of the failures it shows.
    pub shown: usize,
}

impl Diagnose<'_> {
    pub fn inquiry(&self, role: Role, context: &ProposalContext) -> Inquiry {
        let ProposalContext { briefing, skill, .. } = context;
        let form = self.form(context);
        let (method, heading) = match briefing.occasion {
            Occasion::Cost(_) => (ECONOMIZING.trim(), "The dearest runs"),
            _ if briefing.failures.is_empty() => (EDITING, ""),
            _ => (METHOD.trim(), "Failures"),
        };
        let system = [method.to_owned(), self.how_to_answer(skill, &form), self.setting(context)].join("\n\n");
        // History may take a quarter of the budget, and the failures have the rest.
        let history = clip(&history(context), self.budget / 4);
        let opening = clip(&opening(context), self.budget / 4);
        let (overview, successes) = match briefing.occasion {
            Occasion::Cost(goal) => (bills(&briefing.results, goal), String::new()),
            _ => (
                overview(&briefing.results).unwrap_or_default(),
                successes(&briefing.results, GLIMPSE.min(self.budget / 100)),
            ),
        };
        let order = order(&briefing.occasion);
        let spent: usize =
            [&system, &history, &opening, &overview, &successes, &order].iter().map(|part| part.len()).sum();
        let (failures, files, shown) = match self.reads_files {
            true => self.as_files(&briefing.failures),
            false => inline(&briefing.failures, self.budget.saturating_sub(spent)),
        };
        let failures = if failures.is_empty() { failures } else { format!("## {heading}\n\n{failures}") };
        let mut parts = vec![opening, overview, history, failures, successes, order];
        parts.retain(|part| !part.is_empty());
        let question = Question { role, system, user: parts.join("\n\n"), schema: form.schema(), key: "edits" };
        Inquiry { question, form, files, shown }
    }

    fn form(&self, ProposalContext { briefing, skill, most_edits, .. }: &ProposalContext) -> Form {
        let is_about_tasks = matches!(briefing.occasion, Occasion::Failures | Occasion::Epoch(_) | Occasion::Stuck(_));
        let has_one_body =
            skill.shape().is_whole() || (matches!(skill.shape(), Shape::Blocks { .. }) && skill.parts().len() == 1);
        let allows_rewrite = has_one_body && (is_about_tasks || matches!(briefing.occasion, Occasion::Tidy(_)));
        Form {
            most_edits: *most_edits,
            has_files: skill.parts().len() > 1 || (self.allows_new_files && skill.shape().is_whole()),
            allows_rewrite,
            alternatives: if allows_rewrite { briefing.alternatives } else { 0 },
            wants_advice: matches!(briefing.occasion, Occasion::Epoch(_)),
        }
    }

    fn how_to_answer(&self, skill: &Document, form: &Form) -> String {
        let mut lines = vec![
            "Answer in JSON:".to_owned(),
            "- \"diagnosis\": the causes that you found, and your evidence, in brief.".to_owned(),
            format!(
                "- \"edits\": at most {}, of up to {} bytes each, with one idea in each, so that it can be judged and taken back alone. \
                 \"add\" puts \"content\" below the line that holds \"anchor\", or at the end if that is empty. \"replace\" and \"delete\" \
                 change \"anchor\". An anchor quotes the instructions exactly as they stand, and occurs in them once. Edits are made in order. To move text, delete it and add it \
                 unchanged. \"tasks\" has the ids of the tasks shown that the edit should help, which is where it will be tested. \
                 \"rationale\" is one sentence for the reviewer. If no change would help, give no edit.",
                form.most_edits, self.policy.max_edit_bytes
            ),
        ];
        if form.has_files {
            let new = if self.allows_new_files && skill.shape().is_whole() {
                " For long material that few tasks need, \"add\" to a new file references/NAME.md, and point to it from the main file."
            } else {
                ""
            };
            lines.push(format!(
                "- An edit's \"file\" is the name of the instructions that it changes, or empty for the main ones.{new}"
            ));
        }
        if form.allows_rewrite {
            lines.push(
                "- \"skill\": in place of edits, a whole new text for the main instructions, when they are empty, misleading or \
                 badly arranged. Then \"summary\" is one sentence for the reviewer, and \"dropped\" says what you left out of the old text, \
                 and why. Otherwise leave all three empty."
                    .into(),
            );
        }
        if form.alternatives > 0 {
            lines.push(format!(
                "- \"alternatives\": up to {} further whole texts, each a really different approach. They are raced, and the best is kept. \
                 That is dear, so give them only when you cannot tell what this model will follow, as with a small or erratic one.",
                form.alternatives
            ));
        }
        if form.wants_advice {
            lines.push(
                "- \"advice\": a note to yourself for later rounds, in place of the last: which kinds of change work on this AI and \
                 these tasks, and which do not. The AI never sees it."
                    .into(),
            );
        }
        if !skill.frozen().is_empty() {
            lines.push("Text between `frozen` markers must stay exactly as it is, and so must the markers.".into());
        }
        if !skill.placeholders().is_empty() {
            lines.push(format!("Keep these placeholders: {}.", Vec::from_iter(skill.placeholders()).join(", ")));
        }
        lines.extend(
            self.policy
                .max_size
                .map(|limit| format!("The instructions have {} bytes, and may not pass {limit}.", skill.size())),
        );
        lines.join("\n")
    }

    fn setting(&self, ProposalContext { briefing, skill, .. }: &ProposalContext) -> String {
        let mut parts = vec![self.target.clone()];
        match skill.shape() {
            Shape::Description => parts.push(super::DESCRIPTION.into()),
            _ if !skill.description().is_empty() => {
                parts.push(format!("What the instructions are for: {}", skill.description()))
            }
            _ => {}
        }
        if !self.policy.brief.is_empty() {
            parts.push(format!("The owner asks this of you:\n{}", tagged("brief", "", &self.policy.brief)));
        }
        let room = self.budget / 3;
        parts.push(editable(skill, self.policy.trains_scripts, room));
        let shown = open_parts(skill, self.policy.trains_scripts, room);
        let hidden = skill
            .parts()
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| !bundle::is_script(name) && shown.iter().all(|it| it.0 != *name));
        let hidden: Vec<String> = hidden.collect();
        parts.extend(
            (!hidden.is_empty()).then(|| format!("There was no room to show these files: {}.", hidden.join(", "))),
        );
        parts.extend(
            (!briefing.advice.is_empty())
                .then(|| format!("Your advice to yourself from earlier rounds: {}", briefing.advice)),
        );
        parts.join("\n\n")
    }

    fn as_files(&self, failures: &[Example]) -> (String, Files, usize) {
        let mut files = Files::new();
        let mut index = String::new();
        for (at, failure) in failures.iter().enumerate() {
            let path = format!("failures/{}.md", at + 1);
            let id = &failure.task.id;
            index += &format!("\n- {path}: Task {id}: {}", one_line(&failure.task.prompt, LONGEST_LISTED));
            files.insert(path, Content::Text(format!("# Task {id}\n{}\n", describe(failure, LONGEST_TEXT))));
        }
        // Tasks often start from one project, which is given once.
        let mut projects: Vec<&Files> = Vec::new();
        for (at, own) in failures.iter().map(|it| &it.task.task().files).enumerate().filter(|(_, own)| !own.is_empty())
        {
            if !projects.contains(&own) {
                projects.push(own);
                index += &format!("\n- workspaces/{0}/: the files that failures/{0}.md started with", at + 1);
                files.extend(
                    own.iter().map(|(path, content)| (format!("workspaces/{}/{path}", at + 1), content.clone())),
                );
            }
        }
        if self.has_repository {
            index += "\n- repository/: the project, without its history or its tasks. Check what you write against it.";
        }
        let text = format!("Read these in your working folder. Each has its whole trace.{index}");
        (if index.is_empty() { String::new() } else { text }, files, failures.len())
    }
}

fn inline(failures: &[Example], room: usize) -> (String, Files, usize) {
    if failures.is_empty() {
        return Default::default();
    }
    let (shown, longest) = fit(failures, room);
    let mut parts = Vec::new();
    if shown < failures.len() {
        parts.push(format!("To fit your window, {} more are left out.", failures.len() - shown));
    }
    if failures[..shown].iter().any(|it| describe(it, longest) != describe(it, LONGEST_TEXT)) {
        parts.push(format!("To fit your window, long texts are cut to {longest} characters, where you see [...]."));
    }
    parts.extend(failures[..shown].iter().map(|it| format!("### Task {}\n{}", it.task.id, describe(it, longest))));
    (parts.join("\n\n"), Files::new(), shown)
}

fn successes(results: &[Example], longest: usize) -> String {
    let passed = results
        .iter()
        .filter(|it| it.rollout.passed() == Some(true) && it.rollout.marks().iter().all(|mark| mark.score >= 1.0));
    let shown: String =
        passed.take(SUCCESSES).map(|it| format!("\n\n### A success\n{}", describe(it, longest))).collect();
    if shown.is_empty() { shown } else { format!("## Successes, which must stay so{shown}") }
}

/// What was tried before, and what came of it.
fn history(ProposalContext { briefing, rejected, passed_over, .. }: &ProposalContext) -> String {
    let list = |heading: &str, entries: Vec<(String, &str)>| {
        let latest = &entries[entries.len().saturating_sub(MOST_LISTED)..];
        let lines: String =
            latest.iter().map(|(edit, why)| format!("\n{edit} ({})", one_line(why, 2 * LONGEST_LISTED))).collect();
        (!lines.is_empty()).then(|| format!("{heading}:{lines}"))
    };
    let (unwanted, useless): (Vec<&Rejection>, Vec<&Rejection>) = rejected.iter().partition(|it| it.is_final);
    // An attempt is shown whole below, so its edits need no list.
    let is_listed = |feedback: &str| briefing.attempts.iter().all(|attempt| attempt.feedback != feedback);
    let useless = useless.iter().filter(|it| is_listed(&it.feedback));
    let useless = useless
        .map(|it| (it.edit.headline(LONGEST_LISTED), if it.feedback.is_empty() { "no gain" } else { &it.feedback }));
    let passed_over = passed_over.iter().filter(|(_, feedback)| is_listed(feedback));
    let lists = [
        list(
            super::UNWANTED,
            unwanted.iter().map(|it| (it.edit.headline(LONGEST_LISTED), it.reason.as_str())).collect(),
        ),
        list("These edits were tried and did not help", useless.collect()),
        list(
            "These were not kept, and may be mended or tried again",
            passed_over.map(|(edit, why)| (edit.headline(LONGEST_LISTED), why.as_str())).collect(),
        ),
    ];
    let attempt = |Attempt { diff, feedback, broken }: &Attempt| {
        let broken: String =
            broken.iter().map(|it| format!("\nIt broke this one:\n{}", describe(it, GLIMPSE))).collect();
        format!("This candidate was not kept: {feedback}\n{}{broken}", tagged("diff", "", diff))
    };
    let parts: Vec<String> = lists.into_iter().flatten().chain(briefing.attempts.iter().map(attempt)).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!("## Earlier attempts\n\nTheir scores include partial credit.\n\n{}", parts.join("\n\n"))
    }
}

fn opening(ProposalContext { briefing, skill, .. }: &ProposalContext) -> String {
    match &briefing.occasion {
        Occasion::Failures | Occasion::Condense | Occasion::Cost(_) => String::new(),
        Occasion::Epoch(epoch) => review(epoch, skill),
        Occasion::Stuck(rounds) => format!(
            "The last {} kept nothing. Take another direction: another reading of the failures, another form, or the best parts \
             of the earlier attempts joined.",
            count(*rounds, "round")
        ),
        Occasion::Corrections => super::CORRECTIONS.into(),
        Occasion::Flaw(flaw) => format!("A critic has read the instructions.\nFlaw: {}\nFix: {}", flaw.flaw, flaw.fix),
        Occasion::Tidy(start) => format!(
            "Training is over. It changed the instructions piece by piece, and each piece was measured and kept:\n{}",
            tagged("diff", "", &unified_diff(start.text(), skill.text()))
        ),
    }
}

fn review(Epoch { earlier, tasks }: &Epoch, skill: &Document) -> String {
    if earlier == skill {
        return "Since the last epoch, nothing was kept.".into();
    }
    let went = |then: bool, now: bool| {
        let tasks = tasks.iter().filter(move |[before, after]| {
            (before.rollout.passed(), after.rollout.passed()) == (Some(then), Some(now))
        });
        tasks.collect::<Vec<&[Example; 2]>>()
    };
    let ids = |tasks: Vec<&[Example; 2]>| match tasks
        .iter()
        .map(|[it, _]| it.task.id.as_str())
        .collect::<Vec<&str>>()
        .join(", ")
    {
        ids if ids.is_empty() => "none".to_owned(),
        ids => ids,
    };
    let regression = |[before, after]: &&[Example; 2]| {
        format!(
            "\n\nUnder the earlier text:\n{}\nUnder the present one:\n{}",
            describe(before, GLIMPSE),
            describe(after, GLIMPSE)
        )
    };
    format!(
        "Since the last epoch, the instructions have changed like this:\n{}\nOf the tasks that ran under both, these now pass: {}. \
         These still fail: {}. These passed, and now fail: {}.{}",
        tagged("diff", "", &unified_diff(earlier.text(), skill.text())),
        ids(went(false, true)),
        ids(went(false, false)),
        ids(went(true, false)),
        went(true, false).iter().take(SUCCESSES).map(regression).collect::<String>(),
    )
}

fn order(occasion: &Occasion) -> String {
    match occasion {
        Occasion::Failures | Occasion::Stuck(_) | Occasion::Corrections => "Diagnose the failures, and change the instructions.",
        Occasion::Epoch(_) => {
            "Diagnose the failures, and take the long view too: undo what has done harm, and add guidance that the single rules \
             point to. Then rewrite your advice to yourself."
        }
        Occasion::Cost(Goal::Time) => "Find the waste, and change the instructions so that a task takes less time.",
        Occasion::Cost(_) => "Find the waste, and change the instructions so that a task takes fewer tokens, read and written.",
        Occasion::Flaw(_) => "Make the one smallest edit that mends this flaw.",
        Occasion::Tidy(_) => {
            "Tidy them, so that they read as one careful person's work. Merge rules that say the same, and group those that belong \
             together. Where two contradict each other, keep the one that training added. Remove filler. Teach \
             nothing new, keep every rule that helps and the owner's own text, and make them no longer. If they read well, change nothing."
        }
        Occasion::Condense => "Give \"replace\" edits that each say the same in fewer words, such as by merging neighbouring lines.",
    }
    .into()
}
