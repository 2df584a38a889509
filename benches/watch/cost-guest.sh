# shellcheck shell=bash
# The guest's half of benches/watch/cost.

read_each_second() {
  for _ in {1..15}; do
    cat /proc/self/mountstats
    sleep 1
  done
}

relay_start service=10
for n in {1..100}; do nfs_mount 4.2 "at=/mnt/$n" nosharecache; done
cp /proc/self/mount{stats,info} /out
echo "guest, cat of mountstats: $(core_share read_each_second)% of a core"
echo "guest, the last mount named: $(core_share nfstune watch /mnt/100 --duration 15s --no-gpu)% of a core"
echo "guest, no mount named: $(core_share nfstune watch --duration 15s --no-gpu)% of a core"
