//! A critic names one flaw, and one minimal edit follows.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::super::consult::Query;
use super::super::measure::Want;
use super::super::prompts::{self, Form, instructions};
use super::super::proposal::{Brief, Proposal};
use super::super::{Engine, Source, Step};
use crate::eval::{Halt, Question, Role, Sampling, object_schema};
use crate::text::{clip, one_line, tagged};

const CATEGORIES: [&str; 6] = ["parsing", "logic", "structure", "quality", "prompt", "ux"];
const MOST_FLAWS_RECALLED: usize = 20;
const LONGEST_FLAW: usize = 300;
const LONGEST_SAMPLE: usize = 3000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flaw {
    pub flaw: String,
    pub category: String,
    /// From 1, which is not worth an edit, to 5.
    pub severity: u64,
    pub fix: String,
}

impl Engine<'_> {
    /// The critic reads the prompt before the one that will judge its edit, so that the edit is not fitted to its test.
    pub(super) async fn criticise(&mut self) -> Result<Flaw, Halt> {
        let (task, incumbent) =
            (&self.train[(self.duels + self.train.len() - 1) % self.train.len()], self.incumbent.clone());
        let wants: Vec<Want> = self.lacking(&[&incumbent], &[task], 1, Sampling::Reusable);
        self.buy(Step::RollOut, &wants).await?;
        self.announce(Step::Reflect);
        let sample = self.ledger.samples(&incumbent, task).iter().rfind(|sample| sample.rollout.grade().is_some());
        let mut parts: Vec<String> = Vec::from_iter(sample.map(|sample| {
            let [prompt, reply] = [&task.prompt, &sample.rollout.output].map(|text| clip(text, LONGEST_SAMPLE));
            format!("{}\n{}", tagged("message", "", &prompt), tagged("reply", "", &reply))
        }));
        let earlier: String = self.flaws.iter().rev().take(MOST_FLAWS_RECALLED).map(|it| format!("\n- {it}")).collect();
        parts
            .extend((!earlier.is_empty()).then(|| format!("These flaws were named before, so name another:{earlier}")));
        parts.push(format!(
            "Name the one flaw of the instructions that most harms the assistant's replies, its category ({}), its \
             severity from 1 (cosmetic, or none is left) to 5 (the job fails), and the fix, each in one sentence. {}",
            CATEGORIES.join(", "),
            self.language()
        ));
        let text = json!({"type": "string", "minLength": 10, "maxLength": LONGEST_FLAW});
        let schema = object_schema(json!({
            "flaw": text, "category": {"type": "string", "enum": CATEGORIES},
            "severity": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "fix": text,
        }));
        let system = format!(
            "You review the instructions of an AI assistant. Answer in JSON.\n\n{}",
            instructions(&incumbent.document)
        );
        let (caller, question) = (
            &self.evaluator.caller,
            Question { role: Role::Optimizer, system, user: parts.join("\n\n"), schema, key: "flaw" },
        );
        let flaw = caller.ask(question, Sampling::Fresh, read).await?;
        let flaw =
            flaw.map_err(|reason| caller.give_up(Role::Optimizer, &reason, "use a model that can write JSON"))?;
        self.flaws.push(flaw.flaw.clone());
        Ok(flaw)
    }

    /// A model that cannot quote an anchor is asked once more, for a rule to append.
    pub(super) async fn mend(&mut self, flaw: &Flaw) -> Result<Vec<Proposal>, Halt> {
        let mut pool = Vec::new();
        for form in [self.open_form(Role::Optimizer), Form::Rule] {
            let question =
                prompts::mend(&self.incumbent.document, form, flaw, &self.rejected, self.policy.trains_scripts);
            let brief = Brief { source: Source::Critic, shown: Vec::new(), same_requirement: None };
            pool = self.consult(vec![Query::Edits(question, brief)]).await?;
            pool.truncate(1);
            if matches!(form, Form::Rule) || !pool.iter().any(|it| it.edit.lacks_anchor(&self.incumbent.document)) {
                break;
            }
            self.vet(std::mem::take(&mut pool));
        }
        pool.iter_mut().for_each(|proposal| proposal.edit.rationale = flaw.flaw.clone());
        Ok(pool)
    }
}

fn read(answer: Value) -> Option<Flaw> {
    let text = |key: &str| Some(one_line(answer[key].as_str()?, LONGEST_FLAW));
    let severity = answer["severity"].as_u64().filter(|severity| (1..=5).contains(severity))?;
    let category = text("category").map(|it| it.to_lowercase()).filter(|it| CATEGORIES.contains(&it.as_str()));
    Some(Flaw { flaw: text("flaw")?, category: category.unwrap_or("quality".into()), severity, fix: text("fix")? })
}
