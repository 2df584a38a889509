//! The nodes and mounts in a paste, from whichever tools' output it holds.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};

use super::nfsiostat::{self, Report};
use super::{copies, mount_table, mountstats_tool, paste};
use crate::host::mountstats::{self, MOST_MOUNTS};
use crate::host::{Host, MountStats, paths, rpcctl};
use crate::observe::Interval;
use crate::observe::lifetime::{Covers, Period, Periods};
use crate::run::HostSnapshot;
use crate::units;

const MOST_BYTES: u64 = 128 * units::MIB;
/// nfsiostat gives rates and no length of time, so each report is counted as this long.
const REPORT_SECONDS: f64 = 1000.0;

/// One node, and what is known of its mounts beyond their counters.
#[derive(Debug)]
pub struct Capture {
    pub host: Host,
    /// By a mount's place in `host.mounts`.
    pub periods: HashMap<usize, Periods>,
}

/// A mount point and its export.
type Name = (String, String);

/// The mounts so far, each once.
#[derive(Default)]
struct Listing {
    mounts: Vec<MountStats>,
    periods: HashMap<usize, Periods>,
    /// The topmost mount of each name.
    places: HashMap<Name, usize>,
}

impl From<Host> for Capture {
    fn from(host: Host) -> Self {
        Self { host, periods: HashMap::new() }
    }
}

pub fn check_size(text: &str, mounts: usize) -> Result<()> {
    let too_much = |limit: String| format!("past the limit of {limit} for a capture; split it");
    ensure!(text.len() as u64 <= MOST_BYTES, too_much(units::size(MOST_BYTES)));
    ensure!(mounts < MOST_MOUNTS, too_much(format!("{} mounts", units::whole(MOST_MOUNTS as f64))));
    Ok(())
}

/// Each node of which the text tells anything, by name.
pub fn nodes(text: &str) -> Result<Vec<Capture>> {
    check_size(text, 0)?;
    let (mut captures, mut entries) = (Vec::new(), 0);
    for node in paste::clean(text) {
        let counted = mountstats::parse(&node.text);
        let read = counted.len();
        let capture = capture(node, counted);
        entries += capture.as_ref().map_or(0, |found| found.host.mounts.len().max(read).max(1));
        check_size("", entries)?;
        captures.extend(capture);
    }
    Ok(captures)
}

/// The source that tells most comes first, and each later one fills its gaps.
fn capture(paste::Node { name, text }: paste::Node, counted: Vec<MountStats>) -> Option<Capture> {
    let mut listing = Listing::default();
    let is_one_copy = counted.iter().map(name_of).collect::<HashSet<_>>().len() == counted.len();
    let stats = |copy: copies::Copy| copy.entries.into_iter().map(|entry| entry.stats).collect();
    match if is_one_copy { Vec::new() } else { copies::split(&text) } {
        // Behind a margin that is not known here, the entries are still found, and the copies are not.
        copies if copies.is_empty() => listing.add_copies([counted]),
        copies => listing.add_copies(copies.into_iter().map(stats)),
    }
    listing.add_summaries(mountstats_tool::parse(&text));
    let table = mount_table::parse(&text);
    listing.add_options(table.mounts);
    listing.add_reports(nfsiostat::parse(&text));
    if listing.mounts.is_empty() && !table.is_without_nfs && !mountstats::is_capture(&text) {
        return None;
    }
    let mut files: BTreeMap<_, _> = rpcctl::as_sysfs(&text).into_iter().collect();
    files.insert(paths::MOUNTINFO.into(), table.mountinfo);
    files.extend(name.map(|name| (paths::HOSTNAME.into(), name)));
    let snapshot = HostSnapshot { files, ..HostSnapshot::default() };
    Some(Capture { host: Host::with_mounts(&snapshot, listing.mounts), periods: listing.periods })
}

fn name_of(stats: &MountStats) -> Name {
    (stats.mount_point.clone(), stats.export.clone())
}

/// The tools differ in which options they print, but each prints these where the mount has them.
fn differ_in_options(known: &MountStats, listed: &MountStats) -> bool {
    let differs = |name: &&str| known.options.value(name) != listed.options.value(name);
    let are_whole = known.options.is_whole() && listed.options.is_whole();
    known.version != listed.version
        || are_whole && ["nconnect", "rsize", "wsize", "proto", "clientaddr"].iter().any(differs)
}

impl Listing {
    fn push(&mut self, stats: MountStats) -> usize {
        self.places.insert(name_of(&stats), self.mounts.len());
        self.mounts.push(stats);
        self.mounts.len() - 1
    }

    /// A mount that comes again older, with no counter lower, is the same mount. Any other is listed again.
    fn add_copies(&mut self, copies: impl IntoIterator<Item = Vec<MountStats>>) {
        let (mut stacks, mut firsts) = (HashMap::new(), HashMap::new());
        for copy in copies {
            let mut heights: HashMap<Name, usize> = HashMap::new();
            for stats in copy {
                let height = *heights.entry(name_of(&stats)).and_modify(|height| *height += 1).or_default();
                let key = (name_of(&stats), height);
                let goes_on = |place: &usize| Interval::between_copies(&self.mounts[*place], &stats).is_some();
                match stacks.get(&key).copied().filter(goes_on) {
                    Some(place) => _ = firsts.entry(place).or_insert(std::mem::replace(&mut self.mounts[place], stats)),
                    None => _ = stacks.insert(key, self.push(stats)),
                }
            }
        }
        for (place, first) in firsts {
            let last = &self.mounts[place];
            let latest =
                Interval::between_copies(&first, last).map(|interval| Period { interval, covers: Covers::Between });
            self.periods.insert(place, Periods { latest, ..Periods::of(last) });
        }
    }

    fn add_summaries(&mut self, mut summaries: Vec<mountstats_tool::Summary>) {
        summaries.retain(|summary| !self.places.contains_key(&name_of(&summary.stats)));
        let backlogs: Vec<_> = summaries.iter().map(|one| (name_of(&one.stats), one.mean_backlog)).collect();
        self.add_copies(summaries.into_iter().map(|summary| vec![summary.stats]));
        for (name, mean_backlog) in backlogs {
            let place = self.places[&name];
            self.periods.entry(place).or_insert_with(|| Periods::of(&self.mounts[place])).mean_backlog = mean_backlog;
        }
    }

    /// Several tools may list one mount. Only other options make it another mount at the same place.
    fn add_options(&mut self, listed: Vec<MountStats>) {
        let counted = self.mounts.len();
        for stats in listed {
            match self.places.get(&name_of(&stats)).map(|place| (*place, &mut self.mounts[*place])) {
                Some((_, known)) if !known.options.is_whole() && stats.options.is_whole() => {
                    (known.options, known.version, known.transport) = (stats.options, stats.version, stats.transport);
                }
                Some((place, known)) if place < counted || !differ_in_options(known, &stats) => {}
                _ => _ = self.push(stats),
            }
        }
    }

    fn add_reports(&mut self, reports: Vec<Report>) {
        let mut seen = HashSet::new();
        for Report { export, mount_point, calls, .. } in reports {
            let stats = MountStats { export, mount_point, fs_type: "nfs".into(), ..MountStats::default() };
            let place = self.places.get(&name_of(&stats)).copied().unwrap_or_else(|| self.push(stats));
            let interval = Interval {
                seconds: REPORT_SECONDS,
                calls: calls
                    .iter()
                    .filter(|call| call.per_second > 0.0)
                    .map(|call| (call.name.clone(), call.over(REPORT_SECONDS)))
                    .collect(),
                ..Interval::default()
            };
            let periods = self.periods.entry(place).or_insert_with(|| Periods::of(&self.mounts[place]));
            if !seen.insert(place) {
                let later = periods
                    .latest
                    .get_or_insert(Period { interval: Interval::default(), covers: Covers::LaterReports });
                if later.covers == Covers::LaterReports {
                    later.interval += &interval;
                }
            } else if periods.whole.interval.calls.is_empty() {
                periods.whole = Period { interval, covers: Covers::FirstReport };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damage_makes_a_reader_panic() {
        let mut random = fastrand::Rng::with_seed(5);
        let pieces =
            ["\n", " ", ":", ",", "[", "]", "-", "0", "99999999999999999999", "é", "(", "\"", "/", "$ ", "n[1-3]: "];
        let mut files: Vec<_> =
            glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/pasted/*")).unwrap().collect();
        assert!(files.len() > 8);
        for file in files.drain(..) {
            let whole: Vec<char> = std::fs::read_to_string(file.unwrap()).unwrap().chars().take(1500).collect();
            for _ in 0..60 {
                let mut chars = whole[..random.usize(whole.len() / 2..=whole.len())].to_vec();
                for _ in 0..random.usize(1..12) {
                    let at = random.usize(..chars.len());
                    chars.splice(at..(at + random.usize(..9)).min(chars.len()), random.choice(pieces).unwrap().chars());
                }
                assert!(nodes(&String::from_iter(chars)).is_ok());
            }
        }
    }
}
