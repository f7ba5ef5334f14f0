use serde_json::json;

use super::output::Output;
use crate::app::Context;
use crate::app::undo::{Undo, UndoneStep, undo};
use crate::error::Result;
use crate::report::figures::short;

/// Take back the last command that changed something
///
/// That is an adopt, a rollback, a pin, a reject, or a change to a task file.
/// A file gets its old bytes back, with any later changes of yours merged in. Run it again to go further back.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: whichever skill of this repository was last]
    skill: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        Ok(match undo(context, self.skill.as_deref())? {
            Undo::Finished(skill) => {
                let text =
                    format!("{skill}: the undo that was killed had done its work; run it again to go further back");
                Output::new(&json!({"skill": skill, "undone": null}), text)
            }
            Undo::Steps(steps) => {
                let text = steps.iter().map(text).collect::<Vec<String>>().join("\n\n");
                Output::new(&steps[0], text).and(&json!({"skills": steps}))
            }
        })
    }
}

fn text(step: &UndoneStep) -> String {
    let merged = if step.merged { ", but for your later changes" } else { "" };
    let lines = [
        step.file.as_ref().map(|file| format!("{file} is as it was{merged}")),
        step.uncommitted.then(|| "its commit is gone from your branch".into()),
        step.best.as_ref().map(|best| format!("best has its earlier version again, as {}", short(best))),
        step.pin
            .as_ref()
            .map(|pin| format!("the pin {pin} is gone; if you have pushed it, the next fetch brings it back")),
        step.had_decisions.then(|| "its rejections and reverts are taken back".into()),
    ];
    let listed: String = lines.into_iter().flatten().map(|line| format!("\n  {line}")).collect();
    format!("{}: undid the {}\n{listed}", step.skill, step.undone)
}
