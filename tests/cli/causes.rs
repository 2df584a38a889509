//! Watched jobs from the lab and the field, each with the truth that its set-up or its owner gave.

use nfstune::run::{Silence, store};
use serde_json::{Value, json};

use crate::report::{report, result_of};
use crate::support::{fixture, json_of, nfstune};

fn result(name: &str) -> Value {
    result_of(&fixture(&format!("watched/{name}.json")))
}

fn screen(name: &str) -> String {
    report(&fixture(&format!("watched/{name}.json")), &[]).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn has_finding(result: &Value, id: &str) -> bool {
    result["findings"].as_array().unwrap().iter().any(|finding| finding["id"] == id)
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, share: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() <= share, "{found} is not near {expected}");
}

#[test]
fn each_job_gets_its_real_cause_and_no_change_that_would_harm_it() {
    let cases = [
        ("gone-before", "inconclusive", json!("stalled")),
        ("soft-stall", "inconclusive", json!("stalled")),
        ("freezes", "beyond_client", json!("pauses")),
        ("lossy-4", "network", json!("loss")),
        ("loss-on-a-changed-path", "network", json!("loss")),
        ("other-baseline", "beyond_client", json!(null)),
        ("ramp", "beyond_client", json!(null)),
        ("save-full-server-v41", "beyond_client", json!(null)),
        ("save-per-connection", "beyond_client", json!(null)),
        ("save-direct", "application", json!(null)),
        ("shallow-load", "application", json!(null)),
        ("slow-stable-writes", "beyond_client", json!("stable_storage")),
        ("stateid-storm", "state_recovery", json!(null)),
        ("sync-with-noac", "mount_option", json!("sync_writes")),
        ("overfetch", "read_ahead", json!("overfetch")),
        ("overfetch-on-a-full-link", "read_ahead", json!("overfetch")),
        ("stalled-connection", "beyond_client", json!("stuck_connection")),
        ("state-lost", "state_recovery", json!(null)),
        ("loss-with-two-reads", "network", json!("loss")),
        ("cheap-loss-with-two-reads", "application", json!(null)),
        ("lost-replies", "network", json!("loss")),
        ("reads-then-mixed-full", "beyond_client", json!(null)),
        ("full-at-1-of-2", "beyond_client", json!(null)),
        ("half-of-the-time-outs", "network", json!("loss")),
        ("uneven-loss", "network", json!("loss")),
        ("pause-from-loss", "network", json!("loss")),
        ("late-replies", "network", json!("loss")),
        ("save-against-a-quota", "beyond_client", json!(null)),
        ("short-silences", "beyond_client", json!(null)),
        ("hiccups", "beyond_client", json!(null)),
        ("beside-a-deep-mount", "inconclusive", json!("foreign_traffic")),
        ("four-loaders", "metadata", json!(null)),
        ("lookups-quick-full-server", "inconclusive", json!("room_unknown")),
    ];
    for (name, limit, cause) in cases {
        let result = result(name);
        assert_eq!((&result["diagnosis"]["limit"], &result["diagnosis"]["cause"]), (&json!(limit), &cause), "{name}");
        assert_eq!(result["advice"]["changes"], json!([]), "{name}");
        let has_paused = ["gone-before", "soft-stall", "freezes", "pause-from-loss"].contains(&name);
        assert_eq!(has_finding(&result, "server-pauses"), has_paused, "{name}");
    }
}

#[test]
fn a_short_job_on_several_connections_meets_the_client_s_own_session_limit() {
    let diagnosis = &result("own-session-cap")["diagnosis"];
    assert_eq!((&diagnosis["cause"], &diagnosis["ceiling"]["value"]), (&json!("client_setting"), &json!(5)));
    assert_near(&result("own-session-cap")["job"]["load"]["on_wire"], 5.0, 0.04);
}

#[test]
fn a_save_whose_first_writes_are_still_out_at_a_sample_is_no_faster_than_the_server() {
    // The server gives 15.7 MB/s at most.
    let rate = result("short-save")["job"]["write"]["bytes_per_second"].as_f64().unwrap();
    assert!((14e6..15.8e6).contains(&rate), "{rate}");
}

#[test]
fn a_pause_during_a_trial_is_listed() {
    let mut run = store::open(&fixture("v1/trial.json")).unwrap();
    let step = &mut run.trials.as_mut().unwrap().visits[1].series.steps[0];
    step.load.silences.push(Silence { start: step.before.at, microseconds: 3_000_000 });
    let result = json_of(nfstune().args(["report", "--json", "-"]).write_stdin(store::to_json(&run).unwrap()));
    assert_eq!((&result["pauses"][0]["seconds"], has_finding(&result, "server-pauses")), (&json!(3.0), true));
}

#[test]
fn a_server_that_is_down_at_the_start_and_a_soft_mount_that_times_out_are_stalls() {
    for (name, seconds) in [("gone-before", 12.3), ("soft-stall", 6.0)] {
        let result = result(name);
        assert!(has_finding(&result, "mount-stalled"), "{name}");
        assert_near(&result["job"]["time"]["stalled_seconds"], seconds, 0.1);
    }
}

#[test]
fn three_pauses_are_timed_and_are_in_the_job_s_rate() {
    let (paused, steady) = (result("freezes"), result("no-freezes"));
    let (job, pauses) = (&paused["job"], paused["job"]["pauses"].as_array().unwrap());
    assert_eq!((pauses.len(), &steady["job"]["pauses"]), (3, &json!([])));
    pauses.iter().for_each(|pause| assert_near(&pause["seconds"], 3.0, 0.05));
    let at = |text: &Value| text.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!((at(&pauses[0]["start"]).duration_since(at(&paused["started_at"])).as_secs_f64() - 7.4).abs() < 0.2);
    // fio itself reported 3.03 MB/s.
    assert_near(&job["read"]["bytes_per_second"], 3.03e6, 0.02);
    assert_near(&paused["diagnosis"]["peak_bytes_per_second"], 3.03e6, 0.02);
    assert!(job["time"]["idle_seconds"].as_f64() < Some(1.5));
    assert!(job["timeline"].as_array().unwrap().iter().all(|point| point["on_wire"].as_f64() < Some(17.0)));
    assert!(!has_finding(&paused, "mount-stalled"));
}

#[test]
fn compare_leads_with_the_pauses_and_their_cost() {
    let compare = |flags: &[&str]| {
        let mut command = nfstune();
        command.arg("compare").args(["watched/no-freezes.json", "watched/freezes.json"].map(fixture)).args(flags);
        command
    };
    assert_eq!(json_of(&mut compare(&["--json"]))["throughput"], "lower");
    let text = String::from_utf8(compare(&[]).output().unwrap().stdout).unwrap();
    let top = text.split("\n\n").next().unwrap();
    assert!(top.starts_with("B is slower") && top.contains("3 pauses"), "{text}");
}

#[test]
fn writes_and_commits_are_timed_apart() {
    let job = &result("save-direct")["job"];
    assert_near(&job["write"]["rtt_ms"], 103.0, 0.01);
    assert_near(&job["commit"]["rtt_ms"], 2.5, 0.1);
    assert_eq!((&job["write"]["requests"], &job["commit"]["requests"]), (&json!(128), &json!(64)));
    assert_eq!(job["baseline"]["mismatch"], "operation");
}

#[test]
fn the_screen_says_nothing_that_the_truth_contradicts() {
    let cases = [
        ("save-full-server-v41", "only because the replies are slow", "ask for more than"),
        ("save-per-connection", "--trial", "quota"),
        ("save-direct", "/ 104 ms", "69.6 ms"),
        ("overfetch", "smaller read_ahead_kb", "larger read"),
        ("sync-with-noac", "noac, which implies sync", "in parallel"),
        ("lookups-quick-full-server", "twice as many workers", "nfstune sweep"),
        ("shallow-load", "14.0 MB/s", "not known here"),
    ];
    for (name, said, unsaid) in cases {
        let screen = screen(name);
        assert!(screen.contains(said) && !screen.contains(unsaid), "{name}: {screen}");
    }
}

#[test]
fn a_pause_on_a_lossy_path_is_not_surely_the_servers() {
    let diagnosis = &result("pause-beside-loss")["diagnosis"];
    assert!(diagnosis["confidence"] == "medium" && diagnosis["also"][0] == "network", "{diagnosis}");
}

#[test]
fn replies_that_slow_down_do_not_shrink_the_sessions_grant() {
    assert_eq!(result("slowing-save")["diagnosis"]["ceiling"]["value"], 30);
    assert_eq!(result("save-behind-own-cap")["diagnosis"]["ceiling"]["value"], 20);
}
