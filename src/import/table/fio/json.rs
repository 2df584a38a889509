//! fio's `json` and `json+` output, from one host or from several.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::job::{self, Job, Options, Rate};
use crate::import::table::model::{Hints, Table, excerpt};
use crate::units;

const NOT_FIO: &str = "this JSON is not fio's; make it with `fio --output-format=json`, or give a table. \
    For a saved run, use `nfstune report`";

/// Options by name. A repeated `[global]` repeats a name, and fio does not say which job had which value: that is `None`.
#[derive(Default)]
struct Written(BTreeMap<String, Option<String>>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Global {
    One(Written),
    OfEachClient(Vec<Written>),
}

#[derive(Deserialize)]
struct Output {
    #[serde(rename = "global options")]
    global: Option<Global>,
    /// `client_stats` in client/server mode.
    #[serde(alias = "client_stats")]
    jobs: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    jobname: String,
    hostname: String,
    port: u64,
    groupid: Option<i64>,
    error: i64,
    #[serde(rename = "job options")]
    options: Written,
    read: Direction,
    write: Direction,
    mixed: Direction,
    /// The sum over its threads, in ms.
    job_runtime: f64,
    /// The `iodepth` that it ran with.
    latency_depth: f64,
    /// The percentage of submissions at each queue depth.
    iodepth_level: BTreeMap<String, f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Direction {
    bw_bytes: Option<f64>,
    /// In KiB/s.
    bw: Option<f64>,
    iops: f64,
    /// That of its longest thread, in ms.
    runtime: f64,
    slat_ns: Time,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Time {
    mean: f64,
}

pub fn knows(text: &str) -> bool {
    document_start(text).is_some() || text.contains("\"fio version\"")
}

/// fio prints its warnings, and other formats that were asked for, around the JSON.
fn document_start(text: &str) -> Option<&str> {
    let mut rest = text;
    loop {
        rest = rest.trim_start();
        let inner = rest.strip_prefix('[').map_or(rest, str::trim_start);
        if inner.strip_prefix('{').is_some_and(|body| body.trim_start().starts_with(['"', '}'])) {
            return Some(rest);
        }
        rest = rest.split_once('\n')?.1;
    }
}

pub fn parse(text: &str, hints: &Hints) -> Result<Table> {
    job::check(text)?;
    let mut sets = Vec::new();
    for mut output in documents(text)? {
        output.tidy();
        for together in output.jobs.chunk_by(Entry::runs_beside) {
            sets.push(jobs(together).with_context(|| format!("job {}", excerpt(&together[0].jobname)))?);
        }
    }
    job::table(&sets, hints)
}

fn documents(text: &str) -> Result<Vec<Output>> {
    let mut outputs = Vec::new();
    let mut rest = text;
    while let Some(start) = document_start(rest) {
        let read = if start.starts_with('[') {
            first_value(start)
        } else {
            first_value(start).map(|(one, end)| (vec![one], end))
        };
        match read {
            Ok((found, end)) => {
                outputs.extend::<Vec<Output>>(found);
                rest = &start[end..];
            }
            Err(error) if text.contains("\"fio version\"") => {
                bail!("fio's output is damaged or cut short ({error}); copy it again, or run fio again")
            }
            Err(_) => bail!(NOT_FIO),
        }
    }
    Ok(outputs)
}

/// The value at the start of the text, and where it ends.
fn first_value<T: DeserializeOwned>(text: &str) -> Result<(T, usize)> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let value = stream.next().context("it is empty")??;
    Ok((value, stream.byte_offset()))
}

fn jobs(together: &[Entry]) -> Result<Vec<Job>> {
    let mut entries: HashMap<_, usize> = HashMap::new();
    together.iter().for_each(|entry| *entries.entry((entry.client(), &entry.jobname)).or_default() += 1);
    // With group_reporting one entry stands for all of a job's clones; without it each has its own.
    let threads =
        |entry: &Entry| if entries[&(entry.client(), &entry.jobname)] == 1 { entry.threads() } else { Ok(1.0) };
    together.iter().map(|entry| entry.job(threads(entry)?)).collect()
}

impl Output {
    /// Drops the line of totals, and gives each job the global options that bear on it.
    fn tidy(&mut self) {
        self.jobs.retain(|entry| entry.jobname != "All clients");
        if self.jobs.iter().any(|entry| !entry.hostname.is_empty()) {
            self.jobs.sort_by_key(|entry| entry.groupid);
        }
        let globals = match &self.global {
            Some(Global::One(one)) => std::slice::from_ref(one),
            Some(Global::OfEachClient(all)) => all,
            None => &[],
        };
        let of_client: HashMap<_, _> =
            globals.iter().map(|all| ((all.get("hostname"), all.get("port")), all)).collect();
        let has_several = self.jobs.len() > 1;
        for entry in &mut self.jobs {
            // A later [global] may have come after this job.
            if has_several && entry.latency_depth >= 1.0 {
                entry.options.0.entry("iodepth".into()).or_insert(Some(entry.latency_depth.to_string()));
            }
            let port = entry.port.to_string();
            let own = of_client.get(&(Some(entry.hostname.as_str()), Some(port.as_str()))).copied();
            let Some(global) = own.or(globals.first()) else { continue };
            for name in
                "iodepth numjobs ioengine direct bs blocksize rw readwrite stonewall wait_for_previous".split(' ')
            {
                if let Some(value) = global.0.get(name) {
                    entry.options.0.entry(name.into()).or_insert_with(|| value.clone());
                }
            }
        }
    }
}

impl Entry {
    fn client(&self) -> (&str, u64) {
        (&self.hostname, self.port)
    }

    fn is_set(&self, name: &str) -> bool {
        self.options.get(name).is_some_and(|value| value != "0" && value != "false")
    }

    fn count(&self, name: &str) -> Result<Option<f64>> {
        let count = |text: &str| {
            let count = units::parse_size(text).ok().map(|count| count as f64);
            count.with_context(|| format!("{name}={} is not a number; put the results in a table", excerpt(text)))
        };
        self.options.get(name).map(count).transpose()
    }

    /// Whether `next` ran at the same time. `new_group` splits the report, and only `stonewall` splits the time.
    fn runs_beside(&self, next: &Self) -> bool {
        let same_group = self.groupid.is_some() && self.groupid == next.groupid;
        let waits = ["stonewall", "wait_for_previous", "wait_for"].into_iter().any(|name| next.is_set(name));
        let is_clone = self.jobname == next.jobname && self.options.get("iodepth") == next.options.get("iodepth");
        if is_clone || self.client() != next.client() {
            return same_group;
        }
        !waits && (same_group || next.is_set("new_group"))
    }

    /// A group shows the options of its last job alone, so its time tells how many threads it had.
    fn threads(&self) -> Result<f64> {
        let times = [&self.read, &self.write, &self.mixed].map(|direction| direction.runtime);
        let verifies = matches!(self.options.get("rw"), Some("write" | "randwrite")) && times[0] > 0.0;
        let one_ms = if verifies { times[0] + times[1] } else { times.into_iter().fold(0.0, f64::max) };
        let by_time = if one_ms > 0.0 { (self.job_runtime / one_ms).round() } else { 1.0 };
        // An expression, such as $ncpus*2, is printed as it was typed.
        let named =
            self.count("numjobs").or_else(|error| if self.job_runtime > 0.0 { Ok(None) } else { Err(error) })?;
        Ok(named.unwrap_or(1.0).max(by_time))
    }

    fn job(&self, threads: f64) -> Result<Job> {
        let text = |names: &[&str]| names.iter().find_map(|name| self.options.get(name)).map(str::to_owned);
        let iodepth = self.count("iodepth")?.unwrap_or(self.latency_depth.max(1.0));
        let engine = text(&["ioengine"]);
        let job = Job {
            name: self.jobname.clone(),
            error: self.error,
            threads,
            alone_percent: self.iodepth_level.get("1").copied().unwrap_or(0.0),
            options: Options { iodepth, engine, rw: text(&["rw", "readwrite"]), bs: text(&["bs", "blocksize"]) },
            read: self.read.rate(),
            write: self.write.rate(),
            mixed: self.mixed.rate(),
            ..Job::default()
        };
        let reads_while_submitting = !self.is_set("direct") && job.mostly_submits(self.read.slat_ns.mean / 1e9);
        Ok(Job { reads_while_submitting, ..job })
    }
}

impl Direction {
    fn rate(&self) -> Rate {
        Rate { bytes: self.bw_bytes.or(self.bw.map(|kib| kib * units::KIB as f64)), iops: self.iops }
    }
}

impl Written {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_deref()
    }
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Written {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("fio's options")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut options: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = options.next_entry::<String, Value>()? {
            // fio writes strings; files that passed through other tools may have numbers.
            let value = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
            self.0.entry(name).or_insert_with(|| Some(value.clone())).take_if(|first| *first != value);
        }
        Ok(self)
    }
}
