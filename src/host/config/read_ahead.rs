//! What sets the read-ahead of a new mount: nfsrahead with nfs.conf, and other udev rules.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::scan::{Joining, Line};
use super::tree::{File, Tree};
use super::udev::{Holds, Rule};
use super::{Configured, conffile};
use crate::host::Tunable;

const ATTRIBUTE: &str = "ATTR{read_ahead_kb}";
/// What nfsrahead sets where nfs.conf asks for nothing.
const NFSRAHEAD_DEFAULT_KB: &str = "128";

#[derive(Clone, Debug, Default)]
pub struct ReadAhead {
    /// The keys of nfs.conf's `[nfsrahead]`: `nfs`, `nfs4` and `default`.
    pub nfs_conf: BTreeMap<String, Configured>,
    /// The udev rules that can set it, in the order in which they write it.
    pub rules: Vec<ReadAheadRule>,
}

#[derive(Clone, Debug)]
pub struct ReadAheadRule {
    /// For nfsrahead's rule, its default. Empty where another program or a command gives the value.
    /// Its span is empty unless the rule itself holds the number.
    pub sets: Configured,
    pub runs_nfsrahead: bool,
    /// Whether it tests for NFS. One that does not also hits other file systems.
    pub matches_nfs_alone: bool,
    pub holds_for: Mounts,
    /// A command writes after every assignment, wherever its rule stands.
    by_command: bool,
}

/// The NFS mounts that a rule holds for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mounts {
    All,
    Version3,
    Version4,
    /// It has a test that only udev can answer, such as for one server.
    Unknown,
}

impl ReadAhead {
    /// What a new mount of type `nfs` or `nfs4` gets, in KiB; `None` where no rule sets it, or it cannot be told.
    pub fn at_mount(&self, fs_type: &str) -> Option<&Configured> {
        let last = self.deciding(fs_type).filter(|rule| rule.holds_for != Mounts::Unknown)?;
        let asked = self.in_nfs_conf(fs_type).filter(|_| last.runs_nfsrahead);
        Some(asked.unwrap_or(&last.sets)).filter(|set| set.number().is_some())
    }

    /// The rule that has the last word on such a mount.
    pub fn deciding(&self, fs_type: &str) -> Option<&ReadAheadRule> {
        self.rules_for(fs_type).next_back()
    }

    /// The last of the site's rules whose number such a mount does not get, since [`Self::deciding`] comes later.
    pub fn outranked(&self, fs_type: &str) -> Option<&ReadAheadRule> {
        let given = self.at_mount(fs_type)?.number();
        let loser = self.rules_for(fs_type).rev().skip(1).find(|rule| !rule.runs_nfsrahead)?;
        (loser.sets.number().is_some() && loser.sets.number() != given).then_some(loser)
    }

    /// What nfs.conf asks for, which counts only where nfsrahead's rule runs last.
    pub fn in_nfs_conf(&self, fs_type: &str) -> Option<&Configured> {
        self.nfs_conf.get(fs_type).or_else(|| self.nfs_conf.get("default"))
    }

    fn rules_for(&self, fs_type: &str) -> impl DoubleEndedIterator<Item = &ReadAheadRule> {
        let other = if fs_type == "nfs4" { Mounts::Version3 } else { Mounts::Version4 };
        self.rules.iter().filter(move |rule| rule.holds_for != other)
    }

    pub(super) fn read(tree: &Tree, udev_rules: &[Rc<File>]) -> Self {
        let mut found = Self::default();
        for mut entry in conffile::entries(tree, "/etc/nfs.conf") {
            let is_read = entry.heading.name == "nfsrahead" && entry.heading.argument.is_none();
            if is_read && matches!(entry.key.as_str(), "nfs" | "nfs4" | "default") {
                // It is read with atoi, so `15M` is 15.
                let digits = entry.set.value.bytes().take_while(u8::is_ascii_digit).count();
                entry.set.value = if digits == 0 { "0".into() } else { entry.set.value[..digits].into() };
                entry.keep();
                found.nfs_conf.insert(entry.key, entry.set);
            }
        }
        let name = Tunable::ReadAhead.name().as_bytes();
        let files = udev_rules.iter().filter(|file| file.bytes.windows(name.len()).any(|bytes| bytes == name));
        found.rules = files.flat_map(|file| rules_of(file)).collect();
        found.rules.sort_by_key(|rule| rule.by_command);
        found
    }
}

/// A `GOTO` whose label has not come yet.
struct Jump {
    label: String,
    taken: Holds,
    /// The test that the rules which it can skip have passed.
    probes: String,
}

fn rules_of(file: &File) -> Vec<ReadAheadRule> {
    const MOST_OPEN_JUMPS: usize = 16;
    let (mut found, mut jumps) = (Vec::new(), Vec::<Jump>::new());
    for line in file.lines(Joining::Backslash) {
        let rule = Rule::parse(file, &line);
        jumps.retain(|jump| rule.assigned("LABEL").is_none_or(|(label, _)| label != jump.label));
        if rule.holds() == Holds::Never || jumps.iter().any(|jump| jump.taken == Holds::Always) {
            continue;
        }
        let is_sure = rule.holds() == Holds::Always && jumps.iter().all(|jump| jump.taken == Holds::Never);
        let probes = jumps.iter().fold(rule.probes(), |all, jump| all + &jump.probes);
        found.extend(read_ahead_rule(file, &line, &rule, &probes, is_sure && !rule.negates_a_probe()));
        if let Some((label, _)) = rule.assigned("GOTO").filter(|_| jumps.len() < MOST_OPEN_JUMPS) {
            let (taken, probes) = match rule.probes() {
                probes if rule.negates_a_probe() && probes.len() <= 4096 => (Holds::Never, probes),
                probes if probes.is_empty() => (rule.holds(), probes),
                _ => (Holds::Perhaps, String::new()),
            };
            jumps.push(Jump { label: label.into(), taken, probes });
        }
    }
    found
}

fn read_ahead_rule(file: &File, line: &Line, rule: &Rule, probes: &str, is_sure: bool) -> Option<ReadAheadRule> {
    let command = rule.commands().find(|command| command.contains("nfs") && command.contains("/read_ahead_kb"));
    let assigned = rule.assigned(ATTRIBUTE).filter(|_| command.is_none());
    command.or(assigned.as_ref().map(|(value, _)| *value))?;
    let probes = format!("{probes}{}", command.unwrap_or_default());
    let number = assigned.filter(|(value, _)| value.parse::<u64>().is_ok());
    let runs_nfsrahead = probes.contains("nfsrahead") && number.is_none() && command.is_none();
    let mut sets = file.configured(line, number.map_or(line.span.end..line.span.end, |(_, span)| span));
    if runs_nfsrahead {
        sets.value = NFSRAHEAD_DEFAULT_KB.into();
    }
    let holds_for = if is_sure { mounts_that_pass(&probes) } else { Mounts::Unknown };
    let matches_nfs_alone = probes.contains("nfs");
    let found = ReadAheadRule { sets, runs_nfsrahead, matches_nfs_alone, holds_for, by_command: command.is_some() };
    file.keep(line, found.in_short());
    Some(found)
}

/// A program cannot be run here, so this goes by the words in its command line.
fn mounts_that_pass(probes: &str) -> Mounts {
    let words = || probes.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    // /proc/fs/nfsfs/volumes has each server's address in hexadecimal.
    let is_address = |word: &str| {
        word.parse::<std::net::Ipv4Addr>().is_ok() || (word.len() == 8 && word.chars().all(|c| c.is_ascii_hexdigit()))
    };
    let names_type_nfs = probes.contains("nfs4?") || words().any(|word| word == "nfs") && probes.contains("nfs4");
    let v3 = words().any(|word| word == "v3") || names_type_nfs;
    let v4 = words().any(|word| matches!(word, "v4" | "nfs4"));
    let is_negated = ["!=", "!~", "grep -v"].iter().any(|negation| probes.contains(negation));
    match (v3, v4) {
        _ if probes.is_empty() => Mounts::All,
        _ if !probes.contains("nfs") || words().any(is_address) || (is_negated && v3 != v4) => Mounts::Unknown,
        (true, false) => Mounts::Version3,
        (false, true) => Mounts::Version4,
        _ => Mounts::All,
    }
}

impl ReadAheadRule {
    /// A rule that reads the same here, without the site's own commands.
    pub fn in_short(&self) -> String {
        let (version, condition) = match self.holds_for {
            Mounts::All => ("", ""),
            Mounts::Version3 => (" v3", ""),
            Mounts::Version4 => (" v4", ""),
            Mounts::Unknown => ("", r#"ENV{other}=="test", "#),
        };
        let action = match (self.by_command, self.runs_nfsrahead, self.matches_nfs_alone) {
            (true, ..) => format!(r#"RUN+="nfs{version} /read_ahead_kb""#),
            (_, true, _) => format!(r#"PROGRAM="nfsrahead{version}", {ATTRIBUTE}="%c""#),
            (_, _, true) => format!(r#"PROGRAM=="nfs{version}", {ATTRIBUTE}="{}""#, self.sets.value),
            _ => format!(r#"{ATTRIBUTE}="{}""#, self.sets.value),
        };
        format!(r#"SUBSYSTEM=="bdi", {condition}{action}"#)
    }
}
