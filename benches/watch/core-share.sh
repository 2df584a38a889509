# shellcheck shell=bash

# core_share COMMAND...: its CPU time as a percentage of the time that it took, start-up included.
core_share() {
  local TIMEFORMAT=%P
  { time "$@" &>/dev/null; } 2>&1
}
