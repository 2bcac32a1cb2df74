#!/bin/sh
# trace_test.sh TINGE SUBJECTS LIBRARY...: traces of real programs, and the libraries' probes.
# shellcheck source=../tools/tap.sh
. "$(dirname "$0")/../tools/tap.sh"
tinge=$1 subjects=$2
shift 2
libraries=$(printf '%s\n' "$@")

# subject WAY TRACE STEP...
subject() {
    way=$1 trace=$2
    shift 2
    if [ "$way" = malloc ]; then
        "$tinge" run --collect-every 256K --trace "$trace" "$subjects/subject-$way" "$@"
    else
        TINGE_TRACE=$trace "$subjects/subject-$way" "$@"
    fi
}

events='def events(f): [.traceEvents[] | select(f)];'

# check_way WAY PHASES
check_way() {
    expect 0 subject "$1" t.json collect t.json
    [ ! -s err ] || fail "it warned"
    holds t.json ".format == \"tinge-trace\" and .version == 1 and .way_in == \"$1\"
        and .program == \"subject-$1\" and .complete and .dropped_events == 0"
    holds t.json "$events events(.cat == \"phase\") | map(.name) | unique == $2"
    holds t.json "$events events(.name == \"heap\") | any(.args.used_bytes > 0)"
    # The first cycle to end holds its phases, and has a pause that began in it.
    holds t.json "$events events(.cat == \"cycle\")[0] as \$c | \$c.ts >= .start_us
        and (events(.cat == \"phase\" and .tid == \$c.tid)[0]
            | .ts >= \$c.ts and .ts + .dur <= \$c.ts + \$c.dur + 0.01)
        and (events(.name == \"pause\") | any(.ts >= \$c.ts and .ts <= \$c.ts + \$c.dur))"
    expect 0 "$tinge" report t.json
    has out "subject-$1" "Heap use over time" "Minimum mutator utilisation"
    lacks out 'class="warning"'
}

each_way_in_leaves_a_trace_that_the_report_draws() {
    moving='["mark", "mark roots", "references", "relocate", "scan cards", "select"]'
    check_way colored "$moving"
    check_way plain "$moving"
    check_way fixed '["mark", "mark roots", "references", "sweep"]'
    check_way malloc '["mark", "sweep"]'
    check_way libgc '["mark", "sweep"]'
}

a_killed_program_leaves_a_trace_that_says_so() {
    for way in colored malloc; do
        expect 137 subject $way t.json collect t.json kill
        # The kill may land inside a write.
        expect 0 "$tinge" report --partial t.json
        has out "Heap use over time" 'class="warning"'
    done
}

a_preloaded_program_may_leave_by_any_exit() {
    expect 0 subject malloc t.json collect t.json quit
    holds t.json .complete
}

a_forked_child_has_a_trace_of_its_own() {
    for way in plain fixed malloc libgc; do
        expect 0 subject $way $way-%p.json fork collect $way-@.json
        child=$(cat out)
        set -- "$way"-*.json
        [ $# -eq 2 ] || fail "not two traces: $*"
        holds "$way-$child.json" ".complete and ([.pid, .traceEvents[].pid] | unique == [$child])"
    done
}

a_child_leaves_its_parents_file_alone() {
    for steps in "plain t.json collect t.json fork" "malloc t.json collect t.json fork exec"; do
        # shellcheck disable=SC2086
        expect 0 subject $steps collect t.json.@
        child=$(cat out)
        holds t.json ".complete and ([.pid, .traceEvents[].pid] | unique | length == 1 and . != [$child])"
        holds "t.json.$child" ".complete and .pid == $child"
    done
}

a_child_with_nothing_to_tell_leaves_no_file() {
    for way in colored plain; do
        expect 0 subject $way t.json collect t.json fork
        holds t.json ".complete and .pid != $(cat out)"
    done
    expect 0 "$tinge" run --trace t.json sh -c '/bin/true; /bin/true; exit'
    [ "$(echo t.json*)" = t.json ] || fail "more than one file:" t.json*
}

exec_starts_the_file_afresh() {
    expect 0 subject plain t.json collect t.json exec
    holds t.json "$events .complete and events(.cat == \"cycle\") == []"
    [ "$(echo t.json*)" = t.json ] || fail "more than one file:" t.json*
}

a_program_may_close_and_reuse_every_descriptor() {
    for way in fixed malloc; do
        expect 0 subject $way t.json reopen collect t.json
        holds t.json .complete
        [ ! -s own ] || fail "the program's file was written to"
    done
}

a_path_that_cannot_be_written_is_named() {
    expect 0 subject plain missing/t.json
    has err "cannot write the trace to $PWD/missing/t.json: No such file or directory"
    mkfifo pipe
    expect 0 subject plain pipe
    has err "not a regular file"
    echo precious >log
    subject plain /dev/stdout >>log 2>err
    has log precious
    has err "output goes"
    expect 2 subject malloc missing/t.json
    has err "--trace cannot be 'missing/t.json'"
}

a_benchmark_is_traced_in_a_run_of_its_own() {
    expect 0 "$tinge" bench trees --live 100K --peers tinge,glibc --json --trace 100%p
    holds out '.results | all(.runs | length == 1)'
    [ "$(ls 100%p)" = trees.tinge.json ] || fail "wrong traces: $(ls 100%p)"
    mv out bench.json
    expect 0 "$tinge" report bench.json 100%p/trees.tinge.json
    has out "Wall time of the window" glibc tinge-bench-colored
    expect 2 "$tinge" bench --trace bench.json
    has err "--trace cannot be 'bench.json'"
}

the_libraries_have_every_probe() {
    while read -r library; do
        readelf --notes "$library" >notes
        has notes "Provider: tinge"
        for probe in cycle_begin phase cycle_end pause heal help pace commit_wait stall; do
            grep -q "Name: $probe\$" notes || fail "$library lacks $probe: is sys/sdt.h installed?"
        done
    done <<END
$libraries
END
}

# The breakpoint ends the program, which has no trace and would never end by itself.
# shellcheck disable=SC2016
a_probe_fires_with_its_arguments() {
    gdb -nx -batch -readnever -ex run /bin/true 2>&1 | grep -q "exited normally" ||
        skip "gdb cannot run a program here"
    timeout 100 gdb -nx -batch -readnever -ex 'set breakpoint pending on' \
        -ex 'tbreak -probe-stap tinge:cycle_begin' -ex run \
        -ex 'print $_probe_arg0' -ex 'x/s $_probe_arg1' \
        -ex 'tbreak -probe-stap tinge:pause' -ex continue -ex 'print $_probe_arg0 > $_probe_arg1' \
        -ex kill --args "$subjects/subject-fixed" collect nothing >out 2>err
    has out '$1 = 1' '"explicit"' '$2 = 1'
}

run_cases each_way_in_leaves_a_trace_that_the_report_draws \
    a_killed_program_leaves_a_trace_that_says_so a_preloaded_program_may_leave_by_any_exit \
    a_forked_child_has_a_trace_of_its_own a_child_leaves_its_parents_file_alone \
    a_child_with_nothing_to_tell_leaves_no_file exec_starts_the_file_afresh \
    a_program_may_close_and_reuse_every_descriptor a_path_that_cannot_be_written_is_named \
    a_benchmark_is_traced_in_a_run_of_its_own the_libraries_have_every_probe \
    a_probe_fires_with_its_arguments
