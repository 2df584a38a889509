//! A job beside an earlier watch or a sweep.

use jiff::Timestamp;

use super::assert_near;
use crate::diagnosis::job::testing::{Load, Simulated, calls, reads};
use crate::diagnosis::job::{BaselineMismatch, JobAnalysis, OperationComparison};
use crate::diagnosis::{Confidence, Limit, baseline_figures};
use crate::run::{Baseline, BaselineCurve, BaselineFigures, BaselineServer, Kind, LoadPoint};

fn beside(then: Load, now: Load) -> Vec<OperationComparison> {
    let mut mount = Simulated::new("vers=3");
    mount.baseline = Some(Baseline::of(Simulated::new("vers=3").run(5, &[then]).saved(), &Default::default()));
    mount.run(5, &[now]).analysed().baseline.unwrap().operations
}

/// A job beside the sweep of a server that serves 24 requests at once, in 100 ms each.
fn beside_a_sweep(load: Load) -> JobAnalysis {
    let point = |on_wire: f64| {
        let requests_per_second = on_wire.min(24.0) * 10.0;
        LoadPoint {
            on_wire,
            requests_per_second,
            bytes_per_second: requests_per_second * 4096.0,
            ..LoadPoint::default()
        }
    };
    let points = [1.0, 4.0, 16.0, 24.0, 64.0, 128.0].map(point).into();
    let curves =
        vec![BaselineCurve { request_bytes: 4096.0, points, sufficient_depth: Some(24.0), ..BaselineCurve::default() }];
    let mut mount = Simulated::with_slots(128);
    mount.baseline = Some(Baseline::Figures(BaselineFigures {
        kind: Kind::Sweep,
        started_at: Timestamp::UNIX_EPOCH,
        same_command: false,
        server: Some(BaselineServer { name: "10.0.0.1".into(), ..BaselineServer::default() }),
        curves,
    }));
    mount.run(5, &[load]).analysed()
}

#[test]
fn a_slower_server_shows_in_latency_and_throughput_at_the_same_depth() {
    let compared = beside(reads(8.0, 50.0), reads(8.0, 65.0))[0];
    assert_near(compared.latency_ratio().unwrap(), 1.3);
    assert_near(compared.throughput_ratio().unwrap(), 1.0 / 1.3);
}

#[test]
fn a_watch_with_half_as_many_workers_tells_whether_metadata_calls_queue() {
    for (rtt_ms, limit) in [(15.0, Limit::Metadata), (30.0, Limit::BeyondClient)] {
        let mut mount = Simulated::new("vers=3");
        let before = Simulated::new("vers=3").run(5, &[calls("LOOKUP", 6.0, 15.0)]).saved();
        mount.baseline = Some(Baseline::of(before, &Default::default()));
        assert_eq!(mount.run(5, &[calls("LOOKUP", 12.0, rtt_ms)]).analysed().diagnosis.limit, limit);
    }
}

#[test]
fn a_job_that_sets_its_own_pace_shows_it_in_latency_alone() {
    let compared = beside(reads(5.0, 50.0), reads(7.0, 70.0))[0];
    assert_near(compared.latency_ratio().unwrap(), 1.4);
    assert_near(compared.throughput_ratio().unwrap(), 1.0);
}

#[test]
fn a_depth_that_slower_replies_caused_excuses_none_of_them() {
    assert_near(beside(reads(7.2, 115.0), reads(7.7, 138.0))[0].latency_ratio().unwrap(), 1.2);
}

#[test]
fn another_depth_size_or_operation_is_not_compared() {
    let then = reads(32.0, 50.0);
    for now in [reads(64.0, 100.0), Load { bytes: 65536.0, ..then }, Load { call: "WRITE", ..then }] {
        assert!(beside(then, now).is_empty());
    }
}

#[test]
fn a_slightly_lighter_job_is_no_loss_of_throughput() {
    assert_near(beside(reads(10.0, 50.0), reads(8.0, 50.0))[0].throughput_ratio().unwrap(), 1.0);
}

#[test]
fn a_baseline_keeps_its_samples_and_neither_configuration_nor_a_baseline_of_its_own() {
    let mut mount = Simulated::new("vers=3");
    let plain = mount.run(5, &[reads(2.0, 50.0)]).saved();
    mount.baseline = Some(Baseline::of(plain.clone(), &Default::default()));
    let mut run = mount.saved();
    run.host.files.insert("/etc/fstab".into(), "//nas/hr /hr cifs password=FAKE 0 0".into());
    run.command_line = vec!["nfstune".into()];
    assert_eq!(Baseline::of(run, &Default::default()), Baseline::Run { same_command: false, run: Box::new(plain) });
}

#[test]
fn an_idle_run_is_no_baseline() {
    assert_eq!(baseline_figures(&Baseline::of(Simulated::new("vers=3").idle(5).saved(), &Default::default())), None);
}

#[test]
fn a_sweep_says_how_many_requests_the_mount_could_take() {
    let job = beside_a_sweep(reads(2.0, 100.0));
    assert_eq!((job.diagnosis.limit, job.diagnosis.confidence), (Limit::Application, Confidence::High));
    assert_eq!(job.load.unwrap().could_take, Some(24.0));
    assert_near(job.baseline.unwrap().operations[0].latency_ratio().unwrap(), 1.0);
}

#[test]
fn a_sweep_clears_the_slot_table_and_the_job() {
    for load in [Load { queued: 76.0, ..reads(124.0, 517.0) }, reads(32.0, 133.0)] {
        assert_eq!(beside_a_sweep(load).diagnosis.limit, Limit::BeyondClient);
    }
}

#[test]
fn a_baseline_of_another_server_is_no_evidence() {
    let deep = Simulated::new("vers=3").run(5, &[reads(64.0, 5.0)]).saved();
    let json = serde_json::to_string(&deep).unwrap();
    let job = |address: &str| {
        let mut mount = Simulated::new("vers=3");
        let baseline = serde_json::from_str(&json.replace("10.0.0.1", address)).unwrap();
        mount.baseline = Some(Baseline::of(baseline, &Default::default()));
        mount.run(5, &[reads(6.0, 5.0)]).analysed()
    };
    assert_eq!(job("10.0.0.1").diagnosis.limit, Limit::Application);
    let other = job("10.0.0.2");
    assert_eq!(other.diagnosis.limit, Limit::Inconclusive);
    assert_eq!(other.baseline.unwrap().mismatch, Some(BaselineMismatch::Server));
}

#[test]
fn a_server_that_is_slower_than_its_sweep_is_not_the_job_s_fault() {
    assert_eq!(beside_a_sweep(reads(2.0, 220.0)).diagnosis.limit, Limit::BeyondClient);
}

#[test]
fn a_queue_in_this_watch_overrules_the_room_that_a_sweep_once_found() {
    let mut mount = Simulated::new("vers=3");
    mount.baseline =
        Some(Baseline::of(Simulated::new("vers=3").run(5, &[reads(32.0, 200.0)]).saved(), &Default::default()));
    let job = mount.run(2, &[reads(2.0, 50.0)]).run(10, &[reads(8.0, 200.0)]).analysed();
    assert_eq!(job.diagnosis.limit, Limit::BeyondClient);
}
