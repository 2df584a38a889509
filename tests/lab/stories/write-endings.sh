# shellcheck shell=bash
# clock: counted
# After its end or a signal, a write sweep leaves the folder as it was. What a crash leaves, the next sweep names.

BRIEF=(nfstune sweep "$MNT/scratch" --write --block 64k --depths 2 --step-time 500ms --scratch-size 3M --json)

declare sweep # from start_writing
trap 'tail -n 5 log' EXIT
echo precious >/srv/scratch/precious
export_listing >before

for version in 3 4.1; do
  lab_reset
  relay_start service=200
  nfs_mount "$version"
  as_user "${BRIEF[@]}" --pattern sequential,buffered >result.json 2>log
  expect_json result.json '.diagnosis.operation == "write" and ([.series[].steps[].on_wire > 0.3] == [true, true])'
  export_is_as_in before || fail "v$version: something is left after the end"

  for ending in 'sequential INT 130' 'buffered TERM 143'; do
    read -r pattern signal status <<<"$ending"
    start_writing --pattern "$pattern"
    kill "-$signal" "$sweep"
    expect_status "$status" wait "$sweep"
    export_is_as_in before || fail "v$version: something is left after SIG$signal"
  done
  for pattern in sequential buffered; do
    start_writing --pattern "$pattern"
    kill_sweep_and_workers
    wait_until 10 export_is_as_in before
  done
done

# A second name on the server keeps the file, as a crash of the node would.
start_writing
for file in /srv/scratch/.nfs*; do ln "$file" /srv/scratch/kept && break; done
kill_sweep_and_workers
wait_until 10 test ! -e "$file"
mv /srv/scratch/kept /srv/scratch/.nfs0123456789abcdef00000001
lab_reset
relay_start service=200
nfs_mount 4.1
as_user "${BRIEF[@]}" >result.json 2>log
expect_json result.json 'any(.findings[]; .id == "scratch-left-behind" and (.message | contains(".nfs0123456789abcdef00000001")))'
