//! A sweep's series, as plots and tables.
//!
//! Three things are counted: the reads or writes kept in flight (the depth), the NFS requests that they make, and the
//! threads of a pattern that has them. An axis or a column holds only one of them.

use crate::diagnosis::words::requests_of;
use crate::diagnosis::{Analysis, SeriesAnalysis};
use crate::observe::StepStats;
use crate::report::document::{Block, Document, cell};
use crate::report::plot::{Axis, Bar, BarPlot, Line, LinePlot, Rule, Scale};
use crate::run::{Operation, Pattern, SeriesEnd};
use crate::text::{count, sentence};
use crate::units;

pub const REQUESTS_AXIS: &str = "NFS requests kept in flight";
/// With this many windows at one depth, their course over time is worth a plot.
const FEWEST_FOR_A_COURSE: usize = 5;

/// The series that the verdict is about comes first, and alone has every plot.
pub fn write(document: &mut Document, analysis: &Analysis) {
    if let Some(lead) = analysis.lead_series() {
        document.section(format!("Measurements: {}", lead.workload()), |document| {
            if lead.every_step().len() > 1 {
                document.push(Block::Lines(throughput(lead)));
                document.push(Block::Bars(latency(lead)));
                document.push(Block::Lines(requests(lead)));
            }
            course(lead).into_iter().for_each(|plot| document.push(Block::Lines(plot)));
            if !lead.steps.is_empty() {
                document.paragraph(key(lead));
            }
            table(document, lead);
        });
    }
    let others = analysis.series.iter().enumerate().filter(|(index, _)| Some(*index) != analysis.lead);
    for (_, series) in others.filter(|(_, series)| !series.steps.is_empty()) {
        document.section(format!("Also measured: {}", series.workload()), |document| {
            document.paragraph(&series.diagnosis.summary);
            if series.steps.len() > 2 {
                document.push(Block::Lines(throughput(series)));
            }
            table(document, series);
        });
    }
}

/// A figure of each step, against what the series' knee counts: requests, or else threads.
pub fn against_load(series: &SeriesAnalysis, value: fn(&StepStats) -> Option<f64>) -> Vec<(f64, f64)> {
    series.every_step().iter().filter_map(|step| Some((series.load_of(step), value(step)?))).collect()
}

fn load_axis(series: &SeriesAnalysis) -> Axis {
    let title =
        if series.pattern.is_direct() { REQUESTS_AXIS.into() } else { heading(series.pattern.load_unit()) + "s" };
    Axis::new(title, Scale::Doubling)
}

fn heading(noun: &str) -> String {
    sentence(noun).trim_end_matches('.').into()
}

/// `Depth`, `Streams` or `Threads`, as the heading of a column of figures.
pub fn depth_heading(pattern: Pattern) -> String {
    if pattern.is_direct() { ">Depth".into() } else { format!(">{}s", heading(pattern.load_unit())) }
}

fn throughput(series: &SeriesAnalysis) -> LinePlot {
    let (diagnosis, means) = (&series.diagnosis, against_load(series, |step| Some(step.bytes_per_second)));
    let is_repeated = series.visits.len() >= 2 * means.len();
    let windows =
        series.visits.iter().filter(|_| is_repeated).map(|visit| (series.load_of(visit), visit.bytes_per_second));
    let mut lines = match (series.fit, means.first(), means.last()) {
        (Some(fit), Some(&(first, _)), Some(&(last, _))) => {
            let last = diagnosis.collapse.map_or(last, |collapse| collapse.value.clamp(first, last));
            let fitted = Line::fit("Fit", first, last, |load| fit.throughput_at(series.depth_for(load)));
            vec![Line::marks("Mean", means), fitted]
        }
        _ => vec![Line::measured("Mean", means)],
    };
    lines.push(Line::dots("Each measurement", windows));
    let marks = [
        ("Ceiling", diagnosis.ceiling.map(|ceiling| f64::from(ceiling.value)).filter(|_| series.pattern.is_direct())),
        ("Knee", diagnosis.knee.map(|knee| knee.value)),
        ("Collapse", diagnosis.collapse.map(|collapse| collapse.value)),
    ];
    // Those three count a job's requests too, and this axis does not.
    let is_beside_a_job = series.steps.iter().any(|step| step.beside > 0.0);
    let marks = marks.into_iter().filter_map(|(name, at)| Some((name, at.filter(|_| !is_beside_a_job)?)));
    let rules: Vec<Rule> = marks.map(|(name, at)| Rule::at_x(format!("{name} {}", units::whole(at)), at)).collect();
    let terms = [
        ("Ceiling", "The ceiling is the most that the client can have on the wire."),
        ("Knee", "The knee is where throughput stops rising."),
        ("Collapse", "Past the collapse, more load lowers throughput."),
    ];
    let terms = terms.into_iter().filter(|(name, _)| rules.iter().any(|rule| rule.label.starts_with(name)));
    let beside = is_beside_a_job.then_some("A job used the mount too. The plot shows only the sweep's own part.");
    let caption = terms.map(|(_, meaning)| meaning).chain(beside).collect::<Vec<_>>().join(" ");
    let (title, y) =
        (format!("Throughput against {}s", series.pattern.load_unit()), Axis::new("Throughput", Scale::Rate));
    LinePlot { title, caption, x: load_axis(series), y, lines, rules }
}

fn latency(series: &SeriesAnalysis) -> BarPlot {
    let bar = |step: &StepStats| {
        let flow = step.flow()?;
        Some(Bar {
            label: count(series.load_of(step) as usize, series.pattern.load_unit()),
            values: vec![flow.rtt_ms()?, flow.queue_ms()?],
            figure: units::millis(flow.latency_ms()?),
        })
    };
    BarPlot {
        title: "Latency of a request: round trip and client queue".into(),
        caption: "The round trip is time in the network and the server. The client queue is time before the request \
                  was sent."
            .into(),
        parts: vec!["Round trip".into(), "Client queue".into()],
        bars: series.every_step().iter().filter_map(bar).collect(),
    }
}

fn requests(series: &SeriesAnalysis) -> LinePlot {
    let ceiling = series.diagnosis.ceiling.map(|at| Rule::at_y(format!("Ceiling {}", at.value), at.value.into()));
    LinePlot {
        title: "Requests on the wire, and queued in the client".into(),
        caption:
            "While the number on the wire keeps rising, the client holds nothing back. Where it goes flat and the \
                  queue grows, a slot table in the client is full."
                .into(),
        x: load_axis(series),
        y: Axis::new("NFS requests", Scale::Linear),
        lines: vec![
            Line::measured("On the wire", against_load(series, |step| step.on_wire)),
            Line::measured("Queued in the client", against_load(series, |step| step.queued)),
        ],
        rules: ceiling.into_iter().collect(),
    }
}

/// The windows of the depth that was visited most among those near the peak, which show how steady the server was.
fn course(series: &SeriesAnalysis) -> Option<LinePlot> {
    let visits_to = |step: &StepStats| -> Vec<&StepStats> {
        series
            .visits
            .iter()
            .filter(|visit| (visit.depth, visit.block_bytes) == (step.depth, step.block_bytes))
            .collect()
    };
    let peak = series.diagnosis.peak_bytes_per_second?;
    let steps = series.every_step();
    let visits = steps.iter().filter(|step| step.bytes_per_second > peak / 2.0).map(visits_to).max_by_key(Vec::len)?;
    let load = count(series.load_of(visits.first()?) as usize, series.pattern.load_unit());
    let point = |visit: &&StepStats| (visit.started_at.as_duration().as_secs_f64(), visit.bytes_per_second);
    let kept = |is_set_aside: bool| visits.iter().filter(move |visit| visit.set_aside == is_set_aside).map(point);
    (visits.len() >= FEWEST_FOR_A_COURSE).then(|| LinePlot {
        title: format!("Throughput over time, with {load}"),
        caption:
            "Each mark is a short measurement with the same load. So a change comes from the server, the network or \
                  other work on the client."
                .into(),
        x: Axis::new("Time (UTC)", Scale::Clock),
        y: Axis::new("Throughput", Scale::Rate),
        lines: vec![Line::measured("Counted", kept(false)), Line::marks("Set aside as a slow moment", kept(true))],
        rules: Vec::new(),
    })
}

fn key(series: &SeriesAnalysis) -> String {
    let has_counters = series.steps.iter().any(|step| step.on_wire.is_some());
    let counters =
        has_counters.then_some("A request is on the wire once it is sent, and queued while it waits in the client.");
    let has_p99 = series.steps.iter().any(|step| step.latency_p99_ms.is_some());
    let p99 = has_p99.then_some("The p99 time is the time that only 1 in 100 went over.");
    [series.depth_in_words().as_deref(), counters, p99].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

pub fn table(document: &mut Document, series: &SeriesAnalysis) {
    let steps = series.every_step();
    let refused = steps.iter().any(|step| step.refusals.is_some_and(|count| count > 0));
    let (is_split, has_parts) = (series.requests_per_read > 1.0, steps.len() > series.steps.len());
    let row = |step: &StepStats| {
        let flow = step.flow();
        vec![
            cell(has_parts.then_some(step.block_bytes), units::size),
            step.depth.to_string(),
            cell(is_split.then(|| series.load_of(step)), units::whole),
            units::rate(step.bytes_per_second),
            units::figure(step.iops),
            cell(step.latency_ms, units::millis),
            cell(step.latency_p99_ms, units::millis),
            cell(flow.and_then(|flow| flow.rtt_ms()), units::millis),
            cell(flow.and_then(|flow| flow.queue_ms()), units::millis),
            cell(step.commit_ms, units::millis),
            cell(step.on_wire, units::figure),
            cell(step.queued, units::figure),
            cell(step.refusals.filter(|_| refused), |count| units::whole(count as f64)),
        ]
    };
    let done = if series.pattern == Pattern::SmallFiles { "files" } else { requests_of(series.operation) };
    let (depth, per_second) = (depth_heading(series.pattern), format!(">{}/s", heading(done)));
    let headings = [
        ">Block",
        &depth,
        ">Requests",
        ">Throughput",
        &per_second,
        ">Mean time",
        ">p99 time",
        ">Round trip",
        ">Client queue",
        ">COMMIT",
        ">On wire",
        ">Queued",
        ">Refusals",
    ];
    document.table(&headings, steps.iter().map(row));
    let bound = match series.end {
        SeriesEnd::Finished | SeriesEnd::CutShort => return,
        SeriesEnd::Budget => "its time budget",
        SeriesEnd::MaxBytes if series.operation == Operation::Write => "the bound on bytes written (--max-bytes)",
        SeriesEnd::MaxBytes => "the bound on bytes read (--max-bytes)",
        SeriesEnd::MaxRate => "the bound on its rate (--max-rate)",
    };
    document.paragraph(format!("The series ended at {bound}, before its plan was done."));
}
