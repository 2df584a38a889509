//! Reading the host. Nothing here touches an NFS mount, so a hung server hangs none of it.

mod capture;
mod copied;
mod quotas;
mod routes;
mod sample;
mod sockets;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use quotas::LimitedCgroups;
pub use sample::{Moment, monotonic_us};

use super::escapes::escape_invalid;
use crate::files::MAX_INPUT_BYTES;
use crate::text;

/// More entries than any folder that is captured has on a real node.
const MOST_FOLDER_ENTRIES: usize = 20_000;
/// For a larger read the kernel begins a mount's entry that overflows its page, and has to write that one twice.
const KERNEL_READ_BYTES: usize = 2048;

/// Where to look: this node, a copied root, or another process's view.
#[derive(Clone, Debug)]
pub struct Source {
    pub root: PathBuf,
    /// The process whose mount namespace is meant; this one's by default.
    pub pid: Option<u32>,
}

impl Default for Source {
    fn default() -> Self {
        Self::this_node()
    }
}

impl Source {
    pub fn this_node() -> Self {
        Self { root: "/".into(), pid: None }
    }

    /// Where the file that a snapshot calls `path` lies.
    pub fn locate(&self, path: &str) -> PathBuf {
        match (self.pid, path.strip_prefix("/proc/self/")) {
            (Some(pid), Some(name)) => self.root.join(format!("proc/{pid}/{name}")),
            _ => self.root.join(path.trim_start_matches('/')),
        }
    }

    fn is_live(&self) -> bool {
        self.root == Path::new("/")
    }

    /// In a copied root, a pipe or a device would never end, and a link could lead to this node's own files.
    fn open(&self, path: &str) -> io::Result<io::Take<File>> {
        let path = self.locate(path);
        let is_safe = self.is_live() || (path.is_file() && path.canonicalize()?.starts_with(self.root.canonicalize()?));
        if !is_safe {
            return Err(io::Error::other("not a plain file of the copy"));
        }
        Ok(File::open(path)?.take(MAX_INPUT_BYTES))
    }

    fn try_read(&self, path: &str) -> io::Result<String> {
        let (mut file, mut bytes) = (self.open(path)?, Vec::new());
        if !self.is_live() {
            file.read_to_end(&mut bytes)?;
            return Ok(text::decode(bytes));
        }
        // The kernel writes an attribute in one piece, and a table in /proc a few rows at a time.
        let (mut piece, is_attribute) = ([0; KERNEL_READ_BYTES], path.starts_with("/sys/"));
        loop {
            let length = file.read(&mut piece)?;
            bytes.extend(&piece[..length]);
            if length == 0 || is_attribute && length < piece.len() {
                return Ok(String::from_utf8(bytes).unwrap_or_else(|error| escape_invalid(error.as_bytes())));
            }
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        self.try_read(path).ok()
    }

    fn read_link(&self, path: &str) -> Option<String> {
        fs::read_link(self.locate(path)).ok()?.into_os_string().into_string().ok()
    }

    /// The names in a folder that start with `prefix`.
    fn list(&self, folder: &str, prefix: &str) -> Vec<String> {
        let entries = fs::read_dir(self.locate(folder)).into_iter().flatten().flatten().take(MOST_FOLDER_ENTRIES);
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| name.starts_with(prefix))
            .collect()
    }
}

/// Whether a file of the kernel's holds numbers or a switch, and so no name.
pub fn is_figure(text: &str) -> bool {
    matches!(text.trim(), "Y" | "N") || text.split_whitespace().all(|word| word.parse::<i64>().is_ok())
}

/// The lines of `text` that pass, verbatim.
fn lines_where(text: &str, mut keep: impl FnMut(&str) -> bool) -> String {
    text.split_inclusive('\n').filter(|line| keep(line)).collect()
}
