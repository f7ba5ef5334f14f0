//! From what a person typed to the one file that will be trained.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::block::blocks;
use super::{Document, INSTRUCTION_FILES, MOST_BLOCKS, REPOSITORY_FOLDERS, SKILL_FILE, Shape, Violation, bundle, lint};
use crate::error::{AtPath, Error, Result};
use crate::text::{MIB, digest, nearest, not_utf8, read_bytes};

/// A skill at the top of a repository owns only these, and not the whole project.
pub const TOP_SKILL_FOLDERS: [&str; 4] = ["references", "scripts", "assets", "evals"];
const MOST_REDIRECTS: usize = 5;
const MOST_CHOICES: usize = 20;

/// Where to look for skills.
pub struct Surroundings {
    pub cwd: PathBuf,
    /// The top of the repository, or `cwd` outside one.
    pub root: PathBuf,
    pub home: Option<PathBuf>,
    /// Where agents look for the person's own skills, in the order of lookup.
    pub own_folders: Vec<PathBuf>,
    /// Every file that steers an agent and that git knows of, wherever it lies.
    pub listed: Listed,
}

type Listed = LazyCell<Vec<PathBuf>, Box<dyn FnOnce() -> Vec<PathBuf>>>;

#[derive(Clone, Debug)]
pub struct Skill {
    /// The file itself, with links and imports followed.
    pub file: PathBuf,
    pub document: Document,
    /// What a person should know about how it was found.
    pub warnings: Vec<String>,
    /// The repository's own file that leads to it, if it lies outside.
    pub link: Option<PathBuf>,
}

impl Surroundings {
    /// With only the usual places of a folder to look in.
    pub fn at(root: &Path) -> Self {
        Self {
            cwd: root.to_owned(),
            root: root.to_owned(),
            home: None,
            own_folders: Vec::new(),
            listed: LazyCell::new(Box::new(Vec::new)),
        }
    }

    /// `is_link` tells a link that git checked out as a plain file.
    pub fn find(&self, typed: Option<&str>, is_link: impl Fn(&Path) -> bool) -> Result<Skill> {
        let mut warnings = Vec::new();
        let with_blocks = typed.filter(|typed| !self.has(typed)).and_then(|typed| typed.rsplit_once('#'));
        let named = match with_blocks.map(|(file, _)| file).or(typed) {
            Some(typed) => self.resolve(typed, &mut warnings)?,
            None => self.only_skill()?,
        };
        let mut file = named.clone();
        for _ in 0..MOST_REDIRECTS {
            file = dunce::canonicalize(&file).reading(&file)?;
            let text = String::from_utf8(read_bytes(&file, MIB)?).ok();
            let text = text.filter(|text| bundle::is_text(text)).ok_or_else(|| not_utf8(&file))?;
            match redirect(&file, &text, &is_link) {
                Some(target) => file = target,
                None => {
                    if file.file_name() != named.file_name() {
                        let from = self.shown(&named);
                        let to = self.shown(&file);
                        warnings.push(format!("{from} points to {to}, so that is the file in use"));
                    }
                    let is_inside =
                        named.starts_with(&self.root) && !named.components().any(|it| it.as_os_str() == "..");
                    let link = (is_inside && !file.starts_with(&self.root)).then(|| named.clone());
                    warnings.extend(link.iter().map(|it| {
                        format!(
                            "{} is a link out of the repository, so its results are kept with the real file",
                            self.shown(it)
                        )
                    }));
                    let pointed = text.trim().strip_prefix('@').map(|name| file.with_file_name(name));
                    warnings.extend(pointed.as_deref().and_then(super::layout::in_other_case).map(|real| {
                        format!("{} points to {}, but the file is spelt {real}", self.shown(&file), &text.trim()[1..])
                    }));
                    let shape = shape(&text, &self.shown(&file), with_blocks.map(|(_, names)| names))?;
                    return Ok(Skill { file, document: Document::shaped(text, &shape.into()), warnings, link });
                }
            }
        }
        Err(Error::usage("its links or imports go round in a circle")
            .at(self.shown(&named))
            .hint("name the file that holds the text"))
    }

    pub fn has(&self, typed: &str) -> bool {
        self.resolve(typed, &mut Vec::new()).is_ok()
    }

    /// The skill folder that the repository uses already, or else the first of the usual ones.
    pub fn home_for_new_skills(&self) -> PathBuf {
        let folders = REPOSITORY_FOLDERS.map(|folder| self.root.join(folder));
        folders.iter().find(|folder| folder.is_dir()).unwrap_or(&folders[0]).clone()
    }

    fn resolve(&self, typed: &str, warnings: &mut Vec<String>) -> Result<PathBuf> {
        let path = self.cwd.join(typed);
        let is_name = !typed.contains(['/', '\\']) && !matches!(typed, "" | "." | "..");
        let mut named = if is_name { self.named(typed) } else { Vec::new() }.into_iter();
        if is_name && named.len() == 0 && !path.is_file() {
            match &self.nested(typed)[..] {
                [] => {}
                [only] => return Ok(only.clone()),
                twins => {
                    let paths: Vec<String> = twins.iter().map(|file| self.shown(file)).collect();
                    return Err(Error::usage(format!("several skills are called \"{typed}\""))
                        .hint(format!("name one of: {}", paths.join(", "))));
                }
            }
        }
        if let Some(first) = named.next() {
            let used = self.shown(&first);
            let name = typed;
            let twin = |other: PathBuf| format!("{} is also called {name}; using {used}", self.shown(&other));
            warnings.extend(named.map(twin));
            return Ok(first);
        }
        let places = [path.join(SKILL_FILE), path, self.root.join(typed)];
        places.into_iter().find(|place| place.is_file()).ok_or_else(|| {
            let names = self.names();
            let error = Error::usage(format!("there is no skill called \"{typed}\""));
            match nearest(typed, names.iter().map(String::as_str)) {
                Some(near) => error.hint(format!("did you mean `{near}`?")),
                None => error.hint(self.choices()),
            }
        })
    }

    /// Each distinct file that goes by a name, in the order of lookup.
    fn named(&self, name: &str) -> Vec<PathBuf> {
        let folders =
            REPOSITORY_FOLDERS.map(|folder| self.root.join(folder)).into_iter().chain(self.own_folders.clone());
        let mut files: Vec<PathBuf> = folders.map(|f| f.join(name).join(SKILL_FILE)).collect();
        files.insert(REPOSITORY_FOLDERS.len(), self.root.join(name).join(SKILL_FILE));
        if self.root.file_name().is_some_and(|folder| folder == name) {
            files.insert(REPOSITORY_FOLDERS.len(), self.root.join(SKILL_FILE));
        }
        distinct(files)
    }

    /// The skills of that name that git knows of.
    fn nested(&self, name: &str) -> Vec<PathBuf> {
        let tail = Path::new(name).join(SKILL_FILE);
        distinct(self.listed.iter().filter(|file| file.ends_with(&tail)).cloned().collect())
    }

    /// The repository's skills and instruction files, each once.
    pub fn all(&self) -> Vec<PathBuf> {
        distinct([self.usual(), self.listed.clone()].concat())
    }

    /// Those of them that an agent finds from the top of the repository.
    pub fn usual(&self) -> Vec<PathBuf> {
        let mut files = vec![self.root.join(SKILL_FILE)];
        for folder in REPOSITORY_FOLDERS.map(|folder| self.root.join(folder)).iter().chain([&self.root]) {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let mut inside: Vec<PathBuf> = entries.map(|entry| entry.path().join(SKILL_FILE)).collect();
            inside.sort();
            files.extend(inside);
        }
        files.extend(INSTRUCTION_FILES.map(|name| self.root.join(name)));
        distinct(files)
    }

    /// The person's own skills, which agents load in every repository.
    pub fn own(&self) -> Vec<PathBuf> {
        let folders = self.own_folders.iter();
        distinct(
            folders
                .flat_map(std::fs::read_dir)
                .flatten()
                .flatten()
                .map(|entry| entry.path().join(SKILL_FILE))
                .collect(),
        )
    }

    fn only_skill(&self) -> Result<PathBuf> {
        if self.cwd.join(SKILL_FILE).is_file() {
            return Ok(self.cwd.join(SKILL_FILE));
        }
        let trainable = |files: Vec<PathBuf>| files.into_iter().filter(|file| !is_left_alone(file)).collect::<Vec<_>>();
        let files =
            Some(trainable(self.usual())).filter(|usual| !usual.is_empty()).unwrap_or_else(|| trainable(self.all()));
        let (skills, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|f| f.ends_with(SKILL_FILE));
        match (&skills[..], &others[..]) {
            ([only], _) | ([], [only]) => Ok(only.clone()),
            ([], []) => Err(Error::usage("there is no skill here").hint(self.choices())),
            _ => Err(Error::usage("there are several skills here").hint(self.choices())),
        }
    }

    fn names(&self) -> Vec<String> {
        self.all().iter().map(|file| self.argument_for(file)).collect()
    }

    fn choices(&self) -> String {
        match &self.names()[..] {
            [] => "give the path of a skill's folder or file, or start one with `git skillopt init NAME`".into(),
            names if names.len() <= MOST_CHOICES => format!("name one of: {}", names.join(", ")),
            names => format!(
                "name one of: {}, or another of the {} that `git skillopt status` lists",
                names[..MOST_CHOICES].join(", "),
                names.len()
            ),
        }
    }

    /// The shortest thing to type for a file.
    pub fn argument_for(&self, file: &Path) -> String {
        let name = folder_name(file);
        let is_alone = || file.ends_with(SKILL_FILE) && !self.cwd.join(&name).is_file() && self.nested(&name) == [file];
        let is_enough =
            !name.starts_with('-') && self.named(&name).first().map_or_else(is_alone, |first| first == file);
        if is_enough { name } else { self.shown(file) }
    }

    /// A path as seen from the working directory.
    pub fn shown(&self, path: &Path) -> String {
        let shown = path.strip_prefix(&self.cwd).unwrap_or(path).display().to_string();
        match shown.chars().next() {
            None => ".".into(),
            // Or a command would take it for a flag.
            Some('-') => format!("./{shown}"),
            _ if cfg!(windows) => shown.replace('\\', "/"),
            _ => shown,
        }
    }
}

impl Skill {
    pub fn folder(&self) -> &Path {
        self.file.parent().expect("a file has a folder")
    }

    pub fn file_name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn folder_name(&self) -> String {
        folder_name(&self.file)
    }

    /// Whether the files beside it belong to it.
    pub fn is_folder(&self) -> bool {
        self.file.ends_with(SKILL_FILE)
    }

    /// What its records are filed under in the repository at `root`: the same in every clone.
    pub fn record_name(&self, root: &Path) -> String {
        let inside = self.file.strip_prefix(root).unwrap_or(Path::new(""));
        let parts: Vec<_> = inside.iter().map(|part| part.to_string_lossy()).collect();
        if !self.is_folder() {
            return if parts.is_empty() { self.file_name() } else { parts.join("-") };
        }
        let name = self.folder_name();
        if parts.len() == 1 {
            // The folder of a clone can be called anything.
            return self.document.field("name").map_or(name, str::to_owned);
        }
        match Surroundings::at(root).named(&name).first() {
            Some(first) if *first != self.file => self.name_by_place(root),
            _ => name,
        }
    }

    /// A name that no other skill of the repository has.
    pub fn name_by_place(&self, root: &Path) -> String {
        let inside = self.file.strip_prefix(root).unwrap_or(Path::new(""));
        let parts: Vec<_> = inside.iter().map(|part| part.to_string_lossy()).collect();
        format!("{}-{}", self.folder_name(), &digest(&parts)[..6])
    }

    /// Whether it is a skill folder deep in a repository, and none in a usual place has its name.
    pub fn is_nested(&self, root: &Path) -> bool {
        self.is_folder() && self.folder() != root && Surroundings::at(root).named(&self.folder_name()).is_empty()
    }

    /// What an agent calls it.
    pub fn name(&self) -> String {
        self.document.field("name").filter(|name| super::is_valid_name(name)).map_or(self.folder_name(), str::to_owned)
    }

    pub fn faults(&self) -> Vec<Violation> {
        lint(&self.document, &self.folder_name(), &self.file_name())
    }
}

pub fn is_beside_top_skill(path: &str) -> bool {
    path == SKILL_FILE || TOP_SKILL_FOLDERS.iter().any(|folder| bundle::is_within(path, folder))
}

/// The blocks that were named after a `#`, or else all of a source file's, or else the whole.
pub fn shape(text: &str, place: &str, typed: Option<&str>) -> Result<Shape> {
    let file = Path::new(place).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut blocks = if typed.is_none() && bundle::is_prose(&file) { Vec::new() } else { blocks(text, &file) };
    let marking = "put comment lines such as `# TUNE:PROMPT:BEGIN` and `# TUNE:PROMPT:END` around one string";
    if blocks.is_empty() && typed.is_none() {
        return Ok(Shape::Whole);
    } else if blocks.is_empty() || blocks.len() > MOST_BLOCKS {
        return Err(Error::usage(format!("the file must have 1 to {MOST_BLOCKS} marked blocks"))
            .at(place)
            .hint(marking));
    }
    let named: Vec<&str> =
        typed.iter().flat_map(|names| names.split(',')).filter(|it| !matches!(*it, "" | "*")).collect();
    if let Some(missing) = named.iter().find(|name| !blocks.iter().any(|block| block.name == **name)) {
        let known: Vec<&str> = blocks.iter().map(|block| block.name.as_str()).collect();
        let hint = format!("name one of: {}", known.join(", "));
        return Err(Error::usage(format!("there is no block called \"{missing}\"")).at(place).hint(hint));
    }
    blocks.retain(|block| named.is_empty() || named.contains(&block.name.as_str()));
    let names = blocks.into_iter().map(|block| match block.region {
        Ok(_) => Ok(block.name),
        Err(fault) => {
            let place = format!("{place}:{}", block.line);
            Err(Error::usage(format!("the block {} {fault}", block.name)).at(place).hint(marking))
        }
    });
    Ok(Shape::Blocks { file, names: names.collect::<Result<_>>()? })
}

/// Whether a skill asks to be trained only when it is named, as the one that drives this tool does.
pub fn is_left_alone(file: &Path) -> bool {
    let document = Document::new(crate::text::read_text(file, MIB).unwrap_or_default());
    document.front_matter().is_some_and(|yaml| yaml.lines().any(|line| line.trim() == "skillopt: only-when-named"))
}

fn folder_name(file: &Path) -> String {
    file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Each keeps the path that it was found by, so that a link out of the repository shows.
fn distinct(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = std::collections::HashSet::new();
    files
        .into_iter()
        .filter(|file| file.is_file() && dunce::canonicalize(file).is_ok_and(|real| seen.insert(real)))
        .collect()
}

/// The file that a lone `@import`, or a link checked out as text, stands for.
fn redirect(file: &Path, text: &str, is_link: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let line = text.trim_start_matches('\u{feff}').trim();
    let target = file.parent()?.join(line.strip_prefix('@').unwrap_or(line));
    (!line.contains('\n') && target.is_file() && (line.starts_with('@') || is_link(file))).then_some(target)
}
