#!/bin/sh
# Goo: an interpreter with generic functions, written in itself.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.goo <<'END'
(df tree (d) (if (= d 0) nil (pair (tree (- d 1)) (tree (- d 1)))))
(df size (t) (if (nul? t) 0 (+ 1 (+ (size (head t)) (size (tail t))))))
(dv keep (tree 13))
(dv total 0)
(for ((i (below 20))) (set total (+ total (size (tree 10)))))
(msg out "result %= %=\n" total (size keep))
(quit)
END
GOO_EVAL_MODE=ast $RUN goo <job.goo >out
grep -o 'result [0-9][0-9]* [0-9]*' out
