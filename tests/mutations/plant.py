#!/usr/bin/env python3
"""Plants each bug of bugs.py in a scratch copy of the project, and checks that its test fails.

The status is 1 if a bug no longer applies, does not build, or goes unnoticed.
"""
import argparse
import fnmatch
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from bugs import BUGS  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
SCRATCH = ROOT / "build-mutations"
SOURCE = SCRATCH / "source"
BUILD = SCRATCH / "build"
TEST_SECONDS = 150  # longer than a test waits for another thread before it fails


class Problem(Exception):
    """Why a bug proves nothing."""


def mutated(bug):
    """The text of the bug's file with the bug in it. Any white space matches any other."""
    path = ROOT / bug.file
    if not path.is_file():
        raise Problem(f"there is no {bug.file}")
    pattern = r"\s+".join(re.escape(word) for word in bug.right.split())
    text, count = re.subn(pattern, lambda _: bug.wrong, path.read_text())
    if count != 1:
        raise Problem(f"{bug.file} has this {count} times, not once: {bug.right}")
    return text


def check(bug):
    mutated(bug)
    suite, name = bug.test.split("/")
    declaration = re.compile(rf"\(\s*(?:{suite},\s*)?{name}\s*[,)]")
    sources = (ROOT / bug.program).parent.glob("*.c")
    if not any(declaration.search(source.read_text()) for source in sources):
        raise Problem(f"there is no test {bug.test}")


def copy_project():
    """Brings the scratch copy up to date, touching only what differs so that builds stay short."""
    for directory, subdirectories, names in os.walk(ROOT):
        if Path(directory) == ROOT:
            subdirectories[:] = [name for name in subdirectories
                                 if not name.startswith(("build", "."))]
        for path in (Path(directory, name) for name in names):
            copy = SOURCE / path.relative_to(ROOT)
            if not copy.is_file() or copy.read_bytes() != path.read_bytes():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(path.read_bytes())
                copy.chmod(path.stat().st_mode)


def run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace", check=False, **options)


def build(program):
    # Without assertions, so that it is the test that notices.
    if not (BUILD / "build.ninja").exists():
        result = run("meson", "setup", BUILD, SOURCE, "--buildtype=plain", "-Dasserts=false",
                     "-Dtests=enabled", "-Dtools=enabled")
        if result.returncode:
            sys.exit(result.stdout)
    result = run("ninja", "-C", BUILD, program)
    if result.returncode:
        raise Problem("it does not build:\n" + result.stdout[-2000:])


def passes(bug):
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith("TINGE_")}
    try:
        result = run(BUILD / bug.program, "--color=never", "--filter", bug.test, env=environment,
                     timeout=TEST_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise Problem(f"{bug.test} hung") from error
    if "Tested: 1 " not in result.stdout:
        raise Problem(f"{bug.test} did not run:\n" + result.stdout)
    return result.returncode == 0


def try_sound(bug):
    build(bug.program)
    if not passes(bug):
        raise Problem(f"{bug.test} fails without the bug")


def try_planted(bug):
    copy = SOURCE / bug.file
    copy.write_text(mutated(bug))
    try:
        build(bug.program)
        if passes(bug):
            raise Problem(f"{bug.test} passes with the bug")
    finally:
        copy.write_bytes((ROOT / bug.file).read_bytes())


def problem_of(step, bug):
    try:
        step(bug)
    except Problem as problem:
        return str(problem)
    return None


def choose(patterns):
    for pattern in patterns:
        if not fnmatch.filter((bug.name for bug in BUGS), pattern):
            sys.exit(f"plant.py: no bug is named {pattern}: see --list")
    return [bug for bug in BUGS
            if not patterns or any(fnmatch.fnmatch(bug.name, pattern) for pattern in patterns)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BUG", help="a name or a pattern; default: all")
    parser.add_argument("--check", action="store_true", help="only check that each bug applies")
    parser.add_argument("--list", action="store_true", help="list the bugs and their tests")
    arguments = parser.parse_args()
    bugs = choose(arguments.names)

    if arguments.list:
        for bug in bugs:
            print(f"{bug.name:40} {bug.test}")
        return 0

    problems = {bug: problem_of(check, bug) for bug in bugs}
    if not arguments.check:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        copy_project()
        problems = {bug: problems[bug] or problem_of(try_sound, bug) for bug in bugs}

    print(f"1..{len(bugs)}")
    for number, bug in enumerate(bugs, 1):
        if not arguments.check and not problems[bug]:
            problems[bug] = problem_of(try_planted, bug)
        print(f"{'not ok' if problems[bug] else 'ok'} {number} - {bug.name}", flush=True)
        for line in (problems[bug] or "").splitlines():
            print("# " + line)
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
