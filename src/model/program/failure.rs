//! Sorting an agent's complaints by what can be done about them. They are prose, and the status is only in the text.

use std::sync::LazyLock;

use regex::Regex;

use super::super::{Fault, Usage};
use crate::process::Finished;
use crate::redact::redact;
use crate::text::one_line;

const LONGEST_COMPLAINT: usize = 400;

static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"usage.limit|hit your [\w -]*limit|\b(?:hour|weekly|session) limit|out of extra usage|quota|credit balance",
        r"\b40[13]\b|not logged in|/login|unauthori[sz]ed|authenticat|auth method|api.key",
        r"\b429\b|\b529\b|rate.limit|too many requests|overloaded",
        r"\b50[0234]\b|connection|disconnected|network|timed? ?out|fetch failed",
        r"\|([0-9]{10})\b",
    ]
    .map(|pattern| Regex::new(&format!("(?i){pattern}")).expect("a valid pattern"))
});

/// A complaint as one short line, with no secret in it.
pub fn shown(complaint: &str) -> String {
    one_line(&redact(complaint), LONGEST_COMPLAINT)
}

/// `login` is the command that logs in.
pub fn sort(complaint: &str, resets: Option<i64>, login: &str, usage: Usage) -> Fault {
    let [limit, refused, throttled, passing, reset] = &*PATTERNS;
    let message = shown(complaint);
    let resets = resets.or_else(|| reset.captures(complaint)?[1].parse().ok());
    match resets.and_then(|second| jiff::Timestamp::from_second(second).ok()) {
        Some(at) => {
            let at = at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %H:%M %Z");
            Fault::fatal(format!("its usage limit is reached, and resets at {at}: {message}"), "wait until then")
        }
        None if limit.is_match(complaint) => {
            Fault::fatal(format!("its usage limit is reached: {message}"), "wait until the limit resets")
        }
        None if refused.is_match(complaint) => {
            Fault::fatal(format!("it is not logged in: {message}"), format!("log in with `{login}`, or check its key"))
        }
        None if throttled.is_match(complaint) || passing.is_match(complaint) => {
            Fault::Transient { message, wait: None, throttled: throttled.is_match(complaint) }
        }
        None => Fault::Unusable { message, usage },
    }
}

/// How a program ended, with the last of what it said.
pub fn exit(finished: &Finished) -> String {
    let said = if finished.stderr.trim().is_empty() { &finished.stdout } else { &finished.stderr }.trim();
    let last = redact(&said[said.ceil_char_boundary(said.len().saturating_sub(4 * LONGEST_COMPLAINT))..]);
    let last = &last[last.ceil_char_boundary(last.len().saturating_sub(LONGEST_COMPLAINT - 50))..];
    let end = finished.code.map_or("was killed".into(), |code| format!("exited with code {code}"));
    format!("the program {end}: {}", one_line(last, LONGEST_COMPLAINT)).trim_end_matches([':', ' ']).to_owned()
}

pub fn not_run(program: &str, cause: &std::io::Error) -> Fault {
    match cause.kind() {
        std::io::ErrorKind::FileTooLarge => Fault::Unusable { message: cause.to_string(), usage: Usage::default() },
        _ => Fault::fatal(format!("cannot run {program}: {cause}"), "install it, and any --wrap command, on PATH"),
    }
}
