use serde_json::json;

use super::dry_run;
use super::output::Output;
use crate::app::Context;
use crate::app::bisect::{Bisect, Bisected, Suspect};
use crate::config::Measuring;
use crate::error::Result;
use crate::report::figures::{self, percent, short};
use crate::text::{count, one_line};

const MOST_SUSPECTS: usize = 3;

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
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(Some(&self.skill))?;
        let bisect = Bisect::new(context, &subject, [&self.good, &self.bad], &self.measuring).await?;
        if self.dry_run {
            return Ok(dry_run::of_measurements(&[bisect.quote()]));
        }
        let Bisected { commits, ends, p_value, mut suspects, worse, spent } = bisect.search().await?;
        suspects.truncate(MOST_SUSPECTS);
        let scores = ends.as_ref().map_or_else(String::new, |it| {
            format!("{} -> {} on {}", percent(it.baseline), percent(it.candidate), count(it.tasks, "task"))
        });
        let scores = format!("{scores}, {}", figures::p_value(p_value));
        let name = &subject.store.name;
        let bill = figures::bill(&spent);
        let text = match suspects.first() {
            None => format!("{name}: {} is not clearly worse than {}: {scores}\n\n  {bill}.", self.bad, self.good),
            Some(Suspect { commit, confidence }) => format!(
                "{name}: the first bad commit is {}, with {} confidence\n\n  {}\n\n  The ends: {scores}. Worse: {}.\n  {bill}.\n\nnext: git show {0}",
                short(commit),
                percent(confidence.min(0.99)),
                one_line(subject.store.repo.commit(commit.parse()?)?.message.lines().next().unwrap_or_default(), 100),
                figures::listed(&worse),
            ),
        };
        let fields = json!({
            "skill": name, "outcome": if suspects.is_empty() { "no-clear-change" } else { "found" },
            "first_bad": suspects.first().map(|it| &it.commit), "confidence": suspects.first().map(|it| it.confidence),
            "commits": commits, "suspects": suspects, "p_value": p_value, "worse": worse,
            "baseline": ends.as_ref().map(|it| it.baseline), "candidate": ends.as_ref().map(|it| it.candidate),
        });
        Ok(Output::new(&fields, text).costing(spent))
    }
}
