#!/bin/sh
# preloaded_numa_test.sh LIBRARY MIGRANT: malloc on machines that made-up files describe.
set -eu
library=$(realpath "$1")
migrant=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
nodes=sys/devices/system/node
mkdir -p $nodes/node0 $nodes/node2
echo 0-3,8-11 >$nodes/node0/cpulist
echo 4-7,12 >$nodes/node2/cpulist
count=0
# With no collector thread, no granule goes back to the system and then to another node.
export TINGE_RECLAIM=freed

# expect NAME NODES CPU CPU -eq|-gt: compares the granules that the two share with 0.
expect() {
    count=$((count + 1))
    echo "$2" >$nodes/has_cpu
    if shared=$(LD_PRELOAD=$library "$migrant" "$3" "$4") && test "$shared" "$5" 0; then
        echo "ok $count - $1"
    else
        echo "not ok $count - $1: ${shared:-no} granules are shared"
    fi
}

expect "two nodes share no granule" 0,2 1 5 -eq
expect "every part of a list of processors counts" 0,2 9 12 -eq
expect "processors of one node share" 0,2 4 12 -gt
expect "a processor that is not listed counts as the first node's" 0,2 0 5000 -gt
expect "one node is one heap" 0 1 5 -gt
expect "too many nodes are one heap" 0-99999999999999999999 1 5 -gt
expect "a garbled list is one heap" "-,x" 1 5 -gt
echo "1..$count"
