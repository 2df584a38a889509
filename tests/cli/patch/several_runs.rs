//! One patch from a run for each mount of a node.

use nfstune::advice::Change;
use nfstune::host::config::{Config, MemoryFiles};
use nfstune::patch::{self, Direction, Format, Node, Request};

use super::nodes::*;
use crate::support::{fixture, nfstune};

fn of_home(export: &str, changes: Vec<Change>) -> Request {
    let mut request = later(changes);
    let target = &mut request.steps.target;
    (target.export, target.mount_point, target.aliases) = (export.into(), Some("/home".into()), Vec::new());
    request
}

fn patched_by_all(mut requests: Vec<Request>, node: &MemoryFiles) -> MemoryFiles {
    patch::settle(&mut requests).unwrap();
    let diff = |node: &MemoryFiles, direction| {
        patch::render(&requests, node, &Node::default(), Format::Diff, direction).unwrap()
    };
    let patched = applied(node, &diff(node, Direction::Apply));
    assert!(diff(&patched, Direction::Apply).text.is_empty());
    assert_eq!(shown(&applied(&patched, &diff(&patched, Direction::Revert))), shown(node));
    patched
}

#[test]
fn mounts_of_one_server_get_the_larger_raise_and_never_pass_a_cap() {
    let cases = [
        ("nas", ("1", "8"), [8, 8]),
        ("nas", ("16", "2"), [2, 2]),
        ("nas", ("2", "2"), [4, 4]),
        ("other", ("1", "8"), [4, 8]),
        ("other", ("16", "2"), [4, 2]),
    ];
    for (server, (from, to), expected) in cases {
        let node =
            node(&[("/etc/fstab", &format!("nas:/data /data nfs rw\n{server}:/home /home nfs nconnect={from}\n"))]);
        let home = of_home(&format!("{server}:/home"), vec![change("nconnect", from, to)]);
        let config = Config::load(&patched_by_all(vec![request(vec![nconnect()]), home], &node));
        assert_eq!(
            ["/data", "/home"].map(|place| config.definitions.of(place)[0].options().number("nconnect").unwrap()),
            expected
        );
    }
}

#[test]
fn a_host_wide_raise_stops_at_another_server_s_cap() {
    let node = node(&[("/etc/modprobe.d/a.conf", "options sunrpc tcp_max_slot_table_entries=16\n")]);
    let requests =
        vec![request(vec![change(SLOTS, "16", "256")]), of_home("other:/home", vec![change(SLOTS, "65536", "64")])];
    assert_eq!(Config::load(&patched_by_all(requests, &node)).modules.at_boot(SLOTS).unwrap().number(), Some(64));
}

#[test]
fn no_raise_reaches_a_server_that_another_run_found_full() {
    let settled = |raise: Change, export: &str| {
        let full = Request { is_server_full: true, ..of_home(export, vec![change(SLOTS, "65536", "16")]) };
        let mut requests = [request(vec![raise]), full];
        patch::settle(&mut requests).unwrap();
        let [first, _] = requests;
        (first.steps.changes.len(), first.why_no_change().concat(), first.mount_options.unwrap())
    };
    let why = "nconnect=4 is left out for /data: /home shares it, and its server is full.";
    assert_eq!(settled(nconnect(), "nas:/home"), (0, why.into(), "rw,vers=3".into()));
    assert_eq!(settled(nconnect(), "other:/home"), (1, String::new(), "rw,vers=3,nconnect=4".into()));
    assert!(settled(change(SLOTS, "16", "256"), "other:/home").1.ends_with("/home shares it, and needs 16 or less."));
}

#[test]
fn every_format_gets_the_value_that_the_runs_agree_on() {
    for (from, to, agreed) in [("1", "8", "nconnect=8"), ("16", "2", "nconnect=2")] {
        let mut requests = [request(vec![nconnect()]), of_home("nas:/home", vec![change("nconnect", from, to)])];
        requests[1].mount_options = Some(format!("vers=3,nconnect={to}"));
        patch::settle(&mut requests).unwrap();
        let patch = patch::render(&requests, &node(&[]), &Node::default(), Format::Kubernetes, Direction::Apply);
        let text = String::from_utf8(patch.unwrap().text).unwrap();
        assert!(text.contains(agreed) && !text.contains("nconnect=4"), "{text}");
    }
}

#[test]
fn runs_that_were_applied_in_another_order_revert_together() {
    let (older, newer) = (request(vec![change("nconnect", "4", "8")]), later(vec![nconnect()]));
    let node = node(&[("/etc/fstab", "nas:/data /data nfs rw\n")]);
    let both = patched(&older, &patched(&newer, &node));
    let revert = patch::render(&[older, newer], &both, &Node::default(), Format::Diff, Direction::Revert).unwrap();
    assert_eq!((shown(&applied(&both, &revert)), revert.notes), (shown(&node), Vec::new()));
}

#[test]
fn verify_fails_if_any_run_s_advice_is_missing() {
    let mut node = stored("patch/unreadable-map");
    node.retain(|path, _| !path.contains("auto."));
    let root = on_disk(&node);
    assert_eq!(run_on(root.path(), "verify", &[]).status.code(), Some(0));
    let runs = ["v1/sweep.json", "v1/trial.json"].map(fixture);
    let output = nfstune().arg("verify").args(runs).arg("--json").arg("--root").arg(root.path()).output().unwrap();
    let changes = serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["changes"].clone();
    assert_eq!((output.status.code(), &changes[1]["live"]["holds"]), (Some(1), &false.into()));
    assert_eq!(changes[0]["to"], changes[1]["to"]);
}
