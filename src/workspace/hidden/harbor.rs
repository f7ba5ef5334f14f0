//! A Harbor task's verifier, outside its container: the container's paths are rewritten to the workspace's.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Tested;
use crate::sandbox::Needs;
use crate::text::{MIB, code_words, quoted, read_text};
use crate::workspace::{CheckOutcome, Workspace, make_room, walk};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verifier {
    /// The task's `tests` folder, from the folder of the tasks.
    pub harbor: String,
    /// Where the agent would have worked.
    pub workdir: String,
}

/// What a shell or Python says of a program or a module that it cannot find. One of the agent's own has a path.
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:sh|\d): ([\w.+-]+): (?:command )?not found$|No module named '?(\w+)'?$")
        .expect("a valid pattern")
});

/// Each absolute path that starts with one of some folders, which is then in the group `place`.
pub fn paths_below(folders: &[&str]) -> Regex {
    let whole = |folder: &&str| regex::escape(folder) + if folder.ends_with('/') { "" } else { r"\b" };
    let folders = Vec::from_iter(folders.iter().map(whole)).join("|");
    Regex::new(&format!(r"(?<before>^|[^\w./~}}-])(?<place>{folders})")).expect("a valid pattern")
}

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
        let read = |name: &str| std::fs::read_to_string(rewards.join(name)).ok();
        let score = match read("reward.json").and_then(|text| serde_json::from_str(&text).ok()) {
            Some(metrics) => only_metric(metrics).as_f64(),
            None => read("reward.txt").and_then(|text| text.trim().parse().ok()),
        };
        let score = score.filter(|it| (0.0..=1.0).contains(it));
        if let Some(name) = self.lacking(&output, evals).filter(|_| score < Some(1.0)) {
            return Err(format!("its verifier needs a program of its image: {name}"));
        }
        Ok(Tested { score: score.ok_or("its tests wrote no reward from 0 to 1")?, output })
    }

    /// A program or a module that the verifier asked for and did not find. A module that the instruction names is the
    /// agent's to write.
    fn lacking<'o>(&self, output: &'o str, evals: &Path) -> Option<&'o str> {
        let tests = evals.join(&self.harbor);
        let has =
            |file: &Path, name: &str| code_words(&read_text(file, MIB).unwrap_or_default()).any(|word| word == name);
        let is_of_the_image = |module: &&str| {
            walk(&tests).flatten().any(|file| has(&file, module))
                && !has(&tests.with_file_name("instruction.md"), module)
        };
        MISSING.captures_iter(output).find_map(|found| {
            let [program, module] = [1, 2].map(|group| found.get(group).map(|it| it.as_str()));
            program.or(module.filter(is_of_the_image))
        })
    }

    fn copy(&self, workspace: &Workspace, evals: &Path) -> std::io::Result<()> {
        let places = paths_below(&["/tests", "/logs", &self.workdir]);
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
