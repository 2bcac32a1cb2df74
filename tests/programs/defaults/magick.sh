#!/bin/sh
# ImageMagick: large aligned buffers, on OpenMP threads.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
$RUN convert -seed 1 -size 900x900 gradient:red-blue -swirl 200 -blur 0x3 -resize 150% ppm:- | cksum
