//! `nfstune watch`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::advice_flags::AdviceArgs;
use super::conclude::Ending;
use super::exit::{Exit, Gates};
use super::output;
use crate::host::Source;
use crate::import::samples::Wanted;
use crate::measure::watch::Order;
use crate::observe::MountState;
use crate::report::terminal;
use crate::units;
use crate::workflow::outputs::Content;
use crate::workflow::saving;
use crate::workflow::watch::{self, Progress, Request, Watched, surviving_panics};

const ONLY_LIVE: [&str; 6] = ["command", "duration", "evict", "prometheus", "pid", "root"];
const USUAL_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// The live view repeats its headings after this many lines.
const LINES_TO_A_HEADING: usize = 20;

const EXAMPLES: &str = "\
Examples:
  # Run a job, and say why it is slow
  nfstune watch /data -o load.json -- python load.py
  # The same, with the job's files dropped from the cache first
  nfstune watch /data --evict /data/model -- python load.py
  # Watch a job that is already running
  nfstune watch --duration 1m
  # Exit 1 if the mount has slowed down
  nfstune watch --baseline good.json --fail-on warning -- make
  # Use two copies of /proc/self/mountstats
  nfstune watch --from before.txt after.txt
  # Keep writing metrics for every busy mount
  nfstune watch --prometheus /var/lib/node_exporter/nfs.prom

If the command fails, nfstune exits with its status. Otherwise it exits 2 if
the mount is stalled at the end.";

/// Find why a job is slow, from the mount's counters; it adds no load
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A mount point, or any path under one [default: the busiest NFS mount]
    mount: Option<PathBuf>,
    /// Run this, and watch until it ends
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// Diagnose samples that were taken earlier: copies of mountstats, nfsiostat's output, or Prometheus's JSON
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ONLY_LIVE)]
    from: Vec<PathBuf>,
    /// With --from, the node to diagnose where the files hold several [default: the busiest]
    #[arg(long, value_name = "NAME", requires = "from")]
    node: Option<String>,
    /// Stop watching after this time; the command goes on [default: until the command ends, or Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    duration: Option<Duration>,
    /// Read the counters this often; with --from, the interval that nfsiostat ran with [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    interval: Option<Duration>,
    /// Compare with an earlier watch or sweep of this mount
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,
    /// First drop these files, or those under these folders, from this node's page cache
    #[arg(long, value_name = "PATH", num_args = 1..)]
    evict: Vec<PathBuf>,
    /// Save the run, for `report`, `patch`, `compare` and --baseline; %h is the host's name
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    /// Print the result as JSON; the command's standard output goes to standard error
    #[arg(long)]
    json: bool,
    /// Keep FILE current for node_exporter's textfile collector, with the named mount or else every busy one
    #[arg(long, value_name = "FILE")]
    prometheus: Option<PathBuf>,
    /// When to print a line for each sample on standard error; `auto` is on a terminal
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    live: When,
    /// Do not run nvidia-smi
    #[arg(long)]
    no_gpu: bool,
    /// Look at the mounts of process N, such as one in a container
    #[arg(long, value_name = "N")]
    pid: Option<u32>,
    /// Read /proc and /sys under DIR, such as a host's root in a container
    #[arg(long, value_name = "DIR", default_value = "/", hide_default_value = true)]
    root: PathBuf,
    #[command(flatten)]
    advice: AdviceArgs,
    #[command(flatten)]
    gates: Gates,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum When {
    Auto,
    Always,
    Never,
}

fn parse_interval(text: &str) -> Result<Duration> {
    let interval = units::parse_duration(text)?;
    ensure!(interval >= SHORTEST_INTERVAL, "the interval must be at least 10ms");
    Ok(interval)
}

pub fn run(args: Args) -> Result<Exit> {
    let adviser = args.advice.adviser()?;
    let inputs: Vec<PathBuf> = args.baseline.iter().chain(&args.evict).chain(&args.from).cloned().collect();
    let file = args.output.map(|name| saving::destination(&name, Content::Run, inputs.clone())).transpose()?;
    if !args.from.is_empty() {
        let wanted = Wanted { mount: args.mount, node: args.node, interval: args.interval };
        let note = |note: &str| output::tell(&format!("nfstune: {note}"));
        let run = watch::import(&args.from, wanted, args.baseline.as_deref(), note)?;
        return Ending::of(run, &adviser, file.as_deref(), args.json, &args.gates)?.exit();
    }
    let others = inputs.into_iter().chain(file.clone()).collect();
    let textfile = args.prometheus.map(|name| saving::destination(&name, Content::Metrics, others)).transpose()?;
    let request = Request {
        order: Order {
            source: Source { root: args.root, pid: args.pid },
            mount: args.mount,
            interval: args.interval.unwrap_or(USUAL_INTERVAL),
            duration: args.duration,
            evict: args.evict,
            command: args.command,
            keep_stdout_clear: args.json,
            gpus: !args.no_gpu,
            every_busy_mount: textfile.is_some(),
        },
        baseline: args.baseline,
        file,
        textfile,
        advice_flags: adviser.flags.clone(),
        live: args.live == When::Always || args.live == When::Auto && std::io::stderr().is_terminal(),
    };
    let Watched { run, status } = match watch::watch(&request, &mut teller(&request.order)) {
        Ok(watched) => watched,
        Err(halt) => return Exit::of_halt(halt),
    };
    let file = request.file.as_deref();
    let ending = surviving_panics(|| Ending::of(run?, &adviser, file, args.json, &args.gates));
    let Some(status) = status else { return ending?.exit() };
    // Only what was asked for can fail a command that succeeded.
    let is_owed_more = file.is_some() || args.gates.expectation().asks_anything();
    let Ending { exit, printed } = ending.unwrap_or_else(|error| Ending {
        exit: if is_owed_more { Exit::Error } else { Exit::Done },
        printed: Err(error),
    });
    if let Err(error) = printed {
        output::tell(&format!("nfstune: {error:#}"));
    }
    Ok(if status == 0 { exit } else { Exit::Command(status) })
}

/// Whole lines only, and none while the mount is idle under a command, whose output shares the terminal.
fn teller(order: &Order) -> impl FnMut(Progress) + use<> {
    let (mut lines, shares_terminal) = (0, !order.command.is_empty());
    move |progress| match progress {
        Progress::Note(note) => output::tell(&format!("nfstune: {note}")),
        Progress::Sample(status) if shares_terminal && status.point.state == MountState::Idle => {}
        Progress::Sample(status) => {
            if lines % LINES_TO_A_HEADING == 0 {
                output::tell(&terminal::live::heading(status));
            }
            output::tell(&terminal::live::line(status));
            lines += 1;
        }
    }
}
