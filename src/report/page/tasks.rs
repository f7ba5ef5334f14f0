//! A task's rollouts before and after a run, side by side.

use serde::Serialize;

use super::anchor;
use crate::eval::Rollout;
use crate::model::Image;
use crate::report::detail;
use crate::report::figures::percent;
use crate::report::movers::Movement;
use crate::text::{MIB, clip, one_line};

const LONGEST_TEXT: usize = 4000;
/// The images of one page. Later ones are only named.
pub const ROOM_FOR_IMAGES: u64 = 16 * MIB;

#[derive(Serialize)]
pub struct TaskEntry {
    anchor: String,
    id: String,
    scores: String,
    gist: String,
    prompt: String,
    /// Each with its name, and its bytes as an address if it is shown.
    images: Vec<(String, Option<String>)>,
    sides: [Side; 2],
}

#[derive(Serialize)]
struct Side {
    verdict: &'static str,
    tone: &'static str,
    checks: String,
    /// Each with its title.
    parts: Vec<(&'static str, String)>,
}

impl TaskEntry {
    pub fn of(movement: &Movement, room_for_images: &mut u64) -> Self {
        let first = movement.samples[0];
        let image = |image: &Image| {
            let fits = room_for_images.checked_sub(image.bytes).map(|left| *room_for_images = left);
            (image.name.clone(), fits.and_then(|()| image.loaded().ok()).map(|it| it.data_url()))
        };
        Self {
            anchor: anchor("task", movement.task),
            id: movement.task.to_owned(),
            scores: movement.scores.map(percent).join(" → "),
            gist: one_line(&first.prompt, 90),
            prompt: clip(&first.prompt, LONGEST_TEXT),
            images: first.images.iter().map(image).collect(),
            sides: movement.samples.map(|logged| Side::of(&logged.rollout)),
        }
    }
}

impl Side {
    fn of(rollout: &Rollout) -> Self {
        let steps = detail::steps(rollout, LONGEST_TEXT / 4);
        let parts = [("Reply", &rollout.output), ("Diff", &rollout.trace.diff), ("Steps", &steps)];
        let parts = parts.into_iter().filter(|(_, text)| !text.is_empty());
        let (verdict, tone) = if rollout.passed() == Some(true) { ("passed", "good") } else { ("failed", "bad") };
        Self {
            verdict,
            tone,
            checks: clip(&detail::checks(rollout), LONGEST_TEXT),
            parts: parts.map(|(title, text)| (title, clip(text, LONGEST_TEXT))).collect(),
        }
    }
}
