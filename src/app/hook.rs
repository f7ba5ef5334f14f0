//! The pre-push hook, which shares its place with any that was there.

use std::path::{Path, PathBuf};

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::Context;
use crate::error::{AtPath, Error, Result};
use crate::report;
use crate::text::write_text;

const SCRIPT: &str = include_str!("../../hooks/pre-push");
const SIGNATURE: &str = "Installed by `git skillopt hook install`";
const HOOK: &str = "pre-push";
/// The script runs this after its own check.
pub const EARLIER: &str = "pre-push.before-skillopt";

#[derive(Serialize)]
pub struct HookState {
    pub file: String,
    pub changed: bool,
    /// Whether an earlier hook runs after ours.
    pub chained: bool,
}

pub fn set(context: &Context, is_wanted: bool) -> Result<HookState> {
    let folder = context.repository()?.hooks_folder()?;
    let changed = if is_wanted { install(&folder)? } else { remove(&folder)? };
    Ok(HookState { file: context.shown(&folder.join(HOOK)), changed, chained: exists(&folder.join(EARLIER)) })
}

/// Also for a link to nothing.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The hook's text, if it began as ours. A person may have added to it since.
fn ours(hook: &Path) -> Option<String> {
    std::fs::read_to_string(hook).ok().filter(|script| script.contains(SIGNATURE))
}

pub fn installed(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(HOOK)).filter(|hook| ours(hook).is_some())
}

fn install(folder: &Path) -> Result<bool> {
    let hook = folder.join(HOOK);
    let earlier = folder.join(EARLIER);
    let is_new = ours(&hook).is_none();
    if is_new && exists(&hook) {
        if exists(&earlier) && std::fs::read(&hook).ok() != std::fs::read(&earlier).ok() {
            return Err(Error::usage(
                "another hook has taken the place of ours, and an earlier one is still beside it",
            )
            .at(earlier.display())
            .hint("merge that one into the hook, or delete it, and install again"));
        }
        std::fs::rename(&hook, &earlier).writing(&earlier)?;
    }
    if is_new {
        write_text(&hook, SCRIPT)?;
    }
    #[cfg(unix)]
    std::fs::set_permissions(&hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).writing(&hook)?;
    Ok(is_new)
}

/// Takes our lines out, and says whether they were there.
pub fn remove(folder: &Path) -> Result<bool> {
    let hook = folder.join(HOOK);
    let earlier = folder.join(EARLIER);
    let Some(script) = ours(&hook).map(|script| script.replace("\r\n", "\n")) else { return Ok(false) };
    let changes = TextDiff::from_lines(SCRIPT, &script);
    let theirs: String =
        changes.iter_all_changes().filter(|it| it.tag() == ChangeTag::Insert).map(|it| it.to_string()).collect();
    match (theirs.trim().is_empty(), exists(&earlier)) {
        (true, true) => std::fs::rename(&earlier, &hook).writing(&hook)?,
        (true, false) => std::fs::remove_file(&hook).writing(&hook)?,
        (false, has_earlier) => {
            let next = if has_earlier { "exec \"$0.before-skillopt\" \"$@\"\n" } else { "" };
            write_text(&hook, &format!("#!/bin/sh\n{theirs}{next}"))?;
            report::warn(&format!("{} keeps the lines that you added; check that they work alone", hook.display()));
        }
    }
    Ok(true)
}
