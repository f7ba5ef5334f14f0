//! The one path from a request to a model: journal, cache, cap, retries.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::budget::{Admission, Hold};
use super::cache::{bucket, request_key};
use super::command::Checked;
use super::connection::Connection;
use super::journal::Entry;
use super::{
    Allowance, Answered, Budget, Cache, Cap, Halt, Journal, Measured, Observer, Quotations, Role, Secrets, Spend,
    command,
};
use crate::error::{Error, Result};
use crate::model::{self, Fault, Reply, Request, Spec, Usage};
use crate::redact::redact;
use crate::sandbox::Sandbox;
use crate::text::digest;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// With this, five waits outlast a limit that is counted by the minute.
const THROTTLED_BACKOFF: u32 = 5;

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
                let result = self.wait(Duration::MAX, run).await?.ok_or(Halt::Cap(Cap::MaxTime))?;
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

    async fn send(&self, role: Role, request: &Request, key: &str) -> Result<Measured<Reply>, Halt> {
        let connection = &self.connections[&role];
        let keeps_cut = request.reply_limit.is_some();
        self.journal.end_replay();
        let mut wire = request.clone();
        if connection.ignores_schemas.get() {
            wire.show_schema();
        }
        // A task reaches its target as it was written.
        if !role.is_target() {
            wire.system = redact(&request.system);
            wire.user = redact(&request.user);
        }
        if matches!(role, Role::Optimizer | Role::Oracle) {
            wire.user = self.secrets.scrub(&wire.user);
        }
        let mut backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_BACKOFF)
            .with_factor(3.0)
            .with_max_delay(LONGEST_BACKOFF)
            .with_max_times(self.retry.retries)
            .with_jitter()
            .build();
        let mut was_unusable = false;
        loop {
            if !role.is_target() {
                wire.leave_out_images(|it| {
                    connection.has_refused_images.get() || connection.spec.refusal_of(it).is_some()
                });
            }
            wire.reply_limit = request.reply_limit.or(connection.spec.reply_limit());
            let hold = self.admit(connection, &mut wire, keeps_cut).await?;
            let (result, used) = self.attempt(role, &wire, hold, keeps_cut).await;
            if used.is_unpriced && result.is_ok() && self.budget.cost_left().is_some() {
                let hint = "give it a `price` in a model alias, or use --max-tokens or --max-calls";
                self.stop_everything(
                    role,
                    "--max-cost cannot be enforced, as the model that answered has no price",
                    hint,
                );
            }
            let out_of_time = result.is_err() && self.budget.time_left().is_some_and(|left| left.is_zero());
            let mut pause = Duration::ZERO;
            let answer = match result {
                Ok(reply) if role.is_target() => Some(Ok(reply)),
                Ok(reply) => Some(Ok(Reply { text: redact(&reply.text), ..reply })),
                Err(Fault::Dialect(_)) => None,
                Err(Fault::TakesNoImages(message)) => {
                    connection.has_refused_images.set(true);
                    if role.is_target() {
                        self.stop_everything(
                            role,
                            &format!("it takes no images: {message}"),
                            "use a model that can see",
                        );
                    }
                    None
                }
                Err(_) if out_of_time || (connection.spec.is_program() && self.interrupt.is_cancelled()) => None,
                Err(Fault::TooLarge { message, .. }) if request.can_shrink => Some(Err(message)),
                Err(Fault::TooLarge { message, hint }) if connection.has_answered.get() => {
                    Some(Err(format!("{message}; {hint}")))
                }
                Err(Fault::Rejected { message, hint }) if connection.may_take_others() => {
                    Some(Err(format!("{}: {message}; {hint}", model::REJECTED)))
                }
                Err(
                    Fault::Fatal { message, hint }
                    | Fault::TooLarge { message, hint }
                    | Fault::Rejected { message, hint },
                ) => {
                    self.stop_everything(role, &message, &hint);
                    None
                }
                Err(Fault::Unreachable(message)) => {
                    match backoff.next() {
                        Some(delay) => pause = delay,
                        None => {
                            self.stop_everything(role, &message, "check that the server is running, and its address")
                        }
                    }
                    None
                }
                // What goes wrong twice with one request is unlikely to be chance.
                Err(Fault::Unusable { message, .. }) => {
                    let again = !std::mem::replace(&mut was_unusable, true) && backoff.next().is_some();
                    (!again).then_some(Err(message))
                }
                Err(Fault::Transient { message, wait, throttled }) => {
                    let delay = backoff.next();
                    let factor = if throttled && wait.is_none() { THROTTLED_BACKOFF } else { 1 };
                    pause = (delay.unwrap_or_default() * factor).max(wait.unwrap_or_default());
                    if throttled {
                        connection.quiet_until.update(|until| until.max(Instant::now() + pause));
                    }
                    delay.is_none().then_some(Err(message))
                }
            };
            self.end_call(hold, used, answer.clone().map(|answer| (key.to_owned(), answer)))?;
            match answer {
                Some(answer) => return Ok(answer),
                None => self.sleep_until(Instant::now() + pause).await,
            }
        }
    }

    fn stop_everything(&self, role: Role, message: &str, hint: &str) {
        self.fatal.borrow_mut().get_or_insert_with(|| self.give_up(role, message, hint));
        self.interrupt.cancel();
    }

    /// Waits until the server and the caps allow a call, and records it as sent.
    async fn admit(&self, connection: &Connection, request: &mut Request, exact: bool) -> Result<Hold, Halt> {
        loop {
            self.unless_interrupted(self.observer.permit_call()).await.transpose()?;
            if self.interrupt.is_cancelled() {
                return Err(self.why_stopped().into());
            }
            if self.budget.time_left().is_some_and(|left| left.is_zero()) {
                return Err(Halt::Cap(Cap::MaxTime));
            }
            if connection.quiet_until.get() > Instant::now() {
                self.sleep_until(connection.quiet_until.get()).await;
                continue;
            }
            request.cost_limit = self.budget.cost_left();
            let price = connection.spec.price(request.most_input_tokens());
            let is_billed_later = request.cost_limit.is_some() && price.is_none();
            let admission = match connection.spec.is_program() || is_billed_later {
                true => self.budget.admit_unlimited(connection.expected(request)),
                false => self.budget.admit(request, price.unwrap_or_default(), exact),
            };
            match admission {
                Admission::Refused(cap) => return Err(Halt::Cap(cap)),
                Admission::Wait => self.call_ended.notified().await,
                Admission::Go { hold, reply_limit } => {
                    request.reply_limit = reply_limit.or(request.reply_limit.filter(|_| !connection.spec.is_program()));
                    if let Err(error) = self.journal.write(&Entry::Sent { hold, seconds: self.spent().seconds }) {
                        self.budget.settle(hold, Hold::default());
                        return Err(error.into());
                    }
                    return Ok(hold);
                }
            }
        }
    }

    /// One request, and what it used. One that timed out may still be billed, so it keeps its hold.
    async fn attempt(
        &self,
        role: Role,
        request: &Request,
        hold: Hold,
        keeps_cut: bool,
    ) -> (Result<Reply, Fault>, Hold) {
        let connection = &self.connections[&role];
        let exchange = self.exchange(role, request, keeps_cut);
        // A program may run for minutes, so Ctrl-C does not wait for it.
        let result = if connection.spec.is_program() {
            self.unless_interrupted(exchange).await.flatten()
        } else {
            exchange.await
        };
        let Some(result) = result else {
            let message = format!(
                "no reply within {:#}; raise --timeout",
                jiff::SignedDuration::try_from(self.retry.timeout).unwrap_or_default()
            );
            return (
                Err(Fault::Unusable { message, usage: Usage::default() }),
                Hold { is_unpriced: hold.cost == 0.0 && !connection.spec.is_priced(), ..hold },
            );
        };
        let used = match &result {
            Ok(reply) => connection.bill(&reply.usage, reply.served_by.as_deref()),
            Err(Fault::Unusable { usage, .. }) => connection.bill(usage, None),
            Err(_) => Hold::default(),
        };
        (result, used)
    }

    /// None if it timed out.
    async fn exchange(&self, role: Role, request: &Request, keeps_cut: bool) -> Option<Result<Reply, Fault>> {
        let connection = &self.connections[&role];
        let time_left = || self.budget.time_left().unwrap_or(Duration::MAX);
        if let Some(scene) = &request.scene
            && let Err(error) = tokio::time::timeout(time_left(), scene.prepare()).await.ok()?
        {
            return Some(Err(Fault::Unusable { message: error.message, usage: Usage::default() }));
        }
        let sent = Instant::now();
        let mut reply =
            match tokio::time::timeout(self.timeout().min(time_left()), connection.model.send(request)).await.ok()? {
                Ok(reply) => reply,
                fault => return Some(fault),
            };
        // A program's own time leaves out the making of its workspace.
        if !connection.spec.is_program() {
            reply.usage.seconds = sent.elapsed().as_secs_f64();
        }
        connection.note_serving(&reply);
        let usage = reply.usage;
        let unusable = |message: String| Some(Err(Fault::Unusable { message, usage }));
        if !keeps_cut && (reply.cut_off || model::without_thinking(&reply.text).is_none()) {
            return unusable("the reply was cut off; raise `max_tokens` in a model alias".into());
        }
        // The workspace is gone once the reply is journaled, so its checks are part of the call.
        if let (Some(workspace), Some(scene)) = (reply.workspace.take(), &request.scene) {
            // The cap ends them from outside, so that it is never taken for their own time-out.
            let checks = command::check_work(scene, &workspace, &mut reply, self.timeout());
            if let Err(message) =
                tokio::time::timeout(time_left(), checks).await.unwrap_or(Err("the time is up".into()))
            {
                return unusable(message);
            }
        }
        self.observer.answered(Answered { role, request, reply: &reply, seconds: sent.elapsed().as_secs_f64() });
        Some(Ok(reply))
    }

    pub(super) fn timeout(&self) -> Duration {
        self.retry.timeout
    }

    fn end_call(&self, hold: Hold, used: Hold, answer: Option<(String, Measured<Reply>)>) -> Result<()> {
        let retry = answer.is_none();
        self.budget.settle(hold, used);
        self.journal.retries.update(|retries| retries + u64::from(retry));
        self.call_ended.notify_waiters();
        self.observer.paid(self.budget.paid());
        self.journal.write(&Entry::Ended { hold, used, seconds: self.spent().seconds, retry, answer })
    }

    async fn sleep_until(&self, wake: Instant) {
        let wake = self.budget.time_left().map_or(wake, |left| wake.min(Instant::now() + left));
        tokio::select! {
            () = tokio::time::sleep_until(wake) => {}
            () = self.interrupt.cancelled() => {}
        }
    }
}
