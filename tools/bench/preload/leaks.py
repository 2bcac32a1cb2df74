#!/usr/bin/env python3
"""Times the jobs under `tinge run --leaks` and under LeakSanitizer. docs/leaks.md has the method."""
import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
from compare import JOBS, PROGRAMS, Bench, print_table, some_of  # noqa: E402


class JobFailed(Exception):
    pass


class LeakBench(Bench):
    """Both tools find, name and print their leaks. Neither may change a status, or jobs would stop."""

    def settings(self, allocator):
        if allocator == "lsan":
            return {"LD_PRELOAD": "liblsan.so.0", "LSAN_OPTIONS": "exitcode=0"}
        return {**super().settings("freed"), "TINGE_LEAKS": "on", "TINGE_LEAK_STATUS": "0",
                "TINGE_LEAK_REPORTER": str(self.scratch / "reporter")}

    def run(self, command, settings):
        done = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True)
        if done.returncode and "liblsan" in settings["RUN"]:
            raise JobFailed(f"status {done.returncode}")
        if done.returncode or "cannot be preloaded" in done.stderr or "there is no report" in done.stderr:
            sys.exit(f"{command[0]} failed under {settings}, status {done.returncode}\n{done.stderr}")
        return done.stdout

    def compare(self):
        (self.scratch / "reporter").symlink_to((self.options.build / "tools/leaks/tinge-leak-report").resolve())
        rows = {}
        for name in self.options.jobs:
            try:
                found = self.medians(["lsan", "leaks"], lambda side, name=name: self.job(name, side))
            except JobFailed as failure:
                print(f"{name} does not run under LeakSanitizer: {failure}", file=sys.stderr)
                continue
            rows[name] = {side: seconds for side, (seconds, *_) in found.items()}
            rows[name]["leaks / lsan"] = rows[name]["leaks"] / rows[name]["lsan"]
        if not rows:
            sys.exit("there is nothing to compare")
        columns = next(iter(rows.values()))
        rows["geometric mean"] = {
            column: statistics.geometric_mean(row[column] for row in rows.values()) for column in columns}
        return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--jobs", type=some_of(JOBS), default=JOBS)
    parser.add_argument("--runs", type=int, default=5, choices=range(1, 100), metavar="1..99")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table("seconds", LeakBench(options, Path(scratch)).compare())


if __name__ == "__main__":
    main()
