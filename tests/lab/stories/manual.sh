# shellcheck shell=bash
# shellcheck disable=SC2032,SC2033 # sudo is a function here, which runs the program itself as root.
# clock: counted
# kernels: 6.12
# The manual's examples that need a mount, as written there, in the order of the README's four jobs.
# tests/cli/manual.rs runs the others, and fails if one is missing here.

nfstune() { as_user nfstune "$@"; }
sudo() { command "$@"; }
job() { printf '\n==== %s\n' "$1"; }

relay_start service=100 total=8
mkdir -p /etc/modprobe.d /data /ckpt /work /shared/runs /srv/scratch/me
chown lab /work /shared/runs /srv/scratch/me
echo 'options sunrpc tcp_max_slot_table_entries=4' >/etc/modprobe.d/slots.conf
set_module sunrpc.tcp_max_slot_table_entries 4
echo 'nas:/srv /data nfs vers=3,nolock,rsize=131072,wsize=131072 0 0' >/etc/fstab
mount /data
printf '#!/bin/sh\nexec dd if=/data/data1.bin of=/dev/null bs=128k count=50 iflag=direct status=none\n' >/bin/python
chmod +x /bin/python
cd /work || exit

job 'A new node'
nfstune check -o good/
nfstune check --baseline good/
nfstune check --no-load --baseline good/

job 'A slow job'
nfstune inspect
nfstune sweep /data -o run.json
nfstune watch /data --baseline run.json -o job.json -- python load_checkpoint.py
nfstune report job.json --json >/tmp/result.json
expect_json /tmp/result.json '.diagnosis.limit == "application" and .advice.recipe.threads >= 1'

job 'Writing to a vendor'
nfstune report job.json run.json good/ --target 2GB/s --redact --keep-addresses -o ticket.html
grep -q "$SERVER" ticket.html || fail "the ticket lacks the server's address"
! grep -qE '/data|/srv|\bnas\b' ticket.html || fail "the ticket holds a name"
cp -r job.json run.json good ticket.html /out

job 'Rolling out a fix'
sudo nfstune sweep /data --trial -o run.json
expect_status 1 nfstune verify run.json
nfstune patch run.json | sudo patch -p1 -d /
nfs_unmount
mount /data
# The guest has no udev to apply the new rule.
set_read_ahead 1024 /data
nfstune verify run.json

job 'The other pages'
nfstune patch run.json --revert | sudo patch -p1 -d /
nfs_unmount
mount /data
nfstune watch /data -o load.json -- python load_checkpoint.py
nfstune watch /data --duration 1m
expect_status 1 nfstune inspect /data --fail-on warning
mkdir site
nfstune rules show small-rsize >site/rsize.yaml
nfstune inspect --rules site --fail-on error
echo 4710 >/proc/sys/kernel/ns_last_pid
"${AS_USER[@]}" sleep 1000 &
wait_until 5 grep -q sleep /proc/4711/comm
nfstune inspect --pid 4711
mount --bind /data/scratch /ckpt
nfstune sweep /ckpt/me --write -o save.json
sudo nfstune sweep /ckpt/me --write --trial
nfs_unmount
relay_start service=100 total=16
nfs_mount 3 slots=128 at=/data
date -us 14:29:50 >/dev/null
nfstune sweep /data --block 1m --depths 1,2,4,8,16,32,64,128 --step-time 10s --start-at 14:30 -o '/shared/runs/%h.json'
