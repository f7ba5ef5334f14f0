//! The bodies of OpenAI's Responses API.

use serde_json::{Value, json};

use super::http::answer;
use super::{Endpoint, Fault, Image, Reply, Request, Usage, reported};

/// The API refuses a lower limit.
const SHORTEST_LIMIT: u64 = 16;

pub fn body(endpoint: &Endpoint, request: &Request, schema: Option<Value>) -> Value {
    let image = |it: &Image| json!({"type": "input_image", "image_url": it.data_url(), "detail": "auto"});
    let input = match request.content(image, json!({"type": "input_text", "text": request.user})) {
        parts @ Value::Array(_) => json!([{"role": "user", "content": parts}]),
        text => text,
    };
    let mut body = json!({"model": endpoint.name, "input": input, "store": false});
    if !request.system.trim().is_empty() {
        body["instructions"] = request.system.clone().into();
    }
    if let Some(limit) = request.reply_limit {
        body["max_output_tokens"] = limit.max(SHORTEST_LIMIT).into();
    }
    if let Some(temperature) = endpoint.settings.temperature {
        body["temperature"] = temperature.into();
    }
    if let Some(schema) = schema {
        body["text"] = json!({"format": {"type": "json_schema", "name": "reply", "strict": true, "schema": schema}});
    }
    body
}

pub fn reply(endpoint: &Endpoint, body: &Value) -> Result<Reply, Fault> {
    let counts = &body["usage"];
    let cause = body["incomplete_details"]["reason"].as_str();
    let usage = Usage {
        input: reported(&counts["input_tokens"]),
        output: reported(&counts["output_tokens"]),
        cache_read: reported(&counts["input_tokens_details"]["cached_tokens"]),
        cache_write: reported(&counts["input_tokens_details"]["cache_write_tokens"]),
        ..Usage::default()
    };
    let items = body["output"].as_array().into_iter().flatten().filter(|item| item["phase"] != "commentary");
    let parts: Vec<&Value> = items.filter_map(|item| item["content"].as_array()).flatten().collect();
    let cut_off = cause == Some("max_output_tokens");
    if (cause.is_some() && !cut_off) || parts.iter().any(|part| part["type"] == "refusal") {
        return Err(Fault::Unusable { message: "the provider withheld the reply".into(), usage });
    }
    let joined = |kind: &str| -> String {
        parts.iter().filter(|part| part["type"] == kind).filter_map(|part| part["text"].as_str()).collect()
    };
    let reply = Reply { cut_off, usage, served_by: body["model"].as_str().map(Into::into), ..Reply::default() };
    answer(endpoint, Some(joined("output_text")), Some(&joined("reasoning_text")), reply)
}
