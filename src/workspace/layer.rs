//! What a `setup` command left behind, kept so that other workspaces can start with it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::folders::{copy, entries, keep_time};
use crate::git::PNPM_STORE;
use crate::private_files::remove_folder;
use crate::text::MIB;

const MANIFEST: &str = "layer.json";
const FILES: &str = "files";
const HOME: &str = "home";
/// All layers of all clones together. Those used longest ago go first.
const MOST_BYTES: u64 = 8 * 1024 * MIB;
/// One that was used so lately may be being copied, or a rollout may be reading its packages.
const IN_USE: Duration = Duration::from_hours(1);
/// A folder with no manifest was being written by a process that was killed.
const ABANDONED: Duration = Duration::from_hours(6);
/// Larger files are not searched for the workspace's path.
const LARGEST_SCRIPT: u64 = MIB;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Layer {
    #[serde(skip)]
    folder: PathBuf,
    /// Its topmost files and folders.
    pub paths: Vec<String>,
    /// Where it was made, and the text files that name that place, as a virtual environment's scripts do.
    made_in: String,
    placed: Vec<PathBuf>,
    bytes: u64,
}

impl Layer {
    pub fn open(folder: &Path) -> Option<Self> {
        let manifest = File::options().read(true).write(true).open(folder.join(MANIFEST)).ok()?;
        manifest.set_modified(SystemTime::now()).ok()?;
        Some(Self { folder: folder.to_owned(), ..serde_json::from_reader(io::BufReader::new(manifest)).ok()? })
    }

    /// The home in which the setup of the layer in a folder runs. Builds hold the paths of what it fetches, so it never moves.
    pub fn home_in(folder: &Path) -> PathBuf {
        folder.join(HOME)
    }

    pub fn home(&self) -> PathBuf {
        Self::home_in(&self.folder)
    }

    /// Keeps some paths of a workspace in a folder. The manifest comes last, and shows that the layer is whole.
    pub fn save(workspace: &Path, paths: Vec<String>, folder: &Path) -> io::Result<Self> {
        let mut layer =
            Self { folder: folder.to_owned(), made_in: workspace.to_string_lossy().into(), ..Self::default() };
        for path in &paths {
            // It is a second copy of `node_modules`.
            if path == PNPM_STORE {
                remove_folder(&workspace.join(path)).and_then(|()| fs::create_dir(workspace.join(path)))?;
            }
            for (file, size) in copy(workspace, path, &folder.join(FILES), |target| target)? {
                let text = (size <= LARGEST_SCRIPT).then(|| fs::read_to_string(workspace.join(&file)).ok()).flatten();
                layer.placed.extend(text.is_some_and(|text| text.contains(&layer.made_in)).then_some(file));
                layer.bytes += size;
            }
        }
        layer.paths = paths;
        let fetched = walkdir::WalkDir::new(layer.home()).into_iter().flatten().filter_map(|it| it.metadata().ok());
        layer.bytes += fetched.filter(|facts| facts.is_file()).map(|facts| facts.len()).sum::<u64>();
        make_room(folder.parent().unwrap_or(folder), MOST_BYTES.saturating_sub(layer.bytes))?;
        crate::text::write_text(&folder.join(MANIFEST), &crate::text::json(&layer)).map_err(io::Error::other)?;
        Ok(layer)
    }

    pub fn copy_to(&self, workspace: &Path) -> io::Result<()> {
        let moved =
            |target: PathBuf| target.strip_prefix(&self.made_in).map_or(target.clone(), |rest| workspace.join(rest));
        for path in &self.paths {
            copy(&self.folder.join(FILES), path, workspace, moved)?;
        }
        for file in self.placed.iter().map(|file| workspace.join(file)) {
            let text = fs::read_to_string(&file)?;
            let facts = file.metadata()?;
            fs::remove_file(&file)?;
            fs::write(&file, text.replace(&self.made_in, &workspace.to_string_lossy()))?;
            keep_time(&file, &facts)?;
            fs::set_permissions(&file, facts.permissions())?;
            remove_bytecode(&file)?;
        }
        Ok(())
    }
}

/// Python would go on using it, with the old path, since its source has kept its size and its time.
fn remove_bytecode(source: &Path) -> io::Result<()> {
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let Some(stem) = name.strip_suffix("py").filter(|it| it.ends_with('.')) else { return Ok(()) };
    let is_its = |file: &PathBuf| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(stem));
    let cache = source.with_file_name("__pycache__");
    entries(&cache).filter(|file| is_its(file) && !cache.is_symlink()).try_for_each(fs::remove_file)
}

/// Removes layers until the rest take no more than `most` bytes.
fn make_room(layers_folder: &Path, most: u64) -> io::Result<()> {
    let mut layers = Vec::new();
    for folder in entries(layers_folder).filter(|entry| entry.is_dir()) {
        let idle = |path: &Path| Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default());
        let layer = fs::read(folder.join(MANIFEST)).ok().and_then(|text| serde_json::from_slice::<Layer>(&text).ok());
        match layer.zip(idle(&folder.join(MANIFEST))) {
            Some((layer, idle)) => layers.push((idle, layer.bytes, folder)),
            None if idle(&folder) > Some(ABANDONED) => remove_folder(&folder)?,
            None => {}
        }
    }
    layers.sort();
    let mut total = 0;
    for (idle, bytes, folder) in layers {
        total += bytes;
        if total > most && idle > IN_USE {
            remove_folder(&folder)?;
        }
    }
    Ok(())
}

#[test]
fn a_layer_follows_its_workspace_and_the_idlest_makes_room() {
    let [made, layers_folder, next] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    fs::create_dir(made.path().join("env")).unwrap();
    fs::write(made.path().join("env/run"), format!("#!{}/env/python", made.path().display())).unwrap();
    for (name, hours) in [("old", 3), ("new", 2)] {
        let layer = Layer::save(made.path(), vec!["env".into()], &layers_folder.path().join(name)).unwrap();
        let manifest = File::options().write(true).open(layer.folder.join(MANIFEST)).unwrap();
        manifest.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
    }
    make_room(layers_folder.path(), made.path().join("env/run").metadata().unwrap().len()).unwrap();
    assert!(Layer::open(&layers_folder.path().join("old")).is_none());
    Layer::open(&layers_folder.path().join("new")).unwrap().copy_to(next.path()).unwrap();
    assert_eq!(
        fs::read_to_string(next.path().join("env/run")).unwrap(),
        format!("#!{}/env/python", next.path().display())
    );
}

#[test]
fn a_layer_keeps_pnpms_packages_once() {
    let [made, layers_folder, next] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let paths = [PNPM_STORE, "node_modules"];
    paths.iter().for_each(|path| fs::create_dir_all(made.path().join(path).join("package")).unwrap());
    let layer = Layer::save(made.path(), paths.map(String::from).into(), &layers_folder.path().join("one")).unwrap();
    layer.copy_to(next.path()).unwrap();
    assert_eq!(paths.map(|path| fs::read_dir(next.path().join(path)).unwrap().count()), [0, 1]);
}
