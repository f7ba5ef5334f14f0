//! Anthropic's Messages API.

use reqwest::Url;
use serde_json::{Value, json};

use super::http::{Dialect, LIST_BOUNDS, STRING_BOUNDS, SchemaSupport, USUAL_REPLY_LIMIT, answer, schema_without};
use super::{Endpoint, Fault, Image, Provider, Reply, Request, Usage, reported};

#[derive(Default)]
pub struct Messages {
    schemas: SchemaSupport,
}

impl Dialect for Messages {
    fn url(&self, endpoint: &Endpoint) -> Url {
        if endpoint.provider == Provider::Vertex {
            return endpoint.at(&format!("publishers/anthropic/models/{}:rawPredict", endpoint.name));
        }
        let versioned = endpoint.url.path().trim_end_matches('/').ends_with("/v1");
        endpoint.at(if versioned { "messages" } else { "v1/messages" })
    }

    fn headers(&self, _: &Endpoint) -> &[(&str, &str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let image = |it: &Image| json!({"type": "image", "source": {"type": "base64", "media_type": it.media_type(), "data": it.data}});
        let content = request.content(image, json!({"type": "text", "text": request.user}));
        let mut body = json!({
            "max_tokens": request.reply_limit.unwrap_or(USUAL_REPLY_LIMIT),
            "messages": [{"role": "user", "content": content}],
        });
        match endpoint.provider {
            Provider::Vertex => body["anthropic_version"] = "vertex-2023-10-16".into(),
            _ => body["model"] = endpoint.name.clone().into(),
        }
        if !request.system.trim().is_empty() {
            body["system"] = json!([{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}]);
        }
        if let Some(temperature) = endpoint.settings.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(schema) = request.schema.as_ref().filter(|_| self.schemas.holds()) {
            let schema = schema_without(schema, &[&STRING_BOUNDS[..], &LIST_BOUNDS].concat());
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
        }
        body
    }

    fn reply(&self, endpoint: &Endpoint, body: &Value) -> Result<Reply, Fault> {
        let blocks = body["content"].as_array().ok_or_else(|| Fault::transient("the reply has no content"))?;
        let count = |name: &str| reported(&body["usage"][name]);
        let cache_read = count("cache_read_input_tokens");
        let cache_write = count("cache_creation_input_tokens");
        let input = count("input_tokens") + cache_read + cache_write;
        let long_cache_write = reported(&body["usage"]["cache_creation"]["ephemeral_1h_input_tokens"]);
        let usage = Usage {
            input,
            output: count("output_tokens"),
            cache_read,
            cache_write,
            long_cache_write,
            ..Usage::default()
        };
        let cut_off = is_cut_off(endpoint, &body["stop_reason"], usage)?;
        let joined = |field: &str| blocks.iter().filter_map(|block| block[field].as_str()).collect::<String>();
        let reply = Reply { cut_off, usage, served_by: body["model"].as_str().map(Into::into), ..Reply::default() };
        answer(endpoint, Some(joined("text")), Some(&joined("thinking")), reply)
    }

    fn adapt(&self, sent: &Value, refusal: &str) -> bool {
        let words = ["output_config", "output format", "structured output", "structured_output"];
        self.schemas.learn(&sent["output_config"]["format"], refusal, &words)
    }

    fn takes_schema(&self) -> bool {
        self.schemas.holds()
    }
}

/// Bedrock names the reasons for stopping alike.
pub fn is_cut_off(endpoint: &Endpoint, stop_reason: &Value, usage: Usage) -> Result<bool, Fault> {
    match stop_reason.as_str() {
        None | Some("end_turn" | "stop_sequence") => Ok(false),
        Some("max_tokens") => Ok(true),
        Some("model_context_window_exceeded") => Err(super::window::too_small(endpoint, "the reply ran into its end")),
        Some(other) => Err(Fault::Unusable { message: format!("the reply stopped early: {other}"), usage }),
    }
}
