//! What each of several runs is in one case: the slow job, the sweep of its mount, a good run, or part of a fleet.
//!
//! The runs themselves decide, so the order in which they were named does not matter.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::Fleet;
use super::node::Node;
use super::peers::{partition, workload};
use crate::diagnosis::Side;
use crate::run::Operation;

/// Runs that were made apart are a fleet from this many nodes on.
const FEWEST_NODES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The slowest watched job that was not idle.
    Job,
    /// The slowest sweep of that job's node, or of any node where there is no job. One that met a limit comes first.
    Sweep,
    /// The fastest other job of that export and operation.
    ReferenceJob,
    /// The fastest other sweep of that export and load, or a fleet's typical one.
    ReferenceSweep,
    /// A typical node of a joint sweep, which shows the set-up and the times.
    FleetNode,
    Other,
}

/// The runs that form a fleet: those with an agreed start, or else those of one kind that enough nodes made.
pub fn members<'a>(nodes: &[&'a Node]) -> Vec<&'a Node> {
    let starts = partition(nodes.iter().copied(), |node| node.observed.start_at.map(f64::to_bits));
    let together = starts.into_iter().find(|set| set.len() > 1 && set[0].observed.start_at.is_some());
    let of_many = |is_watch: bool| {
        let alike: Vec<&Node> = nodes.iter().copied().filter(|node| node.observed.is_watch == is_watch).collect();
        (partition(alike.iter().copied(), |node| &node.host).len() >= FEWEST_NODES).then_some(alike)
    };
    together.or_else(|| of_many(false)).or_else(|| of_many(true)).unwrap_or_default()
}

/// The runs to show in full, in the order of their roles. `fleet` was made of the [`members`].
pub fn assign<'a>(nodes: &[&'a Node], fleet: Option<&Fleet>) -> Vec<(Role, &'a Node)> {
    let members = members(nodes);
    let is_member = |node: &Node| members.iter().any(|member| member.file == node.file);
    let typical = fleet.and_then(|fleet| nodes.iter().copied().find(|node| node.file == fleet.typical_file));
    // A run from a joint sweep shows only its share of the server.
    let is_joint = fleet.is_some_and(|fleet| fleet.diagnosis.is_some());
    let mut left: Vec<&Node> = nodes.iter().copied().filter(|node| !is_joint || !is_member(node)).collect();
    left.sort_by(|a, b| peak(a).total_cmp(&peak(b)).then(a.started_at.cmp(&b.started_at)));
    let straggles = |node: &Node| fleet.is_some_and(|fleet| fleet.stragglers.iter().any(|slow| slow.file == node.file));
    let is_typical = |node: &Node| typical.is_some_and(|typical| typical.file == node.file);
    let stands_out = |node: &Node| !is_member(node) || straggles(node) || is_typical(node);

    let is_idle = |node: &Node| peak(node) == 0.0 && !has_a_side(node);
    let are_all_idle = nodes.iter().all(|node| is_idle(node));
    let job = take(&mut left, |node| node.observed.is_watch && stands_out(node) && (are_all_idle || !is_idle(node)));
    let is_sweep = |node: &Node| !node.observed.is_watch && node.has_load();
    // A sweep that met no limit gives way to one of the same node and path that did.
    let answered: BTreeSet<_> =
        left.iter().filter(|node| is_sweep(node) && has_a_side(node)).map(|node| place(node)).collect();
    let may_lead = |node: &Node| is_sweep(node) && (has_a_side(node) || !answered.contains(&place(node)));
    let sweep = match job {
        Some(job) => {
            let is_its = |node: &Node| may_lead(node) && node.host == job.host && are_alike(node, job);
            // That with the job's own request size, where the node has several.
            let sizes = left.iter().filter(|node| is_its(node)).map(|node| size_apart(node, job));
            let nearest = sizes.min();
            take(&mut left, |node| is_its(node) && Some(size_apart(node, job)) == nearest)
        }
        None => {
            // Of several loads, the one that most runs have can be compared.
            let loads = partition(left.iter().copied().filter(|node| may_lead(node)), workload);
            let load = loads.iter().find(|set| set.len() > 1).map(|set| workload(set[0]));
            take(&mut left, |node| {
                may_lead(node) && stands_out(node) && load.as_ref().is_none_or(|load| *load == workload(node))
            })
        }
    };
    left.reverse();
    let reference_job = job.and_then(|job| take(&mut left, |node| node.observed.is_watch && are_alike(node, job)));
    let is_reference = |node: &Node| {
        let is_like =
            |subject: &Node| are_alike(node, subject) && sweep.is_none_or(|sweep| workload(sweep) == workload(node));
        is_sweep(node) && sweep.or(job).is_some_and(is_like)
    };
    let reference_sweep = take(&mut left, |node| is_reference(node) && is_typical(node))
        .or_else(|| take(&mut left, |node| is_reference(node) && !is_member(node)));
    let named = [
        (Role::Job, job),
        (Role::Sweep, sweep),
        (Role::ReferenceJob, reference_job),
        (Role::ReferenceSweep, reference_sweep),
        (Role::FleetNode, typical.filter(|_| job.or(sweep).is_none())),
    ];
    let others = left.into_iter().filter(|node| !is_member(node)).map(|node| (Role::Other, node));
    named.into_iter().filter_map(|(role, node)| Some((role, node?))).chain(others).collect()
}

fn take<'a>(nodes: &mut Vec<&'a Node>, is_wanted: impl Fn(&Node) -> bool) -> Option<&'a Node> {
    nodes.iter().position(|node| is_wanted(node)).map(|index| nodes.remove(index))
}

fn peak(node: &Node) -> f64 {
    node.diagnosis.peak_bytes_per_second.unwrap_or(0.0)
}

/// Whether it met a limit or a fault.
fn has_a_side(node: &Node) -> bool {
    node.diagnosis.side() != Side::Neither
}

fn path(node: &Node) -> Option<&str> {
    node.observed.export.as_ref().map(|(_, path)| path.as_str())
}

fn place(node: &Node) -> (String, Option<String>, bool) {
    (node.host.clone(), path(node).map(Into::into), node.diagnosis.operation == Operation::Write)
}

/// How many doublings lie between the sizes of their requests.
fn size_apart(a: &Node, b: &Node) -> u32 {
    let sizes = a.diagnosis.request_bytes.zip(b.diagnosis.request_bytes);
    sizes.map_or(u32::MAX, |(a, b)| (a / b).log2().abs().round() as u32)
}

/// Whether they did the same kind of thing on the same export. Two servers may export one path, and one server may
/// have many addresses, so the server's address, its name or the mount point must agree too.
fn are_alike(a: &Node, b: &Node) -> bool {
    let is_one_export =
        a.observed.export == b.observed.export || a.export == b.export || a.mount_point == b.mount_point;
    let names_hold = a.observed.has_names && b.observed.has_names;
    a.diagnosis.operation == b.diagnosis.operation && (path(a) == path(b) && is_one_export || !names_hold)
}
