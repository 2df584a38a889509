//! One buffered stream, whose depth the kernel's read-ahead chooses.

use super::case::Case;
use super::validity;
use crate::detect::{cpu, read_ahead};
use crate::diagnosis::Confidence::Medium;
use crate::diagnosis::checks::decide;
use crate::diagnosis::{Diagnosis, Limit, phenomena};
use crate::host::Mount;
use crate::units::{figure, percent, rate, size};

/// A stream with less than this share of the direct peak is held back by something of its own.
pub const HELD_BACK: f64 = 0.7;

pub fn diagnose(case: &Case, mount: &Mount, direct: Option<&Diagnosis>) -> Diagnosis {
    let Some(rung) = case.ladder.rungs.first() else { return case.too_few_steps() };
    let (throughput, interval) = (rung.throughput(), rung.interval());
    // Direct reads in smaller requests move fewer bytes with the same slots, and are no measure for a stream.
    let request_bytes = interval.request_bytes(case.ladder.operation());
    let direct = direct.filter(|direct| direct.request_bytes >= Some(0.5 * request_bytes));
    let share = direct.and_then(|direct| direct.peak_bytes_per_second).map(|peak| throughput / peak);
    let subject = match rung.stats.depth {
        1 => "One buffered stream gets".into(),
        streams => format!("{streams} buffered streams get"),
    };
    let gets = |limit, how: &str| Diagnosis::new(limit, Medium, format!("{subject} {}{how}.", rate(throughput)));
    let keeps_up = || {
        let direct = direct.filter(|_| share >= Some(HELD_BACK))?;
        Some(gets(direct.limit, ", and keeps up with direct reads").caused_by(direct.cause))
    };
    let busy = || Some(phenomena::client_cpu(cpu::stream_saturation(&interval)?, &rate(throughput)));
    let held_back = || {
        let found = read_ahead::in_flight(mount, &interval, case.ladder.operation());
        let window =
            found.filter(|found| rung.gate.is_none() && found.holds_stream(case.ladder.workload.block_bytes))?;
        let beside = share.map(|share| format!(", {} of direct reads", percent(share))).unwrap_or_default();
        Some(gets(Limit::ReadAhead, &format!("{beside}: a read-ahead of {} holds it back", size(window.window_bytes))))
    };
    let in_flight = size((throughput * rung.stats.rtt_ms.unwrap_or(0.0) / 1000.0) as u64);
    let diagnosis = decide([validity::finished(case), validity::counters(case)].into_iter().flatten(), || {
        let found = keeps_up().or_else(busy).or_else(held_back);
        let kept = format!("{} requests were on the wire, with {in_flight} in all.", figure(rung.on_wire()));
        found.unwrap_or_else(|| gets(Limit::None, "; one depth cannot show what limits it")).because([kept])
    });
    let best = case.ladder.rungs.iter().max_by(|a, b| a.throughput().total_cmp(&b.throughput())).unwrap_or(rung);
    let together = |streams| format!("{streams} streams together got {}.", rate(best.throughput()));
    let diagnosis = diagnosis.because(Some(best.stats.depth).filter(|depth| *depth > rung.stats.depth).map(together));
    Diagnosis {
        peak_bytes_per_second: Some(best.throughput()),
        operation: case.ladder.operation(),
        ..diagnosis.at_most(Medium)
    }
}
