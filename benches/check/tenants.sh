# shellcheck shell=bash
# In a guest, with SLICE set: how often a like node passes and a half one fails while other tenants move the server's
# speed. Each slice has its own baseline and its own seeds. The first also compares a healthy mount's cost with a sweep's.

CKPT=/mnt/ckpt
# The last slice has smaller servers, and only like nodes.
if ((SLICE < 3)); then ROUNDS=5 TOTAL=8; else ROUNDS=10 TOTAL=4; fi
seed=$((SLICE * 1000))

# servers TOTAL_OF_THE_SECOND [LIMIT]... gives both servers new tenants.
servers() {
  relay_start service=200 "total=$TOTAL" "seed=$((++seed))" "${@:2}"
  relay_start name=second "listen=$SERVER2:2049" service=200 "total=$1" "seed=$((++seed))" "${@:2}"
}

cost_of() {
  local started=${EPOCHREALTIME/./} bytes
  bytes=$(bytes_served)
  "$@" &>/dev/null
  echo "$(((${EPOCHREALTIME/./} - started) / 1000)) ms and $((($(bytes_served) - bytes) / 1024)) KiB"
}

# round KIND prints the mounts that did not pass, each mount's share of the good rate, and the seconds.
round() {
  local started=$SECONDS
  nfstune check --baseline good --json >result.json 2>/dev/null || true
  jq -c --arg kind "$1" --argjson seconds $((SECONDS - started)) '{$kind, status, $seconds,
    faults: [.mounts[] | select(.status != "passed") | .mount_point],
    shares: [.mounts[] | (.bytes_per_second // 0) / .baseline_bytes_per_second * 100 | round]}' result.json |
    tee -a /out/rounds.json
}

servers "$TOTAL"
nfs_mount 3
nfs_mount 4.1 "at=$CKPT" "server=$SERVER2"
if ((SLICE == 1)); then
  nfstune check "$MNT" --block 4k -o quiet &>/dev/null
  echo "quiet server: sweep $(cost_of nfstune sweep "$MNT" --block 4k), check $(cost_of nfstune check "$MNT" --baseline quiet)"
fi

servers "$TOTAL" wander=25
nfstune check --block 4k -o good &>/dev/null
for ((index = 0; index < ROUNDS; index++)); do
  servers "$TOTAL" wander=25
  round like
  ((SLICE < 3)) || continue
  servers $((TOTAL / 2)) wander=25
  round half
done
