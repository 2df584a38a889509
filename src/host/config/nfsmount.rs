//! nfsmount.conf: the options that mount.nfs adds where a mount leaves them out.

use std::collections::HashMap;

use super::tree::Tree;
use super::{Configured, ini, scan};

/// Longer headings name no path or host.
const MAX_HEADING_BYTES: usize = 4200;

#[derive(Clone, Debug, Default)]
pub struct MountDefaults(HashMap<Section, HashMap<String, Configured>>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Section {
    MountPoint(String),
    Server(String),
    Global,
}

impl Section {
    fn parse(heading: &str) -> Option<Self> {
        let (kind, argument) = heading.split_once([' ', '\t', '"']).unwrap_or((heading, ""));
        let argument = argument.trim().trim_matches('"');
        match kind.to_lowercase().as_str() {
            "mountpoint" => Some(Self::MountPoint(scan::normal_path(argument))),
            "server" => Some(Self::Server(argument.to_lowercase())),
            "nfsmount_global_options" => Some(Self::Global),
            _ => None,
        }
    }
}

impl MountDefaults {
    pub fn read(tree: &Tree) -> Self {
        let mut defaults = Self::default();
        for file in tree.with_drop_ins("/etc/nfsmount.conf") {
            for entry in ini::entries(&file).iter().filter(|entry| entry.section.len() <= MAX_HEADING_BYTES) {
                let Some(section) = Section::parse(&entry.section) else { continue };
                defaults.0.entry(section).or_default().insert(entry.key.to_lowercase(), entry.setting(&file));
            }
        }
        defaults
    }

    pub fn option(&self, mount_point: &str, server: &str, name: &str) -> Option<&Configured> {
        [Section::MountPoint(scan::normal_path(mount_point)), Section::Server(server.to_lowercase()), Section::Global]
            .iter()
            .find_map(|section| self.0.get(section)?.get(name))
    }
}
