#!/bin/sh
# run_test.sh TINGE LEAKY: `tinge run`.
# shellcheck disable=SC2016 # the programs that are run expand their own variables
. "$(dirname "$0")/tap.sh"
tinge=$1 leaky=$2

a_leaky_program_stays_small() {
    expect 0 "$tinge" run --collect --stats stats.json -- "$leaky" 600
    peak=$(awk 'END { print $(NF - 1) }' out)
    [ "$peak" -lt 200 ] || fail "it grew to $peak MiB"
    holds stats.json '.cycles > 0 and .reclaimed_bytes > 400e6'
}

by_default_nothing_is_collected() {
    expect 0 "$tinge" run --stats stats.json -- "$leaky" 100
    holds stats.json '.cycles == 0 and .reclaimed_bytes == 0 and .allocated_bytes > 100e6'
}

status_arguments_and_input_pass_through() {
    echo input >in
    expect 42 "$tinge" run sh -c 'cat; echo "[$1][$2]"; exit 42' sh 'a b' --log <in
    has out input "[a b][--log]"
}

the_program_is_the_process_and_gets_its_signals() {
    mkfifo started
    "$tinge" run -- sh -c 'echo $$ >started; exec sleep 60' &
    pid=$!
    [ "$(timeout 60 cat started)" = "$pid" ] || fail "it runs in another process"
    kill -TERM "$pid"
    expect 143 wait "$pid"
}

flags_become_variables() {
    expect 0 env TINGE_LOG=1 TINGE_WORKERS=1 "$tinge" run --reclaim=Both --max-heap 0.5G \
        --collect-every 1M --verify --log=off --stats 's-%p.json' env
    has out TINGE_RECLAIM=both TINGE_MAX_HEAP=536870912 TINGE_COLLECT_EVERY=1048576 \
        TINGE_VERIFY=1 TINGE_LOG=0 TINGE_WORKERS=1 "TINGE_STATS=$PWD/s-%p.json"
}

a_mistake_is_refused_before_the_program_starts() {
    expect 2 "$tinge" run --reclaim never touch ran
    has err "--reclaim" "'never'" "freed, either, unreachable or both"
    expect 2 "$tinge" run --collect --reclaim both touch ran
    has err "--collect is short for --reclaim either"
    expect 2 "$tinge" run --libgc --collect touch ran
    expect 2 "$tinge" run --max-heap 1K touch ran
    expect 2 "$tinge" run --stats nowhere/stats.json touch ran
    has err "--stats" nowhere/stats.json
    expect 2 env TINGE_VERIFY=maybe "$tinge" run touch ran
    has err TINGE_VERIFY maybe
    expect 2 "$tinge" run --log
    [ ! -e ran ] || fail "the program ran"
}

an_earlier_preload_is_kept() {
    expect 0 env LD_PRELOAD=libm.so.6 "$tinge" run cat /proc/self/maps
    has out libtingegc-malloc.so libm.so.6
}

what_cannot_be_run_gets_a_shells_status() {
    expect 127 "$tinge" run no-such-program
    has err "no-such-program: command not found"
    touch plain
    expect 126 "$tinge" run ./plain
    expect 126 env PATH="$PWD" "$tinge" run plain
    expect 126 "$tinge" run /
    printf '#!/no/such/shell\n' >orphan
    printf 'echo no first line\n' >bare
    chmod +x orphan bare
    expect 127 "$tinge" run ./orphan
    expect 0 "$tinge" run ./bare
    has out "no first line"
}

a_static_program_is_refused() {
    echo 'int main(void) { return 0; }' >main.c
    for how in -static -static-pie; do
        cc "$how" -fPIE main.c -o program
        expect 126 "$tinge" run ./program
        has err "statically linked"
    done
    printf '#!%s/program\n' "$PWD" >script
    chmod +x script
    expect 126 "$tinge" run ./script
    has err "its interpreter" "statically linked"
}

a_foreign_program_is_refused() {
    cp "$leaky" program
    printf '\363' | dd of=program bs=1 seek=18 conv=notrunc # e_machine: RISC-V
    expect 126 "$tinge" run ./program
    has err "another architecture"
}

a_setuid_program_is_refused() {
    [ "$(id -u)" -eq 0 ] || skip "only root can give a file away"
    if findmnt -no OPTIONS -T . | grep -q nosuid; then skip "setuid is off here"; fi
    cp "$leaky" program
    chown 65534 program
    chmod u+s program
    expect 126 "$tinge" run ./program 1
    has err setuid
}

a_misspelt_setting_is_pointed_out_once() {
    expect 0 env TINGE_MAXHEAP=1G "$tinge" run true
    [ "$(grep -c 'did you mean TINGE_MAX_HEAP' err)" = 1 ] || fail "not one warning"
}

run_cases a_leaky_program_stays_small by_default_nothing_is_collected \
    status_arguments_and_input_pass_through \
    the_program_is_the_process_and_gets_its_signals flags_become_variables \
    a_mistake_is_refused_before_the_program_starts an_earlier_preload_is_kept \
    what_cannot_be_run_gets_a_shells_status a_static_program_is_refused \
    a_foreign_program_is_refused a_setuid_program_is_refused \
    a_misspelt_setting_is_pointed_out_once
