//! The TCP state of a mount's connections, from sock_diag. It needs no privilege, and is left out where it is refused.

use std::collections::HashMap;
use std::net::IpAddr;

use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::nlas::Nla;
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, InetResponse, SocketId, StateFlags};
use netlink_sys::protocols::NETLINK_SOCK_DIAG;

use crate::host::{LiveTransport, Mount, Transport};
use crate::run::Socket;

/// The most that the kernel puts in one datagram of a dump.
const DATAGRAM_BYTES: usize = 32 * 1024;

/// The kernel's answers so far, by address family and port. For each it goes through its whole table of connections.
#[derive(Default)]
pub struct Established(HashMap<(bool, Option<u16>), Vec<InetResponse>>);

/// The mount's own connections, or none where they cannot be told from those of another.
pub fn of_mount(mount: &Mount, live: &[LiveTransport], known: &mut Established) -> Vec<Socket> {
    let over_tcp = mount.stats.is_over(Transport::Tcp) && !mount.in_other_network;
    let Some(server) = mount.stats.server_address().filter(|_| over_tcp) else { return Vec::new() };
    let from_xprts = mount.stats.xprts.iter().filter_map(|xprt| u16::try_from(xprt.port).ok());
    let ports: Vec<u16> =
        live.iter().filter_map(|live| live.source_port).chain(from_xprts).filter(|p| *p != 0).collect();
    let trunked = mount.stats.options.has("max_connect") && !ports.is_empty();
    let is_ours = |response: &&InetResponse| {
        let id = &response.header.socket_id;
        (trunked || id.destination_address == server) && (ports.is_empty() || ports.contains(&id.source_port))
    };
    let ask = || established(server, mount.server_port).unwrap_or_default();
    let established = known.0.entry((server.is_ipv4(), mount.server_port)).or_insert_with(ask);
    let mut sockets: Vec<Socket> = established.iter().filter(is_ours).map(socket).collect();
    if ports.is_empty() && (mount.server_port.is_none() || sockets.len() != mount.stats.xprts.len()) {
        return Vec::new();
    }
    sockets.sort_by_key(|socket| socket.local_port);
    sockets
}

/// Every established connection in the server's address family, to its port where that is known.
fn established(server: IpAddr, port: Option<u16>) -> Option<Vec<InetResponse>> {
    let netlink = netlink_sys::Socket::new(NETLINK_SOCK_DIAG).ok()?;
    // The kernel answers within the call, so a read that would wait means that no answer will come.
    netlink.set_non_blocking(true).ok()?;
    netlink.send_to(&request(server, port), &netlink_sys::SocketAddr::new(0, 0), 0).ok()?;
    let mut responses = Vec::new();
    let mut datagram = Vec::with_capacity(DATAGRAM_BYTES);
    loop {
        datagram.clear();
        netlink.recv(&mut datagram, 0).ok().filter(|bytes| *bytes > 0)?;
        let mut rest = datagram.as_slice();
        while !rest.is_empty() {
            let message = NetlinkMessage::<SockDiagMessage>::deserialize(rest).ok()?;
            rest = rest.get((message.header.length as usize).max(1).next_multiple_of(4)..).unwrap_or_default();
            match message.payload {
                NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(response)) => responses.push(*response),
                NetlinkPayload::Done(_) => return Some(responses),
                _ => return None,
            }
        }
    }
}

fn request(server: IpAddr, port: Option<u16>) -> Vec<u8> {
    let (family, any) = if server.is_ipv4() { (AF_INET, SocketId::new_v4()) } else { (AF_INET6, SocketId::new_v6()) };
    let query = InetRequest {
        family,
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::INFO,
        states: StateFlags::ESTABLISHED,
        socket_id: SocketId { destination_port: port.unwrap_or(0), ..any },
    };
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    let mut message = NetlinkMessage::new(header, SockDiagMessage::InetRequest(query).into());
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    bytes
}

fn socket(response: &InetResponse) -> Socket {
    let tcp_info = response.nlas.iter().find_map(|attribute| match attribute {
        Nla::TcpInfo(bytes) => Some(bytes.as_slice()),
        _ => None,
    });
    Socket {
        local_port: response.header.socket_id.source_port,
        unread_bytes: response.header.recv_queue,
        ..from_tcp_info(tcp_info.unwrap_or_default())
    }
}

/// `struct tcp_info` only ever grows, so each field is read at its offset, and an older kernel lacks the later ones.
fn from_tcp_info(info: &[u8]) -> Socket {
    let u32_at = |offset: usize| Some(u32::from_ne_bytes(*info.get(offset..)?.first_chunk()?));
    let u64_at = |offset: usize| Some(u64::from_ne_bytes(*info.get(offset..)?.first_chunk()?));
    Socket {
        quiet_ms: u32_at(44).min(u32_at(52)),
        rtt_us: u32_at(68),
        congestion_window_segments: u32_at(80),
        retransmits: u32_at(100),
        bytes_received: u64_at(128),
        unsent_bytes: u32_at(144),
        min_rtt_us: u32_at(148).filter(|rtt| *rtt != u32::MAX),
        data_segments_in: u32_at(152),
        data_segments_out: u32_at(156),
        window_limited_us: u64_at(176),
        duplicates_reported: u32_at(216),
        out_of_order_segments: u32_at(224),
        send_window_bytes: u32_at(228),
        ..Socket::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_tcp_info_gives_the_fields_that_it_has() {
        let mut info = [0; 104];
        info[68..72].copy_from_slice(&250u32.to_ne_bytes());
        let socket = from_tcp_info(&info);
        assert_eq!((socket.rtt_us, socket.retransmits), (Some(250), Some(0)));
        assert_eq!((socket.bytes_received, socket.send_window_bytes), (None, None));
    }
}
