#!/bin/sh
# Guile 2.2, whose use of inline free lists and weak tables differs from that of 3.0.
jobs=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
sed 's/RUN guile /RUN guile-2.2 /; s/ #:optimization-level 1//' "$jobs/guile.sh" >job.sh
sh job.sh
