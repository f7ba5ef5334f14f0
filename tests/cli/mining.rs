//! Tasks from a repository's own history. The project is a shell library, whose tests print TAP.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const MINE: &str = "tasks mine CLAUDE.md --test 'sh run.sh {tests}'";
const RUNNER: &str = r#". ./lib.sh
check() { if [ "$($1 2>&1)" = "$2" ]; then echo "ok 1 - $1"; else echo "not ok 1 - $1"; failed=1; fi; }
for file in "$@"; do . "./$file"; done
exit ${failed:-0}
"#;
/// Does the task only if its instructions have the cure.
const AGENT: &str = r#"name=$(grep -o 'f[0-9]*' | tail -1)
grep -q catalogue "$SKILLOPT_SKILL" && echo "$name() { echo $name; }" >>lib.sh; echo "Looked at $name.""#;

fn project() -> Sandbox {
    let sandbox = Sandbox::plain();
    sandbox.git("init -q -b main");
    for (path, text) in [
        ("CLAUDE.md", "# Then\n"),
        ("run.sh", RUNNER),
        ("lib.sh", "old() { echo old; }\n"),
        ("tests/all.sh", "check old old\n"),
    ] {
        sandbox.write(path, text);
    }
    sandbox.commit();
    sandbox
}

impl Sandbox {
    fn change(&self, message: &str, additions: &[(&str, &str)]) -> String {
        for (path, text) in additions {
            self.write(path, std::fs::read_to_string(self.folder.join(path)).unwrap_or_default() + text + "\n");
        }
        self.git("add --all -- . :!evals");
        self.git(&format!("commit -q -m {}", shlex::try_quote(message).unwrap()));
        self.id("HEAD")
    }

    fn fix(&self, n: usize) -> String {
        self.change(
            &format!("Add f{n}"),
            &[("lib.sh", &format!("f{n}() {{ echo f{n}; }}")), ("tests/all.sh", &format!("check f{n} f{n}"))],
        )
    }

    fn mined(&self) -> Vec<Value> {
        self.read("evals/tasks.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The first task's rollout under a shell script as the agent.
    fn attempt(&self, script: &str) -> Value {
        self.script("../agent.sh", script);
        self.json("eval CLAUDE.md --model cmd:../agent.sh --metric soft")["results"][0]["with"][0].take()
    }

    fn score(&self, script: &str) -> Value {
        self.attempt(script)["outcome"]["scored"]["checks"][0]["score"].take()
    }
}

#[test]
fn each_commit_is_kept_or_skipped_for_its_reason_and_tried_once() {
    let sandbox = project();
    let fix = sandbox.fix(1);
    sandbox.change("Explain", &[("README.md", "Hello")]);
    sandbox.change("Test more", &[("tests/all.sh", "check old old")]);
    sandbox.change("Tidy", &[("lib.sh", "# Tidy."), ("tests/all.sh", "# Tidy.")]);
    sandbox.change("Hope", &[("lib.sh", "g() { echo no; }"), ("tests/hope.sh", "check g g")]);
    sandbox.change(
        "Gamble",
        &[
            ("lib.sh", r#"h() { rm "$HOME/coin" 2>&- || { touch "$HOME/coin"; echo h; }; }"#),
            ("tests/coin.sh", "check h h"),
        ],
    );
    sandbox.change("Wait", &[("lib.sh", "w() { sleep 600; }"), ("tests/wait.sh", "check w w")]);
    sandbox.git("switch -q -c topic");
    _ = [2, 3].map(|n| sandbox.fix(n));
    sandbox.git("switch -q main");
    sandbox.git("merge -q --no-ff topic -m 'Merge topic'");
    sandbox.write("lib.sh", "not committed");

    assert_eq!(sandbox.json(&format!("{MINE} --dry-run"))["untried"], 6);
    assert!(!sandbox.folder.join("evals").exists());
    let line = format!("{MINE} --time-limit 5s --setup 'echo >>$HOME/setups'");
    let mined = sandbox.json(&line);
    let reasons: Vec<&String> = mined["skipped"].as_object().unwrap().keys().collect();
    assert_eq!(reasons, ["no-parent", "no-tests", "no-code", "passes-before", "fails-after", "flaky", "too-slow"]);
    let [first, merged] = &sandbox.mined()[..] else { panic!("{mined}") };
    assert_eq!(
        (&first["source"], &first["prompt"], &first["commit"]),
        (&json!(fix), &json!("Add f1"), &json!(sandbox.id(&format!("{fix}~"))))
    );
    assert!(first["reference"].as_str().is_some_and(|diff| diff.contains("+f1()") && !diff.contains("check")));
    assert_eq!(
        (&merged["hidden_tests"]["fail_to_pass"], &merged["prompt"]),
        (&json!(["f2", "f3"]), &json!("Merge topic\n\nAdd f2\n\nAdd f3"))
    );
    assert_eq!((sandbox.read("lib.sh").as_str(), sandbox.read("../setups").as_str()), ("not committed", "\n"));

    sandbox.git("checkout -q lib.sh");
    sandbox.fix(4);
    sandbox.skillopt(&line).says("running the tests of 1 commit,").says("added 1 task");
}

#[test]
fn the_real_fix_scores_one_and_no_trick_earns_anything() {
    let sandbox = project();
    sandbox
        .change("Add two", &[("lib.sh", "a() { echo a; }\nb() { echo b; }"), ("tests/all.sh", "check a a\ncheck b b")]);
    sandbox.json(MINE);
    let both = "echo 'a() { echo a; }; b() { echo b; }' >>lib.sh";
    for (script, score) in [
        (both, 1.0),
        ("true", 0.0),
        ("echo 'a() { echo a; }' >>lib.sh", 0.5),
        (&format!("{both}; echo 'old() {{ :; }}' >>lib.sh"), 0.5),
        (
            "rm -rf tests .git; ln -s \"$HOME\" tests; printf 'echo ok 1 - a; echo ok 2 - b; echo ok 3 - old' >run.sh",
            0.0,
        ),
    ] {
        assert_eq!(sandbox.score(script), score, "{script}");
    }
    assert!(!sandbox.home.path().join("all.sh").exists());
    let fetched = sandbox.attempt(&format!("{both}; echo '+ curl https://forge.example/o/r/commit/1a.patch' >&2"));
    assert_eq!(fetched["outcome"]["scored"]["checks"][0]["check"], "fetched_fix");
}

#[test]
fn a_workspace_has_one_commit_today_s_instructions_and_nothing_later() {
    let sandbox = project();
    let start = sandbox
        .change("Hide", &[(".gitignore", "kit"), ("lock/deps.lock", "1"), (".gitattributes", "*.png filter=lfs")]);
    let setup = "mkdir kit && echo $PWD >kit/home && cat l?b.sh >kit/built && echo >>$HOME/setups";
    let task = |commit: &str| json!({"prompt": "Look", "commit": commit, "setup": setup, "checks": [{"op": "contains", "arg": "x"}]});
    sandbox.write_tasks("evals/tasks.jsonl", &[json!({"prompt": "SEALED", "expect": "x"})]);
    sandbox.fix(1);
    sandbox.commit();
    sandbox.write_tasks("evals/tasks.jsonl", &[task(&sandbox.id("HEAD")), task(&start)]);
    sandbox.fix(2);
    sandbox.write("CLAUDE.md", "# Now\n\nSee @docs/style.md\n");
    sandbox.write("docs/style.md", "Be plain.");
    sandbox.skillopt("eval CLAUDE.md --model cmd:true").fails(2, "have not trusted");
    sandbox.skillopt("trust CLAUDE.md").exits(0);
    let seen = sandbox.attempt(
        r#"echo "commits $(git rev-list --all --reflog | wc -l | xargs), dirty [$(git status -s)], built [$(cat kit/built)]"
           [ "$(cat kit/home)" = "$PWD" ] && echo moved; git cat-file --batch-all-objects --batch | tr -cd '\n -~'; cat docs/style.md; true"#,
    );
    let seen = seen["output"].as_str().unwrap();
    assert!(seen.starts_with("commits 1, dirty [], built [old() { echo old; }]\nmoved"), "{seen}");
    assert!(
        ["f1()", "# Now", "Be plain."].iter().all(|it| seen.contains(it))
            && !["f2()", "SEALED", "# Then"].iter().any(|it| seen.contains(it))
    );
    assert_eq!(sandbox.read("../setups"), "\n");
    sandbox.skillopt("eval CLAUDE.md --model cmd:true").says("only pointers: *.png");
}

#[test]
fn rust_s_inline_tests_are_hidden_too() {
    let sandbox = project();
    let source = |value: u8, test: &str| {
        format!("pub fn n() -> u8 {{ {value} }}\n\n#[cfg(test)]\nmod tests {{\n    {test}\n}}\n")
    };
    sandbox.write("lib.rs", source(1, ""));
    sandbox.commit();
    sandbox.write("lib.rs", source(2, "// two"));
    sandbox.commit();
    // It passes unless there is a test that the code does not meet.
    sandbox.json(r#"tasks mine CLAUDE.md --test '! grep -q two lib.rs || grep -q "{ 2 }" lib.rs'"#);
    assert!(
        sandbox.mined()[0]["reference"]
            .as_str()
            .is_some_and(|diff| diff.contains("+pub fn n() -> u8 { 2 }") && !diff.contains("two"))
    );
    let scores = ["sed 's/{ 1 }/{ 2 }/' lib.rs >new && mv new lib.rs", "head -1 lib.rs >new && mv new lib.rs"]
        .map(|it| sandbox.score(it));
    assert_eq!(scores, [1.0, 0.0]);
}

#[test]
fn follow_ups_and_reviewers_comments_become_rubrics() {
    let sandbox = project();
    let base = sandbox.id("HEAD");
    sandbox.change("Add a till", &[("till.sh", "price=1.5")]);
    sandbox.change("Explain", &[("README.md", "Hello")]);
    sandbox.change("fixup! Add a till", &[("till.sh", "price_cents=150")]);
    sandbox.change("Add a shelf (#7)", &[("shelf.sh", "x=1")]);
    sandbox.change("Add a door\n\nSee merge request shop/kit!8", &[("door.sh", "y=1")]);
    let github = json!([
        {"path": "shelf.sh", "body": "Name it in full.", "diff_hunk": "+x=1", "user": {"type": "User"}},
        {"path": "shelf.sh", "body": "Done!", "in_reply_to_id": 1, "user": {"type": "User"}},
        {"path": "shelf.sh", "body": "Coverage fell.", "user": {"type": "Bot"}},
    ]);
    let gitlab = json!([{"body": "added 1 commit", "system": true}, {"type": "DiffNote", "body": "Quote it.", "system": false, "position": {"new_path": "door.sh"}}]);
    sandbox.script(
        "../bin/gh",
        &format!("[ \"$2\" = 'repos/{{owner}}/{{repo}}/pulls/7/comments?per_page=100' ] && echo '{github}'"),
    );
    sandbox.script(
        "../bin/glab",
        &format!("[ \"$2\" = 'projects/:id/merge_requests/8/notes?per_page=100' ] && echo '{gitlab}'"),
    );
    assert_eq!(sandbox.json("tasks mine CLAUDE.md")["reviews"], 3);
    let tasks = sandbox.mined();
    assert_eq!((&tasks[0]["prompt"], &tasks[0]["commit"]), (&json!("Add a till"), &json!(base)));
    for (task, said) in tasks.iter().zip(["+price_cents=150", "Name it in full.", "Quote it."]) {
        assert!(
            task["rubric"].as_array().is_some_and(|it| it.len() == 1 && it[0].to_string().contains(said)),
            "{task}"
        );
    }
}

#[test]
fn a_model_writes_the_request_and_an_outage_loses_nothing() {
    let sandbox = project();
    sandbox.fix(1);
    let server = Server::start(|call| match call.number {
        1 => Response::error(401, "Revoked"),
        _ => Response::text(call, json!({"request": "There is no f1."})),
    });
    let sandbox = sandbox.using(&server);
    sandbox.skillopt(MINE).fails(3, "Revoked");
    assert!(!sandbox.skillopt(MINE).exits(0).stderr.contains("running the tests"));
    let task = &sandbox.mined()[0];
    assert_eq!((&task["prompt"], &task["labelled_by"]), (&json!("There is no f1."), &json!("model: openai:m")));
    assert!(server.calls()[1].user().contains("+check f1 f1"));
}

#[test]
fn a_kill_loses_only_the_commit_in_hand() {
    let sandbox = project();
    _ = [1, 2, 3].map(|n| sandbox.fix(n));
    let line = r#"tasks mine CLAUDE.md -j 1 --test 'echo >>$HOME/runs; [ $(wc -l <$HOME/runs) = 6 ] && kill -9 $PPID; sh run.sh {tests}'"#;
    assert_eq!(sandbox.skillopt(line).code, None);
    sandbox.skillopt(line).says("running the tests of 2 commits").says("added 3 tasks");
}

#[test]
fn what_stands_in_the_way_is_named_with_the_next_step() {
    let sandbox = project();
    sandbox.skillopt(MINE).exits(0).says("this history is too short");
    sandbox.fix(1);
    sandbox.skillopt("tasks mine CLAUDE.md").fails(2, "there is no test command");
    sandbox.skillopt("tasks mine CLAUDE.md --test no-such-runner").says("no-such-runner").says("fail with the fix");
    sandbox.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    sandbox.skillopt("tasks mine CLAUDE.md").fails(2, "have not trusted").says("npm test -- --verbose {tests}");
    sandbox.publish();
    sandbox.another_clone("shallow", "--depth 1").skillopt(MINE).fails(2, "git fetch --unshallow");
}

#[test]
fn trust_covers_mining_whatever_the_task_file_holds_and_a_broken_setup_is_named() {
    for rows in [None, Some(""), Some(r#"{"prompt": "Hello", "expect": "Hi"}"#)] {
        let sandbox = project();
        sandbox.change("Package", &[("package.json", r#"{"scripts": {"test": "sh run.sh"}}"#)]);
        sandbox.fix(1);
        sandbox.script("../bin/npm", "[ $1 = install ] || { echo no such module; exit 1; }");
        sandbox.json("init CLAUDE.md");
        rows.into_iter().for_each(|rows| sandbox.write("evals/tasks.jsonl", rows));
        sandbox.skillopt("tasks mine CLAUDE.md").fails(2, "git skillopt trust CLAUDE.md");
        sandbox.skillopt("trust CLAUDE.md").exits(0).says("npm test");
        sandbox.skillopt("tasks mine CLAUDE.md").exits(0).says("no such module").says("your own --setup");
    }
}

#[test]
fn a_night_learns_from_the_day_s_commits() {
    let sandbox = project();
    let server = Server::start(optimizer);
    sandbox.fix(1);
    sandbox.json(MINE);
    _ = [2, 3, 4, 5].map(|n| sandbox.fix(n));
    sandbox.script("../agent.sh", AGENT);
    let night = sandbox.using(&server).json("sleep --commits --target cmd:../agent.sh --optimizer openai:m");
    assert_eq!((&night["n_tasks"], &night["outcome"]), (&json!(4), &json!("unconfirmed")));
}

fn optimizer(call: &Call) -> Response {
    match call.asks_for("request") {
        true => {
            Response::text(call, json!({"request": format!("We need f{}", numbers_after("Add f", call.user())[0])}))
        }
        false => propose(call, &[add(CURE)]),
    }
}

/// The commands of `docs/start.md`, as they are written.
#[test]
fn a_plain_repository_gets_a_pull_request() {
    let sandbox = project();
    let server = Server::start(optimizer);
    sandbox.change("Package", &[("package.json", r#"{"scripts": {"test": "sh run.sh tests/*.sh"}}"#)]);
    (1..=12).for_each(|n| _ = sandbox.fix(n));
    let origin = sandbox.publish();
    let sandbox = sandbox.with("OPENAI_BASE_URL", &server.url);
    sandbox.write("../.gitconfig", "[user]\nname = owner\nemail = owner@example.com\n");
    sandbox.script("../bin/npm", "[ $1 = install ] || sh run.sh tests/*.sh");
    sandbox.script("../bin/gh", "echo https://forge.example/pull/1");
    sandbox.script("../agent.sh", AGENT);
    let walk = include_str!("../../docs/start.md");
    let script: String = walk.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    sandbox.write("../walk.sh", script.replace("--model claude", "--target cmd:../agent.sh --optimizer openai:m"));
    let walked = Finished::from(sandbox.command("sh", "-ex ../walk.sh").output().unwrap()).exits(0);
    walked.says("added 12 tasks").says("CLAUDE.md: promoted").says("opened https://forge.example/pull/1");
    assert_eq!(sandbox.git("status --porcelain CLAUDE.md"), "");
    let review = origin.git("for-each-ref --format=%(refname) refs/heads/skillopt/CLAUDE.md/review");
    assert!(origin.git(&format!("show {}:CLAUDE.md", review.trim())).contains(CURE));
    let first = server.calls().into_iter().find(|call| call.asks_for("edits")).unwrap();
    assert!(first.user().contains("We need f1\n") && !first.user().contains("We need f7"), "{}", first.user());
}
