//! `audit --measure`: requests with the file and without, in waves, each aimed at the rules that are still open.

use std::path::PathBuf;

use super::assessment::Assessment;
use super::rules::{self, RulesFile};
use super::{Audit, AuditRequest};
use crate::app::models::{self, Models, Work};
use crate::app::quote::Quote;
use crate::app::tasks::adding::{append, destination};
use crate::app::{Context, Subject, placeholders, project, repositories, revision, trust};
use crate::audit::{self, Project};
use crate::config::{Config, Grant};
use crate::error::Result;
use crate::eval::{Evaluator, Halt, Job, Rollout, RuleResult, RuleRow, RuleVerdict, Sampling, rule_table};
use crate::forecast::{Purpose, Workload};
use crate::report;
use crate::skill::Document;
use crate::tasks::writer::{self, RequestWriter};
use crate::tasks::{Rule, Task, TaskFile};
use crate::text::{count, one_line, slug};

/// Requests between two looks at the table. Five in which a rule applies are the least that give it a good verdict.
const WAVE: usize = 10;
/// `run` seals up to half of a suite, and takes about ten sealed tasks in which an ignored rule applies to confirm its mending.
const ENOUGH_TO_MEND: usize = 20;

pub struct Measure<'a> {
    request: &'a AuditRequest,
    context: &'a Context,
    subject: &'a Subject,
    config: Config,
    pub models: Models,
    skill: Document,
    /// The most tasks to run. Each takes two rollouts.
    pairs: usize,
    /// None if the suite's file cannot be added to.
    destination: Option<PathBuf>,
}

/// The tasks that have been run, each with its rollout without the file and with it.
#[derive(Default)]
struct Results(Vec<(Task, [Rollout; 2])>);

impl Results {
    fn rows(&self) -> Vec<RuleRow<'_>> {
        self.0.iter().map(|(task, sides)| (task.id.as_str(), sides.each_ref().map(|it| vec![it]))).collect()
    }

    fn has(&self, task: &Task) -> bool {
        self.0.iter().any(|(own, _)| own.id == task.id)
    }
}

fn with_verdicts<'r>(table: &'r [RuleResult], verdicts: &[RuleVerdict]) -> Vec<&'r Rule> {
    table.iter().filter(|it| verdicts.contains(&it.verdict)).map(|it| &it.rule).collect()
}

impl<'a> Measure<'a> {
    pub async fn prepare(
        request: &'a AuditRequest,
        context: &'a Context,
        subject: &'a Subject,
        rollouts: usize,
    ) -> Result<Self> {
        let mut config = subject.measuring_config(&request.measuring)?;
        (config.measuring.oracle, config.measuring.targets) = (None, Vec::new());
        let task_path = subject.task_path(&config, &context.surroundings.cwd);
        let models = Models::new(&config, models::choose(&config, true, true).await?, task_path.clone())?;
        let destination = destination(subject, Some(task_path), None).ok();
        let skill = revision::document(subject, "copy")?;
        Ok(Self { request, context, subject, config, models, skill, pairs: rollouts / 2, destination })
    }

    /// With one call of the judge for each rollout, unless the rules that there are take more.
    fn workload(&self, reading: usize) -> Result<Workload> {
        let request = Task { rules: RulesFile::of(&self.models.task_path)?.rules.into(), ..Task::default() };
        let pair = [(&request, 0), (&request, self.skill.text().len())];
        let mut load = Workload::of_rollouts(&self.models.staging, pair.repeat(self.pairs));
        load.verdicts = load.verdicts.max(load.rollouts);
        let load = load.asking(Purpose::Tasks, reading + 2 + self.pairs.div_ceil(WAVE)).in_batches_of(2 * WAVE);
        // It ends after any wave that leaves no rule open.
        let calls = load.calls().likely;
        Ok(load.between(calls * WAVE.min(self.pairs) as f64 / self.pairs.max(1) as f64, calls))
    }

    pub fn quote(&self, reading: usize) -> Result<Quote> {
        Ok(Quote::new(self.subject, &self.models, self.pairs, &self.workload(reading)?))
    }

    /// Fails if anything that will run is malformed or not trusted. A setup that the person typed is trusted from then on.
    pub fn made_safe(mut self) -> Result<Self> {
        self.models.staging.repositories = repositories::named_by(&self.config, &self.suite()?);
        let path = &self.models.task_path;
        let typed = self.request.setup.iter().map(|line| Grant::command(line, path, ""));
        typed.into_iter().try_for_each(|grant| trust::of(self.subject)?.grant(&grant))?;
        let with_rules = Task { rules: RulesFile::of(path)?.rules.into(), ..Task::default() };
        self.models.ensure_safe(self.subject, &self.config, self.suite()?.iter().chain([&with_rules]))?;
        Ok(self)
    }

    /// The tasks of the file that the target can do, those that an audit wrote first.
    fn suite(&self) -> Result<Vec<Task>> {
        let path = &self.models.task_path;
        let is_blank = std::fs::read_to_string(path).is_ok_and(|text| text.trim().is_empty());
        if !path.exists() || is_blank || placeholders::are_untouched(path) {
            return Ok(Vec::new());
        }
        let file = TaskFile::read(path)?;
        if file.errors().next().is_some() {
            self.context.tasks(self.subject, &self.config)?;
        }
        let mut tasks = file.tasks;
        tasks.retain(|task| self.models.can_do(task));
        repositories::resolve_commits(self.subject, &self.config, &mut tasks)?;
        tasks.sort_by_key(|task| !task.is_from_audit());
        Ok(tasks)
    }

    pub async fn take(mut self, project: &Project<'_>, audit: &mut Audit) -> Result<()> {
        // Two at once would each pay for the same rollouts.
        let _lock = self.subject.store.lock("audit")?;
        self.models.caps = self.models.caps.share(audit.spent, 1);
        let pages = self.subject.page().with_companions(project);
        let sessions = rules::sessions(self.context, self.subject);
        let table = |rules: &[Rule], results: &Results| {
            rule_table(rules, &results.rows(), |rule| audit::sessions::tally(rule, &sessions, project, &pages))
        };
        let own = |says: &String| Rule {
            id: slug(says),
            says: says.clone(),
            why: Some("you asked for it".into()),
            ..Rule::default()
        };
        let more = [
            self.request.sentences.iter().map(own).collect(),
            audit.conventions.iter().filter_map(|it| it.rule()).collect(),
        ];
        let mut file = RulesFile::of(&self.models.task_path)?;
        let mut results = Results::default();
        let work = async |evaluator: &Evaluator| {
            file.extend(evaluator, self.subject, &pages, more).await?;
            self.run_waves(evaluator, &mut results, |results| table(&file.rules, results)).await
        };
        let activity = format!("measuring each rule, with up to {}", count(2 * self.pairs, "rollout"));
        let (ended, spent) = self.models.work(self.subject, Work::new(activity, self.workload(0)?), work).await?;
        audit.spent = audit.spent.plus(spent);
        match ended {
            Err(error)
                if !results.0.is_empty()
                    && let Some(cap) = error.bill.as_ref().and_then(|it| it.cap_met) =>
            {
                report::warn(&format!("{cap} ended the measurement after {}", count(2 * results.0.len(), "rollout")));
                error.hints.iter().for_each(|hint| report::hint(hint));
            }
            ended => audit.failure = ended.err(),
        }
        let reasons = Vec::from_iter(results.0.iter().flat_map(|(_, sides)| sides).filter_map(Rollout::unmeasured));
        if let Some(reason) = reasons.first().filter(|_| audit.failure.is_none()) {
            report::warn(&format!(
                "left out: {} with no score: {}",
                count(reasons.len(), "rollout"),
                one_line(reason, 300)
            ));
        }
        if let Some((task, _)) = results.0.first() {
            audit.rules = audit::placed(table(&file.rules, &results), &pages);
            audit.calls_a_rollout = Some(self.models.staging.calls_for(task));
            let summary = format!(
                "{} with the file and without, by {}",
                count(results.0.len(), "request"),
                self.models.target().label
            );
            Assessment::save(self.subject, &self.skill, summary, &audit.rules)?;
        }
        Ok(())
    }

    async fn run_waves(
        &self,
        evaluator: &Evaluator,
        results: &mut Results,
        table: impl Fn(&Results) -> Vec<RuleResult>,
    ) -> Result<(), Halt> {
        let mut suite = self.suite()?;
        let mut writer = self.writer(&suite)?;
        while results.0.len() < self.pairs {
            let so_far = table(results);
            if results.0.len() >= WAVE && so_far.iter().all(|it| it.with.applied + it.without.applied == 0) {
                let (task, [_, rollout]) = &results.0[0];
                let reply = one_line(&rollout.work(), 200);
                report::warn(&format!(
                    "no rule has applied in any rollout, so no more are run; {} got the reply: {reply}",
                    task.id
                ));
                break;
            }
            let count = WAVE.min(self.pairs - results.0.len());
            // Other tasks bring up few rules, so they take at most half of the rollouts where better ones can be written.
            let others_may_run = writer.is_none() || 2 * results.0.len() < self.pairs;
            let mut due: Vec<Task> = suite
                .iter()
                .filter(|it| !results.has(it) && (it.is_from_audit() || others_may_run))
                .take(count)
                .cloned()
                .collect();
            let is_open = results.0.is_empty() || !with_verdicts(&so_far, &[RuleVerdict::Untested]).is_empty();
            match &writer {
                _ if !is_open => break,
                Some(able) if due.is_empty() => {
                    let aims = with_verdicts(&so_far, &[RuleVerdict::Untested, RuleVerdict::Ignored]);
                    let has_written = self.write(evaluator, able, &aims, count, &mut suite).await?;
                    writer.take_if(|_| !has_written);
                }
                None if due.is_empty() => break,
                _ => self.run(evaluator, &mut due, results).await?,
            }
        }
        if results.0.is_empty() {
            let hint = "use a capable model, or write some in the task file";
            return Err(crate::error::Error::unmeasured("there is no request to measure with").hint(hint).into());
        }
        // These are not run: they are there for `run` to learn from and to confirm on.
        let table = table(results);
        let ignored = table.iter().filter(|it| it.verdict == RuleVerdict::Ignored);
        let occasions = |it: &RuleResult| {
            it.with.applied + suite.iter().filter(|task| !results.has(task) && task.tags.contains(&it.rule.id)).count()
        };
        let lacking = ignored.map(|it| ENOUGH_TO_MEND.saturating_sub(occasions(it))).max().unwrap_or(0);
        if let Some(writer) = writer.filter(|_| lacking > 0 && suite.len() < results.0.len() + WAVE) {
            self.write(evaluator, &writer, &with_verdicts(&table, &[RuleVerdict::Ignored]), lacking, &mut suite)
                .await?;
        }
        Ok(())
    }

    fn writer(&self, suite: &[Task]) -> Result<Option<RequestWriter<'_>>> {
        let Some(file) = &self.destination else {
            report::warn("requests can only be added to a JSONL file, so the suite's own tasks are run");
            return Ok(None);
        };
        let repo = &self.subject.store.repo;
        let head = repo.resolve("HEAD")?.filter(|_| self.models.target().is_program());
        let setup = self.request.setup.clone().or_else(|| suite.iter().rev().find_map(|task| task.setup.clone()));
        let read = |head| writer::Project::read(repo, head, &project::withheld(self.subject, file), setup, false);
        Ok(Some(RequestWriter { skill: &self.skill, project: head.map(read).transpose()? }))
    }

    /// Adds requests to the suite and its file. False if the model had no new one.
    async fn write(
        &self,
        evaluator: &Evaluator,
        writer: &RequestWriter<'_>,
        aims: &[&Rule],
        wanted: usize,
        suite: &mut Vec<Task>,
    ) -> Result<bool, Halt> {
        let rows = writer.write(evaluator, aims, wanted, suite).await?.unwrap_or_else(|reason| {
            report::warn(&format!("no requests were written, as {reason}"));
            Vec::new()
        });
        let added = append(self.subject, &self.models.task_path, rows, "audit")?;
        if added > 0 {
            report::note(&format!(
                "added {} to {}",
                count(added, "request"),
                self.context.shown(&self.models.task_path)
            ));
        }
        let before = std::mem::replace(suite, self.suite()?).len();
        Ok(suite.len() > before)
    }

    /// Runs as many of some tasks as the caps have room for.
    async fn run(&self, evaluator: &Evaluator, tasks: &mut Vec<Task>, results: &mut Results) -> Result<(), Halt> {
        let allowance = evaluator.caller.allowance()?;
        let mut left = allowance.left;
        // The first pair goes alone, so that a wrong login or a broken setup costs little.
        tasks.truncate(if results.0.is_empty() { 1 } else { WAVE - results.0.len() % WAVE });
        tasks
            .retain(|task| left.checked_sub(2 * self.models.staging.calls_for(task)).map(|rest| left = rest).is_some());
        if tasks.is_empty() {
            return Err(Halt::Cap(allowance.cap));
        }
        let sides = [&self.skill.blank(), &self.skill];
        let jobs: Vec<Job> = tasks
            .iter()
            .flat_map(|task| sides.map(|skill| Job { skill, task, sampling: Sampling::Reusable }))
            .collect();
        let rollouts = evaluator.run(&jobs).await?;
        let pairs = rollouts.as_chunks::<2>().0;
        let all = || results.0.iter().map(|(_, sides)| sides).chain(pairs);
        evaluator.ensure_measured(all().flatten())?;
        // The file itself may be what makes the agent fail. The first pair alone could be chance.
        for side in (0..2).filter(|_| all().count() > 1) {
            evaluator.ensure_measured(all().map(|sides| &sides[side]))?;
        }
        results.0.extend(tasks.drain(..).zip(pairs.iter().cloned()));
        Ok(())
    }
}
