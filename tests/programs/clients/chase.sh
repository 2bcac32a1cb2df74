#!/bin/sh
# chase: follows chains of symbolic links to their ends.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
: >link0
for i in $(seq 15); do ln -s "link$((i - 1))" "link$i"; done
# shellcheck disable=SC2046 # the names have no blanks
$RUN chase $(awk 'BEGIN { for (i = 0; i < 3000; i++) print "link" i % 16 }') >out
sed 's|.*/||' out | uniq -c | awk '{ print $1, $2 }'
