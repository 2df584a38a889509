//! Simulated fleets: nodes with a slot ceiling, on a server that serves so many requests at once and queues the rest.

mod explanations;
mod short_windows;

use super::node::{Observed, Window};
use super::*;
use crate::compare::{Aspect, Setup};
use crate::diagnosis::Confidence;
use crate::diagnosis::job::JobLoad;
use crate::run::{Pattern, Workload};

const START: f64 = 1.8e9;
const SLOT_SECONDS: f64 = 4.0;
const SERVICE_SECONDS: f64 = 0.1;
const DEPTHS: [f64; 7] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0];

/// Nodes with these slots, started together. `served` gives the requests in service for those on the wire.
fn together(slots: &[u32], noise: f64, served: impl Fn(f64) -> f64) -> Vec<Node> {
    let mut random = fastrand::Rng::with_seed(slots.len() as u64);
    let offered = DEPTHS.map(|depth| slots.iter().map(|slots| depth.min(f64::from(*slots))).sum::<f64>());
    let node = |(index, own): (usize, &u32)| {
        let window = |(step, depth): (usize, &f64)| {
            let on_wire = depth.min(f64::from(*own));
            let scatter = (noise * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0)).exp();
            let requests_per_second = scatter * on_wire / offered[step] * served(offered[step]) / SERVICE_SECONDS;
            let start = START + step as f64 * SLOT_SECONDS + 1.0 + 0.05 * random.f64();
            let (bytes_per_second, queued) = (4096.0 * requests_per_second, depth - on_wire);
            Window {
                start,
                end: start + 3.0,
                requests: *depth,
                bytes_per_second,
                requests_per_second,
                on_wire,
                queued,
                refusals: 0.0,
            }
        };
        let windows: Vec<Window> = DEPTHS.iter().enumerate().map(window).collect();
        let peak_bytes_per_second = windows.iter().map(|window| window.bytes_per_second).reduce(f64::max);
        Node {
            host: format!("n{index}"),
            name: format!("n{index}"),
            client: format!("n{index}"),
            file: format!("n{index}.json"),
            mount_point: "/data".into(),
            export: Some("nas:/srv".into()),
            started_at: jiff::Timestamp::UNIX_EPOCH,
            outcome: Outcome::Complete,
            settings: NodeSettings { rpc_slots: Some(*own), ..NodeSettings::default() },
            diagnosis: Diagnosis { limit: Limit::BeyondClient, peak_bytes_per_second, ..Diagnosis::default() },
            share: None,
            observed: Observed {
                workload: Some(Workload::reads(Pattern::Random, 4096)),
                export: Some((format!("10.0.{index}.1"), "srv".into())),
                setup: Setup::with(&[(Aspect::RpcSlots, &own.to_string()), (Aspect::ServerAddress, "10.0.0.1")]),
                has_names: true,
                start_at: Some(START),
                began: START,
                first_step: Some(windows[0].start),
                windows,
                fingerprint: index as u64,
                ..Observed::default()
            },
        }
    };
    slots.iter().enumerate().map(node).collect()
}

fn sharing(slots: &[u32], limit: f64) -> Vec<Node> {
    together(slots, 0.01, |offered| offered.min(limit))
}

fn shift(node: &mut Node, seconds: f64) {
    node.observed
        .windows
        .iter_mut()
        .for_each(|window| (window.start, window.end) = (window.start + seconds, window.end + seconds));
    node.observed.first_step = Some(node.observed.windows[0].start);
    node.observed.began = node.observed.windows[0].start - 1.0;
}

fn fleet(nodes: Vec<Node>) -> Fleet {
    Fleet::of(nodes, Vec::new(), None)
}

fn stragglers(fleet: &Fleet) -> Vec<&str> {
    fleet.stragglers.iter().map(|straggler| straggler.host.as_str()).collect()
}

fn problems(fleet: &Fleet) -> Vec<(ProblemKind, &str)> {
    fleet.problems.iter().map(|problem| (problem.kind, problem.file.as_str())).collect()
}

#[track_caller]
fn assert_full_at(fleet: &Fleet, limit: f64) {
    let diagnosis = fleet.diagnosis.as_ref().unwrap();
    assert_eq!(diagnosis.limit, Limit::ServerCapacity, "{diagnosis:?}");
    let served = diagnosis.peak_bytes_per_second.unwrap() / 4096.0 * SERVICE_SECONDS;
    for found in [diagnosis.knee.unwrap().value, served] {
        assert!((found / limit - 1.0).abs() < 0.07, "{found} for {limit}");
    }
}

#[test]
fn the_shared_limit_and_the_node_with_a_quarter_of_the_slots_are_found() {
    for (slots, limit) in [(16, 20.0), (16, 30.0), (16, 40.0), (32, 48.0), (64, 100.0)] {
        let fleet = fleet(sharing(&[slots, slots, slots / 4, slots], limit));
        assert_full_at(&fleet, limit);
        assert_eq!((stragglers(&fleet), problems(&fleet), fleet.clients), (vec!["n2"], vec![], 4));
        assert!((fleet.nodes[2].share.unwrap().fraction - 1.0 / 13.0).abs() < 0.01);
    }
}

#[test]
fn fewer_slots_count_even_where_no_step_met_them() {
    assert_eq!(stragglers(&fleet(sharing(&[512, 128, 512, 512], 24.0))), ["n1"]);
}

#[test]
fn a_ceiling_that_no_setting_shows_is_found_by_the_counters() {
    let mut nodes = sharing(&[32, 32, 32, 8], 24.0);
    nodes.iter_mut().for_each(|node| node.settings = NodeSettings::default());
    assert_eq!(fleet(nodes).stragglers[0].differences[0].what, "requests on the wire");
}

#[test]
fn noise_makes_no_straggler_and_a_slow_node_is_one() {
    for (size, noise) in [(2, 0.05), (4, 0.07), (60, 0.1), (500, 0.15)] {
        let mut nodes = together(&vec![32; size], noise, |offered| offered);
        let healthy = fleet(nodes.clone());
        assert_eq!((stragglers(&healthy), problems(&healthy)), (vec![], vec![]), "{size} nodes");
        nodes[1].observed.windows.iter_mut().for_each(|window| window.bytes_per_second *= 0.3);
        assert_eq!(stragglers(&fleet(nodes)), ["n1"], "{size} nodes");
    }
}

#[test]
fn a_watched_job_straggles_if_it_waits_longer_and_gets_less_but_not_if_it_asks_for_less() {
    let mut nodes = sharing(&[32; 6], 1000.0);
    let loads = [(4.0, 400.0), (4.0, 410.0), (4.0, 100.0), (1.0, 100.0), (16.0, 400.0), (4.0, 395.0)];
    for (node, (in_flight, requests_per_second)) in nodes.iter_mut().zip(loads) {
        let bytes_per_second = 4096.0 * requests_per_second;
        let job = Some(JobLoad { in_flight, requests_per_second, bytes_per_second, ..JobLoad::default() });
        node.observed = Observed { job, is_watch: true, fingerprint: node.observed.fingerprint, ..Observed::default() };
    }
    assert_eq!(stragglers(&fleet(nodes)), ["n2"]);
}

#[test]
fn slot_tables_in_the_nodes_are_not_taken_for_a_full_server() {
    let diagnosis = fleet(sharing(&[8; 4], 1000.0)).diagnosis.unwrap();
    assert_eq!((diagnosis.limit, diagnosis.knee), (Limit::None, None));
}

#[test]
fn full_links_are_not_taken_for_a_full_server() {
    let mut nodes = sharing(&[64; 4], 24.0);
    nodes.iter_mut().for_each(|node| node.diagnosis.limit = Limit::Network);
    assert_eq!(fleet(nodes).diagnosis.unwrap().limit, Limit::Network);
}

#[test]
fn a_limit_of_each_node_hides_the_server_unless_the_others_load_slowed_one() {
    for limit in [Limit::ClientCpu, Limit::PerConnection] {
        let with_slots = |slots: &[u32]| {
            let mut nodes = sharing(slots, 30.0);
            nodes.iter_mut().for_each(|node| node.diagnosis.limit = limit);
            fleet(nodes)
        };
        assert_eq!(with_slots(&[64; 4]).diagnosis.unwrap().limit, limit);
        assert_full_at(&with_slots(&[16, 16, 4, 16]), 30.0);
    }
}

#[test]
fn a_run_made_alone_tells_a_shared_limit_from_each_nodes_own() {
    let with_alone = |limit| {
        let mut alone = sharing(&[64; 5], 5.0 * limit).remove(4);
        alone.observed.start_at = None;
        shift(&mut alone, -600.0);
        fleet([sharing(&[64; 4], 24.0), vec![alone]].concat()).diagnosis.unwrap()
    };
    assert_eq!(fleet(sharing(&[64; 4], 24.0)).diagnosis.unwrap().also, [Limit::PerConnection]);
    assert_eq!((with_alone(24.0).limit, with_alone(24.0).confidence), (Limit::ServerCapacity, Confidence::High));
    assert_eq!(with_alone(6.0).limit, Limit::BeyondClient);
}

#[test]
fn a_run_that_a_wrong_clock_sets_apart_is_not_taken_for_one_made_alone() {
    let mut nodes = sharing(&[64; 5], 30.0);
    shift(&mut nodes[4], 3600.0);
    let diagnosis = fleet(nodes).diagnosis.unwrap();
    assert_eq!(diagnosis.limit, Limit::ServerCapacity);
    assert!(diagnosis.unknown[0].to_string().contains("lack 1 run"), "{:?}", diagnosis.unknown);
}

#[test]
fn a_server_that_slows_under_the_fleet_throttles() {
    let slowing = |offered: f64| if offered > 64.0 { 64.0 * 64.0 / offered } else { offered };
    let diagnosis = fleet(together(&[64; 4], 0.01, slowing)).diagnosis.unwrap();
    assert_eq!((diagnosis.limit, diagnosis.collapse.unwrap().value.round()), (Limit::ServerThrottle, 64.0));
}

#[test]
fn runs_at_different_times_are_compared_and_never_added_up() {
    let mut nodes = sharing(&[32, 8, 32], 1000.0);
    for (index, node) in nodes.iter_mut().enumerate() {
        node.observed.start_at = None;
        shift(node, 60.0 * index as f64);
    }
    let fleet = fleet(nodes);
    assert!(fleet.diagnosis.is_none() && fleet.steps.is_empty() && fleet.problems.is_empty());
    assert_eq!(stragglers(&fleet), ["n1"]);
}

#[test]
fn late_doubled_and_misdated_runs_are_named_and_the_rest_count() {
    let mut nodes = sharing(&[16; 5], 30.0);
    nodes[4].observed.windows.drain(..2);
    shift(&mut nodes[4], 0.0);
    let mut extra = sharing(&[16; 8], 1000.0).split_off(5);
    shift(&mut extra[0], 3600.0);
    shift(&mut extra[1], -3600.0);
    let copy = Node { file: "copy.json".into(), ..nodes[0].clone() };
    let fleet = fleet([nodes, extra, vec![copy]].concat());
    use ProblemKind::{Duplicate, Late, WrongClock};
    let expected = [
        (Duplicate, "copy.json"),
        (Late, "n4.json"),
        (Late, "n5.json"),
        (WrongClock, "n6.json"),
        (WrongClock, "n7.json"),
    ];
    assert_eq!((problems(&fleet), stragglers(&fleet)), (expected.to_vec(), vec![]));
    assert_full_at(&fleet, 30.0);
}

#[test]
fn clients_with_one_host_name_all_count() {
    let mut nodes = sharing(&[16, 16, 16, 4], 24.0);
    nodes.iter_mut().for_each(|node| node.host = "box".into());
    let fleet = fleet(nodes);
    assert_eq!((fleet.clients, fleet.stragglers[0].name.as_str()), (4, "box (n3.json)"));
}

#[test]
fn another_server_or_block_size_is_neither_added_nor_compared() {
    let mut nodes = sharing(&[32, 32, 32, 4, 4], 1000.0);
    nodes[3].observed.export = Some(("10.9.9.9".into(), "home".into()));
    nodes[4].observed.workload = Some(Workload::reads(Pattern::Sequential, 1 << 20));
    let fleet = fleet(nodes);
    assert_eq!(problems(&fleet), [(ProblemKind::Unlike, "n3.json"), (ProblemKind::Unlike, "n4.json")]);
    assert_eq!((fleet.steps[0].nodes, fleet.stragglers.len()), (3, 0));
}

#[test]
fn a_window_that_misses_the_others_makes_no_collapse() {
    let mut nodes = sharing(&[64; 4], 24.0);
    let last = nodes[0].observed.windows.last_mut().unwrap();
    (last.start, last.end) = (last.end + 0.1, last.end + 0.5);
    let fleet = fleet(nodes);
    assert_full_at(&fleet, 24.0);
    assert_eq!(fleet.steps.len(), DEPTHS.len() - 1);
}
