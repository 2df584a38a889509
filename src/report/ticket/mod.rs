//! The full report of a case, which an operator sends to a storage vendor. A file for each part.
//!
//! It gives the claim, then what to do, then the evidence.

mod advice;
mod claim;
mod counters;
mod fio;
mod job;
mod json;
mod littles_law;
mod questions;
pub mod runs;
mod series;
mod setup;
mod side;
mod times;
mod trials;
mod verdict;

pub use claim::Statement;
pub use json::CaseJson;

use super::document::Document;
use super::fleet::{self, page};
use crate::advice::{Assessment, Case, Claim, Exhibit, Finding, FleetAssessment};
use crate::diagnosis::Side;
use crate::fleet::Role;
use crate::run::{Kind, Operation};
use crate::text::sentence;

pub fn document(case: &Case) -> Document {
    let claim = case.claim();
    let (statement, subject) = (Statement::of(&claim), &claim.subject.assessment);
    let mut document = Document::new(title(subject), subtitle(case, subject));
    verdict::write(&mut document, case, &claim, &statement);
    document.section("What the runs show together", |document| document.list(&statement.together));
    let mut steps: [&dyn Fn(&mut Document); 2] = [
        &|document| {
            document.section("Questions for the vendor", |document| questions::write(document, &claim, &statement))
        },
        &|document| document.section("What to do on the client", |document| client_steps(document, case, &claim)),
    ];
    steps.rotate_left(usize::from(matches!(statement.side, Side::Client | Side::Neither)));
    steps.iter().for_each(|write| write(&mut document));
    if case.only_run().is_some() {
        evidence(&mut document, subject);
    } else {
        document.section("The runs", |document| runs::write(document, case));
        case.fleet.iter().for_each(|assessment| all_nodes(&mut document, assessment));
        case.exhibits.iter().for_each(|exhibit| one_of_several(&mut document, exhibit));
    }
    let measured = case.with(Role::Sweep).map_or(subject, |sweep| &sweep.assessment);
    document.section("Reproducing it with fio", |document| fio::write(document, measured));
    document.section("How the figures relate to nfsiostat's", |document| counters::write(document, measured));
    document
}

fn client_steps(document: &mut Document, case: &Case, claim: &Claim) {
    match (claim.deciding, &case.fleet) {
        (Some(exhibit), _) => advice::write(document, &exhibit.assessment),
        (None, Some(assessment)) => page::advice(document, assessment),
        (None, None) => {}
    }
}

fn evidence(document: &mut Document, assessment: &Assessment) {
    let Assessment { run, analysis, findings, .. } = assessment;
    let diagnosis = &analysis.diagnosis;
    document.section("Evidence", |document| document.list(&diagnosis.evidence));
    series::write(document, analysis);
    if let Some(trials) = &analysis.trials {
        document.section("Trials of other settings", |document| trials::write(document, trials));
    }
    if let Some(job) = &analysis.job {
        job::write(document, job, run.started_at);
    }
    document.section("Little's law, with this run's figures", |document| littles_law::write(document, analysis));
    document
        .section("What was ruled out", |document| document.list(diagnosis.ruled_out.iter().map(|what| sentence(what))));
    document.section("What this run cannot tell", |document| document.list(diagnosis.doubts()));
    document.section("Findings", |document| document.list(findings.iter().map(Finding::to_string)));
    circumstances(document, assessment);
}

fn circumstances(document: &mut Document, assessment: &Assessment) {
    document.section("The network", |document| setup::network(document, assessment));
    document.section("The client's set-up", |document| setup::write(document, assessment));
    document.section("Times in UTC, to match with the server's logs", |document| times::write(document, assessment));
}

fn one_of_several(document: &mut Document, exhibit: &Exhibit) {
    let (assessment, on_host) = (&exhibit.assessment, exhibit.host().map(|host| format!(", on {host}")));
    document.section(format!("{}{}", runs::name(exhibit.role), on_host.unwrap_or_default()), |document| {
        if exhibit.role != Role::FleetNode {
            document.paragraph(&exhibit.diagnosis().summary);
            verdict::of_run(document, assessment);
        }
        match exhibit.role {
            Role::Job | Role::Sweep => return evidence(document, assessment),
            Role::FleetNode => {}
            _ => assessment.analysis.lead_series().into_iter().for_each(|lead| series::table(document, lead)),
        }
        circumstances(document, assessment);
    });
}

fn all_nodes(document: &mut Document, FleetAssessment { fleet, .. }: &FleetAssessment) {
    document.section("All nodes", |document| {
        fleet.about_the_nodes().into_iter().for_each(|text| document.paragraph(text));
        document.paragraph(fleet::words::scope(fleet));
        page::stragglers(document, fleet);
        page::shares(document, fleet);
        page::groups(document, fleet);
        document
            .section("Runs with a problem", |document| document.list(fleet.problems.iter().map(fleet::words::problem)));
        document.section("The server, under all nodes together", |document| page::server(document, fleet));
    });
}

fn title(Assessment { run, analysis, .. }: &Assessment) -> String {
    let subject = match (run.kind, analysis.diagnosis.operation == Operation::Write) {
        (Kind::Watch, _) => "A job's NFS traffic",
        (_, false) if run.target.is_nfs() => "NFS read performance",
        (_, true) if run.target.is_nfs() => "NFS write performance",
        (_, false) => "Read performance",
        (_, true) => "Write performance",
    };
    let place =
        if run.target.private_mount || analysis.mount.is_none() { &run.target.path } else { &run.target.mount_point };
    format!("{subject}: {place}")
}

fn subtitle(case: &Case, Assessment { run, analysis, .. }: &Assessment) -> String {
    if let Some(assessment) = case.fleet.as_ref().filter(|_| case.exhibits[0].role == Role::FleetNode) {
        return page::subtitle(&assessment.fleet);
    }
    let parts = [
        setup::client(analysis).map(|client| format!("Client {client}")),
        analysis
            .mount
            .as_ref()
            .filter(|mount| setup::server(mount) != mount.stats.server_name())
            .map(|mount| format!("Server {}", setup::server(mount))),
        analysis.mount.as_ref().map(|mount| format!("Export {}", mount.stats.export)),
        run.is_dated().then(|| times::utc(run.started_at)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
