//! What every command that trains prints.

use serde_json::{Value, json};

use super::dry_run;
use super::output::{Output, Text};
use crate::app::train::Trained;
use crate::error::Kind;
use crate::record::{Stop, Verdict};
use crate::report::{run, summary};

pub fn fields(trained: &Trained) -> Value {
    match trained {
        Trained::Planned(estimate) => {
            let parts = [dry_run::fields(&estimate.quote), json!(estimate)];
            parts
                .iter()
                .filter_map(Value::as_object)
                .flatten()
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        }
        Trained::Finished { record, rounds, .. } => summary::json(record, rounds),
        Trained::CutShort { record, error } => {
            let mut fields = run::json(record);
            fields["outcome"] = json!(Verdict::Unmeasured);
            fields["stop"] = json!(if error.kind == Kind::Interrupted { Stop::Interrupted } else { Stop::Error });
            fields["error"] = json!(error);
            fields
        }
    }
}

/// A run's result, with room for what a command adds before or in place of the next step.
#[derive(Default)]
pub struct Summary {
    pub paragraphs: Vec<String>,
    pub next: Option<String>,
}

impl Summary {
    /// `skill` is what a person would type for it.
    pub fn of(trained: &Trained, skill: &str) -> Self {
        match trained {
            Trained::Planned(estimate) => Self { paragraphs: vec![dry_run::of_run(estimate)], next: None },
            Trained::Finished { record, rounds, model_flag } => {
                let mut result = summary::text(record, rounds);
                result
                    .extend(run::remedy(record, skill, model_flag).map(|remedy| format!("\n  To settle it: {remedy}")));
                Self { paragraphs: vec![result], next: Some(run::next_step(record, skill, model_flag)) }
            }
            Trained::CutShort { .. } => Self::default(),
        }
    }

    pub fn text(self) -> Option<String> {
        let parts: Vec<String> =
            self.paragraphs.into_iter().chain(self.next.map(|next| format!("next: {next}"))).collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    /// `command` is the one that resumes the run.
    pub fn output(self, trained: &Trained, command: &str, skill: &str) -> Output {
        let error = trained.error().cloned().map(|error| match error.kind {
            Kind::Usage => error,
            _ => error.hint(format!(
                "`git skillopt {command} {skill} --resume` goes on from here; no finished call is repeated"
            )),
        });
        let output = Output::new(&fields(trained), self.text().map_or(Text::Nothing, Text::Prose));
        output.and(&error.as_ref().map(|error| json!({"error": error}))).with_errors(error)
    }
}

pub fn output(trained: &Trained, command: &str, skill: &str) -> Output {
    Summary::of(trained, skill).output(trained, command, skill)
}
