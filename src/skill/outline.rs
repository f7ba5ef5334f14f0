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
        let mut pieces = Vec::new();
        for (file, text) in self.parts().into_iter().filter(|(file, _)| !self.shape().is_whole() || self.is_read(file))
        {
            let mut depth = 0;
            for (event, span) in Parser::new(&text).into_offset_iter() {
                match event {
                    Event::Start(Tag::List(_)) | Event::End(TagEnd::List(_)) => {}
                    Event::Start(tag) => {
                        let anchor = text[span].trim().to_owned();
                        let edit =
                            Edit { op: Op::Delete, file: file.clone(), anchor, is_by_lines: true, ..Edit::default() };
                        let is_piece = depth == 0 && !matches!(tag, Tag::Heading { .. } | Tag::HtmlBlock);
                        if let Some(applied) = is_piece.then(|| edit.apply(self).ok()).flatten() {
                            let file = Some(applied.part).filter(|file| !file.is_empty());
                            pieces.push(Piece { edit, sections: file.into_iter().chain(applied.sections).collect() });
                        }
                        depth += 1;
                    }
                    Event::End(_) => depth -= 1,
                    _ => {}
                }
            }
        }
        pieces
    }

    fn is_read(&self, file: &str) -> bool {
        file.is_empty() || self.attachments().iter().any(|(path, _)| *path == file)
    }
}
