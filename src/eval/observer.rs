//! What a measurement tells whoever is watching it.

use futures_util::future::LocalBoxFuture;

use super::{Job, Role, Rollout, Spend};
use crate::error::Result;
use crate::model::{Reply, Request};

/// A call that was paid for and answered.
pub struct Answered<'a> {
    pub role: Role,
    pub request: &'a Request,
    pub reply: &'a Reply,
    /// With the making of its workspace and the checks that ran there, and without a setup.
    pub seconds: f64,
}

pub trait Observer {
    /// Awaited before each call is sent. An error stops the work.
    fn permit_call(&self) -> LocalBoxFuture<'_, Result<()>>;
    fn answered(&self, call: Answered);
    /// After a `command` check that ran outside a program's workspace.
    fn checked(&self, seconds: f64);
    /// After each call, answered or not, with the bill of all that have ended.
    fn paid(&self, paid: Spend);
    fn rolled_out(&self, job: Job, rollout: &Rollout);
}
