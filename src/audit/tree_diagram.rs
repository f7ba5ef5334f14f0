//! A code block that draws folders and files.

use std::sync::LazyLock;

use regex::Regex;

/// What is drawn before a name, the name, and any remark after it.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^((?:[\s│├└─┣┗━┃|]|[`+\\]-|-)*)([\w.@][\w.@/\[\]{},*<>+-]*)(?:\s{2,}.*|\s+(?:#|//|<-|[-—–←→(]).*|\s*)$",
    )
    .expect("a valid pattern")
});

pub struct Entry<'t> {
    /// Within the block, from 0.
    pub row: usize,
    pub name: &'t str,
    /// With the folders above it.
    pub path: String,
}

/// None if the block is no such drawing.
pub fn entries(block: &str) -> Option<Vec<Entry<'_>>> {
    let mut above: Vec<(usize, &str)> = Vec::new();
    let mut entries = Vec::new();
    for (row, found) in block.lines().enumerate().filter_map(|(row, line)| Some((row, ENTRY.captures(line)?))) {
        let indent = found[1].chars().count();
        let name = found.get(2)?.as_str();
        above.retain(|(own, _)| *own < indent);
        above.push((indent, name.trim_end_matches('/')));
        let parts = above.iter().map(|(_, name)| *name).filter(|name| *name != ".");
        entries.push(Entry { row, name, path: parts.collect::<Vec<&str>>().join("/") });
    }
    let rows = block.lines().filter(|line| line.contains(char::is_alphanumeric)).count();
    let has_folders =
        block.contains(['├', '└', '┣']) || block.contains("|--") || entries.iter().any(|it| it.name.ends_with('/'));
    (has_folders && 2 * entries.len() > rows).then_some(entries)
}

#[test]
fn branches_and_plain_indents_both_give_paths() {
    for block in
        ["src/\n├── api/  # Routes\n│   └── a.js\n└── b.js - The rest\n", "src/\n  api/\n    a.js   Routes\n  b.js\n"]
    {
        let paths: Vec<String> = entries(block).unwrap().into_iter().map(|it| it.path).collect();
        assert_eq!(paths, ["src", "src/api", "src/api/a.js", "src/b.js"]);
    }
    assert!(entries("cd src/\nmake test\n").is_none());
}
