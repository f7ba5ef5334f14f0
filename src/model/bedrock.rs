//! Amazon Bedrock's Converse API.

use reqwest::Url;
use serde_json::{Value, json};

use super::anthropic::is_cut_off;
use super::http::{Dialect, LIST_BOUNDS, STRING_BOUNDS, SchemaSupport, answer, schema_without};
use super::{Endpoint, Fault, Reply, Request, Usage, reported};

#[derive(Default)]
pub struct Converse {
    schemas: SchemaSupport,
}

impl Dialect for Converse {
    fn url(&self, endpoint: &Endpoint) -> Url {
        // The name may be an ARN, and is one part of the path.
        endpoint.at(&format!("model/{}/converse", endpoint.name.replace('/', "%2F").replace(':', "%3A")))
    }

    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut body = json!({"messages": [{"role": "user", "content": [{"text": request.user}]}]});
        if !request.system.trim().is_empty() {
            body["system"] = json!([{"text": request.system}]);
        }
        if let Some(limit) = request.reply_limit {
            body["inferenceConfig"]["maxTokens"] = limit.into();
        }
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
        let usage = Usage { input, output: count("outputTokens"), cache_read, cache_write, ..Usage::default() };
        let cut_off = is_cut_off(endpoint, &body["stopReason"], usage)?;
        let joined = |path: &str| blocks.iter().filter_map(|block| block.pointer(path)?.as_str()).collect::<String>();
        let reasoning = joined("/reasoningContent/reasoningText/text");
        answer(endpoint, Some(joined("/text")), Some(&reasoning), Reply { cut_off, usage, ..Reply::default() })
    }

    fn adapt(&self, sent: &Value, refusal: &str) -> bool {
        let words = ["outputconfig", "output_config", "structured output"];
        self.schemas.learn(&sent["outputConfig"]["textFormat"], refusal, &words)
    }

    fn takes_schema(&self) -> bool {
        self.schemas.holds()
    }
}
