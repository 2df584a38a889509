//! The relay's `key=value` arguments.

use std::str::FromStr;
use std::time::Duration;

use crate::rpc::Operation;
use crate::tenants::Pauses;

/// The modelled server. A limit that is `None` does not bind.
#[derive(Clone, Default)]
pub struct Limits {
    pub service: Duration,
    /// Each service time is drawn evenly from `service` plus or minus this.
    pub jitter: Duration,
    pub total: Option<usize>,
    pub per_connection: Option<usize>,
    pub bytes_per_second: Option<u64>,
    pub connection_bytes_per_second: Option<u64>,
    /// The connection that brought the first call takes this many times as long for each.
    pub slow_connection: Option<f64>,
    /// That connection passes no call on, of any kind, from this long after the first call.
    pub stuck_after: Option<Duration>,
    /// The service time of a write that must reach the disk before its reply.
    pub stable: Option<Duration>,
    /// The service time of a COMMIT, to which the unstable writes since the last one add at this rate.
    pub commit: Option<Duration>,
    pub commit_bytes_per_second: Option<u64>,
    /// With n calls held, the service time grows by (n / this)², so throughput falls as 1 / n.
    pub slow_past: Option<usize>,
    pub refuse_past: Option<usize>,
    /// Writes fail once this much has been served.
    pub quota_bytes: Option<u64>,
    /// The service time once `after` has passed since the first call, or `after_bytes` are served.
    pub later: Option<Duration>,
    pub after: Option<Duration>,
    pub after_bytes: Option<u64>,
    /// The service time grows by this share of itself each second from the first call.
    pub drift_per_second: f64,
    pub seed: u64,
    /// The shares by which other tenants move the speed, and `total`, either way.
    pub wander: f64,
    pub total_wander: f64,
    pub wander_seconds: Vec<f64>,
    pub tail_share: f64,
    pub tail_times: Option<f64>,
    pub pauses: Pauses,
}

#[derive(Clone, Copy, Default)]
pub enum Calls {
    Read,
    Write,
    #[default]
    Data,
    All,
}

#[derive(Default)]
pub struct Config {
    pub listen: Vec<String>,
    pub upstream: String,
    pub calls: Calls,
    pub session_grant: Option<u32>,
    /// Outside a guest whose time is slowed, the relay's clock must run as many times slower.
    pub slowed: Option<u32>,
    pub limits: Limits,
}

impl Config {
    pub fn parse(words: impl Iterator<Item = String>) -> Result<Self, String> {
        let mut config = Self::default();
        for word in words {
            word.split_once('=')
                .and_then(|(key, value)| config.set(key, value))
                .ok_or_else(|| format!("cannot understand {word}; docs/lab.md lists the limits"))?;
        }
        if config.listen.is_empty() || config.upstream.is_empty() {
            return Err("both listen=ADDRESS:PORT and upstream=ADDRESS:PORT are needed".into());
        }
        if config.limits.later.is_some() != (config.limits.after.is_some() || config.limits.after_bytes.is_some()) {
            return Err("later= goes with after= or after_bytes=".into());
        }
        let Pauses { length, first, every } = config.limits.pauses;
        if length.is_zero() != first.or(every).is_none() || every.is_some_and(|every| every <= length) {
            return Err("pause= goes with pause_at=, or with a pause_every= that is longer".into());
        }
        if config.limits.total_wander > 0.0 && config.limits.total.is_none() {
            return Err("total_wander= goes with total=".into());
        }
        Ok(config)
    }

    pub fn limits_apply_to(&self, operation: Operation) -> bool {
        match (self.calls, operation) {
            (Calls::All, _) => true,
            (_, Operation::Commit) => self.limits.commit.is_some() || self.limits.commit_bytes_per_second.is_some(),
            (Calls::Read | Calls::Data, Operation::Read) | (Calls::Write | Calls::Data, Operation::Write { .. }) => {
                true
            }
            _ => false,
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        let limits = &mut self.limits;
        match key {
            "listen" => self.listen.extend(value.split(',').map(String::from)),
            "upstream" => self.upstream = value.into(),
            "calls" => self.calls = calls(value)?,
            "grant" => self.session_grant = Some(positive(value)?),
            "slowed" => self.slowed = Some(positive(value)?),
            "service" => limits.service = seconds(value)? / 1000,
            "jitter" => limits.jitter = seconds(value)? / 1000,
            "total" => limits.total = Some(positive(value)?),
            "per_connection" => limits.per_connection = Some(positive(value)?),
            "rate" => limits.bytes_per_second = Some(bytes(value)?),
            "connection_rate" => limits.connection_bytes_per_second = Some(bytes(value)?),
            "slow_connection" => limits.slow_connection = Some(factor(value)?),
            "stuck_connection" => limits.stuck_after = Some(seconds(value)?),
            "stable" => limits.stable = Some(seconds(value)? / 1000),
            "commit" => limits.commit = Some(seconds(value)? / 1000),
            "commit_rate" => limits.commit_bytes_per_second = Some(bytes(value)?),
            "slow_past" => limits.slow_past = Some(positive(value)?),
            "refuse_past" => limits.refuse_past = Some(positive(value)?),
            "quota" => limits.quota_bytes = Some(bytes(value)?),
            "later" => limits.later = Some(seconds(value)? / 1000),
            "after" => limits.after = Some(seconds(value)?),
            "after_bytes" => limits.after_bytes = Some(bytes(value)?),
            "drift" => limits.drift_per_second = positive::<f64>(value)? / 100.0,
            "seed" => limits.seed = value.parse().ok()?,
            "wander" => limits.wander = share(value)?,
            "total_wander" => limits.total_wander = share(value)?,
            "wander_over" => limits.wander_seconds = value.split(',').map(factor).collect::<Option<_>>()?,
            "tail" => limits.tail_share = share(value)?,
            "tail_times" => limits.tail_times = Some(factor(value)?),
            "pause" => limits.pauses.length = seconds(value)?,
            "pause_at" => limits.pauses.first = Some(seconds(value)?),
            "pause_every" => limits.pauses.every = Some(seconds(value)?),
            _ => return None,
        }
        Some(())
    }
}

fn calls(value: &str) -> Option<Calls> {
    match value {
        "read" => Some(Calls::Read),
        "write" => Some(Calls::Write),
        "data" => Some(Calls::Data),
        "all" => Some(Calls::All),
        _ => None,
    }
}

fn positive<T: FromStr + Default + PartialOrd>(value: &str) -> Option<T> {
    value.parse().ok().filter(|number| *number > T::default())
}

fn factor(value: &str) -> Option<f64> {
    positive(value).filter(|number: &f64| number.is_finite())
}

fn share(percent: &str) -> Option<f64> {
    factor(percent).map(|percent| percent / 100.0).filter(|share| *share < 1.0)
}

fn seconds(value: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(value.parse().ok()?).ok()
}

fn bytes(value: &str) -> Option<u64> {
    let (digits, unit) = [('K', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((value.strip_suffix(suffix)?, unit)))
        .unwrap_or((value, 1));
    positive::<u64>(digits)?.checked_mul(unit)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn parse(limits: &str) -> Result<Config, String> {
        Config::parse(["listen=a", "upstream=b"].into_iter().chain(limits.split_whitespace()).map(String::from))
    }

    #[test]
    fn a_limit_that_cannot_work_is_refused() {
        for limits in
            ["wander=100", "wander_over=1,0", "pause=3", "pause_at=1", "pause=3 pause_every=3", "total_wander=9"]
        {
            assert!(parse(limits).is_err(), "{limits}");
        }
    }

    #[test]
    fn a_commit_is_held_only_when_asked_for() {
        let held = |limits| parse(limits).unwrap().limits_apply_to(Operation::Commit);
        assert_eq!(["service=5", "commit=5", "commit_rate=1M", "calls=all"].map(held), [false, true, true, true]);
    }
}
