//! The flags of the commands whose result may go to a vendor.

use crate::report::redact::{Addresses, Redactor};

#[derive(Debug, clap::Args)]
pub struct RedactArgs {
    /// Hide host names, addresses, exports, paths, users and command lines
    #[arg(long)]
    pub redact: bool,
    /// With --redact, keep the addresses of the client and its server, so that a vendor can search its logs
    #[arg(long, requires = "redact")]
    keep_addresses: bool,
}

impl RedactArgs {
    pub fn redactor(&self) -> Option<Redactor> {
        self.redact.then(|| Redactor::new(if self.keep_addresses { Addresses::KeepOwn } else { Addresses::Replace }))
    }
}
