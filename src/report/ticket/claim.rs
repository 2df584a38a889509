//! The claim that a ticket leads with: what was expected, what was measured, whose side the limit is on, and what is asked.

use schemars::JsonSchema;
use serde::Serialize;

use super::side;
use super::times::utc;
use crate::advice::{Claim, Exhibit, Rate, RateSource, Sign};
use crate::compare::Aspect;
use crate::diagnosis::{Cause, Confidence, Limit, SeriesAnalysis, Side};
use crate::fleet::Explanation;
use crate::units::{percent, rate, size};

const LOOK_ALIKE: &str = "From one client, a full server and a full link that its connections share look alike.";
const FLEET_LOOK_ALIKE: &str = "From the clients, a full server and a full link that all of them share look alike.";
const TELLING_APART: &str = "Two things tell them apart: the server's own service time, which stays short if the \
                             requests wait in the network, and the load on the switch ports at that time.";
const SECOND_NODE: &str = "A sweep from two nodes on different switches at once also tells: if their total is \
                           higher, the server was not full.";

/// A [`Claim`] in words.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Statement {
    pub headline: String,
    /// The deciding verdict in one sentence.
    pub summary: String,
    pub limit: Limit,
    pub confidence: Confidence,
    pub side: Side,
    pub expected_bytes_per_second: Option<f64>,
    pub measured_bytes_per_second: Option<f64>,
    /// Each of the two rates, and where it comes from.
    pub expected: Option<String>,
    pub measured: Option<String>,
    pub whose_side: String,
    pub asked_of_the_vendor: String,
    /// What the runs show together, and none of them alone.
    pub together: Vec<String>,
    /// What the runs cannot tell apart, and what would.
    pub open_point: Option<String>,
}

impl Statement {
    pub fn of(claim: &Claim) -> Self {
        let diagnosis = claim.diagnosis;
        let straggles =
            claim.signs.iter().find_map(|sign| if let Sign::Straggles(found) = sign { Some(*found) } else { None });
        let is_beyond = matches!(diagnosis.limit, Limit::BeyondClient | Limit::ServerCapacity)
            && diagnosis.cause.is_none_or(|cause| cause == Cause::SlowReplies);
        let (side, whose_side) = match straggles {
            Some(found) if claim.deciding.is_none() || is_beyond => side_of_stragglers(found),
            _ if is_beyond && claim.is_this_nodes_own() => {
                (Side::ServerOrNetwork, "In the network to this client, or in what the server gives to it".into())
            }
            _ => (diagnosis.side(), side::whose_side(diagnosis)),
        };
        let is_open = is_beyond && !claim.is_this_nodes_own();
        let is_shared =
            claim.deciding.is_none() || claim.signs.iter().any(|sign| matches!(sign, Sign::FleetGotNoMore(_)));
        let open_point = match is_shared {
            true => format!("{FLEET_LOOK_ALIKE} {TELLING_APART}"),
            false => format!("{LOOK_ALIKE} {TELLING_APART} {SECOND_NODE}"),
        };
        let share = claim.share().map(|share| if share < 0.01 { "under 1%".into() } else { percent(share) });
        let share = share.map(|share| format!(" That is {share} of what was expected."));
        let is_about_stragglers = claim.deciding.is_none() && straggles.is_some();
        let summary = match (claim.deciding, straggles) {
            (None, Some(found)) => found.summary.clone(),
            (Some(sweep), _) if sweep.role != claim.subject.role => {
                let swept = sweep.rate().map(|swept| rate(swept.bytes_per_second)).unwrap_or_default();
                format!("A sweep of this mount got only {swept}, and shows why. {}", diagnosis.summary)
            }
            _ => diagnosis.summary.clone(),
        };
        Self {
            headline: shortfall(claim).unwrap_or_else(|| whose_side.clone()),
            summary,
            limit: diagnosis.limit,
            confidence: diagnosis.confidence,
            side,
            expected_bytes_per_second: claim.expected.map(|found| found.bytes_per_second),
            measured_bytes_per_second: claim.measured.map(|found| found.bytes_per_second),
            expected: claim.expected.map(with_source),
            measured: claim.measured.map(|found| with_source(found) + share.as_deref().unwrap_or_default()),
            whose_side,
            asked_of_the_vendor: request(claim, side),
            together: claim.signs.iter().filter(|_| !is_about_stragglers).map(|sign| together(sign, claim)).collect(),
            open_point: is_open.then_some(open_point),
        }
    }

    /// Each part under its label.
    pub fn facts(&self) -> [(&'static str, Option<String>); 4] {
        let not_stated = self.measured.as_ref().map(|_| "Not stated. To state it, give --target RATE.".to_owned());
        [
            ("Expected", self.expected.clone().or(not_stated)),
            ("Measured", self.measured.clone()),
            ("Whose side", (self.whose_side != self.headline).then(|| format!("{}.", self.whose_side))),
            ("Asked of the vendor", Some(self.asked_of_the_vendor.clone())),
        ]
    }
}

fn shortfall(claim: &Claim) -> Option<String> {
    let (expected, measured) = (claim.expected?, claim.measured?);
    let who = match measured.source {
        RateSource::Run(exhibit) if exhibit.assessment.run.watch.is_some() => "The job gets".into(),
        RateSource::FleetTotal => "All nodes together get".into(),
        RateSource::Straggler(name) => format!("The node {name} gets"),
        _ => "The client gets".into(),
    };
    let (expected, measured) = (rate(expected.bytes_per_second), rate(measured.bytes_per_second));
    match claim.is_met()? {
        _ if !claim.diagnosis.is_sound() && claim.deciding.is_some() => None,
        true => Some(format!("{who} {measured}, which meets the {expected} expected")),
        // It was still rising, so it is not all that can be had.
        false if claim.diagnosis.limit == Limit::None => None,
        false => Some(format!("{who} {measured} instead of {expected}")),
    }
}

fn side_of_stragglers(found: &Explanation) -> (Side, String) {
    match &found.shared[..] {
        [] => (
            Side::ServerOrNetwork,
            "In these nodes, in the network to them, or in what the server gives to them".into(),
        ),
        shared => match shared.iter().find(|each| each.aspect() == Some(&Aspect::ServerAddress)) {
            Some(address) => {
                (Side::ServerOrNetwork, format!("In the network to {}, or in the server behind it", address.value))
            }
            None => (Side::Client, "Likely on the client's side, in how the slow nodes are set up".into()),
        },
    }
}

fn request(claim: &Claim, side: Side) -> String {
    let diagnosis = claim.diagnosis;
    let goal = claim.expected.map_or("more throughput".into(), |expected| rate(expected.bytes_per_second));
    let fault = match (diagnosis.limit, diagnosis.cause) {
        (Limit::Device, _) => Some("Nothing: this path is not on NFS."),
        (Limit::StateRecovery, _) => Some("Find out why this client's NFSv4 state is lost."),
        (_, Some(Cause::Stalled | Cause::Pauses)) => Some("Find out why the server stopped answering."),
        (_, Some(Cause::StuckConnection)) => Some("Find out why a connection gets no replies."),
        (_, Some(Cause::SlowConnection)) => Some("Find out why a connection is slower than the others."),
        _ => None,
    };
    if let Some(fault) = fault {
        return fault.into();
    }
    match (side, diagnosis.limit, diagnosis.cause) {
        (Side::Neither, ..) => "Nothing yet: the measurement shows no fault of the server or the network.".into(),
        _ if claim.is_met() == Some(true) => "Nothing about the rate, which is as expected.".into(),
        (Side::Client, limit, _) if limit.is_gate() => {
            "Confirm that this client may send more requests at once.".into()
        }
        (Side::Client, ..) => "Nothing yet: the next step is on the client.".into(),
        (Side::Network, _, Some(Cause::LinkRate | Cause::BondMember)) => {
            "Nothing yet: the client's own link is full.".into()
        }
        (Side::Network, ..) => format!("Check the network at the times listed below, and say how to get {goal}."),
        (Side::Server, limit, _) if limit.is_gate() => "Let this client have more requests in flight.".into(),
        (_, Limit::ServerThrottle, _) => {
            "Say why the server holds this client back, and how much load it may send.".into()
        }
        (.., Some(Cause::StableStorage)) => "Find out why the server is slow to put changes on disk.".into(),
        _ => format!("Find out where the requests waited at the times listed below, and say how to get {goal}."),
    }
}

/// `a sweep (1 MiB sequential) on gpu07 at 2026-01-02 03:04:05 UTC`.
fn describe(exhibit: &Exhibit, series: Option<&SeriesAnalysis>) -> String {
    let what = series.map_or("a watched job".into(), |series| format!("a sweep ({})", series.workload()));
    let host = exhibit.host().map(|host| format!(" on {host}")).unwrap_or_default();
    format!("{what}{host} at {}", utc(exhibit.assessment.run.started_at))
}

fn with_source(Rate { bytes_per_second, source }: Rate) -> String {
    let source = match source {
        RateSource::Target(1) => "the target".into(),
        RateSource::Target(clients) => format!("this node's part of the target for {clients} nodes"),
        RateSource::BaselineAtLikeLoad => "which the baseline run got at a similar load".into(),
        RateSource::BaselinePeak => "the most that the baseline run got".into(),
        RateSource::Run(exhibit) => format!("from {}", describe(exhibit, exhibit.assessment.analysis.lead_series())),
        RateSource::Series(exhibit, series) => format!("from {}", describe(exhibit, Some(series))),
        RateSource::FleetTotal => "the peak of all nodes together".into(),
        RateSource::Straggler(name) => format!("on {name}"),
        RateSource::Peers => "which a typical node got".into(),
    };
    format!("{}, {source}.", rate(bytes_per_second))
}

fn together(sign: &Sign, claim: &Claim) -> String {
    let rate_of = |exhibit: &Exhibit| exhibit.rate().map(with_source).unwrap_or_default();
    match *sign {
        Sign::SweepGotMore(_) if claim.deciding.is_some_and(|deciding| deciding.role != claim.subject.role) => {
            "The job also asks for less than the mount can give. So both the job and the mount need a fix.".into()
        }
        Sign::SweepGotMore(swept) if claim.subject.diagnosis().side() == Side::Client => {
            format!("The mount can give more than the job gets: {}", with_source(swept))
        }
        Sign::SweepGotMore(swept) => format!("At another time the same mount gave more: {}", with_source(swept)),
        Sign::SweepGotNoMore(swept) => format!("The mount gives no more than the job gets: {}", with_source(swept)),
        Sign::SweepIsUnlike(bytes) => format!(
            "The job's requests are {}, and the sweep made none of that size. So their rates cannot be compared.",
            size(bytes as u64)
        ),
        Sign::ReferenceGotMore(other) if !other.has_the_server_of(claim.subject) => format!(
            "A run got more from the same path at another server address{}: {} That says something about this server \
             only if both addresses lead to it.",
            other.server_address().map(|address| format!(" ({address})")).unwrap_or_default(),
            rate_of(other)
        ),
        Sign::ReferenceGotMore(other) if other.host() == claim.subject.host() => {
            format!("This node got more at another time: {} Look first at what changed in between.", rate_of(other))
        }
        Sign::ReferenceGotMore(other) => format!(
            "Another node got more from the same export: {} So the server can give one client that much, unless it was \
             busier during the slow run.",
            rate_of(other)
        ),
        Sign::ReferenceGotNoMore(other) => format!("A second run got about the same: {}", rate_of(other)),
        Sign::FleetGotMore(total) => {
            format!("All nodes together got {}, so this node's rate is not all that the server has.", rate(total))
        }
        Sign::FleetGotNoMore(total) => {
            format!("All nodes together got {}, no more than this one alone. So they share the limit.", rate(total))
        }
        Sign::Straggles(found) => format!("This node falls behind the others. {}", found.summary),
    }
}
