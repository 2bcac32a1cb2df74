#!/usr/bin/env python3
"""Runs the checks behind tools/setup/lint, with each file's flags taken from build-lint/."""
import argparse
import concurrent.futures
import functools
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-lint"

WARNINGS = """-Werror -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla
    -Wwrite-strings -Wformat=2 -Wconversion -Wno-sign-conversion -Wpointer-arith
    -Wold-style-definition -Wimplicit-fallthrough""".split()
GCC_WARNINGS = WARNINGS + ["-Wduplicated-cond", "-Wduplicated-branches", "-Wlogical-op"]
# Clang takes a trailing zeroed row, or a designated one, for a forgotten member.
CLANG_WARNINGS = WARNINGS + ["-Wno-missing-field-initializers"]

# For a file that Meson does not build, such as one that a test compiles.
DEFAULT_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE"] + [
    f"-I{ROOT}/{directory}" for directory in ("include", "src", "tools", f"arch/{os.uname().machine}")]

CHECKS = ["format", "shell", "gcc", "clang", "aarch64", "tidy"]


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files():
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted({ROOT / name for name in names.split("\0") if (ROOT / name).is_file()})


def choose(files, arguments):
    chosen = []
    for argument in arguments:
        path = Path(argument).resolve()
        inside = [file for file in files if path == file or path in file.parents]
        if not inside:
            sys.exit(f"lint: {argument} is not a file or directory of the project")
        chosen += inside
    return sorted(set(chosen)) or files


def is_shell_script(path):
    with open(path, "rb") as file:
        first_line = file.readline(64).rstrip()
    return path.suffix == ".sh" or first_line.startswith(b"#!") and first_line.endswith(b"sh")


def includer_of(header, files):
    """A source file through which the header is checked, its own if it has one."""
    sources = [header.with_suffix(".c")] + [file for file in files if file.suffix == ".c"]
    names = (f'/{header.name}"', f'"{header.name}"', f"/{header.name}>", f"<{header.name}>")
    for source in sources:
        if source.is_file() and any(name in source.read_text() for name in names):
            return source
    return None


def flags_by_source():
    """Maps each source to the distinct ways in which it is compiled."""
    if (BUILD / "build.ninja").exists():
        output_of("ninja", "-C", BUILD, "build.ninja")
    else:
        output_of(ROOT / "tools/setup/configure", BUILD, "-Dasserts=true", "-Dtests=enabled")
    ways = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        flags = [word for word in shlex.split(entry["command"])
                 if word.startswith(("-D", "-U", "-I", "-isystem", "-std=", "-m", "-pthread",
                                     "-fno-builtin", "-fexceptions", "-Wno-"))
                 and not word.endswith(".p")
                 and not word.startswith("-mtls-dialect=")]  # Clang 14 lacks it
        known = ways.setdefault((BUILD / entry["file"]).resolve(), [])
        if flags not in known:
            known.append(flags)
    return ways


@functools.lru_cache(maxsize=None)
def host_triplet():
    return output_of("gcc", "-print-multiarch").strip()


def aarch64_flags(flags):
    """The libraries' headers serve any architecture, so the host's stand in for AArch64's."""
    host = host_triplet()
    return [flag.replace("arch/x86_64", "arch/aarch64") for flag in flags
            if not flag.startswith("-m") and flag != f"-I/usr/include/{host}"
            ] + ["-idirafter", f"/usr/include/{host}", "-idirafter", "/usr/include"]


def tidy_flags(source, flags):
    uses_criterion = ROOT / "tests" in source.parents and "cr_assert" in source.read_text()
    return flags + (["-include", ROOT / "tools/setup/lint-criterion.h"] if uses_criterion else [])


def type_jobs(source, ways):
    for flags in ways:
        yield "gcc", ["gcc", *GCC_WARNINGS, *flags, "-fsyntax-only", source]
        yield "clang", ["clang", *CLANG_WARNINGS, *flags, "-fsyntax-only", source]
    # Only a real compilation assembles inline assembly and gives the optimiser's warnings.
    yield "aarch64", ["aarch64-linux-gnu-gcc", *GCC_WARNINGS, *aarch64_flags(ways[0]),
                      "-O2", "-c", "-o/dev/null", source]


def source_jobs(source, ways):
    if ROOT / "tests" not in source.parents:
        yield from type_jobs(source, ways)
    yield "tidy", ["clang-tidy", "--quiet", source, "--", *tidy_flags(source, ways[0])]


def jobs_for(chosen, files):
    formatted = [file for file in chosen if file.suffix in (".c", ".h", ".cc", ".cpp")]
    scripts = [file for file in chosen if is_shell_script(file)]
    sources = {file for file in chosen if file.suffix == ".c"}
    if chosen != files:
        sources |= {includer_of(file, files) for file in chosen if file.suffix == ".h"} - {None}

    if formatted:
        yield "format", ["clang-format", "--dry-run", "--Werror", *formatted]
    if scripts:
        yield "shell", ["shellcheck", "--external-sources", "--source-path=SCRIPTDIR", *scripts]
    ways = flags_by_source() if sources else {}
    for source in sorted(sources):
        yield from source_jobs(source, ways.get(source, [DEFAULT_FLAGS]))


def run(job):
    check, command = job
    start = time.monotonic()
    result = subprocess.run(command, cwd=BUILD if BUILD.exists() else ROOT, check=False, text=True,
                            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    lines = [line for line in result.stdout.splitlines() if not line.endswith(" generated.")]
    return check, result.returncode == 0, "\n".join(lines), time.monotonic() - start


def main():
    parser = argparse.ArgumentParser(prog="tools/setup/lint", description="Checks the sources.")
    parser.add_argument("paths", nargs="*", metavar="FILE", help="a file or directory (all)")
    parser.add_argument("--only", action="append", choices=CHECKS, help="run just this check")
    arguments = parser.parse_args()

    files = project_files()
    jobs = [job for job in jobs_for(choose(files, arguments.paths), files)
            if job[0] in (arguments.only or CHECKS)]
    seconds, failures = {}, set()
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for check, passed, output, duration in pool.map(run, jobs):
            seconds[check] = seconds.get(check, 0) + duration
            if not passed and (check, output) not in failures:
                failures.add((check, output))
                print(f"--- {check}\n{output}".replace(f"{ROOT}/", ""), flush=True)

    times = ", ".join(f"{check} {total:.0f} s" for check, total in seconds.items())
    print(f"lint: {len(failures)} of {len(jobs)} checks found faults ({times})")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
