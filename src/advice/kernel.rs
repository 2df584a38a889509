//! Which mount options a kernel knows.

use std::collections::HashSet;

use crate::host::Host;
use crate::host::config::Definition;

type Version = (u32, u32);

const NCONNECT: (&str, Version) = ("nconnect", (5, 3));
/// The release that brought each option. The kernel lists all of them among a mount's options.
const CAME_WITH: [(&str, Version); 7] = [
    ("softerr", (5, 2)),
    NCONNECT,
    ("softreval", (5, 6)),
    ("write", (5, 12)),
    ("max_connect", (5, 15)),
    ("xprtsec", (6, 5)),
    ("noalignwrite", (6, 12)),
];
/// Only a vendor's own NFS driver knows these.
pub const MULTIPATH_OPTIONS: [&str; 2] = ["remoteports", "localports"];

/// Red Hat added it to 4.18.0-240 (8.3).
pub fn release_has_nconnect(release: &str) -> Option<bool> {
    let version = version_of(release)?;
    let backported = version == (4, 18) && release.contains(".el8") && numbers(release).nth(3).flatten() >= Some(240);
    Some(version >= NCONNECT.1 || backported)
}

/// `xprtsec (/etc/fstab:3) needs Linux 6.5`, for each configured option that the kernel lacks.
pub fn unsupported_options(host: &Host) -> Option<String> {
    let release = host.kernel.as_deref()?;
    let version = version_of(release)?;
    let mounted: HashSet<&str> = host.mounts.iter().map(|mount| mount.stats.mount_point.as_str()).collect();
    // Vendors add options to old releases, so a mount that shows one overrules the release.
    let lacking = |name: &str, needs: &str, counts_if: &dyn Fn(bool) -> bool| {
        let counts = |definition: &&Definition| counts_if(mounted.contains(definition.mount_point.as_str()));
        let asked = host.config.definitions.all().iter().filter(counts).find_map(|found| found.option(name))?;
        let is_shown = host.mounts.iter().any(|mount| mount.stats.options.has(name));
        (!is_shown).then(|| format!("{name} ({}) needs {needs}", asked.origin))
    };
    let too_new = CAME_WITH.iter().filter(|(_, since)| version < *since).filter_map(|(name, (major, minor))| {
        let counts_if = |is_mounted: bool| {
            if *name == NCONNECT.0 {
                // A live mount has a finding of its own, with its count of connections.
                !is_mounted && release_has_nconnect(release) == Some(false)
            } else {
                // Red Hat's release alone says too little.
                is_mounted || !release.contains(".el")
            }
        };
        lacking(name, &format!("Linux {major}.{minor}"), &counts_if)
    });
    let of_vendors = MULTIPATH_OPTIONS
        .into_iter()
        .filter_map(|name| lacking(name, "a vendor's NFS driver", &|is_mounted| is_mounted));
    too_new.chain(of_vendors).reduce(|all, next| format!("{all}; {next}"))
}

fn version_of(release: &str) -> Option<Version> {
    let mut numbers = numbers(release);
    Some((numbers.next()??, numbers.next()??))
}

fn numbers(release: &str) -> impl Iterator<Item = Option<u32>> {
    release.trim().split(['.', '-', '+']).map(|part| part.parse::<u32>().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nconnect_is_known_by_release_and_by_backport() {
        let cases = [
            ("6.12.9+bpo-amd64", Some(true)),
            ("5.3.0", Some(true)),
            ("4.18.0-553.el8_10.x86_64", Some(true)),
            ("4.18.0-147.el8.x86_64", Some(false)),
            ("3.10.0-1160.el7.x86_64", Some(false)),
            ("unknown", None),
        ];
        for (release, expected) in cases {
            assert_eq!(release_has_nconnect(release), expected, "{release}");
        }
    }
}
