//! Two skills' scores on the same tasks.

use serde::{Deserialize, Serialize};

use super::{TIE, interval_of_mean, mean};

#[derive(Clone, Debug, Default)]
pub struct Paired {
    pairs: Vec<(f64, f64)>,
    /// For the baseline and for the candidate: all rollouts, and those that gave no score.
    pub(super) rollouts: [usize; 2],
    pub(super) unmeasured: [usize; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub tasks: usize,
    pub baseline: f64,
    pub candidate: f64,
    pub better: usize,
    pub worse: usize,
    /// 95% for the gain, from Student's t over tasks.
    pub interval: Option<[f64; 2]>,
    pub unmeasured: [usize; 2],
}

impl Paired {
    /// Adds one task's samples. A task counts only if both skills have a score on it.
    pub fn add(&mut self, baseline: &[Option<f64>], candidate: &[Option<f64>]) {
        for (side, samples) in [baseline, candidate].into_iter().enumerate() {
            self.rollouts[side] += samples.len();
            self.unmeasured[side] += samples.iter().filter(|score| score.is_none()).count();
        }
        let average = |samples: &[Option<f64>]| mean(samples.iter().flatten().copied());
        self.pairs.extend(average(baseline).zip(average(candidate)));
    }

    /// For scores that some rollouts lack for another reason than a failed call.
    pub fn with_failed_calls_of(self, whole: &Self) -> Self {
        Self { rollouts: whole.rollouts, unmeasured: whole.unmeasured, ..self }
    }

    /// The baseline's mean on each task.
    pub fn baseline(&self) -> impl Iterator<Item = f64> {
        self.pairs.iter().map(|pair| pair.0)
    }

    pub fn unmeasured(&self) -> [usize; 2] {
        self.unmeasured
    }

    pub fn differences(&self) -> Vec<f64> {
        self.pairs.iter().map(|(baseline, candidate)| candidate - baseline).collect()
    }

    pub fn rose(&self) -> bool {
        self.differences().iter().sum::<f64>() > TIE
    }

    pub fn fell(&self) -> bool {
        self.differences().iter().sum::<f64>() < -TIE
    }

    /// The sum of the differences in units of its spread under sign flips.
    pub fn z(&self) -> f64 {
        let differences = self.differences();
        let scale = differences.iter().map(|d| d * d).sum::<f64>().sqrt();
        if scale < TIE { 0.0 } else { differences.iter().sum::<f64>() / scale }
    }

    pub fn comparison(&self) -> Option<Comparison> {
        let differences = self.differences();
        let gain = mean(differences.iter().copied())?;
        let tasks = differences.len();
        let interval = interval_of_mean(&differences).unwrap_or_else(|| {
            // All tasks agree, and the share of others that might not is bounded by how many there were.
            let others = 1.0 - 0.025f64.powf(1.0 / tasks as f64);
            [gain - others * (1.0 + gain), gain + others * (1.0 - gain)]
        });
        let interval = Some(interval.map(|end| end.clamp(-1.0, 1.0)));
        Some(Comparison {
            tasks,
            baseline: mean(self.pairs.iter().map(|pair| pair.0))?,
            candidate: mean(self.pairs.iter().map(|pair| pair.1))?,
            better: differences.iter().filter(|d| **d > TIE).count(),
            worse: differences.iter().filter(|d| **d < -TIE).count(),
            interval,
            unmeasured: self.unmeasured,
        })
    }
}
