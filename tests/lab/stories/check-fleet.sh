# shellcheck shell=bash
# kernels: 6.12
# clock: counted
# `check` on bind mounts, stacks and hidden mounts; then `fleet` and `patch` on the runs that it saves on five clients.

# faults EXPECTED FLAG... compares the checks that did not pass, as "MOUNT ID" joined by commas.
faults() {
  nfstune check --no-load --json "${@:2}" >result.json || true
  jq -r .reason result.json
  expect_json result.json "[.checks[] | select(.status != \"passed\") | \"\(.mount_point) \(.id)\"] | join(\",\") == \"$1\""
}

relay_start service=200 per_connection=4
mkdir -p "$MNT" /mnt/bound /srv/scratch/inner
echo "$SERVER:/srv $MNT nfs vers=3,nolock" >/etc/fstab

# Only the top of a stack counts.
mount.nfs "$SERVER:/srv/scratch" "$MNT" -o vers=3,nolock,ro
faults "$MNT mounted-read-only,$MNT export-differs"
mount.nfs "$SERVER:/srv" "$MNT" -o vers=3,nolock
faults ''

mount --bind -o ro "$MNT/scratch" /mnt/bound
faults '' -o good
umount /mnt/bound
faults '/mnt/bound not-mounted' --baseline good
faults '' -o good
faults '' --baseline good
umount "$MNT" "$MNT"

# A parent that is mounted after its child hides it, whether or not the export has a folder of that name.
for child in scratch absent; do
  nfs_mount 4.1 "at=$MNT/$child"
  mount "$MNT"
  faults "$MNT/$child answers"
  umount "$MNT" "$MNT/$child"
done
: >/etc/fstab

for client in 1 2 3 4 5; do
  client_add "$client"
  in_client "$client" nfs_mount 3 nconnect=$((client < 4 ? 2 : 1))
done
in_client 1 nfs_mount 4.1 at=/mnt/ckpt
in_client 2 nfs_mount 4.1 at=/mnt/ckpt ro
in_client 4 nfs_mount 4.1 at=/mnt/ckpt
in_client 5 nfs_mount 4.2 at=/mnt/ckpt
in_client 3 ip link set eth0 mtu 1400
for client in 1 2 3 4 5; do
  in_client "$client" nfstune check --no-load -o /out/rest >/dev/null
  in_client "$client" nfstune check "$MNT" --block 4k -o /out/swept &>/dev/null
done

nfstune fleet /out/rest
nfstune fleet /out/rest --json >drift.json
expect_json drift.json '[.drift[] | .hosts + ([.differences[].what] | sort) | join(" ")] | sort ==
  ["c2 ro", "c3 MTU mount", "c4 connections", "c5 connections version"]'
nfstune fleet /out/swept
nfstune fleet /out/swept --json >slow.json
expect_json slow.json '[.explanations[] | .hosts, [.shared[].what]] == [["c4", "c5"], ["connections"]]'
