//! What a sweep's result and a job's share: the fix and the grounds of the verdict, cut to fit a screen.

use std::path::Path;

use super::{Page, Style};
use crate::advice::{Advice, Assessment, Finding, Severity};
use crate::diagnosis::{Diagnosis, Limit};
use crate::report::words::{early_ending, is_about_time, recipe};
use crate::text::{count, name_of, sentence, some_of};
use crate::units::rate;

pub const MOST_LINES: usize = 35;
/// Entries that each section may show, at most.
const FULL_DETAIL: usize = 6;

/// Draws with less and less detail, from 6 down to 0, until the page fits [`MOST_LINES`].
pub fn fitted(style: Style, draw: impl Fn(&mut Page, usize)) -> String {
    let mut page = Page::new(style);
    for detail in (0..=FULL_DETAIL).rev() {
        page = Page::new(style);
        draw(&mut page, detail);
        if page.height() <= MOST_LINES {
            break;
        }
    }
    page.finish()
}

/// `/data (NFSv3, 1 TCP connection), 64 KiB random. Verdict: rpc_slots, high confidence.`
pub fn subject(Assessment { run, analysis, .. }: &Assessment, place: &str, load: Option<String>) -> String {
    let mount: Vec<String> = match analysis.mount.as_ref().map(|mount| &mount.stats) {
        Some(stats) => {
            let transport = stats.transport.as_ref().map(|name| name.to_uppercase() + " ").unwrap_or_default();
            let connections =
                stats.connections().map(|number| count(number as usize, &format!("{transport}connection")));
            stats.version.iter().map(|version| format!("NFSv{version}")).chain(connections).collect()
        }
        None => Some(run.target.fs_type.clone()).into_iter().filter(|name| !name.is_empty()).collect(),
    };
    let mount = if mount.is_empty() { String::new() } else { format!(" ({})", mount.join(", ")) };
    let load = load.map(|load| format!(", {load}")).unwrap_or_default();
    let ending = early_ending(run.outcome).map(|how| format!(" {how}.")).unwrap_or_default();
    format!("{place}{mount}{load}. {}{ending}", by_name(&analysis.diagnosis))
}

fn by_name(diagnosis: &Diagnosis) -> String {
    let (limit, confidence) = (name_of(diagnosis.limit), name_of(diagnosis.confidence));
    match &diagnosis.also.iter().map(name_of).collect::<Vec<_>>()[..] {
        _ if diagnosis.limit == Limit::Inconclusive => format!("Verdict: {limit}."),
        [] => format!("Verdict: {limit}, {confidence} confidence."),
        also => format!("Verdict: {limit}, {confidence} confidence. Also possible: {}.", some_of(also, also.len())),
    }
}

/// What to change and what to type next, which follow the answer. The changes are never cut.
pub fn add_steps(page: &mut Page, assessment: &Assessment, saved_as: Option<&Path>, detail: usize) {
    add_gap(page, detail);
    add_fix(page, &assessment.advice, detail);
    super::next::add(page, assessment, saved_as);
    add_gap(page, detail);
}

pub fn add_gap(page: &mut Page, detail: usize) {
    if detail > 0 {
        page.gap();
    }
}

/// At most `detail` entries for each section, and always one.
pub fn add_grounds(page: &mut Page, assessment: &Assessment, detail: usize) {
    let Assessment { analysis, findings, .. } = assessment;
    let (diagnosis, most) = (&analysis.diagnosis, detail.max(1));
    page.labelled("Evidence", diagnosis.evidence.iter().take(most + 1));
    if !diagnosis.ruled_out.is_empty() {
        page.labelled("Ruled out", [sentence(&diagnosis.ruled_out.join("; "))]);
    }
    page.labelled("Unknown", diagnosis.doubts().take(most));
    page.labelled("Findings", finding_lines(findings, detail));
}

/// The gravest in full, and the rest by their ids.
fn finding_lines(findings: &[Finding], detail: usize) -> Vec<String> {
    let mut findings: Vec<&Finding> = findings.iter().collect();
    findings.sort_by_key(|finding| (finding.severity != Severity::Error, !is_about_time(finding)));
    let matters = |finding: &Finding| finding.severity > Severity::Info || is_about_time(finding) || detail > 2;
    let (shown, rest) = findings.split_at(findings.iter().take(detail).take_while(|finding| matters(finding)).count());
    let ids: Vec<&str> = rest.iter().map(|finding| finding.id.as_str()).collect();
    let more = if shown.is_empty() { "" } else { " more" };
    let rest = (!ids.is_empty()).then(|| format!("--json shows {}{more}: {}.", ids.len(), ids.join(", ")));
    shown.iter().map(ToString::to_string).chain(rest).collect()
}

pub fn add_fix(page: &mut Page, advice: &Advice, detail: usize) {
    let mut lines = Vec::new();
    for change in &advice.changes {
        lines.push(if detail > 1 { format!("{change} {}", sentence(&change.reason)) } else { change.to_string() });
    }
    lines.extend(
        advice.expected_bytes_per_second.map(|expected| format!("Expect {}, as a trial measured.", rate(expected))),
    );
    let mut timings: Vec<&str> = advice.changes.iter().map(|change| change.takes_effect.as_str()).collect();
    timings.sort_unstable();
    timings.dedup();
    for timing in &timings {
        let changes = advice.changes.iter().filter(|change| change.takes_effect == *timing);
        let settings: Vec<&str> = changes.map(|change| change.setting.name()).collect();
        let which = match timings.len() {
            1 => "It".into(),
            _ => format!("The change of {}", some_of(&settings, settings.len())),
        };
        lines.push(format!("{which} takes effect {timing}."));
    }
    page.labelled("Change", lines);
    if let Some(options) = &advice.mount_options {
        page.command("Options", options);
    }
    page.labelled("Recipe", recipe(advice));
    let label = if advice.changes.is_empty() { "Advice" } else { "Note" };
    page.labelled(label, advice.notes.iter().take(detail.max(advice.changes.is_empty().into())));
}
