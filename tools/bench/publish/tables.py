"""The Markdown tables."""
import re

import comparisons as c

NOTHING = "–"

# By workload, or else by family.
COLUMNS = {
    "cache": [c.P99, c.P999, c.THROUGHPUT, c.WINDOW_WAIT, c.P99_PAUSE, c.CYCLES],
    "trees": [c.WALL, c.CPU, c.WAIT, c.P99_PAUSE, c.LONGEST_PAUSE, c.CYCLES],
    "ring": [c.WALL, c.CPU, c.WORST_PUSH, c.WAIT, c.P99_PAUSE, c.CYCLES],
    "old-tree": [c.FLAT_OUT_CPU, c.P99, c.P999, c.P99_PAUSE, c.CYCLES],
    "frag": [c.FOOTPRINT, c.P99_PAUSE],
    "churn": [c.FLAT_OUT_CPU, c.P99_PAUSE, c.CYCLES],
    "mark": [c.MARK],
    "gcbench": [c.WALL, c.CPU, c.P99_PAUSE, c.LONGEST_PAUSE, c.CYCLES],
    "splay": [c.WALL, c.CPU, c.WORST_STEP, c.P99_PAUSE, c.CYCLES],
}
CONFINED_COLUMNS = {
    "cache": [c.P99, c.P999, c.THROUGHPUT, c.WINDOW_WAIT, c.WINDOW_HELP, c.CPU],
    "splay": [c.P999_STEP, c.WORST_STEP, c.WALL, c.WINDOW_WAIT, c.WINDOW_HELP, c.CYCLES],
}
OTHER_COLUMNS = [c.WINDOW_PAUSE, c.P99_PAUSE, c.P99, c.CYCLES]
MEMORY_COLUMNS = [c.PEAK_RSS, c.PEAK_HEAP, c.HEAP_GOAL]
SWEEP_HEADINGS = {"heap-factor": "{}× live", "threads": "{} threads", "live": "{} live",
                  "no-limit": "--no-limit={}"}

HEADLINE_PEERS = [c.TINGE, "zgc-25", "g1", "go", "boehm-tuned"]
HEADLINE_ROWS = [
    ("A busy cache's p99", "cache-hot", c.P99),
    ("A quiet cache's p99", "cache-light", c.P99),
    ("Its requests, flat out", "cache-light", c.THROUGHPUT),
    ("Binary trees, wall time", "trees", c.WALL),
    ("Memory over live data", "frag", c.FOOTPRINT),
]


def escaped(text):
    return re.sub(r"([\\|<>*_`\[\]])", r"\\\1", " ".join(str(text).split()))


def table(headings, rows):
    lines = ["| " + " | ".join(row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def cell(result, figure):
    """The median, and the range of the runs in brackets."""
    if result and result.get("failure"):
        return "failed"
    if figure.of(result) is None:
        return NOTHING
    median, least, most = (figure.number(figure.of(result, statistic))
                           for statistic in ("median", "min", "max"))
    return median if least == most else f"{median} ({least}–{most})"


def columns_for(comparison):
    by_family = COLUMNS | CONFINED_COLUMNS if comparison.seating.cpus else COLUMNS
    figures = by_family.get(comparison.results[0].get("family"), OTHER_COLUMNS)
    if comparison.has_no_limit:
        figures = figures[:3] + MEMORY_COLUMNS
    return [figure for figure in figures
            if any(figure.of(result) is not None for result in comparison.results)] or figures[:1]


def peers_table(comparison):
    figures = columns_for(comparison)
    return table([escaped(comparison.workload + comparison.seating.suffix),
                  *(figure.heading for figure in figures)],
                 [[escaped(c.peer_name(result["peer"])), *(cell(result, f) for f in figures)]
                  for result in comparison.results])


def sweep_table(comparison):
    figure = columns_for(comparison)[0]
    results = {(result["peer"], result["sweep"]): result for result in comparison.results}
    settings = list(dict.fromkeys(setting for _, setting in results))
    pattern = SWEEP_HEADINGS.get(comparison.sweep, "{}")
    headings = [pattern.format(escaped(setting.partition("=")[2])) for setting in settings]
    return table([f"{escaped(comparison.workload)}: {figure.heading}",
                  *("1 thread" if text == "1 threads" else text for text in headings)],
                 [[escaped(c.peer_name(peer)), *(cell(results.get((peer, s)), figure) for s in settings)]
                  for peer in comparison.peers])


def workload_table(comparison):
    body = sweep_table(comparison) if comparison.sweep else peers_table(comparison)
    return f"`{comparison.command}`\n\n{body}"


def goals_table(verdicts):
    words = {True: "yes", False: "**no**", None: "not measured"}
    return table(["Workload", "Goal", "Tinge", "Peer", "Ratio", "Met"],
                 [[v.workload, v.goal, v.tinge, v.rival, v.ratio, words[v.met] if v.has_bound else NOTHING]
                  for v in verdicts])


def fullest(comparisons, workload):
    """The standard comparison of that workload that has Tinge and the most peers, or None."""
    return max((each for each in reversed(comparisons)
                if each.workload == workload and each.is_standard and c.TINGE in each.peers),
               key=lambda each: len(each.peers), default=None)


def headline_row(title, comparison, figure, peers):
    values = [comparison.median(peer, figure) for peer in peers]
    best = figure.best((value for value in values if value is not None), default=None)
    cells = []
    for peer, value in zip(peers, values):
        text = cell(comparison.result(peer), figure) if value is None else figure.with_unit(value)
        cells.append(f"**{text}**" if value is not None and value == best else text)
    return [title, *cells]


def headline_table(comparisons):
    rows = [(title, fullest(comparisons, workload), figure) for title, workload, figure in HEADLINE_ROWS
            if fullest(comparisons, workload)]
    peers = [peer for peer in HEADLINE_PEERS if any(peer in each.peers for _, each, _ in rows)]
    return rows and table(["", *map(c.peer_name, peers)], [headline_row(*row, peers) for row in rows])


def conditions(reports):
    """The machines, the runtimes and the noise floor."""
    machines = {"{cpus} cores of {cpu}, with Linux {kernel}".format(**report["machine"])
                for report in reports}
    runtimes = {run["runtime"] for report in reports for result in report["results"]
                for run in result.get("runs", []) if "runtime" in run}
    text = "Measured on " + escaped("; and on ".join(sorted(machines))) + "."
    if runtimes:
        text += " The peers' runtimes were " + escaped(", ".join(sorted(runtimes))) + "."
    floors = [report["noise_floor"] for report in reports if report.get("noise_floor")
              and not any(seating.cpus or seating.sleep
                          for seating in map(c.Seating.of, report["results"]))]
    if floors:
        p99, longest = (c.P99.with_unit(max(floor[key] for floor in floors))
                        for key in ("p99_ns", "max_ns"))
        text += f"\nWith no allocation at all, latency had a p99 of up to {p99}, and reached {longest}."
    return text
