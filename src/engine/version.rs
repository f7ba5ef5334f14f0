use std::rc::Rc;

use crate::skill::Document;

/// A text of the skill, and the commit that holds it.
#[derive(Clone, Debug)]
pub struct Version {
    pub commit: String,
    pub document: Rc<Document>,
}

impl Version {
    /// No skill at all, which has no commit.
    pub fn blank(&self) -> Self {
        Self { commit: String::new(), document: Rc::new(self.document.blank()) }
    }
}
