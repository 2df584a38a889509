//! GPU utilisation from `nvidia-smi`. Whatever goes wrong with it, the watch only lacks the reading.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;

use super::command::restore_signals;

const SHORTEST_PERIOD: Duration = Duration::from_millis(200);
/// A reading older than this many periods says nothing about the present.
const STALE_PERIODS: u32 = 3;
const LONGEST_LINE_BYTES: u64 = 4096;

/// One `nvidia-smi` that reports in a loop, since starting it costs far more than a reading does.
pub struct Gpus {
    shared: Arc<Mutex<Shared>>,
    period: Duration,
}

#[derive(Default)]
struct Shared {
    /// Each GPU's latest busy share, by index.
    readings: BTreeMap<u8, (Instant, f64)>,
    child: Option<Child>,
    closed: bool,
}

impl Gpus {
    pub fn watch(interval: Duration, mask: SigSet) -> Self {
        let gpus = Self { shared: Arc::default(), period: interval.max(SHORTEST_PERIOD) };
        let (shared, period) = (Arc::clone(&gpus.shared), gpus.period);
        // One that gave readings and then ended, as on a driver reload, is started again.
        std::thread::spawn(move || {
            while follow(&shared, period, mask).is_some_and(|readings| readings > 0) {
                std::thread::sleep(period);
            }
        });
        gpus
    }

    /// The mean over the GPUs, from 0 to 1.
    pub fn busy_share(&self) -> Option<f64> {
        let shared = self.shared.lock().ok()?;
        let fresh = shared.readings.values().filter(|(at, _)| at.elapsed() <= self.period * STALE_PERIODS);
        let (count, sum) = fresh.fold((0.0, 0.0), |(count, sum), (_, share)| (count + 1.0, sum + share));
        (count > 0.0).then(|| sum / count)
    }
}

impl Drop for Gpus {
    /// Never waits: with a wedged driver, `nvidia-smi` cannot be killed.
    fn drop(&mut self) {
        if let Ok(mut shared) = self.shared.lock() {
            shared.closed = true;
            if let Some(child) = &mut shared.child {
                let _ = child.kill();
            }
        }
    }
}

/// Runs `nvidia-smi` to its end, and returns the number of readings. `None` where it should not be tried again.
fn follow(shared: &Mutex<Shared>, period: Duration, mask: SigSet) -> Option<usize> {
    let mut command = Command::new("nvidia-smi");
    command.args(["--query-gpu=index,utilization.gpu", "--format=csv,noheader,nounits"]);
    command.arg(format!("--loop-ms={}", period.as_millis()));
    // In a group of its own, Ctrl-C is not meant for it.
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    restore_signals(&mut command, mask);
    let mut child = command.spawn().ok()?;
    let mut output = BufReader::new(child.stdout.take()?);
    shared.lock().ok()?.child = Some(child);

    let (mut line, mut readings) = (String::new(), 0);
    while output.by_ref().take(LONGEST_LINE_BYTES).read_line(&mut line).is_ok_and(|bytes| bytes > 0) {
        let mut shared = shared.lock().ok()?;
        if shared.closed || line.len() as u64 == LONGEST_LINE_BYTES {
            break;
        }
        if let Some((index, share)) = parse(&line) {
            shared.readings.insert(index, (Instant::now(), share));
            readings += 1;
        }
        line.clear();
    }
    let (child, closed) = shared.lock().ok().map(|mut shared| (shared.child.take(), shared.closed))?;
    let _ = child.map(|mut child| child.kill().and_then(|()| child.wait()));
    (!closed).then_some(readings)
}

/// `0, 87`. A GPU that cannot tell, as under MIG, prints `[N/A]`.
fn parse(line: &str) -> Option<(u8, f64)> {
    let (index, percent) = line.split_once(',').unwrap_or(("0", line));
    let percent: f64 = percent.trim().trim_end_matches('%').trim_end().parse().ok()?;
    (0.0..=100.0).contains(&percent).then_some((index.trim().parse().ok()?, percent / 100.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_percentage_is_a_reading() {
        assert_eq!(parse("3, 50\n"), Some((3, 0.5)));
        assert_eq!(parse("0, 25 %\r\n"), Some((0, 0.25)));
        for line in ["0, [N/A]", "No devices were found", "0, 250", "0, NaN", ""] {
            assert_eq!(parse(line), None, "{line}");
        }
    }
}
