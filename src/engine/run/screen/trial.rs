//! A controlled trial: does one text move some failures more than another text does?

use std::rc::Rc;

use super::progress::progress;
use crate::engine::Version;
use crate::engine::runner::{Job, Runner};
use crate::engine::sizes::WAVE;
use crate::engine::task_stats::{Example, TaskStats};
use crate::eval::{Halt, Rollout, Sampling};
use crate::record::{Probes, Step};
use crate::stats::{Sides, Tally, Tristate, has_effect, mean};
use crate::tasks::Task;

/// An effect that so many probes leave in doubt is too small to be worth more.
const MOST_PROBES: usize = 8;
/// A look that brings no score must not be repeated for ever.
const MOST_LOOKS: usize = 6;
const SMALLEST_LOOK: usize = 2;

struct ProbedFailure<'a> {
    failure: Example<'a>,
    /// What it did under earlier skills, which serves as controls that cost nothing.
    earlier: Vec<Rc<Rollout>>,
    /// Probes that picked it from among others, and so prove nothing.
    locating: usize,
}

impl ProbedFailure<'_> {
    fn progress<'r>(&self, rollouts: impl IntoIterator<Item = &'r Rc<Rollout>>) -> Vec<f64> {
        rollouts.into_iter().filter_map(|rollout| progress(&self.failure.rollout, rollout)).collect()
    }
}

pub struct Trial<'a> {
    /// The text without the edit, and with it.
    sides: [Version; 2],
    subjects: Vec<ProbedFailure<'a>>,
    /// Whether it is known which of them the edit is for. If not, one rollout of each finds out.
    is_located: bool,
    looks: usize,
    pub finding: Tristate,
    /// The mean progress with the edit, and its rollouts.
    pub progress: f64,
    pub probes: Vec<Example<'a>>,
}

impl<'a> Trial<'a> {
    pub fn new(
        runner: &Runner,
        stats: &TaskStats,
        sides: [&Version; 2],
        failures: Vec<Example<'a>>,
        is_located: bool,
    ) -> Self {
        let subject = |failure: Example<'a>| {
            let own = runner.ledger.samples(sides[0], &failure.task);
            let history = stats.history(&failure.task).iter().filter(|it| !own.iter().any(|own| Rc::ptr_eq(own, it)));
            // Only the incumbent has a history.
            ProbedFailure { earlier: history.filter(|_| !own.is_empty()).cloned().collect(), locating: 0, failure }
        };
        let subjects = failures.into_iter().map(subject).collect();
        Self {
            sides: sides.map(Clone::clone),
            subjects,
            is_located,
            looks: 0,
            finding: Tristate::Unclear,
            progress: 0.0,
            probes: Vec::new(),
        }
    }

    /// Whether the edit has an effect, and was seen to fix this task.
    pub fn fixed(&self, task: &Task) -> bool {
        let is_fixed = |probe: &Example| probe.task.id == task.id && probe.rollout.passed() == Some(true);
        self.finding == Tristate::Yes && self.probes.iter().any(is_fixed)
    }

    fn probes_of<'r>(&self, runner: &'r Runner, subject: &ProbedFailure) -> &'r [Rc<Rollout>] {
        &runner.ledger.samples(&self.sides[1], &subject.failure.task)[subject.locating..]
    }

    /// Each failure's progress without the edit, and with it.
    fn results(&self, runner: &Runner) -> Vec<[Vec<f64>; 2]> {
        let probes = |subject: &ProbedFailure| subject.progress(self.probes_of(runner, subject));
        // A failure cannot complain of anything else than it does, so it is no control for partial progress.
        let is_partial = self.subjects.iter().flat_map(probes).any(|progress| progress > 0.0 && progress < 1.0);
        let results = |subject: &ProbedFailure| {
            let controls = subject.earlier.iter().chain(runner.ledger.samples(&self.sides[0], &subject.failure.task));
            let controls = controls.filter(|it| !is_partial || !Rc::ptr_eq(it, &subject.failure.rollout));
            [subject.progress(controls), probes(subject)]
        };
        self.subjects.iter().map(results).collect()
    }

    /// The rollouts that tell most: a control where probes have moved more often than the task has run without the
    /// edit, and otherwise a probe of the surest failure.
    fn next_look(&self, runner: &Runner, size: usize) -> Vec<Job<'a>> {
        let job = |side: usize, at: usize| Job {
            sampling: [Sampling::Fresh, Sampling::Reusable][side],
            ..Job::new(&self.sides[side], self.subjects[at].failure.task.task())
        };
        let is_new = |side: usize, at: usize| {
            runner.ledger.samples(&self.sides[side], &self.subjects[at].failure.task).is_empty()
        };
        let places = 0..self.subjects.len();
        if !self.is_located {
            return places
                .flat_map(|at| [(0, at), (1, at)])
                .filter(|&(side, at)| is_new(side, at))
                .map(|(side, at)| job(side, at))
                .collect();
        }
        let mut tallies = tallies(&self.results(runner), |progress| *progress > 0.0);
        let mut picks = Vec::new();
        while picks.len() < size {
            let can_run = |side: usize, at: usize| {
                !runner.ledger.is_steady() || (is_new(side, at) && !picks.contains(&(side, at)))
            };
            let needs_control =
                |at: &usize| tallies[*at].with.successes > tallies[*at].without.total() && can_run(0, *at);
            let doubt = |at: &usize| {
                let Sides { without, with } = tallies[*at];
                Tally { successes: without.successes + with.total(), ..without }.rate()
            };
            let surest = places.clone().filter(|at| can_run(1, *at)).min_by(|a, b| doubt(a).total_cmp(&doubt(b)));
            // Planned as if the edit works, since one that does not is soon found out.
            if let Some(at) = places.clone().find(needs_control) {
                tallies[at].without.failures += 1;
                picks.push((0, at));
            } else if let Some(at) = surest {
                tallies[at].with.successes += 1;
                picks.push((1, at));
            } else {
                break;
            }
        }
        picks.into_iter().map(|(side, at)| job(side, at)).collect()
    }

    fn note_probes(&mut self, runner: &Runner) {
        let probes = self.subjects.iter().flat_map(|subject| {
            let scored = self.probes_of(runner, subject).iter().filter(|it| it.grade().is_some());
            scored.map(|rollout| Example { task: subject.failure.task, rollout: rollout.clone() })
        });
        self.probes = probes.collect();
    }

    fn locate(&mut self, runner: &Runner) {
        self.note_probes(runner);
        let mut results = self.results(runner).into_iter();
        self.subjects
            .retain(|_| results.next().is_some_and(|[without, with]| with.last() > without.last().or(Some(&0.0))));
        for subject in self.subjects.iter_mut().filter(|_| !runner.ledger.is_steady()) {
            subject.locating = runner.ledger.samples(&self.sides[1], &subject.failure.task).len();
        }
        self.is_located = true;
        if self.subjects.is_empty() {
            self.finding = Tristate::No;
        }
    }

    fn weigh(&mut self, runner: &Runner, floor: f64) {
        self.note_probes(runner);
        self.looks += 1;
        let results = self.results(runner);
        let [without, with] =
            [0, 1].map(|side| mean(results.iter().flat_map(|it| it[side].iter().copied())).unwrap_or_default());
        let is_last =
            self.probes.len() >= MOST_PROBES || self.looks == MOST_LOOKS || self.next_look(runner, 1).is_empty();
        // Where a complaint changes by itself, only a pass says anything.
        let findings = [|progress: &f64| *progress > 0.0, |progress: &f64| *progress >= 1.0]
            .map(|is_success| has_effect(&tallies(&results, is_success), is_last, runner.ledger.is_steady()));
        self.progress = with;
        self.finding = if findings.contains(&Tristate::Yes) && with - without >= floor * (1.0 - without) {
            Tristate::Yes
        } else if is_last || findings == [Tristate::No; 2] {
            Tristate::No
        } else {
            Tristate::Unclear
        };
    }
}

fn tallies(results: &[[Vec<f64>; 2]], is_success: fn(&f64) -> bool) -> Vec<Sides> {
    let tally = |side: &[f64]| side.iter().map(is_success).collect();
    results.iter().map(|[without, with]| Sides { without: tally(without), with: tally(with) }).collect()
}

pub fn tally(probes: &[Example]) -> Probes {
    Probes { fixed: probes.iter().filter(|it| it.rollout.passed() == Some(true)).count(), of: probes.len() }
}

/// Advances all together, so that `--jobs` stay busy. One that would spend the last `spare` rollouts stays unclear.
pub async fn run_trials(
    runner: &mut Runner<'_>,
    trials: &mut [Trial<'_>],
    floor: f64,
    spare: usize,
) -> Result<(), Halt> {
    loop {
        let room = runner.room()?.saturating_sub(spare);
        let open: Vec<&mut Trial> = trials.iter_mut().filter(|trial| trial.finding == Tristate::Unclear).collect();
        let mut jobs = Vec::<Job>::new();
        let mut due = Vec::new();
        let count = open.len();
        for (at, trial) in open.into_iter().enumerate() {
            let mut look = trial.next_look(runner, (WAVE.saturating_sub(jobs.len()) / (count - at)).max(SMALLEST_LOOK));
            // Trials share their controls.
            look.retain(|job| {
                !jobs.iter().any(|it| it.task.id == job.task.id && it.version.document == job.version.document)
            });
            if jobs.len() + look.len() <= room {
                jobs.extend(look);
                due.push(trial);
            }
        }
        if due.is_empty() || !runner.run_if_room(Step::Screen, jobs).await? {
            return Ok(());
        }
        for trial in due {
            if trial.is_located { trial.weigh(runner, floor) } else { trial.locate(runner) }
        }
    }
}
