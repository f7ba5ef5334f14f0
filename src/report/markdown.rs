//! Other people's text in Markdown, where it must stay text.

/// An indented block, which nothing inside it can end. Nothing for no text.
pub fn verbatim(text: &str) -> String {
    crate::text::printable(text).lines().map(|line| format!("    {line}\n")).collect()
}

/// For a heading or a sentence.
pub fn escaped(text: &str) -> String {
    let escape =
        |c: char| if c.is_ascii_punctuation() && !",.-%()'\"".contains(c) { format!("\\{c}") } else { c.into() };
    crate::text::one_line(text, usize::MAX).chars().map(escape).collect()
}

pub fn table(columns: &[&str], rows: &[Vec<String>]) -> String {
    let line = |row: &Vec<String>| {
        format!("| {} |\n", row.iter().map(|cell| escaped(cell)).collect::<Vec<String>>().join(" | "))
    };
    format!(
        "| {} |\n|{}\n{}",
        columns.join(" | "),
        "---|".repeat(columns.len()),
        rows.iter().map(line).collect::<String>()
    )
}
