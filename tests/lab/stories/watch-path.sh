# shellcheck shell=bash
# clock: counted
# Loss, a slow or stuck connection and a CPU quota each get their own cause from a watch, and a link's faults a finding.

# watch_job NAME DEPTH [FIO_OPTION]...
watch_job() {
  nfstune watch "$MNT" --no-gpu --json -o "/out/$1.json" -- bash -c 'fio_json "$@" >/dev/null' - "${@:2}" >"/tmp/$1"
  jq -c '[.diagnosis.summary, .network]' "/tmp/$1"
}

expect_cause() { expect_json "/tmp/$1" ".diagnosis.cause == $2"; }

for version in 3 4.1; do
  relay_start service=40 slow_connection=6
  nfs_mount $version nconnect=4
  watch_job "slow-$version" 8
  expect_cause "slow-$version" '"slow_connection"'
  expect_json "/tmp/slow-$version" '.network.slow_connections | (.ports | length) == 1 and .times > 4 and .times < 8'
  lab_reset

  relay_start
  wire_netem delay 20ms loss 5%
  nfs_mount $version server="$WIRE"
  watch_job "loss-$version" 4 --bs=64k --runtime=8
  expect_cause "loss-$version" '"loss"'
  expect_json "/tmp/loss-$version" '.network | .interface == "eth0" and .mtu == 9000 and .errors == 0 and
    .tcp_rtt_ms >= 20 and .tcp_rtt_ms < 22'
  lab_reset
done

# A veth drops frames above its peer's MTU. It counts no errors, so that file is covered.
relay_start
wire_netem delay 20ms loss 5%
nfs_mount 3 server="$WIRE"
echo 0 >/run/eth0-errors
mount --bind /run/eth0-errors /sys/class/net/eth0/statistics/rx_errors
(wait_until 20 reads_exceed 10
  ip link set wire0 mtu 1500
  dd if=/dev/zero bs=4000 count=12 status=none >"/dev/udp/$WIRE/9"
  ip link set wire0 mtu 9000
  echo 12 >/run/eth0-errors) &
watch_job faulty-link 4 --bs=64k
wait
expect_json /tmp/faulty-link '.network.drops >= 10 and .network.errors == 12'
expect_json /tmp/faulty-link '["link-drops", "link-errors"] - [.findings[].id] == []'
umount /sys/class/net/eth0/statistics/rx_errors
lab_reset

relay_start service=40 jitter=30 tail=3
nfs_mount 3 nconnect=4
watch_job sound 8
expect_json /tmp/sound '.network | .slow_connections == null and .stuck_connections == null and .resent_share < 0.001'
lab_reset

relay_start service=4
nfs_mount 3
(cpu_quota 1 && watch_job quota 4)
expect_cause quota '"cpu_quota"'
lab_reset

# A job cannot end while a request is stuck, so it runs beside the watch, and a new relay frees it.
for version in 3 4.1; do
  relay_start service=300 stuck_connection=2
  nfs_mount $version nconnect=4
  fio_json 16 --runtime=16 >/dev/null &
  nfstune watch "$MNT" --no-gpu --duration 14s --json -o "/out/stuck-$version.json" >/tmp/stuck
  nfstune inspect --json >/tmp/inspect
  jq -c .diagnosis.summary /tmp/stuck
  expect_cause stuck '"stuck_connection"'
  port=$(jq '.network.stuck_connections.ports[]' /tmp/stuck)
  ss -tniH "sport = :$port" | grep -E 'lastrcv:[0-9]{5}' >/dev/null || fail "port $port is not the silent one"
  expect_json /tmp/inspect 'any(.findings[]; .id == "stuck-connection")'
  relay_start
  wait
  lab_reset
done
