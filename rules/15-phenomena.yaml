# Trouble that `inspect` sees in the counters. A sweep or a watch says the same in its verdict.
rules:
  - id: slow-stable-storage
    severity: warning
    when: slow_storage
    message: >-
      The server is slow to put changes on disk. {{ slow_storage }} No mount option helps. Ask why its disks or its log
      device are slow.
    source: RFC 1813

  - id: state-recovery-loop
    severity: warning
    when: state_recovery
    message: >-
      NFSv4 state recovery is looping, and other calls wait for it. {{ state_recovery }} Unmount {{ sharing_mounts }} to
      clear the state. If the loop comes back, send dmesg to the vendors of the server and the kernel.
    source: Linux, fs/nfs/nfs4state.c

  - id: noac-writes
    severity: warning
    when: sync_write_ms >= 0 and 'noac' in options
    message: >-
      noac also turns on sync, so each write waits for the server. Here that took {{ sync_write_ms | ms }}. actimeo=0 turns
      the attribute cache off without that.
    source: nfs(5)

  - id: read-ahead-overfetch
    severity: warning
    when: overfetch
    message: >-
      The client fetched {{ overfetch }} times as much as programs read. Read-ahead is too large for them, so try a smaller
      read_ahead_kb. Reads of mapped files are not counted: if jobs use mmap, less is wasted.
    source: Linux, mm/readahead.c

  - id: short-timeo
    severity: warning
    when: short_timeo
    message: >-
      timeo={{ timeo }} waits only {{ timeo * 100 | ms }} for a reply. {{ short_timeo }} So requests time out while the server
      still works on them. Remove timeo from the options: its default over TCP is 600, which is 60 s.
    source: nfs(5)

  - id: low-timeo
    severity: info
    when: timeo < 50 and transport != 'udp'
    unless: short_timeo
    message: timeo={{ timeo }} waits only {{ timeo * 100 | ms }} for a reply, which a busy server can miss. The default over TCP is 60 s.
    source: nfs(5)

  - id: queued-for-session
    severity: warning
    when: full_slots == 'session'
    message: >-
      Requests wait for a slot of the NFSv4.1+ session. {{ long_queue }} By default the client asks for 64 slots
      (max_session_slots), and the server may grant fewer. A sweep shows whether more would help.
    source: Linux, fs/nfs/nfs4session.c

  - id: queued-for-slots
    severity: warning
    when: full_slots in ['rpc', 'rdma']
    message: >-
      Requests wait for {{ 'an RPC slot' if full_slots == 'rpc' else 'an RDMA credit' }}. {{ long_queue }} A sweep shows
      whether more slots or connections would help.
    source: Linux, net/sunrpc/xprt.c

  - id: long-queue
    severity: warning
    when: full_slots == 'unknown' and queue_ms >= 10
    message: &queued >-
      Requests queue up in the client. {{ long_queue }} `nfstune watch` shows whether the slot table, the connection or the
      server is full.
    source: mountstats(8)

  - id: short-queue
    severity: info
    when: full_slots == 'unknown' and queue_ms < 10
    message: *queued
    source: mountstats(8)

  - id: slow-replies
    severity: info
    when: busiest_call_ms >= 200
    unless: slow_storage or short_timeo
    message: >-
      Replies are slow: a {{ busiest_call }} spent {{ busiest_call_ms | ms }} on the wire, on average. A sweep shows whether
      the server is that slow, or had too many requests at once.
    source: mountstats(8)

  - id: failed-io
    severity: info
    when: failed_io >= 10
    unless: refusals >= failed_io
    message: "{{ failed_io | whole }} reads or writes ended in an error. Look in the kernel's log for the cause."
    source: mountstats(8)

  # The `mountstats` tool shows a backlog, and not the size of the slot table.
  - id: slot-backlog
    severity: warning
    when: command == 'inspect' and mean_backlog >= 1 and transport == 'tcp'
    unless: most_slots_used > 0 or slots < 65536 or sessions
    message: >-
      The RPC slot table was full: on average, {{ mean_backlog | whole }} requests waited for a slot. Look at
      sunrpc.tcp_max_slot_table_entries on that node.
    source: Linux, net/sunrpc/xprt.c

  - id: waiting-for-slots
    severity: warning
    when: command == 'inspect' and waiting_for_slots > 0
    message: "{{ waiting_for_slots | whole }} requests were waiting for an RPC slot when these counters were taken."
    source: Linux, net/sunrpc/sysfs.c

  - id: reported-resends
    severity: info
    when: resends > 0
    unless: requests > 0
    message: nfsiostat shows {{ resends | whole }} requests that were sent again. Look for a lossy network, or a server that stalls.
    source: nfsiostat(8)
