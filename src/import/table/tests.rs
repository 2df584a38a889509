//! Tables and fio's output as people bring them.

use serde_json::{Value, json};

use super::*;

const ROWS: [(f64, f64); 4] = [(1.0, 310.0), (4.0, 1210.0), (16.0, 3520.5), (64.0, 3600.0)];

fn read_with(text: &str, hints: &Hints) -> Result<Table> {
    let mut table = Table::parse(text, hints)?;
    table.narrow(hints)?;
    Ok(table)
}

fn read(text: &str) -> Result<Table> {
    read_with(text, &Hints::default())
}

fn pairs(table: &Table) -> Vec<(f64, f64)> {
    table.points().iter().map(|point| (point.depth, (point.throughput * 1e3).round() / 1e3)).collect()
}

const SPELLINGS: [&str; 26] = [
    "||threads||MB/s||\n|1|310|\n|4|1210|\n|16|3520.5|\n|64|3600|\n",
    "\x1b[32m| threads | MB/s |\x1b[0m\n| 1 | 310 |\n| 4 | 1210 |\n| 16 | 3520.5 |\n| 64 | 3600 |",
    "   threads    MB/s\n0        1   310.0\n1        4  1210.0\n2       16  3520.5\n3       64  3600.0\n",
    "threads,run,MB/s\n1,1,310\n4,1,1210\n4,stddev,7\n16,1,3520.5\n16,max,3700\n64,1,3600\n",
    "jobs,total depth,link (Gb/s),hit rate,MB/s\n1,1,100,1,310\n2,4,100,2,1210\n4,16,100,3,3520.5\n8,64,100,4,3600\n",
    "run,threads,MB/s\nr1,1,310\nr2,4,1210\nSubtotal,5,1520\nr3,16,3520.5\nr4,64,3600\nMax,64,3600\n",
    "Lauf;Threads;MB/s\na;1;310\nb;4;1210\nc;16;3520,5\nd;64;3600\nSumme;85;8640,5\nMittel;21,25;2160,1\n",
    "threads,MB/s,remark\n1,310,\n4,1210,\n16,3520.5,best value\n64,3600,peak\n21,2160,average\n",
    "test,threads,MB/s\nmax read,1,310\nmax read,4,1210\nmax read,16,3520.5\nmax read,64,3600\n",
    "threads,MB/s\n1,310\n4,1210\n16,3520.5\n64,3600\n",
    "Read test, node 7, 2026\n\nthreads;MB/s\n1;310\n;\n4;1.210\n16;3.520,5\n64;3.600\nTotal;8.640,5\n",
    "sep=;\nThreads;Durchsatz (MB/s);Latenz\n1;310;0,4\n4;1 210;0,5\n16;3 520,5;0,6\n64;3 600;2,9\n",
    "iodepth\tlatency_ms\tMB/s\n1\t3\t310\n4\t3\t1,210\n16\t4\t3,520.5\n64\t17\t3,600\n\nMeasured on a Tuesday\n",
    "\"MB/s\",\"Threads\"\n\"310\",\"1\"\n\"1,210\",\"4\"\n\"3,520.5\",\"16\"\n\"3,600\",\"64\"\n",
    "| Queue depth | MB/s |\n|---:|---:|\n| 1 | 310 |\n| 4 | 1,210 |\n| 16 | 3520.5 |\n| 64 | **3600** |\n",
    "Parallel readers   Read rate (MB/s)\n   1     310\n   4    1210\n  16    3520.5\n  64    3600\n",
    "# queue depth throughput (MB/s)\n1 310\n4 1210\n# 8 99\n16 3520.5\n64 3600\n",
    "threads,speed\n1,310 MB/s\n4,1.21 GB/s\n16,3.5205GB/s\n64,3600 MB/s\n",
    "1 310 MB/s\n4 1210 MB/s\n16 3520.5 MB/s\n64 3600 MB/s\n",
    "threads,throughput\n,MB/s\n1,310\n4,1210\n16,3520.5\n64,3600\n",
    "threads,1,4,16,64\nMB/s,310,1210,3520.5,3600\n",
    "> threads,MB/s\n> 1,310\n> 4,1210\n> 16,3520.5\n> 64,3600\n",
    "numjobs,iodepth,IOPS,MB/s\n1,1,31,310\n2,2,121,1210\n4,4,352,3520.5\n4,16,360,3600\n",
    ",run,threads,write MB/s,read MB/s\n0,1,1,9,310\n1,1,4,9,1210\n2,1,16,9,3520.5\n3,1,64,9,3600\n",
    "threads,MB/s\n1,310\n4,1210\nthreads,MB/s\n8,n/a\n16,3520.5\n64,3600\n",
    "QD,MB/s\nQD1,310\nQD4,1.21k\nQD16,3.5205e3\nQD64,3600\n",
];

#[test]
fn every_way_of_saving_a_table_gives_the_same_rows() {
    for text in SPELLINGS {
        let table = read(text).unwrap_or_else(|error| panic!("{text}\n{error}"));
        assert_eq!(pairs(&table), ROWS, "{text}");
        assert_eq!(table.unit.bytes_per_second, Some(1e6), "{text}");
    }
}

#[test]
fn two_bare_columns_are_taken_in_order_and_the_result_says_so() {
    let table = read("1,310\n4,1210\n16,3520.5\n64,3600\n").unwrap();
    assert_eq!((pairs(&table), table.unit), (ROWS.to_vec(), Unit::default()));
    assert!(table.notes[0].contains("--depth-column"));
}

#[test]
fn a_doubtful_mark_follows_its_neighbours_is_named_and_can_be_overruled() {
    let text = "threads;MB/s\n1;310\n4;1,210\n16;3,520\n";
    let table = read(text).unwrap();
    assert_eq!(pairs(&table)[1], (4.0, 1210.0));
    assert!(table.notes[0].contains("`1,210` on line 3 as 1210"), "{:?}", table.notes);
    let overruled = read_with(text, &Hints { decimal_mark: Some(','), ..Hints::default() }).unwrap();
    assert_eq!(pairs(&overruled)[1], (4.0, 1.21));
}

#[test]
fn what_could_be_misread_is_refused_with_the_way_out() {
    let cases = [
        ("threads,MB/s\n1,310\n\n4,1,210\n16,3,520\n", "line 4 has 3 cells"),
        ("threads,MB/s\n1,310\n4,12l0\n16,3520\n", "line 3: `12l0`"),
        ("threads,MB/s\n1,310\nfour,1210\n16,3520\n", "line 3: `four`"),
        ("threads,MB/s\n1,310\n4,-5\n16,3520\n", "line 3"),
        ("threads,latency_ms\n1,3\n4,4\n16,9\n", "--throughput-column"),
        ("threads,seconds\n1,100\n4,26\n16,25\n", "same work, give --throughput-column seconds"),
        ("threads,speed\n1,100 s\n4,26 s\n16,25 s\n", "speed is a time"),
        ("date,MB/s\n20260105,100\n20260106,200\n", "--depth-column"),
        ("client memory (GB),MB/s\n1,100\n2,200\n", "--depth-column"),
        ("threads,MB/s\n1767225600,100\n1767225660,200\n", "no measurement"),
        ("job ended on Dec 23 16:35:17 2026\njob ended on Dec 24 16:35:17 2026\n", "cannot tell"),
        ("Dec 23 2026\nDec 24 2026\n", "cannot tell"),
        ("4k,310\n64k,1200\n", "cannot tell"),
        ("threads,real\n1,1m40.2s\n4,0m26.0s\n", "real is a time"),
        ("threads,Dauer\n1,100\n4,26\n16,25\n", "falls as a time would"),
        ("310 1\n1210 4\n3520 16\n", "--depth-column 2 --throughput-column 1"),
        ("threads,MB/s\n1,950M\n4,1.8G\n", "two sizes"),
        ("threads,MB/s\n1,310\n4,1210\n16,35", "looks cut short"),
        ("threads,ms/op\n1,3\n4,4\n", "cannot tell"),
        ("threads,retrans/s\n1,3\n4,40\n", "cannot tell"),
        ("rsize,MB/s\n32,100\n64,200\n", "--depth-column"),
        ("n1: {\nn1:   \"fio version\" : \"fio-3.33\",\n", "--client"),
        ("threads,cpu\n1,10\n4,40\n", "--throughput-column"),
        ("clients,threads,MB/s\n1,1,100\n2,2,200\n", "--depth-column 'clients*threads'"),
        ("3;fio-3.33;m;0;0;4096;455111;113777;9\n", "--output-format=json"),
        ("  read: IOPS=8000, BW=31.2MiB/s (32.8MB/s)\n  read: IOPS=9000, BW=35.2MiB/s (36.8MB/s)\n", "copy all of it"),
        ("threads,p99latency\n1,3\n4,4\n16,9\n", "--throughput-column"),
        ("bs,MB/s\n4,100\n8,200\n16,210\n", "--depth-column"),
        ("nodes,threads,MB/s\n1,1,100\n1,2,200\n2,2,390\n2,4,400\n4,4,400\n", "--only nodes=1"),
        ("threads,old MB/s,new MB/s\n1,3,4\n4,9,12\n", "--throughput-column 'old MB/s'"),
        ("1,310,3\n4,1210,4\n", "--depth-column and --throughput-column"),
        ("bs,threads,MB/s\n4k,1,3\n4k,2,6\n1m,1,300\n1m,2,600\n", "--only bs=1m"),
        ("server,threads,MB/s\na,1,3\na,2,6\nb,1,30\nb,2,60\n", "--only server=a"),
        ("threads,MB/s\n1,3\n2,6\nthreads,IOPS\n1,30\n2,60\n", "second table"),
        ("threads,MB/s\n1,3\n2,6 IOPS\n", "one unit"),
        ("{\"a\": [1, 2]}", "not fio's"),
        ("hello\nworld\n", "no rows of numbers"),
    ];
    for (text, expected) in cases {
        let error = format!("{:#}", read(text).map(|table| pairs(&table)).expect_err(text));
        assert!(error.contains(expected), "{text}\n{error}");
    }
}

#[test]
fn a_rate_over_time_is_preferred_to_a_total() {
    assert_eq!(pairs(&read("threads,total ops,ops/s\n1,900,10\n2,950,20\n").unwrap()), [(1.0, 10.0), (2.0, 20.0)]);
}

#[test]
fn flags_choose_the_columns_and_the_rows() {
    let hints = Hints {
        depth_column: Some("2".into()),
        throughput_column: Some("B".into()),
        only: vec![("bs".into(), "1M".into())],
        ..Hints::default()
    };
    let table = read_with("bs,a,b,c\n4k,1,3,0\n4k,2,6,0\n1m,1,300,0\n1m,2,600,0\n", &hints).unwrap();
    assert_eq!(pairs(&table), [(1.0, 300.0), (2.0, 600.0)]);
}

#[test]
fn a_given_column_must_suit_its_role() {
    let text = "nodes,workers,time,p99 (ms),size (MB),MB/s\n1,1,2 min,3,8,10\n2,2,30 s,4,8,40\n";
    let given = |depth: &str, throughput: &str| {
        let (depth_column, throughput_column) = (Some(depth.into()), Some(throughput.into()));
        read_with(text, &Hints { depth_column, throughput_column, ..Hints::default() }).map(|table| pairs(&table))
    };
    assert_eq!(given("nodes * workers", "time").unwrap(), [(1.0, 30.0), (4.0, 120.0)]);
    for (depth, throughput) in [("time", "MB/s"), ("size (MB)", "MB/s"), ("MB/s", "time"), ("workers", "p99 (ms)")] {
        assert!(given(depth, throughput).unwrap_err().to_string().contains("is no"), "{depth}, {throughput}");
    }
}

#[test]
fn the_plain_text_of_fio_2_counts_in_1024s_and_may_lack_its_start() {
    let result = |rate: &str, depth: u32| {
        format!(
            "t: (groupid=0, jobs=2): err= 0: pid=6: Tue Nov 15 09:20:17 2016\n  read : io=1.0MB, bw={rate}, iops=1, \
             runt=9msec\n  IO depths    : 1=0.1%, 2=99.9%\n     latency   : target=0, window=0, depth={depth}\n"
        )
    };
    let text = result("4096B/s", 2) + &result("4KB/s", 4) + &result("1.5MB/s", 8);
    let table = Table::parse(&text, &Hints::default()).unwrap();
    assert_eq!(pairs(&table), [(4.0, 4096.0), (8.0, 4096.0), (16.0, 1_572_864.0)]);
}

fn job(name: &str, group: u32, options: Value, bytes_per_second: u32) -> Value {
    json!({ "jobname": name, "groupid": group, "job options": options, "read": { "bw_bytes": bytes_per_second } })
}

fn fio(global: Value, jobs: &[Value]) -> String {
    format!("{:#}\n", json!({ "fio version": "fio-3.33", "global options": global, "jobs": jobs }))
}

#[test]
fn fio_depth_is_iodepth_times_numjobs_with_or_without_group_reporting() {
    let global = json!({ "ioengine": "libaio", "direct": "1", "numjobs": "2" });
    let clone = job("b", 1, json!({ "iodepth": "8", "stonewall": "" }), 300);
    let text = fio(global, &[job("a", 0, json!({ "iodepth": "2", "group_reporting": "" }), 200), clone.clone(), clone]);
    assert_eq!(pairs(&read(&text).unwrap()), [(4.0, 200.0), (16.0, 600.0)]);
}

#[test]
fn a_job_that_waits_for_another_is_a_row_of_its_own() {
    let jobs = [job("a", 0, json!({ "iodepth": "2" }), 5), job("b", 0, json!({ "iodepth": "8", "wait_for": "a" }), 9)];
    let quoted: String = fio(json!({}), &jobs).lines().map(|line| format!("> {line}\n")).collect();
    assert_eq!(pairs(&read(&quoted).unwrap()), [(2.0, 5.0), (8.0, 9.0)]);
}

#[test]
fn fios_plain_text_gives_each_job_once_and_whole() {
    let thrice = include_str!("../../../fixtures/fit/fio-status-interval.txt");
    let table = read(thrice).unwrap();
    assert!(
        matches!(pairs(&table)[..], [(4.0, bytes)] if (bytes / 3_276_800.0 - 1.0).abs() < 0.01),
        "{:?}",
        pairs(&table)
    );
    assert!(table.notes.is_empty());
    let in_bits = read(&thrice.replace("KiB/s (", "Kibit/s (")).unwrap();
    assert_eq!(8.0 * pairs(&in_bits)[0].1, pairs(&table)[0].1);
    assert!(read(&thrice.replace("slat (usec)", "slat (msec)")).unwrap().notes[0].contains("direct=1"));
    let error = read(&thrice.replace("Starting 1 process", "Starting 2 processes")).unwrap_err();
    assert!(error.to_string().contains("started 2 jobs"), "{error}");
}

#[test]
fn a_sync_engine_ignores_iodepth() {
    let table =
        read(&fio(json!({ "ioengine": "psync" }), &[job("a", 0, json!({ "iodepth": "32", "numjobs": "4" }), 9)]));
    assert_eq!(pairs(&table.unwrap()), [(4.0, 9.0)]);
}

#[test]
fn fio_outputs_may_follow_warnings_and_each_other() {
    let one = |depth: &str, rate| fio(json!({}), &[job("a", 0, json!({ "iodepth": depth }), rate)]);
    let text = format!("note: queue depth {{capped}}\n{}fio: done\n{}", one("1", 5), one("2", 10));
    assert_eq!(pairs(&read(&text).unwrap()), [(1.0, 5.0), (2.0, 10.0)]);
    assert!(read(&text[..text.len() - 9]).unwrap_err().to_string().contains("cut short"));
}

#[test]
fn no_damage_makes_a_reader_panic_or_yield_a_wild_number() {
    let mut random = fastrand::Rng::with_seed(3);
    let json = fio(json!({ "bs": "4k" }), &[job("a", 0, json!({ "iodepth": "2" }), 5), job("b", 1, json!({}), 3)]);
    let pieces =
        ["\"", ",", ";", "\n", " ", "|", "#", "e308", "-", "0", ".", "é", "İ", "{", "[", "k", "\t", "MB/s", "µ"];
    for round in 0..600 {
        let mut chars: Vec<char> =
            SPELLINGS.get(round % (SPELLINGS.len() + 3)).unwrap_or(&json.as_str()).chars().collect();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..chars.len());
            chars.splice(at..(at + random.usize(..3)).min(chars.len()), pieces[random.usize(..pieces.len())].chars());
        }
        let text: String = chars.into_iter().collect();
        for point in read(&text).map(|table| table.points()).unwrap_or_default() {
            assert!(
                point.depth > 0.0 && point.throughput > 0.0 && (point.depth * point.throughput).is_finite(),
                "{text}"
            );
        }
    }
}
