//! Whether a mount's server answers this node.

use super::result::{Check, Status};
use crate::host::Mount;
use crate::measure::Answer;
use crate::text::shell_word;

pub fn answers(mount: &Mount, answer: &Answer) -> Check {
    let (place, server) = (&mount.stats.mount_point, mount.stats.server_name());
    let waited = |seconds: &f64| format!("{} s", (seconds * 10.0).round() / 10.0);
    let (status, message) = match answer {
        Answer::Given => (Status::Passed, format!("{place} answers.")),
        Answer::OutOfReach(why) => {
            (Status::Passed, format!("{place} was not asked, since this user cannot reach it: {why}."))
        }
        Answer::Silent { seconds, moves_data: false } => (
            Status::Failed,
            format!(
                "{place} gave no answer for {}. Check the server {server}, and the network to it.",
                waited(seconds)
            ),
        ),
        Answer::Silent { seconds, moves_data: true } => (
            Status::Inconclusive,
            format!(
                "{place} is so busy that it gave no answer for {}. Check again when this node is idle.",
                waited(seconds)
            ),
        ),
        Answer::Refused(why) if mount.stats.traits().uses_kerberos() => {
            (Status::Inconclusive, format!("{place} refuses this user: {why}. Get a Kerberos ticket, and check again."))
        }
        Answer::Refused(why) => (
            Status::Failed,
            format!("{place} is refused by its server: {why}. Check that {server} exports it to this node."),
        ),
        Answer::Error(why) => (
            Status::Failed,
            format!("{place} gives an error: {why}. Check that {server} still exports it, then mount it again."),
        ),
        Answer::Covered { mount_point: above, .. } if above != place => (
            Status::Failed,
            format!(
                "{place} is hidden under the later mount of {above}, so jobs do not reach it. Unmount both, and mount \
                 {above} first."
            ),
        ),
        Answer::Covered { fs_type, .. } => (
            Status::Failed,
            format!(
                "{place} is hidden under a mount of {fs_type}, so jobs do not reach NFS. Remove that: `umount {}`.",
                shell_word(place)
            ),
        ),
    };
    Check {
        was_left_out: matches!(answer, Answer::OutOfReach(_)),
        ..Check::new("answers", Some(place), status, message)
    }
}
