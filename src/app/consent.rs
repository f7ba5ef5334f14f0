//! Asking the person at a terminal before a command with no cap on money spends much.

use std::cell::Cell;
use std::io::IsTerminal;

use super::quote::Quote;
use crate::config::Measuring;
use crate::error::{Error, Result};
use crate::report::{self, figures};

const FEW_DOLLARS: f64 = 3.0;

thread_local! {
    static HAS_AGREED: Cell<bool> = const { Cell::new(false) };
    /// By the earlier parts of this command.
    static SPENT: Cell<f64> = const { Cell::new(0.0) };
}

/// Whether the person has had their say on the cost already, with --max-cost or --yes.
#[derive(Clone, Copy, PartialEq)]
pub enum Terms {
    Agreed,
    Open,
}

impl Terms {
    pub fn of(settings: &Measuring) -> Self {
        if settings.yes || settings.max_cost.is_some() { Self::Agreed } else { Self::Open }
    }
}

pub fn note_spent(dollars: f64) {
    SPENT.set(SPENT.get() + dollars);
}

pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Anything but a yes is a no.
pub async fn ask(question: &str) -> bool {
    // On a thread of its own, so that work in flight goes on and Ctrl-C is heard.
    let (sender, answer) = tokio::sync::oneshot::channel();
    let question = format!("{question} [y/N]");
    std::thread::spawn(move || sender.send(report::agrees(&question)));
    answer.await == Ok(true)
}

/// Whether there is anybody to ask, and any reason to.
pub fn may_ask(terms: Terms) -> bool {
    is_attended() && std::env::var_os("CI").is_none() && terms == Terms::Open && !HAS_AGREED.get()
}

pub fn is_needed(terms: Terms, dollars: f64) -> bool {
    SPENT.get() + dollars > FEW_DOLLARS && may_ask(terms)
}

/// It asks at most once in a command.
pub async fn obtain(terms: Terms, dollars: f64) -> Result<()> {
    if !is_needed(terms, dollars) {
        return Ok(());
    }
    HAS_AGREED.set(
        ask(&format!("This will likely cost {}, and has no cap on money. Go on?", figures::dollars(dollars))).await,
    );
    HAS_AGREED.get().then_some(()).ok_or_else(|| {
        Error::usage("stopped, as you did not agree to the cost")
            .hint("--max-cost USD sets a cap, and --yes goes on without asking")
    })
}

/// For a command of several parts, before the first.
pub async fn obtain_for_all(terms: Terms, quotes: impl FnOnce() -> Result<Vec<Quote>>) -> Result<()> {
    if may_ask(terms) { obtain(terms, quotes()?.iter().map(Quote::likely_cost).sum()).await } else { Ok(()) }
}
