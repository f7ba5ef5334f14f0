//! What every program in the sandbox may read: the system, the folders on `PATH`, and the toolchains behind those.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::packages::STORES;
use super::policy::real_paths;
use super::variables::NAMING_PATHS;
use crate::folders::entries;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /sys /nix /gnu /snap /run/current-system \
    /home/linuxbrew/.linuxbrew /var/cache/fontconfig /System/Library /System/Cryptexes /System/Volumes/Preboot /Library \
    /Applications /var/select /var/db/timezone /var/db/dyld /var/db/xcode_select_link";
/// The machine's own keys, which root could otherwise read.
const SYSTEM_KEYS: [&str; 4] = ["/etc/shadow*", "/etc/gshadow*", "/etc/ssh/*_key", "/etc/ssl/private/*"];
/// Version managers and programs that live in a home, and that a shim finds by way of `HOME`.
const IN_THE_HOME: &str = ".rustup .pyenv .rbenv .nodenv .goenv .jenv .plenv .nvm .fnm .volta .asdf .tool-versions .rvm .sdkman \
    .ghcup .elan .opam .juliaup .proto .gem .nix-profile .local/lib .local/pipx .local/share/gem .local/share/mise .local/share/fnm \
    .local/share/pipx .local/share/uv/tools .local/share/uv/python .local/share/pnpm Library/Python Library/pnpm \
    .config/composer/vendor .composer/vendor .cache/ms-playwright .cache/puppeteer .cache/Cypress Library/Caches/ms-playwright";
/// A folder that has one of these beside its programs is an installation, whose programs need the rest of it.
const PARTS_OF_AN_INSTALLATION: [&str; 6] = ["lib", "libexec", "versions", "installs", "toolchains", "pyvenv.cfg"];
/// What an installation may keep a login in.
const LOGINS: [&str; 7] = ["credentials", "credentials.*", "auth.json", ".env*", ".npmrc", ".condarc", "etc/npmrc"];

pub struct Toolchains {
    pub read: Vec<PathBuf>,
    /// The logins among those.
    pub hidden: Vec<PathBuf>,
    /// Each place in a home, with what the person has there.
    pub in_the_home: Vec<(PathBuf, PathBuf)>,
}

pub static TOOLCHAINS: LazyLock<Toolchains> = LazyLock::new(Toolchains::find);

/// The person's own file or folder for a place in a home, which XDG's variables may have moved.
pub fn own(place: &str) -> PathBuf {
    let moved = [(".local/share/", "XDG_DATA_HOME"), (".cache/", "XDG_CACHE_HOME"), (".config/", "XDG_CONFIG_HOME")];
    let moved = moved.into_iter().find_map(|(usual, variable)| {
        Some(PathBuf::from(std::env::var_os(variable).filter(|it| !it.is_empty())?).join(place.strip_prefix(usual)?))
    });
    moved.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(place))
}

/// How the names of users are looked up, and with a network those of hosts.
pub fn name_services(has_network: bool) -> Vec<PathBuf> {
    let hosts = ["/etc/resolv.conf", "/run/systemd/resolve", "/run/nscd"].into_iter().filter(|_| has_network);
    real_paths(
        hosts.chain(["/var/lib/sss/pipes/nss", "/var/lib/sss/mc", "/run/systemd/userdb"]).map(PathBuf::from).collect(),
    )
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os(variable).unwrap_or_default()).filter(|it| it.is_absolute()).collect()
}

fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten().collect()
}

/// The installation that a folder of programs belongs to. A project's own `bin` and `~/.local/bin` belong to none.
fn installation(programs: &Path, home: &Path) -> Option<PathBuf> {
    if let Some(packages) = programs.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        return Some(packages.to_owned());
    }
    let has_shims = programs.ends_with("shims");
    let top = programs.parent().filter(|_| has_shims || programs.ends_with("bin") || programs.ends_with("sbin"))?;
    let has = |name: &&str| top.join(name).exists();
    let is_project = has(&".git") && !has(&"versions");
    let is_installation = has_shims || (PARTS_OF_AN_INSTALLATION.iter().any(has) && !is_project);
    (is_installation && !home.starts_with(top) && top != home.join(".local")).then(|| top.to_owned())
}

impl Toolchains {
    fn find() -> Self {
        let home = std::env::home_dir().unwrap_or_default();
        let real_home = dunce::canonicalize(&home).unwrap_or(home.clone());
        let system = real_paths(SYSTEM.split_whitespace().map(PathBuf::from).collect());
        let path = paths_in("PATH");
        // A program in the person's own folders is often a link into its installation.
        let is_own =
            |folder: &PathBuf| folder.starts_with(&real_home) || !system.iter().any(|it| folder.starts_with(it));
        let searched = real_paths(path.clone()).into_iter().filter(is_own);
        let linked = real_paths(searched.flat_map(|folder| entries(&folder)).filter(|it| it.is_symlink()).collect());
        let linked: Vec<PathBuf> = linked.into_iter().filter(|target| target.is_file()).collect();
        let mut installations: Vec<PathBuf> = path.iter().filter_map(|folder| installation(folder, &home)).collect();
        installations.extend(linked.iter().filter_map(|file| installation(file.parent()?, &real_home)));
        installations.extend(NAMING_PATHS.split_whitespace().flat_map(paths_in));

        let known = IN_THE_HOME.split_whitespace().map(|place| (PathBuf::from(place), own(place)));
        let found = installations.iter().filter_map(|it| Some((it.strip_prefix(&home).ok()?.to_owned(), it.clone())));
        let mut in_the_home: Vec<(PathBuf, PathBuf)> = known.chain(found).filter(|(_, own)| own.exists()).collect();
        in_the_home.sort();
        installations.extend(in_the_home.iter().map(|(_, own)| own.clone()));
        let stores: Vec<PathBuf> = STORES.iter().map(|store| store.own()).collect();

        // Cargo's folder may lie in the system, as it does in Rust's images.
        let holders = real_paths([installations.clone(), paths_in("CARGO_HOME")].concat());
        let logins = holders.iter().flat_map(|top| LOGINS.iter().flat_map(|pattern| matching(top, pattern)));
        let keys = SYSTEM_KEYS.iter().flat_map(|pattern| matching(Path::new("/"), pattern));
        let hidden = logins.chain(keys).filter(|file| file.is_file() && std::fs::File::open(file).is_ok()).collect();
        let programs =
            linked.into_iter().filter(|file| !installations.iter().any(|top| file.starts_with(top))).collect();
        Self { read: real_paths([system, path, programs, installations, stores].concat()), hidden, in_the_home }
    }
}

#[test]
fn an_installation_is_told_from_a_project_and_from_a_home() {
    let home = tempfile::tempdir().unwrap();
    let at = |path: &str| home.path().join(path);
    for folder in ["sdk/go/lib", "code/gem/lib", "code/gem/.git", ".local/lib", "lib", ".cloud/config", ".kit/versions"]
    {
        std::fs::create_dir_all(at(folder)).unwrap();
    }
    for (programs, top) in [
        ("sdk/go/bin", Some("sdk/go")),
        (".kit/bin", Some(".kit")),
        (".other/shims", Some(".other")),
        ("tools/node_modules/a/node_modules/b/dist", Some("tools/node_modules")),
        ("code/gem/bin", None),
        (".local/bin", None),
        (".cloud/bin", None),
        ("bin", None),
    ] {
        assert_eq!(installation(&at(programs), home.path()), top.map(at), "{programs}");
    }
}
