//! `sweep --write`: what it writes to the local disk, that nothing is left, and the verdicts on runs from the lab.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::fleet::{fleet, folder_of};
use crate::prepare::disk_folder;
use crate::support::{children, fixture, json_of, nfstune, stderr, stdout, wait_until};

const MIB: u64 = 1 << 20;
const BRIEFLY: [&str; 6] = ["--scratch-size", "8M", "--depths", "1,4", "--step-time", "50ms"];

fn sweep(folder: &Path) -> assert_cmd::Command {
    let mut command = nfstune();
    command.arg("sweep").arg(folder).arg("--write");
    command
}

fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// The scratch files of a running sweep, which only its worker's descriptors lead to.
fn scratch_files(sweep: &Child, folder: &Path) -> Vec<PathBuf> {
    let descriptors = children(sweep.id()).into_iter().flat_map(|worker| fs::read_dir(format!("/proc/{worker}/fd")));
    let links = descriptors.flatten().flatten().map(|entry| entry.path());
    links.filter(|link| fs::read_link(link).is_ok_and(|file| file.starts_with(folder))).collect()
}

/// Returns once the first 8 MiB of a file hold data.
fn writing_to(folder: &Path, pattern: &str) -> (Child, Vec<u8>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nfstune"));
    command.arg("sweep").arg(folder).args(["--write", "--scratch-size", "9M", "--pattern", pattern]);
    command.args(["--depths", "1", "--step-time", "100s"]).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, mut data) = (command.spawn().unwrap(), vec![0; 8 * MIB as usize]);
    wait_until(|| {
        assert!(child.try_wait().unwrap().is_none());
        let is_full = |file: &PathBuf| {
            File::open(file).and_then(|mut file| file.read_exact(&mut data)).is_ok()
                && data.chunks(4096).all(|page| page[4000..] != [0; 96])
        };
        scratch_files(&child, folder).iter().any(is_full)
    });
    (child, data)
}

#[test]
fn by_default_it_writes_directly_and_saves_and_touches_no_other_file() {
    let folder = disk_folder();
    fs::write(folder.path().join("precious"), "as it was").unwrap();
    let result = json_of(sweep(folder.path()).args(BRIEFLY).arg("--json"));
    assert_eq!(result["diagnosis"]["operation"], "write");
    for (series, pattern) in result["series"].as_array().unwrap().iter().zip(["sequential", "buffered"]) {
        assert_eq!((series["pattern"].as_str(), series["block_bytes"].as_u64()), (Some(pattern), Some(MIB)));
        let steps = series["steps"].as_array().unwrap();
        assert!(steps.len() == 2 && steps.iter().all(|step| step["bytes_per_second"].as_f64() > Some(0.0)), "{series}");
    }
    assert_eq!(names(folder.path()), ["precious"]);
    assert_eq!(fs::read_to_string(folder.path().join("precious")).unwrap(), "as it was");
}

#[test]
fn the_data_never_repeats_keeps_to_its_space_and_goes_with_any_signal() {
    let endings = [("sequential", Signal::SIGINT, Some(130)), ("buffered", Signal::SIGTERM, Some(143))];
    for (pattern, signal, code) in endings.into_iter().chain([("sequential", Signal::SIGKILL, None)]) {
        let folder = disk_folder();
        let (mut child, data) = writing_to(folder.path(), pattern);
        let (files, workers) = (scratch_files(&child, folder.path()), children(child.id()));
        let bytes: u64 = files.iter().map(|file| fs::metadata(file).unwrap().len()).sum();
        let listed = names(folder.path());
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);

        assert!(
            data.starts_with(b"nfstune scratch file") && bytes <= 9 * MIB && listed.is_empty(),
            "{bytes} {listed:?}"
        );
        assert_eq!(data.chunks(4096).collect::<HashSet<_>>().len(), 2048);
        wait_until(|| !procfs::process::Process::new(workers[0].as_raw()).is_ok_and(|worker| worker.is_alive()));
    }
}

#[test]
fn a_suspension_is_no_part_of_a_save_s_time() {
    let (folder, pause) = (disk_folder(), Duration::from_secs(3));
    let mut command = Command::new(env!("CARGO_BIN_EXE_nfstune"));
    command.arg("sweep").arg(folder.path()).args(["--write", "--scratch-size", "9M", "--pattern", "buffered"]);
    command.args(["--depths", "1", "--step-time", "1s", "--json"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let child = command.spawn().unwrap();
    let has_data = |file: &PathBuf| fs::metadata(file).is_ok_and(|status| status.len() >= MIB);
    wait_until(|| scratch_files(&child, folder.path()).iter().any(has_data));
    let sweep = Pid::from_raw(child.id() as i32);
    kill(sweep, Signal::SIGSTOP).unwrap();
    std::thread::sleep(pause);
    kill(sweep, Signal::SIGCONT).unwrap();
    let result: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    let step = &result["series"][0]["steps"][0];
    let in_saves = step["iops"].as_f64().unwrap() * step["latency_ms"].as_f64().unwrap() / 1000.0;
    assert!(in_saves > 0.5, "{step}");
}

#[test]
fn a_dry_run_says_what_would_be_written_and_changes_nothing() {
    let folder = disk_folder();
    let changed_at = || fs::metadata(&folder).unwrap().modified().unwrap();
    File::open(&folder).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let output = sweep(folder.path()).args(["--dry-run", "--scratch-size", "64M"]).output().unwrap();
    let plan = stdout(&output);
    assert!(
        ["Nothing was written", "64 MiB", "1 MiB sequential writes", "fsync"].iter().all(|part| plan.contains(part)),
        "{plan}"
    );
    assert_eq!(changed_at(), std::time::UNIX_EPOCH);
}

#[test]
fn a_refusal_names_its_cause_and_leaves_nothing() {
    let folder = disk_folder();
    fs::write(folder.path().join("file"), "as it was").unwrap();
    let cases = [
        ("file", "--write", "name a folder"),
        ("missing", "--write", "no such file or folder"),
        (".", "--write --scratch-size 900T", "lower --scratch-size"),
        (".", "--write --scratch-size 2M --block 4M", "raise --scratch-size"),
        (".", "--write --pattern mmap", "sequential, random and buffered"),
        (".", "--scratch-size 1G", "--write"),
    ];
    for (path, flags, words) in cases {
        let output = nfstune().current_dir(&folder).args(["sweep", path]).args(flags.split(' ')).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains(words), "{flags}: {}", stderr(&output));
        assert_eq!(names(folder.path()), ["file"]);
    }
}

#[test]
fn the_bound_on_bytes_ends_both_kinds_of_series() {
    for pattern in ["sequential", "buffered"] {
        let folder = disk_folder();
        let flags =
            ["--scratch-size", "8M", "--max-bytes", "3M", "--step-time", "100s", "--json", "--pattern", pattern];
        assert_eq!(json_of(sweep(folder.path()).args(flags))["series"][0]["end"], "max_bytes");
    }
}

#[test]
fn what_a_crashed_node_left_is_named_and_neither_read_nor_removed() {
    let folder = disk_folder();
    let (left, other) = (".nfs000000000000004200000001", ".nfs000000000000004300000002");
    // Since the crash, the writer's number has passed to another program: this one.
    let writer = format!("{} {}", std::process::id(), nix::unistd::gethostname().unwrap().display());
    let label = format!("{:\n<128}", format!("nfstune scratch file, of no use after its sweep: {writer}"));
    fs::write(folder.path().join(left), label + &"x".repeat(2 * MIB as usize)).unwrap();
    fs::write(folder.path().join(other), "y".repeat(2 * MIB as usize)).unwrap();

    let findings = json_of(sweep(folder.path()).args(BRIEFLY).arg("--json"))["findings"].to_string();
    assert!(
        findings.contains("scratch-left-behind") && findings.contains(left) && !findings.contains(other),
        "{findings}"
    );
    assert_eq!(names(folder.path()).len(), 2);
    let read = nfstune().arg("sweep").arg(folder.path()).output().unwrap();
    assert!(read.status.code() == Some(2) && stderr(&read).contains("2 files deleted"), "{}", stderr(&read));
}

fn saved(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(&format!("writes/{name}.json"))).unwrap()).unwrap()
}

fn report(run: &Value, flags: &[&str]) -> assert_cmd::Command {
    let mut command = nfstune();
    command.args(["report", "-"]).args(flags).write_stdin(run.to_string());
    command
}

#[test]
fn a_saved_write_sweep_opens_whole_and_redacts() {
    let run = saved("writeback-limit");
    assert!(json_of(&mut report(&run, &["--format", "run"])) == run);
    let redacted = json_of(&mut report(&run, &["--format", "run", "--redact"]));
    assert!(!redacted.to_string().contains("/mnt/data"));
    assert_eq!(json_of(&mut report(&redacted, &["--json"]))["diagnosis"]["limit"], "writeback");
}

/// vm.dirty_bytes was 4 MiB. Without that limit, the same save was seven times as fast.
#[test]
fn a_watched_save_is_sent_to_a_write_sweep_which_then_shows_the_writeback_limit() {
    let mut watch = saved("watched-save");
    let screen = stdout(&report(&watch, &[]).output().unwrap());
    assert!(
        screen.contains("nfstune sweep /mnt/data --write -o") && screen.contains("Whether the writeback limit"),
        "{screen}"
    );
    watch["watch"]["baseline"] = json!({ "same_command": false, "run": saved("save") });
    assert_eq!(json_of(&mut report(&watch, &["--json"]))["diagnosis"]["limit"], "writeback");

    let runs = ["writeback-limit", "save"].map(|name| fixture(&format!("writes/{name}.json")));
    let compared = stdout(&nfstune().arg("compare").args(runs).output().unwrap());
    assert!(compared.contains("B is faster") && compared.contains("writeback_limit: 4194304"), "{compared}");
    assert!(compared.contains("latency with 1 stream") && compared.contains("COMMIT"), "{compared}");
}

/// There are 12 slots. Each write is four WRITEs of 100 ms, and then a COMMIT of 100 ms.
#[test]
fn a_commit_counts_as_one_request_and_its_time_stands_apart() {
    let result = json_of(&mut report(&saved("slots-and-commits"), &["--json"]));
    let (diagnosis, writes) = (&result["diagnosis"], &result["series"][0]["writes"]);
    let is_near = |found: &Value, truth: f64| (found.as_f64().unwrap() / truth - 1.0).abs() < 0.1;
    assert!(diagnosis["limit"] == "rpc_slots" && is_near(&diagnosis["knee"]["value"], 12.0), "{diagnosis}");
    assert!(is_near(&writes["write_ms"], 100.0) && is_near(&writes["commit_share"], 0.5), "{writes}");
    assert_eq!(result["advice"]["recipe"]["threads"], 5);
}

#[test]
fn a_server_that_is_slow_to_store_is_named_for_either_kind_of_write() {
    for name in ["slow-commits", "slow-stable-writes"] {
        let result = json_of(&mut report(&saved(name), &["--json"]));
        assert_eq!(result["diagnosis"]["cause"], "stable_storage", "{name}");
        assert!(result["findings"].to_string().contains("slow-stable-storage"), "{name}");
    }
}

/// Three nodes swept a server that takes 10.5 MB/s. Only c3 has 2 slots.
#[test]
fn a_fleet_adds_up_its_saves_and_judges_the_server_by_direct_writes_alone() {
    let runs = ["c1", "c2", "c3"].map(|host| saved(&format!("fleet/{host}")));
    let both = fleet(folder_of(runs.clone()).path(), &[]);
    assert_eq!([&both["diagnosis"]["limit"], &both["diagnosis"]["operation"]], ["server_capacity", "write"]);
    let without_direct_writes = runs.map(|mut run| {
        run["series"].as_array_mut().unwrap().remove(0);
        run
    });
    let saves_alone = fleet(folder_of(without_direct_writes).path(), &[]);
    assert_eq!(saves_alone["diagnosis"]["limit"], "inconclusive");
    for found in [both, saves_alone] {
        let last = found["saves"].as_array().unwrap().last().unwrap();
        assert!((last["bytes_per_second"].as_f64().unwrap() / 10.5e6 - 1.0).abs() < 0.07, "{last}");
        assert!(found["summary"].as_str().unwrap().contains("The slowest, c3, got"), "{}", found["summary"]);
    }
}

/// Each stable WRITE takes 550 ms, and an unstable one 220 ms, which a save's own queue at the server hides.
#[test]
fn a_far_faster_save_shows_stable_storage_and_gets_a_fio_job_of_its_own() {
    let run = saved("default-slow-stable-writes");
    assert_eq!(json_of(&mut report(&run, &["--json"]))["diagnosis"]["cause"], "stable_storage");
    let ticket = stdout(&report(&run, &["--format", "markdown"]).output().unwrap());
    assert!(["fio reproduce.fio", "fio save.fio", "end_fsync=1"].iter().all(|part| ticket.contains(part)), "{ticket}");
}
