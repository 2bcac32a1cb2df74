#!/usr/bin/env python3
"""compile_test.py ROOT COMPILER...: the headers and the guide's example give no warning in C++, and
each mistake is refused."""
from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT, COMPILER = Path(sys.argv[1]), sys.argv[2:]
STRICT = """-Werror -Wall -Wextra -Wpedantic -Wshadow -Wundef -Wconversion -Wsign-conversion
    -Wcast-qual -Wformat=2 -Woverloaded-virtual""".split()
ENCODED = ["-DTINGE_POINTER_PREFIX=0xfff8000000000000", "-DTINGE_POINTER_TAGS=0x0a"]


def check(source: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*COMPILER, "-fsyntax-only", f"-I{ROOT}/include", *flags, source],
                          capture_output=True, text=True, check=False)


def accept(source: Path, *flags: str) -> None:
    done = check(source, *STRICT, *flags)
    if done.returncode:
        sys.exit(f"{source.name} does not compile with {flags}:\n{done.stderr}")


def refuse(source: Path) -> None:
    """An error's notes, which name the line, come before it from gcc and after it from clang."""
    errors = check(source, "-std=c++17").stderr
    marked = {number: found[1] for number, line in enumerate(source.read_text().splitlines(), 1)
              if (found := re.search(r"; +/\* (.*) \*/$", line))}
    assert len(marked) > 5
    for number, message in marked.items():
        if f"{source.name}:{number}:" not in errors or message not in errors:
            sys.exit(f"line {number} is not refused with '{message}':\n{errors}")


accept(HERE / "c_headers.cpp", "-std=c++11")
accept(HERE / "c_headers.cpp", "-std=c++20", "-DTINGE_MODE_PLAIN", *ENCODED)
accept(HERE / "classes.cpp", "-std=c++17", "-DTINGE_MODE_PLAIN", *ENCODED)
with tempfile.TemporaryDirectory() as directory:
    example = Path(directory, "guide.cpp")
    example.write_text("".join(re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.S)))
    accept(example, "-std=c++20", "-fno-exceptions", "-fno-rtti")
refuse(HERE / "mistakes.cpp")
