//! Turning a stream of samples into a bounded list of frames. It reads no clock: each sample brings its time.

use super::flow::{Flow, mean_ms};
use super::interval::{Interval, counters, unanswered_sends};
use super::pauses::{self, RETRY_SECONDS, SPANS_AROUND};
use super::span::{STALL_US, Span, counted, seconds};
use super::thinning;
use crate::host::{self, LiveTransport, MountStats};
use crate::run::{Frame, Operation, Pause, Sample, Tally};

/// Another mount is worth naming from this part of the busiest one's time.
const NOTABLE_PART: u64 = 10;
const RECENT_SPANS: usize = 30;
/// Past this many, the shortest are dropped.
const MOST_PAUSES: usize = 1000;

#[derive(Debug)]
pub struct Recorder {
    frames: Vec<Frame>,
    stats: Option<MountStats>,
    /// When requests were first seen waiting, since the last reply.
    waiting_since_us: Option<u64>,
    /// Sends that will never be answered, and so prove no stall.
    lost_replies: Option<u64>,
    /// Whether the last requests to end gave up without a reply.
    has_timed_out: bool,
    /// When the client last tried to connect, since the last reply.
    tried_at_us: Option<u64>,
    recent: Vec<Span>,
    /// Those that ended before the latest few spans.
    pauses: Vec<Pause>,
    samples: usize,
    total: Interval,
}

impl Recorder {
    pub fn new(first: Sample) -> Self {
        let stats = counters(&first);
        let waits = shows_waiting(&first) == Some(true);
        Self {
            waiting_since_us: waits.then_some(first.monotonic_us),
            frames: vec![Frame { sample: first, ..Frame::default() }],
            stats,
            lost_replies: None,
            has_timed_out: false,
            tried_at_us: None,
            recent: Vec::new(),
            pauses: Vec::new(),
            samples: 1,
            total: Interval::default(),
        }
    }

    /// Adds a sample, with the GPUs' busy share at that moment.
    pub fn push(&mut self, sample: Sample, gpu_busy_share: Option<f64>) {
        let before = self.latest();
        let Some(length_us) = sample.monotonic_us.checked_sub(before.sample.monotonic_us).filter(|us| *us > 0) else {
            return;
        };
        let stats = counters(&sample);
        let (interval, has_restarted) = counted((&before.sample, self.stats.as_ref()), (&sample, stats.as_ref()));
        let was_answered = interval.as_ref().map_or(Some(true), Interval::was_answered);
        let answered = was_answered == Some(true);
        self.count_lost_replies(stats.as_ref(), interval.as_ref().filter(|_| answered), has_restarted);
        let is_refused = self.is_refused(&sample, interval.as_ref().filter(|_| !answered), length_us);
        let shown_waiting = shows_waiting(&sample);
        let silent_us = self.silence(sample.monotonic_us, shown_waiting, stats.as_ref(), answered, is_refused);
        let mut tally = advance(self.latest(), length_us, silent_us, interval.as_ref(), gpu_busy_share);
        tally.remounts += u64::from(has_restarted);
        let before_a_wait = interval.as_ref().filter(|_| shown_waiting == Some(true));
        if let Some(is_long) = before_a_wait.and_then(|interval| is_a_long_wait(&sample, interval)) {
            tally.waits_seen += 1;
            tally.long_waits_seen += u64::from(is_long);
        }
        let frame = Frame { sample, silent_us, tally };

        self.has_timed_out = was_answered.map_or(self.has_timed_out, |answered| !answered);
        interval.iter().for_each(|interval| self.total += interval);
        if self.recent.len() == RECENT_SPANS {
            self.recent.remove(0);
        }
        self.recent.push(Span::between(
            self.latest(),
            &frame,
            (interval, has_restarted),
            self.frames[0].sample.monotonic_us,
        ));
        self.stats = stats;
        self.frames.push(frame);
        self.samples += 1;
        thinning::thin(&mut self.frames);
        self.keep_pauses();
    }

    fn keep_pauses(&mut self) {
        let Some(index) = self.recent.len().checked_sub(SPANS_AROUND + 1) else { return };
        pauses::add_ending_in(&mut self.pauses, &self.recent, index..index + 1);
        if self.pauses.len() > MOST_PAUSES {
            let shortest = (0..MOST_PAUSES).min_by(|a, b| self.pauses[*a].seconds.total_cmp(&self.pauses[*b].seconds));
            self.pauses.remove(shortest.unwrap_or(0));
        }
    }

    /// `None` while no frame has been dropped, since the frames then show them all.
    pub fn pauses(&self) -> Option<Vec<Pause>> {
        let (mut pauses, spans) = (self.pauses.clone(), self.recent.len());
        pauses::add_ending_in(&mut pauses, &self.recent, spans.saturating_sub(SPANS_AROUND)..spans);
        (self.samples > self.frames.len()).then_some(pauses)
    }

    /// Whether the client tries to connect again and again. One try may be the end of an idle connection.
    fn is_refused(&mut self, sample: &Sample, unanswered: Option<&Interval>, length_us: u64) -> bool {
        let (now_us, Some(interval)) = (sample.monotonic_us, unanswered) else {
            self.tried_at_us = None;
            return false;
        };
        let is_recent = |at_us: u64| seconds((now_us - at_us).saturating_sub(length_us)) <= RETRY_SECONDS;
        interval.has_connected() && self.tried_at_us.replace(now_us).is_some_and(is_recent)
    }

    fn count_lost_replies(&mut self, stats: Option<&MountStats>, answered: Option<&Interval>, has_restarted: bool) {
        let earlier_gap = self.stats.as_ref().map(unanswered_sends);
        if has_restarted {
            self.lost_replies = None;
        } else if let Some((stats, interval)) = stats.zip(answered) {
            // While the server answers, whatever exceeds twice the depth of the moment was lost before.
            let (gap, flow) = (unanswered_sends(stats), Flow::of(interval.total(|_| true), interval.seconds));
            let in_flight = (2.0 * flow.on_wire).max(if interval.all().ops > 0 { 1.0 } else { 0.0 }).round() as u64;
            let lost = gap.min(earlier_gap.unwrap_or(0)).saturating_sub(in_flight);
            self.lost_replies = Some(lost.max(self.lost_replies.unwrap_or(0)).max(resends(stats)).min(gap));
        } else if stats.map(unanswered_sends) > earlier_gap {
            self.lost_replies = self.lost_replies.or(earlier_gap);
        }
    }

    /// For how long requests have waited without a reply.
    fn silence(
        &mut self,
        now_us: u64,
        shown_waiting: Option<bool>,
        stats: Option<&MountStats>,
        answered: bool,
        is_refused: bool,
    ) -> u64 {
        let still_since_us = self.waiting_since_us.filter(|_| !answered);
        let by_counters =
            |stats| still_since_us.is_some() || self.lost_replies.is_some_and(|lost| unanswered_sends(stats) > lost);
        let waits = stats.is_some_and(|stats| shown_waiting.unwrap_or_else(|| is_refused || by_counters(stats)));
        let since_us = still_since_us.unwrap_or(now_us);
        self.waiting_since_us = waits.then_some(since_us);
        self.waiting_since_us.map_or(0, |since_us| now_us - since_us)
    }

    pub fn latest(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Keeps only the first frame and the last two. The totals, the pauses and the recent spans stay as they are.
    pub fn forget_frames(&mut self) {
        self.frames.drain(1..self.frames.len().saturating_sub(2).max(1));
        self.frames.shrink_to(4);
    }

    /// The spans that a live verdict rests on.
    pub fn recent(&self) -> impl Iterator<Item = &Span> {
        self.recent.iter()
    }

    /// Since the watch began, across remounts.
    pub fn total(&self) -> &Interval {
        &self.total
    }

    /// The latest counters; `None` while nothing is mounted.
    pub fn stats(&self) -> Option<&MountStats> {
        self.stats.as_ref()
    }

    pub fn is_stalled(&self) -> bool {
        self.latest().silent_us >= STALL_US || self.has_timed_out
    }

    /// Whether requests wait that may yet turn out to be a stall.
    pub fn is_in_doubt(&self) -> bool {
        let answered = self.recent.last().is_none_or(|span| span.was_answered() == Some(true));
        let tried_just_now =
            self.tried_at_us.is_some_and(|at_us| seconds(self.latest().sample.monotonic_us - at_us) <= RETRY_SECONDS);
        (self.waiting_since_us.is_some() || tried_just_now) && !answered && !self.is_stalled()
    }

    /// How much the mount has had to do or to wait for, to compare it with others.
    pub fn weight(&self) -> (u64, u64) {
        let Frame { silent_us, tally, .. } = self.latest();
        let waited_ms = tally.stalled_us.max(*silent_us) / 1000;
        (self.total.all().execute_ms.saturating_add(waited_ms), tally.requests)
    }
}

/// Of two values of [`Recorder::weight`].
pub fn is_notable_beside(other: (u64, u64), busiest: (u64, u64)) -> bool {
    other.0 >= (busiest.0 / NOTABLE_PART).max(1)
}

/// Requests that were sent again, whose first sending has no reply of its own.
pub fn resends(stats: &MountStats) -> u64 {
    stats.operations.values().map(|row| row.transmissions.saturating_sub(row.ops)).fold(0, u64::saturating_add)
}

/// Whether requests wait, where the transports tell. Closed ones show no queues, and an old kernel shows no transports.
fn shows_waiting(sample: &Sample) -> Option<bool> {
    let transports = host::live_transports(sample);
    let has_queue = |each: &LiveTransport| [each.pending, each.sending, each.backlog].iter().flatten().any(|n| *n > 0);
    // A transport connects only for a request.
    let is_connecting = |file: &String| file.starts_with("state=") && file.contains("CONNECTING");
    if transports.iter().any(has_queue) || sample.files.values().any(is_connecting) {
        return Some(true);
    }
    shows_queues(sample).then_some(false)
}

/// Whether the requests that wait have had no reply for far longer than usual, which no mean shows.
fn is_a_long_wait(sample: &Sample, before: &Interval) -> Option<bool> {
    let quiet_ms = f64::from(sample.sockets.iter().map(|socket| socket.quiet_ms).min()??);
    let (_, row) = *before.calls_by_time().first()?;
    Some(pauses::is_short_silence(quiet_ms, mean_ms(row.rtt_ms, &row)?))
}

pub fn shows_queues(sample: &Sample) -> bool {
    host::live_transports(sample).iter().any(LiveTransport::is_open)
}

fn advance(
    before: &Frame,
    length_us: u64,
    silent_us: u64,
    interval: Option<&Interval>,
    gpu_busy_share: Option<f64>,
) -> Tally {
    let mut tally = before.tally;
    let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
    let mut busy_us = if silent_us > 0 { length_us as f64 } else { 0.0 };
    if let Some(work) = interval {
        add(&mut tally.requests, work.all().ops);
        add(&mut tally.read_bytes, work.data_bytes(Operation::Read));
        add(&mut tally.written_bytes, work.data_bytes(Operation::Write));
        busy_us = busy_us.max(work.busy_seconds() * 1e6);
    }
    if silent_us > 0 || tally.requests > before.tally.requests {
        add(&mut tally.active_us, length_us);
    }
    if silent_us >= STALL_US {
        add(&mut tally.stalled_us, if before.silent_us >= STALL_US { length_us } else { silent_us });
        tally.longest_stall_us = tally.longest_stall_us.max(silent_us);
    }
    if let Some(share) = gpu_busy_share {
        add(&mut tally.gpu_watched_us, length_us);
        add(&mut tally.gpu_busy_us, (share * length_us as f64) as u64);
        add(&mut tally.gpu_starved_us, ((1.0 - share) * busy_us) as u64);
    }
    tally
}
