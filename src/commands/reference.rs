//! Keeps the manual true to the command line.

use clap::{Arg, Command};

use super::definition;

/// Groups of flags that many commands share, which the reference lists once.
const SHARED: [&str; 7] = ["Inputs", "Models", "Sandbox", "Caps", "Scoring", "Search", "Transcripts"];

fn leaves(command: &Command) -> Vec<Command> {
    let inner = command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    let own = (!command.is_subcommand_required_set()).then(|| command.clone());
    own.into_iter().chain(inner.flat_map(leaves)).collect()
}

fn commands() -> Vec<Command> {
    let mut top = definition();
    top.build();
    leaves(&top)
}

fn row(arg: &Arg) -> String {
    let mut help = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")).to_string();
    if arg.get_action().takes_values() {
        let values: Vec<String> = arg.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        let defaults: Vec<_> = arg.get_default_values().iter().map(|it| it.to_string_lossy()).collect();
        help.extend((!defaults.is_empty()).then(|| format!(" [default: {}]", defaults.join(" "))));
        help.extend((!values.is_empty()).then(|| format!(" [values: {}]", values.join(", "))));
    }
    let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    format!(
        "| `{}` | {} |\n",
        format!("{short}{arg}").replace('|', "\\|"),
        help.replace('|', "\\|").replace('~', "\\~")
    )
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = args.map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn section(mut command: Command) -> String {
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let name = command.get_bin_name().unwrap().replace("git skillopt ", "");
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string().replacen("\n\n", ". ", 1);
    let group = |arg: &Arg| SHARED.into_iter().find(|name| arg.get_help_heading() == Some(name));
    let own = command
        .get_arguments()
        .filter(|arg| group(arg).is_none() && !["help", "json"].contains(&arg.get_id().as_str()));
    let groups = SHARED.into_iter().filter(|name| command.get_arguments().any(|arg| group(arg) == Some(name)));
    let links: Vec<String> = groups.map(|name| format!("[{name}](#{})", name.to_lowercase())).collect();
    let shared = if links.is_empty() { String::new() } else { format!("\nAlso: {}.\n", links.join(", ")) };
    format!("\n## {name}\n\n`{usage}`\n\n{}.\n{}{shared}", about.trim_end_matches('.'), table(own))
}

#[test]
fn the_reference_is_what_clap_says() {
    let mut text =
        "# Command reference\n\nA test generates this page from the program's help. Every command takes `--json`.\n"
            .to_owned();
    text.extend(commands().into_iter().map(section));
    for group in SHARED {
        let owner = commands()
            .into_iter()
            .find(|it| it.get_name() == if group == "Transcripts" { "harvest" } else { "run" })
            .unwrap();
        text += &format!(
            "\n## {group}\n{}",
            table(owner.get_arguments().filter(|arg| arg.get_help_heading() == Some(group)))
        );
    }
    expect_test::expect_file!["../../docs/reference.md"].assert_eq(&text);
}

#[test]
fn each_command_in_the_docs_the_hints_and_the_skill_has_the_flags_that_it_is_given() {
    let mention =
        regex::Regex::new(r#"(?m)(?:`|^|next: |then |or )git skillopt ([a-z]+)\b((?:[^`\n",;#\\]|#\w)*)"#).unwrap();
    let mut top = definition();
    let mut checked = 0;
    top.build();
    let places = ["README.md", "AGENTS.md", "docs", "examples", "skills", "src"]
        .map(|it| format!("{}/{it}", env!("CARGO_MANIFEST_DIR")));
    for file in places.iter().flat_map(|place| crate::workspace::walk(place.as_ref())).map(Result::unwrap) {
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        for found in mention.captures_iter(&text) {
            let command = top.find_subcommand(&found[1]).unwrap_or_else(|| panic!("{file:?}: {}", &found[0]));
            let inner = found[2].split_whitespace().next().and_then(|word| command.find_subcommand(word));
            let unquoted = found[2].split('\'').step_by(2).flat_map(str::split_whitespace);
            for flag in unquoted.filter_map(|word| word.strip_prefix("--")) {
                let flag = flag.split(|c: char| !c.is_ascii_lowercase() && c != '-').next();
                let is_known = inner.unwrap_or(command).get_arguments().any(|arg| arg.get_long() == flag);
                assert!(is_known, "{file:?}: {}", &found[0]);
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

#[test]
fn the_help_for_a_model_names_every_agent() {
    let run = commands().into_iter().find(|it| it.get_name() == "run").unwrap();
    let help = run.get_arguments().find(|it| it.get_id() == "model").unwrap().get_help().unwrap().to_string();
    let named: Vec<String> = crate::text::words(&help).collect();
    assert_eq!(crate::agents::launchers().into_iter().find(|it| !named.contains(&it.name.to_owned())), None);
}
