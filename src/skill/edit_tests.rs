use proptest::prelude::*;

use super::*;

const SKILL: &str = "---\nname: triage\n---\n# Triage\n\nRoute $ARGUMENTS to a desk.\n\n\
    <!-- skillopt:frozen -->\nNever promise a refund.\n<!-- /skillopt:frozen -->\n\n\
    ## Rules\n\n- Read it all.\n- Read it twice.\n";

fn edit(op: Op, anchor: &str, content: &str) -> Edit {
    Edit { op, anchor: anchor.into(), content: content.into(), ..Edit::default() }
}

fn apply(text: &str, edit: &Edit) -> Result<String, Misfit> {
    edit.apply(&Document::new(text.into())).map(|applied| applied.document.text().to_owned())
}

#[test]
fn a_sign_or_another_file_makes_another_edit_and_a_bullet_does_not() {
    let rule = edit(Op::Add, "", "- Stop when x > 5.");
    assert_eq!(rule.identity(), edit(Op::Add, "Rules", "stop when x > 5").identity());
    assert_ne!(rule.identity(), edit(Op::Add, "", "- Stop when x < 5.").identity());
    assert_ne!(rule.identity(), Edit { file: "references/a.md".into(), ..rule.clone() }.identity());
}

#[test]
fn each_op_changes_only_its_own_lines() {
    for (edit, old, new) in [
        (edit(Op::Add, "", "- Be brief."), "twice.\n", "twice.\n- Be brief.\n"),
        (edit(Op::Add, "", "Be brief."), "twice.\n", "twice.\n\nBe brief.\n"),
        (edit(Op::Add, "Read it all", "- Be brief."), "all.\n", "all.\n- Be brief.\n"),
        (edit(Op::Replace, "twice", "again"), "twice", "again"),
        (edit(Op::Delete, "Read it all.", ""), "- Read it all.\n", ""),
    ] {
        assert_eq!(apply(SKILL, &edit), Ok(SKILL.replace(old, new)), "{edit:?}");
    }
}

#[test]
fn an_edit_that_cannot_be_right_says_why() {
    for (edit, misfit) in [
        (edit(Op::Delete, "Read nothing", ""), Misfit::MissingAnchor),
        (edit(Op::Delete, "", ""), Misfit::MissingAnchor),
        (edit(Op::Replace, "Read it", "Skim it"), Misfit::RepeatedAnchor),
        (edit(Op::Replace, "twice", "twice"), Misfit::NoChange),
        (edit(Op::Replace, "it twice", "it   twice"), Misfit::NoChange),
        (edit(Op::Add, "", "read it ALL"), Misfit::NoChange),
        (edit(Op::Replace, "name: triage", "name: other"), Misfit::FrontMatter),
        (edit(Op::Delete, "Never promise a refund.", ""), Misfit::Frozen),
        (edit(Op::Add, "Never promise", "Unless asked."), Misfit::Frozen),
        (edit(Op::Add, "", "<!-- skillopt:frozen --> Mine."), Misfit::Frozen),
        (edit(Op::Replace, "$ARGUMENTS", "it"), Misfit::DropsPlaceholder("$ARGUMENTS".into())),
    ] {
        assert_eq!(apply(SKILL, &edit), Err(misfit), "{edit:?}");
    }
}

#[test]
fn an_edit_knows_the_sections_that_it_lies_in() {
    let applied = edit(Op::Add, "", "- Be brief.").apply(&Document::new(SKILL.into())).unwrap();
    assert_eq!(applied.sections, ["Triage", "Rules"]);
}

fn any_edit() -> impl Strategy<Value = Edit> {
    let anchor = (0..SKILL.len(), 0..60usize).prop_map(|(at, length)| &SKILL[at..SKILL.len().min(at + length)]);
    let content = prop_oneof!["[a-zé世 \n-]{0,30}", Just("---\nname: x\n---".to_owned())];
    (prop::sample::select(vec![Op::Add, Op::Replace, Op::Delete]), anchor, content)
        .prop_map(|(op, anchor, content)| edit(op, anchor, &content))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_edit_touches_what_is_protected(edit in any_edit()) {
        if let Ok(text) = apply(SKILL, &edit) {
            prop_assert!(text.starts_with("---\nname: triage\n---\n"));
            prop_assert!(text.contains("<!-- skillopt:frozen -->\nNever promise a refund.\n<!-- /skillopt:frozen -->"));
            prop_assert!(text.contains("$ARGUMENTS"));
            prop_assert_ne!(text, SKILL);
        }
    }

    #[test]
    fn a_file_with_a_bom_and_crlf_takes_the_same_edit_and_keeps_both(edit in any_edit()) {
        let as_saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        prop_assert_eq!(apply(&as_saved(SKILL), &edit), apply(SKILL, &edit).map(|text| as_saved(&text)));
    }

    #[test]
    fn an_append_keeps_every_byte_before_it(text in "(?s).{0,80}", content in "[a-z]{12}") {
        if let Ok(edited) = apply(&text, &edit(Op::Add, "", &content)) {
            prop_assert_eq!(edited.strip_prefix(&text).map(str::trim), Some(content.as_str()));
        }
    }
}
