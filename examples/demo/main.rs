//! Builds `git skillopt` and trains the example skill with a real model, in a scratch repository.
//!
//! `cargo run --release --example demo [-- --model M --seed N]`

mod download;
mod ollama;
mod private;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use serde_json::Value;
use tokio::process::Command;

use ollama::Ollama;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FILES: [(&str, &str); 4] = [
    ("skills/destination/SKILL.md", include_str!("../destination/SKILL.md")),
    ("skills/destination/evals/tasks.jsonl", include_str!("../destination/evals/tasks.jsonl")),
    ("skills/brief/SKILL.md", include_str!("../brief/SKILL.md")),
    ("skills/brief/evals/tasks.jsonl", include_str!("../brief/evals/tasks.jsonl")),
];

/// Train the example skill in a scratch repository
#[derive(Parser)]
struct Args {
    /// Any model that `git skillopt run` takes [default: a running Ollama's, or else a private one]
    #[arg(long, value_name = "M")]
    model: Option<String>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // Dropping the demo stops its private server.
    let result = tokio::select! {
        result = demo(Args::parse()) => result,
        () = stop_signal() => return ExitCode::from(130),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} };
    }
    let _ = tokio::signal::ctrl_c().await;
}

async fn demo(args: Args) -> Result<()> {
    let program = build().await?;
    let mut ollama = Ollama::usual()?;
    let (model, _server) = match args.model {
        Some(model) => (model, None),
        None => match ollama.smallest_model().await {
            Some(name) => (format!("ollama:{name}"), None),
            None => {
                let server = private::Server::start().await?;
                ollama = Ollama::at(&server.address)?;
                (format!("ollama:{}", private::MODEL), Some(server))
            }
        },
    };

    let repository = scratch_repository().await?;
    let flags = format!("--max-calls 200 --max-time 40m --seed {}", args.seed);
    // A city fits in 16 tokens, and a slow model need not finish its essay. One that thinks first needs room.
    let reply_limit = match model.strip_prefix("ollama:") {
        Some(name) if !ollama.can(name, "thinking").await => " --max-reply-tokens 16",
        _ => "",
    };
    let skillopt = || {
        let mut command = Command::new(&program);
        command.current_dir(&repository).env("OLLAMA_HOST", &ollama.address);
        command
    };
    eprintln!("\n$ cd {}", repository.display());
    // A capable model needs no help with the first.
    for (skill, flags) in [("destination", format!("{flags}{reply_limit}")), ("brief", flags)] {
        eprintln!("\n$ git skillopt run {skill} --model {model} {flags}");
        run(skillopt().args(["run", skill, "--model", &model]).args(flags.split(' '))).await?;
        let status: Value =
            serde_json::from_slice(&skillopt().args(["status", skill, "--json"]).output().await?.stdout)?;
        if status["skills"][0]["last_run"]["outcome"] != "no-headroom" {
            eprintln!("\n$ git skillopt diff {skill}");
            run(skillopt().args(["diff", skill])).await?;
            break;
        }
    }
    let folder = program.parent().ok_or("the program has no folder")?;
    eprintln!("\nTo look around, put {} on your PATH, and go to {}", folder.display(), repository.display());
    Ok(())
}

/// Builds the program beside this example. Naming the example too keeps Cargo's features as they are.
async fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args(["build", "--quiet", "--bins", "--example", "demo"]);
    // `cargo run` sets these, and a dependency that watches them would be built again.
    let is_ours =
        |name: &OsString| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it));
    for name in std::env::vars_os().map(|(name, _)| name).filter(is_ours) {
        cargo.env_remove(name);
    }
    run(cargo.args((!cfg!(debug_assertions)).then_some("--release"))).await?;
    let example = std::env::current_exe()?;
    let folder = example.ancestors().nth(2).ok_or("run this with `cargo run`")?;
    Ok(folder.join(format!("git-skillopt{}", std::env::consts::EXE_SUFFIX)))
}

async fn scratch_repository() -> Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix("skillopt-demo-").tempdir()?.keep();
    for (path, text) in FILES {
        std::fs::create_dir_all(folder.join(Path::new(path).parent().ok_or("a file has a folder")?))?;
        std::fs::write(folder.join(path), text)?;
    }
    let commit = "-c user.name=demo -c user.email=demo@localhost commit --quiet --no-gpg-sign --no-verify -m Start";
    for line in ["init --quiet", "add --all", commit] {
        run(Command::new("git").current_dir(&folder).args(line.split(' '))).await?;
    }
    Ok(folder)
}

async fn run(command: &mut Command) -> Result<()> {
    let program = command.as_std().get_program().display().to_string();
    let status = command.kill_on_drop(true).status().await.map_err(|cause| format!("cannot run {program}: {cause}"))?;
    status.success().then_some(()).ok_or_else(|| format!("{program} failed ({status})").into())
}
