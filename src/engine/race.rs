//! Race: the leader and its challengers do the same tasks, a wave at a time, as in SMAC and irace.
//!
//! After each wave the table ranks them. The better half stays, as far as it is close to the first. With the leader and
//! three texts, in waves of eight:
//!
//! ```text
//! tasks   leader   a    b    c
//!     8      4     6    2    6     The better two stay.
//!    16           11        11     They are close, so they go on.
//!    24           15        18     c takes the lead.
//! ```

use super::objective::{Objective, z_score};
use super::runner::Runner;
use super::table::Table;
use super::version::Version;
use crate::eval::Halt;
use crate::record::Step;
use crate::tasks::Task;

/// In standard errors. With a smaller lead, the wrong version is ahead more than three times in ten.
const CLOSE: f64 = 0.5;
/// Samples of one task. A small suite is raced over again if its target varies.
const MOST_PASSES: usize = 3;

pub struct Entrant {
    pub version: Version,
    /// In tasks.
    pub head_start: f64,
}

pub struct Race<'r> {
    pub objective: Objective,
    /// In the order in which they are run.
    pub tasks: &'r [&'r Task],
    /// The lead that a challenger needs over the leader.
    pub bar: f64,
    /// Whether everyone does all the tasks, in one wave.
    pub is_exhaustive: bool,
    /// Whether a challenger that ties can win, by being shorter.
    pub allows_tie: bool,
}

pub struct Finish<'r> {
    /// The winner's index among the challengers, which do not include the leader. None if the leader won.
    pub winner: Option<usize>,
    /// The tasks that were run. There are none if the cap left no room.
    pub tasks: &'r [&'r Task],
}

impl<'r> Race<'r> {
    /// The first entrant is the leader.
    pub async fn run(&self, runner: &mut Runner<'_>, entrants: &[Entrant]) -> Result<Finish<'r>, Halt> {
        let sizes = runner.sizes()?;
        let wave = if self.is_exhaustive { self.tasks.len().max(1) } else { sizes.wave };
        let passes = if self.is_exhaustive || runner.table.is_steady() { 1 } else { MOST_PASSES };
        let turns: Vec<(&Task, usize)> =
            (1..=passes).flat_map(|pass| self.tasks.iter().map(move |task| (*task, pass))).collect();
        let first_wave = &self.tasks[..wave.min(self.tasks.len())];
        if self.wins_unopposed(runner, entrants, first_wave).await? {
            return Ok(Finish { winner: Some(0), tasks: first_wave });
        }
        let mut running: Vec<usize> = (0..entrants.len()).collect();
        let mut done = 0;
        while running.len() > 1 && done < turns.len() {
            let end = turns.len().min(done + wave);
            let versions: Vec<&Version> = running.iter().map(|at| &entrants[*at].version).collect();
            if !runner.run_if_room(Step::Race, runner.missing_turns(&versions, &turns[done..end])).await? {
                // With no room for all, the last in the ranking makes way. At first that is the optimizer's last choice.
                running.truncate(if running.len() > 2 { running.len() - 1 } else { 1 });
                continue;
            }
            done = end;
            let tasks = &self.tasks[..done.min(self.tasks.len())];
            runner.ensure_measured(&entrants[0].version, tasks)?;
            running = self.survivors(&runner.table, entrants, running, tasks, done < sizes.longest_race);
        }
        Ok(Finish { winner: running[0].checked_sub(1), tasks: &self.tasks[..done.min(self.tasks.len())] })
    }

    /// A lone challenger with a head start goes first. If it would be ahead even of a leader that passed the whole wave,
    /// the leader need not run.
    async fn wins_unopposed(
        &self,
        runner: &mut Runner<'_>,
        entrants: &[Entrant],
        wave: &[&Task],
    ) -> Result<bool, Halt> {
        let [_, Entrant { version, head_start }] = entrants else { return Ok(false) };
        if *head_start == 0.0 || !runner.fill(Step::Race, &[version], wave, runner.repeats).await? {
            return Ok(false);
        }
        let scores = runner.table.means(version, wave.iter().copied());
        Ok(scores.len() == wave.len() && wave.len() as f64 - scores.iter().sum::<f64>() < *head_start)
    }

    /// Those that stay in the race, the best first.
    fn survivors(
        &self,
        table: &Table,
        entrants: &[Entrant],
        mut running: Vec<usize>,
        tasks: &[&Task],
        may_go_on: bool,
    ) -> Vec<usize> {
        let sides = |one: usize, other: usize| [&entrants[one].version, &entrants[other].version];
        // How far `other` is ahead of `one`, beyond what it needs.
        let margin = |one: usize, other: usize| {
            let gains = self.objective.gains(table, sides(one, other), tasks);
            let bar = self.bar * (f64::from(one == 0) - f64::from(other == 0));
            z_score(&gains, entrants[other].head_start - entrants[one].head_start) - bar
        };
        let breaks_calls = |at: usize| {
            let paired = table.paired(sides(0, at), self.tasks);
            paired.fails_more_calls() || tasks.iter().all(|task| table.latest(&entrants[at].version, task).is_none())
        };
        running.retain(|at| *at == 0 || !breaks_calls(*at));
        let beats = |one: usize, other: usize| {
            let length =
                |at: usize| if at == 0 && !self.allows_tie { 0 } else { entrants[at].version.document.text().len() };
            let margin = margin(other, one);
            margin > 0.0 || (margin == 0.0 && (length(one), one) < (length(other), other))
        };
        let rivals = running.clone();
        running.sort_by_cached_key(|at| rivals.iter().filter(|other| beats(**other, *at)).count());
        let Some(&first) = running.first() else { return vec![0] };
        // Failed calls are not in the scores, so a few of them keep the race open until they are explained.
        let is_suspect = table.paired(sides(0, first), self.tasks).may_fail_more_calls();
        running.retain(|at| margin(*at, first) < CLOSE || *at == first || (*at == 0 && is_suspect));
        running.truncate(if rivals.len() > 2 || may_go_on { (rivals.len() / 2).max(2) } else { 1 });
        running
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Script, tasks, version};

    /// The winner among some texts, of which the first leads, and the calls that it took.
    async fn race(script: Script, texts: &[&str], head_start: f64) -> (Option<usize>, usize) {
        let tasks = tasks(64);
        let tasks = Vec::from_iter(&tasks);
        let entrant =
            |(at, text): (usize, &&str)| Entrant { version: version(text), head_start: head_start * at as f64 };
        let entrants: Vec<Entrant> = texts.iter().enumerate().map(entrant).collect();
        let race =
            Race { objective: Objective::Score, tasks: &tasks, bar: 0.0, is_exhaustive: false, allows_tie: true };
        (race.run(&mut script.runner(), &entrants).await.unwrap().winner, script.calls())
    }

    fn out_of_eight() -> Script {
        Script::passing(|text, task| task % 8 < text.trim().parse().unwrap())
    }

    #[tokio::test]
    async fn the_best_of_several_wins_and_a_hopeless_one_costs_a_wave() {
        assert_eq!(race(out_of_eight(), &["2", "5", "0", "6"], 0.0).await, (Some(2), 4 * 8));
        assert_eq!(race(out_of_eight(), &["6", "5"], 0.0).await, (None, 2 * 8));
    }

    #[tokio::test]
    async fn a_tie_goes_to_the_shorter_text_after_the_longest_race() {
        assert_eq!(race(out_of_eight(), &["5  ", "5 "], 0.0).await, (Some(0), 2 * 32));
        assert_eq!(race(out_of_eight(), &["5 ", "5  "], 0.0).await.0, None);
    }

    #[tokio::test]
    async fn a_head_start_wins_a_tie_and_does_not_cover_real_harm() {
        assert_eq!(race(out_of_eight(), &["5", "5 "], 2.0).await, (Some(0), 2 * 8));
        assert_eq!(race(out_of_eight(), &["7", "7 "], 2.0).await, (Some(0), 8));
        assert_eq!(race(out_of_eight(), &["7", "2"], 2.0).await.0, None);
    }
}
