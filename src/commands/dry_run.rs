//! What `--dry-run` prints.

use serde_json::json;

use super::output::Output;
use crate::app::quote::Quote;
use crate::app::train::{Estimate, Reach};
use crate::report::figures;
use crate::text::count;

const TOO_FEW: &str = "the tasks or the calls are too few";

fn row(label: &str, text: &str) -> String {
    format!("  {label:10} {text}\n")
}

fn accounts(quote: &Quote) -> String {
    quote.models.iter().map(|(role, it)| row(&role.name(), &format!("{}, paid by {}", it.model, it.payer))).collect()
}

fn usual_bill(quote: &Quote) -> Option<String> {
    let cost = quote.likely_cost.filter(|cost| *cost > 0.0).map(|cost| format!(" and {}", figures::dollars(cost)));
    Some(row("usually", &format!("about {}{}", figures::tokens(quote.likely_tokens?), cost.unwrap_or_default())))
}

/// For a command that only measures. JSON has the fields of a lone quote at the top.
pub fn of_measurements(quotes: &[Quote]) -> Output {
    let paragraph = |quote: &Quote| {
        let calls = if quote.likely_calls as u64 > quote.max_calls {
            format!(
                "{0}, which is over the cap of {1}; --max-calls {0} makes room",
                quote.likely_calls, quote.max_calls
            )
        } else {
            format!("about {}, less any that are cached, and at most {}", quote.likely_calls, quote.max_calls)
        };
        let rows = accounts(quote) + &row("calls", &calls) + &usual_bill(quote).unwrap_or_default();
        format!("{}: {}\n\n{rows}\n", quote.skill, count(quote.tasks, "task"))
    };
    let calls: usize = quotes.iter().map(|quote| quote.likely_calls).sum();
    let total = if quotes.len() == 1 { String::new() } else { format!("About {} in all. ", count(calls, "call")) };
    let paragraphs: String = quotes.iter().map(paragraph).collect();
    let text = format!("{paragraphs}{total}Nothing was called or changed. Leave out --dry-run to measure.");
    let output = Output::new(&json!({"dry_run": true, "likely_calls": calls, "measurements": quotes}), text);
    if let [only] = quotes { output.and(only) } else { output }
}

pub fn of_run(estimate: &Estimate) -> String {
    let quote = &estimate.quote;
    let cost = match estimate.max_cost {
        Some(0.0) => "nothing".into(),
        Some(cost) if quote.caps.cost.is_some() => format!("at most {}", figures::dollars(cost)),
        Some(cost) => {
            format!("at most {}, if every call were as large as can be; --max-cost sets a cap", figures::dollars(cost))
        }
        None if estimate.has_program => "unknown, as a program decides what one call uses".into(),
        None => "unknown: give each model a `price` in the config".into(),
    };
    let reach = estimate.reach.as_ref().map(|reach| match reach {
        Reach::NarrowestMargin(Some(points)) => {
            format!("that a loss is under {points} points, at best; a target that varies needs a wider --margin")
        }
        Reach::NarrowestMargin(None) => format!("nothing: {TOO_FEW}"),
        Reach::ConfirmableGain(Some(gain)) => {
            format!("a true gain of about {:.0} points, four times in five", 100.0 * gain)
        }
        Reach::ConfirmableGain(None) => format!("no gain reliably: {TOO_FEW}"),
    });
    let mut rows = accounts(quote) + &row("calls", &estimate.allowance());
    rows.extend(estimate.max_tokens.map(|tokens| row("tokens", &format!("at most {tokens}"))));
    rows.extend(estimate.max_seconds.map(|seconds| row("time", &format!("at most {}", figures::time(seconds)))));
    rows += &row("cost", &cost);
    rows.extend(usual_bill(quote));
    rows.extend(reach.map(|words| row("confirms", &words)));
    format!("{}\n\n{rows}\nNothing was called or changed. Leave out --dry-run to train.", estimate.sizes())
}
