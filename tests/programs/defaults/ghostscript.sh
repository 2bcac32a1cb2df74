#!/bin/sh
# Ghostscript: an interpreter with a compacting collector of its own.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.ps <<'END'
1 1 8 { pop 0 1 300 { dup 40 mod 6 add /Times-Roman findfont exch scalefont setfont
    dup 37 mul 500 mod exch 53 mul 800 mod moveto (Tinge) show } for showpage } for
END
$RUN gs -q -dSAFER -dBATCH -dNOPAUSE -sDEVICE=pgmraw -r150 -sOutputFile=- job.ps | cksum
