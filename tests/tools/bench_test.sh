#!/bin/sh
# bench_test.sh TINGE: `tinge bench`, on workloads shrunk to a fraction of a second.
. "$(dirname "$0")/tap.sh"
tinge=$1
export XDG_CACHE_HOME="$scratch/cache"

portable="trees ring cache-big frag churn-few gcbench splay"
on_malloc="malloc-own malloc-across malloc-relay large-blocks"

# all_pass PEER WORKLOADS: a zero status means that every checksum matched the model's.
all_pass() {
    "$tinge" bench --dry-run --peers "$1" >/dev/null 2>err || skip "$(cat err)"
    # shellcheck disable=SC2086 # one word for each workload
    expect 0 "$tinge" bench --json --peers "$1" --live 2M --seconds 0.1 --threads 2 --seed 7 $2
    holds out "(.results | length) == $(echo "$2" | wc -w)"
    holds out '.results | all(.failure == null and (.runs[0].threads | length) == 2)'
}

passes_with_cycles() {
    export TINGE_COLLECT_EVERY=1M
    all_pass "$1" "$portable queue-linked queue-cleared pauses-small mark weak ephemerons fibers"
    holds out '.results | map(select(.plan.collections > 0).median.window)
        | length == 4 and all(.cycles > 0 and .pauses.count > 0)'
}

colored_passes() { passes_with_cycles tinge; }
plain_passes() { passes_with_cycles tinge-plain; }
fixed_passes() { passes_with_cycles tinge-fixed; }
unthreaded_passes() { passes_with_cycles tinge-unthreaded; }
boehm_passes() { all_pass boehm "$portable queue-cleared pauses-small mark"; }
glibc_passes() { all_pass glibc "$portable $on_malloc queue-linked floor"; }
preloaded_passes() { all_pass tinge-malloc "trees frag $on_malloc"; }
collecting_passes() { all_pass tinge-collect leaking; }
stand_in_passes() { all_pass tinge-libgc "trees ring"; }
mimalloc_passes() { all_pass mimalloc "trees frag"; }
java_passes() { all_pass g1 "$portable"; }
go_passes() { all_pass go "$portable"; }

peers_agree_and_get_their_own_heap_limits() {
    "$tinge" bench --dry-run --peers boehm >/dev/null 2>err || skip "$(cat err)"
    expect 0 "$tinge" bench --json --peers tinge,boehm-tuned --live 16M --heap-factor 3 \
        --seconds 0.05 --runs 2 cache-big
    holds out '.format == "tinge-bench" and .version == 1'
    holds out '.results[0].checksum == .results[1].checksum'
    holds out '.results[0].median.live_bytes != .results[1].median.live_bytes'
    holds out '.results | all(.median | .max_heap_bytes / .live_bytes | . > 2.85 and . < 3.15)'
    holds out '.results | all((.runs | length) == 2 and .median.latency.count == 5000)'
}

# churn-few has a limit of its own, which must go too.
no_limit_leaves_each_peer_its_defaults() {
    expect 0 "$tinge" bench --dry-run --compare --no-limit churn-few frag
    ! grep -E -e '--max-heap|--heap-factor|-Xm[sx]|PreTouch|Ratio|Uncommit|HugePages' out ||
        fail "a peer's heap is tuned"
    expect 0 "$tinge" bench --json --compare --no-limit --live 1M --seconds 0.05 cache-big
    holds out '.version == 1 and (.results | length) >= 4'
    holds out '.results | all(.failure == null and .median.peak_rss_bytes > 1048576)'
    holds out '.results | all(.plan | .no_limit and .heap_factor == null)'
    holds out '.results | map(select(.peer | startswith("boehm")).median)
        | all(.max_heap_bytes == null and .peak_rss_bytes < 24 * 1048576)'
    holds out '.results[:3] | map(.median) | all(.max_heap_bytes > 64 * 1048576
        and (.heap_goal_bytes - 3 * .live_bytes - 16 * 1048576 | fabs) < 4
        and (.peak_over_goal * .heap_goal_bytes / .peak_committed_bytes - 1 | fabs) < 0.01)'
}

# The larger runs first, so a peak that was carried over from one run to the next would show.
peak_rss_is_each_runs_own_peak() {
    expect 0 "$tinge" bench --json --peers glibc --sweep live=64M,8M --seconds 0.01 frag
    holds out '.results | all(.median | .peak_rss_bytes / .live_bytes | . > 0.9 and . < 2.5)'
}

a_limit_and_none_run_in_turn() {
    expect 0 "$tinge" bench --json --sweep no-limit --heap-factor 3 --live 1M trees
    holds out '.results | map(.plan | [.heap_factor, .no_limit]) == [[3, null], [null, true]]'
    holds out '.results | map(.median.heap_goal_bytes != null) == [false, true]'
    mv out sweep.json
    expect 0 "$tinge" report --output page.html sweep.json
    has page.html "own choosing" "its goal" "peak RSS"
    expect 0 "$tinge" bench --no-limit --live 1M trees
    has out "peak heap" "its goal" "peak RSS"
}

the_window_holds_the_collections_asked_for() {
    expect 0 "$tinge" bench --json --peers tinge-1gen --live 4M pauses-small
    holds out '.results[0].median | .window.full_cycles >= 5 and .window.pauses.count >= 10'
    holds out '.results[0].median | .window.pauses.count <= .run.pauses.count'
}

the_unthreaded_peer_collects_by_helping() {
    set -- bench --peers tinge-unthreaded,glibc --live 8M --seconds 0.05 cache-light
    expect 0 "$tinge" "$@" --json
    holds out '.results[0].median | .run.cycles > 0
        and .run.helps.count > 0 and .run.helps.total_ns >= .run.helps.max_ns'
    holds out '.results[1].median.run.helps == null'
    mv out helps.json
    expect 0 "$tinge" report helps.json
    has out "<h3>Helps</h3>"
    expect 0 "$tinge" "$@"
    has out "Helps, whole run"

    expect 0 "$tinge" "$@" --dry-run
    sh -c "exec $(head -n 1 out)" >run.json &
    while [ ! -s run.json ] && threads=$(grep -s '^Threads:' "/proc/$!/status"); do
        [ "${threads##*[!0-9]}" -le 1 ] || fail "it has $threads"
        sleep 0.05
    done
    wait $!
}

# A thread that sleeps gives up its processor of its own accord, and one that spins does not.
sleeps_in() {
    "$tinge" bench --dry-run --peers "$1" >/dev/null 2>err || skip "$(cat err)"
    set -- bench --peers "$1" --cpus 1 --live 1M --seconds 0.4 --sweep sleep quick
    expect 0 "$tinge" "$@" --json
    holds out '.results | map(.plan | [.cpus, .sleep]) == [[1, null], [1, true]]'
    holds out '.results[0].checksum == .results[1].checksum'

    # At a rate that the slowest machine keeps up with.
    expect 0 "$tinge" "$@" --dry-run
    sed 's/--closed=[0-9]*//; s/--rate=[0-9]*/--rate=1000/; s/--operations=[0-9]*/--operations=400/' \
        out >commands
    spinning=$(switches_of "$(sed -n 1p commands)") sleeping=$(switches_of "$(sed -n 2p commands)")
    [ "$sleeping" -gt $((spinning + 100)) ] || fail "$sleeping switches asleep, $spinning spinning"
}

switches_of() {
    python3 -c 'import resource, subprocess, sys
before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_nvcsw
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_nvcsw - before)' "$1"
}

tinge_can_sleep() { sleeps_in tinge; }
java_can_sleep() { sleeps_in g1; }
go_can_sleep() { sleeps_in go; }

a_dry_run_shows_the_conditions() {
    expect 0 "$tinge" bench --dry-run --cpus 1 --sleep cache-light splay
    grep -q '^sh .*timerslack_ns.* taskset -c [0-9]* /.*--kind=cache.*--sleep' out || fail "no sleep"
    grep -q '^taskset -c [0-9]* /.*--kind=splay' out || fail "splay has no paced requests"
    expect 0 "$tinge" bench --dry-run
    lacks out taskset
}

processors_can_be_swept() {
    [ "$(env -i nproc)" -ge 2 ] || skip "it needs two processors"
    expect 0 "$tinge" bench --json --sweep cpus --live 1M trees
    holds out '.results | map([.sweep, .plan.cpus]) == [["cpus=1", 1], ["cpus=2", 2]]'
    mv out sweep.json
    expect 0 "$tinge" report sweep.json
    has out "Time against processors" "1 thread on 2 processors"
}

a_sweep_makes_a_row_for_each_value() {
    expect 0 "$tinge" bench --peers glibc --sweep threads=1,3 --split --live 1M trees
    has out "glibc threads=1" "glibc threads=3" "wall time" " ok"
}

a_run_that_fails_is_reported_beside_the_others() {
    expect 1 env TINGE_MAX_HEAP=8M "$tinge" bench --peers tinge,glibc --live 20M --seconds 0.01 \
        cache-big
    has err "out of memory"
    grep -q 'tinge .*FAILED' out || fail "no failed row"
    grep -q 'glibc .* ok$' out || fail "no passing row"
}

a_run_that_hangs_is_ended() {
    expect 1 "$tinge" bench --json --peers glibc --timeout 0.5 --seconds 1h --live 1M trees
    holds out '.results[0].failure == "it took more than 0.5 s"'
}

memory_is_warmed_for_every_peer_alike() {
    expect 0 "$tinge" bench --json --peers tinge,glibc --max-heap 40M --live 1M trees
    holds out '.results | map(.median.warmed_bytes / 1048576) == [104, 104]'
    holds out '.results | all(.median.peak_rss_bytes < .median.warmed_bytes)'
}

some_workloads_have_their_own_peers_and_threads() {
    expect 0 "$tinge" bench --dry-run malloc-relay scheme
    grep -q ' run -- .*tinge-bench-malloc --kind=relay.*--threads=8' out || fail "no preloaded relay"
    has out tinge-bench-scheme-fixed tinge-bench-scheme-plain tinge-bench-scheme-colored
    expect 1 env PATH=/nonexistent "$tinge" bench lua
    has err "lua is left out" lua5.4
}

a_real_program_is_measured_on_both_libraries() {
    "$tinge" bench --dry-run --peers boehm guile-live >/dev/null 2>err || skip "$(cat err)"
    expect 0 env TINGE_STATS="$PWD/stats.json" "$tinge" bench --json --live 8M guile-live
    holds stats.json '.way_in == "libgc"'
    holds out '.results | map(.peer) == ["tinge-libgc", "boehm"]'
    holds out '.results | all(.median | .longest_gap_ns > 0 and .run.wall_ns > .longest_gap_ns
        and .peak_rss_bytes > 8 * 1048576)'
    mv out job.json
    expect 0 "$tinge" report job.json
    has out "longest gap" "<h3>CPU time</h3>"
}

# shellcheck disable=SC2016 # the job expands them
a_job_is_checked_and_only_its_commands_count() {
    expect 0 "$tinge" bench --dry-run --peers tinge scheme
    eval "set -- $(cat out)"
    mkdir "a b"
    cp "$1" "a b/runner"
    set -- "a b/runner" --script job.sh --expected expected --
    echo 'one "word"' >expected

    echo 'dd if=/dev/zero of=/dev/null bs=30M count=1; $RUN printenv SAID; $RUN sleep 0.1' >job.sh
    expect 0 "$@" env 'SAID=one "word"'
    holds out '.run.wall_ns > 1e8 and .peak_rss_bytes < 20e6'
    expect 1 "$@" env SAID=another
    has err "wrong output"
    expect 1 "$@" env 'SAID=one "word"' LD_PRELOAD=libnowhere.so
    has err "without its library"
    echo '$RUN cat expected; $RUN false' >job.sh
    expect 1 "$@"
    has err "failed, with status 1"
}

a_missing_peer_is_named_with_how_to_get_it() {
    expect 1 env PATH=/nonexistent "$tinge" bench --peers go
    has err "go is missing" golang-go
    expect 2 "$tinge" bench --peers tinge,bohm
    has err "'bohm'" boehm
}

the_impossible_is_refused_at_once() {
    expect 2 "$tinge" bench tres
    has err "'tres'" trees
    expect 2 "$tinge" bench --max-heap 16M trees
    has err "--max-heap" "alive"
    expect 2 "$tinge" bench --no-limit --heap-factor 3
    has err "--no-limit" "--heap-factor"
    expect 2 "$tinge" bench --live 500G --threads 1000 ring
    has err "this machine has"
    expect 2 "$tinge" bench --sweep colour=red
    has err "'colour=red'" heap-factor
    expect 2 "$tinge" bench --sweep threads=1,none
    has err "--threads" "'none'"
    expect 2 "$tinge" bench --sweep cpus=1,9999
    has err "--cpus cannot be 9999" "allowed only"
}

run_cases colored_passes plain_passes fixed_passes boehm_passes glibc_passes mimalloc_passes \
    preloaded_passes java_passes go_passes peers_agree_and_get_their_own_heap_limits \
    no_limit_leaves_each_peer_its_defaults peak_rss_is_each_runs_own_peak \
    a_limit_and_none_run_in_turn \
    the_window_holds_the_collections_asked_for a_sweep_makes_a_row_for_each_value \
    a_run_that_fails_is_reported_beside_the_others a_missing_peer_is_named_with_how_to_get_it \
    the_impossible_is_refused_at_once unthreaded_passes the_unthreaded_peer_collects_by_helping \
    tinge_can_sleep java_can_sleep go_can_sleep a_dry_run_shows_the_conditions processors_can_be_swept \
    collecting_passes stand_in_passes a_run_that_hangs_is_ended memory_is_warmed_for_every_peer_alike \
    some_workloads_have_their_own_peers_and_threads a_real_program_is_measured_on_both_libraries \
    a_job_is_checked_and_only_its_commands_count
