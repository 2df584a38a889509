//! Where the other nodes show that a node's busy CPU need not be its limit.

use std::collections::HashMap;

use super::{Difference, Node, Straggler};
use crate::compare::Aspect;
use crate::diagnosis::{Cause, Confidence, Diagnosis, Limit};

/// A straggler's busy CPU is not its limit, if its replies are slow from the first step on, and either its peers
/// are as busy or it uses another address.
pub fn clear_stragglers(stragglers: &mut [Straggler], nodes: &mut [Node]) {
    let is_other = |difference: &Difference| difference.aspect() == Some(&Aspect::ServerAddress);
    let places: HashMap<String, usize> = stragglers.iter().map(|found| found.file.clone()).zip(0..).collect();
    let peers_are_busy = nodes.iter().filter(|node| !places.contains_key(&node.file)).all(Node::is_busy);
    for node in nodes.iter_mut().filter(|node| node.is_busy()) {
        let Some(straggler) = places.get(&node.file).map(|index| &mut stragglers[*index]) else {
            continue;
        };
        let is_elsewhere = peers_are_busy || straggler.differences.iter().any(is_other);
        let Some(Difference { value, peers, .. }) = straggler.slow_round_trip().filter(|_| is_elsewhere) else {
            continue;
        };
        let summary = format!(
            "The limit is beyond the client: even at its shallowest step a round trip takes {value}, and {peers} on its peers."
        );
        let peak_bytes_per_second = node.diagnosis.peak_bytes_per_second;
        let found = Diagnosis::new(Limit::BeyondClient, Confidence::Medium, summary);
        node.diagnosis = Diagnosis { peak_bytes_per_second, operation: node.diagnosis.operation, ..found };
        straggler.differences.retain(|difference| difference.what != "verdict");
    }
}

/// In a joint sweep of a server on the same machine, the cores are busy with the server and with the other nodes.
pub fn doubt_shared_cores(node: &mut Node) {
    let Diagnosis { limit, cause, peak_bytes_per_second, operation, .. } = node.diagnosis;
    if limit == Limit::ClientCpu
        && cause.is_none()
        && node.observed.is_beside_server
        && node.observed.start_at.is_some()
    {
        let found = Diagnosis::inconclusive(
            Cause::BusyHost,
            "its cores were full, but they also run the server",
            "the server's address is this node's own",
            "Sweep again from nodes that do not run the server, or with a larger --block.",
        );
        node.diagnosis = Diagnosis { peak_bytes_per_second, operation, ..found };
    }
}
