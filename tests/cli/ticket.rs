//! The ticket for a vendor: its claim, of one run or of several, and the truth of its sums and marks.
//!
//! `good-node` and `slow-node` are sweeps of one export, and `shallow-load` is a job on it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::report::{report, saved_runs};
use crate::support::{fixture, json_of, nfstune, stderr, stdout};

fn run(name: &str) -> PathBuf {
    let folder = match name {
        "good-node" | "slow-node" => "ticket",
        "streams" => "busy",
        _ => "watched",
    };
    fixture(&format!("{folder}/{name}.json"))
}

fn edited(run: &Path, name: &str, folder: &TempDir, edit: impl FnOnce(&mut Value)) -> PathBuf {
    let mut saved: Value = serde_json::from_slice(&fs::read(run).unwrap()).unwrap();
    edit(&mut saved);
    let copy = folder.path().join(format!("{name}.json"));
    fs::write(&copy, saved.to_string()).unwrap();
    copy
}

/// A copy of a run, as if another host had made it, without a target.
fn on_host(name: &str, host: &str, folder: &TempDir) -> PathBuf {
    edited(&run(name), &format!("{host}-{name}"), folder, |saved| {
        saved["host"]["files"]["/proc/sys/kernel/hostname"] = host.into();
        saved["advice_flags"]["target_bytes_per_second"] = Value::Null;
    })
}

fn case(runs: &[&Path], flags: &[&str]) -> Value {
    json_of(nfstune().arg("report").args(runs).arg("--json").args(flags))
}

fn roles(case: &Value) -> Vec<String> {
    let role = |run: &Value| format!("{} {}", run["role"], run["result"]["host"]).replace('"', "");
    case["runs"].as_array().unwrap().iter().map(role).collect()
}

#[test]
fn one_run_claims_its_target_and_says_what_one_client_cannot_tell() {
    let page = report(&run("good-node"), &["--format", "markdown", "--target", "400MB/s", "--clients", "4"]);
    let claim = &page[..page.find("## Questions").unwrap()];
    for part in
        ["MB/s instead of 100 MB/s", "**Expected:**", "**Measured:**", "**Whose side:**", "**Asked of the vendor:**"]
    {
        assert!(claim.contains(part), "{part} is not in {claim}");
    }
    assert!(claim.contains("a full server and a full link") && claim.contains("tell them apart"), "{claim}");
}

#[test]
fn a_watch_expects_what_its_baseline_got() {
    let folder = tempfile::tempdir().unwrap();
    let page = report(&on_host("shallow-load", "gpu07", &folder), &["--format", "markdown"]);
    assert!(
        page.contains("## The job gets 1.19 MB/s instead of 16") && page.contains("On the client's side"),
        "{page}"
    );
}

#[test]
fn a_job_is_claimed_at_its_mean_rate_and_not_at_its_best() {
    let page = report(&run("reads-then-mixed-full"), &["--format", "markdown", "--target", "700kB/s"]);
    assert!(page.contains("## The job gets 450 kB/s instead of 700 kB/s") && !page.contains("706 kB/s"), "{page}");
}

#[test]
fn the_slow_node_is_the_subject_in_whatever_order_the_runs_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let (slow, good) = (on_host("slow-node", "gpu07", &folder), on_host("good-node", "gpu01", &folder));
    for runs in [&[&*slow, &good][..], &[&good, &slow], &[folder.path()], &[&slow, folder.path()]] {
        let case = case(runs, &[]);
        assert_eq!(roles(&case), ["sweep gpu07", "reference_sweep gpu01"]);
        let peak = |index: usize| &case["runs"][index]["result"]["diagnosis"]["peak_bytes_per_second"];
        assert_eq!(
            (&case["claim"]["measured_bytes_per_second"], &case["claim"]["expected_bytes_per_second"]),
            (peak(0), peak(1))
        );
        assert!(
            case["claim"]["together"][0].as_str().unwrap().starts_with("Another node got more"),
            "{}",
            case["claim"]
        );
    }
}

#[test]
fn a_second_node_that_is_as_slow_sets_no_expectation_and_clears_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let [one, other] = ["gpu01", "gpu02"].map(|host| on_host("good-node", host, &folder));
    let claim = &case(&[&one, &other], &[])["claim"];
    assert!(
        claim["expected"].is_null() && claim["asked_of_the_vendor"].as_str().unwrap().starts_with("Find"),
        "{claim}"
    );
}

#[test]
fn a_job_that_asks_for_little_is_no_case_against_the_server_unless_the_mount_falls_short_too() {
    let (job, sweep) = (run("shallow-load"), run("good-node"));
    let side = |target: &str| case(&[&sweep, &job], &["--target", target])["claim"]["side"].clone();
    assert_eq!([side("14MB/s"), side("1GB/s")], ["client", "server_or_network"]);
}

#[test]
fn a_fault_that_the_job_met_is_not_hidden_by_a_sweep_at_another_time() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = on_host("slow-node", "gpu07", &folder);
    for job in ["soft-stall", "freezes"] {
        let case = case(&[&on_host(job, "gpu07", &folder), &sweep], &["--target", "1GB/s"]);
        assert_eq!(roles(&case), ["job gpu07", "sweep gpu07"]);
        assert!(
            case["claim"]["asked_of_the_vendor"].as_str().unwrap().contains("stopped answering"),
            "{}",
            case["claim"]
        );
    }
}

#[test]
fn a_job_with_small_requests_is_held_to_the_series_of_its_own_size_or_to_none() {
    let job = fixture("v1/watch.json");
    let with_small_reads = &case(&[&job, &run("good-node")], &[])["claim"];
    assert!(with_small_reads["together"][0].as_str().unwrap().contains("(4 KiB random)"), "{with_small_reads}");
    let without = &case(&[&job, &run("slow-node")], &[])["claim"];
    assert!(without["expected"].is_null() && without["limit"] == "rpc_slots", "{without}");
    assert!(without["together"][0].as_str().unwrap().contains("cannot be compared"), "{without}");
}

#[test]
fn the_sweep_of_a_case_is_the_baseline_of_a_job_that_had_none() {
    let folder = tempfile::tempdir().unwrap();
    let job = edited(&run("shallow-load"), "job", &folder, |saved| saved["watch"]["baseline"] = Value::Null);
    let case = case(&[&job, &run("good-node")], &[]);
    assert!(
        case["runs"][0]["result"]["advice"]["recipe"]["io_seconds"].is_number(),
        "{}",
        case["runs"][0]["result"]["advice"]
    );
}

#[test]
fn an_idle_watch_and_a_sweep_that_met_no_limit_do_not_lead() {
    let (idle, shallow) = (fixture("secrets/run-of-0.1.0.json"), fixture("v2/sweep.json"));
    let claim = &case(&[&idle, &shallow, &fixture("compare/after.json")], &[])["claim"];
    assert!(
        claim["limit"] == "beyond_client" && claim["measured"].is_string() && claim["expected"].is_null(),
        "{claim}"
    );
}

#[test]
fn a_good_run_of_another_server_proves_nothing_about_this_one() {
    let folder = tempfile::tempdir().unwrap();
    let (slow, good) = (on_host("slow-node", "gpu07", &folder), on_host("good-node", "gpu01", &folder));
    fs::write(&good, fs::read_to_string(&good).unwrap().replace("10.0.0.1", "10.9.9.9")).unwrap();
    let together = &case(&[&slow, &good], &[])["claim"]["together"][0];
    assert!(together.as_str().unwrap().contains("another server address (10.9.9.9)"), "{together}");
    fs::write(&good, fs::read_to_string(&good).unwrap().replace("/data", "/home")).unwrap();
    assert_eq!(roles(&case(&[&slow, &good], &[])), ["sweep gpu07", "other gpu01"]);
}

#[test]
fn the_next_command_makes_the_ticket_of_all_the_runs() {
    let mut command = nfstune();
    command.current_dir(fixture("ticket")).args(["report", "slow-node.json", "good-node.json", "--clients", "2"]);
    let text = stdout(&command.output().unwrap());
    assert!(text.contains("nfstune report slow-node.json good-node.json -o ticket.html --clients 2\n"), "{text}");
}

#[test]
fn a_sum_that_is_not_the_load_is_explained() {
    for (name, why) in [
        ("v1/sweep.json", "Each sum is close"),
        ("busy/job-beside.json", "include the requests of a job"),
        ("writes/slow-commits.json", "wait for a COMMIT"),
        ("network/plain-fast.json", "outside NFS"),
    ] {
        let page = report(&fixture(name), &["--format", "markdown"]);
        assert!(page.contains(why), "{name}: {page}");
    }
}

#[test]
fn a_joint_sweep_is_a_case_about_its_stragglers() {
    let claim = &case(&[&fixture("fleet/two-addresses")], &[])["claim"];
    assert_eq!(claim["whose_side"], "In the network to 127.0.0.2, or in the server behind it");
    let total = &case(&[&fixture("fleet/shared")], &["--target", "5MB/s"])["claim"];
    assert!(total["headline"].as_str().unwrap().starts_with("All nodes together get"), "{total}");
    assert_eq!(total["limit"], json!("server_capacity"));
}

#[test]
fn a_whole_case_is_one_page_and_keeps_only_the_addresses_that_were_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let named = [("shallow-load", "acme7"), ("slow-node", "acme7"), ("good-node", "acme1")];
    let mut runs = named.map(|(name, host)| on_host(name, host, &folder)).to_vec();
    runs.push(fixture("fleet/shared"));
    let page = |flags: &[&str]| stdout(&nfstune().arg("report").args(&runs).args(flags).output().unwrap());
    let whole = page(&["--format", "markdown"]);
    for heading in ["The job, on acme7", "The sweep, on acme7", "The sweep to compare with, on acme1", "All nodes"] {
        assert!(whole.contains(&format!("\n## {heading}\n")), "{heading} is not in {whole}");
    }
    assert_eq!(whole.matches("**Expected:**").count(), 1);
    for format in ["text", "markdown", "html", "json"] {
        let hidden = page(&["--format", format, "--redact"]);
        let kept = page(&["--format", format, "--redact", "--keep-addresses"]);
        assert!(!hidden.contains("10.0.0.1") && (kept.contains("10.0.0.1") || format == "text"), "{format}");
        for name in ["acme", "/srv", "/data", "fleet/shared"] {
            assert!(!hidden.contains(name) && !kept.contains(name), "{name} is in the {format}");
        }
    }
}

#[test]
fn a_named_file_that_is_no_run_is_refused_and_several_runs_are_not_saved_as_one() {
    let cases =
        [(vec!["missing.json".into()], "missing.json"), (vec![run("slow-node"), "--format=run".into()], "name one")];
    for (arguments, cause) in cases {
        let output = nfstune().arg("report").arg(run("good-node")).args(arguments).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains(cause), "{}", stderr(&output));
    }
}

/// `1,234 ms` or `56.7/s` as a plain number, in seconds where it is a time.
fn quantity(text: &str) -> f64 {
    let (number, unit) =
        text.trim().trim_end_matches("/s").split_once(' ').unwrap_or((text.trim().trim_end_matches("/s"), ""));
    let scale =
        [("µs", 1e-6), ("ms", 1e-3)].into_iter().find(|(name, _)| *name == unit).map_or(1.0, |(_, scale)| scale);
    number.trim_end_matches('.').replace(',', "").parse::<f64>().unwrap_or_else(|_| panic!("{text}")) * scale
}

#[test]
fn every_product_on_the_page_is_true() {
    let own = ["good-node", "slow-node", "shallow-load", "save-direct", "streams"].map(run);
    for path in saved_runs().into_iter().chain(own) {
        let (page, mut checked) = (report(&path, &["--format", "markdown"]), 0);
        for (at, _) in page.match_indices("/s × ").filter(|(at, _)| page[..*at].ends_with(|c: char| c.is_ascii_digit()))
        {
            let rate = page[..at].rsplit(' ').next().unwrap();
            let (time, rest) = page[at + "/s × ".len()..].split_once(" = ").unwrap();
            let (product, shown) = (quantity(rate) * quantity(time), quantity(rest.split(' ').next().unwrap()));
            assert!(
                (product - shown).abs() <= 0.015 * shown + 0.006,
                "{rate} × {time} is not {shown} in {}",
                path.display()
            );
            checked += 1;
        }
        assert!(checked >= 2, "{}", path.display());
    }
}

#[test]
fn the_knee_is_drawn_where_its_axis_says() {
    let html = report(&run("good-node"), &["--format", "html"]);
    let plot = &html[html.find("Throughput against requests").unwrap()..];
    let position = |label: &str| -> f64 {
        let text = plot[..plot.find(label).unwrap()].rsplit("<text").next().unwrap();
        text.split("x=\"").nth(1).unwrap().split('%').next().unwrap().parse().unwrap()
    };
    let knee: f64 = plot.split(">Knee ").nth(1).unwrap().split('<').next().unwrap().parse().unwrap();
    let (eight, sixty_four) = (position("middle\">8<"), position("middle\">64<"));
    let drawn = 8.0 * 8f64.powf((position(">Knee ") - eight) / (sixty_four - eight));
    assert!((drawn - knee).abs() <= 0.5, "Knee {knee} is drawn at {drawn}");
}

#[test]
fn streams_are_called_streams_and_each_reads_its_own_data() {
    let page = report(&run("streams"), &["--format", "markdown"]);
    assert!(page.contains("| Streams |") && !page.contains("Depth") && page.contains("offset_increment=25%"), "{page}");
}

#[test]
fn pauses_and_an_unsteady_server_are_told_at_the_top_with_their_times_and_a_question() {
    let page = report(&run("freezes"), &["--format", "markdown"]);
    let table = page.split("### Pauses").nth(1).unwrap();
    assert_eq!(table.lines().filter(|line| line.starts_with("| 20")).count(), 3, "{table}");
    assert!(page.contains("> **Note:** The server stopped answering") && page.contains("a failover"), "{page}");
    let page = report(&fixture("busy/tenants.json"), &["--format", "markdown"]);
    assert!(
        page.contains("> **Note:** The server's speed changed") && page.contains("What else was it doing"),
        "{page}"
    );
}

#[test]
fn a_write_sweep_tells_of_its_save_before_the_table() {
    let text = report(&fixture("writes/slow-stable-writes.json"), &[]);
    assert!(text.find("\nSave ").unwrap() < text.find("\ndepth ").unwrap() && !text.contains("\nAlso "), "{text}");
}

#[test]
fn a_mount_that_one_block_fills_shows_its_rise_with_smaller_blocks() {
    let text = report(&run("slow-node"), &[]);
    let rows = |block: &str| text.lines().filter(|line| line.trim_start().starts_with(block)).count();
    assert_eq!((rows("block  depth"), rows("128 KiB  ") >= 3, rows("1 MiB  ")), (1, true, 1), "{text}");
}

#[test]
fn a_trial_that_was_not_saved_is_repeated_as_a_trial() {
    let output = nfstune().args(["report", "-"]).pipe_stdin(fixture("v1/trial.json")).unwrap().output().unwrap();
    assert!(
        stdout(&output).contains("sudo nfstune sweep /mnt/data --block 4k --trial -o run.json"),
        "{}",
        stdout(&output)
    );
}

#[test]
fn the_terminal_gives_the_answer_then_the_fix_then_the_evidence() {
    let text = report(&fixture("v1/sweep.json"), &[]);
    let places = ["\nChange ", "\nNext ", "\ndepth ", "\nEvidence "].map(|label| text.find(label).unwrap());
    assert!(places.is_sorted(), "{text}");
}
