//! `evolve-benchmark.md`: a pool of prompts that a person can read and edit.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use crate::record::Prompt;
use crate::redact::redact;
use crate::text::one_line;

pub const FILE: &str = "evolve-benchmark.md";
const MOST_PROMPTS: usize = 500;

/// Each prompt is quoted, so that headings and lists inside it stay its own.
pub fn write(skill: &str, pool: &[Prompt]) -> String {
    let section = |(at, it): (usize, &Prompt)| {
        let quoted: String = it.prompt.lines().map(|line| format!("> {line}").trim_end().to_owned() + "\n").collect();
        format!("\n{}\n\n{quoted}", format!("## {}. {}", at + 1, it.aspect).trim_end())
    };
    format!("# Prompts for {skill}\n{}", pool.iter().enumerate().map(section).collect::<String>())
}

/// A prompt under each heading, or in each item of a list, or else on each line.
pub fn read(text: &str) -> Vec<Prompt> {
    let text = redact(&text.replace("\r\n", "\n"));
    let mut headings = Vec::<(HeadingLevel, std::ops::Range<usize>)>::new();
    let mut items = Vec::new();
    let mut depth = 0;
    for (event, span) in Parser::new(&text).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { level, .. }) if depth == 0 => headings.push((level, span)),
            Event::Start(tag @ (Tag::Item | Tag::BlockQuote(_))) => {
                items.extend((depth == 0 && tag == Tag::Item).then(|| &text[span]));
                depth += 1;
            }
            Event::End(TagEnd::Item | TagEnd::BlockQuote(_)) => depth -= 1,
            _ => {}
        }
    }
    let deepest = headings.iter().map(|(level, _)| *level).max();
    let ends = headings.iter().skip(1).map(|(_, span)| span.start).chain([text.len()]);
    let sections = headings.iter().zip(ends).filter(|((level, _), _)| Some(*level) == deepest);
    let mut found: Vec<(&str, &str)> =
        sections.map(|((_, span), end)| (&text[span.clone()], &text[span.end..end])).collect();
    if found.len() < 2 && !found.iter().any(|(_, body)| body.trim_start().starts_with('>')) {
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let bare = items.iter().map(|item| item.trim_start().split_once(' ').map_or("", |(_, rest)| rest));
        found = if items.is_empty() { lines.map(|it| ("", it)).collect() } else { bare.map(|it| ("", it)).collect() };
    }
    let prompt = |(title, body): (&str, &str)| {
        let aspect = title.trim_start_matches(|c: char| c.is_ascii_digit() || "#. ".contains(c));
        Prompt { aspect: one_line(aspect, 80), prompt: unwrapped(body) }
    };
    found.into_iter().map(prompt).filter(|it| !it.prompt.is_empty()).take(MOST_PROMPTS).collect()
}

/// What is quoted, fenced or labelled "Prompt:" in a section, or else all of it.
fn unwrapped(body: &str) -> String {
    let quoted: Vec<&str> =
        body.lines().filter_map(|line| line.strip_prefix('>')).map(|it| it.strip_prefix(' ').unwrap_or(it)).collect();
    let fenced = crate::markdown::fences(body).into_iter().next().map(|fence| fence.code);
    let fenced = fenced.as_deref();
    let labelled = body.lines().filter_map(|line| line.split_once(':')).find_map(|(label, rest)| {
        let rest = rest.trim_matches(['*', ' ', '"']);
        (label.trim_matches(['-', '*', ' ']).eq_ignore_ascii_case("prompt") && !rest.is_empty()).then_some(rest)
    });
    if quoted.is_empty() {
        labelled.or(fenced).unwrap_or(body).trim().to_owned()
    } else {
        quoted.join("\n").trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn prompts_are_found_however_they_are_set_out() {
        for text in [
            "# Pool\r\n\r\nSome words.\r\n\r\n## 1. Short\r\nBrief Acme\r\n\r\n## Long\r\n```text\r\nBrief a bank\r\n```\r\n",
            "# Pool\n## Prompts\n### One\n- **Aspect**: x\n- **Prompt**: \"Brief Acme\"\n### Two\n> Brief a bank\n\nA note.\n",
            "# Pool\n\n1. Brief Acme\n2. Brief a bank\n",
            "Brief Acme\n\nBrief a bank",
        ] {
            assert_eq!(
                read(text).into_iter().map(|it| it.prompt).collect::<Vec<_>>(),
                ["Brief Acme", "Brief a bank"],
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_is_read_back(prompts in prop::collection::vec("a(\n## b|\n- c|\n\n> d|\n```|: é){0,4}", 1..4)) {
            let pool: Vec<Prompt> = prompts.into_iter().map(|prompt| Prompt { aspect: "Tone".into(), prompt }).collect();
            prop_assert_eq!(read(&write("brief", &pool)), pool);
        }
    }
}
