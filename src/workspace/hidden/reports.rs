//! Where a test command leaves its reports.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::text::{MIB, read_bytes};
use crate::workspace::{Workspace, make_room};

/// In a test command, it stands for an empty folder. Every report that is written there is read.
pub const PLACEHOLDER: &str = "{reports}";
/// Runners that choose the place themselves, each by a word of its command.
const OWN_PLACES: [(&str, &str); 3] = [
    ("mvn", "**/target/*-reports/TEST-*.xml"),
    ("gradle", "**/build/test-results/**/*.xml"),
    ("nextest", "target/nextest/*/*.xml"),
];
const LARGEST_REPORT: u64 = 256 * MIB;

pub struct Reports<'a> {
    workspace: &'a Workspace,
    command: &'a str,
    pub folder: PathBuf,
}

/// Links are not followed, since the code under test may have made them.
fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).follow_root_links(false).sort_by_file_name().into_iter().flatten();
    entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path())
}

impl<'a> Reports<'a> {
    /// Removes those of any earlier run, such as the agent's own.
    pub fn cleared(workspace: &'a Workspace, command: &'a str) -> io::Result<Self> {
        let reports = Self { workspace, command, folder: workspace.checks_home.join("reports") };
        make_room(&workspace.checks_home, &reports.folder)?;
        std::fs::create_dir(&reports.folder)?;
        reports.in_the_workspace().iter().try_for_each(std::fs::remove_file).map(|()| reports)
    }

    fn in_the_workspace(&self) -> Vec<PathBuf> {
        let top = &self.workspace.folder;
        let places = OWN_PLACES.iter().filter(|(word, _)| self.command.contains(word));
        let patterns = places.flat_map(|(_, place)| glob::Pattern::new(place));
        patterns
            .flat_map(|pattern| {
                files(top).filter(move |file| file.strip_prefix(top).is_ok_and(|it| pattern.matches_path(it)))
            })
            .collect()
    }

    /// None if the command neither asks for reports nor has left any.
    pub fn read(&self) -> Option<Vec<String>> {
        let texts =
            files(&self.folder).chain(self.in_the_workspace()).flat_map(|file| read_bytes(&file, LARGEST_REPORT));
        let texts: Vec<String> = texts.map(|bytes| self.workspace.unplaced(&String::from_utf8_lossy(&bytes))).collect();
        (!texts.is_empty() || self.command.contains(PLACEHOLDER)).then_some(texts)
    }
}
