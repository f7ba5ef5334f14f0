use serde_json::json;

use super::context::Context;
use super::revision;
use crate::error::{Error, Result};
use crate::report;
use crate::text::quoted;

/// Write the best version into your copy of a skill, keeping your own changes
///
/// Nothing is staged or committed.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Take the proposal that the sealed tasks could not confirm. It goes onto best, labelled so
    #[arg(long)]
    unconfirmed: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let subject = context.subject(self.skill.as_deref())?;
        let (store, skill) = (&subject.store, &subject.argument);
        let _lock = store.lock("adopt")?;
        store.settle()?;
        let (best, offer, copy) = (revision::best(&subject)?, revision::offer(&subject)?, store.copy(&subject.skill)?);
        let chosen = offer.as_ref().filter(|_| self.unconfirmed);
        let source = chosen.map_or(best, |(_, proposal)| *proposal);
        let file = context.shown(&subject.skill.file);
        let Some(text) = store.merge(&copy, source)?.1 else {
            return Err(Error::usage("your changes clash with the trained version, so nothing was written")
                .at(&file)
                .hint(format!(
                    "see both with `git skillopt diff {skill}` and merge by hand, or train again from your copy"
                )));
        };
        let is_changed = text != copy.text;
        if !is_changed && offer.is_some() && !self.unconfirmed {
            return Err(Error::usage(format!(
                "the proposal for {} is unconfirmed, and your copy has all that is confirmed",
                store.name
            ))
            .hint(format!(
                "read it with `git skillopt diff {skill}`, and take it with `git skillopt adopt {skill} --unconfirmed`"
            )));
        }
        let adopted = chosen.map_or(Ok(best), |(record, proposal)| store.accept(record, *proposal))?;
        if is_changed {
            copy.write(&text)?;
        }
        store.mark_adopted(adopted)?;
        let is_merged = text != store.version(adopted)?.document.text();
        if is_changed && is_merged {
            report::warn("the result also has changes of yours, so the run's score does not hold for it");
        }
        let label = store.label(adopted)?;
        let fields = json!({"skill": store.name, "file": file, "commit": adopted.to_string(), "label": label, "changed": is_changed, "merged": is_merged});
        let mut summary = match is_changed {
            true => format!("{}: adopted the {} version into {file}", store.name, label.as_deref().unwrap_or("best")),
            false => format!("{}: {file} already has all of best", store.name),
        };
        if is_changed && store.repo.root.is_some() {
            summary += &format!("\n\nnext: git add {} && git commit", quoted(&file));
        }
        context.print(fields, &summary);
        Ok(())
    }
}
