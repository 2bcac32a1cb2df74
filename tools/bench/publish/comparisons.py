"""Reading the output of `tinge bench --json`, and wording its figures."""
import json
import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

NEWEST_VERSION = 1
TINGE = "tinge"
COLLECTORS = ("boehm", "boehm-tuned", "zgc-17", "zgc-25", "g1", "go")
PEER_NAMES = {
    "tinge": "Tinge", "tinge-plain": "Tinge, plain", "tinge-fixed": "Tinge, fixed",
    "tinge-1gen": "Tinge, one generation", "tinge-unthreaded": "Tinge, no thread",
    "tinge-malloc": "Tinge, preloaded", "tinge-collect": "`--collect`",
    "tinge-untracked": "`--collect`, untracked", "tinge-both": "`--reclaim both`",
    "tinge-unreachable": "`--reclaim unreachable`", "tinge-leaks": "`--leaks`",
    "tinge-libgc": "Tinge's libgc", "boehm": "Boehm", "boehm-tuned": "Boehm, tuned",
    "glibc": "glibc", "mimalloc": "mimalloc", "lsan": "LeakSanitizer",
    "zgc-17": "ZGC 17", "zgc-25": "ZGC 25", "g1": "G1", "go": "Go",
}

# Their threads are part of the workload, and nothing limits their heap.
SELF_CONTAINED_KINDS = ("own", "across", "relay", "large", "leaking", "malloc-job", "libgc-job", "scheme-job")


class BadInput(Exception):
    pass


def rounded(value: float, digits: int = 3) -> str:
    """To that many significant digits, but never in tens or with an exponent."""
    if value == 0:
        return "0"
    decimals = digits - 1 - math.floor(math.log10(float(f"{value:.{digits}g}")))
    return f"{value:,.{max(decimals, 0)}f}"


def ratio_text(ratio: float) -> str:
    if ratio == math.inf:
        return "∞"
    return f"1/{1 / ratio:,.0f}" if 0 < ratio <= 0.1 else rounded(ratio) + "×"


def value_at(value: dict | None, path: str) -> float | None:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


@dataclass(frozen=True)
class Figure:
    title: str
    paths: str  # with spaces between; the largest of their values counts
    unit: str = ""
    divisor: float = 1
    best: Callable = min
    per: str = ""  # a key of the plan, by which it is divided

    def of(self, result: dict | None, statistic: str = "median") -> float | None:
        """None if the peer failed, or does not report it."""
        found = (value_at((result or {}).get(statistic), path) for path in self.paths.split())
        value = max((each for each in found if each is not None), default=None)
        if value is None or not self.per:
            return value
        return value / (result["plan"][self.per] * result["plan"]["threads"])

    def number(self, value: float) -> str:
        return rounded(value / self.divisor)

    def with_unit(self, value: float) -> str:
        return self.number(value) + ("" if self.unit == "×" else " ") + self.unit

    @property
    def heading(self) -> str:
        title = self.title if self.title.startswith("p9") else self.title[0].upper() + self.title[1:]
        return title if self.unit == "×" else f"{title}, {self.unit}"


P99 = Figure("p99", "latency.p99_ns", "ms", 1e6)
P999 = Figure("p99.9", "latency.p999_ns", "ms", 1e6)
WORST = Figure("longest delay", "latency.max_ns", "ms", 1e6)
GAP = Figure("longest gap", "longest_gap_ns", "ms", 1e6)
WALL = Figure("wall time", "window.wall_ns", "s", 1e9)
CPU = Figure("CPU", "window.cpu_ns", "s", 1e9)
JOB_WALL = Figure("wall time", "run.wall_ns", "s", 1e9)
JOB_CPU = Figure("CPU", "run.cpu_ns", "s", 1e9)
FLAT_OUT_CPU = Figure("CPU flat out", "flat_out.cpu_ns", "s", 1e9)
REQUEST_CPU = Figure("CPU for a request", "flat_out.cpu_ns", "µs", 1e3, per="closed")
THROUGHPUT = Figure("requests flat out", "flat_out.per_second", "k/s", 1e3, max)
RATE = Figure("rate", "flat_out.per_second", "M/s", 1e6, max)
P99_PAUSE = Figure("p99 pause", "run.pauses.p99_ns", "ms", 1e6)
LONGEST_PAUSE = Figure("longest pause", "run.pauses.max_ns", "ms", 1e6)
HOLD_UP = Figure("longest delay", "run.pauses.max_ns run.memory_wait_max_ns run.helps.max_ns", "ms", 1e6)
WINDOW_PAUSE = Figure("longest pause", "window.pauses.max_ns", "ms", 1e6)
WAIT = Figure("longest wait for memory", "run.memory_wait_max_ns", "ms", 1e6)
WINDOW_WAIT = Figure("longest wait for memory", "window.memory_wait_max_ns", "ms", 1e6)
MARK = Figure("time to mark", "window.mean_full_mark_ns", "ms", 1e6)
FOOTPRINT = Figure("PSS over the data kept", "pss_over_kept", "×")
PEAK_RSS = Figure("peak RSS", "peak_rss_bytes", "MiB", 2**20)
PEAK_HEAP = Figure("peak heap", "peak_committed_bytes", "MiB", 2**20)
OVER_GOAL = Figure("peak heap over its goal", "peak_over_goal", "×")


@dataclass(frozen=True)
class Setting:
    """The conditions of a run. The default is what `tinge bench WORKLOAD` gives."""
    heap_factor: float | None = 2  # None is no limit
    threads: int = 1
    cpus: int = 0
    sleep: bool = False
    other: str = ""  # what else sets it apart from the workload as it is defined

    @staticmethod
    def of(result: dict) -> "Setting":
        plan, sweep = result["plan"], result.get("sweep") or ""
        other = [sweep] if sweep.startswith("live=") else []
        if plan.get("seconds") and plan.get("kind") != "frag":
            other.append(f"for {plan['seconds']:g} s")
        if plan.get("kind") in SELF_CONTAINED_KINDS:
            other += [sweep] if sweep.startswith("threads=") else []
            return Setting(cpus=plan.get("cpus", 0), other=", ".join(other))
        if "max_heap_bytes" in plan:
            other.insert(0, f"{plan['max_heap_bytes'] / 2**20:,.0f} MiB")
        return Setting(None if plan.get("no_limit") else plan.get("heap_factor", 0), plan.get("threads", 1),
                       plan.get("cpus", 0), plan.get("sleep", False), ", ".join(other))

    @property
    def name(self) -> str:
        heap = "no limit" if self.heap_factor is None else self.heap_factor and f"{self.heap_factor:g}× live"
        return ", ".join(filter(None, [
            heap, self.other, self.threads > 1 and f"{self.threads} threads",
            self.cpus and f"{self.cpus} core" + "s" * (self.cpus > 1), self.sleep and "sleeping"]))


USUAL = Setting()
NO_LIMIT = Setting(heap_factor=None)
ONE_CORE = Setting(cpus=1)


@dataclass
class Comparison:
    """One workload's results under one setting in one file, and so side by side."""
    workload: str
    setting: Setting
    report: dict
    results: list[dict]

    @property
    def family(self) -> str:
        return self.results[0].get("family", self.workload)

    @property
    def peers(self) -> list[str]:
        return [result["peer"] for result in self.results]

    @property
    def command(self) -> str:
        words = [word for word in self.report.get("arguments", [self.workload])
                 if word != "--json" and not word.startswith("--timeout=")]
        return shlex.join(["tinge", "bench", *words])

    def result(self, peer: str) -> dict | None:
        return next((result for result in self.results if result["peer"] == peer), None)

    def median(self, peer: str, figure: Figure) -> float | None:
        return figure.of(self.result(peer))

    def has_failed(self, peer: str) -> bool:
        return bool((self.result(peer) or {}).get("failure"))


def read_report(path: Path) -> dict:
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


def comparisons_in(report: dict) -> list[Comparison]:
    groups: dict[tuple[str, Setting], list[dict]] = {}
    for result in report["results"]:
        groups.setdefault((result["workload"], Setting.of(result)), []).append(result)
    return [Comparison(workload, setting, report, results) for (workload, setting), results in groups.items()]


def fullest(comparisons: list[Comparison], workload: str, setting: Setting) -> Comparison | None:
    """The one that has Tinge and the most peers."""
    return max((each for each in reversed(comparisons)
                if (each.workload, each.setting) == (workload, setting) and TINGE in each.peers),
               key=lambda each: len(each.peers), default=None)
