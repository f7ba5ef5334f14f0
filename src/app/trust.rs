//! What a repository's files may not do until a person has allowed it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::repositories::{self, Clones};
use super::sleep::pool;
use super::{Context, Subject};
use crate::config::{self, Config, Grant, Measuring, Training, Trust};
use crate::error::{Error, Result};
use crate::history::Recipe;
use crate::skill::{Document, SKILL_FILE, Shape, bundle};
use crate::store::Diary;
use crate::tasks::Task;
use crate::text::quoted;

const MOST_LISTED: usize = 5;

/// Trusts all that a skill, or every skill, needs. Returns the description of each thing.
pub fn grant_all(context: &Context, skill: Option<&str>, tasks: Option<PathBuf>) -> Result<BTreeSet<String>> {
    let flags = Measuring { tasks, ..Measuring::default() };
    let mut trusted = BTreeSet::new();
    let diary = context.repo.as_deref().map(Diary::read).transpose()?.unwrap_or_default();
    // A teammate's lesson may be for an instruction file that is yet to be written.
    let subjects =
        match skill.is_none() && diary.lessons.iter().any(|it| pool::grant(it).is_some() && !it.skill.exists()) {
            true => context.present_and_awaited()?,
            false => context.subjects(skill)?,
        };
    for subject in subjects {
        let config = subject.config(&flags, &Training::default())?;
        let mut grants: Vec<Grant> =
            config.model_grants.values().chain(config.setting_grants.values()).cloned().collect();
        grants.extend(diary.lessons.iter().filter(|it| it.skill == subject.skill.file).filter_map(pool::grant));
        let task_path = subject.task_path(&config, &context.surroundings.cwd);
        let mut has_mined = false;
        if flags.tasks.is_some() || task_path.exists() {
            let (path, file) = context.task_file(&subject, &config)?;
            has_mined = file.tasks.iter().any(|task| task.position.is_some());
            let mut tasks = file.tasks;
            let clones = repositories::named_by(&config, &tasks);
            // Such a task will start from its repository's HEAD.
            let in_a_clone =
                tasks.iter_mut().filter(|task| task.repo.as_ref().is_some_and(|name| clones.contains_key(name)));
            in_a_clone.for_each(|task| _ = task.commit.get_or_insert_default());
            grants.extend(Grant::commands(tasks.iter(), &path));
            grants.extend(outside_inputs(&subject, &clones, &Vec::from_iter(&tasks), &path));
        }
        let may_mine = !has_mined && covers_mining(&subject) && (!subject.skill.is_folder() || skill.is_some());
        for recipe in if may_mine { Recipe::suggested(&subject.store.repo) } else { Vec::new() } {
            grants.extend(recipe.lines().map(|line| Grant::command(line, &task_path, "")));
        }
        let store = &subject.store;
        let trust = of(&subject)?;
        let recorded = store.best()?.into_iter().chain(store.offer()?.map(|(_, proposal)| proposal));
        let versions =
            recorded.map(|commit| Ok(store.document(store.text(commit)?))).collect::<Result<Vec<Document>>>()?;
        grants.extend(
            links_out(&subject, &config)?.into_iter().chain(foreign_code(&subject, &Vec::from_iter(&versions))?),
        );
        for grant in grants {
            trust.grant(&grant)?;
            trusted.insert(grant.description);
        }
    }
    Ok(trusted)
}

/// The other repositories and the images that some tasks would bring in.
pub fn outside_inputs(subject: &Subject, clones: &Clones, tasks: &[&Task], task_path: &Path) -> Vec<Grant> {
    let named = clones.iter().filter(|(name, _)| tasks.iter().any(|task| task.repo.as_ref() == Some(name)));
    named
        .map(|(name, clone)| Grant::repository(name, clone))
        .chain(Grant::images(tasks.iter().copied(), task_path, &subject.root))
        .collect()
}

/// Whether `trust` allows what `tasks mine` would run. A skill with tasks of its own is seldom mined for.
pub fn covers_mining(subject: &Subject) -> bool {
    !subject.skill.is_folder() || !subject.has_tasks()
}

pub fn of(subject: &Subject) -> Result<Trust> {
    Ok(Trust::new(&config::data_folder()?, &subject.store.repo.common_dir))
}

pub fn ensure(subject: &Subject, config: &Config, needed: Vec<Grant>) -> Result<()> {
    if needed.is_empty() || config.measuring.trust {
        return Ok(());
    }
    let trust = of(subject)?;
    let lacking: BTreeSet<&str> =
        needed.iter().filter(|grant| !trust.covers(grant)).map(|it| it.description.as_str()).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let listed: String = lacking.iter().take(MOST_LISTED).map(|description| format!("\n  {description}")).collect();
    let more = if lacking.len() > MOST_LISTED { "\n  and more" } else { "" };
    let named = config.measuring.tasks.as_ref().map(|file| format!(" --tasks {}", quoted(&file.to_string_lossy())));
    let skill = subject.skill.link.as_ref().map_or(subject.argument.clone(), |link| quoted(&link.to_string_lossy()));
    Err(Error::usage(format!("this repository's files name things that you have not trusted:{listed}{more}")).hint(
        format!(
            "read them, then run `git skillopt trust {skill}{}`, or pass --trust for this once",
            named.unwrap_or_default()
        ),
    ))
}

/// The skill and its tasks, where the repository's own files lead out of it to them.
pub fn links_out(subject: &Subject, config: &Config) -> Result<Vec<Grant>> {
    let mut grants = Vec::from_iter(subject.skill.link.as_ref().map(|link| Grant::outside(link, &subject.skill.file)));
    let tasks = config.measuring.tasks.clone().unwrap_or_else(|| subject.skill.task_file());
    // A folder of tasks shares a rubric, which may lie beside it.
    let beside = [tasks.as_path(), tasks.parent().unwrap_or(&tasks)].into_iter().filter(|_| tasks.is_dir());
    let inside = beside
        .flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(if folder == tasks { 8 } else { 1 }))
        .flatten();
    for path in inside.filter(|entry| entry.path_is_symlink()).map(|entry| entry.into_path()).chain([tasks.clone()]) {
        let link = subject.store.repo.link_out(&path)?;
        grants.extend(link.zip(dunce::canonicalize(&path).ok()).map(|(link, real)| Grant::outside(&link, &real)));
    }
    Ok(grants)
}

/// All of a version that can be run: its scripts, or the source around its blocks.
pub fn code_in(subject: &Subject, version: &Document) -> Option<Grant> {
    let file = &subject.store.file;
    let code: Vec<String> = match version.shape() {
        Shape::Blocks { .. } if !bundle::is_prose(file) => vec![version.blank().text().to_owned()],
        _ => {
            let is_code = |path: &str| {
                if path.is_empty() { file != SKILL_FILE && !bundle::is_prose(file) } else { !bundle::is_prose(path) }
            };
            bundle::files(version.text())
                .into_iter()
                .filter(|(path, _)| is_code(path))
                .map(|(path, text)| format!("{path}\0{text}"))
                .collect()
        }
    };
    let look = format!("`git diff {}:{file} {}`", subject.store.best_branch(), quoted(&subject.path_in_repository()));
    (!code.is_empty() && !version.text().is_empty()).then(|| {
        Grant::code(
            format!("code in a recorded version of {} that your copy lacks; see {look}", subject.store.name),
            &code,
        )
    })
}

/// The code in some versions that neither the person's copy nor their branch has had.
pub fn foreign_code(subject: &Subject, versions: &[&Document]) -> Result<Vec<Grant>> {
    let store = &subject.store;
    let mut grants = Vec::from_iter(versions.iter().filter_map(|it| code_in(subject, it)));
    if !grants.is_empty() {
        let copy = store.copy(&subject.skill)?.text;
        let own = store.past_texts(&["HEAD"], &copy)?.into_iter().chain([copy]);
        let own: Vec<Grant> = own.filter_map(|text| code_in(subject, &store.document(text))).collect();
        grants.retain(|grant| !own.contains(grant));
    }
    Ok(grants)
}
