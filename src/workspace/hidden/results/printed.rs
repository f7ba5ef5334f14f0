//! The text of runners that write no report, such as unittest and Cargo, and of any command that a person gave.

use std::sync::LazyLock;

use regex::Regex;

use super::Verdict;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m){text}")).expect("a valid pattern")
}

/// Each has the groups `name` and `result`.
static LINES: LazyLock<[Regex; 9]> = LazyLock::new(|| {
    [
        // pytest, in its summary and with -v.
        r"^(?<result>PASSED|FAILED|ERROR) (?<name>\S+::[^\s\[]+(?:\[.*?\])?)(?: - .*)?$",
        r"^(?<name>\S+::.+?) (?<result>PASSED|FAILED|ERROR)(?: +\[ *\d+%\])?$",
        r"^(?<result>SUBFAIL)(?:ED)?.* (?<name>\S+::\S+)",
        // unittest's summary.
        r"^(?<result>FAIL|ERROR): (?<name>\w+ \([\w.]+\))",
        // Cargo. A doctest's name has spaces and its line's number, and is left out.
        r"^test (?<name>\S+)(?: - should panic)? \.\.\. (?<result>ok|FAILED)$",
        // nextest.
        r"^ +(?<result>PASS|LEAK|FAIL|SIG[A-Z]+|TIMEOUT) \[ *[\d.]+s\] (?:\([^)]*\) )?(?<name>\S+ \S+)$",
        r"^ *--- (?<result>PASS|FAIL): (?<name>\S+)",
        // TAP, which `node --test` prints too.
        r"^ *(?<result>ok|not ok) \d+ (?:- )?(?<name>.+?)(?: # time.*)?$",
        // Jest, Vitest, Mocha and Node.
        r"^ *(?<result>[✓✔√✕✖×✗]) (?<name>.*[^:\n])$",
    ]
    .map(pattern)
});
const PASSES: [&str; 7] = ["PASSED", "PASS", "LEAK", "ok", "✓", "✔", "√"];
const TICKS_AND_CROSSES: &str = "✓✔√✕✖×✗";
static TAP_DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^| )# *(?:skip|todo)"));
static DURATIONS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?: \(?[\d.]+ ?m?s\)?)+$"));
/// The start of a test in `unittest -v`, or the rule that follows the last.
static UNITTEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+ \([\w.]+\))(?: \.\.\. |$)|^[=-]{70}$"));

/// A runner adds the duration only of a slow test. A title that itself ends in one loses that too, so it has one name either way.
pub fn without_duration(name: &str) -> &str {
    DURATIONS.find(name).map_or(name, |found| &name[..found.start()])
}

fn verdict(name: &str, has_passed: bool) -> Verdict {
    Verdict { name: name.replace("\\#", "#"), failure: (!has_passed).then(String::new) }
}

pub fn verdicts(printed: &str) -> Vec<Verdict> {
    let lines = LINES.iter().flat_map(|pattern| pattern.captures_iter(printed));
    let lines = lines.filter(|found| !TAP_DIRECTIVE.is_match(&found["name"])).map(|found| {
        let name = if TICKS_AND_CROSSES.contains(&found["result"]) {
            without_duration(&found["name"])
        } else {
            &found["name"]
        };
        verdict(name, PASSES.contains(&&found["result"]))
    });
    lines.chain(unittest(printed)).collect()
}

/// A test's docstring, and whatever it logs, stand between its name and its verdict. What the next class logs
/// while it is set up comes after.
fn unittest(printed: &str) -> Vec<Verdict> {
    let starts: Vec<_> = UNITTEST.captures_iter(printed).collect();
    let ends = starts.iter().skip(1).map(|next| next.get_match().start()).chain([printed.len()]);
    let test = |(start, end): (&regex::Captures, usize)| {
        let said = printed[start.get_match().end()..end].trim_end();
        let ending = |text: &str| ["ok", "FAIL", "ERROR"].into_iter().find(|word| text.ends_with(word));
        let alone = |line: &str| ending(line).filter(|word| line.rsplit("... ").next() == Some(word));
        let word = said.lines().rev().find_map(alone).or(ending(said))?;
        Some(verdict(start.get(1)?.as_str(), word == "ok"))
    };
    starts.iter().zip(ends).filter_map(test).collect()
}

pub fn is_a_pass(line: &str) -> bool {
    verdicts(line).iter().any(|it| it.failure.is_none())
}

#[test]
fn each_runner_s_passes_and_failures_are_named() {
    for (printed, passed, failed) in [
        ("PASSED t.py::A::a[1 - 2]\nFAILED t.py::b[3 - 1] - assert [1] - 2", "t.py::A::a[1 - 2]", "t.py::b[3 - 1]"),
        ("t.py::a \u{1b}[32mPASSED\u{1b}[0m   [ 50%]\r\nt.py::b FAILED [100%]", "t.py::a", "t.py::b"),
        (
            "s (t.A) ... skipped 'no'\na (t.A)\nIts docstring ... WARNING: empty\nok\nb (t.A) ... FAIL",
            "a (t.A)",
            "b (t.A)",
        ),
        ("a (t.A) ... ok\nWARNING: the cart is empty\nb (t.B) ... FAIL\nclosed the book", "a (t.A)", "b (t.B)"),
        ("test a::b ... ok\ntest c - should panic ... FAILED\ntest src/lib.rs - f (line 3) ... ok", "a::b", "c"),
        ("    PASS [   0.004s] (1/2) cart a::b\n    FAIL [   0.010s] cart c", "cart a::b", "cart c"),
        ("--- FAIL: TestB (0.00s)\n    --- PASS: TestB/one (0.00s)\nok  \tpkg\t0.1s", "TestB/one", "TestB"),
        ("ok 1 - adds #1\nnot ok 2 - issue \\#12\nok 3 - later # SKIP\nnot ok 4 - x # TODO", "adds #1", "issue #12"),
        ("  ✓ ends in 9 ms (3 ms)\n  ✓ ends in 9 ms\n✖ takes away (0.4ms)\n✖ failing tests:", "ends in", "takes away"),
    ] {
        let results = super::Results::of_text(printed, false);
        assert_eq!([results.passed, results.failed], [passed, failed].map(|name| [name.to_owned()].into()));
    }
}
