# shellcheck shell=bash
# The comparison that benches/engine runs, on the host and in the lab's guest alike.

# A load is a fio pattern, a block size and a depth, such as `randread 4k 64`. PATH is a file to read, or a folder to write in.

SCRATCH=128M
: "${WINDOW_MS:=2000}"

# fio_per_second PATH LOAD... gives fio what the engine has: huge pages, four requests to a call, and a fifth of the
# window to warm up. Without the first two it gets a third to a half as much on a virtual disk.
fio_per_second() {
  local place=(--filename="$1" --readonly)
  [[ $2 == *read ]] || place=(--directory="$1" --nrfiles=8 --size="$SCRATCH" --unlink=1)
  GLIBC_TUNABLES=glibc.malloc.hugetlb=1 fio --output-format=json --max-jobs=16 --clocksource=clock_gettime --name=peer \
    "${place[@]}" --ioengine=libaio --direct=1 --rw="$2" --bs="$3" --norandommap --invalidate=0 \
    --iodepth="$4" --iodepth_batch_submit=4 --iodepth_batch_complete_max="$4" \
    --time_based --ramp_time=$((WINDOW_MS / 5))ms --runtime="${WINDOW_MS}ms" |
    jq '.jobs[0] | .read.iops + .write.iops | round'
}

# own_per_second PATH LOAD... counts over the window, as fio counts.
own_per_second() {
  local run flags=(--block "$3" --depths "$4")
  [[ $2 == *read ]] || flags+=(--write --scratch-size "$SCRATCH")
  run=$(mktemp)
  nfstune sweep "$1" "${flags[@]}" --step-time "${WINDOW_MS}ms" -o "$run" &>/dev/null
  jq '.series[0].steps[0].load.ticks[-1] | .reads * 1e6 / .elapsed_us | round' "$run"
  rm "$run"
}

# beside_fio ROUNDS TARGET_RATIO PATH LOAD... fails if the median ratio is under the target.
beside_fio() {
  local round own peer pairs=()
  for ((round = 1; round <= $1; round++)); do
    if ((round % 2)); then
      own=$(own_per_second "${@:3}") peer=$(fio_per_second "${@:3}")
    else
      peer=$(fio_per_second "${@:3}") own=$(own_per_second "${@:3}")
    fi
    echo "${*:4}, round $round: nfstune $own a second, fio $peer"
    pairs+=("[$own, $peer]")
  done
  jq -rs --argjson target "$2" 'map(.[0] / .[1] * 1000 | floor / 1000) | sort | .[length / 2 | floor] as $median
    | "nfstune / fio: median \($median), from \(first) to \(last) (target: \($target))",
      if $median < $target then "below the target\n" | halt_error(1) else empty end' <<<"${pairs[*]}"
}

# writes_beside_fio ROUNDS TARGET_RATIO FOLDER compares IOPS, and then bandwidth.
writes_beside_fio() {
  local status=0
  beside_fio "$@" randwrite 4k 64 || status=1
  beside_fio "$@" write 1M 16 || status=1
  return "$status"
}
