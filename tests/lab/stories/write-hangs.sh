# shellcheck shell=bash
# clock: counted
# A write sweep gives up on a server that hangs. Once the server is back, the folder is as it was.

declare sweep # from start_writing
trap 'tail -n 5 log' EXIT
export_listing >before

for version in 3 4.1; do
  relay_start service=200
  nfs_mount "$version"
  for pattern in sequential buffered; do
    start_writing --pattern "$pattern"
    relay_pause
    expect_status 2 wait "$sweep"
    grep -q 'no answer for 25 s to writes' log || fail "v$version, $pattern: the stall is not named"
    relay_resume
    wait_until 30 export_is_as_in before
  done
  lab_reset
done
