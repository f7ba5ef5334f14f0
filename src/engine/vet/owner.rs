//! The lines that a run began with.

use crate::skill::Document;
use crate::text::{gist, words};

/// A run of so many words is no coincidence, so it is found however it is wrapped.
const DISTINCTIVE: usize = 4;

pub struct OwnersLines(Vec<String>);

/// A text, ready to be searched for lines.
pub struct Holder {
    lines: Vec<String>,
    whole: String,
}

fn text_of(document: &Document) -> String {
    document.parts().into_iter().map(|(_, text)| text + "\n").collect()
}

impl Holder {
    pub fn of(text: &str) -> Self {
        Self { lines: text.lines().map(gist).collect(), whole: gist(text) }
    }

    /// A line that has only been extended, or given another bullet, is still there.
    pub fn has(&self, line: &str) -> bool {
        let own = gist(line);
        match words(line).count() {
            0 => true,
            DISTINCTIVE.. => self.whole.contains(&own),
            _ => self.lines.iter().any(|other| other.starts_with(&own)),
        }
    }
}

impl OwnersLines {
    pub fn of(start: &Document) -> Self {
        Self(text_of(start).lines().map(str::to_owned).collect())
    }

    pub fn contains(&self, line: &str) -> bool {
        self.0.iter().any(|own| own == line)
    }

    /// Those that one text has and another lacks.
    pub fn lost(&self, before: &Document, after: &Document) -> Vec<String> {
        let [before, after] = [before, after].map(text_of);
        let kept: std::collections::HashSet<&str> = after.lines().collect();
        let changed: Vec<&String> = self.0.iter().filter(|line| !kept.contains(line.as_str())).collect();
        if changed.is_empty() {
            return Vec::new();
        }
        let [before, after] = [before, after].map(|text| Holder::of(&text));
        changed.into_iter().filter(|line| before.has(line) && !after.has(line)).cloned().collect()
    }
}

#[test]
fn a_line_is_lost_when_its_words_are_gone_and_not_when_it_grows_or_is_wrapped() {
    let start = Document::new("- car\n- Never push to main.\n- Ask.\n".into());
    let lost = |text: &str| OwnersLines::of(&start).lost(&start, &Document::new(text.into()));
    assert!(lost("* car: oil, tires\nBe quick. Never push\nto main.\n- Ask.\n").is_empty());
    assert_eq!(lost("- Rent a car.\n- Never push to prod.\n- Ask.\n"), ["- car", "- Never push to main."]);
}
