//! What other settings achieved on private mounts.

use crate::diagnosis::{TrialResult, TrialStatus, TrialsAnalysis};
use crate::report::document::{Block, Document, cell};
use crate::report::plot::{Bar, BarPlot};
use crate::report::words::missing_trials;
use crate::run::Workload;
use crate::text::name_of;
use crate::units;

pub fn write(document: &mut Document, trials: &TrialsAnalysis) {
    match missing_trials(trials) {
        Some(why) if trials.status == TrialStatus::Complete => document.paragraph(why),
        why => why.into_iter().for_each(|why| document.notice(why)),
    }
    document.facts([("By hand", trials.manual.clone())]);
    if trials.results.is_empty() {
        return;
    }
    let outcome = match &trials.chosen {
        Some(chosen) => {
            let rate = units::rate(chosen.bytes_per_second);
            format!("The smallest change within 5% of the best is {}, at {rate}.", chosen.settings)
        }
        None => "No setting that was tried lifted throughput by over 10%.".into(),
    };
    document.paragraph(format!(
        "Each trial ran on a private mount of the same export. The unchanged mount was measured before and after it. {outcome}"
    ));
    if !trials.chain.is_empty() {
        document.paragraph("The limits, in the order in which they were met:");
    }
    document.numbered_list(&trials.chain);
    let mut workloads: Vec<_> = trials.results.iter().map(workload).collect();
    workloads.sort_by_key(|workload| (workload.pattern as u8, workload.block_bytes));
    workloads.dedup();
    for each in workloads {
        let results: Vec<_> = trials.results.iter().filter(|result| workload(result) == each).collect();
        document.push(Block::Bars(plot(each, &results)));
        table(document, &results);
    }
}

fn workload(result: &TrialResult) -> Workload {
    Workload { operation: result.operation, pattern: result.pattern, block_bytes: result.block_bytes }
}

fn plot(workload: Workload, results: &[&TrialResult]) -> BarPlot {
    let bar = |label: String, rate: f64| Bar { label, values: vec![rate], figure: units::rate(rate) };
    let unchanged = results.first().map(|first| bar("unchanged".into(), first.baseline_bytes_per_second));
    let tried = results.iter().map(|result| bar(result.settings.to_string(), result.bytes_per_second));
    BarPlot {
        title: format!("Throughput in each trial: {workload}"),
        caption: String::new(),
        parts: vec!["Throughput".into()],
        bars: unchanged.into_iter().chain(tried).collect(),
    }
}

fn table(document: &mut Document, results: &[&TrialResult]) {
    let row = |result: &&TrialResult| {
        vec![
            result.settings.to_string(),
            result.connections.to_string(),
            cell((!result.pattern.is_direct()).then_some(result.depth), |threads| threads.to_string()),
            units::rate(result.bytes_per_second),
            format!("{} ×", units::figure(result.ratio)),
            cell(result.on_wire, units::figure),
            cell(result.queued, units::figure),
            cell(result.rtt_ms, units::millis),
            name_of(result.limit),
        ]
    };
    let depth = super::series::depth_heading(results[0].pattern);
    let headings =
        ["Settings", ">Connections", &depth, ">Throughput", ">Gain", ">On wire", ">Queued", ">Round trip", "Limit"];
    document.table(&headings, results.iter().map(row));
}
