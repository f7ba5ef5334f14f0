//! Numbers as a person reads them.

use crate::eval::{RepositoryPart, Spend};
use crate::stats::Comparison;
use crate::text::{count, one_line};

const MOST_LISTED: usize = 8;

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// "+32 points, 95% interval +18 to +46"
pub fn gain(comparison: &Comparison) -> String {
    let points = |share: f64| format!("{:+}", (100.0 * share).round() as i64);
    let interval = comparison.interval.map(|ends| format!(", 95% interval {}", ends.map(points).join(" to ")));
    format!("{} points{}", points(comparison.candidate - comparison.baseline), interval.unwrap_or_default())
}

/// "api: 40% -> 80% on 10 tasks (5 better, 1 worse)"
pub fn repository(part: &RepositoryPart) -> String {
    let Comparison { tasks, baseline, candidate, better, worse, .. } = part.comparison;
    let alarm = if part.is_loss { ", a clear loss" } else { "" };
    let scores = format!("{} -> {} on {}", percent(baseline), percent(candidate), count(tasks, "task"));
    format!("{}: {scores} ({better} better, {worse} worse){alarm}", one_line(part.name(), 60))
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") }
}

pub fn tokens(tokens: u64) -> String {
    match tokens {
        ..10_000 => format!("{tokens} tokens"),
        10_000..10_000_000 => format!("{}k tokens", (tokens + 500) / 1000),
        _ => format!("{}M tokens", (tokens + 500_000) / 1_000_000),
    }
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

pub fn time(seconds: f64) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(seconds.round() as i64))
}

pub fn date(at: jiff::Timestamp) -> String {
    at.strftime("%F %H:%M UTC").to_string()
}

/// "45s", "12m" or "2h 10m", for a time that is not known exactly.
pub fn rough_time(seconds: f64) -> String {
    time(if seconds < 90.0 { seconds.max(1.0) } else { (seconds / 60.0).round() * 60.0 })
}

/// None for calls that were free.
pub fn cost(spent: &Spend) -> Option<String> {
    match (spent.dollars(), spent.cost > 0.0) {
        (Some(cost), is_paid) => is_paid.then(|| dollars(cost)),
        (None, true) => Some(format!("at least {}", dollars(spent.cost))),
        (None, false) => Some("cost unknown".into()),
    }
}

/// "612 calls, 94k tokens, $0.21, 3m 10s"
pub fn bill(spent: &Spend) -> String {
    let cost = cost(spent);
    let parts =
        [Some(count(spent.calls as usize, "call")), Some(tokens(spent.tokens)), cost, Some(time(spent.seconds))];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// "a, b, c and 4 more"
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> = names.iter().take(MOST_LISTED).map(|name| one_line(name.as_ref(), 60)).collect();
    let more =
        names.len().checked_sub(MOST_LISTED + 1).map_or_else(String::new, |more| format!(" and {} more", more + 1));
    shown.join(", ") + &more
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
