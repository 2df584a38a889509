//! The runs of a case side by side.

use super::series;
use super::times::utc;
use crate::advice::{Case, Exhibit};
use crate::compare::Setup;
use crate::diagnosis::requests_of;
use crate::fleet::Role;
use crate::report::document::{Block, Document, cell};
use crate::report::plot::{Axis, Line, LinePlot, Scale};
use crate::run::Operation;
use crate::text::name_of;
use crate::units::{rate, size};

pub const HEADINGS: [&str; 6] = ["Run", "Node", "Started", "Load", ">Throughput", "Verdict"];

pub fn name(role: Role) -> &'static str {
    match role {
        Role::Job => "The job",
        Role::Sweep => "The sweep",
        Role::ReferenceJob => "The job to compare with",
        Role::ReferenceSweep => "The sweep to compare with",
        Role::FleetNode => "A typical node",
        Role::Other => "Another run",
    }
}

pub fn row(exhibit: &Exhibit) -> Vec<String> {
    let (run, analysis, diagnosis) = (&exhibit.assessment.run, &exhibit.assessment.analysis, exhibit.diagnosis());
    let load = match analysis.lead_series() {
        Some(series) => series.workload().to_string(),
        None if analysis.job.is_some() => {
            let each = diagnosis.request_bytes.filter(|_| diagnosis.operation != Operation::Metadata);
            let each = each.map(|bytes| format!(" of {}", size(bytes as u64))).unwrap_or_default();
            format!("{}{each}", requests_of(diagnosis.operation))
        }
        None => "none".into(),
    };
    vec![
        name(exhibit.role).into(),
        cell(exhibit.host(), str::to_owned),
        utc(run.started_at),
        load,
        cell(exhibit.rate(), |found| rate(found.bytes_per_second)),
        name_of(diagnosis.limit),
    ]
}

/// What the case leaves out, or cannot compare.
pub fn notices(case: &Case) -> Vec<String> {
    let apart = case.exhibits.iter().filter(|exhibit| exhibit.role == Role::Other).count();
    let notices = [
        (apart > 0).then(|| {
            "\"Another run\" is no part of the claim: it had another export, node or load, or it found no limit.".into()
        }),
        (case.left_out > 0).then(|| format!("{} more such runs are not shown.", case.left_out)),
    ];
    notices.into_iter().flatten().chain(case.problems.iter().map(|problem| problem.message.clone())).collect()
}

/// How the set-up of the claim's node differs from that of the run to compare with: what, its value, the other's.
pub fn differences(case: &Case) -> Vec<Vec<String>> {
    let setup = |exhibit: &Exhibit| {
        let analysis = &exhibit.assessment.analysis;
        Setup::of(&analysis.host, analysis.mount.as_ref())
    };
    let Some(other) = case.with(Role::ReferenceSweep).or(case.with(Role::ReferenceJob)) else { return Vec::new() };
    let (own, other) = (setup(case.with(Role::Sweep).unwrap_or(&case.exhibits[0])), setup(other));
    let differences = own.differences(&other).into_iter();
    differences.map(|(aspect, own, other)| vec![aspect.name().into(), aspect.show(own), aspect.show(other)]).collect()
}

pub fn write(document: &mut Document, case: &Case) {
    document.table(&HEADINGS, case.exhibits.iter().filter(|exhibit| exhibit.role != Role::FleetNode).map(row));
    notices(case).into_iter().for_each(|notice| document.notice(notice));
    plot(case).into_iter().for_each(|plot| document.push(Block::Lines(plot)));
    document.section("How the set-ups differ", |document| {
        document.table(&["Setting", "Here", "In the run to compare with"], differences(case));
    });
}

/// Only direct sweeps and jobs, whose load is counted in requests.
fn plot(case: &Case) -> Option<LinePlot> {
    let line = |role: Role| {
        let analysis = &case.with(role)?.assessment.analysis;
        if let Some(job) = &analysis.job {
            return job.load.map(|load| Line::marks(name(role), [(load.in_flight, load.bytes_per_second)]));
        }
        let lead = analysis.lead_series().filter(|lead| lead.pattern.is_direct())?;
        Some(Line::measured(name(role), series::against_load(lead, |step| Some(step.bytes_per_second))))
    };
    let roles = [Role::Sweep, Role::ReferenceSweep, Role::Job, Role::ReferenceJob];
    let lines: Vec<Line> = roles.into_iter().filter_map(line).collect();
    (lines.len() > 1).then(|| LinePlot {
        title: "The runs side by side".into(),
        caption: "A job is one mark, at the load that it kept most of the time.".into(),
        x: Axis::new(series::REQUESTS_AXIS, Scale::Doubling),
        y: Axis::new("Throughput", Scale::Rate),
        lines,
        rules: Vec::new(),
    })
}
