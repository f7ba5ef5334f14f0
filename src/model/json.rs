//! Finds the JSON in a reply from a server that did not enforce the schema.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const MOST_ATTEMPTS: usize = 200;

static THINKING_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let names = "(?:think|thinking|thought|seed:think)";
    let close = format!(r"</{names}>|\[/think\]|◁/think▷|<\|channel\|>final<\|message\|>");
    Regex::new(&format!(r"(?i)(?<close>{close})|<{names}>|\[think\]|◁think▷|<\|channel\|>analysis")).expect("valid")
});

/// The text after a model's thinking, or `None` if the thinking never ends.
pub fn without_thinking(mut text: &str) -> Option<&str> {
    while let Some(tag) = THINKING_TAG.captures(text) {
        let whole = tag.get_match();
        let is_closing = tag.name("close").is_some();
        let before = text[..whole.start()].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        // A reply may be about such tags.
        let is_quoted = before.ends_with(['`', '"', '\'']) && !text[whole.end()..].starts_with('\n');
        let is_in_code = before.starts_with("{\"") || before.matches("```").count() % 2 == 1;
        if is_quoted || is_in_code || !(is_closing || before.is_empty() || before.ends_with('\n')) {
            break;
        }
        // A chat template may have written the opening tag into the prompt.
        let mut tags = THINKING_TAG.captures_iter(&text[whole.start()..]);
        let end = tags.find_map(|it| it.name("close"))?.end();
        text = text[whole.start() + end..].trim_start();
    }
    Some(text)
}

/// The last whole object that has `key`. Broken JSON is never mended.
pub fn find_object(text: &str, key: &str) -> Option<Value> {
    let answer = without_thinking(text)?;
    last_object(answer, key).or_else(|| last_object(text, key).filter(|_| !answer.contains('{')))
}

fn last_object(text: &str, key: &str) -> Option<Value> {
    crate::text::json_objects(text, MOST_ATTEMPTS).into_iter().rfind(|object| object.get(key).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHOLE: &str = r#"{"edits": [{"op": "add", "content": "a } b"}]}"#;

    #[test]
    fn json_is_found_in_fences_prose_and_think_tags() {
        for text in [
            format!("```json\n{WHOLE}\n```"),
            format!("Use {{braces}}: {WHOLE} Done."),
            format!("<think>{{\"edits\": []}}</think>{WHOLE}"),
            format!("<think>{WHOLE}</think>"),
        ] {
            assert_eq!(find_object(&text, "edits"), serde_json::from_str(WHOLE).ok(), "{text}");
        }
    }

    #[test]
    fn thinking_is_never_the_answer() {
        for text in
            ["So.\n</think>\n\nx", "So.</THINK>x", "<think>a</think>\n<think>b</think>x", "Well.\n[THINK]a[/THINK]x"]
        {
            assert_eq!(without_thinking(text), Some("x"), "{text}");
        }
        for text in ["End it with `</think>` there", "```\n<think>\n```", "{\"a\": \"b </think>\"}"] {
            assert_eq!(without_thinking(text), Some(text));
        }
    }

    #[test]
    fn no_part_of_a_reply_is_used() {
        assert_eq!(find_object(&format!("<think>so {WHOLE}"), "edits"), None);
        assert!((0..WHOLE.len()).all(|end| find_object(&WHOLE[..end], "edits").is_none()));
    }
}
