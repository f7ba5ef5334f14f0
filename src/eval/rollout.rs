//! Running tasks against skills, `--jobs` at a time, and grading what comes back.

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::command::Checked;
use super::grade::Mark;
use super::suspicion::Suspicion;
use super::work::{ensure_judge_can_read, with_work};
use serde_json::json;

use super::{Caller, FETCHED_FIX, Grade, Halt, Measured, Metric, Outcome, Role, Sampling, Stage, command, schema_of};
use crate::error::{AtPath, Error};
use crate::model::{LONGEST_TEXT, Layout, Reply, Request, ToolCall, Trace, patch, without_thinking};
use crate::redact::redact;
use crate::skill::Document;
use crate::tasks::{Check, CheckOp, Task};
use crate::text::one_line;
use crate::workspace::hidden::Tested;
use crate::workspace::{Files, Workspace};

const LONGEST_TOOL_INPUT: usize = 200;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub skill: &'a Document,
    pub task: &'a Task,
    pub sampling: Sampling,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollout {
    pub output: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Trace::is_empty")]
    pub trace: Trace,
    /// What the target's reply took when it was made. Records do not keep these.
    #[serde(skip)]
    pub tokens: u64,
    #[serde(skip)]
    pub seconds: f64,
}

impl Rollout {
    /// Checks have scored the real texts, and nothing after them needs those.
    fn redacted(mut self) -> Self {
        match &mut self.outcome {
            Outcome::Scored(grade) => {
                grade.checks.iter_mut().for_each(|mark| mark.broke = mark.broke.as_deref().map(redact))
            }
            Outcome::Unmeasured(reason) => *reason = redact(reason),
        }
        self.tools.iter_mut().for_each(|call| call.input = one_line(&redact(&call.input), LONGEST_TOOL_INPUT));
        self.trace.diff = patch::shortened(&self.trace.diff, LONGEST_TEXT);
        Self { output: redact(&self.output), trace: self.trace.map(redact), ..self }
    }

    pub fn grade(&self) -> Option<&Grade> {
        match &self.outcome {
            Outcome::Scored(grade) => Some(grade),
            Outcome::Unmeasured(_) => None,
        }
    }

    pub fn score(&self, metric: Metric) -> Option<f64> {
        Some(self.grade()?.score(metric))
    }

    pub fn passed(&self) -> Option<bool> {
        Some(self.grade()?.passed())
    }

    pub fn marks(&self) -> &[Mark] {
        self.grade().map_or(&[], |grade| &grade.checks)
    }

    /// None if the rule did not apply.
    pub fn obeyed(&self, rule: &str) -> Option<bool> {
        self.marks().iter().find(|mark| mark.rule() == Some(rule)).map(|mark| mark.passed)
    }

    /// The reply, the tool calls and what was done to files, as a judge reads them.
    pub fn work(&self) -> String {
        with_work(&self.output, &self.tools, &self.trace.diff)
    }

    /// What all of some failures said, if they are alike in that, in their diffs and in what their checks printed.
    pub fn sole_output<'a>(mut rollouts: impl Iterator<Item = &'a Self>) -> Option<&'a str> {
        let printed = |it: &'a Self| it.marks().iter().map(|mark| mark.output.as_str()).collect::<String>();
        let first = rollouts.next()?;
        let is_alike = |it: &'a Self| {
            (it.passed(), &it.output, &it.trace.diff) == (Some(false), &first.output, &first.trace.diff)
                && printed(it) == printed(first)
        };
        (is_alike(first) && rollouts.all(is_alike)).then_some(&first.output)
    }

    pub fn has_fetched_the_fix(&self) -> bool {
        self.marks().iter().any(|mark| mark.check == FETCHED_FIX)
    }

    pub fn unmeasured(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Scored(_) => None,
            Outcome::Unmeasured(reason) => Some(reason),
        }
    }
}

pub struct Evaluator {
    pub caller: Caller,
    pub jobs: usize,
    pub stage: Stage,
    /// The arguments of checks that ran out of time, each with the length of its text.
    pub slow_patterns: tokio::sync::Mutex<Vec<(serde_json::Value, usize)>>,
    pub suspicion: Suspicion,
}

#[derive(schemars::JsonSchema)]
struct Greeting {
    #[expect(dead_code, reason = "any answer shows that the model can be reached")]
    ready: bool,
}

impl Evaluator {
    /// One call to each model, as large as its real ones, so that a bad key, name or context
    /// size shows before anything else is spent.
    pub async fn test_connections(&self, skill: &Document, task: &Task) -> Result<(), Halt> {
        let roles = self.caller.distinct_roles();
        // Failures before it are not kept yet: if it fails too they were an outage, which a resume must try again.
        self.in_parallel(roles.into_iter().map(|role| self.test_connection(role, skill, task))).await.map(drop)
    }

    pub async fn test_connection(&self, role: Role, skill: &Document, task: &Task) -> Result<(), Halt> {
        let request = match role {
            _ if role.is_target() => self.request(role, skill, task),
            _ => Request {
                system: skill.reading(&[]),
                user: r#"This is a test of the connection. Reply with the JSON {"ready": true}."#.into(),
                schema: Some(schema_of::<Greeting>()),
                ..Request::default()
            },
        };
        let mut answer = self.caller.call(role, &request, Sampling::Fresh).await?;
        if role.is_target() && answer.is_err() && self.caller.may_have_rejected(role) {
            // It may be this one task that a filter stops.
            let plain = Request { user: "This is a test of the connection. Reply with one word.".into(), ..request };
            answer = self.caller.call(role, &plain, Sampling::Fresh).await?;
        }
        match answer {
            Ok(_) => Ok(()),
            Err(reason) => Err(self.give_up(role, &reason, "check the server, and the model's settings")),
        }
    }

    fn request(&self, role: Role, skill: &Document, task: &Task) -> Request {
        self.stage.request_to(self.caller.spec(role), skill, task)
    }

    /// Awaits all of some work, in order. A halt lets the rest end first, so nothing paid for is lost.
    pub async fn together<T>(
        &self,
        work: impl IntoIterator<Item = impl Future<Output = Result<T, Halt>>>,
    ) -> Result<Vec<T>, Halt> {
        self.caller.keep_failures();
        self.in_parallel(work).await
    }

    async fn in_parallel<T>(
        &self,
        work: impl IntoIterator<Item = impl Future<Output = Result<T, Halt>>>,
    ) -> Result<Vec<T>, Halt> {
        let numbered = work.into_iter().enumerate().map(|(at, work)| async move { (at, work.await) });
        let mut results: Vec<_> = stream::iter(numbered).buffer_unordered(self.jobs).collect().await;
        // An error outranks a cap, which would let the run go on to a verdict.
        results.sort_by_key(|(at, result)| (!matches!(result, Err(Halt::Error(_))), *at));
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// The rollouts of some jobs, in the jobs' order.
    pub async fn run(&self, jobs: &[Job<'_>]) -> Result<Vec<Rollout>, Halt> {
        // One skill's tasks go together, while the server has its prefix cached.
        let mut first_use: HashMap<&str, usize> = HashMap::new();
        let rank = |at: usize| match jobs[at].sampling {
            Sampling::InTurn => at,
            _ => *first_use.entry(jobs[at].skill.digest()).or_insert(at),
        };
        self.run_ranked(jobs, (0..jobs.len()).map(rank).collect()).await
    }

    /// The same, sent in the order given.
    pub async fn run_in_turn(&self, jobs: &[Job<'_>]) -> Result<Vec<Rollout>, Halt> {
        self.run_ranked(jobs, (0..jobs.len()).collect()).await
    }

    async fn run_ranked(&self, jobs: &[Job<'_>], ranks: Vec<usize>) -> Result<Vec<Rollout>, Halt> {
        let mut order: Vec<usize> = (0..jobs.len()).collect();
        let identity = |at: usize| (ranks[at], &jobs[at].task.id, jobs[at].sampling == Sampling::Fresh);
        order.sort_by_key(|&at| identity(at));
        let done = self.together(order.iter().map(|&at| self.roll(jobs[at]))).await?;
        // Equal requests reach the server in any order. Sorting their replies hides which.
        let mut done: Vec<(usize, Rollout)> = order.iter().copied().zip(done).collect();
        done.sort_by_cached_key(|(at, rollout)| (identity(*at), crate::text::json(rollout)));
        let mut placed: Vec<(usize, Rollout)> =
            order.into_iter().zip(done).map(|(at, (_, rollout))| (at, rollout)).collect();
        placed.sort_by_key(|(at, _)| *at);
        Ok(placed.into_iter().map(|(_, rollout)| rollout).collect())
    }

    /// Stops the run if most of a skill's rollouts are unmeasured: the rest would be a biased few.
    pub fn ensure_measured<'a>(&self, rollouts: impl IntoIterator<Item = &'a Rollout>) -> Result<(), Halt> {
        let all: Vec<Option<&str>> = rollouts.into_iter().map(Rollout::unmeasured).collect();
        let reasons: Vec<&str> = all.iter().flatten().copied().collect();
        if reasons.len() * 2 <= all.len() {
            return Ok(());
        }
        let message = format!("{} of {} rollouts gave no score: {}", reasons.len(), all.len(), reasons[0]);
        Err(self.give_up(Role::Target, &message, "check the server, the models' settings and the checks"))
    }

    async fn roll(&self, job: Job<'_>) -> Result<Rollout, Halt> {
        let role = Role::target(job.task.peer);
        let (reply, outcome) =
            match self.caller.call(role, &self.request(role, job.skill, job.task), job.sampling).await? {
                Ok(mut reply) => {
                    reply.text = without_thinking(&reply.text).unwrap_or(&reply.text).to_owned();
                    let grade = match job.task.should_trigger {
                        Some(should) => {
                            self.stage.grade_choice(job.task, should, &mut reply, self.caller.spec(role).is_agent())
                        }
                        None => self.grade(job, &reply).await?,
                    };
                    (reply, grade.map_or_else(Outcome::Unmeasured, Outcome::Scored))
                }
                Err(reason) => (Reply::default(), Outcome::Unmeasured(reason)),
            };
        self.suspicion.observe(job.task, &outcome);
        let Reply { text: output, tools, trace, usage, .. } = reply;
        let tokens = usage.input.saturating_add(usage.output);
        let rollout = Rollout { output, outcome, tools, trace, tokens, seconds: usage.seconds }.redacted();
        self.caller.quotations.borrow_mut().note_rollout(job.task, &rollout);
        self.caller.observer.rolled_out(job, &rollout);
        Ok(rollout)
    }

    async fn grade(&self, job: Job<'_>, reply: &Reply) -> Result<Measured<Grade>, Halt> {
        let Job { task, sampling, .. } = job;
        let mut grade = Grade { checks: Vec::new(), threshold: task.threshold };
        let output = &reply.text;
        let printed = reply.check_outputs.iter().cloned().chain(std::iter::repeat(String::new()));
        let mut in_workspace = reply.checked.iter().zip(printed).map(|(&passed, output)| Checked { passed, output });
        if let (Some(expect), Some(passed)) = (&task.expect, task.meets_expectation(output)) {
            grade.checks.push(Mark::new("expect", passed, || format!("the reply must be {}", json!(expect))));
        }
        for check in &task.checks {
            match self.check(check, task, reply, &mut in_workspace).await? {
                Ok(Checked { passed, output: printed }) => {
                    let mark = Mark::new(check.name(), passed, || check.requirement());
                    let score = mark.score.max(check.partial_credit(output));
                    grade.checks.push(Mark { score, weight: check.weight, output: printed, ..mark });
                }
                Err(reason) => return Ok(Err(reason)),
            }
        }
        if let Some(Tested { score, output }) = reply.tested.clone() {
            let mark =
                Mark::new("hidden_tests", score >= 1.0, || "the project's tests for this change must pass".into());
            grade.checks.push(Mark { score, output, ..mark });
        }
        // A request that `audit` wrote has no fix that could be fetched.
        if let Some(step) = task
            .commit
            .as_ref()
            .filter(|_| !task.is_from_audit())
            .and_then(|_| self.stage.codebase_of(task).names.fetch_in(&reply.trace))
        {
            let mark = Mark::new(FETCHED_FIX, false, || {
                format!("the work must be its own, and it fetched the project: {step}")
            });
            return Ok(Ok(Grade { checks: vec![mark], threshold: None }));
        }
        match &task.rubric {
            // Executable checks outrank the judge, so an output that fails one is not worth a call.
            Some(_) if task.threshold.is_none() && !grade.passed() => {
                grade.checks.push(Mark { check: "rubric".into(), ..Mark::default() })
            }
            Some(rubric) => {
                if let Err(reason) = ensure_judge_can_read(&reply.trace.diff) {
                    return Ok(Err(reason));
                }
                match self.judge(task, rubric, &with_work(output, &reply.tools, &reply.trace.diff), sampling).await? {
                    Ok(mark) => grade.checks.push(mark),
                    Err(reason) => return Ok(Err(reason)),
                }
            }
            None => {}
        }
        let rules = self.grade_rules(job, reply, &mut in_workspace).await?;
        Ok(rules.map(|marks| Grade { checks: [grade.checks, marks].concat(), ..grade }))
    }

    /// `in_workspace` has the results of the task's commands in their order, if a program's workspace has run them.
    pub(super) async fn check(
        &self,
        check: &Check,
        task: &Task,
        reply: &Reply,
        in_workspace: &mut impl Iterator<Item = Checked>,
    ) -> Result<Measured<Checked>, Halt> {
        let silent = |passed| Checked { passed, output: String::new() };
        Ok(match check.op {
            CheckOp::Command => match in_workspace.next() {
                Some(checked) => Ok(checked),
                None => self.check_alone(check.text(), &reply.text, task.network).await?,
            },
            CheckOp::ToolCalled => Ok(silent(check.passes_with(&reply.tools, &reply.text))),
            _ => self.passes(check, check.subject(&reply.text, &reply.trace.diff, &reply.tools)).await?.map(silent),
        })
    }

    /// Grades work that no target did: a reply, and files that are written into the task's workspace.
    pub async fn grade_work(&self, task: &Task, text: &str, files: &Files) -> Result<Measured<Grade>, Halt> {
        let skill = &Document::new(String::new());
        let scene = self.stage.scene(skill, String::new(), task);
        let site = scene.open(&Layout::PLAIN).await?;
        let baseline = site.baseline()?;
        site.workspace.write("", files).writing(&site.workspace.folder)?;
        let trace = Trace { diff: baseline.diff().map_err(Error::from)?, ..Trace::default() };
        let mut reply = Reply { text: text.into(), trace, ..Reply::default() };
        let checks = command::check_work(&scene, &site.workspace, &mut reply, self.caller.timeout());
        match self.caller.wait(std::time::Duration::MAX, checks).await?.ok_or(Halt::Cap(super::Cap::MaxTime))? {
            Ok(()) => self.grade(Job { skill, task, sampling: Sampling::Reusable }, &reply).await,
            Err(reason) => Ok(Err(reason)),
        }
    }

    /// A `command` check on a chat model's reply, which has no workspace but an empty one.
    async fn check_alone(&self, line: &str, output: &str, has_network: bool) -> Result<Measured<Checked>, Halt> {
        let check = async {
            let workspace = Workspace::new(&self.stage.sandbox).map_err(|cause| format!("no workspace: {cause}"))?;
            command::run(line, output, &workspace, &self.stage.evals, has_network, self.caller.timeout()).await
        };
        self.caller.check(line, output, check).await
    }
}
