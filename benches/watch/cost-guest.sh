# shellcheck shell=bash
# The guest's half of benches/watch/cost.

cat_for() {
  for ((second = 0; second < $1; second++)); do
    cat /proc/self/mountstats
    sleep 1
  done
}

relay_start service=10
for n in {1..100}; do nfs_mount 4.2 "at=/mnt/$n" nosharecache; done
cp /proc/self/mount{stats,info} /out
echo "guest, cat of mountstats: $(core_share cat_for)"
echo "guest, the last mount named: $(core_share watch_for /mnt/100)"
core_share watch_for >/out/share
echo "guest, no mount named: $(</out/share)"
printing_ns >/out/printing-ns
