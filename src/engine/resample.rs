use std::rc::Rc;

use super::Version;
use super::runner::Runner;
use crate::eval::Halt;
use crate::record::Step;
use crate::tasks::Task;

/// The `nth` sample of each task. A target that repeats itself gets a comment with that number, so that it answers afresh.
pub async fn sample(
    runner: &mut Runner<'_>,
    step: Step,
    version: &Version,
    tasks: &[&Task],
    mut nth: usize,
) -> Result<Vec<Option<f64>>, Halt> {
    let mut version = version.clone();
    if nth > 0 && runner.ledger.is_steady() && version.document.shape().is_whole() {
        let marked = crate::skill::bundle::map(version.document.text(), |path, text| match path {
            "" => format!("{text}\n<!-- {nth} -->\n"),
            _ => text.to_owned(),
        });
        version.document = Rc::new(version.document.with_text(marked));
        nth = 0;
    }
    runner.run(step, runner.missing(&[&version], tasks, nth + 1)).await?;
    Ok(tasks.iter().map(|task| runner.ledger.scores(&version, task, runner.metric)[nth]).collect())
}
