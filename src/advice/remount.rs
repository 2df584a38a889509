//! How a change is made live: the options to mount with, and what must be unmounted first.

use super::setting::Setting;
use super::{Change, Scope};
use crate::host::{Host, Mount};

/// The kernel prints these, and works them out again at each mount.
const DERIVED: [&str; 4] = ["addr", "clientaddr", "mountaddr", "namlen"];
const DEFAULTS: [(&str, &str); 7] = [
    ("acregmin", "3"),
    ("acregmax", "60"),
    ("acdirmin", "30"),
    ("acdirmax", "60"),
    ("local_lock", "none"),
    ("port", "0"),
    ("mountport", "0"),
];
const KEPT_FLAGS: [&str; 7] = ["ro", "nosuid", "nodev", "noexec", "nosymfollow", "noatime", "nodiratime"];
const MOST_MOUNTS_NAMED: usize = 8;
const MOUNT_PROTOCOL: [&str; 3] = ["mountport", "mountproto", "mountvers"];

/// The whole option string with the changes made; `None` where no change calls for a new mount.
pub fn mount_options(host: &Host, mount: &Mount, changes: &[Change]) -> Option<String> {
    changes.iter().find(|change| change.scope != Scope::Bdi)?;
    let mut options = configured(host, mount).unwrap_or_else(|| worth_repeating(mount));
    options.first()?;
    for change in changes.iter().filter(|change| change.scope == Scope::Mount) {
        options.retain(|(name, _)| *name != change.setting);
        // One connection is the default, and some servers' helpers refuse the option itself.
        if change.setting != Setting::Nconnect.name() || change.to != "1" {
            options.push((change.setting.clone(), Some(change.to.clone())));
        }
    }
    let show = |(name, value): (String, Option<String>)| value.map_or(name.clone(), |value| format!("{name}={value}"));
    Some(options.into_iter().map(show).collect::<Vec<_>>().join(","))
}

/// The options of the mount's definition, unless that has since been pointed at another export.
fn configured(host: &Host, mount: &Mount) -> Option<Vec<(String, Option<String>)>> {
    let definition = *host.config.definitions.of(&mount.stats.mount_point).first()?;
    let same_export = definition.export.trim_end_matches('/') == mount.stats.export.trim_end_matches('/');
    let renames_export = definition.is_wildcard() || !matches!(definition.fs_type.as_str(), "nfs" | "nfs4");
    Some(definition.options().0).filter(|options| !options.is_empty() && (same_export || renames_export))
}

fn worth_repeating(mount: &Mount) -> Vec<(String, Option<String>)> {
    let live = &mount.stats.options;
    // Without a port of its own the mount asked rpcbind, whose answer for mountd changes when the server restarts.
    let pinned = live.number("port").is_some_and(|port| port != 0);
    let keep = |(name, value): &&(String, Option<String>)| {
        let name = name.as_str();
        !DERIVED.contains(&name)
            && !DEFAULTS.contains(&(name, value.as_deref().unwrap_or("")))
            && (pinned || !MOUNT_PROTOCOL.contains(&name))
    };
    // mountstats leaves out such flags as `nosuid`.
    let is_missing = |(name, _): &&(String, Option<String>)| KEPT_FLAGS.contains(&name.as_str()) && !live.has(name);
    let flags = mount.flags.0.iter().filter(is_missing).filter(|_| !live.0.is_empty());
    live.0.iter().filter(keep).chain(flags).cloned().collect()
}

pub fn takes_effect(host: &Host, mount: &Mount, setting: Setting) -> String {
    let mount_point = &mount.stats.mount_point;
    match setting {
        Setting::ReadAhead => "at once, for files opened from then on".into(),
        _ if setting.is_concurrency() => {
            let mounts = sharing_mounts(host, mount);
            format!("after every mount of this server is unmounted ({mounts}); a remount is not enough")
        }
        _ => format!("after {mount_point} is unmounted and mounted again"),
    }
}

/// `/a, /b and /c`: the mounts on this one's connections.
pub fn sharing_mounts(host: &Host, mount: &Mount) -> String {
    let own = &mount.stats.mount_point;
    let members = host.members(&mount.connection_group).take(MOST_MOUNTS_NAMED);
    let unnamed = mount.connection_group.members().len().saturating_sub(MOST_MOUNTS_NAMED);
    let mut names: Vec<String> = members.map(|member| member.stats.mount_point.clone()).collect();
    names.extend((unnamed > 0).then(|| format!("{unnamed} more")));
    match names.as_slice() {
        [] | [_] => own.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}
