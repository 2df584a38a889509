//! The result of `compare`.

use super::{Page, Style};
use crate::compare::{Comparison, Figures, RunSummary, SettingChange, Shift, WorkloadChange};
use crate::text::{count, name_of};
use crate::units;

pub fn render(comparison: &Comparison, style: Style) -> String {
    let mut page = Page::new(style);
    page.heading(&headline(comparison));
    page.paragraph(&what_else_changed(comparison));
    page.labelled("Warning", &comparison.warnings);
    page.gap();
    page.labelled("A", [origin(&comparison.before)]);
    page.labelled("B", [origin(&comparison.after)]);
    match &comparison.settings[..] {
        [] => page.labelled("Settings", ["the same in both"]),
        settings => page.labelled("Settings", settings.iter().map(setting)),
    }
    page.gap();
    let rows = overall(comparison).into_iter().chain(comparison.workloads.iter().flat_map(workload));
    page.table(&["", ">A", ">B", "B against A"], rows.flatten());
    page.gap();
    page.labelled("Now", [&comparison.after.summary]);
    page.finish()
}

fn headline(comparison: &Comparison) -> String {
    let deciding = comparison.deciding();
    let Some(ratio) = deciding.map_or(comparison.throughput_ratio, |load| load.throughput_ratio) else {
        return "The throughput of these runs cannot be compared.".into();
    };
    let by = match ratio {
        2.0.. => format!("{} times as much", units::figure(ratio)),
        1.0.. => format!("{} more", units::percent(ratio - 1.0)),
        _ => format!("{} less", units::percent(1.0 - ratio)),
    };
    let peaks = comparison.after.peak_bytes_per_second.zip(comparison.before.peak_bytes_per_second);
    let got = match deciding.map_or(peaks, |load| load.after.bytes_per_second.zip(load.before.bytes_per_second)) {
        Some((b, a)) => format!("got {} against A's {}, which is {by}", units::rate(b), units::rate(a)),
        None => format!("got {by} metadata throughput"),
    };
    let noise = format!("Chance explains up to {}.", units::percent(comparison.noise.unwrap_or_default()));
    match comparison.throughput {
        Shift::Higher => format!("B is faster: it {got}. {noise}"),
        Shift::Lower => format!("B is slower: it {got}. {noise}"),
        Shift::WithinNoise => format!("No clear change in throughput: B {got}. {noise}"),
        Shift::Unknown => format!("B {got}, but these runs cannot show a change."),
    }
}

/// The pauses and the verdict.
fn what_else_changed(Comparison { before, after, .. }: &Comparison) -> String {
    let paused =
        (before.pauses + after.pauses > 0).then(|| format!("B had {}, and A had {}. ", pauses(after), pauses(before)));
    let verdict = match (name_of(before.limit), name_of(after.limit)) {
        (was, is) if was == is => format!("The verdict is {is} in both."),
        (was, is) => format!("The verdict went from {was} to {is}."),
    };
    paused.unwrap_or_default() + &verdict
}

fn pauses(run: &RunSummary) -> String {
    match run.pauses {
        0 => "no pause".into(),
        pauses => {
            format!("{} of the server ({} in all)", count(pauses, "pause"), units::millis(run.paused_seconds * 1000.0))
        }
    }
}

fn origin(run: &RunSummary) -> String {
    let host = run.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
    let when = run.started_at.as_ref().map(|at| format!(", {at}")).unwrap_or_default();
    format!("{}: {} of {}{host}{when}", run.file, name_of(run.kind), run.path)
}

fn setting(change: &SettingChange) -> String {
    let [before, after] = [&change.before, &change.after].map(|value| value.as_deref().unwrap_or("-"));
    format!("{}: {before} -> {after}", change.setting)
}

/// `None` where neither run has the figure.
fn row(name: &str, [a, b]: [Option<String>; 2], change: String) -> Option<Vec<String>> {
    let cell = |figure: Option<String>| figure.unwrap_or_else(|| "-".into());
    (a.is_some() || b.is_some()).then(|| vec![name.into(), cell(a), cell(b), change])
}

fn overall(comparison: &Comparison) -> Vec<Option<Vec<String>>> {
    let runs = [&comparison.before, &comparison.after];
    let both = |name, figure: fn(&RunSummary) -> Option<String>| row(name, runs.map(figure), String::new());
    let in_a_workload = comparison.deciding().is_some();
    vec![
        both("Limit", |run| Some(name_of(run.limit))),
        both("Ceiling", |run| run.ceiling.map(|ceiling| ceiling.to_string())),
        both("Knee", |run| run.knee.map(units::whole)),
        both("Peak throughput", |run| run.peak_bytes_per_second.map(units::rate)).filter(|_| !in_a_workload),
        both("Time of the command", |run| run.command_seconds.map(|seconds| units::millis(seconds * 1000.0))),
    ]
}

fn workload(change: &WorkloadChange) -> Vec<Option<Vec<String>>> {
    let both = [change.before, change.after];
    let rate = |figures: Figures| {
        let calls = figures.calls_per_second.map(|calls| format!("{} calls/s", units::figure(calls)));
        figures.bytes_per_second.map(units::rate).or(calls)
    };
    let time = |of: fn(Figures) -> Option<f64>| both.map(|figures| of(figures).map(units::millis));
    let latency = match (change.latency_depth, change.depth_unit) {
        (Some(depth), Some(unit)) => format!("  latency with {}", count(depth as usize, unit)),
        (Some(depth), None) => format!("  latency at depth {depth}"),
        (None, _) => "  latency".into(),
    };
    let mut rows = vec![
        row(&change.workload, both.map(rate), shift(change.throughput_ratio, change.throughput)),
        row(&latency, time(|figures| figures.latency_ms), shift(change.latency_ratio, change.latency)),
    ];
    if change.decides {
        rows.push(row("  round trip", time(|figures| figures.rtt_ms), String::new()));
        rows.push(row("  client queue", time(|figures| figures.queue_ms), String::new()));
    }
    if both.iter().any(|figures| figures.commit_ms.is_some()) {
        rows.push(row("  COMMIT", time(|figures| figures.commit_ms), String::new()));
    }
    rows
}

fn shift(ratio: Option<f64>, shift: Shift) -> String {
    let judgement = match shift {
        Shift::Higher => ", higher",
        Shift::Lower => ", lower",
        Shift::WithinNoise => ", within noise",
        Shift::Unknown => "",
    };
    ratio.map(|ratio| format!("{} x{judgement}", units::figure(ratio))).unwrap_or_default()
}
