use super::*;
use crate::engine::candidate::Draft;
use crate::engine::run::roll_out::roll_out;
use crate::engine::script::*;
use crate::engine::{Counts, Vetting};
use crate::record::Source;
use crate::skill::Edit;

/// Screens additions, each with the tasks that it cites. Returns the units of each candidate that passes.
async fn screen(script: Script, rollouts: usize, rules: &[(&str, &[usize])]) -> Vec<Vec<String>> {
    let tasks = tasks(8);
    let mut history = InMemory;
    let mut vetting = Vetting::default();
    vetting.max_edit_bytes = 100;
    let mut runner = script.runner();
    let mut stats = stats_of(&tasks, &[]);
    let sizes = sizes(rollouts);
    let mut lineage = Lineage::new(&mut history, &vetting, version("Start.\n"), Vec::new(), Counts::default());
    lineage.round.learning_rate = 8;
    let failures = roll_out(&mut runner, &mut stats, &lineage.incumbent, sizes).await.unwrap();
    let edit = |(rule, cited): &(&str, &[usize])| Edit {
        content: (*rule).into(),
        tasks: cited.iter().map(usize::to_string).collect(),
        ..Edit::default()
    };
    let candidates = lineage
        .admit(vec![Draft { edits: rules.iter().map(edit).collect(), rewrite: None }], Source::Reflection)
        .unwrap()
        .candidates;
    let screen = Screen { failures: &failures, sizes, floor: 0.25, top_k: 8 };
    let screened = screen.run(&mut runner, &mut lineage, &mut stats, candidates).await.unwrap();
    let names = |unit: &Unit| unit.edits().map(|edit| edit.content.as_str()).collect::<Vec<&str>>().join("+");
    screened.candidates.iter().map(|candidate| candidate.iter().map(names).collect()).collect()
}

#[tokio::test]
async fn a_useless_edit_does_not_ride_on_a_cure_for_the_same_tasks() {
    let script = Script::passing(|skill, _| skill.contains("cure"));
    assert_eq!(screen(script, 1000, &[("hum", &[0, 1]), ("cure", &[0, 1])]).await, [["cure"]]);
}

#[tokio::test]
async fn rules_that_work_only_together_become_one_unit() {
    let script = Script::passing(|skill, _| skill.contains("left") && skill.contains("right"));
    assert_eq!(screen(script, 1000, &[("left", &[]), ("hum", &[]), ("right", &[])]).await, [["left+right"]]);
}

#[tokio::test]
async fn getting_past_a_complaint_counts_on_any_budget() {
    for rollouts in [100, 1000] {
        let script = Script::new(|skill, task, _| {
            failed(if task < 4 && skill.contains("first") { "second fault" } else { "first fault" })
        });
        assert_eq!(screen(script, rollouts, &[("first", &[0, 1]), ("hum", &[4, 5])]).await, [["first"]]);
    }
}

#[tokio::test]
async fn a_complaint_that_changes_by_itself_counts_on_no_budget() {
    for rollouts in [100, 1000] {
        let script = Script::new(|_, _, call| failed(&format!("seed {call}")));
        assert!(screen(script, rollouts, &[("hum", &[0, 1, 2]), ("sing", &[3])]).await.is_empty());
    }
}
