# What a watched job showed besides its limit: failure, stalls, and a comparison with --baseline.
rules:
  - id: job-failed
    severity: error
    when: job_status > 0
    message: The command failed with status {{ job_status }}, so these figures may cover only a part of its work.

  - id: mount-stalled
    severity: error
    when: stalled_seconds > 0
    message: For {{ stalled_seconds }} s in all, requests waited and the server answered none.

  - id: latency-regression
    severity: warning
    when: latency_ratio > 1.15
    message: >-
      At a like load, {{ latency_operation }} latency is {{ (latency_ratio - 1) | percent }} above the baseline's:
      {{ latency_ms }} ms against {{ baseline_latency_ms }} ms.

  - id: throughput-regression
    severity: warning
    when: throughput_ratio < 0.85
    message: For like work, {{ throughput_operation }} throughput is {{ (1 - throughput_ratio) | percent }} below the baseline's.

  - id: baseline-not-comparable
    severity: info
    when: baseline_matches == 0
    message: The baseline has no load like this job's in operation, request size and depth, so nothing was compared.

  - id: mostly-from-cache
    severity: info
    when: page_cache_share > 0.5
    message: >-
      {{ page_cache_share | percent }} of the plain reads came from the page cache, so a first run would be slower.
      --evict measures that.

  - id: gpus-wait-for-storage
    severity: warning
    when: gpu_waiting_share > 0.25
    message: For {{ gpu_waiting_share | percent }} of the time, the GPUs sat idle while requests to this mount were outstanding.

  - id: prefetch-mapped-file
    when: limit == 'application' and job_access == 'mmap'
    message: >-
      For a mapped file, have several threads read parts of it into the page cache first. A larger read_ahead_kb also
      makes each fault fetch more.
    source: Linux, mm/filemap.c
