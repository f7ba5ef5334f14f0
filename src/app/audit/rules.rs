//! Where a suite's rules come from, and what the person's sessions say of them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::app::tasks::search::Search;
use crate::app::transcripts::Sources;
use crate::app::{Context, Subject};
use crate::audit::{self, Page, Project};
use crate::config::Measuring;
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Halt, RuleResult, rule_table};
use crate::folders::entries;
use crate::harvest::{Verdicts, Work};
use crate::history::{LeadKind, MiningLog};
use crate::report::{self, figures};
use crate::store::{Store, UserFile};
use crate::tasks::writer;
use crate::tasks::{Rule, read_rules, rules_file, with_rules, with_rules_retired};
use crate::text::{MIB, count, digest, gist, newline, read_text};

const LOOKBACK_DAYS: u32 = 30;
/// The commits whose reviews are read, and how long that may take.
const REVIEWED_COMMITS: usize = 100;
const LONGEST_SEARCH: Duration = Duration::from_secs(60);
/// With the digest of the text, so that a rule which the owner has deleted is not drawn from the same text again.
const DRAWN: &str = "# A model drew rules from the instructions with this digest:";
const RETIRED: &str = "The instructions no longer have the words that this rule was drawn from.";

/// The sessions in which the agent had the skill.
pub fn sessions(context: &Context, subject: &Subject) -> Vec<Work> {
    let mut sessions = Sources::recent(24 * LOOKBACK_DAYS).read(context, &Verdicts::new()).works;
    sessions.retain(|it| !subject.skill.is_folder() || it.skills.contains(&subject.skill.name()));
    sessions
}

/// The table with no rollout run. It is empty unless some rule applied in a session.
pub fn by_sessions(
    context: &Context,
    subject: &Subject,
    project: &Project,
    flags: &Measuring,
) -> Result<Vec<RuleResult>> {
    let task_path = subject.task_path(&subject.measuring_config(flags)?, &context.surroundings.cwd);
    let rules = read_rules(&rules_file(&task_path))?;
    let sessions = if rules.iter().all(Rule::is_judged) { Vec::new() } else { sessions(context, subject) };
    let pages = subject.page().with_companions(project);
    let table = rule_table(&rules, &[], |rule| audit::sessions::tally(rule, &sessions, project, &pages));
    Ok(if table.iter().any(|it| it.sessions.applied > 0) { audit::placed(table, &pages) } else { Vec::new() })
}

pub struct RulesFile {
    pub path: PathBuf,
    pub rules: Vec<Rule>,
}

impl RulesFile {
    pub fn of(task_path: &Path) -> Result<Self> {
        let path = rules_file(task_path);
        Ok(Self { rules: read_rules(&path)?, path })
    }

    fn text(&self) -> Result<String> {
        if self.path.is_file() { read_text(&self.path, 4 * MIB) } else { Ok(String::new()) }
    }

    /// A rule whose line was deleted or reworded would go on judging the agent by the old words. Returns the file's new text.
    fn retire_outdated(&mut self, text: String, subject: &Subject, pages: &[Page]) -> String {
        // A `CLAUDE.md` and an `AGENTS.md` in one folder share their rules file.
        let beside = entries(subject.skill.folder()).filter(|it| it.extension().is_some_and(|end| end == "md"));
        let texts = pages.iter().map(|page| page.text.clone()).chain(beside.flat_map(|file| read_text(&file, MIB)));
        let texts = Vec::from_iter(texts.map(|text| gist(&text)));
        let is_outdated = |rule: &Rule| {
            !rule.safety
                && rule.from.as_deref().map(gist).is_some_and(|from| texts.iter().all(|text| !text.contains(&from)))
        };
        // Before a model has drawn any, all are the person's own.
        let new = text.contains(DRAWN).then(|| with_rules_retired(&text, is_outdated, RETIRED)).flatten();
        let Some(new) = new else { return text };
        let retired = Vec::from_iter(self.rules.extract_if(.., |rule| is_outdated(rule)).map(|rule| rule.id));
        if !retired.is_empty() {
            report::note(&format!(
                "commented out, as the instructions no longer have their words: {}",
                figures::listed(&retired)
            ));
        }
        new
    }

    /// Adds the person's `own` rules. If the instructions are new to it, it also adds those that a model draws from them and
    /// from the reviews, and the `habits` of the history.
    pub async fn extend(
        &mut self,
        evaluator: &Evaluator,
        subject: &Subject,
        pages: &[Page],
        [own, habits]: [Vec<Rule>; 2],
    ) -> Result<(), Halt> {
        let file = UserFile::read(&self.path)?;
        let mut text = self.text()?;
        let mark = format!("{DRAWN} {:.12}", digest(&Vec::from_iter(pages.iter().map(|page| gist(&page.text)))));
        let mut new = own;
        if !text.contains(&mark) {
            text = self.retire_outdated(text, subject, pages);
            let known = [&self.rules[..], &new, &habits].concat();
            let reviews = if subject.steers_a_project() { reviews(subject).await? } else { Vec::new() };
            match writer::rules::draw(evaluator, pages, &reviews, &known).await? {
                Ok(drawn) => {
                    let rest: String = text.split_inclusive('\n').filter(|line| !line.starts_with(DRAWN)).collect();
                    text = format!("{mark}{}{rest}", newline(&rest));
                    new.extend(drawn);
                }
                Err(reason) => report::warn(&format!("no rules were drawn from the file, as {reason}")),
            }
            new.extend(habits);
        }
        let before = self.rules.len();
        for mut rule in new {
            let is_taken = |id: &String| self.rules.iter().any(|other| other.id == *id);
            rule.id = [rule.id.clone()]
                .into_iter()
                .chain((2..).map(|n| format!("{}-{n}", rule.id)))
                .find(|id| !is_taken(id))
                .unwrap_or_default();
            self.rules.extend(self.rules.iter().all(|other| gist(&other.says) != gist(&rule.says)).then_some(rule));
        }
        if self.rules.is_empty() {
            return Err(Error::unmeasured("there is no rule to measure")
                .hint("give one with --rule, or use a capable model")
                .into());
        }
        let text = with_rules(&text, &self.rules[before..]).ok_or_else(|| {
            Error::usage("rules cannot be added to this file")
                .at(self.path.display())
                .hint("start each rule on a line with `- `")
        })?;
        file.write(&text, &subject.store, "audit")?;
        if self.rules.len() > before {
            let place = self.path.strip_prefix(&subject.root).unwrap_or(&self.path).display();
            report::note(&format!("added {} to {place}", count(self.rules.len() - before, "rule")));
        }
        Ok(())
    }
}

/// What each recent review asked for, the latest first.
async fn reviews(subject: &Subject) -> Result<Vec<String>> {
    let repo = &subject.store.repo;
    let commits = repo.resolve("HEAD")?.map_or(Ok(Vec::new()), |_| repo.first_parents("HEAD"))?;
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    let search = Search {
        repo,
        journal: &MiningLog::open(Store::local_folder(repo).join("mined.jsonl")),
        trials: None,
        wants_fixes: false,
        wants_reviews: true,
        is_known: &|_| false,
        is_dry_run: false,
        max_time: Some(LONGEST_SEARCH),
    };
    let leads = search.run(&commits[..commits.len().min(REVIEWED_COMMITS)]).await?.leads;
    let asked =
        |kind: LeadKind| if let LeadKind::Review(review) = kind { Some(review.criteria().join("\n")) } else { None };
    Ok(leads.into_iter().rev().filter_map(|lead| asked(lead.kind)).filter(|it| !it.is_empty()).collect())
}
