# shellcheck shell=bash
# The lab itself: fio gets what each limit gives by construction, within 10%.

# expect_iops IOPS DEPTH [SECONDS]
expect_iops() {
  local found
  found=$(fio_iops "$2" --runtime="${3:-5}")
  echo "depth $2: $found reads/s, by construction $1"
  ((found * 10 >= $1 * 9 && found * 10 <= $1 * 11)) || fail "fio got $found reads/s"
}

relay_start service=200 total=24
nfs_mount 3 slots=128
expect_iops 120 48
lab_reset

relay_start service=200 per_connection=12
nfs_mount 3 nconnect=2
expect_iops 120 48
lab_reset

relay_start service=200 slow_past=10
nfs_mount 4.0
expect_iops 25 20
lab_reset

relay_start service=200 grant=12
nfs_mount 4.1 nconnect=4
expect_iops 60 24
lab_reset

relay_start service=50 rate=400K
nfs_mount 4.2
expect_iops 100 24
lab_reset

rdma_start 16
wire_netem delay 320ms
nfs_mount 3 rdma
# On this wire, fio loses most of a second at its start and end, so the run must be longer.
expect_iops 50 32 16
