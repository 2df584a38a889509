#!/bin/bash
# pdsh.sh 'node[01-60]' /data /shared/runs
set -eu
nodes=$1 data=$2 runs=$(realpath -m "$3")/$(date +%Y%m%dT%H%M%S)
mkdir -p "$runs"
start=$(($(date +%s) + ${LEAD:-30}))

# The fan-out must cover every node: pdsh starts only 32 at a time by default.
pdsh -S -f 1000 -w "$nodes" \
  nfstune sweep "$data" --block 1m --depths "${DEPTHS:-1,2,4,8,16,32,64,128}" --step-time "${STEP:-10s}" \
  --start-at "@$start" -o "$runs/%h.json" >"$runs/pdsh.log" 2>&1 || echo "Some sweeps failed: see $runs/pdsh.log" >&2
nfstune fleet "$runs"
