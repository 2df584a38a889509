//! Lost packets, what they cost, and a server whose TCP window only makes it look so.

use super::thresholds::{
    DISORDER_PER_REPLY, DISORDER_SHARE, FEWEST_SEGMENTS, HELD_BY_LOSS, NEEDLESS_RESENDS, OVERLOADED, PUSH_BACK_SHARE,
    RESENT_SHARE, SHALLOW_DISORDER_SHARE, TIMED_OUT_SHARE,
};
use crate::observe::{Connection, Interval, TcpActivity, mean_ms};
use crate::run::Operation;
use crate::statistics::{largest, ratio};

/// Linux waits at least this much longer than the round trip before it sends again unasked.
const TIMEOUT_SECONDS: f64 = 0.2;

/// Each with its share of the segments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// The client had to send again, and the first copy had not arrived.
    Resent(f64),
    /// The server's segments came out of order, which is the only trace that a lost reply leaves.
    OutOfOrder(f64),
}

/// Every sign of loss, in the server's segments first.
pub fn signs(interval: &Interval) -> impl Iterator<Item = Loss> + use<> {
    let tcp = interval.tcp().unwrap_or_default();
    let share =
        |seen: f64, all: f64, least: f64| ratio(seen, all).filter(|share| seen >= FEWEST_SEGMENTS && *share >= least);
    let lost = tcp.retransmits - tcp.duplicates.unwrap_or(NEEDLESS_RESENDS * tcp.segments_out);
    let resent = share(lost, tcp.segments_out, RESENT_SHARE).filter(|_| push_back(interval).is_none());
    let out_of_order = share(tcp.out_of_order, tcp.segments_in, DISORDER_SHARE);
    out_of_order.map(Loss::OutOfOrder).into_iter().chain(resent.map(Loss::Resent))
}

/// A loss that costs throughput: the connections carry about as much as TCP can through it.
///
/// If they carry far less, something else holds them back. If they carry far more, the segments were only reordered.
pub fn costly(interval: &Interval, operation: Operation) -> Option<Loss> {
    costly_with(interval.tcp()?, f64::INFINITY, interval, operation)
}

/// The same by TCP's mean round trip and the load's own window, which err high: the loss may cost throughput.
pub fn suspected(interval: &Interval, operation: Operation) -> Option<Loss> {
    let tcp = interval.tcp()?;
    let on_wire = interval.on_wire_at_send().unwrap_or(f64::INFINITY) / interval.connections.len().max(1) as f64;
    let window = on_wire * ratio(tcp.segments_in, interval.all().ops as f64).unwrap_or(1.0);
    let tcp = TcpActivity { rtt_ms: tcp.mean_rtt_ms, ..tcp };
    let is_heavy = tcp.out_of_order >= SHALLOW_DISORDER_SHARE * tcp.segments_in;
    let with_window = |window| costly_with(tcp, window, interval, operation);
    let by_pace = with_window(f64::INFINITY).or_else(|| with_window(window).filter(|_| is_heavy));
    by_pace.or_else(|| in_late_replies(&tcp, interval).filter(|_| operation == Operation::Read && on_wire < 1.5))
}

/// A lone reply has nothing behind it to show that its end was lost, so it loses more time than TCP's equation says.
///
/// A quick server's first segment acknowledges the request, and TCP's round trip is then the time to that segment.
fn in_late_replies(tcp: &TcpActivity, interval: &Interval) -> Option<Loss> {
    let reads = interval.of(Operation::Read);
    let is_late = mean_ms(reads.rtt_ms, &reads)? >= OVERLOADED * tcp.rtt_ms?;
    let is_common = tcp.out_of_order >= DISORDER_PER_REPLY * reads.ops as f64;
    signs(interval).find(|sign| matches!(sign, Loss::OutOfOrder(_)) && is_late && is_common)
}

/// `window` is the most segments that the server has out on one connection.
fn costly_with(tcp: TcpActivity, window: f64, interval: &Interval, operation: Operation) -> Option<Loss> {
    let (least, most) = (*HELD_BY_LOSS.start(), *HELD_BY_LOSS.end());
    signs(interval).find(|loss| {
        let carried = pace(*loss, &tcp, window, interval);
        match (loss, operation) {
            (Loss::OutOfOrder(_), Operation::Read) => (least..=most).contains(&carried),
            (Loss::Resent(_), Operation::Write) => carried >= least,
            // Small requests and replies seldom fill a window, so they must show all of the cost.
            (Loss::OutOfOrder(_), _) => (1.0..=most).contains(&carried),
            (Loss::Resent(_), _) => carried >= 1.0 && tcp.duplicates.is_some(),
        }
    })
}

/// The segments that each connection carried, over those that TCP carries with this loss (RFC 5348, section 3.1).
fn pace(loss: Loss, tcp: &TcpActivity, window: f64, interval: &Interval) -> f64 {
    let (segments, lost) = match loss {
        Loss::Resent(share) => (tcp.segments_out, share),
        // A window's worth of segments follows each lost one, and under a loss of p the window is sqrt(1.5 / p).
        Loss::OutOfOrder(share) => (tcp.segments_in, (share.powi(2) / 1.5).max(share / (window - 1.0).max(1.0))),
    };
    let rtt = tcp.rtt_ms.unwrap_or(0.0) / 1000.0;
    let timeouts = (3.0 * (3.0 * lost / 8.0).sqrt()).min(1.0) * lost * (1.0 + 32.0 * lost.powi(2));
    let seconds_each = rtt * (2.0 * lost / 3.0).sqrt() + (rtt + TIMEOUT_SECONDS) * timeouts;
    let connections = interval.connections.len().max(1) as f64;
    ratio(segments * seconds_each, interval.seconds * connections).unwrap_or(0.0)
}

/// Requests that TCP sent again only when its timer ran out.
#[derive(Clone, Copy, Debug)]
pub struct TimeOuts {
    pub count: f64,
    pub segment_share: f64,
    /// Of the time in requests, at least.
    pub time_share: f64,
}

/// With one small request out, no later segment shows a loss, so TCP waits for its timer (`tcp_schedule_loss_probe`).
///
/// A lost reply draws such a resend too, which the server reports as a duplicate. A slow server draws none, since it
/// acknowledges the request in the meantime.
pub fn time_outs(interval: &Interval) -> Option<TimeOuts> {
    let (tcp, all) = (interval.tcp()?, interval.all());
    let has_one_out = |each: &Connection| each.others_at_send().is_none_or(|others| others < 0.5);
    let are_single_segments = tcp.segments_out - tcp.retransmits <= 1.25 * interval.total(|_| true).ops as f64;
    let (count, segment_share) = (tcp.retransmits, ratio(tcp.retransmits, tcp.segments_out)?);
    let time_share = ratio(count * TIMEOUT_SECONDS, all.rtt_ms as f64 / 1000.0)?;
    // If most requests draw one, the server only delays its acknowledgements. If the time cannot hold them, they were probes.
    let is_loss = count >= FEWEST_SEGMENTS && segment_share < 0.25 && TIMED_OUT_SHARE.contains(&time_share);
    (is_loss && are_single_segments && interval.connections.iter().all(has_one_out)).then_some(TimeOuts {
        count,
        segment_share,
        time_share,
    })
}

/// The share of the time for which the server's TCP window held requests back, on the worst connection.
pub fn push_back(interval: &Interval) -> Option<f64> {
    let seconds = largest(interval.sockets.iter().map(|socket| socket.window_limited_seconds))?;
    ratio(seconds, interval.elapsed_seconds).filter(|share| *share >= PUSH_BACK_SHARE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::{OpCounters, Xprt};

    /// Ten seconds of one connection with this many segments a second each way, and shares of them.
    fn second(segments: f64, rtt_ms: f64, [out_of_order, resent, duplicates]: [f64; 3]) -> Interval {
        let all = segments * 10.0;
        let socket = TcpActivity {
            segments_in: all,
            segments_out: all,
            out_of_order: all * out_of_order,
            retransmits: all * resent,
            duplicates: Some(all * duplicates),
            rtt_ms: Some(rtt_ms),
            ..TcpActivity::default()
        };
        Interval { seconds: 10.0, elapsed_seconds: 10.0, sockets: vec![socket], ..Interval::default() }
    }

    #[test]
    fn a_loss_costs_only_where_the_connection_carries_what_tcp_can_through_it() {
        let costs = |segments, rtt_ms| costly(&second(segments, rtt_ms, [0.17, 0.0, 0.0]), Operation::Read).is_some();
        assert!(costs(200.0, 20.0) && costs(2000.0, 0.1));
        // A server that is full at a low rate, and a fabric that sprays packets over its paths.
        assert!(!costs(80.0, 0.1) && !costs(230_000.0, 0.03));
    }

    #[test]
    fn resends_that_arrived_twice_were_not_lost() {
        assert_eq!(signs(&second(900.0, 1.0, [0.0, 0.04, 0.04])).next(), None);
        assert!(costly(&second(900.0, 1.0, [0.0, 0.04, 0.0]), Operation::Write).is_some());
    }

    #[test]
    fn probes_of_a_slow_server_that_reports_no_duplicates_cost_nothing() {
        assert_eq!(costly(&second(300.0, 0.1, [0.0, 0.02, 0.0]), Operation::Read), None);
    }

    #[test]
    fn time_outs_count_only_with_one_request_out_and_where_they_take_much_of_the_time() {
        let found = |rtt_ms: u64, resent: f64, out: u64| {
            let mut interval = second(100.0, 0.1, [0.0, resent, resent]);
            let reads = OpCounters { ops: 1000, rtt_ms: 1000 * rtt_ms, ..OpCounters::default() };
            let moved = Xprt { sends: 1000, outstanding_sum: 1000 * out, ..Xprt::default() };
            interval.calls.insert("READ".into(), reads);
            interval.connections.push(Connection { moved, ..Connection::default() });
            time_outs(&interval).is_some()
        };
        assert!(found(10, 0.02, 1));
        // Probes at depth, a loss that costs little, and a server that acknowledges late.
        assert_eq!([found(10, 0.02, 2), found(50, 0.02, 1), found(400, 0.9, 1)], [false; 3]);
    }

    #[test]
    fn a_server_that_closes_its_window_draws_resends() {
        let mut interval = second(900.0, 1.0, [0.0, 0.06, 0.0]);
        interval.sockets[0].window_limited_seconds = 5.0;
        assert_eq!(signs(&interval).next(), None);
    }
}
