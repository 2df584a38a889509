# shellcheck shell=bash
# The guest's half of benches/watch/cost.

# A short watch is taken from a longer one, so that the start and the final analysis cancel out.
SAMPLES=20
dearer=0

cpu_us() { cpu_seconds "$@" | awk '{ print ($1 + $2) * 1e6 }'; }

system_calls() {
  strace -f -c -o calls.txt "$@" &>/dev/null
  awk '$NF == "total" { print $4 }' calls.txt
}

# per_sample MEASURE PROGRAM [ARGUMENT]...
per_sample() {
  local watch=("$1" "$2" watch --no-gpu "${@:3}" --duration)
  awk -v short="$("${watch[@]}" 2s)" -v long="$("${watch[@]}" $((2 + SAMPLES))s)" -v samples=$SAMPLES \
    'BEGIN { printf "%.1f", (long - short) / samples }'
}

# compare NAME [ARGUMENT]...
compare() {
  local measure own other
  for measure in system_calls cpu_us; do
    own=$(per_sample $measure nfstune "${@:2}")
    printf '%-34s %-12s %9s' "$1" $measure "$own"
    if command -v peer >/dev/null; then
      other=$(per_sample $measure peer "${@:2}")
      awk -v own="$own" -v other="$other" 'BEGIN { printf "  peer %9s  ratio %.2f", other, own / other; exit own > other }' ||
        dearer=1
    fi
    echo
  done
}

relay_start service=500
nfs_mount 3 server="$WIRE" nconnect=4
"${AS_USER[@]}" dd if="$MNT/data0.bin" of=/dev/null bs=4k iflag=direct &>/dev/null &
compare '1 busy mount with 4 connections' "$MNT"
kill $!
wait
nfs_unmount

for n in {1..100}; do nfs_mount 4.2 "at=/mnt/$n" nosharecache; done
compare '100 idle mounts, none named'
cp /proc/self/mount{stats,info} /out
core_share watch_for >/out/share
printing_ns >/out/printing-ns
((dearer == 0)) || fail "a sample costs more than the peer's"
