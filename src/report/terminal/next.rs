//! What to do after a sweep or a watched job. Each command carries the flags that shaped the result.

use std::path::{Path, PathBuf};

use super::Page;
use crate::advice::{Assessment, Basis, Change};
use crate::diagnosis::{Analysis, Cause, Doubt, Limit};
use crate::host::{Mount, Tunable};
use crate::run::{Kind, Operation, Run, Target, flag_values};
use crate::text::shell_word;
use crate::units::{KIB, MIB};

const REPORT: &str = "nfstune report";
/// What a sweep did, and how hard: the next one must be of the same load, and no heavier.
const LOAD_FLAGS: [&str; 7] =
    ["--scratch-size", "--block", "--pattern", "--options", "--max-depth", "--max-bytes", "--max-rate"];

pub fn add(page: &mut Page, assessment: &Assessment, saved_as: Option<&Path>) {
    print(page, assessment, commands(assessment, saved_as));
}

/// For the run that decides a case. The ticket is made of all of `runs`, which is empty where they may not be named.
pub fn add_for_case(page: &mut Page, assessment: &Assessment, saved_as: Option<&Path>, runs: &[PathBuf]) {
    let mut commands = commands(assessment, saved_as);
    commands.retain(|command| !command.starts_with(REPORT));
    commands.extend(ticket_command(runs));
    print(page, assessment, commands);
}

fn ticket_command(runs: &[PathBuf]) -> Option<String> {
    let runs: Vec<String> = runs.iter().map(|run| shell_word(&run.to_string_lossy())).collect();
    (!runs.is_empty()).then(|| format!("{REPORT} {} -o ticket.html", runs.join(" ")))
}

fn print(page: &mut Page, assessment: &Assessment, commands: Vec<String>) {
    let next_step = &assessment.analysis.diagnosis.next_step;
    page.labelled("Next", next_step);
    for (index, command) in commands.iter().enumerate() {
        let label = if index == 0 && next_step.is_none() { "Next" } else { "" };
        page.command(label, &format!("{command}{}", assessment.advice.flags));
    }
}

fn commands(Assessment { run, analysis, advice, .. }: &Assessment, saved_as: Option<&Path>) -> Vec<String> {
    let (diagnosis, is_watch) = (&analysis.diagnosis, run.kind == Kind::Watch);
    // A baseline counts only with requests of the job's size. Read-ahead needs the default series, which has a stream.
    let block = analysis
        .replay()
        .filter(|_| diagnosis.limit != Limit::ReadAhead)
        .map(|like| format!(" --block {}k", like.workload.block_bytes / KIB))
        .unwrap_or_default();
    let path = if is_watch && diagnosis.operation == Operation::Write {
        like_the_save(run, analysis)
    } else if is_watch {
        watched_mount(run) + &block
    } else {
        shell_word(&run.target.path) + &load_flags(run)
    };
    let is_guess = |change: &Change| change.setting == Tunable::ReadAhead && change.basis == Basis::Predicted;
    // The next step is then to look at that connection. A sweep would only hang on it, or measure it again.
    let is_a_connection = matches!(diagnosis.cause, Some(Cause::SlowConnection | Cause::StuckConnection));
    let trial_would_tell = match diagnosis.limit {
        _ if is_a_connection || diagnosis.cause == Some(Cause::StableStorage) => false,
        Limit::ClientCpu => diagnosis.cause == Some(Cause::ConnectionWorker),
        Limit::RpcSlots | Limit::SessionSlots | Limit::BeyondClient if !is_watch => true,
        _ if diagnosis.cause == Some(Cause::Overfetch) => false,
        Limit::BeyondClient => diagnosis.unknown.contains(&Doubt::WhichSideIsFull),
        limit => limit == Limit::ReadAhead || advice.changes.iter().any(is_guess),
    };
    let can_try =
        run.target.private_mount || analysis.mount.as_ref().is_none_or(|mount| mount.trial_obstacle().is_none());
    let is_conclusive = !matches!(diagnosis.limit, Limit::Inconclusive | Limit::Device);
    let mut commands = Vec::new();
    if run.trials.is_none() && trial_would_tell && can_try {
        commands.push(format!("sudo nfstune sweep {path} --trial -o trial.json"));
    } else if !is_watch && diagnosis.cause == Some(Cause::ForeignTraffic) && can_try {
        let live = analysis.mount.as_ref().filter(|_| !run.target.private_mount);
        let private = live.map(|mount| like_the_mount(run, mount));
        commands
            .extend(private.map(|export| format!("sudo nfstune sweep {export}{} -o private.json", load_flags(run))));
    } else if is_watch && diagnosis.needs_a_sweep() {
        commands.push(format!("nfstune sweep {path} -o sweep.json"));
    }
    match saved_as.map(|file| shell_word(&file.to_string_lossy())) {
        Some(file) if !advice.changes.is_empty() => commands.push(format!("nfstune patch {file}")),
        Some(file) if is_conclusive || is_watch => commands.push(format!("{REPORT} {file} -o report.html")),
        None if is_conclusive && !is_watch && commands.is_empty() => {
            let (sudo, trial) = if run.trials.is_some() { ("sudo ", " --trial") } else { ("", "") };
            commands.push(format!("{sudo}nfstune sweep {path}{trial} -o run.json"));
        }
        _ => {}
    }
    commands
}

/// The folder that the watch was given is the likeliest to be writable.
fn like_the_save(run: &Run, analysis: &Analysis) -> String {
    let Target { path, mount_point, .. } = &run.target;
    let folder = if path != mount_point && Path::new(path).starts_with(mount_point) {
        shell_word(path)
    } else {
        watched_mount(run)
    };
    let wsize = analysis.mount.as_ref().and_then(|mount| mount.stats.largest_request(Operation::Write)).unwrap_or(MIB);
    let smaller = analysis.diagnosis.request_bytes.filter(|bytes| *bytes < 0.75 * wsize as f64);
    let block = smaller.map(|bytes| format!(" --block {}k", 4.0 * (bytes / 4096.0).round().max(1.0)));
    format!("{folder} --write{}", block.unwrap_or_default())
}

/// The swept folder on the server, with the options that shape the load.
fn like_the_mount(run: &Run, Mount { stats, .. }: &Mount) -> String {
    let is_a_file = run.target.files.iter().any(|file| file.path == run.target.path);
    let folder = Path::new(&run.target.path).ancestors().nth(is_a_file.into()).unwrap_or(Path::new(""));
    let below = folder.strip_prefix(&stats.mount_point).into_iter().flatten();
    let export = below.fold(PathBuf::from(&stats.export), |export, name| export.join(name));
    let shaping = [Tunable::Vers, Tunable::Proto, Tunable::Nconnect, Tunable::Rsize, Tunable::Wsize];
    let option = |name: &str| Some(format!("{name}={}", stats.options.value(name).filter(|value| *value != "0")?));
    let options: Vec<String> = shaping.map(Tunable::name).into_iter().chain(["port"]).filter_map(option).collect();
    format!("{} --options {}", shell_word(&export.to_string_lossy()), shell_word(&options.join(",")))
}

fn load_flags(run: &Run) -> String {
    let write = if run.target.scratch.is_some() { " --write" } else { "" };
    let typed = |flag| flag_values(&run.command_line, flag).map(move |value| format!(" {flag} {}", shell_word(value)));
    [write.into()].into_iter().chain(LOAD_FLAGS.into_iter().filter(|_| !run.redacted).flat_map(typed)).collect()
}

/// An older node_exporter names only the export.
fn watched_mount(run: &Run) -> String {
    if run.target.mount_point.starts_with('/') { shell_word(&run.target.mount_point) } else { "MOUNT".into() }
}
