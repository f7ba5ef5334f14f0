//! Whether the sandbox may be what makes a suite's commands fail. A child that hides its error leaves no other sign.

use std::cell::{Cell, RefCell};

use super::{Evaluator, Halt, Outcome, Role};
use crate::sandbox::denial;
use crate::tasks::Task;
use crate::workspace::SETUP_FAILED;

#[derive(Default)]
pub struct Suspicion {
    has_failed: Cell<bool>,
    has_passed: Cell<bool>,
    /// The first task whose failure reads like a denial, and that line.
    denial: RefCell<Option<(String, String)>>,
}

impl Suspicion {
    pub(super) fn observe(&self, task: &Task, outcome: &Outcome) {
        let note_failure = |printed: &str| {
            self.has_failed.set(true);
            let mut first = self.denial.borrow_mut();
            *first = first.take().or_else(|| Some((task.id.clone(), denial::find(printed)?)));
        };
        match outcome {
            Outcome::Scored(grade) => {
                let commands =
                    grade.checks.iter().filter(|mark| ["command", "hidden_tests"].contains(&mark.check.as_str()));
                commands
                    .for_each(|mark| if mark.passed { self.has_passed.set(true) } else { note_failure(&mark.output) });
            }
            Outcome::Unmeasured(reason) if task.shell_lines().next().is_some() => note_failure(reason),
            Outcome::Unmeasured(_) => {}
        }
    }
}

impl Evaluator {
    /// What makes the sandbox a suspect, and the hint that goes with that.
    pub fn sandbox_suspicion(&self) -> Option<(String, &'static str)> {
        let Suspicion { has_failed, has_passed, denial } = &self.suspicion;
        let sign = match &*denial.borrow() {
            Some((task, line)) => format!("a command of task {task} may have been denied something: {line}"),
            None if has_failed.get() && !has_passed.get() => "no check's command passed in any rollout".into(),
            None => return None,
        };
        self.stage.sandbox.is_enforced().then_some((sign, denial::HINT))
    }

    /// As the caller's, and it names the sandbox where that held what failed.
    pub(super) fn give_up(&self, role: Role, reason: &str, hint: &str) -> Halt {
        let error = self.caller.give_up(role, reason, hint);
        let has_workspace = self.caller.spec(role).is_program();
        match has_workspace && self.stage.sandbox.is_enforced() {
            true if reason.contains(SETUP_FAILED) => error.hint(denial::HINT_FOR_A_SETUP),
            true if self.sandbox_suspicion().is_none() => error.hint(denial::HINT),
            _ => error,
        }
        .into()
    }
}
