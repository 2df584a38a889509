//! Private mounts: a second, read-only mount of an export, on connections of its own, that only one worker sees.

mod isolation;
mod journal;
mod lock;
mod mounter;
mod options;

use anyhow::Result;

pub use isolation::trial_obstacle;
pub use mounter::Mounter;

use crate::host::{Mount, Settings};
use crate::run::TrialSettings;
use journal::Journal;

/// Holds the locks and the journal. A reboot clears it, along with the settings that the journal guards.
const STATE_FOLDER: &str = "/run/nfstune";
/// Where a worker mounts, in its own namespace. To the node it stays an empty folder.
pub const MOUNT_POINT: &str = "/run/nfstune/mnt";

const MOST_RPC_SLOTS: &str = "sunrpc.tcp_max_slot_table_entries";
const FEWEST_RPC_SLOTS: &str = "sunrpc.tcp_slot_table_entries";
const SESSION_SLOTS: &str = "nfs.max_session_slots";

/// The host-wide settings that a trial of this mount changes for the length of its mount call.
pub fn host_wide_changes(settings: TrialSettings, live: &Mount, host: &Settings) -> Vec<&'static str> {
    let present = |setting| match setting {
        MOST_RPC_SLOTS => host.tcp_max_slot_table_entries,
        FEWEST_RPC_SLOTS => host.tcp_slot_table_entries,
        _ => host.max_session_slots,
    };
    let wanted = wanted_parameters(&mounter::inherit(settings, live), host.tcp_slot_table_entries);
    wanted
        .into_iter()
        .filter(|(setting, value)| present(*setting) != Some(*value))
        .map(|(setting, _)| setting)
        .collect()
}

fn wanted_parameters(settings: &TrialSettings, fewest_rpc_slots: Option<u32>) -> Vec<(&'static str, u32)> {
    // The kernel takes the larger of the two for the limit.
    let lower_floor = settings.rpc_slots.filter(|slots| fewest_rpc_slots > Some(*slots));
    let wanted = [
        (MOST_RPC_SLOTS, settings.rpc_slots),
        (SESSION_SLOTS, settings.session_slots),
        (FEWEST_RPC_SLOTS, lower_floor),
    ];
    wanted.into_iter().filter_map(|(setting, value)| Some((setting, value?))).collect()
}

/// Puts back the host-wide settings that a killed run left changed, and says which.
pub fn restore_from_journal() -> Result<Vec<String>> {
    let journal = Journal::of_this_node();
    if !journal.exists() {
        return Ok(Vec::new());
    }
    if !nix::unistd::geteuid().is_root() {
        return Ok(vec![
            "A trial has changed host-wide slot settings. If it was killed, a sweep as root restores them.".into(),
        ]);
    }
    // A journal that is locked belongs to a run that is alive.
    journal.try_lock()?.map_or(Ok(Vec::new()), |changes| changes.restore())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_names_each_setting_that_it_has_to_move() {
        let host =
            Settings { tcp_slot_table_entries: Some(16), tcp_max_slot_table_entries: Some(128), ..Settings::default() };
        let moved = |slots| {
            host_wide_changes(
                TrialSettings { rpc_slots: Some(slots), ..TrialSettings::default() },
                &Mount::default(),
                &host,
            )
        };
        assert_eq!(
            [moved(128), moved(256), moved(8)],
            [vec![], vec![MOST_RPC_SLOTS], vec![MOST_RPC_SLOTS, FEWEST_RPC_SLOTS]]
        );
    }
}
