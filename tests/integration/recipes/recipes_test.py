#!/usr/bin/env python3
"""Runs the recipes of the porting guide, and checks that the guide shows them as they are.

recipes_test.py run PROGRAM...
recipes_test.py guide PAGE NAME...
"""
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

# Torture makes every safepoint count, so it finds a frame that a recipe lacks.
SETTINGS: list[dict[str, str]] = [{}, {"TINGE_VERIFY": "1"}, {"TINGE_TORTURE": "1"}]


def run(programs: list[str]) -> list[str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TINGE_")}
    problems = []
    for program in programs:
        for settings in SETTINGS:
            done = subprocess.run([program], env=inherited | settings, capture_output=True,
                                  text=True, timeout=60, check=False)
            if done.returncode or done.stderr:
                problems.append(f"{program} with {settings} gave {done.returncode}:\n{done.stderr}")
    return problems


def shown_part(source: Path) -> str:
    """What lies between the opening comment and the checks, less any #include at its start."""
    text = source.read_text().split("*/\n", 1)[1].split('\n#include "recipe.h"')[0]
    return re.sub(r"\A(#include .*\n)+\n", "", text)


def check_guide(page: Path, built: list[str]) -> list[str]:
    blocks = re.findall(r"```c\n(.*?)```", page.read_text(), re.DOTALL)
    parts = {source.stem: shown_part(source) for source in HERE.glob("*.c")}
    return ([f"{name}.c is not built" for name in parts if name not in built]
            + [f"{page} does not show {name}.c as it is:\n{part}"
               for name, part in parts.items() if part not in blocks]
            + [f"{page} has code that is no recipe:\n{block}"
               for block in blocks if block not in parts.values()])


def main() -> None:
    command, *arguments = sys.argv[1:]
    problems = run(arguments) if command == "run" else check_guide(Path(arguments[0]), arguments[1:])
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
