# shellcheck shell=bash
# clock: counted
# A folder that may not be written gets a clear error. Where the server squashes root, trials write as the user of sudo.

BRIEF=(--write --block 4k --depths "1,2,4,8" --step-time 500ms --scratch-size 2M)
PROJECT=2000

# refused WORDS COMMAND...
refused() {
  for dry_run in --dry-run ''; do
    expect_status 2 "${@:2}" "${BRIEF[@]}" ${dry_run:+"$dry_run"} &>log
    grep "$1" log || fail "v$version: no word of '$1'"
  done
}

export_as() { exportfs -o "$1,insecure,no_subtree_check,fsid=1" '*:/srv'; }

# The user's shell has the project's group, and the command has only root's.
like_sudo() {
  # shellcheck disable=SC2016
  SUDO_UID=$(id -u lab) SUDO_GID=$(id -g lab) setpriv --ruid lab --groups "$PROJECT" \
    bash -pc 'umask 077; setpriv --reuid 0 --clear-groups "$@"; exit' - "$@"
}

trap 'tail -n 5 log' EXIT
mkdir -m 700 /srv/scratch/home
mkdir -m 770 /srv/scratch/home/project
chown lab /srv/scratch/home
chown "0:$PROJECT" /srv/scratch/home/project
folder=$MNT/scratch/home/project

for version in 3 4.1; do
  export_as ro,no_root_squash
  relay_start service=100
  nfs_mount "$version" slots=2 session_slots=2
  nfs_mount "$version" at=/mnt/read-only ro
  refused 'read-only' as_user nfstune sweep /mnt/read-only/scratch
  expect_status 2 as_user nfstune sweep "$MNT/scratch" "${BRIEF[@]}" &>log
  grep 'read-only' log || fail "v$version: no word of the read-only export"
  lab_reset

  export_as rw,root_squash
  relay_start service=100
  nfs_mount "$version" slots=2 session_slots=2
  refused 'name a folder that you may write to' as_user nfstune sweep "$MNT"
  refused root_squash nfstune sweep "$folder"
  like_sudo nfstune sweep "$folder" "${BRIEF[@]}" --dry-run &>log
  like_sudo nfstune sweep "$folder" "${BRIEF[@]}" --max-depth 8 --trial --json >result.json 2>log
  expect_json result.json '.trials.results[0].ratio > 1.5'
  [[ $(find /srv/scratch -type f) == '' ]] || fail "v$version: something is left"
  lab_reset
done
