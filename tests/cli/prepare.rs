//! `nfstune prepare`.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{json_of, nfstune, stderr};

/// On a disk, where the system's temporary folder may be in memory.
pub fn disk_folder() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

#[test]
fn it_writes_the_exact_size_overwrites_nothing_and_repeats_no_block() {
    let folder = disk_folder();
    fs::write(folder.path().join("nfstune-data-1.bin"), "precious").unwrap();
    let mut blocks = HashSet::new();
    for name in ["nfstune-data-2.bin", "nfstune-data-3.bin"] {
        let json = json_of(nfstune().current_dir(&folder).args(["prepare", ".", "--size", "5243000", "--json"]));
        assert!(json["files"][0]["path"].as_str().unwrap().ends_with(name), "{json}");
        let data = fs::read(folder.path().join(name)).unwrap();
        assert_eq!((data.len(), json["bytes"].as_u64()), (5_243_000, Some(5_243_000)));
        assert!(data.chunks(512).all(|block| blocks.insert(block.to_vec())));
    }
    assert_eq!(fs::read_to_string(folder.path().join("nfstune-data-1.bin")).unwrap(), "precious");
}

#[test]
fn a_refusal_names_its_cause_and_leaves_nothing() {
    let folder = disk_folder();
    let cases = [("new", "900T", "lower --size"), ("no/such", "1M", "no such file or folder"), ("new", "4k", "1 MiB")];
    for (path, size, cause) in cases {
        let output = nfstune().current_dir(&folder).args(["prepare", path, "--size", size]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr(&output).contains(cause), "{}", stderr(&output));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}

#[test]
fn an_interrupt_removes_the_unfinished_files() {
    let folder = disk_folder();
    let mut command = Command::new(env!("CARGO_BIN_EXE_nfstune"));
    let mut child =
        command.arg("prepare").arg(folder.path()).args(["--size", "2G"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(messages.next().unwrap().unwrap().contains("Writing 2 GiB"));
    while fs::read_dir(&folder).unwrap().count() == 0 {
        assert!(child.try_wait().unwrap().is_none(), "{:?}", messages.last());
        std::thread::yield_now();
    }
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn the_worker_is_hidden_and_refuses_to_run_by_hand() {
    assert!(!crate::support::stdout(&nfstune().arg("--help").output().unwrap()).contains("worker"));
    let output = nfstune().arg("worker").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(stderr(&output).contains("only nfstune itself"), "{}", stderr(&output));
}
