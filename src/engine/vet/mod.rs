//! Vet: turn a draft into patches, and refuse, at no cost, what cannot be right.

mod leaks;
mod owner;
mod rules;

use std::rc::Rc;

pub use owner::OwnersLines;
pub use rules::{Vetting, vetoed};

use super::candidate::{Draft, Dropped, Patch, Rewrite};
use crate::record::Rejection;
use crate::skill::{Change, Document, Edit, Misfit, Op, restore_lines};
use crate::text::{gist, one_line};
use owner::Holder;

/// Bytes that an edit may remove from even the shortest skill.
const SHORT_RULE: usize = 200;
/// Below this learning rate a person wants small steps, so a rewrite's edits are not joined to fit under it.
const FEWEST_EDITS_TO_REWRITE: usize = 8;

/// One candidate, before it has commits.
#[derive(Default)]
pub struct Vetted {
    pub rewrite: Vec<Patch>,
    /// Each starts from the skill. A patch follows another only if it needs it.
    pub edit_sets: Vec<Vec<Patch>>,
    pub refused: Vec<Refusal>,
}

pub struct Refusal {
    pub edit: Box<Edit>,
    pub reason: String,
    /// What the optimizer is told. None for an edit that it is told of already.
    pub feedback: Option<String>,
    /// Whether the fault is in its form, and not in what it says.
    pub is_malformed: bool,
}

impl Refusal {
    fn new(edit: &Edit, reason: String) -> Self {
        Self { edit: Box::new(edit.clone()), feedback: Some(format!("refused: {reason}")), reason, is_malformed: false }
    }

    fn misfit(edit: &Edit, misfit: &Misfit) -> Self {
        let is_malformed = matches!(misfit, Misfit::MissingAnchor | Misfit::RepeatedAnchor | Misfit::NoSuchPart(_));
        Self { is_malformed, ..Self::new(edit, misfit.to_string()) }
    }

    pub fn repeat(edit: &Edit, earlier: &Rejection) -> Self {
        Self { feedback: None, ..Self::new(edit, format!("it was rejected before: {}", earlier.reason)) }
    }
}

impl Vetting {
    /// The owner's lines that a whole text leaves out are put back. Deleting each is then an edit of its own.
    pub fn vet(
        &self,
        draft: Draft,
        skill: &Rc<Document>,
        owner: &OwnersLines,
        rejected: &[Rejection],
        most_edits: usize,
    ) -> Vetted {
        let Some(mut rewrite) = draft.rewrite else { return self.vet_edits(&draft.edits, skill, rejected, most_edits) };
        let mut deletions = Vec::new();
        if let Some((file, old)) = skill.parts().first().filter(|_| rewrite.dropped != Dropped::Meant) {
            let offered = Document::new(rewrite.body.clone());
            let holder = Holder::of(&offered.body());
            let (body, restored) =
                restore_lines(old, &offered.body(), |line| owner.contains(line) && !holder.has(line));
            if !restored.is_empty() {
                rewrite.body = format!("{}{body}", &offered.text()[..offered.body_start()]);
            }
            if let Dropped::Proposed(rationale) = &rewrite.dropped {
                let deletion = Edit {
                    op: Op::Delete,
                    file: file.clone(),
                    rationale: rationale.clone(),
                    is_by_lines: true,
                    ..Edit::default()
                };
                deletions.extend(restored.into_iter().map(|anchor| Edit { anchor, ..deletion.clone() }));
            }
        }
        let mut vetted = self.vet_rewrite(&rewrite, skill, rejected, most_edits);
        // The new body may point to other files, so their edits stand or fall with it.
        let body = vetted.rewrite.last().map_or(skill, |patch| &patch.after).clone();
        let mut files = self.vet_edits(&draft.edits, &body, rejected, most_edits.saturating_sub(vetted.rewrite.len()));
        for patch in files.edit_sets.into_iter().flatten() {
            let before = vetted.rewrite.last().map_or(skill, |patch| &patch.after).clone();
            vetted.rewrite.extend(patch.apply(&before).map(|after| Patch { before, after: Rc::new(after), ..patch }));
        }
        let mut deletions = self.vet_edits(&deletions, skill, rejected, most_edits);
        vetted.edit_sets = deletions.edit_sets;
        vetted.refused.append(&mut files.refused);
        vetted.refused.append(&mut deletions.refused);
        vetted
    }

    fn vet_rewrite(
        &self,
        rewrite: &Rewrite,
        skill: &Rc<Document>,
        rejected: &[Rejection],
        most_edits: usize,
    ) -> Vetted {
        let content = format!("A new body: {}", one_line(&crate::redact::redact(&rewrite.body), SHORT_RULE));
        let as_edit = Edit { op: Op::Replace, content, rationale: rewrite.rationale.clone(), ..Edit::default() };
        let mut vetted = Vetted::default();
        let mut body = rewrite.body.clone();
        // The second pass is without what the first refused.
        for _ in 0..2 {
            let steps = match skill
                .rewrite(&body, if most_edits < FEWEST_EDITS_TO_REWRITE { usize::MAX } else { most_edits })
            {
                Ok(steps) if steps.len() <= most_edits => steps,
                Ok(steps) => {
                    let reason = format!("it is {} edits, and the learning rate is {most_edits}", steps.len());
                    vetted.refused.push(Refusal::new(&as_edit, reason));
                    break;
                }
                Err(misfit) => {
                    vetted.refused.extend(vetted.refused.is_empty().then(|| Refusal::misfit(&as_edit, &misfit)));
                    break;
                }
            };
            let mut patches = Vec::<Patch>::new();
            let mut faulty = Vec::new();
            for (edit, applied) in steps {
                let edit = Edit { rationale: rewrite.rationale.clone(), ..edit };
                let before = patches.last().map_or(skill, |patch| &patch.after).clone();
                let fault = self.check(&edit, skill, &applied).err().map(|reason| Refusal::new(&edit, reason));
                let patch = Patch { edit, script: Vec::new(), before, after: Rc::new(applied.document) };
                if let Some(refusal) = fault.or_else(|| repeat(&patch, rejected, true)) {
                    vetted.refused.push(refusal);
                    faulty.push(patch.clone());
                }
                patches.push(patch);
            }
            if faulty.is_empty() {
                match patches.last().map_or(Ok(()), |last| self.check_whole(skill, &last.after)) {
                    Ok(()) => vetted.rewrite = patches,
                    Err(reason) => vetted.refused.push(Refusal::new(&as_edit, reason)),
                }
                break;
            }
            let Some(sound) = without(faulty.iter(), &patches) else { break };
            body = sound;
        }
        vetted
    }

    fn vet_edits(&self, edits: &[Edit], skill: &Rc<Document>, rejected: &[Rejection], most_edits: usize) -> Vetted {
        let is_new = |edit: &&Edit| rejected.iter().all(|earlier| earlier.edit.identity() != edit.identity());
        let has_company =
            |edit: &Edit| edits.iter().filter(is_new).any(|other| other.tasks.iter().any(|id| edit.tasks.contains(id)));
        let mut vetted = Vetted::default();
        // An edit may need one that comes later in the reply, so those that do not fit yet get a second turn.
        let mut unplaced = scripts(edits);
        for is_last_turn in [false, true] {
            for script in std::mem::take(&mut unplaced) {
                let edit = &script[script.len() - 1];
                let patch_on = |base: &Rc<Document>| self.patch(&script, base);
                let alone = patch_on(skill);
                let is_needed = |edit_set: &Vec<Patch>| {
                    edit_set.iter().any(|patch| {
                        patch
                            .change()
                            .created_file()
                            .is_some_and(|path| edit.file == path || edit.content.contains(path))
                    })
                };
                let after_another =
                    vetted.edit_sets.iter().enumerate().filter(|(_, edit_set)| alone.is_err() || is_needed(edit_set));
                let after_another = after_another
                    .filter_map(|(at, edit_set)| Some((at, patch_on(&edit_set[edit_set.len() - 1].after).ok()?)))
                    .next();
                let (place, patch) = match (after_another, alone) {
                    (Some((at, patch)), _) => (Some(at), patch),
                    (None, Ok(patch)) => (None, patch),
                    (None, Err(refusal)) => {
                        if is_last_turn {
                            vetted.refused.push(refusal)
                        } else {
                            unplaced.push(script)
                        }
                        continue;
                    }
                };
                let taken = || vetted.edit_sets.iter().flatten();
                if let Some(refusal) = repeat(&patch, rejected, has_company(edit)) {
                    vetted.refused.push(refusal);
                } else if taken().any(|other| other.edit.identity() == patch.edit.identity()) {
                    vetted.refused.push(Refusal::new(edit, "it is in the reply twice".into()));
                } else if taken().count() >= most_edits {
                    vetted
                        .refused
                        .push(Refusal::new(edit, format!("the learning rate allows {most_edits} in a round")));
                } else if let Some(at) = place {
                    vetted.edit_sets[at].push(patch);
                } else {
                    vetted.edit_sets.push(vec![patch]);
                }
            }
        }
        vetted
    }

    fn patch(&self, script: &[Edit], before: &Rc<Document>) -> Result<Patch, Refusal> {
        let mut after = (**before).clone();
        for edit in script {
            let applied = edit.apply(&after).map_err(|misfit| Refusal::misfit(edit, &misfit))?;
            self.check(edit, before, &applied).map_err(|reason| Refusal::new(edit, reason))?;
            after = applied.document;
        }
        let last = &script[script.len() - 1];
        // A stray edit must not replace a file.
        let removable = (before.text().len() / 2).max(SHORT_RULE);
        if last.removed().len() > removable && last.added().len() < last.removed().len() / 2 {
            return Err(Refusal::new(
                last,
                "it removes over half of the skill, which takes a new body under `skill`".into(),
            ));
        }
        if gist(after.text()) == gist(before.text()) && script.len() > 1 {
            return Err(Refusal::misfit(last, &Misfit::NoChange));
        }
        self.check_whole(before, &after).map_err(|reason| Refusal::new(last, reason))?;
        let edit = match script {
            [removal, addition] => Edit { op: Op::Replace, anchor: removal.anchor.clone(), ..addition.clone() },
            _ => last.clone(),
        };
        Ok(Patch { edit, script: script.to_vec(), before: before.clone(), after: Rc::new(after) })
    }
}

/// Each edit alone, but a deletion and an addition of the same text as one move. New files go first, so that an edit
/// which points to one finds it.
fn scripts(edits: &[Edit]) -> Vec<Vec<Edit>> {
    let is_move = |removal: &Edit, addition: &Edit| {
        removal.op == Op::Delete && addition.op == Op::Add && gist(&removal.anchor) == gist(&addition.content)
    };
    let script =
        |edit: &Edit| edits.iter().find(|other| is_move(other, edit)).into_iter().chain([edit]).cloned().collect();
    let mut scripts: Vec<Vec<Edit>> =
        edits.iter().filter(|edit| !edits.iter().any(|other| is_move(edit, other))).map(script).collect();
    scripts.sort_by_key(|script| {
        !script.iter().any(|edit| {
            !edit.file.is_empty() && edits.iter().any(|it| it.content.contains(&edit.file) && it.file != edit.file)
        })
    });
    scripts
}

/// An edit that did nothing alone may be tried again in new company, and one that lost in company at any time.
fn repeat(patch: &Patch, rejected: &[Rejection], has_company: bool) -> Option<Refusal> {
    let identity = patch.edit.identity();
    let is_same =
        |it: &&Rejection| it.edit.identity() == identity && !it.was_bundled && !(it.is_harmless && has_company);
    let earlier = rejected.iter().find(is_same).or_else(|| vetoed(&patch.change(), rejected))?;
    Some(Refusal::repeat(&patch.edit, earlier))
}

/// The body that a rewrite leaves once some of its patches are taken back. None if there are none, or one will not go.
fn without<'p>(unwanted: impl DoubleEndedIterator<Item = &'p Patch>, all: &[Patch]) -> Option<String> {
    let result = &all.last()?.after;
    let changes: Vec<Change> = unwanted.rev().map(Patch::change).collect();
    let text = changes.iter().try_fold(result.text().to_owned(), |text, change| change.take_out(&text))?;
    (!changes.is_empty()).then(|| result.with_text(text).parts().swap_remove(0).1)
}
