//! `nfstune fleet`, on runs from the lab.
//!
//! `fleet/late` holds four clients that all started late, with 16 slots each but 4 on c3. `fleet/plateau.json` is one
//! client on a server that serves 24 reads at once; its copies stand for nodes on a server that many times as large.
//! In `fleet/two-addresses`, gpu05 and gpu06 reach their server at an address that answers three times as slowly.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{fixture, json_of, nfstune, stderr, stdout};

fn saved(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(&format!("fleet/{name}.json"))).unwrap()).unwrap()
}

fn run(host: &str) -> Value {
    saved(&format!("late/{host}"))
}

fn four_on_a_plateau() -> TempDir {
    folder_of(["a", "b", "c", "d"].map(|host| renamed(saved("plateau"), host)))
}

fn renamed(mut run: Value, host: &str) -> Value {
    run["host"]["files"]["/proc/sys/kernel/hostname"] = host.into();
    run
}

pub fn folder_of(runs: impl IntoIterator<Item = Value>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (index, run) in runs.into_iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.json")), run.to_string()).unwrap();
    }
    folder
}

pub fn fleet(folder: &Path, flags: &[&str]) -> Value {
    json_of(nfstune().arg("fleet").arg(folder).arg("--json").args(flags))
}

fn column(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

#[test]
fn late_nodes_and_the_one_straggler_are_named() {
    let fleet = fleet(&fixture("fleet/late"), &[]);
    assert_eq!(column(&fleet["problems"], "kind"), json!(["late", "late", "late", "late"]));
    assert_eq!(column(&fleet["stragglers"], "host"), json!(["c3"]));
    assert_eq!(fleet["stragglers"][0]["differences"][0], json!({ "what": "ceiling", "value": "4", "peers": "16" }));
}

/// `fleet/shared` holds four clients on a server that serves 24 reads at once, in 200 ms each. Their slots stop them at
/// twice that, and the step before lost some time.
#[test]
fn a_limit_that_no_node_reaches_alone_is_found_within_15_percent() {
    let fleet = fleet(&fixture("fleet/shared"), &[]);
    let diagnosis = &fleet["diagnosis"];
    assert_eq!((&diagnosis["limit"], &fleet["problems"]), (&json!("server_capacity"), &json!([])));
    assert!((diagnosis["knee"]["value"].as_f64().unwrap() / 24.0 - 1.0).abs() < 0.15);
    assert!((diagnosis["peak_bytes_per_second"].as_f64().unwrap() / (120.0 * 4096.0) - 1.0).abs() < 0.15);
    assert_eq!(column(&fleet["stragglers"], "host"), json!(["c3"]));
}

#[test]
fn a_full_server_is_shared_out_among_the_clients() {
    let folder = four_on_a_plateau();
    let (four, twelve) = (fleet(folder.path(), &[]), fleet(folder.path(), &["--clients", "12"]));
    assert_eq!((&four["diagnosis"]["limit"], &four["stragglers"]), (&json!("server_capacity"), &json!([])));
    assert!((four["diagnosis"]["knee"]["value"].as_f64().unwrap() / 96.0 - 1.0).abs() < 0.15);
    let slots: f64 = four["advice"]["changes"][0]["to"].as_str().unwrap().parse().unwrap();
    assert!((slots / 24.0 - 1.0).abs() < 0.15, "{slots}");
    // A share of 8 would starve each node.
    assert_eq!(twelve["advice"]["changes"], json!([]));
    assert!(column(&twelve["findings"], "id").to_string().contains("fleet-too-large"));
}

#[test]
fn the_advice_is_no_surer_of_a_full_server_than_the_verdict_is() {
    let equals = fleet(four_on_a_plateau().path(), &[]);
    assert_eq!(equals["diagnosis"]["also"], json!(["per_connection"]));
    let notes = equals["advice"]["notes"].to_string();
    assert!(notes.contains("one node alone") && !notes.contains("The server is full"), "{notes}");

    let notes = fleet(&fixture("fleet/shared"), &[])["advice"]["notes"].to_string();
    assert!(notes.contains("give no node more") && !notes.contains("is not known"), "{notes}");
}

#[test]
fn a_straggler_that_its_peers_slowed_is_no_sign_of_a_server_that_pushes_back() {
    let ids = |path: &str| column(&fleet(&fixture(path), &[])["findings"], "id").to_string();
    assert!(!ids("fleet/shared/c3.json").contains("server-pushes-back"));
    assert!(!ids("fleet/shared").contains("server-pushes-back"));
}

#[test]
fn damaged_and_doubled_runs_are_named_and_the_rest_count() {
    let folder = four_on_a_plateau();
    fs::copy(folder.path().join("0.json"), folder.path().join("again.json")).unwrap();
    fs::write(folder.path().join("cut.json"), &run("c2").to_string()[..5000]).unwrap();
    fs::write(folder.path().join("c1.log"), "not a run").unwrap();
    let fleet = fleet(folder.path(), &[]);
    assert_eq!(column(&fleet["problems"], "kind"), json!(["unreadable", "duplicate"]));
    assert!(fleet["problems"][0]["message"].as_str().unwrap().contains("cut.json"));
    assert_eq!(fleet["problems"][0]["host"], "c2");
    assert_eq!((&fleet["clients"], &fleet["diagnosis"]["limit"]), (&json!(5), &json!("server_capacity")));
}

#[test]
fn only_what_may_have_been_another_nodes_run_counts_as_a_client() {
    let cases = [("e.json", "", 5), ("e.json", "\0\0", 5), ("a-ckpt.json", "{", 4), ("notes.json", r#"{"a": 1}"#, 4)];
    for (name, contents, clients) in cases {
        let folder = four_on_a_plateau();
        fs::write(folder.path().join(name), contents).unwrap();
        let fleet = fleet(folder.path(), &[]);
        assert_eq!(
            (&fleet["clients"], &fleet["problems"][0]["kind"]),
            (&json!(clients), &json!("unreadable")),
            "{name}"
        );
    }
}

#[test]
fn stragglers_are_explained_by_the_address_that_only_they_use() {
    let fleet = fleet(&fixture("fleet/two-addresses"), &[]);
    assert_eq!(column(&fleet["explanations"], "hosts"), json!([["gpu05", "gpu06"]]));
    let shared = json!([{ "what": "server address", "value": "127.0.0.2", "peers": "127.0.0.1" }]);
    assert_eq!((&fleet["explanations"][0]["shared"], &fleet["problems"]), (&shared, &json!([])));
    assert_eq!(fleet["nodes"][5]["diagnosis"]["limit"], "beyond_client");
    // All six and the server ran on the same two cores, and each connection stopped at 8 requests.
    assert!(!fleet.to_string().contains("client_cpu") && !fleet["advice"].to_string().contains("for one node"));
    nfstune().arg("fleet").arg(fixture("fleet/two-addresses")).args(["--fail-on", "warning"]).assert().code(1);
    let text = stdout(&nfstune().arg("fleet").arg(fixture("fleet/two-addresses")).output().unwrap());
    assert!(
        text.starts_with(
            "2 of 6 nodes fall behind the rest. gpu05 and gpu06, and only they, have the server address 127.0.0.2."
        ),
        "{text}"
    );
}

#[test]
fn stragglers_at_one_address_are_explained_by_their_interface() {
    let on_link = |number: usize, driver: &str, mtu: &str| {
        let text = saved(&format!("two-addresses/gpu0{number}")).to_string().replace("127.0.0.2", "127.0.0.1");
        let mut run: Value = serde_json::from_str(&text).unwrap();
        run["host"]["links"]["route:127.0.0.1"] = "eth0".into();
        run["host"]["links"]["/sys/class/net/eth0/device/driver"] = format!("../drivers/{driver}").into();
        run["host"]["files"]["/sys/class/net/eth0/mtu"] = mtu.into();
        run
    };
    let runs = (1..=6)
        .map(|number| if number < 5 { on_link(number, "mlx5_core", "9000") } else { on_link(number, "ice", "1500") });
    let summary = fleet(folder_of(runs).path(), &[])["summary"].to_string();
    assert!(summary.contains("gpu05 and gpu06, and only they, have MTU 1500 and the driver ice."), "{summary}");
}

#[test]
fn the_page_names_the_server_and_redaction_keeps_the_explanation() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("gpu07.json"), "{").unwrap();
    let page = |flags: &[&str]| {
        let mut command = nfstune();
        stdout(
            &command.arg("fleet").args([&fixture("fleet/two-addresses"), folder.path()]).args(flags).output().unwrap(),
        )
    };
    assert!(page(&["--format", "html"]).contains("Server 127.0.0.1 and 127.0.0.2 · Export /srv"));
    for format in ["text", "html", "markdown", "json"] {
        let hidden = page(&["--format", format, "--redact"]);
        let kept = page(&["--format", format, "--redact", "--keep-addresses"]);
        assert!(hidden.contains("have the server address 127.128.0.") && !hidden.contains("127.0.0."), "{hidden}");
        assert!(kept.contains("have the server address 127.0.0.2"), "{kept}");
        for name in ["gpu0", "/srv", "/data", "two-addresses", folder.path().to_str().unwrap()] {
            assert!(!hidden.contains(name) && !kept.contains(name), "{name} is in the {format}");
        }
    }
}

/// What `check --no-load -o` saves of one mount, with these texts replaced in the node's files.
fn at_rest(host: &str, mount_point: &str, changes: &[(&str, &str)]) -> Value {
    let mut run = renamed(saved("two-addresses/gpu01"), host);
    (run["series"], run["start_at"]) = (json!([]), Value::Null);
    let moved = run.to_string().replace("/data", mount_point).replace(":/srv", &format!(":/srv{mount_point}"));
    serde_json::from_str(&changes.iter().fold(moved, |text, (from, to)| text.replace(from, to))).unwrap()
}

#[test]
fn without_load_nodes_are_grouped_by_how_they_differ() {
    let (read_only, old) = (("rw,vers", "ro,vers"), ("6.12.122", "6.1.0"));
    let node = |host: &str, data: &[_], ckpt: &[_]| vec![at_rest(host, "/data", data), at_rest(host, "/ckpt", ckpt)];
    let alike = ["a", "b", "c", "d", "e"].map(|host| node(host, &[], &[])).concat();
    let gate = |runs: &TempDir| nfstune().arg("fleet").arg(runs.path()).args(["--fail-on", "error"]).output().unwrap();
    let output = gate(&folder_of(alike.clone()));
    assert!(output.status.success() && stdout(&output).starts_with("All 5 nodes are set up alike."), "{output:?}");

    let unlike = [
        node("ro1", &[], &[read_only]),
        node("ro2", &[], &[read_only]),
        node("old", &[old], &[old]),
        node("other", &[(":/srv/data", ":/attic")], &[]),
        vec![at_rest("short", "/data", &[])],
    ];
    let fleet = fleet(folder_of([alike, unlike.concat()].concat()).path(), &[]);
    let line = |drift: &Value| {
        let [found] = &drift["differences"].as_array().unwrap()[..] else { panic!("{drift}") };
        format!("{} {} {}", drift["hosts"], found["mount_points"], found["what"]).replace('"', "")
    };
    let lines: Vec<String> = fleet["drift"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(lines, ["[ro1,ro2] [/ckpt] ro", "[old] [] kernel", "[short] [/ckpt] mount", "[other] [/data] export"]);
    assert_eq!((&fleet["problems"], &fleet["stragglers"], &fleet["clients"]), (&json!([]), &json!([]), &json!(10)));
    assert!(column(&fleet["findings"], "id").to_string().contains("fleet-drift"));
}

/// The drift as `HOSTS MOUNT WHAT VALUE`, sorted.
fn drift_of(runs: Vec<Value>) -> Vec<String> {
    let fleet = fleet(folder_of(runs).path(), &[]);
    let lines = fleet["drift"].as_array().unwrap().iter().flat_map(|drift| {
        drift["differences"].as_array().unwrap().iter().map(|found| {
            let line = format!("{} {} {} {}", drift["hosts"], found["mount_points"], found["what"], found["value"]);
            line.replace(['"', '[', ']'], "")
        })
    });
    let mut lines: Vec<String> = lines.collect();
    lines.sort();
    lines
}

/// Nodes with /data alone.
fn plain_nodes() -> Vec<Value> {
    ["a", "b", "c", "d", "e"].map(|host| at_rest(host, "/data", &[])).into()
}

#[test]
fn an_extra_mount_swapped_exports_and_a_mount_that_most_lack_are_drift() {
    let with = |more: Vec<Value>| drift_of([plain_nodes(), more].concat());
    assert_eq!(with(vec![at_rest("a", "/tmp2", &[])]), ["a /tmp2 mount a mount that most do not have"]);
    let mut automount = at_rest("a", "/tmp2", &[]);
    automount["host"]["links"]["automounted:/tmp2"] = "".into();
    assert_eq!(with(vec![automount]), [""; 0]);

    let missing = |host| at_rest(host, "/ckpt", &[("/proc/self/mount", "/proc/self/none")]);
    let most_lack = [at_rest("a", "/ckpt", &[])].into_iter().chain(["b", "c", "d", "e"].map(missing));
    assert_eq!(with(most_lack.collect()), ["b,c,d,e /ckpt mount not mounted"]);

    let swapped =
        [at_rest("f", "/data", &[(":/srv/data", ":/srv/ckpt")]), at_rest("f", "/ckpt", &[("v/ckpt", "v/data")])];
    let found =
        with(["a", "b", "c", "d", "e"].map(|host| at_rest(host, "/ckpt", &[])).into_iter().chain(swapped).collect());
    assert!(
        found.len() == 2 && found.iter().all(|line| line.starts_with("f /") && line.contains(" export ")),
        "{found:?}"
    );

    let own = |host| at_rest(host, "/own", &[(":/srv/own", &format!(":/nodes/{host}"))]);
    assert_eq!(drift_of(vec![own("a"), own("b")]), [""; 0]);
}

#[test]
fn a_kernel_is_judged_among_all_nodes_and_not_among_the_few_with_some_mount() {
    let old = [("6.12.122", "6.1.0")];
    let few = [at_rest("a", "/x", &[]), at_rest("f", "/x", &old), at_rest("g", "/x", &old)];
    let found =
        drift_of([&plain_nodes()[..], &[at_rest("f", "/data", &old), at_rest("g", "/data", &old)], &few].concat());
    let kernels: Vec<_> = found.iter().filter(|line| line.contains("kernel")).collect();
    assert!(kernels.len() == 1 && kernels[0].starts_with("f,g "), "{found:?}");
}

#[test]
fn nothing_to_read_is_an_error_that_names_the_path() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().to_owned(), folder.path().join("missing.json")] {
        let output = nfstune().arg("fleet").arg(&path).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr(&output).contains(path.to_str().unwrap()));
    }
}

#[test]
fn the_gate_tests_the_fleets_total() {
    let folder = four_on_a_plateau();
    for (expected, status) in [("3MB/s", 0), ("5MB/s", 1)] {
        nfstune().arg("fleet").arg(folder.path()).args(["--expect", expected]).assert().code(status);
    }
}

#[test]
fn many_nodes_with_many_problems_fit_under_eighty_lines() {
    let runs = ["c1", "c2", "c3", "c4"].map(run);
    let folder = folder_of((0..40).map(|index| {
        let mut run = renamed(runs[index % 4].clone(), &format!("node{index}"));
        run["host"]["files"]["/proc/sys/kernel/osrelease"] = format!("6.{index}.0").into();
        run["outcome"] = "interrupted".into();
        run
    }));
    (0..30).for_each(|index| fs::write(folder.path().join(format!("lost{index}.json")), "{").unwrap());
    for columns in ["120", "80"] {
        let text = stdout(&nfstune().arg("fleet").arg(folder.path()).env("COLUMNS", columns).output().unwrap());
        assert!(text.lines().count() < 80 && text.contains("more; --json"), "{text}");
    }
}

#[test]
fn a_host_name_stays_text_in_the_page_and_no_run_is_overwritten() {
    let folder = folder_of([run("c1"), run("c2"), renamed(run("c3"), "<i>x"), run("c4")]);
    let write = |name| nfstune().arg("fleet").arg(folder.path()).arg("-o").arg(folder.path().join(name)).assert();
    write("fleet.html").success();
    let page = fs::read_to_string(folder.path().join("fleet.html")).unwrap();
    assert!(page.contains("&lt;i&gt;x") && !page.contains("<i>x") && page.contains("<svg"));
    write("0.json").code(2);
}

#[test]
fn the_manual_links_each_recipe() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let manual = ["fleet.md", "check.md"].map(|page| fs::read_to_string(docs.join(page)).unwrap()).concat();
    for recipe in fs::read_dir(docs.join("recipes")).unwrap() {
        let link = format!("(recipes/{})", recipe.unwrap().file_name().display());
        assert!(manual.contains(&link), "{link}");
    }
}
