//! `schedule`, with stand-ins for the schedulers.

use crate::support::*;

const OTHERS: &str = "MAILTO=me\n0 9 * * * echo 100\\% # mine\n";

/// A repository whose path would trip any scheduler.
fn awkward() -> Sandbox {
    let sandbox = Sandbox::plain().at("it's 100% \"odd\"");
    sandbox.write("SKILL.md", SKILL);
    sandbox.git("init -q");
    sandbox.script("../../bin/systemctl", "echo \"$@\" >> ~/systemctl; test -e ~/has-systemd");
    sandbox.script("../../bin/crontab", "if [ \"$1\" = -l ]; then cat ~/crontab; else cp \"$1\" ~/crontab; fi");
    sandbox.write("../../crontab", OTHERS);
    sandbox
}

#[test]
fn a_cron_line_runs_the_night_with_its_flags_and_leaves_other_entries_alone() {
    let sandbox = awkward();
    sandbox.json("schedule --scheduler cron --hour 1");
    sandbox.json("schedule --scheduler=cron --model 'cmd:a 50%' --minute=5");
    let table = sandbox.read("../../crontab");
    let command = table.strip_prefix(OTHERS).unwrap().strip_prefix("5 3 * * * ").unwrap();
    assert!(command.lines().count() == 1 && !command.replace("\\%", "").contains('%'), "{command}");
    assert!(sandbox.at("..").command("sh", "-c").arg(command.replace("\\%", "%")).status().unwrap().success());
    assert!(sandbox.read(".git/skillopt/sleep.log").contains("nothing new"));
    sandbox.skillopt("schedule list").says("03:05 by cron").says("sleep --model 'cmd:a 50%'");
    sandbox.json("schedule remove");
    assert_eq!(sandbox.read("../../crontab"), OTHERS);

    sandbox.script("../../bin/crontab", "echo 'not allowed' >&2; exit 1");
    sandbox.skillopt("schedule --scheduler cron").fails(3, "cannot read your crontab");
}

#[test]
#[cfg(target_os = "linux")]
fn systemd_gets_a_timer_where_it_runs() {
    let sandbox = awkward();
    sandbox.write("../../has-systemd", "");
    let unit =
        format!("../../.config/systemd/user/{}", sandbox.json("schedule --auto-adopt")["name"].as_str().unwrap());
    let service = sandbox.read(&format!("{unit}.service"));
    assert!(
        ["it's 100%% \"odd\"\n", "Environment=\"PATH=", "\"sleep\" \"--auto-adopt\"\n"]
            .iter()
            .all(|it| service.contains(it)),
        "{service}"
    );
    assert!(
        sandbox.read(&format!("{unit}.timer")).contains("03:17:00")
            && sandbox.read("../../systemctl").contains("enable --now")
    );
    sandbox.json("schedule remove");
    assert!(!sandbox.folder.join(format!("{unit}.timer")).exists());
}
