//! What a mount, its connections and its node did over some time. Intervals can be added up.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::cpu::CpuUse;
use super::tcp::TcpActivity;
use crate::host::{self, ByteCounters, LinkBytes, MountStats, OpCounters, Xprt, mountstats};
use crate::run::{Sample, ShownConnection, ShownConnections};
use crate::statistics::ratio;

/// In the `events:` line.
const OPEN_EVENT: usize = 4;

/// What a source lacks is `None`, or a list without rows.
#[derive(Clone, Debug, Default)]
pub struct Interval {
    /// The time that rates are taken over. That of a burst leaves out the time in which nothing was asked.
    pub seconds: f64,
    /// The time between the samples.
    pub elapsed_seconds: f64,
    /// A row for each NFS call that was made, by the kernel's name for it.
    pub calls: BTreeMap<String, OpCounters>,
    pub bytes: Option<ByteCounters>,
    /// JUKEBOX and DELAY replies to any call.
    pub delays: Option<u64>,
    /// Those just before a burst. Their pause is booked in it, when the retry ends.
    pub earlier_delays: u64,
    pub short_reads: Option<u64>,
    pub opens: Option<u64>,
    /// They count the requests of every mount that shares them.
    pub connections: Vec<Connection>,
    /// All that nfsiostat shows of the connections.
    pub last_connection: Option<LastConnection>,
    /// On RDMA, the server's grant over all connections.
    pub credits: Option<u32>,
    pub cpu: CpuUse,
    pub sockets: Vec<TcpActivity>,
    /// All that the link carried, for NFS or not.
    pub link: Option<LinkBytes>,
}

#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub moved: Xprt,
    /// Requests that were sent and never answered, at the start and at the end: in flight, or lost long ago.
    pub unanswered: [u64; 2],
    /// For how long it had had requests out and no reply at the end, while the other connections answered.
    pub passed_over_seconds: f64,
    /// The longest such time.
    pub longest_passed_over_seconds: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct LastConnection {
    pub sends: u64,
    pub backlog_sum: u64,
}

/// The mount's counters in a sample; `None` where it is not NFS, or gone.
pub fn counters(sample: &Sample) -> Option<MountStats> {
    let stats = mountstats::parse(&sample.mountstats).pop()?;
    let xprts = match &sample.connections {
        Some(ShownConnections::All(shown)) => shown.iter().map(as_xprt).collect(),
        // Requests go to the connections in turn, so the others are taken to be like it.
        Some(ShownConnections::Last { counters, of_about }) => vec![as_xprt(counters); usize::from(*of_about)],
        Some(ShownConnections::Sends { .. }) | None => return Some(stats),
    };
    Some(MountStats { xprts, ..stats })
}

fn as_xprt(shown: &ShownConnection) -> Xprt {
    let ShownConnection { connects, idle_seconds, sends, receives, bad_xids, backlog_sum, .. } = *shown;
    let ShownConnection { most_slots_used, sending_sum, pending_sum, .. } = *shown;
    Xprt {
        protocol: shown.protocol.clone(),
        port: 0,
        connects,
        idle_seconds,
        sends,
        receives,
        bad_xids,
        // It is not exported. Each send adds itself, and at most those that it found in the two queues.
        outstanding_sum: [pending_sum, sending_sum].into_iter().flatten().fold(sends, u64::saturating_add),
        backlog_sum,
        most_slots_used,
        sending_sum,
        pending_sum,
    }
}

/// Sends that have had no reply, over all connections.
pub fn unanswered_sends(stats: &MountStats) -> u64 {
    stats.xprts.iter().map(unanswered).fold(0, u64::saturating_add)
}

fn unanswered(xprt: &Xprt) -> u64 {
    xprt.sends.saturating_sub(xprt.receives)
}

impl Interval {
    /// From two samples, each with its counters. `None` where a counter fell.
    pub fn between((before, old): (&Sample, &MountStats), (after, new): (&Sample, &MountStats)) -> Option<Self> {
        let interval = Self::of_counters(old, new)?.on_node(before, after).with_passed_over();
        Some(interval).filter(|interval| interval.seconds > 0.0)
    }

    /// From two copies of one mount's entry, timed by its age. `None` where a counter fell, or it is no older.
    pub fn between_copies(old: &MountStats, new: &MountStats) -> Option<Self> {
        let seconds = new.age_seconds?.checked_sub(old.age_seconds?).filter(|seconds| *seconds > 0)? as f64;
        Some(Self { seconds, elapsed_seconds: seconds, ..Self::of_counters(old, new)? })
    }

    /// All that the mount has done since it was made.
    pub fn since_mounting(stats: &MountStats) -> Self {
        let made = stats.operations.iter().filter(|(_, row)| row.ops > 0).map(|(name, row)| (name.clone(), *row));
        let connection = |xprt: &Xprt| Connection {
            moved: xprt.clone(),
            unanswered: [0, unanswered(xprt)],
            ..Connection::default()
        };
        let seconds = stats.age_seconds.unwrap_or(0) as f64;
        Self {
            seconds,
            elapsed_seconds: seconds,
            calls: made.collect(),
            bytes: stats.bytes,
            delays: stats.delay_events(),
            short_reads: stats.short_reads(),
            opens: stats.events.get(OPEN_EVENT).copied(),
            connections: stats.xprts.iter().map(connection).collect(),
            ..Self::default()
        }
        .with_open_calls()
    }

    fn of_counters(old: &MountStats, new: &MountStats) -> Option<Self> {
        if new.age_seconds < old.age_seconds || new.xprts.len() != old.xprts.len() {
            return None;
        }
        let mut calls = BTreeMap::new();
        for (name, now) in &new.operations {
            let moved = now.since(old.operations.get(name)?)?;
            if moved.ops > 0 {
                calls.insert(name.clone(), moved);
            }
        }
        let connection = |(now, then): (&Xprt, &Xprt)| {
            Some(Connection {
                moved: now.since(then)?,
                unanswered: [unanswered(then), unanswered(now)],
                ..Connection::default()
            })
        };
        // The outer `None` is a counter that fell, and the inner one a counter that a sample lacks.
        let grown = |count: fn(&MountStats) -> Option<u64>| {
            count(new).zip(count(old)).map_or(Some(None), |(now, then)| now.checked_sub(then).map(Some))
        };
        let interval = Self {
            calls,
            bytes: new.bytes.zip(old.bytes).map_or(Some(None), |(now, then)| now.since(&then).map(Some))?,
            delays: grown(MountStats::delay_events)?,
            short_reads: grown(MountStats::short_reads)?,
            opens: grown(|stats| stats.events.get(OPEN_EVENT).copied()).flatten(),
            connections: new.xprts.iter().zip(&old.xprts).map(connection).collect::<Option<_>>()?,
            ..Self::default()
        };
        Some(interval.with_open_calls())
    }

    /// NFSv4 counts some opens only as events, and some only as calls.
    fn with_open_calls(self) -> Self {
        let calls = self.total(|call| matches!(call, "OPEN" | "OPEN_NOATTR")).ops;
        Self { opens: self.opens.max(Some(calls).filter(|calls| *calls > 0)), ..self }
    }

    /// Requests go to the connections in turn. If all with none out have had two turns, one without a reply is waiting.
    fn with_passed_over(mut self) -> Self {
        let is_waiting = |each: &Connection| each.moved.receives == 0 && each.unanswered.iter().all(|count| *count > 0);
        let had_turns = |each: &Connection| each.moved.receives >= 2;
        let is_accounted_for = |each: &Connection| had_turns(each) || each.unanswered[1] > 0;
        if self.connections.iter().any(had_turns) && self.connections.iter().all(is_accounted_for) {
            for each in self.connections.iter_mut().filter(|each| is_waiting(each)) {
                (each.passed_over_seconds, each.longest_passed_over_seconds) = (self.seconds, self.seconds);
            }
        }
        self
    }

    /// Adds the time between two samples, and all that they show beside the mount's counters.
    pub(super) fn on_node(self, before: &Sample, after: &Sample) -> Self {
        let seconds = after.monotonic_us.saturating_sub(before.monotonic_us) as f64 / 1e6;
        let is_rdma = self.connections.iter().any(|connection| connection.moved.protocol == "rdma");
        let grants = is_rdma.then(|| host::live_transports(after)).into_iter().flatten();
        let carried = |(then, now): (LinkBytes, LinkBytes)| {
            Some(LinkBytes {
                received: now.received.checked_sub(then.received)?,
                sent: now.sent.checked_sub(then.sent)?,
            })
        };
        let last_connection = match (&before.connections, &after.connections) {
            (
                Some(ShownConnections::Sends { sends: old_sends, backlog_sum: old_sum }),
                Some(ShownConnections::Sends { sends, backlog_sum }),
            ) => Some(LastConnection {
                sends: sends.saturating_sub(*old_sends),
                backlog_sum: backlog_sum.saturating_sub(*old_sum),
            }),
            _ => None,
        };
        Self {
            seconds,
            elapsed_seconds: seconds,
            last_connection,
            credits: grants.filter_map(|transport| transport.congestion_window).reduce(u32::saturating_add),
            cpu: CpuUse::between(before, after),
            sockets: TcpActivity::between(before, after),
            link: host::link_bytes(before).zip(host::link_bytes(after)).and_then(carried),
            ..self
        }
    }

    /// The sum over the calls whose names pass the test.
    pub fn total(&self, wanted: impl Fn(&str) -> bool) -> OpCounters {
        self.calls.iter().filter(|(name, _)| wanted(name)).map(|(_, row)| *row).sum()
    }

    /// The sum of a counter over the connections.
    pub fn over_connections(&self, count: impl Fn(&Xprt) -> Option<u64>) -> Option<u64> {
        let mut counts = self.connections.iter().map(|connection| count(&connection.moved));
        let first = counts.next()??;
        counts.try_fold(first, |sum, count| Some(sum.saturating_add(count?)))
    }

    /// The sum over the sockets; `None` where none was seen.
    pub fn tcp(&self) -> Option<TcpActivity> {
        self.sockets.iter().copied().reduce(TcpActivity::plus)
    }

    pub fn replies(&self) -> Option<u64> {
        self.over_connections(|xprt| Some(xprt.receives))
    }

    /// Requests that waited for an RPC slot, over all connections.
    pub fn backlog(&self) -> Option<f64> {
        let Some(LastConnection { sends, backlog_sum }) = self.last_connection else {
            return self.found_by_a_send(|xprt| Some(xprt.backlog_sum));
        };
        let connections = ratio(self.total(|_| true).transmissions as f64, sends as f64)?.max(1.0);
        Some(connections * backlog_sum as f64 / sends as f64)
    }

    /// Requests that had a slot and waited for the socket.
    pub fn sending(&self) -> Option<f64> {
        self.found_by_a_send(|xprt| xprt.sending_sum)
    }

    fn found_by_a_send(&self, sum: fn(&Xprt) -> Option<u64>) -> Option<f64> {
        let each =
            |Connection { moved, .. }: &Connection| Some(ratio(sum(moved)? as f64, moved.sends as f64).unwrap_or(0.0));
        self.connections.iter().map(each).sum::<Option<f64>>().filter(|_| !self.connections.is_empty())
    }

    /// The mean number of requests on the wire whenever one was sent, which no pause dilutes.
    pub fn on_wire_at_send(&self) -> Option<f64> {
        let others = self.connections.iter().filter_map(Connection::others_at_send);
        others.reduce(|sum, more| sum + more).map(|others| others + 1.0)
    }

    /// Whether it began with several requests on the wire, and ended with next to none.
    pub fn has_drained(&self) -> bool {
        self.unanswered_at(0) / 4 > self.unanswered_at(1)
    }

    pub fn more_out_at_the_end(&self) -> u64 {
        self.unanswered_at(1).saturating_sub(self.unanswered_at(0))
    }

    /// At its start (0) or its end (1).
    pub(super) fn unanswered_at(&self, end: usize) -> u64 {
        self.connections.iter().map(|each| each.unanswered[end]).fold(0, u64::saturating_add)
    }
}

impl Connection {
    /// The requests that one send found on the wire before it. It errs low, since `req_u` also counts lost replies.
    pub fn others_at_send(&self) -> Option<f64> {
        let per_send = |sum: u64| ratio(sum as f64, self.moved.sends as f64);
        let by_replies = per_send(self.moved.outstanding_sum)? - 1.0;
        let others = match self.moved.pending_sum.zip(self.moved.sending_sum) {
            Some((pending, sending)) => by_replies.min(per_send(pending.saturating_add(sending))?),
            None => by_replies - self.unanswered[0].min(self.unanswered[1]) as f64,
        };
        Some(others.max(0.0))
    }
}

impl AddAssign<&Self> for Interval {
    fn add_assign(&mut self, other: &Self) {
        fn add<T: Copy>(sum: &mut Option<T>, more: Option<T>, plus: fn(T, T) -> T) {
            *sum = sum.iter().copied().chain(more).reduce(plus);
        }
        self.cpu.blend(self.seconds, &other.cpu, other.seconds);
        self.seconds += other.seconds;
        self.elapsed_seconds += other.elapsed_seconds;
        for (call, row) in &other.calls {
            self.calls.entry(call.clone()).and_modify(|sum| *sum = *sum + *row).or_insert(*row);
        }
        add(&mut self.bytes, other.bytes, ByteCounters::plus);
        add(&mut self.delays, other.delays, u64::saturating_add);
        self.earlier_delays = self.earlier_delays.saturating_add(other.earlier_delays);
        add(&mut self.short_reads, other.short_reads, u64::saturating_add);
        add(&mut self.opens, other.opens, u64::saturating_add);
        for (own, more) in self.connections.iter_mut().zip(&other.connections) {
            own.moved = std::mem::take(&mut own.moved) + more.moved.clone();
            own.unanswered[1] = more.unanswered[1];
            let goes_on = if more.moved.receives == 0 { own.passed_over_seconds } else { 0.0 };
            own.passed_over_seconds = goes_on + more.passed_over_seconds;
            own.longest_passed_over_seconds =
                own.longest_passed_over_seconds.max(more.longest_passed_over_seconds).max(own.passed_over_seconds);
        }
        self.connections.extend(other.connections.iter().skip(self.connections.len()).cloned());
        add(&mut self.last_connection, other.last_connection, |a, b| LastConnection {
            sends: a.sends.saturating_add(b.sends),
            backlog_sum: a.backlog_sum.saturating_add(b.backlog_sum),
        });
        self.credits = self.credits.max(other.credits);
        for more in &other.sockets {
            match self.sockets.iter_mut().find(|own| own.local_port == more.local_port) {
                Some(own) => *own = own.plus(*more),
                None => self.sockets.push(*more),
            }
        }
        add(&mut self.link, other.link, |a, b| LinkBytes {
            received: a.received.saturating_add(b.received),
            sent: a.sent.saturating_add(b.sent),
        });
    }
}

impl<'a> std::iter::Sum<&'a Self> for Interval {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
