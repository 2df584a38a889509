//! The saved record of a run: raw observations only. Everything else is derived when it is read.

mod command;
mod imported;
mod operation;
mod pause;
mod sample;
mod series;
pub mod store;
mod trial;
mod watch;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use command::{JobCommand, command_line, flag_values};
pub use imported::{Imported, ShownConnection, ShownConnections, Timing, Tool};
pub use operation::Operation;
pub use pause::Pause;
pub use sample::{CpuQuota, LinkFaults, Sample, Socket, ThreadKind, ThreadTime};
pub use series::{Load, Pattern, Saves, Series, SeriesEnd, Silence, Step, StepRole, Tick, Workload};
pub use trial::{Trial, TrialSettings, Trials};
pub use watch::*;

/// The format of the runs that this release saves, which each holds as `schema`.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub schema: u32,
    pub kind: Kind,
    pub tool_version: String,
    /// Without the arguments of a watched command.
    pub command_line: Vec<String>,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    /// The moment that `--start-at` asked for.
    pub start_at: Option<Timestamp>,
    pub outcome: Outcome,
    /// The error that ended the run, where one did.
    pub failure: Option<String>,
    /// Whether names were replaced by `--redact`.
    pub redacted: bool,
    pub advice_flags: AdviceFlags,
    pub host: HostSnapshot,
    pub target: Target,
    pub series: Vec<Series>,
    pub trials: Option<Trials>,
    pub watch: Option<Watch>,
}

impl Run {
    /// A run that has observed nothing yet.
    pub fn begin(kind: Kind, host: HostSnapshot, target: Target, now: Timestamp) -> Self {
        Self {
            schema: FORMAT,
            kind,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            command_line: Vec::new(),
            started_at: now,
            ended_at: now,
            start_at: None,
            outcome: Outcome::Complete,
            failure: None,
            redacted: false,
            advice_flags: AdviceFlags::default(),
            host,
            target,
            series: Vec::new(),
            trials: None,
            watch: None,
        }
    }

    /// The values that the command line gave this flag.
    pub fn flag_values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let apart = self.command_line.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str());
        let joined = self.command_line.iter().filter_map(move |word| word.strip_prefix(flag)?.strip_prefix('='));
        apart.chain(joined).flat_map(|values| values.split(','))
    }

    pub fn imported(&self) -> Option<Imported> {
        self.watch.as_ref()?.imported
    }

    /// If not, its times count from 1970.
    pub fn is_dated(&self) -> bool {
        self.imported().is_none_or(|imported| imported.dated)
    }

    /// Whether it holds only the node's set-up, as a run of `check --no-load` does.
    pub fn is_without_load(&self) -> bool {
        self.series.is_empty() && self.watch.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Sweep,
    Watch,
}

/// How the run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Complete,
    /// SIGINT.
    Interrupted,
    /// SIGTERM or SIGHUP.
    Terminated,
    /// The server stopped answering.
    Stalled,
    Failed,
}

/// What the operator said about the server and the fleet. A later command's own flags take their place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AdviceFlags {
    pub server: Option<String>,
    pub clients: Option<u32>,
    pub target_bytes_per_second: Option<f64>,
}

impl AdviceFlags {
    /// These flags, with `saved` filling the gaps.
    pub fn or(&self, saved: &Self) -> Self {
        Self {
            server: self.server.clone().or_else(|| saved.server.clone()),
            clients: self.clients.or(saved.clients),
            target_bytes_per_second: self.target_bytes_per_second.or(saved.target_bytes_per_second),
        }
    }
}

/// What the host's files say about NFS, by absolute path (`/proc/self/mountstats`, `/etc/fstab`, ...).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostSnapshot {
    pub files: BTreeMap<String, String>,
    /// Symbolic links, with the text of each.
    pub links: BTreeMap<String, String>,
    /// The configuration files that exist and could not be read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unread: BTreeMap<String, Unread>,
    /// Those of `files` that other users may not read. Release 0.1.0 did not record this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<BTreeSet<String>>,
    /// Whether the node has NFS mounts that were left out, since they do not bear on this run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_more_mounts: bool,
}

/// The folder whose being unread stands for all configuration.
pub const ALL_CONFIGURATION: &str = "/etc";

impl HostSnapshot {
    pub fn lacks_configuration(&self) -> bool {
        self.unread.contains_key(ALL_CONFIGURATION)
    }

    /// For samples that another tool took: that no file sets a value then proves nothing.
    pub fn mark_configuration_unread(&mut self) {
        let unread = Unread { reason: "the samples do not include it".into(), is_garbled: false };
        self.unread.insert(ALL_CONFIGURATION.into(), unread);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub reason: String,
    /// Whether the system cannot read it either, so that it configures nothing.
    pub is_garbled: bool,
}

/// What was read, written to or watched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// As the user gave it: a path, or `HOST:/EXPORT`.
    pub path: String,
    pub mount_point: String,
    /// The superblock's `major:minor`.
    pub device: String,
    pub fs_type: String,
    /// Whether the run made its own mount, since the node had none.
    pub private_mount: bool,
    pub files: Vec<DataFile>,
    /// Only a write sweep has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scratch: Option<ScratchSpace>,
}

/// Where a write sweep wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScratchSpace {
    /// The folder, with no symbolic link in it.
    pub path: String,
    /// The most that its files held together.
    pub bytes: u64,
    /// The files that an earlier write sweep left there, because its node crashed.
    pub leftovers: Vec<DataFile>,
}

impl Target {
    pub fn is_nfs(&self) -> bool {
        matches!(self.fs_type.as_str(), "nfs" | "nfs4")
    }

    pub fn data_bytes(&self) -> u64 {
        self.files.iter().fold(0, |total, file| total.saturating_add(file.bytes))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    pub path: String,
    pub bytes: u64,
}
