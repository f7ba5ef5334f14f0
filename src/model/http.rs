//! What all HTTP providers share: sending, and sorting failures by what can be done about them.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::credentials::Credentials;
use super::trouble::{Trouble, diagnose, refuses_images, stated_delay};
use super::window::{Window, too_small};
use super::{Endpoint, Fault, Image, Model, REJECTED, Reply, Request, Usage};
use crate::error::{Error, Result};
use crate::redact::redact;
use crate::text::{MIB, one_line};

const LARGEST_REPLY: u64 = 16 * MIB;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// One provider's way of asking and answering.
pub trait Dialect {
    fn url(&self, endpoint: &Endpoint) -> Url;
    fn headers(&self, _endpoint: &Endpoint) -> &[(&str, &str)] {
        &[]
    }
    fn body(&self, endpoint: &Endpoint, request: &Request) -> Value;
    fn reply(&self, endpoint: &Endpoint, body: &Value) -> Result<Reply, Fault>;
    /// Learns from a refusal of the body that was `sent`. True if the next one will differ.
    fn adapt(&self, _sent: &Value, _refusal: &str) -> bool {
        false
    }
    /// False once the server has refused a schema.
    fn takes_schema(&self) -> bool {
        true
    }
    /// Asks for a larger window from now on. True if that may hold the request.
    fn widen(&self, _endpoint: &Endpoint, _request: &Request, _sent: &Value) -> bool {
        false
    }
}

pub struct Client<D> {
    http: reqwest::Client,
    endpoint: Endpoint,
    credentials: Credentials,
    dialect: D,
    window: Window,
    has_answered: Cell<bool>,
}

pub fn client_for(url: &Url) -> Result<reqwest::Client> {
    // Fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring builds with a C compiler alone on every platform")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("git-skillopt/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect could carry a key in a provider's own header to another host.
        .redirect(reqwest::redirect::Policy::none());
    if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // A local server should work on a machine that has no certificates.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(|cause| {
        Error::unmeasured(format!("cannot set up HTTP: {}", root_cause(&cause)))
            .hint("install the system's CA certificates, or set SSL_CERT_FILE")
    })
}

impl<D: Dialect> Client<D> {
    pub fn new(endpoint: &Endpoint, dialect: D) -> Result<Self> {
        let http = client_for(&endpoint.url)?;
        Ok(Self {
            http,
            credentials: Credentials::new(endpoint)?,
            endpoint: endpoint.clone(),
            dialect,
            window: Window::default(),
            has_answered: Cell::new(false),
        })
    }

    async fn exchange(&self, request: &Request) -> Result<Reply, Fault> {
        let images = request.images.iter().map(Image::loaded).collect::<Result<_, String>>();
        let images = images.map_err(|message| Fault::fatal(message, "put it back, or start the command anew"))?;
        let mut request = Request { images, ..request.clone() };
        if !self.dialect.takes_schema() {
            request.show_schema();
        }
        let request = &request;
        let mut sent = self.dialect.body(&self.endpoint, request);
        overlay(&mut sent, &self.endpoint.settings.extra.clone().into());
        match self.post(request, &sent).await {
            Err(Fault::TooLarge { message, .. }) if self.dialect.widen(&self.endpoint, request, &sent) => {
                Err(Fault::Dialect(message))
            }
            result => result,
        }
    }

    async fn post(&self, request: &Request, sent: &Value) -> Result<Reply, Fault> {
        let url = self.dialect.url(&self.endpoint);
        let mut post = self.http.post(url.clone()).json(sent);
        for (name, value) in self.dialect.headers(&self.endpoint) {
            post = post.header(*name, *value);
        }
        let post = self.credentials.authorize(post, &url, sent).await?;
        let mut response = post.send().await.map_err(|cause| self.network_fault(&cause))?;
        let status = response.status().as_u16();
        let wait = requested_wait(response.headers());
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.network_fault(&cause))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() as u64 > LARGEST_REPLY {
                return Err(Fault::Unusable { message: "the reply is over 16 MiB".into(), usage: Usage::default() });
            }
        }
        let text = String::from_utf8_lossy(&bytes);
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        let errors = [&body["error"], &body[0]["error"], &body["choices"][0]["error"]];
        let error = errors.into_iter().find(|error| !error.is_null());
        if status != 200 || error.is_some() {
            let whole = if body.is_object() { &body } else { &text.as_ref().into() };
            let error = error.unwrap_or(whole);
            if !request.images.is_empty() && refuses_images(&error.to_string()) {
                return Err(Fault::TakesNoImages(self.shown(error["message"].as_str().unwrap_or(&error.to_string()))));
            }
            return Err(self.classify(status, error, wait, sent));
        }
        if !body.is_object() {
            return Err(Fault::transient(format!("the reply is not JSON: {}", self.shown(&text))));
        }
        self.has_answered.set(true);
        let mut reply = self.dialect.reply(&self.endpoint, &body)?;
        self.window.check(&self.endpoint, request, &reply)?;
        if reply.usage.input + reply.usage.output == 0 {
            // A server that reports nothing must not slip under a cap on tokens.
            reply.usage.input = request.likely_input_tokens();
            reply.usage.output = reply.text.len() as u64 / 4 + 1;
        }
        reply.text = self.credentials.hidden_in(&reply.text);
        Ok(reply)
    }

    fn network_fault(&self, cause: &reqwest::Error) -> Fault {
        let message = format!("cannot reach {}: {}", self.endpoint.host(), self.shown(&root_cause(cause)));
        if cause.is_builder() {
            Fault::fatal(message, "check the key for stray characters")
        } else if message.contains("certificate") {
            Fault::fatal(message, "add the server's CA to the system's store, or set SSL_CERT_FILE")
        } else if cause.is_connect() {
            Fault::Unreachable(message)
        } else {
            Fault::transient(message)
        }
    }

    fn classify(&self, status: u16, error: &Value, wait: Option<Duration>, sent: &Value) -> Fault {
        let whole = error.to_string();
        // Gateways answer 200 and put the real status in the body.
        let inner = error["code"].to_string().trim_matches('"').parse().ok().filter(|code| (400..600).contains(code));
        let status = if status == 200 { inner.unwrap_or(502) } else { status };
        let said = error["message"].as_str().or(error.as_str()).unwrap_or(&whole);
        let upstream = error["metadata"]["raw"].as_str().map(|raw| format!(": {raw}")).unwrap_or_default();
        let message = format!("{} (HTTP {status})", self.shown(&format!("{said}{upstream}")));
        let wait = wait.or_else(|| stated_delay(&whole));
        let usage = Usage::default();
        match diagnose(Some(status), &whole, wait) {
            // Bedrock denies access to a request that asks a model without a cache for one.
            None | Some(Trouble::Refused) if self.dialect.adapt(sent, &whole.to_lowercase()) => Fault::Dialect(message),
            // Vertex says the same of a limit by the minute, and of a model for which the project has no quota at all.
            Some(Trouble::Throttled) if whole.contains("per_base_model") && !self.has_answered.get() => Fault::fatal(
                format!("the quota is used up: {message}"),
                "try again in a minute, or ask Google for quota for this model",
            ),
            Some(Trouble::Filtered) => Fault::Rejected { message, hint: "reword that task, or leave it out".into() },
            Some(Trouble::CutOff) => {
                Fault::Unusable { message: format!("{message}; raise `max_tokens` in a model alias"), usage }
            }
            Some(Trouble::TooLong) => too_small(&self.endpoint, &message),
            Some(Trouble::NoQuota) => {
                Fault::fatal(format!("the quota is used up: {message}"), "add credit, or wait until the quota resets")
            }
            Some(Trouble::Refused) => Fault::fatal(format!("the key was refused: {message}"), self.credentials.hint()),
            Some(Trouble::Throttled) => Fault::Transient { message, wait, throttled: true },
            Some(Trouble::Passing) => Fault::transient(message),
            None => {
                let Endpoint { name, .. } = &self.endpoint;
                let url = self.dialect.url(&self.endpoint);
                let place = format!("{}{}", self.endpoint.host(), url.path());
                let other = if place.ends_with("chat/completions") {
                    "; for the Responses API, set `responses = true` in an alias"
                } else {
                    ""
                };
                let hint = format!("check that {place} serves a model called \"{name}\", and its settings{other}");
                match status {
                    400 | 422 => Fault::Rejected { message, hint },
                    _ => Fault::fatal(format!("{REJECTED}: {message}"), hint),
                }
            }
        }
    }

    fn shown(&self, text: &str) -> String {
        one_line(&redact(&self.credentials.hidden_in(text)), 300)
    }
}

impl<D: Dialect> Model for Client<D> {
    fn send<'a>(&'a self, request: &'a Request) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        Box::pin(self.exchange(request))
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let number = |name: &str| header(name)?.trim().parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?;
        Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0).or(number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// Merges a person's extra fields into a body, table by table.
fn overlay(body: &mut Value, extra: &Value) {
    match extra.as_object() {
        Some(fields) if body.is_object() => fields.iter().for_each(|(key, value)| overlay(&mut body[key], value)),
        _ => *body = extra.clone(),
    }
}

/// Whether a server enforces schemas, which it is taken to do until it refuses one.
#[derive(Default)]
pub struct SchemaSupport {
    was_refused: Cell<bool>,
}

impl SchemaSupport {
    pub fn holds(&self) -> bool {
        !self.was_refused.get()
    }

    /// True if a refusal has any of some words, and a schema was sent.
    pub fn learn(&self, sent: &Value, refusal: &str, words: &[&str]) -> bool {
        let is_blamed = !sent.is_null() && words.iter().any(|word| refusal.contains(word));
        self.was_refused.update(|was_refused| was_refused || is_blamed);
        is_blamed
    }
}

/// For an API that needs a limit on the reply. Thinking counts towards it.
pub const USUAL_REPLY_LIMIT: u64 = 16_000;

/// Keywords that some providers' structured output refuses.
pub const STRING_BOUNDS: [&str; 3] = ["minLength", "maxLength", "pattern"];
pub const LIST_BOUNDS: [&str; 2] = ["minItems", "maxItems"];

/// A schema without the keywords that a provider's structured output refuses.
pub fn schema_without(schema: &Value, keywords: &[&str]) -> Value {
    let Some(fields) = schema.as_object() else { return schema.clone() };
    let kept = fields.iter().filter(|(key, _)| !keywords.contains(&key.as_str()));
    Value::Object(kept.map(|(key, value)| (key.clone(), schema_without(value, keywords))).collect())
}

/// The answer of a reply that may hold only reasoning, or nothing.
pub fn answer(
    endpoint: &Endpoint,
    content: Option<String>,
    reasoning: Option<&str>,
    reply: Reply,
) -> Result<Reply, Fault> {
    let unusable = |message: &str| Err(Fault::Unusable { message: message.into(), usage: reply.usage });
    match (content, reasoning.filter(|text| !text.is_empty())) {
        (Some(text), _) if !text.trim().is_empty() => Ok(Reply { text, ..reply }),
        (_, Some(text)) if endpoint.settings.reasoning_as_answer => Ok(Reply { text: text.into(), ..reply }),
        _ if reply.cut_off => Ok(reply),
        (_, Some(_)) => {
            unusable("the reply has reasoning and no answer; `reasoning_as_answer` in a model alias uses it")
        }
        (_, None) => unusable("the reply is empty"),
    }
}
