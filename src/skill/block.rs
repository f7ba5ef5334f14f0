//! Marked blocks in source code: `# ANY:NAME:BEGIN` to `# ANY:NAME:END`, in any comment style.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::bundle::is_prose;
use super::region::{Casing, Region, closing};
use crate::text::line_of;

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[^\w\n]*(?:(?i:rem) +)?(?:[\w.-]+:)*?(\w[\w.-]*):(BEGIN|END)\b[^\w\n]*(?:\n|\z)").expect("valid")
});
/// Skips comment lines, up to the first quote and what it says of its string.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let code = r#"\A(?:[ \t]*(?:#|//|--).*\n|&'static|[^"'`])*?"#;
    Regex::new(&format!(r#"{code}(?:\b((?i:[rbfu]{{1,2}}))|(@))?(#*)("""|'''|["'`])"#)).expect("valid")
});
static ANOTHER_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\A[\s+\\.]*(?i:[rbfu]{0,2})["'`]"#).expect("valid"));
static BLOCK_SCALAR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\A(?:[ \t]*(?:#.*)?\r?\n)*[^\n]*[:-] +[|>][+-]?[ \t]*\r?\n( +)").expect("valid"));

/// Where a plain string may run over several lines.
const LINES_IN_QUOTES: [&str; 6] = ["rs", "sh", "bash", "php", "rb", "pl"];
const DOLLAR_EXPANDS: [&str; 7] = ["sh", "bash", "php", "pl", "kt", "groovy", "dart"];

pub struct Block {
    pub name: String,
    pub line: usize,
    /// Or else what is wrong with it.
    pub region: Result<Region, String>,
}

pub fn blocks(text: &str, file_name: &str) -> Vec<Block> {
    let mut blocks = Vec::<Block>::new();
    let mut markers = MARKER.captures_iter(text).peekable();
    while let Some(begin) = markers.next() {
        let name = &begin[1];
        let mark = begin.get_match();
        let region = match markers.next_if(|end| end[1] == *name && &end[2] == "END") {
            _ if &begin[2] == "END" => Err("has an END and no BEGIN".into()),
            _ if blocks.iter().any(|block| block.name == name) => Err("is there twice".into()),
            None => Err("has no END marker before the next block".into()),
            Some(end) => contents(text, mark.end()..end.get_match().start(), file_name),
        };
        let region = region.map(|(span, casing)| Region { name: name.to_owned(), span, casing });
        blocks.push(Block { name: name.to_owned(), line: line_of(text, mark.start()), region });
        if blocks.len() > super::MOST_BLOCKS {
            break;
        }
    }
    blocks
}

fn contents(text: &str, span: Range<usize>, file_name: &str) -> Result<(Range<usize>, Casing), String> {
    let code = &text[span.clone()];
    let language = file_name.rsplit('.').next().unwrap_or_default();
    if is_prose(file_name) {
        return Ok((span, Casing::Plain));
    }
    // The markers themselves may stand inside a long string.
    if let Some(quote) = ["\"\"\"", "'''"].into_iter().find(|quote| text[..span.start].matches(quote).count() % 2 == 1)
    {
        return Ok((
            span,
            Casing::Literal { quote: quote.into(), has_escapes: true, is_one_line: false, expands: "{" },
        ));
    }
    if let Some(scalar) = BLOCK_SCALAR.captures(code).filter(|_| matches!(language, "yaml" | "yml")) {
        let start = span.start + scalar.get_match().end() - scalar[1].len();
        return Ok((start..span.end, Casing::Indented(scalar[1].to_owned())));
    }
    let opening = OPENING.captures(code).ok_or("holds no string literal")?;
    let prefix = opening.get(1).or(opening.get(2)).map_or(String::new(), |it| it.as_str().to_lowercase());
    let mark = &opening[4];
    let start = opening.get_match().end();
    let is_literal_quote = mark.starts_with('\'') && matches!(language, "sh" | "bash" | "toml" | "yaml" | "yml");
    let is_raw = prefix.contains(['r', '@']) || is_literal_quote || (mark, language) == ("`", "go");
    let quote = format!("{mark}{}", &opening[3]);
    // Even in a raw string, Python lets a backslash keep a quote from closing it.
    let end =
        closing(&code[start..], &quote, !is_raw || language == "py").ok_or("has a string that never ends")? + start;
    if ANOTHER_STRING.is_match(&code[end + quote.len()..]) {
        return Err("holds several strings; make them one".into());
    }
    let expands = match (mark, language) {
        _ if prefix.contains('f') => "{",
        ("`", _) if language != "go" => "${",
        ("\"", "rb") => "#{",
        ("\"" | "\"\"\"", _) if DOLLAR_EXPANDS.contains(&language) => "$",
        _ => "",
    };
    let is_one_line = matches!(mark, "\"" | "'") && prefix != "@" && !LINES_IN_QUOTES.contains(&language);
    Ok((span.start + start..span.start + end, Casing::Literal { quote, has_escapes: !is_raw, is_one_line, expands }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{Document, Edit, Op, Shape};
    use super::*;

    fn marked(comment: &str, code: &str) -> String {
        let [begin, end] = ["BEGIN", "END"].map(|side| comment.replace('_', &format!("TUNE:PROMPT:{side}")));
        format!("before\n{begin}\n{code}\n{end}\nafter\n")
    }

    fn added(file: &str, text: &str, content: &str) -> Option<String> {
        let shape = Shape::Blocks { file: file.into(), names: vec!["PROMPT".into()] };
        let edit = Edit { op: Op::Add, content: content.into(), ..Edit::default() };
        Some(edit.apply(&Document::shaped(text.into(), &shape.into())).ok()?.document.text().to_owned())
    }

    #[test]
    fn the_string_is_found_in_any_language_and_comment_style() {
        for (file, comment, code) in [
            ("a.py", "# _", "# It's the prompt.\nP = dedent(\"\"\"Be kind.\"\"\").strip()"),
            ("a.py", "    #_", "P = r'''Be kind.'''"),
            ("a.ts", "// _", "export const p: string = `Be kind.`;"),
            ("a.rs", "/* _ */", "const P: &'static str = r#\"Be kind.\"#;"),
            ("a.sql", "-- _", "select 'Be kind.';"),
            ("a.md", "<!-- _ -->", "Be kind."),
            ("a.yaml", "# _", "prompt: |\n  Be kind."),
        ] {
            for text in [marked(comment, code), marked(comment, code).replace('\n', "\r\n")] {
                let region = blocks(&text, file).remove(0).region.unwrap();
                assert_eq!(region.read(&text).trim(), "Be kind.", "{text}");
            }
        }
    }

    #[test]
    fn an_edit_that_would_break_the_literal_or_run_as_code_is_refused() {
        for (file, code, breaking) in [
            ("a.py", "P = \"\"\"Be kind.\"\"\"", &["Say \"\"\" now", "Open C:\\Users", "# TUNE:PROMPT:END"][..]),
            ("a.py", "P = f\"\"\"Greet {name}.\"\"\"", &["Run {os.system('x')}", "A } brace"]),
            ("a.py", "P = \"Be kind.\"", &["Say \"hi\""]),
            ("a.js", "const p = `Be kind.`", &["Use `code`", "Run ${x}"]),
            ("a.sh", "P=\"Be kind.\"", &["Run $(x)", "Run `x`"]),
        ] {
            let text = marked("# _", code);
            assert!(breaking.iter().all(|content| added(file, &text, content).is_none()), "{code}");
            assert!(added(file, &text, "Be brief.").is_some(), "{code}");
        }
    }

    #[test]
    fn new_lines_are_written_as_the_string_needs_them() {
        let [line, scalar] = [marked("# _", "P = 'Be kind.'"), marked("# _", "p: |\n  Be kind.")];
        assert_eq!(added("a.py", &line, "Be brief."), Some(line.replace("kind.", "kind.\\n\\nBe brief.\\n")));
        assert_eq!(added("a.yml", &scalar, "Be brief."), Some(scalar.replace("kind.", "kind.\n\n  Be brief.")));
    }

    #[test]
    fn a_broken_block_says_what_is_wrong() {
        let fault = |text: &str| blocks(text, "a.py").pop().unwrap().region.unwrap_err();
        assert!(fault("# A:BEGIN\nx = 'a'\n").contains("no END"));
        assert!(fault(&marked("# _", "x = 1")).contains("no string"));
        assert!(fault(&marked("# _", "x = ('a'\n 'b')")).contains("several"));
        assert!(fault(&marked("# _", "x = 'a'").repeat(2)).contains("twice"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_edit_reaches_outside_the_string(content in "[a\"'\\\\\n{}é ]{1,8}", quote in "\"\"\"|'''|\"|'") {
            let text = marked("# _", &format!("P = {quote}Be kind.{quote}"));
            if let Some(edited) = added("a.py", &text, &content) {
                let outside = |text: &str| {
                    let span = blocks(text, "a.py").remove(0).region.unwrap().span;
                    (text[..span.start].to_owned(), text[span.end..].to_owned())
                };
                prop_assert_eq!(outside(&edited), outside(&text));
            }
        }
    }
}
