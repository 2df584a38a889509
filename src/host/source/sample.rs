//! Taking a sample of one mount. It runs around every step and once a second, so it reads no more than it must.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};
use std::time::Duration;

use jiff::Timestamp;
use nix::time::{ClockId, clock_gettime};

use super::{KERNEL_READ_BYTES, LimitedCgroups, Source, lines_where, sockets};
use crate::host::escapes::escape_invalid;
use crate::host::link::{RECEIVED_FILE, SENT_FILE};
use crate::host::mountstats::{self, Header};
use crate::host::switches::Switches;
use crate::host::transports::{CLOSED, INFO_FILE, STATE_FILE};
use crate::host::{LiveTransport, Mount, Xprt, live_transports, mountinfo, paths};
use crate::run::{CpuQuota, LinkFaults, Sample};

impl Source {
    /// The counters now, without `threads`. Never touches a mount. `mountstats` is empty once the mount is gone.
    pub fn sample(&self, mount: Option<&Mount>) -> Sample {
        let (mountstats, monotonic_us) = self.entry_now(mount);
        self.sample_around(mount, mountstats, monotonic_us)
    }

    /// As [`Self::sample`], with an entry that was read at `monotonic_us`.
    pub fn sample_around(&self, mount: Option<&Mount>, mountstats: String, monotonic_us: u64) -> Sample {
        let cgroups = self.limited_cgroups();
        let mut moment = Moment::new(self, &cgroups);
        let sample = moment.sample_around(mount, mountstats, monotonic_us);
        Sample { link_faults: mount.and_then(|mount| moment.link_faults(mount)), ..sample }
    }

    /// The mount's entry, which is empty once it is gone, and the time of the reading.
    pub fn entry_now(&self, mount: Option<&Mount>) -> (String, u64) {
        mount.and_then(|mount| self.entry_of(mount)).unwrap_or_else(|| (String::new(), monotonic_us()))
    }

    /// The mount's entry, and the moment at which the kernel wrote it.
    fn entry_of(&self, mount: &Mount) -> Option<(String, u64)> {
        let place = match &mount.device {
            Some(device) => Some(self.place_in_stack(&mount.stats.mount_point, device)?),
            None => None,
        };
        let mut lines = BufReader::with_capacity(KERNEL_READ_BYTES, self.open(paths::MOUNTSTATS).ok()?);
        let mut line = Vec::new();
        let mut found: Option<(String, u64)> = None;
        let (mut seen, mut inside) = (0, false);
        while lines.read_until(b'\n', &mut line).ok()? > 0 {
            if line.starts_with(b"device ") || line.starts_with(b"no device ") {
                if place.is_some_and(|place| seen > place) {
                    break;
                }
                let header = Header::of_line(&escape_invalid(&line))
                    .filter(|header| header.nfs_type.is_some() && header.mount_point == mount.stats.mount_point);
                inside = header.as_ref().is_some_and(|header| match place {
                    Some(place) => place == seen,
                    None => header.export == mount.stats.export,
                });
                seen += usize::from(header.is_some());
                if inside {
                    // Device numbers are used again: another export under the same one is another mount.
                    header.filter(|header| header.export == mount.stats.export)?;
                    found = Some((String::new(), monotonic_us()));
                }
            }
            if let Some((entry, _)) = found.as_mut().filter(|_| inside) {
                entry.push_str(&escape_invalid(&line));
            }
            line.clear();
        }
        found
    }

    /// How many NFS mounts on the same folder come before this one. mountstats has no device, but the same order.
    fn place_in_stack(&self, mount_point: &str, device: &str) -> Option<usize> {
        let table = self.read(paths::MOUNTINFO)?;
        let stack = mountinfo::nfs_lines(&table).filter(|line| line.mount_point() == mount_point);
        stack.enumerate().filter(|(_, line)| line.device == device).map(|(place, _)| place).last()
    }
}

/// The node at one moment. What the samples of several mounts share is read once, when the first needs it.
pub struct Moment<'a> {
    source: &'a Source,
    cgroups: &'a LimitedCgroups,
    cpu: Option<(String, Vec<CpuQuota>)>,
    files: HashMap<String, Option<String>>,
    switches: Option<Switches>,
    established: sockets::Established,
}

impl<'a> Moment<'a> {
    pub fn new(source: &'a Source, cgroups: &'a LimitedCgroups) -> Self {
        Self { source, cgroups, cpu: None, files: HashMap::new(), switches: None, established: Default::default() }
    }

    /// A sample with an entry that was read at `monotonic_us`, and without `link_faults`.
    pub fn sample_around(&mut self, mount: Option<&Mount>, mountstats: String, monotonic_us: u64) -> Sample {
        let (at, source) = (Timestamp::now(), self.source);
        let (cpu, quotas) = self.cpu.get_or_insert_with(|| {
            let cpu = lines_where(&source.read("/proc/stat").unwrap_or_default(), |line| line.starts_with("cpu"));
            (cpu, source.cpu_quotas(self.cgroups))
        });
        let (cpu, quotas) = (cpu.clone(), quotas.clone());
        let mut sample = Sample { at, monotonic_us, mountstats, cpu, quotas, ..Sample::default() };
        if let Some(mount) = mount.and_then(|mount| with_present_ports(mount, &sample.mountstats)) {
            sample.files = self.transport_and_link_files(&mount);
            if source.is_live() {
                sample.sockets = sockets::of_mount(&mount, &live_transports(&sample), &mut self.established);
            }
        }
        sample
    }

    pub fn link_faults(&mut self, mount: &Mount) -> Option<LinkFaults> {
        let link = mount.link.as_ref()?;
        let folder = paths::interface(link.lies_on.as_ref().unwrap_or(&link.name));
        let mut count = |name: &str| self.read(&format!("{folder}/statistics/{name}"))?.trim().parse::<u64>().ok();
        let mut sum = |names: &[&str]| names.iter().filter_map(|name| count(name)).reduce(u64::saturating_add);
        // The second is a packet for which the card had no buffer, which /proc/net/dev also counts as dropped.
        let drops = sum(&["rx_dropped", "rx_missed_errors", "tx_dropped"])?;
        Some(LinkFaults { drops, errors: sum(&["rx_errors", "tx_errors"])? })
    }

    fn read(&mut self, path: &str) -> Option<&String> {
        self.files.entry(path.into()).or_insert_with(|| self.source.read(path)).as_ref()
    }

    fn transport_and_link_files(&mut self, mount: &Mount) -> BTreeMap<String, String> {
        let late = if mount.live.is_empty() { self.transports_opened_since(mount) } else { Vec::new() };
        let mut paths = Vec::new();
        for transport in mount.live.iter().chain(&late) {
            let info = format!("{}/{INFO_FILE}", transport.path);
            // The state only tells whether a closed connection is being made again.
            if self.read(&info).is_none_or(|text| text.trim().is_empty() || text.starts_with(CLOSED)) {
                paths.push(format!("{}/{STATE_FILE}", transport.path));
            }
            paths.push(info);
        }
        if let Some(link) = &mount.link {
            paths.extend(
                [RECEIVED_FILE, SENT_FILE].map(|counter| format!("{}/{counter}", paths::interface(&link.name))),
            );
        }
        paths.into_iter().filter_map(|path| self.read(&path).cloned().map(|text| (path, text))).collect()
    }

    /// An idle mount's connections are closed, and on 6.1 cannot be recognised until load opens them.
    fn transports_opened_since(&mut self, mount: &Mount) -> Vec<LiveTransport> {
        if mount.stats.xprts.iter().all(|xprt| xprt.port == 0) {
            return Vec::new();
        }
        let switches = self.switches.get_or_insert_with(|| {
            let mut files = BTreeMap::new();
            self.source.copy_transports(&mut files);
            Switches::parse(&files)
        });
        switches.by_source_port(mount).map(|name| switches.transports(name).to_vec()).unwrap_or_default()
    }
}

/// The mount with the source ports of `entry`, since a reconnect may change them.
fn with_present_ports<'a>(mount: &'a Mount, entry: &str) -> Option<Cow<'a, Mount>> {
    // Most of an entry is its table of calls, which comes after the connections.
    let head = entry.split_inclusive("per-op statistics\n").next()?;
    let xprts = mountstats::parse(head).pop()?.xprts;
    let (mut mount, port) = (Cow::Borrowed(mount), |xprt: &Xprt| xprt.port);
    if xprts.iter().map(port).ne(mount.stats.xprts.iter().map(port)) {
        mount.to_mut().stats.xprts = xprts;
    }
    Some(mount)
}

/// The clock of [`Sample::monotonic_us`].
pub fn monotonic_us() -> u64 {
    let since_boot = clock_gettime(ClockId::CLOCK_MONOTONIC).map(Duration::from).unwrap_or_default();
    u64::try_from(since_boot.as_micros()).unwrap_or(u64::MAX)
}
