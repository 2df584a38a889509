//! The configuration of a few untidy hosts.

use std::fs;
use std::os::unix::fs::symlink;

use proptest::prelude::*;

use super::*;

const SLOTS: &str = "sunrpc.tcp_max_slot_table_entries";

/// Reads the files as a saved run holds them, which also checks that a capture keeps all that counts.
fn config(files: &[(&str, &str)]) -> Config {
    let files: MemoryFiles = files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().to_vec())).collect();
    Config::parse(&HostSnapshot { files: excerpts(&files).into_iter().collect(), ..HostSnapshot::default() })
}

fn shown(configured: Option<&Configured>) -> String {
    configured.map_or("unset".into(), |set| format!("{} {}", set.value, set.origin))
}

fn nconnect(config: &Config, mount_point: &str) -> String {
    shown(config.mount_option(mount_point, "nas:/x", "nconnect").as_ref())
}

#[test]
fn a_capture_keeps_line_numbers_and_no_password() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("etc")).unwrap();
    let fstab = "# hunter2\n//w/s /w cifs password=hunter2 0 0\r\nnas:/x\t/my\\040data/ nfs nconnect=4 0 0 # hunter2";
    fs::write(root.path().join("etc/fstab"), fstab).unwrap();
    let mut snapshot = HostSnapshot::default();
    capture(root.path(), &mut snapshot);
    assert!(!format!("{snapshot:?}").contains("hunter2"));
    assert_eq!(nconnect(&Config::parse(&snapshot), "/my data"), "4 /etc/fstab:3");
}

#[test]
fn links_are_followed_only_inside_the_root() {
    let outer = tempfile::tempdir().unwrap();
    let root = outer.path().join("root");
    fs::create_dir_all(root.join("etc")).unwrap();
    fs::write(outer.path().join("table"), "outside").unwrap();
    fs::write(root.join("table"), "inside").unwrap();
    symlink("../../table", root.join("etc/fstab")).unwrap();
    symlink(outer.path().join("table"), root.join("etc/nfs.conf")).unwrap();
    symlink("loop", root.join("loop")).unwrap();
    let disk = Disk::new(&root);
    assert_eq!(disk.read("/etc/fstab").as_deref(), Some(&b"inside"[..]));
    assert_eq!(disk.real_path("/etc/fstab"), "/table");
    assert_eq!((disk.read("/etc/nfs.conf"), disk.read("/loop")), (None, None));
}

#[test]
fn units_and_drop_ins_take_precedence_over_fstab() {
    let config = config(&[
        ("/etc/fstab", "nas:/a /a nfs nconnect=1\nnas:/b /b-c nfs nconnect=1\nnas:/d /d nfs nconnect=1\n"),
        ("/etc/systemd/system/a.mount", "[Unit]\n[Mount]\nWhat=nas:/a\nType=nfs\nOptions=hard,\\\n  nconnect=2\n"),
        ("/etc/systemd/system/b\\x2dc.mount.d/site.conf", "[Mount]\nOptions=nconnect=3\n"),
        ("/usr/lib/systemd/system/d.mount", "[Mount]\nWhat=nas:/d\nWhere=/d\nOptions=nconnect=4\n"),
    ]);
    assert_eq!(nconnect(&config, "/a"), "2 /etc/systemd/system/a.mount:5");
    assert_eq!(nconnect(&config, "/b-c"), "3 /etc/systemd/system/b\\x2dc.mount.d/site.conf:2");
    assert_eq!(nconnect(&config, "/d"), "1 /etc/fstab:3");
}

#[test]
fn autofs_entries_inherit_from_their_master() {
    let config = config(&[
        ("/etc/auto.master", "/n auto.n --timeout 60 -nconnect=2\n+dir:/etc/auto.master.d\n/net -hosts -nconnect=6\n"),
        ("/etc/auto.master.d/x.autofs", "/- file:/etc/auto.direct\n"),
        ("/etc/auto.n", "win -fstype=cifs ://w/s\na nas:/a\nm -ro \\\n /x -nconnect=3 nas:/x\n* -nconnect=4 nas:/&\n"),
        ("/etc/auto.direct", "\"/my data\" -fstype=nfs4,nconnect=5 nas:/d\n"),
    ]);
    assert_eq!(nconnect(&config, "/n/a"), "2 /etc/auto.master:1");
    assert_eq!(nconnect(&config, "/n/m/x"), "3 /etc/auto.n:3");
    assert_eq!(nconnect(&config, "/n/other"), "4 /etc/auto.n:5");
    assert_eq!(nconnect(&config, "/n/other/deeper"), "unset");
    assert_eq!(nconnect(&config, "/my data"), "5 /etc/auto.direct:1");
    assert_eq!(nconnect(&config, "/net/nas/x"), "6 /etc/auto.master:3");
}

#[test]
fn nfsmount_conf_fills_what_the_definition_leaves_out() {
    let text = "[ NFSMount_Global_Options ]\nNconnect=2\n[ Server \"NAS\" ]\nnconnect = 3 # three\n\
                [ MountPoint \"/a\" ]\nnconnect=4\n";
    let config = config(&[("/etc/nfsmount.conf", text)]);
    assert_eq!(nconnect(&config, "/a"), "4 /etc/nfsmount.conf:6");
    assert_eq!(nconnect(&config, "/b"), "3 /etc/nfsmount.conf:4");
}

#[test]
fn a_sysctl_counts_only_where_its_module_is_loaded_in_time() {
    let mut files = vec![
        ("/etc/modprobe.d/a.conf", "options sunrpc tcp-max-slot-table-entries=16\n"),
        ("/etc/modprobe.d/z.conf", ""),
        ("/lib/modprobe.d/z.conf", "options sunrpc tcp_max_slot_table_entries=32\n"),
        ("/etc/sysctl.d/nfs.conf", "vm.swappiness=1\n-sunrpc/tcp_max_slot_table_entries = 128\n"),
    ];
    assert_eq!(shown(config(&files).modules.at_boot(SLOTS)), "16 /etc/modprobe.d/a.conf:1");
    files.push(("/proc/cmdline", "ro sunrpc.tcp_max_slot_table_entries=64 quiet\n"));
    assert_eq!(shown(config(&files).modules.at_boot(SLOTS)), "64 /proc/cmdline:1");
    files.push(("/lib/udev/rules.d/60-nfs.rules", "KERNEL==\"sunrpc\", \\\n RUN+=\"/sbin/sysctl --system\"\n"));
    assert_eq!(shown(config(&files).modules.at_boot(SLOTS)), "128 /etc/sysctl.d/nfs.conf:2");
}

#[test]
fn nfs_conf_sets_read_ahead_only_through_its_udev_rule() {
    let mut files = vec![("/etc/nfs.conf", "[general]\nx=1\n[nfsrahead]\nnfs4=4096\ndefault=256\n")];
    assert_eq!(shown(config(&files).read_ahead.at_mount("nfs")), "unset");
    let rule = "SUBSYSTEM==\"bdi\", PROGRAM=\"/usr/libexec/nfsrahead %k\", ATTR{read_ahead_kb}=\"%c\"\n";
    files.push(("/usr/lib/udev/rules.d/99-nfs.rules", rule));
    assert_eq!(shown(config(&files).read_ahead.at_mount("nfs")), "256 /etc/nfs.conf:5");
    files.push(("/etc/udev/rules.d/99-z.rules", "ATTR{read_ahead_kb}=\"512\"\n"));
    assert_eq!(shown(config(&files).read_ahead.at_mount("nfs4")), "512 /etc/udev/rules.d/99-z.rules:1");
    assert!(!config(&files).read_ahead.rules[1].matches_nfs_alone);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_capture_of_any_text_defines_the_same_mounts(
        text in r##"(nas:/x|/a|/-|nfs|auto.a|\[Mount\]|What=|Options=|options sunrpc|ATTR\{read_ahead_kb\}=|[-+=,"# \\\n\ré]){0,40}"##,
    ) {
        let paths = ["fstab", "auto.master", "auto.a", "systemd/system/a.mount", "modprobe.d/a.conf", "udev/rules.d/a.rules"];
        let files: MemoryFiles = paths.iter().map(|path| (format!("/etc/{path}"), text.clone().into())).collect();
        let saved: std::collections::BTreeMap<_, _> = excerpts(&files).into_iter().collect();
        let places = |files: &dyn Files| -> Vec<_> {
            Config::load(files).definitions.all().iter().map(|mount| mount.origin.clone()).collect()
        };
        prop_assert_eq!(places(&saved), places(&files));
    }
}
