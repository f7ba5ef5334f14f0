//! An error says what happened, where, and what to do. Its kind sets the exit code.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Bad usage, config or input, or a refusal.
    Usage,
    /// A model could not be measured.
    Unmeasured,
    /// Git or the disk failed.
    Storage,
    Interrupted,
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub location: Option<String>,
    pub hints: Vec<String>,
    /// What a measurement had spent when it failed.
    #[serde(skip)]
    pub bill: Option<Box<Bill>>,
    /// Whether a stored record could not be parsed, which is the remote's fault if it was fetched.
    #[serde(skip)]
    pub is_damage: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Bill {
    pub calls: u64,
    pub tokens: u64,
    /// None if it is unknown.
    pub cost: Option<f64>,
    /// The flag of the cap that ended the work, if one did.
    pub cap_met: Option<&'static str>,
}

impl Error {
    fn new(kind: Kind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), location: None, hints: Vec::new(), bill: None, is_damage: false }
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn unmeasured(message: impl Display) -> Self {
        Self::new(Kind::Unmeasured, message)
    }

    pub fn storage(message: impl Display) -> Self {
        Self::new(Kind::Storage, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
    }

    pub fn at(mut self, location: impl Display) -> Self {
        self.location = Some(location.to_string());
        self
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hints.push(hint.to_string());
        self
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            Kind::Usage => 2,
            Kind::Unmeasured | Kind::Storage => 3,
            Kind::Interrupted => 130,
        }
    }
}

/// Names the file that an I/O error is about.
pub trait AtPath<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for std::io::Result<T> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::usage(format!("cannot read {}: {cause}", path.display())).hint("check the path and its permissions")
        })
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::storage(format!("cannot write {}: {cause}", path.display()))
                .hint("check the free space and the permissions there")
        })
    }
}
