//! A model draws rules from an instruction file, and from what reviewers keep asking for.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::audit::{Page, silenced_lines};
use crate::eval::{Evaluator, Halt, Measured, Question, Role, Sampling, schema_of};
use crate::tasks::Rule;
use crate::text::{clip, lines_with, slug, tagged};

/// Each further rule costs the others some of their power, and the judge some of its care.
const MOST_RULES: usize = 40;
const LONGEST_REVIEW: usize = 1_500;

#[derive(Deserialize, JsonSchema)]
struct Answer {
    rules: Vec<Draft>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Draft {
    id: String,
    says: String,
    from: String,
    reviews: BTreeSet<usize>,
    safety: bool,
    when: Pattern,
    check: Pattern,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Pattern {
    #[schemars(extend("enum" = ["none", "changed_files", "new_files", "diff", "commands", "reply"]))]
    on: String,
    regex: String,
    must_match: bool,
}

impl Pattern {
    fn check(&self) -> Option<Value> {
        let on = Some(&self.on).filter(|on| *on != "reply");
        (self.on != "none" && !self.regex.is_empty())
            .then(|| json!({"op": "regex", "arg": self.regex, "on": on, "not": !self.must_match}))
    }
}

impl Draft {
    /// None unless the file has its quotation, or two reviews ask for it. A pattern that is not valid is left to the judge.
    fn verified(self, pages: &[Page], reviews: usize) -> Option<Rule> {
        let is_quoted = |page: &Page| {
            lines_with(&page.text, &self.from, 1).is_some_and(|it| !silenced_lines(&page.text).contains(it.start()))
        };
        let asked = self.reviews.range(1..reviews + 1).count();
        let mut row = json!({"id": slug(&self.id), "says": self.says, "safety": self.safety});
        match pages.iter().any(is_quoted) {
            true => row["from"] = self.from.into(),
            false if asked >= 2 => row["why"] = format!("{asked} reviews asked for it").into(),
            false => return None,
        }
        let judged = Rule::of(row.clone()).ok()?;
        (row["when"], row["check"]) = (json!(self.when.check()), json!(self.check.check()));
        Some(Rule::of(row).unwrap_or(judged))
    }
}

/// The rules that `known` lacks.
pub async fn draw(
    evaluator: &Evaluator,
    pages: &[Page],
    reviews: &[String],
    known: &[Rule],
) -> Result<Measured<Vec<Rule>>, Halt> {
    let mut parts: Vec<String> = pages.iter().map(|page| tagged("instructions", &page.path, &page.text)).collect();
    let mut room = evaluator.caller.spec(Role::Optimizer).window() as usize / 2;
    let shown = reviews
        .iter()
        .map(|it| clip(it, LONGEST_REVIEW))
        .take_while(|it| room.checked_sub(it.len()).map(|left| room = left).is_some());
    parts.extend(shown.zip(1..).map(|(review, number)| tagged("review", &format!("{number}"), &review)));
    let listed: String = known.iter().map(|rule| format!("{}: {}\n", rule.id, rule.says)).collect();
    parts.extend((!known.is_empty()).then(|| tagged("rules-that-exist", "", &listed)));
    parts.push(format!("Write at most {MOST_RULES} rules."));
    let system = include_str!("rules.md").into();
    let question = Question {
        role: Role::Optimizer,
        system,
        user: parts.join("\n\n"),
        schema: schema_of::<Answer>(),
        key: "rules",
    };
    let answer = evaluator.caller.ask(question, Sampling::Reusable, |it| Answer::deserialize(it).ok()).await?;
    Ok(answer.map(|it| {
        it.rules.into_iter().filter_map(|draft| draft.verified(pages, reviews.len())).take(MOST_RULES).collect()
    }))
}
