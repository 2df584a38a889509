# shellcheck shell=bash
# A signal ends a sweep within 2 s, deep queue or not, and its finished steps are saved.

# interrupt SIGNAL STATUS OUTCOME
interrupt() {
  local sweep sent_us took_ms
  nfs_mount 3 slots=16
  "${AS_USER[@]}" nfstune sweep "$MNT" --block 4k --depths 1,512 --step-time 1s -o "/tmp/$1.json" &
  sweep=$!
  # Depth 1 gives ten reads a second, so by then the second step has begun.
  wait_until 60 reads_exceed 150
  sent_us=${EPOCHREALTIME/./}
  kill "-$1" "$sweep"
  expect_status "$2" wait "$sweep"
  took_ms=$(((${EPOCHREALTIME/./} - sent_us) / 1000))
  echo "SIG$1: left after $took_ms ms"
  ((took_ms < 2000)) || fail "that is over 2 s"
  expect_json "/tmp/$1.json" ".outcome == \"$3\" and [.series[].steps[].depth] == [1]"
  wait_until 30 no_nfstune_left
  nfs_unmount
}

relay_start service=100
interrupt INT 130 interrupted
interrupt TERM 143 terminated
