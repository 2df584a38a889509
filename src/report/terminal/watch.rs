//! A watched job's result on one screen.

use std::path::Path;

use super::live::clock;
use super::{Page, Style, verdict};
use crate::advice::Assessment;
use crate::diagnosis::job::{JobAnalysis, OperationComparison, TrafficSummary, Unobserved};
use crate::diagnosis::{Limit, words};
use crate::observe::TimelinePoint;
use crate::report::words::longest_pauses;
use crate::run::{Operation, Pause};
use crate::text::{count, name_of, sentence};
use crate::units::{figure, millis, moment, percent, rate, size, whole};

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The label and the scale take this many columns, and the plot the rest.
const MARGIN_COLUMNS: usize = 38;
const WIDEST_PLOT: usize = 60;
/// A smaller share is not worth a mention.
const NOTABLE_SHARE: f64 = 0.05;
const MOST_PAUSES: usize = 3;

/// `saved_as` is the run's file, for the commands to type next.
pub fn render(assessment: &Assessment, saved_as: Option<&Path>, style: Style) -> String {
    verdict::fitted(style, |page, detail| {
        page.heading(&assessment.analysis.diagnosis.summary);
        page.paragraph(&subject(assessment));
        verdict::add_steps(page, assessment, saved_as, detail);
        if let Some(job) = &assessment.analysis.job {
            let gap = |page: &mut Page| (detail > 1).then(|| page.gap());
            gap(page);
            add_traffic(page, job);
            gap(page);
            add_timeline(page, job, detail);
            page.labelled("Samples", words::samples(&assessment.run));
            page.labelled("Time", [time_spent(job)]);
            page.labelled("Pauses !", pauses(&job.pauses));
            page.labelled("Context", conditions(job));
            page.labelled(
                "Baseline",
                job.baseline.iter().flat_map(|baseline| &baseline.operations).map(beside_baseline),
            );
        }
        verdict::add_grounds(page, assessment, detail);
    })
}

fn subject(assessment: &Assessment) -> String {
    let Assessment { run, analysis, .. } = assessment;
    let host = analysis.host.hostname.as_ref().filter(|_| run.imported().is_some());
    let place = format!("{}{}", run.target.mount_point, host.map(|name| format!(" on {name}")).unwrap_or_default());
    let load = match analysis.diagnosis.operation {
        _ if analysis.diagnosis.limit == Limit::Inconclusive => None,
        Operation::Metadata => Some("metadata calls".into()),
        operation => Some(words::requests_of(operation).into()),
    };
    let command = match analysis.job.as_ref().and_then(|job| job.command.as_ref()).map(|command| command.status()) {
        Some(Some(0)) | None => String::new(),
        Some(Some(status)) => format!(" The command FAILED with status {status}."),
        Some(None) => " The command had not ended.".into(),
    };
    verdict::subject(assessment, &place, load) + &command
}

fn add_traffic(page: &mut Page, job: &JobAnalysis) {
    let row = |(name, traffic): (&str, &TrafficSummary)| {
        let shown = |value: Option<f64>, show: fn(f64) -> String| value.map(show).unwrap_or_default();
        let pace =
            traffic.bytes_per_second.map(rate).or(traffic.requests_per_second.map(|rate| format!("{}/s", whole(rate))));
        vec![
            name.into(),
            pace.unwrap_or_default(),
            shown(traffic.latency_ms, millis),
            shown(traffic.on_wire, figure),
            shown(traffic.queued, figure),
            whole(traffic.requests as f64),
            if traffic.bytes > 0 { size(traffic.bytes) } else { String::new() },
        ]
    };
    let headings = ["", ">while active", ">latency", ">on wire", ">queued", ">requests", ">data"];
    // A narrow terminal loses the columns on the right.
    let kept = (page.columns() / 11).clamp(2, headings.len());
    let rows = job.kinds_of_traffic().map(row);
    let rows: Vec<Vec<String>> = rows.map(|row| row.into_iter().take(kept).collect()).collect();
    if !rows.is_empty() {
        page.table(&headings[..kept], rows);
    }
}

fn add_timeline(page: &mut Page, job: &JobAnalysis, detail: usize) {
    type Track = (&'static str, fn(&TimelinePoint) -> Option<f64>, fn(f64) -> String);
    const TRACKS: [Track; 7] = [
        ("Read", |point| Some(point.read_bytes_per_second), rate),
        ("Write", |point| Some(point.write_bytes_per_second), rate),
        ("Metadata", |point| Some(point.metadata_per_second), |calls| format!("{}/s", whole(calls))),
        ("GPU", |point| point.gpu_busy_share, percent),
        ("On wire", |point| point.on_wire, figure),
        ("Queued", |point| point.queued.filter(|queued| *queued >= 0.5), figure),
        ("Wire time", |point| point.rtt_ms, millis),
    ];
    let width = page.columns().saturating_sub(MARGIN_COLUMNS).min(WIDEST_PLOT).min(4 * job.timeline.len());
    if job.timeline.len() < 3 || width < 8 {
        return;
    }
    let plot = |(label, value, show): Track| {
        let cells = job.resample(width, value);
        let top = cells.iter().flatten().copied().reduce(f64::max).filter(|top| *top > 0.0)?;
        let mark = |cell: &Option<f64>| match cell {
            None => '!',
            Some(value) if *value <= 0.0 => '.',
            Some(value) => LEVELS[((value / top * 7.0).round() as usize).min(7)],
        };
        Some((label, format!("{}  up to {}", cells.iter().map(mark).collect::<String>(), show(top))))
    };
    let has_a_rate = |track: &Track| track.0 != "Metadata" || job.metadata.requests_per_second.is_some();
    for (label, line) in TRACKS.into_iter().filter(has_a_rate).filter_map(plot).take(detail + 1) {
        page.command(label, &line);
    }
}

fn time_spent(job: &JobAnalysis) -> String {
    let time = job.time;
    let parts = [
        ("reading", time.read_seconds),
        ("writing", time.write_seconds),
        ("in metadata calls", time.metadata_seconds),
        ("stalled", time.stalled_seconds),
        (
            if job.unobserved.contains(&Unobserved::Metadata) {
                "with no read or write in flight"
            } else {
                "with no request in flight"
            },
            time.idle_seconds,
        ),
    ];
    let shares = parts.into_iter().map(|(name, seconds)| (name, seconds / job.elapsed_seconds));
    let named = shares.filter(|(_, share)| *share >= 0.005).map(|(name, share)| format!("{} {name}", percent(share)));
    let elapsed =
        if job.elapsed_seconds < 120.0 { millis(job.elapsed_seconds * 1000.0) } else { clock(job.elapsed_seconds) };
    let gpus = job.gpu.map(|gpu| {
        let (busy, waiting) = (percent(gpu.busy_share), percent(gpu.idle_while_waiting_share));
        format!(" The GPUs were {busy} busy, and sat idle for {waiting} while requests waited.")
    });
    format!("{elapsed} in all: {}.{}", named.collect::<Vec<_>>().join(", "), gpus.unwrap_or_default())
}

fn pauses(pauses: &[Pause]) -> Option<String> {
    let longest = longest_pauses(pauses, MOST_PAUSES);
    let told = |pause: &&Pause| format!("{} from {}", millis(pause.seconds * 1000.0), moment(pause.start));
    let more = match pauses.len() - longest.len() {
        0 => String::new(),
        more => format!(", and {more} more (see --json)"),
    };
    (!pauses.is_empty()).then(|| format!("{}{more}.", longest.iter().map(told).collect::<Vec<_>>().join(", ")))
}

fn conditions(job: &JobAnalysis) -> Option<String> {
    let conditions = &job.conditions;
    let notable = |share: Option<f64>| share.filter(|share| *share >= NOTABLE_SHARE).map(percent);
    let others = &conditions.other_busy_mounts;
    let parts = [
        conditions.eviction.map(|gone| {
            format!("{} ({}) dropped from the cache first", count(gone.files as usize, "file"), size(gone.bytes))
        }),
        conditions.page_cache_share.map(|share| format!("{} of plain reads came from the page cache", percent(share))),
        notable(conditions.other_processes_share)
            .map(|share| format!("{share} of the bytes were read by other processes")),
        notable(conditions.other_mounts_share)
            .map(|share| format!("{share} of the connections' requests came from other mounts")),
        (conditions.remounts > 0)
            .then(|| format!("the counters restarted {}", count(conditions.remounts as usize, "time"))),
        (!others.is_empty()).then(|| format!("also busy: {}", others.join(", "))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| sentence(&parts.join("; ")))
}

fn beside_baseline(compared: &OperationComparison) -> String {
    let change =
        |name: &str, ratio: Option<f64>| Some(format!("{name} {:+}%", ((ratio? - 1.0) * 100.0).round() as i64));
    let changes = [change("latency", compared.latency_ratio()), change("throughput", compared.throughput_ratio())];
    let changes = changes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    sentence(&format!("{} at {} in flight: {changes}", name_of(compared.operation), figure(compared.in_flight)))
}
