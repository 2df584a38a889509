# shellcheck shell=bash
# Processes with locks on the live mount keep them through trials, and can still write. The host ends as it began.

write_through() { dd if=/dev/urandom bs=4k count=1 conv=fsync status=none >&"$1"; }

# The lock table of the server's own file, where the client's lock is one only if the server still holds it.
server_holds_lock() { grep -q " $(printf '%02x:%02x' "$(stat -c %Hd "$1")" "$(stat -c %Ld "$1")"):$(stat -c %i "$1") " /proc/locks; }

# prove MOUNT_WORD...
prove() {
  local before early late name sweep
  for name in early late free; do cp /srv/data0.bin "/srv/scratch/$name"; done
  chmod 666 /srv/scratch/*
  relay_start service=100
  nfs_mount "$@"
  before=$(host_state)

  exec {early}<>"$MNT/scratch/early"
  flock "$early"
  write_through "$early"
  nfstune sweep "$MNT/scratch" --block 4k --depths 1,2,4,8,16 --step-time 1s --trial -o /tmp/run.json {early}>&- &
  sweep=$!
  # This one is locked after the sweep has chosen its files.
  wait_until 60 reads_exceed 1
  exec {late}<>"$MNT/scratch/late"
  flock "$late"
  wait "$sweep"

  expect_json /tmp/run.json '[.target.files[].path | split("/")[-1]] == ["free", "late"]'
  expect_json /tmp/run.json '[.trials.visits[].private[1].files[]?.path | split("/")[-1]] | unique == ["free"]'
  write_through "$early"
  write_through "$late"
  for name in early late; do
    expect_status 1 flock --nonblock "$MNT/scratch/$name" true
    server_holds_lock "/srv/scratch/$name" || fail "the server has dropped the lock on $name"
  done
  ! dmesg | grep 'lost.*lock' || fail "a lock was lost"
  diff <(echo "$before") <(host_state) || fail "the host has changed"
  no_nfstune_left
  exec {early}>&- {late}>&-
  lab_reset
}

prove 4.1 session_slots=4
mkdir -p /var/lib/nfs/sm{,.bak}
rpc.statd --no-notify
prove 3 slots=4 lock
