# shellcheck shell=bash
# The lab itself: fio gets what each limit gives by construction, within 10%.

# expect_iops IOPS DEPTH
expect_iops() {
  local found
  found=$(fio_iops "$2" --runtime=3)
  echo "depth $2: $found reads/s, by construction $1"
  ((found * 10 >= $1 * 9 && found * 10 <= $1 * 11)) || fail "fio got $found reads/s"
}

relay_start service=100 total=24
nfs_mount 3 slots=128
expect_iops 160 16
expect_iops 240 128
lab_reset

relay_start service=100 per_connection=12
nfs_mount 3 nconnect=2
expect_iops 240 48
lab_reset

relay_start service=100 slow_past=20
nfs_mount 4.0
expect_iops 100 40
lab_reset

relay_start service=100 grant=12
nfs_mount 4.1 nconnect=4
expect_iops 120 64
lab_reset

relay_start service=50 rate=800K
nfs_mount 4.2
expect_iops 200 24
lab_reset

rdma_start 16
wire_netem delay 200ms
nfs_mount 3 rdma
expect_iops 80 32
