#!/bin/sh
# install_test.sh SOURCE BUILD PREFIX BINDIR LIBDIR: installs the build under a temporary directory,
# and uses it from there. BINDIR and LIBDIR are absolute, as configured.
. "$(dirname "$0")/tap.sh"
source=$1 build=$2 prefix=$3 bindir=$4 libdir=$5
root=$scratch/root
client=$source/tests/tools/client.c

# Meson sets this so that tests find the build tree's libraries.
unset LD_LIBRARY_PATH

tingegc_flags() {
    PKG_CONFIG_PATH=$root$libdir/pkgconfig pkg-config --cflags --libs "$@" tingegc |
        sed "s|-\([IL]\)$prefix|-\1$root$prefix|g; s|^|-I$root$prefix/include -L$root$libdir |"
}

it_installs() {
    expect 0 meson install -C "$build" --no-rebuild --destdir "$root"
    find "$root" ! -type d >installed
    has installed /tingegc.h /tingegc/alloc.h /libtingegc.a /libtingegc.so.1 /tingegc.pc \
        /libtingegc-malloc.so /man1/tinge.1 /Bench.java /tinge-bench-job /lua.sh /lua.txt \
        /tingegc.hpp /doc/tinge/docs/gdb.md
    lacks installed in-build-tree
}

a_program_links_with_the_shared_library() {
    # shellcheck disable=SC2046 # one word for each flag
    cc "$client" $(tingegc_flags) -o client
    readelf -d client >needs
    has needs "[libtingegc.so.1]"
    expect 0 env LD_LIBRARY_PATH="$root$libdir" ./client
    has out "sum 500500, collected"
}

a_program_links_statically() {
    # shellcheck disable=SC2046 # one word for each flag
    cc -static -DTINGE_MODE_PLAIN "$client" $(tingegc_flags --static) -o client
    expect 0 ./client
    has out "sum 500500, collected"
}

the_scheme_example_builds_where_it_is_copied() {
    cp -r "$(find "$root" -type d -name scheme)" scheme
    expect 0 make -C scheme CFLAGS= TINGE="$(tingegc_flags)"
    expect 0 env LD_LIBRARY_PATH="$root$libdir" scheme/scheme scheme/programs/orbits.scm
    diff scheme/programs/orbits.expected out || fail "it printed something else"
}

gdb_finds_its_script_by_the_librarys_path() {
    script=$(grep -F "/gdb/auto-load$libdir/libtingegc.so.1-gdb.py" "$scratch/1/installed")
    gdb -nx -batch -ex 'python pass' || skip "there is no gdb with Python"
    expect 0 gdb -nx -batch -ex "source $script" -ex 'help tinge'
    has out "tinge watch"
}

exported() {
    nm -D --defined-only "$root$libdir/libtingegc.so" | awk '$2 != "A" { print $3 }' | LC_ALL=C sort
}

the_exports_are_those_listed() {
    grep -v '^#' "$source/src/tingegc.symbols" >listed
    exported | diff listed - || fail "src/tingegc.symbols (<) and the library (>) differ"
}

# The library also stands in for the call behind pthread_atfork.
the_exports_are_those_declared() {
    cc -E -P -DTINGE_NO_MODE_CHECK -I"$root$prefix/include" "$root$prefix/include/tingegc.h" |
        tr '\n;' ' \n' | sed -n 's/.*visibility("default")))//p' |
        sed 's/__attribute__(([^)]*))//; s/(.*//; s/.*[ *]\(tinge_[a-z0-9_]*\) *$/\1/' |
        LC_ALL=C sort -u >declared
    has declared tinge_init
    exported | grep -vx __register_atfork | diff declared - || fail "the headers (<) and the library (>) differ"
}

# The weak symbols of the unwinder and the probes have dots, so no C name can be the same.
the_archive_defines_only_prefixed_names() {
    nm -g --defined-only "$root$libdir/libtingegc.a" | awk 'NF == 3 { print $3 }' >names
    has names tinge_init
    if grep -v '^tinge_\|^DW\.ref\.\|^_\.stapsdt\.base$\|^__register_atfork$' names; then
        fail "these could clash with a program's own"
    fi
}

use_command_under() {
    expect 0 "$1$bindir/tinge" bench --live 1M trees
    has out " ok"
    expect 0 "$1$bindir/tinge" bench --dry-run
    has out "$1/"
    expect 0 "$1$bindir/tinge" stress graphs --live 2M --seconds 0.1 --threads 1
    expect 0 "$1$bindir/tinge" run --leak-format json true
    has err '"format":"tinge-leaks"'
    expect 0 "$1$bindir/tinge" run -- sh -c 'cd / && cat /proc/self/maps'
    has out "$1$libdir/libtingegc-malloc.so"
}

the_command_finds_its_own_files() {
    use_command_under "$root"
    ln -s "$root$bindir/tinge" link
    expect 0 ./link run true
}

the_command_works_when_moved_to_an_awkward_path() {
    cp -a "$root" "$PWD/my files:v1"
    export XDG_RUNTIME_DIR="$PWD"
    use_command_under "$PWD/my files:v1"
}

a_missing_library_is_named() {
    cp -a "$root" copy
    rm "copy$libdir/libtingegc-malloc.so"
    expect 125 "copy$bindir/tinge" run true
    has err "libtingegc-malloc.so is missing"
}

it_builds_as_a_subproject() {
    mkdir subprojects
    ln -s "$source" subprojects/tinge
    cp "$client" .
    cat >meson.build <<'END'
project('client', 'c', default_options: 'buildtype=plain')
executable('client', 'client.c', dependencies: dependency('tingegc', fallback: 'tinge'))
END
    expect 0 meson setup --force-fallback-for=tinge build
    lacks build/build.ninja tinge-bench
    expect 0 ninja -C build client
    expect 0 build/client
    has out "sum 500500, collected"
}

run_cases it_installs a_program_links_with_the_shared_library a_program_links_statically \
    gdb_finds_its_script_by_the_librarys_path the_exports_are_those_listed the_exports_are_those_declared \
    the_archive_defines_only_prefixed_names the_command_finds_its_own_files \
    the_command_works_when_moved_to_an_awkward_path a_missing_library_is_named \
    the_scheme_example_builds_where_it_is_copied it_builds_as_a_subproject
