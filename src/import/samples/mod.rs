//! Samples that another tool took, made into the run that a live watch would have saved.
//!
//! Each source becomes a [`reading::Reading`] for each mount and moment, and those go through the live watch's recorder.
//! Text is read a piece at a time, so that memory does not grow with it.

mod choice;
mod clock;
mod metrics;
mod node;
mod rates;
mod reading;
mod recording;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

pub use choice::Wanted;

use self::choice::Filter;
use self::metrics::Readings;
use self::node::Node;
use self::rates::Rates;
use super::prometheus::{self, Metrics};
use super::{copies, nfsiostat, paste};
use crate::files::MAX_INPUT_BYTES;
use crate::host::escapes::{escape, unescape};
use crate::host::paths;
use crate::run::{HostSnapshot, Run, Tool};
use crate::units::{self, GIB};

/// Ten days of one NFSv4.2 mount at a copy a second.
pub const MAX_TEXT_BYTES: u64 = 4 * GIB;
const WHAT_IS_READ: &str =
    "give copies of /proc/self/mountstats, nfsiostat's output, or the JSON of Prometheus's query_range";

#[derive(Default)]
pub struct Samples {
    filter: Filter,
    nodes: BTreeMap<Option<String>, Node>,
    metrics: Metrics,
    /// The nodes whose own files named them.
    self_named: BTreeSet<String>,
}

/// Where one node's text stands, in one file.
struct Readers {
    copies: copies::Splitter,
    nfsiostat: nfsiostat::Parser,
    rates: Rates,
}

impl Samples {
    pub fn new(wanted: Wanted) -> Self {
        Self { filter: Filter::new(wanted), ..Self::default() }
    }

    /// Reads one file, of which `next_piece` gives some whole lines at a time.
    pub fn read(&mut self, mut next_piece: impl FnMut() -> Result<Option<String>>) -> Result<()> {
        let mut piece = next_piece()?.unwrap_or_default();
        ensure!(!piece.trim().is_empty(), "the file is empty; check that it was copied whole");
        let is_our_own = piece.trim_start_matches(|c: char| c == '{' || c.is_whitespace()).starts_with("\"schema\"");
        ensure!(!is_our_own, "this is a saved run or a result; give a run to `nfstune report`");
        if prometheus::answer_in(&piece).is_some() {
            while let Some(more) = next_piece()? {
                piece += &more;
                let limit = || units::size(MAX_INPUT_BYTES);
                ensure!(
                    piece.len() as u64 <= MAX_INPUT_BYTES,
                    "past the limit of {} for JSON; split the time",
                    limit()
                );
            }
            let text = paste::plain(&piece);
            return self.metrics.read(prometheus::answer_in(&text).unwrap_or(&text));
        }
        let given = self.filter.wanted.interval.map(|interval| interval.as_secs_f64());
        let interval = given.or_else(|| nfsiostat::typed_interval(&piece).map(f64::from));
        let hostnames = settings::hostnames(&piece);
        ensure!(hostnames.len() < 2, "it holds the samples of several nodes; give each node's in a file of its own");
        let owner = self.owner(hostnames.first().copied());
        let mut readers = BTreeMap::new();
        if !self.read_piece(&piece, &owner, &mut readers, interval) {
            bail!(not_samples(&piece));
        }
        while let Some(piece) = next_piece()? {
            self.read_piece(&piece, &owner, &mut readers, interval);
        }
        for (name, Readers { copies, mut nfsiostat, mut rates }) in readers {
            let (node, filter) = (self.nodes.entry(name).or_default(), &mut self.filter);
            add_copies(node, filter, copies.finish());
            add_reports(node, filter, &mut rates, nfsiostat.finish());
            rates.finish(&mut node.totals).into_iter().for_each(|reading| node.add(Tool::Nfsiostat, 0, reading));
        }
        Ok(())
    }

    /// The node of a file's text. One that names none goes with the only node whose files do.
    fn owner(&mut self, hostname: Option<&str>) -> Option<String> {
        let Some(name) = hostname.map(str::to_owned) else {
            return self.self_named.first().filter(|_| self.self_named.len() == 1).cloned();
        };
        if self.self_named.is_empty() && self.nodes.len() == 1 {
            let unnamed = self.nodes.remove(&None);
            self.nodes.extend(unnamed.map(|node| (Some(name.clone()), node)));
        }
        self.self_named.insert(name.clone());
        Some(name)
    }

    /// Returns whether it held anything that is read here.
    fn read_piece(
        &mut self,
        piece: &str,
        owner: &Option<String>,
        readers: &mut BTreeMap<Option<String>, Readers>,
        interval: Option<f64>,
    ) -> bool {
        let mut is_known = false;
        for paste::Node { name, text } in paste::clean(piece) {
            let name = name.or_else(|| owner.clone());
            if !self.filter.takes_node(name.as_deref()) {
                is_known = true;
                continue;
            }
            let (copies, nfsiostat) = Default::default();
            let own = readers.entry(name.clone()).or_insert(Readers { copies, nfsiostat, rates: Rates::new(interval) });
            let node = self.nodes.entry(name).or_default();
            add_copies(node, &mut self.filter, own.copies.read(&text));
            add_reports(node, &mut self.filter, &mut own.rates, own.nfsiostat.read(&text));
            is_known |= node.settings.read(&text) || own.copies.has_entries || own.nfsiostat.has_reports();
        }
        is_known
    }

    /// Reads the one copy of mountstats in a sosreport, with the node's settings. `date` is what that command printed.
    pub fn read_snapshot(&mut self, snapshot: HostSnapshot, date: &str) -> Result<()> {
        let text = snapshot.files.get(paths::MOUNTSTATS).context("the folder has no proc/self/mountstats")?;
        let name = self.owner(snapshot.files.get(paths::HOSTNAME).map(|name| name.trim()));
        if self.filter.takes_node(name.as_deref()) {
            let node = self.nodes.entry(name).or_default();
            add_copies(node, &mut self.filter, copies::split(&format!("{date}\n{text}")));
            node.snapshot = snapshot;
        }
        Ok(())
    }

    /// The run of the mount that was wanted, or else of the busiest.
    pub fn finish(self) -> Result<Run> {
        let Self { mut filter, mut nodes, metrics, .. } = self;
        let mut mounts = metrics.into_mounts();
        // An older node_exporter gives no mount point, but a path can only mean the one export that there is.
        let is_alone = mounts.windows(2).all(|pair| pair[0].export == pair[1].export);
        if let Some(path) = filter.wanted.mount.as_ref().filter(|path| path.is_absolute() && is_alone) {
            mounts.iter_mut().for_each(|mount| _ = mount.mount_point.get_or_insert(escape(&path.to_string_lossy())));
        }
        for (scrape, mount) in mounts.into_iter().enumerate() {
            let mount_point = unescape(mount.mount_point.as_ref().unwrap_or(&mount.export));
            if filter.takes_node(mount.node.as_deref()) && filter.takes_mount(&mount_point, &unescape(&mount.export)) {
                let node = nodes.entry(mount.node.clone()).or_default();
                Readings::of(&mount)?.all().for_each(|reading| node.add(Tool::Prometheus, scrape, reading));
            }
        }
        nodes.values_mut().flat_map(|node| node.mounts.values_mut()).for_each(|recording| recording.end());
        let choice = filter.choose(&nodes)?;
        let name = choice.node.as_deref().or(filter.wanted.node.as_deref());
        let run = nodes.remove(&choice.node).and_then(|node| node.into_run(name, &choice.mount));
        let mut run = run.context("no sample is left")?;
        run.watch.iter_mut().for_each(|watch| watch.other_busy_mounts.clone_from(&choice.other_busy_mounts));
        Ok(run)
    }
}

fn add_copies(node: &mut Node, filter: &mut Filter, copies: Vec<copies::Copy>) {
    copies
        .into_iter()
        .for_each(|copy| node.add_copy(copy, |mount_point, export| filter.takes_mount(mount_point, export)));
}

fn add_reports(
    node: &mut Node,
    filter: &mut Filter,
    rates: &mut Rates,
    reports: impl IntoIterator<Item = nfsiostat::Report>,
) {
    for report in reports.into_iter().filter(|report| filter.takes_mount(&report.mount_point, &report.export)) {
        rates.add(report, &mut node.totals).into_iter().for_each(|reading| node.add(Tool::Nfsiostat, 0, reading));
    }
}

/// When a text starts: the date of its first copy of mountstats, and the age of the oldest mount in that.
pub fn start_of(text: &str) -> (Option<Timestamp>, Option<u64>) {
    let first_copy = |node: &paste::Node| {
        let mut splitter = copies::Splitter::default();
        node.text.split_inclusive('\n').find_map(|line| splitter.read(line).pop()).or_else(|| splitter.finish().pop())
    };
    let copies: Vec<_> = paste::clean(text).iter().filter_map(first_copy).collect();
    let ages = copies.iter().flat_map(|copy| &copy.entries).filter_map(|entry| entry.stats.age_seconds);
    (copies.iter().filter_map(|copy| copy.time).min(), ages.max())
}

fn not_samples(text: &str) -> String {
    let what = match () {
        () if text.contains('\0') => "this is no text (unpack it, if it is compressed)",
        () if text.contains("rkB_nor/s") => "this is sysstat's nfsiostat, which shows no times",
        () if text.contains(prometheus::PREFIX) => "these are metrics, and not an answer of Prometheus's query API",
        () if text.contains("Stats for ") => "this is a summary by the mountstats tool, which `inspect --from` reads",
        () if text.contains("avg RTT") || text.contains("READ:") => {
            "the lines with `mounted on` are missing or changed"
        }
        () => "no samples are in it",
    };
    format!("{what}; {WHAT_IS_READ}")
}
