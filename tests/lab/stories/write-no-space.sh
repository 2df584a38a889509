# shellcheck shell=bash
# clock: counted
# A full disk, a used-up quota and a disk that others fill each end a write sweep with their cause, and nothing is left.

# ended WORDS
ended() {
  expect_status 2 wait "$sweep"
  grep "$1" log || fail "v$version: no word of '$1'"
  [[ ! $(ls -A /srv/scratch) ]] || fail "v$version: something is left after: $1"
  mount -o remount,size=2g /srv
}

leave_free_kib() { mount -o remount,size="$(($(stat -fc '(%b - %f) * 4' /srv) + $1))k" /srv; }

trap 'tail -n 5 log' EXIT
for version in 3 4.1; do
  for pattern in sequential buffered; do
    long=("${AS_USER[@]}" nfstune sweep "$MNT/scratch" --write --block 64k --depths 4 --step-time 300s --scratch-size 2M)
    relay_start service=100
    nfs_mount "$version"
    : >log
    "${long[@]}" --pattern "$pattern" --start-at +8s &>log &
    sweep=$!
    wait_until 20 grep -q 'first step begins' log
    leave_free_kib 100
    ended 'no space is left on the disk'
    lab_reset

    # Each write is two WRITEs, and the quota ends between those of one write.
    relay_start service=100 quota=80K
    nfs_mount "$version" wsize=32768
    "${long[@]}" --pattern "$pattern" &>log &
    sweep=$!
    ended 'quota is'
    lab_reset
  done

  relay_start service=100
  nfs_mount "$version"
  start_writing
  leave_free_kib 500000
  ended 'so the sweep stopped writing'
  lab_reset
done
