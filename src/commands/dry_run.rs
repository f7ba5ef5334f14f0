//! What `--dry-run` prints.

use serde_json::{Value, json};

use super::output::Output;
use crate::app::quote::{Quote, Quoted};
use crate::app::train::{Estimate, Reach};
use crate::forecast::{Forecast, Span};
use crate::model::PRICES_DATE;
use crate::report::{figures, forecast};
use crate::text::count;

const TOO_FEW: &str = "the tasks or the calls are too few";

fn row(label: &str, text: &str) -> String {
    format!("  {label:10} {text}\n")
}

fn accounts(quote: &Quote) -> String {
    quote.models.iter().map(|(role, it)| row(&role.name(), &format!("{}, paid by {}", it.model, it.payer))).collect()
}

fn cost(quote: &Quote) -> String {
    let unpriced = quote.models.values().find(|it| it.lacks_price);
    let likely = match (quote.forecast.cost, unpriced) {
        _ if quote.max_cost == Some(0.0) => return "nothing".into(),
        (Some(cost), _) => format!("about {}", forecast::span(cost, figures::dollars)),
        (None, Some(it)) => return format!("unknown: {} has no price; give it one in a model alias", it.model),
        (None, None) => "not known yet".into(),
    };
    match quote.max_cost.map(figures::dollars) {
        Some(most) if quote.caps.cost.is_some() => format!("{likely}, and at most {most}"),
        Some(most) => {
            format!("{likely}, and at most {most} if every call were as large as can be; --max-cost sets a cap")
        }
        None => format!("{likely}, with no upper limit unless you set --max-cost"),
    }
}

/// The rows for tokens, money and time.
fn bill(quote: &Quote) -> String {
    let Quote { forecast: Forecast { tokens, seconds, .. }, caps, .. } = quote;
    let bounded = |likely: Option<String>, most: Option<String>| {
        let likely = likely.map_or("not known yet".into(), |it| format!("about {it}"));
        likely + &most.map(|most| format!(", and at most {most}")).unwrap_or_default()
    };
    let tokens = bounded(tokens.map(|it| figures::tokens(it.likely as u64)), caps.tokens.map(figures::tokens));
    let time = bounded(seconds.map(|it| forecast::span(it, figures::rough_time)), caps.seconds.map(figures::time));
    row("tokens", &tokens) + &row("cost", &cost(quote)) + &row("time", &time)
}

/// What the figures rest on.
fn basis(quote: &Quote) -> String {
    let mut lines = vec![match quote.forecast.measured {
        _ if quote.forecast.calls.high == 0.0 => return String::new(),
        0 => "No such call has been measured here yet. The command gives a forecast after its first few.".into(),
        calls => format!("The forecast goes by {} that this clone has measured.", count(calls, "call")),
    }];
    let accounts = || quote.models.values();
    lines.extend(accounts().any(|it| it.has_list_price).then(|| format!("List prices are those of {PRICES_DATE}.")));
    lines.extend(
        accounts()
            .any(|it| it.is_subscription)
            .then(|| "On a subscription, the dollars are what the API would charge.".into()),
    );
    lines.iter().map(|line| format!("  {line}\n")).fold("\n".into(), |all: String, line| all + &line)
}

pub fn fields(quote: &Quote) -> Value {
    let Quote { forecast: Forecast { calls, tokens, cost, seconds, measured }, caps, .. } = quote;
    let likely = |span: &Option<Span>| span.map(|it| it.likely);
    json!({
        "skill": quote.skill, "tasks": quote.tasks, "models": quote.models, "measured_calls": measured,
        "cached_rollouts": quote.cached, "prices_date": PRICES_DATE,
        "likely_calls": calls.likely.round() as u64, "likely_tokens": likely(tokens).map(|it| it as u64),
        "likely_cost": likely(cost), "likely_seconds": likely(seconds),
        "calls_range": [calls.low.floor() as u64, calls.high.ceil() as u64],
        "cost_range": cost.map(Span::ends), "seconds_range": seconds.map(Span::ends),
        "max_calls": caps.calls, "max_tokens": caps.tokens, "max_cost": quote.max_cost, "max_seconds": caps.seconds,
    })
}

/// For a command that only measures. JSON has the fields of a lone quote at the top.
pub fn of_measurements(quotes: &[Quote]) -> Output {
    let paragraph = |quote: &Quote| {
        let fewest = quote.forecast.calls.low.ceil() as u64;
        let cached = (quote.cached > 0).then(|| format!(", as the cache has {}", count(quote.cached, "rollout")));
        let calls = match quote.caps.calls {
            cap if fewest > cap => format!("{fewest}, which is over the cap of {cap}; --max-calls {fewest} makes room"),
            cap => format!(
                "about {}{}, and at most {cap}",
                forecast::calls(quote.forecast.calls),
                cached.unwrap_or_default()
            ),
        };
        let rows = accounts(quote) + &row("calls", &calls) + &bill(quote) + &basis(quote);
        let tasks = (quote.tasks > 0).then(|| format!(": {}", count(quote.tasks, "task")));
        format!("{}{}\n\n{rows}\n", quote.skill, tasks.unwrap_or_default())
    };
    let sum = |part: fn(&Forecast) -> Option<Span>| quotes.iter().map(|it| Some(part(&it.forecast)?.likely)).sum();
    let [calls, cost, seconds]: [Option<f64>; 3] = [sum(|it| Some(it.calls)), sum(|it| it.cost), sum(|it| it.seconds)];
    let calls = calls.unwrap_or_default().round() as usize;
    let parts = [Some(count(calls, "call")), cost.map(figures::dollars), seconds.map(figures::rough_time)];
    let total = match quotes {
        [_] => String::new(),
        _ => format!("About {} in all. ", Vec::from_iter(parts.into_iter().flatten()).join(", ")),
    };
    let paragraphs: String = quotes.iter().map(paragraph).collect();
    let text = format!("{paragraphs}{total}Nothing was called or changed. Leave out --dry-run to do it.");
    let ends = [0, 1].map(|end| quotes.iter().map(|it| it.forecast.calls.ends()[end]).sum::<f64>().round() as u64);
    let totals = json!({
        "dry_run": true, "likely_calls": calls, "likely_cost": cost, "likely_seconds": seconds,
        "calls_range": ends, "max_calls": quotes.iter().map(|it| it.caps.calls).sum::<u64>(),
        "max_cost": quotes.iter().map(|it| it.max_cost).sum::<Option<f64>>(),
        "measurements": quotes.iter().map(fields).collect::<Value>(),
    });
    let output = Output::new(&totals, text);
    if let [only] = quotes { output.and(&fields(only)) } else { output }
}

/// The forecast, or else the result as `describe` has it.
pub fn or_else<T>(outcome: Quoted<T>, describe: impl FnOnce(T) -> Output) -> Output {
    match outcome {
        Quoted::Quote(quote) => of_measurements(&[*quote]),
        Quoted::Done(result) => describe(result),
    }
}

pub fn of_run(estimate: &Estimate) -> String {
    let quote = &estimate.quote;
    let reach = estimate.reach.as_ref().map(|reach| match reach {
        Reach::NarrowestMargin(Some(points)) => {
            format!("that a loss is under {points} points, at best; a target that varies needs a wider --margin")
        }
        Reach::NarrowestMargin(None) => format!("nothing: {TOO_FEW}"),
        Reach::ConfirmableGain(Some(gain)) => {
            format!(
                "a gain, if there is one of about {:.0} points, four times in five; a smaller one less often",
                100.0 * gain
            )
        }
        Reach::ConfirmableGain(None) => format!("no gain reliably: {TOO_FEW}"),
    });
    let mut rows = accounts(quote) + &row("calls", &estimate.allowance()) + &bill(quote);
    rows.extend(reach.map(|words| row("confirms", &words)));
    let basis = basis(quote);
    format!("{}\n\n{rows}{basis}\nNothing was called or changed. Leave out --dry-run to train.", estimate.sizes())
}
