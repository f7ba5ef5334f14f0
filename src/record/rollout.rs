//! One rollout of a run, and the part of it that goes into git.

use serde::{Deserialize, Serialize};

use super::Step;
use crate::eval::{Outcome, Rollout};
use crate::model::{Image, Trace};
use crate::text::clip;

/// Characters that git keeps with `share_excerpts`. Every clone fetches the records, so they hold enough to see what went wrong, and no more.
const LONGEST_OUTPUT: usize = 16_000;
const LONGEST_PROMPT: usize = 2_000;
const LONGEST_EXCERPT: usize = 1_000;
const WITHHELD: &str = "[kept out of git]";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedRollout {
    pub number: usize,
    pub step: Step,
    pub task: String,
    pub prompt: String,
    /// Their paths are of this machine, so git never gets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The commit of the skill, or nothing for a rollout without one.
    pub skill: String,
    #[serde(flatten)]
    pub rollout: Rollout,
}

impl LoggedRollout {
    /// Without the steps, which hold whatever files the agent read, and with the ends of each long text.
    pub fn excerpt(&self) -> Self {
        let mut short = Self { images: Vec::new(), ..self.clone() };
        short.prompt = clip(&self.prompt, LONGEST_PROMPT);
        short.rollout.output = clip(&self.rollout.output, LONGEST_OUTPUT);
        short.rollout.trace = Trace { steps: Vec::new(), diff: clip(&self.rollout.trace.diff, LONGEST_EXCERPT) };
        if let Outcome::Scored(grade) = &mut short.rollout.outcome {
            grade.checks.iter_mut().for_each(|mark| mark.output = clip(&mark.output, LONGEST_EXCERPT));
        }
        short
    }

    pub fn is_withheld(&self) -> bool {
        self.prompt == WITHHELD
    }

    /// With its scores, and none of its text.
    pub fn withheld(&self) -> Self {
        let mut bare = Self { images: Vec::new(), ..self.clone() };
        bare.prompt = WITHHELD.into();
        bare.rollout = Rollout { output: WITHHELD.into(), tools: Vec::new(), trace: Trace::default(), ..bare.rollout };
        match &mut bare.rollout.outcome {
            Outcome::Scored(grade) => {
                grade.checks.iter_mut().for_each(|mark| (mark.broke, mark.output) = Default::default())
            }
            Outcome::Unmeasured(reason) => *reason = WITHHELD.into(),
        }
        bare
    }
}
