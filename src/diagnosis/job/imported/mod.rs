//! What another tool's samples lack, and how that limits the verdict on them.

mod promptness;

use std::ops::RangeInclusive;

use self::promptness::{Promptness, Replies};
use super::figures::{JobLoad, Unobserved};
use crate::detect::thresholds::{FEW_IN_FLIGHT, FEWEST_CALLS};
use crate::diagnosis::Confidence::{High, Low};
use crate::diagnosis::words::requests_of;
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit};
use crate::host::{Mount, Transport};
use crate::observe::{Access, Interval, Timeline, counters, operation_of};
use crate::run::{Imported, Operation, ShownConnections, Timing, Tool, Watch};
use crate::statistics::ratio;
use crate::units::{KIB, figure, millis, percent};

const LOOK_AT_THE_PATH: &str = "Beside the job, run `ss -ti dport = :2049` twice: a growing retrans or rcv_ooopack means lost \
    packets. `nfstune watch` on the node also sees pauses and the link. A sweep finds what the mount can take.";
const TAKE_COPIES: &str =
    "Copies of /proc/self/mountstats show more. Take two while the job runs, and give them to --from.";
/// With more of the requests out of sight than the first share there is no verdict, and with more than the second a doubt.
const UNSHOWN_SHARES: (f64, f64) = (0.45, 0.1);
/// Over less time, a second more or less changes every rate by over a tenth.
const FEWEST_WHOLE_SECONDS: f64 = 10.0;
/// A queue's mean over sends, over its mean over time. Requests that are sent in batches see only half of it.
const SEEN_BY_A_SEND: RangeInclusive<f64> = 0.4..=1.2;
/// Smaller reads are not those of read-ahead.
const LEAST_READ_AHEAD_BYTES: f64 = 32.0 * KIB as f64;

pub struct Source<'a> {
    imported: Imported,
    mount: &'a Mount,
    /// The sum of the watch's spans.
    total: &'a Interval,
    timeline: &'a Timeline,
    connections: Option<&'a ShownConnections>,
    pub unobserved: Vec<Unobserved>,
}

impl<'a> Source<'a> {
    /// `None` for a live watch.
    pub fn of(watch: &'a Watch, mount: &'a Mount, timeline: &'a Timeline, total: &'a Interval) -> Option<Self> {
        let (imported, last) = (watch.imported?, &watch.frames.last()?.sample);
        let (rows, connections) = (counters(last)?.operations, last.connections.as_ref());
        let lacks = |name: &str| !rows.contains_key(name);
        let lacking = [
            (Unobserved::Reads, lacks("READ")),
            (Unobserved::Writes, lacks("WRITE")),
            (Unobserved::Commits, lacks("COMMIT")),
            (Unobserved::Metadata, rows.keys().all(|call| operation_of(call) != Some(Operation::Metadata))),
            (Unobserved::Waiting, total.connections.is_empty()),
            (Unobserved::OtherMounts, matches!(connections, Some(ShownConnections::Last { .. }))),
        ];
        let unobserved = lacking.into_iter().filter_map(|(what, is_lacking)| is_lacking.then_some(what)).collect();
        Some(Self { imported, mount, total, timeline, connections, unobserved })
    }

    /// The verdict that the same checks gave as in a live watch, as far as these samples bear it out.
    pub fn qualify(&self, verdict: Diagnosis, load: Option<&JobLoad>) -> Diagnosis {
        let unshown = self.unshown_share();
        let verdict = match verdict.limit {
            _ if unshown >= Some(UNSHOWN_SHARES.0) => self.mostly_unshown(unshown.unwrap_or_default()),
            _ if self.lacks_the_data() && !verdict.limit.is_gate() => {
                let (why, evidence) =
                    ("the samples lack the times of the job's reads or writes", "data moved, but its row is missing");
                Diagnosis::inconclusive(Cause::NotInSamples, why, evidence, TAKE_COPIES)
            }
            Limit::Inconclusive => self.inconclusive(verdict),
            Limit::Application | Limit::ReadAhead | Limit::Metadata if verdict.cause.is_none() => match load {
                Some(load) => self.against_the_job(verdict, load),
                None => verdict,
            },
            Limit::BeyondClient if matches!(verdict.cause, None | Some(Cause::SlowReplies)) => {
                // Lost packets slow a few requests just as a queue does.
                let is_shallow = verdict.cause.is_none() && load.is_some_and(|load| load.in_flight <= FEW_IN_FLIGHT);
                verdict.or(Limit::Network).when(is_shallow, |unsure| unsure.at_most(Low))
            }
            Limit::RpcSlots if self.is_rdma() => verdict.or(Limit::RdmaCredits).at_most(Low),
            Limit::RpcSlots => self.by_nfsiostats_backlog(verdict, load),
            _ => verdict,
        };
        let is_open = verdict.also.contains(&Limit::Application) && self.may_be_read_ahead(&verdict, load);
        let lacks = |what| self.unobserved.contains(&what);
        let doubts = [
            Some(Doubt::NotInSamples),
            unshown.filter(|share| (UNSHOWN_SHARES.1..UNSHOWN_SHARES.0).contains(share)).map(Doubt::UnshownRequests),
            (lacks(Unobserved::Metadata) || self.imported.tool == Tool::Nfsiostat).then_some(Doubt::UnshownCalls),
            matches!(self.connections, Some(ShownConnections::Last { of_about: 2.., .. }))
                .then_some(Doubt::OneConnection),
            self.doubt_of_the_time(),
        ];
        verdict.when(is_open, |open| open.or(Limit::ReadAhead)).doubting(doubts.into_iter().flatten())
    }

    /// nfsiostat counts the sends of one connection. If they outnumber the calls that it shows, the rest were others.
    fn unshown_share(&self) -> Option<f64> {
        let sends = self.total.last_connection.filter(|last| last.sends >= FEWEST_CALLS)?.sends;
        ratio(sends.saturating_sub(self.total.total(|_| true).transmissions) as f64, sends as f64)
    }

    /// A `grep` may have left the row out, and an older `mountstats --raw` does not know READ_PLUS.
    fn lacks_the_data(&self) -> bool {
        let is_lacking = |(what, operation)| self.unobserved.contains(&what) && self.total.data_bytes(operation) > 0;
        let rows = [(Unobserved::Reads, Operation::Read), (Unobserved::Writes, Operation::Write)];
        let larger = rows.into_iter().max_by_key(|(_, operation)| self.total.data_bytes(*operation));
        larger.is_some_and(is_lacking)
    }

    fn mostly_unshown(&self, share: f64) -> Diagnosis {
        let why = format!("nfsiostat shows no times for {} of the requests", percent(share));
        let evidence =
            "they were other calls, such as GETATTR, COMMIT or NFSv4.2's READ_PLUS, or those of other mounts";
        Diagnosis::inconclusive(Cause::NotInSamples, &why, evidence, TAKE_COPIES)
    }

    fn inconclusive(&self, verdict: Diagnosis) -> Diagnosis {
        let stats = &self.mount.stats;
        match verdict.cause {
            Some(Cause::Idle) if self.unobserved.contains(&Unobserved::Waiting) => {
                let why = "next to no request ended, so the mount was idle or stalled";
                Diagnosis::inconclusive(
                    Cause::NotInSamples,
                    why,
                    "the samples do not show requests that wait",
                    TAKE_COPIES,
                )
            }
            Some(Cause::Idle) => verdict.next("Take the samples while the job runs, or name the mount that it uses."),
            Some(Cause::Unaccounted) if stats.version.is_none() && !stats.has_sessions() => {
                let session = "On NFSv4.1 and later, such a queue is usually for the session's slots.";
                let others = "RDMA's credits and refusals by the server look the same.";
                unplaced_queue(verdict).because([session.into(), others.into()]).or(Limit::SessionSlots)
            }
            Some(Cause::Unaccounted) if self.is_rdma() => {
                let credits =
                    "On RDMA, such a queue is usually for the server's credits, which the samples do not show.";
                verdict.because([credits.into()]).or(Limit::RdmaCredits)
            }
            Some(Cause::Unaccounted) if self.unobserved.contains(&Unobserved::Waiting) => unplaced_queue(verdict),
            _ => verdict,
        }
    }

    /// On RDMA, nfsiostat takes the wrong field of `xprt:` for the backlog, and prints the requests on the wire.
    fn by_nfsiostats_backlog(&self, verdict: Diagnosis, load: Option<&JobLoad>) -> Diagnosis {
        let backlog = self.total.last_connection.and(self.total.backlog());
        match load.zip(backlog).filter(|(load, backlog)| SEEN_BY_A_SEND.contains(&(backlog / load.on_wire))) {
            None => verdict,
            Some((load, backlog)) if backlog >= SEEN_BY_A_SEND.start() * load.queued => {
                verdict.or(Limit::RdmaCredits).at_most(Low)
            }
            Some(_) => {
                let evidence = "The backlog is too short for the queue that the times show. On RDMA, nfsiostat prints another figure there.";
                let open = unplaced_queue(Diagnosis { evidence: vec![evidence.into()], ..withdrawn(verdict) });
                open.or(Limit::RdmaCredits).or(Limit::SessionSlots)
            }
        }
    }

    /// The job's depth, its files and its read-ahead are blamed only where the replies were prompt, or had measured room.
    fn against_the_job(&self, verdict: Diagnosis, load: &JobLoad) -> Diagnosis {
        let has_room = verdict.confidence == High && verdict.limit != Limit::Metadata;
        let replies = Replies { verdict: &verdict, load, timeline: self.timeline, total: self.total };
        let promptness = if has_room { Promptness::Prompt(None) } else { replies.promptness() };
        // One long interval hides a pause in its mean round trip.
        let hidden = (self.timeline.spans.len() <= 1 && !has_room).then_some(Doubt::PausesHidden);
        let verdict = match promptness {
            Promptness::Prompt(evidence) if verdict.limit == Limit::Application => {
                self.application(verdict.because(evidence), load, has_room)
            }
            Promptness::Prompt(evidence) => verdict.because(evidence),
            Promptness::Suspect(why, limit) => job_or_path(verdict, load, &why).or(limit),
            Promptness::Unknown => {
                let (rtt, noun) = (millis(load.rtt_ms), requests_of(verdict.operation));
                let usual = format!("If {rtt} is usual for this server, more {noun} in flight would help.");
                let same = "Lost packets, a full link or a pause would look the same.".into();
                let open = job_or_path(verdict, load, &format!("the samples do not show why each takes {rtt}"));
                open.because([usual, same]).or(Limit::Network).or(Limit::BeyondClient)
            }
        };
        verdict.doubting(hidden)
    }

    /// A read-ahead window keeps few reads in flight too.
    fn application(&self, verdict: Diagnosis, load: &JobLoad, has_room: bool) -> Diagnosis {
        let summary = verdict.summary.replacen(':', ", as far as the samples show:", 1);
        let verdict = verdict.when(!has_room, |likely| Diagnosis { summary, ..likely }.at_most(Low));
        if !self.may_be_read_ahead(&verdict, Some(load)) {
            return verdict;
        }
        let depth = figure(load.in_flight);
        let verdict = match load.access {
            Some(Access::Buffered) => {
                let summary =
                    format!("Read-ahead is probably the limit: the job's plain reads keep only {depth} in flight.");
                Diagnosis { limit: Limit::ReadAhead, summary, ..verdict }.or(Limit::Application)
            }
            Some(_) => {
                let summary = format!("The job or its read-ahead is the limit: only {depth} reads are in flight.");
                Diagnosis { summary, ..verdict }.or(Limit::ReadAhead)
            }
            None => {
                let summary =
                    format!("No verdict: either the job or its read-ahead keeps only {depth} reads in flight.");
                Diagnosis { summary, ..withdrawn(verdict) }.caused_by(Cause::RoomUnknown).next(TAKE_COPIES)
            }
        };
        verdict.doubting([Doubt::ReadAheadUnread])
    }

    fn may_be_read_ahead(&self, verdict: &Diagnosis, load: Option<&JobLoad>) -> bool {
        let is_a_stream = |load: &JobLoad| load.access != Some(Access::Direct) && !load.is_mostly_elsewhere();
        let is_large = verdict.operation == Operation::Read && verdict.request_bytes >= Some(LEAST_READ_AHEAD_BYTES);
        load.is_some_and(is_a_stream) && is_large && self.mount.read_ahead_kb.is_none()
    }

    fn is_rdma(&self) -> bool {
        self.total.connections.iter().any(|each| each.moved.protocol == Transport::Rdma.name())
    }

    fn doubt_of_the_time(&self) -> Option<Doubt> {
        match self.imported.timing {
            Timing::WholeSeconds if self.total.elapsed_seconds < FEWEST_WHOLE_SECONDS => Some(Doubt::WholeSeconds),
            Timing::Unknown if self.total.all().ops > 0 => Some(Doubt::IntervalUnknown(self.imported.tool)),
            _ => None,
        }
    }
}

impl JobLoad {
    /// Whether the job spends most of its time on other things than waiting for requests.
    fn is_mostly_elsewhere(&self) -> bool {
        self.in_flight < 0.5
    }
}

/// No verdict, with the same figures. The limit that it named stays possible.
fn withdrawn(verdict: Diagnosis) -> Diagnosis {
    let limit = verdict.limit;
    Diagnosis { limit: Limit::Inconclusive, confidence: Low, ..verdict }.or(limit)
}

fn unplaced_queue(verdict: Diagnosis) -> Diagnosis {
    let summary = "No verdict: requests queue in the client, and the samples do not show where.".into();
    Diagnosis { summary, ..verdict }.caused_by(Cause::NotInSamples).next(TAKE_COPIES)
}

fn job_or_path(verdict: Diagnosis, load: &JobLoad, why: &str) -> Diagnosis {
    let (depth, noun) = (figure(load.in_flight), requests_of(verdict.operation));
    let summary = format!("No verdict: the job keeps only {depth} {noun} in flight, but {why}.");
    Diagnosis { summary, ..withdrawn(verdict) }.caused_by(Cause::RoomUnknown).next(LOOK_AT_THE_PATH)
}
