//! The kernel does not say what it denied, so a denial can only be guessed from what a program printed.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::one_line;

pub const HINT: &str = "the sandbox may be the cause: --sandbox-read PATH and --sandbox-write PATH allow a path, --sandbox-env NAME a \
    variable, and --sandbox-network the network";
pub const HINT_FOR_A_SETUP: &str = "the sandbox may be the cause: a setup can write only to its workspace and its own home; \
    --setup-read PATH and --setup-env NAME give it a file or a variable, and --sandbox-write PATH lets it write there";

static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    let files = r"permission denied|operation not permitted|read-only file system|\b(EACCES|EPERM|EROFS)\b";
    let network = r"network is unreachable|ENETUNREACH|EAI_AGAIN|could ?n.t resolve host|failure in name resolution|connection refused";
    Regex::new(&format!("(?i){files}|{network}")).expect("a valid pattern")
});

/// The first line that reads like one.
pub fn find(printed: &str) -> Option<String> {
    printed.lines().find(|line| DENIAL.is_match(line)).map(|line| one_line(line, 200))
}
