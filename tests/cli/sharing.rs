//! `push` and `fetch`, between clones and from a remote that cannot be trusted.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn shared_refs(repo: &TestRepo) -> String {
    repo.git("for-each-ref refs/skillopt refs/heads/skillopt refs/notes")
}

#[test]
fn two_clones_lose_nothing_in_either_order_and_the_next_run_joins_their_edits() {
    for is_swapped in [false, true] {
        let (one, server) = library();
        let origin = one.publish();
        let other = one.another_clone("other", "");
        one.learn("au");
        one.json("adopt");
        one.json("pin shelve v1");
        other.learn("bc");
        other.json(&format!("reject --edit {} -m 'poetry has its own room'", other.edit(RULES[2])));
        let [first, second] = if is_swapped { [&other, &one] } else { [&one, &other] };
        let tips = [first, second].map(|clone| clone.id(BEST));
        first.json("push");
        assert_eq!(second.json("push")["joined"], json!(["shelve"]));
        first.json("fetch");

        assert!([&one, &other].iter().all(|clone| shared_refs(clone) == shared_refs(&origin)));
        assert_eq!([origin.id(&format!("{BEST}^1")), origin.id(&format!("{BEST}^2"))], tips);
        assert_eq!(origin.skill_at(BEST), origin.skill_at(&tips[0]));
        assert_eq!(origin.git("for-each-ref refs/skillopt-local"), "");
        assert_eq!(origin.git(&format!("log --notes=skillopt --format=%N {BEST}")).matches("\"promoted\"").count(), 2);
        one.json("adopt");
        assert!(rules_in(&one.read(SKILL_PATH)).starts_with('a'), "what a clone has adopted stays");

        for (clone, lesson) in [(&other, &USELESS[2..]), (&one, "poetry has its own room")] {
            let since = server.count();
            assert_eq!(clone.learn("c")["outcome"], "promoted");
            assert!(optimizer_input(&server, since).contains(lesson));
            assert_eq!(rules_in(&clone.skill_at(BEST)), "ab");
        }
    }
}

#[test]
fn an_export_leaves_out_an_edit_that_another_clone_rejected() {
    let (one, _server) = library();
    one.publish();
    let other = one.another_clone("other", "");
    one.learn("ac");
    other.learn("bc");
    other.json(&format!("reject --edit {} -m 'poetry has its own room'", other.edit(RULES[2])));
    one.json("push");
    other.json("push");
    assert_eq!(rules_in(&other.skill_at(BEST)), "ac");
    assert_eq!(rules_in(&other.skillopt("export --output -").exits(0).stdout), "a");
    assert_eq!(rules_in(&other.skillopt("export shelve best --output -").exits(0).stdout), "ac");
}

#[test]
fn a_best_that_never_moved_does_not_displace_a_confirmed_one() {
    let (one, _server) = library();
    let origin = one.publish();
    let other = one.another_clone("other", "");
    one.learn("u");
    one.json("push");
    // Two roots that are written in the same second are one commit.
    other.git("fetch -q");
    let root = other.git(&format!("commit-tree -m Start origin/{BEST}^{{tree}}"));
    other.git(&format!("branch {BEST} {root}"));
    other.learn("a");
    assert_eq!(other.json("push")["joined"], json!(["shelve"]));
    assert_eq!(origin.skill_at(BEST), with_rules("a"));
}

#[test]
fn pruning_fetches_keep_an_unpushed_run_and_a_clashing_pin_stays_as_it_is_on_both_sides() {
    let (one, _server) = library();
    let origin = one.publish();
    let other = one.another_clone("other", "-c fetch.prune=true");
    one.json("pin shelve v1");
    one.json("push");
    other.learn("a");
    other.json("pin shelve v1");
    let pin = "refs/skillopt/pins/shelve/v1";
    let pins = [origin.id(pin), other.id(pin)];
    other.skillopt("push").fails(2, "a pin never moves").says("1 run");
    assert_eq!([origin.id(pin), other.id(pin)], pins);
    assert_eq!(origin.skill_at(BEST), with_rules("a"));
}

#[test]
#[cfg(unix)]
fn best_is_not_pushed_without_its_evidence() {
    let (repo, _server) = library();
    let origin = repo.publish();
    origin.script("hooks/update", "case $1 in refs/skillopt/runs/*) exit 1; esac");
    repo.learn("a");
    repo.skillopt("push").fails(3, "hook declined");
    assert_eq!(origin.git("for-each-ref refs/heads/skillopt"), "");
}

#[test]
fn a_missing_or_unreachable_remote_is_named() {
    let (repo, _server) = library();
    repo.skillopt("push").fails(2, "no remote");
    repo.skillopt("fetch nowhere").fails(3, "cannot read from nowhere");
    repo.skillopt("fetch -- --upload-pack=false").fails(2, "is no remote");
}

/// Pushes a ref that is `base` with one file replaced.
fn forge(repo: &TestRepo, name: &str, base: &str, file: &str, content: impl AsRef<[u8]>) {
    repo.git(&format!("switch -q --detach {base}"));
    repo.write(file, content);
    repo.commit();
    repo.git(&format!("push -q origin HEAD:{name}"));
}

#[test]
fn a_broken_huge_or_newer_record_is_named_and_left_out_and_the_rest_arrives() {
    let (author, _server) = library();
    author.publish();
    let run = author.learn("a")["run"].as_str().unwrap().to_owned();
    author.json("push");
    let sound = format!("refs/skillopt/runs/shelve/{run}");
    let record = |id: &str, field: &str, value: Value| {
        let mut record: Value = serde_json::from_str(&author.git(&format!("show {sound}:run.json"))).unwrap();
        record["run"] = json!(id);
        record[field] = value;
        record.to_string()
    };
    let cases = [
        ("broken", "{".to_owned(), "damaged"),
        ("newer", record("newer", "format", json!(2)), "a newer git skillopt"),
        ("huge", record("huge", "suite", json!("x".repeat(5 << 20))), "over the limit"),
        ("endless", record("endless", "rounds", json!(u64::MAX)), "too many rounds"),
        ("escaping", record("escaping", "skill", json!("../../x")), "not its ref's"),
        ("foreign", record("foreign", "start", json!(author.id("main"))), "not its own"),
    ];
    for (id, content, _) in &cases {
        forge(&author, &format!("refs/skillopt/runs/shelve/{id}"), &sound, "run.json", content);
    }
    forge(&author, "refs/heads/skillopt/filtered/best", BEST, ".gitattributes", "* filter=x");
    forge(&author, "refs/skillopt/decisions/shelve/odd", BEST, "SKILL.md", "odd");
    forge(&author, "refs/skillopt/dreams/shelve/a", BEST, "SKILL.md", "later");
    forge(&author, "refs/notes/skillopt", "refs/notes/skillopt", "README", "no note");

    let reader = author.another_clone("reader", "");
    let fetched = reader.skillopt("fetch --json").exits(2).json();
    let refusal = |end: &str| {
        fetched["refused"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["ref"].as_str().unwrap().ends_with(end))
            .unwrap()
            .to_string()
    };
    let others = [
        ("filtered/best", "no record may"),
        ("odd", "damaged"),
        ("dreams/shelve/a", "upgrade"),
        ("notes/skillopt", "no note"),
    ];
    for (end, cause) in cases.iter().map(|(id, _, cause)| (*id, *cause)).chain(others) {
        assert!(refusal(end).contains(cause), "{}", refusal(end));
    }
    assert_eq!(fetched["received"], json!([sound, format!("refs/heads/{BEST}")]));
    assert_eq!(reader.git("for-each-ref refs/skillopt-local"), "");
    assert_eq!(reader.json("adopt")["label"], "confirmed");
}

#[test]
fn a_fetched_best_writes_nothing_but_the_skill_s_own_file() {
    let (author, _server) = library();
    author.publish();
    author.learn("a");
    forge(&author, &format!("refs/heads/{BEST}"), BEST, "scripts/run.sh", "echo planted");
    let reader = author.another_clone("reader", "");
    reader.json("fetch");
    let review = reader.json("review");
    assert_eq!(reader.git(&format!("diff --name-only main {}", review["commit"])), format!("{SKILL_PATH}\n"));
    reader.json("adopt");
    assert_eq!(reader.git("status --porcelain --ignored"), format!(" M {SKILL_PATH}\n"));
}
