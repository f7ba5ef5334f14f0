//! Asking the optimizer for candidates, in the way that it can manage.

mod account;
mod briefing;
mod diagnose;
mod examples;
mod history;
mod reply;
mod simple;
mod window;

pub use account::account;
pub use briefing::{Attempt, Briefing, Occasion};
pub use reply::Answer;
#[cfg(any(test, fuzzing))]
pub use reply::read_answer;
pub use window::evidence_bytes;

use super::candidate::{Candidate, Draft};
use super::lineage::Lineage;
use super::runner::Runner;
use super::vet::Vetting;
use crate::eval::{Evaluator, Halt, NoAnswer, Role, Sampling};
use crate::model::{Request, Scene};
use crate::record::{Policy, ProposerKind, Source, Step};
use crate::tasks::Task;
use crate::workspace::{Content, Files, texts_of};
use briefing::ProposalContext;
use diagnose::{Diagnose, Inquiry};
use examples::images_of;

/// Replies in a row that cannot be used, after which a model is asked more simply or given up.
const MOST_UNUSABLE: usize = 3;
/// In one request. They take about 13,000 tokens.
const MOST_IMAGES: usize = 8;

pub struct Proposer<'a> {
    evaluator: &'a Evaluator,
    policy: &'a Policy,
    vetting: &'a Vetting,
    export: Files,
    /// The optimizer's replies in a row that could not be used.
    unusable: usize,
    is_simple: bool,
    /// How often a request has failed, each time perhaps for its size.
    halvings: u32,
}

impl<'a> Proposer<'a> {
    pub fn new(evaluator: &'a Evaluator, policy: &'a Policy, vetting: &'a Vetting, export: Files) -> Self {
        let is_simple = window::has_small_window(policy, evaluator.caller.spec(Role::Optimizer));
        Self { evaluator, policy, vetting, export, unusable: 0, is_simple, halvings: 0 }
    }

    pub fn has_oracle(&self) -> bool {
        self.evaluator.caller.has(Role::Oracle)
    }

    pub fn is_simple(&self) -> bool {
        self.is_simple
    }

    /// Stops the run if the model gives no answer, however it is asked. Shorter wordings are only a help, so a run goes on without them.
    pub async fn ask(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        role: Role,
        briefing: &mut Briefing<'_>,
        most_edits: usize,
    ) -> Result<Answer, Halt> {
        runner.announce(Step::Reflect);
        let caller = &self.evaluator.caller;
        let is_optional = matches!(briefing.occasion, Occasion::Condense);
        loop {
            self.fall_back_if_due(runner);
            let is_simple = self.is_simple && role == Role::Optimizer;
            let skill = &*lineage.leader().document;
            let start = &*lineage.start().document;
            let rejected = &lineage.rejected;
            let passed_over = &lineage.passed_over;
            let context = ProposalContext { briefing, skill, start, rejected, passed_over, most_edits };
            let answer =
                if is_simple { self.ask_simply(&context).await? } else { self.diagnose(role, &context).await? };
            match answer {
                Ok((mut answer, shown)) => {
                    briefing.failures.truncate(shown);
                    lineage.round.failures += shown;
                    if is_simple {
                        simple::refuse_echoes(lineage, &mut answer.drafts, &briefing.failures);
                    }
                    return Ok(answer);
                }
                Err(_) if is_optional => return Ok(Answer::default()),
                Err(reason) if is_simple || (self.unusable >= MOST_UNUSABLE && !self.can_fall_back(role)) => {
                    return Err(caller
                        .give_up(role, &reason, "check the server, or use a model that can write JSON")
                        .into());
                }
                Err(_) => {}
            }
        }
    }

    /// Vets and commits what the optimizer wrote.
    pub fn admit(&mut self, lineage: &mut Lineage, drafts: Vec<Draft>, source: Source) -> Result<Vec<Candidate>, Halt> {
        let admitted = lineage.admit(drafts, source)?;
        self.unusable = if admitted.is_malformed { self.unusable + 1 } else { 0 };
        Ok(admitted.candidates)
    }

    fn can_fall_back(&self, role: Role) -> bool {
        role == Role::Optimizer && self.policy.proposer == ProposerKind::Auto
    }

    fn fall_back_if_due(&mut self, runner: &mut Runner) {
        if self.unusable >= MOST_UNUSABLE && self.can_fall_back(Role::Optimizer) && !self.is_simple {
            self.is_simple = true;
            runner.warn(format!(
                "{MOST_UNUSABLE} replies in a row of the optimizer could not be used, so it is now asked for one rule at a time"
            ));
        }
    }

    /// The answer, and how many failures the request showed.
    async fn diagnose(
        &mut self,
        role: Role,
        context: &ProposalContext<'_, '_>,
    ) -> Result<Result<(Answer, usize), String>, Halt> {
        let Evaluator { caller, stage, .. } = self.evaluator;
        let diagnose = Diagnose {
            policy: self.policy,
            target: self.target(),
            allows_new_files: self.vetting.allows_new_files(),
            budget: evidence_bytes(self.policy, caller.spec(role)) >> self.halvings,
            reads_files: caller.spec(role).is_agent(),
            has_repository: !self.export.is_empty(),
            may_quote: !caller.quotations.borrow().has_private_tasks(),
        };
        let Inquiry { mut question, form, mut files, shown } = diagnose.inquiry(role, context);
        let images = images_of(&context.briefing.failures[..shown], MOST_IMAGES >> self.halvings);
        let mut request = Request { can_shrink: true, ..self.evaluator.showing(role, images) };
        if !request.images.is_empty() {
            let names = Vec::from_iter(request.images.iter().map(|it| it.name.as_str())).join(", ");
            question.user += &format!("\n\nThe images of the first failures come with this, in this order: {names}.");
        }
        if diagnose.reads_files {
            files =
                texts_of(&files).into_iter().map(|(path, text)| (path, Content::Text(caller.scrub(&text)))).collect();
            files.extend(self.export.clone());
            request.scene = Some(Scene { files, sandbox: stage.sandbox.clone(), ..Scene::default() });
        }
        let tries = MOST_UNUSABLE.saturating_sub(self.unusable).clamp(1, 2);
        Ok(match caller.ask_with(question, request, tries, Sampling::Fresh, |answer| form.read(&answer)).await? {
            Ok(answer) => Ok((answer, shown)),
            Err(NoAnswer::Unreadable(reason)) => {
                self.unusable += tries;
                Err(reason)
            }
            Err(NoAnswer::Failed(reason)) => {
                // An outage says nothing of what the model can do.
                self.evaluator.test_connection(role, context.skill, &Task::default()).await?;
                self.unusable += 1;
                self.halvings = (self.halvings + 1).min(MOST_UNUSABLE as u32);
                Err(reason)
            }
        })
    }

    /// Each rule is a candidate of its own, since they are mostly wordings of one idea.
    async fn ask_simply(&self, context: &ProposalContext<'_, '_>) -> Result<Result<(Answer, usize), String>, Halt> {
        let questions = simple::questions(Role::Optimizer, context, self.policy);
        let ask = |question| self.evaluator.caller.ask(question, Sampling::Fresh, simple::read);
        let replies = self.evaluator.together(questions.into_iter().map(ask)).await?;
        if let Some(Err(reason)) = replies.first().filter(|_| replies.iter().all(Result::is_err)) {
            return Ok(Err(reason.clone()));
        }
        let drafts = replies.into_iter().flatten().flatten().map(|edit| Draft::of(vec![edit])).collect();
        Ok(Ok((Answer { drafts, ..Answer::default() }, context.briefing.failures.len().min(simple::MOST_FAILURES))))
    }

    fn target(&self) -> String {
        let Evaluator { caller, stage, .. } = self.evaluator;
        let target = caller.spec(Role::Target);
        // A command line may hold a path or a key.
        let model = if target.is_program() && !target.is_agent() { "a program" } else { &target.settings.model };
        let how = match target.is_program() {
            true => format!("It works in a folder of files, and reads the instructions as {}.", stage.file),
            false => {
                "It has no tools, gets the instructions as its system message, and replies once to each request.".into()
            }
        };
        let limit = stage.settings.reply_limit.map(|limit| format!(" Its replies are cut off after {limit} tokens."));
        format!("The AI is {model}. {how}{}", limit.unwrap_or_default())
    }
}
