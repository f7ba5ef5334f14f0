//! The ways in which a reply's text is read for a check.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::markdown;
use crate::text::{UNSPACED, pattern};

/// A number with its sign, a character of a script whose words run together, a word, or a symbol.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let joined = format!(r"{UNSPACED}\p{{Hangul}}");
    pattern(&format!(
        r"(?:(?-u:\B)-)?[0-9]+(?:[.,][0-9]+)*|[{joined}]\p{{M}}*|[\p{{L}}\p{{M}}\p{{N}}--[0-9{joined}]]+|[\p{{Sm}}\p{{So}}#--[|~]]"
    ))
});
static THOUSANDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?$"));
static TAGGED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)<answer>(.*?)</answer>"));
/// A Markdown link, a number in brackets, or a page's slug.
static CITATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[[^\]\n]+\]\([^)\s]+\)|\[[0-9]+\]|\b[a-z][a-z-]{2,}/[a-z0-9][a-z0-9-]+\b"));

/// With one spelling for what looks alike: accents, wide forms, quotes, dashes and spaces.
pub fn normalized(text: &str) -> String {
    let plain = |c: char| match c {
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' | '„' => '"',
        '‐' | '−' | '–' => '-',
        _ => c,
    };
    text.nfkc().map(plain).filter(|c| !matches!(c, '\u{200b}' | '\u{ad}' | '\u{fe0f}' | '\u{feff}')).collect()
}

/// The same without case.
pub fn folded(text: &str) -> String {
    caseless::default_case_fold_str(&normalized(text))
}

fn is_symbol(token: &str) -> bool {
    !token.contains(char::is_alphanumeric)
}

/// The tokens of an answer and of a reply. Symbols count only if the answer has some, as `C++` has.
fn tokens(answer: &str, output: &str) -> [Vec<String>; 2] {
    let plain = |token: &str| if THOUSANDS.is_match(token) { token.replace(',', "") } else { token.to_owned() };
    let mut both = [answer, output]
        .map(|text| TOKEN.find_iter(&folded(text)).map(|it| plain(it.as_str())).collect::<Vec<String>>());
    if !both[0].iter().any(|token| is_symbol(token)) {
        both[1].retain(|token| !is_symbol(token));
    }
    both
}

/// Whether a reply has a text's words, whole and in order.
pub fn mentions(text: &str, output: &str) -> bool {
    match tokens(text, output) {
        [wanted, _] if wanted.is_empty() => folded(output).contains(folded(text).trim()),
        [wanted, found] => found.windows(wanted.len()).any(|run| run == wanted),
    }
}

/// As question-answering sets compare answers: what is in `<answer>` tags or else on the last line, without case,
/// punctuation or articles.
pub fn is_answer(answer: &str, output: &str) -> bool {
    let bare = |tokens: &[String]| -> String {
        // The letter is an answer in "A, C" and in "vitamin A deficiency".
        let is_article = |(at, token): &(usize, &String)| match (token.as_str(), tokens.get(at + 1)) {
            ("a", Some(next)) => {
                *at == 0
                    && (next.len() > 1 || next.ends_with(char::is_numeric))
                    && !["and", "or"].contains(&next.as_str())
            }
            (word, next) => next.is_some() && matches!(word, "an" | "the"),
        };
        let kept = tokens.iter().enumerate().filter(|it| !is_article(it)).map(|(_, token)| token);
        // Letters may run together, as in "U.K.". Numbers may not.
        kept.map(|token| if token.ends_with(char::is_numeric) { format!("{token} ") } else { token.clone() }).collect()
    };
    let is_it = |given: &str| match tokens(answer, given) {
        [wanted, _] if wanted.is_empty() => folded(answer).trim() == folded(given).trim(),
        [wanted, found] => bare(&wanted) == bare(&found),
    };
    match TAGGED.captures_iter(output).last() {
        Some(tagged) => is_it(&tagged[1]),
        None => is_it(output) || output.trim().lines().next_back().is_some_and(is_it),
    }
}

/// DocVQA's measure: 1 less the edit distance as a share of the longer text, or 0 unless over half of that is the same.
/// It reads what is in `<answer>` tags or else on the last line, without case.
pub fn anls(answer: &str, output: &str) -> f64 {
    let tagged = TAGGED.captures_iter(output).last().map(|found| found.extract::<1>().1[0]);
    let given = tagged.or(output.trim().lines().next_back()).unwrap_or_default();
    let [answer, given] = [answer, given].map(|text| Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase());
    let is_comparable = given.chars().count() <= 2 * answer.chars().count();
    is_comparable.then(|| strsim::normalized_levenshtein(&answer, &given)).filter(|it| *it > 0.5).unwrap_or(0.0)
}

/// The share of a reference's longer words that a reply has. Where words run together, pairs of characters stand in.
pub fn recall(reference: &str, output: &str) -> f64 {
    let [wanted, found] = tokens(reference, output).map(|tokens| {
        let is_character = |token: &String| token.chars().count() <= 2 && !token.is_ascii();
        let pairs = tokens.windows(2).filter(|pair| pair.iter().all(is_character)).map(<[String]>::concat);
        tokens.iter().filter(|token| token.chars().count() > 2).cloned().chain(pairs).collect::<Vec<String>>()
    });
    wanted.iter().filter(|term| found.contains(term)).count() as f64 / wanted.len().max(1) as f64
}

/// Whether a Markdown heading holds the title, or a line opens with it in bold or before a colon.
pub fn has_section(output: &str, title: &str) -> bool {
    let is_title =
        |label: &str| matches!(tokens(title, label), [wanted, found] if !wanted.is_empty() && wanted == found);
    let opens_with_it = |line: &str| {
        let bold = line.strip_prefix("**").and_then(|rest| rest.split_once("**"));
        let label = bold.or(line.split_once([':', '：'])).map_or(line, |(label, _)| label);
        is_title(label) || is_title(label.trim_start_matches(|c: char| c.is_ascii_digit()))
    };
    markdown::headings(output).any(|heading| mentions(title, heading))
        || markdown::lines(output).any(|(line, is_fenced)| !is_fenced && opens_with_it(line.trim()))
}

/// The code of a reply that is one code fence, or else the reply.
pub fn unfenced(output: &str) -> String {
    let output = output.trim();
    let whole = markdown::fences(output).into_iter().find(|fence| fence.span == (0..output.len()));
    whole.map_or(output.into(), |fence| fence.code.trim_end().trim_end_matches("```").into())
}

pub fn citations(output: &str) -> usize {
    CITATION.find_iter(output).count()
}

#[test]
fn the_letter_a_is_an_article_only_before_a_word() {
    let pairs = [("A, C", "C"), ("A and C", "and C"), ("vitamin A pills", "vitamin pills"), ("a cat", "The cat.")];
    assert_eq!(pairs.map(|(answer, reply)| is_answer(answer, reply)), [false, false, false, true]);
}
