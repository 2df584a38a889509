# shellcheck shell=bash
# The functions that a script in the guest may call. tests/lab/README.md describes them.

export SERVER=10.0.0.1  # the relay
export SERVER2=10.0.0.2 # free for a second relay
export DIRECT=10.0.0.9  # the kernel's server, with no relay in front
export WIRE=10.1.0.1    # the relay, or RDMA, at the far end of eth0
export MNT=/mnt/data

server_is_outside() { [[ -e /run/outside ]]; }
! server_is_outside || SERVER=10.3.0.1 SERVER2=10.3.0.2 DIRECT=10.3.0.9

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect_status STATUS COMMAND...
expect_status() {
  local expected=$1 status=0
  shift
  "$@" || status=$?
  ((status == expected)) || fail "$* exited with $status, not $expected"
}

# expect_json FILE JQ_CONDITION
expect_json() {
  [[ $(jq "$2" "$1") == true ]] || fail "$1 does not satisfy: $2"
}

# wait_until SECONDS COMMAND...
wait_until() {
  local seconds=$1 deadline=$((${EPOCHREALTIME/./} + $1 * 1000000))
  shift
  until "$@"; do
    ((${EPOCHREALTIME/./} < deadline)) || fail "still not true after $seconds s: $*"
    sleep 0.05
  done
}

# A function in the background is a subshell. To signal the program itself, use "${AS_USER[@]}" COMMAND &
AS_USER=(setpriv --reuid lab --regid lab --clear-groups env HOME=/home/lab USER=lab)
as_user() { "${AS_USER[@]}" "$@"; }

# relay_start [name=NAME] [LIMIT=VALUE]... replaces any relay of that name.
relay_start() {
  local name=main addresses=$SERVER:2049 word limits=()
  for word; do
    case $word in
      name=*) name=${word#*=} ;;
      *) limits+=("$word") ;;
    esac
  done
  server_is_outside || addresses+=,$WIRE:2049,127.0.0.1:2049
  [[ $* == *listen=* ]] || limits+=("listen=$addresses")
  limits+=("upstream=$DIRECT:2049")
  relay_end "$name"
  : >"/run/relay-$name.log"
  if server_is_outside; then
    ask_outside start "$name" "${limits[@]}" >"/run/relay-$name.log"
    : >"/run/relay-$name.pid"
  else
    relay "${limits[@]}" &>"/run/relay-$name.log" &
    echo $! >"/run/relay-$name.pid"
    disown
  fi
  wait_until 20 test -s "/run/relay-$name.log"
  [[ $(<"/run/relay-$name.log") == listening* ]] || fail "$(<"/run/relay-$name.log")"
}

ask_outside() { { echo "$*" >&3 && cat <&3; } 3<>"/dev/tcp/$DIRECT/7000"; }

# relay_signal SIGNAL NAME
relay_signal() {
  if server_is_outside; then ask_outside "$@" >/dev/null; else kill "-$1" "$(<"/run/relay-$2.pid")"; fi
}

relay_pause() { relay_signal STOP "${1:-main}"; }
relay_resume() { relay_signal CONT "${1:-main}"; }

relay_end() {
  local file=/run/relay-${1:-main}.pid
  [[ -e $file ]] || return 0
  relay_signal KILL "${1:-main}"
  server_is_outside || wait_until 20 test ! -e "/proc/$(<"$file")"
  rm "$file"
}

# set_module MODULE.PARAMETER VALUE
set_module() {
  case $1 in
    sunrpc.rdma_*) echo "$2" >"/proc/sys/${1/.//}" ;;
    *) echo "$2" >"/sys/module/${1/.//parameters/}" ;;
  esac
}

set_read_ahead() { echo "$1" >"/sys/class/bdi/$(findmnt -rno MAJ:MIN "${2:-$MNT}")/read_ahead_kb"; }

# cpu_quota PERCENT [v1] holds this shell, and all that it starts from now on, to that share of one CPU.
# As under a scheduler, the quota is that of the cgroup above the shell's own.
cpu_quota() {
  local root=/sys/fs/cgroup
  if [[ ${2:-} == v1 ]]; then
    mount -t tmpfs cgroups $root
    root+=/cpu
    mkdir $root
    mount -t cgroup -o cpu cgroup $root
    mkdir -p $root/job/step
    echo "$(($1 * 1000))" >$root/job/cpu.cfs_quota_us
  else
    mountpoint -q $root || mount -t cgroup2 cgroup2 $root
    echo +cpu >$root/cgroup.subtree_control
    mkdir -p $root/job/step
    echo "$(($1 * 1000)) 100000" >$root/job/cpu.max
  fi
  echo "$BASHPID" >$root/job/step/cgroup.procs
}

# Two CPUs that take packets off the wire reorder them. TCP reports that as it does loss, and 6.1's soft RDMA hangs.
wire_keep_order() { echo 1 | tee /sys/class/net/{eth0,wire0}/queues/rx-0/rps_cpus >/dev/null; }

# rdma_start CREDITS serves soft RDMA at $WIRE.
rdma_start() {
  echo "$1" >/proc/sys/sunrpc/svc_rdma/max_requests
  # On 6.1 a server thread waits for its reply to be acknowledged, so each credit needs a thread.
  echo $(($1 + 8)) >/proc/fs/nfsd/threads
  [[ ! -e /sys/class/infiniband/rxe0 ]] || return 0
  wire_keep_order
  rdma link add rxe0 type rxe netdev eth0
  rdma link add rxe1 type rxe netdev wire0
  echo 'rdma 20049' >/proc/fs/nfsd/portlist
}

# nfs_mount VERSION [at=DIR] [server=ADDRESS] [slots=N] [session_slots=N] [rdma_slots=N] [rdma] [MOUNT_OPTION]...
nfs_mount() {
  local options=vers=$1 at=$MNT server=$SERVER word
  [[ $1 != 3 ]] || options+=,nolock
  shift
  for word; do
    case $word in
      at=*) at=${word#*=} ;;
      server=*) server=${word#*=} ;;
      slots=*) set_module sunrpc.tcp_max_slot_table_entries "${word#*=}" ;;
      session_slots=*) set_module nfs.max_session_slots "${word#*=}" ;;
      rdma_slots=*) set_module sunrpc.rdma_slot_table_entries "${word#*=}" ;;
      rdma)
        [[ -e /sys/class/infiniband/rxe0 ]] || rdma_start 64
        server=$WIRE options+=,proto=rdma,port=20049
        ;;
      port=*) options+=,$word,proto=tcp ;;
      *) options+=,$word ;;
    esac
  done
  # mount.nfs accepts a port that rpcbind does not know only if it has nothing left to ask.
  [[ $options != vers=3,*,port=* ]] || options+=,mountproto=tcp,mountvers=3,mountport=20048
  mkdir -p "$at"
  mount.nfs "$server:/srv" "$at" -o "$options,retry=0"
}

# Unmounts every NFS mount, and waits for the connections to go, so that the next mount makes its own.
nfs_unmount() {
  umount -a -t nfs,nfs4
  wait_until 20 no_nfs_client_left
}

no_nfs_client_left() { ! grep -q '^v[34]' /proc/fs/nfsfs/servers; }

# remount_as_advised RESULT_JSON mounts $MNT afresh, with every change that the result advises.
remount_as_advised() {
  local source options changes scope setting value
  read -r source options < <(findmnt -rno SOURCE,OPTIONS "$MNT")
  options=$(jq -r --arg now "$options" '.advice.mount_options // $now' "$1")
  changes=$(jq -r '.advice.changes[] | "\(.scope) \(.setting) \(.to)"' "$1")
  nfs_unmount
  while read -r scope setting value; do [[ $scope != module ]] || set_module "$setting" "$value"; done <<<"$changes"
  mount.nfs "$source" "$MNT" -o "$options"
  while read -r scope setting value; do [[ $scope != bdi ]] || set_read_ahead "$value"; done <<<"$changes"
}

# Undoes mounts, relays, slot settings and the wire's limits.
lab_reset() {
  local file
  for file in /run/relay-*.pid; do [[ ! -e $file ]] || relay_resume "$(basename "${file#*-}" .pid)"; done
  nfs_unmount
  for file in /run/relay-*.pid; do file=${file#/run/relay-} && relay_end "${file%.pid}"; done
  set_module sunrpc.tcp_max_slot_table_entries 65536
  set_module sunrpc.rdma_slot_table_entries 128
  set_module nfs.max_session_slots 64
  tc qdisc delete dev wire0 root 2>/dev/null || true
  umount /sys/class/net/eth0/speed 2>/dev/null || true
}

# wire_netem NETEM_ARGUMENT... acts on the replies that come from $WIRE.
wire_netem() {
  wire_keep_order
  tc qdisc replace dev wire0 root netem limit 100000 "$@"
}

# wire_speed MBIT limits the wire's rate. A veth always reports 10 Gbit/s, so its sysfs file is covered.
wire_speed() {
  wire_keep_order
  tc qdisc replace dev wire0 root tbf rate "$1mbit" burst 128k limit 64m
  echo "$1" >/run/eth0-speed
  mount --bind /run/eth0-speed /sys/class/net/eth0/speed
}

# fio_json DEPTH [FIO_OPTION]... prints fio's report: 4 KiB direct random reads, unless the options say otherwise.
# There is no ramp time: fio would wait for the reads in flight at its end without counting them.
fio_json() { fio_reads --name=lab --iodepth="$1" "${@:2}"; }

fio_reads() {
  fio --output-format=json --max-jobs=16 --filename="${FIO_FILE:-$MNT/data0.bin}" --clocksource=clock_gettime \
    --ioengine=libaio --direct=1 --rw=randread --bs=4k --norandommap --invalidate=0 --time_based --runtime=4 "$@"
}

# fio_ladder [FIO_OPTION]... is what a person would run in place of a sweep.
fio_ladder() {
  local depth jobs=()
  for ((depth = 1; depth <= 512; depth *= 2)); do jobs+=(--name="$depth" --iodepth="$depth" --stonewall); done
  fio_reads --runtime=5 "$@" "${jobs[@]}"
}

# job_beside DEPTH [FIO_OPTION]... reads another file of the mount in the background, until the guest ends.
job_beside() {
  FIO_FILE=$MNT/data3.bin fio_json "$@" --runtime=1d &>/dev/null &
  disown
  wait_until 60 reads_exceed "$1"
}

fio_iops() { fio_json "$@" | jq '[.jobs[] | .read.iops + .write.iops] | add | round'; }

# client_add N makes a client named cN with its own network, mounts and host name. It reaches $SERVER.
client_add() {
  unshare --net --mount --uts sleep 100000 &>/dev/null &
  echo $! >"/run/client-$1.pid"
  disown
  wait_until 20 grep -qx sleep "/proc/$!/comm"
  ip -batch - <<EOF
link add client$1 up type veth peer name eth0 netns $!
address add 10.2.$1.1/24 dev client$1
EOF
  in_client "$1" eval "hostname c$1; mount -t sysfs sysfs /sys; ip -batch -" <<EOF
link set lo up
link set eth0 up
address add 10.2.$1.2/24 dev eth0
route add default via 10.2.$1.1
EOF
}

# in_client N COMMAND... runs a program, or one of these functions, in that client.
in_client() {
  local pid
  pid=$(<"/run/client-$1.pid")
  shift
  # shellcheck disable=SC2016
  nsenter --target "$pid" --net --mount --uts bash -ec 'cd "$0"; "$@"' "$PWD" "$@"
}

# Mounts the host's root at /host, read-only.
host_mount() { [[ -e /host/usr ]] || mount -t 9p -o trans=virtio,msize=512000,ro,cache=loose host /host; }

# on_host_root COMMAND... runs one of the host's programs on the guest's kernel. Mount NFS first.
on_host_root() {
  host_mount
  # shellcheck disable=SC2016
  unshare --mount bash -ec 'for folder in proc sys dev mnt run; do mount --rbind "/$folder" "/host/$folder"; done
    exec chroot /host "$@"' - "$@"
}

reads_exceed() { (($(awk '$1 == "READ:" { sum += $2 } END { print sum + 0 }' /proc/self/mountstats) > $1)); }

# start_writing SWEEP_FLAG... leaves the write sweep $sweep running, with its output in the file log.
start_writing() {
  "${AS_USER[@]}" nfstune sweep "$MNT/scratch" --write --block 64k --depths 4 --step-time 300s --scratch-size 2M "$@" &>log &
  sweep=$!
  wait_until 60 scratch_files_hold_data
}

scratch_files_hold_data() { [[ $(find /srv/scratch -name '.nfs*' -size +8) ]]; }

kill_sweep_and_workers() {
  # shellcheck disable=SC2046
  kill -KILL "$sweep" $(<"/proc/$sweep/task/$sweep/children")
  wait "$sweep" || true
}

# What the server has sent to all its readers. From outside, the headers count too.
bytes_served() {
  if server_is_outside; then
    cat /sys/class/net/eth1/statistics/rx_bytes
  else
    awk '$1 == "io" { print $2 }' /proc/net/rpc/nfsd
  fi
}

# costed NAME COMMAND... writes the time and the bytes served, before and after the command, to /out/NAME.cost.
costed() {
  local name=$1 before
  shift
  before="$(bytes_served) $EPOCHREALTIME"
  "$@"
  echo "$before $EPOCHREALTIME $(bytes_served)" >"/out/$name.cost"
}

no_nfstune_left() { ! grep -qsx nfstune /proc/[0-9]*/comm; }

# Prints what a trial must leave as it was.
host_state() {
  hostname
  grep -H . /sys/module/{sunrpc,nfs}/parameters/*slot* /sys/class/bdi/0:*/read_ahead_kb
  cat /proc/self/mountinfo
}

# The file holds an earlier export_listing.
export_is_as_in() { export_listing | cmp -s - "$1"; }

# Prints what any change to the export would alter, but for the times of the folder that write sweeps use.
export_listing() {
  stat -c '%n %a %U' /srv/scratch
  find /srv ! -path /srv/scratch ! -name 'job-*' -exec stat -c '%n %s %a %U %y %z' {} + | sort
}
