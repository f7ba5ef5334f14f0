//! What Landlock cannot give: a loopback, shared memory and terminals of a program's own, and files whose modes it cannot change.

use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::StatVfsMountFlags;
use rustix::mount::{
    MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change, mount_remount,
};
use rustix::net::{AddressFamily, SocketType};
use rustix::thread::UnshareFlags;

use super::policy::Policy;

pub fn enter(policy: &Policy) -> io::Result<()> {
    let folder = std::env::current_dir()?;
    let sockets = sockets_in_use();
    let network = if policy.has_network { UnshareFlags::empty() } else { UnshareFlags::NEWNET };
    unshare(UnshareFlags::NEWNS | UnshareFlags::NEWIPC | network)?;
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    if !policy.has_network {
        raise_loopback()?;
    }
    let is_allowed = |path: &Path| policy.read.iter().chain(&policy.write).any(|allowed| path.starts_with(allowed));
    if !policy.read.iter().chain(&policy.write).any(|path| path.starts_with("/dev/shm")) {
        mount("tmpfs", "/dev/shm", "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)?;
    }
    mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID | MountFlags::NOEXEC, c"newinstance,ptmxmode=0666")?;
    mount_bind("/dev/pts/ptmx", "/dev/ptmx")?;
    // Only the latest kernels let Landlock guard a socket. One that is gone or out of our reach needs no cover.
    for socket in sockets.iter().filter(|socket| !is_allowed(socket)) {
        let _ = mount_bind("/dev/null", socket);
    }
    for protected in policy
        .read_only
        .iter()
        .filter(|it| it.parent().is_some() && !policy.write.iter().any(|own| it.starts_with(own)))
    {
        mount_read_only(protected, &policy.write)?;
    }
    // The old one is still that of the mounts as they were.
    std::env::set_current_dir(folder)
}

/// Anyone but root needs a user namespace for the others. In it they keep their own ids.
fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let group = rustix::process::getegid().as_raw();
    // SAFETY: only unsharing the table of file descriptors is unsafe, and that is not among them.
    let unshare = |namespaces| unsafe { rustix::thread::unshare_unsafe(namespaces) };
    if unshare(namespaces).is_ok() {
        return Ok(());
    }
    unshare(namespaces | UnshareFlags::NEWUSER)?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: zeroes are a valid request, which the call only reads, and the socket is open.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn sockets_in_use() -> Vec<PathBuf> {
    let table = std::fs::read_to_string("/proc/net/unix").unwrap_or_default();
    super::policy::real_paths(
        table.lines().filter_map(|row| Some(PathBuf::from(&row[row.find(" /")? + 1..]))).collect(),
    )
}

/// What is `writable` inside the folder becomes a mount of its own first, and so stays as it is.
fn mount_read_only(folder: &Path, writable: &[PathBuf]) -> io::Result<()> {
    let present = rustix::fs::statvfs(folder)?.f_flag;
    if present.contains(StatVfsMountFlags::RDONLY) {
        return Ok(());
    }
    for path in [folder].into_iter().chain(writable.iter().map(PathBuf::as_path).filter(|it| it.starts_with(folder))) {
        mount_bind_recursive(path, path)?;
    }
    // In a user namespace, a mount must keep the restrictions that it came with.
    let restrictions = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
    let kept = MountFlags::from_bits_truncate((present & restrictions).bits() as u32);
    Ok(mount_remount(folder, MountFlags::BIND | MountFlags::RDONLY | kept, "")?)
}
