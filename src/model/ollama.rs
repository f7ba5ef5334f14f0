//! Ollama's own chat API, which unlike its `/v1` can refuse a prompt that does not fit.

use reqwest::Url;
use serde_json::{Value, json};

use super::http::{Dialect, answer};
use super::{Endpoint, Fault, Reply, Request, Usage, reported};

pub struct Chat;

impl Dialect for Chat {
    fn url(&self, endpoint: &Endpoint) -> Url {
        endpoint.at("api/chat")
    }

    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let system = (!request.system.trim().is_empty()).then(|| json!({"role": "system", "content": request.system}));
        let messages: Vec<Value> =
            system.into_iter().chain([json!({"role": "user", "content": request.user})]).collect();
        // Left to itself, Ollama drops the start of a long prompt in silence.
        let mut body = json!({
            "model": endpoint.name, "messages": messages, "stream": false, "truncate": false, "shift": false, "options": {},
        });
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
