//! An audit: what the history shows at no cost, then what a reader finds, then what rollouts say of each rule.

pub mod assessment;
pub mod fix;
mod measure;
mod rules;
mod scope;

use serde::Serialize;

pub use scope::Scope;

use super::models::{self, Models, Work};
use super::quote::Quote;
use super::{Context, Subject};
use crate::audit::baseline::{self, Baseline};
use crate::audit::conventions::{self, Convention};
use crate::audit::reader::{MOST_TURNS, Reader, Reading};
use crate::audit::{self, Finding, Kind, Page, Project, Staleness};
use crate::config::Measuring;
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Halt, Role, RuleResult, Spend};
use crate::forecast::{Purpose, Workload};
use crate::report;
use crate::store::UserFile;
use crate::text::count;
use measure::Measure;

/// Bytes of instructions that one reader checks. Files that are read together can be seen to contradict each other.
const LARGEST_READING: usize = 32_000;

pub struct AuditRequest {
    pub skill: Option<String>,
    pub reads: bool,
    /// None measures nothing.
    pub rollouts: Option<usize>,
    /// Rules in the person's own words.
    pub sentences: Vec<String>,
    pub setup: Option<String>,
    pub ignores_baseline: bool,
    pub updates_baseline: bool,
    pub measuring: Measuring,
}

#[derive(Default, Serialize)]
pub struct Audit {
    pub files: Vec<String>,
    pub findings: Vec<Finding>,
    /// How many more the baseline holds.
    pub baselined: usize,
    pub has_whole_history: bool,
    /// Paths that are not there, where the history is too short to say whether they ever were.
    pub unexplained: Vec<String>,
    pub conventions: Vec<Convention>,
    pub rules: Vec<RuleResult>,
    #[serde(skip)]
    pub spent: Spend,
    /// What cut the work short. All that was found before it stands.
    #[serde(skip)]
    pub failure: Option<Error>,
    /// The calls that one rollout takes with its judge, if any were measured.
    #[serde(skip)]
    pub calls_a_rollout: Option<usize>,
}

fn readings(pages: &[Page]) -> Vec<&[Page]> {
    let mut size = pages.first().map_or(0, |it| it.text.len());
    let fits = |_: &Page, next: &Page| {
        let has_room = size + next.text.len() <= LARGEST_READING;
        size = next.text.len() + if has_room { size } else { 0 };
        has_room
    };
    pages.chunk_by(fits).collect()
}

/// An agent looks around within one call. Any other reader takes a call for each look, and sees all that came before.
fn reading_load(models: &Models, pages: &[Page]) -> Workload {
    let readings = readings(pages).len();
    let turns = if models.specs[&Role::Optimizer].is_agent() { 1 } else { MOST_TURNS };
    Workload::of_questions(Purpose::Findings, turns * readings, 2 * LARGEST_READING)
        .between(readings as f64, (turns * readings) as f64)
}

impl AuditRequest {
    pub async fn quote(&self, context: &Context, scope: &Scope) -> Result<Quote> {
        let subject = scope.main();
        let project = Project::of_checkout(&subject.store.repo)?;
        let models = self.reader(subject).await?;
        let reading = reading_load(&models, &scope.pages(&project));
        match self.rollouts {
            Some(rollouts) => {
                Measure::prepare(self, context, subject, rollouts).await?.quote(reading.questions as usize)
            }
            None => Ok(Quote::new(subject, &models, 0, &reading)),
        }
    }

    pub async fn audit(&self, context: &Context, scope: &Scope) -> Result<Audit> {
        let subject = scope.main();
        let project = Project::of_checkout(&subject.store.repo)?;
        let pages = scope.pages(&project);
        let known = Baseline::read(&subject.root)?;
        let Staleness { findings, unexplained } = audit::stale(&project, &pages)?;
        let mut audit = Audit {
            files: pages.iter().map(|page| page.path.clone()).collect(),
            findings,
            has_whole_history: project.has_whole_history,
            unexplained,
            conventions: if scope.steers_the_project() { conventions::unstated(&project, &pages) } else { Vec::new() },
            ..Audit::default()
        };
        // Whatever would stop the measurement should do so before the reader is paid for.
        let measure = match self.rollouts {
            Some(rollouts) => Some(Measure::prepare(self, context, subject, rollouts).await?.made_safe()?),
            None => None,
        };
        if let Some(measure) = &measure {
            super::consent::obtain_for_all(measure.models.terms, || Ok(vec![measure.quote(1)?])).await?;
        }
        if self.reads {
            self.read(subject, &project, &pages, &mut audit).await?;
        }
        match measure.filter(|_| audit.failure.is_none()) {
            Some(measure) => measure.take(&project, &mut audit).await?,
            None => audit.rules = rules::by_sessions(context, subject, &project, &self.measuring)?,
        }
        if self.updates_baseline {
            let was_sought = |file: &str, kind: &str| {
                (self.skill.is_none() || audit.files.iter().any(|it| it == file))
                    && (self.reads || kind == Kind::Stale.to_string())
            };
            let file = UserFile::read(&subject.root.join(baseline::FILE))?;
            file.write(&known.updated(&audit.findings, was_sought), &subject.store, "audit")?;
        }
        let known = Baseline::read(&subject.root)?;
        audit.baselined = audit.findings.extract_if(.., |it| !self.ignores_baseline && known.has(it)).count();
        audit.findings.extend(audit.rules.iter().filter_map(|result| Finding::of_rule(result, &pages)));
        audit.findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        Ok(audit)
    }

    /// The optimizer reads, and needs no target beside it.
    async fn reader(&self, subject: &Subject) -> Result<Models> {
        let mut config = subject.measuring_config(&self.measuring)?;
        config.measuring.target = config.measuring.optimizer.clone().or(config.measuring.target);
        (config.measuring.oracle, config.measuring.targets) = (None, Vec::new());
        Models::new(&config, models::choose(&config, true, false).await?, subject.skill.task_file())
    }

    async fn read(&self, subject: &Subject, project: &Project<'_>, pages: &[Page], audit: &mut Audit) -> Result<()> {
        let models = self.reader(subject).await?;
        models.ensure_safe(subject, &subject.measuring_config(&self.measuring)?, [])?;
        let mut reading = Reading::default();
        let mut done: Vec<&Page> = Vec::new();
        let work = async |evaluator: &Evaluator| {
            for pages in readings(pages) {
                Reader { project, pages, stale: &audit.findings }.read(evaluator, &mut reading).await?;
                done.extend(pages);
            }
            Ok::<(), Halt>(())
        };
        let (result, spent) = models
            .work(
                subject,
                Work::new(format!("reading {}", count(pages.len(), "file")), reading_load(&models, pages)),
                work,
            )
            .await?;
        if reading.dropped > 0 {
            report::note(&format!(
                "left out: {} whose quotation is not in the repository",
                count(reading.dropped, "finding")
            ));
        }
        assessment::save_reading(project.repo, &done, &reading.findings)?;
        audit.findings = audit::merged(std::mem::take(&mut audit.findings), reading.findings);
        (audit.spent, audit.failure) = (spent, result.err());
        Ok(())
    }
}
