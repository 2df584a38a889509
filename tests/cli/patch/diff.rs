//! What the diff changes on a node.

use nfstune::host::config::Config;
use nfstune::patch::{self, Direction, Format};

use super::nodes::*;

const OWN_MODPROBE: &str = "/etc/modprobe.d/zz-nfstune-tcp_max_slot_table_entries.conf";

#[test]
fn the_mount_is_edited_where_it_is_defined() {
    let (unit, map) = ("/etc/systemd/system/data.mount", "/etc/auto.direct");
    let cases = [
        (
            "/etc/fstab",
            "nas:/data\t/data/ nfs defaults 0 0 # café",
            "nas:/data\t/data/ nfs defaults,nconnect=4 0 0 # café",
        ),
        ("/etc/fstab", "nas:/data /data nfs\r\n", "nas:/data /data nfs nconnect=4\r\n"),
        ("/etc/fstab", "nas:/data /data nfs nconnect=2,hard\n", "nas:/data /data nfs nconnect=4,hard\n"),
        ("/etc/fstab", "nas:/data/ /elsewhere nfs ro\n", "nas:/data/ /elsewhere nfs ro,nconnect=4\n"),
        ("/etc/fstab", "fs-1:/ /data efs tls,iam\n", "fs-1:/ /data efs tls,iam,nconnect=4\n"),
        (
            unit,
            "[Mount]\nWhat=nas:/data\nOptions = a,\\\n b\n",
            "[Mount]\nWhat=nas:/data\nOptions = a,\\\n b,nconnect=4\n",
        ),
        (unit, "[Mount]\r\nWhat=nas:/data", "[Mount]\r\nWhat=nas:/data\r\nOptions=nconnect=4"),
        (map, "/data\t-rw -hard\tnas:/data\n", "/data\t-rw -hard,nconnect=4\tnas:/data\n"),
        (map, "/data nas:/data\n", "/data -nconnect=4 nas:/data\n"),
    ];
    for (path, before, after) in cases {
        let node = node(&[(path, before), ("/etc/auto.master", "/- /etc/auto.direct\n")]);
        assert_eq!(text(&patched(&request(vec![nconnect()]), &node), path), after);
    }
}

#[test]
fn old_values_are_recorded_only_where_the_run_cannot_tell_them() {
    let node = node(&[("/etc/fstab", "nas:/data /data nfs nconnect=2\n")]);
    let elsewhere = request(vec![nconnect()]);
    assert!(text(&patched(&elsewhere, &node), "/etc/nfstune/replaced-19700101T000000Z.json").contains("nconnect=2"));
    assert_eq!(patched(&measured_on(&node, elsewhere), &node).len(), 1);
}

#[test]
fn a_revert_keeps_a_value_that_was_there_before_the_patch() {
    let node = node(&[("/etc/fstab", "nas:/data /data nfs nconnect=4\n")]);
    assert_eq!(patched(&request(one_of_each()), &node)["/etc/fstab"], node["/etc/fstab"]);
}

#[test]
fn a_revert_leaves_later_edits_alone() {
    let request = request(vec![nconnect()]);
    let mut node = patched(&request, &node(&[("/etc/fstab", "nas:/data /data nfs nconnect=2\n")]));
    node.insert("/etc/fstab".into(), b"# new\nnas:/data /data nfs ro,nconnect=4,noatime\n".into());
    let reverted = applied(&node, &diff(&request, &node, Direction::Revert));
    assert_eq!(text(&reverted, "/etc/fstab"), "# new\nnas:/data /data nfs ro,nconnect=2,noatime\n");
}

#[test]
fn patches_from_two_runs_revert_in_turn() {
    let once = patched(&request(one_of_each()), &node(&[("/etc/fstab", "nas:/data /data nfs rw\n")]));
    let mut later = request(vec![change("nconnect", "4", "8"), change(SLOTS, "256", "512")]);
    later.started_at = "2030-01-01T00:00:00Z".parse().unwrap();
    assert!(text(&patched(&measured_on(&once, later), &once), OWN_MODPROBE).contains("entries=512"));
}

#[test]
fn every_mount_that_could_be_first_to_the_server_gets_nconnect() {
    let fstab = |extra: &str, size: &str| {
        format!(
            "NAS:/home /home nfs rw{extra}\n10.0.0.1:/b /b nfs vers=3{extra}\nnas:/c /c nfs vers=4.1\nnas2:/d /d nfs rw\n\
             nas:/data /data nfs rw{extra}{size}\n"
        )
    };
    let (request, node) =
        (request(vec![nconnect(), change("rsize", "8192", "65536")]), node(&[("/etc/fstab", &fstab("", ""))]));
    assert_eq!(text(&patched(&request, &node), "/etc/fstab"), fstab(",nconnect=4", ",rsize=65536"));
    assert!(notes(&request, &node).contains("also set for /home (/etc/fstab:1), /b (/etc/fstab:2)."));
}

#[test]
fn without_a_definition_the_options_are_given_and_nothing_is_invented() {
    let patch =
        diff(&request(vec![nconnect()]), &node(&[("/etc/fstab", "nas:/home /home nfs rw\n")]), Direction::Apply);
    assert!(patch.text.is_empty());
    let notes = patch.notes.join("\n");
    assert!(
        ["cannot find the definition of /data", "rw,vers=3,nconnect=4", "/home"]
            .iter()
            .all(|part| notes.contains(part)),
        "{notes}"
    );
}

#[test]
fn a_sysctl_that_runs_before_its_module_gets_a_module_option() {
    let node = node(&[("/etc/sysctl.d/nfs.conf", "sunrpc.tcp_max_slot_table_entries=128\n")]);
    let patched = patched(&request(vec![change(SLOTS, "65536", "128")]), &node);
    assert!(text(&patched, OWN_MODPROBE).ends_with("\noptions sunrpc tcp_max_slot_table_entries=128\n"));
    assert_eq!(patched["/etc/sysctl.d/nfs.conf"], node["/etc/sysctl.d/nfs.conf"]);
}

#[test]
fn settings_that_would_defeat_the_change_are_edited_or_outranked() {
    let request = request(vec![change(SLOTS, "128", "256")]);
    for folder in ["/etc", "/usr/lib"] {
        let (sysctl, modprobe) = (format!("{folder}/sysctl.d/90-nfs.conf"), format!("{folder}/modprobe.d/sunrpc.conf"));
        let node = node(&[
            (&sysctl, "sunrpc.tcp_max_slot_table_entries\t= 128\n"),
            (&modprobe, "options sunrpc tcp_max_slot_table_entries=64 tcp_slot_table_entries=16"),
        ]);
        let patched = patched(&request, &node);
        let modules = Config::load(&patched).modules;
        assert_eq!([modules.sysctl(SLOTS), modules.option(SLOTS)].map(|set| set.unwrap().number()), [Some(256); 2]);
        assert_eq!(patched[&sysctl] == node[&sysctl], folder != "/etc");
        assert!(notes(&request, &node).contains(&format!("{sysctl}:1 sets {SLOTS} to 128, which would defeat")));
    }
}

#[test]
fn what_no_file_can_mend_is_named() {
    let request = request(vec![change(SLOTS, "65536", "16")]);
    let command_line = node(&[("/proc/cmdline", "ro sunrpc.tcp_max_slot_table_entries=128\n")]);
    assert!(notes(&request, &command_line).contains("kernel command line"));
    let floor = node(&[("/etc/modprobe.d/a.conf", "options sunrpc tcp_slot_table_entries=128\n")]);
    assert!(notes(&request, &floor).contains("overrides a lower maximum"));
}

#[test]
fn a_setting_that_modprobe_cannot_reach_goes_to_sysctl() {
    let built_in = node(&[
        ("/proc/sys/kernel/osrelease", "6.1\n"),
        ("/lib/modules/6.1/modules.builtin", "kernel/net/sunrpc/sunrpc.ko\n"),
    ]);
    for (setting, node) in [(SLOTS, built_in), ("sunrpc.rdma_slot_table_entries", node(&[]))] {
        let config = Config::load(&patched(&request(vec![change(setting, "128", "256")]), &node));
        assert!(config.modules.at_boot(setting).unwrap().origin.file.starts_with("/etc/sysctl.d/"));
    }
}

#[test]
fn read_ahead_goes_to_nfs_conf_where_nfsrahead_runs() {
    let request = request(vec![change("read_ahead_kb", "128", "15360")]);
    let set = patched(&request, &node(&[NFSRAHEAD, ("/etc/nfs.conf", "[nfsrahead]\nnfs = 256 # old\n")]));
    assert_eq!(text(&set, "/etc/nfs.conf"), "[nfsrahead]\nnfs = 15360 # old\n");
    let unset = patched(&request, &node(&[NFSRAHEAD, ("/etc/nfs.conf", "[nfsrahead]\ndefault=256\n")]));
    assert!(text(&unset, "/etc/nfs.conf.d/zz-nfstune-read-ahead-nfs.conf").ends_with("[nfsrahead]\nnfs=15360\n"));
}

#[test]
fn a_read_ahead_rule_that_hits_every_device_is_named() {
    let node = node(&[("/etc/udev/rules.d/99-nfs.rules", "SUBSYSTEM==\"bdi\",\nATTR{read_ahead_kb}=\"16384\"\n")]);
    assert!(notes(&request(one_of_each()), &node).contains("99-nfs.rules:2 sets the read-ahead of other file systems"));
}

#[test]
fn every_format_says_why_from_which_run_and_when() {
    for format in [Format::Diff, Format::Ansible, Format::Puppet, Format::Kubernetes] {
        let comment =
            unwrapped(&patch::render(&request(one_of_each()), &node(&[]), format, Direction::Apply).unwrap().text);
        for part in [
            "run.json, on node1",
            "1 to 4 (measured)",
            "128 to 256 (predicted)",
            "Why: the slots",
            "Takes effect: after",
        ] {
            assert!(comment.contains(part), "{part}: {comment}");
        }
    }
}

#[test]
fn the_storage_class_must_be_recreated_and_the_node_set_apart() {
    let node = node(&[("/etc/fstab", "nas:/data /data nfs defaults,hard,_netdev,x-systemd.automount\n")]);
    let yaml =
        unwrapped(&patch::render(&request(one_of_each()), &node, Format::Kubernetes, Direction::Apply).unwrap().text);
    assert!(
        yaml.contains("StorageClass must be recreated")
            && yaml.contains("options sunrpc tcp_max_slot_table_entries=256")
    );
    assert_eq!(yaml.matches(r#"mountOptions: - "hard" - "nconnect=4""#).count(), 2);
}

#[test]
fn a_definition_with_another_version_than_the_measured_one_is_pointed_out() {
    let said = |fstab| notes(&request(vec![nconnect()]), &node(&[("/etc/fstab", fstab)]));
    assert!(said("nas:/data /data nfs vers=4.1\n").contains("/etc/fstab:1 asks for another version"));
    assert_eq!(said("nas:/data /data nfs vers=3,proto=tcp6\n"), "");
}
