//! Reading a saved message, in the forms that several agents share.

/// The text of a message, which is a string or a list of parts.
pub fn text_of(content: &serde_json::Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["thought"] != true);
    let texts: Vec<&str> = parts.filter_map(|part| part["text"].as_str()).chain(content.as_str()).collect();
    texts.join("\n")
}

/// What lies between `<tag>` and `</tag>`.
pub fn inside<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}
