//! Asking a model for JSON.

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

/// An object as strict structured output wants it: inline, closed, and with every field required.
pub fn object_schema(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

impl Caller {
    /// Asks once more if `read` finds no answer in the reply.
    pub async fn ask<T>(
        &self,
        question: Question,
        sampling: Sampling,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Measured<T>, Halt> {
        let Question { role, system, user, schema, key } = question;
        let reminder = format!("\n\nReply with one JSON object that fits this schema, and nothing else: {schema}");
        let mut request = Request { system, user, schema: Some(schema), ..Request::default() };
        let mut unreadable = String::new();
        for _ in 0..2 {
            let reply = match self.call(role, &request, sampling).await? {
                Ok(reply) => reply,
                Err(reason) => return Ok(Err(reason)),
            };
            if let Some(answer) = find_object(&reply.text, key).and_then(&read) {
                return Ok(Ok(answer));
            }
            self.reject_answer(role, &request, sampling);
            unreadable = one_line(&reply.text, 80);
            request.user += &reminder;
        }
        Ok(Err(format!("the {}'s reply has no readable `{key}`: {unreadable}", role.name())))
    }
}
