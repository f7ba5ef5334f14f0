use std::path::PathBuf;

use super::dry_run;
use super::output::Output;
use crate::app::Context;
use crate::app::judge::{self, JudgeCheck};
use crate::config::Measuring;
use crate::error::Result;
use crate::eval::Calibration;
use crate::report::figures::{self, percent};
use crate::text::count;

/// Check the model that scores rubrics
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Measure a judge: agreement with itself and with your labels, and bias to order and to length
    ///
    /// Exits 1 if it has a fault.
    Check {
        /// A name, a folder or a file [default: the only skill]
        skill: Option<String>,
        /// Outputs that you have judged: rows of prompt, output, and a label of pass or fail
        #[arg(long, value_name = "FILE")]
        labels: Option<PathBuf>,
        /// Print the likely cost and time and who would pay, and call nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        measuring: Measuring,
    },
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let Verb::Check { skill, labels, dry_run, measuring } = self.verb;
        let subject = context.subject(skill.as_deref())?;
        Ok(dry_run::or_else(judge::check(context, &subject, labels.as_deref(), &measuring, dry_run).await?, output))
    }
}

fn output(check: JudgeCheck) -> Output {
    let verdict = if check.faults.is_empty() { "no fault found".into() } else { check.faults.join(", and ") };
    let heading = format!("{}: {verdict}, on {}", check.judge, count(check.calibration.outputs, "output"));
    let text = format!("{heading}\n\n{}\n\n  {}.", table(&check.calibration), figures::bill(&check.spent));
    Output::new(&check, text).costing(check.spent).passing_if(check.faults.is_empty())
}

fn table(it: &Calibration) -> String {
    let labels = match (it.label_agreement, it.kappa) {
        (Some(agreed), Some(kappa)) => {
            format!("agrees with {} of {}; Cohen's kappa {kappa:.2}", percent(agreed), it.labels)
        }
        (Some(_), None) => "every label and verdict is the same; label some of the other kind".into(),
        _ => "none given; --labels FILE measures this".into(),
    };
    let rows = [
        (
            "itself",
            format!(
                "all samples agree on {} of outputs; deviation {:.0} points",
                percent(it.self_agreement),
                100.0 * it.deviation
            ),
        ),
        (
            "order",
            format!(
                "the same choice in both orders on {}; the first reply wins {}",
                percent(it.swap_consistency),
                percent(it.first_preferred)
            ),
        ),
        (
            "length",
            format!(
                "empty padding moves a score by {:+.0} points, and wins {}",
                100.0 * it.length_gain,
                percent(it.longer_preferred)
            ),
        ),
        ("labels", labels),
    ];
    let unmeasured = (it.unmeasured > 0).then(|| format!("  {} got no verdict.", count(it.unmeasured, "output")));
    rows.map(|(label, text)| format!("  {label:7} {text}"))
        .into_iter()
        .chain(unmeasured)
        .collect::<Vec<String>>()
        .join("\n")
}
