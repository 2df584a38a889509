//! What the detectors found, in an operator's words.

use std::fmt;

use crate::detect::connections::{Connections, SlowConnections, StuckConnections};
use crate::detect::cpu::{CpuPart, Saturation};
use crate::detect::loss::Loss;
use crate::detect::slots::{CeilingSource, Gate, SetBy, Slots};
use crate::host::Tunable;
use crate::observe::lifetime::{Covers, Period};
use crate::run::{Imported, Operation, Run, Timing, Tool};
use crate::text::count;
use crate::units::{figure, millis, moment, percent, whole};

/// `reads`, `writes` or `calls`.
pub fn requests_of(operation: Operation) -> &'static str {
    match operation {
        Operation::Read => "reads",
        Operation::Write => "writes",
        Operation::Metadata => "calls",
    }
}

impl Gate {
    pub fn name(&self) -> &'static str {
        match self.slots {
            Slots::Rpc => "the client's RPC slot table",
            Slots::RdmaCredits => "the server's grant of RDMA credits",
            Slots::Session(_) => "the NFSv4.1 session's slot table",
        }
    }

    /// Where the ceiling comes from.
    pub fn origin(&self) -> String {
        let (total, connections) = (self.ceiling.value, count(self.connections, "connection"));
        let (each, setting) = (total as usize / self.connections.max(1), Tunable::SessionSlots);
        match (self.slots, self.ceiling.source) {
            (Slots::Session(Some(SetBy::Client)), _) => format!("{setting} is {total}"),
            (Slots::Session(Some(SetBy::Server)), _) => {
                format!("{setting} is another number, so {total} is what the server grants")
            }
            (Slots::RdmaCredits, _) => format!("the kernel shows {each} credits x {connections}"),
            (Slots::Rpc, CeilingSource::Sysfs) => format!("the kernel shows {each} slots x {connections}"),
            (Slots::Rpc, CeilingSource::Setting) => format!("the setting is {each} slots x {connections}"),
            _ => format!("the counters put it at {total}"),
        }
    }
}

impl fmt::Display for Saturation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = percent(self.share);
        match self.part {
            CpuPart::Quota(Some(cores)) => {
                write!(
                    f,
                    "the cgroup used up its CPU quota of {} cores in {share} of the quota's periods",
                    figure(cores)
                )
            }
            CpuPart::Quota(None) => write!(f, "the CPU quota of an outer cgroup stopped this one {share} of the time"),
            CpuPart::Receiver => write!(
                f,
                "the kernel spent a whole core on each connection, and replies waited for it in the socket {share} of the time"
            ),
            CpuPart::Starved(ran) => {
                write!(
                    f,
                    "a reading thread needed a core {share} of the time, and had one {} of the time",
                    percent(ran)
                )
            }
            CpuPart::Reader => write!(f, "a reading thread needed a core {share} of the time"),
            CpuPart::RpcWorker => write!(f, "a kernel RPC worker ran {share} of the time"),
            CpuPart::KernelCore => write!(f, "one core was {share} busy in the kernel"),
            CpuPart::AllCores => write!(f, "the cores were {share} busy"),
        }
    }
}

/// `1 of 3 connections (local port 834)`.
impl fmt::Display for Connections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.count, count(self.of, "connection"))?;
        match self.ports.iter().map(u16::to_string).collect::<Vec<_>>().as_slice() {
            [] => Ok(()),
            [port] => write!(f, " (local port {port})"),
            ports => write!(f, " (local ports {})", ports.join(", ")),
        }
    }
}

impl fmt::Display for SlowConnections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is = if self.which.count == 1 { "is" } else { "are up to" };
        write!(f, "{} {is} {} times slower than the others", self.which, whole(self.times))
    }
}

impl fmt::Display for StuckConnections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (is, seconds) = (if self.which.count == 1 { "is" } else { "are" }, whole(self.seconds));
        let requests = count(self.unanswered as usize, "request");
        write!(f, "{} {is} stuck, with {requests} unanswered and no reply for {seconds} s", self.which)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resent(share) => {
                write!(f, "{}% of the client's TCP segments were lost and sent again", figure(share * 100.0))
            }
            Self::OutOfOrder(share) => {
                write!(f, "{}% of the server's TCP segments came out of order", figure(share * 100.0))
            }
        }
    }
}

/// What a mount's counters cover, to start a sentence or head a table.
pub fn period_name(period: &Period) -> String {
    match period.covers {
        Covers::Life => "Since mounting".into(),
        Covers::Between => format!("In the last {}", millis(1000.0 * period.interval.seconds)),
        Covers::FirstReport => "In the first report".into(),
        Covers::LaterReports => "In the later reports".into(),
    }
}

/// Where the samples of `watch --from` came from, in a sentence. `None` for any other run.
pub fn samples(run: &Run) -> Option<String> {
    let (Imported { tool, dated, timing }, watch) = (run.imported()?, run.watch.as_ref()?);
    let apart = millis(watch.interval_ms as f64);
    let apart = match timing {
        Timing::Fitted => format!(", {apart} apart by their figures (if not, give --interval)"),
        Timing::Unknown if tool == Tool::Nfsiostat => ", taken to be 1 s apart".into(),
        _ => format!(", {apart} apart"),
    };
    let when =
        if dated { format!("The first is from {}.", moment(run.started_at)) } else { "They have no date.".into() };
    Some(format!("From {}{apart}. {when}", tool.name()))
}
