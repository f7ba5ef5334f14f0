//! A night's round. Its few tasks are dear and each says what it wants, so its edits go to the gate with no screen.

use super::consult::Query;
use super::prompts::Reflection;
use super::proposal::{Brief, Proposal, Scope};
use super::roll_out::Failure;
use super::{Engine, Fate, Source, Step};
use crate::eval::{Halt, Role, Sampling};
use crate::text::likeness;

const FAILURES_A_QUESTION: usize = 6;
const REWORDING: f64 = 0.8;
const PREFACE: &str = "The owner corrected the replies below. Keep a short list of lasting rules, one bullet each, that \
    would have made the corrections needless. Reword or merge a rule that is there before you add one.";

impl<'a> Engine<'a> {
    pub(super) async fn sleep_round(&mut self) -> Result<bool, Halt> {
        let failures = self.replay().await?;
        let ask = |group: &[Failure]| {
            let reflection =
                self.with_history(self.reflection(Role::Optimizer, self.open_form(Role::Optimizer), group));
            let brief = Brief {
                source: Source::Reflection,
                shown: group.iter().map(Failure::index).collect(),
                same_requirement: None,
            };
            Query::Edits(Reflection { preface: PREFACE, ..reflection }.question(), brief)
        };
        let mut pool = self.consult(failures.chunks(FAILURES_A_QUESTION).map(ask).collect()).await?;
        for proposal in &mut pool {
            // An optimizer's reason quotes the corrections, which stay out of git.
            proposal.edit.rationale.clear();
            proposal.edit.tasks = proposal.reach.iter().map(|&task| self.train[task].id.clone()).collect();
            (proposal.scope, proposal.reach) = (Scope::General, Vec::new());
        }
        self.vet(pool);
        let bundle = self.consolidate()?;
        let won = self.race_all([bundle].into()).await?;
        self.is_exhausted = failures.is_empty() || self.kept.len() >= self.policy.learning_rate || self.passes_all();
        Ok(won && !self.is_exhausted)
    }

    async fn replay(&mut self) -> Result<Vec<Failure<'a>>, Halt> {
        let is_due = |task: &usize| self.ledger.samples(&self.incumbent, &self.train[*task]).is_empty();
        let mut due: Vec<usize> = (0..self.train.len()).filter(is_due).collect();
        due.truncate(self.room(Step::RollOut)?);
        self.run_train(Step::RollOut, &due, Sampling::Reusable).await?;
        Ok((0..self.train.len()).filter_map(|task| self.failure(task)).collect())
    }

    /// Commits the edits that were proposed most often, each idea once, up to what is left of the night's budget.
    fn consolidate(&mut self) -> Result<Vec<Proposal>, Halt> {
        let (mut waiting, mut bundle) = (std::mem::take(&mut self.waiting), Vec::<Proposal>::new());
        waiting.sort_by_key(|proposal| std::cmp::Reverse(proposal.votes));
        for proposal in waiting {
            if bundle.len() + self.kept.len() >= self.policy.learning_rate {
                self.rule(proposal, Fate::SetAside, "the night's budget of edits is used up");
            } else if bundle.iter().any(|other| likeness(&other.edit.content, &proposal.edit.content) >= REWORDING) {
                self.rule(proposal, Fate::SetAside, "another edit says the same");
            } else {
                bundle.extend(self.commit(proposal)?);
            }
        }
        Ok(bundle)
    }

    fn passes_all(&self) -> bool {
        let passes = |task| {
            self.ledger.samples(&self.incumbent, task).last().is_some_and(|it| it.rollout.passed() == Some(true))
        };
        self.train.iter().all(passes)
    }
}
