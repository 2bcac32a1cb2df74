#!/bin/sh
# publish_test.sh PUBLISH TINGE: the command that puts benchmarks' figures into the documentation.
# shellcheck source=../tools/tap.sh
. "$(dirname "$0")/../tools/tap.sh"
command=$1 tinge=$2
python=$(python3 -c 'import sys; print(sys.executable)') # past any slow launcher
bench=$(cd "$(dirname "$0")/fixtures" && pwd)/bench-1.json

publish() {
    "$python" "$command" --root . --tinge "$tinge" "$@"
}

# comparison PEER=P99...: cache-hot, with those latencies in milliseconds.
comparison() {
    jq '.results[0] as $model | .arguments = ["cache-hot", "--json", "--compare"]
        | .results = [$ARGS.positional[] | split("=") as [$peer, $ms] | $model
            | .peer = $peer | .sweep = null | ($ms | tonumber * 1e6) as $ns
            | .median.latency.p99_ns = $ns | .min.latency.p99_ns = $ns / 2
            | .max.latency.p99_ns = $ns * 2]' "$bench" --args "$@"
}

# markers NAME...: a README that has them, with old figures.
markers() {
    mkdir -p docs
    for name; do
        printf 'Before.\n<!-- figures: %s -->\nold %s\n<!-- end of figures -->\nAfter.\n' "$name" "$name"
    done >README.md
}

a_benchmark_of_version_1_is_shown_whole() {
    expect 0 publish "$bench"
    has out "| 2× live | Tinge | 63.4 (48.8–78.1) |" "|  | Boehm | 99.5 (62.9–136) |" \
        "| 4× live | Tinge | 52.5 (15.8–89.1) |" "|  | Boehm | 112 (109–116) |"
}

a_goal_is_against_the_best_collector_in_the_same_file() {
    comparison tinge=2 tinge-fixed=1 glibc=1 go=50 g1=100 >a.json
    expect 0 publish a.json
    has out "| cache-hot | p99 at most 1/10 of the best other collector's | 1/25 (Go) | yes |" \
        "| Go | 50.0 (25.0–100) |" "tinge bench cache-hot --compare"
    grep -q "^Some goals were not measured.* frag;" out || fail "frag's goal is not named"
    comparison tinge=4 zgc-25=20 >b.json
    comparison boehm=1 >c.json
    expect 0 publish b.json a.json c.json
    has out "| 0.200× (ZGC 25) | **no** |"
}

a_failure_in_a_tight_heap_shows() {
    jq '.results[0] |= (del(.median, .min, .max) | .failure = "no memory" | .plan.heap_factor = 1.25
        | .sweep = "heap-factor=1.25")' "$bench" >a.json
    expect 0 publish a.json
    has out "| finishes | failed: cache-hot | **no** |" "| 1.25× live | Tinge | failed |"
}

each_setting_has_its_own_goals_and_all_share_a_table() {
    comparison tinge=2 tinge-unthreaded=4 go=100 >usual.json
    jq '.results |= map(.plan |= (del(.heap_factor) | .no_limit = true) | .median.peak_over_goal = 0.75)' \
        usual.json >free.json
    jq '.results |= map(.plan.cpus = 1)' usual.json >one.json
    markers goals cache-hot
    expect 0 publish --write usual.json free.json one.json
    goal="of the best other collector's"
    has README.md "| cache-hot | p99 at most 1/10 $goal | 1/50 (Go) | yes |" \
        "| cache-hot, no limit | p99 at most 1/100 $goal | 1/50 (Go) | **no** |" \
        "| cache-hot, 1 core, no thread | p99 at most 1/50 $goal | 1/25 (Go) | **no** |" \
        "| peak heap over its goal at most 1× | 0.750× (cache-hot, the worst of 1) | yes |" \
        "| 2× live | Tinge |" "| no limit | Tinge |" "| 2× live, 1 core | Tinge |"
    [ "$(grep -c '^| Setting' README.md)" -eq 1 ] || fail "it has several tables"
}

a_rival_may_be_another_setting_in_the_same_file() {
    comparison tinge=1 | jq '.results[0] |= (.workload = "trees" | .family = "trees")' >held.json
    jq '.results[0] |= (.plan.no_limit = true | .median.window.wall_ns *= 1.25)' held.json >free.json
    expect 0 publish held.json free.json
    lacks out "that in 2× live"
    jq -s '.[0].results += .[1].results | .[0]' held.json free.json >both.json
    expect 0 publish both.json
    has out "| wall time at most 1.1× that in 2× live | 1.25× | **no** |"
}

a_family_is_judged_by_its_geometric_mean() {
    jq '.results = ([["w3m", "boehm", 1], ["w3m", "tinge-libgc", 2], ["ecl", "boehm", 8], ["ecl", "tinge-libgc", 1]]
        | map({run: {cpu_ns: (.[2] * 1e9)}} as $figures | {workload: .[0], family: "clients", peer: .[1],
            plan: {kind: "libgc-job", no_limit: true}, median: $figures, min: $figures, max: $figures}))' \
        "$bench" >a.json
    expect 0 publish a.json
    has out "| clients | CPU at most Boehm's | 0.500× (mean of 2) | yes |" "| ecl | Boehm | 8.00 |"
}

only_what_is_between_markers_is_rewritten() {
    markers chart headline trees "other workloads"
    comparison tinge=2 go=50 >a.json
    expect 0 publish --write a.json
    has err "no figures for 'trees'" "marker for 'goals'"
    has README.md "(docs/latency.svg)" "| 2× live data | **2.0** / " "| 50 / " "old trees" "### cache-hot"
    [ "$(grep -c '^old' README.md) $(grep -c '^Before\|^After' README.md)" = "1 8" ] || fail "$(cat README.md)"
    has docs/latency.svg ">tinge</text>" ">go</text>"

    cp README.md first
    expect 0 publish --write a.json
    cmp first README.md
}

measuring_keeps_each_part_and_no_old_figure() {
    markers cache-hot trees splay
    comparison tinge=2 >cache-hot.json
    jq '.results[0] |= (.workload = "splay" | .family = "splay")' cache-hot.json >splay.json
    # shellcheck disable=SC2016 # the mock expands them
    printf '#!/bin/sh\n[ "$1" = bench ] && cat "$2.json"\n' >mock
    chmod +x mock
    set -- publish --tinge ./mock --chart none --write --measure kept

    expect 1 "$@" --parts trees,cache-hot
    has err "incomplete: trees"
    has README.md "| Tinge | 2.00 (" "Not measured."
    lacks README.md "old "
    expect 1 "$@" --parts splay --minutes 0
    has err "splay (no time)"
    expect 0 "$@" --parts splay
    [ "$(grep -c '^| Tinge' README.md)" -eq 2 ] || fail "a part is lost"
}

a_mistake_changes_nothing() {
    printf '<!-- figures: goals -->\nProse.\n<!-- figures: chart -->\n<!-- end of figures -->\n' >README.md
    expect 1 publish --write "$bench"
    has err "README.md has a marker with no"
    has README.md Prose.
    head -c 100 "$bench" >cut.json
    expect 1 publish cut.json
    has err cut.json
    lacks err Traceback
}

run_cases a_benchmark_of_version_1_is_shown_whole a_goal_is_against_the_best_collector_in_the_same_file \
    a_failure_in_a_tight_heap_shows each_setting_has_its_own_goals_and_all_share_a_table \
    a_rival_may_be_another_setting_in_the_same_file a_family_is_judged_by_its_geometric_mean \
    only_what_is_between_markers_is_rewritten measuring_keeps_each_part_and_no_old_figure \
    a_mistake_changes_nothing
