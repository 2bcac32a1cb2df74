#!/bin/sh
# library_test.sh TINGE LIBRARY CASES CLIENT BUILD BINDIR LIBDIR: what the stand-in exports, how it is
# chosen, and where it is installed. BINDIR and LIBDIR are absolute, as configured.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../tools/tap.sh"
tinge=$1 library=$2 cases=$3 client=$4 build=$5 bindir=$6 libdir=$7
root=$scratch/root

# Meson sets this so that tests find the build tree's libraries.
unset LD_LIBRARY_PATH
boehm=$("$client")
boehm_sum=$(cksum <"$boehm")

# names FILE [NM OPTION]
names() {
    nm -D ${2:+"$2"} "$1" | awk '$NF ~ /^GC_/ { print $NF }'
}

# covers LIST NEEDED
covers() {
    [ -s "$2" ] || fail "$2 is empty"
    if grep -v '^#' "$2" | grep -vxFf "$1"; then fail "these are not among the $1"; fi
}

the_exports_are_those_listed() {
    nm -D --defined-only "$library" | awk '{ print $3 }' | LC_ALL=C sort >exports
    grep -v '^#' "$here/../../src/unaided/libgc/libgc.symbols" | LC_ALL=C sort | diff - exports ||
        fail "src/unaided/libgc/libgc.symbols (<) and the library (>) differ"
}

every_name_of_boehms_library_is_exported() {
    [ "$(grep -c ^GC_ "$here/exports.txt")" -eq 293 ]
    names "$library" --defined-only >exports
    covers exports "$here/exports.txt"
    names "$boehm" --defined-only >installed
    covers exports installed
}

every_name_that_clients_import_is_exported() {
    [ "$(grep -c ^GC_ "$here/imports.txt")" -eq 109 ]
    names "$library" --defined-only >exports
    covers exports "$here/imports.txt"
}

every_name_that_clients_import_is_used_by_a_case() {
    names "$cases" >uses
    covers uses "$here/imports.txt"
}

# GC_arrays has another size in each release.
variables_have_the_sizes_that_programs_copy() {
    for file in "$library" "$boehm"; do
        nm -DS --defined-only "$file" | awk '$3 ~ /[BDR]/ && $4 != "GC_arrays" { print $4, $2 }' >>sizes
    done
    has sizes GC_stackbottom
    if LC_ALL=C sort -u sizes | cut -d ' ' -f 1 | uniq -d | grep .; then fail "these differ"; fi
}

a_program_linked_with_it_runs_on_either_library() {
    cc -D_GNU_SOURCE "$here/client.c" "$library" -ldl -Wl,-z,now -o linked
    expect 0 ./linked
    [ "$(cat out)" = "$boehm" ]
    expect 0 env LD_LIBRARY_PATH="${library%/*}" ./linked
    [ "$(cat out)" = "$library" ]
}

# runs_on COMMAND LIBRARY
runs_on() {
    expect 0 "$1" run --libgc --stats stats.json -- "$client"
    cmp "$(cat out)" "$2"
    holds stats.json '.way_in == "libgc" and .cycles > 0'
}

the_command_chooses_it_in_the_build_tree() {
    runs_on "$tinge" "$library"
}

it_reaches_a_client_that_another_program_starts() {
    # shellcheck disable=SC2016 # the inner shell expands it
    expect 0 "$tinge" run --libgc -- sh -c 'cd / && "$0" | cat' "$client"
    cmp "$(cat out)" "$library"
    [ ! -s err ]
}

it_reaches_a_program_that_loads_libgc_later() {
    expect 0 "$tinge" run --libgc --stats stats.json -- /usr/bin/python3 -c \
        'import ctypes; ctypes.CDLL("libgc.so.1").GC_gcollect()'
    holds stats.json '.way_in == "libgc" and .cycles > 0'
}

without_the_flag_a_client_keeps_its_own_collector() {
    expect 0 "$tinge" run -- "$client"
    [ "$(cat out)" = "$boehm" ]
}

it_is_installed_where_the_loader_does_not_look() {
    expect 0 meson install -C "$build" --no-rebuild --destdir "$root"
    find "$root" \( -name 'libgc*' -o -name 'bdw-gc*' \) ! -type d ! -name '*.md' >installed
    has installed "$root$libdir/tinge/libgc/libgc.so.1"
    if grep -v "^$root$libdir/tinge/libgc/" installed; then fail "these could hide the system's"; fi
    expect 0 env LD_LIBRARY_PATH="$root$libdir" "$client"
    [ "$(cat out)" = "$boehm" ] && [ "$(cksum <"$boehm")" = "$boehm_sum" ]
}

# package OPTION...
package() {
    PKG_CONFIG_PATH=$root$libdir/tinge/libgc/pkgconfig \
        pkg-config --define-variable=gcdir="$root$libdir/tinge/libgc" "$@" bdw-gc
}

# bundled_runs PROGRAM
bundled_runs() {
    expect 0 env TINGE_STATS=stats.json "$1"
    holds stats.json '.way_in == "libgc" and .cycles > 0'
}

# shellcheck disable=SC2046 # the options are words
pkg_config_links_a_client_with_the_shared_library() {
    cc "$here/bundled.c" $(package --cflags --libs) -o shared
    bundled_runs ./shared
}

# shellcheck disable=SC2046 # the options are words
a_client_can_bundle_the_archive() {
    cc -O2 "$here/bundled.c" "$(package --variable=archive)" -Wl,--as-needed \
        $(package --static --libs) -o bundling
    if readelf -d bundling | grep libgc.so; then fail "it needs a shared libgc"; fi
    bundled_runs ./bundling
    expect 0 env GC_FIND_LEAK=1 TINGE_LEAK_REPORTER="$build/tools/leaks/tinge-leak-report" ./bundling few
    has err "make_garbage"
}

# shellcheck disable=SC2046 # the options are words
a_client_can_be_wholly_static() {
    expect 0 cc -O2 -static "$here/bundled.c" $(package --static --libs) -o static
    bundled_runs ./static
}

the_installed_command_chooses_the_installed_library() {
    runs_on "$root$bindir/tinge" "$root$libdir/tinge/libgc/libgc.so.1"
    has out "$root/"
    mv "$root" "$PWD/my files:v1"
    export XDG_RUNTIME_DIR="$PWD"
    runs_on "$PWD/my files:v1$bindir/tinge" "$PWD/my files:v1$libdir/tinge/libgc/libgc.so.1"
    mv "$PWD/my files:v1" "$root"
}

a_missing_library_is_named_and_boehm_is_not_used_instead() {
    rm "$root$libdir/tinge/libgc/libgc.so.1"
    expect 125 "$root$bindir/tinge" run --libgc -- "$client"
    has err "libgc.so.1 is missing"
}

run_cases the_exports_are_those_listed every_name_of_boehms_library_is_exported \
    every_name_that_clients_import_is_exported \
    every_name_that_clients_import_is_used_by_a_case variables_have_the_sizes_that_programs_copy \
    a_program_linked_with_it_runs_on_either_library \
    the_command_chooses_it_in_the_build_tree it_reaches_a_client_that_another_program_starts \
    it_reaches_a_program_that_loads_libgc_later without_the_flag_a_client_keeps_its_own_collector \
    it_is_installed_where_the_loader_does_not_look \
    pkg_config_links_a_client_with_the_shared_library a_client_can_bundle_the_archive \
    a_client_can_be_wholly_static \
    the_installed_command_chooses_the_installed_library \
    a_missing_library_is_named_and_boehm_is_not_used_instead
