use crate::app::Context;
use crate::app::tasks::check::{self, FileCheck, FixedReply, Weaknesses};
use crate::commands::dry_run;
use crate::commands::output::Output;
use crate::config::Measuring;
use crate::error::Result;
use crate::report::figures;
use crate::tasks::{SplitSizes, TaskFile};
use crate::text::{count, one_line};

const MOST_LISTED: usize = 20;

/// List every problem in a task file, with its line, and the parts of the skill that no task exercises
///
/// Exits 1 if there is an error. Calls no model unless you ask it to measure.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Also run the tasks, to find those that pass without the skill, never pass, are flaky, or nearly repeat another
    #[arg(long)]
    measure: bool,
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long, requires = "measure")]
    dry_run: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        if let Some(path) = self.measuring.tasks.as_ref().filter(|_| self.skill.is_none() && !self.measure) {
            let checked = check::read(context, None, (path.clone(), TaskFile::read(path)?))?;
            return Ok(Output::new(&checked, text(&checked)).passing_if(checked.errors == 0));
        }
        let subject = context.subject(self.skill.as_deref())?;
        let file = context.task_file(&subject, &subject.measuring_config(&self.measuring)?)?;
        let checked = check::read(context, Some(&subject), file)?;
        if !self.measure || checked.errors > 0 {
            return Ok(Output::new(&checked, text(&checked)).passing_if(checked.errors == 0));
        }
        Ok(dry_run::or_else(check::measure(context, subject, &self.measuring, self.dry_run).await?, |weaknesses| {
            let text = format!("{}\n{}", text(&checked), measured(&weaknesses));
            Output::new(&checked, text).and(&weaknesses).costing(weaknesses.spent)
        }))
    }
}

fn text(checked: &FileCheck) -> String {
    let FileCheck { file, tasks, unexercised, splits: SplitSizes { train, val, test }, .. } = checked;
    let problems = checked.problems.iter();
    let mut lines: Vec<String> =
        problems.map(|it| format!("{file}:{}: {}: {}", it.line, it.severity, it.message)).collect();
    lines.extend(checked.fixed_reply.as_ref().map(|FixedReply { reply, passes }| {
        format!("{file}: warning: the fixed reply {:?} passes {passes} of {tasks} tasks, so a skill could score well without doing the job", one_line(reply, 60))
    }));
    if !unexercised.is_empty() {
        lines.push(
            "Going by their words and `sections`, no task exercises these, so an edit to them would go unmeasured:"
                .into(),
        );
        lines.extend(unexercised.iter().take(MOST_LISTED).map(|part| format!("  {part}")));
        lines.extend(unexercised.len().checked_sub(MOST_LISTED + 1).map(|more| format!("  and {} more", more + 1)));
    }
    let usage = match checked.is_too_small_to_split {
        true => format!("{train} train, {test} sealed"),
        false => format!("{train} train, {val} val, {test} sealed"),
    };
    lines.push(format!(
        "{} ({usage}): {}, {}",
        count(*tasks, "task"),
        count(checked.errors, "error"),
        count(checked.warnings, "warning")
    ));
    lines.join("\n")
}

fn measured(it: &Weaknesses) -> String {
    let lists = [
        ("Pass without the skill", &it.pass_without),
        ("Never pass", &it.never_pass),
        ("Are flaky", &it.flaky),
        ("Nearly repeat each other", &it.near_repeats),
    ];
    let lines = lists.map(|(label, ids)| {
        format!("  {label}: {}.\n", if ids.is_empty() { "none".into() } else { figures::listed(ids) })
    });
    format!("{}  {} each way. {}.", lines.concat(), count(it.samples, "sample"), figures::bill(&it.spent))
}
