//! The Gemini API, which Vertex AI serves too.

use reqwest::Url;
use serde_json::{Value, json};

use super::http::{Dialect, STRING_BOUNDS, SchemaSupport, answer, schema_without};
use super::{Endpoint, Fault, Provider, Reply, Request, Usage, reported};

#[derive(Default)]
pub struct Generate {
    schemas: SchemaSupport,
}

impl Dialect for Generate {
    fn url(&self, endpoint: &Endpoint) -> Url {
        let above = match endpoint.provider {
            Provider::Vertex => "publishers/google/",
            _ if endpoint.url.path().contains("/v1") => "",
            _ => "v1beta/",
        };
        endpoint.at(&format!("{above}models/{}:generateContent", endpoint.name.trim_start_matches("models/")))
    }

    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut config = json!({});
        if let Some(limit) = request.reply_limit {
            config["maxOutputTokens"] = limit.into();
        }
        if let Some(temperature) = endpoint.settings.temperature {
            config["temperature"] = temperature.into();
        }
        if let Some(schema) = request.schema.as_ref().filter(|_| self.schemas.holds()) {
            config["responseMimeType"] = "application/json".into();
            config["responseJsonSchema"] = schema_without(schema, &STRING_BOUNDS);
        }
        let images =
            request.images.iter().map(|it| json!({"inlineData": {"mimeType": it.media_type(), "data": it.data}}));
        let parts: Value = images.chain([json!({"text": request.user})]).collect();
        let mut body = json!({"contents": [{"role": "user", "parts": parts}], "generationConfig": config});
        if !request.system.trim().is_empty() {
            body["systemInstruction"] = json!({"parts": [{"text": request.system}]});
        }
        body
    }

    fn reply(&self, endpoint: &Endpoint, body: &Value) -> Result<Reply, Fault> {
        let candidate = &body["candidates"][0];
        let count = |name: &str| reported(&body["usageMetadata"][name]);
        let usage = Usage {
            input: count("promptTokenCount"),
            output: count("candidatesTokenCount") + count("thoughtsTokenCount"),
            cache_read: count("cachedContentTokenCount"),
            ..Usage::default()
        };
        let cut_off = match body["promptFeedback"]["blockReason"].as_str().or(candidate["finishReason"].as_str()) {
            Some("STOP") => false,
            Some("MAX_TOKENS") => true,
            Some(other) => return Err(Fault::Unusable { message: format!("the reply was withheld: {other}"), usage }),
            None => return Err(Fault::transient("the reply is not finished")),
        };
        let joined = |is_thought: bool| -> String {
            let parts = candidate["content"]["parts"].as_array().into_iter().flatten();
            parts.filter(|it| (it["thought"] == true) == is_thought).filter_map(|it| it["text"].as_str()).collect()
        };
        let served_by = body["modelVersion"].as_str().map(Into::into);
        answer(
            endpoint,
            Some(joined(false)),
            Some(&joined(true)),
            Reply { cut_off, usage, served_by, ..Reply::default() },
        )
    }

    fn adapt(&self, sent: &Value, refusal: &str) -> bool {
        self.schemas.learn(&sent["generationConfig"]["responseJsonSchema"], refusal, &["schema", "json mode"])
    }

    fn takes_schema(&self) -> bool {
        self.schemas.holds()
    }
}
