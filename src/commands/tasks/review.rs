use std::path::PathBuf;

use serde_json::Value;

use crate::app::Context;
use crate::app::tasks::review::{Choice, Tally, TaskReview};
use crate::commands::output::Output;
use crate::error::{Error, Result};
use crate::report;
use crate::tasks::task_of;
use crate::text::count;

/// Accept, edit or drop drafts and mined tasks, one by one
///
/// A mined task that you accept joins the skill's task file, and so may enter git.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Review this JSONL file alone
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// Accept these tasks, or `all`, and ask nothing
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    accept: Vec<String>,
    /// Drop these tasks, or `all`, and ask nothing. A lesson that you have pushed is withdrawn at the next push
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    drop: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let mut asks = self.accept.is_empty() && self.drop.is_empty();
        let mut choose = |id: &str, row: Value| {
            let is_in = |ids: &[String], wanted: &str| ids.iter().any(|own| own == wanted);
            if is_in(&self.drop, id) || (is_in(&self.drop, "all") && !is_in(&self.accept, id)) {
                Choice::Drop
            } else if is_in(&self.accept, id) || is_in(&self.accept, "all") {
                Choice::Accept(row)
            } else {
                ask(context, id, row, &mut asks)
            }
        };
        let mut review = TaskReview {
            choose: &mut choose,
            withdrawn: &self.drop,
            tally: Tally::default(),
            seen: Default::default(),
        };
        match (&self.tasks, self.skill.as_deref()) {
            (Some(file), None) => review.of_file(file, || context.store_for(file))?,
            (Some(file), skill) => {
                let subject = context.subject(skill)?;
                review.of_file(file, || Ok(subject.store))?;
            }
            (None, skill) => review.of_skill(context, &context.subject(skill)?)?,
        }
        // The person would otherwise think that a lesson was withdrawn.
        if let Some(id) = self.drop.iter().find(|id| *id != "all" && !review.seen.contains(*id)) {
            return Err(Error::usage(format!(
                "no draft or lesson of this skill has the id \"{id}\", so it was not dropped"
            ))
            .hint("check the id and the skill; a lesson can be withdrawn only in the clone that pushed it"));
        }
        let Tally { accepted, dropped, waiting } = review.tally;
        Ok(Output::new(
            &review.tally,
            format!("{accepted} accepted, {dropped} dropped, {} still to review", count(waiting, "task")),
        ))
    }
}

/// Quitting turns `asks` off for the rest.
fn ask(context: &Context, id: &str, mut row: Value, asks: &mut bool) -> Choice {
    let mut typed = None;
    while *asks {
        report::note(&format!("\n{id}\n{}", serde_yaml::to_string(&row).unwrap_or_default()));
        match report::choose("[a]ccept, [e]dit, [d]rop, [s]kip, [q]uit:", "aedsq") {
            Some('a') => return Choice::Accept(row),
            Some('d') => return Choice::Drop,
            Some('s') => break,
            Some('e') => match edited(context, &row, &mut typed) {
                Ok(new) => row = new,
                Err(error) => report::error(&error),
            },
            _ => *asks = false,
        }
    }
    Choice::Later(row)
}

/// `typed` keeps a text that is no valid task, for the editor to open next time.
fn edited(context: &Context, row: &Value, typed: &mut Option<String>) -> Result<Value> {
    let text = typed.take().unwrap_or_else(|| serde_yaml::to_string(row).unwrap_or_default());
    let text = crate::git::edit(&context.surroundings.cwd, &text, ".yaml")?;
    let row = serde_yaml::from_str(&text).ok().filter(|row| task_of(row).is_some());
    *typed = row.is_none().then_some(text);
    row.ok_or_else(|| {
        Error::usage("that is no valid task, so it stays as it was").hint("edit it again to go on from what you typed")
    })
}
