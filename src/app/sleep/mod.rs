//! A night: read the day's sessions, train each skill on its lessons, and stage what holds up.

mod digest;
mod lessons;
mod options;
pub mod pool;
mod reading;
mod settings;
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use digest::{Digest, Part};
pub use options::SleepOptions;
pub use watch::AdoptedRule;

use super::adopt::{AdoptRequest, Adoption};
use super::tasks::mine::MineRequest;
use super::train::{Input, TrainFlags, TrainRequest, Trained};
use super::{Context, Subject, models};
use crate::config::{Config, Measuring};
use crate::error::{Error, Result};
use crate::eval::{Role, Spend};
use crate::record::{Method, Stop};
use crate::report;
use crate::skill::Shape;
use crate::store::{Diary, Night, Plan};
use crate::tasks::{Split, Task, suite_digest};
use crate::text::count;
use reading::DayReader;
use settings::Settings;

/// What a night did. One that failed may still have done a part.
pub struct Slept {
    pub diary: Diary,
    pub started: jiff::Timestamp,
    pub sessions: usize,
    pub tasks: usize,
    pub runs: Vec<Trained>,
    pub parts: Vec<Part>,
    pub adoptions: Vec<Adoption>,
    pub spent: Spend,
    pub error: Option<Error>,
}

pub async fn sleep(context: &Context, options: &SleepOptions) -> Result<Slept> {
    let project = options.sources.project.as_deref().filter(|it| it.is_dir()).map(Context::at).transpose()?;
    let context = project.as_ref().filter(|it| it.repo.is_some()).unwrap_or(context);
    let repo = context.repository()?;
    let _lock = Diary::lock(repo)?;
    let started = jiff::Timestamp::now();
    let mut night = Night { started, runs: Vec::new(), error: None };
    let mut slept = Slept {
        diary: Diary::read(repo)?,
        started,
        sessions: 0,
        tasks: 0,
        runs: Vec::new(),
        parts: Vec::new(),
        adoptions: Vec::new(),
        spent: Spend::default(),
        error: None,
    };
    slept.error = slept
        .learn(&mut Settings { context, options, agent: None, began: std::time::Instant::now() }, &mut night)
        .await
        .err();
    slept.parts = digest::parts(context, &night)?;
    for part in slept.parts.iter().filter(|part| options.auto_adopt && part.record.promotion.is_some()) {
        match AdoptRequest::default().apply(context, &part.subject) {
            Ok(adoption) => slept.adoptions.push(adoption),
            Err(refusal) => _ = slept.error.get_or_insert(refusal),
        }
    }
    if !options.dry_run && !options.no_stage {
        let diary = &mut slept.diary;
        diary.last_success = if slept.error.is_none() { Some(started) } else { diary.last_success };
        diary.count += usize::from(slept.error.is_none() || slept.spent.calls > 0);
        diary.nights.push(Night { error: slept.error.as_ref().map(|error| error.message.clone()), ..night });
        diary.write(repo)?;
    }
    Ok(slept)
}

/// The skills for which the latest night that trained anything has a result, and no later run another.
pub fn staged(context: &Context) -> Result<Vec<Subject>> {
    let diary = context.repo.as_deref().map(Diary::read).transpose()?.unwrap_or_default();
    let parts = diary.latest().map_or(Ok(Vec::new()), |night| digest::parts(context, night))?;
    let is_latest = |it: &Part| it.subject.store.run_tips().is_ok_and(|runs| runs[0].0 == it.record.run);
    Ok(parts.into_iter().filter(|part| part.is_staged() && is_latest(part)).map(|part| part.subject).collect())
}

impl Slept {
    async fn learn(&mut self, settings: &mut Settings<'_>, night: &mut Night) -> Result<()> {
        let Settings { context, options, .. } = *settings;
        let task_file = options.tasks_file.as_ref().or(options.measuring.tasks.as_ref());
        let given = task_file.map(|file| tasks_by_skill(settings, file)).transpose()?;
        if given.is_none() {
            self.sessions = DayReader { settings, diary: &mut self.diary, spent: &mut self.spent }.read().await?;
        }
        if options.dry_run {
            return Ok(());
        }
        if given.is_none() && !options.measuring.trust {
            pool::hold_back_untrusted(context, &mut self.diary)?;
        }
        let mut skills =
            given.as_ref().map_or_else(|| lessons::due(&self.diary), |given| given.keys().cloned().collect());
        let from_commits = if options.commits { self.mine_commits(settings).await? } else { None };
        skills.extend(from_commits.as_ref().map(|(file, _)| file.clone()).filter(|file| !skills.contains(file)));
        for (at, file) in skills.iter().enumerate() {
            let Ok(mut subject) = context.subject_at(file) else { continue };
            let config = settings.config(&subject)?;
            subject.store.shape = if options.edit_all { Shape::Whole } else { Shape::Learned }.into();
            let mut tasks = match &given {
                Some(given) => given[file].clone(),
                None => {
                    let has_workspace = models::choose(&config, true, true).await?[&Role::Target].is_program();
                    lessons::tasks(context, &subject, &self.diary, has_workspace)?
                }
            };
            tasks.extend(from_commits.iter().filter(|(own, _)| own == file).flat_map(|(_, tasks)| tasks.clone()));
            self.tasks += tasks.len();
            let trained = self.train(settings, &subject, config, tasks, skills.len() - at).await?;
            let error = trained.error().cloned();
            self.spent = self.spent.plus(trained.spent());
            night.runs.extend(trained.record().map(|record| (file.clone(), record.run.clone())));
            let sealed = subject.store.latest_splits()?.ids;
            let had_no_room = trained.record().is_some_and(|record| {
                record.rounds == 0 && record.conclusion.as_ref().is_some_and(|it| matches!(it.stop, Stop::Cap(_)))
            });
            self.runs.push(trained);
            error.map_or(Ok(()), Err)?;
            if had_no_room {
                report::warn(&format!(
                    "the cap left no room to train {}, so its lessons wait for the next night",
                    subject.argument
                ));
                continue;
            }
            let taught =
                self.diary.lessons.iter_mut().filter(|it| it.skill == *file && !it.is_untrusted && !options.no_stage);
            // One that was sealed tonight is learned from on the next night.
            taught.for_each(|lesson| lesson.is_new &= sealed.get(&lesson.episode.id) == Some(&Split::Test));
        }
        Ok(())
    }

    /// The instruction file, and its new tasks from the day's commits. None if there are none.
    async fn mine_commits(&mut self, settings: &Settings<'_>) -> Result<Option<(PathBuf, Vec<Task>)>> {
        let subject = settings.route(None)?;
        let repo = settings.context.repository()?;
        let since = self.diary.last_success.unwrap_or(self.started - jiff::SignedDuration::from_hours(24));
        let range = repo.head_at(since)?.map_or("HEAD".into(), |then| format!("{then}..HEAD"));
        let commits = repo.first_parents(&range)?.len();
        if commits == 0 {
            return Ok(None);
        }
        let config = settings.config(&subject)?;
        let caps = settings.caps_left(config.caps(&BTreeMap::new())?, self.spent, 1);
        let request = MineRequest { max_commits: Some(commits), measuring: config.measuring, ..MineRequest::default() };
        let mined = request.mine(&subject, None, caps).await.inspect_err(|error| {
            let bill = error.bill.as_deref().copied().map(Spend::from);
            self.spent = self.spent.plus(bill.unwrap_or_default());
        });
        let mut mined = mined?;
        super::project::resolve_commits(repo, &mut mined.tasks)?;
        report::note(&format!("{} gave {}", count(commits, "new commit"), count(mined.tasks.len(), "task")));
        self.spent = self.spent.plus(mined.spent);
        Ok((!mined.tasks.is_empty()).then_some((subject.skill.file, mined.tasks)))
    }

    /// `left` counts this skill and those after it, which share what is left of the caps.
    async fn train(
        &self,
        settings: &Settings<'_>,
        subject: &Subject,
        config: Config,
        tasks: Vec<Task>,
        left: usize,
    ) -> Result<Trained> {
        let Settings { context, options, .. } = *settings;
        let is_rehearsal = options.no_stage;
        let is_same_night = |plan: Plan| {
            let policy = &plan.record.policy;
            policy.method == Method::Sleep { is_rehearsal } && plan.record.suite == suite_digest(&tasks)
        };
        let flags = TrainFlags { resume: subject.store.plan()?.is_some_and(is_same_night), ..TrainFlags::default() };
        let file = options.tasks_file.clone().or(options.measuring.tasks.clone()).unwrap_or(subject.skill.task_file());
        let ceiling = Some(settings.caps_left(config.caps(&BTreeMap::new())?, self.spent, left));
        TrainRequest { context, subject, config, flags, input: Input::Night { tasks, file, is_rehearsal }, ceiling }
            .train()
            .await
    }
}

fn tasks_by_skill(settings: &Settings, file: &Path) -> Result<BTreeMap<PathBuf, Vec<Task>>> {
    let instructions = settings.route(None)?;
    let flags = Measuring { tasks: Some(std::path::absolute(file).unwrap_or(file.into())), ..Measuring::default() };
    let (_, tasks) = settings.context.tasks(&instructions, &instructions.measuring_config(&flags)?)?;
    let mut by_skill = BTreeMap::<PathBuf, Vec<Task>>::new();
    for task in tasks {
        by_skill.entry(settings.route(task.skill.as_deref())?.skill.file).or_default().push(task);
    }
    Ok(by_skill)
}
