//! What a model is there for.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Role {
    Target,
    /// A further target, counted from 1.
    Peer(u8),
    Optimizer,
    Judge,
    Oracle,
}

impl Role {
    /// The first target is 0.
    pub fn target(peer: u8) -> Self {
        if peer == 0 { Self::Target } else { Self::Peer(peer) }
    }

    pub fn is_target(self) -> bool {
        matches!(self, Self::Target | Self::Peer(_))
    }

    pub fn name(self) -> String {
        match self {
            Self::Target => "target".into(),
            Self::Peer(peer) => format!("target-{}", u16::from(peer) + 1),
            Self::Optimizer => "optimizer".into(),
            Self::Judge => "judge".into(),
            Self::Oracle => "oracle".into(),
        }
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.name()
    }
}

impl TryFrom<String> for Role {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let mut all = [Self::Optimizer, Self::Judge, Self::Oracle].into_iter().chain((0..=u8::MAX).map(Self::target));
        all.find(|role| role.name() == name).ok_or("no such role")
    }
}
