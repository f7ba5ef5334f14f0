//! Writes a run into git as it goes, in the order objects, run, intent, best, notes.
//!
//! A resumed run replays from its start. Proposals carry the run's start as their time, so they get the
//! same ids again. A round that is already recorded must come out the same, and is not written twice.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::json;

use super::notes::Note;
use super::run::{RUN_FILE, SPLITS_FILE, rollouts_file, round_file};
use super::{Plan, RunRecord, Store, Veto, id};
use crate::engine::{History, Version};
use crate::error::{Error, Result};
use crate::eval::Spend;
use crate::git::{File, Id, Worktree};
use crate::record::{Conclusion, Fate, GateRule, LoggedRollout, Method, Round, Step, Stop, Verdict};
use crate::skill::{Document, Edit};
use crate::text::{count, inert, json, one_line};

pub(super) const EDIT_TRAILER: &str = "Skillopt-Edit";
pub const RUN_TRAILER: &str = "Skillopt-Run";

pub struct Recorder<'a> {
    store: &'a Store,
    record: RunRecord,
    tip: Option<Id>,
    worktree: Worktree,
    /// Commits that the next record commit must keep alive.
    unanchored: Vec<Id>,
    /// The headline of each edit that is kept so far, by its number.
    kept: BTreeMap<usize, String>,
    is_private: bool,
    shares_excerpts: bool,
    /// Whether the replay has come out otherwise than the record.
    pub has_diverged: bool,
}

impl<'a> Recorder<'a> {
    pub fn begin(store: &'a Store, plan: &Plan) -> Result<Self> {
        let best = id(&plan.record.best)?;
        let start = id(&plan.record.start)?;
        let tip = store.repo.read_ref(&store.run_ref(&plan.record.run))?;
        let record = tip.map_or_else(|| Ok(plan.record.clone()), |tip| store.run_at(tip).map(|run| run.record))?;
        let worktree =
            store.lock_shared().and_then(|_lock| Worktree::add(&store.repo, &store.worktree_folder(), start))?;
        let mut recorder = Self {
            store,
            record,
            tip,
            worktree,
            unanchored: Vec::new(),
            kept: BTreeMap::new(),
            is_private: plan.is_private,
            shares_excerpts: plan.shares_excerpts,
            has_diverged: false,
        };
        if tip.is_none() {
            recorder.unanchored = if best == start { vec![start] } else { vec![start, best] };
            let splits = store.record_file(SPLITS_FILE, &plan.split_record)?;
            recorder.append(vec![splits], &format!("Begin run {} of {}", plan.record.run, store.name))?;
        }
        if store.best()?.is_none() {
            store.advance(&store.best_ref(), None, best)?;
        }
        Ok(recorder)
    }

    /// Records the verdict, and moves `best` if it is a promotion. `headline` words it.
    pub fn finish(
        mut self,
        mut conclusion: Conclusion,
        closing: &Round,
        headline: impl Fn(&Conclusion) -> String,
    ) -> Result<RunRecord> {
        let best = id(&self.record.best)?;
        self.note_kept(closing);
        if conclusion.verdict == Verdict::Promoted && self.store.best()? != Some(best) {
            conclusion.verdict = Verdict::Unconfirmed;
            conclusion.doubt = Some("`best` was moved during the run".into());
        }
        if let Some(proposal) = conclusion.proposal.as_ref().filter(|_| conclusion.verdict == Verdict::Promoted) {
            // A resumed run goes by the rejections that there were when it began.
            let vetoes = self.store.vetoes()?;
            let edits = self.store.edits_beyond(id(proposal)?, &self.store.text(best)?)?;
            if edits.iter().any(|edit| Veto::any_covers(&vetoes, &edit.change)) {
                conclusion.verdict = Verdict::Unconfirmed;
                conclusion.doubt = Some("one of its edits was rejected during the run".into());
            }
        }
        let story = format!("{}: {}", self.store.name, headline(&conclusion));
        if let Some(proposal) = conclusion.proposal.as_ref().filter(|_| conclusion.verdict == Verdict::Promoted) {
            let label = match (&self.record.policy.method, self.record.policy.gate) {
                // One model's opinion of replies to prompts of its own confirms nothing.
                (Method::Evolve { .. }, _) => "judged",
                (_, GateRule::Strict) => "strict",
                (_, GateRule::Confirm) => "confirmed",
            };
            let story = format!("{story}\n\n{}", Vec::from_iter(self.kept.values().cloned()).join("\n"));
            let promotion = self.store.promotion(&self.record, id(proposal)?, story.trim_end(), label)?;
            self.unanchored.push(promotion);
            self.record.promotion = Some(promotion.to_string());
        }
        // `evolve` confirms on prompts of its own, and running `best` alone spends nothing.
        let is_of_result =
            |it: &LoggedRollout| it.step == Step::Confirm && Some(&it.skill) == conclusion.proposal.as_ref();
        let is_estimate = conclusion.evidence.as_ref().is_some_and(|it| it.margin.is_some() && it.threshold.is_none());
        self.record.unsealed |= self.record.splits[2] > 0 && !is_estimate && closing.rollouts.iter().any(is_of_result);
        self.record.conclusion = Some(conclusion);
        self.record.spent = closing.spent;
        self.append(self.round_files(closing)?, &story)?;
        self.complete()
    }

    /// Ends a run that will not go on. Its leader is an unconfirmed proposal, if that differs from `best`.
    pub fn close(self, spent: Spend, headline: impl Fn(&Conclusion) -> String) -> Result<RunRecord> {
        let rounds = self.store.rounds(&self.store.run_at(self.tip.expect("the run has begun"))?)?;
        let leader = rounds.last().map_or(&self.record.start, |round| &round.incumbent).clone();
        let conclusion =
            match leader != self.record.start && !self.store.have_one_tree(id(&leader)?, id(&self.record.best)?)? {
                true => Conclusion {
                    proposal: Some(leader.clone()),
                    doubt: Some("the run was closed before its confirmation".into()),
                    ..Conclusion::new(Verdict::Unconfirmed, Stop::Interrupted)
                },
                false => Conclusion::new(Verdict::Unmeasured, Stop::Interrupted),
            };
        let closing = Round { number: self.record.rounds + 1, incumbent: leader, spent, ..Round::default() };
        self.finish(conclusion, &closing, headline)
    }

    /// Does all that follows from a verdict that is recorded.
    pub fn complete(self) -> Result<RunRecord> {
        if let Some(promotion) = &self.record.promotion {
            self.store.move_best(id(&self.record.best)?, id(promotion)?)?;
        }
        let closing: Round =
            self.store.read(self.tip.expect("the run has begun"), &round_file(self.record.rounds + 1))?;
        self.store.annotate(&self.notes(&closing)?.into_iter().chain(self.verdict_notes()?).collect::<Vec<Note>>())?;
        let _lock = self.store.lock_shared()?;
        drop(self.worktree);
        Ok(self.record)
    }

    /// Fails, writing nothing, unless a replayed round is the one that was recorded.
    pub fn ensure_as_recorded(&mut self, round: &Round, is_closing: bool) -> Result<()> {
        let Some(tip) = self.tip.filter(|_| round.number <= self.record.rounds) else { return Ok(()) };
        let essence = |round: &Round| {
            json(&(&round.incumbent, round.edits.iter().map(|it| (&it.commit, it.fate)).collect::<Vec<_>>()))
        };
        self.has_diverged = is_closing || essence(&self.store.read(tip, &round_file(round.number))?) != essence(round);
        match self.has_diverged {
            true => Err(Error::storage(format!("round {} did not come out as it was recorded", round.number))
                .hint("resume the run")),
            false => Ok(()),
        }
    }

    fn note_kept(&mut self, round: &Round) {
        for ruling in &round.edits {
            match ruling.fate {
                Fate::Kept => self.kept.insert(ruling.number, ruling.edit.headline(100)),
                _ => self.kept.remove(&ruling.number),
            };
        }
    }

    fn note(&mut self, round: &Round) -> Result<()> {
        self.note_kept(round);
        self.store.annotate(&self.notes(round)?)
    }

    fn prefix(&self) -> String {
        if matches!(self.record.policy.method, Method::Evolve { .. }) {
            format!("evolve({}): ", self.store.name)
        } else {
            String::new()
        }
    }

    fn round_files(&self, round: &Round) -> Result<Vec<File>> {
        let for_git =
            |whole: &LoggedRollout| json(&if self.shares_excerpts { whole.excerpt() } else { whole.withheld() }) + "\n";
        let lines: Vec<String> = round.rollouts.iter().map(for_git).collect();
        if round.rollouts.iter().zip(&lines).any(|(whole, line)| json(whole) != line.trim_end()) {
            super::save(&self.store.private_folder(&self.record.run).join(round_file(round.number)), &round.rollouts)?;
        }
        let rollouts = self.store.repo.write_file(&rollouts_file(round.number), inert(&lines.concat()).as_bytes())?;
        let mut fields = json!(round);
        if self.is_private {
            // It quotes the failures.
            fields["diagnosis"] = "".into();
        }
        Ok(vec![self.store.record_file(&round_file(round.number), &fields)?, rollouts])
    }

    fn append(&mut self, mut files: Vec<File>, message: &str) -> Result<()> {
        let repo = &self.store.repo;
        files.push(self.store.record_file(RUN_FILE, &self.record)?);
        let base = self.tip.map(|tip| repo.commit(tip)).transpose()?.map(|commit| commit.tree);
        let parents: Vec<Id> = self.tip.into_iter().chain(self.unanchored.drain(..)).collect();
        let commit = repo.write_commit(
            repo.write_tree(base, &files)?,
            &parents,
            &format!("{message}\n"),
            jiff::Timestamp::now(),
        )?;
        self.store.advance(&self.store.run_ref(&self.record.run), self.tip, commit)?;
        self.tip = Some(commit);
        Ok(())
    }

    fn commit(&mut self, document: Rc<Document>, parents: &[Id], message: &str) -> Result<Version> {
        let tree = self.store.tree_with(parents[0], document.text())?;
        let commit = self.store.repo.write_commit(tree, parents, message, self.record.started)?;
        if !self.unanchored.contains(&commit) {
            self.unanchored.push(commit);
        }
        Ok(Version { commit: commit.to_string(), document })
    }

    fn notes(&self, round: &Round) -> Result<Vec<Note>> {
        let note = |commit: &str, fields| Ok(Note::new(id(commit)?, Some(&self.record.run), fields));
        let rulings = round.edits.iter().filter_map(|ruling| {
            let fields = json!({"verdict": ruling.fate, "reason": ruling.reason, "edit": ruling.edit, "probes": ruling.probes, "bundle": ruling.bundle});
            Some(note(ruling.commit.as_ref()?, fields))
        });
        let races = round.races.iter().map(|race| {
            note(
                &race.commit,
                json!({"verdict": if race.won { "won" } else { "lost" }, "reason": race.reason, "round": round.number}),
            )
        });
        rulings.chain(races).collect()
    }

    /// The notes on the tree and the text outlive a rebase or a squash.
    fn verdict_notes(&self) -> Result<Vec<Note>> {
        let RunRecord { run, suite, conditions, models, policy, conclusion, promotion, .. } = &self.record;
        let Some(Conclusion { verdict, evidence, proposal: Some(proposal), .. }) = conclusion else {
            return Ok(Vec::new());
        };
        let commit = id(promotion.as_ref().unwrap_or(proposal))?;
        let fields = json!({
            "verdict": verdict, "evidence": evidence, "gate": policy.gate, "models": models, "suite": suite, "conditions": conditions,
        });
        let text = self.store.repo.write_file(&self.store.file, self.store.text(commit)?.as_bytes())?;
        let objects = [commit, self.store.repo.commit(commit)?.tree, text.blob];
        Ok(objects.map(|object| Note::new(object, Some(run), fields.clone())).into())
    }
}

impl History for Recorder<'_> {
    fn propose(&mut self, parent: &Version, document: Rc<Document>, number: usize, edit: &Edit) -> Result<Version> {
        let story = format!("{}{}\n\n{}", self.prefix(), edit.headline(70), one_line(&edit.rationale, 500));
        let message = format!("{}\n\n{RUN_TRAILER}: {}\n{EDIT_TRAILER}: {number}\n", story.trim_end(), self.record.run);
        self.commit(document, &[id(&parent.commit)?], &message)
    }

    fn merge(&mut self, line: &Version, document: Document, parts: &[(&Version, &Edit)]) -> Result<Version> {
        let parents = [line].into_iter().chain(parts.iter().map(|(version, _)| *version));
        let parents = parents.map(|version| id(&version.commit)).collect::<Result<Vec<Id>>>()?;
        let edits: Vec<String> = parts.iter().map(|(_, edit)| edit.headline(100)).collect();
        let subject = match self.record.policy.method {
            Method::Evolve { .. } => "Merge an edit that the judge chose".into(),
            _ => format!("Merge {} for a race", count(parts.len(), "edit")),
        };
        self.commit(
            Rc::new(document),
            &parents,
            &format!("{subject}\n\n{}\n\n{RUN_TRAILER}: {}\n", edits.join("\n"), self.record.run),
        )
    }

    fn protect(&mut self) -> Result<()> {
        let Some(&latest) = self.unanchored.last() else { return Ok(()) };
        let tree = self.store.repo.commit(latest)?.tree;
        self.worktree.check_out(self.store.repo.write_commit(
            tree,
            &self.unanchored,
            "Hold a round's proposals\n",
            self.record.started,
        )?)
    }

    fn record(&mut self, round: &Round) -> Result<()> {
        self.ensure_as_recorded(round, false)?;
        if round.number > self.record.rounds {
            self.record.rounds = round.number;
            self.record.spent = round.spent;
            self.append(self.round_files(round)?, &format!("Round {}: {}", round.number, round.summary()))?;
        }
        self.unanchored.clear();
        self.note(round)
    }
}
