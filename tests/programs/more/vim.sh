#!/bin/sh
# Vim: an editor in batch mode, with substitutions, a sort and undo.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
log_lines 8000 >log
$RUN vim -Nu NONE -i NONE -n -es log -c '%s/user\(\d\+\)/\=submatch(1) * 3/' -c 'g/status=3/d' \
    -c 'sort n' -c 'let &undolevels = &undolevels' -c '%d' -c undo -c wq
cksum <log
