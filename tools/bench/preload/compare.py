#!/usr/bin/env python3
"""Measures the preloaded allocator beside its peers. docs/preloading.md describes the method."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[3] / "tests" / "programs"
JOBS = ["lua", "python", "sqlite", "gawk", "git", "xz", "redis"]
POLICIES = ["freed", "either", "both", "unreachable"]
PARTS = ["jobs", "gap", "pair"]
FORMAT_VERSION = 1


class Bench:
    files = {**{name: f"tools/bench/preload/{name}" for name in ("gap", "measure", "pair")},
             "tinge.so": "src/unaided/malloc/libtingegc-malloc.so"}

    def __init__(self, options, scratch):
        self.options = options
        self.scratch = scratch
        # The jobs split their prefix at blanks, which the build tree's path may have.
        for name, path in self.files.items():
            built = (options.build / path).resolve()
            if not built.exists():
                sys.exit(f"{built} is missing: run `ninja -C {options.build} preload-bench`")
            (scratch / name).symlink_to(built)

    def settings(self, allocator):
        if allocator == "glibc":
            return {}
        if allocator == "mimalloc":
            return {"LD_PRELOAD": "libmimalloc.so.2"}
        return {"LD_PRELOAD": str(self.scratch / "tinge.so"), "TINGE_RECLAIM": allocator}

    def run(self, command, settings):
        """Its output. Anything on stderr, such as a library that would not load, spoils a run."""
        done = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True)
        if done.returncode or done.stderr:
            sys.exit(f"{command[0]} failed under {settings}, status {done.returncode}\n{done.stderr}")
        return done.stdout

    def job(self, name, allocator):
        """Of the job's preloaded commands: the total seconds, the largest peak RSS and the total CPU seconds."""
        log = self.scratch / "log"
        log.write_text("")
        prefix = [self.scratch / "measure", log, *(f"{k}={v}" for k, v in self.settings(allocator).items())]
        output = self.run([PROGRAMS / f"{name}.sh"], {"RUN": " ".join(map(str, prefix))})
        if output != (PROGRAMS / "expected" / f"{name}.txt").read_text():
            sys.exit(f"{name} gave the wrong output under {allocator}")
        seconds, peaks_kib, cpu_seconds = zip(*(map(float, line.split()) for line in log.read_text().splitlines()))
        return sum(seconds), max(peaks_kib) / 1024, sum(cpu_seconds)

    def medians(self, sides, measure):
        """Every side runs once before any runs again, and each time a different one goes first."""
        samples = {side: [] for side in sides}
        for turn in range(self.options.runs):
            for side in sides[turn % len(sides):] + sides[:turn % len(sides)]:
                samples[side].append(measure(side))
        return {side: [statistics.median(column) for column in zip(*rows)] for side, rows in samples.items()}

    def jobs(self):
        sides = ["glibc"] + self.options.allocators
        found = {name: self.medians(sides, lambda side, name=name: self.job(name, side))
                 for name in self.options.jobs}
        tables = {}
        for column, title in enumerate(["seconds", "peak RSS, MiB"]):
            rows = {name: {side: found[name][side][column] for side in sides} for name in found}
            rows["geometric mean of ratios"] = {
                side: statistics.geometric_mean(row[side] / row["glibc"] for row in rows.values())
                for side in sides}
            tables[title] = rows
        return tables

    def gap(self):
        def measure(tracking):
            settings = {**self.settings("either"), "TINGE_WRITE_TRACKING": tracking}
            return [float(self.run([self.scratch / "gap", "512", "5"], settings))]

        found = self.medians(["on", "off"], measure)
        on, off = found["on"][0], found["off"][0]
        return {"longest gap, ms": {"512 MiB live": {"tracking on": on, "tracking off": off, "ratio": on / off}}}

    def pair(self):
        rows = {}
        for frees in ("own", "across"):
            found = self.medians(["glibc", "mimalloc", "freed"], lambda side, frees=frees: [
                float(self.run([self.scratch / "pair", frees], self.settings(side)))])
            rows[frees] = {side: seconds for side, (seconds,) in found.items()}
            rows[frees]["ratio to mimalloc"] = rows[frees]["freed"] / rows[frees]["mimalloc"]
        return {"two threads, seconds": rows}


def print_table(title, rows):
    columns = list(next(iter(rows.values())))
    print(f"{title:<26}" + "".join(f"  {column:>11}" for column in columns))
    for name, row in rows.items():
        print(f"{name:<26}" + "".join(f"  {row[column]:>{max(11, len(column))}.3f}" for column in columns))
    print(flush=True)


def some_of(names):
    def parse(text):
        chosen = [name.strip() for name in text.split(",")]
        for name in chosen:
            if name not in names:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(names)}")
        return chosen
    return parse


def measure(parser, make_bench, format_name, version):
    """Adds the common options, and runs and prints the parts that were asked for."""
    parser.add_argument("--runs", type=int, default=5, choices=range(1, 100), metavar="1..99")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    tables = {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = make_bench(options, Path(scratch))
        for part in options.parts:
            for title, rows in getattr(bench, part)().items():
                tables[title] = rows
                if not options.json:
                    print_table(title, rows)
    if options.json:
        print(json.dumps({"format": format_name, "version": version, "tables": tables}, indent=2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--parts", type=some_of(PARTS), default=PARTS)
    parser.add_argument("--jobs", type=some_of(JOBS), default=JOBS)
    parser.add_argument("--allocators", type=some_of(POLICIES + ["mimalloc"]),
                        default=POLICIES, help="to set beside glibc in the jobs")
    measure(parser, Bench, "tinge-preload-bench", FORMAT_VERSION)


if __name__ == "__main__":
    main()
