//! Tasks on which a skill should, or should not, be chosen from the whole catalogue.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::grade::Mark;
use super::{Grade, Measured, Rollout, Stage, schema_of};
use crate::model::{Reply, Request, Scene, find_object};
use crate::skill::{Document, SKILL_FILE};
use crate::tasks::Task;
use crate::text::one_line;
use crate::workspace::Content;

const NONE: &str = "none";
const LOADED: &str = "loaded: ";

#[derive(Deserialize, JsonSchema)]
struct Choice {
    skill: String,
}

#[derive(Default, Serialize)]
pub struct Triggering {
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub unmeasured: usize,
    /// How many of this skill's queries each other one took, and how many of each other's this one took.
    pub stolen_by: BTreeMap<String, usize>,
    pub stolen_from: BTreeMap<String, usize>,
}

impl Stage {
    fn catalogue(&self, skill: &Document) -> BTreeMap<String, String> {
        self.settings.catalogue.clone().into_iter().chain([(self.name.clone(), skill.main().to_owned())]).collect()
    }

    pub(super) fn choice(&self, skill: &Document, task: &Task, is_agent: bool) -> Request {
        let catalogue = self.catalogue(skill);
        let line = |(name, text): (&String, &String)| {
            format!("- {name}: {}\n", one_line(&Document::new(text.clone()).description(), 1024))
        };
        let system = format!(
            "These skills are installed:\n{}\nName the one skill that the user's message calls for, or \"{NONE}\". Answer in JSON.",
            catalogue.iter().map(line).collect::<String>()
        );
        let names: Vec<&str> = catalogue.keys().map(String::as_str).chain([NONE]).collect();
        let mut schema = schema_of::<Choice>();
        schema["properties"]["skill"]["enum"] = names.into();
        let schema = (!is_agent).then_some(schema);
        let files = |(name, text): (String, String)| (name, [(SKILL_FILE.to_owned(), Content::Text(text))].into());
        let scene = is_agent.then(|| Scene {
            skills: catalogue.into_iter().map(files).collect(),
            sandbox: self.sandbox.clone(),
            ..Scene::default()
        });
        Request { system, user: task.prompt.clone(), schema, scene, ..Request::default() }
    }

    /// Puts the choice in the place of the reply's text.
    pub(super) fn grade_choice(
        &self,
        task: &Task,
        should_load: bool,
        reply: &mut Reply,
        is_agent: bool,
    ) -> Measured<Grade> {
        let named = || Some(vec![Choice::deserialize(find_object(&reply.text, "skill")?).ok()?.skill]);
        let mut loaded =
            if is_agent { Some(reply.loaded.clone()) } else { named() }.ok_or("the reply names no skill")?;
        loaded.retain(|name| *name == self.name || self.settings.catalogue.contains_key(name));
        loaded.dedup();
        reply.text = format!("{LOADED}{}", if loaded.is_empty() { NONE.into() } else { loaded.join(", ") });
        let mark = Mark::new("trigger", loaded.contains(&self.name) == should_load, || match &task.skill {
            _ if should_load => format!("this message must load the skill {}", self.name),
            Some(owner) => format!("this message is for the skill {owner}, and must not load {}", self.name),
            None => format!("this message must not load the skill {}", self.name),
        });
        Ok(Grade { checks: vec![mark], threshold: None })
    }
}

impl Rollout {
    /// The skills that were chosen, on a task that is about that.
    pub fn chosen(&self) -> impl Iterator<Item = &str> {
        self.output.strip_prefix(LOADED).into_iter().flat_map(|names| names.split(", ")).filter(|name| *name != NONE)
    }
}

impl Triggering {
    pub fn of<'r>(name: &str, results: impl Iterator<Item = (&'r Task, &'r Rollout)>) -> Self {
        let mut it = Self::default();
        let mut counts = [[0u32; 2]; 2];
        for (task, rollout) in results {
            let should = task.should_trigger == Some(true);
            let did = rollout.chosen().any(|own| own == name);
            match (rollout.grade(), should, did) {
                (None, ..) => it.unmeasured += 1,
                (_, true, false) => {
                    rollout.chosen().for_each(|thief| *it.stolen_by.entry(thief.into()).or_default() += 1)
                }
                (_, false, true) => {
                    task.skill.iter().for_each(|owner| *it.stolen_from.entry(owner.clone()).or_default() += 1)
                }
                _ => {}
            }
            counts[usize::from(should)][usize::from(did)] += u32::from(rollout.grade().is_some());
        }
        let [[_, false_alarms], [misses, hits]] = counts;
        let share = |part: u32, rest: u32| (part + rest > 0).then(|| f64::from(part) / f64::from(part + rest));
        Self { precision: share(hits, false_alarms), recall: share(hits, misses), ..it }
    }
}
