//! Asking a model for JSON.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Caller, Halt, Measured, Role, Sampling};
use crate::model::{Request, find_object};
use crate::text::one_line;

pub struct Question {
    pub role: Role,
    pub system: String,
    pub user: String,
    pub schema: Value,
    /// The top-level key that tells the answer from other JSON in a reply.
    pub key: &'static str,
}

pub enum NoAnswer {
    /// The call gave no reply.
    Failed(String),
    /// No reply held an answer.
    Unreadable(String),
}

/// The schema of an answer's type, as strict structured output wants it: inline, closed, and with every field required.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let strict = RecursiveTransform(|schema: &mut Schema| {
        // Some providers refuse these, and the prompt says what they would.
        for key in ["title", "description", "format", "minimum", "default"] {
            schema.remove(key);
        }
        if let Some(fields) = schema.get("properties").and_then(Value::as_object) {
            schema.insert("required".into(), fields.keys().cloned().collect());
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    settings.with_transform(strict).into_generator().into_root_schema_for::<T>().into()
}

/// Takes a field out of an object's schema, for a question that does not ask for it.
pub fn omit(object: &mut Value, field: &str) {
    object["properties"].as_object_mut().map(|fields| fields.shift_remove(field));
    object["required"].as_array_mut().into_iter().for_each(|names| names.retain(|name| name != field));
}

/// Reads a type whose fields all have defaults. Not every server enforces a schema, so a field of the wrong type counts as missing.
pub fn read_loosely<T: DeserializeOwned + Default>(answer: &Value) -> T {
    let fields =
        answer.as_object().into_iter().flatten().filter(|(key, value)| T::deserialize(json!({*key: value})).is_ok());
    T::deserialize(fields.map(|(key, value)| (key.clone(), value.clone())).collect::<Value>()).unwrap_or_default()
}

impl Caller {
    /// Asks once more if `read` finds no answer in the reply.
    pub async fn ask<T>(
        &self,
        question: Question,
        sampling: Sampling,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Measured<T>, Halt> {
        self.ask_about(question, Request::default(), sampling, read).await
    }

    /// The same, where `base` holds what the request has besides its question.
    pub async fn ask_about<T>(
        &self,
        question: Question,
        base: Request,
        sampling: Sampling,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Measured<T>, Halt> {
        let answer = self.ask_with(question, base, 2, sampling, read).await?;
        Ok(answer.map_err(|(NoAnswer::Failed(reason) | NoAnswer::Unreadable(reason))| reason))
    }

    /// The same with so many tries, and with the kind of a failure.
    pub async fn ask_with<T>(
        &self,
        question: Question,
        base: Request,
        tries: usize,
        sampling: Sampling,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Result<T, NoAnswer>, Halt> {
        let Question { role, system, user, schema, key } = question;
        // A server that enforces no schema may leave out a key that it has nothing to put under.
        let others = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned());
        let keys: Vec<String> = [key.to_owned()].into_iter().chain(others).collect();
        let mut request = Request { system, user, schema: Some(schema), ..base };
        if request.scene.is_some() && self.spec(role).is_agent() && !request.system.is_empty() {
            // An agent that has a workspace takes no system message.
            request.user = format!("{}\n\n{}", std::mem::take(&mut request.system), request.user);
        }
        let mut unreadable = String::new();
        for _ in 0..tries {
            let reply = match self.call(role, &request, sampling).await? {
                Ok(reply) => reply,
                Err(reason) => return Ok(Err(NoAnswer::Failed(reason))),
            };
            let mut answer = keys.iter().find_map(|key| find_object(&reply.text, key));
            if let (Role::Optimizer | Role::Oracle, Some(answer)) = (role, &mut answer) {
                self.quotations.borrow_mut().scrub_answer(answer);
            }
            if let Some(answer) = answer.and_then(&read) {
                return Ok(Ok(answer));
            }
            self.reject_answer(role, &request, sampling)?;
            unreadable = one_line(&reply.text, 80);
            request.show_schema();
        }
        Ok(Err(NoAnswer::Unreadable(format!("the {}'s reply has no readable `{key}`: {unreadable}", role.name()))))
    }
}

#[test]
fn a_types_schema_is_closed_and_requires_even_what_its_reader_can_do_without() {
    #[derive(Default, serde::Deserialize, JsonSchema)]
    #[serde(default)]
    struct Answer {
        /// Not for the model.
        count: usize,
        #[schemars(with = "String", length(max = 9))]
        title: Option<String>,
        unasked: bool,
    }
    let mut schema = schema_of::<Answer>();
    omit(&mut schema, "unasked");
    let fields = json!({"count": {"type": "integer"}, "title": {"type": "string", "maxLength": 9}});
    assert_eq!(
        schema,
        json!({"type": "object", "properties": fields, "required": ["count", "title"], "additionalProperties": false})
    );
    let Answer { count, title, unasked } = read_loosely(&json!({"count": 3, "title": ["a"], "unasked": null}));
    assert_eq!((count, title, unasked), (3, None, false));
}
