//! One model's connection, and what its calls so far have shown of it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use tokio::time::Instant;

use super::budget::Hold;
use crate::error::Result;
use crate::model::{self, Model, Reply, Request, Spec, Usage};
use crate::sandbox::Sandbox;
use crate::text::digest;

/// Raise it when cached replies would lack something. Those of version 1 were redacted before they were scored.
const CACHE_VERSION: u32 = 2;
/// A server that has turned down so many requests, and answered none, would turn down all.
const MOST_REJECTIONS: usize = 3;

pub struct Connection {
    pub spec: Spec,
    pub model: Box<dyn Model>,
    /// All but the request that a cached reply depends on.
    pub identity: String,
    /// When the server wants a pause, every worker takes it.
    pub quiet_until: Cell<Instant>,
    pub served_by: RefCell<BTreeSet<String>>,
    /// The names under which it has answered in this command, and not from the cache.
    serving: RefCell<BTreeSet<Option<String>>>,
    /// The most that one of its calls has used.
    largest: Cell<Hold>,
    pub has_answered: Cell<bool>,
    rejections: Cell<usize>,
    /// Whether it has taken a schema and replied in another form.
    pub ignores_schemas: Cell<bool>,
    pub has_refused_images: Cell<bool>,
}

pub fn identity(spec: &Spec) -> String {
    digest(&(CACHE_VERSION, spec.behaviour(), spec.source()))
}

impl Connection {
    pub fn new(spec: &Spec, sandbox: &Rc<Sandbox>) -> Result<Self> {
        Ok(Self {
            spec: spec.clone(),
            model: model::connect(spec, sandbox)?,
            identity: identity(spec),
            quiet_until: Cell::new(Instant::now()),
            served_by: RefCell::default(),
            serving: RefCell::default(),
            largest: Cell::default(),
            has_answered: Cell::default(),
            rejections: Cell::default(),
            ignores_schemas: Cell::default(),
            has_refused_images: Cell::default(),
        })
    }

    /// A call that failed names no model, and is taken to have had the one that answered before.
    pub fn bill(&self, usage: &Usage, served_by: Option<&str>) -> Hold {
        let earlier = self.served_by.borrow();
        let cost = self.spec.cost_of(usage, served_by.or(earlier.last().map(String::as_str)));
        let tokens = usage.input.saturating_add(usage.output);
        let used = Hold { tokens, cost: cost.unwrap_or_default(), is_unpriced: cost.is_none() && tokens > 0 };
        self.largest.update(|most| Hold {
            tokens: most.tokens.max(used.tokens),
            cost: most.cost.max(used.cost),
            ..most
        });
        used
    }

    pub fn note_serving(&self, reply: &Reply) {
        self.serving.borrow_mut().insert(reply.served_by.clone());
    }

    /// Whether a cached reply is from a model that the server may still have behind this name.
    pub fn may_still_serve(&self, cached: &Reply) -> bool {
        let serving = self.serving.borrow();
        serving.is_empty() || serving.contains(&cached.served_by)
    }

    /// Counts a request that was turned down.
    pub fn may_take_others(&self) -> bool {
        self.rejections.update(|count| count + 1);
        self.has_answered.get() || self.rejections.get() < MOST_REJECTIONS
    }

    pub fn has_rejected(&self) -> bool {
        self.rejections.get() > 0
    }

    /// What to set aside for a program's next call.
    pub fn expected(&self, request: &Request) -> Hold {
        let Hold { tokens, cost, .. } = self.largest.get();
        Hold {
            tokens: tokens.saturating_mul(2).max(request.likely_input_tokens()),
            cost: 2.0 * cost,
            is_unpriced: false,
        }
    }
}
