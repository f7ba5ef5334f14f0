//! A model's name, resolved to a server or to a program.

use std::collections::BTreeMap;
use std::path::Path;

use super::alias::{Alias, Price};
use super::endpoint::{Endpoint, Provider};
use super::program::{Launcher, Program};
use crate::error::{Error, Result};
use crate::text::digest;

/// What Ollama gives a model unless it is told otherwise.
const OLLAMA_WINDOW: u64 = 4096;
/// Hosted models have this much or more.
const USUAL_WINDOW: u64 = 64_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// As the person wrote it.
    pub label: String,
    pub settings: Alias,
    pub(super) via: Via,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Via {
    Server(Box<Endpoint>),
    Program(Program),
}

impl Spec {
    /// A `cmd:` model's relative paths are looked up in `folders`.
    pub fn resolve(
        label: &str,
        aliases: &BTreeMap<String, Alias>,
        folders: &[&Path],
        agents: &[&'static Launcher],
    ) -> Result<Self> {
        let plain = || Alias { model: label.to_owned(), ..Alias::default() };
        let settings = aliases.get(label).cloned().unwrap_or_else(plain);
        if settings.price.is_some_and(|price| !(price.input >= 0.0 && price.output >= 0.0)) {
            return Err(Error::usage(format!("{label} has a negative price")).hint("give dollars for a million tokens"));
        }
        let via = match (Endpoint::resolve(label, &settings)?, Program::resolve(label, &settings, folders, agents)?) {
            (Some(endpoint), _) => Via::Server(endpoint.into()),
            (_, Some(program)) => Via::Program(program),
            _ => {
                let names: Vec<&str> = agents.iter().map(|agent| agent.name).collect();
                return Err(Error::usage(format!("\"{}\" does not name a model", settings.model)).hint(format!(
                    "write openai:NAME, or the same with anthropic, google, ollama, openrouter, azure, bedrock, vertex or \
                     responses; one of {}; cmd:PROGRAM; or the name of a [models.NAME] table in the config",
                    names.join(", ")
                )));
            }
        };
        Ok(Self { label: label.to_owned(), settings, via })
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        match &self.via {
            Via::Server(endpoint) => Some(endpoint),
            Via::Program(_) => None,
        }
    }

    /// Whether it runs on this machine, in a workspace, and may use tools.
    pub fn is_program(&self) -> bool {
        self.endpoint().is_none()
    }

    /// Whether it is a program that reports the tools and the skills that it uses.
    pub fn is_agent(&self) -> bool {
        matches!(&self.via, Via::Program(Program::Agent { .. }))
    }

    /// The limit on a reply that is sent whether or not anything is capped.
    pub fn reply_limit(&self) -> Option<u64> {
        let needs_one = matches!(&self.via, Via::Server(it) if [Provider::Anthropic, Provider::Bedrock, Provider::Openrouter].contains(&it.provider) || (it.provider == Provider::Vertex && it.is_claude()));
        self.settings.max_tokens.or(needs_one.then_some(super::http::USUAL_REPLY_LIMIT))
    }

    pub fn is_ollama(&self) -> bool {
        self.endpoint().is_some_and(|endpoint| endpoint.provider == Provider::Ollama)
    }

    /// The tokens that it can read in one request, as far as its settings tell.
    pub fn window(&self) -> u64 {
        let num_ctx = || self.settings.extra.get("options")?["num_ctx"].as_u64();
        self.settings.window.or_else(num_ctx).unwrap_or(if self.is_ollama() { OLLAMA_WINDOW } else { USUAL_WINDOW })
    }

    /// The variable that should hold a key and does not.
    pub fn missing_key(&self) -> Option<&str> {
        self.endpoint().filter(|_| self.payer().is_none() && !self.is_ollama())?.key_env.as_deref()
    }

    pub fn price(&self) -> Option<Price> {
        self.settings.price.or((self.is_ollama() && self.payer().is_none()).then(Price::default))
    }

    /// Whether what a call costs is known, from a price or from the model's own report.
    pub fn is_priced(&self) -> bool {
        self.price().is_some()
            || match &self.via {
                Via::Program(program) => program.reports_cost(),
                Via::Server(endpoint) => endpoint.provider == Provider::Openrouter,
            }
    }

    /// None for a server that gets no key.
    pub fn payer(&self) -> Option<String> {
        match &self.via {
            Via::Server(it) => {
                let login = it.login_command().map(|line| format!("`{line}`"));
                let signer = it.is_signed().then(|| "AWS_ACCESS_KEY_ID".into());
                let holder = it.key().and(it.key_env.clone()).or(login).or(signer)?;
                Some(format!("the account of {holder} at {}", it.host()))
            }
            Via::Program(program) => Some(program.payer()),
        }
    }

    /// Where its replies come from.
    pub fn address(&self) -> String {
        self.endpoint().map_or_else(String::new, |endpoint| endpoint.url.to_string())
    }

    /// Names everything that can change a reply, apart from the request and the server.
    pub fn behaviour(&self) -> String {
        let Alias { model, temperature, max_tokens, reasoning_as_answer, extra, .. } = &self.settings;
        let settings = digest(&(model, temperature, max_tokens, reasoning_as_answer, extra));
        match &self.via {
            Via::Server(_) => settings,
            Via::Program(program) => digest(&(settings, program.fingerprint())),
        }
    }

    /// Names where replies come from, so that the cache never answers for another server or another build.
    pub fn source(&self) -> String {
        match &self.via {
            Via::Server(_) => self.address(),
            Via::Program(program) => digest(&program.surroundings()),
        }
    }
}
