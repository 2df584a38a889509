//! `nfstune inspect`.

use std::path::PathBuf;

use anyhow::Result;

use super::advice_flags::AdviceArgs;
use super::exit::{Exit, Gates};
use super::output;
use crate::report::inspect_json::InspectJson;
use crate::report::terminal;
use crate::workflow::inspect::{self, Request};

const EXAMPLES: &str = "\
Examples:
  # Every NFS mount of this node
  nfstune inspect
  # One mount; exit 1 on a warning
  nfstune inspect /data --fail-on warning
  # Another node, from its sosreport
  nfstune inspect --from sosreport-node7/
  # Pasted output of mount, nfsstat -m, mountstats or nfsiostat
  nfstune inspect --from ticket.txt
  # Many nodes at once
  pdsh -w 'gpu[01-60]' cat /proc/self/mountstats | nfstune inspect --from -";

/// Show the NFS mounts, their settings and what is wrong with them, without touching a mount
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A mount point, a path under one, or an export [default: every NFS mount]
    #[arg(value_name = "MOUNT")]
    mount: Option<PathBuf>,
    /// Read pasted output (`-` is standard input), a copy of mountstats, an unpacked sosreport, a copied root or a saved run
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// See the mounts of this process, such as one in a container
    #[arg(long, value_name = "N")]
    pid: Option<u32>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    advice: AdviceArgs,
    #[command(flatten)]
    gates: Gates,
}

pub fn run(args: Args) -> Result<Exit> {
    let request = Request { mount: args.mount, from: args.from, pid: args.pid };
    let nodes = inspect::inspect(&request, &args.advice.adviser()?)?;
    if args.json {
        output::print_json(&InspectJson::of(&nodes))?;
    } else {
        output::print(terminal::inspect::render(&nodes, request.from.as_deref(), output::style()))?;
    }
    let findings: Vec<_> = nodes.iter().flat_map(|node| &node.findings).cloned().collect();
    let exit = args.gates.judge(None, &findings);
    // Freeing thousands of mounts one by one would only delay the exit.
    std::mem::forget(nodes);
    Ok(exit)
}
