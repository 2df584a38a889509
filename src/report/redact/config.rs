//! Configuration files, written anew so that they set the same values, without a comment or a site's own word.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{Names, is_number};
use crate::host::config::{Config, Definition, DefinitionKind, KERNEL_COMMAND_LINE, unit_name};
use crate::run::HostSnapshot;

const AUTOFS_MASTER: &str = "/etc/auto.master";
const AUTOFS_MAP: &str = "/etc/auto.redacted";
const MOUNT_DEFAULTS: &str = "/etc/nfsmount.conf";

/// Files of settings, and folders of them, by the end of their path.
const FILES: [&str; 8] = [
    KERNEL_COMMAND_LINE,
    MOUNT_DEFAULTS,
    "/etc/nfs.conf",
    "/etc/sysctl.conf",
    "/etc/modules",
    "/etc/initramfs-tools/modules",
    "/etc/dracut.conf",
    "/modules.builtin",
];
const FOLDERS: [&str; 7] = [
    "/modprobe.d",
    "/sysctl.d",
    "/modules-load.d",
    "/udev/rules.d",
    "/nfs.conf.d",
    "/nfsmount.conf.d",
    "/dracut.conf.d",
];

/// The words of those files that bear on a setting.
const VOCABULARY: &str = "options install force_drivers default root netroot nfsroot boot dev ko KERNEL SUBSYSTEM ATTR \
    c sunrpc nfs nfs4 nfsv3 nfsv4 nfsd lockd rpcrdma read_ahead_kb max_session_slots tcp_slot_table_entries \
    tcp_max_slot_table_entries udp_slot_table_entries rdma_slot_table_entries";
/// A udev rule or a command is known by these, wherever in a word they stand.
const STEMS: [&str; 5] = ["nfsrahead", "nfs", "sunrpc", "sysctl", "bdi"];

type Files = BTreeMap<String, String>;

pub fn redact(snapshot: &HostSnapshot, names: &mut Names) -> Files {
    let mut files = settings(snapshot, names);
    for definition in Config::parse(snapshot).definitions.all() {
        define(&mut files, definition, names);
    }
    files
}

fn define(files: &mut Files, definition: &Definition, names: &mut Names) {
    let (export, mount_point) = (names.place(&definition.export), names.path(&definition.mount_point));
    let options = names.options(&definition.option_texts().join(","));
    let options = if options.is_empty() { "defaults" } else { &options };
    let fs_type = &definition.fs_type;
    let mut append = |path: &str, line: String| files.entry(path.into()).or_default().push_str(&(line + "\n"));
    match definition.kind {
        DefinitionKind::Fstab => append("/etc/fstab", format!("{export} {mount_point} {fs_type} {options} 0 0")),
        DefinitionKind::Systemd => {
            let layer = if definition.origin.file.contains("/lib/systemd/") { "/usr/lib" } else { "/etc" };
            let unit = format!("[Mount]\nWhat={export}\nWhere={mount_point}\nType={fs_type}\nOptions={options}");
            append(&format!("{layer}/systemd/system/{}", unit_name(&mount_point)), unit);
        }
        DefinitionKind::Autofs if export.is_empty() => {
            append(AUTOFS_MASTER, format!("{} -hosts -{options}", mount_point.trim_end_matches("/*")));
        }
        DefinitionKind::Autofs => {
            append(AUTOFS_MASTER, format!("/- {AUTOFS_MAP}"));
            append(AUTOFS_MAP, format!("{mount_point} -{options} {export}"));
        }
    }
}

fn settings(snapshot: &HostSnapshot, names: &mut Names) -> Files {
    let drop_ins: BTreeSet<&str> = snapshot.files.keys().filter_map(|path| Some(drop_in(path)?.1)).collect();
    let mut files = Files::new();
    for (path, text) in &snapshot.files {
        let new_path = match drop_in(path) {
            // Drop-ins count in the order of their names, so a stand-in keeps its place in that order.
            Some((folder, name)) => {
                let ending = if name.ends_with(".rules") { "rules" } else { "conf" };
                format!("{folder}/{:03}-redacted.{ending}", drop_ins.range(..name).count())
            }
            None if FILES.iter().any(|file| path.ends_with(file)) => path.clone(),
            None => continue,
        };
        let line = |line: &str| {
            let setting = line.split('#').next().unwrap_or_default().trim();
            (if path.starts_with(MOUNT_DEFAULTS) { mount_default(setting, names) } else { known_words(setting) }) + "\n"
        };
        files.insert(new_path, text.lines().map(line).collect());
    }
    files
}

/// The folder and the name of a file in one of [`FOLDERS`].
fn drop_in(path: &str) -> Option<(&str, &str)> {
    path.rsplit_once('/').filter(|(folder, _)| FOLDERS.iter().any(|ending| folder.ends_with(ending)))
}

fn mount_default(line: &str, names: &mut Names) -> String {
    let Some(heading) = line.strip_prefix('[').and_then(|rest| rest.split(']').next()) else {
        let (name, value) = line.split(';').next().and_then(|line| line.split_once('=')).unwrap_or_default();
        let value = value.trim().trim_matches('"');
        return match value.to_lowercase().as_str() {
            "" => String::new(),
            "true" | "false" => names.options(name.trim()) + "=" + value,
            _ => names.options(&format!("{}={value}", name.trim())),
        };
    };
    let (kind, argument) = heading.trim().split_once([' ', '\t', '"']).unwrap_or((heading, ""));
    let argument = argument.trim().trim_matches('"');
    match kind.trim().to_lowercase().as_str() {
        "mountpoint" => format!("[ MountPoint \"{}\" ]", names.path(argument)),
        "server" => format!("[ Server \"{}\" ]", names.host(argument)),
        "nfsmount_global_options" => "[ NFSMount_Global_Options ]".into(),
        _ => "[ redacted ]".into(),
    }
}

/// The line with its punctuation, its whole numbers and the words that bear on a setting, and `x` for any other word.
fn known_words(line: &str) -> String {
    let in_word = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let is_known = |part: &str| VOCABULARY.split(' ').any(|known| known == part.replace('-', "_"));
    let piece = |piece: &str| {
        let word = piece.trim_end_matches(|c| !in_word(c));
        if word.is_empty() || is_number(word) || word.trim_start_matches('-').split('.').all(is_known) {
            return piece.to_owned();
        }
        STEMS.into_iter().find(|stem| word.contains(stem)).unwrap_or("x").to_owned() + &piece[word.len()..]
    };
    line.split_inclusive(|c| !in_word(c)).map(piece).collect()
}
