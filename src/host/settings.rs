//! The host-wide settings of sunrpc and nfs.

use super::{paths, snapshot};
use crate::run::HostSnapshot;

/// Host-wide settings. They describe the next transport, not those that exist.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The size that a connection's slot table starts at.
    pub tcp_slot_table_entries: Option<u32>,
    /// The size that it may grow to, on NFSv3 and NFSv4.0.
    pub tcp_max_slot_table_entries: Option<u32>,
    pub udp_slot_table_entries: Option<u32>,
    pub rdma_slot_table_entries: Option<u32>,
    /// The session slots that an NFSv4.1+ client asks for.
    pub max_session_slots: Option<u32>,
    /// `enable_azure_nconnect`, on the kernels that have it.
    pub azure_nconnect: Option<bool>,
}

impl Settings {
    pub(super) fn parse(files: &HostSnapshot) -> Self {
        let parameter = |module, name| snapshot::number(files, &format!("{}/{name}", paths::module_parameters(module)));
        let sunrpc = |name| {
            snapshot::number(files, &format!("{}/{name}", paths::SUNRPC_SYSCTLS)).or_else(|| parameter("sunrpc", name))
        };
        Self {
            tcp_slot_table_entries: sunrpc("tcp_slot_table_entries"),
            tcp_max_slot_table_entries: sunrpc("tcp_max_slot_table_entries"),
            udp_slot_table_entries: sunrpc("udp_slot_table_entries"),
            rdma_slot_table_entries: sunrpc("rdma_slot_table_entries"),
            max_session_slots: parameter("nfs", "max_session_slots"),
            azure_nconnect: snapshot::text(
                files,
                &format!("{}/enable_azure_nconnect", paths::module_parameters("sunrpc")),
            )
            .map(|switch| switch == "Y"),
        }
    }
}
