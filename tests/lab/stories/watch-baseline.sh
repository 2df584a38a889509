# shellcheck shell=bash
# clock: counted
# kernels: 6.12
# A server that is 30% slower than the baseline is flagged, and one that is 3% slower is not.

FIO=(fio --name=job --output=/dev/null --clocksource=clock_gettime --ioengine=libaio --direct=1 --bs=4k --time_based --runtime=5 --rw=randread
  --iodepth=8 --filename="$MNT/data0.bin" --readonly)

# against_baseline SERVICE_MS STATUS REGRESSIONS
against_baseline() {
  lab_reset
  relay_start service="$1"
  nfs_mount 3 rsize=65536
  expect_status "$2" nfstune watch "$MNT" --baseline /out/watch-base.json --fail-on warning -o "/out/watch-$1.json" -- "${FIO[@]}"
  nfstune report "/out/watch-$1.json" --json >result.json
  expect_json result.json "[.findings[].id | select(endswith(\"-regression\"))] | length == $3"
}

relay_start service=200
# With a larger rsize, the default read-ahead is a warning of its own.
nfs_mount 3 rsize=65536
nfstune watch "$MNT" -o /out/watch-base.json -- "${FIO[@]}" >/dev/null
against_baseline 260 1 2
against_baseline 206 0 0
