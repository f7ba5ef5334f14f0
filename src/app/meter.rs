//! Follows some work as it runs: its bill against its forecast, and its scores so far.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use futures_util::future::LocalBoxFuture;

use super::models::Models;
use super::{Subject, consent, invocation, quote};
use crate::engine::Event;
use crate::error::{Error, Result};
use crate::eval::{Answered, Cap, Job, Observer, Role, Rollout, Spend};
use crate::forecast::{FEWEST_SAMPLES, Forecast, Sample, Samples, Workload};
use crate::record::{Fate, Step};
use crate::report::{self, Progress, figures};
use crate::skill::Document;
use crate::stats::mean;
use crate::store::{ProgressRecord, ScoreSoFar};
use crate::text::count;

const CONFIRMING: &str = "confirming";
/// The forecast follows each of the first so many calls, and then is made anew once for as many.
const CALLS_A_FORECAST: usize = 16;
/// Later calls may be larger than the first ones.
const MARGIN: f64 = 1.25;
/// A cap sets aside the worst case of a call, which is about so many usual ones.
const CALLS_SET_ASIDE: f64 = 4.0;

/// Some work that is about to begin.
pub struct Work {
    pub activity: String,
    pub load: Workload,
    /// The texts whose scores are of interest, each with its name. The first is shown while it runs.
    sides: Vec<(&'static str, String)>,
    pub run: Option<String>,
}

impl Work {
    pub fn new(activity: impl Into<String>, load: Workload) -> Self {
        Self { activity: activity.into(), load, sides: Vec::new(), run: None }
    }

    pub fn scoring(mut self, name: &'static str, skill: &Document) -> Self {
        self.sides.push((name, skill.digest().to_owned()));
        self
    }
}

pub struct Meter {
    pub progress: Progress,
    models: Models,
    work: RefCell<Work>,
    samples: RefCell<Samples>,
    forecast: Cell<Forecast>,
    paid: Cell<Spend>,
    answers: Cell<usize>,
    /// Each text's first score on each task. Later ones were picked by how that went.
    scores: RefCell<HashMap<String, HashMap<String, f64>>>,
    /// A cost that has only now become known, until the person agrees to it. Calls wait for the lock meanwhile.
    unapproved: Cell<Option<f64>>,
    answer: tokio::sync::Mutex<Result<()>>,
}

impl Meter {
    pub fn new(subject: &Subject, models: &Models, work: Work, earlier: Spend) -> Self {
        let samples = quote::samples(subject);
        let meter = Self {
            progress: Progress::new(),
            forecast: Cell::new(models.forecast(&work.load, &samples)),
            models: models.clone(),
            work: RefCell::new(work),
            samples: RefCell::new(samples),
            paid: Cell::new(earlier),
            answers: Cell::default(),
            scores: RefCell::default(),
            unapproved: Cell::default(),
            answer: Ok(()).into(),
        };
        meter.publish();
        meter
    }

    pub fn doing(&self, activity: impl Into<String>) {
        self.work.borrow_mut().activity = activity.into();
        self.publish();
    }

    pub fn observe(&self, event: Event) {
        match event {
            Event::Step { step: Step::Confirm, .. } if self.work.borrow().activity == CONFIRMING => {}
            Event::Step { step: Step::Confirm, .. } => {
                self.progress.say(&format!("{CONFIRMING} on tasks that no edit was made for"));
                self.doing(CONFIRMING);
            }
            Event::Step { round, step } => self.doing(format!("round {round}: {}", step.to_string().replace('-', " "))),
            Event::Leader(skill) => self.work.borrow_mut().sides = vec![("the leader", skill.digest().to_owned())],
            Event::Warning(text) => self.progress.warn(text),
            Event::Round(round) => {
                let calls = round.spent.calls;
                self.progress.say(&format!("round {}: {} ({calls} calls so far)", round.number, round.summary()));
                for ruling in round.edits.iter().filter(|ruling| ruling.fate == Fate::Kept) {
                    self.progress.say(&format!("  {}", ruling.edit.headline(100)));
                }
            }
        }
    }

    pub fn finish(&self) {
        self.progress.finish();
        consent::note_spent(self.paid.get().cost);
    }

    fn scores(&self) -> Vec<ScoreSoFar> {
        let scores = self.scores.borrow();
        let of_side = |(name, digest): &(&str, String)| {
            let own = scores.get(digest)?;
            Some(ScoreSoFar { of: (*name).to_owned(), score: mean(own.values().copied())?, tasks: own.len() })
        };
        self.work.borrow().sides.iter().filter_map(of_side).collect()
    }

    /// Work that has outrun its forecast is taken to go on to the end of its range, and then to its cap.
    fn planned_calls(&self) -> u64 {
        let calls = self.forecast.get().calls;
        let plans = [calls.likely, calls.high].map(|calls| (calls.round() as u64).min(self.models.caps.calls));
        plans.into_iter().find(|plan| *plan >= self.paid.get().calls).unwrap_or(self.models.caps.calls)
    }

    fn seconds_left(&self) -> Option<f64> {
        let Forecast { calls, seconds, .. } = self.forecast.get();
        let paid = self.paid.get();
        // Its own pace includes what no call shows, once enough have ended for the first, which goes alone, not to matter.
        let has_own_pace = paid.calls as usize > 4 * self.models.pace.jobs;
        let each =
            if has_own_pace { paid.seconds / paid.calls as f64 } else { seconds?.likely / calls.likely.max(1.0) };
        let left = each * self.planned_calls().saturating_sub(paid.calls) as f64;
        Some(self.models.caps.seconds.map_or(left, |cap| left.min((cap - paid.seconds).max(0.0))))
    }

    fn publish(&self) {
        let record = ProgressRecord {
            skill: self.samples.borrow().skill.clone(),
            run: self.work.borrow().run.clone(),
            activity: self.work.borrow().activity.clone(),
            paid: self.paid.get(),
            planned_calls: self.planned_calls(),
            seconds_left: self.seconds_left(),
            scores: self.scores(),
            at: jiff::Timestamp::now(),
        };
        self.progress.show(&record);
        invocation::publish(record);
    }

    /// What was found before a cap ended the work, and the cap that would see it through.
    pub fn cut_short(&self, cap: Cap) -> Error {
        let paid = self.paid.get();
        let found: Vec<String> = self.scores().iter().map(report::progress::score).collect();
        let found = if found.is_empty() { String::new() } else { format!("; so far, {}", found.join(", and ")) };
        let again =
            self.sufficient(cap).map_or(format!("a higher {}", cap.flag()), |it| format!("{} {it}", cap.flag()));
        Error::unmeasured(format!("{} was reached before the work was done, so there is no result", cap.flag()))
            .hint(format!("it took {}{found}", figures::bill(&paid)))
            .hint(format!("run it again with {again}, which should be enough; the replies so far are cached"))
    }

    fn sufficient(&self, cap: Cap) -> Option<String> {
        let Models { specs, pace, caps, parts, .. } = &self.models;
        let Forecast { calls, tokens, cost, seconds, .. } =
            Forecast::of(&self.work.borrow().load, specs, pace.jobs, &self.samples.borrow());
        let enough = |needed: f64, given: Option<f64>| {
            let needed = needed * (MARGIN + CALLS_SET_ASIDE / calls.high.max(1.0));
            needed.max(2.0 * given.unwrap_or_default()) * *parts as f64
        };
        Some(match cap {
            Cap::MaxCalls if calls.high > caps.calls as f64 => (calls.high.ceil() as usize * parts).to_string(),
            Cap::MaxCalls => (2 * caps.calls as usize * parts).to_string(),
            Cap::MaxTokens => format!("{:.0}", enough(tokens?.high, caps.tokens.map(|cap| cap as f64)).ceil()),
            Cap::MaxCost => format!("{:.2}", (100.0 * enough(cost?.high, caps.cost)).ceil() / 100.0),
            Cap::MaxTime => format!("{:.0}m", (enough(seconds?.high, caps.seconds) / 60.0).ceil()),
        })
    }
}

impl Observer for Meter {
    fn permit_call(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            let mut answer = self.answer.lock().await;
            if let Some(dollars) = self.unapproved.take() {
                *answer = self.progress.hidden_during(consent::obtain(self.models.terms, dollars)).await;
            }
            answer.clone()
        })
    }

    fn answered(&self, Answered { role, request, reply, seconds }: Answered) {
        // A greeting says nothing of real calls.
        if self.work.borrow().load.calls().likely == 0.0 {
            return;
        }
        let kind = match role {
            Role::Peer(_) => Role::Target,
            Role::Oracle => Role::Optimizer,
            role => role,
        };
        let (mut samples, work) = (self.samples.borrow_mut(), self.work.borrow());
        let skill = samples.skill.clone();
        samples.add(Sample {
            skill,
            model: self.models.specs[&role].label.clone(),
            role: kind,
            purpose: work.load.purpose.filter(|_| kind == Role::Optimizer),
            usage: reply.usage,
            served_by: reply.served_by.clone(),
            prompt_tokens: request.prompt_tokens(),
            seconds,
        });
        self.answers.update(|count| count + 1);
        if self.answers.get() > CALLS_A_FORECAST && !self.answers.get().is_multiple_of(CALLS_A_FORECAST) {
            return;
        }
        let forecast = self.models.forecast(&work.load, &samples);
        let before = self.forecast.replace(forecast);
        let calls_left = forecast.calls.likely - self.paid.get().calls as f64;
        if before.measured < FEWEST_SAMPLES && forecast.measured >= FEWEST_SAMPLES && calls_left > FEWEST_SAMPLES as f64
        {
            let first = count(forecast.measured, if work.load.rollouts > 0.0 { "rollout" } else { "call" });
            self.progress.say(&format!("by the first {first}, the whole takes {}", report::forecast::line(&forecast)));
            let dollars = forecast.cost.unwrap_or_default().likely;
            self.unapproved.set(Some(dollars).filter(|dollars| consent::is_needed(self.models.terms, *dollars)));
        }
    }

    fn checked(&self, seconds: f64) {
        self.samples.borrow_mut().add_check(seconds);
    }

    fn paid(&self, paid: Spend) {
        self.paid.set(paid);
        self.publish();
    }

    fn rolled_out(&self, job: Job, rollout: &Rollout) {
        if let Some(score) =
            rollout.score(self.models.metric).filter(|_| job.task.peer == 0 && job.task.can_be_scored())
        {
            let mut scores = self.scores.borrow_mut();
            scores.entry(job.skill.digest().to_owned()).or_default().entry(job.task.id.clone()).or_insert(score);
        }
        // A cached rollout, of which there may be thousands in a second, changes no bill.
        if self.progress.is_stale() {
            self.publish();
        }
    }
}
