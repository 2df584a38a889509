//! One piece of advice for a fleet: the rules, run on a typical node as if it had seen what all of them saw.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::adviser::Adviser;
use super::outcome::{Advice, Finding, Severity};
use crate::diagnosis::{Confidence, Diagnosis, Limit, analyse};
use crate::fleet::{Fleet, ProblemKind};
use crate::run::Run;
use crate::text::count;

/// The finding of a node whose throughput fell as its depth rose.
const PUSHED_BACK: &str = "server-pushes-back";

#[derive(Clone, Debug)]
pub struct FleetAssessment {
    pub fleet: Fleet,
    /// Most severe first, and then the commonest.
    pub findings: Vec<FleetFinding>,
    pub advice: Advice,
    /// Whether the typical node's run alone leads to this advice, so that `patch` can write it.
    pub follows_from_one_run: bool,
}

/// A finding in the words of the first run that has it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FleetFinding {
    #[serde(flatten)]
    pub finding: Finding,
    /// The nodes that have it; empty where it is about the fleet as a whole.
    pub hosts: Vec<String>,
}

impl Adviser {
    /// `of_nodes` pairs each node's findings with its host.
    pub fn assess_fleet(
        &self,
        fleet: Fleet,
        mut typical: Run,
        of_nodes: Vec<(String, Finding)>,
    ) -> Result<FleetAssessment> {
        let mut analysis = analyse(&typical);
        let server = what_the_server_showed(&fleet);
        if let Some(server) = &server {
            let own = analysis.diagnosis;
            // The rules share out a full server's peak among the clients, and take any other for one node's.
            let peak_bytes_per_second = if is_full(server.limit) { server } else { &own }.peak_bytes_per_second;
            analysis.diagnosis =
                Diagnosis { ceiling: own.ceiling, operation: own.operation, peak_bytes_per_second, ..server.clone() };
            // A trial or another block size on one node says nothing against what the server does for all.
            (analysis.series, analysis.lead, analysis.trials) = (Vec::new(), None, None);
        }
        typical.advice_flags.clients = Some(fleet.clients);
        let mut rules = self.rules.clone();
        overruled(&fleet).iter().try_for_each(|id| rules.disable(id))?;
        let mut assessment = Self { rules, ..self.clone() }.assess_analysed(typical, analysis, &[]);
        assessment.advice.notes.splice(0..0, notes(&fleet, &assessment.advice));
        let of_fleet = assessment.findings.into_iter().chain(own_findings(&fleet));
        let findings = gather(without_the_others_load(&fleet, of_nodes), of_fleet);
        Ok(FleetAssessment { findings, advice: assessment.advice, follows_from_one_run: server.is_none(), fleet })
    }
}

/// The diagnosis that overrules a single node's, so that no gate is widened towards a server that has no room.
fn what_the_server_showed(fleet: &Fleet) -> Option<Diagnosis> {
    // This limit widens nothing and narrows nothing.
    let hold = |seen: &Diagnosis| Diagnosis { limit: Limit::BeyondClient, cause: None, knee: None, ..seen.clone() };
    let Some(together) = &fleet.diagnosis else { return fleet.met_alone.clone() };
    match together.limit {
        Limit::ServerCapacity if together.confidence == Confidence::Low => Some(hold(together)),
        Limit::None if together.also.is_empty() => fleet.met_alone.as_ref().map(hold),
        Limit::None | Limit::BeyondClient => Some(hold(together)),
        _ => Some(together.clone()),
    }
}

fn is_full(limit: Limit) -> bool {
    matches!(limit, Limit::ServerCapacity | Limit::ServerThrottle)
}

/// Why a server that the fleet seems to fill may not be full.
#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    /// No step lies far past the knee.
    Shallow,
    /// The nodes may each have met a limit of their own.
    EachNodesOwn,
}

fn doubt(fleet: &Fleet) -> Option<Doubt> {
    let together = fleet.diagnosis.as_ref()?;
    match together.limit {
        Limit::ServerCapacity if together.confidence == Confidence::Low => Some(Doubt::Shallow),
        Limit::ServerCapacity if together.also.contains(&Limit::PerConnection) => Some(Doubt::EachNodesOwn),
        Limit::None if !together.also.is_empty() => Some(Doubt::Shallow),
        _ => None,
    }
}

/// The rules that know no such doubt, in whose place [`notes`] speaks, and those that speak of one node alone.
fn overruled(fleet: &Fleet) -> &'static [&'static str] {
    let limit = fleet.diagnosis.as_ref().map(|together| together.limit);
    match doubt(fleet) {
        Some(Doubt::Shallow) => &["plateau-untried", "fleet-share-unknown"],
        Some(Doubt::EachNodesOwn) => &["server-is-full"],
        None if matches!(limit, Some(Limit::ClientCpu | Limit::Inconclusive)) => {
            &["client-cpu", "no-change-on-doubt", "fleet-share-unknown"]
        }
        None => &[],
    }
}

fn notes(fleet: &Fleet, advice: &Advice) -> Vec<String> {
    let (limit, doubt) = (fleet.diagnosis.as_ref().map(|diagnosis| diagnosis.limit), doubt(fleet));
    let caveat = doubt.map(|doubt| match doubt {
        Doubt::Shallow => {
            "Requests have begun to wait at the server, so give no node more slots or connections than most have. A \
            joint sweep that goes well past the knee would size a cap."
        }
        Doubt::EachNodesOwn => {
            "This holds only if the limit is shared, so first sweep one node alone. If it is each node's own, more \
            connections may lift it, and a cap would stand in their way."
        }
    });
    let cap = (limit == Some(Limit::ServerCapacity) && !advice.changes.is_empty()).then_some(
        "A cap shortens the server's queue and shares it evenly; it adds no throughput. Skip it if nodes often work \
        alone, since it holds them to their share then too.",
    );
    let stragglers = (!fleet.stragglers.is_empty() && limit.is_some_and(is_full))
        .then_some("While the server is full, a slow node can gain only what the others give up.");
    [caveat, cap, stragglers].into_iter().flatten().map(str::to_owned).collect()
}

/// A node with few slots gets less as the others go deeper, and takes that for a collapse. Only the sum can tell.
fn without_the_others_load(fleet: &Fleet, mut of_nodes: Vec<(String, Finding)>) -> Vec<(String, Finding)> {
    let has_pushed_back = fleet.diagnosis.as_ref().is_some_and(|together| together.limit == Limit::ServerThrottle)
        || fleet.steps.iter().any(|step| step.refusals > 0.0);
    let in_company = fleet.nodes.iter().filter(|node| node.share.is_some() || node.observed.start_at.is_some());
    let misled: HashSet<&String> =
        in_company.filter(|_| !fleet.steps.is_empty() && !has_pushed_back).map(|node| &node.host).collect();
    of_nodes.retain(|(host, finding)| finding.id != PUSHED_BACK || !misled.contains(host));
    of_nodes
}

/// So that `--fail-on warning` stops a roll-out for a straggler, a drifted node or a lost run.
fn own_findings(fleet: &Fleet) -> Vec<Finding> {
    let troubled =
        fleet.problems.iter().filter(|problem| !matches!(problem.kind, ProblemKind::Duplicate | ProblemKind::Apart));
    let drifted = fleet.drift.iter().filter(|_| fleet.was_checked()).map(|drift| drift.hosts.len()).sum();
    let counted = [
        ("fleet-drift", drifted, "node", "had another set-up than the rest"),
        ("fleet-stragglers", fleet.stragglers.len(), "node", "fell behind the rest"),
        ("fleet-problems", troubled.count(), "run", "could not be counted in full"),
    ];
    let finding = |(id, number, noun, what): (&str, usize, &str, &str)| {
        Finding::general(id, Severity::Warning, format!("{} {what}.", count(number, noun)))
    };
    counted.into_iter().filter(|(_, number, ..)| *number > 0).map(finding).collect()
}

fn gather(of_nodes: Vec<(String, Finding)>, of_fleet: impl Iterator<Item = Finding>) -> Vec<FleetFinding> {
    let mut by_id: BTreeMap<String, FleetFinding> = BTreeMap::new();
    let all = of_nodes.into_iter().map(|(host, finding)| (Some(host), finding));
    for (host, finding) in all.chain(of_fleet.map(|finding| (None, finding))) {
        by_id.entry(finding.id.clone()).or_insert(FleetFinding { finding, hosts: Vec::new() }).hosts.extend(host);
    }
    let mut findings: Vec<_> = by_id.into_values().collect();
    findings.sort_by_key(|found| Reverse((found.finding.severity, found.hosts.len())));
    findings
}
