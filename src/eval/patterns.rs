//! A pattern with look-around can take hours on a long reply, and cannot be stopped. So it runs on a thread that is left behind.

use std::time::Duration;

use super::{Evaluator, Halt, Measured};
use crate::tasks::{Check, CheckOp};

const LONGEST_MATCH: Duration = Duration::from_secs(10);
/// No pattern takes long on less, given the engine's own limit on backtracking.
const SHORT_TEXT: usize = 1_000;

impl Evaluator {
    pub(super) async fn passes(&self, check: &Check, text: String) -> Result<Measured<bool>, Halt> {
        if text.len() <= SHORT_TEXT || !matches!(check.op, CheckOp::Regex | CheckOp::Set | CheckOp::JsonSchema) {
            return Ok(check.passes(&text));
        }
        let too_slow = Err("a pattern takes too long on this reply; make it simpler".into());
        let own = check.clone();
        let length = text.len();
        // One at a time, and never again on as long a text, or threads that were left behind would pile up.
        let mut known = self.slow_patterns.lock().await;
        if known.iter().any(|(slow, shortest)| *slow == check.arg && length >= shortest / 2) {
            return Ok(too_slow);
        }
        let (sender, result) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(own.passes(&text)));
        let passed = self.caller.wait(LONGEST_MATCH, result).await?.and_then(Result::ok);
        known.extend(passed.is_none().then(|| (check.arg.clone(), length)));
        Ok(passed.unwrap_or(too_slow))
    }
}
