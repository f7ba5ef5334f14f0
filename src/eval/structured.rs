//! Asking a model for JSON.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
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

/// An object as strict structured output wants it: inline, closed, and with every field required.
pub fn object_schema(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// The same for a type. Each of its structs must deny unknown fields, and have no optional one.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    // Some providers refuse these, and the prompt says what they would.
    let plain = RecursiveTransform(|schema: &mut Schema| {
        for key in ["title", "description", "format", "minimum"] {
            schema.remove(key);
        }
    });
    settings.with_transform(plain).into_generator().into_root_schema_for::<T>().into()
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
    #[derive(JsonSchema)]
    #[schemars(deny_unknown_fields)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Answer {
        /// Not for the model.
        count: usize,
        #[schemars(with = "String", length(max = 9))]
        title: Option<String>,
    }
    let fields = json!({"count": {"type": "integer"}, "title": {"type": "string", "maxLength": 9}});
    assert_eq!(schema_of::<Answer>(), object_schema(fields));
}
