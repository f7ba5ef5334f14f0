//! A tool call that the person turned down, which agents report as that call's error.

use std::sync::LazyLock;

use regex::Regex;

/// As Claude Code, OpenCode, Copilot and Codex word it.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    let refused = r"The user (?:doesn't want to (?:proceed|take this action)|rejected|has rejected)|Permission (?:for this tool use|to use \S+.*?) (?:was|has been) denied|(?:exec command |patch )?rejected by user|\[Request interrupted by user";
    let reason = r"the user said:|reason for the rejection:|following feedback:|User feedback:";
    Regex::new(&format!(
        r"(?s)\A\s*(?:Error: )?(?:{refused})(?:.*?(?:{reason})(.*?)(?:\n\nNote: The user|<system-reminder>|\z))?"
    ))
    .expect("a valid pattern")
});

/// What the person gave as their reason, which may be nothing. None if the error is no refusal.
pub fn reason(error: &str) -> Option<&str> {
    Some(REFUSAL.captures(error)?.get(1).map_or("", |words| words.as_str().trim()))
}

#[test]
fn each_agent_s_refusal_gives_the_person_s_words() {
    for (error, words) in [
        (
            "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nUse pnpm.",
            Some("Use pnpm."),
        ),
        ("The user doesn't want to proceed with this tool use. STOP what you are doing.", Some("")),
        (
            "Error: The user rejected permission to use this specific tool call with the following feedback: No.",
            Some("No."),
        ),
        ("Exit code 1\nThe user rejected the offer", None),
    ] {
        assert_eq!(reason(error), words);
    }
}
