//! The real planner and analysis against a simulated chain of queues. It adds breadth to the lab, and proves nothing about a kernel.

mod chain;
mod kernel;
mod rig;
mod score;
mod setups;
mod weather;

use std::time::Duration;

use nfstune::advice::{Adviser, Assessment};
use nfstune::diagnosis::{Cause, Confidence, Limit};
use nfstune::measure::{Executor, Subject};
use nfstune::observe::Visit;
use nfstune::plan::StepOrder;
use nfstune::report::terminal;
use nfstune::run::{Pattern, Workload};

use chain::{Chain, Job};
use rig::Rig;
use score::Score;
use weather::{Pauses, Tenants};

fn assess(chain: &Chain, with_trials: bool) -> Assessment {
    assess_with_seed(chain, with_trials, 1)
}

fn assess_with_seed(chain: &Chain, with_trials: bool, seed: u64) -> Assessment {
    let adviser = Adviser::default();
    adviser.assess(Rig::new(chain, seed).sweep(&adviser, None, with_trials)).unwrap()
}

/// Tenants that move the server's speed by about a quarter either way.
fn tenants() -> Tenants {
    Tenants { spread: 0.125, time_scales_seconds: &[0.1, 0.5, 3.0, 15.0, 90.0], take_capacity: false }
}

fn has_finding(assessment: &Assessment, id: &str) -> bool {
    assessment.findings.iter().any(|finding| finding.id == id)
}

fn changes(assessment: &Assessment) -> Vec<String> {
    assessment.advice.changes.iter().map(|change| format!("{}={}", change.setting, change.to)).collect()
}

fn lab_case(name: &str) -> Option<Chain> {
    let lab = Chain::default();
    Some(match name {
        "v3_slots128" => Chain { slots: 128, ..lab },
        "v3_slots128_server24" => Chain { slots: 128, server_total: 24.0, ..lab },
        "v3_server128_per_connection" => Chain { server_per_connection: 128.0, ..lab },
        "v3_server128_per_connection_nconnect2" => Chain { server_per_connection: 128.0, connections: 2, ..lab },
        "v41_server_grant_nconnect4" => Chain { version: "4.1", session_grant: 30, connections: 4, ..lab },
        "v41_session12" => Chain { version: "4.1", session_setting: 12, ..lab },
        "v3_collapse_past40" => Chain { slow_past: 40.0, rtt_ms: 52.0, ..lab },
        "v3_refuses_past40" => Chain { refuse_past: 40.0, ..lab },
        _ => return None,
    })
}

#[test]
fn the_simulator_matches_what_the_lab_measured() {
    let table = include_str!("lab-measurements.csv");
    let mut compared = 0;
    for row in table.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        let [depth, latency_ms, rtt_ms] = [1, 3, 5].map(|column| row[column].parse::<f64>().unwrap());
        let chain = lab_case(row[0]).unwrap();
        // Past a throttle, the lab's own figures swing too much to calibrate on.
        if depth > chain.slow_past.min(chain.refuse_past) * 1.25 {
            continue;
        }
        let (rig, workload) = (Rig::new(&chain, 1), Workload::reads(Pattern::Random, chain.block));
        let mut mount = rig.open(&Subject::Path("/data".into()), &[workload]).unwrap();
        let step = mount.step(workload, &StepOrder::fixed(depth as u32, Duration::from_secs(5))).unwrap();
        let stats = Visit::of(&step, workload, 1).stats;
        for (simulated, measured) in [(stats.latency_ms, latency_ms), (stats.rtt_ms, rtt_ms)] {
            assert!((simulated.unwrap() / measured - 1.0).abs() < 0.15, "{row:?}: {stats:?}");
        }
        compared += 1;
    }
    assert!(compared > 30);
}

#[test]
fn seeded_set_ups_get_the_right_verdict_and_no_harmful_advice() {
    let score = Score::of(0..240);
    assert!(score.wrong.len() as f64 <= 0.03 * score.runs as f64, "{score}");
    assert!((score.confidently_wrong.len() as f64) < 0.005 * score.runs as f64, "{score}");
    assert!(score.harmful.is_empty(), "{score}");
    assert!(score.knees.share() >= 0.95 && score.measured_ceilings.share() >= 0.95, "{score}");
}

#[test]
fn a_full_slot_table_before_a_slower_server_is_not_the_limit() {
    let assessment = assess(&Chain { slots: 128, server_total: 24.0, ..Chain::default() }, false);
    let diagnosis = &assessment.analysis.diagnosis;
    assert_eq!((diagnosis.limit, diagnosis.ceiling.unwrap().value), (Limit::BeyondClient, 128));
    assert!((diagnosis.knee.unwrap().value - 24.0).abs() < 1.5);
    assert!(changes(&assessment).is_empty());
}

#[test]
fn a_server_that_fills_just_under_the_ceiling_gets_no_more_slots() {
    for (chain, server_total) in [
        (Chain { slots: 64, ..Chain::default() }, 56.0),
        (Chain { slots: 128, ..Chain::default() }, 110.0),
        (Chain { slots: 12, overhead_ms: 6.0, ..Chain::default() }, 10.0),
        (Chain { version: "4.1", session_setting: 30, ..Chain::default() }, 26.0),
    ] {
        let assessment = assess(&Chain { server_total, sharpness: 200.0, ..chain }, false);
        assert_eq!(assessment.analysis.diagnosis.limit, Limit::BeyondClient, "{server_total}");
        assert!(changes(&assessment).is_empty());
    }
}

#[test]
fn a_gate_whose_replies_have_slowed_shares_the_blame() {
    let chain = Chain { slots: 64, server_total: 72.0, sharpness: 4.0, ..Chain::default() };
    let diagnosis = assess(&chain, false).analysis.diagnosis;
    assert_eq!((diagnosis.limit, diagnosis.also), (Limit::RpcSlots, vec![Limit::BeyondClient]));
    assert_eq!(diagnosis.confidence, Confidence::Medium);
}

#[test]
fn one_read_that_overfills_the_table_is_still_diagnosed() {
    let assessment = assess(&Chain { slots: 16, block: 1 << 20, rsize: 32 << 10, ..Chain::default() }, false);
    let diagnosis = &assessment.analysis.diagnosis;
    assert_eq!((diagnosis.limit, diagnosis.ceiling.unwrap().value), (Limit::RpcSlots, 16));
    assert_eq!(assessment.analysis.series[0].steps[0].block_bytes, 1 << 20);
}

#[test]
fn a_tiny_grant_is_the_server_s_to_mend() {
    let assessment = assess(&Chain { version: "4.1", session_grant: 3, ..Chain::default() }, false);
    let diagnosis = &assessment.analysis.diagnosis;
    assert_eq!((diagnosis.limit, diagnosis.cause), (Limit::SessionSlots, Some(Cause::ServerGrant)));
    assert_eq!(diagnosis.ceiling.unwrap().value, 3);
    assert!(changes(&assessment).is_empty());
}

#[test]
fn credits_that_run_out_are_drift_and_no_collapse() {
    let chain = Chain { server_total: 64.0, credits_end: Some((7.0, 0.2)), ..Chain::default() };
    let diagnosis = assess(&chain, false).analysis.diagnosis;
    assert_eq!((diagnosis.limit, diagnosis.cause, diagnosis.collapse), (Limit::Inconclusive, Some(Cause::Drift), None));
}

#[test]
fn one_slow_moment_at_any_time_costs_no_verdict() {
    for second in 0..16 {
        let hiccup = Some((f64::from(second), f64::from(second) + 0.8));
        for (chain, limit) in [
            (Chain { slots: 32, ..Chain::default() }, Limit::RpcSlots),
            (Chain { server_total: 24.0, ..Chain::default() }, Limit::BeyondClient),
        ] {
            let diagnosis = assess(&Chain { hiccup, ..chain }, false).analysis.diagnosis;
            assert_eq!(diagnosis.limit, limit, "at {second} s: {diagnosis:?}");
        }
    }
}

#[test]
fn tenants_cost_no_verdict_and_are_a_finding() {
    for seed in 0..4 {
        let chain = Chain { slots: 26, rtt_ms: 20.0, overhead_ms: 0.2, tenants: tenants(), ..Chain::default() };
        for (server_total, limit, knee) in [(1000.0, Limit::RpcSlots, 26.0), (15.0, Limit::BeyondClient, 15.0)] {
            let assessment = assess_with_seed(&Chain { server_total, ..chain.clone() }, false, seed);
            let diagnosis = &assessment.analysis.diagnosis;
            assert_eq!(diagnosis.limit, limit, "{seed}: {diagnosis:?}");
            assert!((diagnosis.knee.unwrap().value / knee - 1.0).abs() < 0.15, "{seed}: {diagnosis:?}");
            assert!(has_finding(&assessment, "server-unsteady"), "{seed}: {diagnosis:?}");
            assert!(!has_finding(&assessment, "server-pushes-back"));
        }
    }
    assert!(!has_finding(&assess(&Chain { slots: 26, ..Chain::default() }, false), "server-unsteady"));
}

#[test]
fn a_job_on_the_mount_counts_as_load() {
    let job = |requests| Job { requests, ..Job::default() };
    let diagnosis = assess(&Chain { server_total: 20.0, job: job(6.0), ..Chain::default() }, false).analysis.diagnosis;
    assert!((diagnosis.knee.unwrap().value / 20.0 - 1.0).abs() < 0.05, "{diagnosis:?}");
    assert!((diagnosis.peak_bytes_per_second.unwrap() / (20.0 * 4096.0 / 0.103) - 1.0).abs() < 0.05);

    let assessment = assess(&Chain { slots: 16, job: job(40.0), ..Chain::default() }, false);
    assert_eq!(assessment.analysis.diagnosis.cause, Some(Cause::ForeignTraffic));
    let text = terminal::render(&assessment, None, terminal::Style::PLAIN);
    assert!(
        text.contains("private mount") && text.contains("sudo nfstune sweep nas:/data --options vers=3,"),
        "{text}"
    );
}

#[test]
fn a_job_that_passes_the_sweep_in_the_queue_does_not_hide_the_slots() {
    for requests in [2.0, 4.0, 6.0] {
        let job = Job { requests, goes_first: true, ..Job::default() };
        let diagnosis = assess(&Chain { slots: 16, job, ..Chain::default() }, false).analysis.diagnosis;
        assert_eq!((diagnosis.limit, diagnosis.knee.unwrap().value.round()), (Limit::RpcSlots, 16.0), "{requests}");
    }
}

#[test]
fn a_sweep_through_pauses_still_names_the_slots() {
    for first_seconds in [0.3, 2.0, 5.5, 7.0] {
        let pauses = Some(Pauses { first_seconds, every_seconds: 6.0, seconds: 2.5 });
        let diagnosis = assess(&Chain { slots: 16, pauses, ..Chain::default() }, false).analysis.diagnosis;
        assert_eq!((diagnosis.limit, diagnosis.knee.unwrap().value.round()), (Limit::RpcSlots, 16.0));
    }
}

#[test]
fn trials_tell_a_connection_from_the_server_among_tenants() {
    for seed in 0..4 {
        let chain = Chain { rtt_ms: 10.0, overhead_ms: 0.1, tenants: tenants(), ..Chain::default() };
        let lifted =
            assess_with_seed(&Chain { server_per_connection: 8.0, server_total: 32.0, ..chain.clone() }, true, seed);
        assert_eq!(lifted.analysis.diagnosis.limit, Limit::PerConnection, "{:?}", lifted.analysis.trials);
        let full = assess_with_seed(&Chain { server_total: 16.0, ..chain }, true, seed);
        assert!(changes(&full).is_empty(), "{:?}", full.analysis.trials);
    }
}

#[test]
fn a_server_that_refuses_is_not_pushed_deeper() {
    let assessment = assess(&Chain { refuse_past: 40.0, security: "sec=krb5p", ..Chain::default() }, false);
    let diagnosis = &assessment.analysis.diagnosis;
    assert_eq!(diagnosis.limit, Limit::ServerThrottle);
    assert!(diagnosis.doubts().any(|text| text.contains("Kerberos")));
    assert_eq!(assessment.analysis.series[0].steps.last().unwrap().depth, 64);
}

#[test]
fn trials_find_the_least_connections_that_fill_the_server() {
    for (per_connection, total, least) in [(16.0, 32.0, 2), (16.0, 48.0, 3), (8.0, 48.0, 6), (8.0, 100.0, 12)] {
        let assessment =
            assess(&Chain { server_per_connection: per_connection, server_total: total, ..Chain::default() }, true);
        assert_eq!(assessment.analysis.diagnosis.limit, Limit::PerConnection);
        let found: u32 = assessment.advice.changes[0].to.parse().unwrap();
        assert!(found == least || (least == 12 && found == 13), "{:?}", assessment.analysis.trials);
    }
}

#[test]
fn trials_add_connections_until_a_full_session_waits_for_none() {
    let chain = Chain { version: "4.1", session_grant: 30, server_per_connection: 6.0, ..Chain::default() };
    assert_eq!(changes(&assess(&chain, true)), ["nconnect=5"]);
}

#[test]
fn a_trial_that_ran_out_of_cpu_does_not_set_the_least_connections() {
    let chain = Chain { server_per_connection: 24.0, server_total: 72.0, ..Chain::default() };
    let busy_with_four = Chain { busy_with_connections: Some(4), ..chain };
    assert_eq!(changes(&assess(&busy_with_four, true)), ["nconnect=3"]);
}

#[test]
fn trials_that_do_not_help_change_nothing() {
    let assessment = assess(&Chain { server_total: 24.0, ..Chain::default() }, true);
    assert_eq!(assessment.analysis.diagnosis.limit, Limit::ServerCapacity);
    assert!(changes(&assessment).is_empty());
}

#[test]
fn trials_raise_session_slots_to_the_grant() {
    let assessment = assess(&Chain { version: "4.1", session_setting: 8, session_grant: 30, ..Chain::default() }, true);
    assert_eq!(changes(&assessment), ["nfs.max_session_slots=32"]);
}

#[test]
fn trials_follow_the_chain_from_the_slots_to_the_server() {
    let assessment = assess(&Chain { slots: 128, server_total: 480.0, ..Chain::default() }, true);
    assert_eq!(changes(&assessment), ["nconnect=4"]);
    let chain = assessment.analysis.trials.unwrap().chain;
    assert!(
        chain[0].starts_with("RPC slots at 128") && chain[1].starts_with("with nconnect=4, the server at"),
        "{chain:?}"
    );
}
