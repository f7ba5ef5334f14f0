//! Where candidates come from.

mod cuts;
mod offer;
mod reflection;

use std::ops::ControlFlow;

pub use cuts::Cuts;
pub use offer::Offer;
pub use reflection::Reflection;

use super::candidate::{Draft, Dropped, Rewrite};
use super::contest::Outcome;
use super::lineage::Lineage;
use super::runner::Runner;
use super::tasks::OpenTasks;
use crate::eval::Halt;
use crate::record::{self, Rewording, Stop};
use crate::skill::{Edit, Op};

pub enum CandidateSource<'a> {
    /// The optimizer, from the leader's rollouts.
    Reflection(Reflection<'a>),
    /// The skill's own lines, for `shrink`.
    Cuts(Cuts<'a>),
    /// A person, for `reword`.
    Wording(&'a Rewording),
}

impl<'a> CandidateSource<'a> {
    /// The next round's candidates, vetted, or the reason why there are no more.
    pub async fn offer(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        tasks: &mut OpenTasks<'a>,
    ) -> Result<ControlFlow<Stop, Offer<'a>>, Halt> {
        match self {
            Self::Reflection(reflection) => reflection.offer(runner, lineage, tasks).await,
            Self::Cuts(cuts) => cuts.offer(runner, lineage, tasks).await,
            Self::Wording(rewording) => {
                let admitted = lineage.admit(vec![draft_of(rewording)], record::Source::Reflection)?;
                Ok(ControlFlow::Continue(Offer::of(vec![admitted.candidates])))
            }
        }
    }

    /// Adds to the round's record what its candidates showed, even if the round was cut short.
    pub fn record(&mut self, lineage: &mut Lineage, outcomes: &[Outcome]) {
        if let Self::Cuts(cuts) = self {
            cuts.record_worths(lineage, outcomes);
        }
    }

    /// Takes in how a round's candidates ended. Returns the reason to stop, if there is one.
    pub async fn learn(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        tasks: &mut OpenTasks<'a>,
        outcomes: Vec<Outcome>,
    ) -> Result<Option<Stop>, Halt> {
        match self {
            Self::Reflection(reflection) => reflection.learn(runner, lineage, tasks, outcomes).await,
            Self::Cuts(_) => Ok(None),
            Self::Wording(_) => Ok(Some(Stop::Converged)),
        }
    }
}

fn draft_of(rewording: &Rewording) -> Draft {
    let rationale = "Reworded by hand.".to_owned();
    match rewording.clone() {
        Rewording::Passage { old, new } => {
            Draft::of(vec![Edit { op: Op::Replace, anchor: old, content: new, rationale, ..Edit::default() }])
        }
        Rewording::Text(body) => {
            Draft { edits: Vec::new(), rewrite: Some(Rewrite { body, rationale, dropped: Dropped::Meant }) }
        }
    }
}
