//! The folders in which package managers keep what they have fetched.
//!
//! The person's own are only ever read. A setup fetches into stores of its own, which checks and agents then read.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::toolchains::own;
use crate::folders::link;

pub struct Store {
    /// From a home.
    pub place: &'static str,
    /// Variables that move it, each with the part of `place` that it stands for. The first keeps builds' paths the same.
    moved_by: &'static [(&'static str, &'static str)],
    /// The file that shows a project to have use for it, and the folders in it that hold nothing but downloads.
    downloads: (&'static str, &'static [&'static str]),
}

const fn plain(place: &'static str) -> Store {
    Store { place, moved_by: &[], downloads: ("", &[]) }
}

const CARGO: &[(&str, &str)] = &[("CARGO_HOME", ".cargo")];

pub const STORES: [Store; 11] = [
    Store { place: ".cargo/registry", moved_by: CARGO, downloads: ("Cargo.toml", &["cache", "index"]) },
    Store { moved_by: CARGO, ..plain(".cargo/git") },
    Store {
        place: "go/pkg/mod",
        moved_by: &[("GOMODCACHE", "go/pkg/mod"), ("GOPATH", "go")],
        downloads: ("go.mod", &["cache/download"]),
    },
    Store { downloads: ("pom.xml", &[""]), ..plain(".m2/repository") },
    plain(".nuget/packages"),
    plain(".yarn/berry/cache"),
    plain(".cache/node/corepack"),
    plain(".cache/ms-playwright"),
    plain("Library/Caches/ms-playwright"),
    plain(".cache/puppeteer"),
    plain(".cache/Cypress"),
];

impl Store {
    /// The person's.
    pub fn own(&self) -> PathBuf {
        let moved = self.moved_by.iter().find_map(|(variable, part)| {
            let folder = std::env::split_paths(&std::env::var_os(variable)?).next().filter(|it| it.is_absolute())?;
            Some(folder.join(Path::new(self.place).strip_prefix(part).ok()?))
        });
        moved.unwrap_or_else(|| own(self.place))
    }

    /// The variable that makes its tool use the store in some home. Builds are keyed by their dependencies' paths.
    pub fn variable(&self, home: &Path) -> Option<(&'static str, PathBuf)> {
        self.moved_by.first().map(|(variable, part)| (*variable, home.join(part)))
    }

    /// Links the person's downloads into a setup's store, so that it fetches only what they lack.
    pub fn seed(&self, workspace: &Path, home: &Path) -> io::Result<()> {
        let (manifest, folders) = self.downloads;
        let own = self.own();
        let is_download = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            // The tools rewrite their lists and locks.
            !["list", "lock", ".repositories", ".properties", ".lastUpdated"].iter().any(|end| name.ends_with(end))
                && !name.starts_with("maven-metadata")
        };
        let is_used = WalkDir::new(workspace).max_depth(2).into_iter().flatten().any(|it| it.file_name() == manifest);
        for entry in folders.iter().filter(|_| is_used).flat_map(|folder| WalkDir::new(own.join(folder))).flatten() {
            let copy = home.join(self.place).join(entry.path().strip_prefix(&own).unwrap_or(entry.path()));
            if entry.file_type().is_dir() {
                std::fs::create_dir_all(copy)?;
            } else if is_download(entry.path()) {
                link(entry.path(), &copy)?;
            }
        }
        Ok(())
    }

    /// Whether a setup has put anything into the store in its home.
    pub fn is_filled(&self, home: &Path) -> bool {
        WalkDir::new(home.join(self.place))
            .follow_root_links(false)
            .into_iter()
            .flatten()
            .any(|it| it.file_type().is_file())
    }
}
