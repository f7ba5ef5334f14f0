//! Sending a request that nothing stored can answer: admission under the caps, the attempt, and retries.

use std::ops::ControlFlow;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;

use super::Caller;
use crate::error::Result;
use crate::eval::budget::{Admission, Hold};
use crate::eval::connection::Connection;
use crate::eval::journal::Entry;
use crate::eval::{Answered, Cap, Halt, Measured, Role, command};
use crate::model::{self, Fault, Reply, Request, Usage};
use crate::redact::redact;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// With this, five waits outlast a limit that is counted by the minute.
const THROTTLED_BACKOFF: u32 = 5;

/// The retries that one request has left.
struct Retries {
    delays: ExponentialBackoff,
    was_unusable: bool,
}

impl Retries {
    fn new(most: usize) -> Self {
        let delays = ExponentialBuilder::new()
            .with_min_delay(FIRST_BACKOFF)
            .with_factor(3.0)
            .with_max_delay(LONGEST_BACKOFF)
            .with_max_times(most)
            .with_jitter();
        Self { delays: delays.build(), was_unusable: false }
    }
}

/// What follows an attempt: the call's result, or a pause and another attempt. If the run has been stopped meanwhile,
/// `admit` ends the call instead.
type Next = ControlFlow<Measured<Reply>, Duration>;

impl Caller {
    pub(super) async fn send(&self, role: Role, request: &Request, key: &str) -> Result<Measured<Reply>, Halt> {
        let connection = &self.connections[&role];
        let keeps_cut = request.reply_limit.is_some();
        self.journal.end_replay();
        let mut wire = self.for_the_wire(role, request);
        let mut retries = Retries::new(self.retry.retries);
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
                let message = "--max-cost cannot be enforced, as the model that answered has no price";
                self.stop_everything(
                    role,
                    message,
                    "give it a `price` in a model alias, or use --max-tokens or --max-calls",
                );
            }
            let next = match result {
                Ok(reply) if role.is_target() => Next::Break(Ok(reply)),
                Ok(reply) => Next::Break(Ok(Reply { text: redact(&reply.text), ..reply })),
                Err(fault) => self.after_fault(role, request, fault, &mut retries),
            };
            match next {
                Next::Break(answer) => {
                    self.end_call(hold, used, Some((key.to_owned(), answer.clone())))?;
                    return Ok(answer);
                }
                Next::Continue(pause) => {
                    self.end_call(hold, used, None)?;
                    self.sleep_until(Instant::now() + pause).await;
                }
            }
        }
    }

    /// A task reaches its target as it was written. Every other role gets it without secrets.
    fn for_the_wire(&self, role: Role, request: &Request) -> Request {
        let mut wire = request.clone();
        if self.connections[&role].ignores_schemas.get() {
            wire.show_schema();
        }
        if !role.is_target() {
            wire.system = redact(&request.system);
            wire.user = redact(&request.user);
        }
        if matches!(role, Role::Optimizer | Role::Oracle) {
            wire.user = self.secrets.scrub(&wire.user);
        }
        wire
    }

    fn after_fault(&self, role: Role, request: &Request, fault: Fault, retries: &mut Retries) -> Next {
        const AT_ONCE: Next = Next::Continue(Duration::ZERO);
        let connection = &self.connections[&role];
        let unmeasured = |reason: String| Next::Break(Err(reason));
        let stop = |message: &str, hint: &str| {
            self.stop_everything(role, message, hint);
            AT_ONCE
        };
        match fault {
            Fault::Dialect(_) => AT_ONCE,
            Fault::TakesNoImages(message) => {
                connection.has_refused_images.set(true);
                if role.is_target() {
                    stop(&format!("it takes no images: {message}"), "use a model that can see")
                } else {
                    AT_ONCE
                }
            }
            // We cut it short ourselves, so it says nothing of the request.
            _ if self.is_out_of_time() || (connection.spec.is_program() && self.interrupt.is_cancelled()) => AT_ONCE,
            Fault::TooLarge { message, .. } if request.can_shrink => unmeasured(message),
            Fault::TooLarge { message, hint } if connection.has_answered.get() => {
                unmeasured(format!("{message}; {hint}"))
            }
            Fault::Rejected { message, hint } if connection.may_take_others() => {
                unmeasured(format!("{}: {message}; {hint}", model::REJECTED))
            }
            Fault::Fatal { message, hint } | Fault::TooLarge { message, hint } | Fault::Rejected { message, hint } => {
                stop(&message, &hint)
            }
            Fault::Unreachable(message) => match retries.delays.next() {
                Some(delay) => Next::Continue(delay),
                None => stop(&message, "check that the server is running, and its address"),
            },
            // What goes wrong twice with one request is unlikely to be chance.
            Fault::Unusable { message, .. } => {
                let is_first = !std::mem::replace(&mut retries.was_unusable, true);
                if is_first && retries.delays.next().is_some() { AT_ONCE } else { unmeasured(message) }
            }
            Fault::Transient { message, wait, throttled } => {
                let delay = retries.delays.next();
                let factor = if throttled && wait.is_none() { THROTTLED_BACKOFF } else { 1 };
                let pause = (delay.unwrap_or_default() * factor).max(wait.unwrap_or_default());
                if throttled {
                    connection.quiet_until.update(|until| until.max(Instant::now() + pause));
                }
                if delay.is_some() { Next::Continue(pause) } else { unmeasured(message) }
            }
        }
    }

    fn is_out_of_time(&self) -> bool {
        self.budget.time_left().is_some_and(|left| left.is_zero())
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
            if self.is_out_of_time() {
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
