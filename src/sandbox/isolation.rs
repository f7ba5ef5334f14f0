//! What keeps a copy of the project apart from the person's own, with the sandbox or without it.

use std::path::{Path, PathBuf};

/// They lead to the person's own installs and builds, or make a test runner print less for an agent.
pub const WITHHELD: &str = "VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYTHONHOME UV_PROJECT_ENVIRONMENT NODE_PATH BUNDLE_GEMFILE GOWORK \
    CARGO_BUILD_TARGET_DIR AI_AGENT CLAUDECODE CLAUDE_CODE CODEX_THREAD_ID CODEX_SANDBOX GEMINI_CLI CURSOR_AGENT OPENCODE \
    AUGMENT_AGENT GOOSE_PROVIDER REPL_ID";

/// The workspace's own virtual environment, and then the person's `PATH` without theirs or their clone.
/// Conda's goes last, since it may be the only place that has a compiler or Node.
pub fn search_path(workspace: Option<&Path>, clone: &[PathBuf], is_allowed: impl Fn(&str) -> bool) -> String {
    let is_under = |folder: &Path, name: &str| {
        std::env::var_os(name).is_some_and(|top| !top.is_empty() && !is_allowed(name) && folder.starts_with(top))
    };
    let is_allowed_environment =
        |folder: &Path| std::env::var_os("VIRTUAL_ENV").is_some_and(|top| folder.starts_with(top));
    let mut folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    folders.retain(|it| {
        !is_under(it, "VIRTUAL_ENV") && (is_allowed_environment(it) || !clone.iter().any(|top| it.starts_with(top)))
    });
    folders.sort_by_key(|it| is_under(it, "CONDA_PREFIX"));
    let own = workspace.map(|it| it.join(if cfg!(windows) { r".venv\Scripts" } else { ".venv/bin" }));
    std::env::join_paths(own.into_iter().chain(folders)).unwrap_or_default().to_string_lossy().into_owned()
}

/// Cargo would take the build of another rollout in a shared folder for this one's.
pub fn build_folders(workspace: &Path) -> impl Iterator<Item = (String, String)> {
    let target = workspace.join("target").to_string_lossy().into_owned();
    ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].into_iter().map(move |name| (name.into(), target.clone()))
}
