#!/bin/sh
# Neko: its compiler, then a JIT with threads, hash tables and message queues.
# shellcheck source=/dev/null
. "$(dirname "$0")/../more/common"
cat >job.neko <<'END'
var thread_create = $loader.loadprim("std@thread_create", 2);
var deque_create = $loader.loadprim("std@deque_create", 0);
var deque_add = $loader.loadprim("std@deque_add", 2);
var deque_pop = $loader.loadprim("std@deque_pop", 2);
tree = function(d) { if (d == 0) null else $array(tree(d - 1), tree(d - 1)) }
size = function(t) { if (t == null) 0 else 1 + size(t[0]) + size(t[1]) }
var keep = tree(18), results = deque_create();
var work = function(seed) {
    var table = $hnew(0), i = 0, total = $array(0);
    while (i < 100000) {
        $hset(table, "k" + (i * seed) % 5003, { value => i % 1000, text => "v" + i }, null);
        if (i % 2000 == 0) total[0] += size(tree(12));
        i += 1;
    }
    $hiter(table, function(key, o) { total[0] += o.value + $ssize(key) + $ssize(o.text) });
    deque_add(results, total[0]);
}
thread_create(work, 7);
thread_create(work, 11);
$print(deque_pop(results, true) + deque_pop(results, true), " ", size(keep), "\n");
END
$RUN nekoc job.neko
$RUN neko job.n
