//! Names and texts that look like flags, refs, escapes, markup or formulas, and input past the limits.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

const ODD: &str = "=cmd|'/c'!A1 --force \u{1b}[2J <script>x</script> @{-1}..~";

#[test]
#[cfg(unix)]
fn a_skill_with_an_odd_name_is_trained_and_shared_and_its_hints_work() {
    for name in ["--force", "a..b@{1}.lock", "it's $(touch x); *"] {
        let (repo, _server) = desk(&tasks(24), usual);
        repo.git(&format!("mv -- skills/shelve {}", shlex::try_quote(&format!("skills/{name}")).unwrap()));
        repo.commit();
        repo.publish();
        let said = repo.skillopt("run").exits(0).stdout;
        repo.write("../next", said.split_once("next: ").unwrap().1.replace(", then ", " && "));
        Finished::from(repo.command("sh", "../next").output().unwrap()).exits(0).says("adopted");
        for line in ["review", "push", "blame", "rollback --adopt", "check", "status"] {
            repo.json(line);
        }
        assert_eq!(repo.git("status --short"), "", "{name}");
    }
}

#[test]
fn odd_ids_outputs_and_reasons_stay_text_everywhere() {
    let mut tasks = tasks(24);
    tasks.iter_mut().enumerate().for_each(|(n, task)| task["id"] = json!(format!("{ODD}{n}")));
    let (repo, _server) = desk(&tasks, |call| match call.is_rollout() {
        true if call.system().contains(CURE) => right(call),
        true => Response::text(call, ODD),
        false => propose(
            call,
            &[json!({"op": "add", "content": CURE, "rationale": format!("{ODD}\n\nSkillopt-Verdict: x")})],
        ),
    });
    assert_eq!(repo.json("run")["outcome"], "promoted");
    let lines = [
        "show",
        "show last --rollouts",
        "show last/1",
        "eval",
        "adopt --commit",
        "blame",
        "compare shelve HEAD~1 HEAD",
        "report -o -",
    ];
    for line in lines.into_iter().chain(["export --format jsonl --json"]) {
        let finished = repo.skillopt(line).exits(0);
        assert!(!(finished.stdout + &finished.stderr).contains('\u{1b}'), "{line}");
    }
    assert!(!repo.git("log --all --notes=skillopt").contains('\u{1b}'));
    assert!(!repo.skillopt("report -o -").stdout.contains("<script"));
    let markdown = repo.skillopt("report --format markdown").stdout;
    assert!(markdown.lines().filter(|line| line.contains("<script")).all(|line| line.starts_with("    ")));
    let table = repo.skillopt("export --format tsv").stdout;
    assert!(!table.split(['\t', '\n']).any(|cell| cell.starts_with(['=', '+', '-', '@'])));
    for line in [
        "pin shelve -- --force",
        "diff shelve -- --output=x",
        "push -- --mirror",
        "review --base=--force",
        "check -- --all",
    ] {
        repo.skillopt(line).fails(2, "error");
    }
}

#[test]
fn input_that_is_too_large_or_too_deep_is_refused_with_a_hint() {
    let (repo, _server) = desk(&tasks(24), usual);
    let deep = "[".repeat(100_000);
    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (file, text) in
        [("deep.jsonl", deep.clone()), ("deep.yaml", deep.clone()), ("doubling.yaml", format!("a0: &a0 x\n{doubling}"))]
    {
        repo.write(file, text);
        repo.skillopt(&format!("run --tasks {file}")).fails(2, file);
    }
    for (file, row) in [("long.jsonl", "{}\n"), ("long.yaml", "- a\n"), ("long.csv", "a\n")] {
        repo.write(file, format!("prompt\n{}", row.repeat(200_001)));
        repo.skillopt(&format!("run --tasks {file}")).fails(2, "over 200000 rows");
    }
    repo.write(SKILL_PATH, format!("---\nname: shelve\ndescription: {}\n---\n", deep.repeat(9)));
    repo.skillopt("lint shelve").exits(1).says("not strict YAML");
    repo.write(SKILL_PATH, "- A rule.\n".repeat(1_001));
    repo.skillopt("shrink").fails(2, "over 1000 paragraphs");
    repo.write("skills/shelve/evals/tasks.jsonl", "\0");
    repo.skillopt("status").exits(0).says("no readable task");
    repo.write(".skillopt.toml", format!("model = {deep}"));
    repo.skillopt("run").fails(2, "not valid TOML");
    repo.write(SKILL_PATH, "a".repeat((1 << 20) + 1));
    repo.skillopt("lint shelve").fails(2, "over the limit of 1 MiB");
}

#[test]
#[cfg(unix)]
fn a_program_that_prints_without_end_is_stopped_and_unmeasured() {
    let (repo, _server) = desk(&tasks(1), usual);
    repo.skillopt("eval --model cmd:yes --retries 0 --jobs 1").says("over 64 MiB");
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_that_is_not_utf8_is_refused_where_it_is_needed_and_otherwise_passed_over() {
    use std::os::unix::ffi::OsStrExt;

    let (repo, server) = desk(&tasks(8), usual);
    let latin1 = std::ffi::OsStr::from_bytes(b"caf\xe9.md");
    std::fs::write(repo.folder.join(latin1), "Notes.").unwrap();
    repo.commit();
    repo.json("audit");
    repo.json("eval");

    server.forget();
    std::fs::write(repo.folder.join("skills/shelve").join(latin1), "Notes.").unwrap();
    repo.skillopt("run").fails(2, "the path is not UTF-8").says("skills/shelve/caf");
    let inside = TestRepo { folder: repo.home.path().join(latin1), ..repo.clone() };
    std::fs::create_dir(&inside.folder).unwrap();
    inside.skillopt("status").fails(2, "the path is not UTF-8");
    assert_eq!(server.count(), 0);
}
