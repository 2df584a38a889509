//! What the tests of every command share.

use std::path::{Path, PathBuf};
use std::process::Output;

pub fn nfstune() -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_nfstune"));
    command.env_remove("COLUMNS");
    command
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// A file of outside data beside the checkout, which may not be copied into it.
pub fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(name)
}

/// An outside program, or `None` with a word that the test is skipped. `tests/run` requires them all.
pub fn tool(name: &str) -> Option<std::process::Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|program| program.is_file());
    if found.is_none() {
        assert!(std::env::var_os("NFSTUNE_REQUIRE_TOOLS").is_none(), "{name} is required and not installed");
        eprintln!("skipped: {name} is not installed");
    }
    found.map(std::process::Command::new)
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The JSON of a command that must succeed.
pub fn json_of(command: &mut assert_cmd::Command) -> serde_json::Value {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Fails after a time that only a fault can take.
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed().as_secs() < 120, "it never came true");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

pub fn children(parent: u32) -> Vec<nix::unistd::Pid> {
    let all = procfs::process::all_processes().unwrap().flatten().filter_map(|process| process.stat().ok());
    all.filter(|stat| stat.ppid == parent as i32).map(|stat| nix::unistd::Pid::from_raw(stat.pid)).collect()
}

/// The message of a finding that a result must have.
pub fn finding<'a>(result: &'a serde_json::Value, id: &str) -> &'a str {
    let found = result["findings"].as_array().unwrap().iter().find(|finding| finding["id"] == id);
    found.unwrap_or_else(|| panic!("no {id} in {}", result["findings"]))["message"].as_str().unwrap()
}

/// Writes a file under `root`, with the folders that lead to it.
pub fn write(root: &Path, path: &str, text: &str) {
    let path = root.join(path.trim_start_matches('/'));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}
