//! The chain of queues in its steady state: gates in the client, then a link, a server and the client's CPU.

use nfstune::run::TrialSettings;

use super::weather::{Pauses, Tenants};

pub const UNCAPPED: u32 = 65_536;

#[derive(Clone, Debug)]
pub struct Chain {
    pub version: &'static str,
    pub rdma_credits: Option<u32>,
    pub connections: u32,
    pub slots: u32,
    pub session_setting: u32,
    pub session_grant: u32,
    /// Whether the kernel shows its transports in sysfs, as it does from 5.14.
    pub has_sysfs: bool,
    /// The `sec=` option.
    pub security: &'static str,
    pub rsize: u64,
    pub block: u64,
    pub rtt_ms: f64,
    /// The client's own time for each request: half before it is sent, half after its reply.
    pub overhead_ms: f64,
    /// The time of each request outside the kernel's counters, in which it holds no slot.
    pub unseen_ms: f64,
    /// Requests that the server serves at once, in all and on one connection.
    pub server_total: f64,
    pub server_per_connection: f64,
    /// The p of the bend at the knee: 2 is soft, 40 a corner.
    pub sharpness: f64,
    /// Past this many requests, service takes longer by the square of the excess.
    pub slow_past: f64,
    pub refuse_past: f64,
    pub link_megabits: Option<u64>,
    /// Requests a second that the client's receive path can take.
    pub cpu_rate: f64,
    /// During the trial with this many connections, another job leaves the CPU only 80% of the server's rate.
    pub busy_with_connections: Option<u32>,
    /// A job's requests on the same mount.
    pub job: Job,
    /// From this many seconds on, the server's capacity is multiplied by this factor.
    pub credits_end: Option<(f64, f64)>,
    /// Between these two moments, in seconds, everything runs at half speed.
    pub hiccup: Option<(f64, f64)>,
    /// The standard deviation of one read's time over its mean: over 1 is a heavy tail.
    pub scatter: f64,
    pub tenants: Tenants,
    pub pauses: Option<Pauses>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    pub requests: f64,
    /// It reads for this long, and then computes for as long.
    pub phase_seconds: Option<f64>,
    /// Whether its requests pass the sweep's in the queue of a full slot table.
    pub goes_first: bool,
}

impl Job {
    pub fn at(&self, seconds: f64) -> f64 {
        if self.phase_seconds.is_some_and(|phase| seconds % (2.0 * phase) >= phase) { 0.0 } else { self.requests }
    }
}

impl Default for Chain {
    fn default() -> Self {
        Self {
            version: "3",
            rdma_credits: None,
            connections: 1,
            slots: UNCAPPED,
            session_setting: 64,
            session_grant: 1024,
            has_sysfs: true,
            security: "sec=sys",
            rsize: 1 << 20,
            block: 4096,
            rtt_ms: 103.0,
            overhead_ms: 2.0,
            unseen_ms: 0.0,
            server_total: f64::INFINITY,
            server_per_connection: f64::INFINITY,
            sharpness: 40.0,
            slow_past: f64::INFINITY,
            refuse_past: f64::INFINITY,
            link_megabits: None,
            cpu_rate: f64::INFINITY,
            busy_with_connections: None,
            job: Job::default(),
            credits_end: None,
            hiccup: None,
            scatter: 0.02,
            tenants: Tenants::default(),
            pauses: None,
        }
    }
}

/// Where the requests are, at one depth.
#[derive(Clone, Copy, Debug)]
pub struct State {
    pub per_second: f64,
    pub on_wire: f64,
    pub queued: f64,
    pub finishing: f64,
    pub backlog: f64,
    pub refusals_per_second: f64,
}

impl Chain {
    pub fn has_sessions(&self) -> bool {
        matches!(self.version, "4.1" | "4.2")
    }

    pub fn request_bytes(&self) -> u64 {
        self.rsize.min(self.block)
    }

    pub fn latency_ms(&self) -> f64 {
        self.rtt_ms + self.overhead_ms
    }

    pub fn slots_in_force(&self) -> u32 {
        if self.has_sessions() && self.rdma_credits.is_none() { UNCAPPED } else { self.slots }
    }

    pub fn session(&self) -> Option<u32> {
        self.has_sessions().then(|| self.session_setting.min(self.session_grant))
    }

    /// The narrowest gate in the client.
    pub fn ceiling(&self) -> u32 {
        let credits = self.rdma_credits.map(|credits| credits * self.connections);
        [self.session(), credits].into_iter().flatten().fold(self.slots_in_force() * self.connections, u32::min)
    }

    pub fn link_rate(&self) -> f64 {
        self.link_megabits
            .map_or(f64::INFINITY, |megabits| 0.94 * megabits as f64 * 125e3 / self.request_bytes() as f64)
    }

    pub fn server_rate(&self) -> f64 {
        self.server_total.min(self.server_per_connection * f64::from(self.connections)) / self.rtt_ms * 1000.0
    }

    /// Requests a second with this many let through the gates.
    pub fn rate_at(&self, admitted: f64, seconds: f64) -> f64 {
        let unloaded = admitted.min(self.refuse_past) / self.latency_ms() * 1000.0;
        let spent = self.credits_end.filter(|(after, _)| seconds >= *after).map_or(1.0, |(_, factor)| factor);
        let spent =
            if self.hiccup.is_some_and(|(from, to)| (from..to).contains(&seconds)) { spent / 2.0 } else { spent };
        let capacity = self.server_rate().min(self.link_rate()).min(self.cpu_rate);
        let bend = |load: f64| {
            if load > 1.0 {
                load * (1.0 + load.powf(-self.sharpness)).powf(self.sharpness.recip())
            } else {
                (1.0 + load.powf(self.sharpness)).powf(self.sharpness.recip())
            }
        };
        spent * unloaded / bend(unloaded / capacity) / (admitted / self.slow_past).max(1.0).powi(2)
    }

    /// The chain while the tenants leave this share of the server.
    pub fn among_tenants(&self, left: f64) -> Self {
        match self.tenants.take_capacity {
            true => Self { server_total: self.server_total * left, ..self.clone() },
            false => Self { rtt_ms: self.rtt_ms / left, ..self.clone() },
        }
    }

    /// The part of this load that is in the kernel, found by bisection.
    fn seen(&self, load: f64, seconds: f64) -> f64 {
        let (mut low, mut high) = (load / (1.0 + self.unseen_ms / self.latency_ms()), load);
        while high - low > 0.002 * load {
            let seen = low.midpoint(high);
            let unseen = self.rate_at(seen.min(self.ceiling().into()), seconds) * self.unseen_ms / 1000.0;
            if seen + unseen > load { high = seen } else { low = seen }
        }
        low
    }

    pub fn state(&self, load: f64, seconds: f64) -> State {
        let requests = self.seen(load, seconds);
        let admitted = requests.min(self.ceiling().into());
        let per_second = self.rate_at(admitted, seconds);
        let overhead = (per_second * self.overhead_ms / 1000.0).min(0.9 * admitted);
        let refused = (admitted - self.refuse_past).max(0.0);
        let behind_session = requests.min(self.session().map_or(f64::INFINITY, f64::from));
        State {
            per_second,
            on_wire: admitted - refused - overhead,
            queued: requests - admitted + refused + overhead / 2.0,
            finishing: overhead / 2.0,
            backlog: (behind_session - f64::from(self.slots_in_force() * self.connections)).max(0.0),
            refusals_per_second: refused / if self.version == "3" { 5.0 } else { 0.1 },
        }
    }

    /// The chain behind a private mount with these settings.
    pub fn with(&self, settings: TrialSettings) -> Self {
        let trial = Self {
            connections: settings.nconnect.unwrap_or(self.connections),
            slots: settings.rpc_slots.unwrap_or(self.slots),
            session_setting: settings.session_slots.unwrap_or(self.session_setting),
            ..self.clone()
        };
        let is_busy = self.busy_with_connections == Some(trial.connections);
        let cpu_rate = if is_busy { 0.8 * trial.server_rate() } else { trial.cpu_rate };
        Self { cpu_rate, job: Job::default(), ..trial }
    }
}
