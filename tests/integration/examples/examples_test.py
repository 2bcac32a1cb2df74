#!/usr/bin/env python3
"""Checks of the examples, the guide and the headers. The first argument names the check."""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TINY_HEAP = {"TINGE_MAX_HEAP": "12M", "TINGE_VERIFY": "1", "TINGE_COLLECT_EVERY": "4M"}


def expect(condition, message):
    if not condition:
        sys.exit(f"FAILED: {message}")


def limit_open_files():
    """So that a program which leaves its ports to their finalizers needs them to run."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))


def run(command, settings, status=0):
    """Runs in an empty directory. Returns the process and the collector's statistics."""
    with tempfile.TemporaryDirectory() as directory:
        stats = Path(directory, "stats.json")
        done = subprocess.run([os.path.abspath(word) for word in command], cwd=directory,
                              env={**os.environ, **settings, "TINGE_STATS": str(stats)},
                              preexec_fn=limit_open_files, capture_output=True, text=True,
                              check=False)
        expect(done.returncode == status,
               f"{settings} {command} gave status {done.returncode}\n{done.stdout}{done.stderr}")
        return done, json.loads(stats.read_text())


def expect_collection(mode, stats, subject):
    expect(stats["cycles"] > 0 and stats["reclaimed_bytes"] > 0, f"{subject} was not collected")
    expect((stats["relocated_bytes"] > 0) == (mode != "fixed"),
           f"{subject} moved {stats['relocated_bytes']} bytes in the {mode} mode")


def check_example(mode, program):
    done, stats = run([program], {"TINGE_MAX_HEAP": "32M"})
    expect(done.stdout == f"{sum(range(1000, 10000001, 1000))}\n", f"it printed {done.stdout}")
    expect_collection(mode, stats, "the example")


def check_guide(page, example):
    blocks = re.findall(r"```c\n(.*?)```", Path(page).read_text(), re.DOTALL)
    expect(Path(example).read_text() in blocks, f"{page} has no exact copy of {example}")


def run_scheme_programs(program, directory, settings):
    sources = sorted(Path(directory).glob("*.scm"))
    expect(sources, f"{directory} has no programs")
    for source in sources:
        done, stats = run([program, source], settings)
        expect(done.stdout == source.with_suffix(".expected").read_text(),
               f"{source.name} differs from Guile:\n{done.stdout}{done.stderr}")
        print(f"{source.name}: {stats['cycles']} cycles, {stats['relocated_bytes']} bytes moved")
        yield source.name, stats


def check_scheme(mode, program, directory):
    runs = [stats for _, stats in run_scheme_programs(program, directory, {})]
    expect(any(stats["cycles"] for stats in runs), f"no cycle ran in the {mode} mode")


def check_scheme_tiny_heap(mode, program, directory):
    for name, stats in run_scheme_programs(program, directory, TINY_HEAP):
        expect_collection(mode, stats, name)


def check_scheme_limits(program, source):
    done, _ = run([program, source], {"TINGE_MAX_HEAP": "16M", "TINGE_VERIFY": "1"})
    checks = len(re.findall(r"^\(check ", Path(source).read_text(), re.MULTILINE))
    expect(done.stdout == "#t\n" * checks, f"it printed\n{done.stdout}{done.stderr}")

    for text, key in [("(car 1)", "wrong-type-arg"), ("(list 1", "read-error"),
                      ('"open', "read-error"), (")", "read-error"), ("(if)", "syntax-error"),
                      ("1.5.2", "read-error"), ("281474976710656", "read-error"),
                      ("(lambda (1) 1)", "wrong-type-arg"), ("(" * 3000000, "stack-overflow")]:
        with tempfile.NamedTemporaryFile("w", suffix=".scm") as bad:
            bad.write(text)
            bad.flush()
            done, _ = run([program, bad.name], {}, status=1)
            expect(f"uncaught ({key} " in done.stderr, f"{text[:20]} gave {done.stderr}")


def check_headers(include, source, language, standard, *compiler):
    def compile_with(*flags):
        return subprocess.run([*compiler, "-x", language, f"-std={standard}", "-fsyntax-only",
                               "-I", include, *flags, source],
                              capture_output=True, text=True, check=False)

    for mode in [[], ["-DTINGE_MODE_PLAIN"], ["-DTINGE_MODE_FIXED"]]:
        done = compile_with("-Wall", "-Wextra", "-Werror", "-DMISTAKE=a->value = b->value", *mode)
        expect(done.returncode == 0, f"correct code does not compile with {mode}:\n{done.stderr}")

    for mode, name in [("COLORED", "TINGE_COLORED"), ("PLAIN", "TINGE_PLAIN"), ("FIXED", "TINGE_FIXED")]:
        chosen = subprocess.run([*compiler, "-x", language, "-E", "-P", "-Wundef", "-Werror", "-I", include,
                                 f"-DTINGE_MODE_{mode}", "-"], capture_output=True, text=True, check=True,
                                input="#include <tingegc.h>\n" + "".join(
                                    f'#if TINGE_MODE == TINGE_{each}\n"mode TINGE_{each}"\n#endif\n'
                                    for each in ["COLORED", "PLAIN", "FIXED"])).stdout
        expect(chosen.count('"mode ') == 1 and f'"mode {name}"' in chosen, f"#if does not pick {name}")

    for mistake in ["a->left = b->right", "b->value = a->left->value", "*a = *b",
                    "tinge_store(t, &a->left, b->right)", "void *p = a->left; (void)p",
                    "a = (node *)a->left", "b->value = a->left == b->left", "b->value = a->left == NULL",
                    "tinge_exchange(t, &a->left, b->right)",
                    "const tinge_type bad = TINGE_TYPE(node, value); (void)bad",
                    "int narrow = 0; TINGE_FRAME(t, narrow)"]:
        expect(compile_with(f"-DMISTAKE={mistake}").returncode != 0, f"`{mistake}` compiles")


if __name__ == "__main__":
    globals()["check_" + sys.argv[1].replace("-", "_")](*sys.argv[2:])
