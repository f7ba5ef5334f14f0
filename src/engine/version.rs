use std::rc::Rc;

use crate::skill::Document;
use crate::tasks::Task;
use crate::text::phrase;

/// A text of the skill, and the commit that holds it.
#[derive(Clone, Debug)]
pub struct Version {
    pub commit: String,
    pub document: Rc<Document>,
}

impl Version {
    /// Whether it has a task's prompt as an example. A pass on that task then says nothing of other tasks.
    pub fn quotes(&self, task: &Task) -> bool {
        phrase(self.document.text()).contains(&phrase(&task.prompt))
    }

    /// No skill at all, which has no commit.
    pub fn blank(&self) -> Self {
        Self { commit: String::new(), document: Rc::new(self.document.blank()) }
    }
}
