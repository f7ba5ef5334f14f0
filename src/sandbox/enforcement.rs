//! What this system can enforce, which is found out by trying.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use super::policy::{Policy, real_paths};
use crate::text::one_line;

/// Tells a program in the sandbox the version of Landlock, or 0 where that is not in use.
pub const VERSION_VARIABLE: &str = "SKILLOPT_SANDBOX";

/// The versions of Landlock that first cover each thing.
const TRUNCATION: u8 = 3;
const SIGNALS: u8 = 6;
const SOCKETS: u8 = 9;

#[derive(Clone, Copy, Debug)]
pub struct Enforcement {
    landlock: Option<u8>,
    pub has_namespaces: bool,
    /// Whether a check can have loopback without the rest of the network.
    pub has_loopback: bool,
}

/// A wrapper's words, with its folders put in.
pub fn filled(wrap: &[String], workspace: &Path, home: &Path) -> Vec<OsString> {
    let fill = |word: &String| {
        word.replace("{workspace}", &workspace.to_string_lossy()).replace("{home}", &home.to_string_lossy()).into()
    };
    wrap.iter().map(fill).collect()
}

impl Enforcement {
    /// The error says why there can be no sandbox.
    pub fn probe(wrap: &[String]) -> Result<Self, String> {
        let is_linux = cfg!(target_os = "linux");
        Self::try_with(wrap, is_linux).or_else(|_| Self::try_with(wrap, false))
    }

    fn try_with(wrap: &[String], has_namespaces: bool) -> Result<Self, String> {
        let run = || {
            let folder = tempfile::tempdir()?;
            let policy = Policy {
                read: vec!["/".into()],
                read_only: real_paths(vec![folder.path().to_owned()]),
                uses_namespaces: has_namespaces,
                ..Policy::default()
            };
            let mut words = filled(wrap, folder.path(), folder.path());
            words.extend(policy.words()?);
            words.extend(["sh", "-c", &format!("echo {VERSION_VARIABLE}=${VERSION_VARIABLE}")].map(OsString::from));
            Command::new(&words[0]).args(&words[1..]).current_dir(&folder).stdin(Stdio::null()).output()
        };
        let output = run().map_err(|cause| cause.to_string())?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let version =
            printed.lines().find_map(|line| line.strip_prefix(VERSION_VARIABLE)?.strip_prefix('=')?.parse().ok());
        let said =
            || one_line(String::from_utf8_lossy(&output.stderr).trim_start_matches(crate::process::CANNOT_START), 300);
        let landlock = Some(version.ok_or_else(said)?).filter(|version| *version > 0);
        Ok(Self { landlock, has_namespaces, has_loopback: has_namespaces || landlock.is_none() })
    }

    /// `has_network` is whether a setting gives every check that.
    pub fn describe(&self, has_network: bool) -> String {
        let means = match (self.landlock, self.has_namespaces) {
            (Some(version), true) => format!("Landlock {version} and namespaces"),
            (Some(version), false) => format!("Landlock {version} and seccomp"),
            (None, _) => "Seatbelt".into(),
        };
        let network = match (self.has_namespaces, self.has_loopback) {
            _ if has_network => "the network, as you allowed",
            (true, _) => "a loopback of their own",
            (false, true) => "only loopback",
            (false, false) => "no network",
        };
        format!(
            "{means}: checks and agents write only to their own folders, cannot read yours, and checks have {network}"
        )
    }

    /// What a program can still do here, and cannot on other systems.
    pub fn gaps(&self) -> Vec<&'static str> {
        let Some(version) = self.landlock else { return Vec::new() };
        let gaps = [
            (
                !self.has_namespaces,
                "change the mode and times of your files, and open your terminals and shared memory",
            ),
            (!self.has_namespaces && version < TRUNCATION, "empty your files"),
            (!self.has_namespaces && version < SOCKETS, "connect to your Unix sockets, such as Docker's"),
            (version < SIGNALS, "signal your other processes"),
        ];
        gaps.into_iter().filter_map(|(is_open, gap)| is_open.then_some(gap)).collect()
    }
}
