//! The flags that bound the load of `sweep` and `check`.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::plan::{Bounds, MAX_DEPTH};
use crate::units::{self, MIB};

const LARGEST_BLOCK_BYTES: u64 = 64 * MIB;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Bounds")]
pub struct BoundsArgs {
    /// Keep at most N reads or writes in flight [default: 1024 NFS requests, or twice the slots]
    #[arg(long, value_name = "N", value_parser = depth_parser())]
    pub max_depth: Option<u32>,
    /// End within this time [default: up to 60s for each block size; most need a few seconds]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    pub budget: Option<Duration>,
    /// Read or write at most this much in all
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    max_bytes: Option<u64>,
    /// Never go faster than this, such as 2GB/s
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    max_rate: Option<f64>,
    /// Show the plan, and make no load
    #[arg(long)]
    pub dry_run: bool,
}

impl BoundsArgs {
    pub fn bounds(&self) -> Bounds {
        Bounds { max_bytes: self.max_bytes, max_bytes_per_second: self.max_rate, ..Bounds::default() }
    }
}

pub fn depth_parser() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=MAX_DEPTH.into())
}

pub fn parse_block(text: &str) -> Result<u64> {
    let bytes = units::parse_size(text)?;
    ensure!((512..=LARGEST_BLOCK_BYTES).contains(&bytes), "a block must be from 512 bytes to 64 MiB, such as 4k or 1M");
    Ok(bytes)
}
