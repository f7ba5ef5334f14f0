//! Secrets are replaced in what goes into git, is shown, or is sent to an optimizer or a judge.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use redact_secret::{Action, BuiltInRegistry, Confidence, DefaultPolicy};
use regex::{Captures, Regex};

use crate::text::digest;

/// What the rule set passes over: keys that are cut short or wrapped. The first group of each is kept, to show the kind.
const KEYS: &[&str] = &[
    r"\b(sk-)([A-Za-z0-9_-]*[0-9A-Z][A-Za-z0-9_-]{19,})",
    r"\b([sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza)([A-Za-z0-9_-]{20,})",
    r"\b(hf_|npm_)([A-Za-z0-9]{30,})",
    r"\b(AKIA|ASIA)([A-Z0-9]{16})\b",
    r"\b(eyJ)([A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})",
    r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)((?:\s*[A-Za-z-]+: [^\n\x22]*\n)*\s*[A-Za-z0-9+/=]{32,}(?:\s+[A-Za-z0-9+/=]{4,})*)",
];

/// Places where a value is probably a secret.
const PLACES: &[&str] = &[
    r"(://[^\s/:@]+:)([^\s/@\[$<{][^\s/@]*)@",
    r"(?i)(\bbearer )([A-Za-z0-9._~+/-]{20,}=*)",
    r#"(?i)((?:password|passwd|passphrase|secret|token|(?:api|access|secret|private)[_-]?key)[ "'*`]*[=:][ \t"'*`]*)([A-Za-z0-9+/_!@#%^&-]*[0-9][A-Za-z0-9+/_!@#%^&=-]*\(?)"#,
];
/// The rule set's rules that go by a value's place, and not by its shape.
const RULES_OF_PLACE: [&str; 4] = ["generic", "bearer", "connection", "curl"];

const SHORTEST_SECRET: usize = 6;
/// A shorter number is a count or a limit.
const SHORTEST_NUMERIC_SECRET: usize = 8;
/// Levels of Base64 that are looked into.
const DEEPEST: usize = 2;
/// The rule set refuses a text with too many findings, so a long one goes in pieces.
const PIECE: usize = 256 * 1024;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static RULE_SET: LazyLock<BuiltInRegistry> =
    LazyLock::new(|| BuiltInRegistry::with_built_in().expect("its own rules are valid"));
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| KEYS.iter().chain(PLACES).map(|it| pattern(it)).collect());
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\\+(?:[nrt"]|u00[0-7][0-9a-fA-F])|%(?:0[9AD]|2[026C]|3[AD])|&quot;"#));
static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/]{32,}={0,2}"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)x{6}|0{12}|\*{3}|example|your[_-]|placeholder|changeme|dummy|redacted:|[_-]here$|^[$<{]|\(")
});

struct Secret {
    span: Range<usize>,
    /// Whether its shape leaves no doubt.
    is_key: bool,
}

/// The text with each escape turned into what it stands for, and padded so that no offset changes.
fn unescaped(text: &str) -> std::borrow::Cow<'_, str> {
    ESCAPE.replace_all(text, |found: &Captures| {
        let escape = &found[0];
        let code = u8::from_str_radix(&escape[escape.len() - 2..], 16).ok();
        let meant = code.map_or(if escape.ends_with(['"', ';']) { '"' } else { '\n' }, char::from);
        format!("{meant}{}", " ".repeat(escape.len() - 1))
    })
}

fn secrets(text: &str, depth: usize) -> Vec<Secret> {
    let plain = unescaped(text);
    let mut found = Vec::new();
    let mut start = 0;
    for (at, pattern) in PATTERNS.iter().enumerate() {
        let values = pattern.captures_iter(&plain).filter_map(|it| it.get(2));
        found.extend(values.map(|value| Secret { span: value.range(), is_key: at < KEYS.len() }));
    }
    let own = found.len();
    while start < plain.len() {
        let end = plain.ceil_char_boundary(start + PIECE);
        let end = plain[end..].find(char::is_whitespace).filter(|rest| *rest < PIECE).map_or(end, |rest| end + rest);
        for finding in RULE_SET.scan(&plain[start..end], &DefaultPolicy).unwrap_or_default() {
            let span = start + finding.range().start()..start + finding.range().end();
            let is_by_shape = !RULES_OF_PLACE.iter().any(|name| finding.detector().contains(name));
            let is_key = is_by_shape && finding.confidence() == Confidence::High;
            let overlaps = |it: &&Secret| it.span.start < span.end && span.start < it.span.end;
            let is_known =
                found[..own].iter().filter(overlaps).any(|it| !is_key || (it.is_key && it.span.end >= span.end));
            let is_sure = !matches!(finding.action(), Action::Warn | Action::Allow);
            found.extend((is_sure && !is_known).then_some(Secret { span, is_key }));
        }
        start = end;
    }
    found.retain(|it| !is_placeholder(&plain[it.span.clone()]));
    for run in BASE64.find_iter(&plain).filter(|_| depth < DEEPEST) {
        let inner = base64::engine::general_purpose::STANDARD_NO_PAD.decode(run.as_str().trim_end_matches('='));
        let inner = inner
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map(|it| secrets(&it, depth + 1))
            .unwrap_or_default();
        found.extend(inner.iter().map(|it| it.is_key).max().map(|is_key| Secret { span: run.range(), is_key }));
    }
    found.sort_by_key(|it| it.span.start);
    found
}

fn is_placeholder(value: &str) -> bool {
    let is_count = value.len() < SHORTEST_NUMERIC_SECRET && value.bytes().all(|byte| byte.is_ascii_digit());
    // A long key may hold any short word by chance.
    value.len() < SHORTEST_SECRET || is_count || (value.len() < 200 && PLACEHOLDER.is_match(value))
}

/// Replaces each secret with a tag. Equal secrets get equal tags, so a reader can still compare them.
pub fn redact(text: &str) -> String {
    let mut clean = String::new();
    let mut end = 0;
    for Secret { span, .. } in if text.len() < SHORTEST_SECRET { Vec::new() } else { secrets(text, 0) } {
        if span.start >= end {
            clean += &format!("{}[redacted:{}]", &text[end..span.start], &digest(&text[span.clone()])[..4]);
        }
        end = end.max(span.end);
    }
    clean + &text[end..]
}

pub fn holds_secret(text: &str) -> bool {
    !secrets(text, 0).is_empty()
}

/// The offset of the first thing that is certainly a key.
pub fn find_key(text: &str) -> Option<usize> {
    secrets(text, 0).into_iter().find(|it| it.is_key).map(|it| it.span.start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::json;

    const BODY: &str = "Zk8qLm3VtR7xWc2NbY6hJd9PfS4gAe5UoT1i";

    fn shapes() -> Vec<String> {
        let pem = |kind: &str, headers: &str| {
            format!("-----BEGIN {kind}-----\n{headers}{BODY}\n{BODY}\n-----END {kind}-----\n")
        };
        vec![
            format!("use sk-{BODY} here"),
            format!("keys:\nghp_{BODY}"),
            format!("postgres://app:{BODY}@db/x"),
            format!("SECRET_KEY={BODY}"),
            format!("**Password:** {BODY}"),
            format!("{{\"api_key\": \"{BODY}\"}}"),
            format!("SG.{}.{BODY}Qw7Er2T", &BODY[..22]),
            pem("PRIVATE KEY", ""),
            pem("PGP PRIVATE KEY BLOCK", "\n"),
            pem("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123\n\n"),
        ]
    }

    #[test]
    fn secrets_go_once_and_for_all_and_json_around_them_stays_json() {
        for shape in shapes() {
            for (text, is_json) in [(json(&json(&shape)), true), (json(&shape), true), (shape, false)] {
                let clean = redact(&text);
                assert!(!clean.contains(&BODY[4..20]), "{clean}");
                assert_eq!(redact(&clean), clean);
                assert!(!is_json || serde_json::from_str::<String>(&clean).is_ok(), "{clean}");
            }
        }
        let encoded = base64::engine::general_purpose::STANDARD.encode(format!("me:ghp_{BODY}"));
        assert!(!redact(&format!("auth {encoded}")).contains(&encoded[8..24]));
    }

    #[test]
    fn prose_code_and_placeholders_stay() {
        let placeholders =
            format!("API_KEY=sk-{} AKIAIOSFODNN7EXAMPLE token: ghp_YOUR_TOKEN_GOES_IN_HERE_1", "X".repeat(32));
        for text in [
            "A task-specific-checklist-for-reviewers, max_token: 128000, password: required.",
            "token = sha256(data)",
            &placeholders,
        ] {
            assert_eq!((redact(text).as_str(), find_key(text)), (text, None));
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_key_is_found_whatever_stands_around_it(before in r#"(\PC|\\n|%3D|"){0,12}"#, after in r"\PC{0,12}") {
            let clean = redact(&format!("{before} ghp_{BODY} {after}"));
            proptest::prop_assert!(!clean.contains(BODY), "{}", clean);
        }
    }
}
