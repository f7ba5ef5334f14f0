//! A forecast in words.

use super::figures;
use crate::forecast::{Forecast, Span};

/// "$3.30 ($2.60 to $4.10)". A range whose ends read the same is left out.
pub fn span(span: Span, words: impl Fn(f64) -> String) -> String {
    let [low, high] = span.ends().map(&words);
    if low == high { words(span.likely) } else { format!("{} ({low} to {high})", words(span.likely)) }
}

/// "40 calls", or "80 calls (37 to 128)"
pub fn calls(calls: Span) -> String {
    let [low, high] = calls.ends().map(f64::round);
    let range = if low == high { String::new() } else { format!(" ({low} to {high})") };
    crate::text::count(calls.likely.round() as usize, "call") + &range
}

/// "about 40 calls, $3.30 ($2.60 to $4.10), 5m (4m to 7m)"
pub fn line(forecast: &Forecast) -> String {
    let cost = match forecast.cost {
        Some(cost) => (cost.high > 0.0).then(|| span(cost, figures::dollars)),
        None => Some("cost unknown".into()),
    };
    let time = forecast.seconds.map_or("time unknown".into(), |seconds| span(seconds, figures::rough_time));
    format!(
        "about {}",
        Vec::from_iter([Some(calls(forecast.calls)), cost, Some(time)].into_iter().flatten()).join(", ")
    )
}
