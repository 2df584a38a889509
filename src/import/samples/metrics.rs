//! node_exporter's metrics of one mount, put back into the form of mountstats.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::reading::{Reading, write_line, write_row};
use crate::host::escapes::unescape;
use crate::host::mountstats::Header;
use crate::host::{MOST_CONNECTIONS, OpCounters, Transport};
use crate::import::prometheus::{AGE, MountMetrics, PREFIX, QUERY, REQUESTS, Series};
use crate::run::{ShownConnection, ShownConnections, Timing};
use crate::statistics::ratio;

/// The columns of a call's row, each between `operations_` and `_total`.
const COLUMNS: [&str; 9] = [
    "requests",
    "transmissions",
    "major_timeouts",
    "sent_bytes",
    "received_bytes",
    "queue_time_seconds",
    "response_time_seconds",
    "request_time_seconds",
    "errors",
];
/// The line `bytes:`, each before `_total`.
const BYTES: &str = "read_bytes write_bytes direct_read_bytes direct_write_bytes total_read_bytes total_write_bytes \
                     read_pages write_pages";
/// The line `events:`, each between `event_` and `_total`. The waits for congestion are not exported, and not read here.
const EVENTS: &str = "inode_revalidate dnode_revalidate data_invalidate attribute_invalidate vfs_open vfs_lookup \
                      vfs_access vfs_update_page vfs_read_page vfs_read_pages vfs_write_page vfs_write_pages vfs_getdents \
                      vfs_setattr vfs_flush vfs_fsync vfs_lock vfs_file_release - truncation write_extension silly_rename \
                      short_read short_write jukebox_delay pnfs_read pnfs_write";
/// Each after `transport_`.
const TRANSPORT: [&str; 9] = [
    "sends_total",
    "receives_total",
    "backlog_queue_total",
    "bad_transaction_ids_total",
    "connect_total",
    "idle_time_seconds",
    "maximum_rpc_slots",
    "sending_queue_total",
    "pending_queue_total",
];
/// The row of a call that was never made is left out, unless it shows that its kind of request was counted.
const ALWAYS_KEPT: [&str; 4] = ["READ", "WRITE", "COMMIT", "GETATTR"];

pub struct Readings<'a> {
    mount: &'a MountMetrics,
    /// The lines that are the same at every moment.
    heading: String,
    bytes: Option<Vec<&'a Series>>,
    events: Option<Vec<Option<&'a Series>>>,
    calls: Vec<(&'a str, [Option<&'a Series>; 9])>,
    /// By the label `transport`, which is empty where only the last one is exported.
    connections: Vec<(&'a str, [Option<&'a Series>; 9])>,
    /// The mount's own requests for each that the last connection sent.
    about_connections: u8,
}

impl<'a> Readings<'a> {
    pub fn of(mount: &'a MountMetrics) -> Result<Self> {
        let series = |name: &str, part: &str| mount.series.get(name)?.get(part);
        let parts = |name: &str| mount.series.get(name).into_iter().flatten();
        let is_call = |name: &str| name.bytes().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == b'_');
        let kept =
            parts(REQUESTS).filter(|(call, made)| is_call(call) && !made.is_zero() || ALWAYS_KEPT.contains(&&***call));
        let row = |call: &str| COLUMNS.map(|column| series(&format!("operations_{column}_total"), call));
        let calls: Vec<_> = kept.map(|(call, _)| (call.as_str(), row(call))).collect();
        let lacks = |column: usize| calls.is_empty() || calls.iter().any(|(_, row)| row[column].is_none());
        if let Some(column) = [0, 3, 4, 5, 6, 7].into_iter().find(|column| lacks(*column)) {
            bail!("the answer lacks {PREFIX}operations_{}_total; ask for {QUERY}", COLUMNS[column]);
        }
        let are_rates = calls.iter().filter_map(|(_, row)| row[0]).any(Series::is_a_rate);
        ensure!(!are_rates, "these series are rates, and not counters; ask for {QUERY}, without rate() or increase()");
        let connection = |index: &str| TRANSPORT.map(|name| series(&format!("transport_{name}"), index));
        let connections: Vec<_> =
            parts("transport_sends_total").map(|(index, _)| (&**index, connection(index))).collect();
        let own_sends = calls.iter().filter_map(|(_, row)| row[1].or(row[0])).map(Series::growth).sum();
        let last_sends = connections.first().and_then(|(_, row)| row[0]).map_or(0.0, Series::growth);
        let event = |name| if name == "-" { Some(None) } else { series(&format!("event_{name}_total"), "").map(Some) };
        Ok(Self {
            mount,
            heading: heading(mount),
            bytes: BYTES.split(' ').map(|name| series(&format!("{name}_total"), "")).collect(),
            events: EVENTS.split(' ').map(event).collect(),
            calls,
            connections,
            about_connections: ratio(own_sends, last_sends).unwrap_or(1.0).round().clamp(1.0, MOST_CONNECTIONS as f64)
                as u8,
        })
    }

    /// One for each scrape. A step that is shorter than the scrapes' repeats their values.
    pub fn all(&self) -> impl Iterator<Item = Reading> {
        let mut last = None;
        self.mount.times.iter().filter_map(move |&time_ms| {
            let (entry, connections) = (self.entry(time_ms)?, self.connections(time_ms));
            let is_repeat = last.replace((entry.clone(), connections.clone())).is_some_and(|(old, _)| old == entry);
            // Only the age tells a repeat from an idle mount, whose last sample gives the length of the watch.
            let has_age = self.mount.series.contains_key(AGE);
            (!is_repeat || !has_age && self.mount.times.last() == Some(&time_ms)).then(|| Reading {
                connections,
                at: Timestamp::from_millisecond(time_ms).ok(),
                clock: (!has_age).then_some((time_ms as f64 / 1000.0, Timing::Unknown)),
                ..Reading::of(entry)
            })
        })
    }

    fn entry(&self, time_ms: i64) -> Option<String> {
        let mut entry = self.heading.clone();
        if let Some(age) = self.mount.series.get(AGE).and_then(|parts| parts.get("")) {
            write_line(&mut entry, "age", [age.at(time_ms)?]);
        }
        let event = |series: &Option<&Series>| series.map_or(Some(0), |series| series.at(time_ms));
        let events = self.events.as_ref().and_then(|all| all.iter().map(event).collect::<Option<Vec<_>>>());
        events.into_iter().for_each(|events| write_line(&mut entry, "events", events));
        let bytes =
            self.bytes.as_ref().and_then(|all| all.iter().map(|each| each.at(time_ms)).collect::<Option<Vec<_>>>());
        bytes.into_iter().for_each(|bytes| write_line(&mut entry, "bytes", bytes));
        for (call, row) in &self.calls {
            let [ops, transmissions, timeouts, sent, received, queue_ms, rtt_ms, execute_ms, errors] =
                values(row, time_ms);
            // After a remount with another version of NFS, some calls are gone.
            let Some(ops) = ops else { continue };
            let row = OpCounters {
                ops,
                transmissions: transmissions.unwrap_or(ops),
                major_timeouts: timeouts.unwrap_or(0),
                bytes_sent: sent?,
                bytes_received: received?,
                queue_ms: queue_ms?,
                rtt_ms: rtt_ms?,
                execute_ms: execute_ms?,
                errors,
            };
            write_row(&mut entry, call, &row);
        }
        Some(entry)
    }

    fn connections(&self, time_ms: i64) -> Option<ShownConnections> {
        let transport = Transport::parse(&self.mount.protocol).unwrap_or(Transport::Tcp);
        let shown = |(_, row): &(&str, [Option<&Series>; 9])| {
            let [sends, receives, backlog_sum, bad_xids, connects, idle_seconds, slots, sending, pending] =
                values(row, time_ms);
            // It exports a zero for a field that the transport's line does not have.
            let unless = |lacking: Transport, value: Option<u64>| value.filter(|_| transport != lacking);
            Some(ShownConnection {
                protocol: transport.name().into(),
                connects: unless(Transport::Udp, connects),
                idle_seconds: unless(Transport::Udp, idle_seconds),
                sends: sends?,
                receives: receives?,
                bad_xids: bad_xids.unwrap_or(0),
                backlog_sum: backlog_sum?,
                most_slots_used: unless(Transport::Rdma, slots),
                sending_sum: unless(Transport::Rdma, sending),
                pending_sum: unless(Transport::Rdma, pending),
            })
        };
        let numbered: Vec<_> =
            self.connections.iter().filter(|(index, _)| !index.is_empty()).filter_map(shown).collect();
        if !numbered.is_empty() {
            return Some(ShownConnections::All(numbered));
        }
        Some(ShownConnections::Last { counters: shown(self.connections.first()?)?, of_about: self.about_connections })
    }
}

fn values(row: &[Option<&Series>; 9], time_ms: i64) -> [Option<u64>; 9] {
    row.map(|series| series?.at(time_ms))
}

/// No metric gives the version of NFS. The calls that a mount has, and those that it made, tell some of it.
fn heading(mount: &MountMetrics) -> String {
    let call = |name: &str| mount.series.get(REQUESTS)?.get(name);
    let made = |names: &[&str]| names.iter().any(|name| call(name).is_some_and(|series| !series.is_zero()));
    let major = [("FSSTAT", 3), ("OPEN", 4)].into_iter().find_map(|(name, major)| call(name).map(|_| major));
    let (export, mount_point) =
        (unescape(&mount.export), unescape(mount.mount_point.as_ref().unwrap_or(&mount.export)));
    let mut heading = Header::line(&export, &mount_point, if major == Some(4) { "nfs4" } else { "nfs" });
    if made(&["SEQUENCE", "EXCHANGE_ID", "CREATE_SESSION", "RECLAIM_COMPLETE", "SECINFO_NO_NAME"]) {
        heading += "\tnfsv4:\tsessions\n";
    }
    heading + &major.map(|major| format!("\tRPC iostats version: 1.1  p/v: 100003/{major} (nfs)\n")).unwrap_or_default()
}
