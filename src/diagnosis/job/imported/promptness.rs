//! Whether the replies to a shallow job were prompt, in samples that show neither TCP nor the link.
//!
//! Lost packets, a full link and a server's pause all leave few requests in flight, each slow, just as a job does that asks
//! for too little. So the job is blamed only where one of the signs here speaks against them.

use crate::detect::thresholds::{
    CHANGED, CROWDED_SHARE, FEWEST_TO_COMPARE, FRAMING, FULL_LINK, LOADED, PAUSED_SHARE, SLOW_CHANGES,
    STUCK_ROUND_TRIPS, UNLOADED,
};
use crate::diagnosis::job::figures::JobLoad;
use crate::diagnosis::words::requests_of;
use crate::diagnosis::{Diagnosis, Limit};
use crate::host::OpCounters;
use crate::observe::{Interval, Span, Timeline, mean_ms};
use crate::run::Operation;
use crate::statistics::{alike, largest, largest_deviation, ratio};
use crate::units::{KIB, figure, millis, percent, rate};

/// Linux waits 200 ms or more before it sends a lost packet again. Under this mean, at most one request in 200 did that.
const QUICK_MS: f64 = 1.0;
/// A metadata call may also wait for a disk's seek.
const QUICK_METADATA_MS: f64 = 10.0;
/// 250 MB/s. The time that the data in flight takes at this rate is no delay.
const QUICK_BYTES_PER_MS: f64 = 250_000.0;
/// In Gbit/s. Jumbo frames carry a little more than the usual framing allows.
const USUAL_LINKS: [f64; 6] = [0.1, 1.0, 10.0, 25.0, 40.0, 100.0];
const MOST_OF_A_LINK: f64 = 1.06;
/// A mean round trip needs this many requests.
const FEWEST_REQUESTS: u64 = 8;
/// Among this many small calls, a loss of 1% in each direction meets two.
const FEWEST_SMALL_CALLS: u64 = 100;
/// The standard deviation of one request's time, over the mean. A lost small request waits for a time-out, which stands out.
/// A large one often loses some of its packets, so its times lie closer together.
const STEADY_SPREADS: (f64, f64) = (1.0, 0.25);
const SMALL_REQUEST_BYTES: f64 = 10.0 * KIB as f64;

pub enum Promptness {
    /// With the sentence that shows it, unless the verdict has that already.
    Prompt(Option<String>),
    /// With a clause that speaks against the job, and the limit that it points to.
    Suspect(String, Limit),
    Unknown,
}

pub struct Replies<'a> {
    pub verdict: &'a Diagnosis,
    pub load: &'a JobLoad,
    pub timeline: &'a Timeline,
    pub total: &'a Interval,
}

impl Replies<'_> {
    pub fn promptness(&self) -> Promptness {
        let prompt = |evidence: Option<String>| evidence.map(|sentence| Promptness::Prompt(Some(sentence)));
        self.waiting_at_the_end()
            .or_else(|| self.load.is_mostly_elsewhere().then_some(Promptness::Prompt(None)))
            .or_else(|| self.at_a_links_rate())
            .or_else(|| prompt(self.quick()))
            .or_else(|| self.slower_than_earlier().or_else(|| self.slow_at_times()).or_else(|| self.slow_writes()))
            .or_else(|| prompt(self.deeper_earlier().or_else(|| self.steady()).or_else(|| self.quick_small_calls())))
            .unwrap_or(Promptness::Unknown)
    }

    /// A request is booked when it ends, so a pause that the last sample fell into is in no mean.
    fn waiting_at_the_end(&self) -> Option<Promptness> {
        let last = self.timeline.spans.last()?.work().filter(|_| self.timeline.sends_in_doubt > 0)?;
        let idle_seconds = last.connections.iter().map(|each| each.moved.idle_seconds).min()??;
        (idle_seconds as f64 * 1000.0 >= STUCK_ROUND_TRIPS * self.load.rtt_ms.max(QUICK_MS)).then(|| {
            let evidence = format!("requests had waited {idle_seconds} s for a reply at the last sample");
            Promptness::Suspect(evidence, Limit::BeyondClient)
        })
    }

    fn at_a_links_rate(&self) -> Option<Promptness> {
        let (pace, bits) = (self.load.bytes_per_second, self.load.bytes_per_second * FRAMING * 8.0);
        let fills = |gigabits: &f64| (*FULL_LINK.start()..=MOST_OF_A_LINK).contains(&(bits / 1e9 / gigabits));
        let gigabits = USUAL_LINKS.into_iter().find(fills)?;
        let evidence = format!("{} is all that a link of {gigabits} Gbit/s carries", rate(pace));
        Some(Promptness::Suspect(evidence, Limit::Network))
    }

    fn quick(&self) -> Option<String> {
        let most_ms = match self.verdict.operation {
            Operation::Metadata => QUICK_METADATA_MS,
            _ => QUICK_MS + self.load.on_wire.max(1.0) * self.request_bytes() / QUICK_BYTES_PER_MS,
        };
        (self.load.rtt_ms <= most_ms).then(|| format!("The replies were quick, at {} each.", millis(self.load.rtt_ms)))
    }

    fn slower_than_earlier(&self) -> Option<Promptness> {
        let (earlier_ms, _) =
            self.mean_in(&self.timeline.earlier).filter(|(ms, _)| self.load.rtt_ms >= UNLOADED * ms)?;
        let evidence =
            format!("each takes {}, against {} before the first sample", millis(self.load.rtt_ms), millis(earlier_ms));
        Some(Promptness::Suspect(evidence, Limit::BeyondClient))
    }

    /// A pause that no sample fell into shows only in the mean of the requests that sat it out.
    fn slow_at_times(&self) -> Option<Promptness> {
        let means = || self.timeline.spans.iter().filter_map(|span| self.mean_in(span.work()?));
        let slow = || means().filter(|(ms, _)| *ms >= CHANGED * self.load.rtt_ms);
        let time = |(ms, requests): (f64, f64)| ms * requests;
        ratio(slow().map(time).sum(), means().map(time).sum()).filter(|share| *share >= PAUSED_SHARE)?;
        let (slowest, usual) = (millis(largest(slow().map(|(ms, _)| ms))?), millis(self.load.rtt_ms));
        Some(Promptness::Suspect(format!("at times each took {slowest}, against {usual} usually"), Limit::BeyondClient))
    }

    /// Only calls that change nothing would tell slow disks from a long path.
    fn slow_writes(&self) -> Option<Promptness> {
        let is_slow = self.verdict.operation == Operation::Write && self.load.rtt_ms >= SLOW_CHANGES[0].0;
        (is_slow && self.total.of(Operation::Metadata).ops < FEWEST_TO_COMPARE).then(|| {
            let evidence = format!("each takes {}, as it would on slow disks", millis(self.load.rtt_ms));
            Promptness::Suspect(evidence, Limit::BeyondClient)
        })
    }

    /// By Little's law, with the depth that each send saw, which idle time does not dilute.
    fn deeper_earlier(&self) -> Option<String> {
        let (earlier_ms, _) = self.mean_in(&self.timeline.earlier)?;
        let own = self.timeline.earlier.other_mounts_share().filter(|share| *share <= CROWDED_SHARE);
        let share =
            own.map(|_| self.timeline.earlier.time_share(self.verdict.operation)).filter(|share| *share >= 0.75)?;
        let on_wire = share * self.timeline.earlier.on_wire_at_send()?;
        let gain = ratio(on_wire * 1000.0 / earlier_ms, self.load.requests_per_second)?;
        (on_wire >= 2.0 * self.load.on_wire.max(1.0) && gain >= LOADED).then(|| {
            let (gain, depth, noun) = (figure(gain), figure(on_wire), self.noun());
            format!("Before the first sample, the mount gave {gain} times as much, with {depth} {noun} on the wire.")
        })
    }

    /// A mean of many requests hides a few long waits, so the means' spread is scaled back to that of one request.
    fn steady(&self) -> Option<String> {
        let periods = self.timeline.spans.iter().filter_map(Span::work).chain([&self.timeline.earlier]);
        let means: Vec<(f64, f64)> = periods.filter_map(|period| self.mean_in(period)).collect();
        let requests: f64 = means.iter().map(|(_, requests)| requests).sum();
        let usual_ms = ratio(means.iter().map(|(ms, requests)| ms * requests).sum(), requests)?;
        let squares: f64 = means.iter().map(|(ms, requests)| requests * (ms / usual_ms - 1.0).powi(2)).sum();
        let spread = largest_deviation(squares, means.len() as f64 - 1.0)?;
        let most = if self.request_bytes() <= SMALL_REQUEST_BYTES { STEADY_SPREADS.0 } else { STEADY_SPREADS.1 };
        let furthest = means.iter().fold(0.01, |most: f64, (ms, _)| most.max((ms / usual_ms - 1.0).abs()));
        (spread <= most).then(|| {
            format!("The round trip was steady: it stayed within {} of {}.", percent(furthest), millis(usual_ms))
        })
    }

    /// They share the connections, so loss and a full link would hold them up too.
    fn quick_small_calls(&self) -> Option<String> {
        let is_unchanged = self.mean_in(&self.timeline.earlier).is_some();
        let periods = [Some(self.total), is_unchanged.then_some(&self.timeline.earlier)];
        let small: OpCounters = periods.into_iter().flatten().map(|period| period.of(Operation::Metadata)).sum();
        let small_ms = mean_ms(small.rtt_ms, &small).filter(|_| small.ops >= FEWEST_SMALL_CALLS)?;
        (small_ms <= QUICK_MS)
            .then(|| format!("Calls without data took only {}, so the path is sound.", millis(small_ms)))
    }

    /// The mean round trip of requests like the job's, and their number.
    fn mean_in(&self, period: &Interval) -> Option<(f64, f64)> {
        let operation = self.verdict.operation;
        let row = period.carriers(operation);
        let are_alike = row.ops >= FEWEST_REQUESTS && alike(period.request_bytes(operation), self.request_bytes(), 1.5);
        Some((mean_ms(row.rtt_ms, &row).filter(|ms| are_alike && *ms > 0.0)?, row.ops as f64))
    }

    fn request_bytes(&self) -> f64 {
        self.verdict.request_bytes.unwrap_or(0.0)
    }

    fn noun(&self) -> &'static str {
        requests_of(self.verdict.operation)
    }
}
