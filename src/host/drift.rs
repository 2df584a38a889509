//! Where a live mount is not what its definition asks for, and what of it other nodes should have too.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::config::{Definition, DefinitionKind, exported_path, server_of};
use super::{Host, Mount, MountOptions, Tunable};
use crate::units::KIB;

/// The settings that the kernel shows as they were asked for. It may cut a size, and never raises one.
const COMPARED: [Tunable; 9] = [
    Tunable::Vers,
    Tunable::Proto,
    Tunable::Rsize,
    Tunable::Wsize,
    Tunable::Lookupcache,
    Tunable::Acregmin,
    Tunable::Acregmax,
    Tunable::Acdirmin,
    Tunable::Acdirmax,
];
/// A mount that joins another's superblock keeps that one's.
const OF_THE_FIRST_MOUNT: [Tunable; 2] = [Tunable::Timeo, Tunable::Retrans];
/// The kernel cuts a longer `timeo` to this.
const LONGEST_TIMEO: &str = "6000";
/// Each default, with the options that the kernel shows in its place.
const SWITCHES: [(&str, &[&str]); 4] =
    [("hard", &["soft", "softerr"]), ("ac", &["noac"]), ("cto", &["nocto"]), ("async", &["sync"])];
/// A container or a service may add these to its own view of a mount, so only their absence is a fault.
const RESTRICTIONS: [(&str, &str); 4] = [("ro", "rw"), ("nosuid", "suid"), ("nodev", "dev"), ("noexec", "exec")];
/// Where Kubernetes, Docker and Podman mount a volume while a container uses it.
const VOLUME_FOLDERS: [&str; 3] = ["/kubelet/", "/docker/volumes/", "/containers/storage/volumes/"];

impl Host {
    /// Whether it is there only while something uses it: an automount, a container's volume, or an export that the
    /// kernel mounted by itself below another.
    pub fn comes_and_goes(&self, mount: &Mount) -> bool {
        let (place, exported) = (&mount.stats.mount_point, exported_path(&mount.stats.export));
        let is_nested_in = |above: &Mount| {
            Path::new(place).strip_prefix(&above.stats.mount_point).is_ok_and(|below| {
                !below.as_os_str().is_empty() && exported_path(&above.stats.export).join(below) == exported
            })
        };
        match self.definition_of(mount) {
            Some(definition) => !definition.mounts_at_boot(),
            None => {
                mount.is_automounted
                    || VOLUME_FOLDERS.iter().any(|folder| place.contains(folder))
                    || self.mounts.iter().any(is_nested_in)
            }
        }
    }

    pub fn exported_folder(&self, mount: &Mount) -> ExportedFolder {
        let path = exported_path(&mount.stats.export);
        let names = self.hostname.iter().flat_map(|name| name.split('.').take(1).chain([name.as_str()]));
        let pattern =
            path.iter().map(|part| if names.clone().any(|name| part == name) { OsStr::new("%h") } else { part });
        ExportedFolder { path: path.into(), pattern: pattern.collect() }
    }

    /// The options that the definition asks for, by name or by default, and that the mount lacks.
    pub fn unmet_options(&self, definition: &Definition, mount: &Mount) -> Vec<String> {
        let (asked, shown) = (self.config.options_of(definition), &mount.stats.options);
        let is_alone = mount.counter_group.others() == 0;
        let differing = |setting: Tunable| {
            let (value, live) = setting.in_options(&definition.options()).zip(mount.value(setting))?;
            let size = value.parse::<u64>().ok().zip(live.parse().ok()).filter(|_| setting.is_amount());
            let is_overruled =
                (shown.has("noac") && live == "0") || (setting == Tunable::Timeo && live == LONGEST_TIMEO);
            let differs = size.map_or(!setting.is_met(&value, &live), |(value, live)| (KIB..live).contains(&value));
            (differs && !is_overruled).then(|| format!("{setting}={value}"))
        };
        let settings = COMPARED.into_iter().chain(OF_THE_FIRST_MOUNT.into_iter().filter(|_| is_alone));
        let mut unmet: Vec<_> = settings.filter_map(differing).collect();
        if shown.0.is_empty() {
            return unmet;
        }
        let has = |name: &str| shown.has(name) || mount.flags.has(name);
        for (default, others) in SWITCHES {
            let (wanted, live) = (last_of(&asked, default, others), others.iter().copied().find(|name| has(name)));
            let is_implied = live == Some("sync") && has("noac");
            unmet.extend((wanted != live && !is_implied).then(|| wanted.unwrap_or(default).to_owned()));
        }
        // Without mountinfo, only `ro` is shown.
        let is_shown = |name: &str| name == "ro" || !mount.flags.0.is_empty();
        let lacking = RESTRICTIONS.into_iter().filter(|(name, lifted)| last_of(&asked, lifted, &[name]).is_some());
        unmet.extend(lacking.map(|(name, _)| name).filter(|name| is_shown(name) && !has(name)).map(str::to_owned));
        let flavours = asked.value("sec").zip(shown.value("sec"));
        let is_other =
            |(asked, live): &(&str, &str)| asked.split(':').all(|flavour| flavour.replace("none", "null") != *live);
        unmet.extend(flavours.filter(is_other).map(|(asked, _)| format!("sec={asked}")));
        unmet.extend(
            asked
                .value("xprtsec")
                .filter(|policy| *policy != shown.value("xprtsec").unwrap_or("none"))
                .map(|policy| format!("xprtsec={policy}")),
        );
        unmet
    }

    /// The definition of this mount point, if it names another export than the one that is mounted.
    pub fn definition_of_other_export(&self, mount: &Mount) -> Option<&Definition> {
        // autofs chooses among servers, and a helper mounts its own proxy.
        let is_literal =
            |found: &&Definition| found.kind != DefinitionKind::Autofs && matches!(&*found.fs_type, "nfs" | "nfs4");
        let (found, stats) = (self.definition_of(mount).filter(is_literal)?, &mount.stats);
        let host_name = |name: &str| {
            name.split('.').next().filter(|_| name.parse::<std::net::IpAddr>().is_err()).map(str::to_lowercase)
        };
        let (defined, live) = (server_of(&found.export), stats.server_name());
        // One server has many names. Two are told apart only where both are names, or both addresses.
        let is_other_server = match (host_name(defined), host_name(live)) {
            (Some(defined), Some(live)) => defined != live,
            (None, None) => defined.parse::<std::net::IpAddr>().ok() != live.parse().ok(),
            _ => false,
        };
        // Mounts of one superblock show the name that the first one used.
        let is_other = exported_path(&found.export) != exported_path(&stats.export)
            || (is_other_server && mount.counter_group.others() == 0);
        is_other.then_some(found)
    }
}

/// The path that a node mounts from its server.
#[derive(Clone, Debug, Default)]
pub struct ExportedFolder {
    path: PathBuf,
    /// With `%h` for the node's name.
    pub pattern: PathBuf,
}

impl ExportedFolder {
    /// Whether it is the same, or each is its node's own, as /nodes/gpu01 and /nodes/gpu02 are.
    pub fn is_like(&self, other: &Self) -> bool {
        self.path == other.path || self.pattern == other.pattern
    }
}

/// Which of `others` has the last word, unless `default` has.
fn last_of<'a>(options: &'a MountOptions, default: &str, others: &[&str]) -> Option<&'a str> {
    let last = options.0.iter().map(|(name, _)| name.as_str()).rfind(|name| *name == default || others.contains(name));
    last.filter(|name| *name != default)
}
