//! `inspect`, on captures, copied roots and bad input.

use std::fs;
use std::path::Path;

use nfstune::run::HostSnapshot;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{fixture, json_of, nfstune, shared, stderr, stdout, write};

fn lab_snapshot() -> HostSnapshot {
    serde_json::from_slice(&fs::read(fixture("hosts/linux-6.1.json")).unwrap()).unwrap()
}

fn lab_capture() -> String {
    lab_snapshot().files["/proc/self/mountstats"].clone()
}

/// The lab's node as a folder, with each file where `place` puts it.
fn copied_root(place: impl Fn(&str) -> Option<String>) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, text) in &lab_snapshot().files {
        place(path).iter().for_each(|path| write(root.path(), path, text));
    }
    root
}

fn inspect_from(path: &Path) -> Value {
    json_of(nfstune().args(["inspect", "--json", "--from"]).arg(path))
}

fn inspect_text(capture: impl Into<Vec<u8>>) -> Value {
    json_of(nfstune().args(["inspect", "--json", "--from", "-"]).write_stdin(capture))
}

fn entry(mount_point: &str, xprts: &str, read: &str) -> String {
    format!(
        "device nas:/vol mounted on {mount_point} with fstype nfs statvers=1.1\n\topts:\trw,vers=3,rsize=1048576,hard\n\
         {xprts}\tper-op statistics\n\t        READ: {read}\n"
    )
}

const XPRT: &str = "\txprt:\ttcp 700 1 2 0 0 1000 1000 0 1000 0 2 0 0\n";
const READ: &str = "1000 1000 0 120000 4200000 10 2000 2100 0";

#[test]
#[ignore = "reads outside data from ../shared"]
fn public_captures_give_their_expected_values() {
    let folder = shared("mountstats");
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (name, mounts) in expected.as_object().unwrap() {
        assert_eq!(&inspect_from(&folder.join(name))["mounts"], mounts, "{name}");
    }
}

#[test]
fn sixteen_connections_are_counted_and_summed() {
    let result = inspect_text(entry("/data", &XPRT.repeat(16), READ));
    assert_eq!((&result["schema"], &result["kind"]), (&json!(1), &json!("inspect")));
    assert_eq!(result["mounts"][0]["connections"], 16);
    assert_eq!(result["details"][0]["traffic"]["sends"], 16_000);
}

#[test]
fn a_wrapped_counter_is_reported_as_it_is_and_gives_no_mean() {
    let result = inspect_text(entry("/data", XPRT, "1000 1000 0 120000 4200000 18446743919241604546 2000 2100"));
    assert_eq!(result["mounts"][0]["read"]["queue_ms"], 18_446_743_919_241_604_546_u64);
    let read = &result["details"][0]["operations"][0];
    assert_eq!((&read["mean_queue_ms"], &read["mean_rtt_ms"]), (&Value::Null, &json!(2.0)));
}

#[test]
fn a_capture_saved_on_windows_reads_like_the_clean_one() {
    let saved = format!("\u{feff}{}", lab_capture().replace('\n', "\r\n"));
    let bytes: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(inspect_text(bytes), inspect_text(lab_capture()));
}

#[test]
fn a_node_without_nfs_mounts_is_no_error() {
    assert_eq!(inspect_text("device proc mounted on /proc with fstype proc\n")["mounts"], json!([]));
}

#[test]
fn what_is_no_capture_is_refused_by_name() {
    let folder = TempDir::new().unwrap();
    let in_json = json!({ "text": lab_capture() }).to_string();
    let cases =
        [("empty", ""), ("noise", "device \u{1}\n\0?"), ("brackets", &"[".repeat(1_000_000)), ("json", &in_json)];
    cases.iter().for_each(|(name, text)| write(folder.path(), name, text));
    for name in ["empty", "noise", "brackets", "json", "missing", ""] {
        let path = folder.path().join(name);
        let output = nfstune().args(["inspect", "--from"]).arg(&path).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{name}");
        assert!(stderr(&output).contains(path.to_str().unwrap()), "{}", stderr(&output));
    }
}

#[test]
fn a_limit_in_force_stands_beside_the_configured_one() {
    let root = copied_root(|path| Some(path.into()));
    write(root.path(), "etc/fstab", "# data\n10.0.0.1:/srv /mnt/second nfs vers=3,nconnect=4 0 0\n");
    write(root.path(), "etc/sysctl.d/nfs.conf", "sunrpc.tcp_max_slot_table_entries = 256\n");
    let result = inspect_from(root.path());
    let limits = &result["details"][1]["limits"];
    assert_eq!(limits[0]["in_force"], 2);
    assert_eq!(limits[0]["configured"], json!({ "value": "4", "file": "/etc/fstab", "line": 2 }));
    assert_eq!((&limits[1]["in_force"], &limits[1]["host_setting"]), (&json!(128), &json!(64)));
    assert_eq!(result["settings"][0]["applied_at_boot"], false);
    let gated = nfstune().args(["inspect", "/mnt/second", "--fail-on", "warning", "--from"]).arg(root.path()).output();
    let gated = gated.unwrap();
    assert_eq!(gated.status.code(), Some(1));
    assert!(stdout(&gated).contains("connections with /mnt/first, /mnt/bound here"), "{}", stdout(&gated));
}

#[test]
fn a_sosreport_is_found_inside_its_folder_and_without_proc_self() {
    let keep =
        |path: &str| path.starts_with("/proc/self/").then(|| format!("sosreport-n7{}", path.replace("self", "812")));
    let root = copied_root(keep);
    write(root.path(), "sosreport-n7/sos_commands/kernel/uname_-a", "Linux n7 5.14.0-427.el9.x86_64 #1 SMP\n");
    write(root.path(), "sosreport-n7/sos_commands/kernel/sysctl_-a", "sunrpc.tcp_max_slot_table_entries = 128\n");
    let result = inspect_from(root.path());
    assert_eq!(result["mounts"], inspect_text(lab_capture())["mounts"]);
    assert_eq!((&result["host"], &result["settings"][0]["value"]), (&json!("n7"), &json!(128)));
}

#[test]
fn a_copy_without_mountstats_still_lists_its_mounts() {
    let with_mountinfo = copied_root(|path| Some(path.into()).filter(|_| !path.ends_with("mountstats")));
    assert_eq!(inspect_from(with_mountinfo.path())["mounts"].as_array().unwrap().len(), 7);
    let root = TempDir::new().unwrap();
    write(root.path(), "proc/mounts", "proc /proc proc rw 0 0\nnas:/a /a nfs4 rw,vers=4.1,proto=tcp 0 0\n");
    let mount = json!({
        "mount_point": "/a", "export": "nas:/a", "version": "4.1", "transport": "tcp", "connections": null, "read": null
    });
    assert_eq!(inspect_from(root.path())["mounts"], json!([mount]));
}

#[test]
fn a_mount_is_chosen_by_any_path_under_it() {
    let choose = |name| nfstune().args(["inspect", name, "--json", "--from", "-"]).write_stdin(lab_capture()).output();
    let chosen: Value = serde_json::from_slice(&choose("/mnt/first/../v41/a/").unwrap().stdout).unwrap();
    assert_eq!(chosen["mounts"], json!([inspect_text(lab_capture())["mounts"][4]]));
    let misspelt = choose("/mnt/secnod").unwrap();
    assert_eq!(misspelt.status.code(), Some(2));
    assert!(stderr(&misspelt).contains("did you mean /mnt/second?"), "{}", stderr(&misspelt));
}

#[test]
fn a_process_that_does_not_exist_is_named() {
    let output = nfstune().args(["inspect", "--pid", "4294967295"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(stderr(&output).contains("/proc/4294967295/mountstats: no such process"), "{}", stderr(&output));
}

#[test]
fn hundreds_of_mounts_fit_a_page_and_their_names_move_no_cursor() {
    let capture: String = (0..300).map(|n| entry(&format!("/m{n}\u{1b}[2J\\012"), XPRT, READ)).collect();
    let page = stdout(&nfstune().args(["inspect", "--from", "-"]).write_stdin(capture).output().unwrap());
    assert!(page.starts_with("300 NFS mounts") && page.lines().count() < 100, "{page}");
    assert!(!page.contains('\u{1b}') && page.contains(r"/m0\u{1b}[2J\n"), "{page}");
}

#[test]
fn an_fstab_that_the_system_cannot_read_is_named() {
    let root = copied_root(|path| Some(path.into()));
    let unread = |fstab: &str| {
        write(root.path(), "etc/fstab", fstab);
        let result = inspect_from(root.path());
        result["findings"].as_array().unwrap().iter().find(|found| found["id"] == "file-not-read").cloned()
    };
    let found = unread("# data\r10.0.0.1:/srv /mnt/second nfs nconnect=4 0 0\r").unwrap();
    assert_eq!(found["severity"], "warning");
    assert!(found["message"].as_str().unwrap().contains("/etc/fstab configures is left out: its lines end in CR"));
    assert_eq!(unread("# data\r\n10.0.0.1:/srv /mnt/second nfs nconnect=4 0 0\r\n"), None);
}

#[test]
fn a_narrow_terminal_gets_no_wider_line_and_no_broken_figure() {
    let root = copied_root(|path| Some(path.into()));
    write(root.path(), "etc/modprobe.d/nfs.conf", "options nfs max_session_slots=180\n");
    let page = |mount: &[&str]| {
        stdout(
            &nfstune().env("COLUMNS", "40").arg("inspect").args(mount).arg("--from").arg(root.path()).output().unwrap(),
        )
    };
    for page in [page(&[]), page(&["/mnt/first"])] {
        assert!(page.contains("[session-slots-lost-at-reboot]") && page.contains("128"), "{page}");
        assert!(page.lines().all(|line| line.chars().count() <= 40), "{page}");
    }
    let one = nfstune()
        .env("COLUMNS", "40")
        .args(["inspect", "--from", "-"])
        .write_stdin(entry("/data", XPRT, READ))
        .output();
    assert!(stdout(&one.unwrap()).lines().any(|line| line.starts_with("READ") && line.ends_with("2.00 ms")));
}
