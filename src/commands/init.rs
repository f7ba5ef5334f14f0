use super::output::Output;
use crate::app::Context;
use crate::app::init::init;
use crate::error::Result;

/// Start a skill, a task file and a config
///
/// A file that is already there is left as it is.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let done = init(context, self.skill.as_deref())?;
        let mut lines: Vec<String> = done.created.iter().map(|path| format!("created {path}")).collect();
        lines.extend(lines.is_empty().then(|| "everything is in place".to_owned()));
        let next = match &done.subject {
            Some(subject) if subject.has_tasks() => format!("{} --dry-run", subject.run_command(None)),
            Some(subject) => format!(
                "git skillopt, to see where tasks could come from; or write 20 or more in {}, then {} --dry-run",
                done.task_file,
                subject.run_command(None)
            ),
            None => "git skillopt init NAME, for a skill that you have or a new one".into(),
        };
        Ok(Output::new(&done, format!("{}\n\nnext: {next}", lines.join("\n"))))
    }
}
