use serde_json::json;

use super::output::{Output, Text};
use super::{background, dry_run};
use crate::app::audit::fix::{self, Fixes};
use crate::app::audit::{Audit, AuditRequest, Scope};
use crate::app::consent::{self, Terms};
use crate::app::{AGENT_CALLS, Context, Subject, invocation};
use crate::audit::{Finding, Kind, baseline};
use crate::config::Measuring;
use crate::error::{Error, Result};
use crate::eval::RuleVerdict;
use crate::report::{self, annotations, figures, markdown, rules};
use crate::text::{count, inert, one_line, quoted};

const USUAL_ROLLOUTS: u16 = 60;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

/// Say which lines of a file are false, ignored or needed
///
/// By itself it calls no model, and finds what the history has made false: paths, scripts, symbols and tools that are gone.
/// With --model, a reader of the repository also finds what is wrong, doubled or contradictory.
/// With --measure, the agent does requests with the file and without, and each rule gets a verdict.
/// Exits 1 if a line is stale or wrong. `<!-- skillopt:ignore -->` on a line, or above it, silences it.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every instruction file and skill; --measure takes the main one]
    skill: Option<String>,
    /// Have the config's model read the repository, as --model does for the one that it names
    #[arg(long)]
    read: bool,
    /// Also write rules and requests into evals/, and run those with the file and without
    #[arg(long)]
    measure: bool,
    /// With --measure: the most rollouts to run. Each request takes two [default: 60]
    #[arg(long, value_name = "N", requires = "measure", value_parser = clap::value_parser!(u16).range(2..))]
    rollouts: Option<u16>,
    /// With --measure: a rule in your own words, which the file need not state yet
    #[arg(long, value_name = "SENTENCE", requires = "measure", value_parser = sentence)]
    rule: Vec<String>,
    /// With --measure: the shell command that installs the project's dependencies before a request
    #[arg(long, value_name = "CMD", requires = "measure")]
    setup: Option<String>,
    /// Propose the corrections, for `diff`, `review` and `adopt`. Your checkout is not touched
    #[arg(long, conflicts_with = "update_baseline")]
    fix: bool,
    /// Accept all that is found, in .skillopt-baseline.json, so that only new findings are reported
    #[arg(long)]
    update_baseline: bool,
    /// Report what the baseline holds too
    #[arg(long, conflicts_with = "update_baseline")]
    all: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    /// Run in the background; `status --follow` watches it, and `stop` stops it
    #[arg(long, conflicts_with_all = ["dry_run", "format"])]
    detach: bool,
    #[command(flatten)]
    measuring: Measuring,
}

fn sentence(text: &str) -> std::result::Result<String, &'static str> {
    text.contains(char::is_alphanumeric).then(|| text.trim().to_owned()).ok_or("it has no words")
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let detaches = self.detach && !invocation::enter_background()?;
        let Measuring { model, optimizer, targets, .. } = &self.measuring;
        let request = AuditRequest {
            reads: self.read || self.measure || model.is_some() || optimizer.is_some() || !targets.is_empty(),
            skill: self.skill,
            rollouts: self.measure.then_some(self.rollouts.unwrap_or(USUAL_ROLLOUTS).into()),
            sentences: self.rule,
            setup: self.setup,
            ignores_baseline: self.all,
            updates_baseline: self.update_baseline && !self.dry_run,
            measuring: self.measuring,
        };
        let scope = Scope::new(context, request.skill.as_deref())?;
        if self.dry_run && request.reads {
            return Ok(dry_run::of_measurements(&[request.quote(context, &scope).await?]));
        }
        if detaches {
            let terms = Terms::of(&scope.main().measuring_config(&request.measuring)?.measuring);
            if request.reads && consent::may_ask(terms) {
                consent::obtain(terms, request.quote(context, &scope).await?.likely_cost()).await?;
            }
            return background::start(&scope.main().store.repo).await;
        }
        let audit = request.audit(context, &scope).await?;
        let fixes = (self.fix && !self.dry_run).then(|| fix::propose(context, &scope, &audit, self.all)).transpose()?;
        let is_sound = !audit.findings.iter().any(Finding::is_fault);
        let text = match self.format {
            Format::Sarif => Text::Exact(inert(&format!("{:#}\n", annotations::sarif(&audit.findings)))),
            Format::Github => Text::Exact(annotations::github(&audit.findings)),
            Format::Markdown => as_markdown(&audit).into(),
            Format::Text | Format::Json => {
                let next = next_step(&audit, fixes.as_ref(), &request, scope.main());
                (paragraphs(&audit, fixes.as_ref(), &request).join("\n\n")
                    + &next.map(|it| format!("\n\nnext: {it}")).unwrap_or_default())
                    .into()
            }
        };
        let blind_spot = blind_spot(&audit, is_sound);
        let format = if self.format == Format::Json { report::Format::Json } else { report::Format::Text };
        let output = Output::new(&audit, text).and(&fixes).costing(audit.spent).in_format(format).passing_if(is_sound);
        let errors: Vec<Error> = audit.failure.into_iter().chain(blind_spot).collect();
        Ok(output.and(&errors.first().map(|error| json!({"error": error}))).with_errors(errors))
    }
}

/// A history that is too short is an error only where the audit would otherwise pass a path that is not there.
fn blind_spot(audit: &Audit, is_sound: bool) -> Option<Error> {
    let cause = "this clone is shallow or partial, so its history is too short to show all that was renamed or removed";
    let hint = "run `git fetch --unshallow`, or in GitHub Actions check out with `fetch-depth: 0`";
    let missing = (!audit.unexplained.is_empty())
        .then(|| format!("; these are not there: {}", figures::listed(&audit.unexplained)));
    match missing {
        Some(missing) if is_sound => return Some(Error::unmeasured(format!("{cause}{missing}")).hint(hint)),
        _ if audit.has_whole_history => {}
        missing => report::warn(&format!("{cause}{}; {hint}", missing.unwrap_or_default())),
    }
    None
}

fn headline(audit: &Audit) -> String {
    let lines = |kind: Kind| {
        let places = audit.findings.iter().filter(|it| it.kind == kind).map(|it| (&it.file, it.line));
        let lines = places.collect::<std::collections::HashSet<_>>().len();
        (lines > 0).then(|| count(lines, &format!("{kind} line")))
    };
    let found = match [Kind::Stale, Kind::Wrong].into_iter().filter_map(lines).collect::<Vec<String>>() {
        counts if !counts.is_empty() => counts.join(" and "),
        _ if !audit.has_whole_history => "no stale line found in the history that this clone has".into(),
        _ => "no stale line found".into(),
    };
    let known =
        (audit.baselined > 0).then(|| format!(", besides {} in {}", count(audit.baselined, "finding"), baseline::FILE));
    let files = if let [only] = &audit.files[..] {
        only.clone()
    } else {
        format!("{} checked", count(audit.files.len(), "file"))
    };
    format!("{files}: {found}{}", known.unwrap_or_default())
}

fn faults(audit: &Audit) -> Vec<String> {
    let entry = |it: &Finding| {
        format!("{}:{}: {}: {}\n    {}", it.file, it.line, it.kind, it.explanation(), one_line(&it.text, 160))
    };
    audit.findings.iter().filter(|it| it.is_fault()).map(entry).collect()
}

/// Once they are rules, the table has them.
fn conventions(audit: &Audit) -> Option<String> {
    let listed: String = audit.conventions.iter().map(|it| format!("\n  {}", it.sentence())).collect();
    (!listed.is_empty() && audit.calls_a_rollout.is_none())
        .then(|| format!("The history has habits that no file states:{listed}"))
}

fn paragraphs(audit: &Audit, fixes: Option<&Fixes>, request: &AuditRequest) -> Vec<String> {
    let mut parts = vec![headline(audit), faults(audit).join("\n")];
    let has_faults = audit.findings.iter().any(Finding::is_fault);
    parts.extend(has_faults.then(|| "If a line is right as it is, put <!-- skillopt:ignore --> on it.".into()));
    parts.extend(rules::text(&audit.rules).into_iter().chain(conventions(audit)));
    if let Some(Fixes { proposals, left, rejected }) = fixes {
        let proposed = proposals
            .iter()
            .map(|it| format!("{}: proposed to correct or delete {}.", it.argument, count(it.lines, "line")));
        let mut lines: Vec<String> = proposed.collect();
        lines.push(
            if lines.is_empty() {
                "There is no correction to propose."
            } else {
                "The facts were checked, and the effect on the agent was not measured."
            }
            .into(),
        );
        lines.extend((!left.is_empty()).then(|| format!("Left for you to reword: {}.", figures::listed(left))));
        lines.extend((*rejected > 0).then(|| {
            format!(
                "Left out: {} that you rejected or rolled back; `git skillopt reject --lift` allows them again.",
                count(*rejected, "correction")
            )
        }));
        parts.push(lines.join("\n"));
    }
    parts.extend(request.reads.then(|| format!("{}.", figures::bill(&audit.spent))));
    parts.retain(|part| !part.is_empty());
    parts
}

fn as_markdown(audit: &Audit) -> String {
    let lists = [faults(audit).join("\n"), conventions(audit).unwrap_or_default()].map(|it| markdown::verbatim(&it));
    let parts = lists.into_iter().filter(|it| !it.is_empty()).chain(rules::markdown(&audit.rules));
    parts.fold(format!("### Audit of {}\n", markdown::escaped(&headline(audit))), |all, part| format!("{all}\n{part}"))
}

fn next_step(audit: &Audit, fixes: Option<&Fixes>, request: &AuditRequest, main: &Subject) -> Option<String> {
    let has = |verdict| audit.rules.iter().any(|it| it.verdict == verdict && it.file.is_some());
    let named = request.skill.as_ref().map(|it| format!(" {}", quoted(it))).unwrap_or_default();
    let flags = [
        ("--model", request.measuring.model.as_ref()),
        ("--target", request.measuring.targets.first()),
        ("--optimizer", request.measuring.optimizer.as_ref()),
    ];
    let typed: String =
        flags.iter().filter_map(|(flag, model)| Some(format!(" {flag} {}", quoted((*model)?)))).collect();
    let model = if typed.is_empty() { main.model_flag() } else { typed };
    let skill = &main.argument;
    let adopt = |it: &fix::Proposal| format!("git skillopt diff {0}, then git skillopt adopt {0}", it.argument);
    Some(match (fixes, audit.calls_a_rollout) {
        _ if audit.failure.is_some() => return None,
        (Some(fixes), _) if !fixes.proposals.is_empty() => {
            Vec::from_iter(fixes.proposals.iter().map(adopt)).join("\n      ")
        }
        (_, Some(calls)) if audit.rules.iter().any(|it| it.verdict == RuleVerdict::Ignored) => {
            format!("git skillopt run {skill}{model} --max-calls {}", AGENT_CALLS as usize * calls)
        }
        (None, _) if audit.findings.iter().any(|it| it.correction.is_some()) => {
            format!("git skillopt audit{named} --fix")
        }
        (_, Some(_)) if has(RuleVerdict::FollowedAnyway) => {
            format!("git skillopt report {skill}, or git skillopt shrink {skill}{model}")
        }
        (_, Some(_)) => format!("git skillopt report {skill}"),
        _ if request.reads => format!("git skillopt audit {skill}{model} --measure"),
        _ => format!(
            "git skillopt audit{named}{} has a model check the other claims",
            if model.is_empty() { " --read" } else { &model }
        ),
    })
}
