//! What the host is configured to do at the next mount or boot, with the file and line of each value.
//!
//! Each file is read as the program that owns it reads it. Each reader also writes down what it understood, line by
//! line and in its own words. A snapshot holds those excerpts, so it has no text that a reader did not ask for.

mod autofs;
mod autofs_settings;
mod conffile;
mod definition;
mod disk;
mod fstab;
mod generated;
mod initramfs;
mod measured;
mod module_lines;
mod modules;
mod nfs_root;
mod nfsmount;
mod origin;
mod read_ahead;
pub mod scan;
mod selection;
mod services;
mod systemd;
mod tree;
mod udev;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

pub use definition::{Definition, DefinitionKind, Definitions, OptionsField, exported_path, server_of};
pub use disk::Disk;
pub use measured::Measured;
pub use modules::Modules;
pub use nfs_root::{KERNEL_COMMAND_LINE, NfsRoot};
pub use nfsmount::MountDefaults;
pub use origin::{Configured, Origin};
pub use read_ahead::{Mounts, ReadAhead, ReadAheadRule};
pub use selection::{Section, is_tuning_option};
pub use systemd::{WANTED_UNITS, unit_name};
pub use tree::{Files, MemoryFiles};

use crate::host::MountOptions;
use crate::run::{ALL_CONFIGURATION, HostSnapshot, Unread};
use generated::Generated;
use selection::{Selection, Share};
use tree::Tree;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub definitions: Definitions,
    pub modules: Modules,
    pub read_ahead: ReadAhead,
    pub mount_defaults: MountDefaults,
    /// The root file system, where the kernel command line mounts it over NFS.
    pub nfs_root: Option<NfsRoot>,
    /// The files and folders that exist and could not be read, each with the reason. Anything may be set there.
    pub unread: BTreeMap<String, Unread>,
    generated: Generated,
}

impl Config {
    pub fn parse(snapshot: &HostSnapshot) -> Self {
        Self::load(snapshot)
    }

    pub fn load(files: &dyn Files) -> Self {
        Self::from_tree(&Tree::new(files, Selection::Node))
    }

    fn from_tree(tree: &Tree) -> Self {
        let udev_rules = tree.layered("udev/rules.d", ".rules");
        let mut definitions = systemd::with_units(tree, fstab::definitions(tree));
        definitions.extend(autofs::definitions(tree));
        let nfs_root = NfsRoot::read(tree);
        // The last two go by the files that the others have opened.
        Self {
            definitions: Definitions::new(definitions),
            modules: Modules::read(tree, &udev_rules, nfs_root.as_ref()),
            read_ahead: ReadAhead::read(tree, &udev_rules),
            mount_defaults: MountDefaults::read(tree),
            nfs_root,
            generated: Generated::read(tree),
            unread: tree.files.unread(),
        }
    }

    /// The option that the next mount will ask for: from `nfsroot=` or its definition, or else from nfsmount.conf.
    pub fn mount_option(&self, mount_point: &str, export: &str, name: &str) -> Option<Configured> {
        if let Some(root) = self.nfs_root.as_ref().filter(|_| mount_point == "/") {
            return root.option(name).cloned();
        }
        let definition = self.definitions.of(mount_point).first().copied();
        definition.and_then(|definition| definition.option(name)).or_else(|| {
            let own = definition.into_iter().flat_map(Definition::all_options);
            named(self.mount_defaults.added_to(mount_point, export, own), name)
        })
    }

    /// A definition's own options, after those that nfsmount.conf adds.
    pub fn options_of(&self, definition: &Definition) -> MountOptions {
        let pair = |(name, set): &(String, Configured)| {
            (name.clone(), Some(set.value.clone()).filter(|value| !value.is_empty()))
        };
        let own = definition.all_options();
        let added = self.mount_defaults.added_to(&definition.mount_point, &definition.export, own);
        MountOptions(added.into_iter().chain(definition.all_options()).map(pair).collect())
    }

    /// What nfsmount.conf gives a mount that leaves the option out.
    pub fn default_mount_option(&self, mount_point: &str, export: &str, name: &str) -> Option<Configured> {
        named(self.mount_defaults.added_to(mount_point, export, std::iter::empty()), name)
    }

    /// If so, nothing is known of the next mount or boot.
    pub fn is_unread(&self) -> bool {
        self.unread.contains_key(ALL_CONFIGURATION)
    }

    /// The comment which says that a provisioning system writes this line, and so will undo an edit of it.
    pub fn generated_at(&self, line: &Origin) -> Option<Origin> {
        self.generated.at(line)
    }
}

fn named(options: Vec<&(String, Configured)>, name: &str) -> Option<Configured> {
    options.into_iter().find(|(found, _)| found == name).map(|(_, set)| set.clone())
}

/// Adds the excerpts of the configuration under `root` to the snapshot.
pub fn capture(root: &Path, snapshot: &mut HostSnapshot) {
    let disk = Disk::new(root);
    let excerpts = excerpts(&disk);
    snapshot.private =
        Some(excerpts.iter().map(|(path, _)| path).filter(|path| disk.is_private(path)).cloned().collect());
    snapshot.unread = disk.unread();
    snapshot.files.extend(excerpts);
}

/// What [`Config`] is made from, by path, with each line at its own number.
pub fn excerpts(files: &dyn Files) -> Vec<(String, String)> {
    excerpts_for(files, Selection::Node)
}

fn excerpts_for(files: &dyn Files, selection: Selection) -> Vec<(String, String)> {
    let tree = Tree::new(files, selection);
    Config::from_tree(&tree);
    tree.excerpts()
}

/// Leaves a snapshot only the configuration that bears on the measured mount. `config` was parsed from it.
pub fn narrow(snapshot: &mut HostSnapshot, config: &Config, measured: &Measured) {
    select(snapshot, measured.selection(&config.definitions, snapshot.private.as_ref()));
}

/// Leaves a snapshot the definitions of these mount points alone. `live` has the mount point and export of its mounts.
pub(super) fn keep_definitions<'a>(
    snapshot: &mut HostSnapshot,
    mount_points: &HashSet<&str>,
    live: impl Iterator<Item = (&'a str, &'a str)>,
) {
    let all = Config::parse(snapshot).definitions;
    let kept: Vec<_> = mount_points.iter().flat_map(|place| all.of(place)).collect();
    let defined = kept.iter().flat_map(|found| Section::all_for(&found.mount_point, &found.export));
    let sections = live.flat_map(|(place, export)| Section::all_for(place, export)).chain(defined).collect();
    let definitions = kept.iter().map(|found| (found.identity(), Share::Whole)).collect();
    select(snapshot, Selection::Run { definitions, sections });
}

fn select(snapshot: &mut HostSnapshot, selection: Selection) {
    let excerpts = excerpts_for(snapshot, selection);
    let is_the_kernels = |path: &str| path.starts_with("/sys/") || path.starts_with("/proc/");
    snapshot.files.retain(|path, _| is_the_kernels(path) && path != KERNEL_COMMAND_LINE);
    snapshot.files.extend(excerpts);
    snapshot.private.iter_mut().for_each(|private| private.retain(|path| snapshot.files.contains_key(path)));
}

#[cfg(test)]
mod tests;
