#!/bin/sh
# debuggers_test.sh DEBUGGEE: the collector under gdb and Valgrind, and in a core dump.
. "$(dirname "$0")/../tools/tap.sh"
debuggee=$(realpath "$1")

# gdb leaves out of a core what the kernel would, wherever the system sends its own.
run_under_gdb() {
    command -v gdb >/dev/null || skip "there is no gdb"
    gdb -q -nx -batch -ex 'break at_rest' -ex run -ex 'gcore core' -ex continue \
        --args "$debuggee" "$1" >out 2>err || :
    if grep -q 'ptrace: Operation not permitted' out err; then skip "ptrace is not allowed"; fi
    has out "exited normally"
    lacks out "received signal"

    size=$(wc -c <core)
    [ "$size" -lt $((256 << 20)) ] || fail "the core has $size bytes"
    # A moved object may leave one stale copy behind. Views would make seven.
    grep -a '^item [0-9]* is live$' core >items
    [ "$(sort -u items | wc -l)" -eq 4096 ] || fail "the core lacks some of the heap"
    [ "$(wc -l <items)" -lt 8192 ] || fail "the core holds the heap more than once"
}

gdb_never_stops_and_a_core_holds_the_heap_once() {
    for mode in colored plain fixed; do
        run_under_gdb $mode
    done
}

valgrind_finds_no_error() {
    command -v valgrind >/dev/null || skip "there is no Valgrind"
    for mode in colored plain fixed; do
        expect 0 env TINGE_MAX_HEAP=32M valgrind -q --error-exitcode=9 "$debuggee" $mode
        has out "at rest"
    done
}

run_cases gdb_never_stops_and_a_core_holds_the_heap_once valgrind_finds_no_error
