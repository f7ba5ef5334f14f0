//! The person's own sessions as rollouts with the file. They show commands and changed files, so only such rules count.

use super::{Page, Project, statement};
use crate::eval::Tally;
use crate::harvest::Work;
use crate::tasks::{Check, CheckOp, On, Rule};

/// A session from before a rule was written down could not have obeyed it.
pub fn tally(rule: &Rule, sessions: &[Work], project: &Project, pages: &[Page]) -> Tally {
    let since = statement(rule, pages).map_or(Some(i64::MIN), |(page, lines)| {
        let touch = project.touches.get(project.written(page, page.line(*lines.start()).trim()).at?)?;
        Some(project.repo.commit(touch.commit).ok()?.time)
    });
    let later = sessions.iter().filter(|it| since.is_some_and(|since| it.began.as_second() >= since));
    later.filter_map(|session| obeyed(rule, session)).collect()
}

/// None if the session cannot tell, and None inside if the rule did not apply.
fn obeyed(rule: &Rule, session: &Work) -> Option<Option<bool>> {
    let passes = |check: &Check| {
        let lines = match check.on? {
            _ if matches!(check.op, CheckOp::Command | CheckOp::ToolCalled) => return None,
            On::Commands => &session.commands,
            On::ChangedFiles if !session.may_write_by_shell => &session.files,
            _ => return None,
        };
        check.passes(&lines.join("\n")).ok()
    };
    let is_obeyed = passes(rule.check.as_ref()?)?;
    // A rule with no condition is for a request to change something, which many sessions are not.
    let applies = rule.when.as_ref().map_or(Some(!session.files.is_empty()), passes)?;
    Some(applies.then_some(is_obeyed))
}
