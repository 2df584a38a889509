//! The figures behind `--server`, `--clients` and `--target`.

use schemars::JsonSchema;
use serde::Serialize;

use super::change::Basis;
use super::gates::Gates;
use super::subject::Subject;
use crate::diagnosis::{Analysis, Cause, Limit};
use crate::host::{FEWEST_SLOTS, MOST_SESSION_SLOTS, UNCAPPED_SLOTS};
use crate::run::Operation;

/// Counts of NFS requests, unless the name says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Sizing {
    pub clients: Option<u32>,
    /// What the server takes from all its clients.
    pub server_requests: Option<u32>,
    pub server_requests_basis: Option<Basis>,
    /// This node's share of that.
    pub share: Option<u32>,
    /// This node's share of the server's connections.
    pub share_connections: Option<u32>,
    /// The most that the settings and the server's own limits let through now.
    pub in_flight: Option<u64>,
    /// The same, after the advised changes.
    pub advised_in_flight: Option<u64>,
    /// The same, over all clients. `null` on NFSv4.1+, where the server may grant more than a client asks for.
    pub advised_fleet_in_flight: Option<u64>,
    pub target: Option<TargetSizing>,
}

/// What a rate needs, by Little's law: requests = rate / request size x latency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TargetSizing {
    /// For all clients together.
    pub bytes_per_second: f64,
    pub request_bytes: Option<f64>,
    pub latency_ms: Option<f64>,
    pub requests: Option<u64>,
    /// Never under the kernel's least number of slots.
    pub requests_per_node: Option<u64>,
    /// Whether a sweep's peak, or a job's mean, reaches this node's part of the rate.
    pub met: Option<bool>,
    /// What puts the rate out of reach, where something is known to.
    pub obstacle: Option<Obstacle>,
    /// The most that the obstacle leaves to one node.
    pub bound_bytes_per_second: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// The rate of the node's interface.
    Link,
    /// The vendor's limit for one client.
    ServerRate,
    /// Measured throughput stopped rising, and no slot table in the client was the cause.
    Plateau,
    /// It needs more requests in flight than the kernel, the server or this node's share allows.
    Concurrency,
}

impl Sizing {
    /// `None` unless a profile, a fleet or a target gives something to size for.
    pub(super) fn of(subject: &Subject, advised: Option<Gates>) -> Option<Self> {
        let asked = subject.clients.is_some() || subject.target_bytes_per_second.is_some() || subject.server.is_some();
        let advised_in_flight = advised.or(subject.gates).and_then(|gates| subject.in_flight(gates));
        let (server_requests, server_requests_basis) = subject.server_requests().unzip();
        asked.then(|| Self {
            clients: subject.clients,
            server_requests,
            server_requests_basis,
            share: subject.share(),
            share_connections: subject.share_of_connections(),
            in_flight: subject.gates.and_then(|gates| subject.in_flight(gates)),
            advised_in_flight,
            advised_fleet_in_flight: advised_in_flight
                .filter(|_| subject.gates.is_some_and(|gates| !gates.has_session))
                .zip(subject.clients)
                .map(|(each, n)| each.saturating_mul(n.into())),
            target: TargetSizing::of(subject),
        })
    }
}

impl TargetSizing {
    pub(super) fn of(subject: &Subject) -> Option<Self> {
        let bytes_per_second = subject.target_bytes_per_second?;
        let clients = subject.clients.unwrap_or(1).max(1);
        let node_rate = bytes_per_second / f64::from(clients);
        let request = request_of(subject).filter(|(bytes, ms)| *bytes > 0.0 && *ms > 0.0);
        let rate_of_one = request.map(|(bytes, ms)| bytes * 1000.0 / ms);
        // The small margin keeps an exact quotient from being rounded up by floating-point error.
        let requests = rate_of_one.map(|each| (bytes_per_second / each - 1e-6).ceil().max(1.0) as u64);
        let met = measured_peak(subject).and(subject.analysis().and_then(Analysis::bytes_per_second));
        let met = met.map(|measured| measured >= node_rate);
        let bounds = [
            (Obstacle::Link, subject.link_bytes_per_second()),
            (Obstacle::ServerRate, subject.server.and_then(|server| server.limits.rate_per_client)),
            (Obstacle::Plateau, plateau(subject, clients)),
            (Obstacle::Concurrency, rate_of_one.zip(most_requests(subject)).map(|(each, most)| each * most as f64)),
        ];
        let known = bounds.into_iter().filter_map(|(obstacle, bound)| Some((obstacle, bound?)));
        let (obstacle, bound_bytes_per_second) =
            known.filter(|(_, bound)| *bound < node_rate).min_by(|a, b| a.1.total_cmp(&b.1)).unzip();
        Some(Self {
            bytes_per_second,
            request_bytes: request.map(|(bytes, _)| bytes),
            latency_ms: request.map(|(_, ms)| ms),
            requests,
            requests_per_node: requests.map(|all| all.div_ceil(clients.into()).max(FEWEST_SLOTS.into())),
            met,
            obstacle,
            bound_bytes_per_second,
        })
    }
}

/// The bytes and the milliseconds of one request: as measured, or else the means of the reads since mounting.
fn request_of(subject: &Subject) -> Option<(f64, f64)> {
    if let Some(diagnosis) = subject.diagnosis() {
        let sound = diagnosis.limit != Limit::Inconclusive && diagnosis.operation != Operation::Metadata;
        return diagnosis.request_bytes.zip(diagnosis.unloaded_latency_ms).filter(|_| sound);
    }
    let read = subject.stats()?.read().filter(|read| read.ops > 0 && !read.has_wrapped())?;
    // The counted bytes include RPC headers.
    let rsize = subject.stats()?.rsize().unwrap_or(u64::MAX);
    Some(((read.bytes_received / read.ops).min(rsize) as f64, read.rtt_ms as f64 / read.ops as f64))
}

fn measured_peak(subject: &Subject) -> Option<f64> {
    subject.diagnosis().filter(|diagnosis| diagnosis.is_sound())?.peak_bytes_per_second
}

/// One node's part of a plateau that no setting is known to lift.
fn plateau(subject: &Subject, clients: u32) -> Option<f64> {
    let diagnosis = subject.diagnosis()?;
    let best = measured_peak(subject)?.max(subject.choice().map_or(0.0, |choice| choice.bytes_per_second));
    match diagnosis.limit {
        Limit::ServerCapacity | Limit::ServerThrottle => Some(best / f64::from(clients)),
        Limit::Network if diagnosis.cause == Some(Cause::BondMember) => None,
        // A watched job's best is not a plateau: nobody tried it deeper.
        Limit::BeyondClient if diagnosis.knee.is_none() => None,
        Limit::BeyondClient | Limit::PerConnection | Limit::Network | Limit::ClientCpu | Limit::Device => Some(best),
        _ => None,
    }
}

/// The most requests in flight that any settings could give this node.
fn most_requests(subject: &Subject) -> Option<u64> {
    let (gates, allowance) = (subject.gates?, subject.allowance());
    let connections = gates.most_connections().min(allowance.nconnect.unwrap_or(u32::MAX));
    let granted = subject.diagnosis().filter(|diagnosis| diagnosis.cause == Some(Cause::ServerGrant));
    let bounds = [
        allowance.requests_in_flight,
        Some(allowance.slots_per_connection.unwrap_or(UNCAPPED_SLOTS).saturating_mul(connections)),
        gates.has_session.then(|| allowance.session_slots.unwrap_or(MOST_SESSION_SLOTS)),
        granted.and_then(|diagnosis| Some(diagnosis.ceiling?.value)),
    ];
    bounds.into_iter().flatten().min().map(u64::from)
}
