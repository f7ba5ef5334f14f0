use std::process::ExitCode;

use super::context::Context;
use super::train::{Flags, Material, Order};
use crate::config::{Measuring, Training};
use crate::error::{Error, Result};
use crate::record::Method;

/// Each is tried against the whole text, so the work grows with the square of this.
const MOST_PIECES: usize = 1_000;

/// Cut what a skill does not need, and show on sealed tasks that it is no worse
///
/// Frozen text, and what must_pass tasks need, stay. It takes about 12 calls for each task.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder, a file, or FILE#BLOCK [default: the only skill]
    skill: Option<String>,
    /// The loss, in points, that the confirmation must rule out
    #[arg(long, value_name = "POINTS", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=50))]
    margin: u8,
    /// Cut sections that no task exercises too
    #[arg(long)]
    cut_untested: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let subject = context.subject(self.skill.as_deref())?;
        if subject.store.document(subject.skill.document.text().to_owned()).deletions().len() > MOST_PIECES {
            return Err(Error::usage(format!("the skill has over {MOST_PIECES} paragraphs and list items"))
                .at(context.shown(&subject.skill.file))
                .hint("split it into several skills, and shrink each"));
        }
        let mut config = subject.config(&self.measuring, &Training::default())?;
        (config.training, config.measuring.oracle) = (Training { stall: Some(9_999), ..Training::default() }, None);
        let material = Material::Cuts { margin: f64::from(self.margin) / 100.0, cuts_untested: self.cut_untested };
        let order = Order { method: Method::Shrink, material, ..Order::new(context, &subject, config, self.flags) };
        Ok(order.train().await?.print(context, &format!("shrink {}", subject.argument)))
    }
}
