use super::trial::Trial;
use crate::engine::candidate::Draft;
use crate::engine::confirm::Sealed;
use crate::engine::lineage::Lineage;
use crate::engine::script::{InMemory, Script, failed, passed, policy, stats_of, tasks, version};
use crate::engine::task_stats::Example;
use crate::engine::{Counts, Vetting};
use crate::eval::Rollout;
use crate::record::{Goal, Policy, Remedy, Source};
use crate::skill::Edit;

fn thrifty() -> Policy {
    Policy { goal: Goal::Tokens, margin: 0.05, ..policy() }
}

/// "brief" saves 30%. "quit" saves more, and fails one task in `hard`.
fn script(hard: usize) -> Script {
    Script::new(move |skill, task, _| {
        let tokens = 1000 - 300 * u64::from(skill.contains("brief")) - 500 * u64::from(skill.contains("quit"));
        Rollout { tokens, ..if skill.contains("quit") && task % hard == hard - 1 { failed("") } else { passed() } }
    })
}

#[tokio::test]
async fn of_three_edits_only_the_one_that_saves_without_harm_is_kept() {
    let script = script(8);
    let policy = thrifty();
    let tasks = tasks(40);
    let mut history = InMemory;
    let mut vetting = Vetting::default();
    vetting.max_edit_bytes = 100;
    let mut lineage = Lineage::new(&mut history, &vetting, version("# Desk\n"), Vec::new(), Counts::default());
    lineage.round.learning_rate = 8;
    let edit = |content: &str| Edit { content: content.into(), ..Edit::default() };
    let edits = ["- When in doubt, quit.", "- Smile at readers.", "- Keep it brief."].map(edit).into();
    let units = lineage.admit(vec![Draft { edits, rewrite: None }], Source::Reflection).unwrap().candidates.concat();
    let results: Vec<Example> =
        stats_of(&tasks[..4], &[]).train().map(|task| Example { task, rollout: passed().into() }).collect();
    let trial = Trial { policy: &policy, results: &results, field: tasks[4..].iter().collect(), judges: Vec::new() };
    let mut runner = script.runner();
    let savers = trial.screen(&mut runner, &mut lineage, units).await.unwrap();
    assert_eq!(savers.len(), 2);
    assert!(trial.gate(&mut runner, &mut lineage, savers).await.unwrap());
    assert_eq!(
        lineage.incumbent.document.text().split_whitespace().collect::<Vec<_>>().join(" "),
        "# Desk - Keep it brief."
    );
}

#[tokio::test]
async fn a_saving_is_confirmed_only_if_enough_tasks_show_it_to_be_no_worse() {
    let confirm = async |new: &str, count: usize| {
        let script = script(5);
        let tasks = tasks(count);
        let [old, new] = ["old", new].map(version);
        let sealed = Sealed::new(&tasks, 0.0, &thrifty());
        sealed.confirm_saving(&mut script.runner(), [&old, &new], &thrifty()).await.unwrap()
    };
    assert_eq!(confirm("brief", 60).await.doubt, None);
    assert!(confirm("quit", 60).await.doubt.unwrap().contains("not ruled out"));
    assert!(confirm("same", 60).await.doubt.unwrap().contains("not clearly cheaper"));
    assert_eq!(confirm("brief", 12).await.remedy, Some(Remedy::Margin(23)));
}
