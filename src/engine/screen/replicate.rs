//! A failure may move by chance, or through another edit of the bundle. So those that moved are run again: under the
//! leader as a control, and under the edit alone. With three replications, of which the bundle's probe was the first:
//!
//! ```text
//!          moved alone   moved under the leader
//! edit a      2 of 2            0 of 3            It goes on.
//! edit b      1 of 2            2 of 3            Its failure was a slip.
//! edit c      0 of 2            0 of 3            It rode along with a.
//! ```

use super::progress::Move;
use crate::engine::candidate::EditSet;
use crate::engine::lineage::Settlement;
use crate::engine::runner::{Job, Runner};
use crate::engine::version::Version;
use crate::eval::Halt;
use crate::record::{Fate, Step};
use crate::stats::mean;

/// Trials that must show nothing before an edit counts as useless. One could do so by chance.
pub const FEWEST_TO_REJECT: usize = 2;
/// Where its failures move under the leader too, an edit must move this much larger a share of them.
const CLEAR_DIFFERENCE: f64 = 0.5;

/// An edit that has passed the screen, and those of its own failures that the bundle moved.
pub struct Claim<'m, 'f, 'a> {
    pub edit_set: &'m EditSet,
    pub moved: Vec<&'m Move<'f, 'a>>,
}

impl Claim<'_, '_, '_> {
    fn shares_a_failure(&self, other: &Self) -> bool {
        self.moved.iter().any(|own| other.moved.iter().any(|it| it.task() == own.task()))
    }
}

/// For each claim, what becomes of it if it does not hold up. All hold if the cap has no room to test them.
pub async fn replicate(
    runner: &mut Runner<'_>,
    leader: &Version,
    claims: &[Claim<'_, '_, '_>],
) -> Result<Vec<Option<Settlement>>, Halt> {
    let times = runner.sizes()?.replications;
    let company =
        |at: usize| (0..claims.len()).filter(move |it| *it != at && claims[*it].shares_a_failure(&claims[at]));
    let mut trials: Vec<(usize, bool, &Move)> = Vec::new();
    for (at, Claim { moved, .. }) in claims.iter().enumerate() {
        // A target that repeats itself would fail its control as before.
        let controls = if runner.table.is_steady() { 0 } else { times };
        // An edit in company may account for any one of the failures, so it meets them all.
        let is_shared = times > 1 && company(at).next().is_some();
        let alone = times.saturating_sub(1).max(if is_shared { moved.len() } else { 0 });
        trials.extend(moved.iter().cycle().take(controls).map(|it| (at, true, *it)));
        trials.extend(moved.iter().cycle().take(alone).map(|it| (at, false, *it)));
    }
    let jobs = trials.iter().map(|&(at, is_control, it)| {
        Job::new(if is_control { leader } else { claims[at].edit_set.version() }, it.failure.task.task())
    });
    let rollouts = runner.run_once(Step::Screen, &jobs.collect::<Vec<Job>>()).await?.unwrap_or_default();
    let (mut alone, mut control) = (vec![Vec::new(); claims.len()], vec![Vec::new(); claims.len()]);
    for ((at, is_control, it), rollout) in trials.into_iter().zip(rollouts) {
        let has_moved = Move::of(&runner.table, it.failure, &rollout).map(|it| f64::from(it.progress > 0.0));
        (if is_control { &mut control } else { &mut alone })[at].extend(has_moved);
    }
    let by_chance = |at: usize| mean(control[at].iter().copied()).unwrap_or(0.0);
    let holds = |at: usize| {
        let needed = if by_chance(at) > 0.0 { by_chance(at) + CLEAR_DIFFERENCE } else { 0.0 };
        mean(alone[at].iter().copied()).unwrap_or(1.0) > needed
    };
    let verdict = |at: usize| match () {
        // Taking text out needs no gain, since a tie goes to the shorter text.
        () if holds(at) || claims[at].edit_set.only_deletes() => None,
        () if by_chance(at) > 0.0 => Some(Settlement::new(Fate::SetAside, "its failures come and go without it too")),
        // Where no edit alone accounts for a failure that the leader keeps making, they work only together.
        () if company(at).next().is_some() && !company(at).any(holds) => None,
        () => {
            let fate = if alone[at].len() >= FEWEST_TO_REJECT { Fate::Rejected } else { Fate::SetAside };
            Some(Settlement::new(fate, "by itself it moved none of its failures"))
        }
    };
    Ok((0..claims.len()).map(verdict).collect())
}
