//! Every provider behind one trait. One `send` is one request: retries and caps are the caller's.

mod alias;
mod anthropic;
mod bedrock;
mod credentials;
mod detect;
mod endpoint;
mod google;
mod http;
mod image;
mod json;
mod ollama;
mod openai;
pub mod patch;
mod prices;
pub mod program;
mod responses;
mod scene;
mod scoring;
mod spec;
mod trace;
mod trouble;
mod window;

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use alias::{Alias, Price, variable};
pub use detect::detect;
pub use image::{Image, LARGEST_IMAGES};
pub use json::{find_object, without_thinking};
pub use prices::PRICES_DATE;
pub use scene::{Access, Layout, Scene, Steering, ToolCall};
pub use scoring::RealFix;
pub use spec::Spec;
pub use trace::{LONGEST_TEXT, Trace, TraceStep};

use crate::sandbox::Sandbox;
use crate::workspace::Workspace;
use crate::workspace::hidden::Tested;
use endpoint::{Endpoint, Provider};
use spec::Via;

/// Opens the reason for which one request was turned down, in records too.
pub const REJECTED: &str = "the request was refused";

pub trait Model {
    fn send<'a>(&'a self, request: &'a Request) -> LocalBoxFuture<'a, Result<Reply, Fault>>;
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    /// The part that many requests share, which providers may cache.
    pub system: String,
    pub user: String,
    /// They go with the user's message. A program gets them as files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub schema: Option<Value>,
    pub reply_limit: Option<u64>,
    /// For a program that does a task. It then has `system` as a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene: Option<Scene>,
    /// Dollars that the cap has left, for a program that can stop itself.
    #[serde(skip)]
    pub cost_limit: Option<f64>,
    /// Whether its sender can ask again in fewer words, so that a window too small for it need not end the run.
    #[serde(skip)]
    pub can_shrink: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub cut_off: bool,
    pub usage: Usage,
    /// The model and provider that answered, as the server names them.
    pub served_by: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolCall>,
    /// The skills that an agent loaded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loaded: Vec<String>,
    /// Whether each of the scene's checks passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<bool>,
    /// What each of them printed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub check_outputs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested: Option<Tested>,
    #[serde(skip_serializing_if = "Trace::is_empty")]
    pub trace: Trace,
    /// Where a program worked and the paths that it changed, until its checks have run.
    #[serde(skip)]
    pub workspace: Option<Rc<Workspace>>,
    #[serde(skip)]
    pub changed: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Every prompt token, cached or not.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of those that is kept for an hour, at a higher price.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub long_cache_write: u64,
    /// Dollars, where the server reports them.
    pub cost: Option<f64>,
    /// From the request to its reply.
    pub seconds: f64,
}

pub fn is_zero(count: &u64) -> bool {
    *count == 0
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
    /// The server turned this request down, and did not say whether it would take others.
    Rejected { message: String, hint: String },
    /// The server turned the request down for having images.
    TakesNoImages(String),
    /// The request does not fit the model's window.
    TooLarge { message: String, hint: String },
    /// No request can succeed until a person acts.
    Fatal { message: String, hint: String },
}

/// A count of tokens as a server or an agent reports it, bounded so that no sum of them overflows.
pub fn reported(count: &Value) -> u64 {
    count.as_u64().unwrap_or_default().min(u32::MAX.into())
}

impl Usage {
    /// Some servers count thinking in the total alone.
    pub fn out_of(self, total: u64) -> Self {
        Self { output: self.output.max(total.saturating_sub(self.input)), ..self }
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            output: self.output.saturating_add(more.output),
            cache_read: self.cache_read.saturating_add(more.cache_read),
            cache_write: self.cache_write.saturating_add(more.cache_write),
            long_cache_write: self.long_cache_write.saturating_add(more.long_cache_write),
            cost: self.cost.into_iter().chain(more.cost).reduce(|own, more| own + more),
            seconds: self.seconds + more.seconds,
        }
    }
}

impl Fault {
    /// With what the earlier turns of the same call used.
    fn after(self, earlier: Usage) -> Self {
        match self {
            Self::Unusable { message, usage } => Self::Unusable { message, usage: usage.plus(earlier) },
            fault => fault,
        }
    }

    fn transient(message: impl Into<String>) -> Self {
        Self::Transient { message: message.into(), wait: None, throttled: false }
    }

    pub fn fatal(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Fatal { message: message.into(), hint: hint.into() }
    }
}

impl Request {
    /// No tokenizer makes more than a token of a byte; the rest is for a chat template.
    pub fn most_input_tokens(&self) -> u64 {
        self.text_bytes() + self.images.iter().map(Image::most_tokens).sum::<u64>()
    }

    fn text_bytes(&self) -> u64 {
        let schema = self.schema.as_ref().map_or(0, |schema| schema.to_string().len());
        (self.system.len() + self.user.len() + schema + 64) as u64
    }

    /// Spells the schema out, for a server that does not enforce it.
    pub fn show_schema(&mut self) {
        let Some(schema) = &self.schema else { return };
        let reminder = format!("\n\nReply with one JSON object that fits this schema, and nothing else: {schema}");
        if !self.user.ends_with(&reminder) {
            self.user += &reminder;
        }
    }

    /// For a model that is asked about a task, and cannot see some of its images.
    pub fn leave_out_images(&mut self, cannot_see: impl Fn(&Image) -> bool) {
        let names = Vec::from_iter(self.images.extract_if(.., |image| cannot_see(image)).map(|image| image.name));
        if !names.is_empty() {
            self.user += &format!(
                "\n\nThe AI was shown these images, which could not be attached for you: {}.",
                names.join(", ")
            );
        }
    }

    /// The user's message as a provider takes it: its text alone, or a part for each image and then one for the text.
    fn content(&self, image: impl Fn(&Image) -> Value, text: Value) -> Value {
        if self.images.is_empty() {
            self.user.clone().into()
        } else {
            self.images.iter().map(image).chain([text]).collect()
        }
    }

    /// Those of its skill and its task, counted as a forecast counts them.
    pub fn prompt_tokens(&self) -> u64 {
        (self.system.len() + self.user.len()) as u64 / 4 + self.images.iter().map(Image::likely_tokens).sum::<u64>()
    }

    /// For a call that was sent and whose usage nobody reported.
    pub fn likely_input_tokens(&self) -> u64 {
        self.text_bytes() / 4 + self.images.iter().map(Image::likely_tokens).sum::<u64>()
    }
}

/// `sandbox` is for a program that is asked a question. A task brings its own.
pub fn connect(spec: &Spec, sandbox: &Rc<Sandbox>) -> crate::error::Result<Box<dyn Model>> {
    let endpoint = match &spec.via {
        Via::Program(program) => {
            return Ok(Box::new(program::Connected { program: program.clone(), sandbox: sandbox.clone() }));
        }
        Via::Server(endpoint) => endpoint,
    };
    Ok(match endpoint.provider {
        Provider::Anthropic => Box::new(http::Client::new(endpoint, anthropic::Messages::default())?),
        Provider::Ollama => Box::new(http::Client::new(endpoint, ollama::Chat::default())?),
        Provider::Vertex if endpoint.is_claude() => {
            Box::new(http::Client::new(endpoint, anthropic::Messages::default())?)
        }
        Provider::Google | Provider::Vertex => Box::new(http::Client::new(endpoint, google::Generate::default())?),
        Provider::Bedrock => Box::new(http::Client::new(endpoint, bedrock::Converse::default())?),
        Provider::Openai | Provider::Responses | Provider::Openrouter | Provider::Azure => {
            Box::new(http::Client::new(endpoint, openai::Completions::new(endpoint))?)
        }
    })
}

#[cfg(any(test, fuzzing))]
pub fn read_as_every_provider(text: &str) {
    use http::Dialect;
    let alias = Alias { model: "openai:m".into(), url: Some("http://localhost".into()), ..Alias::default() };
    let (Ok(Some(server)), Ok(body)) = (endpoint::Endpoint::resolve("", &alias), serde_json::from_str(text)) else {
        return;
    };
    let dialects: [&dyn Dialect; 5] = [
        &anthropic::Messages::default(),
        &ollama::Chat::default(),
        &google::Generate::default(),
        &bedrock::Converse::default(),
        &openai::Completions::new(&server),
    ];
    for reply in dialects.into_iter().filter_map(|dialect| dialect.reply(&server, &body).ok()) {
        drop(window::Window::default().check(&server, &Request::default(), &reply));
        Price::default().of(&reply.usage);
    }
}
