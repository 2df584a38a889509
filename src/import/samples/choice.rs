//! Which of the mounts in the files to diagnose, and what to say where none can be.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::node::{MountKey, Node};
use super::recording::{Recording, Trouble};
use crate::host::mountstats::MOST_MOUNTS;
use crate::import::prometheus;
use crate::observe::is_notable_beside;
use crate::run::Tool;
use crate::text::some_of;

/// A message lists no more names than this.
const MOST_NAMES: usize = 8;

/// What the user said about the samples.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// A mount point, a path under one, or an export.
    pub mount: Option<PathBuf>,
    pub node: Option<String>,
    /// That of nfsiostat.
    pub interval: Option<Duration>,
}

/// Keeps the names of what it turns away, for a message.
#[derive(Debug, Default)]
pub struct Filter {
    pub wanted: Wanted,
    other_nodes: BTreeSet<String>,
    other_mounts: BTreeSet<String>,
}

pub struct Choice {
    pub node: Option<String>,
    pub mount: MountKey,
    /// Each with its node's name, where that is another.
    pub other_busy_mounts: Vec<String>,
}

type Candidate<'a> = (&'a Option<String>, &'a MountKey, &'a Recording);

impl Filter {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// Text without any node's name may be that of the node that is wanted.
    pub fn takes_node(&mut self, name: Option<&str>) -> bool {
        let Some((wanted, name)) = self.wanted.node.as_deref().zip(name) else { return true };
        let wanted = prometheus::without_port(wanted);
        let is_it = name == wanted || name.split('.').next() == Some(wanted);
        is_it || turn_away(&mut self.other_nodes, name)
    }

    pub fn takes_mount(&mut self, mount_point: &str, export: &str) -> bool {
        let is_it = |wanted: &PathBuf| wanted.starts_with(mount_point) || wanted == Path::new(export);
        self.wanted.mount.as_ref().is_none_or(is_it) || turn_away(&mut self.other_mounts, mount_point)
    }

    /// The busiest. A path stands for the innermost mount that holds it.
    pub fn choose(&self, nodes: &BTreeMap<Option<String>, Node>) -> Result<Choice> {
        let mut all: Vec<Candidate> = Vec::new();
        for (name, node) in nodes {
            all.extend(node.mounts.iter().map(|(key, recording)| (name, key, recording)));
        }
        if self.wanted.mount.as_ref().is_some_and(|wanted| wanted.is_absolute()) {
            let innermost = all.iter().map(|(_, key, _)| key.0.len()).max();
            all.retain(|(_, key, _)| Some(key.0.len()) == innermost);
        }
        let rank = |(.., recording): &&Candidate| (recording.trouble().is_none(), recording.tool, recording.weight());
        let Some(&(node, mount, chosen)) = all.iter().rev().max_by_key(rank) else { bail!(self.nothing_found()) };
        // A mount that was cut short may be the one that the others sat idle beside.
        let damaged = all.iter().filter(|_| chosen.weight() == (0, 0)).find_map(|&(_, key, other)| {
            other
                .trouble()
                .filter(|trouble| matches!(trouble, Trouble::CutShort | Trouble::TwoMounts))
                .map(|why| (key, why))
        });
        if let Some((key, trouble)) = damaged.or(chosen.trouble().map(|trouble| (mount, trouble))) {
            let holders: BTreeSet<&str> = all.iter().filter_map(|(name, ..)| name.as_deref()).collect();
            if trouble == Trouble::OneSample && key.2 == Tool::Mountstats && holders.len() > 1 {
                let names = some_of(&Vec::from_iter(holders), MOST_NAMES);
                bail!("the copies are of different nodes ({names}), one of each; give two or more of one node");
            }
            bail!(explain(key, trouble));
        }
        // A bind mount has the same counters.
        let is_busy = |&&(other_node, key, other): &&Candidate| {
            let is_another = other_node != node || key.0 != mount.0 && other.weight() != chosen.weight();
            is_another && is_notable_beside(other.weight(), chosen.weight())
        };
        let name = |&(other_node, key, _): &Candidate| match other_node.as_ref().filter(|_| other_node != node) {
            Some(other_node) => format!("{other_node}:{}", key.0),
            None => key.0.clone(),
        };
        let others: BTreeSet<String> = all.iter().filter(is_busy).map(name).collect();
        let other_busy_mounts = others.into_iter().take(MOST_NAMES).collect();
        Ok(Choice { node: node.clone(), mount: mount.clone(), other_busy_mounts })
    }

    fn nothing_found(&self) -> anyhow::Error {
        let list = |names: &BTreeSet<String>| some_of(&Vec::from_iter(names), MOST_NAMES);
        match (&self.wanted.mount, &self.wanted.node) {
            (Some(mount), _) if !self.other_mounts.is_empty() => {
                anyhow!(
                    "no sample is of {}; the files hold {}; name one, or none",
                    mount.display(),
                    list(&self.other_mounts)
                )
            }
            (_, Some(node)) if !self.other_nodes.is_empty() => {
                anyhow!(
                    "no sample is of the node {node}; the files hold {}; name one, or none",
                    list(&self.other_nodes)
                )
            }
            _ => anyhow!(
                "no NFS mount is in the samples; take them on the node that runs the job, in its container if it has one"
            ),
        }
    }
}

/// Always false.
fn turn_away(names: &mut BTreeSet<String>, name: &str) -> bool {
    names.extend((names.len() < MOST_MOUNTS && !names.contains(name)).then(|| name.into()));
    false
}

fn explain((mount, _, tool, _): &MountKey, trouble: Trouble) -> anyhow::Error {
    match (trouble, tool) {
        (Trouble::TwoMounts, _) => anyhow!(
            "the copies of {mount} differ in its options or its port, so they are of two nodes or of two mountings; \
             give copies that one node took while it stayed mounted"
        ),
        (_, Tool::Nfsiostat) => anyhow!(
            "there is no whole report of {mount} after the first, which covers all the time since mounting; \
             run `nfsiostat 5 13` beside the job, or give this to `nfstune inspect --from`"
        ),
        (Trouble::CutShort, _) => {
            anyhow!("a sample of {mount} is cut short, which leaves only one; copy it again, to its end")
        }
        (Trouble::Younger, _) => anyhow!(
            "{mount} is younger in the later sample, so it was mounted again or the samples are in the wrong order; \
             give two from one mounting, the earlier first"
        ),
        (Trouble::NoTime, _) => {
            anyhow!("the copies of {mount} have no line `age:` and no date; copy them again, whole")
        }
        (Trouble::OneSample, Tool::Prometheus) => {
            anyhow!("the answer holds only one scrape of {mount}; ask query_range for a longer time")
        }
        (Trouble::OneSample, _) => anyhow!(
            "there is only one copy of {mount}, or the others are no later; give a second from 10 s or more after it, \
             or give this one to `nfstune inspect --from`"
        ),
    }
}
