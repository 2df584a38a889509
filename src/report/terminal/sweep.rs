//! A sweep's result on one screen, and its progress lines.

use std::path::Path;

use super::{Page, Style, verdict};
use crate::advice::Assessment;
use crate::curve::Estimate;
use crate::diagnosis::words::requests_of;
use crate::diagnosis::{SeriesAnalysis, TrialsAnalysis};
use crate::observe::StepStats;
use crate::report::words::missing_trials;
use crate::run::Pattern;
use crate::text::{count, name_of, sentence, shell_word};
use crate::units::{figure, millis, rate, size, whole};

pub const RECORDING_NOTICE: &str =
    "This is a recording from an emulated machine in nfstune's lab, not a measurement of this node.";

const COUNTERS_KEY: &str = "A request is queued until it is sent, and then on the wire.";
/// The figures take this many columns, and the bars the rest.
const FIGURE_COLUMNS: usize = 60;
const BLOCK_COLUMNS: usize = 9;
const FEWEST_FOR_A_CURVE: usize = 3;
const WIDEST_BAR: usize = 40;

/// `saved_as` is the run's file, for the commands to type next.
pub fn render(assessment: &Assessment, saved_as: Option<&Path>, style: Style) -> String {
    verdict::fitted(style, |page, detail| {
        add_answer(page, assessment);
        verdict::add_steps(page, assessment, saved_as, detail);
        add_evidence(page, assessment, detail);
    })
}

pub fn render_recording(assessment: &Assessment, saved_as: Option<&Path>, style: Style) -> String {
    verdict::fitted(style, |page, detail| {
        page.paragraph(RECORDING_NOTICE);
        add_answer(page, assessment);
        verdict::add_gap(page, detail);
        verdict::add_fix(page, &assessment.advice, detail);
        page.command("Next", "nfstune sweep /path/to/your/mount -o run.json");
        if let Some(file) = saved_as {
            page.command("", &format!("nfstune report {} -o report.html", shell_word(&file.to_string_lossy())));
        }
        verdict::add_gap(page, detail);
        add_evidence(page, assessment, detail);
    })
}

pub fn progress_line(step: &StepStats) -> String {
    let latency = step.latency_ms.map(millis).unwrap_or_default();
    let waiting = |(on_wire, queued)| format!("  on wire {:>5}  queued {:>5}", tenths(on_wire), tenths(queued));
    let counters = step.on_wire.zip(step.queued).map(waiting).unwrap_or_default();
    let reads = format!("{} x {}", step.depth, size(step.block_bytes));
    format!("{reads:>16} {:>11} {latency:>9}{counters}", rate(step.bytes_per_second))
}

fn add_answer(page: &mut Page, assessment: &Assessment) {
    page.heading(&assessment.analysis.diagnosis.summary);
    let workload = assessment.analysis.lead_series().map(|series| series.workload().to_string());
    page.paragraph(&verdict::subject(assessment, &assessment.run.target.path, workload));
}

fn add_evidence(page: &mut Page, assessment: &Assessment, detail: usize) {
    let analysis = &assessment.analysis;
    let others = analysis.series.iter().enumerate().filter(|(index, _)| Some(*index) != analysis.lead);
    let (saves, others): (Vec<_>, Vec<_>) =
        others.map(|(_, series)| series).partition(|series| series.save_in_words().is_some());
    page.labelled("Save", saves.into_iter().filter_map(SeriesAnalysis::save_in_words).flatten());
    if let Some(series) = analysis.lead_series().filter(|series| !series.steps.is_empty()) {
        add_steps(page, series, 4 + 3 * detail / 2);
        let has_counters = series.steps.iter().any(|step| step.on_wire.is_some());
        let key = series.depth_in_words().into_iter().chain(has_counters.then(|| COUNTERS_KEY.into()));
        let has_commits = series.steps.iter().any(|step| step.commit_ms.is_some());
        let key = key.chain(has_commits.then(|| "COMMITs are not in the table.".into()));
        let key = key.collect::<Vec<_>>().join(" ");
        if detail > 0 && !key.is_empty() {
            page.paragraph(&key);
        }
        if detail > 1 {
            page.gap();
        }
    }
    analysis.lead_series().into_iter().for_each(|series| page.labelled("Curve", landmarks(series)));
    let others: Vec<String> = others.into_iter().map(other_series).collect();
    page.labelled("Also", if detail > 2 || others.is_empty() { others } else { vec![others.join(" ")] });
    analysis.trials.iter().for_each(|trials| add_trials(page, trials, detail));
    verdict::add_grounds(page, assessment, detail);
}

fn add_steps(page: &mut Page, series: &SeriesAnalysis, most_rows: usize) {
    // Where the first whole block fills the mount, only the steps with smaller blocks show the rise.
    let needs_parts = series.steps.len() < FEWEST_FOR_A_CURVE && page.columns() >= FIGURE_COLUMNS + BLOCK_COLUMNS;
    let all = if needs_parts { series.every_step() } else { series.steps.clone() };
    let has_parts = all.len() > series.steps.len();
    let columns = page.columns() - if has_parts { BLOCK_COLUMNS } else { 0 };
    // The shallow steps all tell the same, so they give way first.
    let skipped = all.len().saturating_sub(most_rows);
    let steps = all.iter().take(1).chain(all.iter().skip(1 + skipped));
    let in_flight = |step: &StepStats| Some(step.flow()?.in_flight());
    let most_in_flight = all.iter().filter_map(in_flight).fold(1.0, f64::max);
    let fastest = all.iter().map(|step| step.bytes_per_second).fold(1.0, f64::max);
    let width = columns.saturating_sub(FIGURE_COLUMNS).min(WIDEST_BAR) as f64;
    let bar = |mark: &str, share: f64| mark.repeat((share.clamp(0.0, 1.0) * width).round() as usize);

    let has_counters = series.steps.iter().any(|step| step.on_wire.is_some());
    let completed = if series.pattern == Pattern::SmallFiles { "files" } else { requests_of(series.operation) };
    let depth = if series.pattern.is_direct() { ">depth".into() } else { format!(">{}s", series.pattern.load_unit()) };
    let completed = format!(">{completed}/s");
    let mut headings = vec![depth.as_str(), &completed, ">throughput", ">latency"];
    headings.extend(if has_counters { vec![">on wire", ">queued", "# on wire  - queued"] } else { vec![""] });
    let rows = steps.map(|step| {
        let mut row = vec![
            step.depth.to_string(),
            figure(step.iops),
            rate(step.bytes_per_second),
            step.latency_ms.map(millis).unwrap_or_default(),
        ];
        match step.on_wire.zip(step.queued) {
            Some((on_wire, queued)) => {
                let bars = bar("#", on_wire / most_in_flight) + &bar("-", queued / most_in_flight);
                row.extend([tenths(on_wire), tenths(queued), bars]);
            }
            None if has_counters => row.extend(["?".into(), "?".into(), String::new()]),
            None => row.push(bar("#", step.bytes_per_second / fastest)),
        }
        row.push(size(step.block_bytes));
        row
    });
    // A narrow terminal loses the bars, then the columns that the others imply.
    let kept = |column: usize| match columns {
        ..46 => column == 0 || column == 2 || column == 4,
        46..57 => column != 1 && column != 6,
        57..78 => column != 6,
        _ => true,
    };
    let block = has_parts.then_some(headings.len());
    let kept: Vec<usize> = block.into_iter().chain((0..headings.len()).filter(|column| kept(*column))).collect();
    headings.push(">block");
    let rows: Vec<Vec<String>> = rows.map(|row| kept.iter().map(|column| row[*column].clone()).collect()).collect();
    page.table(&kept.iter().map(|column| headings[*column]).collect::<Vec<_>>(), rows);
}

fn tenths(requests: f64) -> String {
    if requests < 99.95 { format!("{requests:.1}") } else { whole(requests) }
}

/// Where the curve turns, in sentences.
fn landmarks(series: &SeriesAnalysis) -> Option<String> {
    let (diagnosis, unit) = (&series.diagnosis, load_unit(series));
    let about = |Estimate { value, low, high }, unit: &str| {
        let range = if whole(low) == whole(high) {
            String::new()
        } else {
            format!(" (likely {} to {})", whole(low), whole(high))
        };
        format!("{}{range}", count(value.round() as usize, unit))
    };
    let enough =
        diagnosis.sufficient_depth.map(|load| format!(", and 95% of it needs {}", count(load.round() as usize, unit)));
    let sentences = [
        diagnosis
            .peak_bytes_per_second
            .map(|peak| format!("The peak is about {}{}.", rate(peak), enough.unwrap_or_default())),
        diagnosis.knee.map(|knee| format!("The knee, where throughput stops rising, is at {}.", about(knee, unit))),
        diagnosis.collapse.map(|collapse| format!("Past {}, more load lowers throughput.", about(collapse, unit))),
        diagnosis.ceiling.map(|ceiling| {
            let ceiling = Estimate { value: ceiling.value.into(), low: ceiling.low.into(), high: ceiling.high.into() };
            format!("The client's ceiling is {} on the wire.", about(ceiling, "request"))
        }),
    ];
    Some(sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}

/// Off NFS a block is not split, so there are only reads or writes.
fn load_unit(series: &SeriesAnalysis) -> &'static str {
    let is_local = series.pattern.is_direct() && series.steps.iter().all(|step| step.on_wire.is_none());
    if is_local { requests_of(series.operation).trim_end_matches('s') } else { series.pattern.load_unit() }
}

fn other_series(series: &SeriesAnalysis) -> String {
    let diagnosis = &series.diagnosis;
    let peak = diagnosis.peak_bytes_per_second.map_or("not measured".into(), rate);
    let knee =
        diagnosis.knee.map(|knee| format!(" with {} or more", count(knee.value.round() as usize, load_unit(series))));
    sentence(&format!(
        "{}: {peak}{} (verdict: {})",
        series.workload(),
        knee.unwrap_or_default(),
        name_of(diagnosis.limit)
    ))
}

fn add_trials(page: &mut Page, trials: &TrialsAnalysis, detail: usize) {
    let mut lines = Vec::new();
    if let [first, later @ ..] = &trials.chain[..]
        && !later.is_empty()
    {
        lines.push(format!("First limit: {first}. Next, {}.", later.join(". Next, ")));
    }
    if !trials.results.is_empty() && (detail > 0 || lines.is_empty()) {
        let each: Vec<String> =
            trials.results.iter().map(|trial| format!("{:.2} times with {}", trial.ratio, trial.settings)).collect();
        lines.push(format!("Throughput, against the unchanged mount's: {}.", each.join("; ")));
    }
    lines.extend(missing_trials(trials));
    lines.extend(trials.manual.clone());
    lines.extend(trials.warning());
    page.labelled("Trials", lines);
}
