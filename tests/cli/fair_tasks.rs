//! A mined task passes a correct solution and fails a wrong one, whatever the person's own shell has.
#![cfg(unix)]

use serde_json::json;

use crate::mining::{MINE, project};
use crate::support::*;

/// A runner for tests that look like Python's. Each passes if `lib.sh` has the word after `needs`.
const DECLARED: &str = r#"tasks mine CLAUDE.md --test 'sh declared.sh {reports}/all.xml {tests}'"#;
const DECLARED_RUNNER: &str = r#"report=$1; shift
cat "$@" | awk '/^def test/ { name = $2; sub(/\(.*/, "", name) } /needs/ { print name, $2 }' | {
  echo '<testsuite>'
  while read -r name word; do
    grep -q "$word" lib.sh && echo "<testcase name='$name'/>" || echo "<testcase name='$name'><failure message='no $word'/></testcase>"
  done
  echo '</testsuite>'
} >"$report"
! grep -q failure "$report""#;

fn with_declared_tests() -> TestRepo {
    let repo = project();
    repo.change("Run more", &[("declared.sh", DECLARED_RUNNER)]);
    repo
}

fn test(name: &str, word: &str, more: &str) -> String {
    format!("def test_{name}():\n    needs {word}\n    {more}\n")
}

#[test]
fn tests_that_pin_one_solution_are_left_out_and_so_is_a_task_with_no_other() {
    let repo = with_declared_tests();
    let tests = test("sum", "total", "add_up") + &test("bundle_size", "tiny", "") + &test("cache", "_memo", "");
    repo.change("Add up", &[("lib.sh", "total tiny _memo\ndef add_up():"), ("tests/test_a.py", &tests)]);
    let generated = test("emit", "jit", "assert compile(routes) == snapshot");
    repo.change("Compile", &[("lib.sh", "jit"), ("tests/test_b.py", &generated)]);
    repo.change("Hope", &[("lib.sh", "# Soon."), ("tests/test_c.py", &test("hope", "luck", ""))]);
    repo.skillopt(DECLARED)
        .says("kept, without 2 tests")
        .says("test_emit: it pins the text of generated code")
        .says("test_hope: no luck");
    let [task] = &repo.mined()[..] else { panic!() };
    assert_eq!(task["prompt"], "Add up\n\nUse these names: `add_up`.");
    assert!(task["hidden_tests"]["unfair"]["test_cache"].as_str().unwrap().contains("private name `_memo`"));
    assert_eq!(["echo total >>lib.sh", "echo tiny _memo >>lib.sh"].map(|it| repo.score(it)), [1.0, 0.0]);
    assert!(repo.attempt("true").to_string().contains("no total"));
}

#[test]
fn a_commit_is_skipped_if_its_tests_need_what_no_request_would_ask_for() {
    let inline = "use std::fmt::Error;\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { Error; }\n}";
    let namesakes = test("sum", "total", "_memo") + &test("sum", "total", "");
    for (files, cause) in [
        (&[("cart.go", "const (\n\tmaxTotal = 9\n)"), ("cart_test.go", "maxTotal")][..], "private name `maxTotal`"),
        (&[("src/lib.rs", inline)], "needs the fix to import `Error`"),
        (&[("lib.sh", "_memo"), ("tests/test_b.py", &namesakes)], "a test in tests/test_b.py"),
        (&[("Cargo.toml", "kit"), ("tests/test_b.py", &test("kit", "kit", ""))], "need its change to Cargo.toml"),
    ] {
        let repo = project();
        let runner = DECLARED_RUNNER.replace(r#"grep -q "$word" lib.sh"#, r#"grep -qs "$word" lib.sh Cargo.toml"#);
        repo.change("Run more", &[("declared.sh", &runner)]);
        repo.change(
            "Add up",
            &[files, &[("lib.sh", "total"), ("tests/test_a.py", &test("all", "total", ""))]].concat(),
        );
        repo.skillopt(DECLARED).says("added 0 tasks").says(cause);
    }
}

#[test]
fn a_shop_s_bundle_a_new_version_and_a_field_s_name_in_a_message_are_all_fair() {
    let repo = with_declared_tests();
    let tests = test("sum", "total", "assert total(bundle) < 1000");
    repo.change("Add up", &[("lib.sh", "total"), ("Cargo.toml", "version = '2'"), ("tests/test_a.py", &tests)]);
    let message = test("retry", "again", r#"t.Fatal("too many attempts")"#);
    repo.change(
        "Retry",
        &[("lib.sh", "again"), ("cart.go", "type c struct {\n\tattempts int\n}"), ("tests/test_b.py", &message)],
    );
    assert_eq!(repo.json(DECLARED)["tasks"], 2);
}

#[test]
fn a_build_file_that_lists_a_new_source_is_part_of_the_fix() {
    let repo = project();
    let check = "built() { cat $(cat Makefile); }; check built mended";
    repo.change("Mend", &[("mul.c", "mended"), ("Makefile", "mul.c"), ("tests/test_a.sh", check)]);
    repo.json(MINE);
    assert_eq!(repo.score("echo mended >own.c; echo own.c >Makefile"), 1.0);
}

#[test]
fn the_agent_s_own_code_stays_whatever_it_is_called_and_its_own_tests_do_not_count() {
    let repo = project();
    repo.change("Parse", &[("main.js", "import './src/spec/parser.js'"), ("src/spec/parser.js", "")]);
    let check = r#"all() { cat main.js src/spec/*.js *_spec.js tests/own.rs 2>&- | grep -c mended; }; check all 1"#;
    repo.change("Mend", &[("main.js", "mended"), ("tests/test_a.sh", check)]);
    repo.json(MINE);
    let scripts = [
        "echo mended >src/spec/parser.js",
        "echo mended >date_spec.js; echo \"import './date_spec.js'\" >>main.js",
        "echo mended >date_spec.js",
        "echo mended >tests/own.rs",
    ];
    assert_eq!(scripts.map(|it| repo.score(it)), [1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn today_s_lines_about_a_fix_are_withheld_from_that_task_alone() {
    let repo = with_declared_tests();
    let fix = [
        ("lib.sh", "split_route\nclamp(all of\n  the parts)"),
        ("tests/test_a.py", &test("patterns_with_trailing_empty_segments", "split_route", "")),
        ("CLAUDE.md", "- Pop them all."),
    ];
    repo.change("Mend removal", &fix);
    repo.change("Count", &[("lib.sh", "tally"), ("tests/test_b.py", &test("b", "tally", ""))]);
    let later = "- Both go through\n  `split_route`.\n- Patterns may have trailing empty segments.\n- Call `clamp`.\n- Take `all of the\n  parts`.\n\n    clamp(all of\n- Be brief, as @style.md says";
    repo.change("Explain", &[("CLAUDE.md", later), ("style.md", "Use tabs.\n\nCall split_route().")]);
    repo.json(DECLARED);
    repo.script("../agent.sh", "cat CLAUDE.md style.md || true");
    let results = repo.json("eval CLAUDE.md --model cmd:../agent.sh")["results"].take();
    let [first, second] = [0, 1].map(|at| results[at]["with"][0]["output"].as_str().unwrap().trim());
    assert_eq!(first, "# Then\n\n- Be brief, as @style.md says\nUse tabs.");
    assert_eq!(second, (repo.read("CLAUDE.md") + &repo.read("style.md")).trim());
}

#[test]
fn what_uses_a_file_decides_whether_it_is_a_test_its_data_or_the_product() {
    let repo = project();
    repo.change("Parse", &[("main.js", "import './src/spec/parser.js'"), ("src/spec/parser.js", "old")]);
    repo.write("legacy.c", b"caf\xe9\n");
    std::os::unix::fs::symlink("one.txt", repo.folder.join("link")).unwrap();
    let changes = [
        ("src/spec/parser.js", "new"),
        ("one.txt", "new"),
        ("tests/test_a.sh", r#"last() { tail -1 src/spec/parser.js; }; check last "$(cat link)" # link is one.txt"#),
        ("tests/samples/test_broken.sh", "if ("),
    ];
    repo.change("Parse anew", &changes);
    repo.json(MINE);
    let task = &repo.mined()[0];
    assert_eq!(task["hidden_tests"]["run"], json!(["tests/test_a.sh"]));
    assert!(task["reference"].as_str().unwrap().contains("+caf\u{fffd}"));
    assert_eq!(["echo new >src/spec/parser.js", "echo old >one.txt"].map(|it| repo.score(it)), [1.0, 0.0]);
}

#[test]
fn a_workspace_has_its_own_tools_builds_and_version() {
    for flag in ["", "--no-sandbox"] {
        let repo = project();
        repo.git("tag v2.0.0");
        repo.script("../env/bin/theirs", "true");
        let (home, path) = (repo.home.path().display().to_string(), std::env::var("PATH").unwrap());
        let repo = repo.with("VIRTUAL_ENV", &format!("{home}/env")).with("PATH", &format!("{home}/env/bin:{path}"));
        let repo = repo.with("CLAUDECODE", "1").with("CARGO_TARGET_DIR", &home);
        let setup = "mkdir -p .venv/bin .venv/__pycache__; git describe >.venv/version; echo $PWD >.venv/find.py; \
            touch .venv/__pycache__/find.cpython.pyc; cp /bin/true .venv/bin/own";
        let checks = [
            "own && ! command -v theirs",
            r#"[ -z "$CLAUDECODE$VIRTUAL_ENV" ] && [ $CARGO_TARGET_DIR = $PWD/target ]"#,
            r#"[ "$(cat .venv/version) $(git describe)" = "v2.0.0 v2.0.0" ]"#,
            "grep -qx $PWD .venv/find.py && ! ls .venv/__pycache__/*",
        ];
        let checks = checks.map(|line| json!({"op": "command", "arg": line}));
        repo.write_tasks(
            "evals/tasks.jsonl",
            &[json!({"prompt": "Look", "commit": "main", "setup": setup, "checks": checks})],
        );
        let eval = repo.skillopt(&format!("eval CLAUDE.md --model 'cmd:echo Done' --trust {flag}")).exits(0);
        eval.says("100% with the skill").says("too few to show").says("takes 8 tasks to confirm");
    }
}

#[test]
fn the_store_that_pnpm_makes_in_a_workspace_is_no_change() {
    let repo = project();
    repo.script("../agent.sh", "mkdir .pnpm-store; touch .pnpm-store/package work.txt; echo Done");
    let checks = json!([{"op": "regex", "arg": r"\Awork.txt\s*\z", "on": "changed_files"}]);
    repo.write_tasks(
        "evals/tasks.jsonl",
        &[
            json!({"prompt": "In a commit", "commit": "main", "checks": checks}),
            json!({"prompt": "Alone", "checks": checks}),
        ],
    );
    assert_eq!(repo.json("eval CLAUDE.md --model cmd:../agent.sh")["candidate"], 1.0);
}

#[test]
fn an_enterprise_s_host_is_asked_and_a_login_that_sees_nothing_settles_nothing() {
    let repo = project();
    repo.git("remote add origin git@code.example.com:o/r.git");
    _ = ["Add a shelf (#7)", "Add a door (#8)"].map(|subject| repo.change(subject, &[("shop.sh", subject)]));
    repo.script("../bin/gh", "echo 'Not Found (HTTP 404)' >&2; exit 1");
    repo.skillopt("tasks mine CLAUDE.md --only reviews").says("found none of 2 pull requests");
    let comments = json!([{"path": "shop.sh", "body": "Quote it."}]);
    repo.script(
        "../bin/gh",
        &format!("case \"$*\" in *7/*--hostname=code.example.com) echo '{comments}';; *) exit 1; esac"),
    );
    assert_eq!(repo.json("tasks mine CLAUDE.md --only reviews")["reviews"], 1);
}
