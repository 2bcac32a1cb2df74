#!/bin/sh
# exports_test.sh LIBRARY: it exports one name of its own, and needs little.
set -eu
nm -D --defined-only "$1" | awk '{ print $3 }' | while read -r name; do
    case $name in
    tinge_report_leaks) ;;
    tinge*) echo "exports $name" && exit 1 ;;
    esac
done
nm -D --defined-only "$1" | grep -q ' malloc$'
if readelf -d "$1" | grep NEEDED | grep -v -e 'libc\.so' -e 'liburcu-cds\.so' -e 'ld-linux'; then
    exit 1
fi
