//! Rust's tests, which live in the files that they test.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::text::replaced;

/// How deep one module is looked for inside another.
const DEEPEST: usize = 4;

#[derive(Default)]
struct Outline {
    /// Where the top-level items that exist only for tests lie.
    tests: Vec<Range<usize>>,
    /// The other modules that are written out in the text, each with its name and what lies between its braces.
    modules: Vec<(String, Range<usize>)>,
}

/// None if the text is not Rust.
fn outline(text: &str) -> Option<Outline> {
    let mut tokens = text.parse::<TokenStream>().ok()?.into_iter().peekable();
    let mut outline = Outline::default();
    let mut start = None;
    let mut is_test = false;
    let is_mark = |token: &TokenTree, mark: char| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
    while let Some(token) = tokens.next() {
        let mut span = token.span().byte_range();
        let mut ends_item = is_mark(&token, ';');
        let from = *start.get_or_insert(span.start);
        if is_mark(&token, '#') {
            // An attribute of the whole file belongs to no item.
            ends_item = tokens.next_if(|next| is_mark(next, '!')).is_some();
            let attribute = tokens.next()?.to_string().replace(' ', "");
            is_test |= !ends_item
                && (["[test]", "[cfg(test)]"].contains(&&*attribute)
                    || attribute.starts_with("[cfg(all(test,")
                    || attribute.ends_with("::test]"));
        } else if matches!(&token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace) {
            let mut before = text[from..span.start].split_whitespace().rev();
            if let (Some(name), Some("mod"), false) = (before.next(), before.next(), is_test) {
                outline.modules.push((name.to_owned(), span.start + 1..span.end - 1));
            }
            span = tokens.next_if(|next| is_mark(next, ';')).map_or(span, |end| end.span().byte_range());
            ends_item = true;
        }
        if ends_item {
            outline.tests.extend(std::mem::take(&mut is_test).then_some(from..span.end));
            start = None;
        }
    }
    // Or the lexer would keep every text that it has read.
    drop(tokens);
    proc_macro2::extra::invalidate_current_thread_spans();
    Some(outline)
}

fn top_level_tests(text: &str, outline: &Outline) -> String {
    Vec::from_iter(outline.tests.iter().map(|item| &text[item.clone()])).join("\n\n")
}

/// The tests alone, each still inside its modules.
pub fn tests(text: &str) -> String {
    tests_within(text, DEEPEST)
}

fn tests_within(text: &str, depth: usize) -> String {
    let outline = outline(text).unwrap_or_default();
    let of_module = |(name, body): &(String, Range<usize>)| {
        let tests = tests_within(&text[body.clone()], depth.checked_sub(1)?);
        (!tests.is_empty()).then(|| format!("\nmod {name} {{\n{tests}\n}}"))
    };
    top_level_tests(text, &outline) + &outline.modules.iter().filter_map(of_module).collect::<String>()
}

/// The code of one file with the tests of another. What is not Rust stays as it is, and fails to compile by itself.
pub fn with_tests_of(code: &str, other: &str) -> String {
    swapped(code, other, DEEPEST)
}

fn swapped(code: &str, other: &str, depth: usize) -> String {
    let Some(ours) = outline(code) else { return code.to_owned() };
    let theirs = outline(other).unwrap_or_default();
    let mut replacements: Vec<(Range<usize>, String)> = Vec::new();
    for (at, (name, body)) in ours.modules.iter().enumerate().filter(|_| depth > 0) {
        // Two modules may have one name, for different systems.
        let earlier = ours.modules[..at].iter().filter(|(own, _)| own == name).count();
        let same = theirs.modules.iter().filter(|(own, _)| own == name).nth(earlier);
        let other = same.map_or("", |(_, body)| &other[body.clone()]);
        replacements.push((body.clone(), swapped(&code[body.clone()], other, depth - 1)));
    }
    let tests = top_level_tests(other, &theirs);
    match ours.tests.split_last() {
        _ if top_level_tests(code, &ours) == tests => {}
        None => replacements.push((code.len()..code.len(), format!("\n{tests}\n"))),
        Some((last, earlier)) => {
            replacements
                .extend(earlier.iter().map(|item| (item.clone(), String::new())).chain([(last.clone(), tests)]));
        }
    }
    replaced(code, &replacements)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "//! é }\n#![allow(x)]\nuse a::{b};\nconst S: &str = \"#[test] fn no() {}\";\nfn f() { '}'; }\n";

    #[test]
    fn tests_are_swapped_and_code_that_looks_like_them_is_not() {
        let old = format!("{CODE}#[cfg(test)]\nuse c::{{d}};\n/// Why.\n#[test]\nfn old() {{}}\nfn g() {{}}\n");
        let new = "fn other() {}\n#[cfg(test)]\nmod tests { fn new() { r#\"}\"#; } }\n";
        assert_eq!(with_tests_of(&old, new), format!("{CODE}\n{}\nfn g() {{}}\n", tests(new)));
        assert_eq!((tests(CODE).as_str(), with_tests_of("fn (", new).as_str()), ("", "fn ("));
    }

    #[test]
    fn the_tests_of_an_inner_module_are_swapped_too() {
        let file = |code, test| format!("pub mod tax {{\nfn {code}() {{}}\n#[test]\nfn {test}() {{}}\n}}\n");
        assert_eq!(with_tests_of(&file("mine", "old"), &file("real", "new")), file("mine", "new"));
        assert_eq!(with_tests_of(&file("real", "new"), &tests(&file("mine", "old"))), file("real", "old"));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_file_with_its_own_tests_is_itself(text in r#"(#\[test\]|#!?|fn é|mod a |[{};\[\]"]|\{\}|/// x\n| ){0,12}"#) {
            proptest::prop_assert_eq!(with_tests_of(&text, &text), text);
        }
    }
}
