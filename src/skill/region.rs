//! One part of a skill that a run may edit, and how it is cased in its file.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

static ODD_ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?s)\\[\\nt"'`]|(\\.?)"#).expect("valid"));
static FORMAT_FIELD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\w*\}").expect("valid"));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// A file's path or a block's name. The main file has none.
    pub name: String,
    pub span: Range<usize>,
    pub casing: Casing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Casing {
    Plain,
    /// `expands` starts code inside the string.
    Literal {
        quote: String,
        has_escapes: bool,
        is_one_line: bool,
        expands: &'static str,
    },
    Indented(String),
    YamlValue,
}

/// Where the first quote that is not escaped begins.
pub(super) fn closing(text: &str, quote: &str, has_escapes: bool) -> Option<usize> {
    let mut is_escaped = false;
    text.char_indices().map(|(at, _)| at).find(|&at| {
        let closes = !is_escaped && text[at..].starts_with(quote);
        is_escaped = has_escapes && !is_escaped && text[at..].starts_with('\\');
        closes
    })
}

impl Region {
    /// What it holds, as an edit finds it.
    pub fn read(&self, text: &str) -> String {
        let own = &text[self.span.clone()];
        match &self.casing {
            Casing::Literal { is_one_line: true, has_escapes: true, .. } => own.replace("\\n", "\n"),
            Casing::Plain | Casing::Literal { .. } => own.to_owned(),
            Casing::Indented(indent) => {
                own.split_inclusive('\n').map(|it| it.strip_prefix(indent).unwrap_or(it)).collect()
            }
            Casing::YamlValue => crate::yaml::parse::<String>(own).unwrap_or_else(|_| own.to_owned()).trim().to_owned(),
        }
    }

    /// What it means to a model.
    pub fn meaning(&self, text: &str) -> String {
        let own = self.read(text).replace("\r\n", "\n");
        let Casing::Literal { has_escapes: true, .. } = self.casing else { return own };
        let plain = |found: &regex::Captures| match &found[0] {
            "\\n" => "\n".into(),
            "\\t" => "\t".into(),
            "\\\n" => String::new(),
            odd if found.get(1).is_some() => odd.to_owned(),
            escape => escape[1..].to_owned(),
        };
        ODD_ESCAPE.replace_all(&own, plain).into_owned()
    }

    /// The whole text, with other contents here. None if they would break out of their casing.
    pub fn write(&self, text: &str, contents: &str) -> Option<String> {
        let old = &text[self.span.clone()];
        let new = match &self.casing {
            Casing::Plain => contents.to_owned(),
            Casing::Indented(indent) => {
                let line = |it: &str| if it.trim().is_empty() { it.to_owned() } else { format!("{indent}{it}") };
                Some(contents.split_inclusive('\n').map(line).collect()).filter(|_| !contents.starts_with(' '))?
            }
            Casing::YamlValue => {
                let line = contents.split_whitespace().collect::<Vec<_>>().join(" ");
                let is_plain = crate::yaml::parse::<serde_yaml::Value>(&line).is_ok_and(|value| value == line);
                if is_plain { line } else { crate::text::json(&line) }
            }
            Casing::Literal { quote, has_escapes, is_one_line, expands } => {
                let new = if *is_one_line && *has_escapes { contents.replace('\n', "\\n") } else { contents.into() };
                let odd = |text: &str| ODD_ESCAPE.captures_iter(text).filter(|it| it.get(1).is_some()).count();
                let mut code_marks = match *expands {
                    // A string with a field in it is likely to be formatted later.
                    "{" => &["{", "}"][..],
                    "" if FORMAT_FIELD.is_match(old) => &["{", "}"],
                    "" => &[],
                    "$" => &["$", "`"],
                    _ => std::slice::from_ref(expands),
                }
                .iter();
                let is_sound = closing(&format!("{new}{quote}"), quote, *has_escapes) == Some(new.len())
                    && !(*is_one_line && new.contains(['\n', '\r']))
                    && (!has_escapes || odd(&new) <= odd(old))
                    && code_marks.all(|mark| new.matches(mark).count() == old.matches(mark).count());
                is_sound.then_some(new)?
            }
        };
        Some(format!("{}{new}{}", &text[..self.span.start], &text[self.span.end..]))
    }
}
