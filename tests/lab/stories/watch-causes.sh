# shellcheck shell=bash
# clock: counted
# kernels: 6.12
# Watched jobs whose truth is known by construction. None may wrongly blame the job, and 90% must get the right cause.
# JOB_SETS chooses among the functions below.

right=0 blamed=0 all=0

# judge NAME TRUTH ARGUMENT...: watches a job. TRUTH is a regular expression for `limit/cause`.
judge() {
  local name=$1 truth=$2 got result=wrong
  shift 2
  nfstune watch "$MNT" --no-gpu --json -o "/out/$name.json" "$@" >"$name.json" 2>/dev/null || true
  got=$(jq -r '.diagnosis | "\(.limit)/\(.cause // "")"' "$name.json")
  if [[ $got =~ ^($truth)$ ]]; then
    result=right right=$((right + 1))
  elif [[ $got =~ ^(application|metadata)/ ]]; then
    result='WRONGLY BLAMES THE JOB' blamed=$((blamed + 1))
  elif [[ $got == inconclusive/* ]]; then
    result='no verdict'
  fi
  all=$((all + 1))
  printf '%s\t%s\t%s\t%s\n' "$name" "$truth" "$got" "$result"
}

# serve 'RELAY_LIMITS' MOUNT_WORD...
serve() {
  lab_reset
  # shellcheck disable=SC2086
  relay_start $1
  shift
  nfs_mount "$@"
}

FIO=(fio --name=job --output=/dev/null --clocksource=clock_gettime --ioengine=libaio --direct=1 --bs=4k --time_based
  --runtime=7 --norandommap --invalidate=0 --size=32m)
READS=("${FIO[@]}" --rw=randread --filename="$MNT/data0.bin")
WRITES=("${FIO[@]}" --rw=randwrite --filename="$MNT/scratch/old.bin")
SAVE=(dd if=/dev/zero of="$MNT/scratch/new.bin" bs=64k conv=fsync status=none)
# shellcheck disable=SC2016
LOOKUPS=(bash -c 'for t in $(seq "$1"); do (for n in $(seq "$2"); do [ ! -e "$0/$t-$n" ]; done) & done; wait' "$MNT")
# shellcheck disable=SC2016
SMALL_FILES=(bash -c 'for n in {1..80}; do read -r _ <"$0/$n"; done' "$MNT/small")
BURSTS=(--thinktime=400ms --thinktime_blocks=24 --iodepth=24 --iodepth_batch_submit=24)
MIXED=("${WRITES[@]}" --rw=randrw)
# shellcheck disable=SC2016
LOADERS=(bash -c 'for t in $(seq "$1"); do (for n in $(seq "$t" "$1" 400); do read -r _ <"$0/$n"; done) & done; wait' "$MNT/small")
truncate -s 32M /srv/scratch/old.bin
mkdir /srv/small
for n in {1..400}; do echo "$n" >"/srv/small/$n"; done

# One steady load each.
plain() {
  # The job really is the limit.
  serve 'service=100' 3
  judge one-reader application/ -- dd if="$MNT/data0.bin" of=/dev/null bs=4k count=60 iflag=direct
  judge four-reads application/ -- "${READS[@]}" --iodepth=4
  judge mapped-file application/ -- fio --name=job --output=/dev/null --ioengine=mmap --fadvise_hint=0 --size=4m --filename="$MNT/data2.bin"
  expect_json mapped-file.json '.job.load.access == "mmap"'
  judge small-files metadata/ -- "${SMALL_FILES[@]}"
  COPY=(dd if="$MNT/data1.bin" of=/dev/null bs=64k count=96)
  judge plain-copy read_ahead/ -- "${COPY[@]}"
  expect_json plain-copy.json '.advice.changes[0].setting == "read_ahead_kb"'
  expect_json plain-copy.json '.job.conditions | .page_cache_share < 0.1 and .other_processes_share < 0.2'
  nfstune watch --json -- "${COPY[@]}" >cached.json 2>/dev/null
  expect_json cached.json '.diagnosis.cause == "cache" and .job.conditions.page_cache_share > 0.9'
  nfstune watch --json --evict "$MNT/data1.bin" -- "${COPY[@]}" >evicted.json 2>/dev/null
  expect_json evicted.json '.diagnosis.limit == "read_ahead"'
  serve 'service=200 total=32' 4.1 rsize=4096
  nfstune sweep "$MNT" --block 4k --depths 1,4,16 -o /out/roomy-sweep.json &>/dev/null
  judge eight-reads-swept application/ --baseline /out/roomy-sweep.json -- "${READS[@]}" --iodepth=8
  serve 'service=60 jitter=30 wander=20' 4.1
  judge two-reads-unsteady application/ -- "${READS[@]}" --iodepth=2
  judge thinking-reader application/ -- "${READS[@]}" --ioengine=psync --thinktime=200ms
  serve 'service=10 calls=all' 4.1
  judge one-writer application/ -- "${WRITES[@]}" --runtime=4
  judge lookups metadata/ -- "${LOOKUPS[@]}" 1 300

  # A slot table is.
  serve 'service=200' 3 slots=8
  judge rpc-slots rpc_slots/ -- "${READS[@]}" --iodepth=32
  expect_json rpc-slots.json '.diagnosis.ceiling.value == 8'
  serve 'service=200 grant=6' 4.1
  judge session-slots session_slots/server_grant -- "${READS[@]}" --iodepth=24
  serve 'service=200' 3 slots=4 wsize=16384
  judge save-behind-slots rpc_slots/ -- "${SAVE[@]}" count=40

  # The server is full, or slow.
  serve 'service=50 total=2' 3
  judge full-at-2-of-4 'beyond_client/(slow_replies)?' -- "${READS[@]}" --iodepth=4
  judge full-since-the-baseline beyond_client/ --baseline /out/roomy-sweep.json -- "${READS[@]}" --iodepth=8
  serve 'service=50 total=2' 3 server=127.0.0.1
  judge full-with-another-baseline beyond_client/ --baseline /out/roomy-sweep.json -- "${READS[@]}" --iodepth=8
  expect_json full-with-another-baseline.json '.job.baseline.mismatch == "server"'
  serve 'service=100 total=7' 4.1
  judge full-at-7-of-8 beyond_client/ -- bash -c "${READS[*]} --iodepth=4 --runtime=4; ${READS[*]} --iodepth=8 --runtime=8"
  serve 'service=40 total=2' 3 slots=8
  judge full-behind-slots beyond_client/ -- "${READS[@]}" --iodepth=32
  serve 'service=250 total=4' 4.1 wsize=16384
  judge save-full-server beyond_client/ -- "${SAVE[@]}" count=48
  serve 'service=125 per_connection=1' 3 wsize=16384
  judge save-per-connection beyond_client/ -- "${SAVE[@]}" count=24
  serve 'service=40 total=2 calls=all' 3
  judge lookups-full-server 'beyond_client/(slow_replies)?' -- "${LOOKUPS[@]}" 8 40
  serve 'service=600' 4.1
  judge slow-server beyond_client/slow_replies -- "${READS[@]}" --iodepth=2
  serve 'service=20 later=150 after=3' 3
  judge credits-spent beyond_client/ -- "${READS[@]}" --iodepth=2 --runtime=12
  serve 'service=100 refuse_past=4' 4.1
  judge refusals server_throttle/refusals -- "${READS[@]}" --iodepth=8

  # Its stable storage is slow.
  serve 'service=5 commit=400' 3
  judge slow-commits-v3 beyond_client/stable_storage -- "${WRITES[@]}" --direct=0 --ioengine=psync --rw=write --bs=64k --fsync=16
  serve 'service=5 commit=3000' 4.1 wsize=65536
  judge one-slow-commit-v41 beyond_client/stable_storage -- "${SAVE[@]}" count=32
  expect_json one-slow-commit-v41.json '.job.pauses == []'
  serve 'service=5 stable=300' 4.1
  judge slow-stable-writes beyond_client/stable_storage -- "${WRITES[@]}"

  # It pauses, or is gone.
  serve 'service=100 pause=3 pause_at=3 pause_every=8' 3
  judge pauses beyond_client/pauses -- "${READS[@]}" --iodepth=2 --runtime=16
  serve 'service=100 pause=6 pause_at=2' 3 soft timeo=10 retrans=1
  judge soft-time-outs inconclusive/stalled -- "${READS[@]}" --continue_on_error=all --runtime=12
  serve 'service=100' 3
  relay_end
  (sleep 10 && relay_start service=100) &
  judge down-at-first inconclusive/stalled -- dd if="$MNT/data0.bin" of=/dev/null bs=4k count=30 iflag=direct
  wait

  # The path is at fault.
  serve 'service=1' 3 server="$WIRE" rsize=65536
  wire_netem delay 20ms loss 5%
  judge loss network/loss -- "${READS[@]}" --bs=64k --iodepth=4
  serve 'service=1' 4.1 server="$WIRE"
  wire_speed 4
  judge full-link network/link_rate -- "${READS[@]}" --bs=64k --iodepth=2
  serve 'service=100 stuck_connection=2' 4.1 nconnect=4
  judge stuck-connection beyond_client/stuck_connection --duration 10s -- timeout -s KILL 11 "${READS[@]}" --iodepth=32 --runtime=10
  relay_start service=100
  wait_until 200 eval '! pidof fio >/dev/null'

  # The mount's settings are.
  serve 'service=20' 3 sync
  judge sync mount_option/sync_writes -- "${SAVE[@]}" bs=4k count=200
  serve 'service=20' 4.1 noac
  judge noac mount_option/sync_writes -- "${SAVE[@]}" bs=4k count=200
  serve 'service=900' 3 timeo=7 retrans=3
  judge short-timeo mount_option/short_timeo -- "${READS[@]}" --iodepth=2 --runtime=10
  serve 'service=200' 3
  set_read_ahead 1024
  # shellcheck disable=SC2016
  judge overfetch read_ahead/overfetch -- bash -c 'for n in {0..15}; do
    dd if="$0/data$((n % 4)).bin" of=/dev/null bs=64k skip=$((n / 4 * 128)) count=3 status=none; done' "$MNT"
}

# Bursts, short jobs, reads beside writes, several connections, tenants and light loss.
mixed() {
  serve 'service=40 total=3' 4.1
  judge bursts-full-server beyond_client/ -- "${READS[@]}" "${BURSTS[@]}"
  serve 'service=50' 3 slots=4
  judge bursts-behind-slots rpc_slots/ -- "${READS[@]}" "${BURSTS[@]}"
  judge short-behind-slots rpc_slots/ -- "${READS[@]}" --iodepth=20 --runtime=600ms
  judge mixed-behind-slots rpc_slots/ -- "${MIXED[@]}" --iodepth=14 --runtime=4
  judge short-one-reader application/ -- dd if="$MNT/data0.bin" of=/dev/null bs=4k count=12 iflag=direct
  serve 'service=70 total=12' 4.2 nconnect=2
  judge reads-then-mixed-full beyond_client/ -- bash -c "${READS[*]} --iodepth=12 --runtime=3; ${MIXED[*]} --iodepth=14 --rwmixread=53"
  judge mixed-shallow application/ -- "${MIXED[@]}" --iodepth=2 --runtime=4
  judge short-full-server beyond_client/ -- "${READS[@]}" --iodepth=26 --runtime=700ms
  serve 'service=30 total=2' 3 nconnect=4
  judge mixed-full-server beyond_client/ -- "${MIXED[@]}" --iodepth=6
  judge full-at-2-of-3 beyond_client/ -- "${READS[@]}" --iodepth=3
  serve 'service=25 total=1' 4.1
  judge full-at-1-of-2 beyond_client/ -- "${READS[@]}" --iodepth=2
  serve 'service=60 per_connection=2' 3 nconnect=3
  judge full-connections beyond_client/ -- "${READS[@]}" --iodepth=16 --runtime=5
  serve 'service=80' 4.1 nconnect=4 session_slots=5
  judge own-session-cap session_slots/client_setting -- "${READS[@]}" --iodepth=12 --runtime=4
  serve 'service=60 total=4 wander=45 seed=3' 4.1
  judge tenants-full beyond_client/ -- bash -c "${READS[*]} --iodepth=6; ${READS[*]} --iodepth=12 --runtime=3; ${READS[*]} --iodepth=6"
  serve 'service=35 wander=40 tail=2 seed=5' 3 nconnect=2
  judge tenants-one-reader application/ -- "${READS[@]}" --runtime=12
  serve 'service=120' 4.0
  judge slow-roomy-steps application/ -- bash -c "${READS[*]} --iodepth=2 --runtime=3; ${READS[*]} --iodepth=12 --runtime=5"
  judge slow-roomy-three application/ -- "${READS[@]}" --iodepth=3
  serve 'service=2 rate=1M' 3
  judge quota-four-reads beyond_client/ -- "${READS[@]}" --bs=64k --iodepth=4
  judge quota-copy beyond_client/ -- dd if="$MNT/data1.bin" of=/dev/null bs=64k count=96
  serve 'service=40 pause=1.5 pause_at=2 pause_every=4.3' 4.1
  judge short-pauses beyond_client/pauses -- "${READS[@]}" --runtime=14
  serve 'service=20 pause=0.7 pause_at=1 pause_every=1.3' 3
  judge hiccups 'beyond_client/.*' -- "${READS[@]}" --iodepth=2
  serve 'service=3 stable=80' 3
  judge dsync-writer beyond_client/stable_storage -- dd if=/dev/zero of="$MNT/scratch/old.bin" bs=4k count=60 oflag=dsync conv=notrunc
  serve 'service=3 commit=60' 4.1 wsize=32768
  judge log-with-fsync beyond_client/stable_storage -- "${WRITES[@]}" --direct=0 --ioengine=psync --rw=write --bs=64k --fsync=1 --runtime=4
  serve 'service=3 total=2 calls=all' 3
  judge lookups-quick-full-server beyond_client/ -- "${LOOKUPS[@]}" 6 300
  serve 'service=20 calls=all' 4.1
  judge four-loaders metadata/ -- "${LOADERS[@]}" 4
  serve 'service=1' 4.1 server="$WIRE"
  wire_netem delay 15ms loss 1%
  judge mild-loss network/loss -- "${READS[@]}" --bs=1m --iodepth=2 --runtime=10
  serve 'service=5' 3 server="$WIRE"
  wire_netem loss 4%
  judge lost-replies network/loss -- "${READS[@]}" --runtime=8
  serve 'service=5' 4.1 server="$WIRE"
  tc qdisc replace dev eth0 root netem loss 4%
  judge lost-requests network/loss -- "${READS[@]}" --runtime=8
  judge lost-writes network/loss -- "${WRITES[@]}" --bs=64k --runtime=6
  tc qdisc delete dev eth0 root
  serve 'service=1' 4.2 server="$WIRE"
  wire_netem delay 5ms loss 7%
  judge late-replies network/loss -- "${READS[@]}" --bs=128k --runtime=9
  serve 'service=30 pause=0.5 pause_at=1 pause_every=0.87' 3 nconnect=4
  judge short-silences beyond_client/ -- "${READS[@]}" --runtime=20
  serve 'service=50' 3 server="$WIRE"
  wire_netem delay 5ms loss 0.2%
  judge harmless-loss application/ -- "${READS[@]}" --iodepth=2
  serve 'service=50 total=2' 3
  nfs_mount 3 at=/mnt/other nosharecache
  FIO_FILE=/mnt/other/data3.bin fio_json 6 --runtime=9 &>/dev/null &
  judge beside-a-deep-mount 'beyond_client/|inconclusive/foreign_traffic' -- "${READS[@]}" --iodepth=2
  wait

  # The server drops the client's state again and again, while it has files open.
  serve 'service=5' 4.1
  (for n in {1..40}; do eval "exec $((n + 20))<$MNT/small/$n"; done
    for _ in {1..30}; do
      for client in /proc/fs/nfsd/clients/*; do echo expire >"$client/ctl" || true; done
      sleep 0.3
    done) 2>/dev/null &
  judge state-lost state_recovery/ -- "${READS[@]}" --continue_on_error=all
  wait
  nfstune inspect --json >inspected.json
  expect_json inspected.json 'any(.findings[]; .id == "state-recovery-loop")'
}

for jobs in ${JOB_SETS:-plain mixed}; do "$jobs"; done
echo "$right of $all have the right cause, and $blamed wrongly blame the job"
((blamed == 0 && 10 * right >= 9 * all)) || fail "the target is 90% right, and no job wrongly blamed"
