//! What a check may read of its suite.

use std::path::{Path, PathBuf};

use super::policy::real_paths;
use crate::folders::entries;
use crate::scripts::is_code;
use crate::tasks::{home, scripts_named};

/// The task file's folder. If that is or holds one of the `private` ones, only the tasks, the scripts that lie right in
/// it, and what the command names in it.
pub fn files(task_path: &Path, line: &str, private: &[PathBuf]) -> Vec<PathBuf> {
    let Ok(folder) = dunce::canonicalize(home(task_path)) else { return Vec::new() };
    let private = real_paths(private.to_vec());
    let holds_private = |path: &Path| private.iter().any(|it| it.starts_with(path));
    if !holds_private(&folder) {
        return vec![folder];
    }
    let named = real_paths(scripts_named(line).iter().map(|path| folder.join(path)).collect());
    // A script in a folder of its own may load those beside it.
    let beside =
        named.iter().filter_map(|path| path.parent()).filter(|it| !holds_private(it)).map(Path::to_owned).collect();
    let scripts = entries(&folder).filter(|file| file.is_file() && is_code(file)).collect();
    let mut files = real_paths([vec![task_path.to_owned()], scripts, named, beside].concat());
    files.retain(|path| path.starts_with(&folder) && !holds_private(path));
    files
}
