//! A scratch home with a repository in it, where the program runs with nothing of the machine's but PATH.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::Server;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_git-skillopt");
pub const SKILL_PATH: &str = "skills/shelve/SKILL.md";
pub const TASKS_PATH: &str = "skills/shelve/evals/tasks.jsonl";
pub const BEST: &str = "skillopt/shelve/best";

#[derive(Clone)]
pub struct TestRepo {
    pub home: Arc<tempfile::TempDir>,
    pub folder: PathBuf,
    pub variables: Vec<(String, String)>,
    /// Lines that every config of this home starts with.
    pub settings: String,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// An error with its exit code, its cause and a hint.
    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) -> Self {
        self.exits(code).says(cause).says("hint: ")
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:#?}"))
    }
}

/// Waits for something that another process does.
#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    assert!((0..6000).any(|_| is_so() || (std::thread::sleep(Duration::from_millis(10)), false).1), "waited in vain");
}

impl TestRepo {
    /// A folder that is no repository.
    pub fn plain() -> Self {
        let home = Arc::new(tempfile::tempdir().unwrap());
        let folder = home.path().join("work");
        std::fs::create_dir(&folder).unwrap();
        Self { home, folder, variables: Vec::new(), settings: String::new() }
    }

    /// A repository with one committed skill, `shelve`.
    pub fn new(skill: &str, tasks: &[Value]) -> Self {
        let repo = Self::plain();
        repo.git("init -q -b main");
        repo.write(SKILL_PATH, skill);
        repo.write_tasks(TASKS_PATH, tasks);
        repo.commit();
        repo
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Makes a server the one behind `openai:` models, and one of those the default.
    pub fn using(self, server: &Server) -> Self {
        self.configure("model = \"openai:m\"\n");
        self.with("OPENAI_BASE_URL", &server.url)
    }

    /// Writes the person's own config.
    pub fn configure(&self, config: &str) {
        self.write("../.config/skillopt/config.toml", format!("{}{config}", self.settings));
    }

    /// Lets programs in the sandbox read the fixtures, and write to `$LOG`, which the test can read as `../out/log`.
    pub fn with_log(mut self) -> Self {
        self.write("../out/log", "");
        let out = self.home.path().join("out");
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
        self.settings = format!("sandbox_read = [{fixtures:?}]\nsandbox_write = [{out:?}]\nsandbox_env = ['LOG']\n");
        self.configure("");
        self.with("LOG", out.join("log").to_str().unwrap())
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn write_tasks(&self, path: &str, tasks: &[Value]) {
        self.write(path, tasks.iter().map(|task| format!("{task}\n")).collect::<String>());
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.folder.join(path)).unwrap()
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap()).current_dir(&self.folder).env_clear();
        command.envs(["SYSTEMROOT", "TEMP"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // Hooks find the program by name, and a test may put stand-ins in `bin`.
        let own = [self.home.path().join("bin"), Path::new(PROGRAM).parent().unwrap().to_owned()];
        let path = std::env::var_os("PATH").unwrap();
        command.env("PATH", std::env::join_paths(own.into_iter().chain(std::env::split_paths(&path))).unwrap());
        command.envs(["HOME", "USERPROFILE"].map(|name| (name, self.home.path()))).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("APPDATA", self.home.path().join(".config")).envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn skillopt(&self, line: &str) -> Finished {
        self.command(PROGRAM, line).output().unwrap().into()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.skillopt(&format!("{line} --json")).exits(0).json()
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        self.try_git(line).exits(0).stdout
    }

    pub fn try_git(&self, line: &str) -> Finished {
        self.command("git", &format!("-c user.name=test -c user.email=test@example.com {line}"))
            .output()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn id(&self, revision: &str) -> String {
        self.git(&format!("rev-parse {revision}")).trim().to_owned()
    }

    /// Another folder of the same home, as seen from this one.
    pub fn at(&self, folder: &str) -> Self {
        Self { folder: self.folder.join(folder), ..self.clone() }
    }

    /// Gives the repository a bare `origin` that has its `main`.
    pub fn publish(&self) -> Self {
        self.git("init -q --bare -b main ../origin.git");
        let origin = self.at("../origin.git");
        origin.git("config uploadpack.allowFilter true");
        self.git(&format!("remote add origin {}", self.origin_url()));
        self.git("push -q -u origin main");
        origin
    }

    pub fn origin_url(&self) -> String {
        shlex::try_quote(&format!("file://{}", self.home.path().join("origin.git").display())).unwrap().into()
    }

    pub fn another_clone(&self, name: &str, flags: &str) -> Self {
        self.git(&format!("clone -q {flags} {} ../{name}", self.origin_url()));
        self.at(&format!("../{name}"))
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, path: &str, body: &str) {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        #[cfg(unix)]
        std::fs::set_permissions(self.folder.join(path), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn commit(&self) {
        self.git("add --all");
        self.git("commit -q -m Save");
    }

    /// Every object that git has, as text.
    pub fn objects(&self) -> String {
        let objects = self.command("git", "cat-file --batch-all-objects --batch").output().unwrap().stdout;
        String::from_utf8_lossy(&objects).into_owned()
    }

    #[track_caller]
    pub fn skill_at(&self, revision: &str) -> String {
        self.git(&format!("show {revision}:SKILL.md"))
    }
}
