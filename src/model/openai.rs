//! Chat Completions: OpenAI, Azure, OpenRouter and every compatible server. A model that lacks it is asked through
//! the Responses API.

use std::cell::Cell;

use reqwest::Url;
use serde_json::{Value, json};

use super::alias::LimitField;
use super::http::{Dialect, LIST_BOUNDS, STRING_BOUNDS, SchemaSupport, USUAL_REPLY_LIMIT, answer, schema_without};
use super::{Endpoint, Fault, Image, Provider, Reply, Request, Usage, reported, responses};
use crate::text::digest;

pub struct Completions {
    limit_field: Cell<LimitField>,
    limit_field_settled: Cell<bool>,
    schemas: SchemaSupport,
    uses_responses: Cell<bool>,
}

fn is_openai_itself(endpoint: &Endpoint) -> bool {
    endpoint.url.host_str() == Some("api.openai.com")
}

/// With the person's own key to a provider, OpenRouter's `cost` is only its fee.
fn cost(usage: &Value) -> Option<f64> {
    let upstream =
        if usage["is_byok"] == true { usage["cost_details"]["upstream_inference_cost"].as_f64()? } else { 0.0 };
    usage["cost"].as_f64().map(|own| own + upstream).filter(|cost| *cost >= 0.0)
}

impl Completions {
    pub fn new(endpoint: &Endpoint) -> Self {
        // Compatible servers that do not know the newer field ignore it, which would lift the limit.
        let newer = is_openai_itself(endpoint) || endpoint.provider == Provider::Azure;
        let usual = if newer { LimitField::MaxCompletionTokens } else { LimitField::MaxTokens };
        Self {
            limit_field: Cell::new(endpoint.settings.max_tokens_field.unwrap_or(usual)),
            limit_field_settled: Cell::new(endpoint.settings.max_tokens_field.is_some()),
            schemas: SchemaSupport::default(),
            uses_responses: Cell::new(endpoint.provider == Provider::Responses || endpoint.settings.responses),
        }
    }

    fn limit_name(&self) -> &'static str {
        match self.limit_field.get() {
            LimitField::MaxTokens => "max_tokens",
            LimitField::MaxCompletionTokens => "max_completion_tokens",
        }
    }
}

impl Dialect for Completions {
    fn url(&self, endpoint: &Endpoint) -> Url {
        endpoint.at(if self.uses_responses.get() { "responses" } else { "chat/completions" })
    }

    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let lists: &[&str] = if endpoint.provider == Provider::Openai { &[] } else { &LIST_BOUNDS };
        let schema = request.schema.as_ref().filter(|_| self.schemas.holds());
        let schema = schema.map(|schema| schema_without(schema, &[&STRING_BOUNDS, lists].concat()));
        if self.uses_responses.get() {
            return responses::body(endpoint, request, schema);
        }
        let system = match endpoint.provider {
            Provider::Openrouter => {
                json!([{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}])
            }
            _ => json!(request.system),
        };
        let system = (!request.system.trim().is_empty()).then(|| json!({"role": "system", "content": system}));
        let image = |it: &Image| json!({"type": "image_url", "image_url": {"url": it.data_url()}});
        let content = request.content(image, json!({"type": "text", "text": request.user}));
        let messages: Vec<Value> = system.into_iter().chain([json!({"role": "user", "content": content})]).collect();
        let mut body = json!({"model": endpoint.name, "messages": messages});
        // With no limit, OpenRouter holds back the price of the model's longest reply for each request.
        let usual = (endpoint.provider == Provider::Openrouter).then_some(USUAL_REPLY_LIMIT);
        if let Some(limit) = request.reply_limit.or(usual) {
            body[self.limit_name()] = limit.into();
        }
        if let Some(temperature) = endpoint.settings.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(schema) = schema {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "strict": true, "schema": schema}});
        }
        if is_openai_itself(endpoint) {
            body["prompt_cache_key"] = digest(&request.system).into();
        }
        body
    }

    fn reply(&self, endpoint: &Endpoint, body: &Value) -> Result<Reply, Fault> {
        if body["output"].is_array() {
            return responses::reply(endpoint, body);
        }
        let choice = &body["choices"][0];
        let counts = &body["usage"];
        let message = &choice["message"];
        let finish = choice["finish_reason"].as_str();
        if !message.is_object() || finish == Some("error") {
            return Err(Fault::transient("the reply has no choices"));
        }
        let usage = Usage {
            input: reported(&counts["prompt_tokens"]),
            output: reported(&counts["completion_tokens"]),
            cache_read: reported(&counts["prompt_tokens_details"]["cached_tokens"]),
            cache_write: reported(&counts["prompt_tokens_details"]["cache_write_tokens"]),
            cost: cost(counts),
            ..Usage::default()
        }
        .out_of(reported(&counts["total_tokens"]));
        if finish == Some("content_filter") || message["refusal"].as_str().is_some_and(|text| !text.is_empty()) {
            return Err(Fault::Unusable { message: "the provider withheld the reply".into(), usage });
        }
        let content = match &message["content"] {
            Value::Array(parts) => Some(parts.iter().filter_map(|part| part["text"].as_str()).collect()),
            other => other.as_str().map(str::to_owned),
        };
        let served: Vec<&str> = [&body["model"], &body["provider"]].into_iter().filter_map(Value::as_str).collect();
        let served_by = (!served.is_empty()).then(|| served.join(" via "));
        let reasoning = message["reasoning_content"].as_str().or(message["reasoning"].as_str());
        answer(
            endpoint,
            content,
            reasoning,
            Reply { cut_off: finish == Some("length"), usage, served_by, ..Reply::default() },
        )
    }

    fn adapt(&self, sent: &Value, refusal: &str) -> bool {
        let names_responses = ["v1/responses", "responses api", "not a chat model", "operationnotsupported"]
            .iter()
            .any(|words| refusal.contains(words));
        if names_responses && sent.get("messages").is_some() {
            self.uses_responses.set(true);
            return true;
        }
        let blamed = |field: &str| sent.get(field).is_some() && refusal.contains(field);
        if blamed("max_tokens") || blamed("max_completion_tokens") {
            // Requests that were in flight together must switch it only once.
            if !self.limit_field_settled.replace(true) {
                self.limit_field.set(match self.limit_field.get() {
                    LimitField::MaxTokens => LimitField::MaxCompletionTokens,
                    LimitField::MaxCompletionTokens => LimitField::MaxTokens,
                });
            }
            return sent.get(self.limit_name()).is_none();
        }
        let format = sent.get("response_format").unwrap_or(&sent["text"]["format"]);
        self.schemas.learn(format, refusal, &["response_format", "json_schema", "text.format"])
    }

    fn takes_schema(&self) -> bool {
        self.schemas.holds()
    }
}
