# shellcheck shell=bash
# The comparison that benches/engine runs, on the host and in the lab's guest alike.

fio_reads_per_second() {
  fio --output-format=json --max-jobs=16 --name=peer --filename="$1" --readonly --ioengine=libaio --direct=1 \
    --rw=randread --bs=4k --iodepth=64 --norandommap --invalidate=0 --time_based --ramp_time=500ms --runtime=2 |
    jq '.jobs[0].read.iops | round'
}

# Reads counted over the window, as fio counts them.
own_reads_per_second() {
  local run
  run=$(mktemp)
  nfstune sweep "$1" --block 4k --depths 64 --step-time 2s -o "$run" &>/dev/null
  jq '.series[0].steps[0].load.ticks[-1] | .reads * 1e6 / .elapsed_us | round' "$run"
  rm "$run"
}

# beside_fio FILE ROUNDS TARGET_RATIO fails if the median ratio is under the target.
beside_fio() {
  local round own peer pairs=()
  for ((round = 1; round <= $2; round++)); do
    if ((round % 2)); then
      own=$(own_reads_per_second "$1") peer=$(fio_reads_per_second "$1")
    else
      peer=$(fio_reads_per_second "$1") own=$(own_reads_per_second "$1")
    fi
    echo "round $round: nfstune $own reads/s, fio $peer"
    pairs+=("[$own, $peer]")
  done
  jq -rs --argjson target "$3" 'map(.[0] / .[1] * 1000 | floor / 1000) | sort | .[length / 2 | floor] as $median
    | "nfstune / fio: median \($median), from \(first) to \(last) (target: \($target))",
      if $median < $target then "below the target\n" | halt_error(1) else empty end' <<<"${pairs[*]}"
}
