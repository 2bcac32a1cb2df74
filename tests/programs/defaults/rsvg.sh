#!/bin/sh
# rsvg-convert: text through Pango and fontconfig, which keeps offsets in place of pointers.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
awk 'BEGIN { print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"900\" height=\"900\">"
    for (i = 0; i < 3000; i++)
        printf "<text x=\"%d\" y=\"%d\" font-size=\"%d\" font-family=\"%s\">line %d</text>\n",
            i * 37 % 800, i * 53 % 900, 6 + i % 40, i % 2 ? "serif" : "monospace", i
    print "</svg>" }' >text.svg
$RUN rsvg-convert text.svg | cksum
