//! A skill's body as the pieces that can go one by one: paragraphs, list items, tables and code blocks.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{Document, Edit, Op};

pub struct Piece {
    /// The deletion that takes it out.
    pub edit: Edit,
    /// The titles of the sections that hold it, outermost first.
    pub sections: Vec<String>,
}

impl Document {
    /// Leaves out what no edit may take: frozen text, markers, and the last use of a placeholder.
    pub fn pieces(&self) -> Vec<Piece> {
        let piece = |edit: Edit| {
            let applied = edit.apply(self).ok()?;
            let file = Some(applied.part).filter(|file| !file.is_empty());
            Some(Piece { edit, sections: file.into_iter().chain(applied.sections).collect() })
        };
        self.deletions().into_iter().filter_map(piece).collect()
    }

    /// One for each piece, whether or not it may go.
    pub fn deletions(&self) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (file, text) in self.parts().into_iter().filter(|(file, _)| !self.shape().is_whole() || self.is_read(file))
        {
            let mut depth = 0;
            for (event, span) in Parser::new(&text).into_offset_iter() {
                match event {
                    Event::Start(Tag::List(_)) | Event::End(TagEnd::List(_)) => {}
                    Event::Start(tag) => {
                        if depth == 0 && !matches!(tag, Tag::Heading { .. } | Tag::HtmlBlock) {
                            let file = file.clone();
                            let anchor = text[span].trim().to_owned();
                            edits.push(Edit { op: Op::Delete, file, anchor, is_by_lines: true, ..Edit::default() });
                        }
                        depth += 1;
                    }
                    Event::End(_) => depth -= 1,
                    _ => {}
                }
            }
        }
        edits
    }

    fn is_read(&self, file: &str) -> bool {
        file.is_empty() || self.attachments().iter().any(|(path, _)| *path == file)
    }
}
