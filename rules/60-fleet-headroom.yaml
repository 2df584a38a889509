# Where a vendor publishes what the server takes, a node may use more of its share than doubling would give.
rules:
  # Aiming at 60% leaves room for rounding to whole connections, and still uses half.
  - id: fleet-share-unused
    when: >-
      server_requests_basis == 'vendor guidance' and not sessions
      and (command == 'inspect' and in_flight < share / 2 or limit == 'rpc_slots' and ceiling * 2 < share * 0.6)
      and share / 2 <= server_nconnect * server_slots
    message: "{{ clients | whole }} nodes share {{ server_requests | whole }} requests, so this one may have {{ share | whole }} in flight."
    change: { setting: requests_in_flight, to: "{{ ceil(share * 0.6) }}", basis: vendor guidance }
    source: https://github.com/MicrosoftDocs/azure-docs/blob/main/articles/azure-netapp-files/performance-linux-concurrency-session-slots.md
