//! Seeded set-ups of every kind, each with its truth by construction.

use nfstune::diagnosis::Limit;

use super::chain::{Chain, Job, UNCAPPED};
use super::weather::{Pauses, Tenants};

const TIME_SCALES_SECONDS: [&[f64]; 4] = [&[0.1], &[0.1, 0.5, 3.0, 15.0, 90.0], &[0.5, 3.0], &[15.0, 120.0]];

#[derive(Clone, Debug)]
pub struct Setup {
    pub chain: Chain,
    pub max_depth: Option<u32>,
    pub truth: Limit,
    /// Where the method names two limits, either is right.
    pub also_right: Option<Limit>,
    /// Whether it has tenants, a job or pauses.
    pub is_busy: bool,
}

struct Dice(fastrand::Rng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    /// Even on a logarithmic scale.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.0.f64())
    }
}

impl Setup {
    /// Two of three are busy.
    pub fn draw(seed: u64) -> Self {
        let mut dice = Dice(fastrand::Rng::with_seed(seed ^ 0x5EED));
        let mut setup = Self::quiet(seed, &mut dice);
        if !(seed / 12).is_multiple_of(3) {
            setup.make_busy(&mut dice);
        }
        setup
    }

    fn make_busy(&mut self, dice: &mut Dice) {
        let chain = &mut self.chain;
        let (has_tenants, has_job) = dice.pick(&[(true, false), (true, false), (false, true), (true, true)]);
        if has_tenants {
            // A knee that moves across the ceiling or a throttle's threshold would have no one truth.
            let take_capacity = self.truth == Limit::BeyondClient && chain.ceiling() > 1000 && dice.0.bool();
            let (spread, time_scales_seconds) = (dice.between(0.05, 0.2), dice.pick(&TIME_SCALES_SECONDS));
            chain.tenants = Tenants { spread, time_scales_seconds, take_capacity };
        }
        if has_job {
            let limits =
                [chain.server_rate(), chain.link_rate(), chain.cpu_rate].map(|rate| rate / chain.rate_at(1.0, 0.0));
            let turn =
                limits.into_iter().chain([chain.refuse_past, chain.slow_past]).fold(chain.ceiling().into(), f64::min);
            let requests = (turn * dice.between(0.03, 0.4)).min(self.max_depth.map_or(64.0, f64::from)).ceil();
            chain.job = Job { requests, phase_seconds: dice.pick(&[None, None, None, Some(7.0)]), goes_first: false };
        }
        if dice.0.f64() < 0.15 {
            let (first_seconds, seconds) = (dice.between(0.3, 8.0), dice.between(1.5, 5.0));
            chain.pauses = Some(Pauses { first_seconds, every_seconds: 20.0, seconds });
        }
        chain.scatter = chain.scatter.max(dice.pick(&[0.0, 0.0, 0.5, 1.2]));
        chain.job.goes_first = self.truth != Limit::ServerThrottle && dice.0.bool();
        self.is_busy = true;
    }

    fn quiet(seed: u64, dice: &mut Dice) -> Self {
        let mut chain = background(dice);
        let per_second = |requests: f64, chain: &Chain| requests / chain.latency_ms() * 1000.0;
        let (mut max_depth, mut also_right, knee) = (None, None, dice.between(6.0, 200.0));
        let truth = match seed % 12 {
            0..=4 => return gated(chain, dice, seed % 12),
            5 => {
                chain.server_total = knee;
                Limit::BeyondClient
            }
            6 => {
                (chain.slow_past, chain.server_total) = (knee, knee * dice.between(0.5, 2.0));
                Limit::ServerThrottle
            }
            7 => {
                chain.refuse_past = knee.round();
                Limit::ServerThrottle
            }
            8 => {
                (chain.block, chain.rsize, chain.sharpness) = (1 << 20, 1 << 20, chain.sharpness.max(4.0));
                chain.link_megabits = Some(dice.pick(&[10_000, 25_000, 100_000, 200_000]));
                chain.rtt_ms = dice.between(6.0, 100.0) / chain.link_rate() * 1000.0;
                (chain.overhead_ms, chain.unseen_ms) =
                    (chain.overhead_ms.min(0.1 * chain.rtt_ms), chain.unseen_ms.min(0.4 * chain.rtt_ms));
                Limit::Network
            }
            9 => {
                chain.cpu_rate = per_second(knee, &chain);
                Limit::ClientCpu
            }
            10 => {
                let depth = dice.pick(&[8, 16, 32, 64]);
                chain.server_total =
                    f64::from(depth) * (chain.block / chain.request_bytes()) as f64 * dice.between(2.0, 20.0);
                max_depth = Some(depth);
                Limit::None
            }
            _ => {
                chain.server_total = knee;
                chain.credits_end = Some((dice.between(0.5, 5.0), dice.between(0.1, 0.7)));
                // The server is full before its credits end and after. A sweep that sees the fall last may say only that.
                also_right = Some(Limit::Inconclusive);
                Limit::BeyondClient
            }
        };
        Self { chain, max_depth, truth, also_right, is_busy: false }
    }

    /// Peak throughput x unloaded latency, where the curve levels off at a knee that stays in its place.
    pub fn knee(&self) -> Option<f64> {
        let levels_off = self.truth.is_gate() || matches!(self.truth, Limit::BeyondClient | Limit::Network);
        let Chain { tenants, link_megabits, credits_end, .. } = &self.chain;
        let moves = tenants.take_capacity || (self.is_busy && link_megabits.is_some()) || credits_end.is_some();
        (levels_off && !moves).then(|| self.chain.state(1e6, 0.0).per_second / self.chain.state(1.0, 0.0).per_second)
    }
}

/// All but the limit: from a 200 Gbit/s fabric to a distant server, clean or noisy.
fn background(dice: &mut Dice) -> Chain {
    let rtt_ms = dice.between(0.1, 100.0);
    let (block, rsize) = dice.pick(&[(4096, 1 << 20), (1 << 20, 1 << 20), (1 << 20, 1 << 18), (1 << 20, 1 << 16)]);
    // Heavy tails belong to fast storage, where a step sees thousands of reads.
    let scatter = if rtt_ms < 2.0 { dice.pick(&[0.1, 0.5, 1.0, 2.5]) } else { dice.pick(&[0.02, 0.1, 0.3]) };
    Chain {
        version: dice.pick(&["3", "3", "4.0", "4.1", "4.2"]),
        connections: dice.pick(&[1, 1, 2, 4, 8]),
        session_setting: 1024,
        has_sysfs: dice.0.f64() < 0.8,
        block,
        rsize,
        rtt_ms,
        overhead_ms: dice.between(0.005, 0.02) + 0.01 * rtt_ms,
        sharpness: dice.pick(&[2.0, 4.0, 8.0, 40.0]),
        scatter,
        tenants: Tenants {
            spread: dice.pick(&[0.0, 0.005, 0.01, 0.02, 0.03]),
            time_scales_seconds: &[0.5],
            take_capacity: false,
        },
        unseen_ms: dice.between(0.01, 0.3).min(0.4 * rtt_ms),
        ..Chain::default()
    }
}

/// A gate of some kind, with the server's knee far above it, close to it, or below it.
fn gated(mut chain: Chain, dice: &mut Dice, kind: u64) -> Setup {
    let size = dice.between(4.0, 128.0).round() as u32;
    let gate = match kind {
        0..=2 => {
            (chain.version, chain.slots) = (dice.pick(&["3", "4.0"]), size);
            Limit::RpcSlots
        }
        3 => {
            (chain.version, chain.slots) = (dice.pick(&["4.1", "4.2"]), dice.pick(&[16, UNCAPPED]));
            (chain.session_setting, chain.session_grant) = dice.pick(&[(size, 1024), (2 * size, size)]);
            Limit::SessionSlots
        }
        _ => {
            (chain.version, chain.slots, chain.has_sysfs) = ("3", 128, true);
            chain.rdma_credits = Some(size.min(64));
            Limit::RdmaCredits
        }
    };
    let ceiling = f64::from(chain.ceiling());
    chain.server_total = (ceiling * dice.between(0.15, 10.0)).max(2.0);
    let elasticity_from =
        |share: f64| (chain.rate_at(share * ceiling, 0.0) / chain.rate_at(ceiling, 0.0)).ln() / share.ln();
    let (truth, also_right) = match elasticity_from(0.8) {
        // A sharp knee just under the ceiling: the server is full.
        _ if elasticity_from(0.91) < 0.1 => (Limit::BeyondClient, None),
        0.3.. => (gate, None),
        ..0.1 => (Limit::BeyondClient, None),
        _ => (Limit::BeyondClient, Some(gate)),
    };
    Setup { chain, max_depth: None, truth, also_right, is_busy: false }
}
