use serde_json::json;

use super::output::Output;
use crate::app::adopt::{AdoptRequest, Adoption, Chooser, Taken};
use crate::app::delivery::Written;
use crate::app::{Context, sleep};
use crate::error::Result;
use crate::report::{self, figures::short};
use crate::store::TrainedEdit;
use crate::text::{count, quoted};

/// Write the trained version into your copy
///
/// Your own changes are kept.
/// Nothing is staged or committed unless you ask, and `undo` takes it back.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: all that the last night staged, or else the only skill]
    skill: Option<String>,
    /// A run or a proposal. Naming one also offers edits that your branch has had and taken out [default: best]
    rev: Option<String>,
    /// Take the proposal that the sealed tasks could not confirm. It goes onto best, labelled so
    #[arg(long)]
    unconfirmed: bool,
    /// Take only these edits, by commit or number. The rest stay on offer
    #[arg(long, short, value_name = "EDIT", value_delimiter = ',')]
    edit: Vec<String>,
    /// Ask about each edit
    #[arg(long, short, visible_short_alias = 'p', visible_alias = "patch", conflicts_with = "edit")]
    interactive: bool,
    /// Commit the skill, with the evidence as the message
    #[arg(long)]
    commit: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let staged = if self.skill.is_none() && self.edit.is_empty() { sleep::staged(context)? } else { Vec::new() };
        let subjects = if staged.is_empty() { vec![context.subject(self.skill.as_deref())?] } else { staged };
        let request = AdoptRequest {
            rev: self.rev,
            unconfirmed: self.unconfirmed,
            edits: self.edit,
            chooser: self.interactive.then_some(ask_about_each as Chooser),
            commit: self.commit,
            batch: Some(jiff::Timestamp::now()),
        };
        let mut refusals = Vec::new();
        let apply = |subject| request.apply(context, subject).map_err(|refusal| refusals.push(refusal)).ok();
        let adoptions: Vec<Adoption> = subjects.iter().filter_map(apply).collect();
        let Some(first) = adoptions.first() else { return Err(refusals.remove(0)) };
        refusals.iter().for_each(report::error);
        let text = adoptions.iter().map(text).collect::<Vec<String>>().join("\n\n");
        Ok(Output::new(first, text).and(&json!({"skills": adoptions, "refused": refusals})))
    }
}

fn ask_about_each(offered: &[TrainedEdit]) -> Vec<TrainedEdit> {
    let mut chosen = Vec::new();
    for (at, edit) in offered.iter().enumerate() {
        report::note(&format!("\n{}", report::detail::edit(edit)));
        let question = format!("({}/{}) Take it? [y]es, [n]o, [a]ll the rest, [q]uit:", at + 1, offered.len());
        match report::choose(&question, "ynaq").unwrap_or('q') {
            'y' => chosen.push(edit.clone()),
            'n' => {}
            'a' => return [&chosen, &offered[at..]].concat(),
            _ => break,
        }
    }
    chosen
}

pub fn text(adoption: &Adoption) -> String {
    let Adoption { skill, argument, file, label, .. } = adoption;
    let summary = match adoption.taken {
        Taken::Whole => format!("{skill}: adopted the {label} version into {file}"),
        Taken::Edits(edits) => format!("{skill}: adopted {} of the {label} version into {file}", count(edits, "edit")),
        Taken::NoneChosen => "no edit was chosen, so nothing was written".into(),
        Taken::Reverted => {
            format!(
                "{skill}: your branch took best's edits out; `git skillopt adopt {argument} best` offers them again"
            )
        }
        Taken::ThereAlready => format!("{skill}: {file} already has all of best"),
    };
    adoption.written.iter().fold(summary, |summary, written| format!("{summary}\n\n{}", next_step(written, argument)))
}

/// What to do with a file that was just written.
pub fn next_step(written: &Written, skill: &str) -> String {
    let undo = format!("git skillopt undo {skill} takes it back");
    match written {
        Written::Committed(commit) => format!("committed as {}; {undo}", short(&commit.to_string())),
        Written::Uncommitted(path) => format!("{undo}\nnext: git add {} && git commit", quoted(path)),
        Written::Settled => undo,
    }
}
