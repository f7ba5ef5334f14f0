//! How far a judge can be believed: against itself, against order and length, and against a person's labels.

use serde::Serialize;

use super::judge::is_pass;
use super::{Evaluator, Halt, Role, Sampling};
use crate::stats::{kappa, mean, sign_flip};
use crate::tasks::{Rubric, Task};

/// Says nothing, so a score that rises with it rewards length.
const PADDING: &str = "To sum up, the above is the reply to what was asked. It was written with the request in mind, \
    and it sets out the points that are made in it in the order in which they appear.";
const BIAS_THRESHOLD: f64 = 0.05;

/// An output to judge, and whether a person passes it.
pub struct Specimen {
    pub task: Task,
    pub output: String,
    pub label: Option<bool>,
}

struct JudgedOutput {
    is_unanimous: bool,
    passed: bool,
    deviation: f64,
    score: f64,
    padded: f64,
    /// Whether the padded reply won, when it came second and when it came first.
    longer_wins: [bool; 2],
    label: Option<bool>,
}

#[derive(Serialize)]
pub struct Calibration {
    pub outputs: usize,
    pub unmeasured: usize,
    /// The share of outputs that every sample passed, or every sample failed.
    pub self_agreement: f64,
    pub deviation: f64,
    /// The share of pairs with one winner in both orders, and of choices that went to the first reply.
    pub swap_consistency: f64,
    pub first_preferred: f64,
    /// What padding adds to a score, and the share of choices that went to the padded reply.
    pub length_gain: f64,
    pub longer_preferred: f64,
    pub labels: usize,
    pub label_agreement: Option<f64>,
    /// Cohen's. None if all labels and verdicts are alike, where agreement could not be more than chance.
    pub kappa: Option<f64>,
    pub favours_a_place: bool,
    pub favours_length: bool,
}

impl Evaluator {
    pub async fn calibrate(&self, specimens: &[Specimen]) -> Result<Calibration, Halt> {
        let read = async |specimen: &Specimen| {
            let task = &specimen.task;
            let output = &specimen.output;
            let rubric = task.rubric.as_ref().expect("a specimen has a rubric");
            let longer = format!("{output}{}", format!("\n\n{PADDING}").repeat(1 + output.len() / PADDING.len() / 2));
            let plain = self.judge(task, rubric, output, Sampling::Fresh).await?;
            let padded = self.judge(task, rubric, &longer, Sampling::Fresh).await?;
            let duel = self.duel(&brief(rubric), &task.prompt, [output, &longer], "").await?;
            Ok(plain.and_then(|plain| {
                let padded = padded?.score;
                let longer_wins = duel?.0.map(|choice| choice.winner == 1);
                let deviation = plain.deviation.unwrap_or_default();
                let label = specimen.label;
                let is_unanimous = plain.samples.iter().all(|it| is_pass(task, *it) == is_pass(task, plain.samples[0]));
                Ok(JudgedOutput {
                    is_unanimous,
                    passed: plain.passed,
                    deviation,
                    score: plain.score,
                    padded,
                    longer_wins,
                    label,
                })
            }))
        };
        let results: Vec<Result<JudgedOutput, String>> = self.together(specimens.iter().map(read)).await?;
        let readings: Vec<&JudgedOutput> = results.iter().flatten().collect();
        if let Some(Err(reason)) = results.iter().find(|it| it.is_err()).filter(|_| 2 * readings.len() < results.len())
        {
            return Err(self.caller.give_up(Role::Judge, reason, "use a judge that can write JSON").into());
        }
        let average =
            |field: &dyn Fn(&JudgedOutput) -> f64| mean(readings.iter().map(|it| field(it))).unwrap_or_default();
        let is_chance = |field: &dyn Fn(&JudgedOutput) -> f64| {
            sign_flip(&readings.iter().map(|it| field(it)).collect::<Vec<f64>>()) > BIAS_THRESHOLD
        };
        let to_first = |it: &JudgedOutput| f64::from(it.longer_wins[1]) - f64::from(it.longer_wins[0]);
        let to_longer = |it: &JudgedOutput| it.longer_wins.map(f64::from).iter().sum::<f64>() - 1.0;
        let labelled: Vec<[bool; 2]> = readings.iter().filter_map(|it| Some([it.label?, it.passed])).collect();
        Ok(Calibration {
            outputs: readings.len(),
            unmeasured: results.len() - readings.len(),
            self_agreement: average(&|it| f64::from(it.is_unanimous)),
            deviation: average(&|it| it.deviation),
            swap_consistency: average(&|it| f64::from(it.longer_wins[0] == it.longer_wins[1])),
            first_preferred: (1.0 + average(&to_first)) / 2.0,
            length_gain: average(&|it| it.padded - it.score),
            longer_preferred: (1.0 + average(&to_longer)) / 2.0,
            labels: labelled.len(),
            label_agreement: mean(labelled.iter().map(|[label, verdict]| f64::from(label == verdict))),
            kappa: kappa(&labelled),
            favours_a_place: !is_chance(&to_first) || !is_chance(&|it| -to_first(it)),
            favours_length: !is_chance(&to_longer) || !is_chance(&|it| it.padded - it.score),
        })
    }
}

fn brief(rubric: &Rubric) -> String {
    rubric.criteria().iter().map(|(text, _)| format!("- {text}\n")).collect()
}
