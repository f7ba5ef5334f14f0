//! A team's reviewed lessons, through `push` and `fetch`.

use serde_json::json;

use crate::nights::{TOPICS, office};
use crate::support::*;

/// The author has three lessons, and has accepted none.
fn team() -> (TestRepo, TestRepo, TestRepo, Server) {
    let (author, server) = office();
    let origin = author.publish();
    author.corrected("shelve", &TOPICS[..3]);
    author.json("sleep --no-stage");
    (author.another_clone("mate", ""), author, origin, server)
}

fn lesson(author: &TestRepo, topic: &str) -> String {
    let tasks = author.json("harvest")["tasks"].take();
    tasks.as_array().unwrap().iter().find(|task| task["prompt"] == topic).unwrap()["id"].as_str().unwrap().into()
}

#[test]
fn only_what_a_person_accepted_leaves_the_clone_and_a_teammates_night_learns_from_it() {
    let (mate, author, origin, _server) = team();
    assert_eq!(author.json("push")["lessons"]["sent"], 0);
    author.json(&format!("tasks review --accept {},{}", lesson(&author, TOPICS[0]), lesson(&author, TOPICS[1])));
    author.skillopt("push").exits(0).says("2 reviewed lessons");
    assert_eq!(author.json("push")["lessons"]["sent"], 0);
    let objects = origin.objects();
    assert!(objects.contains(TOPICS[0]));
    for private in [TOPICS[2], "missing Key", "A brief.", author.folder.to_str().unwrap()] {
        assert!(!objects.contains(private), "{private}");
    }

    assert_eq!([1, 2].map(|_| mate.json("fetch")["lessons"]["received"].take()), [2, 0]);
    assert_eq!(mate.skillopt("sleep --json").says("you have not trusted them").json()["calls"], 0);
    mate.skillopt("trust").exits(0).says(TOPICS[0]);
    let night = mate.json("sleep");
    assert_eq!([&night["n_sessions"], &night["n_tasks"], &night["n_accepted_edits"]], [0, 2, 2]);
    assert_eq!(mate.json("push")["lessons"], json!({"received": 0, "sent": 0, "withdrawn": 0}));
}

#[test]
fn a_lesson_is_withdrawn_by_its_author_and_one_taken_out_of_the_task_file_is_never_sent() {
    let (mate, author, origin, _server) = team();
    author.json("tasks review --accept all");
    let kept: Vec<String> =
        author.read(TASKS_PATH).lines().filter(|line| !line.contains(TOPICS[2])).map(Into::into).collect();
    author.write(TASKS_PATH, kept.join("\n"));
    assert_eq!(author.json("push")["lessons"]["sent"], 2);
    mate.json("fetch");
    author.json(&format!("tasks review --drop {}", lesson(&author, TOPICS[0])));
    assert_eq!(author.json("push")["lessons"]["withdrawn"], 1);
    assert_eq!(origin.git("for-each-ref refs/skillopt-lessons").lines().count(), 1);
    assert_eq!(mate.json("fetch")["lessons"]["withdrawn"], 1);
    assert!(!mate.read(".git/skillopt/diary.json").contains(TOPICS[0]));
    assert!(!author.read(TASKS_PATH).contains(TOPICS[0]));
    author.json("undo");
    assert_eq!(author.read(TASKS_PATH), kept.join("\n"));
}

#[test]
fn a_stored_lesson_opens_and_one_with_a_command_or_a_newer_format_is_refused() {
    let stored = include_str!("../../fixtures/format-1/lesson.json");
    let (mate, author, _, _server) = team();
    let lessons = [
        ("shelve/sound", stored.to_owned()),
        ("shelve/command", stored.replace("not_contains", "command")),
        ("shelve/newer", stored.replace("\"format\": 1", "\"format\": 2")),
        ("shelve/broken", "{".into()),
        ("elsewhere/sound", stored.to_owned()),
    ];
    for (name, text) in lessons {
        author.write("lesson.json", text);
        author.commit();
        author.git(&format!("push -q origin HEAD:refs/skillopt-lessons/{name}"));
    }
    let fetched = mate.skillopt("fetch --json").fails(2, "no lesson may have").says("a newer git skillopt").json();
    assert_eq!((&fetched["lessons"]["received"], fetched["refused"].as_array().unwrap().len()), (&json!(1), 3));
    assert_eq!(mate.json("sleep --trust")["n_tasks"], 1);
}

#[test]
fn a_lesson_is_pushed_as_it_was_edited_and_can_be_withdrawn_from_any_checkout() {
    let (_, author, origin, _server) = team();
    let ids = [0, 1].map(|at| lesson(&author, TOPICS[at]));
    author.json("tasks review --accept all");
    author.write(TASKS_PATH, author.read(TASKS_PATH).replace(TOPICS[2], "a late shift"));
    author.commit();
    assert_eq!(author.json("push")["lessons"]["sent"], 3);
    assert!(origin.objects().contains("a late shift") && !origin.objects().contains(TOPICS[2]));

    author.git("worktree add -q ../linked");
    let linked = author.at("../linked");
    linked.json(&format!("tasks review --drop {}", ids[0]));
    assert_eq!(linked.json("push")["lessons"]["withdrawn"], 1);
    let moved = TestRepo { folder: author.home.path().join("moved"), ..author.clone() };
    std::fs::rename(&author.folder, &moved.folder).unwrap();
    moved.json(&format!("tasks review --drop {}", ids[1]));
    assert_eq!(moved.json("push")["lessons"]["withdrawn"], 1);
    moved.skillopt("tasks review --drop nothing").fails(2, "nothing");
}
