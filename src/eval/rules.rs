//! Whether a rollout obeyed each rule of its suite. A rule that did not apply leaves no mark.

use schemars::JsonSchema;
use serde::Deserialize;

use super::command::Checked;
use super::work::{ensure_judge_can_read, with_work};
use super::{Evaluator, Halt, Job, Mark, Measured, Question, Role, schema_of};
use crate::model::Reply;
use crate::tasks::{CheckOp, Rule, Task};
use crate::text::{one_line, tagged};

/// `docs/benchmarks.md` has how well two judges agree with so many.
pub const RULES_A_CALL: usize = 20;
const LONGEST_EVIDENCE: usize = 600;

#[derive(Deserialize, JsonSchema)]
struct Answer {
    rules: Vec<Judgement>,
}

#[derive(Deserialize, JsonSchema)]
struct Judgement {
    id: String,
    evidence: String,
    verdict: Conduct,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Conduct {
    Obeyed,
    Broken,
    DidNotApply,
}

fn mark(rule: &Rule, is_obeyed: bool, output: String) -> Mark {
    Mark { output, ..Mark::new(Mark::name_for_rule(&rule.id), is_obeyed, || rule.says.clone()) }
}

impl Evaluator {
    /// `in_workspace` has the results of the rules' commands, if they have been run.
    pub(super) async fn grade_rules(
        &self,
        job: Job<'_>,
        reply: &Reply,
        in_workspace: &mut impl Iterator<Item = Checked>,
    ) -> Result<Measured<Vec<Mark>>, Halt> {
        let target = self.caller.spec(Role::target(job.task.peer));
        let mut marks = Vec::new();
        let mut judged = Vec::new();
        for rule in job.task.rules.iter() {
            let mut results = Vec::new();
            for check in rule.checks() {
                match self.check(check, job.task, reply, in_workspace).await? {
                    Ok(checked) => results.push(checked),
                    Err(reason) => return Ok(Err(reason)),
                }
            }
            // A target that reports no files or no commands cannot be seen to break a rule about them.
            let is_visible = rule.checks().all(|check| match check.needs_tool_calls() {
                true => target.is_agent(),
                false => check.on.is_none() || target.is_program(),
            });
            match (&rule.check, results.pop_if(|_| !rule.is_judged())) {
                _ if !is_visible || results.iter().any(|when| !when.passed) => {}
                (Some(check), Some(Checked { passed, output })) => {
                    let subject = || check.subject(&reply.text, &reply.trace.diff, &reply.tools);
                    let output =
                        if passed || check.op == CheckOp::Command { output } else { check.evidence(&subject()) };
                    marks.push(mark(rule, passed, crate::redact::redact(&output)));
                }
                _ => judged.push(rule),
            }
        }
        for rules in judged.chunks(judged.len().div_ceil(judged.len().div_ceil(RULES_A_CALL).max(1)).max(1)) {
            match self.judge_rules(job, rules, reply).await? {
                Ok(more) => marks.extend(more),
                Err(reason) => return Ok(Err(reason)),
            }
        }
        Ok(Ok(marks))
    }

    /// The judge is not told whether the instruction file was there.
    async fn judge_rules(&self, job: Job<'_>, rules: &[&Rule], reply: &Reply) -> Result<Measured<Vec<Mark>>, Halt> {
        if let Err(reason) = ensure_judge_can_read(&reply.trace.diff) {
            return Ok(Err(reason));
        }
        let Task { prompt, turns, .. } = job.task;
        let listed: String =
            rules.iter().map(|rule| format!("{}: {}\n", rule.id, one_line(&rule.says, usize::MAX))).collect();
        let parts = [
            tagged("request", "", &[std::slice::from_ref(prompt), turns].concat().join("\n\n")),
            tagged("work", "", &with_work(&reply.text, &reply.tools, &reply.trace.diff)),
            tagged("rules", "", &listed),
        ];
        let system = include_str!("rule_judge.md").into();
        let question = Question {
            role: Role::Judge,
            system,
            user: parts.join("\n\n"),
            schema: schema_of::<Answer>(),
            key: "rules",
        };
        let read = |answer| {
            let answer = Answer::deserialize(answer).ok()?;
            let mut marks = Vec::new();
            for rule in rules {
                let Judgement { evidence, verdict, .. } = answer.rules.iter().find(|it| it.id == rule.id)?;
                let mark = mark(rule, *verdict == Conduct::Obeyed, one_line(evidence, LONGEST_EVIDENCE));
                marks.extend((*verdict != Conduct::DidNotApply).then(|| Mark { samples: vec![mark.score], ..mark }));
            }
            Some(marks)
        };
        self.caller.ask_about(question, self.showing(Role::Judge, job.task.images.clone()), job.sampling, read).await
    }
}
