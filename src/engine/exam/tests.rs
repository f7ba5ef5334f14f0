use super::examiners::Examiners;
use crate::engine::script::{Script, failed, passed, tasks, version};
use crate::record::{Remedy, Scorecard};
use crate::tasks::Task;

async fn sit(script: &Script, tasks: &[Task], scorecard: Scorecard) -> crate::engine::Confirmed {
    let mut examiners = Examiners::new(tasks.iter().collect(), scorecard, 1..=10);
    let [old, new] = ["old", "new"].map(version);
    let mut runner = script.runner();
    while examiners.unread() > 0 {
        examiners.examine(&mut runner, [&old, &new], 3).await.unwrap();
    }
    examiners.verdict()
}

#[tokio::test]
async fn evidence_gathers_over_two_exams_that_each_fall_short() {
    let script = Script::passing(|skill, _| skill == "new");
    let tasks = tasks(6);
    let first = sit(&script, &tasks[..3], Scorecard::default()).await;
    assert!(first.doubt.is_some() && matches!(first.remedy, Some(Remedy::Tasks(2..))));
    assert!(sit(&script, &tasks[3..], Scorecard::default()).await.doubt.is_some());
    assert_eq!(sit(&script, &tasks[3..], first.exam.unwrap().carried_on()).await.doubt, None);
}

#[tokio::test]
async fn repeats_go_to_the_task_that_is_unclear() {
    let calls = |target: fn(usize) -> bool| async move {
        let script = Script::new(move |_, _, call| if target(call) { passed() } else { failed("") });
        sit(&script, &tasks(1), Scorecard::default()).await;
        script.calls()
    };
    assert_eq!([calls(|_| true).await, calls(|call| call % 3 == 0).await], [6, 20]);
}

#[tokio::test]
async fn every_tag_has_a_turn_before_any_has_a_second() {
    let tagged = |(at, task): (usize, Task)| Task { tags: vec![(at / 3).to_string()], ..task };
    let tasks = Vec::from_iter(tasks(9).into_iter().enumerate().map(tagged));
    let script = Script::passing(|_, _| true);
    let same = version("");
    let mut examiners = Examiners::new(tasks.iter().collect(), Scorecard::default(), 1..=1);
    let first = examiners.examine(&mut script.runner(), [&same, &same], 3).await.unwrap();
    assert_eq!((first.iter().map(|task| task.id.as_str()).collect::<String>(), script.calls()), ("036".into(), 0));
}
