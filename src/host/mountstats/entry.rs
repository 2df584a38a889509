//! From records to entries. What is damaged is left out, so that no wrong number comes of it.

use super::header::Header;
use super::records::{self, Kind, Record};
use super::{ByteCounters, MountStats, OpCounters, Xprt};
use crate::host::{MountOptions, Transport, Tunable, Version};

/// Twice the kernel's default for all the mounts of a namespace. [`parse`] stops there.
pub const MOST_MOUNTS: usize = 200_000;
const MOST_OPTIONS: usize = 64;
const MOST_EVENTS: usize = 64;
const COLUMNS_WITHOUT_ERRORS: usize = 8;

/// Every NFS mount in the text, in order.
pub fn parse(text: &str) -> Vec<MountStats> {
    let mut mounts = Vec::new();
    let mut open: Option<Draft> = None;
    records::for_each(text, |record| {
        if record.kind == Kind::Header {
            mounts.extend(open.take().map(Draft::finish));
            // A line that stops at `nfs` may have gone on to `nfsd`, whose source names no server.
            let is_sure = |header: &Header| !record.may_be_cut || header.export.contains(':');
            open =
                Header::of_record(record).filter(is_sure).filter(|_| mounts.len() < MOST_MOUNTS).and_then(Draft::begin);
        } else if open.as_ref().is_some_and(|draft| draft.has_ended_before(record)) {
            mounts.extend(open.take().map(Draft::finish));
        } else if let Some(draft) = &mut open {
            draft.add(record);
        }
    });
    mounts.extend(open.map(Draft::finish));
    mounts
}

/// Whether the text holds an entry of any file system.
pub fn is_capture(text: &str) -> bool {
    let mut found = false;
    records::for_each(text, |record| {
        found = found || (record.kind == Kind::Header && Header::of_record(record).is_some())
    });
    found
}

impl MountStats {
    /// A mount of which only the options in force are known. A tool may have cut them short.
    pub fn of_options(export: &str, mount_point: &str, mut options: MountOptions) -> Self {
        options.0.truncate(if options.is_whole() { MOST_OPTIONS } else { options.0.len().saturating_sub(1) });
        let fs_type = if Version::asked(&options).is_some_and(Version::is_v4) { "nfs4" } else { "nfs" }.into();
        let stats =
            Self { export: export.into(), mount_point: mount_point.into(), fs_type, options, ..Self::default() };
        Draft { stats, ..Draft::default() }.finish()
    }
}

#[derive(Default)]
struct Draft {
    stats: MountStats,
    /// From `p/v:`, which has no minor version.
    major_version: Option<char>,
    /// The width of the per-op table, from its last whole row or else from the iostats version.
    columns: Option<usize>,
    in_table: bool,
    /// Whether `mountstats --raw` wrote it again. That prints one line for all connections, and only the rows that it knows.
    is_reprinted: bool,
    xprt_lost: bool,
    read_plus_lost: bool,
}

impl Draft {
    fn begin(header: Header) -> Option<Self> {
        let Header { export, mount_point, nfs_type } = header;
        let stats = MountStats { export, mount_point, fs_type: nfs_type?.into(), ..MountStats::default() };
        Some(Self { stats, ..Self::default() })
    }

    /// Whether the record is from another entry, whose header was lost.
    fn has_ended_before(&self, record: &Record) -> bool {
        match record.kind {
            Kind::Operation(name) => self.stats.operations.contains_key(name),
            Kind::Labelled("opts") => self.in_table || !self.stats.options.0.is_empty(),
            _ => self.in_table,
        }
    }

    fn add(&mut self, record: &Record) {
        match record.kind {
            Kind::Labelled("opts") => self.stats.options = options(record),
            Kind::Labelled("age") => self.stats.age_seconds = whole_numbers(record, 0, &[1]).first().copied(),
            Kind::Labelled("impl_id") => self.stats.implementation_id = implementation_id(record),
            Kind::Labelled("nfsv4") => self.add_v4_features(record),
            Kind::Labelled("events") => {
                self.stats.events = whole_numbers(record, 0, &[27, 25]).into_iter().take(MOST_EVENTS).collect();
            }
            Kind::Labelled("bytes") => self.stats.bytes = byte_counters(&whole_numbers(record, 0, &[8])),
            Kind::Labelled("xprt") => match xprt(record) {
                Some(xprt) => self.stats.xprts.push(xprt),
                None => self.xprt_lost = true,
            },
            Kind::Versions => self.add_versions(record),
            Kind::TableHeading => self.in_table = true,
            Kind::Operation(name) => self.add_operation(name, record),
            Kind::Header | Kind::Labelled(_) => {}
        }
    }

    fn add_v4_features(&mut self, record: &Record) {
        if !record.may_be_cut {
            let features = MountOptions::parse(&record.squeezed());
            self.stats.lists_sessions = Some(features.has("sessions"));
            self.stats.pnfs_driver = features.value("pnfs").filter(|name| !name.starts_with("not")).map(Into::into);
        }
    }

    fn add_versions(&mut self, record: &Record) {
        // The kernel puts two spaces here.
        self.is_reprinted = record.first.split_once(" p/v").is_some_and(|(version, _)| !version.ends_with(' '));
        let line = record.squeezed();
        self.columns = Some(COLUMNS_WITHOUT_ERRORS + usize::from(!line.starts_with("1.0")));
        self.major_version = line.split_once("100003/").and_then(|(_, rest)| rest.chars().next());
    }

    fn add_operation(&mut self, name: &str, record: &Record) {
        let expected = self.columns.map_or([9, 8], |columns| [columns; 2]);
        let numbers = whole_numbers(record, 0, &expected);
        let Some(row) = op_counters(&numbers) else {
            self.read_plus_lost |= name == "READ_PLUS";
            return;
        };
        // A row that is narrower than those above it was cut, perhaps inside its last number.
        if self.in_table
            && !self.stats.operations.is_empty()
            && numbers.len() < expected[0]
            && row.execute_ms < row.rtt_ms
        {
            self.read_plus_lost |= name == "READ_PLUS";
            return;
        }
        self.in_table = true;
        self.columns = Some(numbers.len());
        self.stats.operations.insert(name.to_owned(), row);
    }

    fn finish(mut self) -> MountStats {
        self.stats.version = self.version();
        self.stats.transport = self.transport();
        let asked = Tunable::Nconnect.number_in(&self.stats.options).unwrap_or(0);
        let may_lack_some = !self.in_table || self.is_reprinted && self.stats.xprts.len() == 1;
        if self.xprt_lost || (may_lack_some && (self.stats.xprts.len() as u64) < asked) {
            self.stats.xprts.clear();
        }
        if self.read_plus_lost || self.ends_before_read_plus() {
            self.stats.operations.remove("READ");
        }
        self.stats
    }

    fn version(&self) -> Option<String> {
        match Version::asked(&self.stats.options) {
            Some(Version { major: 4, minor: None }) => Some("4.0".into()),
            Some(version) => Some(version.to_string()),
            _ => match self.major_version? {
                '4' => (self.stats.lists_sessions == Some(false)).then(|| "4.0".into()),
                major => major.is_ascii_digit().then(|| major.into()),
            },
        }
    }

    fn transport(&self) -> Option<String> {
        let from_options = Transport::asked(&self.stats.options).map(Transport::name);
        self.stats.xprts.first().map(|xprt| xprt.protocol.as_str()).or(from_options).map(Into::into)
    }

    /// Whether an NFSv4.2 table stops above its READ_PLUS row, while READ alone falls short of what was read.
    fn ends_before_read_plus(&self) -> bool {
        let stats = &self.stats;
        let short =
            stats.operation("READ").zip(stats.bytes).is_some_and(|(read, all)| read.bytes_received < all.server_read);
        // The row came after the error column did, and lies below LAYOUTERROR, with which the table used to end.
        let has_errors = stats.operations.values().any(|row| row.errors.is_some());
        let is_all_there = stats.operation("LAYOUTERROR").is_some() && !self.is_reprinted;
        let stops_early = stats.operation("READ_PLUS").is_none() && !is_all_there;
        short && has_errors && stops_early && stats.version.as_deref() == Some("4.2")
    }
}

/// The record's numbers, less a last one that may have lost digits. Empty if they cannot be read.
fn whole_numbers(record: &Record, skip: usize, expected: &[usize]) -> Vec<u64> {
    let mut numbers = record.numbers(skip, expected).unwrap_or_default();
    let ends_in_digit = record.pieces().last().is_some_and(|piece| piece.ends_with(|c: char| c.is_ascii_digit()));
    if record.may_be_cut && ends_in_digit && numbers.last() != Some(&0) {
        numbers.pop();
    }
    numbers
}

fn options(record: &Record) -> MountOptions {
    let list = record.squeezed();
    let whole = if record.may_be_cut { list.rsplit_once(',').map_or("", |(whole, _)| whole) } else { &list };
    let end = whole.match_indices(',').nth(MOST_OPTIONS).map_or(whole.len(), |(at, _)| at);
    MountOptions::parse(&whole[..end])
}

/// From `name='...',domain='...',date='...'`, where most servers leave all three empty.
fn implementation_id(record: &Record) -> Option<String> {
    let line = record.pieces().map(str::trim).collect::<Vec<_>>().join(" ");
    let (name, rest) = line.strip_prefix("name='")?.rsplit_once("',domain='")?;
    let id = format!("{name} {}", rest.split('\'').next()?);
    Some(id.trim().to_owned()).filter(|id| !id.is_empty())
}

fn byte_counters(numbers: &[u64]) -> Option<ByteCounters> {
    let [buffered_read, buffered_written, direct_read, direct_written, server_read, server_written] =
        *numbers.first_chunk()?;
    Some(ByteCounters { buffered_read, buffered_written, direct_read, direct_written, server_read, server_written })
}

fn op_counters(numbers: &[u64]) -> Option<OpCounters> {
    let [ops, transmissions, major_timeouts, bytes_sent, bytes_received, queue_ms, rtt_ms, execute_ms] =
        *numbers.first_chunk()?;
    let errors = numbers.get(COLUMNS_WITHOUT_ERRORS).copied();
    Some(OpCounters {
        ops,
        transmissions,
        major_timeouts,
        bytes_sent,
        bytes_received,
        queue_ms,
        rtt_ms,
        execute_ms,
        errors,
    })
}

fn xprt(record: &Record) -> Option<Xprt> {
    let protocol = record.first.split_whitespace().next().filter(|word| word.starts_with(char::is_alphabetic))?;
    // How many fields come before `sends`, and the lengths that kernels have given the line.
    let (lead, lengths): (usize, &[usize]) = match protocol {
        "udp" => (2, &[10, 7]),
        "local" => (4, &[12, 9]),
        "rdma" => (5, &[27, 25, 24, 21]),
        _ => (5, &[13, 10]),
    };
    let numbers = whole_numbers(record, 1, lengths);
    let (&[sends, receives, bad_xids, outstanding_sum, backlog_sum], rest) =
        numbers.get(lead..)?.split_first_chunk()?;
    let slot_field = |index: usize| rest.get(index).copied().filter(|_| protocol != "rdma");
    Some(Xprt {
        protocol: protocol.into(),
        port: if protocol == "local" { 0 } else { numbers[0] },
        connects: (protocol != "udp").then(|| numbers[lead - 3]),
        idle_seconds: (protocol != "udp").then(|| numbers[lead - 1]),
        sends,
        receives,
        bad_xids,
        outstanding_sum,
        backlog_sum,
        most_slots_used: slot_field(0),
        sending_sum: slot_field(1),
        pending_sum: slot_field(2),
    })
}
