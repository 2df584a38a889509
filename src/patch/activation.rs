//! What makes a change live once the files hold it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::configured::{restored, value_in_force};
use super::node::Node;
use super::reach::Reach;
use super::request::Request;
use super::steps::Direction;
use super::verify::{NextBoot, is_live};
use crate::advice::Change;
use crate::host::config::{Config, Definition, DefinitionKind, Files, unit_name};
use crate::host::holders::Holders;
use crate::host::{Host, Mount, Scope, paths};
use crate::text::{count, shell_word};

const MOST_HOLDERS_NAMED: usize = 8;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Step {
    pub text: String,
    /// For a shell, as root.
    pub commands: Vec<String>,
}

impl Step {
    pub fn new(text: impl Into<String>, commands: impl IntoIterator<Item = String>) -> Self {
        Self { text: text.into(), commands: commands.into_iter().collect() }
    }
}

/// The changes of one run that the running node lacks. Each `to` is the value to put in force.
pub(super) struct Pending<'a> {
    pub request: &'a Request,
    pub reach: Reach<'a>,
    pub changes: Vec<Change>,
}

/// The steps for a node that gets the patch. Where it has none of the mounts, as on a control machine, they are for the
/// node that was measured.
pub(super) fn after_patch(
    requests: &[Request],
    files: &dyn Files,
    node: &Node,
    config: &Config,
    direction: Direction,
) -> Vec<Step> {
    let is_mounted = |request: &Request| Reach::live_mount(&request.steps.target, files, &node.host).is_some();
    let stands_in = requests
        .iter()
        .find(|request| request.steps.target.mount_point.is_some())
        .filter(|_| !requests.iter().any(is_mounted));
    let measured = stands_in.map(|request| Node { host: Host::parse(&request.seen), ..Node::default() });
    let (own_host, node) = (node.own_host(), measured.as_ref().unwrap_or(node));
    let pending = |request| pending(request, files, config, &node.host, own_host, direction);
    make_live(&requests.iter().map(pending).collect::<Vec<_>>(), node, config, direction)
}

fn pending<'a>(
    request: &'a Request,
    files: &dyn Files,
    config: &'a Config,
    host: &'a Host,
    own_host: &Host,
    direction: Direction,
) -> Pending<'a> {
    let reach = Reach::find(&request.steps.target, files, config, host);
    let boot = NextBoot { steps: &request.steps, reach: &reach, config, live: own_host };
    let is_pending =
        |change: &&Change| !reach.mount.is_some_and(|mount| is_live(change, mount, host)) && !boot.withholds(change);
    let changes = match direction {
        Direction::Apply => request.steps.changes.iter().filter(is_pending).cloned().collect(),
        Direction::Revert => request.steps.changes.iter().map(|change| restored(change, &reach, config)).collect(),
    };
    Pending { request, reach, changes }
}

pub(super) fn make_live(pending: &[Pending], node: &Node, config: &Config, direction: Direction) -> Vec<Step> {
    let changes = || pending.iter().flat_map(|run| &run.changes);
    let of_modules = || changes().filter(|change| change.scope == Scope::Module);
    let mut steps = Vec::from_iter(reload(pending));
    // The running node may have more than a raise asks for, and of two raises the larger must come last.
    let is_in_force = |change: &&Change| {
        node.host.settings.value(change.setting).is_some_and(|has| change.is_met_by(Some(&has.to_string())))
    };
    let mut writes: Vec<_> =
        of_modules().filter(|change| direction == Direction::Revert || !is_in_force(change)).collect();
    writes.sort_by_key(|change| (change.setting, change.to.parse::<u64>().ok()));
    if !writes.is_empty() {
        steps.push(Step::new(
            "Set what a loaded module will not read again until a reboot.",
            writes.into_iter().filter_map(write_setting),
        ));
    }
    let (mounts, shared) = (to_unmount(pending, &node.host), changes().any(|change| change.setting.is_shared()));
    if mounts.iter().any(|mount| mount.stats.mount_point == "/") {
        steps.push(Step::new("Reboot: the root file system uses these connections.", []));
    } else if !mounts.is_empty() {
        steps.push(unmount(&mounts, shared, node.holders.as_ref().map(|find| find(&mounts, shared))));
        steps.push(mount_again(pending, &mounts, node, config, direction));
    }
    for Pending { request, reach, changes } in pending {
        let target = &request.steps.target;
        if reach.mount.is_none() && changes.iter().any(|change| change.scope != Scope::Bdi) {
            steps.push(Step::new(
                format!("Mount {}, after unmounting any other mount of its server.", target.name()),
                [],
            ));
        }
        let place = reach.mount.map(|mount| &mount.stats.mount_point).or(target.mount_point.as_ref());
        if let Some((change, place)) = changes.iter().find(|change| change.scope == Scope::Bdi).zip(place) {
            let file = paths::read_ahead(&format!("$(mountpoint -d {})", shell_word(place)));
            let kb = value_in_force(change, reach, config);
            steps.push(Step::new(
                "Set the read-ahead. Files get it as they are opened.",
                [format!("echo {} > {file}", shell_word(&kb))],
            ));
        }
    }
    steps.extend(of_modules().next().and_then(|_| initramfs(config)));
    steps
}

/// The mounts that must go before these changes can take effect, in the order in which they were made.
fn to_unmount<'a>(pending: &[Pending], host: &'a Host) -> Vec<&'a Mount> {
    let mut chosen = HashSet::new();
    for (mount, changes) in pending.iter().filter_map(|run| Some((run.reach.mount?, &run.changes))) {
        if changes.iter().any(|change| change.setting.is_shared()) {
            chosen.extend(host.members(&mount.connection_group).map(std::ptr::from_ref));
        }
        chosen.extend(changes.iter().any(|change| change.scope != Scope::Bdi).then_some(std::ptr::from_ref(mount)));
    }
    host.mounts.iter().filter(|mount| chosen.contains(&std::ptr::from_ref(*mount))).collect()
}

fn reload(pending: &[Pending]) -> Option<Step> {
    let reader = |definition: &Definition| match definition.kind {
        DefinitionKind::Autofs => "systemctl reload autofs",
        DefinitionKind::Fstab | DefinitionKind::Systemd => "systemctl daemon-reload",
    };
    let mut commands = BTreeSet::new();
    for Pending { reach, changes, .. } in pending {
        for change in changes {
            match change.scope {
                Scope::Mount => commands.extend(reach.concerned(change.setting).into_iter().map(reader)),
                Scope::Bdi => _ = commands.insert("udevadm control --reload"),
                Scope::Module => {}
            }
        }
    }
    (!commands.is_empty())
        .then(|| Step::new("Have the changed files read again.", commands.into_iter().map(str::to_owned)))
}

fn write_setting(change: &Change) -> Option<String> {
    Some(format!("echo {} > {}", shell_word(&change.to), paths::of_setting(change.setting).last()?))
}

fn unmount(mounts: &[&Mount], shared: bool, holders: Option<Holders>) -> Step {
    let is_one_set = mounts.iter().all(|mount| mount.connection_group.id() == mounts[0].connection_group.id());
    let servers = if is_one_set { "this server" } else { "these servers" };
    let mut text = match mounts {
        _ if !shared => format!("Unmount {}; `mount -o remount` is not enough.", count(mounts.len(), "mount")),
        _ => format!(
            "Unmount every mount of {servers} ({}), in containers too. The old connections last until all are gone: \
             `mount -o remount` and a lazy unmount are not enough.",
            count(mounts.len(), "mount")
        ),
    };
    text += &holders.as_ref().map(holding).unwrap_or_default();
    let places: Vec<_> = mounts.iter().rev().map(|mount| shell_word(&mount.stats.mount_point)).collect();
    Step::new(text, [format!("umount {}", places.join(" "))])
}

fn holding(holders: &Holders) -> String {
    let mut named: Vec<_> = holders.found.iter().take(MOST_HOLDERS_NAMED).map(ToString::to_string).collect();
    named.extend(holders.found.len().checked_sub(MOST_HOLDERS_NAMED + 1).map(|more| format!("and {} more", more + 1)));
    let unseen = if holders.complete { "" } else { " Some processes could not be seen: root sees more." };
    if named.is_empty() {
        format!(" No holder was found.{unseen}")
    } else {
        format!(" First stop what holds them: {}.{unseen}", named.join("; "))
    }
}

fn mount_again(pending: &[Pending], mounts: &[&Mount], node: &Node, config: &Config, direction: Direction) -> Step {
    let measured = || pending.iter().filter_map(|run| Some((&run.reach.mount?.stats, run.request)));
    // The first mount decides nconnect, so the measured ones lead, bar any that they lie in.
    let mut stats: Vec<_> = mounts.iter().map(|mount| &mount.stats).collect();
    stats.sort_by_key(|stats| {
        !measured().any(|(measured, _)| Path::new(&measured.mount_point).starts_with(&stats.mount_point))
    });
    // The run knows the options, such as `ro`, of the very mount that it measured and of no other.
    let is_the_runs = |request: &Request, place: &String| {
        direction == Direction::Apply
            && request.hostname == node.host.hostname
            && request.steps.target.mount_point.as_ref() == Some(place)
    };
    let (mut commands, mut undefined) = (Vec::new(), Vec::new());
    for stats in stats {
        let place = shell_word(&stats.mount_point);
        let options = measured()
            .find(|(_, request)| is_the_runs(request, &stats.mount_point))
            .and_then(|(_, request)| request.mount_options.as_ref());
        match (config.definitions.of(&stats.mount_point).first().map(|definition| definition.kind), options) {
            (Some(DefinitionKind::Fstab), _) => commands.push(format!("mount {place}")),
            (Some(DefinitionKind::Systemd), _) => {
                commands.push(format!("systemctl start {}", shell_word(&unit_name(&stats.mount_point))))
            }
            (Some(DefinitionKind::Autofs), _) => commands.push(format!("ls {place} > /dev/null")),
            (None, Some(options)) => {
                commands.push(format!("mount -t nfs -o {} {} {place}", shell_word(options), shell_word(&stats.export)))
            }
            (None, None) => undefined.push(stats.mount_point.as_str()),
        }
    }
    let rest = if undefined.is_empty() {
        String::new()
    } else {
        format!(" No definition was found for {}: use whatever mounted it.", undefined.join(", "))
    };
    Step::new(format!("Mount again.{rest}"), commands)
}

/// A generic image never has the node's modprobe.d, so there the patch uses sysctl.d and a rebuild would do nothing.
fn initramfs(config: &Config) -> Option<Step> {
    let origin = config.modules.loaded_by_initramfs.as_ref().filter(|_| config.modules.generic_initramfs.is_none())?;
    let text = format!(
        "Rebuild the initramfs (`update-initramfs -u` or `dracut -f`). By {origin} it loads sunrpc, with its own copy of modprobe.d."
    );
    Some(Step::new(text, []))
}
