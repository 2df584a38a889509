//! What a column's heading says: its role, and its unit.

/// The unit of throughput.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    pub name: Option<String>,
    /// One of this unit in bytes per second, where it is a rate of bytes.
    pub bytes_per_second: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads that one job keeps outstanding.
    QueueDepth,
    /// Threads, jobs, users and the like.
    Workers,
    /// A word that stands for concurrency where no column has a clearer name.
    LooseDepth,
    Throughput,
    /// A measure that is neither: latency, CPU use, a spread.
    Measure,
    /// A count of repeats or rows.
    Index,
    Unknown,
}

impl Role {
    pub fn is_depth(self) -> bool {
        matches!(self, Self::QueueDepth | Self::Workers | Self::LooseDepth)
    }
}

const QUEUE_DEPTH: &str = "depth iodepth queuedepth qd qdepth outstanding inflight flight oio";
const WORKERS: &str = "thread threads nthreads numthreads job jobs numjobs njobs concurrency concurrent parallel \
    parallelism reader readers writers worker workers process processes procs nproc nprocs stream streams user users \
    vus vusers client clients task tasks rank ranks";
const LOOSE_DEPTH: &str = "n x p c np load processor processors cpus core cores node nodes hosts connection \
    connections conns sessions nconnect slots";
const THROUGHPUT: &str = "throughput tput thruput thrpt xput bandwidth bw speed rate iops kiops tps qps rps ops mbps \
    gbps kbps mbs gbs kbs mibs gibs mibps goodput";
const MEASURE: &str = "latency lat clat slat rtt await response time duration elapsed runtime ms us µs ns msec usec \
    util utilization utilisation usage percent pct stddev stdev std dev sd deviation variance error errors err min max \
    p50 p90 p95 p99 p999 speedup efficiency ratio queued hit hits miss misses retrans retransmits retransmissions \
    drop drops loss timeouts link";
const INDEX: &str = "run rep repeat repetition trial iteration iter sample index id no nr row step";
const WORKLOAD: &str = "bs blocksize block rsize wsize rw pattern operation";
const SIZES: &str = "b bytes kb mb gb tb kib mib gib tib";
const NO_AXES: &str = "date timestamp epoch year month day pid size cpu mem memory rss";
const LATENCIES: &str = "latency lat clat slat rtt await response p50 p90 p95 p99 p999";
const DURATIONS: &str = "time duration elapsed runtime walltime wall real took";
/// Each unit of time, in seconds.
const TIMES: [(&str, f64); 6] = [
    ("ns nsec", 1e-9),
    ("us µs usec", 1e-6),
    ("ms msec millis milliseconds", 1e-3),
    ("s sec secs second seconds", 1.0),
    ("min mins minutes", 60.0),
    ("h hr hours", 3600.0),
];

pub fn role(heading: &str) -> Role {
    let words = words(heading);
    let has = |list: &str| words.iter().any(|word| listed(list, word));
    let share_of_one = words.windows(2).any(|pair| pair[0] == "per" && listed(WORKERS, &pair[1]));
    let is_rate = has(THROUGHPUT) || per_time(&words);
    // What a column is measured in outweighs what it is called: `load (s)`, `memory of a client (GB)`.
    let own_unit = bracketed(heading).unwrap_or_default().to_lowercase();
    let is_size = listed(SIZES, &own_unit) || has("size") && !has("queue pool");
    let ends_in_time =
        words.last().is_some_and(|last| seconds_in(last).is_some()) && !heading.ends_with(')') && !is_rate;
    let is_time = (seconds_in(&own_unit).is_some() || ends_in_time) && !per_time(&words);
    let is_measure = heading.contains('%') || has(MEASURE) && !(is_rate && is_only_measure_a_peak(&words));
    if is_time || is_measure || is_rate && share_of_one {
        Role::Measure
    } else if is_rate {
        Role::Throughput
    } else if is_size {
        Role::Unknown
    } else if has(QUEUE_DEPTH) {
        Role::QueueDepth
    } else if has(WORKERS) {
        Role::Workers
    } else if has(LOOSE_DEPTH) {
        Role::LooseDepth
    } else if has(INDEX) || heading == "#" {
        Role::Index
    } else {
        Role::Unknown
    }
}

/// `s` in `time (s)`, and not in `thread(s)`.
fn bracketed(heading: &str) -> Option<&str> {
    let (name, unit) = heading.trim_end().strip_suffix([')', ']'])?.rsplit_once(['(', '['])?;
    let is_plural = unit == "s" && !name.ends_with(' ') && words(name).last().is_some_and(|word| listed(WORKERS, word));
    (!is_plural).then_some(unit.trim())
}

/// The length of a unit of time.
pub fn seconds_in(unit: &str) -> Option<f64> {
    TIMES.iter().find(|(names, _)| listed(names, &unit.to_lowercase())).map(|(_, seconds)| *seconds)
}

/// The unit of time that a heading names, in seconds. `min` is more often a minimum.
pub fn time_unit(heading: &str) -> Option<f64> {
    let words = words(heading);
    let named = || words.iter().rev().filter(|word| *word != "min").find_map(|word| seconds_in(word));
    bracketed(heading).and_then(seconds_in).or_else(named).filter(|_| !per_time(&words))
}

/// Whether it names the time that a whole run took.
pub fn is_duration(heading: &str) -> bool {
    let is_named = words(heading).iter().any(|word| listed(DURATIONS, word));
    role(heading) != Role::Throughput && !role(heading).is_depth() && (is_named || time_unit(heading).is_some())
}

/// Whether it names the time that one request took.
pub fn is_latency(heading: &str) -> bool {
    let words = words(heading);
    let is_for_one = |three: &[String]| {
        seconds_in(&three[0]).is_some() && three[1] == "per" && listed("op io req request call read write", &three[2])
    };
    words.iter().any(|word| listed(LATENCIES, word) || word.contains("laten")) || words.windows(3).any(is_for_one)
}

/// Whether it names a sum over all threads or nodes.
pub fn is_overall(heading: &str) -> bool {
    words(heading).iter().any(|word| listed("total effective overall aggregate", word))
}

/// `Max throughput` and `ops/min` are rates, though `max` and `min` mark a spread elsewhere.
fn is_only_measure_a_peak(words: &[String]) -> bool {
    words.iter().all(|word| !listed(MEASURE, word) || word == "max" || word == "min")
}

/// How well a throughput column suits a fit of reads; the highest wins.
pub fn preference(heading: &str) -> [bool; 5] {
    let words = words(heading);
    let has = |list: &str| words.iter().any(|word| listed(list, word));
    let extreme = has("max") || has("min") && !words.windows(2).any(|pair| pair == ["per", "min"]);
    let (is_bytes, is_over_time) = (unit(heading).bytes_per_second.is_some(), per_time(&words) || has("iops kiops"));
    [!has("write writes wr offered target"), !extreme, has("read reads rd"), is_bytes, is_over_time]
}

/// Whether a column with no role still cannot be taken for concurrency or throughput: a time, a date or a size.
pub fn is_no_axis(heading: &str) -> bool {
    let is_other = |word: &String| listed(NO_AXES, word) || listed(SIZES, word) && word != "b";
    names_a_workload(heading) || is_duration(heading) || is_latency(heading) || words(heading).iter().any(is_other)
}

/// Whether rows that differ in this column can never be one curve.
pub fn names_a_workload(heading: &str) -> bool {
    words(heading).iter().any(|word| listed(WORKLOAD, word))
}

/// Whether this text may follow a number in a cell.
pub fn is_unit(text: &str) -> bool {
    let starts_well = text.starts_with(|c: char| c.is_alphabetic() || c == '%' || c == '/');
    starts_well
        && !text.contains(|c: char| c.is_ascii_digit() || ",;|\t".contains(c))
        && (!matches!(role(text), Role::Unknown | Role::Index)
            || listed(SIZES, &text.to_lowercase())
            || seconds_in(text).is_some())
}

pub fn same_name(heading: &str, typed: &str) -> bool {
    heading.eq_ignore_ascii_case(typed.trim()) || !words(typed).is_empty() && words(heading) == words(typed)
}

/// The unit that a heading or a cell names. `mbps` is left unknown: people write it for bits and for bytes.
pub fn unit(text: &str) -> Unit {
    // In `Mb Per Second` every word has a capital, so the small b does not mean bits.
    let text = &if text.contains("Per") { text.to_lowercase() } else { text.to_owned() };
    let tokens: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|token| !token.is_empty()).collect();
    let words = words(text);
    let has = |list: &str| words.iter().any(|word| listed(list, word));
    let per_second = !has("minute hour hr h day") && !words.windows(2).any(|pair| pair == ["per", "min"]);
    let byte_rate = tokens.iter().find_map(|token| byte_rate(token)).filter(|_| per_second);
    byte_rate.unwrap_or_else(|| {
        let name = if has("kiops") { Some("kIOPS") } else { has("iops").then_some("IOPS") };
        Unit { name: name.map(str::to_owned), bytes_per_second: None }
    })
}

fn byte_rate(token: &str) -> Option<Unit> {
    let lower = token.to_lowercase();
    let spelt_out = ["kilo", "mega", "giga", "tera"].iter().position(|prefix| lower.starts_with(prefix));
    let power = spelt_out.or_else(|| "kmgt".find(lower.chars().next()?));
    let rest = &lower[if spelt_out.is_some() { 4 } else { usize::from(power.is_some()) }..];
    let (binary, rest) = rest.strip_prefix('i').map_or((false, rest), |rest| (true, rest));
    let small_b = token.contains('b') && token.starts_with(char::is_uppercase) && !binary;
    let bits = match rest {
        "byte" | "bytes" => false,
        "bit" | "bits" | "bitps" => true,
        "o" if power.is_some() && token.starts_with(char::is_uppercase) => false,
        "b" | "bs" if power.is_some() => small_b,
        "b" if token == "B" => false,
        "bps" if binary || token.contains("Bps") => false,
        "bps" if small_b && power.is_some() => true,
        _ => return None,
    };
    let prefix =
        power.map_or("", |index| if binary { ["Ki", "Mi", "Gi", "Ti"][index] } else { ["k", "M", "G", "T"][index] });
    let scale = if binary { 1024f64 } else { 1000.0 }.powi(power.map_or(0, |index| index as i32 + 1));
    Some(Unit {
        name: Some(format!("{prefix}{}/s", if bits { "bit" } else { "B" })),
        bytes_per_second: Some(if bits { scale / 8.0 } else { scale }),
    })
}

fn per_time(words: &[String]) -> bool {
    let is_time = |word: &str| listed("s sec second seconds min minute h hr hour", word);
    let is_amount = |word: &str| listed("per bit mbit gbit req ops", word) || listed(SIZES, word);
    words.windows(2).any(|pair| is_amount(&pair[0]) && is_time(&pair[1]))
}

fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

/// Lower-case words, with `/` as `per` and `queueDepth` as two.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut small_letters = 0;
    for c in text.chars().take(200) {
        // Two small letters first, so that `MiB` and `kB` stay whole.
        if c.is_uppercase() && small_letters >= 2 {
            spaced.push(' ');
        }
        small_letters = if c.is_lowercase() { small_letters + 1 } else { 0 };
        match c {
            '/' => spaced.push_str(" per "),
            c if c.is_alphanumeric() => spaced.extend(c.to_lowercase()),
            _ => spaced.push(' '),
        }
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_headings_have_their_roles() {
        let cases = [
            (Role::QueueDepth, &["iodepth", "Queue Depth", "QD", "queueDepth"][..]),
            (Role::Workers, &["Threads", "server_threads", "numjobs", "# of clients", "Threads per node"]),
            (Role::Throughput, &["IOPS", "MB/s", "ops_per_second", "Read BW (MiB/s)", "scripts/hour", "req/min"]),
            (Role::Measure, &["latency_us", "rtt_ms", "CPU %", "MB/s per thread", "IOPS stddev", "error rate"]),
            (Role::Measure, &["load (s)", "speed (seconds)", "worker start [ms]", "load_s"]),
            (Role::Unknown, &["client memory (GB)", "size per thread"]),
            (Role::Workers, &["thread(s)", "thread pool size"]),
        ];
        for (expected, headings) in cases {
            headings.iter().for_each(|heading| assert_eq!(role(heading), expected, "{heading}"));
        }
    }

    #[test]
    fn a_unit_is_known_only_where_the_heading_settles_it() {
        let cases = [
            ("mb_per_second", Some(1e6)),
            ("Throughput (MiB/s)", Some(1_048_576.0)),
            ("bytes_per_second", Some(1.0)),
            ("Mb Per Second", Some(1e6)),
            ("Gb/s", Some(1.25e8)),
            ("Mbps", Some(1.25e5)),
            ("MBps", Some(1e6)),
            ("MBytes/sec", Some(1e6)),
            ("bw_kib", Some(1024.0)),
            ("mbps", None),
            ("GB/hour", None),
            ("IOPS", None),
            ("throughput", None),
        ];
        for (heading, expected) in cases {
            assert_eq!(unit(heading).bytes_per_second, expected, "{heading}");
        }
    }
}
