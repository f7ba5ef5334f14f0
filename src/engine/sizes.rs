//! How many tasks each step takes. A larger cap buys the same steps, with more tasks in each.

/// The usual `--jobs`. It does not follow that flag, which must not change a run.
const LARGEST_WAVE: usize = 8;
/// With fewer tasks, a wave could not tell two versions apart at all.
pub const SMALLEST_WAVE: usize = 4;
/// A cap pays for at least this many waves, which is six or seven rounds and the confirmation. In the benchmark's worlds,
/// more rounds of smaller waves gained more than fewer and surer ones.
const WAVES_A_RUN: usize = 60;
/// The share of the cap that one side of a close race may take.
const RACES_A_RUN: usize = 16;
/// The rollouts of the cap that buy one replication of each edit. With fewer, the benchmark gains more from a further round.
const ROLLOUTS_A_REPLICATION: usize = 250;
const MOST_REPLICATIONS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Tasks that go out together, between two looks at the table.
    pub wave: usize,
    /// The most tasks over which two versions that stay close are raced.
    pub longest_race: usize,
    /// Times that an edit which has passed the screen is set against the leader on its own failures.
    pub replications: usize,
}

impl Sizes {
    /// `rollouts` is how many the whole cap pays for.
    pub fn new(rollouts: usize) -> Self {
        let wave = (rollouts / WAVES_A_RUN).clamp(SMALLEST_WAVE, LARGEST_WAVE);
        Self {
            wave,
            longest_race: (rollouts / RACES_A_RUN).clamp(2 * wave, 4 * wave),
            replications: (rollouts / ROLLOUTS_A_REPLICATION).min(MOST_REPLICATIONS),
        }
    }

    /// The rollouts of a usual round: two waves to find failures, one to screen, and one on each side of a race.
    pub fn usual_round(self) -> usize {
        5 * self.wave
    }
}
