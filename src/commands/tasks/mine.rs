use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::app::tasks::mine::{ENOUGH_TASKS, MineRequest, Mined, Only, USUAL_COMMITS};
use crate::app::tasks::recipe;
use crate::app::{Context, Subject};
use crate::commands::output::Output;
use crate::error::Result;
use crate::eval::Spend;
use crate::git::Id;
use crate::history::Skip;
use crate::report::{self, figures};
use crate::sandbox::denial;
use crate::text::{clip, count, quoted};
use crate::workspace::SETUP_FAILED;

const OWN_ENVIRONMENT: &str = "your active environment is kept out, since an editable install there would test your checkout; \
    have --setup install the project into .venv, or leave out --test for commands that do";

/// Make tasks from the repository's commits: fixes that came with tests, and changes that a review corrected
///
/// Your checkout is not touched. It goes on where it stopped, and a second call tries only new commits.
/// With a model, that writes each task's request. Without one, no call is made, and the request is the commit's message.
/// Such a task cannot confirm a gain, until a later call with a model rewords it.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    #[command(flatten)]
    request: MineRequest,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        if self.request.repos.is_empty()
            && context.repo.as_ref().is_some_and(|it| it.common_dir != subject.store.repo.common_dir)
        {
            report::warn(
                "this mines the skill's repository, and not the one that you are in; --repo NAME mines another",
            );
        }
        let all = self.request.mine_all(&subject).await?;
        let is_barren = |it: &Mined| it.tasks.len() + it.earlier + it.found.leads.len() == 0 && it.recipes.is_empty();
        let lacks_recipe = all.iter().all(is_barren) && self.request.only != Some(Only::Reviews);
        let (mut fields, mut texts): (Vec<Value>, Vec<String>) =
            all.iter().map(|it| describe(&self.request, context, it)).unzip();
        texts.extend(
            all.last()
                .map(|last| format!("next: {}", next_step(&self.request, &subject, last, &context.shown(&last.file)))),
        );
        let added: usize = all.iter().map(|it| it.tasks.len()).sum();
        let fields = match fields.len() {
            1 => fields.remove(0),
            _ => json!({"file": fields[0]["file"], "tasks": added, "repositories": fields}),
        };
        let spent = all.iter().fold(Spend::default(), |sum, it| sum.plus(it.spent));
        Ok(Output::new(&fields, texts.join("\n\n")).costing(spent).with_errors(lacks_recipe.then(recipe::none_known)))
    }
}

fn describe(request: &MineRequest, context: &Context, mined: &Mined) -> (Value, String) {
    let Mined { found, tasks, took, .. } = mined;
    let shown = context.shown(&mined.file);
    let reviews = tasks.iter().filter(|task| task.hidden_tests.is_none()).count();
    let commits =
        count(mined.commits, "commit") + &mined.repo.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
    let mut lines = vec![match request.dry_run {
        true => format!(
            "{commits}: it would try the tests of {}, and it has {} ready to add",
            found.untried,
            count(found.leads.len(), "task")
        ),
        false => format!(
            "added {} from {commits} to {shown}: {} with tests, {reviews} from reviews",
            count(tasks.len(), "task"),
            tasks.len() - reviews
        ),
    }];
    lines.push(String::new());
    lines.extend((found.known > 0).then(|| format!("  {:4}  made into a task before", found.known)));
    lines.extend(
        (mined.reworded > 0).then(|| format!("  {:4}  of those now have a request by the model", mined.reworded)),
    );
    lines.extend(
        (found.untried > 0 && !request.dry_run).then(|| format!("  {:4}  not tried within --max-time", found.untried)),
    );
    for (skip, commits) in &found.skipped {
        let short: Vec<String> = commits.iter().map(|id| figures::short(&id.to_string()).to_owned()).collect();
        lines.push(format!("  {:4}  {}: {}", commits.len(), skip.words(), figures::listed(&short)));
        let example = commits.iter().zip(&short).find_map(|(commit, short)| Some((short, found.causes.get(commit)?)));
        lines.extend(example.map(|(commit, cause)| format!("          {commit}: {cause}")));
    }
    let all = mined.earlier + tasks.len();
    if let Some((commit, said)) = found.complaint.as_ref().filter(|_| all < ENOUGH_TASKS) {
        lines.push(format!(
            "\n  At {}:\n{}",
            figures::short(&commit.to_string()),
            textwrap::indent(&clip(said, 800), "    ")
        ));
        if all == 0 && ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().any(|name| std::env::var_os(name).is_some()) {
            report::hint(OWN_ENVIRONMENT);
        }
        if mined.is_sandboxed && (all == 0 || denial::find(said).is_some()) {
            report::hint(if said.starts_with(SETUP_FAILED) { denial::HINT_FOR_A_SETUP } else { denial::HINT });
        }
    }
    lines.extend(request.dry_run.then(|| "\nNothing was run, called or changed.".into()));
    if all >= ENOUGH_TASKS && !request.dry_run {
        lines.push(format!("\n  {}.", figures::bill(&Spend { seconds: took.as_secs_f64(), ..mined.spent })));
    }
    let ids = |commits: &Vec<Id>| commits.iter().map(Id::to_string).collect::<Vec<String>>();
    let skipped: BTreeMap<&Skip, Vec<String>> =
        found.skipped.iter().map(|(skip, commits)| (skip, ids(commits))).collect();
    let causes = found.causes.iter().map(|(commit, cause)| (commit.to_string(), cause));
    let causes: Vec<_> = BTreeMap::from_iter(causes)
        .into_iter()
        .map(|(commit, cause)| json!({"commit": commit, "cause": cause}))
        .collect();
    let fields = json!({
        "file": shown, "repo": mined.repo, "tasks": tasks.len(), "fixes": tasks.len() - reviews, "reviews": reviews, "commits": mined.commits,
        "known": found.known, "reworded": mined.reworded, "untried": found.untried, "skipped": skipped,
        "test": mined.recipes.first().map(|it| &it.test), "setup": mined.recipes.first().and_then(|it| it.setup.as_ref()),
        "recipes": mined.recipes, "causes": causes, "seconds": took.as_secs_f64(),
    });
    (fields, lines.join("\n").trim_end().to_owned())
}

fn next_step(request: &MineRequest, subject: &Subject, mined: &Mined, file: &str) -> String {
    let skill = &subject.argument;
    let in_prospect = if request.dry_run { mined.found.untried + mined.found.leads.len() } else { 0 };
    let tasks_flag = request.output.as_ref().map(|_| format!(" --tasks {}", quoted(file)));
    let run = subject.run_command(request.measuring.model.as_deref()) + &tasks_flag.unwrap_or_default();
    let is_enough = mined.earlier + mined.tasks.len() + in_prospect >= ENOUGH_TASKS;
    if is_enough && in_prospect > 0 {
        "leave out --dry-run to mine them; --max-commits makes it shorter".into()
    } else if is_enough {
        run
    } else if mined.found.untrusted > 0 {
        format!(
            "mine again with --trust, to try {} with the other commands above",
            count(mined.found.untrusted, "skipped commit")
        )
    } else if mined.found.complaint.is_some() && mined.earlier + mined.tasks.len() == 0 {
        "if the output above shows a fault of the set-up, mine again with your own --setup and --test".into()
    } else if mined.commits == request.max_commits.unwrap_or(USUAL_COMMITS) {
        format!("a gain takes about {ENOUGH_TASKS} tasks to confirm, so raise --max-commits")
    } else {
        format!(
            "this history is too short for the {ENOUGH_TASKS} tasks that confirm a gain; add some with git skillopt tasks draft {skill} --repository"
        )
    }
}
