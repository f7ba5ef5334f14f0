//! A whole new body, as a series of edits that can each be blamed, rejected and taken back.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::edit::{Applied, Misfit, ensure_sound};
use super::{Change, Document, Edit};
use crate::text::{likeness, newline, phrase, words};

/// A new block with this share of an old one's words is that block, reworded.
const REWORDING: f64 = 0.2;

/// Lines of the old body, and the lines of the new one that take their place.
#[derive(Clone)]
struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

impl Document {
    /// At most `most` edits, each with the skill as it leaves it. The last has `body` as its first part.
    pub fn rewrite(&self, body: &str, most: usize) -> Result<Vec<(Edit, Applied)>, Misfit> {
        let region = self.regions().into_iter().next().ok_or_else(|| Misfit::NoSuchPart(String::new()))?;
        let part = Self::new(region.read(self.text()));
        let (head, old_body) = part.text().split_at(part.body_start());
        let offered = Self::new(body.replace("\r\n", "\n"));
        if offered
            .front_matter()
            .is_some_and(|own| Some(own.to_owned()) != part.front_matter().map(|it| it.replace("\r\n", "\n")))
        {
            return Err(Misfit::FrontMatter);
        }
        let margin = &old_body[..old_body.len() - old_body.trim_start_matches(['\r', '\n']).len()];
        let ending = if old_body.is_empty() || old_body.ends_with('\n') { "\n" } else { "" };
        let new_body = format!("{}{ending}", offered.body().trim_matches('\n')).replace('\n', newline(self.text()));
        let new_body = format!("{margin}{new_body}");
        let [old, new]: [Vec<&str>; 2] = [old_body, &new_body].map(|text| text.split_inclusive('\n').collect());

        let hunks = fewer(hunks(&old, &new), most);
        let part_after = |count: usize| {
            let mut text = head.to_owned();
            let mut next = 0;
            for hunk in &hunks[..count] {
                extend(&mut text, old[next..hunk.old.start].iter().chain(&new[hunk.new.clone()]));
                next = hunk.old.end;
            }
            extend(&mut text, &old[next..]);
            Self::new(text)
        };
        ensure_sound(&part, &part_after(hunks.len()))?;
        let mut steps = Vec::new();
        let mut before = self.clone();
        for (at, hunk) in hunks.iter().enumerate() {
            let after = part_after(at + 1);
            let document = self.with_part(&region, &after)?;
            let edit = Edit { file: region.name.clone(), ..Change::between(before.text(), document.text()).as_edit() };
            // The lines above a hunk are the new body's already.
            let above: usize = new[..hunk.new.start].iter().map(|line| line.len()).sum();
            let holder = if hunk.old.is_empty() { after } else { part_after(at) };
            let sections = holder.sections_at(head.len() + above);
            before = document.clone();
            steps.push((edit, Applied { document, part: region.name.clone(), sections }));
        }
        Ok(steps)
    }
}

/// A new body with the lines of the old one that `is_lost` put back where they stood, and each block that was put back.
pub fn restore_lines(old: &str, new: &str, is_lost: impl Fn(&str) -> bool) -> (String, Vec<String>) {
    let [old, new]: [Vec<&str>; 2] = [old, new].map(|text| text.lines().collect());
    let mut lines: Vec<&str> = Vec::new();
    let mut restored = Vec::new();
    let mut next = 0;
    for change in changes(&old, &new) {
        lines.extend(&new[next..change.new.start]);
        next = change.new.start;
        for block in
            blocks(&old, change.old).into_iter().filter(|block| old[block.clone()].iter().any(|it| is_lost(it)))
        {
            let follows_gap = block.start > 0 && is_blank(&old[block.start - 1..block.start]);
            lines.extend((follows_gap && lines.last().is_some_and(|last| !is_blank(&[last]))).then_some(""));
            // Other lines of the block are in the new body already. Blank lines and fences hold it together.
            let own = old[block].iter().copied().filter(|line| is_lost(line) || words(line).next().is_none());
            let own: Vec<&str> = own.collect();
            restored.push(own.join("\n").trim().to_owned());
            lines.extend(own);
        }
    }
    lines.extend(&new[next..]);
    (lines.join("\n") + "\n", restored)
}

/// Only a text's last line may lack its ending.
fn extend<'l>(text: &mut String, lines: impl IntoIterator<Item = &'l &'l str>) {
    for line in lines {
        if !text.is_empty() && !text.ends_with(['\n', '\u{feff}']) {
            *text += newline(text);
        }
        *text += line;
    }
}

fn is_blank(lines: &[&str]) -> bool {
    lines.iter().all(|line| line.trim().is_empty())
}

/// A short block that has only grown shares few of its words with what it has become.
fn is_reworded(old: &str, new: &str) -> bool {
    likeness(old, new) >= REWORDING || (words(old).next().is_some() && phrase(new).starts_with(&phrase(old)))
}

/// The stretches that differ. A blank line that both sides happen to share does not end one.
fn changes(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let [old, new]: [Vec<&str>; 2] = [old, new].map(|side| side.iter().map(|it| it.trim_end()).collect());
    let mut changes: Vec<Hunk> = Vec::new();
    for op in capture_diff_slices(Algorithm::Patience, &old, &new).iter().filter(|op| op.tag() != DiffTag::Equal) {
        let change = Hunk { old: op.old_range(), new: op.new_range() };
        match changes.last_mut() {
            Some(last) if old.get(last.old.end..change.old.start).is_none_or(is_blank) => *last = span(last, &change),
            _ => changes.push(change),
        }
    }
    changes
}

/// One for each block that was added, removed or reworded. A change of blank lines alone is none.
fn hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    for change in changes(old, new) {
        let mut next = Hunk { old: change.old.start..change.old.start, new: change.new.start..change.new.start };
        let mut removed = blocks(old, change.old);
        let mut added = blocks(new, change.new);
        while !removed.is_empty() || !added.is_empty() {
            let rewords = |own: &Range<usize>| {
                added.iter().position(|other| is_reworded(&old[own.clone()].concat(), &new[other.clone()].concat()))
            };
            let (takes_old, takes_new) = match removed.first().map(rewords) {
                Some(Some(0)) => (true, true),
                Some(None) => (true, false),
                _ => (false, true),
            };
            next.old = if takes_old { removed.remove(0) } else { next.old.end..next.old.end };
            next.new = if takes_new { added.remove(0) } else { next.new.end..next.new.end };
            hunks.push(next.clone());
        }
    }
    // Blank lines go with the hunk before them, or else with the one after.
    let mut joined: Vec<Hunk> = Vec::new();
    let is_spacing = |hunk: &Hunk| is_blank(&old[hunk.old.clone()]) && is_blank(&new[hunk.new.clone()]);
    for hunk in hunks {
        match joined.last_mut() {
            Some(last) if is_spacing(&hunk) || is_spacing(last) => *last = span(last, &hunk),
            _ => joined.push(hunk),
        }
    }
    joined
}

/// Splits lines into paragraphs, list items, tables and code blocks. A heading goes with what follows it.
fn blocks(lines: &[&str], range: Range<usize>) -> Vec<Range<usize>> {
    let mut blocks: Vec<Range<usize>> = Vec::new();
    let text = lines[range.clone()].iter().map(|line| format!("{}\n", line.trim_end())).collect::<String>();
    let mut has_content = false;
    for (at, (_, is_fenced)) in range.zip(crate::markdown::lines(&text)) {
        let line = lines[at];
        let is_item = line.split_once(' ').is_some_and(|(marker, _)| {
            matches!(marker, "-" | "*" | "+") || marker.strip_suffix('.').is_some_and(|n| n.parse::<u32>().is_ok())
        });
        let follows_gap = at > 0 && lines[at - 1].trim().is_empty() && !line.starts_with(char::is_whitespace);
        match blocks.last_mut() {
            Some(last) if is_fenced || !has_content || !(is_item || follows_gap) => last.end += 1,
            _ => {
                blocks.push(at..at + 1);
                has_content = false;
            }
        }
        has_content |= !line.trim().is_empty() && !line.starts_with('#');
    }
    blocks
}

fn span(first: &Hunk, last: &Hunk) -> Hunk {
    Hunk { old: first.old.start..last.old.end, new: first.new.start..last.new.end }
}

fn fewer(hunks: Vec<Hunk>, most: usize) -> Vec<Hunk> {
    hunks.chunks(hunks.len().div_ceil(most).max(1)).map(|run| span(&run[0], &run[run.len() - 1])).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FRONT: &str = "---\nname: a\n---\n";

    fn headlines(old: &str, new: &str) -> Vec<String> {
        Document::new(old.into()).rewrite(new, 64).unwrap().iter().map(|(edit, _)| edit.headline(80)).collect()
    }

    #[test]
    fn each_rule_paragraph_and_table_is_an_edit_of_its_own() {
        let new =
            "# Money\n\nUse Money for prices.\n\n## Logs\n\n- Be brief.\n- Name the job.\n\n| a |\n|---|\n| b |\n";
        assert_eq!(
            headlines("# Money\n\nUse float for prices.\n\nHum.\n", new),
            ["~ Use Money for prices.", "- Hum.", "+ ## Logs - Be brief.", "+ Name the job.", "+ | a | |---| | b |"]
        );
        assert_eq!(
            headlines("- car\n", "- car: oil, gas, tires, tolls, maps\n"),
            ["~ car: oil, gas, tires, tolls, maps"]
        );
        assert_eq!(headlines("", "One.\n\nTwo.\n"), ["+ One.", "+ Two."]);
    }

    #[test]
    fn lost_lines_go_back_where_they_stood() {
        let old = "# Rules\n\n- Never push to main.\n- Test it.\n\nAsk first.\n";
        let new = "# Rules\n\n- Test it.\n- Lint it.\n";
        let (body, restored) = restore_lines(old, new, |line| !new.contains(line));
        assert_eq!(body, "# Rules\n\n- Never push to main.\n- Test it.\n\nAsk first.\n- Lint it.\n");
        assert_eq!(restored, ["- Never push to main.", "Ask first."]);
    }

    #[test]
    fn front_matter_frozen_text_and_placeholders_survive_or_it_is_refused() {
        let frozen = "<!-- frozen -->\nCalm.\n<!-- /frozen -->\n";
        let skill = Document::new(format!("{FRONT}Do $ARGUMENTS.\n{frozen}"));
        for (body, misfit) in [
            ("Do $ARGUMENTS now.".to_owned(), Misfit::Frozen),
            (format!("Do it.\n{frozen}"), Misfit::DropsPlaceholder("$ARGUMENTS".into())),
            (format!("---\nname: b\n---\nGo, $ARGUMENTS.\n{frozen}"), Misfit::FrontMatter),
            (skill.text().to_owned(), Misfit::NoChange),
        ] {
            assert_eq!(skill.rewrite(&body, 8).err(), Some(misfit));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_last_edit_leaves_the_new_body_under_the_old_head_and_line_ends(
            old in "(- [a-c]\n|[a-c] [d-f]\n|\n|# [a-c]\n){0,8}z\n",
            new in "y\n(- [a-c]\n|[a-c] [d-f]\n|\n|# [a-c]\n){0,8}z\n",
            most in 1..6usize,
        ) {
            let crlf = |text: &str| format!("\u{feff}{FRONT}{text}").replace('\n', "\r\n");
            let steps = Document::new(crlf(&old)).rewrite(&new, most).unwrap();
            let margin = "\n".repeat(old.len() - old.trim_start_matches('\n').len());
            prop_assert!(steps.len() <= most);
            prop_assert_eq!(steps.last().unwrap().1.document.text(), crlf(&(margin + &new)));
        }
    }
}
