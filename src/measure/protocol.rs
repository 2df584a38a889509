//! What the parent and its worker say to each other, as one line of JSON each.

use std::ffi::OsString;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plan::ScratchBound;
use crate::run::{DataFile, Eviction, Saves, Target, TrialSettings, Workload};

/// What a worker calls itself, whatever the name of the program's file.
pub const WORKER_NAME: &str = env!("CARGO_PKG_NAME");
/// Where a worker mounts, in its own namespace. To the node it stays an empty folder.
pub const MOUNT_POINT: &str = "/run/nfstune/mnt";
/// How long a worker whose parent has hung up gets to close its files and its mount in good order.
pub const GRACE: Duration = Duration::from_secs(3);
/// The same for one that has to finish its writes and remove its files.
pub const CLEAN_UP_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by `Address`.
    Resolve { host: String },
    /// Enters private namespaces, and makes the first of these mounts that the server accepts. Answered by `Mounted`.
    Mount { attempts: Vec<MountAttempt>, settings: TrialSettings, access: Access },
    /// Answered by `Opened`.
    Open(Opening),
    /// Moves to this depth.
    Hold(Hold),
    /// Answered by `Histogram`, with what was recorded since the last one.
    TakeHistogram,
    /// Answered by `Saved`, once the data is on the server's disks.
    Save(SaveOrder),
    /// Stops the load, waits for what is in flight, and empties the scratch files.
    Rest,
    /// Answered by `Prepared`.
    Prepare { folder: OsString, bytes: u64 },
    /// Answered by `Link`.
    ReadLink { path: OsString },
    /// Drops these files, and those under these folders, from the page cache. Answered by `Evicted`.
    Evict { paths: Vec<OsString> },
    /// Each path is answered by `Probed`, whenever its server answers.
    Probe { paths: Vec<OsString> },
    /// From now on, each signal that the worker gets comes back as `Witnessed`.
    Witness,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MountAttempt {
    pub source: String,
    pub options: String,
}

/// What may be done on a private mount.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    Writable,
    /// Writable, with the option `sync`.
    Synchronous,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opening {
    /// Absolute.
    pub path: OsString,
    /// The path as messages name it.
    pub name: String,
    /// Files to use in place of a search.
    pub files: Option<Vec<DataFile>>,
    pub workloads: Vec<Workload>,
    pub scratch: ScratchBound,
    /// Whether it is only asked what could run, so that no scratch file is made.
    pub is_dry_run: bool,
}

impl Opening {
    pub fn writes(&self) -> bool {
        self.workloads.iter().any(|workload| !workload.operation.is_read())
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SaveOrder {
    pub streams: u32,
    pub block_bytes: u64,
    pub bytes_each: u64,
    pub max_bytes_per_second: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub workload: Workload,
    pub depth: u32,
    pub stagger: Duration,
    pub max_bytes_per_second: Option<f64>,
}

/// The new test data, and what became of the unfinished files that other runs had left in its folder.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prepared {
    pub target: Target,
    pub removed_bytes: u64,
    pub unfinished_bytes: u64,
}

/// What came of one small request to a mount. The texts are the system's words for an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Given,
    /// No request was made, since the path does not lead this user to the mount.
    OutOfReach(String),
    Refused(String),
    Error(String),
    /// By this later mount.
    Covered {
        mount_point: String,
        fs_type: String,
    },
    /// `moves_data` tells whether other requests were answered meanwhile.
    Silent {
        seconds: f64,
        moves_data: bool,
    },
}

/// The greatest depth of a workload, or why it cannot run.
pub type Reach = Result<u32, String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Address(IpAddr),
    Mounted(MountAttempt),
    /// With the reach of each workload, in their order.
    Opened(Target, Vec<Reach>),
    Histogram(Vec<(u64, u64)>),
    Saved(Saves),
    Prepared(Prepared),
    Link(Option<OsString>),
    Evicted(Eviction),
    Witnessed(i32),
    Probed(usize, Answer),
    /// A private mount cannot be made.
    Unavailable(String),
    /// In place of any answer, or unasked when reads keep failing.
    Failed(String),
}

pub fn encode(message: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
