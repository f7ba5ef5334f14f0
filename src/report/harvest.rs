//! What was read in the transcripts, and what was skipped and why.

use crate::harvest::{Harvest, Reception};
use crate::text::count;

pub fn summary(harvest: &Harvest) -> String {
    let with = |outcome| harvest.episodes.iter().filter(|it| it.outcome == outcome).count();
    let mut kinds = format!("{} corrected, {} approved", with(Reception::Fail), with(Reception::Success));
    let unspoken = harvest.episodes.iter().filter(|it| !it.unspoken.is_empty()).count();
    kinds.extend((unspoken > 0).then(|| format!(", {unspoken} with a fault that nobody named")));
    let sessions: usize = harvest.sessions.values().sum();
    let agents = harvest.sessions.iter().filter(|(_, own)| **own > 0 || sessions == 0);
    let agents: Vec<String> = agents.map(|(agent, own)| format!("{agent} {own}")).collect();
    let tasks = count(harvest.episodes.len(), "task");
    let mut text = format!("{tasks} ({kinds}) from {} ({})", count(sessions, "session"), agents.join(", "));
    for (reason, times) in &harvest.skipped {
        let (noun, why) = reason.describe();
        text += &format!("\n  skipped {}: {why}", count(*times, noun));
    }
    text
}
