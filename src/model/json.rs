//! Finds the JSON in a reply from a server that did not enforce the schema.

use serde_json::Value;

/// Each attempt reads on from a brace, so a reply of nothing but braces needs a limit.
const MOST_ATTEMPTS: usize = 200;

/// The text after a model's thinking, or `None` if the thinking never ends.
pub fn without_thinking(text: &str) -> Option<&str> {
    for (open, close) in [("<think>", "</think>"), ("<thinking>", "</thinking>")] {
        if text.trim_start().starts_with(open) {
            return Some(text.split_once(close)?.1.trim_start());
        }
    }
    Some(text)
}

/// The last whole object that has `key`. Broken JSON is never mended.
pub fn find_object(text: &str, key: &str) -> Option<Value> {
    let answer = without_thinking(text)?;
    last_object(answer, key).or_else(|| last_object(text, key).filter(|_| !answer.contains('{')))
}

fn last_object(mut rest: &str, key: &str) -> Option<Value> {
    let mut found = None;
    for _ in 0..MOST_ATTEMPTS {
        let Some(start) = rest.find('{') else { break };
        let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let length = match stream.next() {
            Some(Ok(object)) => {
                found = Some(object).filter(|object| object.get(key).is_some()).or(found);
                stream.byte_offset()
            }
            _ => 1,
        };
        rest = &rest[start + length..];
    }
    found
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
    fn no_part_of_a_reply_is_used() {
        assert_eq!(find_object(&format!("<think>so {WHOLE}"), "edits"), None);
        assert!((0..WHOLE.len()).all(|end| find_object(&WHOLE[..end], "edits").is_none()));
    }
}
