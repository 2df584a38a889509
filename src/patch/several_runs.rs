//! Making the runs of one node agree on what their mounts share.

use anyhow::{Result, ensure};

use super::request::Request;
use super::steps::{MountSteps, Target};
use crate::advice::{Change, ChangeKind};
use crate::host::config::{exported_path, server_of};
use crate::host::{MountOptions, Scope, Tunable};

/// The larger raise wins. No change passes another run's cap, or sends more to a server that another run found full.
pub fn settle(requests: &mut [Request]) -> Result<()> {
    let all: Vec<_> = requests.iter().map(|request| (request.steps.clone(), request.is_server_full)).collect();
    for (index, request) in requests.iter_mut().enumerate() {
        let others = || all.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, other)| other);
        for advised in std::mem::take(&mut request.steps.changes) {
            let (steps, setting) = (&request.steps, advised.setting);
            let reached = || others().filter(|(other, _)| shares(&steps.target, &other.target, setting));
            let (change, limited_by) = agreed(&steps.target, advised.clone(), reached().map(|(other, _)| other))?;
            let is_no_raise = change.kind == ChangeKind::Raise && number(&change.to) <= from(&change);
            let harms = |(other, is_full): &&(MountSteps, bool)| {
                *is_full
                    && other.target.traits().uses(setting)
                    && other.changes.iter().all(|own| own.setting != setting)
            };
            let full = reached().find(harms).filter(|_| change.widens() && steps.given.is_empty());
            let why = match (full, limited_by.filter(|_| is_no_raise)) {
                (Some((other, _)), _) => Some(format!("{} shares it, and its server is full", other.target.name())),
                (_, Some(other)) => Some(format!("{} shares it, and needs {} or less", other.name(), change.to)),
                (None, None) => None,
            };
            let value = if why.is_some() { change.from.as_deref().or(setting.default()) } else { Some(&*change.to) };
            if let Some(value) = value.filter(|value| *value != advised.to) {
                request.mount_options = request.mount_options.take().map(|options| with(options, setting, value));
            }
            match why {
                Some(why) => {
                    let place = request.steps.target.name();
                    request.overruled.push(format!("{} is left out for {place}: {why}.", advised.assignment()));
                }
                None => request.steps.changes.push(change),
            }
        }
    }
    Ok(())
}

/// The change with the one value that suits all who share its setting, and the mount whose limit cut it.
fn agreed<'a>(
    target: &Target,
    mut change: Change,
    sharers: impl Iterator<Item = &'a MountSteps>,
) -> Result<(Change, Option<&'a Target>)> {
    let of_each = sharers.flat_map(|other| other.changes.iter().map(|own| (&other.target, own)));
    // A change that only makes an amount last is no limit on it.
    let is_floor = |own: &Change| own.kind == ChangeKind::Raise || (own.setting.is_amount() && own.is_live_already());
    let (raises, bounds): (Vec<_>, Vec<_>) =
        of_each.filter(|(_, own)| own.setting == change.setting).partition(|(_, own)| is_floor(own));
    for (_, bound) in &bounds {
        ensure!(
            change.setting.is_amount() || bound.to == change.to,
            "two runs of {} ask for {} and {}; name only the later run",
            target.name(),
            change.assignment(),
            bound.assignment()
        );
    }
    let amount = |(_, own): &(&Target, &Change)| number(&own.to);
    let raise = raises.into_iter().max_by_key(amount).filter(|_| is_floor(&change));
    let raise = raise.filter(|raise| amount(raise) > number(&change.to));
    let wanted = raise.as_ref().map_or(number(&change.to), amount);
    let bound = bounds.into_iter().min_by_key(amount).filter(|bound| amount(bound) < wanted);
    if let Some((other, own)) = bound.or(raise).filter(|(_, own)| own.to != change.to) {
        let needs = if bound.is_some() { "that limit" } else { "that much" };
        change.reason +=
            &format!(" It is {}, not {}: {} shares it, and needs {needs}.", own.to, change.to, other.name());
        if change.is_live_already() {
            change.kind = ChangeKind::between(change.setting, change.from.as_deref(), &own.to);
        }
        (change.to, change.basis) = (own.to.clone(), own.basis);
    }
    Ok((change, bound.map(|(other, _)| other)))
}

fn number(value: &str) -> Option<u64> {
    value.parse().ok()
}

fn from(change: &Change) -> Option<u64> {
    number(change.from.as_deref().or(change.setting.default())?)
}

fn with(options: String, setting: Tunable, value: &str) -> String {
    if setting.scope() != Scope::Mount {
        return options;
    }
    let mut options = MountOptions::parse(&options);
    setting.set_in(&mut options, value);
    options.to_string()
}

/// Whether one value of the setting holds for both mounts.
fn shares(a: &Target, b: &Target, setting: Tunable) -> bool {
    let names = |target: &Target| [target.aliases.clone(), vec![server_of(&target.export).into()]].concat();
    let same_server = || names(a).iter().any(|name| names(b).contains(name));
    let is_v4 = |target: &Target| target.traits().version.map(|version| version.is_v4());
    match setting.scope() {
        Scope::Module => true,
        Scope::Bdi => is_v4(a) == is_v4(b),
        Scope::Mount if setting.is_shared() && a.traits().may_share_connections(&b.traits()) => same_server(),
        Scope::Mount => same_server() && exported_path(&a.export) == exported_path(&b.export),
    }
}
