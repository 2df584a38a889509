//! /proc/self/mountstats: what one NFS entry says.

mod counters;
mod entry;
mod header;
mod records;
#[cfg(test)]
mod tests;
mod tidy;

use std::collections::BTreeMap;
use std::net::IpAddr;

pub use counters::{ByteCounters, OpCounters, Xprt};
pub use entry::{MOST_MOUNTS, is_capture, parse};
pub use header::{Header, entries};
pub use records::starts_entry;
pub use tidy::tidy;

use super::{Driver, MountOptions, MountTraits, Transport, Tunable, Version, config};
use crate::run::Operation;

pub const NFS_PORT: u16 = 2049;
const NFS_RDMA_PORT: u16 = 20049;
/// Where the proxies of efs-utils and aznfs listen for the kernel.
const HELPER_PORTS: std::ops::RangeInclusive<u16> = 20049..=21049;
/// The port that guides to NFS through stunnel use.
const STUNNEL_PORT: u16 = 2323;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MountStats {
    pub export: String,
    pub mount_point: String,
    pub fs_type: String,
    /// Those in force. In a [`super::Host`] they include `addr`, where mountinfo gives it.
    pub options: MountOptions,
    /// `3`, `4.0`, `4.1` or `4.2`.
    pub version: Option<String>,
    /// From the line `nfsv4:`, which tells this even where the minor version is not known.
    pub lists_sessions: Option<bool>,
    /// `tcp`, `udp` or `rdma`.
    pub transport: Option<String>,
    pub age_seconds: Option<u64>,
    /// The server's name and domain, as it gives them.
    pub implementation_id: Option<String>,
    /// The layout driver, where pNFS is in use.
    pub pnfs_driver: Option<String>,
    pub events: Vec<u64>,
    pub bytes: Option<ByteCounters>,
    /// Every connection, or none where the list is damaged.
    pub xprts: Vec<Xprt>,
    pub operations: BTreeMap<String, OpCounters>,
}

impl MountStats {
    pub fn operation(&self, name: &str) -> Option<OpCounters> {
        self.operations.get(name).copied()
    }

    /// READ plus READ_PLUS.
    pub fn read(&self) -> Option<OpCounters> {
        let read = self.operation("READ")?;
        Some(self.operation("READ_PLUS").map_or(read, |plus| read + plus))
    }

    /// The counters of every connection, summed.
    pub fn xprt_total(&self) -> Option<Xprt> {
        self.xprts.iter().cloned().reduce(|total, xprt| total + xprt)
    }

    pub fn traits(&self) -> MountTraits {
        MountTraits {
            version: self.version.as_deref().and_then(Version::parse),
            transport: self.transport.as_deref().and_then(Transport::parse),
            proxied: self.behind_helper_proxy(),
            port: self.server_port(),
            ..MountTraits::of(&self.fs_type, &self.options)
        }
    }

    /// How many connections it has, those that a vendor's driver hides included. `None` where they are not listed.
    pub fn connections(&self) -> Option<u32> {
        let shown = u32::try_from(self.xprts.len()).ok().filter(|count| *count > 0)?;
        Some(shown + self.hidden_connections())
    }

    /// The connections whose counters mountstats leaves out.
    ///
    /// With NFSv4 and `remoteports`, VAST's driver makes a client for each address. It prints their total nconnect,
    /// and the connections and counters of the first alone (its `fs/nfs/super.c`).
    pub fn hidden_connections(&self) -> u32 {
        let traits = self.traits();
        let hides = traits.driver == Driver::Multipath && traits.version.is_some_and(Version::is_v4);
        let total = Tunable::Nconnect.number_in(&self.options).filter(|_| hides && !self.xprts.is_empty());
        let shown = (self.xprts.len() as u64).saturating_sub(self.metadata_connections().into());
        total.map_or(0, |total| total.saturating_sub(shown).min(u16::MAX.into()) as u32)
    }

    /// The connections that answer to nconnect. Where they are not listed, the options tell.
    pub fn data_connections(&self) -> Option<u32> {
        let listed = self.connections().map(|count| count.saturating_sub(self.metadata_connections()).max(1));
        let by_options = || Tunable::Nconnect.number_in(&self.options).unwrap_or(1).clamp(1, u16::MAX.into()) as u32;
        listed.or_else(|| self.options.is_whole().then(by_options))
    }

    /// Those that VAST's `mdconnect` adds.
    fn metadata_connections(&self) -> u32 {
        self.options.value("mdconnect").and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// Whether this is NFSv4.1 or later.
    pub fn has_sessions(&self) -> bool {
        let version = self.version.as_deref().and_then(Version::parse);
        version.map_or(self.lists_sessions == Some(true), |version| version.minor > Some(0))
    }

    pub fn uses_kerberos(&self) -> bool {
        self.traits().uses_kerberos()
    }

    /// Whether the server's address is a loopback one, where a relay would listen.
    pub fn server_on_loopback(&self) -> bool {
        self.server_address().map_or(self.server_name() == "localhost", |ip| ip.to_canonical().is_loopback())
    }

    /// Whether the mount goes through a helper's proxy on this node, such as efs-proxy, stunnel or aznfs.
    ///
    /// Each leaves its own mark: NFSv4 to loopback, on a port from the helper's range.
    pub fn behind_helper_proxy(&self) -> bool {
        let helper_port = self.server_port().is_some_and(|port| port == STUNNEL_PORT || HELPER_PORTS.contains(&port));
        helper_port && self.is_v4() && self.is_over(Transport::Tcp) && self.server_on_loopback()
    }

    pub fn is_over(&self, transport: Transport) -> bool {
        self.transport.as_deref() == Some(transport.name())
    }

    pub fn is_v4(&self) -> bool {
        self.version.as_deref().and_then(Version::parse).is_some_and(Version::is_v4)
    }

    /// Times that the server asked for a retry later (JUKEBOX, DELAY).
    pub fn delay_events(&self) -> Option<u64> {
        self.events.get(24).copied()
    }

    /// Replies that held less than was asked for, so that the rest was asked for again.
    pub fn short_reads(&self) -> Option<u64> {
        self.events.get(22).copied()
    }

    pub fn rsize(&self) -> Option<u64> {
        Tunable::Rsize.number_in(&self.options).filter(|bytes| *bytes > 0)
    }

    /// The most data that one request of this operation carries: rsize or wsize.
    pub fn largest_request(&self, operation: Operation) -> Option<u64> {
        match operation {
            Operation::Write => Tunable::Wsize.number_in(&self.options).filter(|bytes| *bytes > 0),
            _ => self.rsize(),
        }
    }

    /// The export's host, without the brackets of an IPv6 address.
    pub fn server_name(&self) -> &str {
        config::server_of(&self.export)
    }

    /// As the kernel holds it: `::ffff:10.0.0.1` is another server than `10.0.0.1`. No name is looked up.
    pub fn server_address(&self) -> Option<IpAddr> {
        let known = [self.options.value("addr"), Some(self.server_name()), self.options.value("mountaddr")];
        known.into_iter().flatten().find_map(parse_address)
    }

    /// The port that the options name or imply. `None` where rpcbind chose it.
    pub fn server_port(&self) -> Option<u16> {
        let given = self.options.value("port").and_then(|port| port.parse().ok()).filter(|port| *port != 0);
        given.or(self.is_over(Transport::Rdma).then_some(NFS_RDMA_PORT)).or(self.is_v4().then_some(NFS_PORT))
    }
}

/// An address as the kernel prints it, less the zone of a link-local one.
pub(super) fn parse_address(text: &str) -> Option<IpAddr> {
    text.trim().split('%').next()?.parse().ok()
}
