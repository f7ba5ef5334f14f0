//! A critic names one flaw.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::eval::{Caller, Halt, Question, Role, Sampling, schema_of};
use crate::record::Flaw;
use crate::skill::Document;
use crate::text::{clip, one_line, tagged};

const CATEGORIES: [&str; 6] = ["parsing", "logic", "structure", "quality", "prompt", "ux"];
const MEANINGS: &str = "parsing: the input is misread. logic: a rule is wrong, missing or at odds with another. structure: the \
    reply's parts or their order. quality: its depth, accuracy or tone. prompt: a rule is vague, buried or wasteful. ux: the \
    reply is hard to use. A rule that is there may itself be the flaw.";
const MOST_FLAWS_RECALLED: usize = 20;
const LONGEST_FLAW: usize = 300;
const LONGEST_SAMPLE: usize = 12_000;

/// `sample` is a prompt and the reply to it, `flaws` were named before, and `language` is a sentence on how to write.
pub async fn criticise(
    caller: &Caller,
    skill: &Document,
    sample: Option<[&str; 2]>,
    flaws: &[String],
    language: &str,
) -> Result<Flaw, Halt> {
    let mut parts: Vec<String> = Vec::from_iter(sample.map(|sample| {
        let [prompt, reply] = sample.map(|text| clip(text, LONGEST_SAMPLE));
        format!("{}\n{}", tagged("message", "", &prompt), tagged("reply", "", &reply))
    }));
    let earlier: String = flaws.iter().rev().take(MOST_FLAWS_RECALLED).map(|it| format!("\n- {it}")).collect();
    parts.extend((!earlier.is_empty()).then(|| {
        format!("These flaws were named before. If no other is real, say so, with a severity of 1:{earlier}")
    }));
    parts.push(format!(
        "Name the one flaw of the instructions that most harms the assistant's replies, its category, its \
             severity from 1 (cosmetic, or none is left) to 5 (the job fails), and the fix, each in one sentence. {language} \
 Give that language's name, in English, as \"language\".\n\n\
             The categories are these. {MEANINGS}"
    ));
    let schema = schema_of::<Answer>();
    let system = format!("You review the instructions of an AI assistant. Answer in JSON.\n\n{}", skill.with_purpose());
    let question = Question { role: Role::Optimizer, system, user: parts.join("\n\n"), schema, key: "flaw" };
    let flaw = caller.ask(question, Sampling::Fresh, read).await?;
    Ok(flaw.map_err(|reason| caller.give_up(Role::Optimizer, &reason, "use a model that can write JSON"))?)
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    #[schemars(length(min = 10, max = LONGEST_FLAW))]
    flaw: String,
    #[schemars(with = "String", extend("enum" = CATEGORIES))]
    category: Option<String>,
    #[schemars(extend("enum" = [1, 2, 3, 4, 5]))]
    severity: u64,
    #[schemars(length(min = 10, max = LONGEST_FLAW))]
    fix: String,
    #[schemars(with = "String", length(max = 30))]
    language: Option<String>,
}

fn read(answer: Value) -> Option<Flaw> {
    let Answer { flaw, category, severity, fix, language } = serde_json::from_value(answer).ok()?;
    let category = category.map(|it| it.trim().to_lowercase()).filter(|it| CATEGORIES.contains(&it.as_str()));
    (1..=5).contains(&severity).then(|| Flaw {
        flaw: one_line(&flaw, LONGEST_FLAW),
        category: category.unwrap_or("quality".into()),
        severity,
        fix: one_line(&fix, LONGEST_FLAW),
        language: language.map(|name| one_line(&name, 30)).filter(|name| !matches!(name.as_str(), "" | "English")),
    })
}
