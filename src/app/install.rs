//! What goes beside the program: completions, the skill that drives it, and its server in each agent's config.

use std::io;
use std::path::{Path, PathBuf};

use super::Context;
use crate::error::{AtPath, Error, Result};
use crate::skill::SKILL_FILE;
use crate::text::write_text;
use crate::{agents, config};

const SKILL: &str = include_str!("../../skills/skillopt/SKILL.md");
/// Claude Code reads the first, and the other agents the second.
const SKILL_FOLDERS: [&str; 2] = [".claude/skills/skillopt", ".agents/skills/skillopt"];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash-completion/completions/git-skillopt", include_str!("templates/completion.bash")),
    ("zsh/site-functions/_git-skillopt", include_str!("templates/completion.zsh")),
    ("fish/vendor_conf.d/git-skillopt.fish", include_str!("templates/completion.fish")),
];

/// Returns the folder of shared data that they went below, and the files.
pub fn completions(prefix: Option<&Path>) -> Result<(PathBuf, Vec<PathBuf>)> {
    let share = prefix.map_or_else(config::share_folder, |prefix| Ok(prefix.join("share")))?;
    COMPLETIONS.iter().try_for_each(|(file, script)| write_text(&share.join(file), script))?;
    let files = COMPLETIONS.map(|(file, _)| share.join(file)).into();
    Ok((share, files))
}

pub fn skill(context: &Context, force: bool) -> Result<Vec<PathBuf>> {
    let home = context.surroundings.home.as_ref().ok_or_else(config::no_home)?;
    let files = SKILL_FOLDERS.map(|folder| home.join(folder).join(SKILL_FILE));
    let differs = |file: &&PathBuf| std::fs::read(file).is_ok_and(|old| old != SKILL.as_bytes());
    if let Some(file) = files.iter().find(differs).filter(|_| !force) {
        return Err(Error::usage("another version of the skill is there")
            .at(file.display())
            .hint("pass --force to replace it"));
    }
    files.iter().try_for_each(|file| write_text(file, SKILL))?;
    Ok(files.into())
}

/// What became of it with each agent that is installed.
pub fn server(context: &Context) -> Result<Vec<(&'static str, io::Result<()>)>> {
    let variables =
        config::Config::load(&context.surroundings.root, "", &Default::default(), &Default::default())?.variables();
    let present = agents::ALL.iter().filter(|agent| agent.launcher.is_some_and(|it| it.is_installed()));
    let results: Vec<_> = present.filter_map(|agent| Some((agent.name, agent.add_server?(&variables)))).collect();
    let none = || Error::usage("no agent is on PATH").hint("in any other client, add the command `git skillopt mcp`");
    (!results.is_empty()).then_some(results).ok_or_else(none)
}

/// Has `write` fill the folder of man pages, and returns the top page.
pub fn man_pages(prefix: Option<&Path>, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<PathBuf> {
    let folder = prefix.map_or_else(own_prefix, |it| Ok(it.to_owned()))?.join("share/man/man1");
    let written = std::fs::create_dir_all(&folder).and_then(|()| write(&folder));
    written.writing(&folder).map_err(|error| error.hint("or run `git skillopt install --prefix ~/.local`"))?;
    Ok(folder.join("git-skillopt.1"))
}

/// `man` looks for `share/man` beside, and inside, each folder of PATH.
fn own_prefix() -> Result<PathBuf> {
    let program =
        which::which("git-skillopt").or_else(|_| std::env::current_exe()).reading(Path::new("git-skillopt"))?;
    let folder = program.parent().expect("a file has a folder");
    Ok(folder.parent().filter(|_| folder.ends_with("bin")).unwrap_or(folder).to_owned())
}
