//! The result of `check`: the answer in one line, each fault with its fix, then the mounts.

use std::path::Path;

use super::page::{Page, Style};
use super::preview;
use crate::advice::{Finding, Severity};
use crate::check::{Acceptance, CheckedMount, Plans, Status};
use crate::text::{count, name_of, sentence};
use crate::units::rate;

/// A longer table keeps only the mounts that did not pass.
const MOST_ROWS: usize = 20;

pub fn render(acceptance: &Acceptance, style: Style) -> String {
    let Acceptance { status, reason, checks, mounts, findings, .. } = acceptance;
    // A script takes the first line for the reason, so that is never wrapped.
    let mut first = Page::new(Style { columns: usize::MAX / 2, ..style });
    first.heading(&format!("{}: {reason}", sentence(&name_of(status)).trim_end_matches('.')));
    let mut page = Page::new(style);
    for check in checks.iter().filter(|check| check.status != Status::Passed) {
        let label = if check.status == Status::Failed { "FAILED" } else { "Unknown" };
        page.labelled(label, [format!("{} [{}]", check.message, check.id)]);
    }
    page.gap();
    table(&mut page, mounts);
    page.gap();
    page.labelled("Note", checks.iter().filter(|check| check.was_left_out).take(MOST_ROWS).map(|check| &check.message));
    page.labelled("Warning", warnings(findings));
    let runs: Vec<_> = mounts.iter().filter_map(|mount| mount.run.as_deref()).collect();
    let folder = runs.first().and_then(|run| Path::new(run).parent());
    let saved = folder.map(|folder| format!("{} in {}", count(runs.len(), "run"), folder.display()));
    let aside = runs.iter().filter(|run| !run.ends_with(".json"));
    let aside =
        aside.map(|run| format!("{run} does not replace the earlier sweep, which `fleet` and --baseline still use."));
    page.labelled("Saved", saved.into_iter().chain(aside.take(MOST_ROWS)));
    format!("{}\n{}\n", first.finish(), page.finish().trim_end())
}

pub fn plans(all: &Plans, style: Style) -> String {
    let mut page = Page::new(style);
    page.heading(&format!("Dry run: {} would be read.", count(all.plans.len(), "mount")));
    page.labelled("Note", &all.notes);
    all.plans.iter().fold(page.finish(), |text, plan| text + "\n" + &preview::render(plan, style))
}

fn table(page: &mut Page, mounts: &[CheckedMount]) {
    let shown: Vec<_> =
        mounts.iter().filter(|mount| mounts.len() <= MOST_ROWS || mount.status != Status::Passed).collect();
    type RateOf = fn(&CheckedMount) -> Option<f64>;
    let rates: [(&str, RateOf); 2] =
        [(">Reads", |mount| mount.bytes_per_second), (">Good node", |mount| mount.baseline_bytes_per_second)];
    let rates: Vec<_> = rates.into_iter().filter(|(_, of)| shown.iter().any(|mount| of(mount).is_some())).collect();
    let headings: Vec<_> =
        ["Mount", "Export", "Result"].into_iter().chain(rates.iter().map(|(name, _)| *name)).collect();
    let row = |mount: &&CheckedMount| {
        let words = [mount.mount_point.clone(), mount.export.clone().unwrap_or("-".into()), name_of(mount.status)];
        words.into_iter().chain(rates.iter().map(|(_, of)| of(mount).map_or("-".into(), rate))).collect()
    };
    if !shown.is_empty() {
        page.table(&headings, shown.iter().map(row));
    }
    if shown.len() < mounts.len() {
        page.paragraph(&format!("{} passed; --json lists them.", count(mounts.len() - shown.len(), "mount")));
    }
}

/// Each warning once, with the mounts that have it.
fn warnings(findings: &[Finding]) -> Vec<String> {
    let mut warnings: Vec<_> = findings.iter().filter(|found| found.severity >= Severity::Warning).collect();
    warnings.sort_by_key(|found| &found.id);
    let text = |alike: &[&Finding]| {
        let first = alike[0];
        let place = first.mount_point.as_ref().filter(|place| !first.message.starts_with(*place));
        let more =
            if alike.len() > 1 { format!(" Also on {}.", count(alike.len() - 1, "more mount")) } else { String::new() };
        format!("{}{}{more}", place.map(|place| format!("{place}: ")).unwrap_or_default(), first.text())
    };
    fn words(found: &Finding) -> &str {
        found.message.trim_start_matches(found.mount_point.as_deref().unwrap_or_default())
    }
    warnings.chunk_by(|a, b| a.id == b.id && words(a) == words(b)).map(text).collect()
}
