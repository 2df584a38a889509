//! Many nodes' runs: who is alike, who straggles, and what the server gives to all of them together.

mod cpus;
mod drift;
mod explanations;
mod levels;
mod node;
mod overlap;
mod peers;
mod problems;
pub mod roles;
mod saves;
mod server;
mod settings;
mod stragglers;
mod summary;
#[cfg(test)]
mod tests;
mod usual;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

pub use drift::{Drift, MountDifference};
pub use explanations::Explanation;
pub use node::{Node, Share};
pub use peers::Group;
pub use problems::{Problem, ProblemKind};
pub use roles::Role;
pub use saves::JointSave;
pub use server::FleetStep;
pub use settings::NodeSettings;
pub use stragglers::Straggler;
pub use usual::Difference;

use crate::curve::{SUFFICIENT_SHARE, SoftKnee};
use crate::diagnosis::{Diagnosis, Doubt, Limit};
use crate::run::Outcome;
use overlap::Launch;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Fleet {
    /// The result in a few sentences.
    pub summary: String,
    /// The number of nodes that the advice is sized for.
    pub clients: u32,
    /// Of the server under all nodes together, in requests and bytes over the fleet. `null` unless runs were in step.
    pub diagnosis: Option<Diagnosis>,
    /// The steps that ran at the same time, added up, in the order run.
    pub steps: Vec<FleetStep>,
    /// The same for the saves of a write sweep.
    pub saves: Vec<JointSave>,
    /// Bytes per second against requests on the wire, over the fleet.
    pub fit: Option<SoftKnee>,
    /// The largest first.
    pub groups: Vec<Group>,
    pub stragglers: Vec<Straggler>,
    /// What the stragglers share and their peers do not, and what to try.
    pub explanations: Vec<Explanation>,
    /// The nodes that are set up unlike the rest, grouped by how, over all of their mounts.
    pub drift: Vec<Drift>,
    pub problems: Vec<Problem>,
    pub nodes: Vec<Node>,
    /// The file of the node that the advice is worked out for.
    pub typical_file: String,
    /// What nodes found out about the server alone, where they did not run together: the gravest such diagnosis.
    #[serde(skip)]
    pub met_alone: Option<Diagnosis>,
}

impl Fleet {
    /// `problems` are the files that could not be read.
    pub fn of(mut nodes: Vec<Node>, mut problems: Vec<Problem>, clients: Option<u32>) -> Self {
        problems.extend(problems::remove_duplicates(&mut nodes));
        name_apart(&mut nodes);
        problems::count_damaged(&mut problems, &nodes);
        problems.extend(nodes.iter().filter_map(problems::unfinished));
        let mut fleet = Self { problems, ..Self::default() };
        fleet.find_stragglers(&nodes);
        cpus::clear_stragglers(&mut fleet.stragglers, &mut nodes);
        nodes.iter_mut().for_each(cpus::doubt_shared_cores);

        let exports = peers::exports(&nodes);
        let cohorts = peers::cohorts(&nodes, &exports);
        let differences = drift::of_runs(&exports);
        let unreadable = fleet.problems.iter().filter(|problem| problem.kind == ProblemKind::Unreadable);
        let damaged = unreadable.filter_map(|problem| problem.host.as_deref()).collect();
        fleet.drift = drift::of_nodes(&nodes, &exports, &differences, &damaged);
        fleet.groups = peers::groups(&cohorts, &differences);

        let main = cohorts.first().map_or(&[][..], Vec::as_slice);
        let on_the_server = on_the_server_of(main, &nodes);
        let mut shares = fleet.add_up(main, &on_the_server);
        fleet.problems.extend(unlike(main, cohorts.iter().skip(1).flatten().copied()));
        fleet.problems.sort_by(|a, b| (a.kind, &a.file).cmp(&(b.kind, &b.file)));
        fleet.choose_for_advice(main);
        let damaged = fleet.problems.iter().filter(|problem| problem.is_a_client).count();
        fleet.clients = clients.unwrap_or_else(|| clients_among(&on_the_server, damaged));
        nodes.iter_mut().for_each(|node| node.share = shares.remove(&node.file));
        let fleet = Self { nodes, ..fleet };
        let sentences: Vec<String> = fleet.about_the_nodes().into_iter().chain(fleet.about_the_server()).collect();
        Self { summary: sentences.join(" "), ..fleet }
    }

    /// Whether any run swept or watched anything.
    pub fn has_load(&self) -> bool {
        self.nodes.iter().any(Node::has_load)
    }

    /// Whether the runs are those of `check`: some without load, or several for a node.
    pub fn was_checked(&self) -> bool {
        self.nodes.iter().any(|node| node.name != node.client || !node.has_load() && node.outcome == Outcome::Complete)
    }

    /// What `--expect` and `--fail-on` go by: the server's diagnosis, or a node's where most measurements failed.
    pub fn judged(&self) -> Option<&Diagnosis> {
        let measured = || self.nodes.iter().filter(|node| node.has_load() || node.outcome != Outcome::Complete);
        let failed = || measured().map(|node| &node.diagnosis).filter(|found| found.limit == Limit::Inconclusive);
        self.diagnosis.as_ref().or(failed().next().filter(|_| 2 * failed().count() > self.nodes.len()))
    }

    /// The node that the advice is worked out for.
    pub fn typical(&self) -> Option<&Node> {
        self.nodes.iter().find(|node| node.file == self.typical_file)
    }

    /// Each client's share of the knee, as that is shown.
    pub fn knee_for_each(&self) -> Option<f64> {
        Some(self.diagnosis.as_ref()?.knee?.value.round() / f64::from(self.clients.max(1)))
    }

    /// The nodes from the slowest up, by their shares where they ran together, and else by their own peaks.
    pub fn ranked(&self) -> Vec<(&Node, f64)> {
        let rate = |node: &Node| match self.diagnosis {
            Some(_) => node.share.map(|share| share.bytes_per_second),
            None => node.diagnosis.peak_bytes_per_second,
        };
        let mut ranked: Vec<_> = self.nodes.iter().filter_map(|node| Some((node, rate(node)?))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranked
    }

    fn find_stragglers(&mut self, nodes: &[Node]) {
        let cohorts = peers::cohorts(nodes, &peers::exports(nodes));
        cohorts.first().into_iter().for_each(|main| self.check_times(main));
        let mistimed = self.files_with(&[ProblemKind::Late, ProblemKind::WrongClock, ProblemKind::Apart]);
        let is_mistimed = |node: &Node| node.observed.start_at.is_some() && mistimed.contains(&node.file);
        for cohort in cohorts.iter().filter(|cohort| cohort[0].has_load()) {
            let (stragglers, explanations) = stragglers::find(cohort, is_mistimed);
            self.stragglers.extend(stragglers);
            self.explanations.extend(explanations);
        }
        self.explanations.sort_by_key(|found| (found.shared.is_empty(), Reverse(found.hosts.len())));
    }

    /// Names the runs whose times are wrong, or differ from those of the rest.
    fn check_times(&mut self, cohort: &[&Node]) {
        self.problems.extend(cohort.iter().filter_map(|node| problems::wrong_clock(node)));
        let suspects = Launch::of(&self.well_timed(cohort)).map(|launch| problems::untouched_by_the_load(&launch));
        self.problems.extend(suspects.into_iter().flatten());
        let well_timed = self.well_timed(cohort);
        let launch = Launch::of(&well_timed);
        let added = launch.as_ref().map(Launch::files).unwrap_or_default();
        self.problems.extend(well_timed.iter().filter_map(|node| {
            let is_added = added.contains(node.file.as_str());
            problems::late(node, is_added).or_else(|| problems::off_the_timetable(node, launch.as_ref()?, is_added))
        }));
    }

    /// Fills in the steps and the server's diagnosis, and gives each node's share, by file.
    fn add_up(&mut self, cohort: &[&Node], on_the_server: &[&Node]) -> HashMap<String, Share> {
        let well_timed = self.well_timed(cohort);
        self.saves = JointSave::all(&well_timed);
        let Some(launch) = Launch::of(&well_timed) else {
            self.steps = overlap::spells(&well_timed).iter().map(FleetStep::of).collect();
            return HashMap::new();
        };
        let added = launch.files();
        let is_added = |node: &Node| added.contains(node.file.as_str());
        self.steps = launch.moments.iter().map(FleetStep::of).collect();
        let company = peers::company(&well_timed);
        // A run with an agreed start that lies apart may have met the others' load, by a wrong clock.
        let has_strayed = |node: &Node| node.observed.start_at.is_some() && !is_added(node);
        let alone: Vec<&Node> = well_timed
            .iter()
            .zip(company)
            .filter(|(node, n)| *n == 1 && !is_added(node) && !has_strayed(node))
            .map(|(node, _)| *node)
            .collect();
        let (mut diagnosis, fit) = server::diagnose(&launch, &self.steps, &alone);
        let start_at = launch.reference.observed.start_at;
        let is_peer: HashSet<&str> = cohort.iter().map(|node| node.file.as_str()).collect();
        let ran_beside = |node: &Node| start_at.is_some() && node.observed.start_at == start_at;
        let unseen =
            self.problems.iter().filter(|found| found.is_a_client || found.kind == ProblemKind::WrongClock).count()
                + well_timed.iter().filter(|node| has_strayed(node)).count()
                + on_the_server.iter().filter(|node| ran_beside(node) && !is_peer.contains(node.file.as_str())).count();
        if unseen > 0 {
            diagnosis = diagnosis.doubting([Doubt::RunsMissing(unseen)]);
            diagnosis.unknown.rotate_right(1);
        }
        (self.diagnosis, self.fit) = (Some(diagnosis), fit);
        shares(&launch)
    }

    /// The NFS runs whose clocks are not in doubt.
    fn well_timed<'a>(&self, cohort: &[&'a Node]) -> Vec<&'a Node> {
        let doubted = self.files_with(&[ProblemKind::WrongClock]);
        cohort.iter().copied().filter(|node| node.observed.export.is_some() && !doubted.contains(&node.file)).collect()
    }

    fn files_with(&self, kinds: &[ProblemKind]) -> HashSet<String> {
        self.problems
            .iter()
            .filter(|problem| kinds.contains(&problem.kind))
            .map(|problem| problem.file.clone())
            .collect()
    }

    fn choose_for_advice(&mut self, cohort: &[&Node]) {
        let stragglers: HashSet<&str> = self.stragglers.iter().map(|straggler| straggler.file.as_str()).collect();
        let healthy: Vec<&Node> =
            cohort.iter().copied().filter(|node| !stragglers.contains(node.file.as_str())).collect();
        let typical = peers::typical(&healthy).or_else(|| peers::typical(cohort));
        self.typical_file = typical.map(|node| node.file.clone()).unwrap_or_default();
        let gravest_first = [Limit::ServerThrottle, Limit::ServerCapacity, Limit::BeyondClient];
        let with =
            |limit: Limit| healthy.iter().copied().filter(|node| node.diagnosis.limit == limit).collect::<Vec<_>>();
        self.met_alone =
            gravest_first.into_iter().find_map(|limit| peers::typical(&with(limit))).map(|node| node.diagnosis.clone());
    }
}

/// Clients that are only network namespaces share a host name, and so do two runs of one node.
fn name_apart(nodes: &mut [Node]) {
    let (mut of_host, mut of_mount) = (HashMap::<String, usize>::new(), HashMap::<(String, String), usize>::new());
    let mount = |node: &Node| (node.host.clone(), node.mount_point.clone());
    for node in nodes.iter() {
        *of_host.entry(node.host.clone()).or_default() += 1;
        *of_mount.entry(mount(node)).or_default() += 1;
    }
    for node in nodes.iter_mut().filter(|node| of_host[&node.host] > 1) {
        if of_mount[&mount(node)] > 1 {
            node.client = format!("{} ({})", node.host, node.file);
            node.name = node.client.clone();
        } else {
            node.name = format!("{} ({})", node.host, node.mount_point);
        }
    }
}

/// The runs with another load or export than most have. A node's further mounts are no problem.
fn unlike<'a>(main: &[&Node], others: impl Iterator<Item = &'a Node>) -> Vec<Problem> {
    let clients: HashSet<&String> = main.iter().map(|node| &node.client).collect();
    let what = |node: &Node| peers::workload(node).unwrap_or_else(|| "a watched job".into());
    let problem = |node: &Node| {
        let how = match &node.export {
            _ if what(node) != what(main[0]) => {
                format!("it measured {}, and most measured {}", what(node), what(main[0]))
            }
            Some(export) => format!("it used {export}, which most did not"),
            None => "its path is not on NFS".into(),
        };
        let unlike = || Problem::of(ProblemKind::Unlike, node, &format!("{how}; it is compared only with its like"));
        problems::late(node, false).unwrap_or_else(unlike)
    };
    others.filter(|node| node.has_load() && !clients.contains(&node.client)).map(problem).collect()
}

/// The cohort, and every other run with its exported path or one of its addresses.
fn on_the_server_of<'a>(cohort: &[&'a Node], nodes: &'a [Node]) -> Vec<&'a Node> {
    let exports = cohort.iter().filter_map(|node| node.observed.export.as_ref());
    let (addresses, paths): (HashSet<&String>, HashSet<&String>) =
        exports.map(|(address, path)| (address, path)).unzip();
    let is_there = |(address, path): &(String, String)| addresses.contains(address) || paths.contains(path);
    let found: Vec<&Node> = nodes.iter().filter(|node| node.observed.export.as_ref().is_some_and(is_there)).collect();
    if found.is_empty() { cohort.to_vec() } else { found }
}

/// Distinct hosts or runs at one time, with the damaged runs; or the `--clients` of the runs themselves, if that is more.
fn clients_among(nodes: &[&Node], damaged: usize) -> u32 {
    let hosts = peers::partition(nodes.iter().copied(), |node| &node.host).len();
    let seen = peers::company(nodes).into_iter().fold(hosts, usize::max) + damaged;
    nodes.iter().filter_map(|node| node.observed.clients).fold(u32::try_from(seen).unwrap_or(u32::MAX), u32::max)
}

/// At the deepest step that is still at the peak, where the nodes compete the most.
fn shares(launch: &Launch) -> HashMap<String, Share> {
    let total = |moment: &overlap::Moment| moment.sum(|part| part.bytes_per_second);
    let peak = launch.moments.iter().map(total).fold(0.0, f64::max);
    let at_peak = launch.moments.iter().filter(|moment| peak > 0.0 && total(moment) >= SUFFICIENT_SHARE * peak);
    let deepest = at_peak.max_by(|a, b| a.sum(|part| part.requests).total_cmp(&b.sum(|part| part.requests)));
    let Some(moment) = deepest else { return HashMap::new() };
    let total = total(moment);
    let share = |part: &node::Window| Share {
        bytes_per_second: part.bytes_per_second,
        fraction: part.bytes_per_second / total,
        on_wire: part.on_wire,
    };
    moment.parts.iter().map(|(node, part)| (node.file.clone(), share(part))).collect()
}
