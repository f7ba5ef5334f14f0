//! What proves who is asking: a key, a token from a cloud's own program, or AWS's signature.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::alias::variable;
use super::{Endpoint, Fault, Provider};
use crate::error::{Error, Result};
use crate::process;
use crate::redact::redact;
use crate::text::one_line;

/// The clouds' programs give tokens that last five minutes or more.
const RENEWED_AFTER: Duration = Duration::from_secs(240);
/// Local servers take dummy keys such as "none", which are ordinary words in a reply.
const SHORTEST_KEY: usize = 12;

pub struct Credentials {
    endpoint: Endpoint,
    headers: HeaderMap,
    /// What the login command last printed, and when.
    printed: Mutex<Option<(String, Instant)>>,
    /// All that was sent, which a server might say back.
    secrets: RefCell<Vec<String>>,
}

impl Credentials {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        let mut headers = HeaderMap::new();
        let mut secrets = Vec::from_iter(endpoint.key());
        let mut given: Vec<(String, String)> = endpoint.settings.headers.clone().into_iter().collect();
        for (name, source) in &endpoint.settings.headers_env {
            let lacking = || Error::usage(format!("{source} is not set")).hint(format!("it holds the header {name}"));
            let value = variable(source).ok_or_else(lacking)?;
            secrets.push(value.clone());
            given.push((name.clone(), value));
        }
        if endpoint.provider == Provider::Anthropic && endpoint.settings.url.is_none() {
            let lines = variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
            given.extend(lines.lines().filter_map(|line| line.split_once(':')).map(|it| (it.0.into(), it.1.into())));
        }
        for (name, value) in given {
            let (Ok(key), Ok(value)) = (HeaderName::try_from(name.trim()), HeaderValue::try_from(value.trim())) else {
                return Err(Error::usage(format!("the header {name:?} of {} cannot be sent", endpoint.label))
                    .hint("a header's name has no space, and its value no line break"));
            };
            headers.insert(key, value);
        }
        Ok(Self { endpoint: endpoint.clone(), headers, printed: Mutex::default(), secrets: secrets.into() })
    }

    pub async fn authorize(&self, post: RequestBuilder, url: &Url, body: &Value) -> Result<RequestBuilder, Fault> {
        let post = match (self.endpoint.key(), self.endpoint.login_command()) {
            (Some(key), _) => self.with_key(post, &key),
            _ if self.endpoint.is_signed() => self.signed(post, url, body).await?,
            (None, Some(line)) => self.with_key(post, &self.run(&line).await?),
            (None, None) => post,
        };
        Ok(post.headers(self.headers.clone()))
    }

    fn with_key(&self, post: RequestBuilder, key: &str) -> RequestBuilder {
        match self.endpoint.key_header() {
            Some(name) => post.header(name, key),
            None => post.bearer_auth(key),
        }
    }

    /// A call in flight is waited for when we are told to stop. A login is not: it may wait for a person, and costs nothing.
    async fn run(&self, line: &str) -> Result<String, Fault> {
        tokio::select! {
            printed = self.printed_by(line) => printed,
            () = process::signalled() => Err(Fault::Unreachable(format!("`{line}` was stopped"))),
        }
    }

    async fn printed_by(&self, line: &str) -> Result<String, Fault> {
        let mut printed = self.printed.lock().await;
        if let Some((text, _)) = printed.as_ref().filter(|(_, at)| at.elapsed() < RENEWED_AFTER) {
            return Ok(text.clone());
        }
        let failure = |cause: &str| {
            Fault::fatal(format!("`{line}` gave no credentials: {}", one_line(&redact(cause), 300)), self.hint())
        };
        let words = shlex::split(line).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or_else(|| failure("it is no command"))?;
        let mut command = tokio::process::Command::new(which::which(program).map_err(|it| failure(&it.to_string()))?);
        command.args(arguments);
        let command =
            process::supervised(&command, Vec::new(), process::Output::Files).map_err(|it| failure(&it.to_string()))?;
        let finished = process::run(command, "").await.map_err(|cause| failure(&cause.to_string()))?;
        let text = finished.stdout.trim().to_owned();
        if finished.code != Some(0) || text.is_empty() {
            return Err(failure(&finished.stderr));
        }
        self.secrets.borrow_mut().push(text.clone());
        *printed = Some((text.clone(), Instant::now()));
        Ok(text)
    }

    async fn aws(&self) -> Result<aws_credential_types::Credentials, Fault> {
        let [id, secret, token] = match self.endpoint.login_command() {
            Some(line) => {
                let exported: Value = serde_json::from_str(&self.run(&line).await?).unwrap_or_default();
                ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|key| exported[key].as_str().map(Into::into))
            }
            None => ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable),
        };
        let (id, secret) = id.zip(secret).ok_or_else(|| Fault::fatal("there are no AWS credentials", self.hint()))?;
        Ok(aws_credential_types::Credentials::new(id, secret, token, None, "git-skillopt"))
    }

    async fn signed(&self, post: RequestBuilder, url: &Url, body: &Value) -> Result<RequestBuilder, Fault> {
        let identity = self.aws().await?.into();
        let body = body.to_string();
        let region = super::endpoint::aws_region().unwrap_or_default();
        let failure = |cause: String| Fault::fatal(format!("the request cannot be signed: {cause}"), self.hint());
        let terms = aws_sigv4::sign::v4::SigningParams::builder()
            .identity(&identity)
            .region(&region)
            .name("bedrock")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(|cause| failure(cause.to_string()))?;
        let request =
            SignableRequest::new("POST", url.as_str(), std::iter::empty(), SignableBody::Bytes(body.as_bytes()));
        let signature = request.and_then(|it| sign(it, &terms.into())).map_err(|cause| failure(cause.to_string()))?;
        Ok(signature.output().headers().fold(post, |post, (name, value)| post.header(name, value)))
    }

    pub fn hint(&self) -> String {
        let Endpoint { key_env, label, .. } = &self.endpoint;
        match (key_env, self.endpoint.login_command()) {
            (Some(name), Some(line)) => format!("log in so that `{line}` works, or set {name}"),
            (None, Some(line)) => format!("check that `{line}` prints a working key"),
            (Some(name), None) => format!("set {name} to a working key for {}", self.endpoint.host()),
            (None, None) => format!("name the key's variable as `key_env` in [models.{label}]"),
        }
    }

    pub fn hidden_in(&self, text: &str) -> String {
        let secrets = self.secrets.borrow();
        let keys = secrets.iter().filter(|key| key.len() >= SHORTEST_KEY);
        keys.fold(text.to_owned(), |text, key| text.replace(key, "[redacted]"))
    }
}
