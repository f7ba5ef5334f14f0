use serde_json::json;

use super::output::Output;
use crate::app::pin::{self, Pin};
use crate::app::{Context, Subject};
use crate::error::Result;
use crate::report::figures::short;

/// Name a version for good, or list the names
///
/// A pin never moves. `rollback`, `diff`, `export`, `eval` and `compare` take one.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Such as v1 or before-launch. Leave it out to list the pins
    name: Option<String>,
    /// A version that best has had [default: best]
    rev: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let Some(name) = &self.name else { return list(&subject) };
        let (pin, is_new) = pin::pin(context, &subject, name, self.rev.as_deref())?;
        let skill = &subject.store.name;
        let way_back = format!("git skillopt rollback {} {name} goes back to it", subject.argument);
        let text = format!("{skill}: {name} names {} ({})\n\n{way_back}", short(&pin.commit), pin.label);
        Ok(Output::new(&pin, text).and(&json!({"skill": skill, "changed": is_new})))
    }
}

fn list(subject: &Subject) -> Result<Output> {
    let pins = pin::list(&subject.store)?;
    let line = |it: &Pin| format!("{}  {} ({})\n", short(&it.commit), it.pin, it.label);
    let text = match pins.is_empty() {
        true => format!("no pins yet\n\nnext: git skillopt pin {} NAME", subject.argument),
        false => pins.iter().map(line).collect(),
    };
    Ok(Output::new(&json!({"skill": subject.store.name, "pins": pins}), text))
}
