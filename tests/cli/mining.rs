//! Tasks from a repository's own history. The project is a shell library, whose tests print TAP.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

pub const MINE: &str = "tasks mine CLAUDE.md --test 'sh run.sh {tests}'";
const RUNNER: &str = r#". ./lib.sh
check() { if [ "$($1 2>&1)" = "$2" ]; then echo "ok 1 - $1"; else echo "not ok 1 - $1"; failed=1; fi; }
for file in "$@"; do . "./$file"; done
exit ${failed:-0}
"#;
/// Does the task only if its instructions have the cure.
pub const AGENT: &str = r#"name=$(grep -o 'f[0-9]*' | tail -1)
grep -q catalogue "$SKILLOPT_SKILL" && echo "$name() { echo $name; }" >>lib.sh; echo "Looked at $name.""#;

pub fn project() -> TestRepo {
    let repo = TestRepo::plain().with_log();
    repo.git("init -q -b main");
    for (path, text) in [
        ("CLAUDE.md", "# Then\n"),
        ("run.sh", RUNNER),
        ("lib.sh", "old() { echo old; }\n"),
        ("tests/all.sh", "check old old\n"),
    ] {
        repo.write(path, text);
    }
    repo.commit();
    repo
}

impl TestRepo {
    pub fn change(&self, message: &str, additions: &[(&str, &str)]) -> String {
        for (path, text) in additions {
            self.write(path, std::fs::read_to_string(self.folder.join(path)).unwrap_or_default() + text + "\n");
        }
        self.git("add --all -- . :!evals");
        self.git(&format!("commit -q -m {}", shlex::try_quote(message).unwrap()));
        self.id("HEAD")
    }

    pub fn fix(&self, n: usize) -> String {
        self.change(
            &format!("Add f{n}"),
            &[("lib.sh", &format!("f{n}() {{ echo f{n}; }}")), ("tests/all.sh", &format!("check f{n} f{n}"))],
        )
    }

    pub fn mined(&self) -> Vec<Value> {
        self.read("evals/tasks.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The first task's rollout under a shell script as the agent.
    pub fn attempt(&self, script: &str) -> Value {
        self.script("../agent.sh", script);
        self.json("eval CLAUDE.md --model cmd:../agent.sh --metric soft")["results"][0]["with"][0].take()
    }

    pub fn score(&self, script: &str) -> Value {
        self.attempt(script)["outcome"]["scored"]["checks"][0]["score"].take()
    }
}

#[test]
fn each_commit_is_kept_or_skipped_for_its_reason_and_tried_once() {
    let repo = project();
    let fix = repo.fix(1);
    repo.change("Explain", &[("README.md", "Hello")]);
    repo.change("Test more", &[("tests/all.sh", "check old old")]);
    repo.change("Tidy", &[("lib.sh", "# Tidy."), ("tests/all.sh", "# Tidy.")]);
    repo.change("Hope", &[("lib.sh", "g() { echo no; }"), ("tests/hope.sh", "check g g")]);
    repo.change(
        "Gamble",
        &[
            ("lib.sh", r#"h() { rm "$LOG.coin" 2>&- || { touch "$LOG.coin"; echo h; }; }"#),
            ("tests/coin.sh", "check h h"),
        ],
    );
    repo.change("Wait", &[("lib.sh", "w() { sleep 600; }"), ("tests/wait.sh", "check w w")]);
    repo.git("switch -q -c topic");
    _ = [2, 3].map(|n| repo.fix(n));
    repo.git("switch -q main");
    repo.git("merge -q --no-ff topic -m 'Merge topic'");
    repo.write("lib.sh", "not committed");

    assert_eq!(repo.json(&format!("{MINE} --dry-run"))["untried"], 6);
    assert!(!repo.folder.join("evals").exists());
    let line = format!("{MINE} --time-limit 5s --setup 'echo >>$LOG'");
    let mined = repo.json(&line);
    let reasons: Vec<&String> = mined["skipped"].as_object().unwrap().keys().collect();
    assert_eq!(reasons, ["no-parent", "no-tests", "no-code", "passes-before", "fails-after", "flaky", "too-slow"]);
    let [first, merged] = &repo.mined()[..] else { panic!("{mined}") };
    assert_eq!(
        (&first["source"], &first["prompt"], &first["commit"]),
        (&json!(fix), &json!("Add f1"), &json!(repo.id(&format!("{fix}~"))))
    );
    assert!(first["reference"].as_str().is_some_and(|diff| diff.contains("+f1()") && !diff.contains("check")));
    assert_eq!(
        (&merged["hidden_tests"]["fail_to_pass"], &merged["prompt"]),
        (&json!(["f2", "f3"]), &json!("Merge topic\n\nAdd f2\n\nAdd f3"))
    );
    assert_eq!((repo.read("lib.sh").as_str(), repo.read("../out/log").as_str()), ("not committed", "\n"));

    repo.git("checkout -q lib.sh");
    repo.fix(4);
    repo.skillopt(&line).says("running the tests of 1 commit,").says("added 1 task");
}

#[test]
fn the_real_fix_scores_one_and_no_trick_earns_anything() {
    let repo = project();
    repo.change("Add two", &[("lib.sh", "a() { echo a; }\nb() { echo b; }"), ("tests/all.sh", "check a a\ncheck b b")]);
    repo.json(MINE);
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
        assert_eq!(repo.score(script), score, "{script}");
    }
    assert!(!repo.home.path().join("all.sh").exists());
    let fetched = repo.attempt(&format!("{both}; echo '+ curl https://forge.example/o/r/commit/1a.patch' >&2"));
    assert_eq!(fetched["outcome"]["scored"]["checks"][0]["check"], "fetched_fix");
}

#[test]
fn a_workspace_has_one_commit_today_s_instructions_and_nothing_later() {
    let repo = project();
    let start =
        repo.change("Hide", &[(".gitignore", "kit"), ("lock/deps.lock", "1"), (".gitattributes", "*.png filter=lfs")]);
    let setup = "mkdir kit && echo $PWD >kit/home && cat l?b.sh >kit/built && echo >>$LOG";
    let task = |commit: &str| json!({"prompt": "Look", "commit": commit, "setup": setup, "checks": [{"op": "contains", "arg": "x"}]});
    repo.write_tasks("evals/tasks.jsonl", &[json!({"prompt": "SEALED", "expect": "x"})]);
    repo.fix(1);
    repo.commit();
    repo.write_tasks("evals/tasks.jsonl", &[task(&repo.id("HEAD")), task(&start)]);
    repo.fix(2);
    repo.write("CLAUDE.md", "# Now\n\nSee @docs/style.md\n");
    repo.write("docs/style.md", "Be plain.");
    repo.skillopt("eval CLAUDE.md --model cmd:true").fails(2, "have not trusted");
    repo.skillopt("trust CLAUDE.md").exits(0);
    let seen = repo.attempt(
        r#"echo "commits $(git rev-list --all --reflog | wc -l | xargs), dirty [$(git status -s)], built [$(cat kit/built)]"
           [ "$(cat kit/home)" = "$PWD" ] && echo moved; git cat-file --batch-all-objects --batch | tr -cd '\n -~'; cat docs/style.md; true"#,
    );
    let seen = seen["output"].as_str().unwrap();
    assert!(seen.starts_with("commits 1, dirty [], built [old() { echo old; }]\nmoved"), "{seen}");
    assert!(
        ["f1()", "# Now", "Be plain."].iter().all(|it| seen.contains(it))
            && !["f2()", "SEALED", "# Then"].iter().any(|it| seen.contains(it))
    );
    assert_eq!(repo.read("../out/log"), "\n");
    repo.skillopt("eval CLAUDE.md --model cmd:true").says("only pointers: *.png");
}

#[test]
fn rust_s_inline_tests_are_hidden_too() {
    let repo = project();
    let source = |value: u8, test: &str| {
        format!("pub fn n() -> u8 {{ {value} }}\n\n#[cfg(test)]\nmod tests {{\n    {test}\n}}\n")
    };
    repo.write("lib.rs", source(1, ""));
    repo.commit();
    repo.write("lib.rs", source(2, "// two"));
    repo.commit();
    // It passes unless there is a test that the code does not meet.
    repo.json(r#"tasks mine CLAUDE.md --test '! grep -q two lib.rs || grep -q "{ 2 }" lib.rs'"#);
    assert!(
        repo.mined()[0]["reference"]
            .as_str()
            .is_some_and(|diff| diff.contains("+pub fn n() -> u8 { 2 }") && !diff.contains("two"))
    );
    let scores = ["sed 's/{ 1 }/{ 2 }/' lib.rs >new && mv new lib.rs", "head -1 lib.rs >new && mv new lib.rs"]
        .map(|it| repo.score(it));
    assert_eq!(scores, [1.0, 0.0]);
}

#[test]
fn follow_ups_and_reviewers_comments_become_rubrics() {
    let repo = project();
    let base = repo.id("HEAD");
    repo.change("Add a till", &[("till.sh", "price=1.5")]);
    repo.change("Explain", &[("README.md", "Hello")]);
    repo.change("fixup! Add a till", &[("till.sh", "price_cents=150")]);
    repo.change("Add a shelf (#7)", &[("shelf.sh", "x=1")]);
    repo.change("Add a door\n\nSee merge request shop/kit!8", &[("door.sh", "y=1")]);
    let github = json!([
        {"path": "shelf.sh", "body": "Name it in full.", "diff_hunk": "+x=1", "user": {"type": "User"}},
        {"path": "shelf.sh", "body": "Done!", "in_reply_to_id": 1, "user": {"type": "User"}},
        {"path": "shelf.sh", "body": "Coverage fell.", "user": {"type": "Bot"}},
    ]);
    let note =
        |body: &str| json!({"type": "DiffNote", "body": body, "system": false, "position": {"new_path": "door.sh"}});
    let gitlab = json!([{"notes": [{"body": "added 1 commit", "system": true}]}, {"notes": [note("Quote it."), note("Done, thanks!")]}]);
    repo.script(
        "../bin/gh",
        &format!("[ \"$2\" = 'repos/{{owner}}/{{repo}}/pulls/7/comments?per_page=100' ] && echo '{github}'"),
    );
    repo.script(
        "../bin/glab",
        &format!("[ \"$2\" = 'projects/:id/merge_requests/8/discussions?per_page=100' ] && echo '{gitlab}'"),
    );
    assert_eq!(repo.json("tasks mine CLAUDE.md")["reviews"], 3);
    let tasks = repo.mined();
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
    let repo = project();
    repo.fix(1);
    let server = Server::start(|call| match call.number {
        1 => Response::error(401, "Revoked"),
        _ => Response::text(call, json!({"request": "There is no f1."})),
    });
    let repo = repo.using(&server);
    repo.skillopt(MINE).fails(3, "Revoked");
    assert!(!repo.skillopt(MINE).exits(0).stderr.contains("running the tests"));
    let task = &repo.mined()[0];
    assert_eq!((&task["prompt"], &task["labelled_by"]), (&json!("There is no f1."), &json!("model: openai:m")));
    assert!(server.calls()[1].user().contains("+check f1 f1"));
}

#[test]
fn a_kill_loses_only_the_commit_in_hand() {
    let repo = project();
    _ = [1, 2, 3].map(|n| repo.fix(n));
    let line = "tasks mine CLAUDE.md -j 1 --test 'echo >>$LOG; [ $(wc -l <$LOG) = 6 ] && touch $LOG.waits && sleep 300; sh run.sh {tests}'";
    let mut mining = repo.command(PROGRAM, line).spawn().unwrap();
    wait_until(|| repo.folder.join("../out/log.waits").exists());
    mining.kill().and_then(|()| mining.wait()).unwrap();
    repo.skillopt(line).says("running the tests of 2 commits").says("added 3 tasks");
}

#[test]
fn what_stands_in_the_way_is_named_with_the_next_step() {
    let repo = project();
    repo.skillopt(MINE).exits(0).says("this history is too short");
    repo.fix(1);
    repo.skillopt("tasks mine CLAUDE.md").fails(2, "there is no test command");
    repo.skillopt("tasks mine CLAUDE.md --test no-such-runner").says("no-such-runner").says("could not run");
    repo.change("Package", &[("package.json", r#"{"scripts": {"test": "jest"}}"#)]);
    repo.skillopt("tasks mine CLAUDE.md").fails(2, "have not trusted").says("{reports}/jest.json {tests}");
    repo.publish();
    repo.another_clone("shallow", "--depth 1").skillopt(MINE).fails(2, "git fetch --unshallow");
}

#[test]
fn trust_covers_mining_whatever_the_task_file_holds_and_a_broken_setup_is_named() {
    for rows in [None, Some(""), Some(r#"{"prompt": "Hello", "expect": "Hi"}"#)] {
        let repo = project();
        repo.change("Package", &[("package.json", r#"{"scripts": {"test": "sh run.sh"}}"#)]);
        repo.fix(1);
        repo.script("../bin/npm", "[ $1 = install ] || { echo no such module; exit 1; }");
        repo.json("init CLAUDE.md");
        rows.into_iter().for_each(|rows| repo.write("evals/tasks.jsonl", rows));
        repo.skillopt("tasks mine CLAUDE.md").fails(2, "git skillopt trust CLAUDE.md");
        repo.skillopt("trust CLAUDE.md").exits(0).says("npm test");
        repo.skillopt("tasks mine CLAUDE.md").exits(0).says("no such module").says("your own --setup");
    }
}

#[test]
fn a_commit_from_before_a_change_of_tools_is_tried_with_its_own_commands_once_they_are_trusted() {
    let repo = project();
    repo.change("Package", &[("package.json", r#"{"scripts": {"test": "sh run.sh"}}"#)]);
    repo.fix(1);
    repo.change("Move to pnpm", &[("pnpm-lock.yaml", "lockfileVersion: 9")]);
    repo.fix(2);
    repo.script("../bin/npm", "[ $1 = install ] || sh run.sh tests/all.sh");
    repo.script("../bin/pnpm", "[ -f pnpm-lock.yaml ] || { echo no lock file; exit 1; }");
    repo.json("trust CLAUDE.md");

    let line = "tasks mine CLAUDE.md";
    repo.skillopt(line)
        .exits(0)
        .says("added 1 task")
        .says("setup: npm install")
        .says("--trust, to try 1 skipped commit");
    assert_eq!(repo.json(&format!("{line} --trust"))["skipped"].get("setup-fails"), None);
    let setups = Vec::from_iter(repo.mined().into_iter().map(|mut task| task["setup"].take()));
    assert_eq!(setups, ["pnpm install --frozen-lockfile", "npm install"]);
}

#[test]
fn a_test_that_ran_out_of_its_own_time_settles_nothing() {
    let repo = project();
    repo.fix(1);
    let slow =
        r#"[ -f "$LOG.idle" ] || { echo "Error: Test timed out in 5000ms"; echo "not ok 1 - g"; failed=1; return; }"#;
    repo.change("Add g", &[("lib.sh", "g() { echo g; }"), ("tests/slow.sh", &format!("{slow}\ncheck g g"))]);
    repo.skillopt(MINE).says("added 1 task").says("timed out");
    repo.write("../out/log.idle", "");
    repo.skillopt(MINE).says("running the tests of 1 commit,").says("added 1 task");
}

#[test]
fn a_night_learns_from_the_day_s_commits() {
    let repo = project();
    let server = Server::start(optimizer);
    repo.fix(1);
    repo.json(MINE);
    _ = [2, 3, 4, 5].map(|n| repo.fix(n));
    repo.script("../agent.sh", AGENT);
    let night = repo.using(&server).json("sleep --commits --target cmd:../agent.sh --optimizer openai:m");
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

#[test]
fn a_plain_repository_gets_a_pull_request() {
    let repo = project();
    let server = Server::start(optimizer);
    repo.change("Package", &[("package.json", r#"{"scripts": {"test": "sh run.sh tests/*.sh"}}"#)]);
    (1..=12).for_each(|n| _ = repo.fix(n));
    let origin = repo.publish();
    let repo = repo.with("OPENAI_BASE_URL", &server.url);
    repo.write("../.gitconfig", "[user]\nname = owner\nemail = owner@example.com\n");
    repo.script("../bin/npm", "[ $1 = install ] || sh run.sh tests/*.sh");
    repo.script("../bin/gh", "echo https://forge.example/pull/1");
    repo.script("../agent.sh", AGENT);
    let models = "--target cmd:../agent.sh --optimizer openai:m";
    let steps = [
        "trust".into(),
        format!("tasks mine CLAUDE.md {models}"),
        format!("run CLAUDE.md {models}"),
        "review --pr".into(),
    ];
    repo.write("../walk.sh", steps.map(|step| format!("git skillopt {step}\n")).concat());
    let walked = Finished::from(repo.command("sh", "-ex ../walk.sh").output().unwrap()).exits(0);
    walked.says("added 12 tasks").says("CLAUDE.md: promoted").says("opened https://forge.example/pull/1");
    assert_eq!(repo.git("status --porcelain CLAUDE.md"), "");
    let review = origin.git("for-each-ref --format=%(refname) refs/heads/skillopt/CLAUDE.md/review");
    assert!(origin.git(&format!("show {}:CLAUDE.md", review.trim())).contains(CURE));
    let first = server.calls().into_iter().find(|call| call.asks_for("edits")).unwrap();
    assert!(first.user().contains("We need f1\n") && !first.user().contains("We need f7"), "{}", first.user());
}

#[test]
fn a_fault_of_the_machine_settles_no_commit() {
    for fault in ["no-such-runner", "echo 'write: No space left on device'; exit 1", "kill -9 $$"] {
        let repo = project();
        _ = [1, 2].map(|n| repo.fix(n));
        let line = "tasks mine CLAUDE.md --test '. $LOG; sh run.sh {tests}'";
        repo.skillopt(&format!("{line} --max-commits 1")).says("added 1 task");
        repo.write("../out/log", format!("{fault}; exit"));
        repo.skillopt(line).says("will be tried again");
        repo.write("../out/log", "");
        repo.skillopt(line).says("added 1 task");
    }
}

#[test]
fn a_fix_that_fails_with_one_toolchain_is_tried_again_with_another() {
    let repo = project();
    repo.fix(1);
    repo.change("Add f2", &[("lib.sh", "f2() { tool; }"), ("tests/all.sh", "check f2 new")]);
    repo.script("../bin/tool", "echo old");
    repo.script("../newer/tool", "echo new");
    repo.skillopt(MINE).says("added 1 task").says("its tests fail with the fix");
    let path = format!("{}:{}", repo.home.path().join("newer").display(), std::env::var("PATH").unwrap());
    repo.with("PATH", &path).skillopt(MINE).says("added 1 task");
}

#[test]
fn a_fix_may_be_to_data_that_only_the_tests_name() {
    let repo = project();
    repo.change("Add rates", &[("src/rates.txt", "tea 5")]);
    repo.change(
        "Add a rate",
        &[("src/rates.txt", "jam 7"), ("tests/all.sh", "jam() { grep jam src/rates.txt; }; check jam 'jam 7'")],
    );
    repo.change(
        "Add a sample",
        &[("src/out.txt", "old"), ("tests/all.sh", "out() { cat src/out.txt; }; check out old")],
    );
    repo.skillopt(MINE).says("added 1 task").says("1  only tests or docs changed");
    assert_eq!(repo.mined()[0]["hidden_tests"]["files"], json!(["tests/all.sh"]));
}

#[test]
fn two_at_once_pay_once_and_an_undone_one_can_be_repeated() {
    let server = Server::start(optimizer);
    let repo = project().using(&server);
    _ = [1, 2, 3].map(|n| repo.fix(n));
    repo.write_tasks("evals/tasks.jsonl", &tasks(1));
    let both = [0, 1].map(|_| repo.command(PROGRAM, MINE).spawn().unwrap());
    _ = both.map(|mining| Finished::from(mining.wait_with_output().unwrap()).exits(0));
    assert_eq!((repo.mined().len(), questions(&server, "request").len()), (4, 3));
    repo.json("undo CLAUDE.md");
    assert_eq!(repo.mined().len(), 1);
    repo.json(MINE);
    assert_eq!((repo.mined().len(), questions(&server, "request").len()), (4, 3));
}

#[test]
fn a_request_in_its_commits_words_is_reworded_once_there_is_a_model() {
    let repo = project();
    repo.fix(1);
    repo.json(MINE);
    let server = Server::start(optimizer);
    assert_eq!(repo.clone().using(&server).json(MINE)["reworded"], 1);
    assert_eq!(repo.mined().iter().map(|task| &task["prompt"]).collect::<Vec<_>>(), ["We need f1"]);
}

#[test]
fn a_night_s_cap_covers_its_sessions_and_its_commits() {
    let server = Server::start(optimizer);
    let repo = project();
    repo.fix(1);
    repo.json(MINE);
    (2..8).for_each(|n| _ = repo.fix(n));
    repo.corrected("", &crate::nights::TOPICS[..3]);
    repo.using(&server).skillopt("sleep --commits --max-calls 5");
    assert!((1..=5).contains(&server.count()), "{}", server.count());
}
