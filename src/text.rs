//! Small text helpers that several modules share.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use sha2::{Digest, Sha256};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::error::{AtPath, Error, Result};

pub const MIB: u64 = 1 << 20;
/// Bytes. A shorter one is found anywhere.
pub const SHORTEST_QUOTATION: usize = 3;

/// Scripts that put no space between words. Each of their characters stands for one.
pub const UNSPACED: &str = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}";

/// Stored splits and lessons hold hashes of these words, so their bounds cannot change. Unicode's own would also keep
/// `api.gen` and `don't` whole, and a match on a part of those is wanted.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"[{UNSPACED}]|[\p{{Alphabetic}}\p{{N}}--[{UNSPACED}]]+")).expect("valid"));
/// A word, or a sign that changes what a rule says. Bullets, quotes and emphasis do not.
static WORD_OR_SIGN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"-[0-9]+|{}|!=|&&|\|\||[<>≤≥≠=%$€£¥]|\b[+#]+|\+\b", WORD.as_str())).expect("valid")
});

/// Reads a file, refusing one of more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).reading(path)?;
    file.take(limit + 1).read_to_end(&mut bytes).reading(path)?;
    if bytes.len() as u64 > limit {
        return Err(Error::usage(format!("the file is over the limit of {} MiB", limit / MIB))
            .at(path.display())
            .hint("check that this is the right file, or split it"));
    }
    Ok(bytes)
}

/// Reads UTF-8, or whichever encoding a byte order mark names.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(not_utf8(path)),
    }
}

/// Replaces a file in one step, keeping its permissions, or makes it and its folders.
pub fn write_text(path: &Path, text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let real = dunce::canonicalize(path).or_else(|_| std::path::absolute(path)).writing(path)?;
    let facts = path.metadata().ok();
    let folder = real.parent().unwrap_or(&real);
    if facts.as_ref().is_some_and(|facts| !facts.is_file()) {
        return std::fs::write(path, text).writing(path);
    }
    std::fs::create_dir_all(folder).writing(path)?;
    let create = |draft: &Path| std::fs::File::create_new(draft);
    let mut draft = tempfile::Builder::new().make_in(folder, create).writing(path)?;
    draft.write_all(text.as_ref()).writing(path)?;
    facts.map_or(Ok(()), |facts| draft.as_file().set_permissions(facts.permissions())).writing(path)?;
    draft.persist(&real).map(drop).map_err(|failure| failure.error).writing(path)
}

pub fn not_utf8(path: &Path) -> Error {
    let mut mark = [0; 2];
    let is_utf16 = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut mark)).is_ok()
        && matches!(mark, [0xff, 0xfe] | [0xfe, 0xff]);
    Error::usage(if is_utf16 { "the file is UTF-16, and agents read UTF-8" } else { "the file is not UTF-8 text" })
        .at(path.display())
        .hint("save it as UTF-8")
}

/// Refuses a path that would become another one as text.
pub fn path_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| path_not_utf8(path.display()))
}

pub fn path_not_utf8(path: impl std::fmt::Display) -> Error {
    Error::usage("the path is not UTF-8").at(path).hint("rename it")
}

/// Reads "90s", "1h 30m" or "2 weeks".
pub fn parse_duration(text: &str) -> std::result::Result<std::time::Duration, jiff::Error> {
    let span: jiff::Span = text.trim().parse()?;
    // Months and years need a date to count from.
    span.to_duration(jiff::civil::date(2001, 1, 1))?.try_into()
}

/// The JSON text of one of our own types, all of which have string keys.
pub fn json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our types serialize")
}

/// The outermost JSON objects in a text. Each attempt reads on from a brace, so a text of nothing but braces needs a limit.
pub fn json_objects(mut rest: &str, most_attempts: usize) -> Vec<serde_json::Value> {
    let mut found = Vec::new();
    for _ in 0..most_attempts {
        let Some(start) = rest.find('{') else { break };
        let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<serde_json::Value>();
        let object = stream.next().and_then(std::result::Result::ok);
        rest = &rest[start + if object.is_some() { stream.byte_offset() } else { 1 }..];
        found.extend(object);
    }
    found
}

/// JSON that a terminal may get. serde_json leaves some characters raw that one would act on.
pub fn inert(json: &str) -> String {
    let escape = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    if json.contains(is_hidden) {
        json.chars().map(|c| if is_hidden(c) { escape(c) } else { c.into() }).collect()
    } else {
        json.into()
    }
}

/// A 128-bit content hash, in hex.
pub fn digest(value: &(impl Serialize + ?Sized)) -> String {
    hex::encode(&Sha256::digest(json(value))[..16])
}

/// None for a folder, or a file that cannot be read.
pub fn file_digest(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| hex::encode(&Sha256::digest(bytes)[..16]))
}

/// For a pattern that is written in the source, and so is known to be valid.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// A text with new words in some places. Of two replacements that overlap, the one that starts first stands.
pub fn replaced<'r>(text: &str, replacements: impl IntoIterator<Item = &'r (Range<usize>, String)>) -> String {
    let mut replacements = Vec::from_iter(replacements);
    replacements.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
    let mut result = String::new();
    let mut end = 0;
    for (place, new) in replacements {
        if place.start >= end {
            result += &format!("{}{new}", &text[end..place.start]);
            end = place.end;
        }
    }
    result + &text[end..]
}

/// The words of a program, in which `_` is a letter.
pub fn code_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The 1-based line that holds a byte offset.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// The lines, counted from 1, that hold some words, however those are spaced or wrapped. Of several places, it is the one
/// nearest to the line `near`.
pub fn lines_with(text: &str, words: &str, near: usize) -> Option<RangeInclusive<usize>> {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let words = Some(squeezed(words)).filter(|words| words.len() >= SHORTEST_QUOTATION)?;
    let lines: Vec<String> = text.lines().map(squeezed).collect();
    let starts: Vec<usize> = lines.iter().scan(0, |at, line| Some(std::mem::replace(at, *at + line.len()))).collect();
    let line = |offset: usize| starts.partition_point(|start| *start <= offset);
    let whole = lines.concat();
    let places = whole.match_indices(&words).map(|(at, _)| line(at)..=line(at + words.len() - 1));
    places.min_by_key(|lines| lines.start().abs_diff(near))
}

/// A few of a text's words, joined by dashes.
pub fn slug(text: &str) -> String {
    words(text).take(5).collect::<Vec<String>>().join("-").chars().take(40).collect()
}

/// The line ending that most lines have.
pub fn newline(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

/// A text between tags, for a model to read. The text cannot close them.
pub fn tagged(tag: &str, name: &str, text: &str) -> String {
    let name = if name.is_empty() { String::new() } else { format!(" name={}", json(name)) };
    format!("<{tag}{name}>\n{}\n</{tag}>", text.trim().replace(&format!("</{tag}>"), &format!("<\\/{tag}>")))
}

/// Where each word lies.
pub fn word_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    WORD.find_iter(text).map(|word| word.range())
}

/// The words of a text, in lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    word_spans(text).map(|span| text[span].to_lowercase())
}

/// The words that tell what a text is about: those of four letters or more, and pairs of characters where a script
/// has no spaces.
pub fn terms(text: &str) -> HashSet<String> {
    let words: Vec<String> = words(text).collect();
    let is_character = |word: &String| word.chars().count() == 1 && !word.is_ascii();
    let pairs = words.windows(2).filter(|pair| pair.iter().all(is_character)).map(<[String]>::concat);
    words.iter().filter(|word| word.chars().count() >= 4).cloned().chain(pairs).collect()
}

/// As `phrase`, with the signs that carry meaning, so that "x > 5" is not "x < 5".
pub fn gist(text: &str) -> String {
    WORD_OR_SIGN.find_iter(text).fold(String::from(" "), |gist, token| gist + &token.as_str().to_lowercase() + " ")
}

/// The words of a text with a space around each, so that `contains` matches whole words only.
pub fn phrase(text: &str) -> String {
    words(text).fold(String::from(" "), |phrase, word| phrase + &word + " ")
}

/// The distinct words of a text's opening, which is enough to tell what it is like.
pub fn vocabulary(text: &str) -> HashSet<String> {
    words(text).take(400).collect()
}

/// The share of two vocabularies' words that both have.
pub fn overlap(one: &HashSet<String>, other: &HashSet<String>) -> f64 {
    let shared = one.intersection(other).count();
    shared as f64 / (one.len() + other.len() - shared).max(1) as f64
}

pub fn likeness(one: &str, other: &str) -> f64 {
    overlap(&vocabulary(one), &vocabulary(other))
}

/// At most `limit` characters, with the middle left out: both ends of a reply matter.
pub fn clip(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let head: String = text.chars().take(limit * 2 / 3).collect();
    let tail: String = text.chars().skip(length - limit / 3).collect();
    format!("{head} [...] {tail}")
}

/// The lines that differ, with one line of context, for a model to read.
pub fn unified_diff(old: &str, new: &str) -> String {
    similar::TextDiff::from_lines(old, new).unified_diff().context_radius(1).missing_newline_hint(false).to_string()
}

/// One printable line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if line.chars().count() <= limit {
        return line;
    }
    line.chars().take(limit.saturating_sub(3)).chain("...".chars()).collect()
}

/// The columns that a text takes on a terminal, where a Japanese character takes two.
pub fn columns(text: &str) -> usize {
    text.width()
}

pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(columns(text))))
}

/// One printable line of at most `width` columns.
pub fn within_columns(text: &str, width: usize) -> String {
    let line = one_line(text, usize::MAX);
    if columns(&line) <= width {
        return line;
    }
    let mut taken = "...".len();
    let fits = |cluster: &&str| {
        taken += columns(cluster);
        taken <= width
    };
    line.graphemes(true).take_while(fits).chain(["..."]).collect()
}

/// Whether a character could move a cursor, hide text or reorder it.
pub fn is_hidden(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let tags = matches!(c, '\u{e0000}'..='\u{e007f}');
    reorders || tags || (c.is_control() && !matches!(c, '\n' | '\t'))
}

/// Spells out hidden characters, so that other people's text stays text on a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// "1 task", "2 tasks".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The known word that a mistyped one most likely meant.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(typed, word), word));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|hit| hit.1)
}

/// A word as a shell needs it, for the commands in hints.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

#[test]
fn a_quotation_is_found_whatever_its_spacing_and_nearest_to_its_line() {
    let text = "port = 80\n\n\tport   =\n80\r\n";
    assert_eq!([1, 4].map(|near| lines_with(text, "port = 80", near)), [Some(1..=1), Some(3..=4)]);
    assert_eq!([lines_with(text, "port = 81", 1), lines_with(text, " ", 1)], [None, None]);
}

#[test]
fn a_length_of_time_is_read_as_people_and_providers_write_it() {
    let seconds = |text: &str| parse_duration(text).ok().map(|time| time.as_secs_f64());
    let written = ["90s", "1h30m", "1h 30min", "1m2.5s", "20ms", "90d", "2 weeks", "1y", "soon", "-1d", "30"];
    let read = [90.0, 5400.0, 5400.0, 62.5, 0.02, 7_776_000.0, 1_209_600.0, 31_536_000.0].map(Some);
    assert_eq!(written.map(seconds)[..], [&read[..], &[None; 3]].concat());
}
