//! The host's files and links, by path. One that the analysis is not known to need is dropped.

use super::names::{Names, parse_address};
use super::{config, kernel};
use crate::host::{is_figure, paths};
use crate::run::HostSnapshot;

/// Folders whose files each hold a figure or a switch. One that holds anything else is dropped.
const FOLDERS_OF_FIGURES: [&str; 3] = [paths::SUNRPC_SYSCTLS, paths::MODULES, "/sys/class/bdi/"];
const INTERFACE_KEYWORD_FILES: [&str; 3] = ["operstate", "bonding/mode", "bonding/xmit_hash_policy"];

pub fn redact(snapshot: &HostSnapshot, names: &mut Names) -> HostSnapshot {
    let files = snapshot.files.iter().filter_map(|(path, text)| file(path, text, names)).collect();
    let links = snapshot.links.iter().filter_map(|(path, target)| link(path, target, names)).collect();
    let mut redacted =
        HostSnapshot { files, links, has_more_mounts: snapshot.has_more_mounts, ..HostSnapshot::default() };
    redacted.files.extend(config::redact(snapshot, names));
    redacted
}

fn file(path: &str, text: &str, names: &mut Names) -> Option<(String, String)> {
    if let Some((interface, file)) = in_interface(path) {
        let text = match file {
            "bonding/slaves" | "bonding/active_slave" => {
                text.split_whitespace().map(|port| names.interface(port)).collect::<Vec<_>>().join(" ") + "\n"
            }
            _ => (INTERFACE_KEYWORD_FILES.contains(&file) || kernel::are_numbers(text)).then(|| text.into())?,
        };
        return Some((format!("{}/{file}", paths::interface(&names.interface(interface))), text));
    }
    let text = match path {
        paths::MOUNTSTATS => kernel::mountstats(text, names),
        paths::MOUNTINFO => kernel::mountinfo(text, names),
        paths::NFS_VOLUMES => kernel::volumes(text, names),
        paths::HOSTNAME => names.host(text.trim()) + "\n",
        paths::KERNEL_RELEASE | paths::MEMINFO => text.into(),
        _ if path.starts_with(paths::SWITCHES) && path.ends_with("addr") => names.host(text.trim()) + "\n",
        _ if path.starts_with(paths::SWITCHES) => kernel::transport_info(text),
        _ if paths::WRITEBACK_SYSCTLS.contains(&path) && is_figure(text) => text.into(),
        _ if FOLDERS_OF_FIGURES.iter().any(|folder| path.starts_with(folder)) && is_figure(text) => text.into(),
        _ => return None,
    };
    Some((path.into(), text))
}

fn link(path: &str, target: &str, names: &mut Names) -> Option<(String, String)> {
    let last_part = || target.rsplit('/').next().unwrap_or_default().to_owned();
    if let Some(address) = path.strip_prefix("route:").and_then(parse_address) {
        return Some((paths::route(names.address(address)), names.interface(target)));
    }
    if let Some(address) = path.strip_prefix("source:").and_then(parse_address) {
        return Some((paths::source(names.address(address)), names.host(target)));
    }
    if let Some(mount_point) = path.strip_prefix(paths::AUTOMOUNTED) {
        return Some((paths::automounted(&names.path(mount_point)), String::new()));
    }
    if path.starts_with("/sys/fs/nfs/") && path.ends_with("/switch") {
        return Some((path.into(), last_part()));
    }
    let (interface, file) = in_interface(path)?;
    let name = names.interface(interface);
    let folder = paths::interface(&name);
    match file {
        "" if target.contains("/virtual/") => Some((folder, format!("../../devices/virtual/net/{name}"))),
        "device/driver" => Some((format!("{folder}/{file}"), last_part())),
        _ => {
            let lower = names.interface(file.strip_prefix("lower_")?);
            Some((format!("{folder}/lower_{lower}"), format!("../{lower}")))
        }
    }
}

/// The interface that a path belongs to, and the rest of the path.
fn in_interface(path: &str) -> Option<(&str, &str)> {
    let rest = path.strip_prefix(&paths::interface(""))?;
    Some(rest.split_once('/').unwrap_or((rest, "")))
}
