//! One NFS mount, with all that the host says about it.

use std::net::IpAddr;
use std::sync::Arc;

use super::{Driver, Link, LiveTransport, MountOptions, MountStats, Scope, Transport, Tunable};

/// What a vendor's driver puts between the addresses of a range and of a list.
pub const ADDRESS_SEPARATORS: [char; 2] = ['-', '~'];

#[derive(Clone, Debug, Default)]
pub struct Mount {
    pub stats: MountStats,
    /// The superblock's `major:minor`.
    pub device: Option<String>,
    /// The flags that mountstats leaves out, such as `nosuid` and `noatime`.
    pub flags: MountOptions,
    pub read_ahead_kb: Option<u64>,
    /// The port that its connections go to.
    pub server_port: Option<u16>,
    /// This mount's own transports; empty where they cannot be told apart with certainty.
    pub live: Vec<LiveTransport>,
    /// This node's address towards the server.
    pub client_address: Option<IpAddr>,
    /// The interface that leads to the server.
    pub link: Option<Link>,
    /// Whether the server's address is loopback or one of this node's own.
    pub server_is_local: bool,
    /// Whether it was made in another network namespace, whose routes and transports are out of sight.
    pub in_other_network: bool,
    /// Whether it lies under a folder that autofs or systemd mounts on demand.
    pub is_automounted: bool,
    /// The mounts on the same connections (one nfs_client). All must go before nconnect or slots can change.
    pub connection_group: Group,
    /// The mounts with the same counters and read-ahead (one superblock), such as bind mounts.
    pub counter_group: Group,
}

impl Mount {
    /// Why no trial can be kept off this mount's connections, whoever runs it.
    pub fn trial_obstacle(&self) -> Option<&'static str> {
        let (traits, address) = (self.stats.traits(), self.stats.server_address());
        Some(match address {
            _ if traits.proxied => "the mount goes through a helper's proxy, which a trial would have to share",
            _ if self.stats.pnfs_driver.is_some() => {
                "pNFS shares its connections to the data servers between all mounts"
            }
            _ if self.in_other_network => "the mount was made in another network namespace",
            _ if traits.driver == Driver::Multipath => "the vendor's multipath driver manages the mount's connections",
            None => "the kernel does not show the server's address",
            Some(address) => traits.private_mount_obstacle().or(traits.second_address_obstacle(address))?,
        })
    }

    /// Those of its server and of this node, wherever the mount names them.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let values = self.stats.options.0.iter().filter_map(|(_, value)| value.as_deref());
        let in_options =
            values.flat_map(|value| value.split(ADDRESS_SEPARATORS)).filter_map(super::mountstats::parse_address);
        self.stats.server_address().into_iter().chain(self.client_address).chain(in_options)
    }

    pub fn is_read_only(&self) -> bool {
        self.stats.options.has("ro") || self.flags.has("ro")
    }

    /// What this mount has in force, where the kernel shows it. It never shows a session's slots.
    pub fn value(&self, tunable: Tunable) -> Option<String> {
        let (stats, traits) = (&self.stats, self.stats.traits());
        match tunable {
            Tunable::Nconnect => stats.data_connections().map(|count| count.to_string()),
            Tunable::ReadAhead => self.read_ahead_kb.map(|kb| kb.to_string()),
            Tunable::Vers => stats.version.clone(),
            // A private mount reaches an IPv4 server through an IPv6 socket.
            Tunable::Proto if stats.server_address().is_none_or(|address| address.to_canonical().is_ipv6()) => {
                tunable.in_options(&stats.options).or(stats.transport.clone())
            }
            Tunable::Proto => stats.transport.clone(),
            _ if traits.slot_table() == Some(tunable) => self.slots_per_connection().map(|slots| slots.to_string()),
            _ if tunable.scope() == Scope::Module || stats.options.0.is_empty() => None,
            // The kernel prints both sizes always, and most other options only where they are not at their default.
            Tunable::Rsize | Tunable::Wsize => tunable.in_options(&stats.options),
            _ => tunable.in_options(&stats.options).or(tunable.default().map(Into::into)),
        }
    }

    pub fn number(&self, tunable: Tunable) -> Option<u64> {
        self.value(tunable)?.parse().ok()
    }

    /// The RPC slots of each connection, as the live transports report them.
    pub fn slots_per_connection(&self) -> Option<u32> {
        self.live.iter().filter_map(|transport| transport.max_slots).min()
    }

    /// The requests that waited for an RPC slot when the live transports were read.
    pub fn waiting_for_slots(&self) -> Option<u32> {
        self.live.iter().filter_map(|transport| transport.backlog).reduce(u32::saturating_add)
    }

    /// The server's grant of credits on each RDMA connection.
    pub fn rdma_credits(&self) -> Option<u32> {
        let grants = self.live.iter().filter_map(|transport| transport.congestion_window);
        // A connection that has had no reply yet holds one credit.
        grants.max().filter(|_| self.stats.is_over(Transport::Rdma))
    }
}

/// Mounts that share something, the one that holds this included.
#[derive(Clone, Debug, Default)]
pub struct Group(pub(super) Arc<[usize]>);

impl Group {
    /// Their places in [`super::Host::mounts`], rising.
    pub fn members(&self) -> &[usize] {
        &self.0
    }

    /// The place of the first one.
    pub fn id(&self) -> usize {
        self.0.first().copied().unwrap_or_default()
    }

    /// How many there are besides the one that holds this.
    pub fn others(&self) -> usize {
        self.0.len().saturating_sub(1)
    }
}
