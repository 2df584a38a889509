# shellcheck shell=bash

# cpu_seconds COMMAND... prints its user and its system time.
cpu_seconds() {
  local TIMEFORMAT='%3U %3S'
  { time "$@" &>/dev/null; } 2>&1
}

# core_share COMMAND..., which takes a number of seconds as a further word, prints the percentage of a core that each
# second costs, and the kernel's part of it. The start and the final analysis cancel out.
core_share() {
  echo "$(cpu_seconds "$@" 2) $(cpu_seconds "$@" 32)" |
    awk '{ printf "%.2f%% of a core, %.2f%% in the kernel\n", ($3 + $4 - $1 - $2) / 0.3, ($4 - $2) / 0.3 }'
}

watch_for() { nfstune watch --no-gpu "${@:1:$#-1}" --duration "${*: -1}s"; }

# The kernel's time to print a byte of a large file that every kernel has.
printing_ns() {
  cpu_seconds cat /proc/kallsyms{,,,,,} | awk -v bytes="$(wc -c </proc/kallsyms)" '{ print $2 * 1e9 / 6 / bytes }'
}
