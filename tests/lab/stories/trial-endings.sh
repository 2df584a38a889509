# shellcheck shell=bash
# However a trial ends in its mount call, the host is as before: after Ctrl-C, after SIGKILL, and after a stall.

JOURNAL=/run/nfstune/journal.json

# Leaves $sweep in the mount call of a trial that has raised max_session_slots.
start_and_catch() {
  nfstune sweep "$MNT" --block 4k --depths 1,2,4,8,16 --step-time 1s --trial -o /tmp/run.json >/dev/null 2>&1 &
  sweep=$!
  wait_until 90 grep -qvx 4 /sys/module/nfs/parameters/max_session_slots
  relay_pause
  [[ -e $JOURNAL ]] || fail "the setting changed without a journal"
}

expect_host_as_before() {
  [[ ! -e $JOURNAL ]] || fail "the journal is left"
  diff <(echo "$before") <(host_state) || fail "the host has changed"
  relay_resume
  wait_until 30 no_nfstune_left
  wait_until 30 only_the_live_client
}

only_the_live_client() { (($(grep -c '^v4' /proc/fs/nfsfs/servers) == 1)); }

# Slowing every call makes a mount last long enough to be caught.
relay_start service=100 calls=all
nfs_mount 4.1 session_slots=4
before=$(host_state)

start_and_catch
kill -INT "$sweep"
expect_status 130 wait "$sweep"
expect_host_as_before

start_and_catch
kill -KILL "$sweep"
expect_status 137 wait "$sweep"
relay_resume
nfstune sweep "$MNT" --block 4k --depths 1 --step-time 100ms 2>&1 | grep 'Restored nfs.max_session_slots to 4'
expect_host_as_before

start_and_catch
expect_status 2 wait "$sweep"
expect_json /tmp/run.json '.outcome == "stalled" and (.series[0].steps | length) == 5'
expect_host_as_before
