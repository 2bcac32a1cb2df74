#!/bin/sh
# collect_only_test.sh TINGE LIBRARY HIDER: `tinge run --collect-only`, and its variable.
# shellcheck disable=SC2016 # the programs that are run expand their own variables
. "$(dirname "$0")/../tools/tap.sh"
tinge=$1 library=$2 hider=$3

stays_small_and_whole() {
    read -r damaged peak <out
    [ "$damaged" = 0 ] || fail "$damaged hidden blocks were damaged"
    [ "$peak" -lt 200 ] || fail "it grew to $peak MiB"
    [ ! -s err ] || fail "it was not silent"
}

the_named_leak_is_collected_and_hidden_blocks_stay() {
    echo 'function: known_leak' >rules
    expect 0 "$tinge" run --collect-only rules "$hider" 2048
    stays_small_and_whole
    expect 0 "$tinge" run --collect "$hider" 100
    [ "$(cut -d' ' -f1 out)" -gt 0 ] || fail "they need no protection"
}

that_holds_through_many_cycles_of_either_kind() {
    echo 'leak:known' >rules
    for settings in TINGE_VERIFY=on TINGE_WRITE_TRACKING=off TINGE_RECLAIM=unreachable; do
        expect 0 env "$settings" "$tinge" run --collect-only rules --collect-every 1M --stats stats \
            "$hider" 50
        stays_small_and_whole
        holds stats '.cycles >= 20 and .reclaimed_bytes > 40e6'
    done
}

rules_that_match_nothing_take_nothing() {
    for rule in 'function: another' ''; do
        echo "$rule" >rules
        expect 0 "$tinge" run --collect-only rules --stats stats "$hider" 50
        holds stats '.cycles > 0 and .reclaimed_bytes == 0'
    done
}

a_report_counts_what_was_collected() {
    echo 'function: known_leak' >rules
    expect 23 "$tinge" run --collect-only rules --leak-format json --leak-report report \
        --stats stats "$hider" 100
    holds stats '.reclaimed_bytes > 50e6'
    holds report '.leaks[0] | .bytes > 100e6 and .stack[0].function == "known_leak"'
}

the_variable_is_enough_and_holds_in_other_directories() {
    printf '\357\273\277function: known_leak\r\n' >rules
    ln -s "$library" library.so
    expect 0 env LD_PRELOAD="$PWD/library.so" TINGE_COLLECT_ONLY=rules \
        sh -c 'cd / && "$0" 400' "$hider"
    stays_small_and_whole
}

mistakes_are_named_before_the_program_starts() {
    echo 'fun: known_leak' >bad
    echo 'function: known_leak' >rules
    ln -s "$library" library.so
    for name in bad missing; do
        expect 2 "$tinge" run --collect-only $name touch ran
        has err $name
        expect 2 env LD_PRELOAD="$PWD/library.so" TINGE_COLLECT_ONLY=$name touch ran
        has err $name
    done
    expect 2 "$tinge" run --collect-only rules --reclaim both touch ran
    has err "TINGE_COLLECT_ONLY cannot go with TINGE_RECLAIM=both"
    expect 2 "$tinge" run --collect-only '' touch ran
    expect 2 "$tinge" run --collect-only rules --libgc touch ran
    [ ! -e ran ] || fail "the program ran"
}

without_the_helper_nothing_is_taken() {
    echo 'function: known_leak' >rules
    expect 0 "$tinge" run --collect-only rules --stats stats env TINGE_LEAK_REPORTER=/no/such \
        "$hider" 50
    has err "/no/such could not be run"
    holds stats '.cycles > 0 and .reclaimed_bytes == 0'
}

run_cases the_named_leak_is_collected_and_hidden_blocks_stay \
    that_holds_through_many_cycles_of_either_kind rules_that_match_nothing_take_nothing \
    a_report_counts_what_was_collected the_variable_is_enough_and_holds_in_other_directories \
    mistakes_are_named_before_the_program_starts without_the_helper_nothing_is_taken
