//! `watch --from`, on what the real tools printed in the lab. `benches/watch/imports` makes those files.

use std::fs;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{finding, fixture, json_of, nfstune, stderr, stdout, write};

const TWO_COPIES: &str = "before after";

/// The files of one job, one after the other.
fn text(job: &str, files: &str) -> String {
    files.split(' ').map(|file| fs::read_to_string(fixture(&format!("samples/{job}/{file}"))).unwrap()).collect()
}

fn of_files(job: &str, words: &str) -> Value {
    json_of(
        nfstune().current_dir(fixture("samples").join(job)).args(["watch", "--json", "--from"]).args(words.split(' ')),
    )
}

fn of_text(text: impl Into<Vec<u8>>, flags: &[&str]) -> Value {
    json_of(nfstune().args(["watch", "--json"]).args(flags).args(["--from", "-"]).write_stdin(text))
}

#[track_caller]
fn assert_refused(text: impl Into<Vec<u8>>, flags: &[&str], cause: &str) {
    let output = nfstune().arg("watch").args(flags).args(["--from", "-"]).write_stdin(text).output().unwrap();
    assert!(
        output.status.code() == Some(2) && stderr(&output).contains(cause),
        "{}{}",
        stdout(&output),
        stderr(&output)
    );
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, share: f64) {
    assert!(found.as_f64().is_some_and(|found| (found / expected - 1.0).abs() <= share), "{found} is not {expected}");
}

fn led_by(lead: &str, text: &str) -> String {
    text.lines().map(|line| format!("{lead}{line}\n")).collect()
}

#[test]
fn each_source_finds_the_slot_table_and_its_size() {
    let cases = [
        ("slots", TWO_COPIES, 16),
        ("slots", "copies", 16),
        ("slots", "nfsiostat", 16),
        ("slots", "prometheus.json", 16),
    ];
    let of_four = ["nfsiostat", "prometheus.json"].map(|file| ("four-connections", file, 24));
    for (job, files, ceiling) in cases.into_iter().chain(of_four) {
        let result = of_files(job, files);
        let found = &result["diagnosis"];
        assert_eq!(
            [&found["limit"], &found["ceiling"]["value"]],
            [&json!("rpc_slots"), &json!(ceiling)],
            "{job} {files}"
        );
        assert_near(&result["job"]["load"]["rtt_ms"], 200.0, 0.02);
        assert!(found["confidence"] != "high" && found["unknown"].to_string().contains("packets were lost"));
        assert!(!result["findings"].to_string().contains("reboot"), "{}", result["findings"]);
    }
}

#[test]
fn the_calls_that_a_mount_made_show_its_session() {
    assert_eq!(of_files("session", "prometheus.json")["diagnosis"]["limit"], "session_slots");
    let found = &of_files("session", "nfsiostat")["diagnosis"];
    assert_eq!([&found["limit"], &found["also"]], [&json!("inconclusive"), &json!(["session_slots"])]);
}

#[test]
fn two_copies_are_put_in_order_and_give_what_lay_between() {
    let result = of_files("used-before", "after before");
    assert_eq!([&result["diagnosis"]["limit"], &result["started_at"]], [&json!("application"), &Value::Null]);
    assert_near(&result["job"]["load"]["in_flight"], 1.53, 0.01);
    assert_near(&result["job"]["load"]["requests_per_second"], 14.5, 0.01);
    assert_eq!(result["job"], of_text(text("used-before", TWO_COPIES), &[])["job"]);
}

#[test]
fn two_copies_whose_names_give_their_order_are_not_swapped_after_a_reboot() {
    let folder = tempdir().unwrap();
    for names in [["before", "after"], ["copy9", "copy10"]] {
        fs::write(folder.path().join(names[0]), text("slots", "after")).unwrap();
        fs::write(folder.path().join(names[1]), text("slots", "before")).unwrap();
        let output = nfstune().current_dir(&folder).args(["watch", "--from"]).args(names).output().unwrap();
        assert!(stderr(&output).contains("mounted again"), "{}", stdout(&output));
    }
}

#[test]
fn the_job_is_blamed_only_where_the_replies_were_prompt() {
    let blamed = [
        (of_files("used-before", TWO_COPIES), "Before the first sample, the mount gave"),
        (of_files("among-lookups", TWO_COPIES), "Calls without data took only"),
        (of_files("shallow", "nfsiostat"), "The round trip was steady"),
        (of_text(text("shallow", TWO_COPIES).replace(" 2 24024 24028 ", " 2 240 244 "), &[]), "were quick"),
    ];
    for (result, evidence) in blamed {
        let found = &result["diagnosis"];
        assert!(found["limit"] == "application" && found["evidence"].to_string().contains(evidence), "{found:#}");
    }
    // Two copies of a new mount are the same for a shallow job, a lossy link and a stall.
    let of_new_mounts = ["shallow", "loss", "stall", "full-link"].map(|job| (job, TWO_COPIES));
    for (job, files) in of_new_mounts.into_iter().chain([("loss", "nfsiostat"), ("loss", "during")]) {
        let result = of_files(job, files);
        let found = &result["diagnosis"];
        assert_eq!([&found["limit"], &found["cause"]], ["inconclusive", "room_unknown"], "{job} {files}");
        assert!(found["next_step"].as_str().unwrap().contains("ss -ti") && result["advice"]["changes"] == json!([]));
    }
    assert!(of_files("full-link", TWO_COPIES)["diagnosis"]["summary"].as_str().unwrap().contains("link of 0.1 Gbit/s"));
    assert_eq!(of_files("stream", "nfsiostat")["diagnosis"]["also"], json!(["application", "read_ahead"]));
}

#[test]
fn a_few_slow_requests_may_be_lost_packets() {
    let found = &of_files("new-loss", "prometheus.json")["diagnosis"];
    assert!(found["confidence"] == "low" && found["also"].as_array().unwrap().contains(&json!("network")), "{found:#}");
}

/// Two of the manual's copies, without their dates.
fn during(job: &str, places: [usize; 2]) -> String {
    let all = text(job, "copies");
    let is_date = |line: &&str| line.trim().parse::<f64>().is_ok();
    let lines: Vec<&str> = all.split_inclusive('\n').collect();
    let copies: Vec<_> = lines.chunk_by(|_, next| !is_date(next)).collect();
    places.map(|index| copies[index][1..].concat()).concat()
}

#[test]
fn two_copies_show_a_pause_by_the_replies_before_it_or_by_the_requests_that_wait() {
    for (places, evidence) in [([2, 16], "against 100 ms"), ([4, 10], "had waited 3 s")] {
        let found = &of_text(during("stall", places), &[])["diagnosis"];
        assert!(found["limit"] == "inconclusive" && found["summary"].to_string().contains(evidence), "{found:#}");
    }
}

#[test]
fn a_past_pause_and_slow_writes_speak_against_the_job() {
    let cases = [
        ("early-pause", TWO_COPIES, "against 40.1 ms before"),
        ("early-pause", "prometheus.json", "at times each took 756 ms"),
        ("slow-writes", "nfsiostat", "slow disks"),
    ];
    for (job, files, why) in cases {
        let found = &of_files(job, files)["diagnosis"];
        assert!(found["limit"] == "inconclusive" && found["summary"].to_string().contains(why), "{found:#}");
    }
}

#[test]
fn the_mountstats_tools_raw_output_shows_only_one_of_the_connections() {
    let raw = text("four-connections", "raw-before raw-after");
    let inspected = json_of(nfstune().args(["inspect", "--json", "--from", "-"]).write_stdin(raw.clone()));
    assert!(!inspected["findings"].to_string().contains("nconnect-short"), "{}", inspected["findings"]);
    let watched = of_text(raw, &[]);
    assert!(!watched["findings"].to_string().contains("nconnect-short"), "{}", watched["findings"]);
    assert_near(&watched["job"]["load"]["on_wire"], 24.0, 0.05);
}

#[test]
fn nfsiostats_backlog_on_rdma_proves_no_slot_table() {
    let found = &of_files("rdma-credits", "nfsiostat")["diagnosis"];
    assert!(found["confidence"] == "low" && found["also"].to_string().contains("rdma_credits"), "{found:#}");
}

#[test]
fn samples_without_the_row_of_the_data_give_no_verdict() {
    let all = text("used-before", TWO_COPIES);
    let without: String = all.split_inclusive('\n').filter(|line| !line.contains(" READ:")).collect();
    assert_eq!(of_text(without, &[])["diagnosis"]["cause"], "not_in_samples");
}

#[test]
fn sosreports_give_their_copies_their_dates_and_the_nodes_settings() {
    let folder = tempdir().unwrap();
    for (name, host, copy, second) in
        [("b", "n7", "before", 10), ("a", "n7", "after", 23), ("other", "n8", "after", 23)]
    {
        let put = |path: &str, text: &str| write(folder.path(), &format!("{name}/sosreport-{host}/{path}"), text);
        put("proc/812/mountstats", &text("slots", copy));
        put("sos_commands/host/hostname", host);
        put("sos_commands/date/date_--utc", &format!("Thu Jan  1 14:00:{second} UTC 2026\n"));
        put("sos_commands/kernel/sysctl_-a", "sunrpc.tcp_max_slot_table_entries = 16\n");
    }
    write(folder.path(), "later", &text("slots", "after"));
    let watch = |names: [&str; 2]| {
        let mut command = nfstune();
        command.current_dir(&folder).args(["watch", "--json", "--from"]).args(names);
        command
    };
    for names in [["a", "b"], ["b", "later"]] {
        let result = json_of(&mut watch(names));
        assert_eq!([&result["host"], &result["started_at"]], ["n7", "2026-01-01T14:00:10Z"], "{names:?}");
        assert_eq!([&result["diagnosis"]["ceiling"]["value"], &result["job"]["read"]["requests"]], [16, 1008]);
        assert_eq!(result["diagnosis"]["ceiling"]["source"], "setting");
    }
    assert!(stderr(&watch(["b", "other"]).output().unwrap()).contains("different nodes (n7 and n8)"));
}

#[test]
fn the_manuals_samples_of_two_nodes_stay_apart_and_list_one_mount() {
    let (folder, slots) = (tempdir().unwrap(), text("slots", "copies"));
    let other = text("stream", "copies").replace("hostname:node", "hostname:gpu02");
    write(folder.path(), "one", &slots);
    write(folder.path(), "two", &other);
    let result = json_of(nfstune().current_dir(&folder).args(["watch", "--json", "--from", "one", "two"]));
    assert_eq!(result["job"]["load"], of_text(slots.clone(), &[])["job"]["load"]);
    assert_refused(slots.clone() + &other, &[], "several nodes");
    let inspected = json_of(nfstune().args(["inspect", "--json", "--from", "-"]).write_stdin(slots));
    assert_eq!(inspected["mounts"].as_array().unwrap().len(), 1);
}

#[test]
fn prometheuss_rates_are_refused_and_a_stray_label_loses_no_series() {
    let whole = text("four-connections", "prometheus.json");
    let relabelled = whole.replacen(r#""job":"node""#, r#""job":"other""#, 1);
    assert_eq!(
        of_text(relabelled, &["--node", "127.0.0.1:9100"])["diagnosis"],
        of_text(whole.clone(), &[])["diagnosis"]
    );
    let mut answer: Value = serde_json::from_str(&whole).unwrap();
    for series in answer["data"]["result"].as_array_mut().unwrap() {
        let points = series["values"].as_array_mut().unwrap().iter_mut().enumerate();
        points.for_each(|(index, point)| point[1] = (100 + index % 3).to_string().into());
    }
    assert_refused(answer.to_string(), &[], "these series are rates");
}

#[test]
fn a_label_that_changes_halfway_loses_no_samples() {
    let whole = text("four-connections", "prometheus.json");
    let mut answer: Value = serde_json::from_str(&whole).unwrap();
    let all = answer["data"]["result"].as_array_mut().unwrap();
    let halves = all.iter().flat_map(|series| {
        let points = series["values"].as_array().unwrap();
        points.chunks(points.len().div_ceil(2)).zip(["exporter-z", "exporter-a"]).map(|(points, pod)| {
            let mut half = series.clone();
            (half["metric"]["pod"], half["values"]) = (pod.into(), points.into());
            half
        })
    });
    *all = halves.collect();
    assert_eq!(of_text(answer.to_string(), &[])["job"], of_text(whole, &[])["job"]);
}

#[test]
fn read_ahead_is_certain_only_with_its_setting() {
    let (with, without) = (of_files("stream", "copies"), of_text(during("stream", [3, 9]), &[]));
    assert_eq!([&with["diagnosis"]["limit"], &without["diagnosis"]["limit"]], ["read_ahead"; 2]);
    assert_eq!(with["advice"]["changes"][0]["from"], "128");
    assert_eq!([&without["diagnosis"]["confidence"], &without["advice"]["changes"]], [&json!("low"), &json!([])]);
}

#[test]
fn what_nfsiostat_lacks_is_null_and_blames_nothing() {
    let result = of_files("slots", "nfsiostat --interval 2s");
    let job = &result["job"];
    let lacking =
        [&job["metadata"], &job["commit"], &job["time"]["stalled_seconds"], &job["timeline"][0]["metadata_per_second"]];
    assert_eq!(lacking, [&Value::Null; 4]);
    assert_eq!(job["read"]["requests"], of_files("slots", TWO_COPIES)["job"]["read"]["requests"]);
    assert_eq!(result["advice"]["changes"], json!([]));
    assert_eq!(of_files("small-files", "nfsiostat")["diagnosis"]["cause"], "not_in_samples");
}

#[test]
fn nfsiostats_rates_give_its_interval_and_tell_an_average_since_mounting() {
    let once = text("stream", "nfsiostat");
    let (one, two) = (of_text(once.clone(), &[]), of_text(once.repeat(2), &[]));
    assert_eq!(
        [&one["job"]["imported"]["timing"], &one["job"]["timeline"][0]["seconds"]],
        [&json!("fitted"), &json!(2.0)]
    );
    assert_near(&two["job"]["read"]["bytes"], 2.0 * one["job"]["read"]["bytes"].as_f64().unwrap(), 0.001);
}

#[test]
fn a_stall_is_found_with_its_time() {
    let start = |result: &Value| result["pauses"][0]["start"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let (copies, metrics) = (of_files("stall", "copies"), of_files("stall", "prometheus.json"));
    assert_near(&copies["pauses"][0]["seconds"], 7.0, 0.1);
    assert_near(&metrics["pauses"][0]["seconds"], 7.0, 0.2);
    assert!(start(&copies).duration_since(start(&metrics)).as_secs().abs() <= 2);
    finding(&metrics, "mount-stalled");
}

#[test]
fn a_newer_node_exporter_gives_each_connection_and_the_mount_point() {
    let mut answer: Value = serde_json::from_str(&text("four-connections", "prometheus.json")).unwrap();
    let old = answer["data"]["result"].take();
    let mut new = Vec::new();
    for series in old.as_array().unwrap() {
        let labelled = |label: &str, value: String| {
            let mut series = series.clone();
            series["metric"][label] = value.into();
            series
        };
        match series["metric"]["__name__"].as_str().unwrap() {
            name if name.contains("transport") => {
                new.extend((0..4).map(|index| labelled("transport", index.to_string())))
            }
            name if name.contains("_age_") => {
                let mut info = labelled("mountpoint", "/my\\040data".into());
                info["metric"]["__name__"] = "node_mountstats_nfs_mountpoint_info".into();
                new.extend([series.clone(), info]);
            }
            _ => new.push(series.clone()),
        }
    }
    answer["data"]["result"] = new.into();
    let result = of_text(answer.to_string(), &["/my data/model"]);
    assert_eq!([&result["mount_point"], &result["diagnosis"]["ceiling"]["value"]], [&json!("/my data"), &json!(24)]);
    assert!(!result["diagnosis"]["unknown"].to_string().contains("only the last"));
}

#[test]
fn a_paste_reads_like_the_clean_file() {
    for files in [TWO_COPIES, "nfsiostat", "prometheus.json"] {
        let clean = text("slots", files);
        let expected = of_text(clean.clone(), &[])["job"].take();
        let utf16 =
            format!("\u{feff}{}", clean.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms: [Vec<u8>; 5] = [
            utf16,
            format!("See below.\n```\n[root@gpu01 ~]# cat x\n{clean}\n[root@gpu01 ~]# \n```\n").into(),
            led_by("    ", &clean).into(),
            led_by("> ", &clean).into(),
            clean.replace("nfs ", "\x1b[01;31m\x1b[Knfs\x1b[m\x1b[K ").into(),
        ];
        for (index, form) in forms.into_iter().enumerate() {
            assert_eq!(of_text(form, &[])["job"], expected, "{files}, form {index}");
        }
    }
}

#[test]
fn a_long_file_that_is_cut_short_loses_only_its_last_sample() {
    for file in ["copies", "nfsiostat"] {
        let whole = text("slots", file);
        let middle = whole.len() * 3 / 5;
        for end in (middle..middle + whole.len() / 12).step_by(whole.len() / 60) {
            let result = of_text(&whole[..end], &[]);
            assert_eq!(
                [&result["diagnosis"]["ceiling"]["value"], &result["job"]["conditions"]["remounts"]],
                [16, 0],
                "{end}"
            );
        }
    }
}

#[test]
fn a_remark_in_nfsiostats_first_report_loses_none_of_the_load() {
    let remarked = text("slots", "nfsiostat").replacen("errors", "errors <- 96 of these", 1);
    assert_eq!(of_text(remarked, &[])["diagnosis"]["ceiling"]["value"], 16);
}

#[test]
fn the_busiest_node_is_chosen_unless_one_is_named() {
    let both = led_by("gpu01: ", &text("shallow", TWO_COPIES)) + &led_by("gpu02: ", &text("slots", TWO_COPIES));
    assert_eq!(of_text(both.clone(), &[])["host"], "gpu02");
    assert_eq!(of_text(both.clone(), &["--node", "gpu01"])["job"]["read"]["requests"], 240);
    assert_refused(both.clone(), &["--node", "gpu03"], "the files hold gpu01 and gpu02");
    assert_refused(both, &["/home"], "the files hold /mnt/data");
}

#[test]
fn samples_that_give_no_interval_are_refused_with_the_cause() {
    let (before, after, reports) = (text("slots", "before"), text("slots", "after"), text("slots", "nfsiostat"));
    let cases = [
        (before.clone(), "only one copy"),
        (after.clone() + &before, "wrong order"),
        (before.clone() + &after[..after.find("READ:").unwrap() + 9], "cut short"),
        (before + &after.replace("timeo=600", "timeo=50"), "two nodes"),
        (reports[..reports.rfind("write:").unwrap().min(900)].into(), "since mounting"),
        (text("slots", "prometheus.json")[..5000].into(), "cut short"),
        (text("slots", "prometheus.json").replace("response_time", "other"), "response_time_seconds_total"),
        ("device proc mounted on /proc with fstype proc\n".repeat(2), "no NFS mount"),
        ("READ: 1 1 0 9 9 0 1 1 0\n".into(), "`mounted on` are missing"),
        ("hello\n".into(), "no samples"),
    ];
    cases.into_iter().for_each(|(text, cause)| assert_refused(text, &[], cause));
}

#[test]
fn the_run_is_saved_reported_redacted_compared_and_gated() {
    let folder = tempdir().unwrap();
    let run = |words: &str| nfstune().current_dir(&folder).args(words.split(' ')).output().unwrap();
    let json = |words: &str| json_of(nfstune().current_dir(&folder).args(words.split(' ')).arg("--json"));
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    for file in ["copies", "nfsiostat", "prometheus.json"] {
        fs::write(folder.path().join("in"), format!("$ export TOKEN=FAKE\n{}\nFAKE\n", text("slots", file))).unwrap();
        let first = json("watch --from in -o run.json");
        assert!(!read("run.json").contains("FAKE") && !read("run.json").contains("tracefs"));
        assert_eq!(json("report run.json"), first);
        let redacted = json("report run.json --redact");
        let ids =
            |of: &Value| of["findings"].as_array().unwrap().iter().map(|found| found["id"].clone()).collect::<Vec<_>>();
        assert_eq!((&redacted["diagnosis"], ids(&redacted)), (&first["diagnosis"], ids(&first)), "{file}");
        assert!(!redacted.to_string().contains("srv"));
        assert!(run("report run.json -o ticket.html").status.success() && read("ticket.html").contains("slot table"));
        assert_near(&json("compare run.json run.json")["throughput_ratio"], 1.0, 0.001);
        assert_near(
            &json("watch --from in --baseline run.json")["job"]["baseline"]["operations"][0]["latency_ms"],
            780.0,
            0.05,
        );
        assert_eq!(run("watch --from in --expect 1GB/s").status.code(), Some(1));
    }
    assert_eq!(run("watch --from in -o in").status.code(), Some(2));
}

#[test]
fn the_saved_runs_of_other_tools_samples_still_open() {
    for (tool, ceiling) in [("nfsiostat", 16), ("prometheus", 24)] {
        let result = json_of(nfstune().args(["report", "--json"]).arg(fixture(&format!("v2/from-{tool}.json"))));
        assert_eq!(result["job"]["imported"]["tool"], tool);
        assert_eq!(result["diagnosis"]["ceiling"]["value"], ceiling);
    }
}
