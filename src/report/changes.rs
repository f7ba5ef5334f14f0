//! What a result adds, and each line of the owner's that it removes.

use crate::record::Changes;
use crate::text::{count, one_line};

const WIDEST_LINE: usize = 200;

pub fn lines(changes: &Changes) -> Vec<String> {
    let added = count(changes.lines_added, "line");
    let mut lines = vec![match changes.removed.len() {
        0 => format!("{added} added, and none of yours removed."),
        removed => format!("{added} added, and {removed} of yours removed:"),
    }];
    for removal in &changes.removed {
        lines.push(format!("  {}", one_line(&removal.line, WIDEST_LINE)));
        lines.push(format!("    because {}", one_line(&removal.reason, WIDEST_LINE)));
    }
    lines
}
