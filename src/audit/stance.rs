//! What a sentence does with a thing that it names: one that forbids it, or tells of its past, makes no claim that it exists.

use std::sync::LazyLock;

use regex::Regex;

/// Stands for a code span in a sentence, so that no word of the code is read as prose.
pub const CODE: char = '\u{fffc}';

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a valid pattern")
}

static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?;](?:\s|$)|[。！？；]"));
/// What would be misread: the dots of an abbreviation end no sentence, and "to avoid delays" gives a reason and forbids nothing.
static MISLEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:e\.g|i\.e|z\. ?b|p\. ?ej|p\. ?ex|etc|vs)\.|\bto avoid \w"));
static FORBIDDING: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"never|do not|don['’]?ts?|must not|mustn['’]t|should not|shouldn['’]t|avoid|instead of|rather than|forbidden|banned|not to";
    let others = r"nie|niemals|nicht|keine?n?|statt|nunca|jamais|não|evit\w+|évit\w+|никогда|нельзя";
    // These have other uses, and forbid only what follows at once.
    let near = r"\b(?:not|no|pas|не)\b(?:\s+\S+){0,2}\s*$";
    pattern(&format!(r"\b(?:{english}|{others})\b|{near}|^\W*(?:bad|wrong|anti-?patterns?)\b|[❌🚫✗]|不要|禁止|勿"))
});
/// After one of these, a sentence has turned to what should be done.
static TURN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:forget|without|unless|before|until|except|but|see|outside|other than|ohne|sondern|sans|sin|sino)\b|[—–→✅]| - |[,:(]\s*(?:always|use|run|prefer|edit|call|go|put)\b",
    )
});
/// In many languages the verb comes last.
static FORBIDDING_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\W*(?:(?:is|are) (?:forbidden|banned|not allowed)|(?:must|should) (?:not|never))\b|^[^,、，\u{fffc}]{0,20}(?:ない|ません|禁止|지 마|금지|\bnicht\b|\bnie\b)",
    )
});
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:e_g|z_ ?b|p_ ?ej|p_ ?ex)_|\b(?:eg|for (?:example|instance)|such as|(?:something|names?|files?|paths?) like|examples? ?:|say|suppose|imagine|beispiel\w*|por e[jx]emplo|par exemple|например)(?:\W|$)|\blike\s*$|例えば|例如|比如|예:",
    )
});
static PAST: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"removed|deleted|dropped|renamed|replaced|replaces|retired|former(?:ly)?|previous(?:ly)?|used to|no longer|any ?more|was|were|gone|obsolete|superseded|moved|migrated|old|(?:does not|doesn['’]t) exist|history";
    let others = r"entfernt|gelöscht|umbenannt|früher|ehemal\w+|supprimée?s?|renommée?s?|ancien\w*|eliminad[oa]s?|renombrad[oa]s?|removid[oa]s?|antigu?[oa]s?|удал[её]н\w*|переименован\w*";
    pattern(&format!(r"\b(?:{english}|{others})\b|削除|廃止|以前|旧|已删除|已移除|삭제"))
});
static MAKING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:creates?|generates?|produces?|emits?|outputs?|writes|(?:saves?|writes?|written|saved)\b.{0,40}\b(?:to|as|into))(?:\s+\w+){0,2}\s*$",
    )
});

static IF_THERE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bif\W+(?:\w+ ){0,2}\u{fffc} (?:exists|is present|is there)|\u{fffc}\W+if (?:it )?(?:exists|present|is present)",
    )
});

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stance {
    pub forbids: bool,
    pub is_example: bool,
    pub is_past: bool,
    /// Whether the thing need not be there: it is to be made, or to be used only if it is.
    pub is_output: bool,
}

fn forbids_what_follows(words: &str) -> bool {
    FORBIDDING.find_iter(words).last().is_some_and(|found| !TURN.is_match(&words[found.end()..]))
}

/// A paragraph, a list item or a table's cell.
pub struct Passage {
    text: String,
    sentence_ends: Vec<usize>,
}

impl Passage {
    pub fn new(text: &str) -> Self {
        let text = MISLEADING
            .replace_all(text, |found: &regex::Captures| found[0].replace('.', "_").replace(" avoid", "_avoid"))
            .into_owned();
        Self { sentence_ends: SENTENCE_END.find_iter(&text).map(|end| end.end()).collect(), text }
    }

    /// Towards the thing at some bytes. `lead_in` is the heading, column title or sentence that introduces the passage.
    pub fn stance(&self, thing: std::ops::Range<usize>, lead_in: &str) -> Stance {
        let start = self.sentence_ends.iter().rfind(|end| **end <= thing.start).copied().unwrap_or(0);
        let end = self.sentence_ends.iter().find(|end| **end >= thing.end).copied().unwrap_or(self.text.len());
        let [before, after] = [&self.text[start..thing.start], &self.text[thing.end..end]];
        let lead_in = Self::new(lead_in);
        let lead_in = &lead_in.text[lead_in.sentence_ends.last().copied().unwrap_or(0)..];
        // As in "Dos and don'ts".
        let has_both_kinds = lead_in.contains(" and ") || lead_in.contains(['&', '/']);
        Stance {
            forbids: forbids_what_follows(before)
                || FORBIDDING_AFTER.is_match(after)
                || (forbids_what_follows(lead_in) && !has_both_kinds && !TURN.is_match(before)),
            is_example: EXAMPLE.is_match(before) || EXAMPLE.is_match(lead_in),
            is_past: [before, after, lead_in].iter().any(|words| PAST.is_match(words)),
            is_output: MAKING.is_match(before)
                || IF_THERE.is_match(&[before, after].map(|it| it.replace(CODE, "x")).join(&CODE.to_string())),
        }
    }
}

#[test]
fn a_sentence_forbids_only_up_to_its_turn() {
    let stance = |text: &str| text.find('@').map(|at| Passage::new(text).stance(at..at + 1, "")).unwrap();
    for text in [
        "Never edit @.",
        "Use uv, not @",
        "Do NOT run x or @",
        "@ is forbidden",
        "@ は使わないでください",
        "Nunca uses @",
    ] {
        assert!(stance(text).forbids, "{text}");
    }
    for text in [
        "Never commit without running @",
        "Don't forget to update @",
        "Never edit x. Edit @.",
        "To avoid network calls in a test of that kind, set @",
        "Do not call it directly, use @",
        "Tests that are not quick enough go in @",
    ] {
        assert_eq!(stance(text), Stance::default(), "{text}");
    }
    assert!(stance("Name it well (e.g. @).").is_example && !stance("See @ for an example.").is_example);
    assert!(stance("@ was removed in May").is_past && stance("Save the plan to @").is_output);
    assert!(stance("If @ exists, read it").is_output && stance("Read @ (if present)").is_output);
    assert!(!stance("If \u{fffc} exists, run @").is_output);
}
