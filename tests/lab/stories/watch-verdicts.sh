# shellcheck shell=bash
# A watched job gets the verdict that its set-up gives by construction.

# watch_as NAME JQ ARGUMENT...: saves the run as /out/watch-NAME.json, and checks its result.
watch_as() {
  local name=$1 expected=$2
  shift 2
  as_user nfstune watch --json -o "/out/watch-$name.json" "$@" >"/tmp/$name.json" 2>/tmp/stderr || fail "$(cat /tmp/stderr)"
  jq -r '.diagnosis.summary' "/tmp/$name.json"
  expect_json "/tmp/$name.json" "$expected"
}

FIO=(fio --name=job --output=/dev/null --ioengine=libaio --direct=1 --bs=4k --time_based --runtime=3 --size=32m)
cp /srv/data1.bin /srv/scratch/out.bin
chmod 666 /srv/scratch/out.bin
mkdir /srv/small
for n in {1..40}; do echo "$n" >"/srv/small/$n"; done

relay_start service=100
nfs_mount 3 slots=32
watch_as reads '.diagnosis | .limit == "rpc_slots" and .operation == "read" and .ceiling.value == 32' \
  "$MNT" -- "${FIO[@]}" --rw=randread --iodepth=200 --filename="$MNT/data0.bin"
watch_as writes '.diagnosis | .limit == "rpc_slots" and .operation == "write"' \
  "$MNT" -- "${FIO[@]}" --rw=randwrite --iodepth=200 --filename="$MNT/scratch/out.bin"
watch_as shallow '.diagnosis.limit == "application" and (.job.load | .in_flight > 1.6 and .in_flight < 2.2 and .could_take == 32)' \
  -- "${FIO[@]}" --rw=randread --iodepth=2 --filename="$MNT/data0.bin"

COPY=(dd if="$MNT/data2.bin" of=/dev/null bs=64k count=64)
set_read_ahead 128
watch_as stream '.diagnosis.limit == "read_ahead" and .advice.changes[0].setting == "read_ahead_kb"' "$MNT" -- "${COPY[@]}"
expect_json /tmp/stream.json '.job.conditions | .page_cache_share < 0.1 and .other_processes_share < 0.2'
watch_as cached '.diagnosis.cause == "cache" and .job.conditions.page_cache_share > 0.9' "$MNT" -- "${COPY[@]}"
watch_as mapped '.diagnosis.limit == "application" and .job.load.access == "mmap"' \
  "$MNT" --evict "$MNT/data2.bin" -- fio --name=job --output=/dev/null --ioengine=mmap --fadvise_hint=0 --invalidate=0 --size=2m --filename="$MNT/data2.bin"

# shellcheck disable=SC2016
SMALL=(bash -c 'for n in {1..40}; do read -r _ <"$0/$n"; [ ! -e "$0/missing$n" ]; done' "$MNT/small")
watch_as small '.diagnosis | .limit == "metadata" and .operation == "metadata"' "$MNT" -- "${SMALL[@]}"
lab_reset

relay_start service=100 grant=12
nfs_mount 4.1
watch_as session '.diagnosis | .limit == "session_slots" and .cause == "server_grant"' \
  "$MNT" -- "${FIO[@]}" --rw=randread --iodepth=48 --filename="$MNT/data0.bin"
