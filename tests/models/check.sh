#!/bin/sh
# check.sh MODEL.pml: has spin search every state of the model, which must show no error, and then
# of each variant that a BROKEN_ macro selects, which must show one. It prints TAP.
set -eu
model=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# search OPTIMIZATION [SPIN FLAG]
search() {
    level=$1
    shift
    spin "$@" -a "$model" >report 2>&1 && cc "$level" -w -DSAFETY -DNOFAIR -o pan pan.c >>report 2>&1 &&
        ./pan -n -m100000 -w22 >report 2>&1
}

count=0
status=0
verdict() {
    count=$((count + 1))
    if [ "$1" = passed ]; then
        echo "ok $count - $2"
    else
        echo "not ok $count - $2"
        sed 's/^/# /' report
        status=1
    fi
}

result=failed
if search -O1 && grep -q 'errors: 0$' report && ! grep -q 'too small\|not completed' report; then
    result=passed
fi
verdict $result "holds in $(awk '/states, stored/ { print $1 }' report) states"

variants=$(grep -o 'BROKEN_[A-Z_]*' "$model" | sort -u)
for variant in ${variants:?the model has no broken variant}; do
    result=failed
    if search -O0 "-D$variant" && grep -q '^pan:1: \(assertion violated\|invalid end\)' report; then
        result=passed
    fi
    verdict $result "$variant is rejected"
done
echo "1..$count"
exit $status
