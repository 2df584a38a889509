//! What makes a change live once the files hold it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Direction;
use super::mounts::Mounts;
use super::own_files::{self, module_and_parameter};
use super::request::{Request, is_shared};
use crate::advice::{Change, Scope};
use crate::host::config::{Config, Definition, DefinitionKind, unit_name};
use crate::host::holders::Holders;
use crate::host::{Host, Mount, paths};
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

/// The node that the steps are for.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub host: Host,
    /// `None` where its processes are out of sight.
    pub holders: Option<Holders>,
}

/// The mounts that must go before these changes can take effect, in the order in which they were made.
pub fn to_unmount<'a>(request: &Request, changes: &[&Change], host: &'a Host) -> Vec<&'a Mount> {
    match request.mount_on(host) {
        Some(mount) if changes.iter().any(|change| is_shared(change)) && mount.connection_group.others() > 0 => {
            host.members(&mount.connection_group).collect()
        }
        Some(mount) if changes.iter().any(|change| change.scope != Scope::Bdi) => vec![mount],
        _ => Vec::new(),
    }
}

pub fn make_live(
    request: &Request,
    changes: &[&Change],
    node: &Node,
    config: &Config,
    direction: Direction,
) -> Vec<Step> {
    let of_scope = |scope: Scope| changes.iter().copied().filter(move |change| change.scope == scope);
    let value =
        |change: &Change| if direction == Direction::Apply { Some(change.to.clone()) } else { change.from.clone() };
    let mut steps = Vec::from_iter(reload(request, changes, config));
    let writes: Vec<_> =
        of_scope(Scope::Module).filter_map(|change| Some(write_setting(change, &value(change)?))).collect();
    if !writes.is_empty() {
        steps.push(Step::new("Set what a loaded module will not read again until a reboot.", writes));
    }
    let mounts = to_unmount(request, changes, &node.host);
    if mounts.iter().any(|mount| mount.stats.mount_point == "/") {
        steps.push(Step::new("Reboot: the root file system uses these connections.", []));
    } else if !mounts.is_empty() {
        steps.push(unmount(&mounts, changes.iter().any(|change| is_shared(change)), node.holders.as_ref()));
        steps.push(mount_again(request, &mounts, node, config, direction));
    } else if changes.iter().any(|change| change.scope != Scope::Bdi) {
        steps.push(Step::new(
            format!("Mount {}, after unmounting any other mount of its server.", request.subject()),
            [],
        ));
    }
    let measured = (!request.private_mount).then_some(&request.mount);
    let mounted = request.mount_on(&node.host).map(|mount| &mount.stats).or(measured);
    if let Some((kb, stats)) = of_scope(Scope::Bdi).find_map(value).zip(mounted) {
        let file = paths::read_ahead(&format!("$(mountpoint -d {})", shell_word(&stats.mount_point)));
        steps.push(Step::new("Set the read-ahead. Files get it as they are opened.", [format!("echo {kb} > {file}")]));
    }
    steps.extend(of_scope(Scope::Module).next().map(|_| initramfs(config)));
    steps
}

fn reload(request: &Request, changes: &[&Change], config: &Config) -> Option<Step> {
    let mounts = Mounts::find(request, config);
    let reader = |definition: &Definition| match definition.kind {
        DefinitionKind::Autofs => "systemctl reload autofs",
        DefinitionKind::Fstab | DefinitionKind::Systemd => "systemctl daemon-reload",
    };
    let readers = |change: &&Change| match change.scope {
        Scope::Mount => mounts.concerned(change).map(reader).collect(),
        Scope::Bdi if own_files::read_ahead(request, change, config).path.ends_with(".rules") => {
            vec!["udevadm control --reload"]
        }
        Scope::Bdi | Scope::Module => Vec::new(),
    };
    let commands: std::collections::BTreeSet<_> = changes.iter().flat_map(readers).map(str::to_owned).collect();
    (!commands.is_empty()).then(|| Step::new("Have the changed files read again.", commands))
}

fn write_setting(change: &Change, value: &str) -> String {
    let (module, parameter) = module_and_parameter(change);
    let folder =
        if own_files::is_sysctl_only(change) { paths::SUNRPC_SYSCTLS.into() } else { paths::module_parameters(module) };
    format!("echo {} > {folder}/{parameter}", shell_word(value))
}

fn unmount(mounts: &[&Mount], shared: bool, holders: Option<&Holders>) -> Step {
    let mut text = match mounts {
        [only] if !shared => format!("Unmount {}; `mount -o remount` is not enough.", only.stats.mount_point),
        _ => format!(
            "Unmount every mount of this server ({}), in containers too. The old connections last until all are gone: \
             `mount -o remount` and a lazy unmount are not enough.",
            count(mounts.len(), "mount")
        ),
    };
    text += &holders.map(holding).unwrap_or_default();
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

fn mount_again(request: &Request, mounts: &[&Mount], node: &Node, config: &Config, direction: Direction) -> Step {
    // The first mount decides nconnect, so the measured one leads, bar any that it lies in.
    let measured = request.mount_on(&node.host).map_or("", |mount| &mount.stats.mount_point);
    let mut stats: Vec<_> = mounts.iter().map(|mount| &mount.stats).collect();
    stats.sort_by_key(|stats| !std::path::Path::new(measured).starts_with(&stats.mount_point));
    let (mut commands, mut undefined) = (Vec::new(), Vec::new());
    // A private mount knows nothing of the options, such as `ro`, that guard the node's own.
    let has_options = direction == Direction::Apply && !request.private_mount;
    for stats in stats {
        let place = shell_word(&stats.mount_point);
        let options = request.mount_options.as_ref().filter(|_| has_options && stats.mount_point == measured);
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

fn initramfs(config: &Config) -> Step {
    let text = match &config.modules.loaded_by_initramfs {
        Some(origin) => format!(
            "Rebuild the initramfs (`update-initramfs -u` or `dracut -f`): by {origin} it loads sunrpc, with its own copy of modprobe.d."
        ),
        None => "The initramfs needs no rebuilding: nothing was found that makes it load sunrpc.".into(),
    };
    Step::new(text, [])
}
