#!/bin/sh
# mmv: renames thousands of files by pattern, there and back.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
mkdir files
cd files || exit
awk 'BEGIN { for (i = 0; i < 6000; i++) printf "part%d-of-%d.txt\n", i, i * 7 % 13 }' | xargs touch
$RUN mmv 'part*-of-*.txt' '#2_#1.dat'
find . -type f | sort | cksum
$RUN mmv '*_*.dat' 'piece#2.#1'
find . -type f | sort | cksum
