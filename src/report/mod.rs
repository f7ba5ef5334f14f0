//! What a person reads. Results go to stdout; progress, warnings and hints go to stderr.

pub mod annotations;
pub mod benchmark;
pub mod catalogue;
mod changes;
pub mod contrast;
pub mod detail;
pub mod effort;
pub mod evolve;
pub mod figures;
pub mod forecast;
pub mod harvest;
pub mod language;
pub mod markdown;
pub mod message;
pub mod movers;
pub mod page;
pub mod progress;
pub mod rules;
pub mod run;
pub mod shrink;
pub mod standing;
pub mod summary;
pub mod survey;

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use similar::TextDiff;

pub use progress::Progress;

use crate::error::Error;
use crate::redact::redact;
use crate::skill::bundle;
use crate::text::{inert, json, padded, printable};

const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// Follows git's `color.ui`, which `asks_for_none` reads only where there is a terminal.
pub fn choose_colour(asks_for_none: impl FnOnce() -> bool) {
    if (std::io::stdout().is_terminal() || std::io::stderr().is_terminal()) && asks_for_none() {
        anstream::ColorChoice::Never.write_global();
    }
}

// A reader that has gone, such as `head`, is no error, so the results of writes are dropped here.

pub fn print(text: &str) {
    let text = printable(&redact(text.trim_end()));
    let _ = writeln!(
        anstream::stdout(),
        "{}",
        if std::io::stdout().is_terminal() { fitted(&text, textwrap::termwidth()) } else { text }
    );
}

/// Breaks long lines at spaces, under their own indent. One with a command stays whole, so that it can be copied.
fn fitted(text: &str, width: usize) -> String {
    let fit = |line: &str| {
        let indent = " ".repeat(line.len() - line.trim_start_matches(' ').len() + 2);
        let options = textwrap::Options::new(width)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        if line.contains("git ") { line.to_owned() } else { textwrap::fill(line, options) }
    };
    text.lines().map(fit).collect::<Vec<String>>().join("\n")
}

pub fn print_json(value: &impl Serialize) {
    print_raw(&(inert(&json(value)) + "\n"));
}

/// A file's exact bytes in a pipe. A terminal gets hidden characters spelled out.
pub fn print_raw(text: &str) {
    let text = if std::io::stdout().is_terminal() { &printable(text) } else { text };
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn note(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", printable(&redact(text)));
}

/// For what a command that works through several skills would say of each.
fn is_new(text: &str) -> bool {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    SAID.lock().is_ok_and(|mut said| said.insert(text.to_owned()))
}

pub fn note_once(text: &str) {
    is_new(text).then(|| note(text));
}

pub fn warn_once(text: &str) {
    is_new(text).then(|| warn(text));
}

/// Asks until a line of stdin starts with one of some letters. None when stdin ends.
pub fn choose(question: &str, letters: &str) -> Option<char> {
    loop {
        let _ = write!(anstream::stderr(), "{question} ");
        let line = std::io::stdin().lines().next()?.ok()?.trim().to_lowercase();
        if let Some(letter) = line.chars().next().filter(|letter| letters.contains(*letter)) {
            return Some(letter);
        }
    }
}

/// Anything but a yes is a no.
pub fn agrees(question: &str) -> bool {
    let _ = write!(anstream::stderr(), "{question} ");
    let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

fn labelled(style: Style, label: &str, text: &str) {
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(&redact(text)));
}

pub fn warn(text: &str) {
    labelled(YELLOW, "warning", text);
}

pub fn hint(text: &str) {
    labelled(CYAN, "hint", text);
}

pub fn error(error: &Error) {
    labelled(RED.bold(), "error", &error.message);
    if let Some(location) = &error.location {
        note(&format!("  --> {location}"));
    }
    error.hints.iter().for_each(|text| hint(text));
}

/// Columns that line up, or on a terminal that is too narrow for them, a paragraph for each row.
pub fn table(columns: &[&str], rows: &[Vec<String>]) -> String {
    let header: Vec<String> = columns.iter().map(|name| (*name).to_owned()).collect();
    let all = || [&header].into_iter().chain(rows);
    let width = |at: usize| all().map(|row| crate::text::columns(&row[at])).max().unwrap_or_default();
    if std::io::stdout().is_terminal()
        && (0..columns.len()).map(|at| width(at) + 2).sum::<usize>() > textwrap::termwidth()
    {
        let paragraph = |row: &Vec<String>| -> String {
            columns
                .iter()
                .zip(row)
                .skip(1)
                .fold(row[0].clone() + "\n", |text, (name, cell)| format!("{text}  {name}: {cell}\n"))
        };
        return rows.iter().map(paragraph).collect();
    }
    let line =
        |row: &Vec<String>| row.iter().enumerate().map(|(at, cell)| padded(cell, width(at) + 2)).collect::<String>();
    all().map(|row| line(row).trim_end().to_owned() + "\n").collect()
}

/// A patch that `git apply` takes, between two texts of a skill whose main file is at a path.
pub fn patch(main: &str, old: &str, new: &str) -> String {
    let old = bundle::files(old);
    let new = bundle::files(new);
    let of_file = |path: &&str| {
        let sides = [("a", &old), ("b", &new)];
        let [from, to] = sides.map(|(side, files)| match files.contains_key(path) {
            true => format!("{side}/{}", bundle::place(main, path)),
            false => "/dev/null".into(),
        });
        let [old, new] = sides.map(|(_, files)| files.get(path).copied().unwrap_or_default());
        TextDiff::from_lines(old, new).unified_diff().header(&from, &to).to_string()
    };
    old.keys().chain(new.keys()).copied().collect::<BTreeSet<&str>>().iter().map(of_file).collect()
}

/// Coloured and made safe on a terminal, and exact in a pipe.
pub fn print_patch(patch: &str) {
    if !std::io::stdout().is_terminal() {
        return print_raw(patch);
    }
    for line in printable(patch).lines() {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', b' ', ..] => Style::new().bold(),
            [b'+', ..] => GREEN,
            [b'-', ..] => RED,
            [b'@', ..] => CYAN,
            _ => Style::new(),
        };
        let _ = writeln!(anstream::stdout(), "{style}{line}{style:#}");
    }
}

#[test]
fn a_narrow_terminal_breaks_prose_and_never_a_command() {
    let text = "  + File cookery by region.\n\nnext: git skillopt adopt shelve";
    assert_eq!(fitted(text, 20), "  + File cookery by\n    region.\n\nnext: git skillopt adopt shelve");
}

#[test]
fn a_table_lines_up_with_japanese_text() {
    let rows = [["要約", "80%"], ["brief", "5%"]].map(|row| row.map(String::from).to_vec());
    assert_eq!(table(&["skill", "with"], &rows), "skill  with\n要約   80%\nbrief  5%\n");
    assert_eq!(crate::text::within_columns("荷物は明日届きます", 10), "荷物は...");
}
