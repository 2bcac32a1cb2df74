#!/bin/sh
# publish_test.sh PUBLISH: the command that puts benchmarks' figures into the documentation.
# shellcheck source=../tools/tap.sh
. "$(dirname "$0")/../tools/tap.sh"
command=$1
python=$(python3 -c 'import sys; print(sys.executable)') # past any slow launcher
bench=$(cd "$(dirname "$0")/fixtures" && pwd)/bench-1.json

publish() {
    "$python" "$command" --root . "$@"
}

# comparison PEER=P99...: cache-hot, with those latencies in milliseconds.
comparison() {
    jq '.results[0] as $model | .arguments = ["cache-hot", "--json", "--compare"]
        | .results = [$ARGS.positional[] | split("=") as [$peer, $ms] | $model
            | .peer = $peer | .sweep = null | ($ms | tonumber * 1e6) as $ns
            | .median.latency.p99_ns = $ns | .min.latency.p99_ns = $ns / 2
            | .max.latency.p99_ns = $ns * 2]' "$bench" --args "$@"
}

a_goal_is_against_the_best_collector_in_the_same_file() {
    comparison tinge=2 tinge-fixed=1 glibc=1 go=50 g1=100 >a.json
    expect 0 publish a.json
    has out "| 2.00 ms | 50.0 ms (Go) | 1/25 | yes |" "| Go | 50.0 (25.0–100) |" \
        "\`tinge bench cache-hot --compare\`" "| frag | PSS over the data kept at most 1.2× |  |  |  | not measured |"
    comparison tinge=4 zgc-25=20 >b.json
    comparison boehm=1 >c.json
    expect 0 publish b.json a.json c.json
    has out "| 4.00 ms | 20.0 ms (ZGC 25) | 0.200× | **no** |"
}

a_failure_in_a_tight_heap_shows() {
    jq '.results[0] |= (del(.median, .min, .max) | .failure = "no memory" | .plan.heap_factor = 1.25
        | .sweep = "heap-factor=1.25")' "$bench" >a.json
    expect 0 publish a.json
    has out "0 of 1 finished; failed: cache-hot" "| Tinge | failed |"
}

a_heap_with_no_limit_has_goals_of_its_own() {
    comparison tinge=2 go=50 >limited.json
    expect 0 publish limited.json
    lacks out "over its goal"

    jq '.results |= map(.plan |= (del(.heap_factor) | .no_limit = true)
        | (.median, .min, .max) += {peak_rss_bytes: 314572800, peak_over_goal: 0.75}
        | .median.window.wall_ns *= 1.25)' limited.json >free.json
    expect 0 publish free.json
    has out "| peak heap over its goal at most 1× | 0.750× |  |  | yes |" "Peak RSS, MiB" "| 300 |" \
        "1/100 of the best other collector's | 2.00 ms | 50.0 ms (Go) | 1/25 | **no** |" \
        "1/10 of the best other collector's |  |  |  | not measured |"

    jq -s '.[0].results = (.[0].results | map(.sweep = "no-limit=off"))
        + (.[1].results | map(.sweep = "no-limit=on")) | .[0]' limited.json free.json >both.json
    expect 0 publish both.json
    has out "(Tinge) | 1.25× | **no** |" "| --no-limit=off | --no-limit=on |"
}

few_cores_have_goals_and_tables_of_their_own() {
    comparison tinge=1 tinge-unthreaded=4 go=100 >free.json
    jq '.noise_floor = {p99_ns: 1, max_ns: 1} | .results |= map(.plan.cpus = 1)
        | .results |= map(.sweep = "sleep=off") + map(.sweep = "sleep=on" | .plan.sleep = true
            | select(.peer != "go").median.latency.p99_ns /= 2)' free.json >one.json
    jq '.results |= map(.plan += {cpus: 2, threads: 2, rate: 50000})' free.json >two.json
    jq '.results |= map(.plan += {cpus: 2, threads: 2} | .median.latency.p99_ns = 1)' free.json >copies.json
    jq '.results |= map(.workload = "splay" | .family = "splay" | .plan.cpus = 1)' free.json >splay.json
    mkdir docs
    for name in goals cache-hot splay "one core goals" "two core goals" "cache-hot on 1 core" \
        "cache-hot on 1 core, sleeping" "cache-hot with 2 threads on 2 cores" "splay on 1 core"; do
        printf '<!-- figures: %s -->\n<!-- end of figures -->\n' "$name"
    done >README.md

    expect 0 publish --write one.json two.json copies.json splay.json
    has err "no figures for 'cache-hot'," "no figures for 'splay',"
    [ "$(grep -c "no figures" err)" -eq 2 ] || fail "a marker was not filled"
    goal="p99 at most 1/50 of the best other collector's"
    has README.md "| cache-hot | p99 at most 1/10 of the best other collector's |  |  |  | not measured |" \
        "| cache-hot on 1 core | $goal | 1.00 ms | 100 ms (Go) | 1/100 | yes |" \
        "| cache-hot on 1 core (Tinge, no thread) | $goal | 4.00 ms | 100 ms (Go) | 1/25 | **no** |" \
        "| cache-hot on 1 core, sleeping (Tinge, no thread) | $goal | 2.00 ms | 100 ms (Go) | 1/50 | yes |" \
        "on 2 cores | p99 at most 1/20 of the best other collector's | 1.00 ms | 100 ms (Go) | 1/100 | yes |" \
        "| splay on 1 core | p99.9 step, ms |" "| splay on 1 core | p99.9 step, beside"
    expect 0 publish one.json
    lacks out "With no allocation"
}

only_what_is_between_markers_is_rewritten() {
    mkdir docs
    for name in chart headline cache-hot trees "other workloads"; do
        printf 'Before.\n<!-- figures: %s -->\nold %s\n<!-- end of figures -->\nAfter.\n' "$name" "$name"
    done >README.md
    comparison tinge=2 go=50 >a.json
    expect 0 publish --write a.json "$bench"
    has err "no figures for 'trees'" "marker for 'goals'"
    has README.md "(docs/latency.svg)" "| **2.00 ms** | 50.0 ms |" "old trees" "| 2× live | 4× live |"
    [ "$(grep -c '^old' README.md) $(grep -c '^Before\|^After' README.md)" = "1 10" ] || fail "$(cat README.md)"
    has docs/latency.svg ">Tinge</text>" ">Go</text>"
    "$python" -c 'import xml.dom.minidom as x; x.parse("docs/latency.svg")'

    cp README.md first
    expect 0 publish --write a.json "$bench"
    cmp first README.md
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

run_cases a_goal_is_against_the_best_collector_in_the_same_file a_failure_in_a_tight_heap_shows \
    a_heap_with_no_limit_has_goals_of_its_own few_cores_have_goals_and_tables_of_their_own \
    only_what_is_between_markers_is_rewritten a_mistake_changes_nothing
