//! When each load was on the server, and when the server paused.

use jiff::{SignedDuration, Timestamp};

use super::series::depth_heading;
use crate::advice::Assessment;
use crate::diagnosis::SeriesAnalysis;
use crate::observe::StepStats;
use crate::report::document::{Document, cell};
use crate::report::words::longest_pauses;
use crate::run::{Pause, Run, Series, Tool};
use crate::units;

const MOST_PAUSES: usize = 20;
/// A series with more windows than this gets a row for each depth instead.
const MOST_WINDOWS: usize = 24;

pub fn utc(moment: Timestamp) -> String {
    if units::is_a_date(moment) {
        moment.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
    } else {
        "an unknown time".into()
    }
}

fn time_of_day(moment: Timestamp) -> String {
    moment.strftime("%H:%M:%S%.2f").to_string()
}

pub fn write(document: &mut Document, Assessment { run, analysis, .. }: &Assessment) {
    let clock = match run.imported() {
        Some(imported) if !imported.dated => {
            "none: the samples have no date, and times count from 00:00:00 at the first"
        }
        Some(imported) if imported.tool == Tool::Prometheus => "Prometheus's, to within one step of the query",
        _ => "the client's own, which may differ from the server's",
    };
    document.facts([
        ("Start", Some(utc(run.started_at))),
        ("End", Some(utc(run.ended_at))),
        ("Clock", Some(clock.into())),
    ]);
    document.table(&["From", "To", "Load"], loads(run));
    document.section("Pauses, in which requests waited and none was answered", |document| {
        pauses(document, &analysis.pauses)
    });
    if let Some(lead) = analysis.lead_series() {
        document.section(format!("Each step: {}", lead.workload()), |document| steps(document, lead));
    }
}

fn pauses(document: &mut Document, pauses: &[Pause]) {
    let longest = longest_pauses(pauses, MOST_PAUSES);
    let row = |pause: &&Pause| {
        let day = units::is_a_date(pause.start).then(|| pause.start.strftime("%Y-%m-%d ").to_string());
        let from = day.unwrap_or_default() + &time_of_day(pause.start);
        vec![from, time_of_day(after(pause.start, pause.seconds)), units::millis(pause.seconds * 1000.0)]
    };
    document.table(&["From", "To", ">Length"], longest.iter().map(row));
    if pauses.len() > MOST_PAUSES {
        document.paragraph(format!("These are the {MOST_PAUSES} longest of {}.", pauses.len()));
    }
}

fn steps(document: &mut Document, series: &SeriesAnalysis) {
    let is_joined = series.visits.len() > MOST_WINDOWS;
    let mut visits: Vec<&StepStats> = series.visits.iter().collect();
    if is_joined {
        visits.sort_by_key(|visit| (series.load_of(visit) as u64, visit.block_bytes));
    }
    let has_parts = visits.iter().any(|visit| visit.block_bytes != series.block_bytes);
    let row = |alike: &[&StepStats]| {
        let (first, last) = (alike[0], alike[alike.len() - 1]);
        let rate = |pick: fn(f64, f64) -> f64| {
            cell(alike.iter().map(|visit| visit.bytes_per_second).reduce(pick), units::rate)
        };
        let range = if alike.len() > 1 { format!("{} to {}", rate(f64::min), rate(f64::max)) } else { rate(f64::min) };
        vec![
            time_of_day(first.started_at),
            time_of_day(after(last.started_at, last.seconds)),
            cell(has_parts.then_some(first.block_bytes), units::size),
            first.depth.to_string(),
            cell(is_joined.then_some(alike.len()), |windows| windows.to_string()),
            range,
        ]
    };
    let rows = visits.chunk_by(|a, b| is_joined && (a.depth, a.block_bytes) == (b.depth, b.block_bytes)).map(row);
    if is_joined {
        document.paragraph(
            "The steps took turns, each for a short window of time. A row runs from its first window to its last.",
        );
    }
    document.table(&["From", "To", ">Block", &depth_heading(series.pattern), ">Windows", ">Throughput"], rows);
}

fn after(start: Timestamp, seconds: f64) -> Timestamp {
    let later = SignedDuration::try_from_secs_f64(seconds).ok().and_then(|offset| start.checked_add(offset).ok());
    later.unwrap_or(start)
}

fn loads(run: &Run) -> Vec<Vec<String>> {
    let row = |series: &Series, name: String| {
        let (first, last) = (series.steps.first()?, series.steps.last()?);
        let cells = vec![time_of_day(first.before.at), time_of_day(last.after.at), name];
        Some((first.before.at, cells))
    };
    let swept = run.series.iter().filter_map(|series| row(series, series.workload.to_string()));
    let visits = run.trials.iter().flat_map(|trials| &trials.visits);
    let tried = visits.filter_map(|trial| row(&trial.series, format!("trial: {}", trial.settings)));
    let mut rows: Vec<_> = swept.chain(tried).collect();
    rows.sort_by_key(|(start, _)| *start);
    rows.into_iter().map(|(_, row)| row).collect()
}
