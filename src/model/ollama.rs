//! Ollama's own chat API, which unlike its `/v1` can refuse a prompt that does not fit.

use std::cell::Cell;

use reqwest::Url;
use serde_json::{Value, json};

use super::http::{Dialect, answer};
use super::{Endpoint, Fault, Reply, Request, Usage, reported};

/// Room for a reply and its thinking, where nobody set a limit.
const REPLY_ROOM: u64 = 4096;

#[derive(Default)]
pub struct Chat {
    /// The window to ask for. It only grows, since each change loads the model again.
    window: Cell<Option<u64>>,
}

impl Dialect for Chat {
    fn url(&self, endpoint: &Endpoint) -> Url {
        endpoint.at("api/chat")
    }

    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let system = (!request.system.trim().is_empty()).then(|| json!({"role": "system", "content": request.system}));
        let mut user = json!({"role": "user", "content": request.user});
        if !request.images.is_empty() {
            user["images"] = request.images.iter().map(|it| it.data.as_str()).collect();
        }
        let messages: Vec<Value> = system.into_iter().chain([user]).collect();
        // Left to itself, Ollama drops the start of a long prompt in silence.
        let mut body = json!({
            "model": endpoint.name, "messages": messages, "stream": false, "truncate": false, "shift": false, "options": {},
        });
        if let Some(window) = endpoint.settings.window.or(self.window.get()) {
            body["options"]["num_ctx"] = window.into();
        }
        if let Some(limit) = request.reply_limit {
            body["options"]["num_predict"] = limit.into();
        }
        if let Some(temperature) = endpoint.settings.temperature {
            body["options"]["temperature"] = temperature.into();
        }
        if let Some(schema) = &request.schema {
            body["format"] = schema.clone();
        }
        body
    }

    fn widen(&self, endpoint: &Endpoint, request: &Request, sent: &Value) -> bool {
        let is_fixed = endpoint.settings.window.is_some()
            || endpoint.settings.extra.get("options").is_some_and(|options| options.get("num_ctx").is_some());
        let wanted = (request.most_input_tokens() / 2 + request.reply_limit.unwrap_or(REPLY_ROOM)).next_power_of_two();
        self.window.update(|window| window.max(Some(wanted)));
        !is_fixed && sent["options"]["num_ctx"].as_u64() < Some(wanted)
    }

    fn reply(&self, endpoint: &Endpoint, body: &Value) -> Result<Reply, Fault> {
        let message = &body["message"];
        if !message.is_object() || body["done"] == false {
            return Err(Fault::transient("the reply is not finished"));
        }
        let count = |name: &str| reported(&body[name]);
        let reply = Reply {
            cut_off: body["done_reason"] == "length",
            usage: Usage { input: count("prompt_eval_count"), output: count("eval_count"), ..Usage::default() },
            served_by: body["model"].as_str().map(Into::into),
            ..Reply::default()
        };
        answer(endpoint, message["content"].as_str().map(Into::into), message["thinking"].as_str(), reply)
    }
}
