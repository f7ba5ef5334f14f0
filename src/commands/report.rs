use std::path::PathBuf;

use clap::ValueEnum;
use serde_json::json;

use super::output::Output;
use crate::app::Context;
use crate::app::report::{self, DocumentFormat};
use crate::error::Result;

const USUAL_FILE: &str = "skillopt-report.html";

/// Write a file's audit and its last run as a web page or Markdown
///
/// It shows the file with each line's verdict beside it, from the history and from the last `audit` or `eval`.
/// With no skill named, it has every skill's scores and spending over time. The page is one file that works offline.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill, and the last run too if there is only one]
    skill: Option<String>,
    /// The run [default: the last]
    run: Option<String>,
    /// What to write [default: by the output's extension, or else html]
    #[arg(long)]
    format: Option<DocumentFormat>,
    /// Where to write it; - is stdout [default: skillopt-report.html, or stdout for Markdown]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace a file that is no report
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let by_name =
            self.output.as_ref().and_then(|path| DocumentFormat::from_str(path.extension()?.to_str()?, true).ok());
        let format = self.format.or(by_name).unwrap_or(DocumentFormat::Html);
        let report = report::write(context, self.skill.as_deref(), self.run.as_deref(), format)?;
        let file = self.output.or((format == DocumentFormat::Html).then(|| USUAL_FILE.into()));
        let Some(file) = file.filter(|it| it.as_os_str() != "-") else {
            return Ok(Output::new(&json!({"run": report.run, "content": report.text}), report.text));
        };
        report.save(context, &file, self.force)?;
        Ok(Output::new(
            &json!({"run": report.run, "file": file.to_string_lossy()}),
            format!("wrote {}", file.display()),
        ))
    }
}
