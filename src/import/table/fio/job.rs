//! What either of fio's formats says of a job, and the row that jobs make together.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use crate::import::paste;
use crate::import::table::heading::{self, Unit};
use crate::import::table::model::{Hints, Row, Table, excerpt};
use crate::observe::Point;
use crate::units;

const MOST_BYTES: u64 = 64 * units::MIB;
/// These wait for each read, whatever `iodepth` says.
const SYNC_ENGINES: [&str; 9] =
    ["sync", "psync", "vsync", "pvsync", "pvsync2", "mmap", "splice", "filestat", "libcufile"];
/// These can queue, even where a limit on the rate gave them no cause to. Any other engine is judged by what it did.
const QUEUEING_ENGINES: [&str; 5] = ["libaio", "io_uring", "posixaio", "windowsaio", "null"];

const MOSTLY_SUBMITTING: &str = "libaio spent most of its time submitting. If direct=1 was not set, it waited for each \
    read, and iodepth had no effect. fio's JSON shows which.";

/// One job, or one reporting group of them.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub name: String,
    pub error: i64,
    /// The threads or processes that it stands for.
    pub threads: f64,
    pub options: Options,
    /// The percentage of its submissions that found no other in flight.
    pub alone_percent: f64,
    /// Whether it filled a queue, but did each whole read while submitting it, as buffered libaio does.
    pub reads_while_submitting: bool,
    /// Whether it looks like that, in an output that does not show `direct`.
    pub may_read_while_submitting: bool,
    pub read: Rate,
    pub write: Rate,
    /// Both together, under `unified_rw_reporting`.
    pub mixed: Rate,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub iodepth: f64,
    pub engine: Option<String>,
    pub rw: Option<String>,
    pub bs: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    pub bytes: Option<f64>,
    pub iops: f64,
}

/// Refuses what neither of the readers can take.
pub fn check(text: &str) -> Result<()> {
    ensure!(text.len() as u64 <= MOST_BYTES, "fio's output may have {}; split it", units::size(MOST_BYTES));
    let is_version = |own: &str| {
        own.trim_start().starts_with("\"fio version\"")
            || own.strip_prefix("fio-").is_some_and(|number| number.starts_with(char::is_numeric))
    };
    if let Some((node, _)) = text.lines().filter_map(paste::prefixed).find(|(_, own)| is_version(own)) {
        bail!(
            "its lines start with a name such as {}, and do not show which nodes ran together; \
             give one node's output without that, or run fio with --client",
            excerpt(node)
        );
    }
    Ok(())
}

/// A row for each set of jobs that ran together. No set is empty.
pub fn table(sets: &[Vec<Job>], hints: &Hints) -> Result<Table> {
    ensure!(!sets.is_empty(), "fio's output has no job's result; copy all of it, or run fio again");
    ensure!(hints.depth_column.is_none(), "fio's concurrency is iodepth x jobs; leave out --depth-column");
    let jobs = || sets.iter().flatten();
    let has_bytes = jobs().flat_map(Job::rates).all(|rate| rate.bytes.is_some() || rate.iops == 0.0);
    let by_iops = !has_bytes || hints.throughput_column.as_ref().is_some_and(|typed| heading::same_name("iops", typed));
    let mut table = Table {
        depth_name: "iodepth x numjobs".into(),
        throughput_name: if by_iops { "iops" } else { "bw_bytes" }.into(),
        unit: Unit {
            name: Some(if by_iops { "IOPS" } else { "B/s" }.into()),
            bytes_per_second: (!by_iops).then_some(1.0),
        },
        ..Table::default()
    };
    let amount = |rate: Rate| if by_iops { rate.iops } else { rate.bytes.unwrap_or(0.0) };
    let any_reads = jobs().any(|job| amount(job.read) > 0.0);
    for together in sets {
        let name = excerpt(&together[0].name);
        let throughput: f64 = together.iter().flat_map(Job::rates).map(amount).sum();
        let depth: f64 = together.iter().map(Job::depth).sum();
        let only_wrote = together.iter().all(|job| amount(job.read) + amount(job.mixed) == 0.0);
        if let Some(failed) = together.iter().find(|job| job.error != 0) {
            table.notes.push(format!("Left out job {name}, which ended with error {}.", failed.error));
        } else if !(1e-9..1e30).contains(&throughput) || any_reads && only_wrote {
            table.notes.push(format!("Left out job {name}, which read nothing."));
        } else {
            ensure!((1.0..1e30).contains(&depth), "job {name} shows no iodepth; copy all of fio's output");
            table.rows.push(Row { point: Point { depth, throughput }, labels: together[0].labels() });
            if together.iter().any(|job| job.name != together[0].name) {
                table.notes.push("Jobs with no `stonewall` between them ran together, and were added up.".into());
            }
            if together.iter().any(|job| job.options.iodepth > 1.0 && job.waits_for_each_read()) {
                table.notes.push("iodepth counts as 1 where the engine waited for each read.".into());
            }
            if together.iter().any(|job| job.options.iodepth > 1.0 && job.may_read_while_submitting) {
                table.notes.push(MOSTLY_SUBMITTING.into());
            }
        }
    }
    Ok(table)
}

impl Job {
    /// Whether libaio spent most of each thread's time in submissions that take this long.
    pub fn mostly_submits(&self, each_seconds: f64) -> bool {
        self.options.engine.as_deref() == Some("libaio") && self.read.iops * each_seconds / self.threads > 0.5
    }

    /// `mixed` repeats the two directions where they are given too.
    fn rates(&self) -> Vec<Rate> {
        let apart = [self.read, self.write];
        if apart.iter().any(|rate| rate.iops > 0.0 || rate.bytes > Some(0.0)) { apart.into() } else { vec![self.mixed] }
    }

    fn depth(&self) -> f64 {
        self.threads * if self.waits_for_each_read() { 1.0 } else { self.options.iodepth }
    }

    fn waits_for_each_read(&self) -> bool {
        let engine = self.options.engine.as_deref().unwrap_or_default();
        SYNC_ENGINES.contains(&engine)
            || self.alone_percent >= 99.9 && !QUEUEING_ENGINES.contains(&engine)
            || self.reads_while_submitting
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let Options { iodepth, engine, rw, bs } = self.options.clone();
        let block = match bs {
            Some(text) => Some(units::parse_size(&text).map_or(text, block_name)),
            None => self.rates().into_iter().find_map(Rate::block_bytes).map(block_name),
        };
        let counts = [("numjobs", self.threads), ("iodepth", iodepth)].map(|(name, n)| (name, Some(n.to_string())));
        let labels = [("bs", block), ("rw", rw), ("ioengine", engine)].into_iter().chain(counts);
        labels.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

impl Rate {
    /// The power of two that the two rates point to.
    fn block_bytes(self) -> Option<u64> {
        let power = (self.bytes? / self.iops).log2();
        ((power - power.round()).abs() < 0.05).then(|| power.round().exp2() as u64)
    }
}

fn block_name(bytes: u64) -> String {
    match bytes {
        _ if bytes.is_multiple_of(units::MIB) => format!("{}m", bytes / units::MIB),
        _ if bytes.is_multiple_of(units::KIB) => format!("{}k", bytes / units::KIB),
        _ => bytes.to_string(),
    }
}
