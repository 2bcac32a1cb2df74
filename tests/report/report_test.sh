#!/bin/sh
# report_test.sh TINGE: `tinge report`, on stored files and on spoiled copies of them.
# shellcheck source=../tools/tap.sh
. "$(dirname "$0")/../tools/tap.sh"
tinge=$1
fixtures=$(cd "$(dirname "$0")/fixtures" && pwd)
bench=$fixtures/bench-1.json trace=$fixtures/trace-1.json stats=$fixtures/stats-1.json

# Makes the page `out`, and `words`: its text, with a bar for each run of tags.
report() {
    expect 0 "$tinge" report "$@"
    sed 's/\(<[^>]*>\)\{1,\}/|/g' out >words
}

# refused FILE TEXT...
refused() {
    expect 1 "$tinge" report "$trace" "$1" --output page.html
    has err "$@"
    [ ! -e page.html ] || fail "a page was written"
}

a_trace_of_version_1_opens() {
    report "$trace"
    has words "|time shown|100 ms|" "|cycles|2|" "|longest pause|250 µs|" \
        "|longest memory wait|4.00 ms|" "|most heap used|48.0 MiB|" \
        "|pauses|2|350 µs|175 µs|250 µs|" "|mark|7.00 ms|" "|café|71|3|2.31 ms|" \
        "3 events were dropped"
    lacks words "not complete"
}

# A pause within a stall counts once, and two threads' waits do not add up.
utilisation_is_the_worst_threads() {
    report "$trace"
    has words "|1.00 ms|75.0%|0.0%|" "|10.0 ms|97.5%|60.0%|" "|whole run|99.6%|95.7%|"
}

a_part_of_a_trace_can_be_shown() {
    report "$trace" --from 40ms --to 53ms
    has words "|time shown|13.0 ms|" "|longest pause|100 µs|" "|longest memory wait|3.00 ms|"
    expect 1 "$tinge" report "$trace" --from 1s
    has err "ends before"
    expect 2 "$tinge" report "$trace" --from 2 --to 1
}

a_benchmark_of_version_1_opens() {
    report "$bench"
    has words "Latency by percentile" "|63.4 ms|48.8&ndash;78.1 ms|" "Time against heap size" \
        "|peer|2×|4×|" "|tinge|1.77 s|" "|boehm|1.90 s|"
}

a_chart_can_stand_alone() {
    jq '.results[1].peer = "<b>&"' "$bench" >b.json
    report --svg "$trace" b.json
    has words "|Latency of cache-hot, at 100 k requests a second|" "|tinge|" "|&#60;b&#62;&#38;|" "|99.9|"
    [ "$(grep -o 'class="line"' out | wc -l)" -eq 2 ] || fail "it does not have the first two trials alone"
    python3 -c 'import xml.dom.minidom as x; x.parse("out")'
    expect 1 "$tinge" report --svg --output chart.svg "$trace"
    has err "measured latency"
    [ ! -e chart.svg ] || fail "a chart was written"
}

statistics_of_version_1_open() {
    report - <"$stats"
    has words "|cycles|22|" "|pauses|65|12.3 ms|12.0 ms|" "|allocated|77.5 MiB|"
}

# The help is longer than any wait, on a thread that has no other delay.
a_help_is_a_delay_of_its_own() {
    report "$trace" "$bench"
    lacks words "all but helps"
    lacks words "|Helps|"
    jq '.traceEvents += [{ph: "X", name: "help", cat: "delay", tid: 70, ts: 1080000, dur: 8000}]' \
        "$trace" >t.json
    report t.json
    has words "|helps|1|8.00 ms|" "|longest memory wait|4.00 ms|" "|all delays|all but helps|" \
        "|10.0 ms|97.5%|20.0%|60.0%|" "|70|1|8.00 ms|8.00 ms|"

    jq '. + {helps: 7, help_total_us: 280, help_max_us: 55}' "$stats" >s.json
    report s.json
    has words "|helps|7|280 µs|55.0 µs|"

    jq '.results[0] |= ((.median, .min, .max).run.helps = {count: 7, total_ns: 280000, max_ns: 55000}
        | .plan += {cpus: 1, sleep: true})' "$bench" >b.json
    report b.json
    has words "|Helps|" "|7|280 µs|55.0 µs|" "1 thread on 1 processor," "sleeping between them"
}

separate_runs_make_a_curve_and_a_failure_shows() {
    jq '.results |= map(select(.plan.heap_factor == 2) | .sweep = null)' "$bench" >a.json
    jq '.results |= map(select(.plan.heap_factor == 4) | .sweep = null)
        | .results[1] |= (del(.median, .min, .max) | .failure = "it was killed")' "$bench" >b.json
    report a.json
    lacks words "Time against"
    report a.json b.json
    has words "Time against heap size" "|failed|" "boehm failed with" "it was killed"
}

later_releases_may_add_to_a_format() {
    jq -S '.more = [1] | .traceEvents += [{ph: "B"}, {ph: "X", name: "nap", ts: 1, dur: 1, tid: 1}]' \
        "$trace" >t.json
    report t.json
    has words "|cycles|2|"
}

the_page_needs_nothing_else() {
    report "$bench" "$trace" "$stats"
    has out "default-src 'none'" "prefers-color-scheme:dark"
    ! grep -Eo '<script|<link|<img|src=|url\(|@import|href="[^#]|://' out || fail "it refers outward"
}

names_stay_text() {
    name="</title><zap a='\"&lt;%s%n"
    spoil="walk(if type == \"object\" then with_entries(
        if (.key | IN(\"format\", \"ph\", \"cat\", \"name\")) or (.value | type != \"string\") then .
        else .value = \$name end) else . end)"
    jq --arg name "$name" ".missing_peers = [{peer: \"\", advice: \"\"}] | .results[0].failure = \"\"
        | $spoil" "$bench" >'<zap>.json'
    jq --arg name "$name" "$spoil" "$stats" >s.json
    jq --arg name "$name" "$spoil | (.traceEvents[] | select(.ph == \"M\").args.name,
        select(.cat == \"phase\").name) = \$name" "$trace" >t.json
    for input in '<zap>.json' s.json t.json; do
        report "$input"
        lacks out "<zap"
        has out "&#60;/title&#62;&#60;zap a=&#39;&#34;&#38;lt;%s%n"
    done
}

odd_figures_draw_nothing_odd() {
    for value in 0 -1 1e18 1e300 '"text"' null; do
        for input in "$bench" "$stats"; do
            jq "(.. | numbers) = $value | .version = 1 | .cycles = 1" "$input" >odd.json
            report odd.json
            ! grep -Eo '[^a-z](nan|inf)[^a-z]' out || fail "with $value in $input"
        done
    done
    for value in 0 1e18; do
        jq "(.traceEvents | .. | numbers) = $value" "$trace" >odd.json
        report odd.json
        ! grep -Eo '[^a-z](nan|inf)[^a-z]' out || fail "with $value in the trace"
    done
}

a_truncated_file_is_refused_wherever_it_ends() {
    for input in "$bench" "$stats" "$trace"; do
        size=$(wc -c <"$input")
        for bytes in 1 5 $((size / 3)) $((size / 2)) $((size - 5)) $((size - 2)); do
            head -c "$bytes" "$input" >cut.json
            refused cut.json truncated
        done
    done
    # Inside a character.
    head -c $(($(grep -bo café "$trace" | cut -d: -f1) + 4)) "$trace" >cut.json
    refused cut.json truncated --partial
}

a_truncated_trace_can_be_shown_on_request() {
    head -n 11 "$trace" >cut.json
    report --partial cut.json
    has words "The file is truncated" "|pauses|1|250 µs|"
}

a_foreign_or_damaged_file_is_refused() {
    refused missing.json "No such file"
    refused . "Is a directory"
    : >empty.json
    refused empty.json "it is empty"
    refused "$tinge" "not a JSON object"
    refused /dev/zero "not a JSON object"
    echo '{"name": "a package", "version": 3}' >x.json
    refused x.json "not one of Tinge's files"
    echo '{"traceEvents": []}' >x.json
    refused x.json "not one that TINGE_TRACE wrote"
    for format in tinge-stress tinge-preload-bench tinge-libgc-bench; do
        echo "{\"format\": \"$format\", \"version\": 1}" >x.json
        refused x.json "'$format'"
    done
    cat "$stats" "$stats" >x.json
    refused x.json "more follows"
    sed '8s/,"dur"/ "dur"/' "$trace" >x.json
    refused x.json "not valid JSON: line 8"
    sed '8s/"dur":300.000/"dur":-1/' "$trace" >x.json
    refused x.json "damaged: line 8"
    jq 'del(.results[1].peer)' "$bench" >x.json
    refused x.json "result 2"
}

a_newer_version_is_refused() {
    for input in "$bench" "$stats" "$trace"; do
        jq '.version = 2' "$input" >new.json
        refused new.json "version 2" "newer"
    done
}

a_huge_file_is_refused() {
    truncate -s 1025M huge.json
    refused huge.json "too large" "1.00 GiB"
    jq '.results = [range(2001) | {}]' "$bench" >many.json
    refused many.json "too large" "2000 results"
}

the_output_is_checked() {
    cp "$trace" t.json
    expect 2 "$tinge" report t.json --output ./t.json
    cmp "$trace" t.json
    expect 1 "$tinge" report t.json --output /dev/full
    has err "cannot write /dev/full"
    expect 0 "$tinge" report t.json --output page.html
    has page.html "</html>"
}

run_cases a_trace_of_version_1_opens utilisation_is_the_worst_threads a_part_of_a_trace_can_be_shown \
    a_benchmark_of_version_1_opens statistics_of_version_1_open a_help_is_a_delay_of_its_own \
    separate_runs_make_a_curve_and_a_failure_shows later_releases_may_add_to_a_format \
    the_page_needs_nothing_else names_stay_text odd_figures_draw_nothing_odd \
    a_truncated_file_is_refused_wherever_it_ends a_truncated_trace_can_be_shown_on_request \
    a_foreign_or_damaged_file_is_refused a_newer_version_is_refused a_huge_file_is_refused \
    the_output_is_checked a_chart_can_stand_alone
