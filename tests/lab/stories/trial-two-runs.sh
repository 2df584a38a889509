# shellcheck shell=bash
# Two runs at once each mount with their own settings on their own connections, and leave the host as it was.

# run_with CONNECTIONS
run_with() {
  nfstune sweep "$SERVER:/srv" --options "vers=3,nconnect=$1" --block 4k --depths 1,2,4,8,16,32 --step-time 700ms \
    --budget 30s -o "/tmp/$1.json" >"/tmp/$1.log" 2>&1
}

relay_start service=100
nfs_mount 3 slots=4
before=$(host_state)

run_with 1 &
first=$!
run_with 2 &
second=$!
wait "$first" || fail "$(</tmp/1.log)"
wait "$second" || fail "$(</tmp/2.log)"

connections='[.after.mountstats | scan("xprt:")] | length'
for count in 1 2; do
  expect_json "/tmp/$count.json" "all(.series[].steps[]; $connections == $count)"
  expect_json "/tmp/$count.json" ".trials | .unavailable == null and any(.visits[]; .private)
    and all(.visits[]; (.settings.nconnect // $count) as \$asked | all(.series.steps[]; $connections == \$asked))"
done
diff <(echo "$before") <(host_state) || fail "the host has changed"
no_nfstune_left
