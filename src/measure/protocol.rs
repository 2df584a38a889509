//! What the parent and its worker say to each other, as one line of JSON each.

use std::ffi::OsString;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::run::{Target, Workload};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by `Address`.
    Resolve { host: String },
    /// Enters private namespaces, and makes the first of these mounts that the server accepts. Answered by `Mounted`.
    Mount { attempts: Vec<MountAttempt> },
    /// Answered by `Opened`.
    Open(Opening),
    /// Moves to this depth.
    Hold(Hold),
    /// Answered by `Histogram`, with what was recorded since the last one.
    TakeHistogram,
    /// Stops reading, and waits for what is in flight.
    Rest,
    /// Answered by `Prepared`.
    Prepare { folder: OsString, bytes: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MountAttempt {
    pub source: String,
    pub options: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Opening {
    /// Absolute.
    pub path: OsString,
    /// The path as messages name it.
    pub name: String,
    /// Files to use in place of a search.
    pub files: Option<Vec<crate::run::DataFile>>,
    pub workloads: Vec<Workload>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub workload: Workload,
    pub depth: u32,
    pub stagger: Duration,
    pub max_bytes_per_second: Option<f64>,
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
    Prepared(Target),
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
