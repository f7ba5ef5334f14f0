//! Finding the version at which a skill got worse, when any one rollout may mislead.
//!
//! It keeps a probability for each version, and always measures the one that splits that in half.

use super::{Evaluator, Halt, Job, Metric, Sampling, Sequence, Survey};
use crate::skill::Document;
use crate::stats::{Comparison, SIGNIFICANT, mean, sign_flip};
use crate::tasks::Task;

const SURE: f64 = 0.99;
const BATCH: usize = 12;
/// More of one task on one version says little, and nothing if the model repeats itself.
const MOST_SAMPLES: usize = 3;
/// No rollout is taken as surer evidence than these rates make it.
const RATES: [f64; 2] = [0.88, 0.2];

pub struct Bisection {
    pub ends: Option<Comparison>,
    pub p_value: f64,
    /// The chance that each version after the first is the first bad one. Empty if the ends do not differ.
    pub chances: Vec<f64>,
    /// The tasks that did worse at the bad end.
    pub broken: Vec<String>,
}

impl Evaluator {
    /// `versions` run from the good one to the bad one.
    pub async fn bisect(&self, versions: &[Document], tasks: &[Task], sequence: Sequence) -> Result<Bisection, Halt> {
        let metric = sequence.metric;
        let last = versions.len() - 1;
        let survey = Survey::take_until_settled(
            self,
            [&versions[0], &versions[last]],
            tasks,
            Sequence { repeats: 1, ..sequence },
        )
        .await?;
        let paired = survey.paired();
        let p_value = sign_flip(&paired.differences().iter().map(|it| -it).collect::<Vec<f64>>());
        // Each task that tells the ends apart, and the score above which it is like the good one.
        let telling: Vec<(&Task, f64)> = Vec::from_iter(survey.rows.iter().filter_map(|(task, [good, bad])| {
            let good = good[0].score(metric)?;
            let bad = bad[0].score(metric)?;
            (good > bad).then_some((*task, (good + bad) / 2.0))
        }));
        let broken = telling.iter().map(|(task, _)| task.id.clone()).collect();
        let mut found = Bisection { ends: paired.comparison(), p_value, chances: Vec::new(), broken };
        if p_value <= SIGNIFICANT {
            found.chances = vec![1.0 / last as f64; last];
            match self.narrow(versions, &telling, metric, &mut found.chances).await {
                Ok(()) | Err(Halt::Cap(_)) => {}
                Err(halt) => return Err(halt),
            }
        }
        Ok(found)
    }

    async fn narrow(
        &self,
        versions: &[Document],
        telling: &[(&Task, f64)],
        metric: Metric,
        chances: &mut Vec<f64>,
    ) -> Result<(), Halt> {
        let look = async |skill: &Document, from: usize, count: usize, sampling| {
            let drawn: Vec<&(&Task, f64)> = telling.iter().cycle().skip(from).take(count).collect();
            let rollouts =
                self.run(&drawn.iter().map(|(task, _)| Job { skill, task, sampling }).collect::<Vec<Job>>()).await?;
            self.ensure_measured(&rollouts)?;
            Ok::<Vec<bool>, Halt>(
                rollouts.iter().zip(drawn).filter_map(|(it, (_, bar))| Some(it.score(metric)? > *bar)).collect(),
            )
        };
        // The tasks were picked for their luck too, so their true rates at the ends take fresh samples.
        let mut rates = RATES;
        for (rate, end) in rates.iter_mut().zip([0, chances.len()]).filter(|_| chances.len() > 1) {
            let fresh = look(&versions[end], 0, telling.len().min(4 * BATCH), Sampling::Fresh).await?;
            *rate = mean(fresh.into_iter().map(f64::from)).unwrap_or(*rate).clamp(RATES[1], RATES[0]);
        }
        if rates[0] <= rates[1] {
            chances.clear();
        }
        let mut taken = vec![0; versions.len()];
        while chances.iter().all(|chance| *chance < SURE) {
            let from_half = |at: &usize| (chances[..*at].iter().sum::<f64>() - 0.5).abs();
            let open =
                (1..chances.len()).filter(|at| taken[*at] < MOST_SAMPLES * telling.len() && from_half(at) < 0.499);
            let Some(at) = open.min_by(|a, b| from_half(a).total_cmp(&from_half(b))) else { break };
            let count = BATCH.min(telling.len());
            for is_like_good in look(&versions[at], taken[at], count, Sampling::Reusable).await? {
                for (before, chance) in chances.iter_mut().enumerate() {
                    let rate = rates[usize::from(before < at)];
                    *chance *= if is_like_good { rate } else { 1.0 - rate };
                }
            }
            taken[at] += count;
            let total: f64 = chances.iter().sum();
            chances.iter_mut().for_each(|chance| *chance /= total);
        }
        Ok(())
    }
}
