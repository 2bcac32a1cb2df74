#!/bin/sh
# Inkscape, with no display: reads a drawing into its collected tree, and writes it out again.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
awk 'BEGIN { x = 1; print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1000\" height=\"1000\">"
  for (i = 0; i < 3000; i++) { x = x * 16807 % 2147483647
    printf "<g id=\"g%d\"><rect id=\"r%d\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"9\" fill=\"#%06x\"/></g>\n",
      i, i, x % 990, x % 977, 1 + x % 9, x % 16777216 }
  print "</svg>" }' >in.svg
HOME=$T $RUN inkscape --export-plain-svg --export-filename=out.svg in.svg 2>err
# With no display it warns of this on any collector.
grep -v -e '^$' -e GtkRecentManager err >&2 || true
grep -c '<rect' out.svg
cksum <out.svg
