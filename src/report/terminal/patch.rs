//! What `patch` says beside the patch, and the results of `apply` and `verify`.

use std::path::Path;

use super::{Page, Style};
use crate::advice::ChangeKind;
use crate::patch::activation::Step;
use crate::patch::verify::{Check, CheckedChange, Status, Verification};
use crate::patch::{self, Direction, Format, Request};
use crate::report::patch::{Applied, FileAction, PatchOutcome};
use crate::text::{count, name_of, shell_word};

pub fn render(outcome: &PatchOutcome, requests: &[Request], root: &Path, style: Style) -> String {
    let mut page = Page::new(style);
    let (is_empty, root) = (outcome.text == Some(""), shell_word(&root.to_string_lossy()));
    if is_empty && (outcome.revert || outcome.changes.is_empty()) {
        page.labelled("No patch", &outcome.notes);
        return page.finish();
    }
    let direction = if outcome.revert { Direction::Revert } else { Direction::Apply };
    let summaries = requests.iter().flat_map(|request| {
        let lead = if requests.len() > 1 { format!("{}: ", request.steps.target.name()) } else { String::new() };
        request.steps.changes.iter().map(move |change| format!("{lead}{}", patch::summary(change, direction)))
    });
    if is_empty {
        page.paragraph(&format!("No diff: the patch changes no file under {root}."));
    }
    let label = match direction {
        _ if is_empty => "Advice",
        Direction::Apply => "Changes",
        Direction::Revert => "Reverts",
    };
    page.labelled(label, summaries);
    page.labelled("Note", &outcome.notes);
    page.gap();
    let for_each_node =
        |first: &str| Step::new(format!("{first} The next steps are those of the node that was measured."), []);
    let first = match outcome.format {
        Format::Diff if is_empty => None,
        Format::Diff => Some(Step::new(
            format!("Apply the diff, by piping it into `patch -p1 -d {root}`. It is for this node alone."),
            [],
        )),
        Format::Ansible => Some(for_each_node("Run the playbook.")),
        Format::Puppet => Some(for_each_node("Apply the manifest.")),
        Format::Steps => Some(for_each_node("Pipe the output into `nfstune apply -` on each node.")),
        Format::Kubernetes => {
            page.paragraph("To make it live, follow the comments in the output.");
            return page.finish();
        }
    };
    if first.is_some() || !outcome.steps.is_empty() {
        let runs: String = requests.iter().map(|request| format!(" {}", shell_word(&request.run_name))).collect();
        // Flags that came from one run's own file are taken from it again, and must not reach the other runs.
        let flags = requests.iter().map(Request::all_flags).min_by_key(String::len).unwrap_or_default();
        let last = Step::new(
            "Check it.",
            [format!("nfstune verify{runs}{flags}{}", if outcome.revert { " --revert" } else { "" })],
        );
        steps(&mut page, first.iter().chain(&outcome.steps).chain([&last]));
    }
    page.finish()
}

pub fn applied(applied: &Applied, style: Style) -> String {
    let mut page = Page::new(style);
    page.heading(&match (applied.files.len(), applied.check) {
        (0, _) => "No file needs a change.".into(),
        (files, true) => format!("{} would change.", count(files, "file")),
        (files, false) => {
            format!("{} changed. `nfstune verify RUN` prints the steps that make it live.", count(files, "file"))
        }
    });
    for file in &applied.files {
        let label = match file.action {
            FileAction::Add => "  add",
            FileAction::Edit => "  edit",
            FileAction::Remove => "  remove",
        };
        page.command(label, file.path);
    }
    page.labelled("Note", applied.notes);
    page.finish()
}

pub fn verification(verification: &Verification, style: Style) -> String {
    let Verification { changes, revert, .. } = verification;
    let mut page = Page::new(style);
    let mut mounts: Vec<_> = changes.iter().map(|change| change.mount.as_str()).collect();
    mounts.dedup();
    page.heading(&headline(verification, &mounts.join(" and ")));
    let [live, persistent] = qualities(*revert);
    for change in changes {
        let bound = match change.kind {
            ChangeKind::Raise if !revert => " or more",
            ChangeKind::Cap if !revert => " or less",
            _ => "",
        };
        let place = if mounts.len() > 1 { format!("{}: ", change.mount) } else { String::new() };
        page.gap();
        page.paragraph(&format!("{place}{}={}{bound} ({})", change.setting, change.to, name_of(change.basis)));
        check(&mut page, live, &change.live);
        check(&mut page, persistent, &change.persistent);
    }
    if !verification.notes.is_empty() {
        page.gap();
        verification.notes.iter().for_each(|note| page.paragraph(note));
    }
    if !verification.steps.is_empty() {
        page.gap();
        let unpatched = changes.iter().any(|change| !change.persistent.holds);
        let first = unpatched.then(|| Step::new("Change the configuration, as said above.", []));
        steps(&mut page, first.iter().chain(&verification.steps));
    }
    page.finish()
}

fn qualities(revert: bool) -> [&'static str; 2] {
    if revert { ["undone live", "undone in the files"] } else { ["live", "persistent"] }
}

fn headline(verification: &Verification, subject: &str) -> String {
    let Verification { changes, revert, status, .. } = verification;
    let tally = |is_counted: fn(&Check) -> bool, words: &str| {
        let checks: [fn(&CheckedChange) -> &Check; 2] = [|change| &change.live, |change| &change.persistent];
        let numbers = checks.map(|check| changes.iter().filter(|change| is_counted(check(change))).count());
        let parts = numbers.iter().zip(qualities(*revert)).filter(|(number, _)| **number > 0);
        let part = |(number, quality): (&usize, &str)| match (changes.len(), number) {
            (1, _) => format!("{words} {quality}"),
            (_, 1) => format!("1 is {words} {quality}"),
            _ => format!("{number} are {words} {quality}"),
        };
        let parts = parts.map(part).collect::<Vec<_>>().join(" and ");
        match changes.len() {
            1 => format!("the change for {subject} is {parts}."),
            all => format!("of the {all} changes for {subject}, {parts}."),
        }
    };
    let has_unknown = changes.iter().any(|change| !(change.live.known && change.persistent.known));
    match status {
        Status::Failed if changes.is_empty() => "Failed: the patch is not reverted.".into(),
        _ if changes.is_empty() => "Nothing to verify.".into(),
        Status::Failed => format!("Failed: {}", tally(Check::fails, "not")),
        Status::Inconclusive if has_unknown => format!("Not known: {}", tally(|check| !check.known, "not known to be")),
        Status::Inconclusive => {
            format!("Not known: the advice for {subject} is in place, and another run is inconclusive.")
        }
        _ if *revert => format!("Passed: the patch for {subject} is gone from the files and from the running node."),
        _ => format!("Passed: the advice for {subject} is live, and will survive a reboot."),
    }
}

fn check(page: &mut Page, quality: &str, check: &Check) {
    let (label, lead) = match (check.holds, check.known) {
        (true, _) => ("  ok", ""),
        (_, true) => ("  FAILED", "not "),
        _ => ("  unknown", "not known to be "),
    };
    let remedy = check.remedy.as_ref().map(|remedy| format!(" {remedy}.")).unwrap_or_default();
    page.labelled(label, [format!("{lead}{quality}: {}.{remedy}", check.found)]);
}

fn steps<'a>(page: &mut Page, steps: impl Iterator<Item = &'a Step>) {
    page.paragraph("To make it live, as root:");
    for (index, step) in steps.enumerate() {
        page.labelled(&format!("  Step {}", index + 1), [&step.text]);
        step.commands.iter().for_each(|command| page.command("", &format!("    {command}")));
    }
}
