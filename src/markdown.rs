//! Where a text's code blocks and headings are, by the Markdown parser.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

pub struct Fence {
    /// With the lines that open and close it.
    pub span: Range<usize>,
    pub code: String,
    pub is_closed: bool,
}

pub fn fences(text: &str) -> Vec<Fence> {
    let mut all = Vec::<Fence>::new();
    let mut is_inside = false;
    for (event, span) in Parser::new(text).into_offset_iter() {
        match (event, all.last_mut().filter(|_| is_inside)) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                let is_closed = text[span.clone()].trim_end().contains('\n');
                all.push(Fence { span, code: String::new(), is_closed });
                is_inside = true;
            }
            (Event::Text(code), Some(fence)) => {
                fence.code += &code;
                fence.is_closed = text[span.end..fence.span.end].contains(['`', '~']);
            }
            (Event::End(TagEnd::CodeBlock), _) => is_inside = false,
            _ => {}
        }
    }
    all
}

/// Each line, and whether it starts inside a code fence.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut fences = fences(text).into_iter().peekable();
    let mut start = 0;
    text.split_inclusive('\n').map(move |line| {
        while fences.next_if(|fence| fence.span.end <= start).is_some() {}
        let is_fenced = fences.peek().is_some_and(|fence| fence.span.start < start);
        start += line.len();
        (line.trim_end_matches(['\r', '\n']), is_fenced)
    })
}

/// The source of each heading.
pub fn headings(text: &str) -> impl Iterator<Item = &str> {
    let events = Parser::new(text).into_offset_iter();
    events.filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. }))).map(|(_, span)| &text[span])
}

#[test]
fn a_fence_ends_only_at_one_as_long() {
    let text = "a\n````md\n```\n# no\n````\n~~~\nopen\n";
    assert_eq!(lines(text).map(|(_, is_fenced)| u8::from(is_fenced)).collect::<Vec<_>>(), [0, 0, 1, 1, 1, 0, 1]);
    assert_eq!(fences(text).iter().map(|it| it.is_closed).collect::<Vec<_>>(), [true, false]);
}
