//! From settings that may be missing or wrong to the values that a run uses.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use super::Config;
use super::settings::Loose;
use crate::error::{Error, Result};
use crate::eval::{Caps, RetryPolicy, Role, Staging};
use crate::model::Spec;
use crate::record::{Goal, Method, Policy};
use crate::redact::redact;
use crate::sandbox;
use crate::stats::WIDEST_MARGIN;
use crate::store::Pace;
use crate::text::{MIB, read_text};

const OVERNIGHT: Duration = Duration::from_secs(8 * 3600);
const LONGEST_TIME: Duration = Duration::from_secs(365 * 24 * 3600);
const LARGEST_COUNT: u64 = 1_000_000_000_000;

fn within<T: PartialOrd + Display>(flag: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<Option<T>> {
    match value {
        Some(value) if !range.contains(&value) => Err(Error::usage(format!("--{flag} cannot be {value}"))
            .hint(format!("give a value from {} to {}", range.start(), range.end()))),
        value => Ok(value),
    }
}

fn duration(flag: &str, value: &Option<Loose>) -> Result<Option<Duration>> {
    let time = match value {
        None => return Ok(None),
        Some(Loose::Number(seconds)) => Some(Duration::from_secs(*seconds)),
        Some(Loose::Text(text)) => crate::text::parse_duration(text).ok(),
    };
    let time = time.filter(|time| !time.is_zero() && *time <= LONGEST_TIME);
    time.map(Some)
        .ok_or_else(|| Error::usage(format!("--{flag} is not a length of time")).hint("write it as 90s, 30m or 8h"))
}

impl Config {
    /// The model of each role that is needed, or None if no target is named.
    pub fn models(&self, trains: bool, judges: bool) -> Option<BTreeMap<Role, String>> {
        let settings = &self.measuring;
        let target = settings.target.as_ref()?;
        let optimizer = settings.optimizer.as_ref().unwrap_or(target);
        let roles = [
            (Role::Target, Some(target)),
            (Role::Optimizer, Some(optimizer).filter(|_| trains)),
            (Role::Judge, settings.judge.as_ref().or(Some(optimizer)).filter(|_| judges)),
            (Role::Oracle, settings.oracle.as_ref().filter(|_| trains)),
        ];
        let peers = (1..=u8::MAX).map(Role::Peer).zip(settings.targets.iter().skip(1).filter(|_| trains).map(Some));
        Some(roles.into_iter().chain(peers).filter_map(|(role, label)| Some((role, label?.clone()))).collect())
    }

    pub fn targets(&self) -> Vec<String> {
        self.measuring.target.iter().chain(self.measuring.targets.iter().skip(1)).cloned().collect()
    }

    pub fn specs(&self, models: &BTreeMap<Role, String>) -> Result<BTreeMap<Role, Spec>> {
        models.iter().map(|(role, label)| Ok((*role, self.spec(label)?))).collect()
    }

    pub fn spec(&self, label: &str) -> Result<Spec> {
        // What was trusted is the file in the repository, wherever the command is run.
        let cwd = std::env::current_dir().ok().filter(|_| !self.model_grants.contains_key(label));
        Spec::resolve(
            label,
            &self.aliases,
            &[cwd.as_deref().unwrap_or(&self.root), &self.root],
            &crate::agents::launchers(),
        )
    }

    pub fn caps(&self, specs: &BTreeMap<Role, Spec>) -> Result<Caps> {
        let settings = &self.measuring;
        let cost = within("max-cost", settings.max_cost, 0.000_001..=1_000_000.0)?;
        if let Some(spec) = specs.values().find(|spec| !spec.may_be_priced()).filter(|_| cost.is_some()) {
            let error = Error::usage(format!("--max-cost cannot be enforced: {} has no price", spec.label));
            let naming = (spec.is_agent() && !spec.settings.model.contains(':')).then(|| {
                format!("name its model, as in {}:MODEL, since known models have a price", spec.settings.model)
            });
            return Err(naming
                .into_iter()
                .fold(error, Error::hint)
                .hint(
                    "give it one in a model alias: price = { input = 3, output = 15 }, in dollars for a million tokens",
                )
                .hint("or cap the run with --max-tokens or --max-calls"));
        }
        let overnight = matches!(&self.training.rounds, Some(Loose::Text(text)) if text == "overnight");
        Ok(Caps {
            calls: within("max-calls", settings.max_calls, 1..=LARGEST_COUNT)?.unwrap_or(1000),
            tokens: within("max-tokens", settings.max_tokens, 1..=LARGEST_COUNT)?,
            cost,
            seconds: duration("max-time", &settings.max_time)?
                .or(overnight.then_some(OVERNIGHT))
                .map(|time| time.as_secs_f64()),
        })
    }

    pub fn staging(&self) -> Result<Staging> {
        let settings = &self.measuring;
        let wrap = shlex::split(settings.wrap.as_deref().unwrap_or_default())
            .ok_or_else(|| Error::usage("--wrap has a quote that is never closed").hint("quote it as a shell would"))?;
        Ok(Staging {
            reply_limit: within("max-reply-tokens", settings.max_reply_tokens, 1..=10_000_000)?,
            judge_samples: within("judge-samples", settings.judge_samples, 1..=25)?.unwrap_or(1),
            access: settings.allow,
            wrap,
            sandbox: self.sandbox(),
            catalogue: BTreeMap::new(),
            repositories: BTreeMap::new(),
            profile: settings.profile.as_ref().map_or(Ok(String::new()), |file| read_text(file, MIB))?,
        })
    }

    pub fn sandbox(&self) -> sandbox::Settings {
        let settings = &self.measuring;
        let here = std::env::current_dir().unwrap_or_default();
        let located =
            |paths: &Option<Vec<PathBuf>>| paths.iter().flatten().map(|path| super::located(path, &here)).collect();
        sandbox::Settings {
            is_off: settings.no_sandbox.unwrap_or_default(),
            read: located(&settings.sandbox_read),
            write: located(&settings.sandbox_write),
            variables: settings.sandbox_env.clone().unwrap_or_default(),
            has_network: settings.sandbox_network.unwrap_or_default(),
            setup_read: located(&settings.setup_read),
            setup_variables: settings.setup_env.clone().unwrap_or_default(),
        }
    }

    /// `earlier` is what a resumed run was started with.
    pub fn pace(&self, specs: &BTreeMap<Role, Spec>, earlier: Option<Pace>) -> Result<Pace> {
        // Ollama queues what it cannot run at once, and a queued request would time out.
        let (jobs, minutes) = match specs.values().next() {
            Some(first) if first.is_ollama() => (1, 10),
            _ if specs.values().any(Spec::is_program) => (4, 10),
            _ => (8, 5),
        };
        let usual = earlier.unwrap_or(Pace {
            jobs,
            retry: RetryPolicy { retries: 5, timeout: Duration::from_mins(minutes) },
            cache_bytes: None,
        });
        let retry = RetryPolicy {
            retries: within("retries", self.measuring.retries, 0..=100)?.unwrap_or(usual.retry.retries),
            timeout: duration("timeout", &self.measuring.timeout)?.unwrap_or(usual.retry.timeout),
        };
        let cache_bytes = match &self.measuring.cache_size {
            None => usual.cache_bytes,
            Some(Loose::Number(bytes)) => Some(*bytes),
            Some(Loose::Text(text)) => {
                let size = text
                    .parse::<bytesize::ByteSize>()
                    .map_err(|_| Error::usage("--cache-size is not a size").hint("write it as 500MB or 2GiB"));
                Some(size?.as_u64())
            }
        };
        Ok(Pace { cache_bytes, jobs: within("jobs", self.measuring.jobs, 1..=512)?.unwrap_or(usual.jobs), retry })
    }

    pub fn policy(&self) -> Result<Policy> {
        let search = &self.training;
        let rounds = match &search.rounds {
            Some(Loose::Number(rounds)) => within("rounds", Some(*rounds as usize), 1..=9_999)?,
            Some(Loose::Text(text)) if text != "overnight" => {
                return Err(
                    Error::usage(format!("--rounds cannot be \"{text}\"")).hint("give a number, or `overnight`")
                );
            }
            _ => None,
        };
        let margin = within("margin", search.margin, 1..=WIDEST_MARGIN)?.unwrap_or(5) as f64 / 100.0;
        Ok(Policy {
            trains_scripts: search.scripts.unwrap_or_default(),
            max_size: within("max-size", search.max_size, 1..=1 << 22)?,
            method: match search.goal.unwrap_or_default() {
                Goal::Score => Method::Run,
                goal => Method::Economize { goal, margin },
            },
            rounds,
            proposer: search.proposer.unwrap_or_default(),
            window: within("window", search.window, 1_000..=10_000_000)?,
            brief: redact(search.brief.as_deref().unwrap_or_default().trim()),
            learning_rate: within("learning-rate", search.learning_rate, 1..=64)?.unwrap_or(24),
            schedule: search.schedule.unwrap_or_default(),
            top_k: within("top-k", search.top_k, 1..=64)?.unwrap_or(24),
            floor: within("floor", search.floor, 0.0..=1.0)?.unwrap_or(0.25),
            epoch: within("epoch", search.epoch, 1..=9_999)?.unwrap_or(3),
            stall: within("stall", search.stall, 1..=9_999)?.unwrap_or(8),
            gate: search.gate.unwrap_or_default(),
            metric: self.measuring.metric.unwrap_or_default(),
            repeats: within("repeats", self.measuring.repeats, 1..=100)?.unwrap_or(1),
            seed: self.measuring.seed.unwrap_or_default(),
            max_edit_bytes: within("max-edit-bytes", search.max_edit_bytes, 1..=1 << 20)?.unwrap_or(16_000),
            ban: self.ban.clone(),
            ..Policy::default()
        })
    }
}
