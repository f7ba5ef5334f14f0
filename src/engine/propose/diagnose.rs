//! The request for a capable optimizer: everything that is known, and a free hand.

use super::briefing::{Briefing, DESCRIPTION, Occasion, ProposalContext, editable, open_parts};
use super::examples::{GLIMPSE, bills, describe, fit, overview};
use super::history::{LONGEST_LISTED, history};
use super::reply::Form;
use crate::engine::tasks::Example;
use crate::eval::{Question, Role};
use crate::model::LONGEST_TEXT;
use crate::record::{Goal, Policy};
use crate::skill::{Document, Shape, bundle};
use crate::text::{clip, count, one_line, tagged, unified_diff};
use crate::workspace::{Content, Files};

const METHOD: &str = include_str!("diagnose.md");
const ECONOMIZING: &str = include_str!("economize.md");
const EDITING: &str = "You maintain the instructions that an AI follows in its work. It reads every line on every task. \
    Write as a careful maintainer would: concretely, and in the file's own language and voice. Each change is measured, \
    kept only if it holds up, and then read by the people who own the file.";
const CORRECTIONS: &str = "The owner corrected the replies below. Keep a short list of lasting rules, one bullet each, that \
    would have made the corrections needless. Extend a rule that is there before you add one like it.";
const QUOTE: &str = "You may quote the requests that you are shown as examples, each with its label if answers are labels, and \
    write more of your own.";
const DO_NOT_QUOTE: &str = "These requests are private, and what you write is shared. An edit that repeats one, eight words of one \
    in a row, or a name or number from one, is refused. Write examples of your own.";
const DESCRIBE: &str = "Outside the edits, describe what the AI wrote and what the checks printed in your own words, since \
    quotations of those are taken out.";
/// Successes take the room of this many glimpses, which is a few long ones or a dozen labels.
const SUCCESS_GLIMPSES: usize = 4;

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
    /// Whether the tasks are in git, where the edits go.
    pub may_quote: bool,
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
            Occasion::Cost(_) => (ECONOMIZING.trim(), "The most expensive rollouts"),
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
                overview(&briefing.results).unwrap_or_default() + &briefing.confusions,
                successes(briefing, GLIMPSE.min(self.budget / 100)),
            ),
        };
        let order = order(&briefing.occasion) + &rounds_left(briefing.rounds_left);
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
        let allows_rewrite = has_one_body && is_about_tasks;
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
                "- \"skill\": a whole new text for the main instructions, as a candidate of its own, or empty. Write one when the form \
                 of the text matters, and not just a rule that it lacks. Then \"summary\" is one sentence for the reviewer, and \"dropped\" \
                 says why you left out any of the owner's lines. You need not give edits too."
                    .into(),
            );
        }
        if form.alternatives > 0 {
            lines.push(format!(
                "- \"alternatives\": up to {} further whole texts, each a really different approach. All candidates are raced on the same \
                 tasks, and the best is kept. Use them all when you cannot tell which wording this AI will follow best, as with a small \
                 or erratic model. Give none when it only lacks facts, and would follow any clear statement of them.",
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

    fn setting(&self, ProposalContext { briefing, skill, start, .. }: &ProposalContext) -> String {
        let mut parts = vec![self.target.clone()];
        match skill.shape() {
            Shape::Description => parts.push(DESCRIPTION.into()),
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
        if !briefing.failures.is_empty() {
            parts.push(owners_lines(start, skill, room / 2));
            parts.push(format!("{} {DESCRIBE}", if self.may_quote { QUOTE } else { DO_NOT_QUOTE }));
        }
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

fn owners_lines(start: &Document, skill: &Document, room: usize) -> String {
    let which = match start == skill {
        true => "Every line of them is the owner's.".to_owned(),
        false => {
            let own = start.parts().into_iter().map(|(_, text)| text).collect::<Vec<String>>().join("\n");
            format!(
                "The owner wrote this part of them, and you the rest:\n{}",
                tagged("owners-text", "", &clip(&own, room))
            )
        }
    };
    format!(
        "{which}\nThe owner's lines may serve work that these tasks do not cover. Keep each word for word, in a whole text too: you \
         may move one, or add to its end. One that you leave out or reword is put back, unless a further test shows that it \
         causes failures. Your own lines you may change or delete freely."
    )
}

/// A past success on a task that now fails says most, so those come first.
fn successes(briefing: &Briefing, longest: usize) -> String {
    let past = briefing.failures.iter().filter_map(|failure| {
        let success = briefing.past_successes.iter().find(|it| it.task.id == failure.task.id)?;
        Some(format!("\n\n### {} passed under an earlier version\n{}", success.task.id, describe(success, longest)))
    });
    let is_full =
        |it: &&Example| it.rollout.passed() == Some(true) && it.rollout.marks().iter().all(|mark| mark.score >= 1.0);
    let present =
        briefing.results.iter().filter(is_full).map(|it| format!("\n\n### A success\n{}", describe(it, longest)));
    let mut room = SUCCESS_GLIMPSES * longest;
    let fits = |text: &String| {
        let has_room = room > 0;
        room = room.saturating_sub(text.len());
        has_room
    };
    let shown: String = past.take(SUCCESS_GLIMPSES / 2).chain(present).take_while(fits).collect();
    if shown.is_empty() { shown } else { format!("## Successes, for comparison{shown}") }
}

fn opening(ProposalContext { briefing, skill, .. }: &ProposalContext) -> String {
    match &briefing.occasion {
        Occasion::Failures | Occasion::Condense | Occasion::Cost(_) => String::new(),
        Occasion::Epoch(earlier) => format!(
            "Every few rounds you take the long view. Since you last did, or since the start, the instructions have {}",
            match **earlier == **skill {
                true => "not changed.".to_owned(),
                false => format!("changed so:\n{}", tagged("diff", "", &unified_diff(earlier.text(), skill.text()))),
            }
        ),
        Occasion::Stuck(rounds) => format!(
            "The last {} kept nothing. Take another direction: another reading of the failures, another form, or the best parts \
             of the earlier attempts joined.",
            count(*rounds, "round")
        ),
        Occasion::Corrections => CORRECTIONS.into(),
        Occasion::Flaw(flaw) => format!("A critic has read the instructions.\nFlaw: {}\nFix: {}", flaw.flaw, flaw.fix),
    }
}

fn rounds_left(rounds: Option<usize>) -> String {
    match rounds {
        None => String::new(),
        Some(0) => " This is the last round.".into(),
        Some(rounds) => format!(" There is room for about {} after this one.", count(rounds, "more round")),
    }
}

fn order(occasion: &Occasion) -> String {
    match occasion {
        Occasion::Failures | Occasion::Stuck(_) | Occasion::Corrections => "Diagnose the failures, and change the instructions.",
        Occasion::Epoch(_) => {
            "Diagnose the failures, and take the long view too: undo what has done harm, merge your own rules where they \
             repeat or contradict each other, and add guidance that the single rules point to. Then rewrite your advice to yourself."
        }
        Occasion::Cost(Goal::Time) => "Find the waste, and change the instructions so that a task takes less time.",
        Occasion::Cost(_) => "Find the waste, and change the instructions so that a task takes fewer tokens, read and written.",
        Occasion::Flaw(_) => "Make the one smallest edit that mends this flaw.",
        Occasion::Condense => "Give \"replace\" edits that each say the same in fewer words, such as by merging neighbouring lines.",
    }
    .into()
}
