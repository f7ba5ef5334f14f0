//! A live line on a terminal, and plain lines elsewhere.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::figures;
use crate::engine::Event;
use crate::eval::Spend;
use crate::record::{Fate, Step};
use crate::text::count;

const CONFIRMING: &str = "confirming";
/// In a log, a longer silence looks like a hang.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Draws nothing when stderr is not a terminal.
#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub fn new(most_calls: u64, spent: Spend) -> Self {
        let template = "{spinner:.cyan} {prefix}  {pos}/{len} calls, {msg}, {elapsed}";
        let style = ProgressStyle::with_template(template).expect("a valid template");
        let progress =
            Self { bar: ProgressBar::new(most_calls).with_style(style).with_message(figures::tokens(spent.tokens)) };
        progress.spend(spent);
        if !progress.bar.is_hidden() {
            progress.bar.enable_steady_tick(Duration::from_millis(120));
        }
        progress
    }

    pub fn spend(&self, spent: Spend) {
        self.bar.set_position(spent.calls);
        self.bar.set_message(figures::tokens(spent.tokens));
        if self.bar.is_hidden() && self.bar.elapsed() >= LONGEST_SILENCE {
            self.bar.reset_elapsed();
            self.say(&format!("{}: {} so far", self.bar.prefix(), count(spent.calls as usize, "call")));
        }
    }

    pub fn doing(&self, activity: String) {
        self.bar.set_prefix(activity);
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| super::note(line));
    }

    pub fn observe(&self, event: Event) {
        match event {
            Event::Step { step: Step::Confirm, .. } if self.bar.prefix() == CONFIRMING => {}
            Event::Step { step: Step::Confirm, .. } => {
                self.say(&format!("{CONFIRMING} on tasks that no edit was made for"));
                self.doing(CONFIRMING.into());
            }
            Event::Step { round, step } => self.doing(format!("round {round}: {}", step.to_string().replace('-', " "))),
            Event::Warning(text) => self.bar.suspend(|| super::warn(text)),
            Event::Round(round) => {
                self.say(&format!("round {}: {} ({} calls so far)", round.number, round.summary(), round.spent.calls));
                for ruling in round.edits.iter().filter(|ruling| ruling.fate == Fate::Kept) {
                    self.say(&format!("  {}", ruling.edit.headline(100)));
                }
            }
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
