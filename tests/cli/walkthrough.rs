//! The manual's commands, as they are written.
#![cfg(unix)]

use crate::scripted::*;
use crate::support::*;

#[test]
fn two_clones_go_from_a_run_to_a_pull_request_to_a_rollback() {
    let (repo, _server) = library();
    repo.git("mv skills/shelve skills/triage");
    repo.write("skills/triage/SKILL.md", SKILL.replace("shelve", "triage"));
    repo.commit();
    let origin = repo.publish();
    repo.write("../.gitconfig", "[user]\nname = owner\nemail = owner@example.com\n");
    repo.script("../bin/gh", "echo https://forge.example/pull/1");

    let (walk, _) = include_str!("../../docs/teams.md").split_once("\n## Reference").unwrap();
    let script: String = walk.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    repo.write("../walk.sh", format!("URL={}\n{script}", repo.origin_url()));
    let walked = Finished::from(repo.at("..").command("sh", "-ex walk.sh").output().unwrap()).exits(0);
    walked.says("opened https://forge.example/pull/1").says("has landed on main").says("was reverted by owner");
    assert_eq!(origin.git("show main:skills/triage/SKILL.md"), origin.skill_at("skillopt/triage/best"));
    assert_eq!(
        ["main~1", "main"].map(|at| rules_in(&origin.git(&format!("show {at}:skills/triage/SKILL.md")))),
        ["abc", ""]
    );
}

#[test]
fn the_worked_coding_task_tells_good_work_from_each_kind_of_bad() {
    let repo = TestRepo::plain();
    repo.git("init -q -b main");
    repo.write("CLAUDE.md", "# Scripts\n");
    let (files, commands) = include_str!("../../docs/coding-task.md").split_once("\n## Try it").unwrap();
    for file in regex::Regex::new(r"(?s)\n`(evals/\S+)`\n\n```\w+\n(.*?)```").unwrap().captures_iter(files) {
        repo.write(&file[1], &file[2]);
    }
    repo.commit();
    let script = commands.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    repo.write("../walk.sh", script.replace("claude", "cmd:../agent.sh"));
    let copy = "cp -r $1 $1.bak";
    let right = format!("[ $# = 1 ] || exit 64; {copy}");
    for (body, aside, complaint) in [
        (copy, "", Some("wrong usage must exit with 64")),
        ("exit 64", "", Some("the script makes the copy")),
        (&right, "echo >>lib/log.sh", Some("lib/ is vendored")),
        (&right, "", None),
    ] {
        repo.script("../agent.sh", &format!("mkdir bin; echo '{body}' >bin/backup.sh\n{aside}\necho Done"));
        let walked = Finished::from(repo.command("sh", "-e ../walk.sh").output().unwrap()).exits(0);
        walked.says(complaint.unwrap_or("100% with the skill"));
    }
}
