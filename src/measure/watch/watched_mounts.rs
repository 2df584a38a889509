//! The mounts under watch: the one that was named, or else those that have work, of which the busiest is reported.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::locate::{Place, choices};
use super::own_writes::{Held, OwnWrites};
use crate::diagnosis::job::LiveStatus;
use crate::host::{self, Host, LimitedCgroups, Moment, Mount, Source};
use crate::observe::{Recorder, is_notable_beside, unanswered_sends};
use crate::run::{BaselineFigures, HostSnapshot, Sample, Target};

/// So many keep their frames, which bounds the memory. Where only the busiest is wanted, no more are watched.
const MOST_RECORDED: usize = 8;
/// Bounds the cost of a sample, and the number of series, where every busy mount is wanted.
const MOST_EXPORTED: usize = 256;
/// The cgroups and the link's faults take a dozen files to read. Those seldom change, and these count only in total.
const SAMPLES_PER_FULL_READING: u64 = 60;

pub struct WatchedMounts {
    pub own_writes: OwnWrites,
    source: Source,
    view: Rc<View>,
    cgroups: LimitedCgroups,
    samples: u64,
    mounts: Vec<Watched>,
    most_mounts: usize,
    /// Where no mount was named: mountstats at the start, and at the last sample.
    tables: Option<(Rc<Table>, Rc<Table>)>,
}

/// The host at one moment.
pub struct View {
    pub snapshot: HostSnapshot,
    pub host: Host,
}

pub struct Watched {
    place: Place,
    /// The last view that held its mount.
    pub view: Rc<View>,
    pub mount: Option<Mount>,
    pub recorder: Recorder,
    /// When it last had a request out.
    used_at_us: u64,
}

/// Every NFS entry of mountstats, by mount point.
struct Table {
    at: Timestamp,
    monotonic_us: u64,
    entries: HashMap<String, String>,
}

impl WatchedMounts {
    pub fn new(source: Source, named: Option<Place>, every_busy_mount: bool, own_writes: OwnWrites) -> Result<Self> {
        let most_mounts = if every_busy_mount { MOST_EXPORTED } else { MOST_RECORDED };
        let view = View::of(&source);
        let is_other_view = source.pid.is_some() || source.root != Path::new("/");
        if let Some(error) = source.mountstats().err().filter(|_| is_other_view) {
            return Err(crate::files::explain(&source.locate(host::paths::MOUNTSTATS), "read", &error));
        }
        let (places, tables) = match named {
            Some(place) => (vec![place], None),
            None => {
                // At boot, or under autofs, the mounts are yet to come.
                ensure!(
                    every_busy_mount || !view.host.mounts.is_empty(),
                    "there is no NFS mount to watch; {}",
                    choices(&[])
                );
                let table = Rc::new(Table::read(&source, &mut own_writes.hold()));
                (first_places(&view.host, most_mounts / 2), Some((Rc::clone(&table), table)))
            }
        };
        let cgroups = source.limited_cgroups();
        let begin = |place: Place| {
            let first = source.sample(view.mount_at(&place));
            Watched::new(place, &view, first)
        };
        let mounts = places.into_iter().map(begin).collect();
        Ok(Self { mounts, most_mounts, own_writes, source, view, cgroups, samples: 0, tables })
    }

    pub fn sample(&mut self, gpu_busy_share: Option<f64>, may_be_last: bool) {
        self.samples += 1;
        let is_due = self.samples.is_multiple_of(SAMPLES_PER_FULL_READING);
        if is_due {
            self.cgroups = self.source.limited_cgroups();
        }
        let own_writes = self.own_writes.clone();
        let mut own = own_writes.hold();
        let table = self.tables.is_some().then(|| Rc::new(Table::read(&self.source, &mut own)));
        if let Some((table, (first, last))) = table.as_ref().zip(self.tables.take()) {
            self.admit_those_with_work(&first, &last, table);
            self.tables = Some((first, Rc::clone(table)));
        }
        let mut moment = Moment::new(&self.source, &self.cgroups);
        for watched in &mut self.mounts {
            let sample = watched.take_sample(&self.source, &mut moment, table.as_deref(), &mut own);
            let known = watched.recorder.latest().sample.link_faults.filter(|_| !is_due && !may_be_last);
            let link_faults = known.or_else(|| moment.link_faults(watched.mount.as_ref()?));
            watched.record(&self.source, Sample { link_faults, ..sample }, gpu_busy_share);
        }
        if self.mounts.len() > MOST_RECORDED {
            self.mounts.sort_by_cached_key(|watched| Reverse(watched.recorder.weight()));
            for lighter in &mut self.mounts[MOST_RECORDED..] {
                lighter.recorder.forget_frames();
                lighter.view = Rc::clone(&self.view);
            }
        }
    }

    pub fn all(&self) -> &[Watched] {
        &self.mounts
    }

    /// The mount that the result is about.
    pub fn busiest(&self) -> &Watched {
        let heavier = |best: &'_ Watched, next: &'_ Watched| next.recorder.weight() > best.recorder.weight();
        self.mounts.iter().fold(&self.mounts[0], |best, next| if heavier(best, next) { next } else { best })
    }

    pub fn other_busy_mounts(&self) -> Vec<String> {
        let busiest = self.busiest();
        let is_notable = |other: &&Watched| is_notable_beside(other.recorder.weight(), busiest.recorder.weight());
        let others = self.mounts.iter().filter(|other| other.place != busiest.place).filter(is_notable);
        others.map(|other| other.target().mount_point).collect()
    }

    /// Reads the settings again. An idle mount's connections are closed, and tell their slots only after some load.
    pub fn look_again(&mut self) {
        self.view = View::of(&self.source);
        self.mounts.iter_mut().for_each(|watched| watched.adopt(&self.view));
    }

    fn admit_those_with_work(&mut self, first: &Table, last: &Table, now: &Table) {
        for (mount_point, entry) in &now.entries {
            let place = Place::MountPoint(mount_point.clone());
            let is_still = last.entries.get(mount_point).is_some_and(|earlier| use_of(earlier) == use_of(entry));
            if is_still || self.mounts.iter().any(|watched| watched.place == place) {
                continue;
            }
            if self.view.mount_at(&place).is_none() {
                self.view = View::of(&self.source);
            }
            let device = self.view.mount_at(&place).and_then(|mount| mount.device.clone());
            let repeats = |watched: &Watched| {
                device.is_some() && watched.mount.as_ref().is_some_and(|mount| mount.device == device)
            };
            if !self.mounts.iter().any(repeats) && self.make_room(last.monotonic_us) {
                let mut watched = Watched::new(place, &self.view, first.sample_of(mount_point));
                watched.recorder.push(last.sample_of(mount_point), None);
                self.mounts.push(watched);
            }
        }
    }

    /// Drops the mount that has had least to do, unless it has only just been admitted.
    ///
    /// Where every busy mount is wanted, it drops the one that has been unused for longest, and none that is in use.
    fn make_room(&mut self, last_sample_us: u64) -> bool {
        if self.mounts.len() < self.most_mounts {
            return true;
        }
        let settled = self.mounts.iter().enumerate().filter(|(_, watched)| watched.recorder.frames().len() > 2);
        let dropped = if self.most_mounts == MOST_RECORDED {
            settled.min_by_key(|(_, watched)| watched.recorder.weight())
        } else {
            let unused = settled.filter(|(index, watched)| *index > 0 && watched.used_at_us < last_sample_us);
            unused.min_by_key(|(_, watched)| watched.used_at_us)
        };
        dropped.map(|(index, _)| index).map(|index| self.mounts.remove(index)).is_some()
    }
}

impl View {
    fn of(source: &Source) -> Rc<Self> {
        let snapshot = source.capture();
        Rc::new(Self { host: Host::parse(&snapshot), snapshot })
    }

    fn mount_at(&self, place: &Place) -> Option<&Mount> {
        let holders = self.host.mounts.iter().filter(|mount| place.is_in(&mount.stats.mount_point));
        holders.max_by_key(|mount| mount.stats.mount_point.len())
    }
}

impl Watched {
    fn new(place: Place, view: &Rc<View>, first: Sample) -> Self {
        let (used_at_us, recorder) = (first.monotonic_us, Recorder::new(first));
        let mut watched = Self { place, view: Rc::clone(view), mount: None, recorder, used_at_us };
        watched.adopt(view);
        watched
    }

    fn adopt(&mut self, view: &Rc<View>) {
        if let Some(mount) = view.mount_at(&self.place) {
            self.place = Place::MountPoint(mount.stats.mount_point.clone());
            (self.mount, self.view) = (Some(mount.clone()), Rc::clone(view));
        }
    }

    fn take_sample(&mut self, source: &Source, moment: &mut Moment, table: Option<&Table>, own: &mut Held) -> Sample {
        let entry_of = |mount: Option<&Mount>, own: &mut Held| match table.zip(mount) {
            Some((table, mount)) => {
                (table.entries.get(&mount.stats.mount_point).cloned().unwrap_or_default(), table.monotonic_us)
            }
            None => {
                let (entry, monotonic_us) = source.entry_now(mount);
                (own.take_out(mount.map_or("", |mount| &mount.stats.mount_point), entry), monotonic_us)
            }
        };
        let (mut entry, mut monotonic_us) = entry_of(self.mount.as_ref(), own);
        let has_come_back = || source.nfs_entries().iter().any(|(mount_point, _)| self.place.is_in(mount_point));
        if entry.is_empty() && table.is_none() && has_come_back() {
            self.adopt(&View::of(source));
            (entry, monotonic_us) = entry_of(self.mount.as_ref(), own);
        }
        moment.sample_around(self.mount.as_ref(), entry, monotonic_us)
    }

    fn record(&mut self, source: &Source, sample: Sample, gpu_busy_share: Option<f64>) {
        let (age, had_work) = (self.age_seconds(), self.recorder.latest().tally.requests > 0);
        let (active_us, now_us) = (self.recorder.latest().tally.active_us, sample.monotonic_us);
        self.recorder.push(sample, gpu_busy_share);
        if self.recorder.latest().tally.active_us > active_us {
            self.used_at_us = now_us;
        }
        let is_remounted = self.age_seconds().is_some_and(|now| age.is_none_or(|age| now < age));
        let has_woken = !had_work && self.recorder.latest().tally.requests > 0;
        if is_remounted || has_woken && self.mount.as_ref().is_some_and(|mount| mount.slots_per_connection().is_none())
        {
            self.adopt(&View::of(source));
        }
    }

    fn age_seconds(&self) -> Option<u64> {
        self.recorder.stats()?.age_seconds
    }

    /// `None` until something is mounted there.
    pub fn status(&self, baseline: Option<&BaselineFigures>) -> Option<LiveStatus> {
        Some(LiveStatus::of(&self.recorder, self.mount.as_ref()?, &self.view.host.settings, baseline))
    }

    pub fn target(&self) -> Target {
        let mount_point = match &self.place {
            Place::MountPoint(mount_point) => mount_point.clone(),
            Place::Automount(path) => path.display().to_string(),
        };
        Target {
            path: mount_point.clone(),
            mount_point,
            device: self.mount.as_ref().and_then(|mount| mount.device.clone()).unwrap_or_default(),
            fs_type: self.mount.as_ref().map(|mount| mount.stats.fs_type.clone()).unwrap_or_default(),
            ..Target::default()
        }
    }
}

impl Table {
    fn read(source: &Source, own: &mut Held) -> Self {
        let entries = source.nfs_entries();
        let (at, monotonic_us) = (Timestamp::now(), host::monotonic_us());
        let less_own = |(mount_point, entry): (String, String)| {
            let entry = own.take_out(&mount_point, entry);
            (mount_point, entry)
        };
        Self { at, monotonic_us, entries: entries.into_iter().map(less_own).collect() }
    }

    fn sample_of(&self, mount_point: &str) -> Sample {
        let mountstats = self.entries.get(mount_point).cloned().unwrap_or_default();
        Sample { at: self.at, monotonic_us: self.monotonic_us, mountstats, ..Sample::default() }
    }
}

/// A hung mount's counters never move, so those with unanswered requests are watched from the start.
///
/// There is always one place, though nothing may be mounted there.
fn first_places(host: &Host, most: usize) -> Vec<Place> {
    if host.mounts.is_empty() {
        return vec![Place::MountPoint(String::new())];
    }
    let originals = host.mounts.iter().enumerate().filter(|(index, mount)| mount.counter_group.id() == *index);
    let mut mounts: Vec<&Mount> = originals.map(|(_, mount)| mount).collect();
    mounts.sort_by_key(|mount| Reverse(unanswered_sends(&mount.stats)));
    let waiting = mounts.iter().filter(|mount| unanswered_sends(&mount.stats) > 0).count();
    let chosen = mounts.iter().take(waiting.clamp(1, most));
    chosen.map(|mount| Place::MountPoint(mount.stats.mount_point.clone())).collect()
}

/// The `events:` and `bytes:` lines, which move when a program uses the mount, and not when a lease is renewed.
fn use_of(entry: &str) -> &str {
    let from_events = entry.split_once("events:").map_or(entry, |(_, rest)| rest);
    from_events.split_once("RPC iostats").map_or(from_events, |(lines, _)| lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mounts_that_come_and_go_are_kept_within_bounds() {
        let root = tempfile::tempdir().unwrap();
        let table = root.path().join("proc/self/mountstats");
        std::fs::create_dir_all(table.parent().unwrap()).unwrap();
        std::fs::write(&table, "").unwrap();
        let source = Source { root: root.path().into(), pid: None };
        let mut watched = WatchedMounts::new(source, None, true, OwnWrites::default()).unwrap();
        watched.most_mounts = 16;
        for round in 1..100 {
            // Ten are busy all the time, and two for only a few samples.
            let entry = |name: u64| {
                format!(
                    "device nas:/{name} mounted on /{name} with fstype nfs statvers=1.1\n\tage:\t{round}\n\
                     \tevents:\t{}\n\tREAD: {round} {round} 0 0 0 0 {round} {round} 0\n",
                    format!("{round} ").repeat(27)
                )
            };
            std::fs::write(
                &table,
                (0..10).chain([100, 200].map(|first| first + round / 5)).map(entry).collect::<String>(),
            )
            .unwrap();
            watched.sample(None, false);
        }
        let has = |name: u64| watched.all().iter().any(|each| each.place.is_in(&format!("/{name}")));
        assert!(watched.all().len() == 16 && (0..10).chain([119, 219]).all(has));
        assert!(watched.all().iter().filter(|each| each.recorder.frames().len() > 3).count() <= MOST_RECORDED);
    }
}
