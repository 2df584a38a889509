# shellcheck shell=bash
# The guest's half of benches/watch/safetensors, which sets CACHE and LOADER.

# load THREADS
load() {
  local file=$MNT/model.safetensors
  nfstune watch "$MNT" --evict "$file" -o "/out/safetensors-$1.json" \
    -- bash -c 'on_host_root "$@"' - "$CACHE/venv/bin/python" "$LOADER" "$file" --prefetch-threads "$1"
}

export -f on_host_root host_mount
host_mount
cp "/host$CACHE/model/model.safetensors" /srv
relay_start service=20
nfs_mount 3
set_read_ahead 128

load 0
nfstune report /out/safetensors-0.json --json >result.json
expect_json result.json '.diagnosis.limit == "application"'
load 8
