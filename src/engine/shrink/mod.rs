//! `shrink`: a smaller skill that is no worse. A round tries to do without one group of lines; a group that is needed is halved.

mod trial;

use std::collections::{HashMap, HashSet, VecDeque};

use super::candidate::{Candidate, Draft, Patch, Unit};
use super::confirm::{Confirmed, Sealed};
use super::lineage::{Lineage, Settlement};
use super::propose::{Briefing, Occasion, Proposer};
use super::runner::Runner;
use super::vet::{Refusal, vetoed};
use super::{Method, Version};
use crate::eval::{Halt, Role};
use crate::record::{Fate, Memory, Policy, Source, Standing, Stop, Worth};
use crate::skill::{Edit, Op};
use crate::tasks::Task;
use crate::text::{count, likeness, phrase, terms};
use trial::{WatchedTasks, weakened_by};

/// A line with this share of an earlier one's words repeats it.
const REPEATED: f64 = 0.8;
/// A term in more than this share of the prompts describes the job, and no part of it.
const WIDESPREAD: f64 = 0.6;
/// Each takes a trial of its own.
const MOST_MERGES: usize = 3;

struct Group<'a> {
    cuts: Candidate<'a>,
    /// The title, if these are all of a section that nothing has yet shown a task to exercise.
    section: Option<String>,
}

pub struct Shrink<'a> {
    policy: &'a Policy,
    proposer: Proposer<'a>,
    tasks: Vec<&'a Task>,
    /// The places of the tasks whose prompts have each term. They decide where rollouts go first, and where more are spent.
    by_term: HashMap<String, Vec<usize>>,
    /// Whether the run starts from more than `best`.
    starts_unconfirmed: bool,
    watch: Option<WatchedTasks<'a>>,
    queue: VecDeque<Group<'a>>,
    untested: Vec<Edit>,
    has_merged: bool,
}

impl<'a> Shrink<'a> {
    pub fn new(policy: &'a Policy, proposer: Proposer<'a>, tasks: Vec<&'a Task>, memory: &Memory) -> Self {
        let mut by_term: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, task) in tasks.iter().enumerate() {
            terms(&task.prompt).into_iter().for_each(|term| by_term.entry(term).or_default().push(at));
        }
        by_term.retain(|_, places| places.len() as f64 <= WIDESPREAD * tasks.len() as f64);
        let starts_unconfirmed = memory.inherits_winner;
        Self {
            policy,
            proposer,
            tasks,
            by_term,
            starts_unconfirmed,
            watch: None,
            queue: VecDeque::new(),
            untested: Vec::new(),
            has_merged: false,
        }
    }

    /// The tasks that share a term with the text that some cuts take out.
    fn named_by(&self, cuts: &[Unit]) -> Vec<&'a Task> {
        let terms = cuts.iter().flat_map(Unit::edits).flat_map(|edit| terms(&edit.anchor));
        let places: std::collections::BTreeSet<usize> =
            terms.filter_map(|term| self.by_term.get(&term)).flatten().copied().collect();
        places.into_iter().map(|at| self.tasks[at]).collect()
    }

    /// A line that repeats an earlier one is tried whatever its section.
    fn queue_sections(&mut self, lineage: &mut Lineage) -> Result<(), Halt> {
        let skill = lineage.incumbent.document.clone();
        let pieces = skill.pieces();
        let mut repeats = Vec::new();
        let mut sections: Vec<(&[String], Candidate)> = Vec::new();
        for (at, piece) in pieces.iter().enumerate() {
            let Ok(applied) = piece.edit.apply(&skill) else { continue };
            let patch = Patch {
                edit: piece.edit.clone(),
                script: vec![piece.edit.clone()],
                before: skill.clone(),
                after: applied.document.into(),
            };
            if let Some(earlier) = vetoed(&patch.change(), &lineage.rejected) {
                lineage.refuse(Refusal::repeat(&patch.edit, earlier), Source::Shrink);
                continue;
            }
            let cut = lineage.commit(vec![patch], Source::Shrink)?;
            match sections.last_mut() {
                _ if pieces[..at].iter().any(|it| likeness(&it.edit.anchor, &piece.edit.anchor) >= REPEATED) => {
                    repeats.push(cut)
                }
                Some((titles, cuts)) if **titles == piece.sections => cuts.push(cut),
                _ => sections.push((&piece.sections, vec![cut])),
            }
        }
        self.queue.extend((!repeats.is_empty()).then_some(Group { cuts: repeats, section: None }));
        let declared: Option<HashSet<String>> = self
            .tasks
            .iter()
            .all(|it| !it.sections.is_empty())
            .then(|| self.tasks.iter().flat_map(|it| &it.sections).map(|it| phrase(it)).collect());
        for (titles, cuts) in sections {
            let title = titles.last().cloned().unwrap_or("the top".into());
            match declared.as_ref().map(|declared| titles.iter().any(|title| declared.contains(&phrase(title)))) {
                Some(false) if !self.policy.cuts_untested => self.leave_untested(lineage, title, &cuts),
                is_exercised => {
                    let section = (is_exercised.is_none() && !self.policy.cuts_untested).then_some(title);
                    self.queue.push_back(Group { cuts, section });
                }
            }
        }
        Ok(())
    }

    /// The optimizer may say in fewer words what is left.
    async fn queue_merges(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<(), Halt> {
        let mut briefing = Briefing { occasion: Occasion::Condense, ..Briefing::default() };
        let answer = self.proposer.ask(runner, lineage, Role::Optimizer, &mut briefing, MOST_MERGES).await?;
        let is_tested = |edit: &Edit| {
            !self.untested.iter().any(|it| edit.anchor.contains(&it.anchor) || it.anchor.contains(edit.anchor.trim()))
        };
        let edits = answer.drafts.into_iter().flat_map(|draft| draft.edits);
        let edits =
            edits.filter(|edit| edit.op == Op::Replace && edit.content.len() < edit.anchor.len() && is_tested(edit));
        let drafts = edits.map(|edit| Draft { edits: vec![edit], rewrite: None }).collect();
        self.queue.extend(
            lineage.admit(drafts, Source::Shrink)?.candidates.into_iter().map(|cuts| Group { cuts, section: None }),
        );
        Ok(())
    }

    fn leave_untested(&mut self, lineage: &mut Lineage, text: String, cuts: &[Unit]) {
        lineage.round.worths.push(Worth { text, verdict: Standing::Untested, broken: 0, share: 0.0 });
        self.untested.extend(cuts.iter().flat_map(Unit::edits).cloned());
        lineage.settle(cuts, &Settlement::new(Fate::SetAside, "no task exercises its section"));
    }

    async fn try_without(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        Group { mut cuts, section }: Group<'a>,
    ) -> Result<(), Halt> {
        let named = self.named_by(&cuts);
        let (Some(candidate), Some(watch)) = (lineage.merge(&mut cuts)?, &mut self.watch) else { return Ok(()) };
        let sides = [&lineage.incumbent, &candidate];
        let broken = match watch.broken_by(runner, sides, if cuts.len() == 1 { &named } else { &[] }).await? {
            0 => weakened_by(runner, sides, &named).await?,
            some => some,
        };
        let won = broken == 0 && section.is_none();
        let share = broken as f64 / watch.tried as f64;
        let reason = format!("{} of the {} that need the skill broke", count(broken, "task"), watch.dependents.len());
        lineage.note_race(&candidate, &cuts, won, &reason, None);
        match section {
            Some(title) if broken == 0 => self.leave_untested(lineage, title, &cuts),
            _ if broken > 0 && cuts.len() > 1 => self.halve(cuts),
            _ => {
                let (verdict, fate) =
                    if won { (Standing::Cut, Fate::Kept) } else { (Standing::Needed, Fate::Rejected) };
                let worth = |edit: &Edit| Worth { text: edit.anchor.clone(), verdict, broken, share };
                lineage.round.worths.extend(cuts.iter().flat_map(Unit::edits).map(worth));
                lineage.settle(&cuts, &Settlement::new(fate, reason));
            }
        }
        Ok(())
    }

    /// Lines that name what some tasks are about are the likeliest to be needed, so they go apart, and singly.
    fn halve(&mut self, cuts: Candidate<'a>) {
        let (named, mut plain): (Vec<Unit>, Vec<Unit>) =
            cuts.into_iter().partition(|cut| !self.named_by(std::slice::from_ref(cut)).is_empty());
        let second_half = plain.split_off(if named.is_empty() { plain.len() / 2 } else { plain.len() });
        for cuts in named.into_iter().map(|cut| vec![cut]).chain([second_half, plain]).filter(|cuts| !cuts.is_empty()) {
            self.queue.push_front(Group { cuts, section: None });
        }
    }
}

impl Method for Shrink<'_> {
    fn reserve(&self, runner: &Runner, sealed: &Sealed, total: usize) -> usize {
        sealed.reserve_for_no_worse(total * 3 / 10, |task| runner.calls_on_every_target(task), self.policy.margin)
    }

    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt> {
        if self.watch.is_none() {
            self.watch = Some(WatchedTasks::new(runner, &lineage.incumbent, self.tasks.clone()).await?);
            self.queue_sections(lineage)?;
            lineage.history.protect()?;
        }
        if self.queue.is_empty() && !std::mem::replace(&mut self.has_merged, true) {
            self.queue_merges(runner, lineage).await?;
        }
        let Some(group) = self.queue.pop_front() else { return Ok(Some(Stop::Converged)) };
        self.try_without(runner, lineage, group).await.map(|()| None)
    }

    fn reports_train_score(&self) -> bool {
        false
    }

    /// "No worse" would let through any edit that the run started with, so it is asked only of cuts to `best`.
    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        sealed: Sealed<'_>,
        [best, result]: [&Version; 2],
    ) -> Result<Confirmed, Halt> {
        let cuts_only =
            || result.document.text().lines().all(|line| best.document.text().lines().any(|own| own == line));
        if result.document.text().len() >= best.document.text().len() {
            return Ok(Confirmed::unjudged("it is no smaller than best"));
        } else if self.starts_unconfirmed && !cuts_only() {
            return Ok(Confirmed::unjudged("it holds edits that are not on best, which only `run` can confirm"));
        }
        sealed.confirm_no_worse(runner, [best, result], self.policy.margin).await
    }
}
