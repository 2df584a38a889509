# shellcheck shell=bash
# Reads that go through the page cache: a stream and its read-ahead trials, mmap, and small files.

mkdir /srv/small
for n in {1..200}; do head -c 3000 /dev/urandom >"/srv/small/$n"; done
relay_start service=100 total=8 calls=all
nfs_mount 3 rsize=65536
set_read_ahead 128

nfstune sweep "$MNT" --pattern sequential,buffered --block 128k --trial -o /out/stream.json
nfstune report /out/stream.json --json >stream.json
expect_json stream.json '[.series[].diagnosis.limit] == ["server_capacity", "read_ahead"]'
# The server counts requests and not bytes, so larger ones pay too.
expect_json stream.json '.advice.changes | map([.setting, .to]) == [["rsize", "131072"], ["read_ahead_kb", "1024"]]'

as_user nfstune sweep "$MNT" --pattern mmap --depths 1,2,4 --step-time 1s -o /out/mmap.json
nfstune report /out/mmap.json --json >mmap.json
expect_json mmap.json '.series[0].steps | all(.on_wire > 0.5) and .[2].bytes_per_second > 1.5 * .[0].bytes_per_second'

as_user nfstune sweep "$MNT/small" --pattern small-files --depths 1,4,16,32 --step-time 2s -o /out/small.json
nfstune report /out/small.json --json >small.json
expect_json small.json '.diagnosis.limit == "metadata" and (.diagnosis.knee.value | . > 5 and . < 12)'
