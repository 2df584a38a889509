//! `report --redact`, on runs that were saved in the lab.

use std::fs;

use serde_json::Value;
use tempfile::tempdir;

use crate::report::{mounted_at, report, result_of, saved_runs};
use crate::support::fixture;

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_redacted_run_opens_and_gives_the_same_answer() {
    let folder = tempdir().unwrap();
    let copy = folder.path().join("redacted.json");
    for run in saved_runs() {
        fs::write(&copy, report(&run, &["--redact", "--format", "run"])).unwrap();
        let (named, redacted) = (result_of(&run), result_of(&copy));
        for part in ["diagnosis", "series", "trials"] {
            assert_eq!(named[part], redacted[part], "{part} of {}", run.display());
        }
        assert_eq!(named["job"]["timeline"], redacted["job"]["timeline"]);
        assert_eq!(each(&named["findings"], "id"), each(&redacted["findings"], "id"));
        assert_eq!(each(&named["advice"]["changes"], "to"), each(&redacted["advice"]["changes"], "to"));
    }
}

#[test]
fn no_name_survives_in_any_format() {
    let folder = tempdir().unwrap();
    for run in saved_runs() {
        let named = result_of(&run);
        let export = named["mounts"][0]["export"].as_str().unwrap();
        let renamed = mounted_at(&run, "/acme secrets", "/acme\\040secrets", folder.path());
        for format in ["text", "markdown", "html", "json", "run"] {
            let page = report(&renamed, &["--redact", "--format", format]);
            for name in ["acme", "secrets", "renamed.json", export, "127.0.0.1", "7f000001"] {
                assert!(!page.contains(name), "{name} is in the {format} of {}", run.display());
            }
        }
    }
}

#[test]
fn the_host_has_a_stand_in() {
    let result: Value = serde_json::from_str(&report(&fixture("v1/sweep.json"), &["--redact", "--json"])).unwrap();
    assert_eq!(result["host"], "redacted-1");
}
