//! The result of `compare`, as text, Markdown and JSON.

use serde_json::{Value, json};

use super::figures::{self, percent};
use super::markdown;
use crate::audit::ChangedLine;
use crate::eval::{Contrast, RuleResult, Score};
use crate::text::{count, one_line};

/// So many times the tokens or the time is worth a remark.
const DEARER: f64 = 1.5;
/// Shorter waits are mostly the network's.
const NOTICEABLE_SECONDS: f64 = 0.5;
const MOST_LINES: usize = 40;
const COLUMNS: [&str; 5] = ["", "score", "95% interval", "tokens", "time"];

pub struct Report<'a> {
    pub skill: &'a str,
    pub model: &'a str,
    /// What the old and the new text are called.
    pub names: [&'a str; 2],
    pub contrast: Contrast<'a>,
    pub rules: Vec<RuleResult>,
    pub lines: Vec<ChangedLine>,
    pub bill: String,
}

impl Report<'_> {
    fn scores(&self) -> [Score; 3] {
        let [without, _] = self.contrast.lift.scores();
        let [old, new] = self.contrast.change.scores();
        [without, old, new]
    }

    pub fn p_value(&self) -> f64 {
        self.contrast.p_values().into_iter().fold(1.0, f64::min)
    }

    fn headline(&self) -> String {
        let verdict = self.contrast.difference().to_string().replace('-', " ");
        let place = self.contrast.losing_repository().map(|part| format!(" in {}; over all", part.name()));
        let verdict = verdict + &place.unwrap_or_default();
        let untested = self.lines.iter().filter(|it| it.is_untested()).count();
        let gap = if untested == 0 {
            String::new()
        } else {
            format!("; no task exercised {untested} of {}", count(self.lines.len(), "changed line"))
        };
        let Some(it) = self.contrast.change.paired().comparison() else { return verdict + &gap };
        let scores = format!("{} -> {}", percent(it.baseline), percent(it.candidate));
        let tasks = count(it.tasks, "task");
        format!(
            "{verdict}, {scores} on {tasks} ({}; {} better, {} worse, {}){gap}",
            figures::gain(&it),
            it.better,
            it.worse,
            figures::p_value(self.p_value())
        )
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let labels = ["no skill".into(), format!("old ({})", self.names[0]), format!("new ({})", self.names[1])];
        let row = |((label, score), effort): ((String, Score), crate::eval::MeanUsage)| {
            let interval = score.interval.map(percent).join(" to ");
            vec![
                label,
                percent(score.score),
                interval,
                format!("{:.0}", effort.tokens),
                format!("{:.2}s", effort.seconds),
            ]
        };
        labels.into_iter().zip(self.scores()).zip(self.contrast.usage()).map(row).collect()
    }

    fn remarks(&self) -> Vec<String> {
        let contrast = &self.contrast;
        let [_, old, new] = self.contrast.usage();
        let comparison = contrast.change.paired().comparison();
        let mut lines = Vec::from_iter(
            contrast.change.repositories().iter().map(|part| format!("In {}.", figures::repository(part))),
        );
        let [better, worse] = contrast.movers();
        let broken = contrast.broken.iter().map(|task| task.id.as_str()).collect();
        let always_failing = contrast.hidden_losses();
        for (label, tasks) in [
            ("Must pass, and no longer do", broken),
            ("Now fail every time", always_failing),
            ("Worse", worse),
            ("Better", better),
        ] {
            lines.extend((!tasks.is_empty()).then(|| format!("{label}: {}.", figures::listed(&tasks))));
        }
        let unmeasured = comparison.map(|it| it.unmeasured).filter(|counts| *counts != [0, 0]);
        lines.extend(
            unmeasured.map(|[old, new]| format!("Rollouts with no score, which are left out: {old} old, {new} new.")),
        );
        lines.extend(contrast.change.effort().iter().flat_map(|it| super::effort::lines(it, true)));
        let is_slower = new.seconds > NOTICEABLE_SECONDS;
        for (what, old, new, counts) in
            [("tokens", old.tokens, new.tokens, true), ("time", old.seconds, new.seconds, is_slower)]
        {
            lines.extend(
                (counts && old > 0.0 && new >= DEARER * old)
                    .then(|| format!("The new text takes {:.1} times the {what}.", new / old)),
            );
        }
        lines.extend(
            contrast.is_too_small().then(|| "With so few tasks, no difference could be told from chance.".into()),
        );
        lines.extend((contrast.skipped > 0).then(|| {
            format!("That settled it, so {} did not run; --all-tasks runs every one.", count(contrast.skipped, "task"))
        }));
        lines.push(format!("Tokens and time are for one task, with {}. {}.", self.model, self.bill));
        lines
    }

    /// The untested lines come first.
    fn coverage(&self) -> String {
        let mut lines: Vec<&ChangedLine> = self.lines.iter().collect();
        lines.sort_by_key(|it| !it.is_untested());
        let entry = |it: &&ChangedLine| {
            let by = it.by.as_ref().map(|by| format!(" ({})", one_line(by, 50))).unwrap_or_default();
            format!(
                "{:9}  {}:{}  {} {}{by}\n",
                it.coverage,
                it.file,
                it.line,
                if it.removed { '-' } else { '+' },
                one_line(&it.text, 100)
            )
        };
        let more =
            lines.len().checked_sub(MOST_LINES + 1).map(|more| format!("and {} more, which --json lists\n", more + 1));
        lines.iter().take(MOST_LINES).map(entry).chain(more).collect()
    }

    pub fn text(&self) -> String {
        let table: String = super::table(&COLUMNS, &self.rows()).lines().map(|line| format!("  {line}\n")).collect();
        let coverage = (!self.lines.is_empty())
            .then(|| format!("Changed lines:\n{}", textwrap::indent(self.coverage().trim_end(), "  ")));
        let scores = format!("{}: {}\n\n{table}\n  {}", self.skill, self.headline(), self.remarks().join("\n  "));
        Vec::from_iter([scores].into_iter().chain(coverage).chain(super::rules::text(&self.rules))).join("\n\n")
    }

    pub fn markdown(&self) -> String {
        let table = markdown::table(&COLUMNS, &self.rows());
        let skill = markdown::escaped(self.skill);
        let remarks = markdown::verbatim(&self.remarks().join("\n"));
        let coverage =
            (!self.lines.is_empty()).then(|| format!("Changed lines:\n\n{}", markdown::verbatim(&self.coverage())));
        let scores = format!("### {skill}: {}\n\n{table}\n{remarks}", self.headline());
        Vec::from_iter([scores].into_iter().chain(coverage).chain(super::rules::markdown(&self.rules))).join("\n")
    }

    pub fn json(&self) -> Value {
        let contrast = &self.contrast;
        let [better, worse] = self.contrast.movers();
        let comparison = contrast.change.paired().comparison();
        let mut fields = json!({
            "skill": self.skill, "outcome": contrast.difference(), "model": self.model, "tasks": contrast.change.rows.len(),
            "baseline": comparison.as_ref().map(|it| it.baseline), "candidate": comparison.as_ref().map(|it| it.candidate),
            "p_value": self.p_value(), "comparison": comparison, "better": better, "worse": worse,
            "broken": contrast.broken.iter().map(|task| &task.id).collect::<Vec<_>>(),
            "always_failing": contrast.always_failing.iter().map(|task| &task.id).collect::<Vec<_>>(),
            "skipped_tasks": contrast.skipped, "repositories": contrast.change.repositories(),
             "effort": contrast.change.effort(), "rules": self.rules, "lines": self.lines,
        });
        for ((name, score), effort) in ["without", "old", "new"].into_iter().zip(self.scores()).zip(contrast.usage()) {
            fields[name] = json!(score);
            fields[name]["tokens"] = json!(effort.tokens);
            fields[name]["seconds"] = json!(effort.seconds);
        }
        fields
    }
}
