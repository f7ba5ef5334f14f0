//! Whether a cut does harm. A mean would hide a rule that few tasks need, so each task that needs the skill is watched.

use std::rc::Rc;

use super::super::confirm::Confirmed;
use super::super::measure::Want;
use super::super::vocabulary::{Words, content_words};
use super::super::{Engine, Evidence, Step, Version};
use crate::eval::stats::{Paired, mean, separation, sign_flip};
use crate::eval::{Cap, Halt, Sampling};
use crate::tasks::{Split, Task};

const WAVE: usize = 16;
const MOST_WATCHED: usize = 200;
/// A task is broken if it does worse so many times in a row without the text, and mostly does well with it.
const IN_A_ROW: usize = 4;
const DROP: f64 = 0.15;
/// The samples that pick the shaky tasks, those that compare them, and the standard errors that keep a line.
const SIFTING: usize = 3;
const CLOSER_LOOK: usize = 6;
const CLEAR: f64 = 1.3;
/// The repeats of each look at the sealed tasks, and its share of the threshold.
const LOOKS: [(usize, f64); 2] = [(4, 0.2), (20, 0.8)];

/// A task that needs the skill, and its score with it.
pub type Witness<'a> = (&'a Task, f64);

impl<'a> Engine<'a> {
    /// The `nth` sample of each task. A target that repeats itself gets blank lines, so that it answers afresh.
    async fn sample(
        &mut self,
        step: Step,
        version: &Version,
        tasks: &[&'a Task],
        nth: usize,
    ) -> Result<Vec<Option<f64>>, Halt> {
        let is_padded = self.ledger.is_steady() && version.document.shape().is_whole();
        let padded = version
            .document
            .with_text(version.document.text().to_owned() + &"\n".repeat(if is_padded { nth } else { 0 }));
        let (version, nth) =
            (Version { document: Rc::new(padded), ..version.clone() }, if is_padded { 0 } else { nth });
        let wants: Vec<Want> = self.lacking(
            &[&version],
            tasks,
            nth + 1,
            if step == Step::Confirm { Sampling::Fresh } else { Sampling::Reusable },
        );
        self.buy(step, &wants).await?.ok_or(Halt::Cap(self.allowance.cap))?;
        Ok(tasks.iter().map(|task| self.ledger.scores(&version, task, self.policy.metric)[nth]).collect())
    }

    /// The tasks that do better with the skill than with none, and those that must pass. Returns how many were tried too.
    pub(super) async fn find_witnesses(&mut self) -> Result<(Vec<Witness<'a>>, usize), Halt> {
        let mut tasks: Vec<&Task> =
            self.val.iter().copied().chain(self.train_order.iter().map(|&at| &self.train[at])).collect();
        tasks.sort_by_key(|task| !task.must_pass);
        tasks.truncate(MOST_WATCHED.min(self.room(Step::Gate)? / 6).max(1));
        let whole = self.incumbent.clone();
        let none = Version { commit: String::new(), document: Rc::new(whole.document.blank()) };
        let with = self.sample(Step::Gate, &whole, &tasks, 0).await?;
        self.insist_on(&whole, &tasks)?;
        // A second sample shows whether the target repeats itself.
        self.sample(Step::Gate, &whole, &tasks[..tasks.len().min(WAVE)], 1).await?;
        let without = self.sample(Step::Gate, &none, &tasks, 0).await?;
        let needs_it = |(task, (with, without)): (&&'a Task, (Option<f64>, Option<f64>))| {
            with.filter(|with| (task.must_pass && *with > 0.0) || without.is_none_or(|it| it + DROP < *with))
                .map(|with| (*task, with))
        };
        Ok((tasks.iter().zip(with.into_iter().zip(without)).filter_map(needs_it).collect(), tasks.len()))
    }

    /// The tasks that a candidate breaks. The likeliest go first, and it ends at the first wave with any, once those are done.
    pub(super) async fn broken_by(&mut self, candidate: &Version, cues: &Words) -> Result<Vec<&'a Task>, Halt> {
        let mut watched = self.shrinking.witnesses.clone();
        let is_cued = |task: &Task| task.must_pass || !content_words(&task.prompt).is_disjoint(cues);
        watched.sort_by_cached_key(|(task, _)| (!is_cued(task), !self.shrinking.victims.contains(&task.id)));
        let (incumbent, mut broken) = (self.incumbent.clone(), Vec::new());
        for wave in watched.chunks(WAVE) {
            if !broken.is_empty() && !is_cued(wave[0].0) {
                break;
            }
            let mut suspects = wave.to_vec();
            for nth in 0..IN_A_ROW {
                let mut scores = self.sample(Step::Gate, candidate, &tasks(&suspects), nth).await?.into_iter();
                suspects.retain(|(_, usual)| scores.next().flatten().is_none_or(|score| score + DROP < *usual));
            }
            let mut holds = vec![0; suspects.len()];
            for nth in 1..IN_A_ROW {
                for (at, score) in
                    self.sample(Step::Gate, &incumbent, &tasks(&suspects), nth).await?.into_iter().enumerate()
                {
                    holds[at] += usize::from(score.is_none_or(|score| score + DROP >= suspects[at].1));
                }
            }
            broken.extend(
                suspects.iter().zip(holds).filter(|(_, holds)| 2 * holds >= IN_A_ROW).map(|((task, _), _)| *task),
            );
        }
        self.shrinking.victims.extend(broken.iter().map(|task| task.id.clone()));
        Ok(broken)
    }

    /// A rule for a few tasks may only make them surer, and break none outright. So those that it names get a closer look.
    pub(super) async fn weakened_by(&mut self, candidate: &Version, cues: &Words) -> Result<usize, Halt> {
        let all = self.val.iter().copied().chain(self.train);
        let named: Vec<&Task> = all.filter(|task| !content_words(&task.prompt).is_disjoint(cues)).collect();
        let (incumbent, mut has_failed) = (self.incumbent.clone(), vec![false; named.len()]);
        for nth in (0..SIFTING).filter(|_| named.len() <= WAVE) {
            for (at, score) in self.sample(Step::Gate, candidate, &named, nth).await?.into_iter().enumerate() {
                has_failed[at] |= score.is_none_or(|score| score + DROP < 1.0);
            }
        }
        // They were picked for failing, so only later samples count.
        let suspects: Vec<&Task> =
            named.into_iter().zip(has_failed).filter_map(|(task, is)| is.then_some(task)).collect();
        let mut scores = vec![[Vec::new(), Vec::new()]; suspects.len()];
        for nth in SIFTING..SIFTING + CLOSER_LOOK {
            for (side, version) in [candidate, &incumbent].into_iter().enumerate() {
                let row = self.sample(Step::Gate, version, &suspects, nth).await?;
                scores.iter_mut().zip(row).for_each(|(own, score)| own[side].extend(score));
            }
        }
        let [without, with] = [0, 1].map(|side| scores.iter().flat_map(|own| own[side].clone()).collect::<Vec<f64>>());
        let fallen = scores.iter().filter(|[without, with]| separation(without, with) > 0.0);
        Ok(if separation(&without, &with) >= CLEAR { fallen.count() } else { 0 })
    }

    /// Shows on the sealed tasks that the result is within the margin of `best`.
    pub(in super::super) async fn confirm_no_worse(&mut self, best: &Version) -> Result<Confirmed, Halt> {
        let (margin, result) = (self.policy.margin, self.incumbent.clone());
        let (mut sealed, threshold) = self.confirmation.unseal();
        sealed.truncate(MOST_WATCHED.min(self.room(Step::Confirm)? / 2));
        let most = self.room(Step::Confirm)? / 2 / sealed.len().max(1);
        let mut scores = vec![[Vec::new(), Vec::new()]; sealed.len()];
        let mut confirmed = Confirmed { evidence: None, doubt: Some("no sealed task could be run".into()) };
        let needed = self.confirmation.needed_for(margin);
        for (repeats, share) in LOOKS.into_iter().filter(|_| !sealed.is_empty()) {
            let repeats = if sealed.len() < needed { 1 } else { repeats.min(most) };
            for nth in scores[0][0].len()..repeats {
                for (side, version) in [best, &result].into_iter().enumerate() {
                    match self.sample(Step::Confirm, version, &sealed, nth).await {
                        Ok(row) => scores.iter_mut().zip(row).for_each(|(own, score)| own[side].push(score)),
                        Err(Halt::Cap(cap)) => return Ok(Confirmed { doubt: Some(out_of_room(cap)), ..confirmed }),
                        Err(halt) => return Err(halt),
                    }
                }
            }
            let mut paired = Paired::default();
            scores.iter().for_each(|[before, after]| paired.add(before, after));
            let p_value = sign_flip(&paired.differences().iter().map(|it| it + margin).collect::<Vec<f64>>());
            let fell = |[before, after]: &[Vec<Option<f64>>; 2]| {
                let [before, after] =
                    [before, after].map(|side| mean(side.iter().map(|it| it.unwrap_or(0.0))).unwrap_or(0.0));
                after + 0.5 <= before
            };
            let (points, threshold) = (100.0 * margin, threshold * share);
            let doubt = match sealed.iter().zip(&scores).find(|(task, scores)| task.must_pass && fell(scores)) {
                Some((task, _)) => Some(format!("it breaks the must_pass task \"{}\"", task.id)),
                None if paired.candidate_breaks_more() => Some("more rollouts gave no score with it".into()),
                None if sealed.len() < needed => Some(format!(
                    "it takes {needed} sealed tasks to rule out a loss of {points:.0} points, and there are {}; add tasks, or widen --margin",
                    sealed.len()
                )),
                None => (p_value > threshold)
                    .then(|| format!("a loss of {points:.0} points is not ruled out; more calls may do that")),
            };
            let (p_value, threshold) = (Some(p_value), Some(threshold));
            let evidence = |comparison| Evidence {
                split: Split::Test,
                comparison,
                p_value,
                threshold,
                repeats,
                spread: None,
                is_by_duel: false,
                margin: Some(margin),
            };
            confirmed = Confirmed { evidence: paired.comparison().map(evidence), doubt };
            if confirmed.doubt.is_none() {
                break;
            }
        }
        Ok(confirmed)
    }
}

fn tasks<'a>(witnesses: &[Witness<'a>]) -> Vec<&'a Task> {
    witnesses.iter().map(|(task, _)| *task).collect()
}

fn out_of_room(cap: Cap) -> String {
    format!("{} was reached during the confirmation", cap.flag())
}
