//! The words of a page that may name something in its repository.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeWithOffset};
use regex::Regex;

use super::stance::{CODE, Passage, Stance};
use super::{Page, silenced_lines, tree_diagram};
use crate::text::pattern;

const SHELLS: [&str; 11] =
    ["", "sh", "bash", "zsh", "fish", "shell", "console", "shell-session", "text", "powershell", "cmd"];
/// A longer run of characters is data.
const LONGEST: usize = 400;

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9_.@/<>{}*$~+-]+"));

static CD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bcd +\S"));
static HTML_LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<(?:a|img)\s[^<>]*?\b(?:href|src)=["']([^"'\n]+)"#));
/// What a line has up to the target of a link, of a link's definition, or of an HTML tag.
static BEFORE_TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\]\(|^\s*\[[^\]]+\]:\s*|(?:href|src)=["'])[./<]*$"#));
/// What follows is for a project beside this one.
const LEAVES: &str = "cd ../";
static DEMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:always|never|must|should|needs?|not|only)\b"));

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A code span of one word.
    Code,
    /// A longer code span, or a line for a shell.
    Command,
    /// A line of a code block in any other language.
    Sample,
    Link,
    /// With the path that the drawing gives it.
    TreeEntry(String),
    /// A word of prose, with the word before it.
    Word(String),
}

pub struct Mention<'p> {
    pub page: &'p Page,
    pub line: usize,
    pub text: String,
    pub form: Form,
    pub stance: Stance,
    /// Whether its line is about it alone, and so can go with it.
    pub is_subject_of_line: bool,
    /// Whether it, or an earlier line of its block, changes the folder. Its paths then start from there.
    pub follows_cd: bool,
}

impl Mention<'_> {
    /// The words of each simple command in it.
    pub fn commands(&self) -> Vec<Vec<&str>> {
        let parts = self.text.split(['&', '|', ';']).filter(|_| self.form == Form::Command);
        let words =
            |part| str::split_whitespace(part).map(|word| word.trim_matches(['"', '\'', '(', ')', '`', ','])).collect();
        parts.map(words).collect()
    }

    /// Where its line means a name that it has. A plain word may mean several things there: in
    /// "`npm run build`, then `cargo build`" only the first is the script. There are none if that cannot be told.
    pub fn places_of(&self, name: &str) -> Vec<Range<usize>> {
        let line = self.page.line(self.line);
        let mut places = occurrences(line, name);
        // A link's target starts from its page's folder, and other paths need not.
        places.retain(|place| BEFORE_TARGET.is_match(&line[..place.start]) == (self.form == Form::Link));
        if places.len() > 1 && !name.contains(['/', '.', '_']) {
            let span = format!("`{}`", self.text);
            let own = Vec::from_iter(line.match_indices(&span).map(|(at, _)| at..at + span.len()));
            let is_clear = occurrences(&self.text, name).len() == 1;
            places.retain(|place| is_clear && own.iter().any(|span| span.contains(&place.start)));
        }
        places
    }
}

/// Where a line has a name, as more than a part of a longer one.
pub fn occurrences(line: &str, name: &str) -> Vec<Range<usize>> {
    let joins = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let stands_alone = |span: &Range<usize>| {
        let before =
            line[..span.start].strip_suffix('/').filter(|_| name.contains(['/', '.'])).unwrap_or(&line[..span.start]);
        // As `test` is in `test:unit`, and `a.js` in `a.js.map`.
        let rest = &line[span.end..];
        let after = rest.strip_prefix(if name.contains(['/', '.']) { '.' } else { ':' }).unwrap_or(rest);
        !before.ends_with(joins) && (name.ends_with('/') || !after.starts_with(joins))
    };
    line.match_indices(name).map(|(at, _)| at..at + name.len()).filter(stands_alone).collect()
}

pub fn occurrence(line: &str, name: &str) -> Option<Range<usize>> {
    occurrences(line, name).into_iter().next()
}

struct MentionParser<'p> {
    page: &'p Page,
    line_starts: Vec<usize>,
    /// The target of each `[label]: target`, and where it stands.
    definitions: Vec<(String, usize)>,
    mentions: Vec<Mention<'p>>,
    /// The passage so far, and where each of its mentions stands in that.
    prose: String,
    open: Vec<(Range<usize>, Mention<'p>)>,
    heading: String,
    /// The last paragraph, if it ends in a colon.
    lead_in: Option<String>,
    columns: Vec<String>,
    /// The number of the table's cell that is being read.
    column: Option<usize>,
}

/// Those that claim that a thing exists, and are not silenced.
pub fn of(page: &Page) -> Vec<Mention<'_>> {
    let text = &page.text;
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let parser = Parser::new_ext(&text[start..], Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
    let definitions = parser.reference_definitions().iter().map(|(_, it)| (it.dest.to_string(), it.span.start + start));
    let mut reader = MentionParser {
        page,
        definitions: definitions.collect(),
        line_starts: text.match_indices('\n').map(|(at, _)| at + 1).collect(),
        mentions: Vec::new(),
        prose: String::new(),
        open: Vec::new(),
        heading: String::new(),
        lead_in: None,
        columns: Vec::new(),
        column: None,
    };
    let mut events = TextMergeWithOffset::new(parser.into_offset_iter())
        .map(|(event, at)| (event, at.start + start..at.end + start));
    let mut depth = 0;
    while let Some((event, span)) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                reader.end_passage();
                events.find(|(event, _)| *event == Event::End(TagEnd::CodeBlock));
                reader.code_block(&kind, span);
                reader.lead_in.take_if(|_| depth == 0);
            }
            Event::Start(Tag::MetadataBlock(_)) => _ = events.find(|(event, _)| matches!(event, Event::End(_))),
            Event::Start(Tag::List(_)) => {
                let passage = reader.end_passage();
                reader.lead_in = Some(passage).filter(|it| it.trim_end().ends_with(':')).or(reader.lead_in);
                depth += 1;
            }
            Event::End(TagEnd::List(_)) => (reader.lead_in, depth) = (None, depth - 1),
            Event::Start(Tag::Paragraph) if depth == 0 => reader.lead_in = None,
            event => reader.read(event, span),
        }
    }
    reader.end_passage();
    let silenced = silenced_lines(text);
    reader.mentions.retain(|it| {
        // A command, a sample or a link is meant to work, even where it is given as an example.
        let is_example = it.stance.is_example && !matches!(it.form, Form::Command | Form::Sample | Form::Link);
        !it.stance.forbids && !is_example && !silenced.contains(&it.line) && it.text.len() <= LONGEST
    });
    reader.mentions
}

impl<'p> MentionParser<'p> {
    fn read(&mut self, event: Event, span: Range<usize>) {
        match event {
            Event::Code(code) if code.starts_with(LEAVES) => self.prose.push(CODE),
            Event::Code(code) => {
                let form = if code.trim().contains(' ') { Form::Command } else { Form::Code };
                self.note(code.trim(), form, span.start, self.prose.len()..self.prose.len() + CODE.len_utf8());
                self.prose.push(CODE);
            }
            Event::Start(Tag::Link { dest_url, id, .. } | Tag::Image { dest_url, id, .. }) if id.is_empty() => {
                self.note_link(&dest_url, span.start);
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let used = Vec::from_iter(self.definitions.extract_if(.., |(target, _)| **target == *dest_url));
                for (target, offset) in used {
                    let mention = self.mention(&target, Form::Link, self.line_at(offset));
                    self.open.push((self.prose.len()..self.prose.len(), mention));
                }
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let source = &self.page.text[span.clone()];
                let source = source.split_once("<!--").map_or(source, |(shown, _)| shown);
                for target in HTML_LINK.captures_iter(source).filter_map(|it| it.get(1)) {
                    self.note_link(target.as_str(), span.start + target.start());
                }
            }
            Event::Text(_) => {
                let source = &self.page.text[span.clone()];
                let mut previous = "";
                for word in WORD.find_iter(source) {
                    let text = word.as_str().trim_end_matches('.');
                    let start = self.prose.len() + word.start();
                    self.note(
                        text,
                        Form::Word(previous.to_lowercase()),
                        span.start + word.start(),
                        start..start + text.len(),
                    );
                    previous = word.as_str();
                }
                self.prose += source;
            }
            Event::SoftBreak | Event::HardBreak => self.prose.push(' '),
            Event::End(TagEnd::Heading(_)) => {
                self.heading.clear();
                self.lead_in = None;
                self.heading = self.end_passage();
            }
            Event::End(TagEnd::Paragraph) => {
                let passage = self.end_passage();
                self.lead_in = Some(passage).filter(|it| it.trim_end().ends_with([':', '：'])).or(self.lead_in.take());
            }
            Event::End(TagEnd::Item) => _ = self.end_passage(),
            Event::Start(Tag::TableHead) => self.columns.clear(),
            Event::Start(Tag::TableRow) => self.column = Some(0),
            Event::End(TagEnd::Table) => self.column = None,
            Event::End(TagEnd::TableCell) => {
                let cell = self.end_passage();
                match &mut self.column {
                    Some(column) => *column += 1,
                    None => self.columns.push(cell),
                }
            }
            _ => {}
        }
    }

    fn mention(&self, text: &str, form: Form, line: usize) -> Mention<'p> {
        let follows_cd = form == Form::Command && CD.is_match(text);
        Mention {
            page: self.page,
            line,
            text: text.into(),
            form,
            stance: Stance::default(),
            is_subject_of_line: false,
            follows_cd,
        }
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self.line_starts.partition_point(|start| *start <= offset)
    }

    /// `offset` is in the page, and `place` in the passage.
    fn note(&mut self, text: &str, form: Form, offset: usize, place: Range<usize>) {
        let line = self.line_at(offset);
        let is_subject_of_line = self.prose.is_empty() && !matches!(form, Form::Word(_)) && self.is_one_row(line);
        self.open.push((place, Mention { is_subject_of_line, ..self.mention(text, form, line) }));
    }

    fn note_link(&mut self, target: &str, offset: usize) {
        self.note(target, Form::Link, offset, self.prose.len()..self.prose.len());
    }

    /// Whether a line is a whole list item, or a table's row at its first cell.
    fn is_one_row(&self, line: usize) -> bool {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let [own, next] = [line, line + 1].map(|number| self.page.line(number));
        let is_item = |line: &str| line.trim_start().starts_with(['-', '*', '+']);
        let ends_here = next.trim().is_empty() || (is_item(next) && indent(next) <= indent(own));
        self.column == Some(0) || (is_item(own) && ends_here)
    }

    fn lead_in(&self) -> &str {
        self.column.and_then(|at| self.columns.get(at)).or(self.lead_in.as_ref()).unwrap_or(&self.heading)
    }

    /// Returns its text.
    fn end_passage(&mut self) -> String {
        let prose = std::mem::take(&mut self.prose);
        let passage = Passage::new(&prose);
        // What follows the name may be an instruction that outlives it, and not its description.
        let says_more = prose.matches(CODE).count() > 1 || DEMAND.is_match(&prose);
        for (place, mention) in std::mem::take(&mut self.open) {
            // Most words of prose could name nothing, and reading their sentences would take most of the time.
            if !matches!(&mention.form, Form::Word(previous) if !may_be_a_name(&mention.text, previous)) {
                let stance = passage.stance(place, self.lead_in());
                self.mentions.push(Mention {
                    stance,
                    is_subject_of_line: mention.is_subject_of_line && !says_more,
                    ..mention
                });
            }
        }
        prose
    }

    fn code_block(&mut self, kind: &CodeBlockKind, span: Range<usize>) {
        let source = &self.page.text[span.clone()];
        let (language, block, first) = match kind {
            CodeBlockKind::Fenced(info) => {
                let block =
                    source.split_once('\n').map_or("", |(_, rest)| rest).trim_end().trim_end_matches(['`', '~']);
                (info.split([' ', ',']).next().unwrap_or_default().to_lowercase(), block, self.line_at(span.start) + 1)
            }
            CodeBlockKind::Indented => (String::new(), source, self.line_at(span.start)),
        };
        if let Some(entries) = tree_diagram::entries(block) {
            let stance = Passage::new("").stance(0..0, self.lead_in());
            for (at, entry) in entries.iter().enumerate() {
                // Without its folder's line, a file would be drawn inside the folder above.
                let has_children =
                    entries.get(at + 1).is_some_and(|next| next.path.starts_with(&format!("{}/", entry.path)));
                let mention = self.mention(entry.name, Form::TreeEntry(entry.path.clone()), first + entry.row);
                self.mentions.push(Mention { stance, is_subject_of_line: !has_children, ..mention });
            }
            return;
        }
        let is_shell = SHELLS.contains(&language.as_str());
        let mut comment_above = "";
        let mut follows_cd = false;
        for (row, line) in block.lines().enumerate() {
            let line = line.trim().trim_start_matches("$ ");
            let marks = [line.strip_prefix('#').map(|it| ("", it)), line.strip_prefix("//").map(|it| ("", it))];
            let (code, comment) = marks
                .into_iter()
                .flatten()
                .next()
                .or(line.split_once(" # "))
                .or(line.split_once(" // "))
                .unwrap_or((line, ""));
            if code.is_empty() {
                comment_above = comment;
                continue;
            } else if code.starts_with(LEAVES) && !follows_cd {
                return;
            }
            let remarks = format!("{comment_above} {comment} ");
            let stance = Passage::new(&remarks).stance(remarks.len()..remarks.len(), self.lead_in());
            let mention = self.mention(code.trim(), if is_shell { Form::Command } else { Form::Sample }, first + row);
            let is_subject_of_line =
                is_shell && !code.contains(['&', '|', ';', '\\']) && code.split_whitespace().count() <= 3;
            follows_cd |= mention.follows_cd;
            self.mentions.push(Mention { stance, is_subject_of_line, follows_cd, ..mention });
        }
    }
}

/// Whether a word of prose is written as a path or a product's name is, or is said to be used.
fn may_be_a_name(word: &str, previous: &str) -> bool {
    word.contains(|c: char| !c.is_ascii_lowercase())
        || ["use", "uses", "using", "with", "via", "run"].contains(&previous)
}

#[test]
fn a_name_is_found_whole_and_never_inside_another() {
    assert_eq!(occurrences("`lint`, `lint-all`, `lint:js`, `make lint`", "lint"), [1..5, 37..41]);
    assert_eq!(occurrence("lib/a.js, ./a.js", "a.js"), Some(12..16));
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_text_gives_mentions_on_lines_that_it_has(text in "(```|`|\r?\n|- |\\| |---|é|e\\.g\\. |a/b\\.c|[ #:>.\\[\\]()]|├── |\u{feff}){0,40}") {
        let page = Page { path: "A.md".into(), text };
        proptest::prop_assert!(of(&page).iter().all(|it| it.line <= page.text.lines().count()));
    }
}
