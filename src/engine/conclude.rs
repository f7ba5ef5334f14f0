//! From the end of the search to the run's verdict.

use super::confirm::Confirmed;
use super::race::Finish;
use super::{Conclusion, Engine, Fate, GateRule, Memory, Method, Stop, Verdict, Version};
use crate::eval::stats::mean;
use crate::eval::{Halt, Role};
use crate::tasks::Split;

impl Engine<'_> {
    pub(super) async fn conclude(
        &mut self,
        stop: Stop,
        best: &Version,
        start: &Version,
        memory: &Memory,
    ) -> Result<Conclusion, Halt> {
        for proposal in [std::mem::take(&mut self.waiting), std::mem::take(&mut self.bench)].concat() {
            match proposal.races {
                0 => self.rule(proposal, Fate::SetAside, "the run ended before it was judged"),
                _ => self.rule(proposal, Fate::Rejected, "no clear gain on val"),
            }
        }
        let has_winner = (!self.kept.is_empty() || memory.inherits_winner) && self.incumbent.document != best.document;
        let Confirmed { evidence, doubt } = match (&memory.inherited_evidence, self.policy.gate) {
            _ if !has_winner => Confirmed { evidence: None, doubt: None },
            (_, GateRule::Strict) => self.strict_verdict(best).await?,
            (Some(earlier), _) if self.kept.is_empty() => Confirmed {
                evidence: Some(earlier.clone()),
                doubt: Some("nothing new won, and these sealed tasks have already judged this proposal".into()),
            },
            _ if self.policy.method == Method::Shrink => self.confirm_no_worse(best).await?,
            _ if self.policy.method == Method::Evolve => match self.confirm_on_fresh_prompts(best).await {
                Err(Halt::Cap(_)) => {
                    Confirmed { evidence: None, doubt: Some("the cap was reached during the confirmation".into()) }
                }
                confirmed => confirmed?,
            },
            _ => self.confirm(best).await?,
        };
        let doubt = if has_winner && self.policy.is_rehearsal { Some("--no-stage was given".into()) } else { doubt };
        let outcome = match stop {
            _ if has_winner && doubt.is_none() => Verdict::Promoted,
            _ if has_winner => Verdict::Unconfirmed,
            Stop::NoHeadroom => Verdict::NoHeadroom,
            _ if self.proposed == 0 => Verdict::NothingProposed,
            _ => Verdict::NoGain,
        };
        let served = self.evaluator.caller.served_by(Role::Target);
        if served.len() > 1 {
            self.warn(format!(
                "several models answered for the target, so scores may not compare: {}",
                served.join(", ")
            ));
        }
        let task_mean = |task| mean(self.ledger.scores(start, task, self.policy.metric).into_iter().take(1).flatten());
        let scores: Vec<f64> = self
            .train
            .iter()
            .filter(|task| task.can_be_scored() && self.policy.method != Method::Shrink)
            .filter_map(task_mean)
            .collect();
        let on_val = || self.evidence(Split::Val, [best, &self.incumbent], &self.val, self.policy.repeats);
        Ok(Conclusion {
            outcome,
            stop,
            proposal: has_winner.then(|| self.incumbent.commit.clone()),
            evidence: evidence.or_else(on_val).filter(|_| has_winner),
            doubt,
            train_score: mean(scores.iter().copied()).map(|score| (score, scores.len())),
            warnings: self.warnings.clone(),
        })
    }

    /// The run may have started from a skill that never raced against `best`.
    async fn strict_verdict(&mut self, best: &Version) -> Result<Confirmed, Halt> {
        let finish = match self.strict_race(best, &self.incumbent.clone()).await {
            Err(Halt::Cap(_)) => Finish::Unfinished,
            finish => finish?,
        };
        Ok(Confirmed { evidence: None, doubt: (finish != Finish::Won).then(|| finish.describe(None)) })
    }
}
