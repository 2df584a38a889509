//! What a sweep reads, what it refuses to read, and the bounds that it keeps, on the local disk.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nfstune::run::{Run, Step};

use crate::prepare::disk_folder;
use crate::support::{nfstune, stderr};

const MIB: usize = 1 << 20;

fn data_file(folder: &Path, name: &str, bytes: usize) -> PathBuf {
    let mut data = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut data);
    fs::write(folder.join(name), data).unwrap();
    folder.join(name)
}

/// The saved run of a brief sweep.
fn sweep(path: &Path, flags: &str) -> Run {
    let out = disk_folder();
    let saved = out.path().join("run.json");
    let mut command = nfstune();
    command.arg("sweep").arg(path).arg("-o").arg(&saved).args(["--step-time", "100ms"]).args(flags.split(' '));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    serde_json::from_slice(&fs::read(saved).unwrap()).unwrap()
}

fn steps(run: &Run) -> impl Iterator<Item = &Step> {
    run.series.iter().flat_map(|series| &series.steps)
}

fn assert_refused(path: &Path, flags: &[&str], cause: &str, next_step: &str) {
    let output = nfstune().arg("sweep").arg(path).args(flags).output().unwrap();
    let message = stderr(&output);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!([path.to_str().unwrap(), cause, next_step].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn a_path_with_nothing_to_read_gets_the_cause_and_the_next_step() {
    let folder = disk_folder();
    let at = |name| folder.path().join(name);
    assert_refused(&at("missing"), &[], "no such file", "check the path");
    assert_refused(folder.path(), &[], "empty", "nfstune prepare");
    assert_refused(&data_file(folder.path(), "tiny", 4096), &[], "too small", "nfstune prepare");
    File::create(at("holes")).unwrap().set_len(1 << 30).unwrap();
    assert_refused(&at("holes"), &[], "sparse", "nfstune prepare");
    nix::unistd::mkfifo(&at("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_refused(&at("pipe"), &[], "not a regular file", "name a file");
    assert_refused(folder.path(), &[], "1 file sparse", "1 file too small");
    assert_refused(Path::new("/proc/cpuinfo"), &[], "O_DIRECT", "on a disk");
}

#[test]
fn a_block_that_cannot_be_read_gets_the_cause_and_the_next_step() {
    let folder = disk_folder();
    let file = data_file(folder.path(), "data", 2 * MIB);
    assert_refused(&file, &["--block", "1000"], "misaligned", "--block 4k");
    assert_refused(&file, &["--block", "4M"], "no file holds a block of 4 MiB", "lower --block");
}

#[test]
fn files_that_are_locked_written_or_linked_to_are_left_alone() {
    let (folder, elsewhere) = (disk_folder(), disk_folder());
    let [free, locked, written] = ["free", "locked", "written"].map(|name| data_file(folder.path(), name, 2 * MIB));
    symlink(data_file(elsewhere.path(), "far", 2 * MIB), folder.path().join("link")).unwrap();
    let lock = File::open(&locked).unwrap();
    lock.lock_shared().unwrap();
    let _writer = File::options().append(true).open(written).unwrap();

    let run = sweep(folder.path(), "--block 4k --depths 1");
    let read: Vec<_> = run.target.files.iter().map(|file| Path::new(&file.path)).collect();
    assert_eq!(read, [free.canonicalize().unwrap()]);
    assert_refused(&locked, &[], "locked", "name another file");
}

#[test]
fn each_step_saves_few_ticks_whole_blocks_and_a_histogram_of_its_own_window() {
    let folder = disk_folder();
    let run = sweep(&data_file(folder.path(), "data", 4 * MIB), "--block 4k --depths 1,64,3");
    assert_eq!(steps(&run).count(), 3);
    for step in steps(&run) {
        let total = step.load.total();
        assert!(total.reads > 0 && step.load.ticks.len() <= 40 && !step.load.latency_histogram_us.is_empty());
        assert_eq!((total.bytes, total.errors), (total.reads * 4096, 0));
        assert_eq!(total.elapsed_us, step.after.monotonic_us - step.before.monotonic_us);
    }
}

#[test]
fn a_step_that_the_greatest_rate_holds_back_is_marked() {
    let folder = disk_folder();
    let run = sweep(&data_file(folder.path(), "data", MIB), "--block 4k --depths 4 --max-rate 80KiB/s");
    assert!(steps(&run).next().unwrap().load.rate_limited);
}

#[test]
fn a_file_that_shrinks_ends_the_sweep_with_its_name() {
    let folder = disk_folder();
    let path = data_file(folder.path(), "data", 4 * MIB);
    let mut command = Command::new(env!("CARGO_BIN_EXE_nfstune"));
    command.arg("sweep").arg(&path).args(["--block", "4k", "--depths", "4", "--step-time", "20s"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while !is_reading(child.id()) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    File::create(&path).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(stderr(&output).contains("data: it has shrunk"), "{}", stderr(&output));
}

/// Whether the sweep's worker has started a reading thread.
fn is_reading(sweep: u32) -> bool {
    let processes = procfs::process::all_processes().unwrap().flatten();
    let mut workers = processes.filter(|process| process.stat().is_ok_and(|stat| stat.ppid == sweep as i32));
    let reads = |task: procfs::process::Task| task.stat().is_ok_and(|stat| stat.comm == "nfstune-read");
    workers.any(|worker| worker.tasks().into_iter().flatten().flatten().any(reads))
}
