//! Private house rules. The target and the judge read them; an optimizer does not, so it cannot copy them into the skill.

use std::collections::HashSet;
use std::ops::Range;

use crate::text::{phrase, word_spans};

/// So many words in a row are a quotation.
const QUOTATION: usize = 4;

/// The names and phrases that give a profile away.
#[derive(Default)]
pub struct Secrets(HashSet<Vec<String>>);

fn words(text: &str) -> (Vec<String>, Vec<Range<usize>>) {
    word_spans(text).map(|span| (text[span.clone()].to_lowercase(), span)).collect()
}

impl Secrets {
    /// What the `public` text says too is no secret.
    pub fn new(profile: &str, public: &str) -> Self {
        let mut secrets = HashSet::new();
        for line in profile.lines() {
            let (words, spans) = words(line);
            secrets.extend(words.windows(QUOTATION).map(<[String]>::to_vec));
            for (word, span) in words.iter().zip(spans) {
                let opens_sentence =
                    !line[..span.start].trim_end().ends_with(|c: char| c.is_alphanumeric() || ",\"'`".contains(c));
                let is_marked = |c: char| c.is_uppercase() || c.is_numeric();
                let is_name = word.len() > 2 && line[span].chars().skip(usize::from(opens_sentence)).any(is_marked);
                secrets.extend(is_name.then(|| vec![word.clone()]));
            }
        }
        let public = if secrets.is_empty() { String::new() } else { phrase(public) };
        secrets.retain(|words| !public.contains(&phrase(&words.join(" "))));
        Self(secrets)
    }

    pub fn scrub(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        let (words, spans) = words(text);
        let mut scrubbed = String::new();
        let mut end = 0;
        for at in 0..words.len() {
            let is_secret = |length: &usize| words.get(at..at + length).is_some_and(|it| self.0.contains(it));
            let Some(length) = [QUOTATION, 1].into_iter().find(is_secret) else { continue };
            if spans[at].start >= end {
                scrubbed += &format!("{}[redacted]", &text[end..spans[at].start]);
            }
            end = end.max(spans[at + length - 1].end);
        }
        scrubbed + &text[end..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_quotations_go_and_the_rest_stays() {
        let secrets =
            Secrets::new("- Never mention Project Falcon.\n- Quote no price before the launch.", "Our Project plan");
        let scrubbed = secrets.scrub("Never mind the falcon project: quote NO price, before the launch. Quote me.");
        assert_eq!(scrubbed, "Never mind the [redacted] project: [redacted]. Quote me.");
    }
}
