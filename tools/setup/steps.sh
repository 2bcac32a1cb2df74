# shellcheck shell=sh
# steps.sh: sourced by a script that runs several checks, and goes on after one fails.

failures=0

# step NAME COMMAND...: shows the command's output only if it fails. That goes to a file, since
# a pipe would be waited for as long as any hung descendant had it open.
step() {
    name=$1
    shift
    began=$(date +%s)
    output=$(mktemp)
    if timeout -k 5 "${STEP_TIMEOUT:-600}" "$@" >"$output" 2>&1; then
        echo "ok: $name ($(($(date +%s) - began)) s)"
    else
        printf 'FAILED: %s\n%s\n%s\n' "$name" "$*" "$(cat "$output")"
        failures=$((failures + 1))
    fi
    rm "$output"
}

# build DIRECTORY TARGET...: ends the script if it fails.
build() {
    output=$(ninja -C "$@" 2>&1) || {
        printf '%s\n' "$output" | sed -n '/^FAILED\|^ninja: error/,$p'
        exit 1
    }
}

finish_steps() {
    [ "$failures" -eq 0 ] || echo "$failures failed"
    [ "$failures" -eq 0 ]
}
