//! What `audit` finds with no model, and what a reader adds.

use serde_json::{Value, json};

use crate::support::*;

const FILE: &str = "AGENTS.md";

/// A project in which all that the file names is true.
fn project(text: &str) -> TestRepo {
    let repo = TestRepo::plain();
    repo.git("init -q -b main");
    for (path, content) in [
        ("src/routes.js", "export function makeRoute(path) {\n  return path;\n}\n"),
        ("src/money.js", "export class OldMoney {}\nexport const port = 8080;\n"),
        ("lib/old.py", "print('old')\n"),
        ("dist/app.js", "built\n"),
        ("Makefile", "lint:\n\techo lint\n\ndocs:\n\techo docs\n"),
        ("package.json", r#"{"scripts": {"check": "tsc"}, "dependencies": {"moment": "^2"}}"#),
        (".flake8", "[flake8]\n"),
        (FILE, text),
    ] {
        repo.write(path, content);
    }
    repo.commit();
    repo
}

/// One commit that takes something of each kind away.
fn change(repo: &TestRepo) {
    repo.git("mv src/routes.js src/api.js");
    repo.git("rm -q -r lib .flake8 dist");
    repo.write(".gitignore", "dist/\n");
    repo.write("src/money.js", "export class Money {}\nexport const port = 8080;\n");
    repo.write("Makefile", "style:\n\techo lint\n");
    repo.write("package.json", r#"{"scripts": {"types": "tsc"}}"#);
    repo.commit();
}

fn changed(text: &str) -> TestRepo {
    let repo = project(text);
    change(&repo);
    repo
}

fn findings(repo: &TestRepo, flags: &str) -> Vec<Value> {
    let audit = repo.skillopt(&format!("audit {flags} --json"));
    let found = audit.json()["findings"].as_array().unwrap().clone();
    audit.exits(i32::from(!found.is_empty()));
    found
}

fn names(found: &[Value]) -> Vec<&str> {
    found.iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn a_link_is_corrected_where_its_target_is_written() {
    let text = "See [the routes][r], [again][r] and <a href=\"./src/routes.js\">this</a>.\n\n[r]: src/routes.js\n\n\
        <!--\n<a href='lib/old.py'>hidden</a>\n-->\n\n<p>\n<img src='src/routes.js'>\n</p>\n";
    let found = findings(&changed(text), "");
    let seen =
        Vec::from_iter(found.iter().map(|it| (it["line"].as_u64().unwrap(), it["correction"].as_str().unwrap())));
    let expected = [
        (1, "See [the routes][r], [again][r] and <a href=\"./src/api.js\">this</a>."),
        (3, "[r]: src/api.js"),
        (10, "<img src='src/api.js'>"),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn each_kind_of_name_comes_with_its_commit_and_its_successor_however_the_file_is_saved() {
    let text = "Routes are in `src/routes.js`.\nSee [this](lib/old.py).\n\n```sh\nnpm run check\nmake lint docs\n```\n\n\
        Amounts are `OldMoney`, and `makeRoute()` makes a route.\nDates use moment, and Flake8 lints.\n\n```\nsrc/\n├── money.js\n└── routes.js\n```\n";
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let repo = project(&text);
        assert_eq!(findings(&repo, ""), Vec::<Value>::new());
        change(&repo);
        let since = repo.id("HEAD");
        repo.write("later.txt", "");
        repo.commit();
        let found = findings(&repo, "");
        let seen: Vec<String> =
            found.iter().map(|it| format!("{} {} {}", it["line"], it["name"], it["now"]).replace('"', "")).collect();
        let expected = [
            "1 src/routes.js src/api.js",
            "2 lib/old.py null",
            "5 check types",
            "6 lint style",
            "6 docs null",
            "9 OldMoney Money",
            "10 moment null",
            "10 Flake8 null",
            "15 routes.js src/api.js",
        ];
        assert_eq!(seen, expected);
        assert!(found.iter().all(|it| it["since"] == since && it["kind"] == "stale" && it["file"] == FILE));
    }
}

#[test]
fn examples_bans_built_files_and_notes_on_the_past_are_left_alone() {
    let repo = changed(
        "Never edit `lib/old.py`.\nName it well, e.g. `src/routes.js`.\nThe build is `dist/app.js`.\nAdd `src/<name>.js` or `src/new.js`.\n\
         The route is `/src/routes.js`, as at https://example.com/lib/old.py.\n\nDo not run:\n\n- `make lint`\n",
    );
    repo.write(FILE, repo.read(FILE) + "\n`lib/old.py` was removed.\n");
    assert_eq!(findings(&repo, ""), Vec::<Value>::new());
}

#[test]
fn with_no_name_it_covers_imports_nested_files_and_a_skills_references() {
    let repo = project("Read @docs/ways.md first.\n");
    repo.write("docs/ways.md", "See `lib/old.py`.\n");
    repo.write("src/CLAUDE.md", "Start at `routes.js`.\n");
    repo.write(SKILL_PATH, SKILL);
    repo.write("skills/shelve/references/more.md", "Run `npm run check`.\n");
    repo.commit();
    change(&repo);
    let files: Vec<Value> = findings(&repo.at("src"), "").iter().map(|it| it["file"].clone()).collect();
    assert_eq!(files, ["docs/ways.md", "skills/shelve/references/more.md", "src/CLAUDE.md"]);
    assert_eq!(names(&findings(&repo, "shelve")), ["check"]);
    repo.skillopt("lint")
        .exits(0)
        .says("src/CLAUDE.md:1: warning: the file `routes.js` became `src/api.js`")
        .says("3 warnings");

    let fixed = repo.skillopt("audit --fix --json").exits(1).json();
    assert_eq!((fixed["proposals"].as_array().unwrap().len(), &fixed["left"]), (2, &json!(["docs/ways.md:1"])));
    repo.json("adopt shelve");
    assert_eq!(repo.read("skills/shelve/references/more.md"), "Run `npm run types`.\n");
}

#[test]
fn a_fix_renames_a_plain_word_only_where_it_is_the_name() {
    let repo = changed(
        "Run `npm run check` to check it, then `cargo check`.\n\n```sh\nnpm run check && cp -r check out\n```\n",
    );
    assert_eq!(repo.skillopt("audit --fix --json").json()["left"], json!(["AGENTS.md:4"]));
    repo.json("adopt");
    assert!(repo.read(FILE).starts_with("Run `npm run types` to check it, then `cargo check`.\n"));
}

#[test]
fn a_fix_leaves_a_drawing_whole_and_follows_a_file_that_was_moved_and_rewritten() {
    let repo = project("```\nsrc/\n  money.js\nlib/\n  old.py\n```\n\nRun `lib/old.py`.\n");
    repo.git("rm -q -r lib");
    repo.write("tools/old.py", "import sys\nsys.exit()\n");
    repo.commit();
    assert_eq!(repo.skillopt("audit --fix --json").json()["left"], json!(["AGENTS.md:4", "AGENTS.md:5"]));
    repo.json("adopt");
    assert!(repo.read(FILE).ends_with("lib/\n  old.py\n```\n\nRun `tools/old.py`.\n"));
}

#[test]
fn a_thing_that_came_as_another_went_is_not_its_new_name() {
    let repo = project("Run `make docs`.\nCall `makeRoute()`.\nLogs go in `logs/`.\nSee `lib/old.py`.\n");
    repo.write("logs/.gitkeep", "");
    repo.commit();
    repo.write("Makefile", "lint:\n\techo lint\n\ndeploy:\n\tkubectl apply\n");
    repo.write("src/routes.js", "export function wipeDisk(path) {\n  erase(path);\n}\n");
    for step in ["mv logs uploads", "mv lib/old.py lib/new.py", "mv lib/new.py lib/newer.py"] {
        repo.git(step);
        repo.commit();
    }
    repo.write("lib/new.py", "unrelated");
    repo.commit();
    let now = Vec::from_iter(findings(&repo, "").into_iter().map(|mut it| it["now"].take()));
    assert_eq!(json!(now), json!([null, null, null, "lib/newer.py"]));
}

#[test]
fn a_command_that_still_works_is_not_stale() {
    let text = "- `yarn tsc --noEmit`\n- `cd ../llvm && make docs`\n- If `lib/old.py` exists, run it.\n\n```sh\ncd web\nnpm run check\n```\n\n```sh\ncd ../llvm\nmake docs\n```\n";
    let repo = project(text);
    repo.write("package.json", r#"{"scripts": {"tsc": "tsc", "check": "tsc"}}"#);
    repo.write("web/package.json", r#"{"scripts": {"check": "tsc"}}"#);
    repo.commit();
    change(&repo);
    assert_eq!(findings(&repo, ""), [] as [Value; 0]);
}

#[test]
fn a_fix_spares_an_instruction_a_longer_name_and_what_may_have_been_renamed() {
    let text = "- `lib/old.py`: always validate the input\n- [`src/routes.js`](./src/routes.js), not only `src/routes.js.map`\n- `make docs`\n\n```sh\ncd src\nnode routes.js\n```\n";
    let repo = changed(text);
    assert_eq!(repo.skillopt("audit --fix --json").json()["left"], json!(["AGENTS.md:1", "AGENTS.md:3"]));
    repo.json("adopt");
    assert_eq!(repo.read(FILE), text.replacen("src/routes.js", "src/api.js", 2).replace("node routes", "node api"));
}

#[test]
fn a_fix_that_landed_through_a_review_is_what_a_rollback_takes_out() {
    let repo = changed(THREE_STALE);
    repo.skillopt("audit --fix");
    repo.git(&format!("merge -q {}", repo.json("review")["branch"].as_str().unwrap()));
    assert_eq!(repo.json("rollback --adopt")["reverted"].as_array().unwrap().len(), 3);
    assert_eq!(repo.read(FILE), THREE_STALE);
}

const THREE_STALE: &str = "See `src/routes.js`.\n\nRun `make lint`.\n\nRun `npm run check`.\n";

#[test]
fn a_fix_is_rejected_whole_and_can_be_rolled_back_after_an_undo() {
    let repo = changed(THREE_STALE);
    repo.skillopt("audit --fix");
    assert_eq!(repo.json("reject --reason no")["rejected"].as_array().unwrap().len(), 3);
    repo.skillopt("audit --fix").says("Left out: 3 corrections");
    _ = ["reject --lift", "adopt", "undo", "adopt"].map(|line| repo.json(line));
    assert_eq!(findings(&repo, "").len(), 0);
    repo.json("rollback --adopt");
    assert_eq!(repo.read(FILE), THREE_STALE);
}

#[test]
fn the_edits_of_a_proposal_that_are_not_adopted_stay_on_offer() {
    let repo = changed(THREE_STALE);
    repo.skillopt("audit --fix");
    for (line, left) in [("adopt --edit 1", 2), ("adopt --edit 2", 1), ("undo", 2), ("adopt --edit 3", 1), ("adopt", 0)]
    {
        repo.json(line);
        assert_eq!(findings(&repo, "").len(), left, "{line}");
    }
    repo.skillopt("status").says("is the same as best");
}

#[test]
fn a_history_that_is_read_in_parts_gives_its_oldest_and_newest_removals() {
    let repo = changed("See `lib/old.py` and `src/money.js`.\n");
    let commit = "commit refs/heads/main\ncommitter a <a@example.com> 2000000000 +0000\ndata 0\n";
    let history = format!("{commit}from {}\n{}D src/money.js\n", repo.id("HEAD"), commit.repeat(2_100));
    repo.write("../history", history);
    let stream = std::fs::File::open(repo.folder.join("../history")).unwrap();
    assert!(repo.command("git", "fast-import --quiet").stdin(stream).status().unwrap().success());
    repo.git("reset -q --hard");
    assert_eq!(names(&findings(&repo, "")), ["lib/old.py", "src/money.js"]);
}

#[test]
fn a_comment_silences_a_line_and_a_baseline_all_that_is_known() {
    let repo = changed("`lib/old.py` <!-- skillopt:ignore -->\n\n`src/routes.js`\n");
    assert_eq!(names(&findings(&repo, "")), ["src/routes.js"]);
    repo.skillopt("audit --update-baseline").exits(0).says("besides 1 finding in .skillopt-baseline.json");
    repo.write(FILE, format!("Run `make lint`.\n\n{}", repo.read(FILE)));
    assert_eq!(
        [findings(&repo, ""), findings(&repo, "--all")].each_ref().map(|it| names(it).join(" ")),
        ["lint", "lint src/routes.js"]
    );
    repo.write(".skillopt-baseline.json", "[\n{");
    repo.skillopt("audit").fails(2, ".skillopt-baseline.json:2");
}

#[test]
fn a_shallow_clone_neither_passes_nor_blames_its_oldest_commit() {
    let repo = changed("See `lib/old.py`.\n");
    repo.write("later.txt", "");
    repo.commit();
    repo.publish();
    let audit =
        repo.another_clone("shallow", "--depth 1").skillopt("audit --json").fails(3, "too short").says("lib/old.py");
    assert_eq!(audit.json()["findings"], json!([]));
    assert_eq!(names(&findings(&repo.another_clone("partial", "--filter=blob:none"), "")), ["lib/old.py"]);
}

#[test]
fn findings_come_as_sarif_and_as_annotations_that_no_name_can_break_out_of() {
    let repo = project("");
    repo.write("a b,c/AGENTS.md", "\nSee `lib/old.py`.\n");
    repo.commit();
    repo.git("rm -q -r lib");
    repo.git("commit -q -m '100%0A::error::x'");
    let sarif = repo.skillopt("audit --format sarif").exits(1).json();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        [&place["artifactLocation"]["uri"], &place["region"]["startLine"]],
        [&json!("a%20b%2Cc/AGENTS.md"), &json!(2)]
    );
    repo.skillopt("audit --format github")
        .says("::warning file=a b%2Cc/AGENTS.md,line=2,title=stale::")
        .says("100%250A");
}

#[test]
fn a_push_that_makes_a_line_stale_is_warned_of_once_and_goes_through() {
    let repo = project("# Ways\n\nRoutes are in `src/routes.js`.\nAmounts are `OldMoney`.\n");
    repo.publish();
    repo.json("hook install");
    change(&repo);
    let push = repo.try_git("push -q").exits(0).says("this push renames `src/routes.js`, which AGENTS.md:3 names");
    push.says("this push renames `OldMoney`, which AGENTS.md:4 names");
    repo.write("src/money.js", "// More.\n");
    repo.commit();
    assert_eq!(repo.json("check")["warnings"], 0);
}

#[test]
fn corrections_are_one_proposal_that_is_labelled_checked_and_counts_as_evidence() {
    let before = "# Ways\r\n\r\n- Routes are in `src/routes.js`.\r\n- `lib/old.py` prints.\r\n- Dates use moment.\r\n";
    let after = "# Ways\r\n\r\n- Routes are in `src/api.js`.\r\n- Dates use moment.\r\n";
    let repo = changed(before);
    repo.publish();
    repo.skillopt("audit --fix")
        .exits(1)
        .says("correct or delete 2 lines")
        .says("was not measured")
        .says("Left for you to reword: AGENTS.md:5");
    assert_eq!(repo.git("status --short"), "");
    repo.skillopt("diff").exits(0).says("+- Routes are in `src/api.js`.").says("checked proposal");
    repo.skillopt("status").says("(checked)").says("effect not measured");
    ["log", "show", "report"].into_iter().for_each(|command| _ = repo.json(command));
    let review = repo.json("review");
    assert_eq!([&review["label"], &review["title"]], ["checked", "Correct 2 lines of AGENTS.md"]);
    assert!(review["body"].as_str().unwrap().contains("The effect on the agent was not measured"));
    assert_eq!((&repo.json("adopt --commit")["label"], repo.read(FILE)), (&json!("checked"), after.to_owned()));
    repo.json("check --require-evidence");
    repo.json("undo");
    assert_eq!(repo.read(FILE), before);

    // The same by hand is as good, and no other line rides along.
    for (text, code) in [(after.to_owned(), 0), (after.replace("api.js`", "api.js`, and push with --force"), 1)] {
        repo.write(FILE, text);
        repo.git("commit -q -a -m Edit");
        repo.skillopt("check --require-evidence").exits(code);
    }
}

#[test]
fn a_reader_s_fix_keeps_one_of_two_doubles_and_leaves_a_wrapped_claim_to_its_owner() {
    let server = Server::start(|call| {
        let double = |line, other| {
            json!({"file": FILE, "line": line, "claim": "Test first", "fault": "doubled", "why": "Twice.", "evidence_file": FILE,
                   "evidence_line": other, "evidence": "Test first", "correction": "DELETE"})
        };
        let wrapped = json!({"file": FILE, "line": 4, "claim": "The port is 3000", "fault": "false", "why": "No.", "evidence_file": "src/money.js",
                             "evidence_line": 2, "evidence": "port = 8080", "correction": "The port is 8080."});
        Response::text(call, json!({"findings": [double(2, 1), double(1, 2), wrapped]}))
    });
    let repo = project("- Test first.\n- Test first!\n\nBe kind. The port\nis 3000.\n").using(&server);
    repo.skillopt("audit --read --fix").says("Left for you to reword: AGENTS.md:4");
    repo.json("adopt");
    assert_eq!(repo.read(FILE), "- Test first.\n\nBe kind. The port\nis 3000.\n");
}

#[test]
fn a_reader_can_open_files_and_keeps_only_the_findings_whose_quotations_are_there() {
    let server = Server::start(|call| {
        let claim = |line, claim, evidence| {
            json!({"file": FILE, "line": line, "claim": claim, "fault": "false", "why": "It is 8080.", "evidence_file": "src/money.js",
                   "evidence_line": 1, "evidence": evidence, "correction": "The port is 8080."})
        };
        let answer = match call.user().contains("port = 8080") {
            true => {
                json!({"findings": [claim(9, "port is 3000", "port = 8080"), claim(2, "Be kind", "unkind"), claim(2, "Be rude", "port = 8080")]})
            }
            false => json!({"findings": [], "open": ["src/money.js", "keys.txt", "../.config/skillopt/config.toml"]}),
        };
        Response::text(call, answer)
    });
    let repo = project("The port is 3000.\nBe kind.\n").using(&server);
    repo.write("keys.txt", "uncommitted");
    assert_eq!(
        (findings(&repo, "").len(), &repo.json("audit --read --dry-run")["likely_calls"], server.count()),
        (0, &json!(6), 0)
    );
    let found = findings(&repo, "--model openai:m");
    assert_eq!(
        (found.len(), &found[0]["kind"], &found[0]["line"], &found[0]["evidence"]["line"]),
        (1, &json!("wrong"), &json!(1), &json!(2))
    );
    assert!(
        server.calls().iter().all(|call| !call.user().contains("uncommitted") && !call.user().contains("openai:m"))
    );

    repo.skillopt("report -o -").exits(0).says("It should read: The port is 8080.");
    repo.json("audit --fix");
    repo.json("adopt");
    assert_eq!((repo.read(FILE), server.count()), ("The port is 8080.\nBe kind.\n".to_owned(), 2));
}

#[test]
fn a_habit_of_the_history_is_proposed_until_the_file_states_it() {
    let repo = project("Be kind.\n");
    for n in 0..12 {
        ["src/money.js", "CHANGELOG.md"].into_iter().for_each(|file| repo.write(file, format!("{n}\n")));
        repo.commit();
    }
    repo.skillopt("audit").exits(0).says("12 of 13 commits that touch `src/` also touch `CHANGELOG.md`");
    repo.write(FILE, "Add a line to the changelog.\n");
    assert_eq!(repo.json("audit")["conventions"], json!([]));
}

#[test]
fn it_is_the_first_step_and_says_how_to_start_where_there_is_no_file() {
    assert_eq!(changed("See `lib/old.py`.\n").json("")["next"]["command"], "git skillopt audit");
    let repo = TestRepo::plain();
    repo.git("init -q -b main");
    repo.skillopt("audit").fails(2, "git skillopt init AGENTS.md");
    for repo in [repo, TestRepo::plain()] {
        repo.write(FILE, "See `lib/old.py`.\n");
        repo.skillopt("audit").exits(0).says("no stale line");
    }
}

#[test]
fn a_bare_name_went_with_its_last_file_and_a_folder_that_became_a_dependency_is_not_stale() {
    let repo = project("Log with `log.js`, and draw with `turtle`.\n");
    ["log.js", "turtle/index.js"].into_iter().for_each(|path| repo.write(path, "export const it = 1;\n"));
    repo.commit();
    repo.git("mv log.js src/log.js");
    repo.git("rm -q -r turtle");
    repo.write("package.json", r#"{"dependencies": {"turtle": "1"}}"#);
    repo.commit();
    repo.git("rm -q src/log.js");
    repo.commit();
    let found = findings(&repo, "");
    assert_eq!((names(&found), &found[0]["since"]), (vec!["log.js"], &Value::from(repo.id("HEAD"))));
}

#[test]
fn a_cargo_feature_is_stale_unless_it_is_an_optional_dependency_now_or_another_crates() {
    let repo = project(
        "Test with `cargo test --features json,tls`.\nBuild with `cargo build --features=gzip`.\n\
         Check with `cargo check -F yaml`.\nFetch with `cargo add ureq --features tls`.\n\
         Start with `cargo run -- --features tls`.\n",
    );
    repo.write("Cargo.toml", "[features]\njson = []\ntls = []\nyaml = []\ngzip = [\"json\"]\n");
    repo.commit();
    assert_eq!(findings(&repo, ""), Vec::<Value>::new());
    repo.write(
        "Cargo.toml",
        "[features]\njson = []\ntrace = []\ncompress = [\"json\"]\n\n\
         [dependencies]\nyaml = { version = \"1\", optional = true }\n",
    );
    repo.commit();
    let found = findings(&repo, "");
    let seen: Vec<String> =
        found.iter().map(|it| format!("{} {} {}", it["line"], it["name"], it["now"]).replace('"', "")).collect();
    assert_eq!(seen, ["1 tls null", "2 gzip compress"]);
    assert_eq!(found[1]["correction"], "Build with `cargo build --features=compress`.");
    let since = repo.id("HEAD");
    assert!(found.iter().all(|it| it["since"] == since && it["kind"] == "stale"));
}

#[test]
fn a_task_that_moved_to_an_included_file_or_became_an_alias_is_not_stale() {
    let cases = [
        ("make", "Makefile", "serve:\nbench:\n", "-include build/rules.inc\n", ("build/rules.inc", "serve:\n")),
        ("just", "justfile", "serve:\nbench:\n", "import 'ci/recipes'\n", ("ci/recipes", "serve:\n")),
        (
            "mise run",
            "mise.toml",
            "[tasks.serve]\n[tasks.bench]\n",
            "[task_config]\nincludes = [\n  'jobs',\n]\n",
            ("jobs/up", "#MISE alias='serve'\n"),
        ),
        (
            "mise run",
            "mise.toml",
            "[tasks.serve]\n[tasks.bench]\n",
            "[tasks.up]\nalias = 'serve'\n",
            ("notes", "bench\n"),
        ),
        (
            "task",
            "Taskfile.yml",
            "tasks: {serve: a, bench: b}",
            "includes:\n  web: {taskfile: ./web.yml, flatten: true}\n",
            ("web.yml", "tasks: {serve: a}"),
        ),
    ];
    for (runner, manifest, before, after, (other, text)) in cases {
        let repo = project(&format!("Start with `{runner} serve`.\nMeasure with `{runner} bench`.\n"));
        repo.write(manifest, before);
        repo.commit();
        repo.write(manifest, after);
        repo.write(other, text);
        repo.commit();
        assert_eq!(names(&findings(&repo, "")), ["bench"], "{after}");
    }
}

#[test]
fn a_name_that_only_happens_to_match_something_removed_is_left_alone() {
    let repo = project(
        "Rebase on `origin/main`.\n\n```js\nrowCount = makeRoute(rowCount)\n```\n\n```\nmy-example/\n├── index.js\n└── app.css\n```\n",
    );
    let removed = ["tests/fixtures/git/origin/main", "projects/a.md", "index.js", "src/count.js"];
    removed.iter().for_each(|path| repo.write(path, "const rowCount = 1;\n"));
    repo.write("shop/index.js", "");
    repo.git("add --all");
    repo.git("commit -q --amend --no-edit");
    repo.git(&format!("rm -q src/routes.js {}", removed.join(" ")));
    repo.commit();
    repo.write("shop/AGENTS.md", "Customers keep their notes in `projects/`.\n");
    repo.commit();
    assert_eq!(names(&findings(&repo, "")), ["makeRoute"]);
}
