#!/bin/sh
# Scotch: graph partitioning, with tables that are stored as a block less its base index.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
gmk_m2 300 300 -b1 grid.grf
SCOTCH_PTHREAD_NUMBER=1 $RUN scotch_gpart 64 grid.grf parts.map -Cd
cksum <parts.map
