//! The one path from a request to a model: the journal, then the cache, and only then `send`.

mod send;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::cache::{bucket, request_key};
use super::command::Checked;
use super::connection::Connection;
use super::journal::Entry;
use super::{Allowance, Budget, Cache, Cap, Halt, Journal, Measured, Observer, Quotations, Role, Secrets, Spend};
use crate::error::{Error, Result};
use crate::model::{Reply, Request, Spec};
use crate::redact::redact;
use crate::sandbox::Sandbox;
use crate::text::digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Sampling {
    /// May be served from the cache.
    Reusable,
    Fresh,
    /// Fresh, and sent in the order given, so that a server whose pace drifts slows both sides alike.
    InTurn,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RetryPolicy {
    pub retries: usize,
    pub timeout: Duration,
}

pub struct Caller {
    connections: BTreeMap<Role, Rc<Connection>>,
    budget: Budget,
    journal: Journal,
    cache: Cache,
    retry: RetryPolicy,
    is_resumed: bool,
    /// Raised by Ctrl-C, and by a fault that no other call can escape.
    interrupt: CancellationToken,
    fatal: RefCell<Option<Error>>,
    call_ended: Notify,
    times_asked: RefCell<HashMap<String, u32>>,
    /// The keys of the calls that failed since `keep_failures`.
    recent_failures: RefCell<Vec<String>>,
    pub(super) observer: Rc<dyn Observer>,
    /// What no optimizer may read.
    pub secrets: Secrets,
    /// What no optimizer may write.
    pub quotations: RefCell<Quotations>,
}

impl Caller {
    pub fn new(
        specs: &BTreeMap<Role, Spec>,
        sandbox: &Rc<Sandbox>,
        (budget, journal, cache): (Budget, Journal, Cache),
        retry: RetryPolicy,
        interrupt: CancellationToken,
        observer: Rc<dyn Observer>,
    ) -> Result<Self> {
        let mut connections: BTreeMap<Role, Rc<Connection>> = BTreeMap::new();
        for (role, spec) in specs {
            let connection = match connections.values().find(|connection| connection.spec == *spec) {
                Some(shared) => shared.clone(),
                None => Rc::new(Connection::new(spec, sandbox)?),
            };
            connections.insert(*role, connection);
        }
        let (fatal, call_ended, times_asked, recent_failures) = Default::default();
        Ok(Self {
            is_resumed: journal.spent.calls > 0,
            connections,
            budget,
            journal,
            cache,
            retry,
            interrupt,
            fatal,
            call_ended,
            times_asked,
            recent_failures,
            observer,
            secrets: Secrets::default(),
            quotations: RefCell::default(),
        })
    }

    pub fn has(&self, role: Role) -> bool {
        self.connections.contains_key(&role)
    }

    /// How many targets there are besides the first.
    pub fn peers(&self) -> u8 {
        self.connections.keys().filter(|role| matches!(role, Role::Peer(_))).count() as u8
    }

    /// Whether a model has turned a request down. A journal does not say why its calls failed.
    pub fn may_have_rejected(&self, role: Role) -> bool {
        self.connections[&role].has_rejected() || self.is_resumed
    }

    pub fn spec(&self, role: Role) -> &Spec {
        &self.connections[&role].spec
    }

    /// A text as an optimizer may read it.
    pub fn scrub(&self, text: &str) -> String {
        self.secrets.scrub(&redact(text))
    }

    /// None if the run is told to stop first, which drops the work.
    async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            result = work => Some(result),
            () = self.interrupt.cancelled() => None,
        }
    }

    /// Waits for work that is no call, and obeys a signal and the cap on time. None if it outlasts `limit`.
    pub(super) async fn wait<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<Option<T>, Halt> {
        let left = self.budget.time_left().unwrap_or(Duration::MAX);
        match self.unless_interrupted(tokio::time::timeout(limit.min(left), work)).await {
            None => Err(self.why_stopped().into()),
            Some(Err(_)) if left < limit => Err(Halt::Cap(Cap::MaxTime)),
            Some(result) => Ok(result.ok()),
        }
    }

    fn why_stopped(&self) -> Error {
        self.fatal.borrow().clone().unwrap_or_else(Error::interrupted)
    }

    /// The first role of each distinct model.
    pub fn distinct_roles(&self) -> Vec<Role> {
        // A program is started in another way as the target, so that says little of its other roles.
        let covers = |(earlier, connection): (&Role, &Rc<Connection>), role: &Role| {
            Rc::ptr_eq(connection, &self.connections[role]) && !(connection.spec.is_program() && earlier.is_target())
        };
        let is_first = |role: &Role| !self.connections.range(..role).any(|earlier| covers(earlier, role));
        self.connections.keys().copied().filter(is_first).collect()
    }

    pub fn spent(&self) -> Spend {
        self.budget.spent()
    }

    /// The names under which the server answered for a role.
    pub fn served_by(&self, role: Role) -> Vec<String> {
        self.connections
            .get(&role)
            .map_or_else(Vec::new, |connection| connection.served_by.borrow().iter().cloned().collect())
    }

    /// What is left to plan with. Journaled, so that a resumed run plans as it did before.
    pub fn allowance(&self) -> Result<Allowance> {
        if let Some(earlier) = self.journal.take_allowance() {
            return Ok(earlier);
        }
        let allowance = self.budget.allowance(self.journal.retries.get());
        self.journal.write(&Entry::Planned(allowance))?;
        Ok(allowance)
    }

    /// Marks the failures so far as results that the run has accepted.
    pub fn keep_failures(&self) {
        self.recent_failures.take();
    }

    /// Counts the latest reply to a request as a failure, because nothing could be read from it.
    pub(super) fn reject_answer(&self, role: Role, request: &Request, sampling: Sampling) -> Result<()> {
        self.connections[&role].ignores_schemas.set(true);
        let asked = request_key(role, request, sampling);
        let repeat = self.times_asked.borrow()[&asked];
        let key = format!("{asked}.{repeat}");
        self.recent_failures.borrow_mut().push(key.clone());
        if sampling == Sampling::Reusable { self.cache.put(&self.bucket(role, request), &key, None) } else { Ok(()) }
    }

    /// An error that stops the run. The failures that led to it are tried again on a resume.
    pub fn give_up(&self, role: Role, message: &str, hint: &str) -> Error {
        // If this write fails too, the error at hand is still the one to report.
        let _ = self.journal.write(&Entry::Forget(self.recent_failures.take()));
        let label = &self.connections[&role].spec.label;
        Error::unmeasured(format!("could not measure with the {} {label}: {message}", role.name())).hint(hint)
    }

    /// `request.reply_limit` is the person's own: a reply that it cuts is kept as it stands.
    pub async fn call(&self, role: Role, request: &Request, sampling: Sampling) -> Result<Measured<Reply>, Halt> {
        let connection = &self.connections[&role];
        let key = self.next_key(request_key(role, request, sampling));
        let answer = match self.journal.take_answer(&key) {
            Some(answer) => answer,
            None if sampling == Sampling::Reusable => self.reuse_or_send(role, request, &key).await?,
            None => self.send(role, request, &key).await?,
        };
        match &answer {
            Ok(reply) => {
                connection.served_by.borrow_mut().extend(reply.served_by.clone());
                connection.bill(&reply.usage, reply.served_by.as_deref());
                connection.has_answered.set(true);
            }
            Err(_) => self.recent_failures.borrow_mut().push(key),
        }
        Ok(answer)
    }

    /// Tells the repeats of one request apart.
    fn next_key(&self, asked: String) -> String {
        let repeat = *self.times_asked.borrow_mut().entry(asked.clone()).and_modify(|n| *n += 1).or_default();
        format!("{asked}.{repeat}")
    }

    /// Runs a command on an output, unless the journal has its verdict.
    pub(super) async fn check(
        &self,
        connection: &str,
        output: &str,
        run: impl Future<Output = Measured<Checked>>,
    ) -> Result<Measured<Checked>, Halt> {
        let key = self.next_key(digest(&(connection, output)));
        let result = match self.journal.take_check(&key) {
            Some(result) => result,
            None => {
                let began = std::time::Instant::now();
                let result = self.wait(Duration::MAX, run).await?.ok_or(Halt::Cap(Cap::MaxTime))?;
                self.observer.checked(began.elapsed().as_secs_f64());
                self.journal.write(&Entry::Checked { key: key.clone(), result: result.clone() })?;
                result
            }
        };
        self.recent_failures.borrow_mut().extend(result.is_err().then_some(key));
        Ok(result)
    }

    fn bucket(&self, role: Role, request: &Request) -> String {
        bucket(&self.connections[&role].identity, request)
    }

    async fn reuse_or_send(&self, role: Role, request: &Request, key: &str) -> Result<Measured<Reply>, Halt> {
        let bucket = self.bucket(role, request);
        if let Some(reply) = self.cache.take(&bucket, key).filter(|it| self.connections[&role].may_still_serve(it)) {
            self.journal.write(&Entry::Cached { key: key.to_owned(), reply: reply.clone() })?;
            return Ok(Ok(reply));
        }
        let answer = self.send(role, request, key).await?;
        if let Ok(reply) = &answer {
            self.cache.put(&bucket, key, Some(reply))?;
        }
        Ok(answer)
    }

    pub(super) fn timeout(&self) -> Duration {
        self.retry.timeout
    }
}
