//! The records of a JSONL transcript, one at a time, in bounded memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::text::MIB;

const LONGEST_RECORD: u64 = 16 * MIB;

/// An escaped backslash, a whole pair of surrogates, or in the group half of one.
static SURROGATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)").expect("a valid pattern"));
/// Far quicker to search for, and few lines have it.
static ANY_SURROGATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\u[dD]").expect("a valid pattern"));

pub struct Records {
    lines: BufReader<File>,
    line: Vec<u8>,
}

impl Records {
    pub fn of(file: &Path) -> io::Result<Self> {
        Ok(Self { lines: BufReader::with_capacity(1 << 18, File::open(file)?), line: Vec::new() })
    }

    /// The next that is not blank. One that is too long is cut short.
    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.line.clear();
        while self.line.trim_ascii().is_empty() {
            if self.lines.by_ref().take(LONGEST_RECORD).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
        }
        if !self.line.ends_with(b"\n") {
            self.lines.skip_until(b'\n')?;
        }
        // JavaScript can cut a text in the middle of an emoji, and then writes what is no JSON to a strict reader.
        let mended = |found: &Captures| if found.get(1).is_some() { br"\ufffd".to_vec() } else { found[0].to_vec() };
        if ANY_SURROGATE.is_match(&self.line)
            && let Cow::Owned(line) = SURROGATE.replace_all(&self.line, mended)
        {
            self.line = line;
        }
        Ok(Some(self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii()))
    }
}
