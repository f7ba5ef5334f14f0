use serde_json::json;

use super::output::Output;
use crate::app::Context;
use crate::app::background::{self, Selection};
use crate::error::Result;
use crate::report::progress;
use crate::text::quoted;

/// Stop a command that runs in the background or another terminal
///
/// It is the same as Ctrl-C there: calls in flight end first, and a run can be resumed.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let Some((invocation, has_ended)) = background::stop(self.selection.find(context)?).await? else {
            return Ok(Output::new(&json!({"stopped": false, "running": false}), "nothing is running".to_owned()));
        };
        let name = progress::name(&invocation);
        let text = match invocation.skill().filter(|_| invocation.run().is_some()) {
            _ if !has_ended => format!(
                "{name} stops once its calls in flight have ended\n\nnext: git skillopt stop again ends it at once"
            ),
            Some(skill) => {
                format!("stopped {name}\n\nnext: git skillopt run {} --resume goes on from there", quoted(skill))
            }
            None => format!("stopped {name}; its replies so far are cached"),
        };
        let fields = super::background::fields(&invocation);
        Ok(Output::new(&fields, text).and(&json!({"stopped": true, "running": !has_ended})))
    }
}
