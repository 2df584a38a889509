# shellcheck shell=bash
# Processes with locks on the live mount keep them through trials, and can still write. The host ends as it began.

write_through() { dd if=/dev/urandom bs=4k count=1 conv=fsync status=none >&"$1"; }

for name in early late free; do cp /srv/data0.bin "/srv/scratch/$name"; done
chmod 666 /srv/scratch/*
relay_start service=100
nfs_mount 4.1 session_slots=4
before=$(host_state)

exec {early}<>"$MNT/scratch/early"
flock "$early"
write_through "$early"
nfstune sweep "$MNT/scratch" --block 4k --depths 1,2,4,8,16 --step-time 1s --trial -o /tmp/run.json {early}>&- &
sweep=$!
# This one is locked after the sweep has chosen its files.
wait_until 60 reads_exceed 1
exec {late}<>"$MNT/scratch/late"
flock "$late"
wait "$sweep"

expect_json /tmp/run.json '[.target.files[].path | split("/")[-1]] == ["free", "late"]'
expect_json /tmp/run.json '[.trials.visits[].private[1].files[]?.path | split("/")[-1]] | unique == ["free"]'
write_through "$early"
write_through "$late"
for name in early late; do expect_status 1 flock --nonblock "$MNT/scratch/$name" true; done
! dmesg | grep 'lost.*lock' || fail "a lock was lost"
diff <(echo "$before") <(host_state) || fail "the host has changed"
no_nfstune_left
