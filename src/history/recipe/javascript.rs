//! The runner behind a package's `test` script, with the builds that come before it, and without its linters and coverage.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Tree;
use crate::text::pattern;

const INSTALLS: [(&str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install"),
    ("bun.lock", "bun install"),
    ("bun.lockb", "bun install"),
    ("package-lock.json", "npm ci"),
];
/// What makes each runner write a report, and run only some files.
const FLAGS: [(&str, &str); 4] = [
    // Jest would take a path such as `app/(shop)/a.test.js` for a pattern.
    (
        "jest",
        "--ci --coverage=false --runTestsByPath --reporters=default --json --outputFile={reports}/jest.json {tests}",
    ),
    (
        "vitest",
        "--run --coverage.enabled=false --reporter=default --reporter=junit --outputFile.junit={reports}/vitest.xml {tests}",
    ),
    ("mocha", "--reporter xunit --reporter-option output={reports}/mocha.xml"),
    ("bun test", "--reporter=junit --reporter-outfile={reports}/bun.xml {tests}"),
];
/// Node takes no flag after the first file.
const NODE_FLAGS: &str = "--test --test-reporter=junit --test-reporter-destination={reports}/node.xml";
/// Programs that are not the project's own packages.
const ON_THE_PATH: [&str; 14] =
    ["npm", "npx", "pnpm", "yarn", "bun", "node", "make", "sh", "bash", "cd", "rm", "cp", "mkdir", "echo"];
/// How many scripts may call one another.
const DEEPEST: usize = 5;

static SCRIPT_CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:npm(?: -s)? run|pnpm(?: run)?|yarn(?: run)?|bun run|node --run)(?: -s)? ([\w:.-]+)(?: --)?( .*)?$")
});
/// Variables and wrappers, and then the runner with its arguments.
static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:cross-env )?(?<variables>(?:\w+=(?:"[^"]*"|'[^']*'|\S*) )*)(?:(?:npx|bunx|yarn|pnpm(?: exec)?|c8|nyc)(?: --?\S+)* )*(?<call>(?:node (?:-\S+ )*\S*/)?_?(?<runner>jest|vitest|mocha|bun test)(?:\.js)?(?: .*)?|(?:node|tsx) (?:.* )?--test(?: .*)?)$"#,
    )
});
static REPLACED_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r" (?:--(?:no-)?coverage\S*|--watch\S*|--run\b|--bail\S*|--ci\b|(?:--(?:test-)?reporters?|--test-reporter-destination|-R)[= ]\S+)",
    )
});
static STATIC_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)lint|prettier|fmt|format|type-?check|:types|--noEmit|\b(?:tsd|xo|standard|biome|knip|attw)\b")
});

pub fn suggest(tree: &Tree) -> Option<(String, String)> {
    let package: Value = serde_json::from_str(&tree.text("package.json")?).ok()?;
    let setup = INSTALLS.into_iter().find(|(lock, _)| tree.has_any(&[lock])).map_or("npm install", |(_, setup)| setup);
    let scripts = &package["scripts"];
    let script = scripts["test"].as_str().filter(|script| !script.contains("no test specified"));
    let script = script.or((setup == "bun install").then_some("bun test"))?;
    let whole = scripts["pretest"].as_str().into_iter().chain([script]).collect::<Vec<&str>>().join(" && ");
    // Yarn's later versions keep no folder of programs.
    let launcher = match setup {
        "bun install" => "bun run",
        _ if tree.has_any(&[".yarnrc.yml"]) => "yarn run",
        _ => "npx --no-install",
    };
    let test = steps(&whole, scripts, launcher, DEEPEST).map_or("npm test".into(), |steps| steps.join(" && "));
    Some((test, setup.into()))
}

fn launched(call: &str, launcher: &str) -> String {
    let program = call.split(' ').next().unwrap_or_default();
    if ON_THE_PATH.contains(&program) || program.contains(['/', '=']) {
        call.into()
    } else {
        format!("{launcher} {call}")
    }
}

/// The steps of a script, up to its first runner. None if it has no runner that is known.
fn steps(script: &str, scripts: &Value, launcher: &str, depth: usize) -> Option<Vec<String>> {
    let mut before = Vec::new();
    for step in script.split("&&").map(str::trim) {
        let called = SCRIPT_CALL.captures(step).filter(|_| depth > 0).and_then(|call| {
            let whole = format!("{}{}", scripts[&call[1]].as_str()?, call.get(2).map_or("", |it| it.as_str()));
            steps(&whole, scripts, launcher, depth - 1)
        });
        if let Some(last) = called.or_else(|| Some(vec![with_report(step, launcher)?])) {
            return Some([before, last].concat());
        }
        before.extend((!STATIC_CHECK.is_match(step)).then(|| launched(step, launcher)));
    }
    None
}

fn with_report(step: &str, launcher: &str) -> Option<String> {
    let found = RUNNER.captures(step).filter(|_| !step.contains([';', '|', '>']))?;
    let call = launched(&REPLACED_FLAG.replace_all(&found["call"], ""), launcher);
    let flags = FLAGS.into_iter().find(|(runner, _)| found.name("runner").is_some_and(|it| it.as_str() == *runner));
    let call = match flags {
        Some((_, flags)) => format!("{call} {flags}"),
        None => format!("{call} ").replacen("--test ", &format!("{NODE_FLAGS} "), 1).trim_end().to_owned(),
    };
    Some(format!("{}{call}", &found["variables"]))
}

#[test]
fn the_runner_is_found_behind_scripts_variables_and_wrappers() {
    for (scripts, start) in [
        (r#""test": "tsc && jest --coverage""#, "npx --no-install tsc && npx --no-install jest --ci --coverage=false"),
        (r#""test": "cross-env TZ=UTC npx vitest run""#, "TZ=UTC npx --no-install vitest run --run"),
        (r#""test": "pnpm lint && pnpm unit && tsd", "unit": "vitest --coverage""#, "npx --no-install vitest --run"),
        (r#""test": "nyc --all mocha -R dot test/""#, "npx --no-install mocha test/ --reporter xunit"),
        (r#""test": "node --test test/a.js""#, "node --test --test-reporter=junit"),
        (
            r#""test": "node --expose-gc node_modules/jest/bin/jest.js""#,
            "node --expose-gc node_modules/jest/bin/jest.js --ci",
        ),
        (r#""test": "npm run test""#, "npm test"),
        (r#""test": "ava""#, "npm test"),
    ] {
        let test = super::suggested_for(&[("package.json", &format!("{{\"scripts\": {{{scripts}}}}}"))]).remove(0).test;
        assert!(test.starts_with(start), "{test}");
    }
    assert!(super::suggested_for(&[("package.json", "{}"), ("bun.lock", "")])[0].test.starts_with("bun test"));
    assert_eq!(super::suggested_for(&[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)]), []);
}
