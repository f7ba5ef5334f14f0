//! The commands by job, for `--help` and the man page.

use std::io::{self, Write};
use std::path::Path;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

pub const GROUPS: [(&str, &[&str]); 9] = [
    ("Most people need only these", &["audit", "run", "diff", "adopt", "status"]),
    ("More on training", &["tasks", "evolve", "shrink", "triggers", "stop"]),
    ("Learn from your own sessions", &["harvest", "sleep", "schedule"]),
    ("Measure", &["eval", "compare", "bisect", "matrix", "judge"]),
    ("Read the results", &["log", "show", "blame", "report", "export"]),
    ("Decide, and go back", &["reword", "reject", "pin", "rollback", "undo"]),
    ("Work as a team", &["review", "push", "fetch", "check", "hook"]),
    ("Set up", &["init", "lint", "doctor", "trust", "install", "mcp"]),
    ("Clean up", &["cache", "prune", "purge", "deinit"]),
];
const FIRST_STEPS: &str = "With no command, it looks at this repository and says what to do next.
A SKILL is a name, a folder or a file such as CLAUDE.md. Leave it out where there is only one.
`git skillopt help COMMAND` has a command's flags.";

fn summary(top: &Command, name: &str) -> String {
    top.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string).unwrap_or_default()
}

pub fn grouped(top: Command) -> Command {
    let heading = top.get_styles().get_header();
    let literal = top.get_styles().get_literal();
    let group = |(title, names): &(&str, &[&str])| {
        let row = |name: &&str| format!("  {literal}{name:9}{literal:#}  {}\n", summary(&top, name));
        format!("{heading}{title}:{heading:#}\n{}\n", names.iter().map(row).collect::<String>())
    };
    let groups: String = GROUPS.iter().map(group).collect();
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    let template = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{options}{{after-help}}");
    top.help_template(template).after_help(FIRST_STEPS)
}

/// A page for each command, and the top one, which git opens for `git skillopt --help`.
pub fn write_man_pages(top: Command, folder: &Path) -> io::Result<()> {
    clap_mangen::generate_to(top.clone(), folder)?;
    let mut commands = Roff::new();
    for (title, names) in GROUPS {
        commands.control("SH", [title.to_uppercase().as_str()]);
        for name in names {
            commands.control("TP", []).text([bold(format!("git-skillopt-{name}")), roman("(1)")]);
            commands.text([roman(summary(&top, name))]);
        }
    }
    let man = Man::new(top);
    let mut page = std::fs::File::create(folder.join("git-skillopt.1"))?;
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    page.write_all(commands.render().as_bytes())?;
    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)
}

#[test]
fn each_command_is_in_one_group_with_a_summary_that_fits_a_line() {
    let top = super::definition();
    let mut shown: Vec<&str> = top.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
    let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
    shown.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(grouped, shown);
    assert_eq!(shown.iter().find(|name| summary(&top, name).len() > 67), None);
}
