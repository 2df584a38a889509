//! fio's plain output, of releases 2 and 3 (its `init.c` and `stat.c`).

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use super::job::{self, Job, Options, Rate};
use crate::import::table::heading;
use crate::import::table::model::{Hints, Table};
use crate::import::table::number::Written;
use crate::units;

const ANNOUNCEMENT: &str = ": (g=";
const RESULT: &str = ": (groupid=";

/// One report of one run of fio.
#[derive(Default)]
struct Run<'a> {
    /// What each job said of itself at the start, by its group.
    announced: HashMap<&'a str, Vec<(&'a str, Options)>>,
    /// The processes and threads that it said it started.
    started: f64,
    /// Each client then prints a report of its own, and they ran together.
    has_clients: bool,
    has_ended: bool,
    results: Vec<Outcome<'a>>,
}

struct Outcome<'a> {
    group: &'a str,
    pid: Option<&'a str>,
    ended_at: &'a str,
    submit_seconds: f64,
    job: Job,
}

pub fn knows(text: &str) -> bool {
    let is_rate = |line: &str| line.contains(": IOPS=") || line.contains(": bw=") && line.contains(" io=");
    text.lines().any(|line| line.contains(ANNOUNCEMENT) || line.contains(RESULT) || is_rate(line) || is_terse(line))
}

fn is_terse(line: &str) -> bool {
    line.contains(";1.000000%=") || line.split(';').nth(1).is_some_and(|version| version.starts_with("fio-"))
}

pub fn parse(text: &str, hints: &Hints) -> Result<Table> {
    job::check(text)?;
    let text = text.replace('\u{a0}', " ");
    let (mut runs, mut run) = (Vec::new(), Run::default());
    for line in text.lines().map(str::trim) {
        if let Some(next) = run.followed_by(line) {
            runs.push(std::mem::replace(&mut run, next));
        }
        run.read(line);
    }
    runs.push(run);
    if runs.iter().all(|run| run.results.is_empty()) {
        ensure!(!text.lines().any(is_terse), "fio's terse output has no iodepth; run it with --output-format=json");
        bail!("this part of fio's output has no line with `(groupid=`, so its depth is not known; copy all of it");
    }
    runs.iter().try_for_each(Run::check_whole)?;
    job::table(&runs.into_iter().flat_map(Run::sets).collect::<Vec<_>>(), hints)
}

impl<'a> Run<'a> {
    /// The report that starts with this line. With `--status-interval`, one run prints several.
    fn followed_by(&mut self, line: &str) -> Option<Self> {
        let first = self.results.first()?;
        if line.contains(ANNOUNCEMENT) {
            return Some(Self::default());
        }
        let (_, rest) = line.split_once(RESULT).filter(|_| self.has_ended && !self.has_clients)?;
        if field(rest, "pid=") != first.pid {
            return Some(Self::default());
        }
        // The later report covers the earlier one's time too.
        if !self.announced.is_empty() {
            self.results.clear();
        }
        Some(Self { announced: std::mem::take(&mut self.announced), started: self.started, ..Self::default() })
    }

    /// A job that is left out would take its share of both depth and throughput with it.
    fn check_whole(&self) -> Result<()> {
        let (shown, started) = (self.results.iter().map(|result| result.job.threads).sum::<f64>(), self.started);
        let is_whole = self.has_clients || self.results.is_empty() || shown >= started;
        ensure!(is_whole, "fio started {started} jobs, and only {shown} have a result here; copy all of its output");
        Ok(())
    }

    fn read(&mut self, line: &'a str) -> Option<()> {
        if let Some((name, rest)) = line.split_once(ANNOUNCEMENT) {
            // A client's lines start with its name in angle brackets.
            self.has_clients |= name.starts_with('<');
            let name = name.rsplit("> ").next()?;
            self.announced.entry(rest.split(')').next()?).or_default().push((name, options(rest)?));
        } else if let Some((name, rest)) = line.split_once(RESULT) {
            let error = field(rest, "err=").and_then(|code| code.parse().ok()).unwrap_or(0);
            let job = Job { name: name.into(), error, threads: number(rest, "jobs=").unwrap_or(1.0), ..Job::default() };
            let (group, ended_at) = (rest.split(',').next()?, rest.rsplit(": ").next()?);
            self.results.push(Outcome { group, pid: field(rest, "pid="), ended_at, submit_seconds: 0.0, job });
        } else if let Some(counts) =
            line.strip_prefix("Starting ").filter(|_| line.contains("process") || line.contains("thread"))
        {
            self.started = counts.split(' ').filter_map(|word| word.parse::<u32>().ok()).map(f64::from).sum();
        } else if line.starts_with("Run status group") {
            self.has_ended = true;
        } else {
            let (Outcome { job, submit_seconds, .. }, (label, rest)) =
                (self.results.last_mut()?, line.split_once(':')?);
            match label.trim_end() {
                // Those of the reads come first.
                "slat (nsec)" | "slat (usec)" | "slat (msec)" if job.write.bytes.is_none() => {
                    *submit_seconds = number(rest, "avg=")? * heading::time_unit(label.trim_end())?;
                }
                "read" => job.read = rate(rest)?,
                "write" => job.write = rate(rest)?,
                "mixed" => job.mixed = rate(rest)?,
                "IO depths" => job.alone_percent = number(rest, " 1=")?,
                "latency" => job.options.iodepth = number(rest, "depth=")?,
                _ => {}
            }
        }
        Some(())
    }

    /// The jobs of each group. Results that were copied without the start of their run are told apart by their time.
    fn sets(self) -> Vec<Vec<Job>> {
        let mut by_name = HashMap::new();
        for (group, jobs) in &self.announced {
            by_name.extend(jobs.iter().map(|(name, options)| ((*group, *name), options)));
        }
        let mean_depth =
            |jobs: &Vec<(&str, Options)>| jobs.iter().map(|job| job.1.iodepth).sum::<f64>() / jobs.len() as f64;
        let depths: HashMap<_, _> = self.announced.iter().map(|(group, jobs)| (*group, mean_depth(jobs))).collect();
        let (mut places, mut sets) = (HashMap::new(), Vec::<Vec<Job>>::new());
        let own = self.results.into_iter().filter(|result| result.job.name != "All clients");
        for Outcome { group, ended_at, submit_seconds, mut job, .. } in own {
            let announced = by_name.get(&(group, job.name.as_str())).map(|options| (*options).clone());
            let key = (group, announced.is_none().then_some((ended_at, job.options.iodepth.to_bits())));
            if let Some(options) = announced {
                // Under group_reporting, one result stands for every job of its group.
                let iodepth = if job.threads > 1.0 { depths[group] } else { options.iodepth };
                job.options = Options { iodepth, ..options };
            }
            job.may_read_while_submitting = job.mostly_submits(submit_seconds);
            let place = *places.entry(key).or_insert(sets.len());
            sets.resize_with(sets.len().max(place + 1), Vec::new);
            sets[place].push(job);
        }
        sets
    }
}

/// The word after `name`, such as `libaio` in `ioengine=libaio,`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split_once(name)?.1.trim_start().split([',', ' ', ':', '(', ')', '%']).next()
}

fn number(text: &str, name: &str) -> Option<f64> {
    Some(Written::parse(field(text, name)?)?.value('.'))
}

/// `rw=read, bs=(R) 4096B-4096B, (W) ..., ioengine=libaio, iodepth=16`; release 2 has `bs=4K-4K/4K-4K/4K-4K`.
fn options(text: &str) -> Option<Options> {
    let rw = field(text, "rw=");
    let own_sizes = if rw.is_some_and(|rw| rw.ends_with("write")) { "(W)" } else { "(R)" };
    let sizes = field(text, own_sizes).or(field(text, "bs=")).and_then(|sizes| sizes.split('/').next());
    let bs =
        sizes.map(|range| range.split_once('-').filter(|(least, most)| least == most).map_or(range, |ends| ends.0));
    Some(Options {
        iodepth: number(text, "iodepth=")?,
        engine: field(text, "ioengine=").map(Into::into),
        rw: rw.map(Into::into),
        bs: bs.map(Into::into),
    })
}

/// `IOPS=8000, BW=31.2MiB/s (32.8MB/s)`. Release 2 has `bw=31232KB/s, iops=8000`, and counts in 1024s.
fn rate(text: &str) -> Option<Rate> {
    let old = || Some(field(text, "bw=")?.replace("B/s", "iB/s"));
    let bandwidth = field(text, "BW=").map(str::to_owned).or_else(old).filter(|text| text.ends_with("/s"))?;
    let plain_bytes = || bandwidth.strip_suffix("iB/s")?.parse().ok();
    // `unit_base=1` counts bits.
    let bits = || units::parse_rate(&bandwidth.replace("ibit/s", "iB/s")).ok().map(|bits| bits / 8.0);
    let bytes = units::parse_rate(&bandwidth).ok().or_else(plain_bytes).or_else(bits)?;
    Some(Rate { bytes: Some(bytes), iops: number(text, "IOPS=").or_else(|| number(text, "iops=")).unwrap_or(0.0) })
}
