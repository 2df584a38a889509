//! `nfstune sweep`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::advice_flags::AdviceArgs;
use super::bounds::{BoundsArgs, depth_parser, parse_block};
use super::conclude::Ending;
use super::exit::{Exit, Gates};
use super::output;
use crate::plan::schedule::{self, Slots};
use crate::plan::{Bounds, ScratchBound, saves};
use crate::report::json::Tagged;
use crate::report::terminal;
use crate::run::Pattern;
use crate::units::{self, MIB};
use crate::workflow::outputs::Content;
use crate::workflow::saving;
use crate::workflow::sweep::{self, Progress, Request};

const SLOT_LENGTH: Duration = Duration::from_secs(10);
/// With `--start-at` and no `--clients`, the scratch space is shared as if among this many.
const USUAL_FLEET_NODES: u32 = 10;

const EXAMPLES: &str = "\
Examples:
  # Measure reads, with no root, and save the run
  nfstune sweep /data -o run.json
  # Measure writes, to scratch files that are removed again
  nfstune sweep /ckpt/me --write -o save.json
  # Also measure the advice, on private mounts
  sudo nfstune sweep /data --block 1M --trial
  # Measure an export that this node has not mounted
  sudo nfstune sweep nas:/export
  # Exit 1 on a slow node
  nfstune sweep /data --block 1M --expect 10GB/s";

/// Measure reads or writes with more and more in flight, name the limit, and give the fix
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file, a folder or a mount point; or HOST:/EXPORT, which needs root and includes trials
    path: PathBuf,
    /// Measure writes instead of reads, in the folder PATH: 1 MiB direct writes, and buffered streams that end in fsync
    #[arg(long)]
    write: bool,
    /// Measure with blocks of this size; may be repeated [default: 1 MiB sequential, 4 KiB random, a buffered stream]
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_block)]
    block: Vec<u64>,
    /// Read or write this way; may be repeated [default: sequential from 128 KiB up, else random]
    #[arg(long, value_delimiter = ',')]
    pattern: Vec<Pattern>,
    /// Also measure other settings, on private mounts; needs root
    #[arg(long)]
    trial: bool,
    /// Let trials briefly change the node's slot settings, even if autofs, systemd or a kubelet could mount meanwhile
    #[arg(long)]
    host_wide: bool,
    /// Mount options for HOST:/EXPORT, such as vers=3,rsize=262144
    #[arg(long, value_name = "OPTIONS")]
    options: Option<String>,
    /// Save the run, for `report`, `patch`, `compare` and `fleet`; %h is the host's name
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    bounds: BoundsArgs,
    /// Let the files of --write take this much space [default: 4 GiB, or a tenth of what is free]
    #[arg(long, value_name = "SIZE", value_parser = parse_scratch_size, requires = "write", help_heading = "Bounds")]
    scratch_size: Option<u64>,
    /// Keep exactly these numbers of reads or writes in flight, such as 1,8,64
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = depth_parser(), help_heading = "Fixed plan")]
    depths: Option<Vec<u32>>,
    /// Measure each step for this long [default: until it is steady; 10s with --start-at]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, help_heading = "Fixed plan")]
    step_time: Option<Duration>,
    /// Begin at this moment, so that many nodes keep in step: RFC 3339, seconds since 1970, HH:MM[:SS] in UTC, or +30s
    #[arg(long, value_name = "TIME", value_parser = parse_start, help_heading = "Fixed plan")]
    start_at: Option<Timestamp>,
    #[command(flatten)]
    advice: AdviceArgs,
    #[command(flatten)]
    gates: Gates,
}

fn parse_scratch_size(text: &str) -> Result<u64> {
    let bytes = units::parse_size(text)?;
    ensure!(bytes >= MIB, "the scratch space must be 1 MiB or more, such as 16G");
    Ok(bytes)
}

fn parse_start(text: &str) -> Result<Timestamp> {
    units::parse_moment(text, Timestamp::now())
        .context("not a moment; write it like 2030-01-31T14:00:00Z, 14:00 or +30s")
}

impl Args {
    fn request(&self, clients: Option<u32>) -> Result<Request> {
        if let Some((deepest, most)) = self.depths.iter().flatten().max().zip(self.bounds.max_depth) {
            ensure!(*deepest <= most, "--depths goes to {deepest}, past --max-depth {most}; change one of them");
        }
        let slot_length = self.step_time.unwrap_or(SLOT_LENGTH);
        let slots = self.start_at.filter(|_| self.depths.is_some()).map(|start| Slots { start, length: slot_length });
        let nodes = clients.or(self.start_at.map(|_| USUAL_FLEET_NODES)).unwrap_or(1);
        let scratch =
            ScratchBound { bytes: self.scratch_size, other_nodes: nodes.saturating_sub(1), with_trials: false };
        let mut request = Request {
            path: self.path.clone(),
            options: self.options.clone(),
            workloads: match self.write {
                true => saves::workloads(&self.block, &self.pattern)?,
                false => schedule::workloads(&self.block, &self.pattern),
            },
            depths: self.depths.clone(),
            step_time: slots.map(|slots| slots.length).or(self.step_time),
            start_at: self.start_at,
            slots,
            max_depth: self.bounds.max_depth,
            budget: self.bounds.budget,
            bounds: Bounds { scratch, ..self.bounds.bounds() },
            trial: self.trial,
            host_wide: self.host_wide,
        };
        request.bounds.scratch.with_trials = request.with_trials();
        ensure!(
            self.options.is_none() || request.export().is_some(),
            "--options is for HOST:/EXPORT; a path keeps its mount's own"
        );
        Ok(request)
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let adviser = args.advice.adviser()?;
    let request = args.request(adviser.flags.clients)?;
    if args.bounds.dry_run {
        return match sweep::dry_run::preview(&request, &adviser) {
            Ok(preview) if args.json => output::print_json(&Tagged::new("plan", &preview)).map(|()| Exit::Done),
            Ok(preview) => output::print(terminal::preview::render(&preview, output::style())).map(|()| Exit::Done),
            Err(halt) => Exit::of_halt(halt),
        };
    }
    let destination = |name| saving::destination(name, Content::Run, vec![args.path.clone()]);
    let file = args.output.as_deref().map(destination).transpose()?;
    match sweep::sweep_this_node(&request, &adviser, &mut tell) {
        Ok(run) => Ending::of(run, &adviser, file.as_deref(), args.json, &args.gates)?.exit(),
        Err(halt) => Exit::of_halt(halt),
    }
}

fn tell(progress: Progress) {
    output::tell(&match progress {
        Progress::Note(note) => note.to_owned(),
        Progress::Series(workload) => format!("Sweeping {workload}"),
        Progress::Trial(settings, _) if settings.is_unchanged() => "Trial baseline".to_owned(),
        Progress::Trial(settings, workload) => format!("Trial with {settings}, {workload}"),
        Progress::Step(step) => terminal::sweep::progress_line(step),
    });
}
