# shellcheck shell=bash
# Runs each job under a live watch, while the real nfsiostat, node_exporter and Prometheus sample it too.

cp "$(command -v nfsiostat)" /run/nfsiostat
cat >prometheus.yml <<'END'
scrape_configs: [{ job_name: node, scrape_interval: 2s, static_configs: [{ targets: ["127.0.0.1:9100"] }] }]
END
prometheus-node-exporter --web.listen-address=127.0.0.1:9100 --web.disable-exporter-metrics \
  --collector.disable-defaults --collector.mountstats &>exporter.log &
prometheus --web.listen-address=127.0.0.1:9090 --config.file=prometheus.yml --storage.tsdb.path=/tmp/series &>prometheus.log &
disown -a

ask() { wget -qO- "http://127.0.0.1:9090/api/v1/$1"; }
is_scraped() { sleep 1 && ask 'query?query=up' 2>/dev/null | grep -q '"1"\]'; }
wait_until 120 is_scraped
# The manual's query, as a URL has it.
QUERY=%7B__name__%3D~%22node_mountstats_nfs_.%2B%22%7D

# sample NAME COMMAND...
sample() {
  local out=/out/$1 start nfsiostat loop
  shift
  mkdir -m 777 "$out"
  on_host_root /usr/bin/python3 -IS /run/nfsiostat 2 >"$out/nfsiostat" &
  nfsiostat=$!
  until [[ -s $out/nfsiostat ]]; do sleep 1; done
  sleep 3
  start=$EPOCHSECONDS
  bash -c "$COLLECT" >"$out/copies" &
  loop=$!
  cat /proc/self/mountstats >"$out/before"
  as_user nfstune watch "$MNT" --no-gpu -o "$out/live.json" -- "$@" >/dev/null || echo "the watch exited with $?"
  cat /proc/self/mountstats >"$out/after"
  sleep 3
  ask "query_range?query=$QUERY&start=$start&end=$EPOCHSECONDS&step=1" >"$out/prometheus.json"
  kill "$loop" "$(<"/proc/$nfsiostat/task/$nfsiostat/children")" || true
  wait "$loop" "$nfsiostat" 2>/dev/null || true
  lab_reset
  echo "sampled ${out##*/}"
}

FIO=(fio --name=job --output=/dev/null --ioengine=libaio --direct=1 --bs=4k --time_based --runtime=12 --size=32m
  --clocksource=clock_gettime)
READS=("${FIO[@]}" --rw=randread --filename="$MNT/data0.bin")
mkdir /srv/small
for n in {1..300}; do echo "$n" >"/srv/small/$n"; done
cp /srv/data1.bin /srv/scratch/out.bin
chmod 666 /srv/scratch/out.bin

relay_start service=200 && nfs_mount 3 slots=16
sample slots "${READS[@]}" --iodepth=64
relay_start service=200 && nfs_mount 3 slots=6 nconnect=4
sample four-connections "${FIO[@]}" --iodepth=96 --rw=randwrite --filename="$MNT/scratch/out.bin"
relay_start service=200 grant=12 && nfs_mount 4.1
sample session "${READS[@]}" --iodepth=48
relay_start service=100 && nfs_mount 3
sample shallow "${READS[@]}" --iodepth=2
relay_start service=200 && nfs_mount 3 && set_read_ahead 128
sample stream dd if="$MNT/data2.bin" of=/dev/null bs=64k count=200
relay_start service=8 calls=all && nfs_mount 3
# shellcheck disable=SC2016
sample small-files bash -c 'for n in {1..300}; do read -r _ <"$0/$n"; [ ! -e "$0/missing$n" ]; done' "$MNT/small"
relay_start service=100 total=6 && nfs_mount 3
sample full-server bash -c "${READS[*]} --iodepth=4 --runtime=5; ${READS[*]} --iodepth=32 --runtime=9"
relay_start service=200 refuse_past=12 && nfs_mount 4.1
sample refusals "${READS[@]}" --iodepth=24
relay_start service=100 pause=7 pause_at=5 && nfs_mount 3
sample stall "${READS[@]}" --iodepth=2 --runtime=16
relay_start service=1 && wire_netem delay 10ms loss 5% && nfs_mount 3 server="$WIRE"
sample loss "${READS[@]}" --iodepth=2 --bs=64k
relay_start service=1 && wire_netem loss 2% && nfs_mount 3 server="$WIRE"
sample loss-nearby "${READS[@]}" --iodepth=2 --bs=32k
relay_start service=1 && wire_netem delay 10ms loss 3% && nfs_mount 3 server="$WIRE" && set_read_ahead 128
sample lossy-stream dd if="$MNT/data2.bin" of=/dev/null bs=64k
relay_start service=20 pause=3 pause_every=6 && nfs_mount 4.1
sample pauses "${READS[@]}" --iodepth=1
relay_start service=30 jitter=15 && nfs_mount 4.1
sample uneven "${READS[@]}" --iodepth=1
relay_start service=30 jitter=10 wander=25 && nfs_mount 3 && fio_json 16 --runtime=2 >/dev/null
sample used-before "${READS[@]}" --iodepth=2
relay_start service=20 jitter=10 wander=25 && nfs_mount 3 actimeo=0
# shellcheck disable=SC2016
sample among-lookups bash -c 'for _ in {1..120}; do sleep 0.1; [ -e "$0" ]; done & "$@"; wait' "$MNT/data1.bin" \
  "${READS[@]}" --iodepth=2
relay_start service=20 && nfs_mount 3
sample computing "${READS[@]}" --iodepth=1 --thinktime=60ms
relay_start service=1 && wire_speed 100 && nfs_mount 3 server="$WIRE"
sample full-link "${READS[@]}" --iodepth=2 --bs=256k --runtime=6
relay_start service=2 && wire_netem delay 20ms loss 3% && nfs_mount 4.1 server="$WIRE"
sample loss-large "${READS[@]}" --iodepth=1 --bs=256k
relay_start service=2 && wire_netem delay 5ms loss 10% && nfs_mount 3 server="$WIRE"
sample loss-small "${READS[@]}" --iodepth=2
relay_start service=1 && wire_netem delay 25ms loss 2% && nfs_mount 3 server="$WIRE" && set_read_ahead 256
sample far-lossy-stream cat "$MNT/data2.bin"
relay_start service=40 jitter=10 pause=4 pause_at=7 && nfs_mount 3 && fio_json 8 --runtime=2 >/dev/null
sample early-pause "${READS[@]}" --iodepth=2
relay_start service=5 && nfs_mount 4.1 server="$WIRE" && fio_json 8 --runtime=1 --bs=64k >/dev/null
wire_netem delay 10ms loss 5%
sample new-loss "${READS[@]}" --iodepth=2 --bs=64k
relay_start service=50 jitter=20 && nfs_mount 4.2
sample slow-writes "${FIO[@]}" --iodepth=1 --rw=randwrite --filename="$MNT/scratch/out.bin"
relay_start service=80 jitter=8 && nfs_mount 3
sample shallow-large "${READS[@]}" --iodepth=2 --bs=64k
relay_start service=100 jitter=10 && nfs_mount 4.1 && set_read_ahead 128
sample uneven-stream dd if="$MNT/data2.bin" of=/dev/null bs=64k count=440
relay_start service=200 && nfs_mount 3 slots=12
sample twice-the-slots "${READS[@]}" --iodepth=24
rdma_start 16 && wire_netem delay 200ms && nfs_mount 3 rdma
sample rdma-credits "${READS[@]}" --iodepth=64
