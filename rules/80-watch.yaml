# What a watched job showed besides its limit: failure, pauses (a sweep's too), and a comparison with --baseline.
rules:
  - id: job-failed
    severity: error
    when: job_status > 0
    message: The command failed with status {{ job_status }}, so these figures may cover only a part of its work.

  - id: mount-stalled
    severity: error
    when: stalled_seconds > 0
    message: The mount was stalled for {{ stalled_seconds * 1000 | ms }} in all. Requests waited, and the server answered none.

  - id: server-pauses
    severity: warning
    when: pauses > 0
    message: >-
      The server stopped answering for {{ paused_seconds * 1000 | ms }}, in {{ pauses | whole }} {{ 'pause' if pauses == 1 else 'pauses' }}.
      {{ 'It' if pauses == 1 else 'The longest' }} began at {{ longest_pause_start }}, and took
      {{ longest_pause_seconds * 1000 | ms }}.
      Look for that time in the logs of the server and the switches.

  - id: latency-regression
    severity: warning
    when: latency_ratio > 1.15
    message: >-
      At a similar load, {{ latency_operation }} latency is {{ (latency_ratio - 1) | percent }} above the baseline's:
      {{ latency_ms }} ms against {{ baseline_latency_ms }} ms.

  - id: throughput-regression
    severity: warning
    when: throughput_ratio < 0.85
    message: >-
      For similar work, {{ throughput_operation }} throughput is {{ (1 - throughput_ratio) | percent }} below the
      baseline's.

  - id: baseline-not-comparable
    severity: info
    when: baseline_matches == 0
    message: >-
      {{ 'The baseline is of another server, so it is no evidence here.' if baseline_mismatch == 'server'
         else 'The baseline measured another operation, so it is no evidence here.' if baseline_mismatch == 'operation'
         else "The baseline has no load like this job's in request size and depth." }} The job was not checked
      for a slowdown.

  - id: mostly-from-cache
    severity: info
    when: page_cache_share > 0.5
    message: >-
      {{ page_cache_share | percent }} of the plain reads came from the page cache, so a first run would be slower. Add
      --evict to measure a first run.

  - id: gpus-wait-for-storage
    severity: warning
    when: gpu_waiting_share > 0.25
    message: >-
      For {{ gpu_waiting_share | percent }} of the time, the GPUs were idle while this mount had requests in flight.

  - id: prefetch-mapped-file
    when: limit == 'application' and job_access == 'mmap'
    message: >-
      For a mapped file, have several threads read parts of it into the page cache first. A larger read_ahead_kb also
      makes each fault fetch more.
    source: Linux, mm/filemap.c

  - id: fix-stable-storage
    when: cause == 'stable_storage'
    message: >-
      No mount option helps. Ask why the server's disks or its log device are slow. Fewer and larger writes, with fewer
      fsync calls, wait for them less often.
    source: RFC 1813

  - id: fix-pauses
    when: cause == 'pauses'
    message: No mount option helps. Send the report to the server's administrator. It has the time of each pause.

  - id: fix-state-recovery
    when: limit == 'state_recovery'
    message: >-
      Unmounting every mount of this server clears the client's state. If the loop comes back, send the report and dmesg to the
      vendors of the server and the kernel. NFSv3 keeps no such state.
    source: Linux, fs/nfs/nfs4state.c

  - id: fix-sync-writes
    when: cause == 'sync_writes'
    message: >-
      Mount without sync{{ ' and noac' if 'noac' in options else '' }}, unless other nodes must see each write at once. Data is
      still on the server after fsync or close.{{ ' actimeo=0 turns the attribute cache off, without sync.' if 'noac' in options else '' }}
    source: nfs(5)

  - id: fix-short-timeo
    when: cause == 'short_timeo'
    message: Remove timeo from the mount's options. It counts tenths of a second, and its default over TCP is 600.
    source: nfs(5)

  - id: fix-overfetch
    when: cause == 'overfetch'
    message: >-
      Try a smaller read_ahead_kb, such as {{ 128 if read_ahead_kb > 128 else 32 }}, and watch
      again. A job that reads at random can turn read-ahead off for its files with POSIX_FADV_RANDOM.
    source: posix_fadvise(2)
