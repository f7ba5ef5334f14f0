//! The first half of a night: from the transcripts to lessons in the diary.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::settings::Settings;
use super::{lessons, watch};
use crate::agents;
use crate::app::Subject;
use crate::app::models::{self, Models, Work};
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Halt, Spend};
use crate::forecast::{Purpose, Workload};
use crate::harvest::{Episode, Exchange, Harvest};
use crate::report;
use crate::store::Diary;
use crate::tasks::writer::EXCHANGES_A_CALL;
use crate::text::{count, one_line};

/// Bytes of the conversations that one question shows.
const USUAL_QUESTION: usize = 8_000;

pub struct DayReader<'a, 's> {
    pub settings: &'a mut Settings<'s>,
    pub diary: &'a mut Diary,
    pub spent: &'a mut Spend,
}

impl DayReader<'_, '_> {
    /// Returns how many sessions it read.
    pub async fn read(&mut self) -> Result<usize> {
        let Settings { context, options, .. } = *self.settings;
        let mut harvest = options.sources.read(context, &self.diary.verdicts);
        let mut uses = BTreeMap::new();
        for episode in harvest.episodes.iter().chain(self.diary.lessons.iter().map(|it| &it.episode)) {
            *uses.entry(episode.source.as_str()).or_insert(0) += 1;
        }
        let launchers = uses.into_iter().filter_map(|(name, uses)| Some((agents::named(name)?.launcher?, uses)));
        self.settings.agent = launchers.max_by_key(|(_, uses)| *uses).map(|(launcher, _)| launcher);
        if self.read_conversations(&harvest.exchanges).await? {
            harvest = options.sources.read(context, &self.diary.verdicts);
        }
        report::note(&report::harvest::summary(&harvest));
        self.mine(&harvest).await?;
        if !options.dry_run {
            self.watch(&harvest).await?;
        }
        Ok(harvest.sessions.values().sum())
    }

    /// Has the optimizer change the diary, within what is left of the caps. What it did is saved however it ends.
    async fn consult(
        &mut self,
        subject: &Subject,
        (activity, calls): (String, usize),
        work: impl AsyncFnOnce(&Evaluator, &mut Diary) -> Result<(), Halt>,
    ) -> Result<()> {
        let config = self.settings.config(subject)?;
        let mut models = Models::new(&config, models::choose(&config, true, false).await?, subject.skill.task_file())?;
        models.caps = self.settings.caps_left(models.caps, *self.spent, 1);
        models.ensure_safe(subject, &config, [])?;
        let load = Workload::of_questions(Purpose::Lessons, calls, USUAL_QUESTION).in_batches_of(calls);
        let (done, spent) = models
            .work(subject, Work::new(activity, load), async |evaluator| work(evaluator, self.diary).await)
            .await?;
        *self.spent = self.spent.plus(spent);
        self.diary.write(self.settings.context.repository()?)?;
        done
    }

    fn has_model(&self, subject: &Subject) -> Result<bool> {
        Ok(self.settings.config(subject)?.models(true, false).is_some())
    }

    /// Has the optimizer read what is new in the conversations. Returns whether it read anything.
    async fn read_conversations(&mut self, exchanges: &[Exchange]) -> Result<bool> {
        self.diary.verdicts.retain(|key, _| exchanges.iter().any(|it| it.key == *key));
        let unread: Vec<&Exchange> = exchanges.iter().filter(|it| !self.diary.verdicts.contains_key(&it.key)).collect();
        let messages = count(unread.len(), "message");
        if unread.is_empty() {
            return Ok(false);
        } else if self.settings.options.dry_run {
            report::note(&format!("a model has yet to read {messages}, so these corrections go by their phrases"));
            return Ok(false);
        }
        let subject = self.settings.route(None)?;
        if !self.has_model(&subject)? {
            report::warn("with no model to read the conversations, corrections are known only by their phrases");
            return Ok(false);
        }
        let repo = self.settings.context.repository()?;
        let read =
            async |evaluator: &Evaluator, diary: &mut Diary| lessons::read(evaluator, &unread, diary, repo).await;
        self.consult(&subject, (format!("reading {messages}"), unread.len().div_ceil(EXCHANGES_A_CALL)), read)
            .await
            .map(|()| true)
    }

    async fn mine(&mut self, harvest: &Harvest) -> Result<()> {
        let context = self.settings.context;
        let routed = |it: &Episode| Ok((it.clone(), self.settings.route(it.skill.as_deref())?.skill.file));
        let news = harvest.episodes.iter().filter(|it| lessons::is_news(self.diary, it));
        let news: Vec<(Episode, PathBuf)> = news.map(routed).collect::<Result<_>>()?;
        let mut faulty = news.iter().filter(|(it, _)| it.has_fault());
        if self.settings.options.dry_run {
            for (episode, skill) in faulty {
                report::note(&format!("  new, for {}: {}", context.shown(skill), one_line(&episode.faults()[0], 200)));
            }
            return Ok(());
        }
        let calls = faulty.clone().count();
        let Some(subject) = faulty.next().map(|(_, skill)| context.subject_at(skill)).transpose()? else {
            return lessons::mine(None, news, self.diary).await.map_err(Error::from);
        };
        let mine = async |evaluator: &Evaluator, diary: &mut Diary| lessons::mine(Some(evaluator), news, diary).await;
        self.consult(&subject, ("turning corrections into tasks".into(), calls), mine).await
    }

    async fn watch(&mut self, harvest: &Harvest) -> Result<()> {
        let rules = watch::adopted_rules(self.settings.context, self.diary)?;
        let complaints = watch::observe(&mut self.diary.watch, &rules, harvest);
        if !complaints.is_empty() {
            let subject = self.settings.route(None)?;
            let find = async |evaluator: &Evaluator, diary: &mut Diary| {
                watch::find_relapses(evaluator, &mut diary.watch, &rules, &complaints).await
            };
            match self.consult(&subject, ("looking for corrections that came back".into(), 1), find).await {
                Err(error) if error.kind == crate::error::Kind::Interrupted => return Err(error),
                // The night can learn without this, and the next one tries again.
                Err(error) => {
                    report::warn(&format!("the adopted rules were not checked: {error}"));
                    return Ok(());
                }
                Ok(()) => {}
            }
        }
        watch::close(&mut self.diary.watch, &rules, harvest);
        Ok(())
    }
}
