//! What the fuzzers call. None may panic on any input, and each asserts what its parser promises.

use std::rc::Rc;

use crate::record::{LoggedRollout, Round};
use crate::skill::{self, Change, Document, Edit, Op, Shape, bundle};
use crate::store::{Decision, RunRecord, names};
use crate::tasks::TaskFile;
use crate::workspace::hidden::{Results, inline};
use crate::{harvest, model, redact, report, text};

/// The texts of one input stand between NULs, which no skill may hold.
fn parts<const N: usize>(input: &str) -> [&str; N] {
    let mut parts = input.split('\0');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// Each kind of edit that fits a skill, with its result.
fn edited(skill: &Document, anchor: &str, content: &str) -> Vec<Document> {
    let edit = |op| Edit { op, anchor: anchor.into(), content: content.into(), ..Edit::default() };
    [Op::Add, Op::Replace, Op::Delete].into_iter().filter_map(|op| Some(edit(op).apply(skill).ok()?.document)).collect()
}

pub fn front_matter(input: &str) {
    let [text, anchor, content] = parts(input);
    let skill = Document::shaped(text.into(), &Rc::new(Shape::Description));
    skill::lint(&skill, "name", skill::SKILL_FILE);
    for new in edited(&skill, anchor, content) {
        assert_eq!(new.body(), skill.body());
    }
}

pub fn test_results(input: &str) {
    let [code, other] = parts(input);
    Results::of_reports(&[code.into()], other, false);
    let results = Results::of_text(code, false);
    assert!(results.passed.is_disjoint(&results.failed));
    assert_eq!(inline::with_tests_of(code, code), code);
    inline::with_tests_of(code, other);
}

pub fn blocks(input: &str) {
    let [file, text, anchor, content] = parts(input);
    let Ok(shape) = skill::shape(text, file, Some("*")) else { return };
    let source = Document::shaped(text.into(), &Rc::new(shape));
    source.reading(&[]);
    for new in edited(&source, anchor, content) {
        assert_eq!(new.blank().text(), source.blank().text());
    }
}

pub fn edits(input: &str) {
    let [text, anchor, content] = parts(input);
    let skill = Document::new(text.into());
    let learned = Document::shaped(Shape::Learned.opened(text), &Rc::new(Shape::Learned));
    skill.pieces();
    edited(&learned, anchor, content);
    if let Some((_, applied)) = skill.rewrite(content, 8).unwrap_or_default().last() {
        assert_eq!(applied.document.front_matter(), skill.front_matter());
    }
    for new in edited(&skill, anchor, content) {
        assert_eq!(new.front_matter(), skill.front_matter());
        assert!(bundle::files(new.text()).keys().eq(bundle::files(text).keys()));
        let change = Change::between(text, new.text());
        change.take_out(new.text());
        change.put_in(text);
    }
}

pub fn replies(input: &str) {
    model::find_object(input, "edits").and_then(crate::engine::read_answer);
    model::read_as_every_provider(input);
    for op in ["number", "section", "one_of", "mentions", "json_schema", "contains_json"] {
        let arg = if op.contains("json") { "{}" } else { "1" };
        let task = crate::tasks::task_of(&serde_json::json!({"prompt": "p", "checks": [{"op": op, "arg": arg}]}));
        assert!(task.is_some_and(|task| task.checks[0].passes(input).is_ok()));
    }
    assert!(!text::printable(&redact::redact(input)).contains(text::is_hidden));
    assert!(!text::one_line(input, 80).contains('\n'));
}

pub fn transcripts(input: &str) {
    let home = tempfile::tempdir().expect("there is a temporary folder");
    for place in
        ["projects/p/agent-transcripts", "sessions", "session-state", "tmp/p/chats", "workspaceStorage/p/chatSessions"]
    {
        text::write_text(&home.path().join(place).join("a.jsonl"), input).expect("it can be written");
    }
    let search = harvest::Search {
        project: None,
        since: None,
        includes_headless: true,
        most_tasks: 2,
        verdicts: &harvest::Verdicts::new(),
        worktrees: Vec::new(),
        may_live_on: &|_, _| false,
    };
    let mut scan = harvest::Scan::new(&search);
    for agent in crate::agents::ALL {
        scan.read(agent.name, |scan| (agent.read_transcripts)(home.path(), scan));
    }
    for episode in scan.finish().episodes {
        assert!(redact::find_key(&episode.request).is_none());
        crate::tasks::task_of(&episode.row());
    }
}

pub fn tasks(input: &str) {
    report::benchmark::read(input);
    for extension in ["jsonl", "yaml", "csv"] {
        TaskFile::parse(input, extension).into_usable();
    }
}

/// A fetched record is shown to a person, whatever its numbers are.
pub fn records(input: &str) {
    let [run, round, trace] = parts(input);
    assert!(names::Shared::parse(run).is_none_or(|it| !it.skill.starts_with(['-', '.'])));
    drop(serde_json::from_str::<Decision>(run));
    let Ok(record) = serde_json::from_str::<RunRecord>(run) else { return };
    let rounds: Vec<Round> = serde_json::from_str(round).into_iter().collect();
    let traces: Vec<LoggedRollout> = serde_json::from_str(trace).into_iter().collect();
    report::summary::text(&record, &rounds);
    report::summary::json(&record, &rounds);
    report::detail::rounds(&record, &rounds);
    traces.iter().for_each(|trace| drop(report::detail::rollout(&record.run, trace)));
    let run = report::standing::ReportedRun { record, vetoes: Vec::new(), edits_left: 0, is_taken_out: false };
    let page = report::page::run::RunPage {
        run: &run,
        rounds: &rounds,
        rollouts: &traces,
        texts: (round, Some(trace)),
        main_file: "SKILL.md",
        next_step: String::new(),
        patch_of: &|_| Ok(String::new()),
    };
    let page = page.section().and_then(|section| report::page::render(&run.record.skill, vec![section]));
    assert!(page.is_ok_and(|page| !page.contains("<script")));
}

/// The seeds, each input that once broke a parser, and random changes to those. `MUTANTS=5000` runs it long.
#[test]
fn no_kept_input_breaks_its_parser() {
    let targets = [
        ("front_matter", front_matter as fn(&str)),
        ("blocks", blocks),
        ("edits", edits),
        ("replies", replies),
        ("transcripts", transcripts),
        ("tasks", tasks),
        ("records", records),
        ("test_results", test_results),
    ];
    for (name, target) in targets {
        let folder = format!("{}/fixtures/fuzz/{name}", env!("CARGO_MANIFEST_DIR"));
        for file in crate::workspace::walk(folder.as_ref()) {
            let seed = std::fs::read_to_string(file.unwrap()).unwrap();
            target(&seed);
            for number in 0..std::env::var("MUTANTS").map_or(10, |count| count.parse().unwrap()) {
                let input = mutant(&seed, number);
                assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{name}: {input:?}");
            }
        }
    }
}

#[cfg(test)]
fn mutant(seed: &str, number: u64) -> String {
    let mut dice = fastrand::Rng::with_seed(number);
    let mut text = seed.to_owned();
    let odd = ["\n", "\r\n", "\"", "{", "}", "[", "\\", "%", "é", "万", "```", "</think>", "{{", "-", "9e999", ",", ""];
    for _ in 0..dice.usize(1..6) {
        let mut span = |text: &str| {
            let start = text.floor_char_boundary(dice.usize(..=text.len()));
            start..text.floor_char_boundary(start + dice.usize(..12))
        };
        let place = span(&text);
        let piece = &seed[span(seed)];
        text.replace_range(place, if dice.bool() { piece } else { odd[dice.usize(..odd.len())] });
    }
    text
}
