//! Asking an Ollama server what it has.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{Result, download};

pub struct Ollama {
    pub address: String,
    http: reqwest::Client,
}

impl Ollama {
    /// The person's own, whether or not it is running.
    pub fn usual() -> Result<Self> {
        let host = std::env::var("OLLAMA_HOST").ok().filter(|host| !host.is_empty()).unwrap_or("127.0.0.1".into());
        Self::at(&match (host.contains("://"), host.contains(':')) {
            (true, _) => host,
            (false, true) => format!("http://{host}"),
            (false, false) => format!("http://{host}:11434"),
        })
    }

    pub fn at(address: &str) -> Result<Self> {
        let http = download::client().no_proxy().timeout(Duration::from_secs(5)).build()?;
        Ok(Self { address: address.trim_end_matches('/').to_owned(), http })
    }

    /// The names of the models that run on this machine, the smallest first. None if there is no server.
    pub async fn models(&self) -> Option<Vec<String>> {
        let tags: Value = self.http.get(format!("{}/api/tags", self.address)).send().await.ok()?.json().await.ok()?;
        let mut local: Vec<&Value> =
            tags["models"].as_array()?.iter().filter(|it| it["remote_host"].is_null()).collect();
        // Models of under a gigabyte are seldom able to follow a rule, so they come last.
        local.sort_by_key(|model| model["size"].as_u64().map(|bytes| (bytes < 1 << 30, bytes)));
        Some(local.iter().filter_map(|model| Some(model["name"].as_str()?.to_owned())).collect())
    }

    pub async fn can(&self, model: &str, capability: &str) -> bool {
        let asked = self.http.post(format!("{}/api/show", self.address)).json(&json!({"model": model})).send();
        let facts: reqwest::Result<Value> = async { asked.await?.json().await }.await;
        facts.is_ok_and(|facts| facts["capabilities"].as_array().is_some_and(|all| all.contains(&json!(capability))))
    }

    pub async fn smallest_model(&self) -> Option<String> {
        for model in self.models().await? {
            if self.can(&model, "completion").await {
                return Some(model);
            }
        }
        None
    }
}
