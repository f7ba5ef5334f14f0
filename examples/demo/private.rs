//! An Ollama of the demo's own, with one small open model, all inside a cache folder.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::Command;

use crate::ollama::Ollama;
use crate::{Result, download, run};

pub const MODEL: &str = "smollm2";
const WEIGHTS: &str = "https://huggingface.co/HuggingFaceTB/SmolLM2-1.7B-Instruct";
const WEIGHT_FILES: &str =
    "config.json generation_config.json special_tokens_map.json tokenizer.json tokenizer_config.json model.safetensors";
const RELEASE: &str = "https://github.com/ollama/ollama/releases/download/v0.24.0";
const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// Stops when it is dropped.
pub struct Server {
    pub address: String,
    process: Box<dyn ChildWrapper>,
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.process.start_kill();
    }
}

impl Server {
    pub async fn start() -> Result<Self> {
        let cache = etcetera::choose_base_strategy()?.cache_dir().join("skillopt-demo");
        let (home, weights, ready) = (cache.join("ollama"), cache.join("weights"), cache.join("ready"));
        let installer = INSTALLERS.into_iter().find_map(|name| which::which(name).ok());
        eprintln!(
            "No model is named and no running Ollama has one, so this uses a private Ollama in {}",
            cache.display()
        );
        match (find_program(&home), &installer) {
            (Some(_), _) => {}
            (None, Some(_)) => eprintln!("  It will download Ollama's CPU build from conda-forge (about 100 MB)."),
            (None, None) => eprintln!("  It will download {RELEASE}/{} (up to 2 GB).", archive()),
        }
        if !ready.exists() {
            eprintln!("  It will download {WEIGHTS} (3.4 GB, Apache 2.0), and needs 12 GB of disk to convert it.");
        }

        std::fs::create_dir_all(&cache)?;
        if find_program(&home).is_none() {
            install(installer, &home).await?;
        }
        let program = find_program(&home).ok_or("the download holds no ollama program")?;
        let address = format!("http://{}", TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let ollama = || {
            let mut command = Command::new(&program);
            command.env("OLLAMA_HOST", &address).env("OLLAMA_MODELS", cache.join("models")).env("OLLAMA_NO_CLOUD", "1");
            command.envs(["HOME", "USERPROFILE"].map(|name| (name, &cache))).current_dir(&cache);
            command
        };
        let server = Self::serve(ollama(), &address, &cache.join("server.log")).await?;
        if !ready.exists() {
            for name in WEIGHT_FILES.split(' ') {
                download::fetch(&format!("{WEIGHTS}/resolve/main/{name}"), &weights.join(name)).await?;
            }
            eprintln!("Converting the model, which takes a minute or two.");
            std::fs::write(cache.join("Modelfile"), modelfile()?)?;
            let log = File::create(cache.join("convert.log"))?;
            let converted = run(ollama().args(["create", MODEL, "--quantize", "q8_0"]).stderr(log)).await;
            converted.map_err(|cause| format!("{cause}; see convert.log in {}", cache.display()))?;
            std::fs::write(&ready, "")?;
            std::fs::remove_dir_all(weights)?;
        }
        Ok(server)
    }

    async fn serve(mut ollama: Command, address: &str, log: &Path) -> Result<Self> {
        let output = File::create(log)?;
        ollama.arg("serve").stdout(output.try_clone()?).stderr(output);
        // The model runs in a child of the server, which must end with it.
        let mut group = CommandWrap::from(ollama);
        #[cfg(unix)]
        group.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        group.wrap(process_wrap::tokio::JobObject);
        let mut server = Self { address: address.to_owned(), process: group.spawn()? };
        let client = Ollama::at(address)?;
        while client.models().await.is_none() {
            if server.process.try_wait()?.is_some() {
                return Err(format!("Ollama did not start; see {}", log.display()).into());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(server)
    }
}

fn find_program(home: &Path) -> Option<PathBuf> {
    let own = ["bin", "Library/bin", ""].map(|folder| home.join(folder).join(format!("ollama{EXE_SUFFIX}")));
    own.into_iter().find(|program| program.is_file()).or_else(|| which::which("ollama").ok())
}

fn archive() -> String {
    let processor = if ARCH == "aarch64" { "arm64" } else { "amd64" };
    match OS {
        "macos" => "ollama-darwin.tgz".into(),
        "windows" => format!("ollama-windows-{processor}.zip"),
        _ => format!("ollama-linux-{processor}.tar.zst"),
    }
}

async fn install(installer: Option<PathBuf>, home: &Path) -> Result<()> {
    if let Some(installer) = installer {
        let create = "create --quiet --yes --override-channels --channel conda-forge ollama=*=cpu* --prefix";
        return run(Command::new(installer).args(create.split(' ')).arg(home)).await;
    }
    let draft = tempfile::tempdir_in(home.parent().ok_or("the cache has no folder")?)?;
    let (mut packed, unpacked) = (draft.path().join(archive()), draft.path().join("ollama"));
    download::fetch(&format!("{RELEASE}/{}", archive()), &packed).await?;
    // GNU tar would need the zstd program.
    if packed.extension().is_some_and(|extension| extension == "zst") {
        zstd::stream::copy_decode(File::open(&packed)?, File::create(packed.with_extension(""))?)?;
        packed.set_extension("");
    }
    std::fs::create_dir(&unpacked)?;
    run(Command::new("tar").arg("-xf").arg(packed).current_dir(&unpacked)).await?;
    Ok(std::fs::rename(unpacked, home)?)
}

/// The model speaks ChatML. In a container Ollama would start a thread for each of the host's cores.
fn modelfile() -> Result<String> {
    let turns =
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";
    let threads = std::thread::available_parallelism()?.get().min(8);
    let parameters = ["stop <|im_end|>".into(), "num_ctx 4096".into(), format!("num_thread {threads}")];
    Ok(format!("FROM ./weights\nTEMPLATE \"\"\"{turns}\"\"\"\nPARAMETER {}\n", parameters.join("\nPARAMETER ")))
}
