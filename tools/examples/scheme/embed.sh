#!/bin/sh
# Prints a C file that defines `prelude` as the text of the file $1.
set -eu
echo 'const char prelude[] = {'
od -An -v -tu1 "$1" | sed 's/[0-9][0-9]*/(char)&,/g'
echo '0 };'
