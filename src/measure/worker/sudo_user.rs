//! Trials need root, and most servers let root write nowhere. The user who ran sudo may be allowed to.

use std::path::Path;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::unistd::{AccessFlags, Gid, Uid, access, setgroups, setresgid, setresuid};
use procfs::process::{Process, Status};

/// Makes this process that user for good, where there is one and root may not write in the folder.
pub fn become_if_root_is_refused(folder: &Path) -> Result<()> {
    let id = |name| std::env::var(name).ok()?.parse::<u32>().ok().filter(|_| Uid::effective().is_root());
    // The dot wakes the automounter.
    let is_refused = || access(&folder.join("."), AccessFlags::W_OK | AccessFlags::X_OK) == Err(Errno::EACCES);
    let Some((user, group)) = id("SUDO_UID").zip(id("SUDO_GID")).filter(|_| is_refused()) else { return Ok(()) };
    let change = || {
        setgroups(&groups_of(user))?;
        let (user, group) = (Uid::from_raw(user), Gid::from_raw(group));
        setresgid(group, group, group)?;
        // Root stays the saved user, so the user cannot trace a process that root listens to.
        setresuid(user, user, Uid::from_raw(0))?;
        // Before Linux 5.14, the process could otherwise not read its own fdinfo.
        prctl::set_dumpable(true)
    };
    change().context("cannot write as the user who ran sudo; sweep without sudo and without --trial")
}

/// Those of the shell that ran sudo. A statically linked program cannot ask LDAP for them.
fn groups_of(user: u32) -> Vec<Gid> {
    let status = |pid: i32| Process::new(pid).and_then(|process| process.status()).ok();
    let mut ancestors = std::iter::successors(status(std::process::id() as i32), |child: &Status| status(child.ppid));
    let groups = ancestors.find(|ancestor| ancestor.ruid == user).map(|shell| shell.groups);
    groups.into_iter().flatten().map(Gid::from_raw).collect()
}
