//! Making one private mount after another, and checking that each is what was asked for.

use std::collections::hash_map::{Entry, HashMap};
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, anyhow};

use super::host_wide::{inherit, restore_from_journal};
use super::isolation::{alias, alias_obstacle, has_client, mount_obstacle, trial_obstacle};
use super::journal;
use super::lock::{Lock, STATE_FOLDER, wait_for};
use super::options::{private_options, versions};
use super::other_mounts::Census;
use crate::host::{Host, Mount, MountOptions, MountStats, MountTraits, Source, Transport, Tunable, paths};
use crate::measure::halt::Halt;
use crate::measure::process::Worker;
use crate::measure::protocol::{Access, MOUNT_POINT, MountAttempt, Opening, Reply, Request};
use crate::measure::session::Session;
use crate::measure::signals::Signals;
use crate::run::{DataFile, Operation, Pattern, Target, TrialSettings};

const NFS_PORT: u16 = 2049;
const NFS_RDMA_PORT: u16 = 20049;
/// How long to wait for another run's trials of the same server, for a worker to put settings back, and for a client to go.
const RUN_PATIENCE: Duration = Duration::from_secs(60);
const RESTORE_PATIENCE: Duration = Duration::from_secs(1);
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

/// What one run keeps between its private mounts.
#[derive(Default)]
pub struct Mounter {
    /// Held from the first mount to the end of the run, so that two runs' trials neither join nor disturb each other.
    locks: HashMap<IpAddr, Lock>,
    /// A name may stand for several servers, and all trials have to meet the same one.
    addresses: HashMap<String, IpAddr>,
    /// The mounts that others made while host-wide settings were changed.
    pub made_meanwhile: Vec<String>,
}

/// One private mount to make.
struct Order {
    /// `HOST:/EXPORT`, then others to fall back on.
    sources: Vec<String>,
    server: SocketAddr,
    options: MountOptions,
    settings: TrialSettings,
    access: Access,
}

impl Mounter {
    /// A copy of a live mount with other settings, reading the same files or writing to the same folder.
    pub fn copy_of(
        &mut self,
        signals: &Rc<Signals>,
        live: &Mount,
        target: &Target,
        settings: TrialSettings,
        opening: Opening,
    ) -> Result<Session, Halt> {
        let address = match (trial_obstacle(live), live.stats.server_address()) {
            (None, Some(address)) => address,
            (why, _) => return Err(Halt::Unavailable(why.unwrap_or_default())),
        };
        let (host, folder) = split_export(&live.stats.export)?;
        // A bind mount shows as an export of its own, which may be a file, or a folder that the server will not mount.
        let sources = Path::new(folder).ancestors().map(|folder| format!("{host}:{}", folder.display())).collect();
        let server = SocketAddr::new(alias(address), live.server_port.unwrap_or(NFS_PORT));
        let (options, access) = (live.stats.options.clone(), access(&opening, &live.stats.options));
        let order = Order { sources, server, options, settings: inherit(settings, live), access };
        let attempt = || {
            let (worker, mounted) = self.mount(signals, Worker::spawn(signals)?, &order)?;
            let below = Path::new(folder).strip_prefix(split_export(&mounted.source)?.1).unwrap_or(Path::new(""));
            let moved = |path: &str| moved(path, &target.mount_point, below);
            let files = target.files.iter().filter_map(|file| Some(DataFile { path: moved(&file.path)?, ..*file }));
            let path = target.scratch.as_ref().map_or(Some(MOUNT_POINT.into()), |scratch| moved(&scratch.path));
            let path = path.context("the folder does not lie under its mount point")?.into();
            open(
                worker,
                &order,
                Opening { path, name: live.stats.export.clone(), files: Some(files.collect()), ..opening },
            )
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
        opening: Opening,
    ) -> Result<Session, Halt> {
        let options = MountOptions::parse(options.unwrap_or_default());
        let traits = MountTraits::of("nfs", &options);
        if let Some(why) = mount_obstacle(&traits) {
            return Err(Halt::Unavailable(why.into()));
        }
        let mut worker = Worker::spawn(signals)?;
        let address = self.resolve(&mut worker, export)?;
        let usual_port = if traits.is_over(Transport::Rdma) { NFS_RDMA_PORT } else { NFS_PORT };
        let port = options.value("port").map(str::parse).transpose().context("port= takes a number up to 65535")?;
        let port = port.filter(|port| *port != 0).unwrap_or(usual_port);
        let server = match alias_obstacle(address, &traits) {
            None => SocketAddr::new(alias(address), port),
            // With nothing changed, a mount that the node makes meanwhile loses nothing by joining this one.
            Some(_) if settings.is_unchanged() && !is_mounted(address) => SocketAddr::new(address, port),
            Some(why) => return Err(Halt::Unavailable(why.into())),
        };
        let order =
            Order { sources: vec![export.into()], server, access: access(&opening, &options), options, settings };
        let (worker, _) = self.mount(signals, worker, &order)?;
        open(worker, &order, Opening { path: MOUNT_POINT.into(), name: export.into(), ..opening })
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
        // Whatever root's umask, since a worker may go on as the user who ran sudo.
        let open_to_all = |()| fs::set_permissions(STATE_FOLDER, fs::Permissions::from_mode(0o755));
        fs::create_dir_all(MOUNT_POINT)
            .and_then(open_to_all)
            .with_context(|| format!("cannot create {MOUNT_POINT}"))?;
        let mut attempts = Vec::new();
        for (source, version) in
            order.sources.iter().flat_map(|source| versions(&order.options).into_iter().map(move |v| (source, v)))
        {
            let options = private_options(&order.options, &version, order.server, order.settings);
            attempts.push(MountAttempt { source: source.clone(), options });
        }
        let awaited = format!("a request to mount {}", order.sources[0]);
        let before = Census::take();
        let reply = worker.ask(&Request::Mount { attempts, settings: order.settings, access: order.access }, &awaited);
        if reply.is_err() {
            // The worker puts the settings back as it leaves. If it was killed, the journal has them.
            worker.dismiss(RESTORE_PATIENCE);
            restore_from_journal()?;
        }
        if worker.counters().has_changed_host.load(Relaxed) {
            self.made_meanwhile.extend(Census::take().made_since(&before, order.server.ip()));
        }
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
            let lock = wait_for(RUN_PATIENCE, take, |time| signals.sleep(time))?.ok_or_else(busy)?;
            vacant.insert(lock);
        }
        let gone = wait_for(CLIENT_PATIENCE, || Ok((!has_client(server)).then_some(())), |time| signals.sleep(time))?;
        let why = || format!("another mount, or a trial that met a hung server, still has connections to {server}");
        gone.ok_or_else(|| Halt::Unavailable(why()))
    }
}

fn access(opening: &Opening, options: &MountOptions) -> Access {
    match opening.writes() && !options.has("ro") {
        true if options.has("sync") => Access::Synchronous,
        true => Access::Writable,
        false => Access::ReadOnly,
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

/// A path on the live mount, as the private mount shows it. `below` leads from its root to the live mount's.
fn moved(path: &str, mount_point: &str, below: &Path) -> Option<String> {
    let within = Path::new(path).strip_prefix(mount_point).ok()?;
    let path: PathBuf = Path::new(MOUNT_POINT).join(below).join(within).components().collect();
    path.to_str().map(Into::into)
}

fn open(worker: Worker, order: &Order, opening: Opening) -> Result<Session, Halt> {
    let source = Source { pid: Some(worker.id()), ..Source::this_node() };
    let host = Host::parse(&source.capture());
    let mount = host.mounts.iter().rfind(|mount| mount.stats.mount_point == MOUNT_POINT);
    let mount = mount.ok_or_else(|| Halt::Unavailable("the private mount's counters cannot be read".into()))?;
    // Before any file is opened, which on a shared client would touch the node's own state.
    if let Some(why) = mismatch(mount, order) {
        return Err(Halt::Unavailable(why));
    }
    // A server gives no write delegation for a file that a trial holds open, but small files are opened again and again.
    let reopens_files = opening.workloads.iter().any(|workload| workload.pattern == Pattern::SmallFiles);
    if reopens_files && mount.stats.is_v4() && is_mounted(order.server.ip().to_canonical()) {
        let why = "on NFSv4, opening small files from a private mount could cost a program on this node its lock";
        return Err(Halt::Unavailable(why.into()));
    }
    if let Some((kb, device)) = order.settings.read_ahead_kb.zip(mount.device.as_ref()) {
        journal::set(Path::new(&paths::read_ahead(device)), kb)
            .map_err(|error| Halt::Unavailable(format!("{error:#}")))?;
    }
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
    let connections = settings.nconnect.map(u64::from).or(order.options.number(Tunable::Nconnect.name())).unwrap_or(1);
    let rpc_slots = settings.rpc_slots.filter(|_| !stats.has_sessions());
    let asked_and_got = [
        ("connections", Some(connections), Some(stats.xprts.len() as u64)),
        ("RPC slots", rpc_slots.map(u64::from), mount.slots_per_connection().map(u64::from)),
        ("bytes of rsize", settings.rsize_bytes, stats.rsize()),
        ("bytes of wsize", settings.wsize_bytes, stats.largest_request(Operation::Write)),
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
        let place = |path: &str, mount_point, below| moved(path, mount_point, Path::new(below)).unwrap();
        assert_eq!(place("/data/a/b", "/data", ""), "/run/nfstune/mnt/a/b");
        assert_eq!(place("/bound/b", "/bound", "a"), "/run/nfstune/mnt/a/b");
        assert_eq!(place("/model.bin", "/model.bin", "a/b"), "/run/nfstune/mnt/a/b");
    }
}
