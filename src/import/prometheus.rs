//! The answer of Prometheus's query API, for the metrics of node_exporter's `collector/mountstats_linux.go`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;

pub const QUERY: &str = r#"{__name__=~"node_mountstats_nfs_.+"}"#;
pub const PREFIX: &str = "node_mountstats_nfs_";
pub const AGE: &str = "age_seconds_total";
pub const REQUESTS: &str = "operations_requests_total";

/// Each is compared with every mount, so that many would take long.
const MOST_STRAYS: usize = 100;

type Labels = BTreeMap<String, String>;

/// The series of any number of answers, by mount.
#[derive(Default)]
pub struct Metrics(BTreeMap<Labels, MountMetrics>);

#[derive(Debug, Default)]
pub struct MountMetrics {
    pub node: Option<String>,
    /// With the kernel's escapes, as is the mount point.
    pub export: String,
    /// Only newer releases of node_exporter give it.
    pub mount_point: Option<String>,
    pub protocol: String,
    /// Milliseconds since 1970, rising. They are the query's steps, and not the moments of the scrapes.
    pub times: Vec<i64>,
    /// By name without [`PREFIX`], then by the label `operation` or `transport`, which may be empty.
    pub series: BTreeMap<String, BTreeMap<String, Series>>,
}

/// Times are in milliseconds.
#[derive(Debug, Default)]
pub struct Series {
    /// Only the points whose value differs from the one before.
    changes: Vec<(i64, u64)>,
    last_ms: i64,
    has_fractions: bool,
}

impl Series {
    pub fn at(&self, time_ms: i64) -> Option<u64> {
        let index = self.changes.partition_point(|(at, _)| *at <= time_ms).checked_sub(1)?;
        (time_ms <= self.last_ms).then(|| self.changes[index].1)
    }

    fn append(&mut self, more: Self) {
        self.changes.extend(more.changes);
        self.last_ms = self.last_ms.max(more.last_ms);
        self.has_fractions |= more.has_fractions;
    }

    pub fn is_zero(&self) -> bool {
        self.changes.iter().all(|(_, value)| *value == 0)
    }

    /// A counter falls only at a remount or a reboot. A rate, or an increase over a window, does so all the time.
    pub fn is_a_rate(&self) -> bool {
        let falls = self.changes.windows(2).filter(|pair| pair[1].1 < pair[0].1).count();
        self.has_fractions || falls >= 2 && 4 * falls >= self.changes.len()
    }

    /// What a counter gained in all, across restarts.
    pub fn growth(&self) -> f64 {
        self.changes.windows(2).map(|pair| pair[1].1.saturating_sub(pair[0].1) as f64).sum()
    }
}

#[derive(Deserialize)]
struct Answer<'a> {
    error: Option<String>,
    #[serde(borrow)]
    data: Option<Data<'a>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    result: Vec<Found<'a>>,
}

#[derive(Deserialize)]
struct Found<'a> {
    metric: Labels,
    #[serde(borrow, default)]
    values: Vec<Point<'a>>,
    /// In the answer to an instant query.
    #[serde(borrow)]
    value: Option<Point<'a>>,
}

/// Seconds since 1970, and a number as text.
#[derive(Deserialize)]
struct Point<'a>(f64, #[serde(borrow)] Cow<'a, str>);

/// The text from where such an answer starts, past any prompt and command above it.
pub fn answer_in(text: &str) -> Option<&str> {
    if !["\"status\"", "\"metric\""].iter().any(|key| text.contains(key)) {
        return None;
    }
    let opens_json = |from: &&str| {
        let object = from.strip_prefix('[').unwrap_or(from).trim_start().strip_prefix('{');
        object.is_some_and(|inside| inside.trim_start_matches(['>', ' ', '\t', '\n']).starts_with('"'))
    };
    let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    line_starts.map(|at| text[at..].trim_start_matches(['>', ' ', '\t'])).find(opens_json)
}

impl Metrics {
    /// Takes one answer, or several in a row. `promtool query range -o json` prints only an answer's list of series.
    pub fn read(&mut self, mut json: &str) -> Result<()> {
        let (mut series, mut known) = (0, 0);
        loop {
            let (found, rest) = if json.starts_with('[') { first(json)? } else { of_answer(json)? };
            series += found.len();
            known += found.into_iter().filter_map(|found| self.add(found)).count();
            let Some(next) = answer_in(rest) else { break };
            json = next;
        }
        ensure!(
            series > 0,
            "the answer is empty; check the time range, and that node_exporter has --collector.mountstats"
        );
        ensure!(
            known > 0,
            "no series is a counter of node_exporter's mountstats; ask for {QUERY}, without rate() or sum()"
        );
        Ok(())
    }

    fn add(&mut self, Found { metric: mut labels, mut values, value }: Found) -> Option<()> {
        let name = labels.remove("__name__")?.strip_prefix(PREFIX)?.to_owned();
        let part = labels.remove("operation").or(labels.remove("transport")).unwrap_or_default();
        let mount_point = labels.remove("mountpoint");
        let (export, protocol) = (labels.get("export")?.clone(), labels.get("protocol").cloned().unwrap_or_default());
        let node = labels.get("node").map(String::as_str).or(labels.get("instance").map(|at| without_port(at)));
        let node = node.map(Into::into);
        let mount = self.0.entry(labels).or_insert(MountMetrics { node, export, protocol, ..MountMetrics::default() });
        // Every mount of one export shows as one. The shortest path is the least likely to be a container's.
        mount.mount_point = mount.mount_point.take().into_iter().chain(mount_point).min_by_key(String::len);

        values.extend(value);
        let scale = if name.starts_with("operations_") && name.ends_with("_seconds_total") { 1000.0 } else { 1.0 };
        let points = values.iter().filter_map(|Point(seconds, value)| {
            let value = value.parse::<f64>().ok().filter(|value| value.is_finite() && *value >= 0.0)?;
            (0.0..1e11).contains(seconds).then(|| ((seconds * 1000.0).round() as i64, (value * scale).round() as u64))
        });
        let mut changes: Vec<(i64, u64)> = points.collect();
        let has_fractions = name == REQUESTS
            && values.iter().any(|point| point.1.parse::<f64>().is_ok_and(|value| value.fract() > 0.0));
        let ends = (changes.first()?.0, changes.last()?.0);
        let are_known = mount
            .times
            .len()
            .checked_sub(changes.len())
            .is_some_and(|start| (mount.times[start], mount.times[mount.times.len() - 1]) == ends);
        if name == REQUESTS && !are_known {
            mount.times.extend(changes.iter().map(|(at, _)| at));
        }
        changes.dedup_by_key(|(_, value)| *value);
        let series = Series { changes, last_ms: ends.1, has_fractions };
        mount.series.entry(name).or_default().entry(part).or_default().append(series);
        Some(())
    }

    /// The answers may have come in any order, and may overlap.
    pub fn into_mounts(self) -> Vec<MountMetrics> {
        let (mut mounts, strays): (Vec<_>, Vec<_>) = self.0.into_iter().partition(|(_, mount)| !mount.times.is_empty());
        if mounts.is_empty() {
            return strays.into_iter().map(|(_, stray)| stray).collect();
        }
        // Relabelling may give some of a mount's series a label of their own.
        for (labels, stray) in strays.into_iter().take(MOST_STRAYS) {
            let mut owners = mounts.iter_mut().filter(|(own, _)| labels_apart(own, &labels) == 1);
            if let (Some((_, mount)), None) = (owners.next(), owners.next()) {
                stray.series.into_iter().for_each(|(name, parts)| _ = mount.series.entry(name).or_insert(parts));
            }
        }
        for (_, mount) in &mut mounts {
            mount.times.sort();
            mount.times.dedup();
            let all = mount.series.values_mut().flat_map(BTreeMap::values_mut);
            all.for_each(|series| series.changes.sort_by_key(|(at, _)| *at));
        }
        joined_across_labels(mounts)
    }
}

/// A label that changes, such as the name of node_exporter's pod, ends a mount's series and starts new ones.
fn joined_across_labels(mut mounts: Vec<(Labels, MountMetrics)>) -> Vec<MountMetrics> {
    let identity = |(labels, mount): &(Labels, MountMetrics)| {
        (mount.node.clone(), ["export", "protocol", "mountaddr"].map(|name| labels.get(name).cloned()))
    };
    mounts.sort_by_cached_key(|each| (identity(each), each.1.times[0]));
    mounts.dedup_by(|later, earlier| {
        let is_same = later.1.node.is_some() && identity(later) == identity(earlier);
        let (later, earlier) = (&mut later.1, &mut earlier.1);
        let goes_on = is_same && later.times.first() > earlier.times.last();
        if goes_on {
            earlier.times.append(&mut later.times);
            for (name, parts) in std::mem::take(&mut later.series) {
                let own = earlier.series.entry(name).or_default();
                parts.into_iter().for_each(|(part, series)| own.entry(part).or_default().append(series));
            }
        }
        goes_on
    });
    mounts.into_iter().map(|(_, mount)| mount).collect()
}

/// The labels that differ, or that only one of the two has.
fn labels_apart(one: &Labels, other: &Labels) -> usize {
    let differing = one.iter().filter(|(name, value)| other.get(*name) != Some(value)).count();
    differing + other.keys().filter(|name| !one.contains_key(*name)).count()
}

fn of_answer(json: &str) -> Result<(Vec<Found<'_>>, &str)> {
    match first::<Answer>(json)? {
        (Answer { error: Some(error), .. }, _) => {
            bail!("Prometheus refused the query ({error:.300}); change it, and ask again")
        }
        (Answer { data: Some(data), .. }, rest) => Ok((data.result, rest)),
        _ => Err(not_an_answer()),
    }
}

/// The value that the text starts with, and what follows it.
fn first<'a, T: Deserialize<'a>>(json: &'a str) -> Result<(T, &'a str)> {
    let mut values = serde_json::Deserializer::from_str(json).into_iter();
    match values.next() {
        Some(Ok(value)) => Ok((value, &json[values.byte_offset()..])),
        Some(Err(error)) if error.is_data() => Err(not_an_answer()),
        Some(Err(error)) if !error.is_eof() => Err(anyhow!("the JSON is damaged ({error}); save it with curl's -o")),
        _ => Err(anyhow!("the JSON is cut short; save it again with curl's -o")),
    }
}

fn not_an_answer() -> anyhow::Error {
    anyhow!("this JSON is not an answer of Prometheus's query_range; ask that for {QUERY}, and save its whole answer")
}

pub fn without_port(instance: &str) -> &str {
    instance.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(instance, |(host, _)| host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(values: &str) -> String {
        let labels = r#""export":"nas:/a","instance":"gpu01:9100","operation":"READ""#;
        format!(r#"[{{"metric":{{"__name__":"{PREFIX}{REQUESTS}",{labels}}},"values":[{values}]}}]"#)
    }

    fn answer(values: &str) -> String {
        format!(r#"{{"status":"success","data":{{"resultType":"matrix","result":{}}}}}"#, series(values))
    }

    #[test]
    fn answers_are_joined_in_the_order_of_time() {
        let (late, early) = (answer(r#"[30,"9"],[45,"NaN"],[60,"9"]"#), series(r#"[0,"1"],[15,"1"],[30,"9"]"#));
        let (paste, mut metrics) =
            (format!("[me@a ~]$ curl '{QUERY}'\n{late}[me@a ~]$ promtool\n{early}"), Metrics::default());
        metrics.read(answer_in(&paste).unwrap()).unwrap();
        let mount = metrics.into_mounts().remove(0);
        assert_eq!((mount.node.as_deref(), &*mount.times), (Some("gpu01"), &[0, 15_000, 30_000, 60_000][..]));
        let values = [-1, 15_000, 60_000, 60_001].map(|time| mount.series[REQUESTS]["READ"].at(time));
        assert_eq!(values, [None, Some(1), Some(9), None]);
    }

    #[test]
    fn the_keys_may_come_in_any_order() {
        let json =
            format!("see:\n{{\n \"data\": {{\"result\": {}}},\n \"status\": \"success\"}}", series(r#"[0,"1"]"#));
        let json = json.replace(r#"{"metric""#, r#"{"warnings":[],"metric""#);
        Metrics::default().read(answer_in(&json).unwrap()).unwrap();
    }

    #[test]
    fn an_answer_without_counters_says_why() {
        let whole = answer(r#"[0,"1"]"#);
        let cases = [
            (r#"{"status":"error","errorType":"bad_data","error":"too many points"}"#.into(), "too many points"),
            (r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#.into(), "--collector.mountstats"),
            (whole.replace("__name__", "job"), "without rate()"),
            (format!(r#"{{"response":{whole}}}"#), "not an answer"),
            (whole[..whole.len() - 9].into(), "cut short"),
        ];
        for (json, cause) in cases {
            let error = Metrics::default().read(answer_in(&json).unwrap()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
