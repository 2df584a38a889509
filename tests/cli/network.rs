//! Loss, bad connections, a connection's worker and CPU quotas, in runs from the lab.

use nfstune::run::{Sample, store};
use serde_json::{Value, json};

use crate::support::{finding, fixture, json_of, nfstune, stdout};

fn report(name: &str) -> Value {
    json_of(nfstune().args(["report", "--json"]).arg(fixture(&format!("network/{name}.json"))))
}

fn verdict(result: &Value) -> Value {
    json!([result["diagnosis"]["limit"], result["diagnosis"]["cause"]])
}

#[test]
fn probes_of_a_slow_server_are_no_loss() {
    let result = report("false-loss");
    assert_eq!(result["diagnosis"]["limit"], "beyond_client");
    assert!((result["diagnosis"]["knee"]["value"].as_f64().unwrap() / 15.0 - 1.0).abs() < 0.15);
    assert!(!result["diagnosis"].to_string().contains("lost"), "{}", result["diagnosis"]);
}

#[test]
fn segments_that_are_only_reordered_do_not_hide_a_full_server() {
    assert_eq!(verdict(&report("reordered")), json!(["beyond_client", null]));
}

#[test]
fn a_job_on_a_lossy_path_is_not_blamed() {
    let result = report("lossy-4");
    assert_eq!(verdict(&result), json!(["network", "loss"]));
    assert_eq!(result["network"]["tcp_rtt_ms"], 20.368);
}

#[test]
fn a_slow_connection_is_named_by_its_port() {
    let result = report("slow-connection");
    assert_eq!(verdict(&result), json!(["beyond_client", "slow_connection"]));
    assert!(result["diagnosis"]["summary"].as_str().unwrap().contains("1 of 3 connections (local port 834)"));
    assert!((result["network"]["slow_connections"]["times"].as_f64().unwrap() - 12.0).abs() < 1.0);
    assert!(finding(&result, "slow-connection").contains("port 834"));
}

#[test]
fn stuck_connections_are_named_by_a_watch_and_from_one_capture() {
    let result = report("stuck-watch");
    assert_eq!(verdict(&result), json!(["beyond_client", "stuck_connection"]));
    assert_eq!(result["network"]["stuck_connections"]["ports"], json!([813, 814, 815]));
    let capture = json_of(nfstune().args(["inspect", "--json", "--from"]).arg(fixture("network/stuck-mountstats")));
    let message = finding(&capture, "stuck-connection");
    assert!(
        message.contains("(local port 790) is stuck, with 4 requests unanswered and no reply for 290 s"),
        "{message}"
    );
}

#[test]
fn one_connection_whose_worker_is_full_gets_more_connections() {
    let result = report("plain-fast");
    assert_eq!(verdict(&result), json!(["client_cpu", "connection_worker"]));
    assert_eq!(result["advice"]["changes"][0]["setting"], "nconnect");
}

#[test]
fn a_reader_that_is_kept_from_running_gets_no_more_connections() {
    let text = stdout(&nfstune().arg("report").arg(fixture("network/cpu-quota.json")).output().unwrap());
    assert!(text.contains("quota") && !text.contains("More connections"), "{text}");
    assert_eq!(verdict(&report("cpu-quota")), json!(["client_cpu", null]));
}

#[test]
fn the_link_and_both_round_trips_are_in_the_result_and_on_the_ticket() {
    let network = &report("plain-fast")["network"];
    assert_eq!(json!([network["interface"], network["driver"], network["mtu"]]), json!(["eth0", "virtio_net", 9000]));
    // An older run did not count drops, and a hypervisor's device has no real speed.
    assert_eq!(
        json!([network["drops"], network["bits_per_second"], network["tcp_rtt_ms"]]),
        json!([null, null, 0.019])
    );
    let ticket =
        nfstune().args(["report", "--format", "markdown"]).arg(fixture("network/plain-fast.json")).output().unwrap();
    assert!(stdout(&ticket).contains("MTU 9000") && stdout(&ticket).contains("Shortest TCP round trip"));
}

#[test]
fn a_quota_that_leaves_a_session_part_empty_is_no_smaller_grant() {
    let result = report("quota-on-a-session");
    assert_eq!(verdict(&result), json!(["client_cpu", "cpu_quota"]));
    assert_eq!(result["advice"]["changes"], json!([]));
}

#[test]
fn a_speed_that_loss_makes_unsteady_is_not_blamed_on_the_server() {
    let result = report("lossy-sweep");
    assert_eq!(verdict(&result), json!(["network", "loss"]));
    assert!(!result["findings"].to_string().contains("server-unsteady"));
}

/// The result for a saved sweep, with this change to each sample of its series.
fn report_with(name: &str, change: impl Fn(&mut Sample)) -> Value {
    let mut run = store::open(&fixture(name)).unwrap();
    let steps = run.series.iter_mut().flat_map(|series| &mut series.steps);
    steps.flat_map(|step| [&mut step.before, &mut step.after]).for_each(change);
    json_of(nfstune().args(["report", "--json", "-"]).write_stdin(store::to_json(&run).unwrap()))
}

#[test]
fn a_fast_connection_whose_workers_are_out_of_sight_is_a_plateau_with_that_lead() {
    let result = report_with("network/plain-fast.json", |sample| sample.threads.clear());
    assert_eq!(verdict(&result), json!(["beyond_client", null]));
    assert!(result["diagnosis"]["unknown"].to_string().contains("nconnect"));
    assert_eq!(result["advice"]["changes"], json!([]));
}

#[test]
fn loss_does_not_overrule_a_trial_that_gained() {
    let result = report_with("v1/trial.json", |sample| {
        for socket in &mut sample.sockets {
            socket.out_of_order_segments = socket.data_segments_in.map(|segments| segments / 4);
            socket.min_rtt_us = Some(20_000);
        }
    });
    assert_eq!(verdict(&result), json!(["per_connection", null]));
    assert_eq!(result["diagnosis"]["also"], json!(["network"]));
}
