//! A whole watch: its spans, pauses and totals.

use super::bursts::{Burst, bursts};
use super::interval::{Interval, counters, unanswered_sends};
use super::pauses;
use super::recorder::{resends, shows_queues};
use super::span::{Span, counted};
use crate::host::MountStats;
use crate::run::{Frame, Pause, Tally, Watch};
use crate::statistics::ratio;

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub spans: Vec<Span>,
    pub pauses: Vec<Pause>,
    pub tally: Tally,
    /// All that the mount had done before the first sample.
    pub earlier: Interval,
    /// Whether something was mounted at the start, and at the end.
    pub was_mounted: [bool; 2],
    /// Sends that had no reply at the end, where no queue of the kernel tells whether they still wait.
    pub sends_in_doubt: u64,
}

impl Timeline {
    pub fn of_watch(Watch { frames, pauses, .. }: &Watch) -> Self {
        let (Some(first), Some(last)) = (frames.first(), frames.last()) else { return Self::default() };
        let stats: Vec<_> = frames.iter().map(|frame| counters(&frame.sample)).collect();
        let last_options = stats.iter().flatten().next_back().map(|stats| &stats.options);
        let span = |(frames, stats): (&[Frame], &[Option<MountStats>])| {
            let counted = counted((&frames[0].sample, stats[0].as_ref()), (&frames[1].sample, stats[1].as_ref()));
            let has_earlier_options = stats[1].as_ref().map(|stats| &stats.options) != last_options;
            Span { has_earlier_options, ..Span::between(&frames[0], &frames[1], counted, first.sample.monotonic_us) }
        };
        let at_end = stats[stats.len() - 1].as_ref();
        let unseen = at_end.filter(|_| !shows_queues(&last.sample));
        Self {
            tally: last.tally,
            earlier: stats[0].as_ref().map(Interval::since_mounting).unwrap_or_default(),
            was_mounted: [stats[0].is_some(), at_end.is_some()],
            sends_in_doubt: unseen.map_or(0, |stats| unanswered_sends(stats).saturating_sub(resends(stats))),
            ..Self::of_spans(frames.windows(2).zip(stats.windows(2)).map(span).collect(), pauses.clone())
        }
    }

    /// The pauses are found in the spans, unless they are `known`.
    pub fn of_spans(mut spans: Vec<Span>, known: Option<Vec<Pause>>) -> Self {
        let pauses = known.unwrap_or_else(|| {
            let mut found = Vec::new();
            pauses::add_ending_in(&mut found, &spans, 0..spans.len());
            found
        });
        pauses::mark(&mut spans, &pauses);
        Self { spans, pauses, ..Self::default() }
    }

    pub fn elapsed_seconds(&self) -> f64 {
        self.spans.last().map_or(0.0, Span::end_seconds)
    }

    /// For how long requests had waited without any reply, at the end.
    pub fn silent_us(&self) -> u64 {
        self.spans.last().map_or(0, |last| last.silent_us)
    }

    pub fn stalls(&self) -> impl Iterator<Item = &Pause> {
        self.pauses.iter().filter(|pause| pause.is_stall())
    }

    pub fn stalled_seconds(&self) -> f64 {
        self.stalls().fold(0.0, |sum, stall| sum + stall.seconds)
    }

    pub fn longest_stall_seconds(&self) -> f64 {
        self.stalls().fold(0.0, |longest, stall| stall.seconds.max(longest))
    }

    /// The pauses' part of the time in which the mount had work.
    pub fn paused_share(&self) -> f64 {
        let sum = |part: fn(&Span) -> f64| self.spans.iter().map(part).sum::<f64>();
        ratio(sum(|span| span.paused_seconds), sum(|span| span.active_seconds)).unwrap_or(0.0).min(1.0)
    }

    pub fn bursts(&self) -> Vec<Burst<'_>> {
        bursts(&self.spans)
    }

    /// The sum of all spans, over the time in which the bursts had a request outstanding.
    pub fn total(&self, bursts: &[Burst]) -> Interval {
        let seconds = bursts.iter().map(|(_, work)| work.busy_seconds()).sum();
        Interval { seconds, ..self.spans.iter().filter_map(|span| span.interval.as_ref()).sum() }
    }
}
