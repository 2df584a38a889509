//! What to ask the vendor, given the verdict and this run's figures.

use super::claim::Statement;
use crate::advice::{Assessment, Claim};
use crate::diagnosis::{Analysis, Cause, Diagnosis, Limit, Side};
use crate::report::document::Document;
use crate::run::Outcome;
use crate::units::{self, millis, whole};

const SAFE_CONCURRENCY: &str = "How many requests in flight, and how many connections, do you support from one client, \
                                and from all clients together?";
const QUOTA: &str = "Does a quota, a QoS policy or a burst allowance apply to this export or this client?";
const SERVER_TIME: &str = "What service time and queue length did the server record for this client at the times \
                           listed below? The rest of the round trip was spent in the network or in socket buffers.";
const THIS_CLIENT: &str = "Other clients get more. What differs for this one: the port or the controller that serves \
                           it, its path through the switches, or a policy?";
const PAUSES: &str = "The server answered no request of this client at the times listed below. What do its logs show \
                      then: a failover, a snapshot, a full cache or a lost link?";
const UNSTEADY: &str =
    "The server's speed changed while the load did not. What else was it doing at the times listed below?";

pub fn write(document: &mut Document, claim: &Claim, statement: &Statement) {
    let Assessment { run, analysis, .. } = &claim.subject.assessment;
    if !run.target.is_nfs() {
        return;
    }
    let deciding = claim.deciding.map(|exhibit| &exhibit.assessment.analysis);
    let runs = || std::iter::once(analysis).chain(deciding).filter(|_| deciding.is_some());
    let has_paused = run.outcome == Outcome::Stalled || runs().any(|analysis| !analysis.pauses.is_empty());
    if claim.diagnosis.limit == Limit::Inconclusive && !has_paused && claim.signs.is_empty() {
        document.paragraph(
            "This run found no fault of the server or the network. These answers may explain why it has no verdict.",
        );
    }
    let is_this_nodes_own = claim.is_this_nodes_own() && statement.side == Side::ServerOrNetwork;
    let first = [is_this_nodes_own.then_some(THIS_CLIENT), has_paused.then_some(PAUSES)];
    let unsteady = runs().any(|analysis| analysis.diagnosis.unsteady.is_some()).then(|| UNSTEADY.into());
    let own = match (deciding, claim.signs.is_empty()) {
        (Some(analysis), _) => of_verdict(claim.diagnosis, analysis.bytes_per_second(), &rise(analysis), "one client"),
        (None, true) => {
            of_verdict(claim.diagnosis, claim.diagnosis.peak_bytes_per_second, "", "these clients together")
        }
        (None, false) => Vec::from_iter(is_this_nodes_own.then(|| SERVER_TIME.into())),
    };
    document.numbered_list(first.into_iter().flatten().map(str::to_owned).chain(own).chain(unsteady));
}

fn of_verdict(diagnosis: &Diagnosis, bytes_per_second: Option<f64>, rise: &str, whom: &str) -> Vec<String> {
    let ceiling = diagnosis.ceiling.map_or("a fixed number of".into(), |ceiling| ceiling.value.to_string());
    let rate = bytes_per_second.map_or("this level".into(), units::rate);
    let from = diagnosis
        .collapse
        .map_or("under load".into(), |at| format!("from about {} requests in flight", whole(at.value)));
    let (own, standing): (Vec<String>, &[&str]) = match (diagnosis.limit, diagnosis.cause) {
        (Limit::ServerThrottle, Some(Cause::Refusals)) => (
            vec![format!("The server told the client to try again later (JUKEBOX or DELAY) {from}. Which limit or shortage makes it do so?")],
            &[QUOTA, SAFE_CONCURRENCY],
        ),
        (Limit::ServerThrottle, _) => (
            vec![format!("Throughput fell {from}. What does the server do differently under that load?")],
            &[SERVER_TIME, QUOTA, SAFE_CONCURRENCY],
        ),
        (Limit::BeyondClient, Some(Cause::StableStorage)) => (
            vec!["Calls that change data were slow, and others were quick. What slows the server's stable storage?".into()],
            &[SERVER_TIME],
        ),
        (Limit::BeyondClient, Some(Cause::SlowConnection | Cause::StuckConnection)) => (
            vec!["Which port, controller or node of the server has the connection that is named above? What differs for it, on the server or on the path?".into()],
            &[SERVER_TIME],
        ),
        (Limit::BeyondClient, Some(Cause::Pauses)) => (Vec::new(), &[QUOTA]),
        (Limit::StateRecovery, _) => (
            vec!["Why does the server revoke or reject this client's state (stateids, delegations or its lease)?".into()],
            &[],
        ),
        (Limit::ServerCapacity | Limit::BeyondClient, _) => (
            vec![
                format!("{rise}Where do the requests wait: for worker threads, CPU, disks or a port?"),
                format!("Is {rate} what you expect of this system for {whom} and this request size?"),
            ],
            &[SERVER_TIME, QUOTA],
        ),
        (Limit::PerConnection, _) => (
            vec!["More connections gave more throughput. What does the server, or a device on the path, allow each connection: a number of requests, a rate or one thread?".into()],
            &[SAFE_CONCURRENCY],
        ),
        (Limit::SessionSlots, Some(Cause::ServerGrant) | None) => (
            vec![format!("The session carried at most {ceiling} requests. How many slots does the server grant (ca_maxrequests, target_highest_slotid), and can it grant more?")],
            &[SAFE_CONCURRENCY],
        ),
        (Limit::RdmaCredits, _) => (
            vec![format!("The server's RDMA credits let {ceiling} requests through. Can it grant more to each connection?")],
            &[SAFE_CONCURRENCY],
        ),
        (Limit::RpcSlots | Limit::SessionSlots, _) => (
            vec![format!("The client holds itself to {ceiling} requests in flight. Do you ask for that cap, or may it be raised?")],
            &[SAFE_CONCURRENCY],
        ),
        (Limit::Network, Some(Cause::Loss)) => (
            vec!["Do the server's ports, or the switches on the path, count drops, errors or TCP retransmissions at the times listed below?".into()],
            &[SERVER_TIME],
        ),
        (Limit::Network, _) => (
            vec![format!("The client's link is full at {rate}. Could the server deliver more to one client over a faster link, or over several?")],
            &[SAFE_CONCURRENCY],
        ),
        (Limit::Metadata, _) => (
            vec!["What time do you expect of a LOOKUP, an OPEN or a GETATTR on this export, and what slows them?".into()],
            &[SERVER_TIME],
        ),
        (Limit::Inconclusive, _) => (vec!["What else was the server doing at the times listed below?".into()], &[QUOTA]),
        (Limit::ClientCpu | Limit::Application | Limit::ReadAhead | Limit::MountOption | Limit::Writeback | Limit::None, _) => (Vec::new(), &[SAFE_CONCURRENCY]),
        (Limit::Device, _) => (Vec::new(), &[]),
    };
    own.into_iter().chain(standing.iter().map(|question| (*question).to_owned())).collect()
}

/// The sentence that gets a ticket escalated; empty where its figures were not observed.
fn rise(analysis: &Analysis) -> String {
    let swept = || {
        let steps = analysis.lead_series()?.every_step();
        let (first, last) = (steps.first()?.flow()?, steps.last()?.flow()?);
        let ((few, unloaded), (many, loaded)) = ((first.on_wire, first.rtt_ms()?), (last.on_wire, last.rtt_ms()?));
        let (few, many, unloaded, loaded) = (whole(few), whole(many), millis(unloaded), millis(loaded));
        Some(format!("The round trip was {loaded} with {many} requests on the wire, and {unloaded} with {few}. "))
    };
    let watched = || {
        let load = analysis.job.as_ref()?.load?;
        Some(format!(
            "The client kept {} requests on the wire, at a round trip of {}. ",
            whole(load.on_wire),
            millis(load.rtt_ms)
        ))
    };
    swept().or_else(watched).unwrap_or_default()
}
