#!/bin/sh
# sanitizer_test.sh TINGE DIRECTORY: `tinge run --leaks` where LeakSanitizer was.
. "$(dirname "$0")/../tools/tap.sh"
tinge=$1 built=$2 sanitized=$2/sanitized

# leaks SIZES [OPTION...] PROGRAM...: the report has leaks of just those sizes.
leaks() {
    sizes=$1
    shift
    expect 0 "$tinge" run --leak-status 0 --leak-format json --leak-report report "$@"
    holds report "[.leaks[].bytes] == [$sizes]"
}

ignored_blocks_and_what_they_hold_are_left_out() {
    leaks 16,8,4 "$sanitized" ignores
    leaks 16,8,4 --collect --collect-every 1 "$sanitized" ignores
    expect 0 "$tinge" run "$sanitized" ignores
}

a_root_region_counts_while_it_is_registered() {
    leaks 101 "$sanitized" regions
}

a_program_may_check_and_go_on_or_check_and_end() {
    expect 23 "$tinge" run --leaks "$sanitized" checks
    [ "$(cat out)" = 01 ] || fail "the wrong answers"
    [ "$(grep -c 'leaked 30 bytes' err)" = 2 ] || fail "not two reports"
    expect 0 "$tinge" run --leaks "$sanitized" early
    expect 0 env TURNED_OFF=1 "$tinge" run --leaks "$sanitized" checks
    has out "00 went on"
    expect 0 "$tinge" run "$sanitized" checks
    has out "00 went on"
}

a_suppressed_leak_hides_all_that_it_holds() {
    echo leak:known >rules
    leaks 100,50 --leak-suppressions rules "$sanitized" chain
    holds report '.suppressed == {bytes: 500, blocks: 2}'
}

a_programs_own_rules_join_the_files() {
    export OWN_RULES=leak:known
    leaks 100,50 "$sanitized" chain
    echo leak:holding >rules
    leaks "" --leak-suppressions rules "$sanitized" chain
    expect 23 env OWN_RULES=nonsense "$tinge" run --leaks "$sanitized" chain
    has err "__lsan_default_suppressions():1: 'nonsense' is not valid"
}

a_rule_may_name_the_allocator() {
    leaks 64,4,2,1 "$sanitized" allocators
    holds report '[.leaks[].allocator] == ["aligned_alloc", "realloc", "calloc", "malloc"]'
    printf 'leak:calloc\nfunction: realloc\nfunction: *_alloc\n' >rules
    leaks 64,1 --leak-suppressions rules "$sanitized" allocators
    [ -x "$built/widget" ] || return 0
    echo 'leak:^operator new' >rules
    leaks "" --leak-suppressions rules "$built/widget"
}

a_dropped_tail_and_a_closed_registration_keep_nothing() {
    leaks 4,2,1 "$sanitized" drops
}

exit_does_not_wait_for_another_threads_stream() {
    # From 2.38 the C library's own exit may wait for it.
    timeout 5 "$sanitized" reader >/dev/null || skip "this C library waits"
    expect 23 timeout 60 "$tinge" run --leaks "$sanitized" reader
    has out buffered
}

run_cases ignored_blocks_and_what_they_hold_are_left_out \
    a_root_region_counts_while_it_is_registered a_program_may_check_and_go_on_or_check_and_end \
    a_suppressed_leak_hides_all_that_it_holds a_programs_own_rules_join_the_files \
    a_rule_may_name_the_allocator a_dropped_tail_and_a_closed_registration_keep_nothing \
    exit_does_not_wait_for_another_threads_stream
