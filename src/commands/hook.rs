use std::path::Path;

use serde_json::json;

use super::context::Context;
use crate::error::{AtPath, Error, Result};

const SCRIPT: &str = include_str!("../../hooks/pre-push");
const SIGNATURE: &str = "Installed by `git skillopt hook install`";
const HOOK: &str = "pre-push";
/// The script runs this after its own check.
const EARLIER: &str = "pre-push.before-skillopt";

/// Install or remove the pre-push hook that runs `check`
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Set the hook up where git looks for it. One that is there already keeps running
    Install,
    /// Remove it, and put back the one that was there
    #[command(alias = "remove")]
    Uninstall,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let folder = context.repository()?.hooks_folder()?;
        let (is_changed, done, idle) = match self.verb {
            Verb::Install => (install(&folder)?, "installed", "is installed already"),
            Verb::Uninstall => (remove(&folder)?, "removed", "is not ours, or is not there"),
        };
        let (file, is_chained) = (context.shown(&folder.join(HOOK)), exists(&folder.join(EARLIER)));
        let mut summary = if is_changed { format!("{done} {file}") } else { format!("{file} {idle}") };
        if is_chained {
            summary += &format!("\nThe hook that was there runs after it, as {EARLIER}.");
        }
        context.print(json!({"file": file, "changed": is_changed, "chained": is_chained}), &summary);
        Ok(())
    }
}

/// Also for a link to nothing.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn ours(hook: &Path) -> Option<String> {
    std::fs::read_to_string(hook).ok().filter(|script| script.contains(SIGNATURE))
}

fn install(folder: &Path) -> Result<bool> {
    let (hook, earlier) = (folder.join(HOOK), folder.join(EARLIER));
    match ours(&hook) {
        Some(script) if script == SCRIPT => return Ok(false),
        None if exists(&hook) && exists(&earlier) && std::fs::read(&hook).ok() != std::fs::read(&earlier).ok() => {
            return Err(Error::usage(
                "another hook has taken the place of ours, and an earlier one is still beside it",
            )
            .at(earlier.display())
            .hint("merge that one into the hook, or delete it, and install again"));
        }
        None if exists(&hook) => std::fs::rename(&hook, &earlier).writing(&earlier)?,
        _ => {}
    }
    crate::text::write_text(&hook, SCRIPT)?;
    #[cfg(unix)]
    std::fs::set_permissions(&hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).writing(&hook)?;
    Ok(true)
}

/// Whether ours was there.
pub fn remove(folder: &Path) -> Result<bool> {
    let (hook, earlier) = (folder.join(HOOK), folder.join(EARLIER));
    match ours(&hook) {
        None => Ok(false),
        Some(_) if exists(&earlier) => std::fs::rename(&earlier, &hook).writing(&hook).map(|()| true),
        Some(_) => std::fs::remove_file(&hook).writing(&hook).map(|()| true),
    }
}
