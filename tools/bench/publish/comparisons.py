"""Reading the output of `tinge bench --json`, and wording its figures."""
import json
import math
import shlex
from dataclasses import dataclass, replace
from typing import Callable

NEWEST_VERSION = 1
TINGE = "tinge"
UNTHREADED = "tinge-unthreaded"
MALLOCS = ("glibc", "mimalloc")
PEER_NAMES = {
    "tinge": "Tinge", "tinge-plain": "Tinge, plain", "tinge-fixed": "Tinge, fixed",
    "tinge-1gen": "Tinge, one generation", "tinge-malloc": "Tinge, preloaded",
    UNTHREADED: "Tinge, no thread",
    "boehm": "Boehm", "boehm-tuned": "Boehm, tuned", "glibc": "glibc malloc",
    "zgc-17": "ZGC 17", "zgc-25": "ZGC 25", "g1": "G1", "go": "Go",
}


class BadInput(Exception):
    pass


def peer_name(peer):
    return PEER_NAMES.get(peer, peer)


def is_other_collector(peer):
    return not peer.startswith(TINGE) and peer not in MALLOCS


def rounded(value, digits=3):
    """To that many significant digits, but never in tens or with an exponent."""
    if value == 0:
        return "0"
    decimals = digits - 1 - math.floor(math.log10(float(f"{value:.{digits}g}")))
    return f"{value:,.{max(decimals, 0)}f}"


@dataclass(frozen=True)
class Figure:
    title: str
    path: str
    unit: str = ""
    divisor: float = 1
    best: Callable = min

    def of(self, result, statistic="median"):
        """None if the peer failed, or does not report it."""
        value = (result or {}).get(statistic)
        for key in self.path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def number(self, value):
        return f"{value:,.0f}" if self.divisor == 1 and not self.unit else rounded(value / self.divisor)

    def with_unit(self, value):
        return self.number(value) + ("" if self.unit in ("", "×") else " ") + self.unit

    @property
    def heading(self):
        title = self.title if self.title.startswith("p9") else self.title[0].upper() + self.title[1:]
        return title if self.unit in ("", "×") else f"{title}, {self.unit}"


P99 = Figure("p99", "latency.p99_ns", "ms", 1e6)
P999 = Figure("p99.9", "latency.p999_ns", "ms", 1e6)
WORST_PUSH = Figure("worst push", "latency.max_ns", "ms", 1e6)
WORST_STEP = Figure("worst step", "latency.max_ns", "ms", 1e6)
P999_STEP = Figure("p99.9 step", "latency.p999_ns", "ms", 1e6)
WALL = Figure("wall time", "window.wall_ns", "s", 1e9)
CPU = Figure("CPU", "window.cpu_ns", "s", 1e9)
FLAT_OUT_CPU = Figure("CPU flat out", "flat_out.cpu_ns", "s", 1e9)
THROUGHPUT = Figure("requests flat out", "flat_out.per_second", "k/s", 1e3, max)
P99_PAUSE = Figure("p99 pause", "run.pauses.p99_ns", "ms", 1e6)
LONGEST_PAUSE = Figure("longest pause", "run.pauses.max_ns", "ms", 1e6)
WINDOW_PAUSE = Figure("longest pause in the window", "window.pauses.max_ns", "ms", 1e6)
WAIT = Figure("longest wait for memory", "run.memory_wait_max_ns", "ms", 1e6)
WINDOW_WAIT = Figure("longest wait for memory in the window", "window.memory_wait_max_ns", "ms", 1e6)
WINDOW_HELP = Figure("longest help in the window", "window.helps.max_ns", "ms", 1e6)
CYCLES = Figure("cycles in the window", "window.cycles")
MARK = Figure("time to mark", "window.mean_full_mark_ns", "ms", 1e6)
FOOTPRINT = Figure("PSS over the data kept", "pss_over_kept", "×")
PEAK_RSS = Figure("peak RSS", "peak_rss_bytes", "MiB", 2**20)
PEAK_HEAP = Figure("peak heap", "peak_committed_bytes", "MiB", 2**20)
HEAP_GOAL = Figure("its goal", "heap_goal_bytes", "MiB", 2**20)
OVER_GOAL = Figure("peak heap over its goal", "peak_over_goal", "×")


@dataclass(frozen=True)
class Seating:
    """How a run's threads share the processors. By default one spins, and has the whole machine."""
    threads: int = 1
    cpus: int = 0
    sleep: bool = False

    @staticmethod
    def of(result: dict) -> "Seating":
        plan = result["plan"]
        return Seating(plan.get("threads", 1), plan.get("cpus", 0), plan.get("sleep", False))

    @property
    def suffix(self) -> str:
        """What follows a workload's name; nothing by default."""
        return ((f" with {self.threads} threads" if self.threads > 1 else "")
                + (f" on {self.cpus} core" if self.cpus else "") + ("s" if self.cpus > 1 else "")
                + (", sleeping" if self.sleep else ""))


@dataclass
class Comparison:
    """One workload's results in one file, and so side by side."""
    workload: str
    report: dict
    results: list

    @property
    def sweep(self):
        """The setting that it varies, or None."""
        return (self.results[0].get("sweep") or "").partition("=")[0] or None

    @property
    def seating(self) -> Seating:
        """That of all its results, but for the threads if it varies them."""
        first = Seating.of(self.results[0])
        return replace(first, threads=1) if self.sweep == "threads" else first

    def is_plain_in(self, seating: Seating) -> bool:
        """Neither swept nor ended by the clock."""
        plan = self.results[0]["plan"]
        return (not self.sweep and self.seating == seating
                and (not plan.get("seconds") or plan.get("kind") == "frag"))

    def is_standard_in(self, seating: Seating) -> bool:
        """Plain, and at twice the live data."""
        return self.is_plain_in(seating) and self.results[0]["plan"].get("heap_factor") == 2

    @property
    def is_plain(self) -> bool:
        return self.is_plain_in(Seating())

    @property
    def is_standard(self) -> bool:
        return self.is_standard_in(Seating())

    @property
    def has_no_limit(self) -> bool:
        return all(result["plan"].get("no_limit") for result in self.results)

    def split_by_limit(self) -> tuple["Comparison", "Comparison"]:
        """Its results with a limit and those with none. A sweep of just that leaves no trace."""
        results = [dict(result, sweep=None) if self.sweep == "no-limit" else result
                   for result in self.results]
        limited = [result for result in results if not result["plan"].get("no_limit")]
        unlimited = [result for result in results if result["plan"].get("no_limit")]
        return (Comparison(self.workload, self.report, limited),
                Comparison(self.workload, self.report, unlimited))

    @property
    def peers(self):
        return list(dict.fromkeys(result["peer"] for result in self.results))

    @property
    def command(self):
        words = [word for word in self.report.get("arguments", [self.workload]) if word != "--json"]
        return shlex.join(["tinge", "bench", *words])

    def result(self, peer):
        return next((result for result in self.results if result["peer"] == peer), None)

    def median(self, peer, figure):
        return figure.of(self.result(peer))


def read_report(path):
    try:
        with open(path, encoding="utf-8-sig") as file:
            report = json.load(file)
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {error}") from error
    if not isinstance(report, dict) or report.get("format") != "tinge-bench":
        raise BadInput(f"{path} is not the output of `tinge bench --json`")
    if report.get("version") != NEWEST_VERSION:
        raise BadInput(f"{path} has version {report.get('version')}, not {NEWEST_VERSION}")
    return report


def comparisons_in(report):
    """A sweep of cpus or sleep gives one for each value, as if each had been run by itself."""
    groups = {}
    for result in report["results"]:
        if (result.get("sweep") or "").startswith(("cpus=", "sleep=")):
            result = dict(result, sweep=None)
        seating = Seating.of(result)
        groups.setdefault((result["workload"], seating.cpus, seating.sleep), []).append(result)
    return [Comparison(name, report, results) for (name, _, _), results in groups.items()]
