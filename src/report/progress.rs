//! A live line on a terminal, and plain lines elsewhere.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};

use super::figures;
use crate::store::{Invocation, ProgressRecord, ScoreSoFar};
use crate::text::{count, one_line};

/// In a log, a longer silence looks like a hang.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const FRAME: Duration = Duration::from_millis(120);

/// Draws nothing when stderr is not a terminal.
#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    last_shown: Arc<Mutex<Instant>>,
}

/// "the leader scores 62% on 24 tasks"
pub fn score(it: &ScoreSoFar) -> String {
    format!("{} scores {} on {}", it.of, figures::percent(it.score), count(it.tasks, "task"))
}

/// None if it is unknown.
fn seconds_left(record: &ProgressRecord) -> Option<f64> {
    Some((record.seconds_left? - jiff::Timestamp::now().duration_since(record.at).as_secs_f64()).max(0.0))
}

/// "41/150 calls, $3.10, about 6m left, the leader scores 62% on 24 tasks (round 2: screen)"
pub fn line(record: &ProgressRecord) -> String {
    let parts = [
        Some(format!("{}/{} calls", record.paid.calls, record.planned_calls)),
        Some(
            figures::cost(&record.paid)
                .filter(|_| record.paid.cost > 0.0)
                .unwrap_or(figures::tokens(record.paid.tokens)),
        ),
        seconds_left(record).map(|left| format!("about {} left", figures::rough_time(left))),
        record.scores.first().map(score),
    ];
    format!("{} ({})", Vec::from_iter(parts.into_iter().flatten()).join(", "), one_line(&record.activity, 100))
}

pub fn json(record: &ProgressRecord) -> Value {
    let ProgressRecord { skill, run, activity, paid, planned_calls, scores, .. } = record;
    json!({
        "skill": skill, "run": run, "activity": activity, "calls": paid.calls, "planned_calls": planned_calls,
        "tokens": paid.tokens, "cost": paid.dollars(), "seconds": paid.seconds, "seconds_left": seconds_left(record),
        "score": scores.first().map(|it| it.score), "scores": scores,
    })
}

/// "`run` of triage"
pub fn name(invocation: &Invocation) -> String {
    format!("`{}`{}", invocation.command, invocation.skill().map(|skill| format!(" of {skill}")).unwrap_or_default())
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed} {wide_msg}").expect("a valid template");
        let bar = ProgressBar::new_spinner().with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(FRAME);
        }
        Self { bar, last_shown: Arc::new(Instant::now().into()) }
    }

    pub fn is_hidden(&self) -> bool {
        self.bar.is_hidden()
    }

    pub fn show(&self, record: &ProgressRecord) {
        self.bar.set_message(line(record));
        self.last_shown.lock().into_iter().for_each(|mut at| *at = Instant::now());
        if self.bar.is_hidden() && self.bar.elapsed() >= LONGEST_SILENCE {
            self.bar.reset_elapsed();
            self.say(&line(record));
        }
    }

    /// Whether a frame has passed since it was last given a record.
    pub fn is_stale(&self) -> bool {
        self.last_shown.lock().is_ok_and(|at| at.elapsed() >= FRAME)
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| super::note(line));
    }

    pub fn warn(&self, text: &str) {
        self.bar.suspend(|| super::warn(text));
    }

    /// For a question to the person.
    pub async fn hidden_during<T>(&self, work: impl Future<Output = T>) -> T {
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        super::note("");
        let result = work.await;
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        result
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
