//! Sorting an agent's complaints by what can be done about them. They are prose, and the status is only in the text.

use std::sync::LazyLock;

use regex::Regex;

use super::super::trouble::{Trouble, diagnose, stated_delay};
use super::super::{Fault, Usage};
use crate::process::{CANNOT_START, Finished};
use crate::redact::redact;
use crate::text::one_line;

const LONGEST_COMPLAINT: usize = 400;

static RESET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\|([0-9]{10})\b").expect("a valid pattern"));

/// A complaint as one short line, with no secret in it.
pub fn shown(complaint: &str) -> String {
    one_line(&redact(complaint), LONGEST_COMPLAINT)
}

/// `login` is the command that logs in.
pub fn sort(complaint: &str, resets: Option<i64>, login: &str, usage: Usage) -> Fault {
    let message = shown(complaint);
    let wait = stated_delay(complaint);
    let resets = resets.or_else(|| RESET.captures(complaint)?[1].parse().ok());
    if let Some(at) = resets.and_then(|second| jiff::Timestamp::from_second(second).ok()) {
        let at = at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %H:%M %Z");
        return Fault::fatal(format!("its usage limit is reached, and resets at {at}: {message}"), "wait until then");
    }
    match diagnose(None, complaint, wait) {
        Some(Trouble::NoQuota) => {
            Fault::fatal(format!("its usage limit is reached: {message}"), "wait until the limit resets")
        }
        Some(Trouble::Refused) => {
            Fault::fatal(format!("it is not logged in: {message}"), format!("log in with `{login}`, or check its key"))
        }
        Some(Trouble::Throttled) => Fault::Transient { message, wait, throttled: true },
        Some(Trouble::Passing) => Fault::transient(message),
        Some(Trouble::Filtered | Trouble::CutOff | Trouble::TooLong) | None => Fault::Unusable { message, usage },
    }
}

/// How a program ended, with the last of what it said.
pub fn exit(finished: &Finished) -> String {
    let said = if finished.stderr.trim().is_empty() { &finished.stdout } else { &finished.stderr }.trim();
    let last = redact(&said[said.ceil_char_boundary(said.len().saturating_sub(4 * LONGEST_COMPLAINT))..]);
    let last = &last[last.ceil_char_boundary(last.len().saturating_sub(LONGEST_COMPLAINT - 50))..];
    // A supervisor gives 137 for a program that got SIGKILL.
    let end = finished
        .code
        .filter(|code| *code != 137)
        .map_or("was killed".into(), |code| format!("exited with code {code}"));
    format!("the program {end}: {}", one_line(last, LONGEST_COMPLAINT)).trim_end_matches([':', ' ']).to_owned()
}

pub fn not_run(program: &str, cause: &std::io::Error) -> Fault {
    match cause.kind() {
        std::io::ErrorKind::FileTooLarge => Fault::Unusable { message: cause.to_string(), usage: Usage::default() },
        _ => Fault::fatal(
            format!("cannot run {program}: {cause}"),
            "install it, and any --wrap command, on PATH; `git skillopt doctor` tries the sandbox",
        ),
    }
}

/// The fault of a program that its supervisor or the sandbox could not start.
pub fn not_started(program: &str, finished: &Finished) -> Option<Fault> {
    Some(not_run(program, &std::io::Error::other(finished.stderr.strip_prefix(CANNOT_START)?.trim())))
}

pub fn no_workspace(cause: impl std::fmt::Display) -> Fault {
    Fault::fatal(format!("cannot set up a workspace: {cause}"), "check the task's files, and the free space")
}
