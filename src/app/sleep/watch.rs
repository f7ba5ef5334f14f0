//! Whether what was learned has worked: the corrections that came back after their rules were adopted.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use crate::app::Context;
use crate::error::Result;
use crate::eval::{Evaluator, Halt, Role};
use crate::harvest::{Complaint, Harvest};
use crate::record::MethodName;
use crate::store::{Diary, Watch, WatchedRule};
use crate::tasks::writer;
use crate::text::clip;

/// A complaint is clipped to this, which is about 150 tokens.
const LONGEST_COMPLAINT: usize = 600;
const TOKENS_A_COMPLAINT: usize = 400;
const MOST_A_CALL: usize = 40;

/// A rule that a night wrote, and that the person's copy now has.
#[derive(Serialize)]
pub struct AdoptedRule {
    pub skill: String,
    pub rule: String,
    pub commit: String,
    #[serde(flatten)]
    pub watched: WatchedRule,
    #[serde(skip)]
    key: String,
}

/// One that no night has seen yet counts as adopted when its file last changed.
pub fn adopted_rules(context: &Context, diary: &Diary) -> Result<Vec<AdoptedRule>> {
    let trained = diary.nights.iter().flat_map(|night| &night.runs).map(|(file, _)| file);
    let files: BTreeSet<_> = trained.chain(diary.lessons.iter().map(|it| &it.skill)).collect();
    let mut rules = Vec::new();
    for subject in files.into_iter().filter(|file| file.is_file()).filter_map(|file| context.subject_at(file).ok()) {
        let store = &subject.store;
        let copy = store.copy(&subject.skill)?.text;
        let changed = subject.skill.file.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.try_into().ok());
        let unseen = WatchedRule { adopted: changed.unwrap_or_else(Timestamp::now), nights: 0, relapses: Vec::new() };
        let mut methods = HashMap::new();
        for edit in store.known_edits()?.into_iter().rev().filter(|it| it.change.adds_text() && it.change.is_in(&copy))
        {
            if !methods.contains_key(&edit.run) {
                methods.insert(edit.run.clone(), store.run(&edit.run)?.map(|run| run.record.policy.method.name()));
            }
            let key = crate::text::digest(&(&store.name, edit.change.identity()));
            let watched = diary.watch.rules.get(&key);
            if methods[&edit.run] == Some(MethodName::Sleep) || watched.is_some() {
                rules.push(AdoptedRule {
                    skill: store.name.clone(),
                    rule: edit.change.added.join("\n").trim().to_owned(),
                    commit: edit.commit.to_string(),
                    watched: watched.unwrap_or(&unseen).clone(),
                    key,
                });
            }
        }
    }
    Ok(rules)
}

/// Takes in which skills were loaded, and starts to watch each new rule. Returns the complaints that may repeat one.
pub fn observe<'h>(watch: &mut Watch, rules: &[AdoptedRule], harvest: &'h Harvest) -> Vec<&'h Complaint> {
    watch.since = watch.since.into_iter().chain(harvest.earliest).min();
    watch.loaded.extend(harvest.loaded.clone());
    watch.rules.extend(rules.iter().map(|it| (it.key.clone(), it.watched.clone())));
    let is_due =
        |it: &&Complaint| Some(it.at) > watch.checked_until && rules.iter().any(|rule| it.at > rule.watched.adopted);
    harvest.complaints.iter().filter(is_due).collect()
}

pub async fn find_relapses(
    evaluator: &Evaluator,
    watch: &mut Watch,
    rules: &[AdoptedRule],
    complaints: &[&Complaint],
) -> Result<(), Halt> {
    let wordings: Vec<&str> = rules.iter().map(|it| it.rule.as_str()).collect();
    let fitting = (evaluator.caller.spec(Role::Optimizer).window() as usize / TOKENS_A_COMPLAINT).clamp(1, MOST_A_CALL);
    for batch in complaints.chunks(fitting) {
        let texts: Vec<String> = batch.iter().map(|it| clip(&it.text, LONGEST_COMPLAINT)).collect();
        let broken =
            writer::broken_rules(evaluator, &wordings, &texts.iter().map(String::as_str).collect::<Vec<&str>>())
                .await?;
        let broken = broken.map_err(|reason| {
            evaluator.caller.give_up(Role::Optimizer, &reason, "check the model, and run `git skillopt sleep` again")
        })?;
        for (complaint, rule) in batch.iter().zip(broken) {
            if let Some(rule) = rule.and_then(|at| watch.rules.get_mut(&rules[at].key))
                && complaint.at > rule.adopted
                && !rule.relapses.contains(complaint)
            {
                rule.relapses.push((*complaint).clone());
            }
        }
    }
    Ok(())
}

/// Notes that all up to the latest request has been held against the rules.
pub fn close(watch: &mut Watch, rules: &[AdoptedRule], harvest: &Harvest) {
    let times = harvest.episodes.iter().map(|it| it.at).chain(harvest.complaints.iter().map(|it| it.at));
    let Some(latest) = times.max().filter(|latest| Some(*latest) > watch.checked_until) else { return };
    for rule in rules.iter().filter(|rule| latest > rule.watched.adopted) {
        watch.rules.entry(rule.key.clone()).and_modify(|it| it.nights += 1);
    }
    watch.checked_until = Some(latest);
}
