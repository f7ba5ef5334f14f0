use std::process::ExitCode;

use serde_json::{Value, json};

use super::context::{Context, Subject};
use super::models::{self, Rig};
use super::revision;
use crate::config::{Measuring, Training};
use crate::error::{Error, Result};
use crate::eval::{Bisection, Evaluator};
use crate::git::Id;
use crate::report::figures::{self, percent, short};
use crate::skill::Document;
use crate::text::{count, one_line};

const MOST_VERSIONS: usize = 2000;
/// The two ends take two rollouts of each task, and as many again are kept for the search.
const ROLLOUTS_A_TASK: usize = 4;

/// Find the commit that made a skill worse
///
/// It visits only commits that changed the skill, with today's tasks, and does not touch your checkout.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file
    skill: String,
    /// A commit, a pin or a run at which it did well
    good: String,
    /// A later one at which it does worse
    #[arg(default_value = "HEAD")]
    bad: String,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let subject = context.subject(Some(&self.skill))?;
        let (commits, versions): (Vec<Id>, Vec<Document>) = self.versions(&subject)?.into_iter().unzip();
        let config = subject.config(&self.measuring, &Training::default())?;
        let ((rig, mut tasks), policy) = (Rig::for_measuring(context, &subject, &config).await?, config.policy()?);
        rig.fit(&mut tasks, ROLLOUTS_A_TASK, policy.seed);
        let search = async |evaluator: &Evaluator| evaluator.bisect(&versions, &tasks, policy.metric).await;
        let (found, spent) =
            rig.work(&subject, format!("searching {}", count(commits.len() - 1, "commit")), search).await?;
        let Bisection { ends, p_value, chances, broken } = match found {
            Ok(found) => found,
            Err(halt) => return Ok(models::print_failure(context, halt, spent)),
        };
        let mut suspects: Vec<(String, f64)> = commits[1..].iter().map(Id::to_string).zip(chances).collect();
        suspects.sort_by(|a, b| b.1.total_cmp(&a.1));
        let scores = ends.as_ref().map_or_else(String::new, |it| {
            format!("{} -> {} on {}", percent(it.baseline), percent(it.candidate), count(it.tasks, "task"))
        });
        let (name, scores, bill) =
            (&subject.store.name, format!("{scores}, {}", figures::p_value(p_value)), figures::bill(&spent));
        let text = match suspects.first() {
            None => format!("{name}: {} is not clearly worse than {}: {scores}\n\n  {bill}.", self.bad, self.good),
            Some((commit, chance)) => format!(
                "{name}: the first bad commit is {}, with {} confidence\n\n  {}\n\n  The ends: {scores}. Worse: {}.\n  {bill}.\n\nnext: git show {0}",
                short(commit),
                percent(chance.min(0.99)),
                one_line(subject.store.repo.commit(commit.parse()?)?.message.lines().next().unwrap_or_default(), 100),
                figures::listed(&broken.iter().map(String::as_str).collect::<Vec<&str>>()),
            ),
        };
        let fields = json!({
            "skill": name, "outcome": if suspects.is_empty() { "no-clear-change" } else { "found" },
            "first_bad": suspects.first().map(|it| &it.0), "confidence": suspects.first().map(|it| it.1), "commits": commits.len() - 1,
            "suspects": suspects.iter().take(3).map(|(commit, chance)| json!({"commit": commit, "confidence": chance})).collect::<Value>(),
            "baseline": ends.as_ref().map(|it| it.baseline), "candidate": ends.as_ref().map(|it| it.candidate), "p_value": p_value,
            "worse": broken, "calls": spent.calls, "tokens": spent.tokens,
        });
        context.print(fields, &text);
        Ok(ExitCode::SUCCESS)
    }

    /// The good version, then each commit on the way to the bad one that changed the text.
    fn versions(&self, subject: &Subject) -> Result<Vec<(Id, Document)>> {
        let (store, [good, bad]) =
            (&subject.store, [&self.good, &self.bad].map(|typed| revision::any_commit(subject, typed)));
        let (good, bad) = (good?, bad?);
        if !store.repo.is_ancestor(good, bad) {
            return Err(
                Error::usage(format!("{} is no ancestor of {}", self.good, self.bad)).hint("name the good one first")
            );
        }
        let mut versions = vec![(good, revision::document(subject, &good.to_string())?)];
        let path = store.path.as_deref().filter(|_| !store.is_own(bad).unwrap_or(false));
        let place =
            path.map(|path| if subject.skill.is_folder() { &path[..path.len() - store.file.len()] } else { path });
        for commit in store.repo.line_between(good, bad, place.unwrap_or_default())?.into_iter().take(MOST_VERSIONS + 1)
        {
            let skill = revision::document(subject, &commit.to_string()).unwrap_or_else(|_| versions[0].1.blank());
            versions.extend(
                versions.last().is_some_and(|(_, last)| last.parts() != skill.parts()).then_some((commit, skill)),
            );
        }
        match versions.len() {
            2..=MOST_VERSIONS => Ok(versions),
            _ => Err(Error::usage(format!("1 to {MOST_VERSIONS} commits between them must change the skill"))
                .hint("name two others")),
        }
    }
}
