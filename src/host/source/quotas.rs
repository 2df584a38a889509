//! The CPU quotas that bind a process: those of its cgroup and of each cgroup above it.

use std::path::Path;

use super::Source;
use crate::run::CpuQuota;

const VERSION_2: &str = "/sys/fs/cgroup";
const VERSION_1: &str = "/sys/fs/cgroup/cpu";

/// The cgroups whose quota binds a process, innermost first. Finding them takes a file for each level, and they seldom change.
#[derive(Clone, Debug, Default)]
pub struct LimitedCgroups(Vec<Cgroup>);

#[derive(Clone, Debug)]
struct Cgroup {
    counts_file: String,
    /// `None` for those above a container's root, which it cannot see.
    quota_and_period_us: Option<(u64, u64)>,
}

impl Source {
    /// A container may have its own cgroup at the root, under any name, so the root is read too.
    pub fn limited_cgroups(&self) -> LimitedCgroups {
        let memberships = self.read("/proc/self/cgroup").unwrap_or_default();
        let of_controller = |wanted: &str| {
            memberships.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
                controllers.split(',').any(|controller| controller == wanted).then_some(path)
            })
        };
        let limited = |root: &str, own: &str, quota_of: fn(&Self, &str) -> Option<(u64, u64)>| -> Vec<Cgroup> {
            let folders = Path::new(own).ancestors().map(|path| format!("{root}{}", path.display()));
            let cgroup = |folder: String| {
                let quota_and_period_us = Some(quota_of(self, &folder)?);
                Some(Cgroup { counts_file: format!("{folder}/cpu.stat"), quota_and_period_us })
            };
            folders.filter_map(cgroup).collect()
        };
        LimitedCgroups(match (of_controller("cpu"), of_controller("")) {
            (Some(own), _) => limited(VERSION_1, own, Self::version_1),
            (None, Some(own)) => {
                limited(VERSION_2, own, Self::version_2).into_iter().chain(self.above_the_root()).collect()
            }
            (None, None) => Vec::new(),
        })
    }

    fn version_1(&self, folder: &str) -> Option<(u64, u64)> {
        let microseconds = |file: &str| self.read(&format!("{folder}/{file}"))?.trim().parse().ok();
        Some((microseconds("cpu.cfs_quota_us")?, microseconds("cpu.cfs_period_us")?))
    }

    fn version_2(&self, folder: &str) -> Option<(u64, u64)> {
        let limit = self.read(&format!("{folder}/cpu.max"))?;
        let (quota, period) = limit.trim().split_once(' ')?;
        Some((quota.parse().ok()?, period.parse().ok()?))
    }

    /// A container does not see its pod's quota. Newer kernels count the time for which any quota stopped it.
    fn above_the_root(&self) -> Option<Cgroup> {
        // The node's own root has no such file, and nothing above it.
        self.read(&format!("{VERSION_2}/cpu.max"))?;
        let counts_file = format!("{VERSION_2}/cpu.stat.local");
        self.read(&counts_file).map(|_| Cgroup { counts_file, quota_and_period_us: None })
    }

    pub(super) fn cpu_quotas(&self, cgroups: &LimitedCgroups) -> Vec<CpuQuota> {
        let quota = |&Cgroup { ref counts_file, quota_and_period_us }: &Cgroup| {
            let counts = self.read(counts_file)?;
            let in_version_1 = || count(&counts, "throttled_time").map(|ns| ns / 1000);
            let throttled_us = count(&counts, "throttled_usec").or_else(in_version_1)?;
            let quota =
                CpuQuota { quota_and_period_us, throttled_periods: count(&counts, "nr_throttled"), throttled_us };
            (quota_and_period_us.is_some() || throttled_us > 0).then_some(quota)
        };
        cgroups.0.iter().filter_map(quota).collect()
    }
}

fn count(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.trim().parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quotas(memberships: &str, files: &[(&str, &str)]) -> Vec<CpuQuota> {
        let root = tempfile::tempdir().unwrap();
        let files = files.iter().map(|(path, text)| (format!("sys/fs/cgroup/{path}"), *text));
        for (path, text) in files.chain([("proc/self/cgroup".into(), memberships)]) {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let source = Source { root: root.path().into(), pid: None };
        source.cpu_quotas(&source.limited_cgroups())
    }

    const HALF_A_CORE: CpuQuota =
        CpuQuota { quota_and_period_us: Some((50_000, 100_000)), throttled_periods: Some(7), throttled_us: 9 };

    #[test]
    fn a_quota_is_found_above_a_cgroup_that_has_none() {
        let files = [
            ("job/step:0/cpu.max", "max 100000\n"),
            ("job/cpu.max", "50000 100000\n"),
            ("job/cpu.stat", "usage_usec 1\nnr_periods 8\nnr_throttled 7\nthrottled_usec 9\n"),
        ];
        assert_eq!(quotas("0::/job/step:0/task\n", &files), [HALF_A_CORE]);
        assert_eq!(quotas("0::/other\n", &files), []);
    }

    #[test]
    fn version_1_is_read_where_it_has_the_controller_also_from_a_container() {
        let files = [
            ("cpu/docker/cpu.cfs_quota_us", "-1\n"),
            ("cpu/cpu.cfs_quota_us", "50000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/cpu.stat", "nr_periods 8\nnr_throttled 7\nthrottled_time 9000\n"),
        ];
        assert_eq!(quotas("5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n0::/\n", &files), [HALF_A_CORE]);
    }

    #[test]
    fn a_quota_that_a_container_cannot_see_still_shows_its_time() {
        let found = quotas("0::/\n", &[("cpu.max", "max 100000\n"), ("cpu.stat.local", "throttled_usec 9\n")]);
        assert_eq!(found, [CpuQuota { throttled_us: 9, ..CpuQuota::default() }]);
    }
}
