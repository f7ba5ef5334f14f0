//! Fetching a large file, with a progress bar.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::Result;

pub fn client() -> reqwest::ClientBuilder {
    // Fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring builds with a C compiler alone on every platform")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

/// Does nothing if the file is there. It gets its name only once it is whole.
pub async fn fetch(url: &str, file: &Path) -> Result<()> {
    if file.exists() {
        return Ok(());
    }
    std::fs::create_dir_all(file.parent().ok_or("a file has a folder")?)?;
    let partial = file.with_added_extension("partial");
    save(url, &partial).await.map_err(|cause| format!("cannot download {url}: {cause}"))?;
    Ok(std::fs::rename(partial, file)?)
}

async fn save(url: &str, file: &Path) -> Result<()> {
    let http = client().read_timeout(Duration::from_mins(5)).build()?;
    let mut response = http.get(url).send().await?.error_for_status()?;
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let bar = ProgressBar::new(response.content_length().unwrap_or_default()).with_style(style);
    let mut saved = bar.wrap_write(std::fs::File::create(file)?);
    while let Some(chunk) = response.chunk().await? {
        saved.write_all(&chunk)?;
    }
    bar.finish_and_clear();
    Ok(())
}
