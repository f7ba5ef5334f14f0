//! The two texts of each skill that is compared.

use super::{Context, Subject, revision};
use crate::error::{Error, Result};
use crate::skill::{Document, INSTRUCTION_FILES, SKILL_FILE, steers_an_agent};
use crate::text::one_line;

pub struct Pair {
    pub subject: Subject,
    pub old: Document,
    pub new: Document,
    pub names: [String; 2],
}

/// Whether two texts differ at most in their front matter and line endings, which no task measures.
pub fn are_alike(old: &Document, new: &Document) -> bool {
    old.parts() == new.parts()
}

impl Pair {
    pub fn named(subject: Subject, old: Option<&str>, new: Option<&str>) -> Result<Self> {
        let names = [old.unwrap_or("HEAD"), new.unwrap_or("copy")];
        let [before, after] = names.map(|typed| revision::document(&subject, typed));
        let before = before?;
        let after = after?;
        if new.is_none() && are_alike(&before, &after) {
            let skill = &subject.argument;
            let name = names[0];
            return Err(Error::usage(format!("your copy has the same text as {name}, so there is nothing to compare"))
                .hint(format!("name two versions, as in `git skillopt compare {skill} HEAD~1 HEAD`")));
        }
        Ok(Self { subject, old: before, new: after, names: names.map(|name| one_line(name, 24)) })
    }

    /// Each skill with a file that differs between the checkout and the commit where it parted from `base`.
    pub fn changed(context: &Context, base: &str) -> Result<Vec<Self>> {
        let repo = context.repository()?;
        let root = &context.surroundings.root;
        let parted =
            repo.resolve(base)?.zip(repo.resolve("HEAD")?).and_then(|(base, head)| repo.merge_base(base, head));
        let parted = parted.ok_or_else(|| {
            Error::usage(format!("this clone has no commit that \"{base}\" and HEAD share"))
                .hint("check the name; a shallow clone needs `git fetch --unshallow` first")
        })?;
        let mut pairs: Vec<Self> = Vec::new();
        let trained = crate::store::Store::trained(repo)?;
        for path in repo.changed_since(parted)? {
            let file = root.join(&path);
            let is_trained = trained.contains(&crate::store::names::of_file(&path));
            let folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
            let owner = match is_trained
                || INSTRUCTION_FILES.iter().any(|name| file.ends_with(name))
                || steers_an_agent(root, &path)
            {
                true => Some(file.clone()).filter(|file| file.is_file()),
                false => folders
                    .filter(|folder| folder != root || crate::skill::is_beside_top_skill(&path))
                    .map(|it| it.join(SKILL_FILE))
                    .find(|it| it.is_file()),
            };
            let Some(subject) = owner.map(|file| context.subject(Some(&file.to_string_lossy()))).transpose()? else {
                continue;
            };
            if !pairs.iter().any(|pair| pair.subject.skill.file == subject.skill.file) {
                let old = subject.store.document(subject.store.text_on(parted)?.unwrap_or_default());
                let new = revision::document(&subject, "copy")?;
                pairs.push(Self { subject, old, new, names: [one_line(base, 24), "copy".into()] });
            }
        }
        Ok(pairs)
    }
}
