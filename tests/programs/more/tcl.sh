#!/bin/sh
# Tcl: an interpreter with per-thread pools on top of malloc, and coroutines.
# shellcheck source=/dev/null
. "$(dirname "$0")/common"
cat >job.tcl <<'END'
coroutine next apply {{} { set x 1; while 1 { yield [set x [expr {$x * 16807 % 2147483647}]] } }}
set total 0
for {set round 0} {$round < 20} {incr round} {
    set rows {}
    for {set i 0} {$i < 1500} {incr i} { dict set rows [next] [string repeat ab [expr {$i % 90}]] }
    incr total [zlib crc32 [zlib inflate [zlib deflate [lsort -stride 2 -integer $rows]]]]
}
puts $total
END
$RUN tclsh job.tcl
