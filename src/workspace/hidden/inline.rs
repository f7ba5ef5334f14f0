//! Rust's tests, which live in the files that they test.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Where the top-level items that exist only for tests lie. None if the text is not Rust.
fn test_items(text: &str) -> Option<Vec<Range<usize>>> {
    let mut tokens = text.parse::<TokenStream>().ok()?.into_iter().peekable();
    let mut items = Vec::new();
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
            span = tokens.next_if(|next| is_mark(next, ';')).map_or(span, |end| end.span().byte_range());
            ends_item = true;
        }
        if ends_item {
            items.extend(std::mem::take(&mut is_test).then_some(from..span.end));
            start = None;
        }
    }
    // Or the lexer would keep every text that it has read.
    drop(tokens);
    proc_macro2::extra::invalidate_current_thread_spans();
    Some(items)
}

pub fn tests(text: &str) -> String {
    test_items(text).unwrap_or_default().into_iter().map(|item| &text[item]).collect::<Vec<&str>>().join("\n\n")
}

/// The code of one file with the tests of another. What is not Rust stays as it is, and fails to compile by itself.
pub fn with_tests_of(code: &str, other: &str) -> String {
    let (Some(items), theirs) = (test_items(code), tests(other)) else { return code.to_owned() };
    let mut text = code.to_owned();
    match items.split_last() {
        _ if tests(code) == theirs => {}
        None => text += &format!("\n{theirs}\n"),
        Some((last, earlier)) => {
            text.replace_range(last.clone(), &theirs);
            earlier.iter().rev().for_each(|item| text.replace_range(item.clone(), ""));
        }
    }
    text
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

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_file_with_its_own_tests_is_itself(text in r#"(#\[test\]|#!?|fn é|[{};\[\]"]|\{\}|/// x\n| ){0,12}"#) {
            proptest::prop_assert_eq!(with_tests_of(&text, &text), text);
        }
    }
}
