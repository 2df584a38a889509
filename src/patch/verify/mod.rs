//! Whether each change is live on a node, and whether it will survive a reboot. What cannot be seen is neither.

mod check;
mod live;
mod persistent;
mod result;
mod reverted;

use jiff::Timestamp;

pub use check::Check;
pub(super) use live::is_live;
pub use persistent::other_slots_at_boot;
pub(super) use persistent::{NextBoot, obstacles};
pub use result::{CheckedChange, Status, Verification};
pub use reverted::verify_revert;

use super::activation::Pending;
use super::node::Node;
use super::reach::Reach;
use super::request::Request;
use super::steps::Direction;
use crate::host::Scope;
use crate::host::config::{Config, Files};

pub fn verify(requests: &[Request], files: &dyn Files, node: &Node, now: Timestamp) -> Verification {
    let (config, mut changes, mut pending, mut notes) = (Config::load(files), Vec::new(), Vec::new(), Vec::new());
    for request in requests {
        let (steps, reach) = (&request.steps, Reach::find(&request.steps.target, files, &config, &node.host));
        let boot = NextBoot { steps, reach: &reach, config: &config, live: &node.host };
        let mut to_make_live = Vec::new();
        for change in &steps.changes {
            let live = live::check(steps, change, &reach, &node.host, now);
            to_make_live.extend((live.fails() && !boot.withholds(change)).then(|| change.clone()));
            let persistent = boot.check(change).map_or_else(|fault| fault.check(request), Check::yes);
            changes.push(CheckedChange::new(request, &reach, change, live, persistent));
        }
        notes.extend(request.why_no_change());
        notes.extend(
            other_slots_at_boot(request, &config).into_iter().chain(undefined_sharers(request, &reach, &config, node)),
        );
        pending.push(Pending { request, reach, changes: to_make_live });
    }
    let mut verification = Verification::of(&pending, changes, node, &config, Direction::Apply);
    if verification.status != Status::Failed && requests.iter().any(|request| request.inconclusive) {
        verification.status = Status::Inconclusive;
    }
    Verification { notes, ..verification }
}

/// A mount that no file defines may have been made by hand, so it is named and not judged.
fn undefined_sharers(request: &Request, reach: &Reach, config: &Config, node: &Node) -> Option<String> {
    let change = request.steps.changes_of(Scope::Mount).find(|change| change.setting.is_shared())?;
    let mount = reach.mount.filter(|_| !reach.measured.is_empty())?;
    let is_defined = |place: &std::path::Path| !config.definitions.of(&place.to_string_lossy()).is_empty();
    let mut others =
        node.host.members(&mount.connection_group).filter(|other| other.counter_group.id() != mount.counter_group.id());
    let other = others.find(|other| !std::path::Path::new(&other.stats.mount_point).ancestors().any(is_defined))?;
    Some(format!(
        "{} shares the connections, and no definition of it was found. If it is mounted first, it needs {} too.",
        other.stats.mount_point,
        change.assignment()
    ))
}
