"""What Tinge sets out to show, and how a set of comparisons bears on it."""
import re
from dataclasses import dataclass, replace

import comparisons as c

BEST = "the best other collector"
TIGHT_HEAP_FACTOR = 1.25
PAUSE_LIMIT_NS = 0.2e6
STALL_NS = 1e6


@dataclass(frozen=True)
class Goal:
    """`bound` is a ratio to `rival`, or with no rival is in the figure's own unit. With no bound,
    the figure is only shown."""
    workload: str
    figure: c.Figure
    bound: float | None
    rival: str = None
    peer: str = c.TINGE
    seating: c.Seating = c.Seating()


@dataclass
class Verdict:
    workload: str
    goal: str
    tinge: str = ""
    rival: str = ""
    ratio: str = ""
    met: bool = None  # None if it was not measured
    has_bound: bool = True


GOALS = [
    Goal("cache-hot", c.P99, 1 / 10, BEST),
    Goal("cache-hot", c.WINDOW_WAIT, STALL_NS),
    Goal("cache-big", c.P99, 1 / 10, BEST),
    Goal("cache-big", c.WINDOW_WAIT, STALL_NS),
    Goal("cache-light", c.P99, 1, "zgc-25"),
    Goal("cache-light", c.P999, 1, "zgc-25"),
    Goal("cache-light", c.THROUGHPUT, 1, BEST),
    Goal("cache-mid", c.P99, 1, "zgc-25"),
    Goal("cache-mid", c.P999, 1, "zgc-25"),
    Goal("trees", c.WALL, 0.8, "boehm-tuned"),
    Goal("trees", c.CPU, 1, "zgc-25"),
    Goal("trees", c.WAIT, 1 / 20, "zgc-25"),
    Goal("ring", c.WALL, 1, BEST),
    Goal("ring", c.WORST_PUSH, 1, BEST),
    Goal("old-tree", c.FLAT_OUT_CPU, 0.5, "boehm-tuned"),
    Goal("old-tree", c.P999, 1 / 50, "boehm-tuned"),
    Goal("frag", c.FOOTPRINT, 1.2),
]
WORKLOADS = list(dict.fromkeys(goal.workload for goal in GOALS))

# With no limit.
DEFAULT_WORKLOADS = ["trees", "splay", "ring", "cache-hot"]
DEFAULT_GOALS = [*(Goal(workload, c.OVER_GOAL, 1) for workload in DEFAULT_WORKLOADS),
                 Goal("cache-hot", c.P99, 1 / 100, BEST)]
MOST_SLOWDOWN = 1.1

# With no processor to spare for the collector.
ONE_CORE_GOALS = [
    *(Goal(workload, figure, bound, rival, peer, c.Seating(cpus=1, sleep=sleep))
      for workload in ("cache-hot", "cache-light") for sleep in (False, True)
      for peer in (c.TINGE, c.UNTHREADED)
      for figure, bound, rival in [(c.P99, 1 / 50, BEST), (c.WINDOW_WAIT, STALL_NS, None)]),
    *(Goal("splay", c.P999_STEP, None, BEST, peer, c.Seating(cpus=1))
      for peer in (c.TINGE, c.UNTHREADED)),
]
TWO_CORE_GOALS = [Goal("cache-hot", c.P99, 1 / 20, BEST, seating=c.Seating(threads=2, cpus=2))]
HOT_RATE = 100_000


def ratio_text(ratio):
    if ratio == float("inf"):
        return "∞"
    return f"1/{1 / ratio:,.0f}" if 0 < ratio <= 0.1 else c.rounded(ratio) + "×"


def trimmed(text):
    """Without the zeros that end a fraction."""
    return re.sub(r"(\.\d*[1-9])0+\b|\.0+\b", r"\1", text)


def wording(goal):
    if goal.bound is None:
        return f"{goal.figure.title}, beside {goal.rival}'s"
    limit = "at least" if goal.figure.best is max else "at most"
    if not goal.rival:
        return f"{goal.figure.title} {limit} {trimmed(goal.figure.with_unit(goal.bound))}"
    share = "" if goal.bound == 1 else (
        f"{ratio_text(goal.bound)} of " if goal.bound <= 0.1 else f"{goal.bound}× ")
    rival = "tuned Boehm" if goal.rival == "boehm-tuned" else c.peer_name(goal.rival)
    return f"{goal.figure.title} {limit} {share}{rival}'s"


def blank_verdict(goal: Goal) -> Verdict:
    subject = "" if goal.peer == c.TINGE else f" ({c.peer_name(goal.peer)})"
    return Verdict(goal.workload + goal.seating.suffix + subject, wording(goal),
                   has_bound=goal.bound is not None)


def rival_in(comparison, goal):
    peers = filter(c.is_other_collector, comparison.peers) if goal.rival == BEST else [goal.rival]
    measured = [peer for peer in peers if comparison.median(peer, goal.figure) is not None]
    return goal.figure.best(measured, key=lambda peer: comparison.median(peer, goal.figure),
                            default=None)


def outcome_in(comparison, goal):
    """(what is held against the bound, the verdict), or None if the comparison cannot tell."""
    figure, own = goal.figure, comparison.median(goal.peer, goal.figure)
    verdict = blank_verdict(goal)
    if own is None:
        return None
    verdict.tinge, measure = figure.with_unit(own), own
    if goal.rival:
        rival = rival_in(comparison, goal)
        if not rival:
            return None
        other = comparison.median(rival, figure)
        measure = own / other if other else float("inf") if own else 0
        verdict.rival = f"{figure.with_unit(other)} ({c.peer_name(rival)})"
        verdict.ratio = ratio_text(measure)
    if verdict.has_bound:
        verdict.met = figure.best(measure, goal.bound) == measure
    return measure, verdict


def judge(goal, standard):
    """Where several comparisons can tell, the one that is worst for Tinge counts."""
    relevant = [each for each in standard if each.workload == goal.workload]
    if any((each.result(goal.peer) or {}).get("failure") for each in relevant):
        return replace(blank_verdict(goal), tinge="failed", met=False)
    outcomes = filter(None, (outcome_in(each, goal) for each in relevant))
    worst = min if goal.figure.best is max else max
    return worst(outcomes, key=lambda outcome: outcome[0],
                 default=(0, blank_verdict(goal)))[1]


def judge_pauses(standard):
    pauses = {(each.median(c.TINGE, c.P99_PAUSE), each.workload) for each in standard
              if each.median(c.TINGE, c.P99_PAUSE) is not None}
    verdict = Verdict("all", wording(Goal("all", c.P99_PAUSE, PAUSE_LIMIT_NS)))
    if pauses:
        longest, workload = max(pauses)
        count = len({name for _, name in pauses})
        verdict.tinge = f"{c.P99_PAUSE.with_unit(longest)} ({workload}, the worst of {count})"
        verdict.met = longest <= PAUSE_LIMIT_NS
    return verdict


def judge_tight_heap(comparisons):
    tight = [result for each in comparisons for result in each.results
             if result["peer"] == c.TINGE and result["plan"].get("heap_factor") == TIGHT_HEAP_FACTOR
             and c.Seating.of(result) == c.Seating()]
    tried = {result["workload"] for result in tight}
    failed = sorted({result["workload"] for result in tight if result.get("failure")})
    untried = [name for name in WORKLOADS if name not in tried]
    verdict = Verdict("all", f"finishes at {TIGHT_HEAP_FACTOR}× its live data")
    if tried:
        verdict.tinge = f"{len(tried) - len(failed)} of {len(tried)} finished"
        verdict.tinge += "; failed: " + ", ".join(failed) if failed else ""
        verdict.tinge += "; not run: " + ", ".join(untried) if untried else ""
        verdict.met = False if failed else None if untried else True
    return verdict


def verdicts(comparisons):
    standard = [each for each in comparisons if each.is_standard]
    return [judge(goal, standard) for goal in GOALS] + [
        judge_pauses(standard), judge_tight_heap(comparisons)]


def has_whole_copies(comparison: c.Comparison) -> bool:
    """Whether cache-hot ran without --split, so that each thread had all of its load."""
    plan = comparison.results[0]["plan"]
    return plan["threads"] > 1 and plan["rate"] >= HOT_RATE


def confined_verdicts(wanted: list[Goal], comparisons: list[c.Comparison]) -> list[Verdict]:
    """Empty if nothing ran as any of the goals asks."""
    fitting = [[each for each in comparisons if each.workload == goal.workload
                and each.is_standard_in(goal.seating) and not has_whole_copies(each)]
               for goal in wanted]
    return list(map(judge, wanted, fitting)) if any(fitting) else []


def judge_slowdown(workload: str, pairs: list[tuple[c.Comparison, c.Comparison]]) -> Verdict:
    """Each pair ran in turn, with a limit and without. The one that is worst for Tinge counts."""
    verdict = Verdict(workload, f"wall time at most {MOST_SLOWDOWN}× that in twice the live data")
    walls = [(free.median(c.TINGE, c.WALL), held.median(c.TINGE, c.WALL)) for held, free in pairs
             if held.workload == workload and held.results and held.is_standard]
    measured = [(own / other, own, other) for own, other in walls if own and other]
    if measured:
        ratio, own, other = max(measured)
        verdict.tinge, verdict.rival = c.WALL.with_unit(own), f"{c.WALL.with_unit(other)} (Tinge)"
        verdict.ratio, verdict.met = ratio_text(ratio), ratio <= MOST_SLOWDOWN
    return verdict


def default_verdicts(comparisons: list[c.Comparison]) -> list[Verdict]:
    """Empty if nothing ran without a limit."""
    pairs = [(held, free) for held, free in (each.split_by_limit() for each in comparisons)
             if free.results and free.is_plain]
    if not pairs:
        return []
    return [judge(goal, [free for _, free in pairs]) for goal in DEFAULT_GOALS] + [
        judge_slowdown(workload, pairs) for workload in DEFAULT_WORKLOADS]
