//! Other people's text in Markdown, where it must stay text.

/// An indented block, which nothing inside it can end. Nothing for no text.
pub fn verbatim(text: &str) -> String {
    crate::text::printable(text).lines().map(|line| format!("    {line}\n")).collect()
}

/// For a heading or a sentence.
pub fn escaped(text: &str) -> String {
    let line = crate::text::one_line(text, usize::MAX);
    let escape = |(at, c): (usize, char)| {
        let is_before_a_space = line[at + c.len_utf8()..].starts_with(' ');
        // These start a list, a quotation, a link or a tag only at the start of a line, or right before a word.
        let is_harmless =
            ",.-%()'\";".contains(c) || (at > 0 && (c == '+' || (":<>=".contains(c) && is_before_a_space)));
        if c.is_ascii_punctuation() && !is_harmless { format!("\\{c}") } else { c.into() }
    };
    line.char_indices().map(escape).collect()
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

#[test]
fn only_what_markdown_would_act_on_is_escaped() {
    let result = "a: reverted; 0% -> 100% (+100 points, p < 0.001)";
    assert_eq!(escaped(result), result);
    assert_eq!(escaped("> <b>x</b> https://x &amp;"), r"\> \<b\>x\<\/b> https\:\/\/x \&amp;");
}
