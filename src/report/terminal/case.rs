//! Several runs as one case: the claim, the fix, and each run in a line.

use std::path::{Path, PathBuf};

use super::{Page, Style, fleet, next, verdict};
use crate::advice::{Case, Finding};
use crate::fleet::Role;
use crate::report::ticket::{Statement, runs};
use crate::report::words::is_about_time;

const DETAIL: usize = 3;

/// `named` are the files and folders as they were named, for the command to type next.
pub fn render(case: &Case, named: &[PathBuf], style: Style) -> String {
    let claim = case.claim();
    let (statement, mut page) = (Statement::of(&claim), Page::new(style));
    if statement.headline == statement.whose_side {
        page.heading(&statement.summary);
    } else {
        page.heading(&format!("{}.", statement.headline));
        page.paragraph(&statement.summary);
    }
    page.gap();
    let [(_, expected), (_, measured), _, (_, asked)] = statement.facts();
    page.labelled("Expected", expected);
    page.labelled("Measured", measured);
    page.labelled("Side", [format!("{}.", statement.whose_side)]);
    page.labelled("Vendor", asked);
    page.gap();
    match (claim.deciding, &case.fleet) {
        (Some(exhibit), _) => {
            verdict::add_fix(&mut page, &exhibit.assessment.advice, DETAIL);
            next::add_for_case(&mut page, &exhibit.assessment, exhibit.file.as_deref().map(Path::new), named);
        }
        (None, assessment) => assessment.iter().for_each(|assessment| fleet::add_fix(&mut page, assessment, DETAIL)),
    }
    page.gap();
    let rows: Vec<_> = case.exhibits.iter().filter(|exhibit| exhibit.role != Role::FleetNode).map(runs::row).collect();
    if !rows.is_empty() {
        page.table(&runs::HEADINGS, rows);
        page.gap();
    }
    page.labelled("Together", &statement.together);
    let differences =
        runs::differences(case).into_iter().map(|row| format!("{}: {} here, {} there", row[0], row[1], row[2]));
    page.labelled("Differs", Some(differences.collect::<Vec<_>>().join("; ")).filter(|list| !list.is_empty()));
    page.labelled("Fleet", case.fleet.iter().map(|assessment| &assessment.fleet.summary));
    page.labelled("Findings", case.findings().into_iter().filter(|found| is_about_time(found)).map(Finding::to_string));
    page.labelled("Unknown", &statement.open_point);
    page.labelled("Note", runs::notices(case));
    page.finish()
}
