# Where what is live differs from what is configured.
rules:
  - id: not-mounted
    severity: error
    scope: unmounted
    when: defined_at
    message: >-
      {{ mount_point }} is not mounted, but {{ defined_at }} mounts {{ export }} there at boot. Jobs that use it reach the
      local disk instead. Mount it, and read the error if that fails.
    source: fstab(5)

  - id: mounted-read-only
    severity: warning
    when: read_only and writable_at
    message: >-
      {{ mount_point }} is mounted read-only, though {{ writable_at }} does not ask for that. Every write fails. Mount it
      again, or add ro there.
    source: fstab(5)

  - id: export-differs
    severity: warning
    when: other_export
    message: >-
      {{ mount_point }} has {{ export }} mounted, though it is defined as {{ other_export }}. Jobs may reach the wrong data.
      Mount it again, or correct that line.
    source: fstab(5)

  - id: nconnect-conflict
    severity: warning
    when: differing_nconnects
    message: >-
      These mounts share their connections, but ask for different nconnect: {{ differing_nconnects }}. The one that is
      mounted first decides for all. Give them one value.
    source: Linux, fs/nfs/client.c

  - id: nconnect-ignored
    severity: warning
    when: configured_nconnect > connections
    unless: not nconnect_works
    message: >-
      nconnect={{ configured_nconnect }} is configured ({{ configured_nconnect_at }}), but the mount has {{ connections }}
      {{ 'connection' if connections == 1 else 'connections' }}. The first mount of a server decides for all. Unmount
      {{ sharing_mounts }}, and mount again. A remount is not enough.
    source: Linux, fs/nfs/client.c

  - id: nconnect-inherited
    severity: warning
    when: configured_nconnect < connections
    unless: "'max_connect' in options or multipath_driver"
    message: >-
      nconnect={{ configured_nconnect }} is configured ({{ configured_nconnect_at }}), but the mount has {{ connections }}
      connections. The first mount of a server decides for all. Unmount {{ sharing_mounts }}, and mount again.
    source: Linux, fs/nfs/client.c

  - id: nconnect-short
    severity: warning
    when: nconnect > connections
    unless: configured_nconnect > connections
    message: >-
      The options say nconnect={{ nconnect }}, but the mount has {{ connections }}
      {{ 'connection' if connections == 1 else 'connections' }}. Unmount {{ sharing_mounts }}, and mount again.
    source: Linux, fs/nfs/client.c

  - id: nconnect-lost-at-reboot
    severity: warning
    when: nconnect > 1 and defined_at and not sharer_has_nconnect
    unless: configured_nconnect
    message: >-
      The mount has nconnect={{ nconnect }}, but {{ defined_at }} does not ask for it. The next mount or reboot loses it.
      Add it there.
    source: nfs(5)

  - id: nconnect-by-order
    severity: info
    when: nconnect > 1 and defined_at and sharer_has_nconnect
    unless: configured_nconnect
    message: >-
      The mount has nconnect={{ nconnect }} only because another mount of its server asks for it. If this one is mounted
      first after a reboot, all of them get one connection. Add it to {{ defined_at }}.
    source: Linux, fs/nfs/client.c

  - id: options-differ
    severity: warning
    when: differing_options
    message: >-
      {{ defined_at }} asks for {{ differing_options }}, which the mount does not have. Unmount it and mount it again, or
      correct that line.
    source: nfs(5)

  - id: option-unsupported
    severity: warning
    scope: host
    when: unsupported_options
    message: >-
      {{ unsupported_options }}. This is Linux {{ kernel }}, and no live mount has that option. A kernel that does not support
      an option refuses the mount. With `sloppy`, it ignores the option.
    source: nfs(5)

  - id: slot-setting-unknown
    severity: warning
    scope: host
    when: unknown_slot_setting
    message: >-
      The kernel has no setting {{ unknown_slot_setting }}, so that line does nothing. In modprobe.d, write `options
      sunrpc tcp_max_slot_table_entries=N` or `options nfs max_session_slots=N`. sunrpc.rdma_slot_table_entries belongs in
      sysctl.d.
    source: modprobe.d(5)

  - id: nconnect-unsupported
    severity: warning
    when: configured_nconnect > 1 and not nconnect_works
    message: >-
      nconnect={{ configured_nconnect }} is configured ({{ configured_nconnect_at }}), but the mount has {{ connections }}
      connection.
      {{ 'UDP does not support it.' if transport == 'udp'
         else 'NFSv4 over RDMA ignores it before Linux 6.9.' if transport == 'rdma' and version != '3'
         else 'It needs Linux 5.3.' }}
    source: nfs(5)

  - id: nconnect-over-limit
    severity: warning
    when: configured_nconnect > 16 and not multipath_driver
    message: >-
      nconnect={{ configured_nconnect }} ({{ configured_nconnect_at }}) is over the kernel's limit of 16. The mount fails
      unless a vendor's driver is loaded.
    source: nfs(5)

  - id: nconnect-as-configured
    when: highest_nconnect > connections and highest_nconnect <= 16
    message: >-
      The configuration already asks for it. Mounts of one server share their connections, so all of them need this value.
    change: { setting: nconnect, to: "{{ highest_nconnect }}" }
    source: Linux, fs/nfs/client.c

  - id: rsize-cut
    severity: info
    when: configured_rsize >= 2 * rsize
    message: >-
      rsize={{ configured_rsize }} is configured, but the mount has {{ rsize }}. Either the server allows no more, or the
      mount is older than the setting.
    source: Linux, fs/nfs/client.c

  - id: sysctl-before-module
    severity: warning
    scope: host
    when: dead_sysctl_slots
    message: >-
      {{ dead_sysctl_at }} sets the slot maximum to {{ dead_sysctl_slots }} before sunrpc is loaded, so a reboot loses it.
      The live value is {{ tcp_max_slot_table_entries }}, and a reboot gives {{ boot_slots }}. Use a module option in
      modprobe.d.
    source: sysctl.d(5)

  - id: sysctl-as-module-option
    when: dead_sysctl_slots and transport == 'tcp'
    message: >-
      {{ dead_sysctl_at }} sets it too early in the boot. A module option works, because it is read when sunrpc loads.
    change: { setting: sunrpc.tcp_max_slot_table_entries, to: "{{ dead_sysctl_slots }}" }
    source: sysctl.d(5)

  - id: slots-lost-at-reboot
    severity: warning
    scope: host
    when: tcp_max_slot_table_entries != boot_slots
    unless: dead_sysctl_slots
    message: >-
      sunrpc.tcp_max_slot_table_entries is {{ tcp_max_slot_table_entries }} now, but the configuration gives
      {{ boot_slots }} after a reboot. To keep it, set it as a module option in modprobe.d.
    source: modprobe.d(5)

  - id: session-slots-lost-at-reboot
    severity: warning
    scope: host
    when: max_session_slots != boot_session_slots
    message: >-
      nfs.max_session_slots is {{ max_session_slots }} now, but the configuration gives {{ boot_session_slots }} after a
      reboot. To keep it, set it as a module option in modprobe.d.
    source: modprobe.d(5)

  - id: rdma-slots-lost-at-reboot
    severity: warning
    when: transport == 'rdma' and next_slots != boot_rdma_slots
    message: >-
      sunrpc.rdma_slot_table_entries is {{ next_slots }} now, but the configuration gives {{ boot_rdma_slots }} after a
      reboot. To keep it, set it in sysctl.d, and list rpcrdma in modules-load.d.
    source: sysctl.d(5)

  - id: read-ahead-rule-outranked
    severity: warning
    when: outranked_read_ahead_at
    message: >-
      The udev rule at {{ outranked_read_ahead_at }} asks for {{ outranked_read_ahead_kb }} KiB of read-ahead, but loses
      to the later rule at {{ read_ahead_rule_at }}. A new mount gets {{ configured_read_ahead_kb }} KiB. Rename the first
      file so that it sorts last.
    source: udev(7)

  # The kernel keeps whole pages, of up to 64 KiB.
  - id: read-ahead-differs
    severity: warning
    when: read_ahead_kb > configured_read_ahead_kb or read_ahead_kb + 64 <= configured_read_ahead_kb
    unless: proxy or mount_type in ['efs', 'aznfs']
    message: Read-ahead is {{ read_ahead_kb }} KiB now, and will be {{ configured_read_ahead_kb }} KiB after the next mount or reboot.
    source: nfsrahead(5)

  # Before Linux 5.4 the default was 15 x rsize, and the EFS and Azure helpers set as much themselves.
  - id: read-ahead-lost-at-reboot
    severity: warning
    when: read_ahead_kb > 128 and read_ahead_kb * 1024 != 15 * rsize
    unless: nfs_conf_read_ahead_kb or configured_read_ahead_kb or read_ahead_rule or proxy or mount_type in ['efs', 'aznfs'] or profile == 'azure-blob'
    message: >-
      Read-ahead is {{ read_ahead_kb }} KiB, but no udev rule or nfs.conf line sets it. The next mount or reboot loses it.
    source: nfsrahead(5)

  - id: read-ahead-may-be-lost
    severity: info
    when: read_ahead_kb * 1024 == 15 * rsize and kernel_has_nconnect
    unless: nfs_conf_read_ahead_kb or configured_read_ahead_kb or read_ahead_rule or proxy or mount_type in ['efs', 'aznfs']
    message: >-
      Read-ahead is {{ read_ahead_kb }} KiB, but no udev rule or nfs.conf line sets it. The next mount or reboot loses it,
      unless a mount helper sets it.
    source: nfsrahead(5)

  - id: nfsrahead-not-run
    severity: warning
    when: read_ahead_kb > nfs_conf_read_ahead_kb or read_ahead_kb + 64 <= nfs_conf_read_ahead_kb
    unless: configured_read_ahead_kb or read_ahead_rule
    message: >-
      nfs.conf asks for {{ nfs_conf_read_ahead_kb }} KiB of read-ahead, but the mount has {{ read_ahead_kb }} KiB. The
      udev rule that applies it was not found. It comes with nfs-utils 2.6.2.
    source: nfsrahead(5)

  - id: read-ahead-rule-too-broad
    severity: warning
    scope: host
    when: broad_read_ahead_rule_at
    message: The udev rule at {{ broad_read_ahead_rule_at }} does not test for NFS, so it sets the read-ahead of other file systems too.
    source: udev(7)
