//! A program's own home, furnished so that the person's toolchains work in it. It has nothing else of theirs.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Place;
use super::packages::STORES;
use super::toolchains::{TOOLCHAINS, own};
use crate::folders::{copy, entries, link};
use crate::private_files::remove_folder;
use crate::redact::holds_secret;
use crate::text::quoted;

/// Settings that say where packages come from. Only those lines are copied, since the files hold tokens too.
const REGISTRY_SETTINGS: [&str; 6] =
    [".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/go/env", ".cargo/config.toml"];
static ABOUT_A_REGISTRY: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"registry|(extra-)?index([-_]url)?|url|name|default|replace-with|trusted-host|strict-ssl|GO(PROXY|PRIVATE|SUMDB|NOSUMDB|FLAGS)";
    Regex::new(&format!(r"^\s*(\[[^=]*\]\s*$|(@[\w.-]+:)?({names})\s*=[^\[{{]*(\[.*\]\s*)?$)"))
        .expect("a valid pattern")
});
/// What is not kept of a setup's home: caches that only speed up an install, and files that it may have put a token in.
const DISCARDED: &str = ".npm .cache/pip .cache/uv .cache/yarn .cache/pnpm .local/share/pnpm/store .bun/install/cache \
    Library/Caches/pip Library/Caches/Yarn .npmrc .netrc .pypirc .git-credentials .gitconfig .ssh .cargo/credentials.toml .m2/settings.xml";
const GIT_SETTINGS: &str = "[user]\n\tname = git skillopt\n\temail = skillopt@localhost\n";

/// Fills the home of an agent or of a task's checks, around what is there. `allowed` are the paths that settings add, and `path` is its `PATH`.
pub fn furnish(home: &Path, setup_home: Option<&Path>, allowed: &[&Path], path: &str) -> io::Result<()> {
    if let Some(setup_home) = setup_home {
        inherit(setup_home, Path::new(""), home)?;
    }
    STORES.iter().try_for_each(|store| offer(home, Path::new(store.place), |at| link_to(&store.own(), at)))?;
    furnish_with_tools(home, allowed, path)
}

/// Fills the empty home of a setup, whose package stores it can write to.
pub fn furnish_for_setup(home: &Path, workspace: &Path, allowed: &[&Path], path: &str) -> io::Result<()> {
    STORES.iter().try_for_each(|store| store.seed(workspace, home))?;
    furnish_with_tools(home, allowed, path)
}

fn furnish_with_tools(home: &Path, allowed: &[&Path], path: &str) -> io::Result<()> {
    let own_home = std::env::home_dir().unwrap_or_default();
    let allowed = allowed.iter().filter_map(|path| Some((path.strip_prefix(&own_home).ok()?, *path)));
    for (place, target) in
        allowed.chain(TOOLCHAINS.in_the_home.iter().map(|(place, own)| (place.as_path(), own.as_path())))
    {
        offer(home, place, |at| link_to(target, at))?;
    }
    for place in REGISTRY_SETTINGS {
        let Ok(text) = std::fs::read_to_string(own(place)) else { continue };
        let lines = text.lines().filter(|line| ABOUT_A_REGISTRY.is_match(line) && !holds_secret(line));
        offer(home, Path::new(place), |at| write(at, &lines.map(|line| format!("{line}\n")).collect::<String>()))?;
    }
    let versions =
        std::fs::read_to_string(own(".config/mise/config.toml")).ok().and_then(|text| text.parse::<toml::Table>().ok());
    if let Some(mut versions) = versions {
        versions.retain(|table, _| table == "tools");
        offer(home, Path::new(".config/mise/config.toml"), |at| write(at, &versions.to_string()))?;
    }
    // A login shell takes its PATH from the system, and agents start one for each command.
    let profile = format!("export PATH={}\n", quoted(path));
    [(".profile", profile.as_str()), (".zprofile", &profile), (".gitconfig", GIT_SETTINGS)]
        .into_iter()
        .try_for_each(|(place, text)| offer(home, Path::new(place), |at| write(at, text)))
}

/// Makes something at a place in a home, unless the place is taken or lies behind a link, which may lead anywhere.
fn offer(home: &Path, place: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let at = home.join(place);
    if at.symlink_metadata().is_ok() || is_behind_a_link(home, &at) { Ok(()) } else { make(&at) }
}

fn is_behind_a_link(home: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).take_while(|folder| *folder != home).any(Path::is_symlink)
}

fn link_to(target: &Path, at: &Path) -> io::Result<()> {
    if target.exists() {
        at.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| link(target, at))
    } else {
        Ok(())
    }
}

fn write(file: &Path, text: &str) -> io::Result<()> {
    file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, text))
}

/// Copies what a setup left in its home, such as a compiler's cache. Its package stores are large, and are linked.
fn inherit(setup_home: &Path, place: &Path, home: &Path) -> io::Result<()> {
    let from = setup_home.join(place);
    let stores = || STORES.iter().map(|store| Path::new(store.place));
    if stores().any(|store| store == place) {
        offer(home, place, |at| link_to(&from, at))
    } else if stores().any(|store| store.starts_with(place)) && !from.is_symlink() {
        entries(&from)
            .try_for_each(|entry| inherit(setup_home, &place.join(entry.file_name().unwrap_or_default()), home))
    } else {
        offer(home, place, |_| copy(setup_home, place, home, |target| target).map(drop))
    }
}

/// Takes out of a setup's home what checks and agents have no use for, or must not see.
pub fn tidy_after_setup(home: &Path, allowed: &[&Path]) -> io::Result<()> {
    let own_home = std::env::home_dir().unwrap_or_default();
    let lent = allowed
        .iter()
        .filter_map(|path| path.strip_prefix(&own_home).ok())
        .filter(|place| home.join(place).is_symlink());
    let unused = STORES.iter().filter(|store| !store.is_filled(home)).map(|store| store.place);
    let places = lent.chain(DISCARDED.split_whitespace().chain(unused).map(Path::new));
    for path in places.map(|place| home.join(place)).filter(|path| !is_behind_a_link(home, path)) {
        match path.symlink_metadata() {
            Ok(facts) if facts.is_dir() => remove_folder(&path)?,
            Ok(_) => std::fs::remove_file(path)?,
            Err(_) => {}
        }
    }
    Ok(())
}

/// The variables that lead a program to its own folders.
pub fn variables(place: Place) -> BTreeMap<String, String> {
    let fetched = place.setup_home.iter().flat_map(|home| {
        STORES.iter().filter(|store| home.join(store.place).is_dir()).filter_map(|store| store.variable(home))
    });
    let own = [("HOME", place.home), ("TMPDIR", place.temporary), ("TMP", place.temporary), ("TEMP", place.temporary)];
    let paths = own.into_iter().map(|(name, path)| (name, PathBuf::from(path))).chain(fetched);
    // Java asks the system for both folders, and zsh keeps its here-documents in /tmp.
    let java = format!("-Duser.home=\"{}\" -Djava.io.tmpdir=\"{}\"", place.home.display(), place.temporary.display());
    let others = [("JAVA_TOOL_OPTIONS", java), ("TMPPREFIX", format!("{}/zsh", place.temporary.display()))];
    paths
        .map(|(name, path)| (name, path.display().to_string()))
        .chain(others)
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

#[test]
fn only_lines_about_a_registry_are_copied() {
    let kept =
        ["registry=https://r.test", "@corp:registry=https://r.test", "[source.mirror]", "extra-index-url = [\"a\"]"];
    let left = ["//r.test/:_authToken=abc", "token = \"abc\"", "target-dir = \"/t\"", "extra-index-url = [", "a note"];
    assert!(
        kept.iter().all(|line| ABOUT_A_REGISTRY.is_match(line))
            && !left.iter().any(|line| ABOUT_A_REGISTRY.is_match(line))
    );
}
