//! One skill, with tasks in several repositories.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::mining::{MINE, project};
use crate::scripted::*;
use crate::support::*;

/// The skill's repository, whose owner has clones of `api` and `web` beside it. Each has its name in the file `name`.
fn platform(suite: &[Value]) -> (TestRepo, Server) {
    let (repo, server) = desk(suite, usual);
    for name in ["api", "web"] {
        repo.write(&format!("../{name}/name"), name);
        let clone = repo.at(&format!("../{name}"));
        clone.git("init -q -b main");
        clone.commit();
    }
    repo.configure(
        "optimizer = 'openai:m'\ntarget = 'cmd:../agent.sh'\n[repositories]\napi = '~/api'\nweb = '~/web'\n",
    );
    (repo, server)
}

fn in_both(counts: [usize; 2]) -> Vec<Value> {
    let task = |n: usize| {
        let name = if n < counts[0] { "api" } else { "web" };
        json!({"id": format!("b{n}"), "prompt": format!("Item {n}?"), "repo": name, "expect": name})
    };
    (0..counts[0] + counts[1]).map(task).collect()
}

#[test]
fn each_task_starts_in_its_own_repository_once_that_is_mapped_and_trusted() {
    let mut suite = in_both([1, 1]);
    let (repo, _server) = platform(&suite);
    repo.script("../agent.sh", "cat name");
    repo.skillopt("eval").fails(2, "the repository api, at");
    repo.json("trust");
    let parts = repo.json("eval")["repositories"].take();
    assert_eq!(
        [0, 1].map(|at| json!([parts[at]["repo"], parts[at]["candidate"]])),
        [json!(["api", 1.0]), json!(["web", 1.0])]
    );

    // With no commit either, it would be done in an empty folder.
    suite[0]["repo"] = json!("shop");
    repo.write_tasks(TASKS_PATH, &suite);
    repo.skillopt("eval --trust").fails(2, "does not say where");

    suite[0]["commit"] = json!("main");
    for (name, cause) in
        [("shop", "does not say where the repository \"shop\" is"), ("inner", "has no clone in this folder")]
    {
        suite[0]["repo"] = json!(name);
        repo.write_tasks(TASKS_PATH, &suite);
        repo.write(".skillopt.toml", "[repositories]\ninner = 'skills'\n");
        repo.skillopt("eval --trust").fails(2, cause);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_check_in_one_repository_can_read_neither_clone() {
    let (repo, _server) = platform(&[]);
    let home = repo.home.path().display();
    let check = json!({"op": "command", "arg": format!("cat name && ! cat {home}/api/name && ! cat {home}/web/name")});
    repo.write_tasks(TASKS_PATH, &[json!({"prompt": "?", "repo": "api", "checks": [check]})]);
    repo.script("../agent.sh", "echo Done");
    assert_eq!(repo.json("eval --trust")["candidate"], 1.0);
}

/// Six train and three val tasks, all of them in `api`.
fn mostly_sealed(counts: [usize; 2]) -> Vec<Value> {
    let mut suite = in_both(counts);
    let splits = [["train"; 6].as_slice(), &["val"; 3]].concat().into_iter().chain(std::iter::repeat("test"));
    suite.iter_mut().zip(splits).for_each(|(task, split)| task["split"] = json!(split));
    suite
}

#[test]
fn a_gain_in_one_repository_does_not_hide_a_loss_in_another() {
    let suite = mostly_sealed([26, 8]);
    let (repo, _server) = platform(&suite);
    repo.script("../agent.sh", "if grep -qs catalogue \"$SKILLOPT_SKILL\"; then echo api; else echo web; fi");
    repo.write("cured.md", format!("{SKILL}{CURE}\n"));
    repo.skillopt("compare shelve copy cured.md --trust")
        .exits(1)
        .says("In web: 100% -> 0% on 8 tasks (0 better, 8 worse), a clear loss");
}

#[test]
fn a_run_that_loses_in_one_repository_is_not_promoted() {
    let mut suite = mostly_sealed([26, 4]);
    (0..26).step_by(2).for_each(|n| suite[n]["expect"] = json!("api too"));
    let (repo, _server) = platform(&suite);
    let answer = "n=$(tr -dc 0-9); [ $((n % 2)) = 0 ] && echo api too || echo api";
    repo.script("../agent.sh", &format!("if grep -qs catalogue \"$SKILLOPT_SKILL\"; then {answer}; else echo web; fi"));
    repo.skillopt("run --trust --rounds 1")
        .says("unconfirmed")
        .says("Not promoted: it does worse in web")
        .says("In api: 0% -> 100%");
}

#[test]
fn a_loss_in_a_repository_with_two_sealed_tasks_is_seen_on_its_other_tasks() {
    let mut suite = mostly_sealed([40, 8]);
    (0..40).step_by(2).for_each(|n| suite[n]["expect"] = json!("api too"));
    (9..23).chain(40..46).for_each(|n| suite[n]["split"] = json!("train"));
    let (repo, _server) = platform(&suite);
    let answer = "n=$(tr -dc 0-9); [ $((n % 2)) = 0 ] && echo api too || echo api";
    repo.script("../agent.sh", &format!("if grep -qs catalogue \"$SKILLOPT_SKILL\"; then {answer}; else echo web; fi"));
    repo.skillopt("run --trust --rounds 1").says("it does worse in web").says("In web: 100% -> 0% on 8 tasks");
}

#[test]
fn mining_fills_one_suite_from_several_and_seals_the_newest_of_each() {
    let clones = [project(), project()];
    clones.iter().zip([1, 11]).for_each(|(clone, first)| (first..first + 6).for_each(|n| _ = clone.fix(n)));
    let repo = project();
    repo.configure(&format!("[repositories]\napi = {:?}\nweb = {:?}\n", clones[0].folder, clones[1].folder));
    let mined = repo.json(&format!("{MINE} --repo api,web"));
    assert_eq!([&mined["tasks"], &mined["repositories"][1]["tasks"]], [12, 6]);
    assert_eq!(repo.json(&format!("{MINE} --repo web"))["known"], 6);
    let reworded = |mut task: Value| {
        task["prompt"] = json!(task["prompt"].as_str().unwrap().replace("Add", "We need"));
        task
    };
    repo.write_tasks("evals/tasks.jsonl", &Vec::from_iter(repo.mined().into_iter().map(reworded)));
    let server = Server::start(|call| propose(call, &[add(CURE)]));
    repo.script("../agent.sh", crate::mining::AGENT);
    let repo = repo.with("OPENAI_BASE_URL", &server.url);
    let run = repo.json("run CLAUDE.md --target cmd:../agent.sh --optimizer openai:m --rounds 1");
    let parts = &run["evidence"]["repositories"];
    assert_eq!((&run["outcome"], [&parts[0]["tasks"], &parts[1]["tasks"]]), (&json!("promoted"), [&json!(3); 2]));
    let read: String = server.calls().iter().map(|call| call.user().to_owned()).collect();
    assert!(["f6\n", "f16\n"].iter().all(|newest| !read.contains(&format!("We need {newest}"))));
}
