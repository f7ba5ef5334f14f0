use serde_json::{Value, json};

use super::output::{Output, Text};
use super::{adopt, background, nights, training};
use crate::app::sleep::{self, SleepOptions, Slept};
use crate::app::{Context, invocation};
use crate::error::Result;
use crate::report::figures;

/// Turn the day's corrections into rules
///
/// It reads your sessions, replays what went wrong, and stages the rules that hold up.
/// It writes only inside a marked block, and nothing reaches your files until `adopt`. `status` is the morning's digest.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: SleepOptions,
    /// Run in the background; `status --follow` watches it, and `stop` stops it
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        if self.detach && !invocation::enter_background()? {
            return background::start(context.repository()?).await;
        }
        let slept = sleep::sleep(context, &self.options).await?;
        let lead = slept.runs.iter().find(|run| run.proposal().is_some()).or(slept.runs.first());
        let lead = lead.map(training::fields).unwrap_or_else(|| {
            let outcome = if slept.error.is_some() { "unmeasured" } else { "nothing-proposed" };
            json!({"outcome": outcome, "stop": null, "run": null, "proposal": null, "baseline": null, "candidate": null, "p_value": null})
        });
        let own = json!({
            "night": slept.diary.count, "n_sessions": slept.sessions, "n_tasks": slept.tasks, "adopted": !slept.adoptions.is_empty(),
            "tokens_used": slept.spent.tokens, "started_at": slept.started, "ended_at": jiff::Timestamp::now(),
            "runs": slept.runs.iter().map(training::fields).collect::<Value>(), "error": slept.error,
        });
        let text = if self.options.dry_run { "Nothing was called or changed.".to_owned().into() } else { text(&slept) };
        Ok(Output::new(&lead, text)
            .and(&own)
            .and(&nights::fields(&slept.parts))
            .costing(slept.spent)
            .with_errors(slept.error))
    }
}

fn text(Slept { diary, parts, adoptions, spent, error, .. }: &Slept) -> Text {
    if parts.is_empty() {
        return match (error, diary.lessons.iter().any(|it| it.is_new && it.row.is_some())) {
            (Some(_), _) => Text::Nothing,
            (None, true) => "nothing to learn yet: a correction must recur, or its fix be approved".to_owned().into(),
            (None, false) => "nothing new to learn from".to_owned().into(),
        };
    }
    let mut lines = vec![format!("night {}: {}\n", diary.count, figures::bill(spent))];
    lines.extend(nights::story(parts, diary));
    lines.extend(adoptions.iter().map(adopt::text));
    let staged = || parts.iter().filter(|part| part.is_staged());
    let flag = if staged().all(|part| part.record.promotion.is_some()) { "" } else { " --unconfirmed" };
    lines.extend((staged().count() > adoptions.len()).then(|| format!("\nnext: git skillopt adopt{flag}")));
    lines.join("\n").into()
}
