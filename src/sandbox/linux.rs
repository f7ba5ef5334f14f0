//! The sandbox on Linux. Landlock rules the files, and a namespace or else seccomp the network.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::namespaces;
use super::policy::Policy;
use crate::folders::entries;

/// The latest whose rights we have tried. An older kernel enforces those that it knows.
const RIGHTS: ABI = ABI::V9;
const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];
const SHARED_MEMORY: &str = "/dev/shm";

/// Returns the version of Landlock.
pub fn confine(policy: &Policy) -> io::Result<u8> {
    if policy.uses_namespaces {
        namespaces::enter(policy)?;
    }
    drop_capabilities()?;
    let version = match restrict_files(policy).map_err(io::Error::other)? {
        LandlockStatus::Available { effective_abi: ABI::V1, .. } => {
            return Err(io::Error::other("before Linux 5.19, Landlock stops builds from moving files between folders"));
        }
        LandlockStatus::Available { effective_abi, .. } => effective_abi.min(RIGHTS) as u8,
        _ => {
            return Err(io::Error::other(
                "this kernel has no Landlock, or has it switched off; Linux 5.19 or later has it",
            ));
        }
    };
    if !policy.has_network && !policy.uses_namespaces {
        forbid_sockets().map_err(io::Error::other)?;
    }
    Ok(version)
}

/// Root keeps what builds expect of it. With the rest it could leave its namespaces, or read other processes' variables.
fn drop_capabilities() -> io::Result<()> {
    let for_files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::FSETID;
    let for_users = CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::NET_BIND_SERVICE;
    let kept = capabilities(None)?.permitted & (for_files | for_users);
    Ok(set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?)
}

/// Landlock can only allow. So a folder with a hidden path in it is allowed piece by piece.
fn pieces(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if !hidden.iter().any(|it| it != path && it.starts_with(path)) {
        return vec![path.to_owned()];
    }
    // A rule for a link would be one for its target.
    let shown = entries(path).filter(|entry| !hidden.contains(entry) && !entry.is_symlink());
    shown.flat_map(|entry| pieces(&entry, hidden)).collect()
}

fn restrict_files(policy: &Policy) -> Result<LandlockStatus, landlock::RulesetError> {
    let Policy { read, write, hidden, .. } = policy;
    let reading = AccessFs::from_read(RIGHTS) | AccessFs::ResolveUnix;
    let writing = AccessFs::from_all(RIGHTS) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let in_pieces = |paths: &[PathBuf]| paths.iter().flat_map(|path| pieces(path, hidden)).collect::<Vec<PathBuf>>();
    // Where only files are hidden, their names give nothing away.
    let listed =
        read.iter().filter(|path| path.is_dir() && !hidden.iter().any(|it| it.starts_with(path) && it.is_dir()));
    // A program opens its own input and output again as /dev/stdin and /dev/stdout.
    let streams = (0..3).map(|number| PathBuf::from(format!("/proc/self/fd/{number}"))).filter(|it| it.is_file());
    let shared_memory = if policy.uses_namespaces { writing } else { writing & !AccessFs::ReadDir };
    let rules: [(Vec<PathBuf>, BitFlags<AccessFs>); 6] = [
        (in_pieces(read), reading),
        (in_pieces(write), writing),
        (listed.cloned().collect(), AccessFs::ReadDir.into()),
        (streams.collect(), writing),
        (DEVICES.map(PathBuf::from).into(), AccessFs::from_file(RIGHTS) | AccessFs::ReadDir),
        (vec![SHARED_MEMORY.into()], shared_memory),
    ];
    let rules = rules.into_iter().flat_map(|(paths, rights)| path_beneath_rules(paths, rights));
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(RIGHTS))?.scope(Scope::from_all(RIGHTS))?;
    Ok(ruleset.create()?.add_rules(rules)?.restrict_self()?.landlock)
}

/// Landlock's own rules go by port, and on most kernels cover only TCP.
fn forbid_sockets() -> Result<(), seccompiler::Error> {
    let is_not = |family: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let is_for_a_network = SeccompRule::new(vec![is_not(libc::AF_UNIX)?, is_not(libc::AF_NETLINK)?])?;
    // A ring can open a socket without that call.
    let calls = BTreeMap::from([(libc::SYS_socket, vec![is_for_a_network]), (libc::SYS_io_uring_setup, Vec::new())]);
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

#[test]
fn a_folder_is_allowed_around_what_is_hidden_in_it_and_never_through_a_link() {
    let top = tempfile::tempdir().unwrap();
    let at = |path: &str| top.path().join(path);
    ["bin", "src/clone", "src/other"].iter().for_each(|folder| std::fs::create_dir_all(at(folder)).unwrap());
    crate::folders::link(&at("src/clone"), &at("shortcut")).unwrap();
    let mut allowed = pieces(top.path(), &[at("src/clone")]);
    allowed.sort();
    assert_eq!(allowed, [at("bin"), at("src/other")]);
}
