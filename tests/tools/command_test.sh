#!/bin/sh
# command_test.sh TINGE VERSION MANUAL: the command itself, its flags and `tinge doctor`.
. "$(dirname "$0")/tap.sh"
tinge=$1 version=$2 manual=$3

version_is_the_projects() {
    expect 0 "$tinge" --version
    [ "$(cat out)" = "tinge $version" ] || fail "wrong version"
}

an_unknown_command_lists_the_real_ones() {
    expect 2 "$tinge" bnech
    has err "'bnech'" bench stress doctor
    expect 2 "$tinge"
    has err "needs a command"
}

the_manual_has_every_command_and_flag() {
    sed 's/\\-/-/g' "$manual" >page
    expect 0 "$tinge" help
    for command in $(sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' out) ""; do
        expect 0 "$tinge" ${command:+"$command"} --help
        has page "tinge $command"
        grep -o '^  --[a-z-]*' out >flags
        while read -r flag; do has page "$flag"; done <flags
    done
}

a_bad_value_is_named_with_what_is_accepted() {
    expect 2 "$tinge" bench --threads 0
    has err "--threads" "'0'" "from 1 to 1024"
    expect 2 "$tinge" bench --max-heap=lots
    has err "--max-heap" "'lots'" "512M"
    expect 2 "$tinge" bench --mode purple
    has err "--mode" "'purple'" "colored, plain or fixed"
    expect 2 "$tinge" bench --seconds nan
    has err "--seconds" "'nan'"
    expect 2 "$tinge" bench --seed -1
    has err "--seed" "'-1'"
    for command in bench stress; do
        expect 2 "$tinge" $command --cpus 0
        has err "--cpus" "'0'"
        expect 2 "$tinge" $command --cpus 9999
        has err "--cpus cannot be 9999" "allowed only $(env -i nproc)"
    done
    expect 2 "$tinge" bench --runs --json
    has err "--runs needs a value"
    expect 2 "$tinge" bench --thraeds=2
    has err "'--thraeds'" "--threads"
}

values_are_read_as_people_type_them() {
    for size in 512M 512m 512MiB "512 MB" 0.5G; do
        expect 0 "$tinge" bench --dry-run --max-heap "$size"
        has out --max-heap=536870912
    done
    expect 0 "$tinge" bench ring --dry-run --seconds=1.5m --mode PLAIN --seed 0x10
    has out --seconds=90 tinge-bench-plain --seed=16
}

stress_runs_the_helper_of_its_mode() {
    for mode in colored plain; do
        expect 0 "$tinge" stress graphs --live 2M --json --seconds 0.1 --threads 1 --mode "$mode"
        has out "\"$mode\""
    done
    expect 2 "$tinge" stress --mode=purple
    has err "'purple'"
}

a_full_disk_is_a_failure() {
    "$tinge" doctor >/dev/full 2>err && fail "it reported success"
    has err "cannot write"
}

doctor_gives_each_feature_a_verdict_and_a_cost() {
    expect 0 env TINGE_MAX_HEAP=64M "$tinge" doctor --json
    holds out '.version == 1 and .settings.max_heap_bytes == 67108864'
    holds out '.features.proc.present and (.features | has("write_tracking"))'
    holds out '.features | all(.present == (.reason == null) and (.cost_of_absence | length > 0))'
}

doctor_reports_what_the_kernel_refuses() {
    # Tracking needs two descriptors at once, and this leaves room for one.
    expect 0 prlimit --nofile=4 "$tinge" doctor 3>&-
    grep -q 'Tracking written pages *MISSING' out || fail "tracking was not reported missing"
    has out "stopped for all of marking"
}

doctor_names_a_bad_setting() {
    expect 1 env TINGE_MAX_HEAP=huge "$tinge" doctor
    has err TINGE_MAX_HEAP huge
}

run_cases version_is_the_projects an_unknown_command_lists_the_real_ones \
    the_manual_has_every_command_and_flag a_bad_value_is_named_with_what_is_accepted \
    values_are_read_as_people_type_them stress_runs_the_helper_of_its_mode \
    a_full_disk_is_a_failure doctor_gives_each_feature_a_verdict_and_a_cost \
    doctor_reports_what_the_kernel_refuses doctor_names_a_bad_setting
