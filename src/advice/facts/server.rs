//! Facts from the server's profile, `--clients` and `--target`.

use super::fact::{Fact, flag, number, text};
use crate::advice::sizing::TargetSizing;
use crate::advice::subject::Subject;
use crate::text::name_of;

pub const FACTS: &[Fact] = &[
    text("profile", "The profile that `--server` named, or that the mount points to", |s| Some(s.server?.id.into())),
    text("profile_name", "The name of its product", |s| Some(s.server?.name.into())),
    text("profile_standing", "`'chosen'`; `'detected'`, whose limits hold; or `'resembled'`, a mere hint", |s| {
        Some(name_of(s.server?.standing))
    }),
    text("missing_profile", "A profile that a saved run names, and these rules lack", |s| {
        s.missing_profile.map(str::to_owned)
    }),
    flag("burst_credits", "Whether the server has a burst allowance", |s| Some(s.server?.burst_credits)),
    number("server_nconnect", "The most connections that the server supports from one mount", |s| {
        s.server?.limits.nconnect.map(f64::from)
    }),
    number("server_slots", "The most requests that it takes on one connection", |s| {
        s.server?.limits.slots_per_connection.map(f64::from)
    }),
    number("server_session_slots", "The most that it takes in one session", |s| {
        s.server?.limits.session_slots.map(f64::from)
    }),
    number("server_rsize", "The largest `rsize` that it supports", |s| Some(s.server?.limits.rsize? as f64)),
    number("server_connections", "The most connections that it takes from all clients", |s| {
        s.server?.limits.connections_in_all.map(f64::from)
    }),
    number("server_requests", "The most requests that it takes from all clients, published or measured", |s| {
        s.server_requests().map(|(requests, _)| requests.into())
    }),
    text("server_requests_basis", "`'vendor guidance'` or `'measured'`", |s| Some(name_of(s.server_requests()?.1))),
    number("advised_nconnect", "The vendor's advice for `nconnect`", |s| s.server?.advised.nconnect.map(f64::from)),
    number("advised_session_slots", "The vendor's advice for `max_session_slots`", |s| {
        s.server?.advised.session_slots.map(f64::from)
    }),
    number("advised_rsize", "The vendor's advice for `rsize`", |s| Some(s.server?.advised.rsize? as f64)),
    number("advised_read_ahead_kb", "The vendor's advice for read-ahead", |s| {
        Some(s.server?.advised.read_ahead_kb? as f64)
    }),
    number("clients", "`--clients`", |s| s.clients.map(f64::from)),
    number("share", "This node's share of `server_requests`", |s| s.share().map(f64::from)),
    number("share_connections", "Its share of `server_connections`", |s| s.share_of_connections().map(f64::from)),
    number("in_flight", "The most requests that the settings and the server now let through", |s| {
        s.in_flight(s.gates?).map(|requests| requests as f64)
    }),
    number("target_rate", "`--target`, in bytes a second, for all clients together", |s| s.target_bytes_per_second),
    number("target_request_bytes", "The size of request that it is worked out for", |s| target(s)?.request_bytes),
    number("target_latency_ms", "The latency that it is worked out for", |s| target(s)?.latency_ms),
    number("target_requests", "Requests in flight that it needs", |s| Some(target(s)?.requests? as f64)),
    number("target_node_requests", "The same, for each node", |s| Some(target(s)?.requests_per_node? as f64)),
    flag("target_met", "Whether a sweep's peak, or a job's mean, reaches this node's part of it", |s| target(s)?.met),
    text(
        "target_obstacle",
        "What puts it out of reach: `'link'`, `'server_rate'`, `'plateau'` or `'concurrency'`",
        |s| target(s)?.obstacle.map(name_of),
    ),
    number("target_bound", "The most bytes a second that the obstacle leaves to one node", |s| {
        target(s)?.bound_bytes_per_second
    }),
];

fn target(subject: &Subject) -> Option<TargetSizing> {
    TargetSizing::of(subject)
}
