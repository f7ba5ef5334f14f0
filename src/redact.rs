//! Secrets are replaced before a model, the cache or git sees them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::digest;

/// Shapes that are a secret beyond doubt. The first group of each is kept, to show the kind.
const KEYS: &[&str] = &[
    r"\b(sk-)([A-Za-z0-9_-]*[0-9A-Z][A-Za-z0-9_-]{19,})",
    r"\b([sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza)([A-Za-z0-9_-]{20,})",
    r"\b(hf_|npm_)([A-Za-z0-9]{30,})",
    r"\b(AKIA|ASIA)([A-Z0-9]{16})\b",
    r"\b(eyJ)([A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})",
    r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----)(\s*[A-Za-z0-9+/=\s:,]{32,})",
];

/// Places where a value is probably a secret.
const PLACES: &[&str] = &[
    r"(://[^\s/:@]+:)([^\s/@\[$<{][^\s/@]*@)",
    r"(?i)(\bbearer )([A-Za-z0-9._~+/-]{20,}=*)",
    r#"(?i)((?:password|passwd|secret|token|api[_-]?key|access[_-]?key)["']?\s*[=:]\s*["']?)([A-Za-z0-9+/_!@#%^&*-]*[0-9][A-Za-z0-9+/_!@#%^&*=-]*)"#,
];

const SHORTEST_SECRET: usize = 6;

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |pattern: &&str| Regex::new(pattern).expect("a valid pattern");
    KEYS.iter().chain(PLACES).map(compile).collect()
});

/// Replaces each secret with a tag. Equal secrets get equal tags, so checks still compare.
pub fn redact(text: &str) -> String {
    PATTERNS.iter().fold(text.to_owned(), |text, pattern| {
        let replace = |found: &Captures| match found[2].trim_end_matches('@') {
            value if value.len() < SHORTEST_SECRET => found[0].to_owned(),
            value => {
                format!("{}[redacted:{}]{}", &found[1], &digest(value)[..4], &found[2][value.len()..])
            }
        };
        pattern.replace_all(&text, replace).into_owned()
    })
}

/// The offset of the first thing that is certainly a key.
pub fn find_key(text: &str) -> Option<usize> {
    PATTERNS[..KEYS.len()].iter().filter_map(|key| Some(key.find(text)?.start())).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_once_and_for_all() {
        let key = format!("sk-{}", "Ab3".repeat(10));
        for (text, secret) in [
            (format!("use {key} here"), &key[3..]),
            ("postgres://app:hunter2hunter@db/x".into(), "hunter2hunter"),
            ("API_KEY = \"9f8e7d6c5b4a\"".into(), "9f8e7d6c5b4a"),
        ] {
            let clean = redact(&text);
            assert!(!clean.contains(secret), "{clean}");
            assert_eq!(redact(&clean), clean);
        }
    }

    #[test]
    fn prose_stays() {
        let prose = "A task-specific-checklist-for-reviewers, token: 4096, password: required.";
        assert_eq!(redact(prose), prose);
    }
}
