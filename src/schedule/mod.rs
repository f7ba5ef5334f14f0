//! A nightly job, in whichever scheduler the system has. Entries that are not ours are never touched.

mod entries;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scheduler {
    Systemd,
    Cron,
    Launchd,
    /// Windows Task Scheduler
    Schtasks,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NightlyJob {
    /// One for each repository.
    pub name: String,
    pub folder: PathBuf,
    pub hour: u8,
    pub minute: u8,
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub log: PathBuf,
    pub scheduler: Option<Scheduler>,
}

fn attempt(words: &[&str]) -> std::io::Result<Output> {
    Command::new(words[0]).args(&words[1..]).env("LC_ALL", "C").output()
}

fn run(words: &[&str]) -> Result<()> {
    let said = match attempt(words) {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => one_line(&String::from_utf8_lossy(&output.stderr), 300),
        Err(cause) => cause.to_string(),
    };
    Err(Error::storage(format!("`{}` failed: {said}", words.join(" "))).hint("name another with --scheduler"))
}

impl Scheduler {
    pub fn find() -> Option<Self> {
        let answers = |words: &[&str]| attempt(words).is_ok_and(|output| output.status.success());
        match std::env::consts::OS {
            "windows" => Some(Self::Schtasks),
            "macos" => Some(Self::Launchd),
            _ if answers(&["systemctl", "--user", "show-environment"]) => Some(Self::Systemd),
            _ => which::which("crontab").ok().map(|_| Self::Cron),
        }
    }
}

impl NightlyJob {
    pub fn cron_line(&self) -> String {
        entries::cron(self)
    }

    /// The files that its scheduler reads, with their texts.
    fn files(&self) -> Result<Vec<(PathBuf, String)>> {
        let name = &self.name;
        let home = std::env::home_dir().unwrap_or_default();
        let unit =
            |kind: &str| Ok::<_, Error>(crate::config::config_folder()?.join(format!("systemd/user/{name}.{kind}")));
        Ok(match self.scheduler {
            Some(Scheduler::Systemd) => {
                vec![(unit("service")?, entries::service(self)), (unit("timer")?, entries::timer(self))]
            }
            Some(Scheduler::Launchd) => {
                vec![(home.join(format!("Library/LaunchAgents/{name}.plist")), entries::plist(self))]
            }
            Some(Scheduler::Schtasks) => vec![(self.log.with_extension("cmd"), entries::batch(self))],
            Some(Scheduler::Cron) | None => Vec::new(),
        })
    }

    pub fn install(&self) -> Result<()> {
        let files = self.files()?;
        files.iter().try_for_each(|(file, text)| crate::text::write_text(file, text))?;
        let name = &self.name;
        let file = files.first().map(|(file, _)| file.to_string_lossy()).unwrap_or_default();
        match self.scheduler {
            Some(Scheduler::Systemd) => {
                run(&["systemctl", "--user", "daemon-reload"])?;
                run(&["systemctl", "--user", "enable", "--now", &format!("{name}.timer")])
            }
            Some(Scheduler::Launchd) => run(&["launchctl", "load", "-w", &file]),
            Some(Scheduler::Schtasks) => {
                let time = format!("{:02}:{:02}", self.hour, self.minute);
                let script = format!("\"{file}\"");
                run(&["schtasks", "/Create", "/F", "/TN", name, "/SC", "DAILY", "/ST", &time, "/TR", &script])
            }
            Some(Scheduler::Cron) => self.rewrite_crontab(Some(self.cron_line())),
            None => Ok(()),
        }
    }

    pub fn remove(&self) -> Result<()> {
        let name = &self.name;
        let files = self.files()?;
        // Each of these fails if the person has taken the entry out already.
        let _ = match self.scheduler {
            Some(Scheduler::Systemd) => run(&["systemctl", "--user", "disable", "--now", &format!("{name}.timer")]),
            Some(Scheduler::Launchd) => run(&["launchctl", "unload", &files[0].0.to_string_lossy()]),
            Some(Scheduler::Schtasks) => run(&["schtasks", "/Delete", "/F", "/TN", name]),
            Some(Scheduler::Cron) => return self.rewrite_crontab(None),
            None => Ok(()),
        };
        files
            .iter()
            .filter(|(file, _)| file.exists())
            .try_for_each(|(file, _)| std::fs::remove_file(file).writing(file))
    }

    fn rewrite_crontab(&self, line: Option<String>) -> Result<()> {
        let unread =
            |said: &str| Error::storage(format!("cannot read your crontab: {said}")).hint("check `crontab -l`");
        let listed = attempt(&["crontab", "-l"]).map_err(|cause| unread(&cause.to_string()))?;
        let said = String::from_utf8_lossy(&listed.stderr);
        // Taking a table that could not be read for an empty one would wipe it.
        if !listed.status.success() && !said.contains("no crontab") && !said.contains("No such file") {
            return Err(unread(&one_line(&said, 300)));
        }
        let mark = format!("# {}", self.name);
        let others = listed
            .stdout
            .split_inclusive(|byte| *byte == b'\n')
            .filter(|it| !it.trim_ascii_end().ends_with(mark.as_bytes()));
        let mut table: Vec<u8> = others.flatten().copied().collect();
        table.extend(table.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        table.extend(line.map(|line| line + "\n").unwrap_or_default().bytes());
        let file = tempfile::NamedTempFile::new().writing(&std::env::temp_dir())?;
        std::fs::write(file.path(), table).writing(file.path())?;
        run(&["crontab", &file.path().to_string_lossy()])
    }
}
