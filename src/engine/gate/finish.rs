//! How a candidate came out of the gate, and what that means for its edits.

use super::veto::Objection;
use crate::engine::lineage::Settlement;
use crate::engine::task_stats::Phase;
use crate::record::Fate;
use crate::stats::{Harm, Paired};

const STANDS: &str = "the text that it takes out fixed its own tasks, and harmed no others";

pub enum Finish {
    /// Whether it won or only held, the watch says how sure it is that nothing broke.
    Won(Harm),
    /// No task of the race was helped, or there was no race.
    Held(Harm),
    /// It takes back an edit of this run.
    Retracts,
    /// It would take back an edit that has proved itself.
    Overruled,
    Tie,
    Worse,
    Harms(Harm),
    FailsCalls,
    Vetoed(Objection),
    NoRoom,
}

impl Finish {
    pub fn is_harmful(&self) -> bool {
        matches!(
            self,
            Self::Worse
                | Self::Harms(_)
                | Self::FailsCalls
                | Self::Vetoed(Objection::Breaks(_) | Objection::Regresses(_))
        )
    }

    pub fn settlement(&self, paired: &Paired, stage: Phase) -> Settlement {
        let tally =
            if stage == Phase::Split { "unseen tasks" } else { "the tasks read so far" }.to_owned() + &tally(paired);
        match self {
            Self::Won(_) => Settlement::new(Fate::Kept, format!("won on {tally}")),
            Self::Held(_) => Settlement::new(Fate::Kept, format!("no harm was seen, and no gain yet on {tally}")),
            Self::Retracts => Settlement::new(Fate::Kept, "the optimizer took back an edit of this run"),
            Self::Overruled => Settlement { is_overruled: true, ..Settlement::new(Fate::SetAside, STANDS) },
            Self::Tie => Settlement::new(Fate::Rejected, format!("no gain on {tally}")),
            Self::Worse => Settlement::new(Fate::Rejected, format!("worse on {tally}")),
            Self::Harms(harm) => Settlement::new(
                if *harm == Harm::Certain { Fate::Rejected } else { Fate::SetAside },
                "tasks that pass without it failed with it",
            ),
            // A fault may pass, so this is held against it for this run alone.
            Self::FailsCalls => Settlement::new(Fate::SetAside, "more rollouts gave no score with it"),
            Self::Vetoed(Objection::Breaks(task)) => Settlement {
                feedback: Some("it breaks a task that must pass".into()),
                ..Settlement::new(Fate::Rejected, format!("it breaks a task that must pass: {task}"))
            },
            Self::Vetoed(Objection::Regresses(target)) => {
                Settlement::new(Fate::Rejected, format!("it regresses on {target}"))
            }
            Self::Vetoed(Objection::Unchecked(reason)) => Settlement::new(Fate::SetAside, reason),
            Self::NoRoom => Settlement::new(Fate::SetAside, "the cap left no room for its race"),
        }
    }
}

pub fn tally(paired: &Paired) -> String {
    paired.comparison().map_or_else(String::new, |it| {
        let [before, after] = [it.baseline, it.candidate].map(|score| 100.0 * score);
        format!(": {before:.0}% -> {after:.0}% ({} better, {} worse of {})", it.better, it.worse, it.tasks)
    })
}
