//! What `patch` says beside the patch, and the result of `verify`.

use std::path::Path;

use super::{Page, Style};
use crate::patch::steps::Step;
use crate::patch::verify::{Check, CheckedChange, Status, Verification};
use crate::patch::{self, Format, Request};
use crate::report::patch::PatchOutcome;
use crate::text::{count, name_of, shell_word};

pub fn render(outcome: &PatchOutcome, request: &Request, root: &Path, style: Style) -> String {
    let mut page = Page::new(style);
    if outcome.changes.is_empty() {
        page.labelled("No patch", &outcome.notes);
        return page.finish();
    }
    page.labelled(if outcome.revert { "Reverts" } else { "Changes" }, outcome.changes.iter().map(patch::summary));
    page.labelled("Note", &outcome.notes);
    page.gap();
    let root = shell_word(&root.to_string_lossy());
    let first = match outcome.format {
        Format::Diff if outcome.files.is_empty() && outcome.revert => {
            page.paragraph(&format!("Nothing to revert: no file under {root} holds the patch."));
            return page.finish();
        }
        Format::Diff if outcome.files.is_empty() => {
            page.paragraph(&format!("No diff: nothing under {root} is left for a patch to change."));
            None
        }
        Format::Diff => Some(Step::new(format!("Apply the diff, by piping it into `patch -p1 -d {root}`."), [])),
        Format::Ansible => Some(Step::new("Run the playbook. The rest is for each node.", [])),
        Format::Puppet => Some(Step::new("Apply the manifest. The rest is for each node.", [])),
        Format::Kubernetes => {
            page.paragraph("To make it live, follow the comments in the output.");
            return page.finish();
        }
    };
    let verify = format!("nfstune verify {}", shell_word(&request.run_name));
    let last = (!outcome.revert)
        .then(|| Step::new("Check it, with any --set and advice flags that were given here.", [verify]));
    steps(&mut page, first.iter().chain(&outcome.steps).chain(&last));
    page.finish()
}

pub fn verification(verification: &Verification, style: Style) -> String {
    let Verification { changes, .. } = verification;
    let mut page = Page::new(style);
    let failing = |check: fn(&CheckedChange) -> &Check| changes.iter().filter(|change| !check(change).holds).count();
    let subject = verification.mount_point.as_ref().unwrap_or(&verification.export);
    let all = count(changes.len(), "change");
    page.heading(&match verification.status {
        Status::Passed => format!("Passed: the advice for {subject} is live, and will survive a reboot."),
        Status::Failed => {
            let faults = [
                (failing(|change| &change.live), "not live"),
                (failing(|change| &change.persistent), "not persistent"),
            ];
            let faults =
                faults.iter().filter(|(number, _)| *number > 0).map(|(number, fault)| format!("{number} {fault}"));
            format!("Failed: {all} for {subject}, {}.", faults.collect::<Vec<_>>().join(" and "))
        }
        Status::NoChanges | Status::Inconclusive => "Nothing to verify.".into(),
    });
    for change in changes {
        page.gap();
        page.paragraph(&format!("{}={} ({})", change.setting, change.to, name_of(change.basis)));
        check(&mut page, "live", &change.live);
        check(&mut page, "persistent", &change.persistent);
    }
    if !verification.notes.is_empty() {
        page.gap();
        verification.notes.iter().for_each(|note| page.paragraph(note));
    }
    if !verification.steps.is_empty() {
        page.gap();
        let unpatched = failing(|change| &change.persistent) > 0;
        let first = unpatched.then(|| Step::new("Make it persistent, as said above.", []));
        steps(&mut page, first.iter().chain(&verification.steps));
    }
    page.finish()
}

fn check(page: &mut Page, quality: &str, check: &Check) {
    let (label, not) = if check.holds { ("  ok", "") } else { ("  FAILED", "not ") };
    let remedy = check.remedy.as_ref().map(|remedy| format!(" {remedy}.")).unwrap_or_default();
    page.labelled(label, [format!("{not}{quality}: {}.{remedy}", check.found)]);
}

fn steps<'a>(page: &mut Page, steps: impl Iterator<Item = &'a Step>) {
    page.paragraph("To make it live, as root:");
    for (index, step) in steps.enumerate() {
        page.labelled(&format!("  Step {}", index + 1), [&step.text]);
        step.commands.iter().for_each(|command| page.command("", &format!("    {command}")));
    }
}
