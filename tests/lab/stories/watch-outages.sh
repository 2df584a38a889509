# shellcheck shell=bash
# clock: counted
# A watch outlives a remount, and calls a hung or absent server stalled, never idle.

read_some() { dd if="$MNT/data0.bin" of=/dev/null bs=4k count="$1" iflag=direct status=none; }
is_exported() { grep -qs "^$1" nfs.prom; }

relay_start service=50
nfs_mount 3
nfstune watch "$MNT" --json --interval 500ms --prometheus nfs.prom -o /out/watch-remount.json >result.json &
watcher=$!
wait_until 20 is_exported 'nfstune_mounted.* 1$'
read_some 20
wait_until 20 is_exported 'nfstune_bytes_total.*"read"} 81920$'
nfs_unmount
wait_until 20 is_exported 'nfstune_mounted.* 0$'
nfs_mount 4.1
read_some 30
kill -TERM "$watcher"
expect_status 143 wait "$watcher"
expect_json result.json '.job.read.bytes == 50 * 4096 and .job.conditions.remounts == 1 and .diagnosis.limit == "application"'

# The path lies on the hung mount. The run is saved at the end of --duration, and the command is still waited for.
relay_pause
nfstune watch "$MNT/never/seen" --duration 2s --json -o /out/watch-hung.json \
  -- dd if="$MNT/data1.bin" of=/dev/null bs=4k iflag=direct >result.json 2>/dev/null &
watcher=$!
wait_until 30 test -s /out/watch-hung.json
kill -TERM "$watcher"
expect_status 143 wait "$watcher"
expect_json result.json '.outcome == "stalled" and .diagnosis.cause == "stalled" and .job.succeeded == false'

# Once the server is gone, the client's connection is closed and shows no queue.
rm nfs.prom
nfstune watch --duration 7s --json --prometheus nfs.prom -o /out/watch-gone.json >result.json &
watcher=$!
wait_until 20 is_exported nfstune_mounted
relay_end
expect_status 2 wait "$watcher"
expect_json result.json '.diagnosis.cause == "stalled"'
