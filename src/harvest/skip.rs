use serde::Serialize;

/// Why something is no task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    OldSession,
    OtherProject,
    Subagent,
    Headless,
    OwnCall,
    UnreadableFile,
    Injected,
    BrokenRecord,
    UnknownRecord,
    OldRequest,
    Unanswered,
    TooLong,
    OverLimit,
}

impl Skip {
    /// What is counted, and why.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::OldSession => ("session", "older than --lookback-hours"),
            Self::OtherProject => ("session", "of another project; --scope all takes them"),
            Self::Subagent => ("session", "of a sub-agent"),
            Self::Headless => ("session", "headless; --include-headless takes them"),
            Self::OwnCall => ("session", "made by a training tool"),
            Self::UnreadableFile => ("file", "unreadable"),
            Self::Injected => ("message", "injected by the agent, and not typed"),
            Self::BrokenRecord => ("record", "half-written, or over 16 MiB"),
            Self::UnknownRecord => ("record", "of an unknown kind"),
            Self::OldRequest => ("request", "older than --lookback-hours"),
            Self::Unanswered => ("request", "never answered"),
            Self::TooLong => ("request", "over 16 KiB"),
            Self::OverLimit => ("task", "past --max-tasks"),
        }
    }
}
