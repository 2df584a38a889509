# shellcheck shell=bash
# The advice for a slot ceiling, followed to the letter, gives fio at least 1.6 times as much.

follow_advice() {
  local source options slots
  source=$(findmnt -no SOURCE "$MNT")
  options=$(jq -r .advice.mount_options "$1")
  slots=$(jq -r '.advice.changes[] | select(.setting == "sunrpc.tcp_max_slot_table_entries") | .to' "$1")
  nfs_unmount
  if [ -n "$slots" ]; then set_module sunrpc.tcp_max_slot_table_entries "$slots"; fi
  mount -t nfs -o "$options" "$source" "$MNT" || fail "mount refuses $options"
}

# prove SETTING MOUNT_WORD...
prove() {
  local setting=$1 before after
  shift
  relay_start service=100
  nfs_mount "$@" slots=16
  as_user nfstune sweep "$MNT" --block 4k --json >result.json
  expect_json result.json ".diagnosis.limit == \"rpc_slots\" and [.advice.changes[].setting] == [\"$setting\"]"
  before=$(fio_iops 64)
  follow_advice result.json
  after=$(fio_iops 64)
  echo "$*: $before reads a second, then $after with $setting"
  jq -en "$after >= 1.6 * $before" >/dev/null || fail "the advice gained too little"
  lab_reset
}

prove nconnect 3 "server=$WIRE"
prove sunrpc.tcp_max_slot_table_entries 4.0 server=127.0.0.1
