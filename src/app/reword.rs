//! A person's own wording of a result, measured as a run of one round.

use std::path::PathBuf;

use super::models::Models;
use super::train::{Input, TrainFlags, TrainRequest, Trained};
use super::{Context, Subject, revision};
use crate::config::{Loose, Measuring, Training};
use crate::error::{AtPath, Error, Result};
use crate::git::{self, Id};
use crate::record::Rewording;
use crate::report;
use crate::skill::bundle;
use crate::text::{MIB, quoted, read_text};

/// The most edits that one rewording is recorded as.
const MOST_EDITS: usize = 64;

pub struct RewordRequest {
    /// By commit or number. None is the whole text.
    pub edit: Option<String>,
    /// The new words, or a file of them. With neither, an editor opens.
    pub text: Option<String>,
    pub file: Option<PathBuf>,
    pub is_dry_run: bool,
    pub measuring: Measuring,
}

impl RewordRequest {
    pub async fn measure(&self, context: &Context, subject: &Subject) -> Result<Trained> {
        let latest = revision::latest(subject)?;
        let mut config = subject.measuring_config(&self.measuring)?;
        config.training = Training {
            rounds: Some(Loose::Number(1)),
            learning_rate: Some(MOST_EDITS),
            scripts: config.training.scripts,
            ..Training::default()
        };
        // Nothing is proposed, so an optimizer is needed only where it is the judge.
        config.measuring.judge = config.measuring.judge.take().or(config.measuring.optimizer.take());
        config.measuring.oracle = None;
        let flags = TrainFlags { from: Some(latest.to_string()), dry_run: self.is_dry_run, ..TrainFlags::default() };
        if self.is_dry_run {
            // The forecast is the same for any wording.
            let input = Input::Rewording(Rewording::Text(subject.store.text(latest)?));
            return TrainRequest { context, subject, config, flags, input, ceiling: None }.train().await;
        }
        // What would stop the measurement should do so before the person has written anything.
        let (models, tasks) = Models::for_tasks(&config, false, context.tasks(subject, &config)?).await?;
        models.ensure_safe(subject, &config, &tasks)?;

        let rewording = self.rewording(context, subject, latest)?;
        let (Rewording::Passage { new: typed, .. } | Rewording::Text(typed)) = rewording.clone();
        let draft = subject.store.keep_draft(&typed)?;
        let input = Input::Rewording(rewording);
        let trained = TrainRequest { context, subject, config, flags, input, ceiling: None }.train().await;
        let result = trained.as_ref().ok().and_then(|it| subject.store.text(it.proposal()?.parse().ok()?).ok());
        if result.is_some_and(|text| typed.lines().all(|line| text.contains(line.trim()))) {
            std::fs::remove_file(&draft).writing(&draft)?;
        } else {
            let draft = quoted(&context.shown(&draft));
            report::note(&format!(
                "your wording is kept in {draft}; to try it again, edit that file and pass it with --file"
            ));
        }
        trained
    }

    fn rewording(&self, context: &Context, subject: &Subject, latest: Id) -> Result<Rewording> {
        let store = &subject.store;
        // The run starts from this, with any changes of the person's own.
        let blend = store.merge(&store.copy(&subject.skill)?, latest)?;
        let start = super::delivery::merged(subject, &blend, &context.shown(&subject.skill.file))?;
        let old = match &self.edit {
            None => bundle::main(start).to_owned(),
            Some(typed) => {
                let mut edits = store.lineage(&[latest])?;
                edits.retain(|edit| edit.change.adds_text() && edit.change.is_in(start));
                revision::edits(std::slice::from_ref(typed), &edits, "in the latest result")?[0]
                    .change
                    .as_edit()
                    .content
                    .trim()
                    .to_owned()
            }
        };
        let new = match (&self.text, &self.file) {
            (Some(text), _) => text.clone(),
            (None, Some(file)) => read_text(file, MIB)?,
            (None, None) => git::edit(&context.surroundings.cwd, &format!("{}\n", old.trim_end()), ".md")?,
        };
        if new.trim().is_empty() {
            let hint = format!("to take an edit out, run `git skillopt reject {} --edit EDIT`", subject.argument);
            Err(Error::usage("the new wording is empty, so nothing was measured").hint(hint))
        } else if new.trim().lines().eq(old.trim().lines()) {
            Err(Error::usage("the wording is as it was, so nothing was measured")
                .hint("change it in the editor, or give --text"))
        } else if self.edit.is_some() {
            Ok(Rewording::Passage { old, new: new.trim().to_owned() })
        } else {
            Ok(Rewording::Text(new))
        }
    }
}
