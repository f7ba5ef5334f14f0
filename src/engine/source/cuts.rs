//! The candidates of `shrink`: the skill without one section, a round at a time, and last the optimizer's shorter wordings.

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;

use unicode_segmentation::UnicodeSegmentation;

use super::offer::Offer;
use crate::engine::candidate::{Candidate, Draft, EditSet, Patch};
use crate::engine::contest::Outcome;
use crate::engine::lineage::{Lineage, Settlement};
use crate::engine::propose::{Briefing, Occasion, Proposer};
use crate::engine::runner::Runner;
use crate::engine::table::AGREEING_OUTPUTS;
use crate::engine::tasks::OpenTasks;
use crate::engine::vet::{Refusal, vetoed};
use crate::eval::{Halt, Role, RuleResult, RuleRow, RuleVerdict, Tally, rule_table};
use crate::record::{Fate, Source, Standing, Step, Stop, Worth};
use crate::skill::{Edit, Op};
use crate::tasks::{Task, rules_of};
use crate::text::{likeness, phrase};

/// A line with this share of an earlier one's words repeats it.
const REPEATED: f64 = 0.8;
/// Shorter wordings to ask for. Each takes a trial of its own.
const MOST_REWORDINGS: usize = 3;
/// Enough to see a line that one task in fifty needs.
const MOST_TASKS: usize = 200;
/// Finding the tasks that need the skill takes two rollouts of each, and should take at most a third of the room.
const ROOM_A_TASK: usize = 6;

pub struct Cuts<'a> {
    /// None once it has been asked.
    proposer: Option<Proposer<'a>>,
    cuts_untested: bool,
    /// None before the first round.
    queue: Option<VecDeque<Candidate>>,
    /// How many tasks were tried to find those that need the skill.
    tried: usize,
    /// The deletions of the lines that stay untried, which may not be reworded either.
    untried: Vec<Edit>,
}

impl<'a> Cuts<'a> {
    pub fn new(proposer: Proposer<'a>, cuts_untested: bool) -> Self {
        Self { proposer: Some(proposer), cuts_untested, queue: None, tried: 0, untried: Vec::new() }
    }

    pub async fn offer(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        tasks: &mut OpenTasks<'a>,
    ) -> Result<ControlFlow<Stop, Offer<'a>>, Halt> {
        if self.queue.is_none() {
            let all = tasks.all();
            self.keep_those_that_need_the_skill(runner, lineage, tasks).await?;
            let sides = [&lineage.leader().blank(), lineage.leader()];
            let rollouts =
                |task: &Task| sides.map(|side| runner.table.samples(side, task).iter().map(AsRef::as_ref).collect());
            let rows: Vec<RuleRow> = all.iter().map(|task| (task.id.as_str(), rollouts(task))).collect();
            let rules = rule_table(rules_of(all.iter().copied()), &rows, |_| Tally::default());
            self.queue = Some(self.sections(lineage, &all, &rules)?);
        }
        let candidates = if let Some(section) = self.queue.as_mut().and_then(VecDeque::pop_front) {
            vec![section]
        } else if let Some(proposer) = self.proposer.take() {
            self.rewordings(runner, lineage, proposer).await?
        } else {
            return Ok(ControlFlow::Break(Stop::Converged));
        };
        Ok(ControlFlow::Continue(Offer::of(candidates.into_iter().map(|it| vec![it]).collect())))
    }

    /// A task that does as well with no skill cannot miss a line of it, so it is not run again.
    async fn keep_those_that_need_the_skill(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        tasks: &mut OpenTasks<'a>,
    ) -> Result<(), Halt> {
        let sides = [&lineage.leader().blank(), lineage.leader()];
        let mut tried = tasks.all();
        tried.truncate(MOST_TASKS.min(runner.room()? / ROOM_A_TASK).max(1));
        runner.run(Step::RollOut, runner.missing(&sides, &tried, 1)).await?;
        runner.ensure_measured(sides[1], &tried)?;
        // A second sample shows whether the confirmation needs repeats.
        runner.fill(Step::RollOut, &sides[1..], &tried[..tried.len().min(AGREEING_OUTPUTS)], 2).await?;
        let table = &runner.table;
        let first = tried[0];
        let needs_it = |task: &Task| table.paired_by(sides, &[task], |it| table.credit(it)).rose();
        // One task stays in any case, so that a race has something to run.
        tasks.retain(|task| task.must_pass || needs_it(task) || task.id == first.id);
        self.tried = tried.len();
        Ok(())
    }

    /// Why a line stays without a trial, if one of the rules that it states says so.
    fn kept_for_a_rule(&self, text: &str, rules: &[&RuleResult]) -> Option<Worth> {
        rules.iter().find_map(|it| {
            let (verdict, why) = match it.verdict {
                _ if it.rule.safety => (Standing::Needed, "for safety".into()),
                RuleVerdict::Needed | RuleVerdict::Ignored => (Standing::Needed, it.verdict.to_string()),
                RuleVerdict::Untested if !self.cuts_untested => (Standing::Untested, it.verdict.to_string()),
                RuleVerdict::Untested | RuleVerdict::FollowedAnyway => return None,
            };
            Some(Worth {
                text: text.into(),
                verdict,
                broken: 0,
                share: 0.0,
                rule: Some(format!("{} is {why}", it.rule.id)),
            })
        })
    }

    /// A line that repeats an earlier one, or whose rules are followed anyway, is tried whatever its section.
    fn sections(
        &mut self,
        lineage: &mut Lineage,
        tasks: &[&Task],
        rules: &[RuleResult],
    ) -> Result<VecDeque<Candidate>, Halt> {
        let skill = lineage.leader().document.clone();
        let pieces = skill.pieces();
        let has_rules_alone = !tasks.iter().any(|task| task.has_own_checks());
        let mut needless = Vec::new();
        let mut sections: Vec<(&[String], Vec<EditSet>)> = Vec::new();
        for (at, piece) in pieces.iter().enumerate() {
            let Ok(applied) = piece.edit.apply(&skill) else { continue };
            let edit = piece.edit.clone();
            let stated: Vec<&RuleResult> = rules.iter().filter(|it| it.rule.is_stated_in(&edit.anchor)).collect();
            let is_repeat = pieces[..at].iter().any(|it| likeness(&it.edit.anchor, &edit.anchor) >= REPEATED);
            // Where rules are all that is scored, or are why a line is tried, a sentence with no rule could not be missed.
            let is_measured = |sentence: &str| {
                let sentence = sentence.trim_start_matches(['-', '*', '+', ' ']);
                !sentence.contains(char::is_alphabetic) || stated.iter().any(|it| it.rule.is_stated_in(sentence))
            };
            let goes_by_rules = has_rules_alone || !stated.is_empty();
            let is_untested = goes_by_rules
                && !self.cuts_untested
                && !edit.anchor.replace('\n', " ").unicode_sentences().all(is_measured);
            let untested =
                || Worth { text: edit.anchor.clone(), verdict: Standing::Untested, broken: 0, share: 0.0, rule: None };
            let kept = self.kept_for_a_rule(&edit.anchor, &stated).or(is_untested.then(untested));
            if let Some(worth) = kept.filter(|_| !is_repeat) {
                lineage.round.worths.push(worth);
                self.untried.push(edit);
                continue;
            }
            let patch =
                Patch { script: vec![edit.clone()], edit, before: skill.clone(), after: applied.document.into() };
            if let Some(earlier) = vetoed(&patch.change(), &lineage.rejected) {
                lineage.refuse(Refusal::repeat(&patch.edit, earlier), Source::Shrink);
                continue;
            }
            let cut = lineage.commit(vec![patch], Source::Shrink)?;
            match sections.last_mut() {
                _ if is_repeat || !stated.is_empty() => needless.push(cut),
                Some((titles, cuts)) if **titles == piece.sections => cuts.push(cut),
                _ => sections.push((&piece.sections, vec![cut])),
            }
        }
        lineage.history.protect()?;
        let mut queue = VecDeque::from_iter((!needless.is_empty()).then(|| Candidate::of(needless)));
        let declared: Option<HashSet<String>> = tasks
            .iter()
            .all(|it| !it.sections.is_empty())
            .then(|| tasks.iter().flat_map(|it| &it.sections).map(|it| phrase(it)).collect());
        for (titles, cuts) in sections {
            let title = titles.last().cloned().unwrap_or("the top".into());
            match declared.as_ref().map(|declared| titles.iter().any(|title| declared.contains(&phrase(title)))) {
                Some(false) if !self.cuts_untested => {
                    lineage.settle(&cuts, &Settlement::new(Fate::SetAside, "no task exercises its section"));
                    self.note_untested(lineage, title, &cuts);
                }
                is_exercised => {
                    let untested_section = (is_exercised.is_none() && !self.cuts_untested).then_some(title);
                    queue.push_back(Candidate { untested_section, ..Candidate::of(cuts) });
                }
            }
        }
        Ok(queue)
    }

    /// The optimizer may say in fewer words what is left.
    async fn rewordings(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        mut proposer: Proposer<'a>,
    ) -> Result<Vec<Candidate>, Halt> {
        let mut briefing = Briefing { occasion: Occasion::Condense, ..Briefing::default() };
        let answer = proposer.ask(runner, lineage, Role::Optimizer, &mut briefing, MOST_REWORDINGS).await?;
        let is_tested = |edit: &Edit| {
            !self.untried.iter().any(|it| edit.anchor.contains(&it.anchor) || it.anchor.contains(edit.anchor.trim()))
        };
        let edits = answer.drafts.into_iter().flat_map(|draft| draft.edits);
        let shorter =
            edits.filter(|edit| edit.op == Op::Replace && edit.content.len() < edit.anchor.len() && is_tested(edit));
        Ok(lineage.admit(shorter.map(|edit| Draft::of(vec![edit])).collect(), Source::Shrink)?.candidates)
    }

    /// Records what each line turned out to be worth.
    pub fn record_worths(&mut self, lineage: &mut Lineage, outcomes: &[Outcome]) {
        for Outcome { candidate, settlement, broken, .. } in outcomes {
            let verdict = match (settlement.fate, &candidate.untested_section) {
                (Fate::Kept, _) => Standing::Cut,
                (Fate::Rejected, _) => Standing::Needed,
                (_, Some(title)) => {
                    self.note_untested(lineage, title.clone(), &candidate.edit_sets);
                    continue;
                }
                _ => continue,
            };
            let share = *broken as f64 / self.tried as f64;
            let worth = |edit: &Edit| Worth { text: edit.anchor.clone(), verdict, broken: *broken, share, rule: None };
            lineage.round.worths.extend(candidate.edit_sets.iter().flat_map(EditSet::edits).map(worth));
        }
    }

    fn note_untested(&mut self, lineage: &mut Lineage, text: String, cuts: &[EditSet]) {
        lineage.round.worths.push(Worth { text, verdict: Standing::Untested, broken: 0, share: 0.0, rule: None });
        self.untried.extend(cuts.iter().flat_map(EditSet::edits).cloned());
    }
}
