//! An fio job that puts the same load on the mount.

mod files;

use self::files::{in_a_list, is_plain};
use crate::advice::Assessment;
use crate::diagnosis::{Replay, ReplayStep};
use crate::report::document::Document;
use crate::run::{DataFile, Operation, Pattern, Run, Workload};
use crate::text::count;
use crate::units::{self, MIB};

const TIMED: &str = "time_based\nramp_time=2\nruntime=10";
/// fio's own hint would widen the read-ahead.
const CACHED: &str = "rw=read\ninvalidate=1\nfadvise_hint=0";
/// Each new loop drops the files from the page cache.
const IN_LOOPS: &str = "file_service_type=sequential\nloops=1000000\nramp_time=2\nruntime=10";
/// fio leaves a file mapped when it closes it, so a second pass would come from the page cache.
const ONE_PASS: &str = "file_service_type=sequential\nruntime=10";
/// What a sequential sweep takes of one file before it goes on to the next.
const STRETCH_BYTES: u64 = 16 * MIB;
/// Threads that share files each take a whole percentage of them.
const MOST_SHARING_THREADS: u32 = 100;
/// Read-ahead never reaches its full size in a shorter piece of a file.
const LEAST_PIECE_BYTES: u64 = 8 * MIB;
/// As many as a write sweep spreads its direct writes over.
const WRITTEN_FILES: u64 = 8;

/// Where the data is: in the run's own files, or in what the reader names.
struct Place<'a> {
    files: Vec<&'a DataFile>,
    folder: Option<&'a str>,
    scratch_bytes: Option<u64>,
}

pub fn write(document: &mut Document, assessment: &Assessment) {
    let analysis = &assessment.analysis;
    let claim = match analysis.job {
        Some(_) => "This job imitates the watched job's steady load.",
        None => "This job repeats the main steps. A comment above each gives the rate that was measured.",
    };
    if let Some(load) = analysis.replay() {
        write_job(document, &assessment.run, &load, claim, "reproduce.fio");
    }
    if let Some(saves) = analysis.replay_of_saves() {
        write_job(document, &assessment.run, &saves, "This job repeats the saves.", "save.fio");
    }
}

fn write_job(document: &mut Document, run: &Run, load: &Replay, claim: &str, file: &str) {
    let has_names = !run.redacted && !run.target.private_mount;
    let scratch = run.target.scratch.as_ref();
    let place = Place {
        files: files::usable(&run.target.files, load.workload).into_iter().filter(|_| has_names).collect(),
        folder: scratch.map(|scratch| scratch.path.as_str()).filter(|path| has_names && is_plain(path)),
        scratch_bytes: scratch.map(|scratch| scratch.bytes),
    };
    let most_depth = most_depth(load.workload, &place);
    let is_cut = load.steps.iter().any(|step| step.is_landmark && step.depth > most_depth);
    let mut steps: Vec<&ReplayStep> = load.steps.iter().filter(|step| step.depth <= most_depth).collect();
    let Some(deepest) = steps.last().map(|step| step.depth) else { return };
    steps.retain(|step| step.is_landmark || step.depth == deepest);
    let is_write = load.workload.operation == Operation::Write;
    let effect = if is_write { "It writes files named nfstune-fio.*, and removes them." } else { "It only reads." };
    let (to_name, variable) = match load.workload.pattern {
        _ if is_write && place.folder.is_none() => (", name a folder on the mount", "DIR=/path/to/folder "),
        _ if is_write || !place.files.is_empty() => ("", ""),
        Pattern::SmallFiles => (", name the folder of small files", "DIR=/path/to/folder "),
        _ => (", name a large file on the mount", "FILE=/path/to/file "),
    };
    document.paragraph(format!("{claim} {effect} Save it as {file}{to_name}, and run:"));
    document.code("sh", format!("{variable}fio{} {file}", if is_write { "" } else { " --readonly" }));
    let sections: String = steps.iter().map(|step| section(load.workload, step, &place)).collect();
    document.code("ini", format!("[global]\n{}\ngroup_reporting\n{sections}", global(load.workload, &place)));
    if is_cut {
        document.paragraph(format!(
            "The steps with over {} are left out, since fio cannot give each thread its own part of these files.",
            count(most_depth as usize, "thread")
        ));
    }
}

/// fio's mmap engine ignores a job's offset (3.33 maps each file from its start), so each thread needs a file.
fn most_depth(workload: Workload, place: &Place) -> u32 {
    match (workload.pattern, workload.operation) {
        (Pattern::Mmap, _) => place.files.len().max(1) as u32,
        (Pattern::Buffered, Operation::Read) => MOST_SHARING_THREADS,
        _ => u32::MAX,
    }
}

fn global(Workload { operation, pattern, block_bytes }: Workload, place: &Place) -> String {
    let is_write = operation == Operation::Write;
    let in_stretches = format!("file_service_type=roundrobin:{}", STRETCH_BYTES.div_ceil(block_bytes.max(1)));
    let access = match (pattern, is_write) {
        (Pattern::Sequential, false) => format!("ioengine=libaio\ndirect=1\nrw=read\n{in_stretches}\n{TIMED}"),
        (Pattern::Sequential, true) => format!("ioengine=libaio\ndirect=1\nrw=write\n{in_stretches}\n{TIMED}"),
        (Pattern::Random, false) => format!("ioengine=libaio\ndirect=1\nrw=randread\nnorandommap\n{TIMED}"),
        (Pattern::Random, true) => format!("ioengine=libaio\ndirect=1\nrw=randwrite\nnorandommap\n{TIMED}"),
        (_, true) => "ioengine=psync\nrw=write\nend_fsync=1".into(),
        (Pattern::Buffered, _) => format!("ioengine=psync\n{CACHED}\n{IN_LOOPS}"),
        (Pattern::Mmap, _) => format!("ioengine=mmap\n{CACHED}\n{ONE_PASS}"),
        (Pattern::SmallFiles, _) => {
            return format!("allow_file_create=0\nioengine=psync\n{CACHED}\nopenfiles=1\n{TIMED}");
        }
    };
    let data = match is_write {
        true => format!(
            "directory={}\nfilename_format=nfstune-fio.$jobname.$jobnum.$filenum\ncreate_on_open=1\nfallocate=none\nunlink=1",
            place.folder.map_or("${DIR}".into(), files::escaped)
        ),
        false => "allow_file_create=0".into(),
    };
    format!("{data}\n{access}\nbs={block_bytes}")
}

fn section(workload: Workload, step: &ReplayStep, place: &Place) -> String {
    let ReplayStep { depth, file_bytes, .. } = *step;
    let name = if workload.pattern.is_direct() {
        format!("depth-{depth}")
    } else {
        format!("{}s-{depth}", workload.pattern.load_unit())
    };
    let all_files = || if place.files.is_empty() { "${FILE}".into() } else { in_a_list(place.files.iter().copied()) };
    let bodies = match (workload.pattern, workload.operation == Operation::Write) {
        (Pattern::Sequential | Pattern::Random, false) => vec![format!("filename={}\niodepth={depth}", all_files())],
        (Pattern::Sequential | Pattern::Random, true) => {
            let file_bytes = place.scratch_bytes.unwrap_or(file_bytes);
            let files = (file_bytes / (16 * MIB).max(4 * workload.block_bytes)).clamp(1, WRITTEN_FILES);
            let bytes_each = (file_bytes / files / workload.block_bytes.max(1)).max(1) * workload.block_bytes;
            vec![format!("nrfiles={files}\nfilesize={bytes_each}\niodepth={depth}")]
        }
        (_, true) => vec![format!("size={}\nnumjobs={depth}", file_bytes.max(workload.block_bytes))],
        (Pattern::SmallFiles, _) => small_files(step, workload.block_bytes, place),
        _ if depth == 1 => vec![format!("filename={}", all_files())],
        (pattern, _) if pattern == Pattern::Mmap || has_a_file_for_each(&place.files, depth) => {
            files::shared_out(&place.files, depth).map(|own| format!("filename={}", in_a_list(own))).collect()
        }
        _ => {
            let share = 100 / depth.max(1);
            vec![format!("filename={}\nsize={share}%\noffset_increment={share}%\nnumjobs={depth}", all_files())]
        }
    };
    // Sections that follow without `stonewall` run beside the first, and are reported with it.
    let job = |(index, body): (usize, &String)| match index {
        0 => format!("[{name}]\nstonewall\n{body}\n"),
        _ => format!("[{name}-{}]\n{body}\n", index + 1),
    };
    let jobs: String = bodies.iter().enumerate().map(job).collect();
    format!("\n; nfstune measured {}\n{jobs}", units::rate(step.bytes_per_second))
}

/// Threads must not read the same bytes, or all but one would be served from the page cache.
fn has_a_file_for_each(files: &[&DataFile], threads: u32) -> bool {
    let are_short = files.iter().any(|file| file.bytes / u64::from(threads.max(1)) < LEAST_PIECE_BYTES);
    files.len() >= threads as usize && are_short
}

/// fio reads whole blocks only, so the block must go into the file.
fn small_files(step: &ReplayStep, most_block_bytes: u64, place: &Place) -> Vec<String> {
    let block = |file_bytes: u64| (file_bytes / file_bytes.div_ceil(most_block_bytes.max(1)).max(1)).max(1);
    let chosen = files::of_about(&place.files, step.file_bytes, step.depth);
    if chosen.len() < step.depth as usize {
        let (block, threads) = (block(step.file_bytes), step.depth);
        return vec![format!("opendir=${{DIR}}\nfile_service_type=random:1000000\nbs={block}\nnumjobs={threads}")];
    }
    let body = |own: Vec<&DataFile>| {
        let smallest = own.iter().map(|file| file.bytes).min().unwrap_or(1);
        format!("filename={}\nfile_service_type=sequential\nbs={}", in_a_list(own), block(smallest))
    };
    files::shared_out(&chosen, step.depth).map(body).collect()
}
