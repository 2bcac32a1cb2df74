"""What Tinge sets out to show, and how a set of comparisons bears on it."""
import math
import re
import statistics
from dataclasses import dataclass

import comparisons as c

BEST = "the best other collector"
ALL = "all"
FIXED, PLAIN, UNTHREADED = "tinge-fixed", "tinge-plain", "tinge-unthreaded"
MALLOC, LIBGC, TUNED = "tinge-malloc", "tinge-libgc", "boehm-tuned"
RIVAL_NAMES = {TUNED: "tuned Boehm", FIXED: "the fixed mode", "tinge-untracked": "an untracked run"}
STALL_NS = 1e6
TIGHT = c.Setting(heap_factor=1.25)
IN_256_MIB = c.Setting(heap_factor=0, other="256 MiB")


@dataclass(frozen=True)
class Elsewhere:
    """A rival that is the same peer in the same file, on another workload or setting."""
    words: str
    workload: str
    setting: c.Setting = c.USUAL


@dataclass(frozen=True)
class Goal:
    """`bound` is a ratio to `rival`, or with no rival is in the figure's own unit. With no bound,
    the run must only finish. If `workload` is a family, the geometric mean of its ratios counts,
    and if it is ALL, the worst workload."""
    workload: str
    figure: c.Figure
    bound: float | None
    rival: str | Elsewhere | None = None
    peer: str = c.TINGE
    setting: c.Setting = c.USUAL


@dataclass
class Outcome:
    measure: float  # what is held against the bound; NaN if Tinge's run failed
    note: str = ""


def quick_server(workload: str, bound: float, peer: str = c.TINGE, setting: c.Setting = c.USUAL) -> list[Goal]:
    return [Goal(workload, c.P99, bound, BEST, peer, setting),
            Goal(workload, c.WINDOW_WAIT, STALL_NS, None, peer, setting)]


GOALS = {
    "Time": [
        Goal("splay", c.CPU, 1.4, TUNED),
        Goal("trees", c.CPU, 1.1, "g1"),
        Goal("trees", c.CPU, 1, "zgc-25"),
        Goal("trees", c.WALL, 0.8, TUNED),
        Goal("trees", c.CPU, 0.8, TUNED, FIXED),
        Goal("gcbench", c.CPU, 0.6, TUNED, FIXED),
        Goal("old-tree", c.FLAT_OUT_CPU, 0.5, TUNED),
        Goal("old-tree", c.FLAT_OUT_CPU, 0.3, TUNED, FIXED),
        Goal("cache-hot", c.THROUGHPUT, 1, "g1"),
        Goal("cache-light", c.THROUGHPUT, 1, BEST),
        Goal("ring", c.WALL, 1, BEST),
        Goal("mark", c.MARK, 1 / 3, "boehm"),
        Goal("scheme", c.JOB_CPU, 1.1, FIXED),
        Goal("scheme", c.JOB_CPU, 1.1, FIXED, PLAIN),
        *(Goal(name, c.WALL, 1.1, Elsewhere("that in 2× live", name), setting=c.NO_LIMIT)
          for name in ("trees", "splay", "ring")),
        Goal("queue-linked", c.RATE, 0.5, Elsewhere("queue-cleared's", "queue-cleared", c.NO_LIMIT),
             setting=c.NO_LIMIT),
        Goal("churn-many", c.FLAT_OUT_CPU, 1.3, Elsewhere("churn-few's", "churn-few", IN_256_MIB),
             setting=IN_256_MIB),
    ],
    "Latency": [
        *quick_server("cache-hot", 1 / 10),
        Goal("cache-hot", c.P99, 1 / 100, BEST, setting=c.NO_LIMIT),
        *(goal for name in ("cache-hot", "cache-light") for sleep in (False, True) for peer in (c.TINGE, UNTHREADED)
          for goal in quick_server(name, 1 / 50, peer, c.Setting(cpus=1, sleep=sleep))),
        Goal("cache-hot", c.P99, 1 / 20, BEST, setting=c.Setting(threads=2, cpus=2)),
        *quick_server("cache-big", 1 / 10),
        *(Goal(name, figure, 1, "zgc-25") for name in ("cache-light", "cache-mid") for figure in (c.P99, c.P999)),
        Goal("old-tree", c.P999, 1 / 50, TUNED),
        Goal("trees", c.WAIT, 1 / 20, "zgc-25"),
        Goal("ring", c.WORST, 1, BEST),
        *(Goal(name, c.WINDOW_PAUSE, 1e6) for name in ("pauses-big", "weak", "ephemerons", "fibers")),
        Goal(ALL, c.P99_PAUSE, 0.2e6),
    ],
    "Memory": [
        Goal(ALL, c.OVER_GOAL, 1, setting=c.NO_LIMIT),
        Goal("frag", c.FOOTPRINT, 1.2),
        Goal(ALL, c.WALL, None, setting=TIGHT),
    ],
    "The preloaded allocator": [
        Goal("malloc-relay", c.RATE, 1, "mimalloc", MALLOC),
        Goal("malloc-own", c.WALL, 1.2, "mimalloc", MALLOC),
        Goal("malloc-across", c.WALL, 1.2, "mimalloc", MALLOC),
        Goal("large-blocks", c.PEAK_RSS, 1.15, "glibc", MALLOC),
        Goal("programs", c.JOB_WALL, 1, "glibc", MALLOC),
        Goal("programs", c.PEAK_RSS, 1.15, "glibc", MALLOC),
        Goal("programs", c.JOB_WALL, 1, "glibc", "tinge-collect"),
        Goal("programs", c.PEAK_RSS, 1.2, "glibc", "tinge-collect"),
        Goal("programs", c.JOB_WALL, 1.15, "glibc", "tinge-both"),
        Goal("programs", c.JOB_WALL, 1.3, "glibc", "tinge-unreachable"),
        Goal("programs", c.PEAK_RSS, 2, "glibc", "tinge-unreachable"),
        Goal("programs", c.JOB_WALL, 1, "lsan", "tinge-leaks"),
        Goal("leaking", c.WORST, 1 / 10, "tinge-untracked", "tinge-collect"),
    ],
    "The stand-in for libgc": [
        Goal("clients", c.JOB_CPU, 1, "boehm", LIBGC),
        Goal("clients", c.PEAK_RSS, 1, "boehm", LIBGC),
        Goal("clients", c.JOB_WALL, 1, "boehm", LIBGC),
        Goal("guile-live", c.JOB_CPU, 1.1, "boehm", LIBGC),
        Goal("guile-live", c.GAP, 1 / 10, "boehm", LIBGC),
    ],
}


def trimmed(text: str) -> str:
    """Without the zeros that end a fraction."""
    return re.sub(r"(\.\d*[1-9])0+\b|\.0+\b", r"\1", text)


def subject(goal: Goal) -> str:
    peer = goal.peer not in (c.TINGE, MALLOC, LIBGC) and c.PEER_NAMES[goal.peer].removeprefix("Tinge, ")
    setting = goal.setting != c.USUAL and goal.setting.name.removeprefix("2× live, ")
    return ", ".join(filter(None, [goal.workload, setting, peer]))


def wording(goal: Goal) -> str:
    if goal.bound is None:
        return "finishes"
    start = f"{goal.figure.title} {'at least' if goal.figure.best is max else 'at most'} "
    if not goal.rival:
        return start + trimmed(goal.figure.with_unit(goal.bound))
    share = "" if goal.bound == 1 else f"1/{1 / goal.bound:.0f} of " if goal.bound <= 0.1 else f"{goal.bound:.3g}× "
    if isinstance(goal.rival, Elsewhere):
        return start + share + goal.rival.words
    return f"{start}{share}{RIVAL_NAMES.get(goal.rival) or c.PEER_NAMES.get(goal.rival, goal.rival)}'s"


def rivals_of(goal: Goal, comparison: c.Comparison, everything: list[c.Comparison]) -> list[tuple[float, str]]:
    """Each one's figure, and its name if the goal does not give that."""
    if isinstance(goal.rival, Elsewhere):
        found = [(each.median(goal.peer, goal.figure), "") for each in everything if each.report is comparison.report
                 and (each.workload, each.setting) == (goal.rival.workload, goal.rival.setting)]
    elif goal.rival == BEST:
        found = [(comparison.median(peer, goal.figure), c.PEER_NAMES[peer]) for peer in c.COLLECTORS]
    else:
        found = [(comparison.median(goal.rival, goal.figure), "")]
    return [(value, name) for value, name in found if value is not None]


def outcome_in(goal: Goal, comparison: c.Comparison, everything: list[c.Comparison]) -> Outcome | None:
    """None if the comparison cannot tell."""
    own = comparison.median(goal.peer, goal.figure)
    if comparison.has_failed(goal.peer):
        return Outcome(math.nan, comparison.workload)
    if own is None:
        return None
    if not goal.rival:
        return Outcome(own, comparison.workload if goal.workload == ALL else "")
    other, name = goal.figure.best(rivals_of(goal, comparison, everything), default=(None, ""))
    return None if other is None else Outcome(own / other if other else math.inf if own else 0, name)


def judge(goal: Goal, everything: list[c.Comparison]) -> tuple[str, bool] | None:
    """What was measured and whether that meets the goal, or None if nothing was. Where several
    comparisons of a workload can tell, the one that is worst for Tinge counts."""
    told = [(each, outcome) for each in everything
            if goal.workload in (each.workload, each.family, ALL) and each.setting == goal.setting
            and (outcome := outcome_in(goal, each, everything))]
    outcomes = [outcome for _, outcome in told]
    workloads = list(dict.fromkeys(each.workload for each, _ in told))
    if not outcomes:
        return None
    if failed := [outcome.note for outcome in outcomes if math.isnan(outcome.measure)]:
        return "failed: " + ", ".join(dict.fromkeys(failed)), False
    if goal.bound is None:
        return ", ".join(workloads), True

    result = (min if goal.figure.best is max else max)(outcomes, key=lambda outcome: outcome.measure)
    if goal.workload == ALL:
        result.note += f", the worst of {len(workloads)}"
    elif workloads != [goal.workload]:
        result = Outcome(statistics.geometric_mean(outcome.measure for outcome in outcomes),
                         f"mean of {len(workloads)}")
    text = c.ratio_text(result.measure) if goal.rival else goal.figure.with_unit(result.measure)
    return text + (result.note and f" ({result.note})"), goal.figure.best(result.measure, goal.bound) == result.measure
