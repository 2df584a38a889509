//! `advice.recipe`, from sweeps and watches that the lab recorded.

use serde_json::{Value, json};

use crate::support::{fixture, json_of, nfstune};

fn recipe(name: &str, flags: &[&str]) -> Value {
    json_of(nfstune().arg("report").arg(fixture(name)).arg("--json").args(flags))["advice"]["recipe"].take()
}

#[test]
fn a_sweep_gives_the_fewest_threads_that_reach_its_plateau() {
    // Eight requests of 4 KiB at a time, of 100 ms each.
    let found = recipe("v1/trial.json", &[]);
    assert_eq!(
        [&found["threads"], &found["block_bytes"], &found["io_seconds"]],
        [&json!(8), &json!(4096), &Value::Null]
    );
    assert!((found["bytes_per_second"].as_f64().unwrap() / 327_680.0 - 1.0).abs() < 0.06, "{found}");
    // Each read of 1 MiB makes eight requests, and the server takes 32.
    assert_eq!(recipe("ticket/good-node.json", &[])["threads"], 4);
}

#[test]
fn it_keeps_to_a_node_s_share_of_a_full_server() {
    let [alone, shared] = ["1", "3"].map(|nodes| recipe("advice/share-of-zero.json", &["--clients", nodes]));
    let figure = |recipe: &Value, name: &str| recipe[name].as_f64().unwrap();
    assert!(3.0 * figure(&shared, "threads") <= figure(&alone, "threads"), "{alone} {shared}");
    assert!(2.8 * figure(&shared, "bytes_per_second") <= figure(&alone, "bytes_per_second"), "{alone} {shared}");
    assert_eq!([&alone["within_share"], &shared["within_share"]], [false, true]);
}

#[test]
fn there_is_none_without_a_curve_or_without_a_sweep_as_baseline() {
    for name in ["busy/few-small-files.json", "writes/save.json", "watched/save-direct.json", "v1/watch.json"] {
        assert_eq!(recipe(name, &[]), Value::Null, "{name}");
    }
}

/// Stable writes get 328 kB/s there, and a save 12.8 MB/s.
#[test]
fn it_is_a_buffered_save_where_that_is_far_faster_and_no_share_must_be_kept() {
    let [alone, shared] = ["1", "3"].map(|nodes| recipe("writes/slow-stable-writes.json", &["--clients", nodes]));
    assert!(alone["pattern"] == "buffered" && alone["bytes_per_second"].as_f64() > Some(1e7), "{alone}");
    assert_eq!(shared["pattern"], "sequential");
}
