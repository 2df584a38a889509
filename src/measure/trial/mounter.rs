//! Making one private mount after another, and checking that each is what was asked for.

use std::collections::hash_map::{Entry, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use nix::sys::signal::{SigSet, Signal};

use super::isolation::{alias, alias_obstacle, has_client, mount_obstacle, transport, trial_obstacle};
use super::journal::{self, Journal};
use super::lock::{Lock, wait_for};
use super::options::{private_options, versions};
use super::{FEWEST_RPC_SLOTS, MOUNT_POINT, STATE_FOLDER, wanted_parameters};
use crate::host::{Host, Mount, MountOptions, MountStats, Source, paths};
use crate::measure::Halt;
use crate::measure::process::Worker;
use crate::measure::protocol::{MountAttempt, Opening, Reply, Request};
use crate::measure::session::Session;
use crate::measure::signals::Signals;
use crate::run::{DataFile, Target, TrialSettings, Workload};

const NFS_PORT: u16 = 2049;
const NFS_RDMA_PORT: u16 = 20049;
/// How long to wait for another run's trials of the same server, for its mount call, and for a client to go.
const RUN_PATIENCE: Duration = Duration::from_secs(60);
const SETTINGS_PATIENCE: Duration = Duration::from_secs(30);
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

/// What one run keeps between its private mounts.
#[derive(Default)]
pub struct Mounter {
    /// Held from the first mount to the end of the run, so that two runs' trials neither join nor disturb each other.
    locks: HashMap<IpAddr, Lock>,
    /// A name may stand for several servers, and all trials have to meet the same one.
    addresses: HashMap<String, IpAddr>,
}

/// One private mount to make.
struct Order {
    /// `HOST:/EXPORT`, then others to fall back on.
    sources: Vec<String>,
    server: SocketAddr,
    options: MountOptions,
    settings: TrialSettings,
}

impl Mounter {
    /// A copy of a live mount with other settings, reading the same files.
    pub fn copy_of(
        &mut self,
        signals: &Rc<Signals>,
        live: &Mount,
        target: &Target,
        settings: TrialSettings,
        workloads: &[Workload],
    ) -> Result<Session, Halt> {
        let address = match (trial_obstacle(live), live.stats.server_address()) {
            (None, Some(address)) => address,
            (why, _) => return Err(Halt::Unavailable(why.unwrap_or_default())),
        };
        let (host, folder) = split_export(&live.stats.export)?;
        // A bind mount shows as an export of its own, which may be a file, or a folder that the server will not mount.
        let sources = Path::new(folder).ancestors().map(|folder| format!("{host}:{}", folder.display())).collect();
        let server = SocketAddr::new(alias(address), live.server_port.unwrap_or(NFS_PORT));
        let order = Order { sources, server, options: live.stats.options.clone(), settings: inherit(settings, live) };
        let mut attempt = || {
            let (worker, mounted) = self.mount(signals, Worker::spawn(signals)?, &order)?;
            let below = Path::new(folder).strip_prefix(split_export(&mounted.source)?.1).unwrap_or(Path::new(""));
            let files = target.files.iter().filter_map(|file| moved(file, &target.mount_point, below)).collect();
            open(worker, &order, &live.stats.export, Some(files), workloads)
        };
        // The live mount's result stands, whatever keeps a trial from starting.
        attempt().map_err(|halt| match halt {
            Halt::Failed(error) => Halt::Unavailable(format!("{error:#}")),
            halt => halt,
        })
    }

    /// A mount of `HOST:/EXPORT`.
    pub fn export(
        &mut self,
        signals: &Rc<Signals>,
        export: &str,
        options: Option<&str>,
        settings: TrialSettings,
        workloads: &[Workload],
    ) -> Result<Session, Halt> {
        let options = MountOptions::parse(options.unwrap_or_default());
        if let Some(why) = mount_obstacle(&options) {
            return Err(Halt::Unavailable(why.into()));
        }
        let mut worker = Worker::spawn(signals)?;
        let address = self.resolve(&mut worker, export)?;
        let usual_port = if transport(&options) == "rdma" { NFS_RDMA_PORT } else { NFS_PORT };
        let port = options.value("port").map(str::parse).transpose().context("port= takes a number up to 65535")?;
        let port = port.filter(|port| *port != 0).unwrap_or(usual_port);
        let server = match alias_obstacle(address, &options) {
            None => SocketAddr::new(alias(address), port),
            // With nothing changed, a mount that the node makes meanwhile loses nothing by joining this one.
            Some(_) if settings.is_unchanged() && !is_mounted(address) => SocketAddr::new(address, port),
            Some(why) => return Err(Halt::Unavailable(why.into())),
        };
        let order = Order { sources: vec![export.into()], server, options, settings };
        let (worker, _) = self.mount(signals, worker, &order)?;
        open(worker, &order, export, None, workloads)
    }

    fn resolve(&mut self, worker: &mut Worker, export: &str) -> Result<IpAddr, Halt> {
        let stats = MountStats { export: export.into(), ..MountStats::default() };
        let host = stats.server_name();
        if let Some(known) = stats.server_address().or_else(|| self.addresses.get(host).copied()) {
            return Ok(known.to_canonical());
        }
        let request = Request::Resolve { host: host.into() };
        let Reply::Address(address) = worker.ask(&request, &format!("a lookup of the name {host}"))? else {
            return Err(Halt::out_of_turn());
        };
        Ok(*self.addresses.entry(host.into()).or_insert(address.to_canonical()))
    }

    fn mount(&mut self, signals: &Signals, mut worker: Worker, order: &Order) -> Result<(Worker, MountAttempt), Halt> {
        self.claim(signals, order.server)?;
        std::fs::create_dir_all(MOUNT_POINT).with_context(|| format!("cannot create {MOUNT_POINT}"))?;
        let mut attempts = Vec::new();
        for (source, version) in
            order.sources.iter().flat_map(|source| versions(&order.options).into_iter().map(move |v| (source, v)))
        {
            let options = private_options(&order.options, &version, order.server, order.settings);
            attempts.push(MountAttempt { source: source.clone(), options });
        }
        let awaited = format!("a request to mount {}", order.sources[0]);
        // Ctrl-Z has to wait, or the node would keep the trial's settings for as long as this run is suspended.
        let suspension = SigSet::from(Signal::SIGTSTP);
        let _ = suspension.thread_block();
        let reply = change_settings(signals, &order.settings).and_then(|changes| {
            let reply = worker.ask(&Request::Mount { attempts }, &awaited);
            changes.restore()?;
            reply
        });
        let _ = suspension.thread_unblock();
        match reply? {
            Reply::Mounted(attempt) => Ok((worker, attempt)),
            _ => Err(Halt::out_of_turn()),
        }
    }

    /// Waits until no other run tries this server, and no client is left that a mount would join.
    fn claim(&mut self, signals: &Signals, server: SocketAddr) -> Result<(), Halt> {
        let address = server.ip().to_canonical();
        if let Entry::Vacant(vacant) = self.locks.entry(address) {
            let take = || Lock::try_take(Path::new(STATE_FOLDER), &format!("server-{address}"));
            let busy = || Halt::Unavailable(format!("another run of nfstune is trying {address}; let it finish first"));
            let lock = wait_for(signals, RUN_PATIENCE, take)?.ok_or_else(busy)?;
            vacant.insert(lock);
        }
        let gone = wait_for(signals, CLIENT_PATIENCE, || Ok((!has_client(server)).then_some(())))?;
        let why = || format!("another mount, or a trial that met a hung server, still has connections to {server}");
        gone.ok_or_else(|| Halt::Unavailable(why()))
    }
}

fn is_mounted(address: IpAddr) -> bool {
    let host = Host::parse(&Source::this_node().capture());
    host.mounts.iter().any(|mount| mount.stats.server_address() == Some(address))
}

/// The kernel also mounts an export whose path has no leading slash.
fn split_export(export: &str) -> anyhow::Result<(&str, &str)> {
    let colon = export.find(":/").or_else(|| export.rfind(':'));
    let colon = colon.ok_or_else(|| anyhow!("{export} is not of the form HOST:/EXPORT"))?;
    Ok((&export[..colon], &export[colon + 1..]))
}

/// What a trial leaves unchanged is as on the live mount, which need not be what a new mount would get.
pub fn inherit(settings: TrialSettings, live: &Mount) -> TrialSettings {
    // Further transports of a session may come from trunking, which is not nconnect.
    let connections =
        if live.stats.options.has("max_connect") { None } else { u32::try_from(live.stats.xprts.len()).ok() };
    TrialSettings {
        nconnect: settings.nconnect.or(connections.filter(|connections| *connections > 0)),
        rpc_slots: settings.rpc_slots.or(live.slots_per_connection()).filter(|_| !live.stats.has_sessions()),
        read_ahead_kb: settings.read_ahead_kb.or(live.read_ahead_kb),
        ..settings
    }
}

/// A file of the live mount, as the private mount shows it. `below` leads from its root to the live mount's.
fn moved(file: &DataFile, mount_point: &str, below: &Path) -> Option<DataFile> {
    let within = Path::new(&file.path).strip_prefix(mount_point).ok()?;
    let path: PathBuf = Path::new(MOUNT_POINT).join(below).join(within).components().collect();
    Some(DataFile { path: path.to_str()?.into(), bytes: file.bytes })
}

/// Takes the lock even where nothing changes, so as not to mount with another run's values.
fn change_settings(signals: &Signals, settings: &TrialSettings) -> Result<journal::Changes, Halt> {
    let journal = Journal::of_this_node();
    let changes = wait_for(signals, SETTINGS_PATIENCE, || journal.try_lock())?;
    let changes =
        changes.ok_or_else(|| Halt::Unavailable("another run of nfstune is stuck in its mount call".into()))?;
    changes.restore()?;
    let wanted = wanted_parameters(settings, changes.value(FEWEST_RPC_SLOTS).ok());
    changes.apply(&wanted).map_err(|error| Halt::Unavailable(format!("{error:#}")))?;
    Ok(changes)
}

fn open(
    worker: Worker,
    order: &Order,
    name: &str,
    files: Option<Vec<DataFile>>,
    workloads: &[Workload],
) -> Result<Session, Halt> {
    let source = Source { pid: Some(worker.id()), ..Source::this_node() };
    let host = Host::parse(&source.capture());
    let mount = host.mounts.iter().rfind(|mount| mount.stats.mount_point == MOUNT_POINT);
    let mount = mount.ok_or_else(|| Halt::Unavailable("the private mount's counters cannot be read".into()))?;
    // Before any file is opened, which on a shared client would touch the node's own state.
    if let Some(why) = mismatch(mount, order) {
        return Err(Halt::Unavailable(why));
    }
    if let Some((kb, device)) = order.settings.read_ahead_kb.zip(mount.device.as_ref()) {
        journal::set(Path::new(&paths::read_ahead(device)), kb)
            .map_err(|error| Halt::Unavailable(format!("{error:#}")))?;
    }
    let opening = Opening { path: MOUNT_POINT.into(), name: name.into(), files, workloads: workloads.to_vec() };
    let mut session = Session::open(worker, source, opening)?;
    session.target.private_mount = true;
    Ok(session)
}

/// How the mount differs from what was ordered. The kernel reports none of this as an error.
fn mismatch(mount: &Mount, order: &Order) -> Option<String> {
    if mount.connection_group.others() > 0 || !has_client(SocketAddr::new(order.server.ip(), 0)) {
        return Some("the kernel joined the private mount to the connections of another".into());
    }
    let (stats, settings) = (&mount.stats, order.settings);
    let connections = settings.nconnect.map(u64::from).or(order.options.number("nconnect")).unwrap_or(1);
    let rpc_slots = settings.rpc_slots.filter(|_| !stats.has_sessions());
    let asked_and_got = [
        ("connections", Some(connections), Some(stats.xprts.len() as u64)),
        ("RPC slots", rpc_slots.map(u64::from), mount.slots_per_connection().map(u64::from)),
        ("bytes of rsize", settings.rsize_bytes, stats.rsize()),
    ];
    asked_and_got.into_iter().find_map(|(what, asked, got)| {
        let (asked, got) = asked.zip(got).filter(|(asked, got)| asked != got)?;
        Some(format!("the private mount asked for {asked} {what} and got {got}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_splits_with_or_without_a_leading_slash() {
        assert_eq!(split_export("nas:/a:b").unwrap(), ("nas", "/a:b"));
        assert_eq!(split_export("nas:share/a").unwrap(), ("nas", "share/a"));
    }

    #[test]
    fn files_are_found_below_whichever_folder_was_mounted() {
        let place = |path: &str, mount_point, below| {
            moved(&DataFile { path: path.into(), bytes: 1 }, mount_point, Path::new(below)).unwrap().path
        };
        assert_eq!(place("/data/a/b", "/data", ""), "/run/nfstune/mnt/a/b");
        assert_eq!(place("/bound/b", "/bound", "a"), "/run/nfstune/mnt/a/b");
        assert_eq!(place("/model.bin", "/model.bin", "a/b"), "/run/nfstune/mnt/a/b");
    }
}
