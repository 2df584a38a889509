//! `compare`, on runs that were saved in the lab.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::report::result_of;
use crate::support::{fixture, json_of, nfstune, stderr, stdout};

fn compare(a: &Path, b: &Path) -> Value {
    json_of(nfstune().arg("compare").arg(a).arg(b).arg("--json"))
}

#[test]
fn a_run_beside_itself_shows_no_change() {
    for run in ["v1/sweep.json", "v1/watch.json"].map(fixture) {
        let result = compare(&run, &run);
        assert_eq!((&result["throughput_ratio"], &result["throughput"]), (&json!(1.0), &json!("within_noise")));
        assert_eq!((&result["settings"], &result["warnings"]), (&json!([]), &json!(["A and B are the same run."])));
    }
}

#[test]
fn more_slots_show_as_a_changed_setting_and_a_real_gain() {
    let (a, b) = (fixture("compare/before.json"), fixture("compare/after.json"));
    let peak = |run| result_of(run)["diagnosis"]["peak_bytes_per_second"].as_f64().unwrap();
    let result = compare(&a, &b);
    assert!((result["throughput_ratio"].as_f64().unwrap() - peak(&b) / peak(&a)).abs() < 1e-9);
    assert_eq!((&result["throughput"], &result["workloads"][0]["latency"]), (&json!("higher"), &json!("lower")));
    assert_eq!(result["warnings"], json!([]));
    assert_eq!(compare(&b, &a)["throughput"], "lower");
    let text = stdout(&nfstune().arg("compare").arg(&a).arg(&b).output().unwrap());
    assert!(text.starts_with("B is faster") && text.contains("rpc_slots: 8 -> 64"), "{text}");
}

#[test]
fn a_sweep_and_a_job_are_not_judged_against_each_other() {
    let result = compare(&fixture("v1/sweep.json"), &fixture("v1/watch.json"));
    assert_eq!(result["throughput"], "unknown");
    assert!(result["warnings"][0].as_str().unwrap().contains("A has a sweep, and B has a watch"));
}

#[test]
fn another_host_and_another_block_size_are_warned_of() {
    let mut run: Value = serde_json::from_slice(&fs::read(fixture("compare/before.json")).unwrap()).unwrap();
    run["host"]["files"]["/proc/sys/kernel/hostname"] = "elsewhere\n".into();
    run["series"][0]["workload"]["block_bytes"] = 8192.into();
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("b.json"), run.to_string()).unwrap();
    let result = compare(&fixture("compare/before.json"), &folder.path().join("b.json"));
    let warnings = result["warnings"].to_string();
    assert!(warnings.contains("elsewhere") && warnings.contains("8 KiB"), "{warnings}");
    assert_eq!(result["throughput"], "unknown");
}

#[test]
fn the_run_that_cannot_be_opened_is_named() {
    let output = nfstune().arg("compare").arg(fixture("v1/sweep.json")).arg("missing.json").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(stderr(&output).contains("missing.json"));
}
