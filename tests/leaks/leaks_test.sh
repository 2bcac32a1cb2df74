#!/bin/sh
# leaks_test.sh TINGE DIRECTORY: `tinge run --leaks` and --summary, on the programs built there.
# shellcheck disable=SC2016 # jq and the programs that are run expand their own variables
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../tools/tap.sh"
tinge=$1 built=$2 subject=$2/subject

# check STATUS [OPTION...] PROGRAM...: leaves the reports in the file `report`.
check() {
    status=$1
    shift
    expect "$status" "$tinge" run --leak-format json --leak-report report "$@"
}

# stack_is BYTES PATTERN: the functions of the leak of that size, innermost first.
stack_is() {
    holds report ".leaks[] | select(.bytes == $1) | [.stack[].function] | join(\" \") | test(\"$2\")"
}

line_of() {
    grep -n "/\* line: $1 \*/" "$here/subject.c" | cut -d: -f1
}

the_text_gives_function_file_and_line() {
    expect 23 "$tinge" run --leaks "$subject" shapes
    has err "Direct leak of 770 bytes in 10 blocks" "Indirect leak of 1000 bytes in 1 block," \
        "#0  lose at " "subject.c:$(line_of lose)" "subject.c:$(line_of shapes)" \
        "leaked 2206 bytes in 16 blocks (12 direct, 4 indirect)"
}

direct_is_told_from_indirect_and_the_largest_come_first() {
    check 23 "$subject" shapes
    holds report '.format == "tinge-leaks" and .version == 1 and .when == "exit"'
    holds report '[.leaks[] | "\(.kind) \(.bytes)"] == ["indirect 1000", "direct 770",
        "indirect 300", "direct 40", "indirect 40", "indirect 40", "direct 16"]'
    has err "leaked 2206 bytes" /report
}

sizes_are_those_that_were_asked_for() {
    check 23 "$subject" sizes
    holds report '[.leaks[].bytes] == [5000001, 600001, 90, 33, 21, 6, 0]'
    stack_is 6 "strdup sizes main"
}

what_can_be_reached_is_no_leak() {
    expect 0 "$tinge" run --leaks "$subject" clean
    [ "$(cat out err)" = "done" ] || fail "it was not silent"
    echo stale >report
    check 0 "$subject" clean
    holds report '.blocks == 0 and .leaks == []'
}

a_freed_block_keeps_nothing_alive_under_any_policy() {
    for policy in freed either unreachable both; do
        check 23 --reclaim "$policy" "$subject" freed
        holds report '.direct == {bytes: 123, blocks: 1}'
    done
}

stacks_are_right_with_and_without_frame_pointers() {
    for program in "$subject" "$subject-plain"; do
        check 23 "$program" frames
        stack_is 101 "^lose inlined with_alloca realigned frames main .* _start$"
        stack_is 102 "^lose huge_frame frames main "
        stack_is 103 "^lose comparing .*qsort.* frames main "
        [ "$(uname -m)" != x86_64 ] || stack_is 104 "^lose handling .*raise frames main "
        holds report ".leaks[] | select(.bytes == 101) | [.stack[1:3][] | .line, .inlined] ==
            [$(line_of inlined), true, $(line_of with_alloca), false]"
        check 23 "$program" coroutine
        stack_is 105 "^lose in_coroutine"
    done
}

threads_never_mistake_one_stack_for_another() {
    for program in "$subject" "$subject-plain"; do
        check 23 "$program" paths
        holds report '(.leaks | length) == 256 and all(.leaks[]; .blocks == 20 and .bytes == 20 *
            (1000 + reduce (.stack[].function | select(. == "turn_0" or . == "turn_1")) as $turn
                (0; 2 * . + ($turn[5:] | tonumber))))'
    done
}

a_library_may_be_unloaded_and_another_take_its_place() {
    cp "$built/libplugin-2000.so" first.so
    cp "$built/libplugin-9000.so" 'se"cond.so'
    check 23 "$subject" plugins ./first.so './se"cond.so' ./first.so
    stack_is 4000 "^plugin_run plugins main "
    stack_is 9000 "^plugin_run plugins main "
    holds report '[.leaks[].stack[0].module | split("/")[-1]] == ["se\"cond.so", "first.so"]'
}

a_stripped_program_gives_offsets() {
    strip -o stripped "$subject"
    check 23 ./stripped freed
    holds report '.leaks[0].stack[0] | .function == null and .line == null'
    addr2line -f -e "$subject" "$(jq -r '.leaks[0].stack[0].offset' report)" >names
    has names linked_to
}

lines_are_found_without_an_address_table() {
    objcopy --remove-section .debug_aranges "$subject" as-clang-builds
    check 23 ./as-clang-builds shapes
    holds report ".leaks[1].stack[0].line == $(line_of lose)"
}

cxx_names_are_readable() {
    [ -x "$built/widget" ] || skip "there is no C++ compiler"
    check 23 "$built/widget"
    stack_is 24 "^shop::order.int. main "
    holds report '.indirect.bytes == 400'
    echo "function: shop::order" >known
    check 0 --leak-suppressions known "$built/widget"
}

the_status_is_configurable_and_a_failure_is_kept() {
    expect 7 "$tinge" run --leak-status 7 "$subject" freed
    expect 0 "$tinge" run --leak-status 0 "$subject" freed
    has err "123 bytes"
    expect 5 "$tinge" run --leaks "$subject" freed 5
    has err "123 bytes"
    expect 0 env TINGE_LEAKS=1 "$tinge" run --leaks=off "$subject" freed
}

a_suppressed_leak_takes_what_it_holds_with_it() {
    printf 'version 1\nfunction: lose_ch*n # a comment\nleak:^lose_ri\nfile: other.c\n' >known
    check 23 --leak-suppressions known "$subject" shapes
    holds report '.bytes == 770 and [.suppressions[].bytes] == [1316, 120, 0]'
    echo "function: lose_head" >known
    check 23 --leak-suppressions known "$subject" shapes
    holds report '.suppressed == {bytes: 1316, blocks: 3}'
    for rule in "file: leaks/subject.c" "module: subject" "leak:ubjec" "function:main"; do
        echo "$rule" >known
        expect 0 "$tinge" run --leak-suppressions known "$subject" shapes
        [ ! -s err ] || fail "$rule: it was not silent"
    done
    printf 'function: mai\nfile: ject.c\nleak:^ain\nleak:mai$\nmodule: main\n' >known
    check 23 --leak-suppressions known "$subject" freed
}

suppressions_are_read_however_they_were_saved() {
    printf '\357\273\277version 1\r\n\r\n  Function : linked_to \t\r\n' >windows
    printf '# old\r\rfunction:linked_to' >mac
    iconv -f UTF-8 -t UTF-16LE windows >wide
    for file in windows mac wide; do
        check 0 --leak-suppressions "$file" "$subject" freed
        holds report '.suppressions[0] | .line == 3 and .bytes == 123'
    done
}

mistakes_are_named_before_the_program_starts() {
    printf 'leak:a\r\n\r\nfun:b\r\nmodule:\r\nversion 2\r\n' >known
    expect 2 "$tinge" run --leak-suppressions known touch started
    has err "known:3: 'fun:b'" "known:4: 'module:'" "known:5: 'version 2'" "only version 1"
    expect 2 "$tinge" run --leak-suppressions missing touch started
    has err missing "No such file"
    expect 2 "$tinge" run --leak-suppressions "$subject" touch started
    has err "not text"
    expect 2 "$tinge" run --leak-signal KILL touch started
    has err --leak-signal "'KILL'" USR2
    expect 2 "$tinge" run --leak-report no/such touch started
    expect 2 env TINGE_LEAK_STATUS=256 "$tinge" run --leaks touch started
    [ ! -e started ] || fail "it ran"
}

a_forked_child_answers_for_its_own_blocks() {
    check 23 "$subject" forks
    [ "$(xargs <out)" = "child 0 child 23" ] || fail "wrong statuses"
    [ "$(jq -sc 'map(.bytes)' report)" = "[222,111]" ] || fail "wrong reports: $(cat report)"
    check 23 --leak-children=off "$subject" forks
    [ "$(xargs <out)" = "child 0 child 0" ] || fail "a child was checked"
}

programs_that_it_starts_are_checked_unless_told_not_to() {
    echo "function: linked_to" >known
    script='mkdir -p inner; cd inner; "$0" freed; echo $?; "$0" closes; echo $?'
    expect 0 "$tinge" run --leak-report 'report-%p' --leak-suppressions known sh -c "$script" "$subject"
    [ "$(xargs <out)" = "0 23" ] || fail "wrong statuses"
    [ "$(grep -l 'leaked 88 bytes' report-[0-9]* | wc -l)" = 1 ] || fail "no report of its own"
    expect 0 "$tinge" run --leak-children=off sh -c "$script" "$subject"
    [ "$(xargs <out)" = "0 0" ] || fail "a child was checked"
    expect 23 "$tinge" run --leak-children=off sh -c 'exec "$0" freed' "$subject"
}

a_program_can_ask_and_never_meets_the_reporter() {
    check 23 "$subject" asks
    [ "$(cat out)" = "0 1 -1" ] || fail "wrong answers"
    [ "$(jq -r '"\(.when) \(.bytes)"' report | xargs)" = "request 0 request 55 exit 55" ] ||
        fail "wrong reports: $(cat report)"
}

a_signal_gets_a_report_and_the_program_goes_on() {
    mkfifo input output errors
    "$tinge" run --leak-signal sigusr2 --leak-format json "$subject" waits <input >output 2>errors &
    exec 3>input 4<output 5<errors
    read -r _ <&4
    kill -USR2 $!
    timeout 60 head -n 1 <&5 >report
    holds report '.when == "request" and .bytes == 66'
    exec 3>&-
    cat <&5 >report
    expect 23 wait $!
    holds report '.when == "exit" and .bytes == 133'
}

leaks_that_cycles_reclaimed_are_counted_once() {
    check 23 --reclaim either --max-heap 48M --stats stats "$subject" floods
    holds stats '.reclaimed_bytes > 50e6'
    holds report '.blocks == 4000 and .bytes == 2000 * 50016'
}

the_report_outlives_stderr_and_spares_the_programs_files() {
    expect 23 "$tinge" run --leaks --summary "$subject" closes
    has err "leaked 88 bytes" " allocated"
    [ ! -s data ] || fail "it wrote to the program's file"
}

a_report_that_cannot_be_made_still_fails() {
    expect 23 "$tinge" run --leaks env TINGE_LEAK_REPORTER=/no/such "$subject" freed
    has err "123 bytes leaked" "/no/such could not be run"
    expect 23 "$tinge" run --leak-report /dev/full "$subject" freed
    has err "No space left" "Direct leak of 123 bytes"
}

python_has_no_false_leaks() {
    script='import json, re, os, sys
rows = [{"text": "x" * (n % 2000)} for n in range(3000)]
assert json.loads(json.dumps(rows)) == rows and re.match("x+", rows[9]["text"])
if sys.argv[1:]: os._exit(0)'
    check 0 /usr/bin/python3 -c "$script"
    check 0 /usr/bin/python3 -c "$script" with-everything-live
    check 23 /usr/bin/python3 -c 'import ctypes
for _ in range(50): ctypes.CDLL(None).malloc(4321)'
    holds report '.leaks[0] | .bytes >= 45 * 4321 and any(.stack[]; .function == "Py_BytesMain")'
}

it_wraps_meson_test() {
    cat >meson.build <<END
project('wrapped')
subject = find_program('$subject')
test('tidy', subject, args: 'clean')
test('leaky', subject, args: 'freed')
END
    expect 0 meson setup build
    expect 1 meson test -C build --print-errorlogs --wrapper "'$tinge' run --leaks --"
    grep -q 'tidy  *OK' out || fail "the tidy test did not pass"
    grep -q 'leaky  *FAIL.*exit status 23' out || fail "the leaky test did not fail"
    has out "linked_to at "
}

the_summary_is_one_line_that_agrees_with_the_statistics() {
    expect 0 "$tinge" run --collect --summary --stats stats --max-heap 48M "$subject" floods
    [ "$(wc -l <err)" = 1 ] || fail "not one line"
    has err "tinge: subject[" "95.4 MiB allocated" "; $(jq .cycles stats) cycle"
    expect 3 "$tinge" run --summary sh -c 'exit 3'
    has err "0 cycles"
}

run_cases the_text_gives_function_file_and_line \
    direct_is_told_from_indirect_and_the_largest_come_first sizes_are_those_that_were_asked_for \
    what_can_be_reached_is_no_leak a_freed_block_keeps_nothing_alive_under_any_policy \
    stacks_are_right_with_and_without_frame_pointers threads_never_mistake_one_stack_for_another \
    a_library_may_be_unloaded_and_another_take_its_place a_stripped_program_gives_offsets \
    lines_are_found_without_an_address_table cxx_names_are_readable \
    the_status_is_configurable_and_a_failure_is_kept a_suppressed_leak_takes_what_it_holds_with_it \
    suppressions_are_read_however_they_were_saved mistakes_are_named_before_the_program_starts \
    a_forked_child_answers_for_its_own_blocks \
    programs_that_it_starts_are_checked_unless_told_not_to \
    a_program_can_ask_and_never_meets_the_reporter a_signal_gets_a_report_and_the_program_goes_on \
    leaks_that_cycles_reclaimed_are_counted_once \
    the_report_outlives_stderr_and_spares_the_programs_files \
    a_report_that_cannot_be_made_still_fails python_has_no_false_leaks it_wraps_meson_test \
    the_summary_is_one_line_that_agrees_with_the_statistics
