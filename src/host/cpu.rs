//! The `cpu` lines of /proc/stat.

use procfs::{ExplicitSystemInfo, FromReadSI, KernelStats};

use crate::run::Sample;

/// Time that one core has spent since boot, in clock ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CoreTicks {
    pub user: u64,
    /// System, irq and softirq.
    pub kernel: u64,
    pub steal: u64,
    /// Idle and iowait.
    pub idle: u64,
}

/// Each core of a sample's `cpu`.
pub fn core_ticks(sample: &Sample) -> Vec<CoreTicks> {
    // procfs insists on three more lines, and on facts that only its conversions to seconds use.
    let whole = format!("{}\nctxt 0\nbtime 0\nprocesses 0\n", sample.cpu.trim_end());
    let unused =
        ExplicitSystemInfo { boot_time_secs: 0, ticks_per_second: 100, page_size: 4096, is_little_endian: true };
    let cores = KernelStats::from_read(whole.as_bytes(), &unused).map(|stats| stats.cpu_time).unwrap_or_default();
    let sum = |parts: &[Option<u64>]| parts.iter().flatten().fold(0, |total: u64, part| total.saturating_add(*part));
    let ticks = |core: procfs::CpuTime| CoreTicks {
        user: core.user.saturating_add(core.nice),
        kernel: sum(&[Some(core.system), core.irq, core.softirq]),
        steal: core.steal.unwrap_or(0),
        idle: sum(&[Some(core.idle), core.iowait]),
    };
    cores.into_iter().map(ticks).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_core_is_summed_by_kind_and_the_total_line_is_left_out() {
        let cpu = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 1 2 4 8 16 32 64 128 0 0\n".into();
        let cores = core_ticks(&Sample { cpu, ..Sample::default() });
        assert_eq!(cores, [CoreTicks { user: 3, kernel: 100, steal: 128, idle: 24 }]);
        assert!(core_ticks(&Sample::default()).is_empty());
    }
}
