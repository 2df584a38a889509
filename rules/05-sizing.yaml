# The answers to --target and --clients. They come first, since a short screen shows only the first findings and notes.
rules:
  - id: target-needs
    when: target_requests
    unless: clients > 1
    message: >-
      To reach {{ target_rate | rate }}, this node needs {{ target_requests | whole }} requests of
      {{ target_request_bytes | size }} in flight, if each takes {{ target_latency_ms | ms }} (predicted).
    source: Little's law

  - id: target-needs-fleet
    when: target_requests and clients > 1
    message: >-
      To reach {{ target_rate | rate }} in all, the fleet needs {{ target_requests | whole }} requests of
      {{ target_request_bytes | size }} in flight, if each takes {{ target_latency_ms | ms }} (predicted). That is
      {{ target_node_requests | whole }} slots on each of {{ clients | whole }} nodes.
    source: Little's law

  - id: target-unknown
    when: target_rate
    unless: target_requests
    message: >-
      The time that a read takes is not known here, so neither is the number of requests that {{ target_rate | rate }}
      needs. A sweep measures it.
    source: Little's law

  - id: target-met
    when: target_met
    unless: target_obstacle
    message: >-
      This node already reaches its part of the target: its peak was {{ peak_rate | rate }} (measured).

  - id: target-gated
    when: target_node_requests > in_flight
    unless: target_obstacle or target_met
    message: The mount now allows {{ in_flight | whole }} requests in flight, which is too few for the target.
    source: Little's law

  - id: target-out-of-reach
    severity: warning
    when: target_obstacle
    message: >-
      {{ target_rate | rate }} is out of reach. {{ 'The link carries' if target_obstacle == 'link' else 'The vendor
      allows' if target_obstacle == 'server_rate' else 'Throughput levels off at' if target_obstacle == 'plateau' else
      'The most requests that the kernel and the server allow give' }} {{ target_bound | rate }} for each node.
    source: Little's law

  - id: fleet-share-note
    when: share >= 2
    message: >-
      The server takes {{ server_requests | whole }} requests in all ({{ server_requests_basis }}). That is
      {{ share | whole }} for each of {{ clients | whole }} nodes.
    source: Little's law

  - id: fleet-too-large
    severity: warning
    when: >-
      clients > 1 and (share < 2 or share < 16 and server_requests_basis == 'measured' or share_connections < 1)
    message: >-
      The server is too small for {{ clients | whole }} busy nodes. No safe setting keeps each node within its share.
      Spread them over more servers, or have fewer of them work at once.
    source: Linux, net/sunrpc/xprtsock.c

  - id: fleet-share-none
    when: share < 2 and clients > 1
    message: >-
      The server takes {{ server_requests | whole }} requests in all ({{ server_requests_basis }}), which is fewer than 2 for
      each of {{ clients | whole }} nodes.
    source: Little's law

  - id: fleet-share-by-grant
    when: clients > 1 and share >= slots_in_all and sessions and transport == 'tcp'
    message: >-
      Only the server can keep an NFSv4.1+ node within its share, because it may grant more slots than the client asks
      for.
    source: Linux, fs/nfs/nfs4session.c

  - id: fleet-share-unknown
    when: clients > 1
    unless: server_requests or server_connections
    message: >-
      This advice is for one node. How much the server takes from {{ clients | whole }} nodes together is not known. To
      find out, sweep from several nodes at once, or name a profile that has this limit.
