//! First an exam, then a lesson: how a suite that is too small to split both teaches and confirms.
//!
//! Tasks come a few at a time. Each first examines the skill learned so far against `best`, and only then may the
//! optimizer read it. So nearly every task serves twice, and none judges an edit that was written from it.

mod examiners;
#[cfg(test)]
mod tests;

use super::confirm::{Confirmed, Sealed, veto};
use super::lineage::Lineage;
use super::runner::Runner;
use super::sizes::WAVE;
use super::task_stats::{Phase, TaskStats};
use super::{Method, SMALLEST_ROUND, Version};
use crate::eval::Halt;
use crate::record::{ExamPlan, Policy, Step, Stop};
use crate::tasks::Task;
use examiners::Examiners;

/// Tasks that join for one lesson. Larger batches leave later exams with less to show, and smaller ones cost requests.
pub const BATCH: usize = 3;
/// Rounds in a row that may keep nothing before a lesson makes way for the next.
const PATIENCE: usize = 2;

/// A method that can learn from a growing set of tasks.
pub trait Learner<'a>: Method {
    /// Whether the last tasks must have a round too, where `--rounds` is short. Otherwise they only examine.
    const READS_ALL: bool = false;
    const MOST_REPEATS: usize = 20;

    fn stats(&mut self) -> &mut TaskStats<'a>;

    /// New tasks have joined, so it is no longer stuck.
    fn begin_lesson(&mut self);

    /// Runs the tasks that are due, and says whether there is anything to learn from.
    async fn has_work(&mut self, runner: &mut Runner<'_>, lineage: &Lineage<'_>) -> Result<bool, Halt>;
}

pub struct Exam<'a, L> {
    learner: L,
    examiners: Examiners<'a>,
    best: Version,
    last_round: Option<usize>,
    lesson: Option<LearningPhase>,
}

struct LearningPhase {
    /// The room that it must leave for the lessons after it.
    leaves: usize,
    idle: usize,
}

impl<'a, L: Learner<'a>> Exam<'a, L> {
    pub fn new(mut learner: L, plan: &ExamPlan, policy: &Policy, best: Version) -> Self {
        let unread = learner.stats().withhold(&plan.unread);
        let examiners = Examiners::new(unread, plan.scorecard.clone(), policy.repeats..=L::MOST_REPEATS);
        Self { learner, examiners, best, last_round: policy.rounds, lesson: None }
    }

    /// How many batches the unread tasks should come in, given the rounds and the room that are left.
    fn batches(&self, runner: &Runner) -> Result<usize, Halt> {
        let rounds = self.last_round.map_or(usize::MAX, |last| (last + 1).saturating_sub(runner.round));
        let lessons = rounds.min(runner.room()? / (SMALLEST_ROUND + BATCH)).max(1);
        Ok(self.examiners.unread().div_ceil(BATCH).min(lessons + usize::from(!L::READS_ALL)).max(1))
    }

    /// Lets tasks examine and join until there is something to learn from, or none is left.
    async fn begin_lesson(&mut self, runner: &mut Runner<'_>, lineage: &Lineage<'_>) -> Result<LearningPhase, Halt> {
        loop {
            let batches = self.batches(runner)?;
            let size = self.examiners.unread().div_ceil(batches);
            let read = self.read();
            let joining = self.examiners.examine(runner, [&self.best, &lineage.incumbent], size).await?;
            let stats = self.learner.stats();
            stats.release(joining);
            if self.examiners.unread() == 0 {
                stats.stage = Phase::LastLesson;
            }
            runner.reserve = self.reserve(runner, &Sealed::none(), runner.allowance()?.total);
            self.learner.begin_lesson();
            let has_work = self.learner.has_work(runner, lineage).await?;
            // The first few tasks are too few to tell a broken set-up from bad luck.
            if read.len() < 2 * WAVE && (self.read().len() >= 2 * WAVE || self.examiners.unread() == 0) {
                runner.ensure_measured(&lineage.incumbent, &self.read())?;
            }
            if has_work || self.examiners.unread() == 0 {
                return Ok(LearningPhase { leaves: runner.room()? * (batches - 1) / batches, idle: 0 });
            }
        }
    }

    fn read(&mut self) -> Vec<&'a Task> {
        self.learner.stats().all().collect()
    }

    /// The exam vouches for a line of versions. This shows that its last one has not thrown the gain away.
    async fn doubt_about_the_last(
        &mut self,
        runner: &mut Runner<'_>,
        sides: [&Version; 2],
    ) -> Result<Option<String>, Halt> {
        let mut tasks = self.read();
        for at in 0..tasks.len() {
            if runner.missing(&sides, &tasks[..=at], 1).len() > runner.room()? {
                tasks.truncate(at);
                break;
            }
        }
        runner.fill(Step::Gate, &sides, &tasks, 1).await?;
        let read = self.read();
        let paired = runner.ledger.paired(sides, &read, runner.metric);
        if paired.fails_more_calls() || !paired.rose() {
            return Ok(Some("earlier versions passed the exam, but the last was not seen to beat best".into()));
        }
        veto(runner, Step::Gate, sides, &read).await
    }
}

impl<'a, L: Learner<'a>> Method for Exam<'a, L> {
    fn reserve(&self, runner: &Runner, sealed: &Sealed, total: usize) -> usize {
        self.learner.reserve(runner, sealed, total) + self.examiners.reserve(runner, total)
    }

    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt> {
        let going_on = match self.lesson.take() {
            Some(lesson) if self.examiners.unread() == 0 || self.learner.has_work(runner, lineage).await? => {
                Some(lesson)
            }
            _ => None,
        };
        let mut lesson = match going_on {
            Some(lesson) => lesson,
            None => self.begin_lesson(runner, lineage).await?,
        };
        let kept = lineage.kept.len();
        let stop = self.learner.round(runner, lineage).await?;
        lesson.idle = if lineage.kept.len() > kept { 0 } else { lesson.idle + 1 };
        if self.examiners.unread() == 0 || stop == Some(Stop::FlatSignal) {
            self.lesson = Some(lesson);
            return Ok(stop);
        }
        let rounds_left = self.last_round.map_or(usize::MAX, |last| last.saturating_sub(runner.round));
        let is_over = stop.is_some()
            || lesson.idle >= PATIENCE
            || runner.room()? < lesson.leaves + SMALLEST_ROUND
            || rounds_left <= self.examiners.unread().div_ceil(BATCH);
        self.lesson = (!is_over).then_some(lesson);
        Ok(None)
    }

    async fn finish(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<(), Halt> {
        self.learner.finish(runner, lineage).await
    }

    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        _: Sealed<'_>,
        sides: [&Version; 2],
    ) -> Result<Confirmed, Halt> {
        while self.examiners.unread() > 0 {
            let joining = self.examiners.examine(runner, sides, WAVE / 2).await?;
            self.learner.stats().release(joining);
        }
        let read = self.read();
        runner.ensure_measured(sides[0], &read)?;
        let mut confirmed = self.examiners.verdict();
        if confirmed.doubt.is_none() {
            confirmed.doubt = self.doubt_about_the_last(runner, sides).await?;
        }
        Ok(confirmed)
    }
}
