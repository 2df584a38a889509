//! Which limit each kind of job is given, and how firmly.

use crate::diagnosis::job::testing::{Load, Simulated, calls, reads};
use crate::diagnosis::{Cause, Confidence, Limit};
use crate::observe::Access;
use crate::run::Operation;

const KIB: f64 = 1024.0;

fn behind_the_cap(rtt_ms: f64) -> Load {
    Load { queued: 76.0, ..reads(124.0, rtt_ms) }
}

#[test]
fn a_full_slot_table_is_named_under_its_own_operation_and_not_as_proof() {
    for (call, operation) in [("READ", Operation::Read), ("WRITE", Operation::Write)] {
        let found = Simulated::with_slots(128).run(5, &[Load { call, ..behind_the_cap(50.0) }]).analysed().diagnosis;
        assert_eq!((found.limit, found.operation, found.confidence), (Limit::RpcSlots, operation, Confidence::Medium));
        assert_eq!((found.ceiling.unwrap().value, found.knee), (128, None));
        assert!(found.next_step.unwrap().contains("sweep"));
    }
}

#[test]
fn an_unchanged_round_trip_proves_the_gate() {
    let job = Simulated::with_slots(128).run(2, &[reads(4.0, 49.0)]).run(8, &[behind_the_cap(50.0)]).analysed();
    assert_eq!((job.diagnosis.limit, job.diagnosis.confidence), (Limit::RpcSlots, Confidence::High));
}

#[test]
fn a_full_slot_table_before_a_slow_server_is_a_symptom() {
    let job = Simulated::with_slots(128).run(2, &[reads(4.0, 100.0)]).run(8, &[behind_the_cap(520.0)]).analysed();
    assert_eq!((job.diagnosis.limit, job.diagnosis.ceiling.unwrap().value), (Limit::BeyondClient, 128));
}

#[test]
fn a_round_trip_that_was_lower_at_a_lighter_load_names_both_limits() {
    let job = Simulated::with_slots(128).run(2, &[reads(4.0, 100.0)]).run(8, &[behind_the_cap(180.0)]).analysed();
    assert_eq!((job.diagnosis.limit, job.diagnosis.confidence), (Limit::BeyondClient, Confidence::Low));
    assert_eq!(job.diagnosis.also, [Limit::RpcSlots]);
}

#[test]
fn short_bursts_still_fill_the_gate() {
    let job = Simulated::with_slots(128).run(6, &[Load { duty: 0.2, ..behind_the_cap(20.0) }]).analysed();
    assert_eq!(job.diagnosis.limit, Limit::RpcSlots);
    super::assert_near(job.read.on_wire.unwrap(), 124.0);
}

#[test]
fn a_queue_without_a_backlog_is_the_session_unless_it_has_let_more_through() {
    let load = Load { queued: 90.0, ..reads(29.0, 50.0) };
    let found = Simulated::new("vers=4.1").run(5, &[load]).analysed().diagnosis;
    assert_eq!((found.limit, found.cause), (Limit::SessionSlots, Some(Cause::ServerGrant)));

    let mut wider = Simulated::new("vers=4.1");
    wider.most_slots_used = 64;
    assert_eq!(wider.run(5, &[load]).analysed().diagnosis.limit, Limit::Inconclusive);
}

#[test]
fn the_pause_after_a_refusal_is_no_gate() {
    let load = Load { queued: 23.0, refused_share: 0.03, ..reads(22.0, 100.0) };
    let found = Simulated::new("vers=4.1").run(6, &[load]).analysed().diagnosis;
    assert_eq!((found.limit, found.cause), (Limit::ServerThrottle, Some(Cause::Refusals)));
}

#[test]
fn two_direct_reads_are_the_application_with_room_to_spare() {
    let job = Simulated::with_slots(128).run(5, &[reads(2.0, 50.0)]).analysed();
    assert_eq!((job.diagnosis.limit, job.load.unwrap().could_take), (Limit::Application, Some(128.0)));
    assert!(job.diagnosis.summary.contains("2.00 reads") && job.diagnosis.summary.contains("128"));
}

#[test]
fn a_deep_load_without_a_queue_is_not_blamed_on_anybody_firmly() {
    let found = Simulated::new("vers=3").run(5, &[reads(64.0, 260.0)]).analysed().diagnosis;
    assert_eq!(
        (found.limit, found.confidence, found.also),
        (Limit::BeyondClient, Confidence::Low, vec![Limit::Application])
    );
}

#[test]
fn a_deep_load_is_judged_by_what_it_did_to_the_round_trip() {
    for (rtt_ms, limit) in [(260.0, Limit::BeyondClient), (104.0, Limit::Application)] {
        let job = Simulated::new("vers=3").run(1, &[reads(4.0, 100.0)]).run(9, &[reads(64.0, rtt_ms)]).analysed();
        assert_eq!(job.diagnosis.limit, limit);
        assert!(job.diagnosis.confidence > Confidence::Low);
    }
}

#[test]
fn a_job_that_the_server_slowed_is_not_blamed_for_its_depth_or_its_read_ahead() {
    for fast in [reads(2.0, 2.0), Load { bytes: 128.0 * KIB, access: Access::Buffered, ..reads(1.8, 2.0) }] {
        let found = Simulated::new("vers=3").run(5, &[fast]).run(30, &[Load { rtt_ms: 100.0, ..fast }]).analysed();
        assert_eq!((found.diagnosis.limit, found.diagnosis.confidence), (Limit::BeyondClient, Confidence::Low));
    }
}

#[test]
fn a_job_that_starts_on_a_server_far_slower_than_usual_is_not_blamed() {
    for (usual, limit) in [(reads(1.0, 0.5), Limit::Application), (calls("LOOKUP", 1.0, 0.5), Limit::Metadata)] {
        let found = |rtt_ms| {
            let now = Load { rtt_ms, ..usual };
            Simulated::new("vers=3").run(5, &[usual]).unwatched().run(10, &[now]).analysed().diagnosis.limit
        };
        // The first is a disk's seek.
        assert_eq!([found(9.0), found(80.0)], [limit, Limit::BeyondClient]);
    }
}

#[test]
fn a_save_that_waits_for_one_commit_waits_for_the_server_and_one_that_commits_each_write_does_not() {
    let (flush, commit) = (Load { call: "WRITE", ..reads(32.0, 10.0) }, calls("COMMIT", 4.0, 4000.0));
    let found = Simulated::new("vers=3").run(1, &[flush]).hang(3).run(1, &[commit]).analysed().diagnosis;
    assert_eq!((found.limit, found.operation), (Limit::BeyondClient, Operation::Write));
    assert!(found.evidence[0].contains("COMMIT"), "{:?}", found.evidence);

    let each = [Load { call: "WRITE", ..reads(0.1, 1.0) }, calls("COMMIT", 0.9, 9.0)];
    assert_eq!(Simulated::new("vers=3").run(5, &each).analysed().diagnosis.limit, Limit::Application);
}

#[test]
fn the_last_replies_of_a_deep_load_are_no_proof_of_headroom() {
    let (deep, tail) = (reads(64.0, 260.0), Load { duty: 0.25, ..reads(64.0, 260.0) });
    let job = Simulated::new("vers=3").run(5, &[deep]).run(1, &[tail]).idle(1).analysed();
    assert_eq!((job.diagnosis.limit, job.diagnosis.confidence), (Limit::BeyondClient, Confidence::Low));
    super::assert_near(job.read.on_wire.unwrap(), 64.0);
}

#[test]
fn the_first_replies_of_a_deep_load_are_no_proof_of_headroom() {
    let start = Load { duty: 0.26, ..reads(32.0, 260.0) };
    let found = Simulated::new("vers=3").run(1, &[start]).run(5, &[reads(64.0, 260.0)]).analysed().diagnosis;
    assert_eq!((found.limit, found.confidence), (Limit::BeyondClient, Confidence::Low));
}

#[test]
fn a_flush_names_its_full_slot_table_only_if_its_first_writes_were_no_quicker() {
    let flush =
        Load { call: "WRITE", access: Access::Buffered, queued: 3000.0, backlog_share: 0.1, ..reads(31.0, 100.0) };
    let found = |first: Load| Simulated::with_slots(32).run(1, &[first]).run(4, &[flush]).analysed().diagnosis;
    assert_eq!(found(flush).limit, Limit::RpcSlots);
    assert_eq!(found(Load { rtt_ms: 96.0, ..flush }).limit, Limit::BeyondClient);

    let too_fast_to_tell = Simulated::with_slots(32).run(5, &[Load { rtt_ms: 2.0, ..flush }]).analysed().diagnosis;
    assert_eq!((too_fast_to_tell.cause, too_fast_to_tell.also[0]), (Some(Cause::RoomUnknown), Limit::RpcSlots));
}

#[test]
fn a_job_with_a_few_requests_is_blamed_only_where_the_mount_shows_room() {
    let found = |loads: &[Load]| {
        let mut mount = Simulated::new("vers=3");
        loads.iter().for_each(|load| _ = mount.run(2, &[*load]));
        mount.run(20, &[reads(6.0, 5.0)]).analysed().diagnosis
    };
    let alone = found(&[]);
    assert_eq!((alone.cause, alone.is_sound(), alone.needs_a_sweep()), (Some(Cause::RoomUnknown), true, true));
    let beside = |load: Load| Some(found(&[load])).map(|found| (found.limit, found.confidence)).unwrap();
    assert_eq!(beside(reads(24.0, 5.0)), (Limit::Application, Confidence::High));
    assert_eq!(beside(reads(2.0, 5.0)), (Limit::Application, Confidence::Medium));
    assert_eq!(beside(reads(2.0, 4.3)), (Limit::BeyondClient, Confidence::Low));
    assert_eq!(beside(reads(2.0, 2.0)), (Limit::BeyondClient, Confidence::Medium));
    assert_eq!(Simulated::new("vers=3").run(5, &[reads(6.0, 0.3)]).analysed().diagnosis.limit, Limit::Application);
}

#[test]
fn reads_beside_writes_are_no_lighter_load_than_as_many_reads() {
    let (alone, mixed) = (reads(12.0, 50.0), [reads(6.2, 50.0), Load { call: "WRITE", ..reads(5.8, 50.0) }]);
    for (first, second) in [(3, 20), (20, 3)] {
        let found = Simulated::new("vers=3").run(first, &[alone]).run(second, &mixed).analysed().diagnosis;
        assert_eq!((found.limit, found.confidence), (Limit::BeyondClient, Confidence::Low));
    }
}

#[test]
fn a_deeper_load_that_was_much_slower_and_gained_little_shows_no_room() {
    let found = |rtt_ms| {
        Simulated::new("vers=3").run(3, &[reads(24.0, rtt_ms)]).run(30, &[reads(6.0, 5.0)]).analysed().diagnosis.limit
    };
    assert_eq!([8.0, 14.0, 20.0].map(found), [Limit::Application, Limit::Inconclusive, Limit::BeyondClient]);
}

#[test]
fn writes_that_are_no_slower_than_reads_do_not_wait_for_stable_storage() {
    let loads = [reads(2.9, 90.0), Load { call: "WRITE", ..reads(3.1, 90.0) }, calls("GETATTR", 0.001, 0.2)];
    assert_eq!(Simulated::new("vers=3").run(9, &loads).analysed().diagnosis.cause, Some(Cause::RoomUnknown));
    assert_eq!(Simulated::new("vers=3").run(9, &loads[1..]).analysed().diagnosis.cause, Some(Cause::StableStorage));
}

#[test]
fn slow_replies_and_a_long_queue_are_not_the_job_s_fault() {
    for load in [reads(1.0, 500.0), calls("GETATTR", 1.0, 500.0)] {
        assert_eq!(Simulated::new("vers=3").run(20, &[load]).analysed().diagnosis.cause, Some(Cause::SlowReplies));
    }
    let queued = Simulated::new("vers=4.1").run(5, &[Load { queued: 0.8, ..reads(0.2, 10.0) }]).analysed();
    assert_eq!(queued.diagnosis.cause, Some(Cause::Unaccounted));
}

#[test]
fn two_reads_that_are_slow_to_be_sent_are_no_session_limit() {
    let load = Load { queued: 0.7, ..reads(1.1, 0.5) };
    assert_eq!(Simulated::new("vers=4.1").run(5, &[load]).analysed().diagnosis.limit, Limit::Application);
}

#[test]
fn a_backlog_names_the_slot_table_with_doubt_where_the_wire_is_half_empty() {
    let found = Simulated::with_slots(128).run(5, &[Load { queued: 140.0, ..reads(60.0, 50.0) }]).analysed().diagnosis;
    assert_eq!((found.limit, found.confidence), (Limit::RpcSlots, Confidence::Low));
}

#[test]
fn small_files_are_metadata_even_at_one_for_each_sample() {
    let loads = [Load { opens_each: 1.0, access: Access::Buffered, ..reads(0.9, 900.0) }, calls("LOOKUP", 0.02, 10.0)];
    assert_eq!(Simulated::new("vers=3").run(20, &loads).analysed().diagnosis.operation, Operation::Metadata);
}

#[test]
fn a_plain_copy_at_the_default_read_ahead_is_limited_by_it() {
    let stream = Load { bytes: 128.0 * KIB, access: Access::Buffered, ..reads(1.8, 1.0) };
    assert_eq!(Simulated::new("vers=3").run(5, &[stream]).analysed().diagnosis.limit, Limit::ReadAhead);
}

#[test]
fn read_ahead_is_not_blamed_for_random_reads_or_a_slow_reader() {
    let random = Load { access: Access::Buffered, ..reads(1.0, 1.0) };
    let slow = Load { bytes: 128.0 * KIB, on_wire: 0.05, ..random };
    for load in [random, slow] {
        assert_eq!(Simulated::new("vers=3").run(5, &[load]).analysed().diagnosis.limit, Limit::Application);
    }
}

#[test]
fn a_mapped_checkpoint_on_one_thread_is_the_application_at_any_read_ahead() {
    for (read_ahead_kb, bytes, on_wire, duty) in [(128, 128.0 * KIB, 1.0, 1.0), (15360, 1024.0 * KIB, 12.0, 0.5)] {
        let mut mount = Simulated::new("vers=3");
        mount.read_ahead_kb = read_ahead_kb;
        let job = mount.run(5, &[Load { bytes, duty, access: Access::Mmap, ..reads(on_wire, 5.0) }]).analysed();
        assert_eq!((job.diagnosis.limit, job.load.unwrap().access), (Limit::Application, Some(Access::Mmap)));
    }
}

#[test]
fn lookups_without_caching_are_metadata_and_not_two_slots() {
    let loads = [calls("GETATTR", 0.6, 1.0), calls("LOOKUP", 0.3, 1.0)];
    let found = Simulated::new("vers=3,noac,lookupcache=none,nconnect=7").run(5, &loads).analysed().diagnosis;
    assert_eq!((found.limit, found.operation, found.ceiling), (Limit::Metadata, Operation::Metadata, None));
}

#[test]
fn small_files_are_metadata_even_where_their_reads_take_the_time() {
    let loads = [Load { opens_each: 1.0, access: Access::Buffered, ..reads(0.9, 20.0) }, calls("LOOKUP", 0.09, 1.0)];
    let job = Simulated::new("vers=3").run(5, &loads).analysed();
    assert_eq!((job.diagnosis.limit, job.load.unwrap().small_files), (Limit::Metadata, true));
}

#[test]
fn the_limit_that_took_longest_wins_and_the_other_is_named() {
    let save = Load { call: "WRITE", ..behind_the_cap(50.0) };
    let found = Simulated::with_slots(128).run(6, &[reads(1.0, 50.0)]).run(4, &[save]).analysed().diagnosis;
    assert_eq!(
        (found.limit, found.operation, found.also),
        (Limit::Application, Operation::Read, vec![Limit::RpcSlots])
    );
}

#[test]
fn lease_renewals_leave_a_mount_idle() {
    let job = Simulated::new("vers=4.1").run(30, &[calls("SEQUENCE", 0.001, 1.0)]).analysed();
    assert_eq!((job.diagnosis.cause, job.metadata.requests), (Some(Cause::Idle), 0));
}

#[test]
fn the_calls_of_a_monitor_or_of_a_start_are_no_metadata_limit() {
    let monitor = Simulated::new("vers=3").run(60, &[calls("GETATTR", 0.002, 1.0)]).analysed();
    let start = Simulated::new("vers=3").run(1, &[calls("LOOKUP", 0.04, 1.0)]).idle(30).analysed();
    assert_eq!([monitor, start].map(|job| job.diagnosis.cause), [Some(Cause::Idle); 2]);

    let burst = Simulated::new("vers=3").idle(100).run(1, &[calls("LOOKUP", 0.5, 1.0)]).idle(100).analysed();
    assert_eq!(burst.diagnosis.limit, Limit::Metadata);
}

#[test]
fn a_few_calls_have_a_latency_and_no_rate() {
    let job = Simulated::new("vers=3").run(5, &[reads(2.0, 50.0), calls("LOOKUP", 0.01, 10.0)]).analysed();
    assert_eq!((job.metadata.latency_ms, job.metadata.requests_per_second), (Some(10.0), None));
}

#[test]
fn an_impossible_difference_gives_no_verdict() {
    let job = Simulated::new("vers=3").run(3, &[Load { queued: 1e15, ..reads(2.0, 50.0) }]).analysed();
    assert_eq!((job.diagnosis.limit, job.diagnosis.cause), (Limit::Inconclusive, Some(Cause::CounterReset)));
}

#[test]
fn state_recovery_is_a_loop_only_if_it_goes_on() {
    let (storm, job) = (calls("SEQUENCE", 0.9, 1.0), reads(2.0, 50.0));
    assert_eq!(Simulated::new("vers=4.1").run(10, &[storm]).analysed().diagnosis.limit, Limit::StateRecovery);
    let once = Simulated::new("vers=4.1").run(1, &[storm]).run(9, &[job]).analysed();
    assert_eq!(once.diagnosis.limit, Limit::Application);
    let cheap = Simulated::new("vers=4.1").run(10, &[calls("SEQUENCE", 0.02, 0.2), job]).analysed().diagnosis;
    assert_eq!((cheap.limit, cheap.confidence), (Limit::StateRecovery, Confidence::Medium));
}
