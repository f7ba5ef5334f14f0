use std::path::PathBuf;

use serde_json::json;

use super::help;
use super::output::Output;
use crate::app::{Context, install};
use crate::error::Result;
use crate::text::quoted;

/// Add man pages, completions, or the tool for your agents
///
/// `skill` and `mcp` are two ways to let an agent drive it.
#[derive(clap::Args)]
pub struct Args {
    /// What to install
    #[arg(value_enum, default_values = ["man", "completions"])]
    parts: Vec<Part>,
    /// Put man pages and completions below FOLDER/share [default: beside the program, and in ~/.local/share]
    #[arg(long, value_name = "FOLDER")]
    prefix: Option<PathBuf>,
    /// Replace a copy of the skill that differs
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// The pages that `git skillopt --help` opens
    Man,
    /// For bash, zsh and fish
    Completions,
    /// For every agent, in your home
    Skill,
    /// The server of `git skillopt mcp`, for each agent that is installed
    Mcp,
}

impl Args {
    pub fn run(self, context: &Context, top: clap::Command) -> Result<Output> {
        let mut files = Vec::new();
        let mut lines = Vec::new();
        for part in &self.parts {
            let (written, advice) = self.install(*part, context, &top)?;
            lines.extend(written.iter().map(|path| format!("wrote {}", path.display())).chain([format!("  {advice}")]));
            files.extend(written.iter().map(|path| path.display().to_string()));
        }
        Ok(Output::new(&json!({"files": files}), lines.join("\n")))
    }

    /// Returns the files that it wrote, and what to do with them.
    fn install(&self, part: Part, context: &Context, top: &clap::Command) -> Result<(Vec<PathBuf>, String)> {
        Ok(match part {
            Part::Man => {
                let page =
                    install::man_pages(self.prefix.as_deref(), |folder| help::write_man_pages(top.clone(), folder))?;
                (vec![page], "git skillopt --help opens it; each command has a page too".into())
            }
            Part::Completions => {
                let (share, files) = install::completions(self.prefix.as_deref())?;
                let functions = quoted(&share.join("zsh/site-functions").to_string_lossy());
                (files, format!("They work in a new shell. For zsh, put this before compinit: fpath+=({functions})"))
            }
            Part::Skill => {
                (install::skill(context, self.force)?, "Ask your agent: improve my review skill for five rounds".into())
            }
            Part::Mcp => {
                let line = |(agent, result): (&str, std::io::Result<()>)| match result {
                    Ok(()) => format!("{agent} has the server"),
                    Err(cause) => format!("{agent} said: {cause}"),
                };
                (Vec::new(), install::server(context)?.into_iter().map(line).collect::<Vec<String>>().join("\n  "))
            }
        })
    }
}
