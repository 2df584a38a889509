//! Which slot table in the client is full, and what it lets through. A full one is not yet the limit.

use schemars::JsonSchema;
use serde::Serialize;

use super::thresholds::{
    BACKLOG_SHARE, CEILING_AGREEMENT, FEWEST_CALLS, FULL_SLOTS, LONG_QUEUE_MS, NEARLY_FULL, QUEUED_SHARE,
};
use crate::host::{Mount, Settings, UNCAPPED_SLOTS};
use crate::observe::{Flow, Interval};
use crate::run::Operation;

/// Whatever lets only so many requests out of the client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gate {
    pub slots: Slots,
    pub ceiling: Ceiling,
    pub connections: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slots {
    Rpc,
    RdmaCredits,
    /// With the side that set their number, where that is known.
    Session(Option<SetBy>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetBy {
    Client,
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Ceiling {
    pub value: u32,
    pub low: u32,
    pub high: u32,
    pub source: CeilingSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CeilingSource {
    /// The live transports under /sys/kernel/sunrpc.
    Sysfs,
    /// A host-wide setting, which the measurement agrees with.
    Setting,
    /// The counters alone.
    Measured,
}

impl Gate {
    /// The RPC slot table, where the kernel says that it is capped.
    pub fn configured(mount: &Mount) -> Option<Self> {
        let connections = mount.stats.xprts.len().max(1);
        let slots = mount
            .slots_per_connection()
            .filter(|slots| *slots < UNCAPPED_SLOTS && mount.stats.traits().slot_table().is_some())?;
        let ceiling = exactly(slots.saturating_mul(connections as u32), CeilingSource::Sysfs);
        Some(Self { slots: Slots::Rpc, ceiling, connections })
    }

    /// The RPC slot table in which a backlog waited. Where the kernel does not show its size, its growth does.
    pub fn behind_a_backlog(mount: &Mount, interval: &Interval) -> Option<Self> {
        if mount.slots_per_connection().is_some() || mount.stats.traits().slot_table().is_none() {
            return Self::configured(mount);
        }
        let ceiling = exactly(grown_slots(interval)?, CeilingSource::Measured);
        Some(Self { slots: Slots::Rpc, ceiling, connections: interval.connections.len() })
    }

    /// The one at which this flow queued. `unloaded_queue_ms` is the time to send a request when none waits.
    pub fn full(
        mount: &Mount,
        settings: &Settings,
        interval: &Interval,
        flow: &Flow,
        unloaded_queue_ms: f64,
    ) -> Option<Self> {
        let being_sent = (unloaded_queue_ms * flow.requests_per_second / 1000.0).min(flow.queued);
        let (waiting, backlog) = (flow.queued - being_sent, interval.backlog()?);
        let least_share = if backlog >= 0.5 * waiting { BACKLOG_SHARE } else { QUEUED_SHARE };
        let has_queue = waiting >= (least_share * flow.on_wire).max(0.5) && flow.on_wire > 0.3;
        if !has_queue || mount.stats.pnfs_driver.is_some() {
            return None;
        }
        // A slot is held from before the request is sent until after its reply has been handled.
        let held = being_sent + flow.on_wire + flow.finishing.min(0.2 * flow.on_wire);
        let has_backlog = backlog >= 0.2 * waiting;
        let gate = |slots, ceiling| Self { slots, ceiling, connections: interval.connections.len().max(1) };
        let slots = Self::configured(mount).map(|gate| gate.ceiling);

        let credits = interval.credits.filter(|credits| slots.is_none_or(|slots| *credits < slots.value));
        if let Some(credits) = credits.filter(|credits| fills(held, *credits)) {
            return Some(gate(Slots::RdmaCredits, exactly(credits, CeilingSource::Sysfs)));
        }
        if has_backlog && mount.stats.traits().slot_table().is_some() {
            let ceiling = match slots {
                Some(slots) => Some(slots).filter(|slots| fills(held, slots.value))?,
                None if mount.slots_per_connection().is_some() => return None,
                None => unpublished_slots(settings, interval, flow, held)?,
            };
            return Some(gate(Slots::Rpc, ceiling));
        }
        (mount.stats.has_sessions() && !has_backlog && !socket_is_full(interval, waiting)).then(|| {
            // A request takes its session slot first, so a connection that has held this many was granted as many.
            let was_reached = |setting: u32| {
                let is_near = (NEARLY_FULL..=1.0).contains(&(held / f64::from(setting)));
                is_near && interval.connections.len() == 1 && most_used(interval) >= Some(setting.into())
            };
            match settings.max_session_slots.filter(|setting| agrees(flow, held, *setting) || was_reached(*setting)) {
                Some(own) => gate(Slots::Session(Some(SetBy::Client)), exactly(own, CeilingSource::Setting)),
                None => gate(Slots::Session(settings.max_session_slots.map(|_| SetBy::Server)), measured(flow, held)),
            }
        })
    }

    /// Whether only a queue points to it, and no setting of the client's.
    pub fn is_inferred_session(&self) -> bool {
        matches!(self.slots, Slots::Session(None | Some(SetBy::Server)))
    }

    pub fn is_server_grant(&self) -> bool {
        self.slots == Slots::Session(Some(SetBy::Server))
    }
}

/// Requests that waited longer in the client than for the server.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub operation: Operation,
    pub queue_ms: f64,
    pub rtt_ms: f64,
    /// Of every operation, while there was load.
    pub on_wire: f64,
    /// `None` where no slot table shows as full.
    pub gate: Option<Gate>,
}

/// Idle time dilutes none of it, so the interval may be a mount's whole life.
pub fn queue(mount: &Mount, settings: &Settings, interval: &Interval) -> Option<Queue> {
    let queued = Operation::ALL.map(|operation| (operation, interval.of(operation))).into_iter();
    let (operation, row) = queued.filter(|(_, row)| !row.has_wrapped()).max_by_key(|(_, row)| row.queue_ms)?;
    let (all, own) = (Flow::of(interval.all(), interval.seconds.max(1.0)), Flow::of(row, 1.0));
    let (queue_ms, rtt_ms) = (own.queue_ms()?, own.rtt_ms()?);
    let on_wire = interval.on_wire_at_send().unwrap_or(1.0).max(all.on_wire);
    let under_load = Flow::of(interval.all(), interval.all().rtt_ms as f64 / 1000.0 / on_wire);
    // A few requests that sat out a stall make a long mean too.
    let is_long = queue_ms >= rtt_ms.max(LONG_QUEUE_MS) && row.ops >= 10 * FEWEST_CALLS && has_queue(&under_load);
    let gate = || Gate::full(mount, settings, interval, &under_load, 0.0);
    is_long.then(|| Queue { operation, queue_ms, rtt_ms, on_wire, gate: gate() })
}

pub fn has_queue(flow: &Flow) -> bool {
    flow.queued >= (QUEUED_SHARE * flow.on_wire).max(0.5)
}

/// Whether most of this many queued requests had a slot, and waited for room in the socket.
pub fn socket_is_full(interval: &Interval, queued: f64) -> bool {
    interval.sending() >= Some(0.5 * queued)
}

/// The most slots that were ever in use, over all connections.
pub fn most_used(interval: &Interval) -> Option<u64> {
    interval.over_connections(|xprt| xprt.most_slots_used)
}

fn fills(held: f64, ceiling: u32) -> bool {
    FULL_SLOTS.contains(&(held / f64::from(ceiling)))
}

fn agrees(flow: &Flow, held: f64, ceiling: u32) -> bool {
    let most = (held * (1.0 + CEILING_AGREEMENT)).max(held.round());
    (flow.on_wire * (1.0 - CEILING_AGREEMENT)..=most).contains(&f64::from(ceiling))
}

/// The slot table of a kernel that does not show its transports.
///
/// `None` where the table has been far larger than what is held, and so is not full all the time.
fn unpublished_slots(settings: &Settings, interval: &Interval, flow: &Flow, held: f64) -> Option<Ceiling> {
    let configured =
        settings.tcp_max_slot_table_entries.map(|slots| slots.saturating_mul(interval.connections.len() as u32));
    let grown = grown_slots(interval);
    if grown.is_some_and(|slots| held < FULL_SLOTS.start() * f64::from(slots)) {
        return None;
    }
    Some(match (grown.filter(|slots| fills(held, *slots)), configured) {
        (Some(grown), Some(configured)) if grown == configured => exactly(grown, CeilingSource::Setting),
        (Some(grown), _) => exactly(grown, CeilingSource::Measured),
        (None, Some(configured)) if agrees(flow, held, configured) => exactly(configured, CeilingSource::Setting),
        _ => measured(flow, held),
    })
}

/// With a backlog, the table has grown as far as it may.
fn grown_slots(interval: &Interval) -> Option<u32> {
    most_used(interval).and_then(|slots| u32::try_from(slots).ok()).filter(|slots| *slots > 0)
}

fn exactly(value: u32, source: CeilingSource) -> Ceiling {
    Ceiling { value, low: value, high: value, source }
}

fn measured(flow: &Flow, held: f64) -> Ceiling {
    let value = (held.round() as u32).max(1);
    let (low, high) = ((flow.on_wire * 0.98).round() as u32, (held * 1.05).round() as u32);
    Ceiling { value, low: low.clamp(1, value), high: high.max(value), source: CeilingSource::Measured }
}
