# What to do about each verdict of a sweep or a watched job. Untried advice at most doubles a ceiling.
rules:
  - id: double-rpc-slots
    when: limit == 'rpc_slots'
    unless: trial_nconnect or trial_slots or highest_nconnect >= 2 * connections and highest_nconnect <= 16 and nconnect_works
    message: >-
      This allows up to {{ ceiling * 2 }} requests in flight instead of {{ ceiling }}. The gain is not known until it is measured.
    change: { setting: requests_in_flight, to: "{{ ceiling * 2 }}" }
    otherwise: >-
      No more slots or connections are advised. {{ 'The trials gained nothing.' if trials > 0 else 'They need a trial
      first, or the limits of the server rule them out.' }}
    source: Linux, net/sunrpc/xprt.c

  - id: cap-may-be-deliberate
    when: limit == 'rpc_slots' and transport == 'tcp'
    unless: profile_standing == 'chosen'
    message: >-
      The slot cap may be deliberate, since several vendors ask for 128. Ask who set it, or give the server's
      profile with --server.
    source: https://github.com/NetAppDocs/ontap-apps-dbs

  - id: local-server-slots
    when: limit == 'rpc_slots' and transport == 'tcp' and server_on_loopback and not proxy and trials == 0
    message: >-
      More slots are advised instead of nconnect, because a proxy on this node may not pass more connections on. A trial
      would tell.
    source: https://github.com/aws/efs-utils

  - id: double-session-slots
    when: limit == 'session_slots' and cause == 'client_setting'
    unless: trial_session_slots
    message: >-
      This asks the server for up to {{ ceiling * 2 }} requests in flight instead of {{ ceiling }}. The gain is not known until
      it is measured.
    change: { setting: nfs.max_session_slots, to: "{{ ceiling * 2 }}" }
    otherwise: >-
      No more session slots are advised. {{ 'The trials gained nothing.' if trials > 0 else 'They need a trial first, or
      the limits of the server rule them out.' }}
    source: Linux, fs/nfs/nfs4session.c

  - id: server-grant
    when: limit == 'session_slots' and cause == 'server_grant'
    unless: trial_session_slots
    message: >-
      The fix is on the server: ask for more than {{ ceiling }} slots in a session. Client settings and more connections
      add none.
    source: RFC 8881, section 2.10.6.1

  - id: session-cause-unknown
    when: limit == 'session_slots'
    unless: cause
    message: Either the client's setting or the server limits the session's slots. `sweep --trial` tells which.
    source: RFC 8881, section 2.10.6.1

  - id: double-rdma-connections
    when: limit == 'rdma_credits'
    unless: trial_nconnect
    message: >-
      The server limits the requests on each connection. Twice as many connections allow twice as many requests.
    change: { setting: nconnect, to: "{{ connections * 2 }}" }
    otherwise: >-
      More connections would allow more requests, but are not advised here.{{ '' if nconnect_works else ' This kernel
      ignores nconnect on this mount.' }}
    source: RFC 8166, section 3.3.1

  - id: rdma-grant
    when: limit == 'rdma_credits'
    message: >-
      The server can also grant more RDMA credits. The setting is sunrpc.svc_rdma.max_requests on Linux, and
      MaxRPCRdmaCredits on Ganesha.
    source: RFC 8166, section 3.3.1

  - id: server-unsteady
    severity: info
    when: fast_rate > slow_rate
    message: >-
      The server's speed changed during the sweep, between {{ slow_rate | rate }} and {{ fast_rate | rate }}. The usual
      cause is load from other clients.

  - id: server-pushes-back
    severity: warning
    when: throttled
    message: >-
      The server slows down or refuses requests when it gets too many. More slots, connections or read-ahead would make
      that worse.

  - id: cap-under-collapse
    when: limit == 'server_throttle' and safe_depth >= 1
    message: >-
      This keeps the mount at about {{ cap_depth }} requests, which the server handles well. The slot setting applies to
      the whole node.
    change: { setting: requests_in_flight, to: "{{ cap_depth }}" }
    otherwise: >-
      Have the jobs keep at most {{ safe_depth }} requests in flight. Ask the vendor why the server slows down with more.
    source: https://github.com/NetAppDocs/ontap-apps-dbs

  - id: throttle-point-unknown
    when: limit == 'server_throttle'
    unless: safe_depth >= 1
    message: Keep fewer requests in flight. A sweep finds how many the server handles well, and advises a cap there.

  - id: spread-over-bond
    when: limit == 'network' and cause == 'bond_member'
    unless: trial_nconnect
    message: >-
      One connection uses only one of the bond's ports. More connections can use the others, if both the bond and the
      switch choose ports by TCP port (layer3+4).
    change: { setting: nconnect, to: "{{ connections * 2 }}" }
    otherwise: >-
      One connection uses only one of the bond's ports. More connections could use the others, but are not advised here.
    source: Linux, Documentation/networking/bonding.rst

  - id: link-is-full
    when: limit == 'network' and cause == 'link_rate'
    message: The link is full, so no mount option helps. A faster link, or a second one, would.

  - id: network-loss
    when: limit == 'network' and cause == 'loss'
    message: >-
      Find where packets are lost before you change the mount. Look at the ports' counters, the MTU and the switches'
      buffers.

  - id: spread-over-cores
    when: cause == 'connection_worker'
    unless: trial_nconnect
    message: >-
      One core receives all of a connection's replies, so twice the connections can use twice the cores. The gain is not
      known until it is measured, and more connections may gain more.
    change: { setting: nconnect, to: "{{ connections * 2 }}" }
    otherwise: >-
      One core receives all of a connection's replies. More connections (nconnect) are not advised
      {{ 'because the trials gained nothing' if trials > 0 else 'on this mount' }}.
    source: Linux, net/sunrpc/xprtsock.c

  - id: cpu-quota
    when: cause == 'cpu_quota'
    message: >-
      No mount option helps. Look at the container's CPU limit, or at CPUQuota= in the systemd unit. The kernel shows it as
      cpu.max (cpu.cfs_quota_us in cgroup v1), in the cgroup from /proc/self/cgroup or in one above it.
    source: Linux, Documentation/scheduler/sched-bwc.rst

  - id: client-cpu
    when: limit == 'client_cpu'
    unless: trial_nconnect or cause
    message: This node's CPU is the limit, so no more slots or connections are advised. Larger blocks cost less CPU for each byte.

  # A full screen shows only the first note, and a slow save matters more than the plateau of direct writes.
  - id: raise-writeback-limit
    when: limit == 'writeback' or save_limit == 'writeback'
    message: >-
      For faster saves, let more data wait in the page cache: raise vm.dirty_bytes or vm.dirty_ratio, or the memory limit of
      the job's cgroup. If those are high already, raise fs.nfs.nfs_congestion_kb. Direct writes have no such limit.
    source: Linux, mm/page-writeback.c and fs/nfs/write.c

  - id: save-in-parallel
    when: save_limit == 'client_cpu' and limit != 'client_cpu'
    message: One thread cannot copy data as fast as this mount takes it. Save in several files at once, or use direct writes.

  - id: plateau-untried
    when: limit == 'beyond_client' and trials == 0
    unless: cause
    message: The client's slots are not the limit, so more of them would only add latency. A trial tells whether more connections help.

  - id: server-is-full
    when: limit == 'server_capacity'
    unless: trial_rsize or trial_wsize
    message: The server is full, so no mount option helps. Take the report to its vendor.

  - id: still-scaling
    when: limit == 'none'
    message: Throughput was still rising at the last step, so there is no limit to lift.

  - id: no-change-on-doubt
    when: limit == 'inconclusive'
    message: No change is advised, because the limit was not found.

  - id: credits-may-be-spent
    when: limit == 'inconclusive' and cause == 'drift' and not server_on_loopback
    message: >-
      A cloud share slows down once its burst credits are spent. No mount option helps then, and each sweep spends more
      credits.
    source: https://github.com/MicrosoftDocs/azure-docs/blob/main/articles/storage/files/nfs-performance.md

  - id: gate-at-another-block
    when: gated_block and not throttled
    message: >-
      With blocks of {{ gated_block | size }}, a slot table in the client is the limit. If the jobs use those, sweep with
      --block {{ gated_block }} for the advice.

  - id: hidden-queue
    when: >-
      (kerberos or pnfs or proxy) and limit in ['rpc_slots', 'session_slots', 'rdma_credits', 'network', 'beyond_client']
    unless: trials > 0 or limit == 'session_slots' and not kerberos and not pnfs
    message: >-
      {{ "Kerberos" if kerberos else 'pNFS' if pnfs else 'The proxy' }} has a queue that the counters do not show, so
      sending more requests needs a trial. Mount again by hand with the new setting, sweep again, and compare.

  - id: kerberos-window
    when: kerberos and (cause == 'errors' or throttled)
    message: >-
      With many requests in flight, the server can drop those that fall outside its Kerberos sequence window. Widen that
      window on the server, or use fewer slots here.
    source: RFC 2203, section 5.3.3.1

  - id: read-in-parallel
    when: limit == 'application'
    message: >-
      The job sends too few requests at once, so more slots or connections will not help.
      {{ 'Write' if operation == 'write' else 'Read or prefetch' }} in parallel, with several threads or larger requests.
    source: Little's law

  - id: pack-small-files
    when: limit == 'metadata'
    message: >-
      Pack small files into large ones (tar, SquashFS), or cache them on a local disk. Mount options such as nconnect and
      rsize will not help.
    source: nfs(5)

  - id: metadata-uncached
    when: limit == 'metadata' and ('noac' in options or 'lookupcache=none' in options or acregmax == 0)
    message: >-
      Remove noac, actimeo=0 and lookupcache=none from the options, which saves most of these calls. The cost is weaker
      cache coherence: other nodes' changes show late.
    source: nfs(5)

  # A sweep has seen how much more the server gives to direct reads. A watch has not, so it takes a smaller step.
  - id: raise-read-ahead
    when: limit == 'read_ahead' and read_ahead_kb < 4096 or buffered_limit == 'read_ahead' and read_ahead_kb < 4096
    unless: read_ahead_kb < advised_read_ahead_kb or cause == 'overfetch'
    message: >-
      This speeds up plain reads of one large file, as with cp. Too much can slow them down, and jobs that read at random then
      fetch more than they use. A trial finds the best value.
    change: { setting: read_ahead_kb, to: "{{ 4096 if command == 'sweep' or read_ahead_kb >= 1024 else 1024 }}" }
    source: nfsrahead(5)

  - id: read-ahead-needs-trial
    when: limit == 'read_ahead' and read_ahead_kb >= 4096 and trials == 0
    unless: cause == 'overfetch'
    message: More read-ahead than this can also slow a stream down. None is advised until a trial shows a gain.

  - id: writeback-limit
    severity: warning
    when: save_limit == 'writeback' and limit != 'writeback'
    message: "{{ save_summary }}"

  - id: data-may-be-cached
    severity: info
    when: command == 'sweep' and data_bytes < 64 * 1024 ** 3 and limit != 'device'
    message: >-
      {{ 'The scratch space' if operation == 'write' else 'The data' }} is only {{ data_bytes | size }}, so it may all be
      in the server's cache. The server's disks may be slower than this result.{{ ' A larger --scratch-size would tell.'
      if operation == 'write' else '' }}

  - id: scratch-left-behind
    severity: warning
    when: scratch_leftovers
    message: >-
      An earlier write sweep left scratch files here, as it does when its node crashes. Unless it is still running on another
      node, remove them: rm {{ scratch_leftovers }}
