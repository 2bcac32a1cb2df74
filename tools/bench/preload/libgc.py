#!/usr/bin/env python3
"""Measures Tinge's libgc.so.1 beside the system's. docs/libgc.md describes the method."""
import argparse
import statistics
import sys
from pathlib import Path

sys.dont_write_bytecode = True
import compare  # noqa: E402

JOBS = ["w3m", "ecl", "guile"]
PARTS = ["jobs", "live"]
SIDES = ["Boehm", "Tinge"]
FORMAT_VERSION = 1


def with_ratio(row):
    return {**row, "ratio": row["Tinge"] / row["Boehm"]}


class Bench(compare.Bench):
    files = {"measure": "tools/bench/preload/measure", "pauses.so": "tools/bench/preload/libpauses.so",
             "tinge.so": "src/unaided/libgc/libgc.so.1"}

    def settings(self, allocator):
        return {"LD_PRELOAD": str(self.scratch / "tinge.so")} if allocator == "Tinge" else {}

    def jobs(self):
        found = {name: self.medians(SIDES, lambda side, name=name: self.job(name, side))
                 for name in self.options.jobs}
        tables = {}
        for column, title in enumerate(["seconds", "peak RSS, MiB", "CPU seconds"]):
            rows = {name: {side: found[name][side][column] for side in SIDES} for name in found}
            rows["geometric mean"] = {
                side: statistics.geometric_mean(row[side] for row in rows.values()) for side in SIDES}
            tables[title] = {name: with_ratio(row) for name, row in rows.items()}
        return tables

    def live(self):
        source, compiled = Path(__file__).resolve().with_name("live.scm"), self.scratch / "live.go"
        log, pauses = self.scratch / "log", self.scratch / "pauses"
        guile = ["guile", "--no-auto-compile", "-c"]
        self.run([*guile, "(use-modules (system base compile)) (apply (lambda (self from to)"
                  " (compile-file from #:output-file to)) (command-line))", source, compiled], {})

        def measure(side):
            libraries = [*self.settings(side).values(), str(self.scratch / "pauses.so")]
            log.write_text("")
            gap = self.run([self.scratch / "measure", log, "LD_PRELOAD=" + ":".join(libraries), *guile,
                            "(load-compiled (cadr (command-line)))", compiled], {"PAUSES": str(pauses)})
            seconds, peak_kib, cpu_seconds = map(float, log.read_text().split())
            return float(pauses.read_text()), float(gap), seconds, peak_kib / 1024, cpu_seconds

        found = self.medians(SIDES, measure)
        names = ["longest pause, ms", "longest gap, ms", "seconds", "peak RSS, MiB", "CPU seconds"]
        return {"Guile with 500 MB live": {
            name: with_ratio({side: found[side][row] for side in SIDES}) for row, name in enumerate(names)}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--parts", type=compare.some_of(PARTS), default=PARTS)
    parser.add_argument("--jobs", type=compare.some_of(JOBS), default=JOBS)
    compare.measure(parser, Bench, "tinge-libgc-bench", FORMAT_VERSION)


if __name__ == "__main__":
    main()
