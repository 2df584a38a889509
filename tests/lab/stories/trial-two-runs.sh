# shellcheck shell=bash
# Two runs at once each mount with their own settings on their own connections, and leave the host as it was.

# run_with VERSION CONNECTIONS
run_with() {
  nfstune sweep "$SERVER:/srv" --options "vers=$1,nconnect=$2" --block 4k --depths 1,2,4,8,16,32 --step-time 700ms \
    --budget 30s -o "/tmp/$2.json" >"/tmp/$2.log" 2>&1
}

# prove VERSION MOUNT_WORD
prove() {
  local before count first second connections='[.after.mountstats | scan("xprt:")] | length'
  relay_start service=100
  nfs_mount "$@"
  before=$(host_state)

  run_with "$1" 1 &
  first=$!
  run_with "$1" 2 &
  second=$!
  wait "$first" || fail "$(</tmp/1.log)"
  wait "$second" || fail "$(</tmp/2.log)"

  for count in 1 2; do
    expect_json "/tmp/$count.json" "all(.series[].steps[]; $connections == $count)"
    expect_json "/tmp/$count.json" ".trials | .unavailable == null and any(.visits[]; .private)
      and all(.visits[]; (.settings.nconnect // $count) as \$asked | all(.series.steps[]; $connections == \$asked))"
  done
  diff <(echo "$before") <(host_state) || fail "the host has changed"
  no_nfstune_left
  lab_reset
}

prove 3 slots=4
prove 4.1 session_slots=4
