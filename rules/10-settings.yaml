# Findings from a mount's settings.
rules:
  - id: slot-cap
    severity: warning
    when: >-
      transport == 'tcp' and slots < 65536
      and (limit == 'rpc_slots' or command == 'inspect' and (slots < 128 or mean_backlog >= 1))
    unless: command == 'inspect' and slots_in_all <= share
    message: >-
      RPC slots are capped at {{ slots }} for each connection. So at most {{ slots * connections }} requests can be on the
      wire, and the rest wait in the client.
    source: Linux, net/sunrpc/xprt.c

  - id: slot-cap-unreached
    severity: info
    when: transport == 'tcp' and slots >= 128 and slots < 65536 and command == 'inspect'
    unless: mean_backlog >= 1
    message: >-
      RPC slots are capped at {{ slots }} for each connection, as several vendors ask. The counters show no queue for
      them.
    source: Linux, net/sunrpc/xprt.c

  # A request joins the backlog only when the slot table is full, so counters show a cap where no setting does.
  - id: slot-cap-in-counters
    severity: warning
    when: command == 'inspect' and transport == 'tcp' and not sessions and mean_backlog >= 1 and most_slots_used > 2
    unless: slots < 65536
    message: >-
      RPC slots seem to be capped at {{ most_slots_used }} for each connection. No more were ever used, and on average
      {{ mean_backlog | whole }} requests waited for one. A sweep shows whether the cap limits reads.
    source: Linux, net/sunrpc/xprt.c

  - id: slots-await-remount
    severity: info
    when: transport == 'tcp' and slots != next_slots
    message: >-
      The live connections have {{ slots }} slots each, but new ones would have {{ next_slots }}. The kernel reads the
      setting only at the first mount of a server.
    source: Linux, net/sunrpc/xprtsock.c

  - id: session-slot-cap
    severity: warning
    when: >-
      limit == 'session_slots' and cause == 'client_setting'
      or command == 'inspect' and sessions and max_session_slots < 64
    message: >-
      The client asks for only {{ slots_in_all }} session slots (nfs.max_session_slots), for all its connections together.
      No more requests can be in flight, unless the server grants more.
    source: Linux, fs/nfs/nfs4proc.c

  - id: small-rsize
    severity: warning
    when: rsize < 65536 and transport != 'udp'
    message: >-
      rsize is {{ rsize | size }}, so a read of 1 MiB takes {{ ceil(1048576 / rsize) }} requests. {{ 'An NFS root gets 4
      KiB by default: add rsize=1048576,wsize=1048576 to nfsroot= on the kernel command line.' if mount_point == '/' else
      'Remove rsize from the options. If it is not there, the server sets this size.' }}
    source: nfs(5); Linux, fs/nfs/nfsroot.c

  - id: small-wsize
    severity: warning
    when: wsize < 65536 and transport != 'udp' and not read_only
    unless: rsize <= wsize
    message: >-
      wsize is {{ wsize | size }}, so a write of 1 MiB takes {{ ceil(1048576 / wsize) }} requests. {{ 'An NFS root gets 4
      KiB by default: add wsize=1048576 to nfsroot= on the kernel command line.' if mount_point == '/' else 'Remove
      wsize from the options. If it is not there, the server sets this size.' }}
    source: nfs(5); Linux, fs/nfs/nfsroot.c

  - id: small-read-ahead
    severity: warning
    when: >-
      read_ahead_kb <= 512 and read_ahead_kb * 1024 < 2 * rsize
      or read_ahead_kb < 4096 and (limit == 'read_ahead' or buffered_limit == 'read_ahead')
    unless: buffered_share >= 0.7 or job_access == 'direct' or operation == 'write' or cause == 'overfetch' or overfetch
    message: >-
      Read-ahead is only {{ read_ahead_kb * 1024 | size }}, so a plain copy keeps few reads in flight. Direct reads do not
      use it. `sweep --trial` finds the best value.
    source: https://github.com/MicrosoftDocs/azure-docs/blob/main/articles/azure-netapp-files/performance-linux-nfs-read-ahead.md

  - id: modest-read-ahead
    severity: info
    when: read_ahead_kb <= 128 and (read_ahead_kb * 1024 >= 2 * rsize or buffered_share >= 0.7)
    unless: limit == 'read_ahead' or buffered_limit == 'read_ahead' or overfetch
    message: >-
      Read-ahead is {{ read_ahead_kb * 1024 | size }}, which can slow plain copies of large files. Direct reads do not use
      it.
    source: nfsrahead(5)

  - id: noac
    severity: warning
    when: "'noac' in options or acregmax == 0"
    message: >-
      {{ 'noac' if 'noac' in options else 'actimeo=0' }} sends every stat to the server as a metadata call. Remove it if
      jobs can wait up to 60 s to see other nodes' changes. actimeo sets that time.
    source: nfs(5)

  - id: no-lookup-cache
    severity: warning
    when: "'lookupcache=none' in options"
    message: >-
      lookupcache=none sends a metadata call to the server for every part of every path. Try lookupcache=positive. New
      files then still show at once, but files that other nodes remove or rename show late.
    source: nfs(5)

  - id: sync
    severity: warning
    when: "'sync' in options and 'noac' not in options and 'ro' not in options"
    message: >-
      sync makes each write wait for the server's disk, one at a time. Without it, data is still on the server after close
      or fsync.
    source: nfs(5)

  - id: soft
    severity: warning
    when: "'soft' in options or 'softerr' in options"
    message: >-
      A soft mount fails reads and writes when the server is slow, which can corrupt data. Mount with hard instead.
    source: nfs(5)

  - id: udp
    severity: warning
    when: transport == 'udp'
    message: UDP has few slots and small requests, and can corrupt data silently on a fast link. Use proto=tcp.
    source: nfs(5)

  - id: kerberos-nconnect
    severity: warning
    when: kerberos and connections > 1
    message: >-
      Kerberos is used over {{ connections }} connections. Requests can then arrive too far out of order, and the server
      drops them. Vendors advise against nconnect with sec=krb5.
    source: https://github.com/MicrosoftDocs/azure-docs/blob/main/articles/azure-netapp-files/performance-linux-mount-options.md

  - id: one-connection-on-bond
    severity: info
    when: bond_ports > 1 and connections == 1 and command == 'inspect'
    message: >-
      This mount has one connection, so it uses only one of the bond's {{ bond_ports }} ports. A sweep shows whether
      nconnect would help.
    source: Linux, Documentation/networking/bonding.rst

  - id: partial-counters
    severity: warning
    when: hidden_connections > 0 and command != 'inspect'
    message: >-
      The vendor's driver shows the counters of only {{ connections - hidden_connections }} of the {{ connections }}
      connections. So figures from the kernel, such as requests on the wire, cover only a part of the traffic.
    source: https://github.com/benjarvis/vastnfs, fs/nfs/super.c

  - id: local-proxy
    severity: info
    when: proxy
    message: >-
      The mount seems to go through a proxy on this node. The TCP figures end at the proxy, and the proxy
      uses this node's CPU.
    source: https://github.com/aws/efs-utils

  - id: local-server
    severity: info
    when: server_on_loopback and not proxy and transport == 'tcp'
    message: >-
      The server's address is this node's own. If that is a proxy, the TCP figures end at the proxy, and it uses this
      node's CPU.
    source: https://github.com/aws/efs-utils

  - id: local-cache
    severity: info
    when: "'fsc' in options"
    message: >-
      With fsc, a second plain read may come from a local disk and never reach the server. Direct reads do not use that
      cache.
    source: https://docs.nvidia.com/dgx/bp-dgx/storage.html
