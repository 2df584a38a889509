//! The fleet's result in a few sentences: who falls behind or differs, and what the server gave.

use std::collections::HashSet;

use super::Fleet;
use super::node::Node;
use super::peers::partition;
use crate::statistics::largest;
use crate::text::{count, name_of, some_of};
use crate::units::rate;

const MOST_NAMES: usize = 4;

impl Fleet {
    /// Stragglers, or without load the drift. `None` where the nodes keep up with each other.
    pub fn about_the_nodes(&self) -> Option<String> {
        let all = partition(&self.nodes, |node| &node.client).len();
        let some = |nodes: usize, one: &str, many: &str| {
            format!("{nodes} of {} {}", count(all, "node"), if nodes == 1 { one } else { many })
        };
        if let Some(first) = self.explanations.first() {
            let files: HashSet<&String> = self.stragglers.iter().map(|straggler| &straggler.file).collect();
            let slow = partition(self.nodes.iter().filter(|node| files.contains(&node.file)), |node| &node.client);
            return Some(format!("{} behind the rest. {}", some(slow.len(), "falls", "fall"), first.summary));
        }
        let mut drifted: Vec<&String> = self.drift.iter().flat_map(|drift| &drift.names).collect();
        drifted.sort();
        match drifted.len() {
            _ if self.has_load() && (drifted.is_empty() || !self.was_checked()) => None,
            0 if all == 1 => Some("There is only one node, so nothing was compared.".into()),
            0 if self.problems.is_empty() => Some(format!("All {all} nodes are set up alike.")),
            0 => {
                Some(format!("{all} nodes are set up alike, but {} had a problem.", count(self.problems.len(), "run")))
            }
            nodes => {
                Some(format!("{} set up unlike the rest: {}.", some(nodes, "is", "are"), some_of(&drifted, MOST_NAMES)))
            }
        }
    }

    /// The server's verdict, or else the commonest of the nodes' own. `None` without load.
    pub fn about_the_server(&self) -> Option<String> {
        if let Some(diagnosis) = &self.diagnosis {
            let saves = self.saves.last().map(|save| format!(" {}", save.in_words())).unwrap_or_default();
            return Some(format!("{}{saves}", diagnosis.summary));
        }
        let loaded: Vec<&Node> = self.nodes.iter().filter(|node| node.has_load()).collect();
        let verdicts = partition(loaded.iter().copied(), |node| node.diagnosis.limit);
        let most = verdicts.first()?;
        let peak = largest(self.steps.iter().map(|step| step.bytes_per_second));
        let together = peak.map(|peak| format!(" Together the nodes got up to {}.", rate(peak))).unwrap_or_default();
        let (runs, verdict) = (count(loaded.len(), "run"), name_of(most[0].diagnosis.limit));
        Some(format!("The verdict of {} of {runs} is {verdict}.{together}", most.len()))
    }
}
