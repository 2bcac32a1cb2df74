#!/bin/sh
# Macaulay2: Groebner bases and resolutions, with its libraries' memory in the collected heap.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.m2 <<'END'
R = ZZ/32003[a..f];
cyclic = ideal apply(1..5, k -> sum(6, i -> product(k, j -> R_((i + j) % 6))));
print(numgens source gens gb cyclic, degree cyclic);
S = QQ[x_0..x_7];
print betti res minors(2, matrix { toList(x_0..x_6), toList(x_1..x_7) });
print sum values applyValues(tally apply(100000, i -> toString(i^2 % 1009)), n -> n^2);
exit 0
END
HOME=$T $RUN M2 --script job.m2
