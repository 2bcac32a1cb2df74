#!/bin/sh
# Parser 3, a template language in C++: hashes, tables and ropes of text. It collects only on request.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.p <<'END'
@main[]
$words[^hash::create[]]
$x(1)
^for[round](1;30){^memory:compact[]^for[i](1;2000){$x(($x * 75 + 74) % 65537)$n($x % 9973)$key[w$n]$words.$key[${words.$key}-$i]}}
$rows[^table::create{key,text}[$.separator[,]]]
^words.foreach[key;text]{^rows.append[$.key[$key]$.text[$text]]}
^rows.sort{$rows.key}
$all[^rows.menu{$rows.key=^rows.text.match[(\d)0][g]{<$match.1>}}[,]]
^rows.count[] ^all.length[] ^math:md5[$all]
END
$RUN parser3 job.p >out
grep . out
