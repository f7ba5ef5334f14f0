//! Notices a server that cuts prompts in silence. A score from half a skill is no score.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::{Endpoint, Fault, Provider, Reply, Request};

const SMALLEST_WINDOW: u64 = 2048;
/// Tokenizers reach about 6 letters and digits a token on the plainest prose.
const MOST_LETTERS_A_TOKEN: usize = 8;
const SUSPICIOUS_STREAK: usize = 3;

#[derive(Default)]
pub struct Window {
    /// The total that the latest replies all reported, and the distinct sizes of their exchanges.
    streak: RefCell<(u64, BTreeSet<usize>)>,
}

pub fn too_small(endpoint: &Endpoint, evidence: &str) -> Fault {
    let hint = match endpoint.provider {
        Provider::Ollama => {
            "raise `window` or `extra = { options = { num_ctx = N } }` in a model alias, or use a larger model"
        }
        _ => {
            "raise the server's context size (--ctx-size, --max-model-len, OLLAMA_CONTEXT_LENGTH), or use a larger model"
        }
    };
    Fault::TooLarge { message: format!("the context window is too small: {evidence}"), hint: hint.into() }
}

impl Window {
    pub fn check(&self, endpoint: &Endpoint, request: &Request, reply: &Reply) -> Result<(), Fault> {
        let sent = || request.system.chars().chain(request.user.chars());
        let letters = sent().filter(|c| c.is_alphanumeric()).count();
        let words = request.system.split_whitespace().chain(request.user.split_whitespace()).count();
        let fewest = (letters / MOST_LETTERS_A_TOKEN).max(words * 4 / 5) as u64;
        let read = reply.usage.input;
        let total = reply.usage.input + reply.usage.output;
        // No window is as small as the made-up counts that some proxies report.
        if (SMALLEST_WINDOW / 16..fewest).contains(&read) {
            return Err(too_small(endpoint, &format!("it read {read} tokens of a prompt that has at least {fewest}")));
        }
        let is_full = total >= SMALLEST_WINDOW && total.is_power_of_two();
        let mut streak = self.streak.borrow_mut();
        if streak.0 != total {
            *streak = (total, BTreeSet::new());
        }
        if is_full {
            streak.1.insert(sent().count() + reply.text.len());
        }
        let cut_early = reply.cut_off && request.reply_limit.is_none_or(|limit| reply.usage.output < limit);
        if is_full && (cut_early || streak.1.len() >= SUSPICIOUS_STREAK) {
            return Err(too_small(endpoint, &format!("prompt and reply stop at exactly {total} tokens")));
        }
        Ok(())
    }
}
