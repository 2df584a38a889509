//! `inspect --from`, on what people paste, and on counters that show trouble.
//!
//! The files named after a tool were printed by it (nfs-utils 2.6.2, util-linux 2.38) from the lab's node.

use std::fs;

use nfstune::run::HostSnapshot;
use serde_json::{Value, json};

use crate::support::{fixture, json_of, nfstune, stderr, stdout};

fn text_of(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn pasted(name: &str) -> String {
    text_of(&format!("pasted/{name}.txt"))
}

fn lab_file(path: &str) -> String {
    serde_json::from_str::<HostSnapshot>(&text_of("hosts/linux-6.12.json")).unwrap().files[path].clone()
}

fn inspect(text: &str, words: &[&str]) -> Value {
    json_of(nfstune().args(["inspect", "--json", "--from", "-"]).args(words).write_stdin(text))
}

fn page(text: &str) -> String {
    let page = stdout(&nfstune().args(["inspect", "--from", "-"]).write_stdin(text).output().unwrap());
    page.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn each(list: &Value, pointer: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn warnings(result: &Value) -> Vec<&str> {
    let warned = result["findings"].as_array().unwrap().iter().filter(|found| found["severity"] == "warning");
    warned.map(|found| found["id"].as_str().unwrap()).collect()
}

#[test]
fn one_place_with_other_options_is_listed_again() {
    let line = |more: &str| {
        format!("nas:/a on /data type nfs4 (rw,vers=4.1,rsize=65536,{more}local_lock=none,addr=10.0.0.1)\n")
    };
    let text = format!("== gpu01 ==\n{}== gpu02 ==\n{}", line("nconnect=4,"), line(""));
    assert_eq!(inspect(&text, &[])["mounts"].as_array().unwrap().len(), 2);
}

#[test]
fn every_tool_gives_the_mounts_and_options_that_the_kernel_does() {
    let kernels = inspect(&lab_file("/proc/self/mountstats"), &[]);
    let all = ["mount", "findmnt", "nfsstat-m", "mountstats"].map(pasted);
    for text in all.iter().cloned().chain([lab_file("/proc/self/mountinfo"), all.concat()]) {
        let result = inspect(&text, &[]);
        for field in ["/mount_point", "/export", "/version", "/transport"] {
            assert_eq!(each(&result["mounts"], field), each(&kernels["mounts"], field), "{text}");
        }
        for limit in ["/limits/0/in_force", "/limits/2/in_force"] {
            assert_eq!(each(&result["details"], limit), each(&kernels["details"], limit), "{text}");
        }
        assert_eq!(warnings(&result), warnings(&kernels), "{text}");
    }
}

#[test]
fn the_mountstats_tool_and_nfsiostat_give_the_kernels_times() {
    let reads = |text: &str| {
        let operations = inspect(text, &["/mnt/first"])["details"][0]["operations"].clone();
        let read = operations.as_array().unwrap().iter().find(|row| row["operation"] == "READ").unwrap();
        ["mean_queue_ms", "mean_rtt_ms"].map(|time| (read[time].as_f64().unwrap() * 100.0).round() / 100.0)
    };
    let kernels = reads(&lab_file("/proc/self/mountstats"));
    let folded = pasted("mountstats").replace("(milli", "(mil\nli").replace("RTT: 16.", "RTT: 1\n6.");
    for text in [pasted("mountstats"), pasted("nfsiostat"), folded] {
        assert!(reads(&text).iter().zip(kernels).all(|(found, true_ms)| (found - true_ms).abs() < 0.011));
    }
}

#[test]
fn a_queue_in_a_tools_output_is_found_and_nfsiostat_gives_no_counts() {
    assert_eq!(
        warnings(&inspect(&pasted("mountstats-queued"), &[])),
        ["small-rsize", "soft", "long-queue", "slot-backlog"]
    );
    let result = inspect(&pasted("nfsiostat-queued"), &[]);
    let later = &result["details"][0]["latest"]["operations"][0];
    assert_eq!((&later["calls"], &later["calls_per_second"]), (&Value::Null, &json!(1080.0)));
    assert!(page(&pasted("nfsiostat-queued")).contains("40.0 ms queued, 9.48 ms on the wire"));
}

#[test]
fn rpcctl_gives_the_slots_of_each_mount() {
    let result = inspect(&(lab_file("/proc/self/mountstats") + &pasted("rpcctl")), &[]);
    assert_eq!(each(&result["details"], "/limits/1/in_force")[..3], [json!(128), json!(128), json!(128)]);
    let sos = json_of(nfstune().args(["inspect", "--json", "--from"]).arg(fixture("advice/sosreport-rpcctl")));
    assert_eq!(sos["details"][0]["limits"][1]["in_force"], 16);
    assert!(warnings(&sos).contains(&"slot-cap") && sos["findings"].to_string().contains("240 requests were waiting"));
}

#[test]
fn each_node_is_under_its_name_also_when_lines_interleave() {
    let text = pasted("several-nodes");
    let (one, two): (Vec<_>, Vec<_>) = text.split_inclusive('\n').partition(|line| line.starts_with("gpu01"));
    let mixed: String = (0..one.len()).flat_map(|line| [two.get(line), one.get(line)]).flatten().copied().collect();
    let result = inspect(&mixed, &[]);
    assert_eq!(result, inspect(&text, &[]));
    assert_eq!(
        (each(&result["mounts"], "/host"), each(&result["mounts"], "/connections")),
        (vec![json!("gpu01"), json!("gpu02")], vec![json!(4), json!(1)])
    );
    assert_eq!(each(&result["findings"], "/host"), [json!("gpu02")]);
    assert!(page(&text).starts_with("2 NFS mounts on 2 nodes warning /data on gpu02: "), "{}", page(&text));
}

#[test]
fn an_older_copy_of_a_mount_is_a_second_sample_and_any_other_stays_listed() {
    let text = pasted("two-copies");
    let details = inspect(&text, &[])["details"].clone();
    let read = &details[0]["latest"]["operations"][0];
    assert_eq!(each(&details, "/latest/seconds"), [json!(60.0)]);
    assert_eq!(json!([read["calls"], read["mean_queue_ms"], read["mean_rtt_ms"]]), json!([6000, 80.0, 10.0]));
    assert!(page(&text).ends_with("Next nfstune watch /data --from -"));
    for other in [text.replace("86460", "86400"), text.replace("READ: 1006000", "READ: 6000")] {
        assert_eq!(each(&inspect(&other, &[])["details"], "/latest"), [Value::Null, Value::Null]);
    }
}

#[test]
fn a_path_is_on_the_top_mount() {
    let text = pasted("stacked");
    assert_eq!(each(&inspect(&text, &["/data/x"])["mounts"], "/version"), [json!("4.1")]);
    assert!(page(&text).contains("hidden by a later mount on /data"));
    let over_the_parent = text.replacen("on /data", "on /data/x", 1).replacen("86400", "90000", 1);
    assert_eq!(each(&inspect(&over_the_parent, &["/data/x/y"])["mounts"], "/mount_point"), [json!("/data")]);
}

#[test]
fn fstab_is_no_list_of_live_mounts() {
    let fstab = "/dev/sda1 / ext4 rw,relatime 0 1\nnas:/a /a nfs rw,hard,vers=3 0 0\n";
    let output = nfstune().args(["inspect", "--from", "-"]).write_stdin(fstab).output().unwrap();
    assert!(output.status.code() == Some(2) && stderr(&output).contains("no live mount"));
    assert_eq!(inspect("proc on /proc type proc (rw,nosuid)\n", &[])["mounts"], json!([]));
}

#[test]
fn slow_replies_and_failed_reads_are_not_passed_over() {
    let text = text_of("field/short-timeo.mountstats").replace("timeo=7", "timeo=600").replace("460010 0", "460010 25");
    assert_eq!(each(&inspect(&text, &[])["findings"], "/id"), [json!("slow-replies"), json!("failed-io")]);
}

#[test]
fn counters_that_show_trouble_give_a_warning_with_their_figures() {
    let cases = [
        ("slow-stable-writes", "slow-stable-storage", "calls that change nothing"),
        ("stateid-storm", "state-recovery-loop", "98% of all calls"),
        ("sync-with-noac", "noac-writes", "turns on sync"),
        ("read-ahead-overfetch", "read-ahead-overfetch", "smaller read_ahead_kb"),
        ("short-timeo", "short-timeo", "only 700 ms for a reply. Since mounting, a READ took 900 ms"),
        ("queued-session", "queued-for-session", "75% of their time in the client"),
        ("queued-writes", "long-queue", "2.42 s queued"),
    ];
    for (name, id, said) in cases {
        let text = text_of(&format!("field/{name}.mountstats"));
        assert!(warnings(&inspect(&text, &[])).contains(&id) && page(&text).contains(said), "{}", page(&text));
    }
}
