//! Finding the commit that made a skill worse.

use serde::Serialize;

use super::measurement::Measurement;
use super::models::Work;
use super::quote::Quote;
use super::{Context, Subject, revision};
use crate::config::Measuring;
use crate::error::{Error, Result};
use crate::eval::{Bisection, Evaluator, FIRST_LOOK, Spend};
use crate::forecast::Workload;
use crate::git::Id;
use crate::skill::Document;
use crate::stats::Comparison;
use crate::text::count;

const MOST_VERSIONS: usize = 2000;
/// The two ends take two rollouts of each task, and as many again are kept for the search.
const ROLLOUTS_A_TASK: usize = 4;
/// Rollouts that usually halve the suspects.
const ROLLOUTS_A_STEP: f64 = 24.0;

pub struct Bisect {
    measurement: Measurement,
    commits: Vec<Id>,
    versions: Vec<Document>,
}

pub struct Bisected {
    /// How many changed the skill.
    pub commits: usize,
    pub ends: Option<Comparison>,
    pub p_value: f64,
    /// The likeliest first. There are none unless the bad end is clearly worse.
    pub suspects: Vec<Suspect>,
    /// The tasks that do worse at the bad end.
    pub worse: Vec<String>,
    pub spent: Spend,
}

#[derive(Serialize)]
pub struct Suspect {
    pub commit: String,
    pub confidence: f64,
}

impl Bisect {
    /// `ends` are the good version and the bad one, as they were typed.
    pub async fn new(context: &Context, subject: &Subject, ends: [&str; 2], flags: &Measuring) -> Result<Self> {
        let (commits, versions) = versions(subject, ends)?.into_iter().unzip();
        let config = subject.measuring_config(flags)?;
        let tasks = context.tasks(subject, &config)?;
        let mut measurement = Measurement::new(subject.clone(), config, tasks).await?;
        measurement.fit(ROLLOUTS_A_TASK);
        Ok(Self { measurement, commits, versions })
    }

    fn workload(&self) -> Workload {
        let Measurement { models, tasks, .. } = &self.measurement;
        let sized = tasks.iter().map(|task| (task, self.versions[0].text().len()));
        let search = ROLLOUTS_A_STEP * (self.commits.len() as f64).log2();
        let calls = |rollouts: f64| (rollouts * models.staging.calls_a_rollout(tasks)).min(models.caps.calls as f64);
        let ends = 2.0 * tasks.len() as f64;
        let load = Workload::of_rollouts(&models.staging, sized).grown_to(calls(ends + search));
        load.between(calls(ends.min(2.0 * FIRST_LOOK as f64)), calls(2.0 * (ends + search)))
            .in_batches_of(2 * FIRST_LOOK)
    }

    pub fn quote(&self) -> Quote {
        self.measurement.quote(&self.workload(), 0)
    }

    pub async fn search(&self) -> Result<Bisected> {
        let tasks = &self.measurement.tasks;
        let commits = &self.commits[1..];
        let activity = format!("searching {}", count(commits.len(), "commit"));
        let plan = Work::new(activity, self.workload()).scoring("the bad end", &self.versions[commits.len()]);
        let plan = plan.scoring("the good end", &self.versions[0]);
        let work = async |evaluator: &Evaluator| {
            evaluator.bisect(&self.versions, tasks, self.measurement.sequence(false)).await
        };
        let mut spent = Spend::default();
        let Bisection { ends, p_value, chances, broken } = self.measurement.take(&[], plan, &mut spent, work).await?;
        let suspect = |(commit, confidence): (&Id, f64)| Suspect { commit: commit.to_string(), confidence };
        let mut suspects: Vec<Suspect> = commits.iter().zip(chances).map(suspect).collect();
        suspects.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        Ok(Bisected { commits: commits.len(), ends, p_value, suspects, worse: broken, spent })
    }
}

/// The good version, then each commit on the way to the bad one that changed the text.
fn versions(subject: &Subject, [good_name, bad_name]: [&str; 2]) -> Result<Vec<(Id, Document)>> {
    let store = &subject.store;
    let good = revision::any_commit(subject, good_name)?;
    let bad = revision::any_commit(subject, bad_name)?;
    if !store.repo.is_ancestor(good, bad) {
        return Err(Error::usage(format!("{good_name} is no ancestor of {bad_name}")).hint("name the good one first"));
    }
    let mut versions = vec![(good, revision::document(subject, &good.to_string())?)];
    let path = store.path.as_deref().filter(|_| !store.is_own(bad).unwrap_or(false));
    let place = path.map(|path| if subject.skill.is_folder() { &path[..path.len() - store.file.len()] } else { path });
    for commit in store.repo.line_between(good, bad, place.unwrap_or_default())?.into_iter().take(MOST_VERSIONS + 1) {
        let skill = revision::document(subject, &commit.to_string()).unwrap_or_else(|_| versions[0].1.blank());
        versions
            .extend(versions.last().is_some_and(|(_, last)| last.parts() != skill.parts()).then_some((commit, skill)));
    }
    match versions.len() {
        2..=MOST_VERSIONS => Ok(versions),
        _ => Err(Error::usage(format!("1 to {MOST_VERSIONS} commits between them must change the skill"))
            .hint("name two others")),
    }
}
