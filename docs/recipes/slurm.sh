#!/bin/bash
# sbatch --nodes=60 slurm.sh /data /shared/runs
#SBATCH --job-name=nfstune
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
set -eu
data=$1 runs=$2/$SLURM_JOB_ID
mkdir -p "$runs"
start=$(($(date +%s) + ${LEAD:-30}))

# A node that fails must not end the others' sweeps.
srun --kill-on-bad-exit=0 --wait=0 --output="$runs/%N.log" \
  nfstune sweep "$data" --block 1m --depths "${DEPTHS:-1,2,4,8,16,32,64,128}" --step-time "${STEP:-10s}" \
  --start-at "@$start" -o "$runs/%h.json" || echo "Some sweeps failed: see $runs/*.log" >&2
nfstune fleet "$runs"
