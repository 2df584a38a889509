//! Situations that operators have met, each with its right answer.

use super::{TCP_SLOTS, V3, V41};
use crate::advice::testing::{Node, gate, snapshot, throttle, verdict};
use crate::diagnosis::{Cause, Diagnosis, Limit, SeriesAnalysis};
use crate::host::{Host, Link, OpCounters, Xprt};
use crate::observe::StepStats;
use crate::run::{Pattern, SeriesEnd, StepRole};

/// Several exports of one server, on one connection, as the kernel prints them. The last is the one advised on.
fn sharing(mount_points: &[&str], fstab: &str) -> Node {
    let entry = |(index, at): (usize, &&str)| {
        format!(
            "device nas:{at} mounted on {at} with fstype nfs statvers=1.1\n\topts:\t{V3},mountaddr=10.0.0.1\n\tage:\t100\n\
             \txprt:\ttcp 700 1 1 0 0 900 900 0 900 0 2 0 0\n\tper-op statistics\n\tREAD: {index} {index} 0 9 9 0 9 9 0\n"
        )
    };
    let mountstats: String = mount_points.iter().enumerate().map(entry).collect();
    let host = Host::parse(&snapshot(&[("/proc/self/mountstats", &mountstats), ("/etc/fstab", fstab)]));
    Node { mount: host.mounts.last().unwrap().clone(), host, ..Node::new(V3) }
}

fn series(pattern: Pattern, limit: Limit, bytes_per_second: f64) -> SeriesAnalysis {
    let step = StepStats {
        depth: 1,
        block_bytes: 1 << 20,
        role: StepRole::Ladder,
        started_at: jiff::Timestamp::UNIX_EPOCH,
        seconds: 1.0,
        iops: 1.0,
        bytes_per_second,
        latency_ms: None,
        latency_p50_ms: None,
        latency_p99_ms: None,
        requests_per_second: None,
        rtt_ms: None,
        queue_ms: None,
        on_wire: None,
        queued: None,
        commit_ms: None,
        backlog: None,
        refusals: None,
        unseen_ms: None,
        beside: 0.0,
        set_aside: false,
    };
    SeriesAnalysis {
        operation: crate::run::Operation::Read,
        block_bytes: 1 << 20,
        pattern,
        requests_per_read: 1.0,
        in_flight_share: 1.0,
        end: SeriesEnd::Finished,
        diagnosis: Diagnosis { peak_bytes_per_second: Some(bytes_per_second), ..verdict(limit, None) },
        writes: None,
        fit: None,
        steps: vec![step],
        visits: Vec::new(),
    }
}

#[test]
fn a_healthy_default_mount_is_warned_only_of_read_ahead() {
    for options in [V3, V41] {
        let mut node = Node::new(options);
        assert!(node.inspect().findings.is_empty());
        node.mount.read_ahead_kb = Some(128);
        let said = node.inspect();
        assert_eq!((said.warnings(), said.changes()), (vec!["small-read-ahead"], vec![]));
    }
}

#[test]
fn a_second_mounts_ignored_nconnect_names_both_counts_and_every_mount() {
    let said = sharing(&["/home", "/data"], "nas:/data /data nfs vers=3,nconnect=4 0 0\n").inspect();
    assert_eq!(said.warnings(), ["nconnect-ignored"]);
    for part in ["nconnect=4", "/etc/fstab:1", "has 1 connection", "/home and /data", "remount is not enough"] {
        assert!(said.message("nconnect-ignored").contains(part), "{part}");
    }
    assert_eq!(said.changes(), ["nconnect=4"]);
}

#[test]
fn nconnect_is_advised_on_the_bonded_node_only() {
    let mut bonded = Node::new(V3);
    bonded.mount.link = Some(Link { member_bits_per_second: vec![1_000_000_000; 2], ..Link::default() });
    assert_eq!(bonded.assess(verdict(Limit::Network, Some(Cause::BondMember))).changes(), ["nconnect=2"]);
    assert!(Node::new(V3).assess(verdict(Limit::Network, Some(Cause::LinkRate))).changes().is_empty());
}

#[test]
fn slow_metadata_is_laid_to_the_cache_options_and_not_to_the_two_starting_slots() {
    let node = Node::new("vers=3,sync,noac,acregmax=0,lookupcache=none,nconnect=7");
    assert_eq!(node.inspect().warnings(), ["noac", "no-lookup-cache"]);
    let said = node.assess(verdict(Limit::Metadata, None));
    assert!(said.changes().is_empty() && said.findings.iter().all(|finding| !finding.message.contains("slot")));
    assert!(said.notes().contains("Pack small files") && said.notes().contains("coherence"));
}

#[test]
fn a_sysctl_that_runs_before_the_module_becomes_a_module_option() {
    let sysctl = [("/etc/sysctl.d/90-nfs.conf", "sunrpc.tcp_max_slot_table_entries = 128\n")];
    for live in [65536, 128] {
        let said = Node::new(V3).slots(live).configured(&sysctl).inspect();
        let message = said.message("sysctl-before-module");
        assert!(message.contains("to 128") && message.contains(&format!("live value is {live}")), "{message}");
        assert_eq!(said.changes(), [format!("{TCP_SLOTS}=128")]);
    }
}

#[test]
fn a_setting_made_by_hand_is_lost_at_reboot_and_a_module_option_is_not() {
    let node = Node::new(V3).slots(128);
    assert_eq!(node.inspect().warnings(), ["slots-lost-at-reboot"]);
    let kept = node.configured(&[("/etc/modprobe.d/nfs.conf", "options sunrpc tcp_max_slot_table_entries=128\n")]);
    assert!(kept.inspect().warnings().is_empty());
    assert!(kept.inspect().message("slot-cap-unreached").contains("128"));
}

#[test]
fn too_many_slots_are_capped_and_all_five_mounts_named() {
    let said = sharing(&["/a", "/b", "/c", "/d", "/e"], "").assess(throttle(128.0, 150.0));
    assert_eq!(said.changes(), [format!("{TCP_SLOTS}=128")]);
    assert!(said.advice.changes[0].takes_effect.contains("/a, /b, /c, /d and /e"));
}

#[test]
fn a_tiny_grant_is_fixed_on_the_server() {
    let said = Node::new(V41).server("anf").assess(gate(Limit::SessionSlots, Some(Cause::ServerGrant), 3));
    assert!(said.to("nconnect").or(said.to("nfs.max_session_slots")).is_none());
    assert!(said.notes().contains("The fix is on the server"));
}

#[test]
fn a_clean_sweep_does_not_hide_read_ahead_and_only_evidence_changes_it() {
    let mut node = Node::new(V3);
    node.mount.read_ahead_kb = Some(128);
    let clean = node.assess(verdict(Limit::None, None));
    assert_eq!((clean.warnings(), clean.changes()), (vec!["small-read-ahead"], vec![]));
    assert_eq!(node.assess(verdict(Limit::ReadAhead, None)).changes(), ["read_ahead_kb=4096"]);
    node.series = vec![series(Pattern::Sequential, Limit::None, 1e9), series(Pattern::Buffered, Limit::ReadAhead, 1e8)];
    assert_eq!(node.assess(verdict(Limit::None, None)).changes(), ["read_ahead_kb=4096"]);
    node.series[1] = series(Pattern::Buffered, Limit::None, 9e8);
    assert!(node.assess(verdict(Limit::None, None)).warnings().is_empty());
}

#[test]
fn a_throttle_in_any_series_stops_every_increase() {
    let mut node = Node::new(V3).slots(16);
    node.series =
        vec![series(Pattern::Sequential, Limit::RpcSlots, 1e9), series(Pattern::Random, Limit::ServerThrottle, 1e8)];
    assert!(node.assess(gate(Limit::RpcSlots, None, 16)).changes().is_empty());
}

#[test]
fn a_udev_rule_that_hits_every_device_is_found() {
    let rule = "SUBSYSTEM==\"bdi\", ACTION==\"add\", ATTR{read_ahead_kb}=\"15360\"\n";
    let said = Node::new(V3).configured(&[("/etc/udev/rules.d/99-ra.rules", rule)]).inspect();
    assert!(said.message("read-ahead-rule-too-broad").contains("99-ra.rules:1"));
}

#[test]
fn a_job_with_too_little_in_flight_is_told_to_read_in_parallel() {
    let said = Node::new(V3).slots(128).assess(verdict(Limit::Application, None));
    assert!(said.changes().is_empty() && said.notes().contains("in parallel"));
}

#[test]
fn a_sweep_of_a_share_with_credits_is_warned_of_beforehand() {
    let mut node = Node::new(V41);
    assert_eq!(node.adviser().caution(&node.host, &node.mount), None);
    node.mount.stats.export = "fs-0123.efs.eu-west-1.amazonaws.com:/".into();
    assert!(node.adviser().caution(&node.host, &node.mount).unwrap().contains("A sweep spends it"));
    let said = node.assess(verdict(Limit::Inconclusive, Some(Cause::Drift)));
    assert!(said.changes().is_empty() && said.notes().contains("No mount option helps"));
}

#[test]
fn a_hidden_queue_gets_no_more_concurrency_without_a_trial() {
    let mut proxied = Node::new("vers=4.0,proto=tcp,noresvport,port=20100,addr=127.0.0.1").slots(16);
    proxied.mount.stats.export = "127.0.0.1:/".into();
    assert!(proxied.inspect().message("local-proxy").contains("end at the proxy"));
    for node in [proxied, Node::new("vers=3,sec=krb5p").slots(16)] {
        let said = node.assess(gate(Limit::RpcSlots, None, 16));
        assert!(said.changes().is_empty() && said.notes().contains("needs a trial"), "{said:#?}");
    }
    let mut pnfs = Node::new(V41);
    pnfs.mount.stats.pnfs_driver = Some("LAYOUT_FLEX_FILES".into());
    assert!(pnfs.assess(gate(Limit::SessionSlots, Some(Cause::ClientSetting), 64)).changes().is_empty());
}

#[test]
fn risky_options_are_each_found() {
    let said = Node::new("vers=3,rsize=8192,sync,soft").inspect();
    assert_eq!(said.warnings(), ["small-rsize", "sync", "soft"]);
    assert_eq!(Node::new("vers=3,rsize=32768,proto=udp").inspect().warnings(), ["udp"]);
}

#[test]
fn nconnect_is_reported_where_the_kernel_or_the_server_lacks_it() {
    let mut old = Node::new(V3).configured(&[("/etc/fstab", "nas:/data /data nfs nconnect=4 0 0\n")]);
    old.host.kernel = Some("4.19.0".into());
    assert_eq!((old.inspect().warnings(), old.inspect().changes()), (vec!["nconnect-unsupported"], vec![]));
    assert_eq!(Node::new("vers=4.1,nconnect=4").server("aws-efs").inspect().warnings(), ["server-nconnect-limit"]);
}

#[test]
fn trouble_in_the_counters_is_found_and_idle_reconnects_are_not() {
    let mut node = Node::new("vers=3,nconnect=4");
    let xprt = Xprt { connects: Some(50), sends: 10_000, pending_sum: Some(40_000), ..Xprt::default() };
    (node.mount.stats.xprts, node.mount.stats.age_seconds) = (vec![xprt; 4], Some(86_400));
    assert!(node.inspect().warnings().is_empty());
    let read = OpCounters { ops: 40_000, transmissions: 40_500, major_timeouts: 2, ..OpCounters::default() };
    node.mount.stats.operations.insert("READ".into(), read);
    node.mount.stats.age_seconds = Some(600);
    node.mount.stats.xprts[2].pending_sum = Some(400_000);
    assert_eq!(node.inspect().warnings(), ["resends", "timeouts", "reconnects", "lagging-connection"]);
}

#[test]
fn a_backlog_shows_a_slot_cap_where_no_setting_does() {
    let mut node = Node::new(V3);
    node.host.settings.tcp_max_slot_table_entries = None;
    node.mount.stats.xprts = vec![Xprt { sends: 1000, most_slots_used: Some(128), ..Xprt::default() }];
    assert!(node.inspect().warnings().is_empty());
    node.mount.stats.xprts[0].backlog_sum = 90_000;
    assert!(node.inspect().message("slot-cap-in-counters").contains("capped at 128"));
}

#[test]
fn read_ahead_is_set_against_nfs_conf_even_where_its_udev_rule_is_not_seen() {
    let mut node = Node::new(V3).configured(&[("/etc/nfs.conf", "[nfsrahead]\nnfs=8190\n")]);
    node.mount.read_ahead_kb = Some(8188);
    assert!(node.inspect().warnings().is_empty());
    node.mount.read_ahead_kb = Some(4096);
    assert_eq!(node.inspect().warnings(), ["nfsrahead-not-run"]);
}

#[test]
fn the_read_ahead_of_old_kernels_may_be_lost_only_on_a_new_one() {
    let mut node = Node::new(V3);
    node.mount.read_ahead_kb = Some(15360);
    assert!(node.inspect().message("read-ahead-may-be-lost").contains("15360 KiB"));
    node.host.kernel = Some("4.19.0".into());
    assert!(node.inspect().findings.is_empty());
}

#[test]
fn a_configured_nconnect_that_the_server_lacks_is_to_be_removed() {
    let node = Node::new(V41).server("aws-efs").configured(&[("/etc/fstab", "nas:/data /data nfs nconnect=4 0 0\n")]);
    assert!(node.inspect().message("server-nconnect-configured").contains("Remove it"));
    assert_eq!(node.inspect().to("nconnect"), None);
}
