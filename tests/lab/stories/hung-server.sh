# shellcheck shell=bash
# A server that stops answering ends a sweep within 40 s, inside a pipeline too, whether it was reading or looking up.

# sweep_in_pipeline NAME PATH
sweep_in_pipeline() {
  set -o pipefail
  as_user nfstune sweep "$2" --block 4k --depths 1,16 --step-time 3s -o "/tmp/$1.json" 2>&1 | tee "/tmp/$1.log"
}

relay_start service=100
nfs_mount 4.1
sweep_in_pipeline reading "$MNT" &
reading=$!
wait_until 60 reads_exceed 150
relay_pause
paused=$SECONDS
sweep_in_pipeline looking "$MNT/never/seen" &
looking=$!

timeout 10 nfstune inspect >/dev/null
expect_status 2 wait "$reading"
expect_status 2 wait "$looking"
echo "both left after $((SECONDS - paused)) s"
((SECONDS - paused < 40)) || fail "that is over 40 s"
expect_json /tmp/reading.json '.outcome == "stalled" and [.series[].steps[].depth] == [1]'
grep -q 'no answer for 25 s to reads' /tmp/reading.log
grep -q 'no answer for 25 s to a lookup' /tmp/looking.log
timeout 10 nfstune inspect >/dev/null

relay_resume
wait_until 30 no_nfstune_left
nfs_unmount
