//! Amazon Bedrock's Converse API.

use std::cell::Cell;

use reqwest::Url;
use serde_json::{Value, json};

use super::anthropic::is_cut_off;
use super::http::{Dialect, LIST_BOUNDS, STRING_BOUNDS, SchemaSupport, USUAL_REPLY_LIMIT, answer, schema_without};
use super::{Endpoint, Fault, Reply, Request, Usage, reported};

/// What nearly every model takes, for a refusal that names no limit.
const SHORT_REPLY_LIMIT: u64 = 2_048;

#[derive(Default)]
pub struct Converse {
    schemas: SchemaSupport,
    has_no_cache: Cell<bool>,
    /// The longest reply of the model, once it has refused a longer one.
    longest_reply: Cell<Option<u64>>,
}

impl Dialect for Converse {
    fn url(&self, endpoint: &Endpoint) -> Url {
        // The name may be an ARN, and is one part of the path.
        endpoint.at(&format!("model/{}/converse", endpoint.name.replace('/', "%2F").replace(':', "%3A")))
    }

    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let images =
            request.images.iter().map(|it| json!({"image": {"format": it.format, "source": {"bytes": it.data}}}));
        let content: Value = images.chain([json!({"text": request.user})]).collect();
        let mut body = json!({"messages": [{"role": "user", "content": content}]});
        if !request.system.trim().is_empty() {
            let cache_point = (!self.has_no_cache.get()).then(|| json!({"cachePoint": {"type": "default"}}));
            body["system"] = [json!({"text": request.system})].into_iter().chain(cache_point).collect();
        }
        // With none, Claude stops at 4,096 tokens.
        let limit = request.reply_limit.unwrap_or(USUAL_REPLY_LIMIT);
        body["inferenceConfig"]["maxTokens"] = limit.min(self.longest_reply.get().unwrap_or(limit)).into();
        if let Some(temperature) = endpoint.settings.temperature {
            body["inferenceConfig"]["temperature"] = temperature.into();
        }
        if let Some(schema) = request.schema.as_ref().filter(|_| self.schemas.holds()) {
            let schema = schema_without(schema, &[&STRING_BOUNDS[..], &LIST_BOUNDS].concat()).to_string();
            body["outputConfig"]["textFormat"] =
                json!({"type": "json_schema", "structure": {"jsonSchema": {"name": "reply", "schema": schema}}});
        }
        body
    }

    fn reply(&self, endpoint: &Endpoint, body: &Value) -> Result<Reply, Fault> {
        let blocks = body["output"]["message"]["content"].as_array();
        let blocks = blocks.ok_or_else(|| Fault::transient("the reply has no content"))?;
        let count = |name: &str| reported(&body["usage"][name]);
        let cache_read = count("cacheReadInputTokens");
        let cache_write = count("cacheWriteInputTokens");
        let input = count("inputTokens") + cache_read + cache_write;
        let details = body["usage"]["cacheDetails"].as_array().into_iter().flatten();
        let long_cache_write = details.filter(|it| it["ttl"] == "1h").map(|it| reported(&it["inputTokens"])).sum();
        let usage = Usage {
            input,
            output: count("outputTokens"),
            cache_read,
            cache_write,
            long_cache_write,
            ..Usage::default()
        };
        let cut_off = is_cut_off(endpoint, &body["stopReason"], usage)?;
        let joined = |path: &str| blocks.iter().filter_map(|block| block.pointer(path)?.as_str()).collect::<String>();
        let reasoning = joined("/reasoningContent/reasoningText/text");
        answer(endpoint, Some(joined("/text")), Some(&reasoning), Reply { cut_off, usage, ..Reply::default() })
    }

    fn adapt(&self, sent: &Value, refusal: &str) -> bool {
        let says = |words: &[&str]| words.iter().any(|it| refusal.contains(it));
        if says(&["prompt caching", "cachepoint"]) && !sent["system"][1].is_null() {
            self.has_no_cache.set(true);
            return true;
        }
        if says(&["maximum tokens", "maxtokens", "max_tokens", "max_gen_len"]) {
            let asked = reported(&sent["inferenceConfig"]["maxTokens"]);
            let numbers = refusal.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
            let limit = numbers.filter(|it| (SHORT_REPLY_LIMIT..asked).contains(it)).min().unwrap_or(SHORT_REPLY_LIMIT);
            self.longest_reply.set(Some(limit));
            return limit < asked;
        }
        let words = ["outputconfig", "output_config", "structured output"];
        self.schemas.learn(&sent["outputConfig"]["textFormat"], refusal, &words)
    }

    fn takes_schema(&self) -> bool {
        self.schemas.holds()
    }
}
