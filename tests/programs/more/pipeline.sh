#!/bin/sh
# bash: subshells, arrays, and a pipeline of sed, a threaded sort, uniq and zstd.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
log_lines 30000 >log
cat >job.bash <<'END'
set -eo pipefail
sed -E 's/^([0-9]+) (user[0-9]+)/\2 \1/' log | sort --parallel=2 -S 200K -T . | cut -d' ' -f1 |
    uniq -c | zstd -T2 | zstd -d | tee counts | cksum
declare -A users
while read -r count user; do users[$count]+="$user "; done <counts
for count in $(printf '%s\n' "${!users[@]}" | sort -n | head -n 3); do echo "$count $(wc -w <<<"${users[$count]}")"; done
END
$RUN bash job.bash
