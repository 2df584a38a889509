//! The kernel's counters behind the figures, and how other tools show the same ones.

use crate::advice::Assessment;
use crate::report::document::Document;
use crate::run::{Sample, Tool};
use crate::text::count;
use crate::units;

const SAME_COUNTERS: &str = "nfsiostat and mountstats read the same counters, in /proc/self/mountstats. Run \
                             nfsiostat with an interval beside the load and skip its first report, which covers all \
                             the time since mounting.";

const COUNTERPARTS: [[&str; 2]; 6] = [
    ["Round trip", "avg RTT (ms)"],
    ["Client queue", "avg queue (ms); nearly avg exe minus avg RTT"],
    ["On wire", "ops/s × avg RTT ÷ 1000"],
    ["Queued", "ops/s × avg queue ÷ 1000"],
    [
        "Reads/s, Writes/s",
        "ops/s, which is higher where a block is larger than rsize or wsize, and so is several requests",
    ],
    ["Throughput", "kB/s, which counts RPC headers too, in units of 1,024 bytes; here a kB is 1,000 bytes"],
];

const DIFFERENCES: [&str; 3] = [
    "With several connections, nfsiostat (up to nfs-utils 2.9.1) takes its total of operations and its backlog from \
     the last one alone. nfstune adds up all of them.",
    "nfsiostat shows no reads where NFSv4.2 uses READ_PLUS. nfstune counts READ and READ_PLUS together.",
    "Its rpc bklog is divided by the interval as well as by the requests sent, so it is no queue length.",
];

const COLUMNS: &str = "The columns of a call are: operations, transmissions, major timeouts, bytes sent, bytes \
                       received, then the summed milliseconds of queue, round trip and execution, and errors.";

pub fn write(document: &mut Document, assessment: &Assessment) {
    if assessment.analysis.mount.is_none() {
        return;
    }
    document.paragraph(SAME_COUNTERS);
    document.table(
        &["Here", "In nfsiostat's read or write section"],
        COUNTERPARTS.map(|row| row.map(str::to_owned).into()),
    );
    document.list(DIFFERENCES);
    if let Some((what, before, after)) = deciding_samples(assessment) {
        document.section(format!("The kernel's own counters, {what}"), |document| {
            document.paragraph(COLUMNS);
            document.code("text", format!("{}\n\n{}", excerpt(before), excerpt(after)));
        });
    }
}

fn deciding_samples(Assessment { run, analysis, .. }: &Assessment) -> Option<(String, &Sample, &Sample)> {
    if run.imported().is_some_and(|imported| imported.tool != Tool::Mountstats) {
        return None;
    }
    if let Some(watch) = &run.watch {
        let mut samples = watch.frames.iter().map(|frame| &frame.sample).filter(|sample| !sample.mountstats.is_empty());
        return Some(("before and after the job".into(), samples.next()?, samples.next_back()?));
    }
    let lead = analysis.lead_series()?;
    let (deepest, series) = (lead.steps.last()?, run.series.iter().find(|series| series.workload == lead.workload())?);
    let steps =
        series.steps.iter().filter(|step| (step.depth, step.block_bytes) == (deepest.depth, deepest.block_bytes));
    let step = steps.max_by_key(|step| step.load.total().elapsed_us)?;
    let load = count(lead.load_of(deepest) as usize, lead.pattern.load_unit());
    Some((format!("before and after a step with {load}"), &step.before, &step.after))
}

fn excerpt(sample: &Sample) -> String {
    let wanted =
        |line: &&str| ["xprt:", "READ:", "READ_PLUS:", "WRITE:", "COMMIT:"].iter().any(|label| line.starts_with(label));
    let lines = sample.mountstats.lines().map(str::trim).filter(wanted);
    let at = if units::is_a_date(sample.at) { format!("{:.3}", sample.at) } else { units::moment(sample.at) };
    lines.fold(format!("At {at}"), |text, line| text + "\n" + line)
}
