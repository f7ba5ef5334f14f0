//! Every provider behind one trait. One `send` is one request: retries and caps are the caller's.

mod anthropic;
mod detect;
mod http;
mod json;
mod ollama;
mod openai;
mod spec;
mod window;

use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use detect::detect;
pub use json::{find_object, without_thinking};
pub use spec::{Alias, Price, Provider, Spec};

pub trait Model {
    fn send<'a>(&'a self, request: &'a Request) -> LocalBoxFuture<'a, Result<Reply, Fault>>;
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    /// The part that many requests share, which providers may cache.
    pub system: String,
    pub user: String,
    pub schema: Option<Value>,
    pub reply_limit: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub cut_off: bool,
    pub usage: Usage,
    /// The model and provider that answered, as the server names them.
    pub served_by: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Every prompt token, cached or not.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Dollars, where the server reports them.
    pub cost: Option<f64>,
    /// From the request to its reply.
    pub seconds: f64,
}

/// Why a request gave no usable reply.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The server or the network failed, and may not next time.
    Transient { message: String, wait: Option<Duration>, throttled: bool },
    /// No connection could be made, which no request is to blame for.
    Unreachable(String),
    /// The server refused a field, which later requests will spell its way.
    Dialect(String),
    /// This request went wrong; others may not.
    Unusable { message: String, usage: Usage },
    /// No request can succeed until a person acts.
    Fatal { message: String, hint: String },
}

impl Fault {
    fn transient(message: impl Into<String>) -> Self {
        Self::Transient { message: message.into(), wait: None, throttled: false }
    }

    fn fatal(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Fatal { message: message.into(), hint: hint.into() }
    }
}

impl Request {
    /// No tokenizer makes more than a token of a byte; the rest is for a chat template.
    pub fn most_input_tokens(&self) -> u64 {
        let schema = self.schema.as_ref().map_or(0, |schema| schema.to_string().len());
        (self.system.len() + self.user.len() + schema + 64) as u64
    }

    /// For a call that was sent and whose usage nobody reported.
    pub fn likely_input_tokens(&self) -> u64 {
        self.most_input_tokens() / 4
    }
}

pub fn connect(spec: &Spec) -> crate::error::Result<Box<dyn Model>> {
    Ok(match spec.provider {
        Provider::Anthropic => Box::new(http::Client::new(spec, anthropic::Messages::default())?),
        Provider::Ollama => Box::new(http::Client::new(spec, ollama::Chat)?),
        Provider::Openai | Provider::Openrouter | Provider::Azure => {
            Box::new(http::Client::new(spec, openai::Completions::new(spec))?)
        }
    })
}
