//! A simulated mount that books a stated load in the kernel's formats, for a recorder to watch.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::figures::JobAnalysis;
use crate::observe::{Access, Recorder};
use crate::run::{Baseline, HostSnapshot, Kind, Run, Sample, Target, Watch};

const CALLS: [&str; 7] = ["NULL", "GETATTR", "LOOKUP", "READ", "WRITE", "COMMIT", "SEQUENCE"];
const TRANSPORT: &str = "/sys/kernel/sunrpc/xprt-switches/switch-1/xprt-1-tcp";

/// Requests of one call, at a steady depth.
#[derive(Clone, Copy)]
pub struct Load {
    pub call: &'static str,
    pub bytes: f64,
    pub on_wire: f64,
    pub queued: f64,
    pub rtt_ms: f64,
    pub access: Access,
    /// The share of each second in which it runs.
    pub duty: f64,
    pub opens_each: f64,
    pub refused_share: f64,
    /// The part of `queued` that each send still finds in the backlog.
    pub backlog_share: f64,
}

/// Direct reads of 4 KiB.
pub fn reads(on_wire: f64, rtt_ms: f64) -> Load {
    let (call, bytes, access) = ("READ", 4096.0, Access::Direct);
    Load {
        call,
        bytes,
        on_wire,
        queued: 0.0,
        rtt_ms,
        access,
        duty: 1.0,
        opens_each: 0.0,
        refused_share: 0.0,
        backlog_share: 1.0,
    }
}

pub fn calls(call: &'static str, on_wire: f64, rtt_ms: f64) -> Load {
    Load { call, bytes: 0.0, ..reads(on_wire, rtt_ms) }
}

#[derive(Clone, Default)]
struct Counters {
    age: u64,
    /// Requests, queue and round trip.
    rows: BTreeMap<&'static str, [f64; 3]>,
    bytes: [f64; 6],
    opens: f64,
    delays: f64,
    timed_out_reads: f64,
    sends: f64,
    replies: f64,
    on_wire_sum: f64,
    backlog_sum: f64,
    outstanding: u64,
}

pub struct Simulated {
    pub options: String,
    /// `None` is a kernel that does not show its transports.
    pub slots: Option<u32>,
    pub read_ahead_kb: u64,
    pub gpu_busy_share: Option<f64>,
    pub baseline: Option<Baseline>,
    pub most_slots_used: u64,
    /// Requests that are still out after a load which does not fill its second.
    pub keeps_waiting: u64,
    now_us: u64,
    counters: Counters,
    recorder: Option<Recorder>,
}

impl Simulated {
    pub fn new(options: &str) -> Self {
        Self {
            options: format!("rsize=1048576,wsize=1048576,proto=tcp,{options}"),
            slots: Some(65536),
            read_ahead_kb: 128,
            gpu_busy_share: None,
            baseline: None,
            most_slots_used: 0,
            keeps_waiting: 0,
            now_us: 0,
            counters: Counters { age: 1000, ..Counters::default() },
            recorder: None,
        }
    }

    pub fn with_slots(slots: u32) -> Self {
        Self { slots: Some(slots), ..Self::new("vers=3") }
    }

    pub fn run(&mut self, seconds: u32, loads: &[Load]) -> &mut Self {
        for _ in 0..seconds {
            self.second(|mount| {
                let running = loads.iter().filter(|load| load.duty == 1.0).map(|load| load.on_wire as u64).sum();
                mount.counters.outstanding = mount.keeps_waiting.max(running);
                loads.iter().for_each(|load| mount.book(load));
            });
        }
        self
    }

    pub fn idle(&mut self, seconds: u32) -> &mut Self {
        self.run(seconds, &[])
    }

    pub fn hang(&mut self, seconds: u32) -> &mut Self {
        (0..seconds).for_each(|_| self.second(|mount| mount.counters.outstanding = mount.counters.outstanding.max(2)));
        self
    }

    /// A second in which a read gives up without a reply, as on a soft mount.
    pub fn time_out(&mut self) -> &mut Self {
        self.second(|mount| {
            let counters = &mut mount.counters;
            let row = counters.rows.entry("READ").or_default();
            *row = [row[0] + 1.0, row[1] + 1000.0, row[2]];
            counters.timed_out_reads += 1.0;
            counters.outstanding = 0;
        });
        self
    }

    /// Requests that were sent before the watch began, and have had no reply.
    pub fn already_waiting(&mut self, requests: u64) -> &mut Self {
        (self.counters.outstanding, self.counters.sends) = (requests, requests as f64);
        self
    }

    /// The watch begins only now, with the counters as they are.
    pub fn unwatched(&mut self) -> &mut Self {
        self.recorder = None;
        self
    }

    pub fn remount(&mut self) -> &mut Self {
        self.second(|mount| mount.counters = Counters::default());
        self
    }

    /// Replies on the same connection, for another mount.
    pub fn share_connection(&mut self, replies: f64) -> &mut Self {
        self.second(|mount| {
            mount.counters.replies += replies;
            mount.counters.on_wire_sum += replies;
        });
        self
    }

    fn second(&mut self, pass: impl FnOnce(&mut Self)) {
        let mut recorder = self.recorder.take().unwrap_or_else(|| Recorder::new(self.sample()));
        self.now_us += 1_000_000;
        self.counters.age += 1;
        pass(self);
        self.counters.sends = self.counters.sends.max(self.counters.replies.round() + self.counters.outstanding as f64);
        recorder.push(self.sample(), self.gpu_busy_share);
        self.recorder = Some(recorder);
    }

    fn book(&mut self, load: &Load) {
        let requests = load.duty * load.on_wire * 1000.0 / load.rtt_ms;
        let counters = &mut self.counters;
        let row = counters.rows.entry(load.call).or_default();
        *row = [row[0] + requests, row[1] + load.duty * load.queued * 1000.0, row[2] + requests * load.rtt_ms];
        let direction = usize::from(load.call == "WRITE");
        counters.bytes[4 + direction] += requests * load.bytes;
        match load.access {
            Access::Buffered => counters.bytes[direction] += requests * load.bytes,
            Access::Direct => counters.bytes[2 + direction] += requests * load.bytes,
            Access::Mmap => {}
        }
        counters.opens += requests * load.opens_each;
        counters.delays += requests * load.refused_share;
        counters.replies += requests;
        counters.on_wire_sum += requests * load.on_wire.max(1.0);
        if !self.options.contains("vers=4.1") && load.refused_share == 0.0 {
            counters.backlog_sum += requests * load.queued * load.backlog_share;
        }
        self.most_slots_used = self.most_slots_used.max(load.on_wire.ceil() as u64);
    }

    fn mountstats(&self) -> String {
        let Counters { age, rows, bytes, opens, delays, sends, replies, on_wire_sum, backlog_sum, .. } = &self.counters;
        let words = |numbers: &[f64]| numbers.iter().map(|n| format!("{n:.0}")).collect::<Vec<_>>().join(" ");
        let mut events = [0.0; 27];
        (events[4], events[24]) = (*opens, *delays);
        let (replies, most) = (replies.round(), self.most_slots_used as f64);
        let xprt = [*sends, replies, 0.0, *on_wire_sum, *backlog_sum, most, 0.0, (on_wire_sum - replies).max(0.0)];
        let row = |call: &str| {
            let [requests, queue, rtt] = rows.get(call).copied().unwrap_or_default();
            let lost = if call == "READ" { self.counters.timed_out_reads } else { 0.0 };
            format!("\t{call:>12}: {}\n", words(&[requests, requests, lost, 0.0, 0.0, queue, rtt, queue + rtt, lost]))
        };
        format!(
            "device 10.0.0.1:/srv mounted on /data with fstype nfs statvers=1.1\n\topts:\trw,{}\n\tage:\t{age}\n\
             \tevents:\t{}\n\tbytes:\t{} 0 0\n\tRPC iostats version: 1.1  p/v: 100003/3 (nfs)\n\
             \txprt:\ttcp 900 1 2 0 0 {}\n\tper-op statistics\n{}",
            self.options,
            words(&events),
            words(bytes),
            words(&xprt),
            CALLS.map(row).concat()
        )
    }

    fn transport_files(&self) -> BTreeMap<String, String> {
        let files = self.slots.into_iter().flat_map(|slots| {
            let pending = self.counters.outstanding;
            let info = format!("max_num_slots={slots}\npending_q_len={pending}\nsrc_port=900\ndst_port=2049\n");
            [(format!("{TRANSPORT}/xprt_info"), info), (format!("{TRANSPORT}/dstaddr"), "10.0.0.1\n".into())]
        });
        files.collect()
    }

    fn sample(&self) -> Sample {
        Sample {
            monotonic_us: self.now_us,
            mountstats: self.mountstats(),
            files: self.transport_files(),
            ..Sample::default()
        }
    }

    pub fn saved(&self) -> Run {
        let mut files = self.transport_files();
        let mountinfo = "40 1 0:50 / /data rw - nfs 10.0.0.1:/srv rw,addr=10.0.0.1\n";
        files.insert("/proc/self/mountstats".into(), self.mountstats());
        files.insert("/proc/self/mountinfo".into(), mountinfo.into());
        files.insert("/sys/class/bdi/0:50/read_ahead_kb".into(), self.read_ahead_kb.to_string());
        files.insert("/sys/module/nfs/parameters/max_session_slots".into(), "64".into());
        let target =
            Target { mount_point: "/data".into(), device: "0:50".into(), fs_type: "nfs".into(), ..Target::default() };
        let frames = self.recorder.iter().flat_map(Recorder::frames).cloned().collect();
        let pauses = self.recorder.as_ref().and_then(Recorder::pauses);
        let watch = Watch { interval_ms: 1000, frames, pauses, baseline: self.baseline.clone(), ..Watch::default() };
        let host = HostSnapshot { files, ..HostSnapshot::default() };
        Run { watch: Some(watch), ..Run::begin(Kind::Watch, host, target, Timestamp::UNIX_EPOCH) }
    }

    pub fn recorder(&self) -> &Recorder {
        self.recorder.as_ref().unwrap()
    }

    pub fn analysed(&self) -> JobAnalysis {
        crate::diagnosis::analyse(&self.saved()).job.unwrap()
    }
}
