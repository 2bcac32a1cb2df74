"""The Markdown tables."""
import re
import statistics

import comparisons as c
import goals

NOTHING = "–"

# A family whose workloads are compared with each other has one table. Any other has one for each.
SHARED_TABLES = {"pauses": "pauses", "weak": "pauses", "ephemerons": "pauses", "fibers": "pauses",
                 **{name: name for name in ("churn", "queue", "malloc", "programs", "clients")}}

BATCH = [c.WALL, c.CPU, c.LONGEST_PAUSE, c.WAIT, c.HOLD_UP, c.PEAK_RSS, c.PEAK_HEAP]
STEPS = [c.WALL, c.CPU, c.P999, c.WORST, c.PEAK_RSS, c.PEAK_HEAP]
JOB = [c.JOB_WALL, c.JOB_CPU, c.GAP, c.PEAK_RSS]
OTHER_COLUMNS = [c.WINDOW_PAUSE, c.P99, c.MARK]
COLUMNS = {
    "cache": [c.P99, c.P999, c.THROUGHPUT, c.REQUEST_CPU, c.PEAK_RSS, c.PEAK_HEAP],
    "trees": BATCH, "gcbench": BATCH, "ring": STEPS, "splay": STEPS,
    "old-tree": [c.FLAT_OUT_CPU, c.P99, c.P999, c.PEAK_RSS],
    "frag": [c.FOOTPRINT], "churn": [c.FLAT_OUT_CPU], "mark": [c.MARK],
    "queue": [c.RATE, c.CPU, c.PEAK_HEAP], "malloc": [c.RATE, c.CPU, c.PEAK_RSS],
    "large-blocks": [c.PEAK_RSS, c.CPU], "leaking": [c.WORST, c.P99, c.PEAK_RSS],
    "programs": JOB, "clients": JOB, "guile-live": JOB, "scheme": JOB,
}

HEADLINE_PEERS = [c.TINGE, "zgc-25", "g1", "go", "boehm-tuned"]
HEADLINE_SETTINGS = {c.NO_LIMIT: "default heap", c.Setting(heap_factor=None, cpus=1): "default heap, one core",
                     c.USUAL: "2× live data", c.ONE_CORE: "2× live, one core"}
HEADLINES = [
    ("**A busy cache:** p99 ms, CPU µs a request, MiB", "cache-hot", [c.P99, c.REQUEST_CPU, c.PEAK_RSS]),
    ("**Binary trees:** longest delay ms, CPU s, MiB", "trees", [c.HOLD_UP, c.CPU, c.PEAK_RSS]),
    ("**A splay tree:** slowest update ms, CPU s, MiB", "splay", [c.WORST, c.CPU, c.PEAK_RSS]),
]


def escaped(text: object) -> str:
    return re.sub(r"([\\|<>*_`\[\]])", r"\\\1", " ".join(str(text).split()))


def peer_name(peer: str) -> str:
    return c.PEER_NAMES.get(peer) or escaped(peer)


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def cell(result: dict, figure: c.Figure, with_range: bool) -> str:
    """The median, and perhaps the range of the runs in brackets."""
    if result.get("failure"):
        return "failed"
    if figure.of(result) is None:
        return NOTHING
    median, least, most = (figure.number(figure.of(result, statistic)) for statistic in ("median", "min", "max"))
    return f"{median} ({least}–{most})" if with_range and least != most else median


def table_name(comparison: c.Comparison) -> str:
    if comparison.family == "programs" and "lsan" in comparison.peers:
        return "leaks"
    return SHARED_TABLES.get(comparison.family, comparison.workload)


def rows_table(comparisons: list[c.Comparison]) -> str:
    """A row for each result. What all rows have in common gets no column."""
    results = [(each, result) for each in comparisons for result in each.results]
    figures = COLUMNS.get(comparisons[0].family, OTHER_COLUMNS)
    figures = [figure for figure in figures
               if any(figure.of(result) is not None for _, result in results)] or figures[:1]
    labels = {"Workload": [escaped(each.workload) for each, _ in results],
              "Setting": [escaped(each.setting.name) for each, _ in results]}
    labels = {heading: column for heading, column in labels.items() if len(set(column)) > 1}
    labels["Peer"] = [peer_name(result["peer"]) for _, result in results]
    rows = []
    for index, (each, result) in enumerate(results):
        is_first = index == 0 or results[index - 1][0] is not each
        rows.append([column[index] if is_first or heading == "Peer" else "" for heading, column in labels.items()]
                    + [cell(result, figure, figure in figures[:2]) for figure in figures])
    return table([*labels, *(figure.heading for figure in figures)], rows)


def programs_table(comparisons: list[c.Comparison]) -> str:
    """A column for each program, so that many peers fit. Ratios are to the first peer."""
    figures = [c.JOB_WALL, c.PEAK_RSS]
    peers = list(dict.fromkeys(peer for each in comparisons for peer in each.peers))

    def pair(result: dict | None) -> str:
        if not result or result.get("failure"):
            return "failed" if result else NOTHING
        return ", ".join(cell(result, figure, False) for figure in figures)

    def mean_ratio(peer: str, figure: c.Figure) -> str:
        ratios = [own / other for each in comparisons
                  if (own := each.median(peer, figure)) and (other := each.median(peers[0], figure))]
        return c.ratio_text(statistics.geometric_mean(ratios)) if ratios else NOTHING

    return table(["Seconds, MiB", *(escaped(each.workload) for each in comparisons), "Mean ratio"],
                 [[peer_name(peer), *(pair(each.result(peer)) for each in comparisons),
                   ", ".join(mean_ratio(peer, figure) for figure in figures)] for peer in peers])


def workload_table(comparisons: list[c.Comparison]) -> str:
    commands = "\n".join(dict.fromkeys(" ".join(each.command.split()) for each in comparisons))
    body = programs_table if comparisons[0].family == "programs" else rows_table
    return f"```sh\n{commands}\n```\n\n{body(comparisons)}"


def goals_tables(comparisons: list[c.Comparison]) -> str:
    """A table for each group of goals that were measured, and then the names of the rest."""
    parts, unmeasured = [], []
    for group, wanted in goals.GOALS.items():
        verdicts = [(goal, goals.judge(goal, comparisons)) for goal in wanted]
        unmeasured += [goal for goal, verdict in verdicts if not verdict]
        rows = [[goals.subject(goal), goals.wording(goal), verdict[0], "yes" if verdict[1] else "**no**"]
                for goal, verdict in verdicts if verdict]
        if rows:
            parts.append(table([group, "Goal", "Measured", "Met"], rows))
    if unmeasured:
        parts.append("Some goals were not measured, on: "
                     + "; ".join(dict.fromkeys(map(goals.subject, unmeasured))) + ".")
    return "\n\n".join(parts)


def headline_cell(comparison: c.Comparison, peer: str, figures: list[c.Figure]) -> str:
    if comparison.has_failed(peer):
        return "failed"
    parts = []
    for figure in figures:
        values = {each: value for each in HEADLINE_PEERS if (value := comparison.median(each, figure)) is not None}
        text = c.rounded(values[peer] / figure.divisor, 2) if peer in values else NOTHING
        parts.append(f"**{text}**" if peer in values and values[peer] == figure.best(values.values()) else text)
    return " / ".join(parts) if peer in comparison.peers else NOTHING


def headline_table(comparisons: list[c.Comparison]) -> str | None:
    rows = []
    for title, workload, figures in HEADLINES:
        found = [(words, each) for setting, words in HEADLINE_SETTINGS.items()
                 if (each := c.fullest(comparisons, workload, setting))]
        if found:
            rows.append([title.replace(", ", " / "), *[""] * len(HEADLINE_PEERS)])
        rows += [[words, *(headline_cell(each, peer, figures) for peer in HEADLINE_PEERS)] for words, each in found]
    return table(["", *map(peer_name, HEADLINE_PEERS)], rows) if rows else None


def conditions(reports: list[dict]) -> str:
    """The commit, the machines, the runtimes and the noise floor."""
    machines = {"{cpus} cores of {cpu}, with Linux {kernel}".format(**report["machine"]) for report in reports}
    commits = {report["commit"] for report in reports if report.get("commit")}
    runtimes = {run["runtime"] for report in reports for result in report["results"]
                for run in result.get("runs", []) if "runtime" in run}
    text = "Measured" + (" at commit " + escaped(" and ".join(sorted(commits))) if commits else "")
    text += " on " + escaped("; and on ".join(sorted(machines))) + "."
    if runtimes:
        text += "\nThe peers' runtimes were " + escaped(", ".join(sorted(runtimes))) + "."
    floors = [report["noise_floor"] for report in reports if report.get("noise_floor")
              and not any(setting.cpus or setting.sleep for setting in map(c.Setting.of, report["results"]))]
    if floors:
        p99, longest = (c.P99.with_unit(max(floor[key] for floor in floors)) for key in ("p99_ns", "max_ns"))
        text += f"\nWith no allocation at all, latency had a p99 of up to {p99}, and reached {longest}."
    return text
