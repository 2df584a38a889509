//! The saves that the nodes of a write sweep made at one time. A checkpoint ends only when its slowest node does.

use schemars::JsonSchema;
use serde::Serialize;

use super::node::{Node, Window};
use crate::text::count;
use crate::units::rate;

/// A total without more of the nodes than this would pass for a slow server.
const MOST_MISSING: f64 = 0.05;

/// One step of buffered writes with fsync, added up over the nodes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JointSave {
    pub nodes: usize,
    /// On each node.
    pub streams: u32,
    pub bytes_per_second: f64,
    pub slowest_host: String,
    pub slowest_bytes_per_second: f64,
}

impl JointSave {
    /// In the order run. Only nodes with an agreed start keep up their load for a whole step.
    pub(super) fn all(nodes: &[&Node]) -> Vec<Self> {
        let is_saver = |node: &&Node| node.observed.start_at.is_some() && !node.observed.saves.is_empty();
        let savers: Vec<&Node> = nodes.iter().copied().filter(is_saver).collect();
        let steps = savers.iter().map(|node| &node.observed.saves).max_by_key(|saves| saves.len());
        steps.into_iter().flatten().filter_map(|step| Self::of(step, &savers)).collect()
    }

    fn of(step: &Window, savers: &[&Node]) -> Option<Self> {
        let is_same = |own: &&Window| own.requests == step.requests && own.overlap(step.start, step.end) > 0.0;
        let rate_of = |node: &Node| Some(node.observed.saves.iter().find(is_same)?.bytes_per_second);
        let rates: Vec<(&Node, f64)> = savers.iter().filter_map(|node| Some((*node, rate_of(node)?))).collect();
        let (slowest, slowest_bytes_per_second) = *rates.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let is_whole = rates.len() >= 2 && rates.len() as f64 >= (1.0 - MOST_MISSING) * savers.len() as f64;
        is_whole.then(|| Self {
            nodes: rates.len(),
            streams: step.requests as u32,
            bytes_per_second: rates.iter().map(|(_, rate)| rate).sum(),
            slowest_host: slowest.name.clone(),
            slowest_bytes_per_second,
        })
    }

    pub(super) fn in_words(&self) -> String {
        let (nodes, streams) = (count(self.nodes, "node"), count(self.streams as usize, "stream"));
        let (total, least) = (rate(self.bytes_per_second), rate(self.slowest_bytes_per_second));
        format!(
            "With {streams} each, {nodes} saved at {total} in all. The slowest, {}, got {least}.",
            self.slowest_host
        )
    }
}
