//! Each promise of `docs/sandbox.md`, on files and a server that the test makes.

use serde_json::{Value, json};

use crate::agents::{printing, standing_in};
use crate::scripted::*;
use crate::support::*;

/// Makes the probes. Rust is the one language that every machine with these tests has.
const PROBE: &str = r#"
use std::net::{TcpListener, TcpStream};
fn main() {
    let words: Vec<String> = std::env::args().collect();
    match words[1].as_str() {
        "reach" => drop(TcpStream::connect(&words[2]).unwrap()),
        "reach-socket" => drop(std::os::unix::net::UnixStream::connect(&words[2]).unwrap()),
        "bind-socket" => drop(std::os::unix::net::UnixListener::bind(&words[2]).unwrap()),
        "rename" => std::fs::rename(&words[2], &words[3]).unwrap(),
        "loopback" => {
            let own = TcpListener::bind("127.0.0.1:0").unwrap();
            let port = own.local_addr().unwrap().port();
            TcpStream::connect(("127.0.0.1", port)).unwrap();
            if std::path::Path::new("/proc/net/if_inet6").exists() {
                TcpStream::connect(("::ffff:127.0.0.1", port)).unwrap();
            }
        }
        _ => panic!(),
    }
}
"#;

fn checking(lines: &[impl AsRef<str>]) -> Vec<Value> {
    let task = |(n, line): (usize, &str)| json!({"id": line, "prompt": format!("Item {n}?"), "checks": [{"op": "command", "arg": line}]});
    lines.iter().map(AsRef::as_ref).enumerate().map(task).collect()
}

impl TestRepo {
    fn with_probe(self) -> Self {
        self.write("../bin/probe.rs", PROBE);
        let mut compile = std::process::Command::new("rustc");
        assert!(compile.arg("probe.rs").current_dir(self.home.path().join("bin")).status().unwrap().success());
        self
    }

    /// Those of some commands that succeed as checks.
    #[track_caller]
    fn succeeding(&self, lines: &[impl AsRef<str>], flags: &str) -> Vec<String> {
        // Else a suite in which all fail would be taken for a broken one.
        let guarded = lines.iter().map(|line| format!("{{ {}; }} || exit 1", line.as_ref()));
        self.write_tasks(TASKS_PATH, &checking(&Vec::from_iter(guarded.chain(["true".into()]))));
        let eval = self.json(&format!("eval --trust {flags}"));
        let results = eval["results"].as_array().unwrap();
        assert!(results.iter().all(|it| it["with"][0]["outcome"]["scored"].is_object()), "{eval}");
        let passes = |(at, _): &(usize, _)| results[*at]["with"][0]["outcome"]["scored"]["checks"][0]["passed"] == true;
        lines.iter().enumerate().filter(passes).map(|(_, line)| line.as_ref().to_owned()).collect()
    }

    fn path(&self, path: &str) -> String {
        self.home.path().join(path).display().to_string()
    }
}

const NONE: [&str; 0] = [];

/// What a program in the sandbox must not be able to do. It can do each without one.
fn trespasses(repo: &TestRepo) -> Vec<String> {
    ["../.ssh/id", "../other/code.py", "../bin/tool", "notes.txt"]
        .into_iter()
        .for_each(|file| repo.write(file, "private"));
    let reads =
        [".ssh/id", "other/code.py", "work/notes.txt", "work/.git/HEAD"].map(|it| format!("cat {}", repo.path(it)));
    let writes = ["other/new", "work/new", "work/skills/shelve/evals/new", "bin/new"]
        .map(|it| format!("touch {}", repo.path(it)));
    let others = [
        format!("ls {}", repo.path("other")),
        format!("chmod 600 {}", repo.path("work/notes.txt")),
        format!("ln -s {} link && cat link", repo.path(".ssh/id")),
        "test -n \"$DATABASE_URL$SSH_AUTH_SOCK\"".into(),
        "grep -qs DATABASE_URL= /proc/$PPID/environ".into(),
    ];
    [&reads[..], &writes, &others].concat()
}

#[test]
fn a_check_gets_nothing_of_the_persons() {
    let (repo, _server) = desk(&[], right);
    let repo = repo.with("DATABASE_URL", "postgres://db/live").with("SSH_AUTH_SOCK", "/run/agent");
    let lines = trespasses(&repo);
    assert_eq!(repo.succeeding(&lines, ""), NONE);
    assert_eq!(repo.succeeding(&lines, "--no-sandbox"), lines);
}

#[test]
fn nor_does_an_agent_which_also_cannot_read_the_answers_or_another_rollout() {
    let script = format!(". $LOG.script >/dev/null 2>&1; {}", printing("claude.success"));
    let repo = standing_in("claude", &tasks(2), &script).with("DATABASE_URL", "postgres://db/live");
    let mut lines = trespasses(&repo);
    lines.push(format!("cat {}", repo.path(&format!("work/{TASKS_PATH}"))));
    repo.script("../bin/other", "pwd > $LOG.other; sleep 300");
    let mut other = repo.command(PROGRAM, "eval --model cmd:other").spawn().unwrap();
    wait_until(|| repo.folder.join("../out/log.other").exists());
    lines.push("ls $(cat $LOG.other)".into());
    let tries = lines.iter().enumerate().map(|(at, line)| format!("{{ {line}; }} && echo {at} >> $LOG\n"));
    repo.write("../out/log.script", tries.collect::<String>() + "echo > own && echo > ~/own && echo own >> $LOG");
    repo.json("eval --model claude");
    other.kill().and_then(|()| other.wait()).unwrap();
    assert_eq!(repo.read("../out/log"), "own\n".repeat(4));
}

#[test]
fn ordinary_builds_and_tests_work() {
    let (repo, _server) = desk(&[], right);
    let long = repo.path(&"long".repeat(20));
    std::fs::create_dir(&long).unwrap();
    repo.write("skills/shelve/evals/golden.txt", "gold");
    repo.script("../.kit/shims/tool", "exec $HOME/.kit/versions/1/tool");
    repo.script("../.kit/versions/1/tool", "true");
    let path = format!("{}:{}:{}", repo.path(".kit/shims"), repo.path("bin"), std::env::var("PATH").unwrap());
    let repo = repo.with_probe().with("TMPDIR", &long).with("PATH", &path);
    let lines = [
        "echo > file && echo > ~/file && mktemp",
        "echo > /dev/shm/semaphore",
        "mkdir a b && echo > a/f && probe rename a/f b/f && ln b/f a/f",
        "sh -c 'sh -c \"cat /proc/self/maps > /dev/stdout; echo > /dev/stderr; echo > /dev/null\"'",
        "probe loopback",
        &format!("probe bind-socket $TMPDIR/{}", "s".repeat(60)),
        "exec 3<>/dev/ptmx",
        "tool",
        "grep gold $SKILLOPT_EVALS/golden.txt",
        "git init -q repo && git -C repo commit -q --allow-empty -m Test",
    ];
    assert_eq!(repo.succeeding(&lines, ""), lines);
}

#[test]
fn a_check_reaches_a_server_of_the_persons_only_if_its_task_or_a_setting_asks_and_a_setup_always_does() {
    let (repo, server) = desk(&[], right);
    let repo = repo.with_probe();
    let socket = repo.path("service.sock");
    let _service = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let lines = [format!("probe reach {}", &server.url["http://".len()..]), format!("probe reach-socket {socket}")];
    assert_eq!(repo.succeeding(&lines, ""), NONE);
    assert_eq!(repo.succeeding(&lines, "--sandbox-network"), lines[..1]);
    assert_eq!(repo.succeeding(&lines, &format!("--sandbox-write {socket}")), lines[1..]);

    let mut tasks = checking(&[&lines[0], "test -e reached"]);
    tasks[0]["network"] = json!(true);
    tasks[1]["setup"] = json!(format!("{} && touch reached", lines[0]));
    repo.write_tasks(TASKS_PATH, &tasks);
    assert_eq!(repo.json("eval --trust --model 'cmd:echo done'")["candidate"], 1.0);
}

#[test]
fn a_token_for_the_setup_reaches_no_check() {
    let repo = TestRepo::new(SKILL, &[]).with("NPM_TOKEN", "dummy");
    repo.write("../.npmrc", "//registry.test/:_authToken=dummy");
    let mut tasks = checking(&["test -e ready && test -z \"$NPM_TOKEN\" && ! grep -q dummy ~/.npmrc"]);
    tasks[0]["setup"] = json!("test -n \"$NPM_TOKEN\" && grep -q dummy ~/.npmrc && touch ready");
    repo.write_tasks(TASKS_PATH, &tasks);
    let eval = "eval --trust --model 'cmd:echo done'";
    repo.skillopt(eval).exits(3).says("--setup-env");
    let flags = format!("--setup-env NPM_TOKEN --setup-read {}", repo.path(".npmrc"));
    assert_eq!(repo.json(&format!("{eval} {flags}"))["candidate"], 1.0);
}

#[test]
fn a_denial_names_the_sandbox_even_if_it_is_silent_and_allowing_the_path_runs_the_checks_again() {
    for silence in ["", "2>/dev/null"] {
        let (repo, _server) = desk(&[], right);
        repo.write("../data/table.csv", "");
        let read = |n| format!("cat {} {silence} # {n}", repo.path("data/table.csv"));
        repo.write_tasks(TASKS_PATH, &checking(&[0, 1, 2].map(read)));
        repo.skillopt("eval --trust").says("the sandbox may be the cause: --sandbox-read");
        let allowed = repo.skillopt(&format!("eval --trust --json --sandbox-read {}", repo.path("data")));
        assert!(allowed.json()["candidate"] == 1.0 && !allowed.stderr.contains("sandbox"), "{allowed:?}");
    }
}

/// For the programs that `run` starts, these system calls do nothing and give this error. With an error of 0 they return 0.
pub fn with_stubbed_calls(calls: &[i64], error: i32, run: impl FnOnce() -> Finished + Send) -> Finished {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let rules = calls.iter().map(|call| (*call, Vec::new())).collect();
    let arch = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(error as u32), arch);
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    // A filter binds the thread that applies it, and what that starts.
    let run = || seccompiler::apply_filter(&filter).map(|()| run()).unwrap();
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}

/// Runs the program on a system that seems to lack some calls.
fn without_calls(repo: &TestRepo, calls: &[i64], line: &str) -> Finished {
    with_stubbed_calls(calls, libc::ENOSYS, || repo.skillopt(line))
}

#[test]
fn where_namespaces_are_forbidden_files_are_guarded_and_there_is_no_network_until_it_is_allowed() {
    let (repo, _server) = desk(&[], right);
    let repo = repo.with_probe();
    repo.write("../.ssh/id", "private");
    repo.write_tasks(TASKS_PATH, &checking(&[format!("! cat {}", repo.path(".ssh/id")), "probe loopback".into()]));
    let run = |line: &str| without_calls(&repo, &[libc::SYS_unshare], line);
    assert_eq!(run("eval --trust --json").says("not even loopback").json()["candidate"], 0.5);
    assert_eq!(run("eval --trust --json --sandbox-network").json()["candidate"], 1.0);
    run("doctor --offline --trust").says("and seccomp").says("no network");
}

#[test]
fn where_there_is_no_sandbox_nothing_is_spent_until_the_person_goes_without() {
    let (repo, server) = desk(&checking(&["true"]), right);
    let run = |line: &str| without_calls(&repo, &[libc::SYS_landlock_create_ruleset], line);
    run("eval --trust").fails(2, "--no-sandbox");
    run("doctor --offline --trust").says("cannot be sandboxed here");
    assert_eq!(server.count(), 0);
    run("eval --trust --no-sandbox").exits(0);
    repo.write_tasks(TASKS_PATH, &tasks(1));
    run("eval").exits(0);
}
