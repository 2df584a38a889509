//! What of a node bears on each of its mounts, so that the runs of a node with many do not each repeat all of them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::mountinfo::MountLine;
use super::transports::{ADDRESS_FILE, INFO_FILE};
use super::{Group, Host, Mount, Tunable, config, mountstats, paths};
use crate::run::HostSnapshot;

/// A node with no more mounts than this is kept whole.
const FEW_MOUNTS: usize = 16;
/// The parts into which each round divides the mounts. A round reads only what the one before it kept.
const PARTS: usize = 6;

type ByMountPoint<'a> = HashMap<&'a str, Vec<&'a Mount>>;

/// For each mount point, a snapshot with its mounts, those above it, and those that stand for all that it shares with.
pub fn snapshot_for_each(whole: &HostSnapshot, mount_points: &[&str]) -> Vec<HostSnapshot> {
    let host = Host::parse(whole);
    if host.mounts.len() <= FEW_MOUNTS {
        return vec![whole.clone(); mount_points.len()];
    }
    let mut mounts = ByMountPoint::new();
    host.mounts.iter().for_each(|mount| mounts.entry(&mount.stats.mount_point).or_default().push(mount));
    let mut sharers: HashMap<usize, Vec<&str>> = HashMap::new();
    let mut wanted = Vec::new();
    for place in mount_points {
        let above = Path::new(place).ancestors().skip(1).filter_map(Path::to_str);
        let mut kept: Vec<&str> = above.filter(|folder| mounts.contains_key(folder)).chain([*place]).collect();
        for Mount { connection_group: clients, counter_group, .. } in mounts.get(place).into_iter().flatten() {
            kept.extend(sharers.entry(clients.id()).or_insert_with(|| unlike_members(&host, clients)).iter());
            kept.extend(host.members(counter_group).take(2).map(|sharer| sharer.stats.mount_point.as_str()));
        }
        wanted.push(kept);
    }
    divide(whole, &wanted, &mounts)
}

/// The first of each kind, by what the rules ask about the mounts on one set of connections.
fn unlike_members<'a>(host: &'a Host, group: &'a Group) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    let firsts = host.members(group).map(|mount| &mount.stats).filter(|stats| {
        let asked = host.config.mount_option(&stats.mount_point, &stats.export, Tunable::Nconnect.name());
        seen.insert((asked.map(|asked| asked.value), stats.uses_kerberos()))
    });
    firsts.map(|stats| stats.mount_point.as_str()).collect()
}

fn divide(snapshot: &HostSnapshot, wanted: &[Vec<&str>], mounts: &ByMountPoint) -> Vec<HostSnapshot> {
    let of_part = |part: &[Vec<&str>]| {
        let narrowed = only(snapshot, &part.iter().flatten().copied().collect(), mounts);
        if part.len() == 1 { vec![narrowed] } else { divide(&narrowed, part, mounts) }
    };
    wanted.chunks(wanted.len().div_ceil(PARTS).max(1)).flat_map(of_part).collect()
}

fn only(snapshot: &HostSnapshot, places: &HashSet<&str>, mounts: &ByMountPoint) -> HostSnapshot {
    let kept: Vec<&Mount> = places.iter().filter_map(|place| mounts.get(place)).flatten().copied().collect();
    let devices: HashSet<&str> = kept.iter().filter_map(|mount| mount.device.as_deref()).collect();
    let keys: HashSet<String> = kept.iter().flat_map(|mount| keys_of(mount)).collect();
    let lines = |text: &str, keep: &dyn Fn(&str) -> bool| -> String {
        text.split_inclusive('\n').filter(|line| keep(line)).collect()
    };
    let narrow = |key: &str, text: &str| match key {
        paths::MOUNTSTATS => {
            let entries = mountstats::entries(text).filter(|(header, _)| places.contains(&*header.mount_point));
            Some(entries.map(|(_, entry)| entry).collect())
        }
        paths::MOUNTINFO => {
            Some(lines(text, &|line| MountLine::parse(line).is_some_and(|line| places.contains(&*line.mount_point()))))
        }
        paths::NFS_VOLUMES => Some(lines(text, &|line| line.split_whitespace().any(|word| devices.contains(word)))),
        _ => (!paths::is_of_a_mount(key) || keys.contains(key)).then(|| text.to_owned()),
    };
    let all_narrowed = |entries: &BTreeMap<String, String>| {
        entries.iter().filter_map(|(key, text)| narrow(key, text).map(|text| (key.clone(), text))).collect()
    };
    let mut narrowed = HostSnapshot {
        files: all_narrowed(&snapshot.files),
        links: all_narrowed(&snapshot.links),
        unread: snapshot.unread.clone(),
        private: snapshot.private.clone(),
        has_more_mounts: true,
    };
    let live = kept.iter().map(|mount| (mount.stats.mount_point.as_str(), mount.stats.export.as_str()));
    config::keep_definitions(&mut narrowed, places, live);
    narrowed
}

/// Where a snapshot holds what is a mount's own.
fn keys_of(mount: &Mount) -> impl Iterator<Item = String> {
    let of_device = mount.device.iter().flat_map(|device| [paths::read_ahead(device), paths::switch_link(device)]);
    let of_server = mount.stats.server_address().map(|address| [paths::route(address), paths::source(address)]);
    let of_transports =
        mount.live.iter().flat_map(|live| [INFO_FILE, ADDRESS_FILE].map(|file| format!("{}/{file}", live.path)));
    let automounted = paths::automounted(&mount.stats.mount_point);
    of_device.chain(of_server.into_iter().flatten()).chain(of_transports).chain([automounted])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Mounts of one server, of which the last alone asks for nconnect, and a definition that is not mounted.
    fn node(mounts: usize) -> HostSnapshot {
        let mut snapshot = HostSnapshot::default();
        let mut add = |path: &str, text: String| snapshot.files.entry(path.into()).or_default().push_str(&text);
        for n in 0..mounts {
            let (asked, options) = (if n + 1 == mounts { "nconnect=4" } else { "rw" }, "vers=3,addr=10.0.0.1");
            add("/etc/fstab", format!("nas:/e{n} /m{n} nfs {asked}\n"));
            add(paths::MOUNTINFO, format!("{n} 1 0:{n} / /m{n} rw - nfs nas:/e{n} {options}\n"));
            add(paths::MOUNTSTATS, format!("device nas:/e{n} mounted on /m{n} with fstype nfs\n\topts:\t{options}\n"));
            add(&paths::read_ahead(&format!("0:{n}")), format!("{}\n", 4 * n));
        }
        add("/etc/fstab", "nas:/gone /gone nfs rw\n".into());
        snapshot
    }

    #[test]
    fn each_snapshot_has_its_own_mount_in_full_and_only_the_sharers_that_differ() {
        let places: Vec<String> = (0..60).map(|n| format!("/m{n}")).chain(["/gone".into()]).collect();
        let each = snapshot_for_each(&node(60), &places.iter().map(String::as_str).collect::<Vec<_>>());
        let host = Host::parse(&each[41]);
        let kept: Vec<_> = host.mounts.iter().map(|mount| (&*mount.stats.mount_point, mount.read_ahead_kb)).collect();
        assert_eq!(kept, [("/m0", Some(0)), ("/m41", Some(164)), ("/m59", Some(236))]);
        let lines: Vec<_> = host.config.definitions.all().iter().map(|found| found.origin.line).collect();
        assert_eq!((lines, each[41].files.len(), host.has_more_mounts), (vec![1, 42, 60], 6, true));
        assert_eq!(Host::parse(&each[60]).unmounted()[0].mount_point, "/gone");
    }

    #[test]
    fn a_node_with_few_mounts_stays_whole() {
        assert_eq!(snapshot_for_each(&node(3), &["/m1"]), [node(3)]);
    }
}
