//! The output of nfsiostat (`tools/nfs-iostat/nfs-iostat.py` in nfs-utils), which `mountstats iostat` also prints.
//!
//! Releases differ in their spacing, in where lines end, and in the last two columns. So this goes by words.

use jiff::Timestamp;

use super::dates;
use crate::host::OpCounters;
use crate::host::escapes::unescape;
use crate::units::{KIB, MIB};

/// Far more than it prints for one mount. What follows it is something else.
const LONGEST_REPORT_BYTES: usize = 1 << 14;
/// `ops/s`, `kB/s`, `kB/op`, `retrans`, `avg RTT` and `avg exe`. With `-m`, the two sizes are in MiB.
const FIRST_COLUMNS: usize = 6;

/// One mount over one interval. A mount's first report covers all the time since it was mounted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub export: String,
    pub mount_point: String,
    /// From a line of `date` before it.
    pub time: Option<Timestamp>,
    pub last_connection: Option<LastConnection>,
    /// READ and WRITE, or the calls that `-a` or `-d` shows. A row that is damaged or cut short is left out.
    pub calls: Vec<CallRates>,
}

/// nfsiostat keeps only the mount's last `xprt:` line, which counts the requests of every mount that shares it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastConnection {
    pub sends_per_second: f64,
    /// The requests that a send found waiting for an RPC slot, divided by the seconds of the interval.
    pub backlog_by_seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallRates {
    /// As in mountstats: `READ`, `WRITE`, ...
    pub name: String,
    pub per_second: f64,
    /// Sent and received, with RPC headers.
    pub bytes_per_second: f64,
    /// A count for the whole interval.
    pub resends: f64,
    pub rtt_ms: f64,
    pub execute_ms: f64,
    /// Older releases lack this column and the next.
    pub queue_ms: Option<f64>,
    /// A count for the whole interval.
    pub errors: Option<f64>,
}

impl CallRates {
    /// What the kernel counted, if the report covers this long.
    pub fn over(&self, seconds: f64) -> OpCounters {
        let ops = (self.per_second * seconds).round();
        let (total, bytes) = (|ms: f64| (ms * ops).round() as u64, (self.bytes_per_second * seconds) as u64);
        // It adds up both directions, of which one carries only headers.
        let (bytes_sent, bytes_received) = if self.name == "WRITE" { (bytes, 0) } else { (0, bytes) };
        OpCounters {
            ops: ops as u64,
            transmissions: (ops + self.resends) as u64,
            major_timeouts: 0,
            bytes_sent,
            bytes_received,
            // Older releases show the queue only as the rest of the time.
            queue_ms: total(self.queue_ms.unwrap_or(self.execute_ms - self.rtt_ms)),
            rtt_ms: total(self.rtt_ms),
            execute_ms: total(self.execute_ms),
            errors: self.errors.map(|errors| errors as u64),
        }
    }
}

/// In the order of the text.
pub fn parse(text: &str) -> Vec<Report> {
    let mut parser = Parser::default();
    let mut reports = parser.read(text);
    reports.extend(parser.finish());
    reports
}

/// The interval in a command line such as `nfsiostat 5 12 /data`, which the output does not repeat.
pub fn typed_interval(text: &str) -> Option<u32> {
    let line = text.split_once("nfsiostat ")?.1.lines().next()?;
    let words: Vec<&str> =
        std::iter::once("").chain(line.split([';', '|', '>', '&']).next()?.split_whitespace()).collect();
    let mut plain = words.windows(2).filter(|pair| !matches!(pair[0], "-l" | "--list"));
    plain.find(|pair| !pair[1].starts_with(['-', '/']))?[1].parse().ok().filter(|seconds| *seconds > 0)
}

#[derive(Default)]
pub struct Parser {
    date: Option<Timestamp>,
    open: Option<Report>,
    body: String,
}

impl Parser {
    /// Takes the next whole lines, and returns the reports that ended in them.
    pub fn read(&mut self, text: &str) -> Vec<Report> {
        if self.open.is_none() && !text.contains("bklog") {
            return Vec::new();
        }
        text.split_inclusive('\n').filter_map(|line| self.line(line)).collect()
    }

    pub fn has_reports(&self) -> bool {
        self.open.is_some()
    }

    pub fn finish(&mut self) -> Option<Report> {
        let (mut report, body) = (self.open.take()?, std::mem::take(&mut self.body));
        // The text may stop inside a number.
        let is_whole = body.ends_with(['\n', ')', ' ']) || body.rsplit('.').next().is_some_and(|end| end.len() == 3);
        let mut words: Vec<&str> = body.split_whitespace().collect();
        words.truncate(words.len().saturating_sub(usize::from(!is_whole)));
        words.retain(|word| !word.starts_with('(') && !word.ends_with("%)"));
        let mut sections = words.chunk_by(|_, next| call_named(next).is_none());
        let top = sections.next().filter(|top| top.contains(&"bklog"))?;
        if let [sends_per_second, backlog_by_seconds, ..] = numbers_of(top)[..] {
            report.last_connection = Some(LastConnection { sends_per_second, backlog_by_seconds });
        }
        report.calls = sections.filter_map(call).collect();
        Some(report)
    }

    fn line(&mut self, line: &str) -> Option<Report> {
        if let Some((export, mount_point)) = title(line) {
            let ended = self.finish();
            self.open = Some(Report { export, mount_point, time: self.date.take(), ..Report::default() });
            return ended;
        }
        match dates::of_line(line) {
            Some(date) => self.date = Some(date),
            None if self.open.is_some() && self.body.len() < LONGEST_REPORT_BYTES => self.body.push_str(line),
            None => {}
        }
        None
    }
}

/// `EXPORT mounted on FOLDER:`
fn title(line: &str) -> Option<(String, String)> {
    match line.trim_end().strip_suffix(':')?.split_whitespace().collect::<Vec<_>>()[..] {
        [export, "mounted", "on", folder] => Some((unescape(export), unescape(folder))),
        _ => None,
    }
}

fn call_named(word: &str) -> Option<&str> {
    word.strip_suffix(':').filter(|name| !name.is_empty() && name.bytes().all(|c| c.is_ascii_lowercase() || c == b'_'))
}

/// The first run of numbers, which follows the headings.
fn numbers_of(words: &[&str]) -> Vec<f64> {
    let number = |word: &&str| word.parse().ok().filter(|value| (0.0..1e15).contains(value));
    words.iter().skip_while(|word| word.parse::<f64>().is_err()).map_while(number).collect()
}

fn call(words: &[&str]) -> Option<CallRates> {
    let (numbers, has) = (numbers_of(words), |heading: &str| words.contains(&heading));
    let (&[per_second, size_per_second, size_each, resends, rtt_ms, execute_ms], rest) =
        numbers.split_first_chunk::<FIRST_COLUMNS>().filter(|_| has("retrans") && has("RTT"))?;
    let mut rest = rest.iter().copied();
    // The outer `None` is a row that was cut, and the inner one a column that this release lacks.
    let mut column = |heading: &str| if has(heading) { rest.next().map(Some) } else { Some(None) };
    let (queue_ms, errors) = (column("queue")?, column("errors")?);
    // A line that was wrapped inside a number has its figures in the wrong columns.
    let slack = 0.1 * size_per_second + 0.001 * (per_second + size_each + 1.0);
    let adds_up = (per_second * size_each - size_per_second).abs() <= slack && resends.fract() == 0.0;
    let unit_bytes = if has("MB/s") { MIB } else { KIB };
    (adds_up && rtt_ms <= 1.1 * execute_ms + 1.0).then_some(CallRates {
        name: call_named(words.first()?)?.to_uppercase(),
        per_second,
        bytes_per_second: size_per_second * unit_bytes as f64,
        resends,
        rtt_ms,
        execute_ms,
        queue_ms,
        errors,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "nas:/my\\040data mounted on /data:\n\n   op/s\t\trpc bklog\n 466.00\t   3.10\n\
        read:             ops/s\t\t   kB/s\t\t  kB/op\t\tretrans\t\tavg RTT (ms)\tavg exe (ms)\n\
        \t\t310.000\t1240.000\t  4.000       2 (0.1%)\t  9.481\t 21.204\n";
    const NEW: &str = "nas:/srv mounted on /data:\n\n ops/s rpc bklog\n 1630.000 412.000\n\n\
        getattr: ops/s kB/s kB/op retrans avg RTT (ms) avg exe (ms) avg queue (ms) errors\n\
        1080.000 270.000 0.250 0 (0.0%) 9.481 49.537 40.019 12 (1.1%)\n\n7 VFS opens\n";

    #[test]
    fn an_old_release_lacks_the_queue_and_the_errors() {
        let reports = parse(&[OLD, NEW].concat());
        let (old, new) = (&reports[0].calls[0], &reports[1].calls[0]);
        assert_eq!(
            (&*reports[0].export, reports[0].last_connection.unwrap().backlog_by_seconds),
            ("nas:/my data", 3.1)
        );
        assert_eq!((&*old.name, old.bytes_per_second, old.resends, old.execute_ms), ("READ", 1_269_760.0, 2.0, 21.204));
        assert_eq!((old.queue_ms, old.errors), (None, None));
        assert_eq!((&*new.name, new.queue_ms, new.errors), ("GETATTR", Some(40.019), Some(12.0)));
    }

    #[test]
    fn the_heading_gives_the_unit() {
        assert_eq!(parse(&NEW.replace("kB/", "MB/"))[0].calls[0].bytes_per_second, 270.0 * MIB as f64);
    }

    #[test]
    fn a_row_is_whole_or_left_out() {
        for text in [OLD, NEW] {
            let whole = parse(text).remove(0).calls;
            for end in 0..text.len() {
                assert!(parse(&text[..end]).iter().all(|cut| cut.calls.is_empty() || cut.calls == whole), "{end}");
            }
            assert_eq!(parse(&textwrap::fill(text, 40))[0].calls, whole);
        }
        // After a remount it prints the difference from the old mount's counters.
        assert_eq!(parse(&OLD.replace("310.000", "-310.000"))[0].calls, []);
        assert_eq!(parse(&NEW.replace("49.537", "4\n9.537"))[0].calls, []);
    }

    #[test]
    fn the_interval_is_read_from_a_command_line() {
        let lines =
            ["$ nfsiostat 5 12", "# nfsiostat -l 2 /data 30 >x", "nfsiostat /data; sleep 5", "nfsiostat shows 5"];
        assert_eq!(lines.map(typed_interval), [Some(5), Some(30), None, None]);
    }
}
