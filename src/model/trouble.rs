//! What a service's or an agent's complaint means. `fixtures/errors.jsonl` has the real texts.
//!
//! Typed codes and stated delays come before words, since one phrase may stand in a limit of a minute and of a month.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;

/// A service that asks for a longer wait is out of quota for any practical purpose.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Throttled,
    NoQuota,
    /// The key or the login.
    Refused,
    Filtered,
    /// The reply's limit was used up before any answer.
    CutOff,
    TooLong,
    Passing,
}

/// A meaning, the statuses that can have it, and what then shows it. A complaint with no status may have any.
type Sign = (Trouble, &'static [u16], &'static str);

const ANY: &[u16] = &[];
const BAD_REQUEST: &[u16] = &[400, 403, 422];
const LIMIT: &[u16] = &[400, 402, 403, 429];

const CODES: &[Sign] = &[
    (Trouble::NoQuota, ANY, r"\b(insufficient_quota|billing_error|billing_hard_limit_reached)\b|RequestsPerDay"),
    (Trouble::Refused, ANY, r"\b(invalid_api_key|authentication_error|authentication_failed|API_KEY_INVALID)\b"),
    (Trouble::Filtered, BAD_REQUEST, r"\b(invalid_prompt|content_filter|content_policy_violation)\b"),
    (Trouble::TooLong, ANY, r"\b(context_length_exceeded|request_too_large|exceed_context_size_error)\b"),
];

/// The first that fits decides.
const WORDS: &[Sign] = &[
    (Trouble::TooLong, &[413, 429], r"request too large for"),
    (Trouble::Throttled, LIMIT, r"not your usage limit|e\.g\. check quota|per.min|in-flight requests|per_base_model"),
    (Trouble::Throttled, &[429, 503, 529], r"at capacity|no capacity"),
    (
        Trouble::NoQuota,
        LIMIT,
        r"usage.limit|(hit|reached) your [\w .-]*limit|\b(hour|weekly|session) limit|out of (extra )?usage|quota|daily|per.day|credit",
    ),
    (Trouble::Filtered, BAD_REQUEST, r"content.filter|content management|moderation|flagged|guardrail|safety reasons"),
    (Trouble::CutOff, BAD_REQUEST, r"output limit was reached"),
    (
        Trouble::TooLong,
        &[400, 413, 422, 500],
        r"context.(length|window|size)|(prompt|input) is too long|too many tokens|exceeds the maximum number of tokens",
    ),
    (Trouble::Refused, &[401, 403], r"\b40[13]\b|not logged in|/login|unauthori[sz]ed|authenticat|auth method|api.key"),
    (Trouble::Throttled, &[429, 529], r"\b[45]29\b|rate.limit|too many requests|overloaded"),
    (Trouble::Passing, &[500], r"\b50[0234]\b|connection|disconnected|network|timed? ?out|fetch failed"),
];

fn compiled(signs: &[Sign]) -> Vec<Regex> {
    signs.iter().map(|(.., pattern)| Regex::new(&format!("(?i){pattern}")).expect("a valid pattern")).collect()
}

static CODE_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compiled(CODES));
static WORD_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compiled(WORDS));
static DELAY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(?:retryDelay\W+|(?:retry|try again|reset) (?:in|after) )((?:[0-9.]+ ?(?:ms|h|m|s)[a-z]* ?)+)"#)
        .expect("a valid pattern")
});

/// The wait that a complaint asks for in its text.
pub fn stated_delay(complaint: &str) -> Option<Duration> {
    crate::text::parse_duration(DELAY.captures(complaint)?[1].trim()).ok()
}

/// None if nothing is known of it but that the request was turned down.
pub fn diagnose(status: Option<u16>, complaint: &str, wait: Option<Duration>) -> Option<Trouble> {
    let shown = |signs: &[Sign], patterns: &[Regex]| {
        let can_have = |statuses: &[u16]| statuses.is_empty() || status.is_none_or(|it| statuses.contains(&it));
        let mut signs = signs.iter().zip(patterns);
        signs.find(|((_, statuses, _), pattern)| can_have(statuses) && pattern.is_match(complaint)).map(|it| it.0.0)
    };
    let by_wait = wait.filter(|_| !matches!(status, Some(400 | 401 | 404)));
    let by_wait = by_wait.map(|wait| if wait > LONGEST_WAIT { Trouble::NoQuota } else { Trouble::Throttled });
    let by_status = match status {
        Some(402) => Some(Trouble::NoQuota),
        Some(401 | 403) => Some(Trouble::Refused),
        Some(413) => Some(Trouble::TooLong),
        Some(429 | 529) => Some(Trouble::Throttled),
        Some(408 | 409 | 424 | 425 | 500..) => Some(Trouble::Passing),
        _ => None,
    };
    shown(CODES, &CODE_PATTERNS).or(by_wait).or_else(|| shown(WORDS, &WORD_PATTERNS)).or(by_status)
}

/// Whether a refusal is of images as such, and not of one that is too large or damaged.
pub fn refuses_images(error: &str) -> bool {
    static WORDS: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let lacking = r"(?:not|n't|no endpoints found that) support\w*[^.]{0,30}(?:\bimage|vision|multimodal)";
        let named = r"(?:images?(?:_url| inputs?)?|vision) (?:modality )?(?:is|are) (?:not|only) (?:supported|enabled)";
        let others = r"not a multi-?modal model|unknown variant `image_url`|required for image input";
        regex::Regex::new(&format!("(?i){lacking}|{named}|{others}")).expect("a valid pattern")
    });
    let lowercase = error.to_lowercase();
    WORDS.is_match(error) && !lowercase.contains("image format") && !lowercase.contains("image type")
}

#[test]
fn each_real_complaint_has_its_meaning() {
    #[derive(Deserialize)]
    struct Case {
        status: Option<u16>,
        text: String,
        means: Option<Trouble>,
    }
    for line in include_str!("../../fixtures/errors.jsonl").lines() {
        let Case { status, text, means } = serde_json::from_str(line).unwrap();
        assert_eq!(diagnose(status, &text, stated_delay(&text)), means, "{line}");
    }
    assert_eq!(stated_delay("Please try again in 1m2.5s. Visit"), Some(Duration::from_millis(62_500)));
}
