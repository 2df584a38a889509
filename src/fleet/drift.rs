//! Nodes whose set-up has drifted from that of the rest, over all of their mounts. This needs no load.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::peers::partition;
use super::usual::{Difference, Usual};
use crate::compare::Aspect;

const MOUNTED: &str = "mounted";
const NOT_MOUNTED: &str = "not mounted";

/// Nodes that differ from the rest in the same ways.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Drift {
    pub hosts: Vec<String>,
    pub differences: Vec<MountDifference>,
    #[serde(skip)]
    pub names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct MountDifference {
    /// Where it shows; empty where it is the node's own, as its kernel is.
    pub mount_points: Vec<String>,
    #[serde(flatten)]
    pub difference: Difference,
}

/// How each run's set-up differs from that of the other runs of its export, by file.
pub fn of_runs(exports: &[Vec<&Node>]) -> HashMap<String, Vec<Difference>> {
    let mut found = HashMap::new();
    for nodes in exports {
        let usual = Usual::among(nodes);
        let name_of = |node: &Node| node.observed.setup.server_name.clone();
        let usual_name = name_of(partition(nodes.iter().copied(), name_of)[0][0]);
        for node in nodes {
            let mut differences = usual.differences(node);
            // One name may stand for many addresses, which are then the name server's choice.
            if usual_name.is_some() && name_of(node) == usual_name {
                differences.retain(|difference| difference.aspect() != Some(&Aspect::ServerAddress));
            }
            found.insert(node.file.clone(), differences);
        }
    }
    found
}

/// The largest group first. A host in `damaged` may lack a run only because it could not be read.
pub fn of_nodes(
    nodes: &[Node],
    exports: &[Vec<&Node>],
    of_runs: &HashMap<String, Vec<Difference>>,
    damaged: &HashSet<&str>,
) -> Vec<Drift> {
    let mut by_client: BTreeMap<(&str, &str), BTreeMap<Difference, Vec<String>>> = BTreeMap::new();
    for (node, mount_point, difference) in of_setups(exports, of_runs).into_iter().chain(of_mounts(nodes, damaged)) {
        let is_of_a_mount = !difference.aspect().is_some_and(Aspect::is_host_wide);
        let places = by_client.entry((&node.client, &node.host)).or_default().entry(difference).or_default();
        places.extend(is_of_a_mount.then(|| mount_point.to_owned()));
    }
    let mut groups: BTreeMap<Vec<MountDifference>, Vec<(&str, &str)>> = BTreeMap::new();
    for (client, differences) in by_client {
        let entry = |(difference, mut mount_points): (Difference, Vec<String>)| {
            mount_points.sort();
            MountDifference { mount_points, difference }
        };
        let mut differences: Vec<_> = differences.into_iter().map(entry).collect();
        differences.sort();
        groups.entry(differences).or_default().push(client);
    }
    let drift = |(differences, clients): (_, Vec<(&str, &str)>)| {
        let (names, hosts) = clients.into_iter().map(|(name, host)| (name.to_owned(), host.to_owned())).unzip();
        Drift { hosts, differences, names }
    };
    let mut groups: Vec<Drift> = groups.into_iter().map(drift).collect();
    groups.sort_by_key(|group| Reverse(group.hosts.len()));
    groups
}

/// A difference, with a run of the node that has it and the mount point where it shows.
type Found<'a> = (&'a Node, &'a str, Difference);

/// What is a node's own, as its kernel is, is judged once: among the largest set of peers that shows it.
fn of_setups<'a>(exports: &[Vec<&'a Node>], of_runs: &HashMap<String, Vec<Difference>>) -> Vec<Found<'a>> {
    let (mut found, mut judged) = (Vec::new(), HashSet::new());
    for node in exports.iter().flatten() {
        let is_new = |difference: &&Difference| {
            difference.aspect().is_none_or(|aspect| !judged.contains(&(&node.client, aspect.key())))
        };
        let differences = of_runs.get(&node.file).into_iter().flatten().filter(is_new);
        found.extend(differences.map(|difference| (*node, node.mount_point.as_str(), difference.clone())));
        let setup = &node.observed.setup;
        let shown = setup.observed().filter(|(aspect, _)| aspect.is_host_wide() && setup.value(aspect).is_some());
        judged.extend(shown.map(|(aspect, _)| (&node.client, aspect.key())));
    }
    found
}

/// For each mount point, the nodes that lack it, that have another export there, or that alone have it.
fn of_mounts<'a>(nodes: &'a [Node], damaged: &HashSet<&str>) -> Vec<Found<'a>> {
    if !nodes.iter().all(|node| node.observed.has_names) {
        return Vec::new();
    }
    let hosts = partition(nodes, |node| &node.host);
    let with_several = hosts.iter().filter(|runs| runs.iter().any(|run| run.mount_point != runs[0].mount_point));
    // Sweeps of one mount say nothing of a node's other mounts.
    let were_checked_whole = 2 * with_several.count() >= hosts.len() || !nodes.iter().any(Node::has_load);
    let mut found = Vec::new();
    for runs in partition(nodes, |node| &node.mount_point) {
        let (mounted, unmounted): (Vec<&Node>, Vec<&Node>) = runs.iter().partition(|run| run.export.is_some());
        let Some(usual) = mounted.first() else { continue };
        let place = usual.mount_point.as_str();
        let mount = |node: &'a Node, value, peers| (node, place, Difference::new("mount", value, peers));
        found.extend(unmounted.iter().filter(|run| !run.has_load()).map(|run| mount(run, NOT_MOUNTED, MOUNTED)));
        if !were_checked_whole {
            continue;
        }
        found.extend(other_exports(&mounted));
        if mounted.iter().any(|run| run.observed.comes_and_goes) {
            continue;
        }
        let with_a_run: HashSet<&str> = runs.iter().map(|run| run.host.as_str()).collect();
        if 2 * with_a_run.len() >= hosts.len() {
            let lacks = |node: &&Node| !with_a_run.contains(&*node.host) && !damaged.contains(&*node.host);
            let lacking = hosts.iter().map(|runs| runs[0]).filter(lacks);
            found.extend(lacking.map(|node| mount(node, "not mounted, or not checked", MOUNTED)));
        } else {
            found.extend(mounted.iter().map(|run| mount(run, "a mount that most do not have", NOT_MOUNTED)));
        }
    }
    found
}

/// Of the runs of one mount point. Where most nodes mount a folder of their own, none is usual.
fn other_exports<'a>(mounted: &[&'a Node]) -> Vec<Found<'a>> {
    let sets = partition(mounted.iter().copied(), |run| &run.observed.folder.pattern);
    let soundest = |set: &&Vec<&Node>| (Reverse(set.len()), set.iter().map(|run| run.observed.warnings).min());
    let Some(usual) = sets.iter().min_by_key(soundest).filter(|set| 2 * set.len() >= mounted.len()) else {
        return Vec::new();
    };
    let others = mounted.iter().filter(|run| !run.observed.folder.is_like(&usual[0].observed.folder));
    let difference = |run: &Node| Some(Difference::new("export", run.export.as_ref()?, usual[0].export.as_ref()?));
    others.filter_map(|run| Some((*run, run.mount_point.as_str(), difference(run)?))).collect()
}
