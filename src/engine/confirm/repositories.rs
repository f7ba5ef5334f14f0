//! A second look at the repositories in which the sealed tasks hint at a loss. With twelve repositories, each has too few
//! sealed tasks to show one clearly, so its other tasks are asked too. Those can only flatter the result.

use crate::engine::runner::Runner;
use crate::engine::version::Version;
use crate::eval::{Halt, RepositoryPart};
use crate::record::Step;
use crate::stats::SIGNIFICANT;
use crate::tasks::{Splits, Task};

/// Of each such repository. Five that all do worse are a clear loss.
const FURTHER_TASKS: usize = 8;

/// Where more tasks make a loss clear, that repository's part is replaced by the one that has them.
pub async fn look_closer_at_losses(
    runner: &mut Runner<'_>,
    sides: [&Version; 2],
    splits: &Splits,
    parts: &mut [RepositoryPart],
) -> Result<(), Halt> {
    for part in parts.iter_mut().filter(|it| it.comparison.candidate < it.comparison.baseline && !it.is_loss) {
        let is_own = |task: &&Task| task.repo == part.repo;
        for task in splits.val.iter().chain(&splits.train).filter(is_own).take(FURTHER_TASKS) {
            match runner.fill(Step::Confirm, &sides, &[task], 1).await {
                Ok(false) | Err(Halt::Cap(_)) => break,
                filled => filled?,
            };
        }
        let paired = runner.table.paired(sides, &Vec::from_iter(splits.all().filter(is_own)));
        let [_, loss] = paired.p_values();
        if let Some(comparison) = paired.comparison().filter(|_| loss <= SIGNIFICANT) {
            (part.comparison, part.is_loss) = (comparison, true);
            break;
        }
    }
    Ok(())
}
