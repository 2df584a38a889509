//! `check`, on copies of nodes and on this machine, which has no NFS mount. The lab's stories have live mounts.

use std::fs;
use std::path::Path;
use std::process::Output;

use jiff::Timestamp;
use nfstune::host::{Host, Source};
use nfstune::run::{Kind, Run, Target, store};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{fixture, nfstune, stderr, stdout, tool};

const FILES: [&str; 6] = [
    "etc/fstab",
    "proc/self/mountinfo",
    "proc/self/mountstats",
    "proc/sys/kernel/osrelease",
    "proc/sys/kernel/hostname",
    "proc/sys/sunrpc/tcp_max_slot_table_entries",
];

/// The good node with each text replaced in the files whose names hold the first word.
fn node(edits: &[(&str, &str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for name in FILES {
        let text = fs::read_to_string(fixture("check/gpu01").join(name)).unwrap();
        let own = edits.iter().filter(|(file, ..)| name.contains(file));
        fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
        fs::write(root.path().join(name), own.fold(text, |text, (_, from, to)| text.replace(from, to))).unwrap();
    }
    root
}

/// The runs that `check --no-load -o` would save on these nodes.
fn baseline(roots: &[&Path]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (number, root) in roots.iter().enumerate() {
        let snapshot = Source { root: root.into(), pid: None }.capture();
        for (index, mount) in Host::parse(&snapshot).mounts.into_iter().enumerate() {
            let target = Target { mount_point: mount.stats.mount_point, ..Target::default() };
            let run = Run::begin(Kind::Sweep, snapshot.clone(), target, Timestamp::UNIX_EPOCH);
            fs::write(folder.path().join(format!("{number}-{index}.json")), store::to_json(&run).unwrap()).unwrap();
        }
    }
    folder
}

fn check(root: &Path, good: Option<&TempDir>, flags: &[&str]) -> Output {
    let baseline = good.iter().flat_map(|good| ["--baseline".as_ref(), good.path()]);
    nfstune().args(["check", "--from"]).arg(root).args(baseline).args(flags).output().unwrap()
}

/// Each check that did not pass, as `MOUNT ID`. The status and the exit code must agree with them.
fn faults(root: &Path, good: Option<&TempDir>, flags: &[&str]) -> Vec<String> {
    let output = check(root, good, &[flags, &["--json"]].concat());
    let result: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(&output)));
    let faults: Vec<_> =
        result["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "passed").collect();
    let status = faults.first().map_or("passed", |worst| worst["status"].as_str().unwrap());
    let code = ["passed", "failed", "", "inconclusive"].iter().position(|name| *name == status);
    assert_eq!((result["status"].as_str(), output.status.code()), (Some(status), code.map(|code| code as i32)));
    let name = |check: &&Value| {
        let place = check["mount_point"].as_str().unwrap_or_default();
        assert!(check["message"].as_str().unwrap().starts_with(place), "{check}");
        format!("{place} {}", check["id"].as_str().unwrap())
    };
    faults.iter().map(name).collect()
}

#[test]
fn the_drifted_node_fails_and_the_good_one_passes() {
    let [good, drifted] = ["check/gpu01", "check/gpu61"].map(fixture);
    let runs = tempfile::tempdir().unwrap();
    for name in ["gpu01_data.json", "gpu01_ckpt.json"] {
        fs::copy(fixture("check/good").join(name), runs.path().join(name)).unwrap();
    }
    assert_eq!([faults(&good, None, &[]), faults(&good, Some(&runs), &[])], [[""; 0]; 2]);
    assert_eq!(faults(&drifted, None, &[]), ["/ckpt mounted-read-only"]);
    assert_eq!(faults(&drifted, None, &["/data"]), [""; 0]);
    assert_eq!(
        faults(&drifted, Some(&runs), &[]),
        ["/data differs-from-baseline", "/ckpt mounted-read-only", "/ckpt differs-from-baseline"]
    );
    let text = stdout(&check(&drifted, Some(&runs), &[]));
    let reason =
        "Failed: /data has 1 connection, where the good node has 4 connections; /ckpt is mounted read-only, though";
    assert!(text.starts_with(reason) && text.contains("Set it up as on the good node"), "{text}");
}

#[test]
fn a_mount_that_is_not_as_defined_fails() {
    let cases = [
        (("fstab", "vers=4.1,hard", "vers=4.2,hard"), "options-differ"),
        (("fstab", "vers=4.1,hard", "vers=4.1,ro"), "options-differ"),
        (("fstab", "vers=4.1,hard", "vers=4.1,nosuid"), "options-differ"),
        (("fstab", "vers=4.1,hard", "vers=4.1,sec=krb5p"), "options-differ"),
        (("fstab", "vers=4.1,hard", "vers=4.1,xprtsec=tls"), "options-differ"),
        (("fstab", "vers=4.1,hard", "vers=4.1,actimeo=1"), "options-differ"),
        (("fstab", "vers=4.1,hard", "vers=4.1,timeo=50"), "options-differ"),
        (("mountstats", "hard,proto=tcp,port=3002", "soft,proto=tcp,port=3002"), "options-differ"),
        (("fstab", "vers=4.1,hard", "vers=4.1,nconnect=4"), "nconnect-ignored"),
        (("fstab", "nas2:/ ", "nas2:/ckpt "), "export-differs"),
        (("fstab", "nas2:/ ", "nas3:/ "), "export-differs"),
    ];
    for (edit, id) in cases {
        assert_eq!(faults(node(&[edit]).path(), None, &[]), [format!("/ckpt {id}")], "{edit:?}");
    }
}

#[test]
fn another_way_to_write_the_same_mount_fails_nothing() {
    let edits = [
        ("fstab", "vers=4.1,hard", "nfsvers=4,ro,rw,soft,hard,sec=krb5:sys,xprtsec=none,async,timeo=600"),
        ("fstab", "nas2:/ ", "NAS2.example.org:// "),
        ("fstab", "nas2:/ ", "192.0.2.1:/ "),
        ("fstab", "rsize=16384", "rsize=1048576"),
        ("mountinfo", "rw,relatime", "rw,nosuid,nodev"),
    ];
    for edit in edits {
        assert_eq!(faults(node(&[edit]).path(), None, &[]), [""; 0], "{edit:?}");
    }
}

#[test]
fn a_mount_is_missing_by_its_definition_by_the_good_node_or_by_its_name() {
    let runs = baseline(&[&fixture("check/gpu01")]);
    let unmounted = ("mount", " nfs4", " ext4");
    assert_eq!(faults(node(&[unmounted]).path(), None, &[]), ["/ckpt not-mounted"]);
    assert_eq!(faults(node(&[unmounted]).path(), None, &["/ckpt/run7", "/data"]), ["/ckpt not-mounted"]);
    let undefined = node(&[unmounted, ("fstab", "nas2:", "#")]);
    assert_eq!(faults(undefined.path(), None, &[]), [""; 0]);
    assert_eq!(faults(undefined.path(), Some(&runs), &[]), ["/ckpt not-mounted"]);
    assert_eq!(faults(undefined.path(), None, &["/ckpt/"]), ["/ckpt not-mounted"]);
    for option in ["vers=4.1,noauto", "vers=4.1,x-systemd.automount"] {
        let on_demand = [unmounted, ("fstab", "vers=4.1", option)];
        assert_eq!(faults(node(&on_demand).path(), Some(&runs), &[]), [""; 0]);
        let in_use_on_the_good_node = baseline(&[node(&on_demand[1..]).path()]);
        assert_eq!(faults(undefined.path(), Some(&in_use_on_the_good_node), &[]), [""; 0]);
    }
}

#[test]
fn a_mount_that_only_came_and_went_on_the_good_node_is_not_missed() {
    let (undefined, unmounted) = (("fstab", "nas2:", "#"), ("mount", " nfs4", " ext4"));
    let by_ldap = ("mountinfo", "28 23 0:25 / /proc/fs/nfsd rw,relatime - nfsd", "28 1 0:25 / /ckpt rw - autofs");
    let volume = ("mount", "/ckpt", "/var/lib/docker/volumes/v/_data");
    for edit in [by_ldap, volume] {
        let runs = baseline(&[node(&[undefined, edit]).path()]);
        assert_eq!(faults(node(&[undefined, unmounted]).path(), Some(&runs), &[]), [""; 0], "{edit:?}");
    }
}

#[test]
fn a_node_needs_the_mounts_of_one_good_node_and_may_mount_a_folder_of_its_own() {
    let [first, second] = [("gpu01", "/ckpt"), ("gpu02", "/scratch")]
        .map(|(name, place)| node(&[("hostname", "gpu01", name), ("", "/ckpt", place)]));
    let runs = baseline(&[first.path(), second.path()]);
    assert_eq!([&first, &second].map(|root| faults(root.path(), Some(&runs), &[])), [[""; 0]; 2]);

    let with_folder = |name, export| node(&[("hostname", "gpu01", name), ("", "nas1:/srv", export)]);
    let runs = baseline(&[with_folder("gpu01", "nas1:/nodes/gpu01").path()]);
    assert_eq!(faults(with_folder("gpu07.site", "nas1:/nodes/gpu07").path(), Some(&runs), &[]), [""; 0]);
    let wrong = with_folder("gpu07", "nas1:/nodes/gpu08");
    assert_eq!(faults(wrong.path(), Some(&runs), &[]), ["/data differs-from-baseline"]);
}

#[test]
fn only_the_top_of_a_stack_is_judged() {
    let stack = |below: &str, top: &str| {
        let root = node(&[]);
        let entry = |export| format!("device {export} mounted on /ckpt with fstype nfs4\n");
        fs::remove_file(root.path().join("proc/self/mountinfo")).unwrap();
        fs::write(root.path().join("proc/self/mountstats"), entry(below) + &entry(top)).unwrap();
        faults(root.path(), None, &["/ckpt"])
    };
    assert_eq!(stack("nas2:/old", "nas2:/"), [""; 0]);
    assert_eq!(stack("nas2:/", "nas2:/old"), ["/ckpt export-differs"]);
}

#[test]
fn a_lower_slot_setting_fails_where_the_connections_do_not_show_their_slots() {
    let runs = baseline(&[node(&[]).path()]);
    let fewer = node(&[("tcp_max", "8", "4")]);
    assert_eq!(faults(fewer.path(), Some(&runs), &["/data"]), ["/data differs-from-baseline"]);
}

#[test]
fn an_earlier_run_of_a_mount_that_is_gone_is_removed_unless_it_measured_something() {
    let folder = tempfile::tempdir().unwrap();
    let check = |flags: &[&str]| nfstune().args(["check", "--no-load", "-o"]).arg(folder.path()).args(flags).output();
    check(&["/gone", "/swept"]).unwrap();
    let files = || fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let swept = files().into_iter().find(|file| file.to_string_lossy().ends_with("_swept.json")).unwrap();
    let mut run = store::open(&fixture("v1/sweep.json")).unwrap();
    run.target.mount_point = "/swept".into();
    fs::write(&swept, store::to_json(&run).unwrap()).unwrap();
    fs::copy(fixture("check/good/gpu01_data.json"), folder.path().join("other-node_data.json")).unwrap();
    check(&["/named"]).unwrap();
    assert_eq!(files().len(), 4);
    check(&[]).unwrap();
    assert_eq!(files().len(), 2);
    assert!(files().contains(&swept));
}

#[test]
fn less_than_the_good_node_fails_and_more_or_another_kernel_only_warns() {
    let (good, small) = (node(&[]), node(&[("", "rsize=16384", "rsize=8192"), ("osrelease", "6.", "7.")]));
    let failed = ["/data differs-from-baseline", "/ckpt differs-from-baseline"];
    assert_eq!(faults(small.path(), Some(&baseline(&[good.path()])), &[]), failed);
    assert_eq!(faults(small.path(), Some(&baseline(&[good.path(), small.path()])), &[]), [""; 0]);
    let runs = baseline(&[small.path()]);
    assert_eq!(faults(good.path(), Some(&runs), &[]), [""; 0]);
    assert!(stdout(&check(good.path(), Some(&runs), &[])).contains("kernel 7."));
    assert!(faults(good.path(), Some(&runs), &["--fail-on", "warning"]).contains(&failed[0].into()));
}

#[test]
fn a_site_s_rule_fails_a_node_by_its_severity_and_names_its_change() {
    let rules = tempfile::tempdir().unwrap();
    let (good, flags) = (fixture("check/gpu01"), ["--rules", rules.path().to_str().unwrap()]);
    for (severity, expected) in [("warning", &[][..]), ("error", &["/data site-rsize"])] {
        let rule = format!(
            "rules:\n- {{id: site-rsize, severity: {severity}, when: \"mount_point == '/data' and rsize < 65536\", \
             message: Too small., change: {{setting: rsize, to: 65536}}}}\ndisable: [small-rsize]"
        );
        fs::write(rules.path().join("site.yaml"), rule).unwrap();
        assert_eq!(faults(&good, None, &flags), expected);
    }
    let text = stdout(&check(&good, None, &flags));
    assert!(text.contains("/data: Too small. Raise rsize from 16384 to 65536"), "{text}");
}

#[test]
fn a_baseline_that_is_damaged_in_part_lets_no_node_pass() {
    let (good, empty) = (fixture("check/gpu01"), tempfile::tempdir().unwrap());
    let runs = baseline(&[&good]);
    fs::write(runs.path().join("0-1.json"), r#"{"schema": 2, "ki"#).unwrap();
    assert_eq!(faults(&good, Some(&runs), &[]), [" baseline"]);
    fs::remove_file(runs.path().join("0-0.json")).unwrap();
    for (folder, why) in [(&runs, "0-1.json: the run is damaged"), (&empty, "no *.json")] {
        let output = check(&good, Some(folder), &[]);
        assert!(output.status.code() == Some(2) && stderr(&output).contains(why), "{}", stderr(&output));
    }
}

#[test]
fn a_node_with_no_mount_does_not_pass() {
    let bare = node(&[("", " nfs4", " ext4"), ("", " nfs", " ext4")]);
    assert_eq!(faults(bare.path(), None, &[]), [" mounts"]);
}

#[test]
fn a_missing_mount_of_this_machine_fails_and_its_run_is_saved_outside_the_baseline() {
    let (scratch, runs) = (tempfile::tempdir().unwrap(), baseline(&[&fixture("check/gpu01")]));
    let saving_to = |folder: &Path| {
        let mut command = nfstune();
        command
            .args(["check", "/no/such mount", "--json", "--baseline"])
            .arg(runs.path())
            .arg("-o")
            .arg(folder)
            .output()
            .unwrap()
    };
    for _ in 0..2 {
        let output = saving_to(&scratch.path().join("new/%h"));
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &result["checks"][0]["id"]), (Some(1), &"not-mounted".into()));
        let file = Path::new(result["mounts"][0]["run"].as_str().unwrap());
        assert_eq!(store::open(file).unwrap().target.mount_point, "/no/such mount");
        assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
        for command in ["report", "patch", "verify"] {
            nfstune().arg(command).arg(file).assert().success();
        }
        let report = stdout(&nfstune().arg("report").arg(file).output().unwrap());
        assert!(report.contains("it was not mounted") && !report.contains("Sweep"), "{report}");
    }
    for folder in [runs.path(), &runs.path().join("below"), &runs.path().join("0-0.json")] {
        assert_eq!(saving_to(folder).status.code(), Some(2));
    }
    assert_eq!(fs::read_dir(runs.path()).unwrap().count(), 2);
}

/// A mount point with every character that a format gives a meaning.
const AWKWARD: &str = "/a<b>&\"c\"|'d'=e\u{1b}é";

#[test]
fn a_junit_reader_finds_the_same_checks() {
    let Some(mut reader) = tool("junitparser") else { return };
    let (scratch, drifted) = (tempfile::tempdir().unwrap(), fixture("check/gpu61"));
    let [made, merged] = ["made.xml", "merged.xml"].map(|name| scratch.path().join(name));
    fs::write(&made, check(&drifted, None, &["--format", "junit", "/data", "/ckpt", AWKWARD]).stdout).unwrap();
    assert!(reader.arg("merge").arg(&made).arg(&merged).status().unwrap().success());
    let merged = fs::read_to_string(merged).unwrap();
    assert!(
        merged.contains(r#"tests="3" failures="2" errors="0""#) && merged.contains("&quot;c&quot;|'d'"),
        "{merged}"
    );
    for (root, passes) in [(drifted, false), (fixture("check/gpu01"), true)] {
        fs::write(&made, check(&root, None, &["--format", "junit"]).stdout).unwrap();
        assert_eq!(tool("junitparser").unwrap().arg("verify").arg(&made).status().unwrap().success(), passes);
    }
}

#[test]
fn nagios_gets_one_line_and_its_own_exit_codes() {
    let [good, drifted] = ["check/gpu01", "check/gpu61"].map(fixture);
    let cases = [
        (
            &good,
            &[][..],
            0,
            "NFS OK: No fault was found in 2 NFS mounts, without load. | mounts=2;;;0 failed=0;;0;0;2\n",
        ),
        (&drifted, &[], 2, "NFS CRITICAL: /ckpt is mounted read-only"),
        (&good, &[AWKWARD], 2, "NFS CRITICAL: /a<b>"),
        (&good, &["--baseline", "/no/such"], 3, "NFS UNKNOWN: --baseline"),
        (&good, &["--budget", "soon"], 3, "NFS UNKNOWN: "),
    ];
    for (root, flags, code, start) in cases {
        let output = check(root, None, &[&["--format", "nagios"], flags].concat());
        let line = stdout(&output);
        assert!(output.status.code() == Some(code) && line.starts_with(start), "{line}");
        assert_eq!((line.lines().count(), line.matches('|').count()), (1, usize::from(code != 3)), "{line}");
    }
}

#[test]
fn the_kubernetes_recipe_fits_the_published_schema() {
    let Some(mut validate) = tool("kubernetes-validate") else { return };
    let output = validate.arg("--strict").arg(fixture("../docs/recipes/kubernetes-check.yml")).output().unwrap();
    assert!(output.status.success() && stdout(&output).contains("passed"), "{}", stdout(&output));
}
