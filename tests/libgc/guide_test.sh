#!/bin/sh
# guide_test.sh PAGE TINGE BUILD: runs the code and the commands of docs/from-boehm.md.
. "$(dirname "$0")/../tools/tap.sh"
page=$1
export PATH="${2%/*}:$PATH" PKG_CONFIG_PATH="$3/meson-uninstalled" LD_LIBRARY_PATH="$3/src"
export TINGE_STATS=stats.json

# block LANGUAGE N: the page's Nth block in that language.
block() {
    awk -v fence="\`\`\`$1" -v wanted="$2" '
        /^```/ { inside = $0 == fence && ++seen == wanted; next }
        inside' "$page"
}

# run_step N WAY-IN
run_step() {
    block sh "$1" >commands
    expect 0 sh -e commands
    holds stats.json ".way_in == \"$2\" and .cycles > 0 and .reclaimed_bytes > 0"
}

found_all() {
    [ "$(cat out)" = 10000 ]
}

the_drop_in_runs_the_boehm_program() {
    block c 1 >boehm.c
    run_step 1 libgc
    found_all
    expect 0 ./boehm
    found_all
}

the_port_runs_in_the_fixed_mode() {
    block c 2 >ported.c
    run_step 2 fixed
    found_all
}

the_plain_mode_needs_the_change() {
    block c 2 >ported.c
    run_step 3 plain
    [ "$(cat out)" -lt 10000 ]
}

the_changed_port_runs_in_the_plain_mode() {
    block c 2 | awk -v old="$(block diff 1 | sed -n 's/^-//p')" \
        -v new="$(block diff 1 | sed -n 's/^+//p')" '{ print $0 == old ? new : $0 }' >ported.c
    run_step 3 plain
    found_all
    holds stats.json '.relocated_objects > 0'
}

run_cases the_drop_in_runs_the_boehm_program the_port_runs_in_the_fixed_mode \
    the_plain_mode_needs_the_change the_changed_port_runs_in_the_plain_mode
