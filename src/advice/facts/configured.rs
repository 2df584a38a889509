//! Facts from the files that decide the next mount and the next boot.

use super::{Fact, flag, number, text};
use crate::advice::setting::Setting;
use crate::advice::subject::Subject;
use crate::analysis::gate::UNCAPPED_SLOTS;
use crate::host::config::Configured;

pub const FACTS: &[Fact] = &[
    number("configured_nconnect", "The `nconnect` in fstab, a unit, an autofs map or nfsmount.conf", |s| {
        figure(&s.configured_option("nconnect")?)
    }),
    text("configured_nconnect_at", "Its file and line", |s| Some(s.configured_option("nconnect")?.origin.to_string())),
    number("configured_rsize", "The `rsize` there", |s| figure(&s.configured_option("rsize")?)),
    number("boot_slots", "`tcp_max_slot_table_entries` after a reboot", |s| {
        at_boot(s, Setting::TcpSlots, UNCAPPED_SLOTS.into())
    }),
    number("boot_session_slots", "`max_session_slots` after a reboot", |s| at_boot(s, Setting::SessionSlots, 64.0)),
    number("dead_sysctl_slots", "A slot maximum in sysctl.d that runs before sunrpc loads, and so is lost", |s| {
        figure(dead_sysctl(s)?)
    }),
    text("dead_sysctl_at", "Its file and line", |s| Some(dead_sysctl(s)?.origin.to_string())),
    number("configured_read_ahead_kb", "The read-ahead that udev or nfs.conf gives a new mount", |s| {
        figure(s.host.config.read_ahead.at_mount(&s.stats()?.fs_type)?)
    }),
    number("nfs_conf_read_ahead_kb", "The read-ahead that nfs.conf asks for, whether or not udev applies it", |s| {
        figure(s.host.config.read_ahead.in_nfs_conf(&s.stats()?.fs_type)?)
    }),
    flag("read_ahead_rule", "Whether a udev rule, other than nfsrahead's, sets read-ahead", |s| {
        Some(s.host.config.read_ahead.rules.iter().any(|rule| !rule.runs_nfsrahead))
    }),
    text("broad_read_ahead_rule_at", "A udev rule that sets read-ahead on every file system, not only NFS", |s| {
        Some(s.host.config.read_ahead.rules.iter().find(|rule| !rule.matches_nfs_alone)?.sets.origin.to_string())
    }),
];

fn figure(configured: &Configured) -> Option<f64> {
    Some(configured.number()? as f64)
}

fn at_boot(subject: &Subject, setting: Setting, default: f64) -> Option<f64> {
    subject.host.config.modules.at_boot(setting.name()).map_or(Some(default), figure)
}

fn dead_sysctl<'a>(subject: &Subject<'a>) -> Option<&'a Configured> {
    subject.dead_sysctl(Setting::TcpSlots)
}
