//! The flags of every command that advises.

use std::path::PathBuf;

use anyhow::Result;

use crate::advice::Adviser;
use crate::run::AdviceFlags;
use crate::{units, workflow};

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Advice")]
pub struct AdviceArgs {
    /// Keep the advice within the vendor's limits for this server; `nfstune rules list` names the profiles
    #[arg(long, value_name = "PROFILE")]
    server: Option<String>,
    /// Size the advice for N nodes that share the server
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    clients: Option<u32>,
    /// The rate that you expect, such as 10GB/s, and want advice for; with --clients, the total of all nodes
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    target: Option<f64>,
    /// Add your own rules from DIR, after those in /etc/nfstune/rules.d
    #[arg(long, value_name = "DIR")]
    rules: Vec<PathBuf>,
}

/// The flags that decide which changes `patch` writes and `verify` checks.
#[derive(Debug, clap::Args)]
pub struct ChangeArgs {
    /// Use this change instead of the run's own advice, such as a cap from `fleet`; may be repeated
    #[arg(long, value_name = "SETTING=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    pub advice: AdviceArgs,
}

impl AdviceArgs {
    /// Loads the rules and checks the flags against them.
    pub fn adviser(&self) -> Result<Adviser> {
        let flags =
            AdviceFlags { server: self.server.clone(), clients: self.clients, target_bytes_per_second: self.target };
        let mut adviser = Adviser::new(workflow::rules::load(&self.rules)?.rules, flags)?;
        adviser.rule_paths = self.rules.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(adviser)
    }
}
