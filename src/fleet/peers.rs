//! Which nodes can be compared, and what is usual among them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::settings::NodeSettings;
use super::usual::Difference;
use crate::diagnosis::Limit;
use crate::statistics::median;

/// Runs of one export with the same load, verdict and set-up.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Group {
    pub limit: Limit,
    /// What was swept, such as `1 MiB sequential`; `null` for watched jobs, and without load.
    pub workload: Option<String>,
    pub mount_point: String,
    /// As the first of them mounted it.
    pub export: Option<String>,
    pub settings: NodeSettings,
    /// How its set-up differs from the commonest one of that export.
    pub differences: Vec<Difference>,
    pub hosts: Vec<String>,
    /// The median of the nodes' own peaks.
    pub peak_bytes_per_second: Option<f64>,
    #[serde(skip)]
    pub has_load: bool,
}

/// The largest first. `differences` has each run's from the others of its export, by file.
pub fn groups(cohorts: &[Vec<&Node>], differences: &HashMap<String, Vec<Difference>>) -> Vec<Group> {
    let group = |members: Vec<&Node>| Group {
        limit: members[0].diagnosis.limit,
        workload: workload(members[0]),
        mount_point: members[0].mount_point.clone(),
        export: members[0].export.clone(),
        settings: members[0].settings.clone(),
        differences: differences.get(&members[0].file).cloned().unwrap_or_default(),
        hosts: members.iter().map(|node| node.host.clone()).collect(),
        peak_bytes_per_second: median(members.iter().filter_map(|node| node.diagnosis.peak_bytes_per_second)),
        has_load: members[0].has_load(),
    };
    let place = |node: &Node| (!node.has_load()).then(|| node.mount_point.clone());
    let alike = |node: &Node| (differences.get(&node.file), node.diagnosis.limit, node.settings.clone(), place(node));
    let sets = cohorts.iter().flat_map(|cohort| partition(cohort.iter().copied(), alike));
    let mut groups: Vec<Group> = sets.map(group).collect();
    groups.sort_by_key(|group| Reverse(group.hosts.len()));
    groups
}

pub fn workload(node: &Node) -> Option<String> {
    node.observed.workload.map(|workload| workload.to_string())
}

/// The NFS runs of each exported path, the largest set first. One path may have many addresses and names.
pub fn exports(nodes: &[Node]) -> Vec<Vec<&Node>> {
    let on_nfs = nodes.iter().filter(|node| node.observed.export.is_some());
    let paths = partition(on_nfs, |node| node.observed.export.as_ref().map(|export| &export.1));
    let mut exports: Vec<_> = paths.into_iter().flat_map(by_mount_point).collect();
    exports.sort_by_key(|export| Reverse(export.len()));
    exports
}

/// A path that nodes have mounted in two places is two things, as the `/` of two servers is.
fn by_mount_point(nodes: Vec<&Node>) -> Vec<Vec<&Node>> {
    let hosts = partition(nodes.iter().copied(), |node| &node.host);
    let twice = hosts.iter().filter(|runs| runs.iter().any(|run| run.mount_point != runs[0].mount_point)).count();
    // One host name with many mount points may also be that many containers.
    let are_two = twice >= 2 || twice == 1 && (hosts.len() > 1 || !nodes.iter().any(|node| node.has_load()));
    if are_two { partition(nodes, |node| &node.mount_point) } else { vec![nodes] }
}

/// Peers: the runs of one export with one kind of load. The largest set with any load comes first.
pub fn cohorts<'a>(nodes: &'a [Node], exports: &[Vec<&'a Node>]) -> Vec<Vec<&'a Node>> {
    let elsewhere = nodes.iter().filter(|node| node.observed.export.is_none());
    let elsewhere = partition(elsewhere, |node| (!node.has_load()).then_some(&node.mount_point));
    let by_load = |set: &Vec<&'a Node>| partition(set.iter().copied(), |node| (node.observed.is_watch, workload(node)));
    let mut cohorts: Vec<_> = exports.iter().chain(&elsewhere).flat_map(by_load).collect();
    cohorts.sort_by_key(|cohort| Reverse((cohort[0].has_load(), cohort.len())));
    cohorts
}

/// The node that stands for the rest: of the commonest settings and verdict, with a middling peak.
pub fn typical<'a>(nodes: &[&'a Node]) -> Option<&'a Node> {
    let mut same_settings = partition(nodes.iter().copied(), |node| &node.settings);
    // Between sets of one size, the one with more slots is the norm.
    let room = |set: &[&Node]| set[0].settings.most_requests().unwrap_or(0.0);
    same_settings.sort_by(|a, b| b.len().cmp(&a.len()).then(room(b).total_cmp(&room(a))));
    let mut same_verdict = partition(same_settings.into_iter().next()?, |node| node.diagnosis.limit);
    same_verdict.sort_by_key(|set| set[0].diagnosis.limit == Limit::Inconclusive);
    let mut alike = same_verdict.into_iter().next()?;
    let peak = |node: &Node| node.diagnosis.peak_bytes_per_second.unwrap_or(0.0);
    alike.sort_by(|a, b| peak(a).total_cmp(&peak(b)));
    alike.get(alike.len() / 2).copied()
}

/// Sets with an equal key, the largest first. None is empty.
pub fn partition<'a, K: Ord>(
    nodes: impl IntoIterator<Item = &'a Node>,
    key: impl Fn(&'a Node) -> K,
) -> Vec<Vec<&'a Node>> {
    let mut sets: BTreeMap<K, Vec<&Node>> = BTreeMap::new();
    nodes.into_iter().for_each(|node| sets.entry(key(node)).or_default().push(node));
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort_by_key(|set| Reverse(set.len()));
    sets
}

/// For each node, how many runs were under way in the middle of its own, itself included.
pub fn company(nodes: &[&Node]) -> Vec<usize> {
    let (mut starts, mut ends): (Vec<f64>, Vec<f64>) = nodes.iter().filter_map(|node| node.span()).unzip();
    starts.sort_by(f64::total_cmp);
    ends.sort_by(f64::total_cmp);
    let reading_at = |time: f64| starts.partition_point(|at| *at <= time) - ends.partition_point(|at| *at < time);
    nodes.iter().map(|node| node.span().map_or(0, |(start, end)| reading_at(start.midpoint(end)))).collect()
}

/// The middle value, or the higher of two: for a node below it, that is the median of the others.
pub fn upper_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
