//! Checking all that a run depends on, with the fix for each fault.

use std::collections::BTreeSet;

use serde::Serialize;

use super::models::{self, Models};
use super::{Context, Subject, inventory};
use crate::agents;
use crate::config::{Config, Loose, Measuring};
use crate::engine::Vetting;
use crate::error::{AtPath, Error, Result};
use crate::eval::{Evaluator, Role, Spend};
use crate::git::{self, OLDEST_GIT};
use crate::report::figures;
use crate::store::Store;
use crate::tasks::{Splits, Task};
use crate::text::count;

const PATIENCE_SECONDS: u64 = 120;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Error,
}

#[derive(PartialEq, Serialize)]
pub struct Finding {
    pub area: &'static str,
    pub severity: Health,
    pub message: String,
    pub location: Option<String>,
    pub hints: Vec<String>,
}

#[derive(Default)]
pub struct Checkup {
    pub findings: Vec<Finding>,
    pub spent: Spend,
}

impl Checkup {
    fn add(&mut self, area: &'static str, severity: Health, Error { message, location, hints, .. }: Error) {
        let finding = Finding { area, severity, message, location, hints };
        self.findings.extend((!self.findings.contains(&finding)).then_some(finding));
    }

    fn ok(&mut self, area: &'static str, message: String) {
        self.add(area, Health::Ok, Error::usage(message));
    }

    fn warn(&mut self, area: &'static str, message: impl std::fmt::Display, hint: impl std::fmt::Display) {
        self.add(area, Health::Warning, Error::usage(message).hint(hint));
    }

    fn check<T>(&mut self, area: &'static str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(area, Health::Error, error)).ok()
    }

    fn sandbox(&mut self, subject: &Subject, config: &Config) {
        const AREA: &str = "sandbox";
        // The wrapper of a repository that is not trusted must not be started.
        let models = Models::new(config, Default::default(), subject.skill.task_file());
        let Some(models) = self.check("config", models.and_then(|it| it.ensure_safe(subject, config, []).map(|()| it)))
        else {
            return;
        };
        let sandbox = models.sandbox(subject);
        match sandbox.enforcement() {
            // A skill with no agent and no command needs none.
            Err(error) => self.add(AREA, Health::Warning, error),
            Ok(None) if sandbox.wrap.is_empty() => self.warn(
                AREA,
                "it is off, so checks, setups and agents run as you",
                "leave out --no-sandbox and `no_sandbox`",
            ),
            Ok(None) => self.warn(AREA, "only your --wrap command confines what runs", "see that it is a sandbox"),
            Ok(Some(enforcement)) => {
                self.ok(AREA, enforcement.describe(models.staging.sandbox.has_network));
                let gaps = enforcement.gaps();
                if !gaps.is_empty() {
                    let hint = "allow user namespaces, and use Linux 6.12 or later; docs/sandbox.md says how";
                    self.warn(AREA, format!("on this system a program can still {}", gaps.join("; ")), hint);
                }
            }
        }
    }

    pub fn count(&self, severity: Health) -> usize {
        self.findings.iter().filter(|it| it.severity == severity).count()
    }
}

pub struct Doctor {
    /// None is every skill.
    pub skill: Option<String>,
    pub is_offline: bool,
    pub measuring: Measuring,
}

impl Doctor {
    /// It opens the repository itself, since that may be the fault.
    pub async fn examine(&self) -> Checkup {
        let mut checkup = Checkup::default();
        if let Some(context) = git_version(&mut checkup).and_then(|()| checkup.check("repository", Context::new())) {
            repository(&context, &mut checkup);
            self.skills_and_models(&context, &mut checkup).await;
        }
        checkup
    }

    async fn skills_and_models(&self, context: &Context, checkup: &mut Checkup) -> Option<()> {
        let subjects = match self.skill.is_none() && context.surroundings.all().is_empty() {
            true => {
                checkup.warn("skills", "there is no skill here", "start one with `git skillopt init NAME`");
                vec![checkup.check("skills", context.subject_at(&context.surroundings.root.join("AGENTS.md")))?]
            }
            false => checkup
                .check("skills", context.subjects(self.skill.as_deref()))
                .inspect(|all| lint(context, all, checkup))?,
        };
        let mut greeted = BTreeSet::new();
        for subject in &subjects {
            let Some(config) = checkup.check("config", self.config(subject)) else { continue };
            checkup.ok("config", "every setting is valid".into());
            checkup.sandbox(subject, &config);
            if subject.task_path(&config, &context.surroundings.cwd).exists() {
                let checked = context.tasks(subject, &config).and_then(|(path, tasks)| {
                    Models::new(&config, Default::default(), path)?.ensure_safe(subject, &config, &tasks)
                });
                checkup.check("tasks", checked);
            }
            for label in
                config.models(true, true).unwrap_or_default().into_values().filter(|it| greeted.insert(it.clone()))
            {
                match self.greet(subject, &config, &label, &mut checkup.spent).await {
                    Ok(state) => checkup.ok("model", format!("{label} {state}")),
                    Err(error) => checkup.add("model", Health::Error, error),
                }
            }
        }
        if greeted.is_empty() {
            let error = Error::usage("none is named").hint("pass --model, or set `model` in .skillopt.toml");
            checkup.add("model", Health::Warning, models::at_hand().await.iter().fold(error, Error::hint));
        }
        for agent in agents::installed() {
            let name = agent.name;
            let account = agent.account(None);
            let hint = format!("log in with `{}`, and try it with `git skillopt doctor --model {name}`", agent.login);
            match account.is_known {
                true => checkup.ok("agent", format!("{name} is installed, and is paid by {}", account.payer)),
                false => {
                    checkup.warn("agent", format!("{name} is installed, and no login or key of its was found"), hint)
                }
            }
        }
        Some(())
    }

    fn config(&self, subject: &Subject) -> Result<Config> {
        let mut config = subject.measuring_config(&self.measuring)?;
        config.measuring.retries.get_or_insert(1);
        config.measuring.timeout.get_or_insert(Loose::Number(PATIENCE_SECONDS));
        Models::new(&config, Default::default(), Default::default())?;
        Vetting::new(&config.policy()?, &Splits::default(), &subject.skill, false).map(|_| config)
    }

    /// Sends a greeting, and nothing of the skill or its tasks.
    async fn greet(&self, subject: &Subject, config: &Config, label: &str, spent: &mut Spend) -> Result<String> {
        let mut models = Models::new(config, [(Role::Target, config.spec(label)?)].into(), subject.skill.task_file())?;
        models.ensure_safe(subject, config, [])?;
        models.caps = models.caps.share(*spent, 1);
        if self.is_offline {
            let key =
                models.target().missing_key().map(|key| format!("; {key} is not set, which a hosted model needs"));
            return Ok(format!("is named, and was not called{}", key.unwrap_or_default()));
        }
        let nothing = subject.skill.document.blank();
        let greeting = Task { prompt: "Say hello.".into(), ..Task::default() };
        let greet = async |evaluator: &Evaluator| evaluator.test_connections(&nothing, &greeting).await;
        let (answered, own) =
            models.work(subject, models::Work::new(format!("calling {label}"), Default::default()), greet).await?;
        *spent = spent.plus(own);
        answered.map(|()| "answers".into())
    }
}

fn git_version(checkup: &mut Checkup) -> Option<()> {
    let [major, minor] = checkup.check("git", git::version())?;
    let [oldest_major, oldest_minor] = OLDEST_GIT;
    let too_old = Error::usage(format!("git {major}.{minor} is too old"))
        .hint(format!("install git {oldest_major}.{oldest_minor} or later"));
    checkup.check("git", if [major, minor] < OLDEST_GIT { Err(too_old) } else { Ok(()) })?;
    checkup.ok("git", format!("version {major}.{minor}"));
    if which::which("git-skillopt").is_err() {
        checkup.warn("git", "git cannot find git-skillopt", "put its folder, such as ~/.cargo/bin, on PATH");
    }
    Some(())
}

fn repository(context: &Context, checkup: &mut Checkup) {
    const AREA: &str = "repository";
    let Some(repo) = &context.repo else {
        return checkup.warn(AREA, "there is none here, so records cannot be shared", "run `git init`, or go to one");
    };
    let writable = tempfile::tempfile_in(&repo.common_dir).writing(&repo.common_dir);
    let Some(trained) = checkup.check(AREA, writable.and_then(|_| Store::trained(repo))) else { return };
    checkup
        .ok(AREA, format!("{}, with {}", context.surroundings.root.display(), count(trained.len(), "trained skill")));
    if repo.is_shallow() {
        checkup.warn(AREA, "the clone is shallow, so blame and bisect see only a part", "run `git fetch --unshallow`");
    }
    for store in trained.iter().map(|name| Store::named(repo, name)) {
        let read = store.runs().and_then(|mut runs| runs.try_for_each(|run| store.rounds(&run?).map(drop)));
        for result in [read, store.vetoes().map(drop), store.pins().map(drop), store.ensure_best_is_free()] {
            checkup.check(AREA, result);
        }
    }
}

fn lint(context: &Context, subjects: &[Subject], checkup: &mut Checkup) {
    let entries = inventory::entries(context, subjects.iter().map(|it| it.skill.clone()).collect());
    let invalid: Vec<&str> = entries.iter().filter(|it| !it.valid).map(|it| it.file.as_str()).collect();
    let with_tasks = entries.iter().filter(|it| it.tasks.is_some()).count();
    match invalid.is_empty() {
        true => checkup.ok("skills", format!("{}, {with_tasks} with tasks", count(entries.len(), "valid skill"))),
        false => {
            checkup.warn("skills", format!("not valid: {}", figures::listed(&invalid)), "`git skillopt lint` says why")
        }
    }
    for it in subjects.iter().filter(|it| it.store.has_plan() && !it.store.is_locked()) {
        let hint = format!("finish it with `git skillopt run {} --resume`", it.argument);
        checkup.warn("skills", format!("{} has an unfinished run", it.store.name), hint);
    }
}
