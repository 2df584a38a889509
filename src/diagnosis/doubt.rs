//! What a diagnosis could not tell, and the one place where that is worded.

use std::fmt;

use serde::{Serialize, Serializer};

use super::limit::Confidence;
use crate::detect::cpu::Saturation;
use crate::detect::hidden_queues::HiddenQueue;
use crate::detect::loss::Loss;
use crate::detect::slots::Gate;
use crate::host::Tunable;
use crate::run::Tool;
use crate::text::count;
use crate::units::{millis, percent, size, whole};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    // Slot tables.
    PastTheCeiling(u32),
    SlotsAlsoMatter(Gate),
    EndedAtTheCeiling(u32),
    EarlierSessionSetting,
    RepliesHaveSlowed { lowest_rtt_ms: f64 },
    SlowServerFillsSlots,
    BurstsOrSlowRefill,
    // The server.
    WhichSideIsFull,
    ServerOrSharedLink,
    RoomOnTheServer,
    PastDepth(u32),
    CollapsePast(f64),
    WhoIsThrottled,
    FewRefusals(u64),
    LoadOrRecall,
    ServerAddsToTheFall,
    MoreFilesAtOnce,
    WhySlower,
    WhoPaused,
    WhatLostTheState,
    // The network.
    LinkRateUnread,
    LinkFullWithOthers,
    WhereLost,
    CostOfLoss(Loss),
    WhereTheConnectionFails,
    OneFastConnection,
    // This node.
    CpuLeft(Saturation),
    PastTheCpu,
    GainFromConnections,
    WhoTakesTheCore,
    WhoseCpu,
    CpuUnread,
    DeviceOrCpu,
    WritebackLimit(u64),
    // The measurement.
    NoRepeat,
    DepthCut { asked: u32, ran: u32 },
    FewRequests(u64),
    OtherMounts(f64),
    MappedReads,
    BaselineServer,
    NoCounters,
    Hidden(HiddenQueue),
    // Another tool's samples.
    NotInSamples,
    UnshownCalls,
    UnshownRequests(f64),
    OneConnection,
    ReadAheadUnread,
    PausesHidden,
    WholeSeconds,
    IntervalUnknown(Tool),
    // A fleet.
    RunsMissing(usize),
    DepthOrTime,
    PastRequests(f64),
    NothingPastTheKnee,
    KneeBelowTheFirstStep,
    SharedProcessors,
}

impl Doubt {
    pub fn a_sweep_can_tell(&self) -> bool {
        let of_slots =
            matches!(self, Self::RepliesHaveSlowed { .. } | Self::SlowServerFillsSlots | Self::BurstsOrSlowRefill);
        let of_the_server = matches!(self, Self::WhichSideIsFull | Self::RoomOnTheServer | Self::LoadOrRecall);
        of_slots
            || of_the_server
            || matches!(self, Self::WhoseCpu | Self::GainFromConnections | Self::WritebackLimit(_))
    }

    /// The highest confidence that a verdict with this doubt may have.
    pub fn allows(&self) -> Confidence {
        match self {
            Self::RepliesHaveSlowed { .. } | Self::BurstsOrSlowRefill | Self::WhySlower | Self::WhoseCpu => {
                Confidence::Low
            }
            Self::FewRequests(_) | Self::NothingPastTheKnee => Confidence::Low,
            Self::UnshownRequests(_) | Self::ReadAheadUnread | Self::WholeSeconds | Self::IntervalUnknown(_) => {
                Confidence::Low
            }
            Self::NotInSamples => Confidence::Medium,
            Self::OtherMounts(share) if *share > 0.5 => Confidence::Low,
            Self::Hidden(HiddenQueue::Loopback) => Confidence::High,
            Self::Hidden(_) | Self::OtherMounts(_) | Self::RunsMissing(_) | Self::SharedProcessors => {
                Confidence::Medium
            }
            Self::MappedReads | Self::BaselineServer => Confidence::Medium,
            Self::SlowServerFillsSlots | Self::LoadOrRecall | Self::WhereLost => Confidence::Medium,
            Self::GainFromConnections | Self::WhoTakesTheCore => Confidence::Medium,
            _ => Confidence::High,
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sentence: &str = match self {
            Self::PastTheCeiling(ceiling) => {
                &format!("How fast the server is with more than {ceiling} requests: the client cannot send more.")
            }
            Self::SlotsAlsoMatter(gate) => &format!(
                "Whether {} also matters: it fills at {}, about where throughput flattens.",
                gate.name(),
                gate.ceiling.value
            ),
            Self::EndedAtTheCeiling(ceiling) => {
                &format!("Whether the {ceiling} RPC slots matter: the sweep ended about where they fill.")
            }
            Self::EarlierSessionSetting => {
                &format!("Whether {} had another value when the session was made.", Tunable::SessionSlots)
            }
            Self::RepliesHaveSlowed { lowest_rtt_ms } => {
                &format!("Whether more slots would help: the round trip has been as low as {}.", millis(*lowest_rtt_ms))
            }
            Self::SlowServerFillsSlots => "Whether the server could do more: a slow server fills the slot table too.",
            Self::BurstsOrSlowRefill => {
                "Whether the load comes in short bursts, or this node is slow to fill a free slot."
            }
            Self::WhichSideIsFull => {
                "Whether one connection, the path or the whole server is full. A trial would tell."
            }
            Self::ServerOrSharedLink => "Whether the server itself is full, or a link that all connections share.",
            Self::RoomOnTheServer => "How many requests the server could take, and how fast it would then be.",
            Self::PastDepth(depth) => &format!("What limits the mount past depth {depth}."),
            Self::CollapsePast(requests) => {
                &format!("Whether the server slows down past {} requests: no step went deeper.", whole(*requests))
            }
            Self::DepthCut { asked, ran } => {
                &format!("What depth {asked} gives: it ran as {ran}, the most that these files and this node allow.")
            }
            Self::WhoIsThrottled => "Whether the server counts this node alone, or all of its clients.",
            Self::FewRefusals(refused) => &format!("Why the server refused {refused} of the requests."),
            Self::LoadOrRecall => "Whether the load causes the refusals, or a file that the server must recall first.",
            Self::ServerAddsToTheFall => "Whether the server adds to the fall in throughput.",
            Self::MoreFilesAtOnce => "Whether the server's disks would take more from several files at once.",
            Self::WhySlower => {
                "Whether a quota, spent burst credits or other clients slowed the server, or the data was not in its \
                 cache. Only in the last case would more requests in flight help."
            }
            Self::WhoPaused => "Whether the server stopped, or the network to it.",
            Self::WhatLostTheState => "Whether the server or the client loses the state.",
            Self::MappedReads => {
                "Whether mapped files used the rest: the kernel does not count what is read from them."
            }
            Self::BaselineServer => {
                "Whether the baseline is of this server: the release that saved it did not record that."
            }
            Self::LinkRateUnread => "Whether the link is full: its rate could not be read.",
            Self::LinkFullWithOthers => "Whether the link is the limit: other traffic filled the rest of it.",
            Self::WhereLost => "Where on the path the packets are lost, and what the server could do without that.",
            Self::CostOfLoss(loss) => &format!("Whether lost packets cost throughput: {loss}."),
            Self::WhereTheConnectionFails => {
                "Whether the fault is on the connection's path, or in the server behind it."
            }
            Self::OneFastConnection => {
                "Whether one connection is the limit. One core receives all of its replies, which is a common limit at \
                 this speed. More connections (nconnect) would lift it."
            }
            Self::GainFromConnections => {
                "What more connections would gain: the server or the link may be close behind."
            }
            Self::WhoTakesTheCore => "Whether a cgroup's CPU quota or other work keeps the thread from running.",
            Self::CpuLeft(saturation) => &format!("How much CPU is left: near the peak, {saturation}."),
            Self::PastTheCpu => "What the mount could give with more CPU.",
            Self::WhoseCpu => "Whether NFS or other work takes that CPU time.",
            Self::CpuUnread => "How busy this node was: its CPU times could not be read.",
            Self::DeviceOrCpu => "Whether the device or this node's CPU sets the plateau: there are no NFS counters.",
            Self::WritebackLimit(bytes) => &format!(
                "Whether the writeback limit holds the job back: the kernel lets only {} wait in the page cache.",
                size(*bytes)
            ),
            Self::NoRepeat => "Whether the server's speed changed during the sweep: no step was repeated.",
            Self::FewRequests(requests) => {
                &format!("Whether this is typical: it is based on only {}.", count(*requests as usize, "request"))
            }
            Self::OtherMounts(share) => &format!(
                "What the job would do alone: other mounts sent {} of its connections' requests.",
                percent(*share)
            ),
            Self::NoCounters => {
                "A table has no NFS counters: a full slot table in the client looks the same as a full server."
            }
            Self::Hidden(HiddenQueue::Pnfs) => {
                "pNFS: the data servers have connections and slots of their own, which the counters do not show."
            }
            Self::Hidden(HiddenQueue::Proxy | HiddenQueue::Loopback) => {
                "Whether this local address is a proxy. If so, the TCP figures end there, and it uses this node's CPU."
            }
            Self::Hidden(HiddenQueue::Kerberos) => {
                "Kerberos: the server's sequence window is a limit that the client cannot see."
            }
            Self::Hidden(HiddenQueue::Connections) => {
                "What the other connections carry: this driver's counters show only some of them."
            }
            Self::NotInSamples => {
                "Whether the CPU was busy, the link was full, or packets were lost: the samples do not show that."
            }
            Self::UnshownCalls => "How long metadata calls and COMMITs took: the samples show only some kinds of call.",
            Self::UnshownRequests(share) => {
                &format!("What {} of the connection's requests were: other calls, or other mounts'.", percent(*share))
            }
            Self::OneConnection => "Whether all connections were alike: this node_exporter shows only the last.",
            Self::ReadAheadUnread => {
                &format!("Whether read-ahead set the depth: the samples lack {}.", Tunable::ReadAhead)
            }
            Self::PausesHidden => {
                "Whether the server paused: two samples give only a mean. Take one each second to tell."
            }
            Self::WholeSeconds => "The exact rates: the time between the samples is short, and known only to a second.",
            Self::IntervalUnknown(Tool::Nfsiostat) => {
                "What time each report covers: they may be averages since mounting. If not, give --interval."
            }
            Self::IntervalUnknown(_) => "The exact rates: the answer lacks the mount's age, which times each scrape.",
            Self::RunsMissing(runs) => {
                &format!("The totals lack {}: if that load was there too, the server gives more.", count(*runs, "run"))
            }
            Self::DepthOrTime => {
                "Whether depth or time made it fall, as spent burst credits would: repeat a shallow depth last to tell."
            }
            Self::PastRequests(requests) => &format!("What the server can do past {} requests.", whole(*requests)),
            Self::NothingPastTheKnee => "Whether it gives more under more load: no step lies far past the knee.",
            Self::KneeBelowTheFirstStep => "How far below the first step the knee lies: sweep with fewer nodes.",
            Self::SharedProcessors => "Whether the nodes share processors, as guests of one host do: some were busy.",
        };
        f.write_str(sentence)
    }
}

impl Serialize for Doubt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
