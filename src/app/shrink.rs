//! Cutting what a skill does not need.

use super::train::{Input, TrainFlags, TrainRequest, Trained};
use super::{Context, Subject};
use crate::config::{Measuring, Training};
use crate::error::{Error, Result};

/// Each is tried against the whole text, so the work grows with the square of this.
const MOST_PIECES: usize = 1_000;

pub struct ShrinkRequest {
    /// The loss to rule out, from 0 to 1.
    pub margin: f64,
    pub cuts_untested: bool,
    pub flags: TrainFlags,
    pub measuring: Measuring,
}

impl ShrinkRequest {
    pub async fn train(self, context: &Context, subject: &Subject) -> Result<Trained> {
        if subject.store.document(subject.skill.document.text().to_owned()).deletions().len() > MOST_PIECES {
            return Err(Error::usage(format!("the skill has over {MOST_PIECES} paragraphs and list items"))
                .at(context.shown(&subject.skill.file))
                .hint("split it into several skills, and shrink each"));
        }
        let mut config = subject.measuring_config(&self.measuring)?;
        config.training = Training::default();
        config.measuring.oracle = None;
        let input = Input::Cuts { margin: self.margin, cuts_untested: self.cuts_untested };
        TrainRequest { context, subject, config, flags: self.flags, input, ceiling: None }.train().await
    }
}
