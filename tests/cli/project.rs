//! Promises of the project as a whole: its import order, its schemas, its saved runs and its handling of bad input.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::support::{fixture, json_of, nfstune, stderr};

/// A module may import only those before it.
const ORDER: &str = "units statistics text files run host observe import detect curve diagnosis compare fleet advice plan measure patch check report workflow cli";

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The top-level modules that follow `crate::`, alone or in braces.
fn imported(source: &str) -> impl Iterator<Item = &str> {
    let names = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list[..list.find(';').unwrap_or(list.len())].split(',').collect(),
        None => vec![rest],
    });
    names.filter_map(|name| name.trim_start().split(|c: char| !c.is_alphanumeric()).next())
}

#[test]
fn a_module_imports_only_those_before_it() {
    let place = |module: &str| ORDER.split(' ').position(|name| name == module);
    for file in
        files_under(&in_project("src")).iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs"))
    {
        let module = file
            .strip_prefix(in_project("src"))
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        if matches!(module, "lib" | "main") {
            continue;
        }
        let (own, source) = (place(module).expect("every module has its place"), fs::read_to_string(file).unwrap());
        for other in imported(&source).filter(|other| *other != module) {
            assert!(place(other).is_none_or(|other| other < own), "{} imports {other}", file.display());
        }
        assert!(module != "report" || !source.contains("crate::statistics"), "{} computes", file.display());
        assert!(module == "measure" || !source.contains("unsafe_code"), "{} allows unsafe", file.display());
    }
}

#[test]
fn the_published_schemas_are_today_s() {
    let scratch = tempfile::tempdir().unwrap();
    nfstune().arg("generate").arg(scratch.path()).assert().success();
    assert!(scratch.path().join("man/man1/nfstune-sweep.1").exists());
    for made in files_under(&scratch.path().join("doc/nfstune/docs/schema")) {
        let published = in_project("docs/schema").join(made.file_name().unwrap());
        assert!(
            fs::read(&published).ok() == fs::read(&made).ok(),
            "copy {} from `nfstune generate DIR`",
            published.display()
        );
    }
}

#[test]
fn a_saved_run_of_every_kind_and_version_opens_whole() {
    for (name, limit) in
        [("v1/sweep.json", "rpc_slots"), ("v1/trial.json", "per_connection"), ("v1/watch.json", "rpc_slots")]
    {
        assert_eq!(
            json_of(nfstune().arg("report").arg(fixture(name)).arg("--json"))["diagnosis"]["limit"],
            limit,
            "{name}"
        );
        let mut saved: serde_json::Value = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
        let opened = json_of(nfstune().arg("report").arg(fixture(name)).args(["--format", "run"]));
        saved["schema"] = nfstune::run::FORMAT.into();
        // A job's arguments can hold secrets, so they alone are left out.
        if let Some(job) = saved.pointer_mut("/watch/command") {
            job["arguments"] = serde_json::json!(["fio"]);
            job["fingerprint"] = opened["watch"]["command"]["fingerprint"].clone();
            let words = saved["command_line"].as_array_mut().unwrap();
            words.truncate(words.iter().position(|word| word == "fio").unwrap() + 1);
        }
        assert!(opened == saved, "{name}");
    }
}

/// A later release may add fields.
fn holds(opened: &serde_json::Value, saved: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Object};
    match (opened, saved) {
        (_, Object(fields)) => fields.iter().all(|(name, field)| holds(&opened[name], field)),
        (Array(opened), Array(saved)) => {
            opened.len() == saved.len() && opened.iter().zip(saved).all(|(a, b)| holds(a, b))
        }
        _ => opened == saved,
    }
}

#[test]
fn a_run_of_format_2_opens_whole() {
    for (name, limit) in [("v2/sweep.json", "none"), ("v2/watch.json", "beyond_client")] {
        let report = |flags: &[&str]| json_of(nfstune().arg("report").arg(fixture(name)).args(flags));
        let saved: serde_json::Value = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
        assert!(holds(&report(&["--format", "run"]), &saved), "{name}");
        assert_eq!(report(&["--json"])["diagnosis"]["limit"], limit, "{name}");
    }
}

#[test]
fn a_baseline_of_either_format_is_kept_and_redacted() {
    for (name, kept_as, mismatch) in
        [("watched/other-baseline.json", "curves", "load"), ("v2/watch.json", "run", "server")]
    {
        let report = |flags: &[&str]| json_of(nfstune().arg("report").arg(fixture(name)).args(flags));
        let saved: serde_json::Value = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
        let (kept, saved_baseline) = (report(&["--format", "run"]), &saved["watch"]["baseline"]);
        assert!(holds(&kept["watch"]["baseline"], saved_baseline) && !saved_baseline[kept_as].is_null(), "{name}");

        let (result, redacted) = (report(&["--json"]), report(&["--json", "--redact"]));
        assert_eq!(result["job"]["baseline"]["mismatch"], mismatch, "{name}");
        assert_eq!(result["job"]["baseline"], redacted["job"]["baseline"], "{name}");
        let mount_point = saved["target"]["mount_point"].as_str().unwrap();
        assert!(!report(&["--format", "run", "--redact"]).to_string().contains(mount_point), "{name}");
    }
}

#[test]
fn what_is_no_run_no_table_and_no_capture_exits_2_and_is_named() {
    let scratch = tempfile::tempdir().unwrap();
    let mut noise = vec![0; 1 << 16];
    fastrand::Rng::with_seed(9).fill(&mut noise);
    let contents =
        [noise, Vec::new(), vec![b'['; 1_000_000], b"{\"a\": [1, 2]}".into(), b"[[1, 2], [3, 4]]".into(), b"7".into()];
    let mut paths = vec![scratch.path().join("missing"), "/dev/zero".into()];
    for (index, bytes) in contents.iter().enumerate() {
        paths.push(scratch.path().join(format!("input-{index}")));
        fs::write(&paths[paths.len() - 1], bytes).unwrap();
    }
    for command in [&["report"][..], &["fit"], &["inspect", "--from"], &["patch"], &["verify"]] {
        for path in &paths {
            let output = nfstune().args(command).arg(path).output().unwrap();
            assert_eq!(output.status.code(), Some(2), "{command:?} {path:?}");
            assert!(stderr(&output).contains(path.to_str().unwrap()), "{command:?}: {}", stderr(&output));
        }
    }
}

#[test]
fn a_run_from_a_later_version_says_to_upgrade() {
    let later = fs::read_to_string(fixture("v1/sweep.json")).unwrap().replacen("\"schema\":1", "\"schema\":99", 1);
    let output = nfstune().args(["report", "-"]).write_stdin(later).output().unwrap();
    assert!(output.status.code() == Some(2) && stderr(&output).contains("upgrade"), "{}", stderr(&output));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_nfstune"));
    let output = command.arg("demo").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), stderr(&output).as_str()), (Some(0), ""));
}
