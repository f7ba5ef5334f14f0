//! How `sleep` and `status` tell of the nights.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::app::sleep::{AdoptedRule, Digest, Part};
use crate::record::{Fate, Ruling};
use crate::report;
use crate::store::Diary;
use crate::text::{count, one_line};

const MOST_CORRECTIONS: usize = 3;

/// Those that SkillOpt-Sleep's users read.
pub fn fields(parts: &[Part]) -> Value {
    let edits = |are_kept| -> Vec<Value> {
        let of = |part: &Part| -> Vec<Value> {
            let target = if part.subject.skill.is_folder() { "skill" } else { "memory" };
            let edit = |it: &Ruling| json!({"target": target, "op": it.edit.op, "content": it.edit.content, "anchor": it.edit.anchor, "rationale": it.reason});
            part.rulings(are_kept).map(edit).collect()
        };
        parts.iter().flat_map(of).collect()
    };
    let kept = edits(true);
    let rejected = edits(false);
    let is_staged = parts.iter().any(Part::is_staged);
    json!({
        "accepted": is_staged, "gate_action": if kept.is_empty() { "reject" } else { "accept_new_best" },
        "n_accepted_edits": kept.len(), "n_rejected_edits": rejected.len(), "edits": kept, "rejected_edits": rejected,
        "staging_dir": null, "holdout": parts.iter().flat_map(holdout).collect::<Value>(),
    })
}

/// Each held-out task's score at the start and at the end.
fn holdout(part: &Part) -> Vec<Value> {
    let all = report::movers::movements(&part.record, &part.rollouts);
    all.iter().map(|it| json!({"id": it.task, "baseline": it.scores[0], "candidate": it.scores[1]})).collect()
}

/// Each edit, with the corrections that it came from.
pub fn story(parts: &[Part], diary: &Diary) -> Vec<String> {
    let mut lines = Vec::new();
    for part in parts {
        lines.push(format!("  {}: {}", part.subject.store.name, report::run::state(&part.record)));
        for ruling in part.rulings(true) {
            lines.push(format!("    learned  {}", ruling.edit.headline(100)));
            let lessons = diary.lessons.iter().filter(|it| ruling.edit.tasks.contains(&it.episode.id));
            let mut said: Vec<String> =
                lessons.flat_map(|it| it.episode.faults()).map(|it| one_line(&it, 80)).collect();
            said.sort();
            said.dedup();
            lines.extend(said.iter().take(MOST_CORRECTIONS).map(|words| format!("      from \"{words}\"")));
        }
        let rejected = part.rulings(false).filter(|it| it.fate != Fate::SetAside);
        let line = |it: &Ruling| format!("    {:8} {} ({})", it.fate.to_string(), it.edit.headline(70), it.reason);
        lines.extend(rejected.map(line).collect::<std::collections::BTreeSet<String>>());
        let conclusion = part.record.conclusion.as_ref().filter(|_| part.is_staged());
        if conclusion.is_some_and(|it| it.evidence.is_none() && it.doubt.is_some()) {
            lines.push(
                "    It is not confirmed: that takes a night with eight lessons for the file, five of them new.".into(),
            );
        }
    }
    lines
}

fn local(at: Timestamp, format: &str) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}

pub fn digest_text(digest: &Digest) -> String {
    let diary = &digest.diary;
    let success = diary
        .last_success
        .map_or("none has succeeded".into(), |at| format!("the last to succeed was on {}", local(at, "%F %H:%M")));
    let mut lines = vec![format!("sleep: {} so far; {success}", count(diary.count, "night"))];
    let failure = diary.nights.last().and_then(|last| Some((last.started, last.error.as_ref()?)));
    lines.extend(failure.map(|(at, error)| format!("  the night of {} failed: {error}", local(at, "%F %H:%M"))));
    lines.extend(story(&digest.parts, diary));
    if !digest.rules.is_empty() {
        lines.push("\nadopted rules:".into());
        lines.extend(digest.rules.iter().map(rule));
    }
    if let Some(since) = digest.watched_since.filter(|_| !digest.never_loaded.is_empty()) {
        lines.push(format!(
            "\nno agent has loaded these since {}: {}",
            local(since, "%F"),
            report::figures::listed(&digest.never_loaded)
        ));
        lines.push("  If one should have been, git skillopt triggers SKILL trains its description.".into());
    }
    lines.join("\n")
}

fn rule(AdoptedRule { skill, rule, watched, .. }: &AdoptedRule) -> String {
    let adopted = local(watched.adopted, "%F");
    let fate = match watched.relapses.last() {
        Some(last) => format!(
            "its correction has come back {} since {adopted}, last on {}: \"{}\"",
            count(watched.relapses.len(), "time"),
            local(last.at, "%F"),
            one_line(&last.text, 80)
        ),
        None if watched.nights == 0 => format!("no night has read a session since it was adopted on {adopted}"),
        None => format!("its correction has not come back in {} since {adopted}", count(watched.nights, "night")),
    };
    format!("  {skill}: {}\n      {fate}", one_line(rule, 100))
}

pub fn digest_fields(Digest { diary, parts, rules, never_loaded, watched_since }: &Digest) -> Value {
    let mut fields = fields(parts);
    fields["nights"] = json!(diary.count);
    fields["last_success"] = json!(diary.last_success);
    fields["error"] = json!(diary.nights.last().and_then(|last| last.error.as_ref()));
    fields["tasks"] = json!(diary.lessons.iter().filter(|it| it.row.is_some()).count());
    fields["runs"] = parts.iter().map(|it| report::run::json(&it.record)).collect();
    fields["rules"] = json!(rules);
    fields["never_loaded"] = json!(never_loaded);
    fields["watched_since"] = json!(watched_since);
    fields
}
