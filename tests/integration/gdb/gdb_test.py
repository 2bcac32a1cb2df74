#!/usr/bin/env python3
"""gdb_test.py SCRIPT SUBJECT LIBRARY MODE default|encoded|c++: the gdb script, in gdb, on a process and
its core."""
from __future__ import annotations

import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
MOST_CORE_BYTES = 256 << 20
SCRIPT, SUBJECT, LIBRARY = (os.path.abspath(path) for path in sys.argv[1:4])
MODE, VARIANT = sys.argv[4:]
MOVES = MODE != "fixed"
IS_ENCODED = VARIANT == "encoded"

AT = r"at 0x[0-9a-f]+"
TAGS = "tags 0xfff8000000000001"
NOTES = ", ".join([TAGS] * IS_ENCODED + ["moved from 0x[0-9a-f]+"] * MOVES)
STALE = rf" \({NOTES}\)" if NOTES else ""
ANY_NOTES = r"( \([^)]*\))?"
EVERY_ROOT = ("python print(sum(int(gdb.parse_and_eval(f'$tinge(roots[{i}])->value')) == 1000 + i "
              "for i in range(0, 300, 7)))")

# Commands that work alike on a process and a core, and all that each must print.
LOOKS = [
    ("print roots[0]", rf"\$\d+ = cell {AT}{STALE}"),
    (EVERY_ROOT, "43"),
    ("print $tinge(abroad)->value", r"\$\d+ = 555"),
    ("print medium", rf"\$\d+ = bytes\[300000\] {AT}{STALE}"),
    ("print ((long *) $tinge(medium))[9]", r"\$\d+ = 99"),
    ("print $tinge(all)[299]", rf"\$\d+ = cell {AT}{ANY_NOTES}"),
    ("print $tinge($tinge(shelved)->alive)->value", r"\$\d+ = 1001"),
    ("print $tinge($tinge(shelved)->object)->value", r"\$\d+ = 1002"),
    ("print $tinge($tinge(shelved)->rest[1])->value", r"\$\d+ = 1003"),
    ("tinge object calls[1].closure", rf"cell {AT}\n  {{next = NULL, value = 1005}}"),
    ("tinge object shelved",
     rf"shelf\[2\] {AT}{ANY_NOTES}\n  {{foreign = 0x[0-9a-f]+ <outside>, immediate = 0x2d, real = "
     + (r"0x4045400000000000 \(the double 42.5\)" if IS_ENCODED else "NULL")
     + rf", alive = weak cell {AT}{ANY_NOTES}, dead = weak "
     + (r"0xfff8000000000001 \(cleared\)" if IS_ENCODED else "NULL")
     + rf", object = tag 6, cell {AT}{ANY_NOTES}, bits = tag 3, bits 0xabc, rest = \w+}}\n"
     + rf"  {{NULL, cell {AT}{ANY_NOTES}}}"),
    ("tinge object nameless",
     rf"odd\\x1b\[2J\\n\\xff {AT}{ANY_NOTES}\n  \+0: cell {AT}{ANY_NOTES}\n  \+8: 0x77"),
    ("tinge object &outside", r"0x[0-9a-f]+ <outside> refers to no heap"),
    ("tinge object large + 1", r"0x[0-9a-f]+ \(no object begins there\)"),
    ("tinge object calls", r"A call \[2\] is not a slot, a pointer or a value\."),
    ("tinge object nonsense", r'No symbol "nonsense" in current context\.'),
    ("tinge heaps", rf"heap 1: {MODE}, from .*\nthe default heap: {MODE}, from .*"),
    ("tinge frames",
     rf"thread \d+, handle \w+, in heap 1\n  frame at .*subject.c:\d+\n    foreigner = cell {AT}\n"
     rf"thread \d+, handle \w+, in the default heap\n  frame at .*subject.c:\d+\n"
     rf"    all = references\[300\] {AT}\n    large = bytes\[300000\] {AT}\n"
     rf"    stack = tinge_stack\[4\] {AT}\n  open stack {AT}\n    \[0\] = cell {AT}{ANY_NOTES}\n"
     rf"  range \w+\n    \[1\]\+8 = cell {AT}"),
    ("tinge frames all", rf"(?s).*\nfiber \w+, parked, in the default heap\n[^\n]*\n    in_fiber = cell {AT}"),
]

CHANGES = 12
DONE = r"(?s).*exited normally.*"
TO_RELOCATE_START = [
    ("python epoch = sys.modules['tinge_gdb.heap'].heaps()[-1].place('epoch')", ""),
    ("python gdb.execute(f'watch *(long *) {epoch}')", r"Hardware watchpoint 3: .*"),
    *[("continue", r"(?s).*New value.*")] * 2,
    ("delete 3", ""),
    ("tinge frames", rf"(?s).*\n    holder = cell {AT} \(about to move\)"),
    ("frame function change_slot", r"(?s).*change_slot.*"),
]
WATCHES = [
    ("tinge watch outside", r"That is not a field of a live object\..*"),
    ("tinge watch $tinge(shelved)->object", r"That is more than one word\..*"),
    ("continue", r"(?s).*Breakpoint 1, stop.*"),
    ("up", r"(?s).*change_value.*"),
    ("tinge watch watched->value", r"Hardware watchpoint 2: .*"),
    ("condition 2 writes != 2", ""),
    *[("continue", rf"(?s)\s*Hardware watchpoint 2: [^\n]*\n\nOld value = {old}\nNew value = {old + 1}\n"
                   r"change_value .*") for old in range(CHANGES) if old != 1],
    ("continue", r"(?s)The next change was made earlier.*New value = 99\n.*" if MODE == "colored"
     else r"(?s)\s*Hardware watchpoint 2.*New value = 99\nchange_value .*"),
    ("continue", r"(?s).*The watched cell has died\..*Watchpoint 2 deleted.*"),
    ("output moves_seen", "[1-9]" if MOVES else "0"),
    ("output views_seen", "[3-6]" if MODE == "colored" else "0"),
    ("continue", r"(?s).*Breakpoint 1, stop.*"),
    ("up", r"(?s).*change_slot.*"),
    *(TO_RELOCATE_START if MOVES else []),
    ("tinge watch holder->next", r"Hardware watchpoint \d: .*"),
    ("continue", rf"(?s)\s*Hardware watchpoint \d: [^\n]*\n\nOld value = cell {AT}[^\n]*\n"
                 rf"New value = bytes\[5\] {AT}.*"),
    ("continue", DONE),
]

CLASSES = [
    ("print global", rf"\$1 = node<int> {AT}{STALE}"),
    ("print held", rf"\$2 = node<int> {AT}"),
    ("tinge object global", rf"node<int> {AT}{STALE}\n  {{.*, value = 7, next = node<int> {AT}{ANY_NOTES}}}"),
    ("tinge object all", rf"tinge::array<.*>\[2\] {AT}\n  {{weak NULL, weak node<int> {AT}{ANY_NOTES}}}"),
]


def debug(steps: list[tuple[str, str]], directory: str, *files: str) -> None:
    """Runs each command, and matches what it prints."""
    commands = [word for command, _ in steps for word in ("-ex", "echo <next>\\n", "-ex", command)]
    output = subprocess.run(
        ["gdb", "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", f"source {SCRIPT}",
         "-iex", "set print thread-events off", "-iex", "set may-call-functions off",
         "-iex", f"set environment LD_PRELOAD {'' if IS_ENCODED else './stripped.so'}",
         "-iex", "set startup-with-shell off", *commands, *files],
        cwd=directory, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", check=False).stdout
    if "ptrace: Operation not permitted" in output:
        sys.exit(SKIPPED)
    answers = output.split("<next>\n")[1:]
    for (command, wanted), answer in zip(steps, answers):
        if "Could not insert hardware" in answer or re.match(r"Watchpoint 2: ", answer):
            print("this machine has no hardware watchpoints")
            sys.exit(SKIPPED)
        if not re.fullmatch(wanted, answer.rstrip("\n")):
            sys.exit(f"`{command}` printed\n{answer}\nand not\n{wanted}")
    if len(answers) != len(steps):
        sys.exit(f"gdb ended early:\n{output}")


def main() -> None:
    if not shutil.which("gdb") or subprocess.run(["gdb", "-nx", "-batch", "-ex", "python pass"],
                                                 check=False).returncode:
        sys.exit(SKIPPED)
    # A core that held the heap's reserved addresses would fill the disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (MOST_CORE_BYTES, MOST_CORE_BYTES))
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["strip", "-o", Path(directory, "stripped.so"), LIBRARY], check=True)
        if VARIANT == "c++":
            debug([("break stop", ".*"), ("run", "(?s).*"), ("up", "(?s).*main.*"), *CLASSES], directory, SUBJECT)
            return
        library = r"(?s).*" if IS_ENCODED else r"(?s)(?!.*libtingegc).*Yes \(\*\) +\./stripped\.so.*"
        debug([("tinge heaps", r"There is no process or core\."), ("break stop", r"Breakpoint 1 .*"),
               ("run", r"(?s).*Breakpoint 1, stop.*"), ("info sharedlibrary", library),
               ("up", r"(?s).*in show .*"), *LOOKS, ("gcore core", r"(?s)(?!.*Failed to write).*Saved corefile core"), *WATCHES],
              directory, SUBJECT)
        debug([("up", r"(?s).*in show .*"), *LOOKS,
               ("tinge watch $tinge(roots[0])->value", r"A core cannot be watched\.")],
              directory, SUBJECT, "core")


main()
