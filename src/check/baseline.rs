//! What the good nodes have: their mounts, how each is set up, and how fast it reads.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::rate::Rate;
use super::settings::NOT_MOUNTED;
use crate::advice::{Finding, Severity};
use crate::compare::{Aspect, Setup};
use crate::diagnosis::analyse;
use crate::host::{ExportedFolder, Host, Mount, Tunable, mountstats, paths};
use crate::run::{Operation, Outcome, Run, Workload};

const DIFFERS: &str = "differs-from-baseline";
/// The options that change what a job may do, or how it fails. Others can vary with the kernel or the server.
const DECISIVE_OPTIONS: [&str; 16] = [
    "ro",
    "sec",
    "xprtsec",
    "soft",
    "softerr",
    "sync",
    "noac",
    "nocto",
    "nolock",
    "noexec",
    "nosuid",
    "nodev",
    Tunable::LocalLock.name(),
    Tunable::Lookupcache.name(),
    Tunable::Proto.name(),
    Tunable::Vers.name(),
];

/// The host and the device.
type Superblock = (String, String);

#[derive(Debug, Default)]
pub struct Baseline {
    /// By mount point, with an entry for each run of it.
    mounts: BTreeMap<String, Vec<GoodMount>>,
    /// Mounts of one superblock share a sweep.
    shared_rates: HashMap<Superblock, GoodRate>,
}

#[derive(Debug)]
struct GoodMount {
    node: Option<String>,
    export: String,
    folder: ExportedFolder,
    superblock: Option<Superblock>,
    setup: Setup,
    is_defined: bool,
    /// Whether it was there only because something had just used it.
    comes_and_goes: bool,
    rate: Option<GoodRate>,
}

#[derive(Clone, Debug)]
pub struct GoodRate {
    pub bytes_per_second: f64,
    pub workload: Workload,
    /// What was read.
    pub path: String,
    pub rate: Rate,
    pub unloaded_latency_ms: Option<f64>,
}

impl Baseline {
    /// A run that had no mount of the node adds nothing.
    pub fn add(&mut self, mut run: Run) {
        // A sweep holds every mount of its node, so with many mounts their rows would take nearly all the time.
        if let Some(table) = run.host.files.get_mut(paths::MOUNTSTATS) {
            let entries =
                mountstats::entries(table).map(|(header, entry)| match entry.split_once("per-op statistics") {
                    Some((start, _)) if header.mount_point != run.target.mount_point => start,
                    _ => entry,
                });
            *table = entries.collect::<Vec<_>>().join("\n");
        }
        let analysis = analyse(&run);
        let Some(mount) = analysis.mount.as_ref().filter(|_| !run.target.private_mount) else { return };
        let lead = analysis.lead_series().filter(|series| {
            run.outcome == Outcome::Complete && series.pattern.is_direct() && series.operation == Operation::Read
        });
        let rate = lead.and_then(|series| {
            let rate = Rate::of(series)?;
            Some(GoodRate {
                bytes_per_second: rate.bytes_per_second()?,
                workload: series.workload(),
                path: run.target.path.clone(),
                rate,
                unloaded_latency_ms: series.diagnosis.unloaded_latency_ms,
            })
        });
        let host = &analysis.host;
        let superblock = host.hostname.clone().zip(mount.device.clone());
        self.shared_rates.extend(superblock.clone().zip(rate.clone()));
        self.mounts.entry(mount.stats.mount_point.clone()).or_default().push(GoodMount {
            node: host.hostname.clone(),
            export: mount.stats.export.clone(),
            folder: host.exported_folder(mount),
            superblock,
            setup: Setup::of(host, Some(mount)),
            is_defined: host.definition_of(mount).is_some(),
            comes_and_goes: host.comes_and_goes(mount),
            rate,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.mounts.is_empty()
    }

    pub fn has(&self, mount_point: &str) -> bool {
        self.mounts.contains_key(mount_point)
    }

    /// The mount points that a node lacks, and does not mount on demand, beside the good node that it is most like.
    pub fn lacking_on(&self, host: &Host) -> Vec<&str> {
        let live: HashSet<&str> = host.mounts.iter().map(|mount| mount.stats.mount_point.as_str()).collect();
        let mut beside: BTreeMap<Option<&str>, Vec<&str>> = BTreeMap::new();
        for (place, runs) in &self.mounts {
            let is_on_demand = host.config.definitions.of(place).first().is_some_and(|found| !found.mounts_at_boot());
            for good in runs {
                let lacks = !live.contains(place.as_str()) && !is_on_demand && !good.comes_and_goes;
                beside.entry(good.node.as_deref()).or_default().extend(lacks.then_some(place.as_str()));
            }
        }
        beside.into_values().min_by_key(Vec::len).unwrap_or_default()
    }

    pub fn missing(&self, mount_point: &str) -> Option<Finding> {
        let export = &self.mounts.get(mount_point)?.first()?.export;
        let message = format!(
            "{mount_point} is not mounted, though the good node mounts {export} there. Copy its definition from that node, \
             and mount it."
        );
        Some(finding(NOT_MOUNTED, Severity::Error, mount_point, message))
    }

    /// The middle one of the good nodes' rates for this load, or for the load of the first run.
    pub fn rate(&self, mount_point: &str, workload: Option<Workload>) -> Option<&GoodRate> {
        let of_superblock = |good: &GoodMount| self.shared_rates.get(good.superblock.as_ref()?);
        let runs = self.mounts.get(mount_point)?.iter();
        let mut rates: Vec<_> = runs.filter_map(|good| good.rate.as_ref().or_else(|| of_superblock(good))).collect();
        let workload = workload.unwrap_or(rates.first()?.workload);
        rates.retain(|rate| rate.workload == workload);
        rates.sort_by(|a, b| a.bytes_per_second.total_cmp(&b.bytes_per_second));
        rates.get(rates.len().checked_sub(1)? / 2).copied()
    }

    /// How a mount differs from the good node that it is most like.
    pub fn differences(&self, host: &Host, mount: &Mount) -> Vec<Finding> {
        let (place, setup) = (&mount.stats.mount_point, Setup::of(host, Some(mount)));
        let each = self.mounts.get(place).into_iter().flatten().map(|good| good.differences(host, mount, &setup));
        let [decisive, other] = each.min_by_key(|lists| lists.each_ref().map(Vec::len)).unwrap_or_default();
        let found = |severity, list: Vec<String>, fix: &str| {
            let message = format!("{place} has {}.{fix}", list.join("; "));
            (!list.is_empty()).then(|| finding(DIFFERS, severity, place, message))
        };
        let decisive = found(Severity::Error, decisive, " Set it up as on the good node, and mount it again.");
        decisive.into_iter().chain(found(Severity::Warning, other, "")).collect()
    }
}

impl GoodMount {
    /// Those that fail a node, and the rest.
    fn differences(&self, host: &Host, mount: &Mount, setup: &Setup) -> [Vec<String>; 2] {
        let (mut decisive, mut other) = (Vec::new(), Vec::new());
        let against = |own: &str, good: &str| format!("{own}, where the good node has {good}");
        if !host.exported_folder(mount).is_like(&self.folder) {
            decisive.push(against(&format!("the export {}", mount.stats.export), &self.export));
        }
        // One name may stand for many addresses, which are then the name server's choice.
        let has_same_name = setup.server_name.is_some() && setup.server_name == self.setup.server_name;
        let differences = setup.differences(&self.setup).into_iter();
        for (aspect, own, good) in differences.filter(|found| !has_same_name || *found.0 != Aspect::ServerAddress) {
            let list = if is_decisive(aspect, own, good) { &mut decisive } else { &mut other };
            let (own, good) = (aspect.phrase(own), aspect.phrase(good));
            let is_switch = matches!(aspect, Aspect::Option(_)) && !own.contains('=') && !good.contains('=');
            list.push(if is_switch { format!("{own}, unlike the good node") } else { against(&own, &good) });
        }
        if self.is_defined && host.definition_of(mount).is_none() && host.config.unread.is_empty() {
            other.push("no definition for the next boot, where the good node has one".into());
        }
        [decisive, other]
    }
}

/// More of an amount fails no node, and neither does another address, interface, driver or kernel.
fn is_decisive(aspect: &Aspect, own: &str, good: &str) -> bool {
    let is_less = own.parse::<u64>().ok().zip(good.parse().ok()).is_some_and(|(own, good)| own < good);
    match aspect {
        Aspect::Connections | Aspect::RpcSlots | Aspect::ReadAhead | Aspect::LinkRate | Aspect::Mtu => is_less,
        Aspect::HostWide(setting) => is_less && *setting != Tunable::TcpSlotFloor,
        Aspect::Option(name) if [Tunable::Rsize, Tunable::Wsize].iter().any(|size| size.name() == name) => is_less,
        Aspect::Option(name) => DECISIVE_OPTIONS.contains(&name.as_str()),
        _ => false,
    }
}

fn finding(id: &str, severity: Severity, mount_point: &str, message: String) -> Finding {
    Finding { mount_point: Some(mount_point.into()), ..Finding::general(id, severity, message) }
}
