#!/usr/bin/env python3
"""Checks that run tinge-stress. The first argument names the check."""

import json
import os
import re
import resource
import shlex
import subprocess
import sys

LINKED = ["graphs", "churn", "promotion", "arrays", "pins", "threads", "fibers", "fork", "full",
          "references"]
VALUES = ["values", "one-tag", "tags", "nan-boxes", "offsets"]

# Just enough live data for pages of all three sizes. SEED in the environment tries another.
SEED = os.environ.get("SEED", "1")
UNLIMITED = ["--live", "8M", "--seed", SEED]
SMALL = [*UNLIMITED, "--max-heap", "40M"]


def expect(condition, message):
    if not condition:
        sys.exit(f"FAILED: {message}")


def run(command, **settings):
    return subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True,
                          check=False)


def passing_report(command):
    done = run([*command, "--json"])
    print(done.stdout)
    expect(done.returncode == 0, f"status {done.returncode}\n{done.stderr}")
    report = json.loads(done.stdout)
    expect(report["version"] == 1 and report["faults"] == 0, "the totals are wrong")
    for each in report["workloads"]:
        for key in ["operations", "audited_objects", "cycles", "reclaimed_bytes"]:
            expect(each[key] > 0, f"{each['name']} has no {key}: {each['replay']}")
    return report


def check_pass(program, *flags):
    """Every workload of a mode, or those that WORKLOADS names. Asking for cycles rather than time
    suits a loaded machine."""
    mode = program.rsplit("-", 1)[1]
    names = os.environ.get("WORKLOADS", "").split() or LINKED
    sizes = UNLIMITED if "--no-limit" in flags else SMALL
    report = passing_report([program, *names, *sizes, "--seconds", f"{0.3 * len(names):.1f}",
                             "--cycles", "6", *flags])
    generational = os.environ.get("TINGE_GENERATIONAL") != "0"

    expect([each["name"] for each in report["workloads"]] == names, "a workload is missing")
    expect(report["old_cycles"] > 0, "no old cycle ran")
    # Helpers may ask for old cycles back to back, and the fixed mode runs no young one beside those.
    if not (generational and mode == "fixed" and "--helpers" in flags):
        expect((report["young_cycles"] > 0) == generational, "young cycles do not match the setting")
        expect((report["promoted_bytes"] > 0) == generational, "promotion does not match the setting")
    for each in report["workloads"]:
        expect((each["relocated_objects"] > 0) == (mode != "fixed"),
               f"{each['relocated_objects']} objects moved: {each['replay']}")
        expect(each.get("events", 1) > 0, f"no {each.get('event')}: {each['replay']}")
    expect_steps_were_shared(report, flags)


def expect_steps_were_shared(report: dict, flags: tuple[str, ...]) -> None:
    helpers, one_core = "--helpers" in flags, "--cpus" in flags
    for key in ["offers", "cycle_requests"]:
        expect(any(each[key] for each in report["workloads"]) == helpers, f"{key} do not match the flags")
    for flag in {"--helpers", "--cpus"} & set(flags):
        expect(flag in report["workloads"][0]["replay"], f"the replay lacks {flag}")
    expect(report["cpus"] == (1 if one_core else len(os.sched_getaffinity(0))),
           f"it ran on {report['cpus']} processors")
    if not helpers and (one_core or os.environ.get("TINGE_BACKGROUND") == "off"):
        expect(report["helps"] > 0, "no thread helped")


def check_values(program: str, *flags: str) -> None:
    report = passing_report([program, *VALUES, "--live", "1M", "--max-heap", "16M", "--threads", "3",
                             "--seed", SEED, "--seconds", "0.1", "--cycles", "6", *flags])
    expect([each["name"] for each in report["workloads"]] == VALUES, "a workload is missing")
    for each in report["workloads"]:
        expect((each["relocated_objects"] > 0) == (report["mode"] != "fixed"),
               f"{each['relocated_objects']} objects moved: {each['replay']}")
        for key in ["events", "stack_migrations"]:
            expect(each[key] > 0, f"no {key}: {each['replay']}")


def check_heaps(program: str) -> None:
    heaps = passing_report([program, "heaps", "--live", "1M", "--max-heap", "16M", "--seed", SEED,
                            "--seconds", "0.5", "--cycles", "2"])["workloads"][0]
    expect(heaps["events"] > 5, f"no heap was replaced while the others ran: {heaps['replay']}")
    expect(heaps["other_heaps_cycles"] > 0, f"only the default heap collected: {heaps['replay']}")


def check_ranges(program: str) -> None:
    """A seed picks the shapes of the arrays, so this tries seeds until one has a trace_range."""
    for seed in range(1, 31):
        report = passing_report([program, "arrays", *SMALL, "--seed", str(seed), "--seconds", "0.1",
                                 "--cycles", "3"])
        if report["workloads"][0]["traced_parts"] > 0:
            return
    expect(False, "no object was traced in parts")


def check_malloc(program):
    passing_report([program, "malloc", *SMALL, "--seconds", "1", "--cycles", "3"])


def check_usage(program):
    for flags, words in [(["grafs"], ["grafs", "graphs"]), (["full", "--no-limit"], ["full", "--no-limit"]),
                         ([*SMALL, "--no-limit"], ["--no-limit", "--max-heap"]),
                         (["--conservative"], ["--conservative", "plain"]),
                         (["--cpus", "9999"], ["--cpus", "9999", "allowed"]),
                         (["--heap-factor", "0.5"], ["--heap-factor", "0.5"]),
                         (["--live", "64M", "--max-heap", "32M"], ["--live", "32"]),
                         (["--live", "1M", "--threads", "64"], ["64 threads"]),
                         ([*SMALL, "--heap-factor", "2"], ["at most two"])]:
        done = run([program, *flags])
        expect(done.returncode == 2 and all(word in done.stderr for word in words),
               f"{flags} gave status {done.returncode}: {done.stderr}")

    done = run([program, "graphs", "--seconds", "0.1"], TINGE_WORKERS="many")
    expect(done.returncode == 2 and "replay" not in done.stderr, f"a bad setting gave {done.stderr}")

    done = run([program, "graphs", "--mode=plain", "--seed", "77", "--live", "4M", "--heap-factor",
                "8", "--seconds", "0.1"])
    expect(done.returncode == 0 and done.stdout.startswith("seed 77, plain mode") and
           "heap of 32.0 MiB" in done.stdout and done.stdout.endswith(" 0 faults\n"),
           f"the table reads\n{done.stdout}{done.stderr}")

    # The live data would not fit the limit in the environment.
    done = run([program, "graphs", "--no-limit", "--live", "12M", "--seconds", "0.1", "--json"],
               TINGE_MAX_HEAP="8M")
    expect(done.returncode == 0, f"with no limit it gave\n{done.stderr}")
    report = json.loads(done.stdout)
    expect(report["no_limit"] and " --no-limit " in report["workloads"][0]["replay"] and
           report["workloads"][0]["peak_committed_bytes"] > 11 << 20, f"the report is {report}")


def check_sabotage(program):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    command = [program, "graphs", *SMALL, "--seconds", "0.1", "--cycles", "20", "--threads", "1"]
    for sabotage, verdicts in [("short-copy", "differed"), ("hash-of-address", "differed"),
                               ("spurious-failure", "differed"), ("lost-roots", "differed|crashed"),
                               ("crash", "crashed"), ("hang", "hung")]:
        patience = ["--hang-seconds", "0.5"] if sabotage == "hang" else []
        done = run(command + patience, SABOTAGE=sabotage, TINGE_STATS="/dev/null/it's here")
        expect(done.returncode == 1 and re.search(f"graphs ({verdicts}) after", done.stderr) and
               done.stdout.endswith(" 1 fault\n"), f"{sabotage} gave\n{done.stdout}{done.stderr}")

        replay = shlex.split(re.search(r"^replay: (.*)", done.stderr, re.MULTILINE)[1])
        expect("TINGE_STATS=/dev/null/it's here" in replay, f"a setting is missing from {replay}")
        if sabotage == "spurious-failure":
            again = run([program, *replay[replay.index("stress") + 1:]], SABOTAGE=sabotage)
            expect(again.returncode == 1 and again.stdout.split("\n")[0] == done.stdout.split("\n")[0],
                   f"the replay gave\n{again.stdout}{again.stderr}")

    for workload, sabotage in [("pins", "lost-pins"), ("fork", "crash-in-child")]:
        done = run([program, workload, *command[2:]], SABOTAGE=sabotage)
        expect(done.returncode == 1 and re.search(f"{workload} (differed|crashed) after", done.stderr),
               f"{sabotage} gave\n{done.stdout}{done.stderr}")

    for workload, sabotage in [("values", "short-resize"), ("tags", "lost-tags"),
                               ("nan-boxes", "lost-records"), ("offsets", "lost-maps"),
                               ("one-tag", "lost-stacks"), ("values", "unmoving-moves"),
                               ("values", "early-clearing"), ("values", "no-clearing"),
                               ("heaps", "no-finalizers")]:
        done = run([program, workload, "--live", "1M", "--max-heap", "16M", "--seed", SEED, "--threads",
                    "1", "--seconds", "0.1", "--cycles", "20"], SABOTAGE=sabotage)
        expect(done.returncode == 1 and re.search(f"{workload} (differed|crashed) after", done.stderr),
               f"{sabotage} gave\n{done.stdout}{done.stderr}")


if __name__ == "__main__":
    globals()["check_" + sys.argv[1]](*sys.argv[2:])
