//! `schedule`, with stand-ins for the schedulers.

use crate::support::*;

const OTHERS: &str = "MAILTO=me\n0 9 * * * echo 100\\% # mine\n";

/// A repository whose path would trip any scheduler.
fn awkward() -> TestRepo {
    let repo = TestRepo::plain().at("it's 100% \"odd\"");
    repo.write("SKILL.md", SKILL);
    repo.git("init -q");
    repo.script("../../bin/systemctl", "echo \"$@\" >> ~/systemctl; test -e ~/has-systemd");
    repo.script("../../bin/crontab", "if [ \"$1\" = -l ]; then cat ~/crontab; else cp \"$1\" ~/crontab; fi");
    repo.write("../../crontab", OTHERS);
    repo
}

#[test]
fn a_cron_line_runs_the_night_with_its_flags_and_leaves_other_entries_alone() {
    let repo = awkward();
    repo.json("schedule --scheduler cron --hour 1");
    repo.json("schedule --scheduler=cron --model 'cmd:a 50%' --minute=5");
    let table = repo.read("../../crontab");
    let command = table.strip_prefix(OTHERS).unwrap().strip_prefix("5 3 * * * ").unwrap();
    assert!(command.lines().count() == 1 && !command.replace("\\%", "").contains('%'), "{command}");
    assert!(repo.at("..").command("sh", "-c").arg(command.replace("\\%", "%")).status().unwrap().success());
    assert!(repo.read(".git/skillopt/sleep.log").contains("nothing new"));
    repo.skillopt("schedule list").says("03:05 by cron").says("sleep --model 'cmd:a 50%'");
    repo.json("schedule remove");
    assert_eq!(repo.read("../../crontab"), OTHERS);

    repo.script("../../bin/crontab", "echo 'not allowed' >&2; exit 1");
    repo.skillopt("schedule --scheduler cron").fails(3, "cannot read your crontab");
}

#[test]
#[cfg(target_os = "linux")]
fn systemd_gets_a_timer_where_it_runs() {
    let repo = awkward();
    repo.write("../../has-systemd", "");
    let unit = format!("../../.config/systemd/user/{}", repo.json("schedule --auto-adopt")["name"].as_str().unwrap());
    let service = repo.read(&format!("{unit}.service"));
    assert!(
        ["it's 100%% \"odd\"\n", "Environment=\"PATH=", "\"sleep\" \"--auto-adopt\"\n"]
            .iter()
            .all(|it| service.contains(it)),
        "{service}"
    );
    assert!(
        repo.read(&format!("{unit}.timer")).contains("03:17:00")
            && repo.read("../../systemctl").contains("enable --now")
    );
    repo.json("schedule remove");
    assert!(!repo.folder.join(format!("{unit}.timer")).exists());
}
