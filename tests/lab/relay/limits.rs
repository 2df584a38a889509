//! The relay's `key=value` arguments.

use std::str::FromStr;
use std::time::Duration;

use crate::rpc::Operation;

/// The modelled server. A limit that is `None` does not bind.
#[derive(Clone, Default)]
pub struct Limits {
    pub service: Duration,
    /// Each service time is drawn evenly from `service` plus or minus this.
    pub jitter: Duration,
    pub total: Option<usize>,
    pub per_connection: Option<usize>,
    pub bytes_per_second: Option<u64>,
    /// With n calls held, the service time grows by (n / this)², so throughput falls as 1 / n.
    pub slow_past: Option<usize>,
    pub refuse_past: Option<usize>,
    /// The service time once `after` has passed since the first call, or `after_bytes` are served.
    pub later: Option<Duration>,
    pub after: Option<Duration>,
    pub after_bytes: Option<u64>,
    /// The service time grows by this share of itself each second from the first call.
    pub drift_per_second: f64,
}

#[derive(Clone, Copy, Default)]
pub enum Calls {
    Read,
    Write,
    #[default]
    Data,
    All,
}

impl Calls {
    pub fn include(self, operation: Operation) -> bool {
        match self {
            Self::Read => operation == Operation::Read,
            Self::Write => operation == Operation::Write,
            Self::Data => operation != Operation::Other,
            Self::All => true,
        }
    }
}

#[derive(Default)]
pub struct Config {
    pub listen: Vec<String>,
    pub upstream: String,
    pub calls: Calls,
    pub session_grant: Option<u32>,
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
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        let limits = &mut self.limits;
        match key {
            "listen" => self.listen.extend(value.split(',').map(String::from)),
            "upstream" => self.upstream = value.into(),
            "calls" => self.calls = calls(value)?,
            "grant" => self.session_grant = Some(positive(value)?),
            "service" => limits.service = seconds(value)? / 1000,
            "jitter" => limits.jitter = seconds(value)? / 1000,
            "total" => limits.total = Some(positive(value)?),
            "per_connection" => limits.per_connection = Some(positive(value)?),
            "rate" => limits.bytes_per_second = Some(bytes(value)?),
            "slow_past" => limits.slow_past = Some(positive(value)?),
            "refuse_past" => limits.refuse_past = Some(positive(value)?),
            "later" => limits.later = Some(seconds(value)? / 1000),
            "after" => limits.after = Some(seconds(value)?),
            "after_bytes" => limits.after_bytes = Some(bytes(value)?),
            "drift" => limits.drift_per_second = positive::<f64>(value)? / 100.0,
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
