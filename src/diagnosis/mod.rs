//! From a run's observations to its verdict. Pure: it reads no file and no clock.
//!
//! `sweep`, `job`, `trials` and `table` each hold their order of checks. What a detected phenomenon means, and how it is
//! worded, they share in `phenomena`.

mod analysis;
mod checks;
mod doubt;
pub mod job;
mod limit;
mod network;
mod phenomena;
mod replay;
mod series;
mod side;
pub mod sweep;
pub mod table;
pub mod trials;
mod verdict;
mod without_load;
pub mod words;
mod write_times;

pub use analysis::{Analysis, analyse, baseline_figures, lead_of};
pub use doubt::Doubt;
pub use limit::{Cause, Confidence, Limit};
pub use network::NetworkEvidence;
pub use replay::{Replay, ReplayStep};
pub use series::SeriesAnalysis;
pub use side::Side;
pub use trials::{TrialChoice, TrialResult, TrialStatus, TrialsAnalysis};
pub use verdict::Diagnosis;
pub use words::{period_name, requests_of};
pub use write_times::WriteTimes;
