//! The top of the report: the claim, what to know before trusting it, and the figures that matter most.

use super::claim::Statement;
use crate::advice::{Assessment, Case, Claim};
use crate::curve::Estimate;
use crate::detect::slots::CeilingSource;
use crate::diagnosis::job::JobAnalysis;
use crate::diagnosis::{Analysis, Diagnosis, Limit, words};
use crate::report::document::{Block, Document, KeyFigure, known};
use crate::report::redact::is_stand_in;
use crate::report::words::{early_ending, is_about_time};
use crate::run::Run;
use crate::text::name_of;
use crate::units;

pub fn write(document: &mut Document, case: &Case, claim: &Claim, statement: &Statement) {
    document.push(Block::Verdict {
        headline: statement.headline.clone(),
        sentence: statement.summary.clone(),
        facts: known(statement.facts()),
        detail: detail(claim.diagnosis),
    });
    case.only_run().into_iter().for_each(|only| of_run(document, &only.assessment));
    statement.open_point.iter().for_each(|text| document.paragraph(text));
    let redacted = case.exhibits.iter().map(|exhibit| &exhibit.assessment).find(|found| found.run.redacted);
    if let Some(Assessment { analysis, .. }) = redacted {
        let address = analysis.mount.as_ref().and_then(|mount| mount.stats.server_address());
        document.notice(match address.is_some_and(|address| !is_stand_in(address)) {
            true => "Host names and paths here are stand-ins. The figures, and the addresses of the measured mount, are real.",
            false => "Host names, addresses and paths here are stand-ins. The figures are real.",
        });
    }
}

/// What to know of one run, and its main figures.
pub fn of_run(document: &mut Document, Assessment { run, analysis, findings, .. }: &Assessment) {
    let about_time = findings.iter().filter(|finding| is_about_time(finding));
    unfinished(run)
        .into_iter()
        .chain(about_time.map(|finding| finding.message.clone()))
        .for_each(|text| document.notice(text));
    let mut figures = key_figures(analysis, run.target.is_nfs());
    figures.extend(analysis.job.iter().flat_map(job_figures));
    document.push(Block::KeyFigures(figures));
}

fn detail(diagnosis: &Diagnosis) -> String {
    let cause = diagnosis.cause.map(|cause| format!(" ({})", name_of(cause))).unwrap_or_default();
    let mut parts = vec![format!("Verdict: {}{cause}", name_of(diagnosis.limit))];
    if diagnosis.limit != Limit::Inconclusive {
        parts.push(format!("Confidence: {}", name_of(diagnosis.confidence)));
    }
    if !diagnosis.also.is_empty() {
        parts.push(format!("Also possible: {}", diagnosis.also.iter().map(name_of).collect::<Vec<_>>().join(", ")));
    }
    parts.join(" · ")
}

fn unfinished(run: &Run) -> Option<String> {
    let how = early_ending(run.outcome)?;
    let failure = run.failure.as_ref().map(|failure| format!(" ({})", failure.trim_end_matches('.')));
    Some(format!("{how}{}. This report covers what was measured until then.", failure.unwrap_or_default()))
}

fn key_figures(analysis: &Analysis, is_nfs: bool) -> Vec<KeyFigure> {
    let (diagnosis, lead) = (&analysis.diagnosis, analysis.lead_series());
    let figure = |name: &str, value, detail| KeyFigure { name: name.into(), value, detail };
    let noun = match lead.map(|series| series.pattern).filter(|pattern| !pattern.is_direct()) {
        Some(pattern) => format!("{}s", pattern.load_unit()),
        None => if is_nfs { "requests" } else { words::requests_of(diagnosis.operation) }.into(),
    };
    let estimate = |name, estimate: Estimate, meaning| {
        let (low, high) = (units::whole(estimate.low), units::whole(estimate.high));
        let interval = if low == high { String::new() } else { format!("; likely {low} to {high}") };
        figure(name, units::whole(estimate.value), format!("{noun}, {meaning}{interval}"))
    };
    let ceiling = diagnosis.ceiling.map(|ceiling| {
        let source = match ceiling.source {
            CeilingSource::Sysfs => "as the kernel reports",
            CeilingSource::Setting => "as set on the client",
            CeilingSource::Measured => "as measured",
        };
        figure("Ceiling", units::whole(ceiling.value.into()), format!("requests on the wire at most, {source}"))
    });
    let workload = lead.map_or("of the job, while it was active".into(), |series| series.workload().to_string());
    let figures = [
        analysis.bytes_per_second().filter(|rate| *rate > 0.0).map(|rate| {
            figure(if lead.is_some() { "Peak throughput" } else { "Throughput" }, units::rate(rate), workload)
        }),
        ceiling,
        diagnosis.knee.map(|knee| estimate("Knee", knee, "where throughput stops rising")),
        diagnosis.collapse.map(|collapse| estimate("Collapse", collapse, "past which throughput falls")),
        diagnosis
            .unloaded_latency_ms
            .map(|ms| figure("Unloaded latency", units::millis(ms), "while nothing waits".into())),
    ];
    figures.into_iter().flatten().collect()
}

fn job_figures(job: &JobAnalysis) -> Vec<KeyFigure> {
    let figure = |name: &str, value, detail| KeyFigure { name: name.into(), value, detail };
    let mut figures = Vec::new();
    if let Some(load) = job.load {
        let (on_wire, per_second) = (units::figure(load.on_wire), units::whole(load.requests_per_second));
        figures.push(figure("In flight", units::figure(load.in_flight), format!("requests, {on_wire} on the wire")));
        figures.push(figure(
            "Round trip",
            units::millis(load.rtt_ms),
            format!("at a steady {per_second} requests a second"),
        ));
    }
    let idle = units::percent(job.time.idle_seconds / job.elapsed_seconds.max(f64::MIN_POSITIVE));
    figures.push(figure(
        "Elapsed",
        units::millis(job.elapsed_seconds * 1000.0),
        format!("{idle} of it with no request in flight"),
    ));
    figures
}
