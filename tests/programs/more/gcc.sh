#!/bin/sh
# gcc: a driver, a compiler with a collector of its own, an assembler and a linker.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
awk 'BEGIN { print "#include <stdio.h>\nstatic unsigned f0(unsigned x) { return x; }"
    for (i = 1; i <= 40; i++)
        printf "unsigned f%d(unsigned x) { for (unsigned k = 0; k < x %% 7; k++) x = x * %d + k; return f%d(x) ^ %d; }\n", i, 2 * i + 1, i - 1, i
    print "int main(void) { printf(\"%u\\n\", f40(12345)); }" }' >sum.c
$RUN gcc -O2 -g sum.c -o sum
./sum
