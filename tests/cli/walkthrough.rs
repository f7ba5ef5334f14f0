//! The commands of `docs/teams.md`, as they are written.
#![cfg(unix)]

use crate::scripted::*;
use crate::support::*;

#[test]
fn two_clones_go_from_a_run_to_a_pull_request_to_a_rollback() {
    let (sandbox, _server) = library();
    sandbox.git("mv skills/shelve skills/triage");
    sandbox.write("skills/triage/SKILL.md", SKILL.replace("shelve", "triage"));
    sandbox.commit();
    let origin = sandbox.publish();
    sandbox.write("../.gitconfig", "[user]\nname = owner\nemail = owner@example.com\n");
    sandbox.script("../bin/gh", "echo https://forge.example/pull/1");

    let (walk, _) = include_str!("../../docs/teams.md").split_once("\n## Reference").unwrap();
    let script: String = walk.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    sandbox.write("../walk.sh", format!("URL={}\n{script}", sandbox.origin_url()));
    let walked = Finished::from(sandbox.at("..").command("sh", "-ex walk.sh").output().unwrap()).exits(0);
    walked.says("opened https://forge.example/pull/1").says("has landed on main").says("was reverted by owner");
    assert_eq!(origin.git("show main:skills/triage/SKILL.md"), origin.skill_at("skillopt/triage/best"));
    assert_eq!(
        ["main~1", "main"].map(|at| rules_in(&origin.git(&format!("show {at}:skills/triage/SKILL.md")))),
        ["abc", ""]
    );
}
