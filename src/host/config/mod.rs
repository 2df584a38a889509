//! What the host is configured to do at the next mount or boot, with the file and line of each value.

mod autofs;
mod definition;
mod disk;
mod fstab;
mod ini;
mod modules;
mod nfsmount;
mod read_ahead;
pub mod scan;
mod systemd;
mod tree;

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::Serialize;

pub use definition::{Definition, DefinitionKind, Definitions, OptionsField};
pub use disk::Disk;
pub use modules::{KERNEL_COMMAND_LINE, Modules};
pub use read_ahead::{ReadAhead, ReadAheadRule};
pub use systemd::unit_name;
pub use tree::{Files, MemoryFiles};

use crate::run::HostSnapshot;
use nfsmount::MountDefaults;
use scan::Span;
use tree::Tree;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub definitions: Definitions,
    pub modules: Modules,
    pub read_ahead: ReadAhead,
    mount_defaults: MountDefaults,
}

/// A place in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Origin {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A value, and where it is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Configured {
    /// Empty for a flag such as `noac`.
    pub value: String,
    #[serde(flatten)]
    pub origin: Origin,
    /// The bytes of the value, in the file that was parsed.
    #[serde(skip)]
    pub span: Span,
    /// Where the line that holds it starts.
    #[serde(skip)]
    pub line_start: usize,
}

impl Configured {
    pub fn number(&self) -> Option<u64> {
        self.value.parse().ok()
    }
}

impl Config {
    pub fn parse(snapshot: &HostSnapshot) -> Self {
        Self::load(snapshot)
    }

    pub fn load(files: &dyn Files) -> Self {
        Self::from_tree(&Tree::new(files))
    }

    fn from_tree(tree: &Tree) -> Self {
        let udev_rules = tree.layered("udev/rules.d", ".rules");
        let mut definitions = systemd::with_units(tree, fstab::definitions(tree));
        definitions.extend(autofs::definitions(tree));
        Self {
            definitions: Definitions::new(definitions),
            modules: Modules::read(tree, &udev_rules),
            read_ahead: ReadAhead::read(tree, &udev_rules),
            mount_defaults: MountDefaults::read(tree),
        }
    }

    /// The option that the next mount will ask for: from its definition, or else from nfsmount.conf.
    pub fn mount_option(&self, mount_point: &str, export: &str, name: &str) -> Option<Configured> {
        let defined = self.definitions.of(mount_point).first().and_then(|definition| definition.option(name));
        defined.or_else(|| self.default_mount_option(mount_point, export, name))
    }

    /// What nfsmount.conf gives a mount that leaves the option out.
    pub fn default_mount_option(&self, mount_point: &str, export: &str, name: &str) -> Option<Configured> {
        self.mount_defaults.option(mount_point, server_of(export), name).cloned()
    }
}

/// The host of `HOST:/EXPORT`, without the brackets of an IPv6 address.
pub fn server_of(export: &str) -> &str {
    match export.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, _)) => address,
        None => export.split(':').next().unwrap_or(export),
    }
}

/// Adds the configuration under `root` to the snapshot: only the text that bears on NFS, at its own line numbers.
/// Saved runs go to vendors, and the rest of an fstab can hold passwords.
pub fn capture(root: &Path, snapshot: &mut HostSnapshot) {
    snapshot.files.extend(excerpts(&Disk::new(root)));
}

/// The files under `root` that bear on [`Config`] and could not be read, with the reason.
pub fn unread(root: &Path) -> BTreeMap<String, io::Error> {
    let disk = Disk::new(root);
    Config::load(&disk);
    disk.take_failures()
}

/// The parts of each file that [`Config`] is made from, by path.
pub fn excerpts(files: &dyn Files) -> Vec<(String, String)> {
    let tree = Tree::new(files);
    Config::from_tree(&tree);
    tree.excerpts()
}

#[cfg(test)]
mod tests;
