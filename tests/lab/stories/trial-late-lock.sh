# shellcheck shell=bash
# clock: counted
# kernels: 6.12
# This kernel can lose a lock when its write delegation is recalled. A file that a trial has open gets no such delegation,
# so a lock that is taken then is safe. Small files are opened again and again, so they get no trial.

# shellcheck disable=SC2317
trial_reads() { stat -c %N /proc/[0-9]*/fd/* 2>/dev/null | grep -q /run/nfstune/mnt/scratch/late; }

trap 'tail -n 5 log' EXIT
for name in late free; do cp /srv/data0.bin "/srv/scratch/$name"; done
chmod 666 /srv/scratch/*
relay_start service=100
nfs_mount 4.1 session_slots=2

nfstune sweep "$MNT/scratch" --block 4k --depths 1,2,4,8 --max-depth 16 --step-time 500ms --trial -o run.json &>log &
sweep=$!
wait_until 60 trial_reads
exec {late}<>"$MNT/scratch/late"
flock "$late"
# shellcheck disable=SC2317
trial_reads() { stat -c %N /proc/[0-9]*/fd/* 2>/dev/null | grep -q /run/nfstune/mnt/scratch/late; }
wait "$sweep"

expect_json run.json '[.trials.visits[].private[1].files // empty | length] | .[0] == 2 and (.[1:] | unique) == [1]'
dd if=/dev/urandom bs=4k count=1 conv=fsync status=none >&"$late"
expect_status 1 flock --nonblock "$MNT/scratch/late" true
! dmesg | grep 'lost.*lock' || fail "a lock was lost"

mkdir /srv/small
echo data >/srv/small/file
expect_status 2 nfstune sweep "$SERVER:/srv/small" --options vers=4.1 --pattern small-files &>log
grep -q 'could cost a program on this node its lock' log || fail "small files were read from a private mount"
