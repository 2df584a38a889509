//! A watched job: its timeline, where its time went, and what it asked of the server.

use jiff::Timestamp;

use crate::diagnosis::job::{CallSummary, JobAnalysis, OperationComparison, TrafficSummary, Unobserved};
use crate::diagnosis::words::requests_of;
use crate::observe::TimelinePoint;
use crate::report::document::{Block, Document, cell};
use crate::report::plot::{Axis, Line, LinePlot, Scale};
use crate::run::Operation;
use crate::text::name_of;
use crate::units;

const MOST_CALLS: usize = 12;

pub fn write(document: &mut Document, job: &JobAnalysis, started_at: Timestamp) {
    document.section("The job's timeline", |document| {
        timeline(document, job, started_at);
        time_spent(document, job);
    });
    document.section("What the job asked of the server", |document| {
        traffic(document, job);
        calls(document, &job.calls);
        conditions(document, job);
    });
    if let Some(baseline) = &job.baseline {
        document.section(
            format!("Beside the baseline {} of {}", name_of(baseline.kind), baseline.started_at),
            |document| {
                let headings =
                    ["Traffic", ">In flight", ">Latency", ">In the baseline", ">Throughput", ">In the baseline"];
                document.table(&headings, baseline.operations.iter().map(beside_baseline));
            },
        );
    }
}

fn timeline(document: &mut Document, job: &JobAnalysis, started_at: Timestamp) {
    let (points, start) = (&job.timeline, started_at.as_duration().as_secs_f64());
    let over_time = |value: fn(&TimelinePoint) -> Option<f64>| {
        points.iter().map(move |at| (start + at.start_seconds + at.seconds / 2.0, value(at)))
    };
    let line = |name: &str, value| Line::with_gaps(name, over_time(value));
    let stretches = job.pauses.iter().map(|pause| (start + pause.start_seconds, start + pause.end_seconds()));
    let pauses = Line::bands("The server answered nothing", stretches);
    let mut plot = |title: &str, y: Axis, mut lines: Vec<Line>| {
        lines.retain(|line| line.points.iter().any(|(_, value)| *value > 0.0));
        if lines.is_empty() {
            return;
        }
        lines.push(pauses.clone());
        let x = Axis::new(
            if units::is_a_date(started_at) { "Time (UTC)" } else { "Time since the first sample" },
            Scale::Clock,
        );
        let title = title.into();
        document.push(Block::Lines(LinePlot { title, caption: String::new(), x, y, lines, rules: Vec::new() }));
    };
    plot(
        "Throughput over time",
        Axis::new("Throughput", Scale::Rate),
        vec![line("Read", |at| Some(at.read_bytes_per_second)), line("Written", |at| Some(at.write_bytes_per_second))],
    );
    plot(
        "Requests on the wire, and queued in the client",
        Axis::new("NFS requests", Scale::Linear),
        vec![line("On the wire", |at| at.on_wire), line("Queued in the client", |at| at.queued)],
    );
    plot("Round trip", Axis::new("Round trip (ms)", Scale::Linear), vec![line("Round trip", |at| at.rtt_ms)]);
    if job.metadata.requests_per_second.is_some() {
        plot(
            "Metadata calls",
            Axis::new("Calls a second", Scale::Linear),
            vec![line("Metadata", |at| Some(at.metadata_per_second))],
        );
    }
    plot(
        "GPU utilisation",
        Axis::new("Busy (%)", Scale::Linear),
        vec![line("GPUs", |at| at.gpu_busy_share.map(|share| share * 100.0))],
    );
}

fn seconds(seconds: f64) -> String {
    units::millis(seconds * 1000.0)
}

fn time_spent(document: &mut Document, job: &JobAnalysis) {
    let parts = [
        ("Reading", job.time.read_seconds),
        ("Writing", job.time.write_seconds),
        ("Metadata", job.time.metadata_seconds),
        ("Stalled: the server answered nothing", job.time.stalled_seconds),
        (
            if job.unobserved.contains(&Unobserved::Metadata) {
                "No read or write in flight"
            } else {
                "No request in flight"
            },
            job.time.idle_seconds,
        ),
    ];
    let spent = parts.into_iter().filter(|(_, time)| *time >= 0.0005);
    let row = |(name, time): (&str, f64)| vec![name.into(), seconds(time), units::percent(time / job.elapsed_seconds)];
    document.table(&["Where the time went", ">Time", ">Share"], spent.map(row));
}

fn traffic(document: &mut Document, job: &JobAnalysis) {
    let row = |(name, traffic): (&str, &TrafficSummary)| {
        vec![
            name.into(),
            units::whole(traffic.requests as f64),
            cell(Some(traffic.bytes).filter(|bytes| *bytes > 0), units::size),
            cell(traffic.bytes_per_second.filter(|_| traffic.bytes > 0), units::rate),
            cell(traffic.rtt_ms, units::millis),
            cell(traffic.queue_ms, units::millis),
            cell(traffic.on_wire, units::figure),
            cell(traffic.queued, units::figure),
        ]
    };
    let headings =
        ["Traffic", ">Requests", ">Data", ">Throughput", ">Round trip", ">Client queue", ">On wire", ">Queued"];
    document.table(&headings, job.kinds_of_traffic().map(row));
}

fn calls(document: &mut Document, calls: &[CallSummary]) {
    let row = |call: &CallSummary| {
        vec![
            call.name.clone(),
            units::whole(call.requests as f64),
            cell(call.errors, |errors| units::whole(errors as f64)),
            units::millis(call.latency_ms),
            units::percent(call.time_share),
        ]
    };
    let headings = ["NFS call", ">Requests", ">Errors", ">Mean time", ">Share of all time"];
    document.table(&headings, calls.iter().take(MOST_CALLS).map(row));
}

fn conditions(document: &mut Document, job: &JobAnalysis) {
    let conditions = &job.conditions;
    let share = |share: Option<f64>| share.filter(|share| *share >= 0.005).map(units::percent);
    let limits = job.limits.iter().filter_map(|met| {
        Some(format!("{} {} ({})", name_of(met.limit), share(Some(met.share))?, requests_of(met.operation)))
    });
    let limits: Vec<String> = limits.collect();
    let others = &conditions.other_busy_mounts;
    document.facts([
        ("Share of the time at each limit", (limits.len() > 1).then(|| limits.join(", "))),
        ("Reads from the page cache", share(conditions.page_cache_share)),
        ("Dropped from the cache first", conditions.eviction.map(|evicted| units::size(evicted.bytes))),
        ("Requests from other mounts", share(conditions.other_mounts_share)),
        ("Bytes read by other processes", share(conditions.other_processes_share)),
        ("Other busy mounts", (!others.is_empty()).then(|| others.join(", "))),
        ("Remounts", (conditions.remounts > 0).then(|| conditions.remounts.to_string())),
        (
            "Longest time without a reply",
            (conditions.longest_stall_seconds > 0.0).then(|| seconds(conditions.longest_stall_seconds)),
        ),
        ("GPUs busy", job.gpu.map(|gpu| units::percent(gpu.busy_share))),
        ("GPUs idle while a request waited", job.gpu.map(|gpu| units::percent(gpu.idle_while_waiting_share))),
    ]);
}

fn beside_baseline(compared: &OperationComparison) -> Vec<String> {
    let rate = |rate| match compared.operation {
        Operation::Metadata => format!("{} calls/s", units::figure(rate)),
        Operation::Read | Operation::Write => units::rate(rate),
    };
    vec![
        name_of(compared.operation),
        units::figure(compared.in_flight),
        units::millis(compared.latency_ms),
        cell(compared.baseline_latency_ms, units::millis),
        rate(compared.throughput),
        rate(compared.baseline_throughput),
    ]
}
