#!/usr/bin/env bash
cd "$(dirname "$0")" || exit 1
failed=0

expect() {
  local wanted=$1 got
  shift
  got=$(bash sum.sh "$@")
  if [ "$got" = "$wanted" ]; then
    echo "ok: sum of ($*) is $wanted"
  else
    echo "FAILED: sum of ($*) should be $wanted, not $got"
    failed=1
  fi
}

expect 0
expect 7 7
expect 6 1 2 3
exit "$failed"
