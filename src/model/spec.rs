//! A model's name, resolved to a server or to a program.

use std::collections::BTreeMap;
use std::path::Path;

use super::Usage;
use super::alias::{Alias, Price};
use super::endpoint::{Endpoint, Provider};
use super::image::{Image, ImageFormat};
use super::prices::Listing;
use super::program::{Launcher, Program, Reports};
use crate::error::{Error, Result};
use crate::text::digest;

/// What Ollama gives a model unless it is told otherwise.
const OLLAMA_WINDOW: u64 = 4096;
/// Hosted models have this much or more.
const USUAL_WINDOW: u64 = 64_000;

/// The bytes of an image that Anthropic takes, and that Bedrock and Vertex take for it: 10 and 5 MiB in base64.
const CLAUDES_LARGEST_IMAGE: u64 = 7_864_320;
const A_CLOUDS_LARGEST_IMAGE: u64 = 3_932_160;
const CLAUDES_LONGEST_SIDE: u64 = 8_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// As the person wrote it.
    pub label: String,
    pub settings: Alias,
    pub(super) via: Via,
    listing: Option<Listing>,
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
        let listing = match &via {
            // A model on one's own machine may share its name with a hosted one.
            Via::Server(it) if it.provider == Provider::Ollama => None,
            Via::Server(it) => Listing::find(Some(it.provider.conventions().0), &it.name),
            Via::Program(Program::Agent { model, .. }) => model.as_ref().and_then(|name| Listing::find(None, name)),
            Via::Program(Program::Command(_)) => None,
        };
        Ok(Self { label: label.to_owned(), settings, via, listing })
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

    /// For one request with so many tokens in its prompt.
    pub fn price(&self, prompt_tokens: u64) -> Option<Price> {
        let is_local = self.is_ollama() && self.payer().is_none();
        self.settings
            .price
            .or(is_local.then(Price::default))
            .or_else(|| Some(self.listing.as_ref()?.price(prompt_tokens)))
    }

    /// What was reported, or else by its price, or else by the list price of the model that answered. None if unknown.
    pub fn cost_of(&self, usage: &Usage, served_by: Option<&str>) -> Option<f64> {
        // An agent's count is of many requests, which says nothing of the length of one.
        let prompt_tokens = if self.is_program() { 0 } else { usage.input };
        let by_answer = || Some(Listing::find(None, served_by.filter(|_| !self.is_ollama())?)?.price(prompt_tokens));
        usage.cost.or_else(|| Some(self.price(prompt_tokens).or_else(by_answer)?.of(usage)))
    }

    fn reports(&self) -> Reports {
        match &self.via {
            Via::Program(Program::Agent { launcher, .. }) => launcher.reports,
            Via::Server(it) if it.provider == Provider::Openrouter => Reports::Cost,
            _ => Reports::Tokens,
        }
    }

    /// Whether what a call costs is known, from a price or from the model's own report.
    pub fn is_priced(&self) -> bool {
        self.price(0).is_some() || self.reports() == Reports::Cost
    }

    /// The same, or whether its first reply may name a model that has a price.
    pub fn may_be_priced(&self) -> bool {
        self.is_priced() || self.reports() == Reports::Model
    }

    pub fn has_list_price(&self) -> bool {
        self.settings.price.is_none() && self.listing.is_some()
    }

    /// The most tokens that the model can write, if that is known.
    pub fn longest_reply(&self) -> Option<u64> {
        self.listing.as_ref()?.longest_reply
    }

    /// Why it cannot be sent an image, if that is known beforehand. It completes the words "MODEL ...".
    pub fn refusal_of(&self, image: &Image) -> Option<String> {
        let endpoint = self.endpoint()?;
        let largest = match endpoint.provider {
            _ if self.settings.images.or(self.listing.as_ref().map(|it| it.takes_images)) == Some(false) => {
                return Some("takes no images".into());
            }
            Provider::Anthropic => CLAUDES_LARGEST_IMAGE,
            Provider::Bedrock => A_CLOUDS_LARGEST_IMAGE,
            Provider::Vertex if endpoint.is_claude() => A_CLOUDS_LARGEST_IMAGE,
            Provider::Google | Provider::Vertex => {
                return (image.format == ImageFormat::Gif).then(|| "takes no GIF".into());
            }
            _ => return None,
        };
        (image.bytes > largest || image.pixels.iter().any(|side| *side > CLAUDES_LONGEST_SIDE)).then(|| {
            format!(
                "takes none over {:.2} MiB or {CLAUDES_LONGEST_SIDE} pixels on a side",
                largest as f64 / crate::text::MIB as f64
            )
        })
    }

    /// Whether an agent's own login pays, which may be a flat rate.
    pub fn is_on_subscription(&self) -> bool {
        matches!(&self.via, Via::Program(Program::Agent { launcher, key_env, .. }) if !launcher.account(key_env.as_deref()).has_key())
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
