#!/bin/sh
# jq: millions of small blocks, counted by reference.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
log_lines 10000 >log
$RUN jq -Rnc '[inputs | split(" ") | {n: (.[0] | tonumber), user: .[1], path: .[2]}]
    | group_by(.path) | map({path: .[0].path, sum: (map(.n) | add), users: (map(.user) | unique | length)})
    | .[:3][]' log
