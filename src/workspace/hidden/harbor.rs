//! A Harbor task's verifier, outside its container: the container's paths are rewritten to the workspace's.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Tested;
use crate::sandbox::Needs;
use crate::text::quoted;
use crate::workspace::{CheckOutcome, Workspace, make_room, walk};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verifier {
    /// The task's `tests` folder, from the folder of the tasks.
    pub harbor: String,
    /// Where the agent would have worked.
    pub workdir: String,
}

/// A program of the agent's own would be named by its path.
static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:^| )[\w.+-]+: (?:command )?not found$|python[\d.]*: No module named \w+$")
        .expect("a valid pattern")
});

/// The one called `reward`, or the only one.
fn only_metric(metrics: Value) -> Value {
    let only = metrics.as_object().filter(|all| all.len() == 1).and_then(|all| all.values().next());
    metrics.get("reward").or(only).unwrap_or(&metrics).clone()
}

impl Verifier {
    pub async fn test(
        &self,
        workspace: &Workspace,
        evals: &Path,
        has_network: bool,
        limit: Duration,
    ) -> Result<Tested, String> {
        let rewards = workspace.checks_home.join("logs/verifier");
        // An earlier check may have left links there.
        ["tests", "logs"]
            .iter()
            .try_for_each(|name| make_room(&workspace.checks_home, &workspace.checks_home.join(name)))
            .and_then(|()| self.copy(workspace, evals))
            .and_then(|()| std::fs::create_dir_all(&rewards))
            .map_err(|cause| format!("its tests cannot be laid in: {cause}"))?;
        let script = quoted(&workspace.checks_home.join("tests/test.sh").to_string_lossy());
        let (command, needs) = (workspace.shell(&format!("bash {script}")), Needs { has_network, ..Needs::default() });
        let outcome = CheckOutcome::of(workspace, workspace.run_check(&command, &needs, ""), limit, |_| false).await;
        let (_, output) = outcome.ended("its verifier")?;
        let read = |name: &str| serde_json::from_str::<Value>(&std::fs::read_to_string(rewards.join(name)).ok()?).ok();
        let reward = read("reward.json").map(only_metric).or_else(|| read("reward.txt"));
        let score = reward.as_ref().and_then(Value::as_f64).filter(|it| (0.0..=1.0).contains(it));
        if let Some(lacking) = MISSING_PROGRAM.find(&output).filter(|_| score < Some(1.0)) {
            return Err(format!("its verifier needs a program of its image: {}", lacking.as_str().trim()));
        }
        Ok(Tested { score: score.ok_or("its tests wrote no reward from 0 to 1")?, output })
    }

    fn copy(&self, workspace: &Workspace, evals: &Path) -> std::io::Result<()> {
        let pattern = format!(r"(?<before>^|[^\w./~}}-])(?<place>/tests|/logs|{})\b", regex::escape(&self.workdir));
        let places = Regex::new(&pattern).map_err(std::io::Error::other)?;
        let from = evals.join(&self.harbor);
        let moved = |found: &Captures| match &found["place"] {
            place if place == self.workdir => format!("{}{}", &found["before"], workspace.folder.display()),
            place => format!("{}{}{place}", &found["before"], workspace.checks_home.display()),
        };
        for file in walk(&from) {
            let file = file?;
            let copy = workspace.checks_home.join("tests").join(file.strip_prefix(&from).unwrap_or(&file));
            std::fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
            std::fs::copy(&file, &copy)?;
            if let Ok(text) = std::fs::read_to_string(&file) {
                std::fs::write(copy, places.replace_all(&text, moved).as_bytes())?;
            }
        }
        Ok(())
    }
}
