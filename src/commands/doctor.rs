use std::collections::BTreeSet;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

use super::context::{Context, Subject};
use super::inventory;
use super::models::{self, Rig};
use crate::config::{Config, Loose, Measuring, Training};
use crate::engine::Vetting;
use crate::error::{AtPath, Error, Result};
use crate::eval::{Evaluator, Role, Spend};
use crate::git::{self, OLDEST_GIT};
use crate::report::{self, figures};
use crate::store::Store;
use crate::tasks::{Splits, Task};
use crate::text::count;

const PATIENCE_SECONDS: u64 = 120;

/// Check git, the repository, the config, the models and the agents, and name the fix for each fault
///
/// It makes one small call to each model that a flag or a config names. Exits 1 if there is an error.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill]
    skill: Option<String>,
    /// Call no model
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    measuring: Measuring,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Error,
}

#[derive(PartialEq, Serialize)]
struct Finding {
    area: &'static str,
    severity: Health,
    message: String,
    location: Option<String>,
    hints: Vec<String>,
}

#[derive(Default)]
struct Chart {
    findings: Vec<Finding>,
    spent: Spend,
}

impl Chart {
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

    fn count(&self, severity: Health) -> usize {
        self.findings.iter().filter(|it| it.severity == severity).count()
    }

    fn text(&self) -> String {
        let row = |it: &Finding| {
            let place = it.location.iter().map(|place| format!("--> {place}"));
            let more = place.chain(it.hints.iter().map(|hint| format!("hint: {hint}")));
            let head = format!(
                "{:8} {:11} {}\n",
                figures::name(&it.severity),
                it.area,
                it.message.replace('\n', &format!("\n{:21}", ""))
            );
            more.fold(head, |row, line| format!("{row}{:21}{line}\n", ""))
        };
        let (errors, warnings) =
            (count(self.count(Health::Error), "error"), count(self.count(Health::Warning), "warning"));
        format!("{}\n{errors}, {warnings}", self.findings.iter().map(row).collect::<String>())
    }
}

impl Args {
    /// It opens the repository itself, since that may be the fault.
    pub async fn run(self, json: bool) -> ExitCode {
        let mut chart = Chart::default();
        if let Some(context) = git_version(&mut chart).and_then(|()| chart.check("repository", Context::new(json))) {
            repository(&context, &mut chart);
            self.skills_and_models(&context, &mut chart).await;
        }
        let (errors, warnings) = (chart.count(Health::Error), chart.count(Health::Warning));
        match json {
            true => report::print_json(&json!({
                "errors": errors, "warnings": warnings, "findings": chart.findings, "calls": chart.spent.calls, "tokens": chart.spent.tokens,
            })),
            false => report::print(&chart.text()),
        }
        super::exit_code(errors == 0)
    }

    async fn skills_and_models(&self, context: &Context, chart: &mut Chart) -> Option<()> {
        let subjects = match self.skill.is_none() && context.surroundings.all().is_empty() {
            true => {
                chart.warn("skills", "there is no skill here", "start one with `git skillopt init NAME`");
                vec![chart.check("skills", context.subject_at(&context.surroundings.root.join("AGENTS.md")))?]
            }
            false => chart
                .check("skills", context.subjects(self.skill.as_deref()))
                .inspect(|all| lint(context, all, chart))?,
        };
        let mut probed = BTreeSet::new();
        for subject in &subjects {
            let Some(config) = chart.check("config", self.config(subject)) else { continue };
            chart.ok("config", "every setting is valid".into());
            if subject.task_path(&config, &context.surroundings.cwd).exists() {
                let checked = context.tasks(subject, &config).and_then(|(path, tasks)| {
                    Rig::new(&config, Default::default(), path)?.ensure_trusted(subject, &config, &tasks)
                });
                chart.check("tasks", checked);
            }
            for label in
                config.models(true, true).unwrap_or_default().into_values().filter(|it| probed.insert(it.clone()))
            {
                match self.probe(subject, &config, &label, &mut chart.spent).await {
                    Ok(state) => chart.ok("model", format!("{label} {state}")),
                    Err(error) => chart.add("model", Health::Error, error),
                }
            }
        }
        if probed.is_empty() {
            let error = Error::usage("none is named").hint("pass --model, or set `model` in .skillopt.toml");
            chart.add("model", Health::Warning, crate::model::detect().await.iter().fold(error, Error::hint));
        }
        for (name, account) in crate::model::agents() {
            let hint = format!("log in with `{}`, and try it with `git skillopt doctor --model {name}`", account.login);
            match account.is_known {
                true => chart.ok("agent", format!("{name} is installed, and is paid by {}", account.payer)),
                false => {
                    chart.warn("agent", format!("{name} is installed, and no login or key of its was found"), hint)
                }
            }
        }
        Some(())
    }

    fn config(&self, subject: &Subject) -> Result<Config> {
        let mut config = subject.config(&self.measuring, &Training::default())?;
        config.measuring.retries.get_or_insert(1);
        config.measuring.timeout.get_or_insert(Loose::Number(PATIENCE_SECONDS));
        Rig::new(&config, Default::default(), Default::default())?;
        Vetting::new(&config.policy()?, &Splits::default(), &subject.skill, false).map(|_| config)
    }

    /// Sends a greeting, and nothing of the skill or its tasks.
    async fn probe(&self, subject: &Subject, config: &Config, label: &str, spent: &mut Spend) -> Result<String> {
        let mut rig = Rig::new(config, [(Role::Target, config.spec(label)?)].into(), subject.skill.task_file())?;
        rig.ensure_trusted(subject, config, [])?;
        rig.caps = rig.caps.share(*spent, 1);
        if self.offline {
            let key = rig.target().missing_key().map(|key| format!("; {key} is not set, which a hosted model needs"));
            return Ok(format!("is named, and was not called{}", key.unwrap_or_default()));
        }
        let (nothing, greeting) =
            (subject.skill.document.blank(), Task { prompt: "Say hello.".into(), ..Task::default() });
        let probe = async |evaluator: &Evaluator| evaluator.probe(&nothing, &greeting).await;
        let (answered, own) = rig.work(subject, format!("calling {label}"), probe).await?;
        *spent = spent.plus(own);
        answered.map(|()| "answers".into()).map_err(models::unfinished)
    }
}

fn git_version(chart: &mut Chart) -> Option<()> {
    let ([major, minor], [oldest_major, oldest_minor]) = (chart.check("git", git::version())?, OLDEST_GIT);
    let too_old = Error::usage(format!("git {major}.{minor} is too old"))
        .hint(format!("install git {oldest_major}.{oldest_minor} or later"));
    chart.check("git", if [major, minor] < OLDEST_GIT { Err(too_old) } else { Ok(()) })?;
    chart.ok("git", format!("version {major}.{minor}"));
    if which::which("git-skillopt").is_err() {
        chart.warn("git", "git cannot find git-skillopt", "put its folder, such as ~/.cargo/bin, on PATH");
    }
    Some(())
}

fn repository(context: &Context, chart: &mut Chart) {
    const AREA: &str = "repository";
    let Some(repo) = &context.repo else {
        return chart.warn(AREA, "there is none here, so records cannot be shared", "run `git init`, or go to one");
    };
    let writable = tempfile::tempfile_in(&repo.common_dir).writing(&repo.common_dir);
    let Some(trained) = chart.check(AREA, writable.and_then(|_| Store::trained(repo))) else { return };
    chart.ok(AREA, format!("{}, with {}", context.surroundings.root.display(), count(trained.len(), "trained skill")));
    if repo.is_shallow() {
        chart.warn(AREA, "the clone is shallow, so blame and bisect see only a part", "run `git fetch --unshallow`");
    }
    for store in trained.iter().map(|name| Store::named(repo, name)) {
        let read = store.runs().and_then(|mut runs| runs.try_for_each(|run| store.rounds(&run?).map(drop)));
        for result in [read, store.vetoes().map(drop), store.pins().map(drop), store.ensure_best_is_free()] {
            chart.check(AREA, result);
        }
    }
}

fn lint(context: &Context, subjects: &[Subject], chart: &mut Chart) {
    let entries = inventory::entries(context, subjects.iter().map(|it| it.skill.clone()).collect());
    let invalid: Vec<&str> = entries.iter().filter(|it| !it.valid).map(|it| it.file.as_str()).collect();
    let with_tasks = entries.iter().filter(|it| it.tasks.is_some()).count();
    match invalid.is_empty() {
        true => chart.ok("skills", format!("{}, {with_tasks} with tasks", count(entries.len(), "valid skill"))),
        false => {
            chart.warn("skills", format!("not valid: {}", figures::listed(&invalid)), "`git skillopt lint` says why")
        }
    }
    for it in subjects.iter().filter(|it| it.store.has_plan() && !it.store.is_locked()) {
        let hint = format!("finish it with `git skillopt run {} --resume`", it.argument);
        chart.warn("skills", format!("{} has an unfinished run", it.store.name), hint);
    }
}
