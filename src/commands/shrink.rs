use super::output::Output;
use super::training;
use crate::app::Context;
use crate::app::shrink::ShrinkRequest;
use crate::app::train::TrainFlags;
use crate::config::Measuring;
use crate::error::Result;

/// Cut what a skill does not need
///
/// Sealed tasks then show that the shorter text is no worse.
/// Frozen text, and what must_pass tasks need, stay. It takes about 15 calls for each task.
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
    flags: TrainFlags,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let margin = f64::from(self.margin) / 100.0;
        let request =
            ShrinkRequest { margin, cuts_untested: self.cut_untested, flags: self.flags, measuring: self.measuring };
        Ok(training::output(&request.train(context, &subject).await?, "shrink", &subject.argument))
    }
}
