//! Which NFS mount a path lies in, found without touching any.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::files;
use crate::host::mountinfo::MountLine;
use crate::host::{Host, Source, paths};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// Where a named mount is to be found.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    MountPoint(String),
    /// A path that the automounter has yet to mount.
    Automount(PathBuf),
}

impl Place {
    pub fn is_in(&self, mount_point: &str) -> bool {
        match self {
            Self::MountPoint(own) => own == mount_point,
            Self::Automount(path) => path.starts_with(mount_point),
        }
    }
}

/// `typed` is a mount point, any path under one, or an export.
pub fn locate(source: &Source, host: &Host, typed: &Path) -> Result<Place> {
    if let Some(mount) = host.mounts.iter().find(|mount| Path::new(&mount.stats.export) == typed) {
        return Ok(Place::MountPoint(mount.stats.mount_point.clone()));
    }
    let table = String::from_utf8_lossy(&files::read_bytes(&source.locate(paths::MOUNTINFO))?).into_owned();
    let table: Vec<(String, &str)> =
        table.lines().filter_map(MountLine::parse).map(|line| (line.mount_point(), line.fs_type)).collect();
    let holder = |path: &Path| {
        table.iter().filter(|(folder, _)| path.starts_with(folder)).max_by_key(|(folder, _)| folder.len())
    };
    let may_hang = |path: &Path| holder(path).is_some_and(|(_, fs_type)| matches!(*fs_type, "nfs" | "nfs4" | "autofs"));
    let is_own_view = source.root == Path::new("/") && source.pid.is_none();
    let absolute = std::path::absolute(typed).with_context(|| format!("cannot tell where {} is", typed.display()))?;
    let path = resolve(&absolute, |path| (is_own_view && !may_hang(path)).then(|| fs::read_link(path).ok()).flatten());
    match holder(&path) {
        Some((folder, "nfs" | "nfs4")) => Ok(Place::MountPoint(folder.clone())),
        Some((_, "autofs")) => Ok(Place::Automount(path)),
        _ => bail!("{} is not on an NFS mount; {}", typed.display(), choices(host)),
    }
}

/// What the user could name instead.
pub fn choices(host: &Host) -> String {
    let named: Vec<&str> = host.mounts.iter().take(5).map(|mount| mount.stats.mount_point.as_str()).collect();
    match host.mounts.len() {
        0 => "this node has none, so mount the export first".into(),
        all if all > named.len() => format!("`nfstune inspect` lists all {all}"),
        _ => format!("this node has {}", named.join(", ")),
    }
}

/// `realpath`, with `link_at` in place of the file system.
fn resolve(path: &Path, link_at: impl Fn(&Path) -> Option<PathBuf>) -> PathBuf {
    let (mut resolved, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
    loop {
        let mut components = rest.components();
        let Some(next) = components.next() else { return resolved };
        let mut after = components.as_path().to_owned();
        match next {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            other => resolved.push(other),
        }
        if let Some(target) = link_at(&resolved).filter(|_| links < MOST_LINKS) {
            resolved.pop();
            after = target.join(after);
            links += 1;
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_before_the_dots_after_them() {
        let link_at = |path: &Path| match path.to_str()? {
            "/home/models" => Some("../mnt/data/models".into()),
            "/loop" => Some("/loop".into()),
            _ => None,
        };
        assert_eq!(resolve(Path::new("/home/./models/../x/"), link_at), Path::new("/mnt/data/x"));
        assert_eq!(resolve(Path::new("/loop/a"), link_at), Path::new("/loop/a"));
    }
}
