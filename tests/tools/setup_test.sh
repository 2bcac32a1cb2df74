#!/bin/sh
# setup_test.sh SETUP-DIRECTORY: the set-up scripts, with stand-ins for apt, dpkg, sudo and id.
. "$(dirname "$0")/tap.sh"
setup=$1

stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

# A machine whose PATH holds only what the script needs, and whose user has the id $1.
machine() {
    mkdir bin
    for tool in cut dirname env grep sed tr; do
        ln -s "$(command -v $tool)" bin/
    done
    stand_in id "echo $1"
    touch calls
}

# Debian, with every build package but those that match $1. pkgconf stands in for pkg-config.
debian_without() {
    awk '$1 == "build" && $2 != "pkg-config" { print "installed," $2 "," }' "$setup/packages" |
        sed "/$1/s/^installed/config-files/" >status
    echo "installed,pkgconf,pkg-config (= 1.8), other" >>status
    stand_in dpkg-query "grep . '$PWD/status'"
    stand_in apt-get "echo \"apt-get \$*\" >>'$PWD/calls'"
}

install_packages() {
    expect "$1" env PATH="$PWD/bin" "$setup/install-packages" build
}

nothing_is_asked_of_a_complete_machine() {
    machine 1000
    debian_without nothing
    install_packages 0
    [ ! -s calls ] || fail "it ran apt-get"
}

root_installs_just_what_is_missing() {
    machine 0
    debian_without liburcu
    install_packages 0
    grep -q 'install liburcu-dev$' calls || fail "it ran: $(cat calls)"
}

another_user_goes_through_sudo() {
    machine 1000
    debian_without meson
    install_packages 1
    has err "no sudo" "apt-get install meson"
    stand_in sudo "echo \"sudo \$*\" >>'$PWD/calls'"
    install_packages 0
    grep -q '^sudo .*install meson$' calls || fail "it ran: $(cat calls)"
}

another_system_gets_a_list() {
    machine 0
    install_packages 0
    has out liburcu libnuma
    lacks out clang-tidy
}

cases_are_counted_inside_programs() {
    cat >log <<'END'
{"result": "OK", "stdout": "", "stderr": "[====] Synthesis: Tested: 5 | Passing: 5 | Failing: 0 |"}
{"result": "FAIL", "stdout": "1..3\nok 1 - a\nnot ok 2 - b\nok 3 - c # SKIP why\n"}
{"result": "TIMEOUT", "stdout": ""}
{"result": "OK", "stdout": "fine"}
END
    expect 1 "$setup/count-results" log
    has out "1 skipped" "7 passed, 2 failed"
    expect 1 "$setup/count-results" no-log
    has out "0 passed"
}

run_cases nothing_is_asked_of_a_complete_machine root_installs_just_what_is_missing \
    another_user_goes_through_sudo another_system_gets_a_list cases_are_counted_inside_programs
