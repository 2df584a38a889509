//! How a detected phenomenon becomes a verdict, whichever kind of run saw it.

use super::checks::{Answer, blame};
use super::doubt::Doubt;
use super::limit::Confidence::{High, Medium};
use super::limit::{Cause, Limit};
use super::verdict::Diagnosis;
use super::words::requests_of;
use crate::detect::connections::{SlowConnections, StuckConnections};
use crate::detect::cpu::{CpuPart, Saturation};
use crate::detect::link::{LinkState, LinkUse};
use crate::detect::loss::Loss;
use crate::detect::slots::Gate;
use crate::detect::sync_writes::SyncWrites;
use crate::detect::writeback::AtTheLimit;
use crate::detect::{self, hidden_queues};
use crate::host::Mount;
use crate::observe::Interval;
use crate::run::Operation;
use crate::text::sentence;
use crate::units::{figure, percent, rate, size, whole};

pub const CHECK_THE_SERVER: &str = "Check that the server is up and can be reached; dmesg may say `not responding`.";
pub const SPREAD: &str = "More connections can spread the work over more cores. A sweep with --trial finds how many.";

pub fn no_refusals() -> Option<Answer> {
    Some(Answer::RulesOut("refusals by the server".into()))
}

/// `how` finishes the summary.
pub fn refusals(refused: u64, operation: Operation, how: &str) -> Diagnosis {
    let (refused, requests) = (whole(refused as f64), requests_of(operation));
    Diagnosis::new(Limit::ServerThrottle, High, format!("The server throttles: {how}."))
        .caused_by(Cause::Refusals)
        .because([
            format!("{refused} {requests} were told to try again later (JUKEBOX or DELAY)."),
            "Each then pauses in the client, which looks like a full slot table and is not one.".into(),
        ])
}

/// `levels_off` says whether more requests bring no more throughput, which a job does not show.
pub fn link(used: LinkUse, bytes_per_second: f64, levels_off: Option<bool>) -> Option<Answer> {
    let (name, share) = (used.name, percent(used.share.min(1.0)));
    let speed = format!("{} Gbit/s", figure(used.bits_per_second as f64 / 1e9));
    let fills = |what: String, cause: Cause, evidence: String| {
        let summary = format!("The network is the limit: {} fills {what}.", rate(bytes_per_second));
        Diagnosis::new(Limit::Network, High, summary).caused_by(cause).because([evidence])
    };
    match used.state {
        LinkState::Full => {
            let evidence = format!("With headers, that is {share} of the link's rate.");
            blame(fills(format!("{name}, a link of {speed}"), Cause::LinkRate, evidence))
        }
        LinkState::HasRoom => Some(Answer::RulesOut(format!("this node's link ({share} of {speed})"))),
        _ if levels_off == Some(false) => None,
        LinkState::PortFull(ports) => {
            let evidence = format!("The bond has {ports} ports of {speed}, and a connection uses only one.");
            let diagnosis = fills(format!("one port of the bond {name}"), Cause::BondMember, evidence);
            blame(diagnosis.when(levels_off.is_none(), |unproven| unproven.at_most(Medium)))
        }
        LinkState::FullWithOthers => Some(Answer::Suspects(Limit::Network, Doubt::LinkFullWithOthers)),
    }
}

pub fn loss(loss: Loss, bytes_per_second: f64) -> Diagnosis {
    let summary =
        format!("The network is the limit: it loses packets, and throughput stops at {}.", rate(bytes_per_second));
    let diagnosis = Diagnosis::new(Limit::Network, High, summary).caused_by(Cause::Loss);
    let evidence = [format!("{loss}."), "With that much loss, a TCP connection cannot carry much more.".into()];
    let next =
        "Run `ip -s link` on this node and on the server, and look for drops and errors. Then check the switches.";
    diagnosis.because(evidence).doubting([Doubt::WhereLost]).next(next)
}

/// `pace` is the throughput, with its unit.
pub fn slow_connection(slow: &SlowConnections, pace: &str) -> Diagnosis {
    let summary = format!("A slow connection holds the mount back, at {pace}: {slow}.");
    Diagnosis::new(Limit::BeyondClient, High, summary)
        .caused_by(Cause::SlowConnection)
        .because(["It was as busy as the other connections, and answered far fewer requests.".into()])
        .doubting([Doubt::WhereTheConnectionFails])
        .next(look_at(&slow.which.ports))
}

pub fn stuck_connection(stuck: &StuckConnections) -> Diagnosis {
    let confidence = if stuck.unanswered > 1 { High } else { Medium };
    Diagnosis::new(Limit::BeyondClient, confidence, format!("The job waits for replies that do not come: {stuck}."))
        .caused_by(Cause::StuckConnection)
        .because(["The other connections went on answering, so the server is up.".into()])
        .doubting([Doubt::WhereTheConnectionFails])
        .next(look_at(&stuck.which.ports))
}

fn look_at(ports: &[u16]) -> String {
    match ports.first() {
        Some(port) => format!(
            "Run `ss -tni 'sport = :{port}'` to see the connection, and ask the server's administrator about it."
        ),
        None => "Ask the server's administrator to look at this node's connections.".into(),
    }
}

/// Evidence of a server that closes its TCP window, in the interval where it did so most.
pub fn push_back<'a>(intervals: impl IntoIterator<Item = &'a Interval>) -> Option<String> {
    let share = percent(intervals.into_iter().filter_map(detect::loss::push_back).reduce(f64::max)?.min(1.0));
    Some(format!("The server held requests back with its TCP window {share} of the time: that is not the network."))
}

/// `pace` is the throughput, with its unit.
pub fn client_cpu(saturation: Saturation, pace: &str) -> Diagnosis {
    let what = match saturation.part {
        CpuPart::Quota(_) => "A cgroup's CPU quota",
        _ => "This node's CPU",
    };
    let summary = format!("{what} is the limit, at {pace}, so this run cannot judge the server.");
    let diagnosis = Diagnosis::new(Limit::ClientCpu, High, summary).because([sentence(&saturation.to_string())]);
    match saturation.part {
        CpuPart::Quota(_) => diagnosis
            .caused_by(Cause::CpuQuota)
            .doubting([Doubt::PastTheCpu])
            .next("Raise the CPU limit of the container, job or unit, and measure again."),
        CpuPart::Starved(_) => diagnosis
            .doubting([Doubt::WhoTakesTheCore, Doubt::PastTheCpu])
            .next("Look for a CPU quota (cpu.max in the cgroup) and for other work on these cores, then sweep again."),
        CpuPart::Receiver => {
            let summary = format!(
                "This node's CPU is the limit, at {pace}: one kernel worker receives all of a connection's replies."
            );
            Diagnosis { summary, ..diagnosis }
                .caused_by(Cause::ConnectionWorker)
                .doubting([Doubt::GainFromConnections])
                .next(SPREAD)
        }
        _ => diagnosis.doubting([Doubt::PastTheCpu]),
    }
}

pub fn full_slots(gate: Gate) -> Diagnosis {
    let (name, ceiling) = (gate.name(), gate.ceiling);
    let summary =
        format!("The limit is {name}: it lets {} requests through, and the rest wait in the client.", ceiling.value);
    let diagnosis = Diagnosis { ceiling: Some(ceiling), ..Diagnosis::new(gate.limit(), High, summary) };
    diagnosis.caused_by(gate.cause()).doubting(gate.is_server_grant().then_some(Doubt::EarlierSessionSetting))
}

/// `None` with pNFS, whose data servers have slots that are not shown.
pub fn no_queue(mount: &Mount, on_wire: f64) -> Option<Answer> {
    let what = format!("client slots (no queue with {} on the wire)", whole(on_wire));
    mount.stats.pnfs_driver.is_none().then_some(Answer::RulesOut(what))
}

pub fn unexplained_queue(mount: &Mount, evidence: &str, next_step: &str) -> Diagnosis {
    let (why, next_step) = match mount.stats.pnfs_driver {
        Some(_) => ("pNFS hides at which slot table", "Sweep the export mounted without pNFS, and compare."),
        None => ("no slot table that the kernel shows is full", next_step),
    };
    Diagnosis::inconclusive(
        Cause::Unaccounted,
        &format!("requests queue in the client, and {why}"),
        evidence,
        next_step,
    )
}

pub fn hidden_queues(mount: &Mount) -> impl Iterator<Item = Doubt> {
    hidden_queues::of(mount).map(Doubt::Hidden)
}

pub fn sync_writes(found: SyncWrites, pace: &str) -> Diagnosis {
    let option = if found.by_noac { "noac, which implies sync," } else { "sync" };
    let summary = format!("The mount option {option} is the limit: each write waits for the server, at {pace}.");
    Diagnosis::new(Limit::MountOption, High, summary).caused_by(Cause::SyncWrites)
}

/// `found` is `None` where the writer was seen to be held, by a limit that the run does not show.
pub fn writeback(found: Option<AtTheLimit>, pace: &str) -> Diagnosis {
    let summary = format!("The client's writeback limit holds buffered writes to {pace}.");
    let evidence = found.map(|AtTheLimit { limit, in_flight_bytes }| {
        let setting = limit.percent_of_memory.map_or("vm.dirty_bytes".into(), |n| format!("vm.dirty_ratio ({n}%)"));
        let (most, in_flight) = (size(limit.bytes), size(in_flight_bytes));
        format!("{setting} lets {most} wait in the page cache, and {in_flight} of that was in flight.")
    });
    Diagnosis::new(Limit::Writeback, Medium, summary).because(evidence)
}
