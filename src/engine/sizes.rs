//! How much each step may spend, given what the whole search may.
//!
//! The shares were set on the worlds of `cargo bench`, and favour learning: with few rollouts, a missed rule costs more
//! than a useless one does.

use crate::record::{GateRule, Policy};

/// Rollouts that go out together. It is the usual `--jobs`, and does not follow that flag, which must not change a run.
pub const WAVE: usize = 8;
/// Trying each edit alone takes a wave or two, which fewer rollouts than this cannot spare.
const THOROUGH_FROM: usize = 300;

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Failures to gather for one diagnosis.
    pub failures: usize,
    /// Whether each edit must show its own effect. Otherwise only bundles are measured.
    pub is_thorough: bool,
    /// Tasks at a race's first look, and at its last.
    pub short_race: usize,
    pub long_race: usize,
    /// The most rollouts that look for harm.
    pub watch: usize,
    /// What the earlier steps leave for the gate.
    pub gate: usize,
}

impl Sizes {
    pub fn new(rollouts: usize, val: usize, policy: &Policy) -> Self {
        let is_thorough = rollouts >= THOROUGH_FROM;
        let short_race = if rollouts >= 2 * THOROUGH_FROM { WAVE } else { WAVE / 2 };
        Self {
            failures: (rollouts / 7).clamp(WAVE, 2 * WAVE),
            is_thorough,
            short_race,
            long_race: (rollouts / 8).clamp(2 * WAVE, 4 * WAVE),
            watch: if is_thorough { (rollouts / 30).clamp(2 * WAVE, 8 * WAVE) } else { WAVE / 2 },
            gate: match policy.gate {
                GateRule::Strict => 2 * policy.repeats * val,
                GateRule::Confirm => 2 * policy.repeats * short_race.min(val) + if is_thorough { WAVE } else { 0 },
            },
        }
    }

    /// The rollouts of a usual round, for an estimate: half of a batch is new, and each failure is probed.
    pub fn usual_round(self) -> usize {
        2 * self.failures + self.gate + self.watch / 2
    }
}
