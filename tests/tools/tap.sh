# shellcheck shell=sh
# tap.sh: sourced by a shell test. Each case is a function, run in an empty directory of its own
# with `set -e`; `run_cases NAME...` reports them in the Test Anything Protocol.

scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
scratch=$(cd "$scratch" && pwd -P)

fail() {
    printf '%s\n' "$*"
    tail -n 30 out err 2>/dev/null
    exit 1
}

skip() {
    printf '%s\n' "$*"
    exit 77
}

# expect STATUS COMMAND...: runs it with its output in the files `out` and `err`.
expect() {
    wanted=$1
    shift
    got=0
    "$@" >out 2>err || got=$?
    [ "$got" -eq "$wanted" ] || fail "status $got, not $wanted: $*"
}

# has FILE TEXT...
has() {
    file=$1
    shift
    for text; do
        grep -qF -- "$text" "$file" || fail "$file lacks: $text"
    done
}

lacks() {
    if grep -qF -- "$2" "$1"; then fail "$1 has: $2"; fi
}

# holds FILE JQ-CONDITION
holds() {
    [ "$(jq "$2" "$1")" = true ] || fail "not true of $1: $2"
}

run_cases() {
    echo "1..$#"
    number=0
    for name; do
        number=$((number + 1))
        mkdir "$scratch/$number"
        (
            set -e
            cd "$scratch/$number"
            "$name"
        ) >"$scratch/log" 2>&1
        case $? in
        0) echo "ok $number - $name" ;;
        77) echo "ok $number - $name # SKIP $(tail -n 1 "$scratch/log")" ;;
        *)
            echo "not ok $number - $name"
            sed "s/^/$name: /" "$scratch/log" >&2
            ;;
        esac
    done
}
