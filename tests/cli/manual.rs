//! The examples of the manual and of `--help` work as they are written.

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use nfstune::cli::Cli;

use crate::support::{fixture, nfstune, stderr, stdout};

const README: &str = include_str!("../../README.md");
/// It runs the examples that need a mount.
const STORY: &str = include_str!("../lab/stories/manual.sh");

/// The fixture that stands for each input of the manual.
const INPUTS: [(&str, &str); 14] = [
    ("run.json", "ticket/slow-node.json"),
    ("job.json", "watched/shallow-load.json"),
    ("good/", "ticket"),
    ("runs/", "fleet/shared"),
    ("/shared/runs", "fleet/shared"),
    ("before.json", "compare/before.json"),
    ("after.json", "compare/after.json"),
    ("before.txt", "samples/slots/before"),
    ("after.txt", "samples/slots/after"),
    ("samples.txt", "samples/slots/copies"),
    ("results.csv", "fit/total.csv"),
    ("qd*.json", "fit/fio-groups.json"),
    ("sosreport-node7/", "secrets/root"),
    ("site", "../rules/profiles"),
];

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| &rest[..rest.find("```").unwrap()]).collect()
}

/// The words of each call of nfstune in a script.
fn calls(script: &str) -> Vec<Vec<String>> {
    let mut calls = Vec::new();
    for line in script.replace("\\\n", "").lines().filter(|line| line.contains("nfstune ")) {
        let words = shlex::split(line).unwrap_or_default();
        for command in words.split(|word| word == "|" || word == "&&") {
            let is_a_prefix = |word: &&String| ["$", "sudo", "srun", "expect_status", "1"].contains(&word.as_str());
            let call = command.iter().skip_while(is_a_prefix).take_while(|word| *word != ">");
            calls.push(call.cloned().collect::<Vec<_>>());
        }
    }
    calls.retain(|call| call.first().is_some_and(|word| word == "nfstune"));
    calls
}

fn calls_of_the_manual() -> Vec<Vec<String>> {
    let files = fs::read_dir(fixture("../docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let pages: Vec<String> = pages.map(|path| fs::read_to_string(path).unwrap()).chain([README.into()]).collect();
    let scripts = pages.iter().flat_map(|page| [blocks(page, "sh"), blocks(page, "console")].concat());
    scripts.flat_map(calls).collect()
}

fn needs_a_mount(call: &[String]) -> bool {
    ["sweep", "check", "watch", "inspect", "prepare", "apply"].contains(&call[1].as_str())
        && !call.contains(&"--from".into())
}

#[test]
fn the_readme_s_examples_print_what_it_shows() {
    let scratch = tempfile::tempdir().unwrap();
    let examples = blocks(README, "console").into_iter().flat_map(|block| block.split("$ nfstune ").skip(1));
    let examples: Vec<_> = examples.map(|text| text.split_once('\n').unwrap()).collect();
    assert!(examples.len() >= 3);
    fs::create_dir_all(scratch.path().join("root/etc")).unwrap();
    fs::write(scratch.path().join("root/etc/fstab"), "nas:/srv /data nfs vers=3,hard 0 0\n").unwrap();
    for (line, shown) in examples {
        let output = nfstune().args(shlex::split(line).unwrap()).current_dir(&scratch).output().unwrap();
        assert!(output.status.success(), "{line}: {}", stderr(&output));
        let printed = stdout(&output);
        assert!(shown.split("...\n").all(|part| printed.contains(part)), "{line} printed:\n{printed}");
    }
}

#[test]
fn each_example_that_needs_no_mount_runs() {
    let offline: Vec<_> = calls_of_the_manual().into_iter().filter(|call| !needs_a_mount(call)).collect();
    assert!(offline.len() >= 15);
    for call in offline {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir_all(scratch.path().join("root/etc")).unwrap();
        let argument = |pair: &[String]| match INPUTS.iter().find(|(name, _)| *name == pair[1] && pair[0] != "-o") {
            Some((_, input)) => fixture(input),
            None => PathBuf::from(&pair[1]),
        };
        let mut command = nfstune();
        command.args(call.windows(2).map(argument)).current_dir(&scratch);
        let output = command.pipe_stdin(fixture("pasted/several-nodes.txt")).unwrap().output().unwrap();
        // This node was never patched.
        let expected = if call[1] == "verify" { 1 } else { 0 };
        assert_eq!(output.status.code(), Some(expected), "{}: {}", call.join(" "), stderr(&output));
    }
}

#[test]
fn each_example_that_needs_a_mount_is_in_the_lab_s_story() {
    let in_the_story = calls(STORY);
    let live = calls_of_the_manual().into_iter().filter(|call| needs_a_mount(call));
    let missing: Vec<String> = live.filter(|call| !in_the_story.contains(call)).map(|call| call.join(" ")).collect();
    assert!(missing.is_empty(), "add to tests/lab/stories/manual.sh: {missing:#?}");
}

#[test]
fn every_help_has_examples_that_are_accepted_and_fit_a_terminal() {
    fn check(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(!calls(&help).is_empty(), "{} has no example", command.get_name());
        assert!(help.lines().all(|line| line.len() <= 80), "{help}");
        for call in calls(&help) {
            assert!(Cli::command().try_get_matches_from(&call).is_ok(), "{call:?}");
        }
        command.get_subcommands().filter(|inner| !inner.is_hide_set()).for_each(check);
    }
    check(&Cli::command());
}
