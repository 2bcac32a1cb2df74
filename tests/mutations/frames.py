#!/usr/bin/env python3
"""Deletes each frame of the Scheme example in turn, and checks that torture stops a program.

Every frame counts as needed: none is excused, even if no program reaches it. A frame is caught only
if Tinge stops the program for a stale pointer, and not by a crash or by wrong output. The programs
that reach a frame are tried in order of how soon they do, each for a limited time. The unchanged
interpreter must then get at least as far in each, without being stopped.

The status is 1 if fewer than 95% are caught.
"""
import argparse
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCHEME = ROOT / "tools/examples/scheme"
FRAME = re.compile(r"^ *TINGE_(?:VALUE_)?FRAME\(.*\);$", re.M)
GOAL = 0.95

# In place of a frame's line: says how much had been allocated when it was first reached.
PROBE = ("{{ static _Atomic int seen; if (!seen && !seen++) {{ tinge_stats now; "
         "int dprintf(int, const char *, ...); tinge_stats_get(&now, sizeof now); "
         'dprintf(2, "reached {name} %zu\\n", (size_t)now.allocated_bytes); }} }} {line}')


@dataclass(frozen=True)
class Frame:
    file: Path
    start: int
    end: int
    name: str


@dataclass(frozen=True)
class Outcome:
    status: int
    errors: str
    seconds: float

    def is_stale(self) -> bool:
        return self.status == -signal.SIGABRT and bool(
            re.search(r"tinge: fatal: .*stale", self.errors))


def find_frames() -> list[Frame]:
    frames = []
    for file in sorted(SCHEME.glob("*.c")):
        text = file.read_text()
        found = list(FRAME.finditer(text))
        if len(found) != text.count("FRAME("):
            sys.exit(f"{file} has a frame that is not alone on one line")
        frames += [Frame(file, match.start(), match.end(),
                         f"{file.name}:{text.count(chr(10), 0, match.start()) + 1}")
                   for match in found]
    return frames


class Workshop:
    def __init__(self, build: Path, mode: str, scratch: Path) -> None:
        self.library, self.mode, self.scratch = build / "src", mode, scratch
        self.reporter = build / "tools/leaks/tinge-leak-report"
        prelude = subprocess.check_output([SCHEME / "embed.sh", SCHEME / "prelude.scm"], text=True)
        sources = {file.name: file.read_text() for file in SCHEME.glob("*.c")}
        self.objects = {name: self.compile(name, text, "whole")
                        for name, text in (sources | {"prelude.c": prelude}).items()}

    def compile(self, name: str, text: str, variant: str) -> Path:
        source = self.scratch / variant / name
        source.parent.mkdir(exist_ok=True)
        source.write_text(text)
        subprocess.run(["cc", "-O2", "-g", "-w", f"-DTINGE_MODE_{self.mode.upper()}",
                        f"-I{ROOT / 'include'}", f"-I{SCHEME}", "-c", name],
                       cwd=source.parent, check=True)
        return source.with_suffix(".o")

    def link(self, variant: str, changed: dict[str, str]) -> Path:
        objects = self.objects | {name: self.compile(name, text, variant)
                                  for name, text in changed.items()}
        program = self.scratch / f"scheme-{variant}"
        subprocess.run(["cc", "-pthread", "-o", program, *objects.values(), f"-L{self.library}",
                        f"-Wl,-rpath,{self.library}", "-ltingegc", "-lm"], check=True)
        return program

    def run(self, interpreter: Path, program: Path, torture: int, seconds: int) -> Outcome:
        """The limit is on processor time, so that a busy machine gives the same answers."""
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

        settings = {"TINGE_LEAK_REPORTER": str(self.reporter)}
        if torture:
            settings["TINGE_TORTURE"] = str(torture)
        before = os.times()
        done = subprocess.run([interpreter, program], env=settings, cwd=self.scratch, check=False,
                              preexec_fn=limit, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                              text=True, errors="replace")
        after = os.times()
        return Outcome(done.returncode, done.stderr,
                       after.children_user + after.children_system -
                       before.children_user - before.children_system)


def programs_that_reach(shop: Workshop, frames: list[Frame]) -> dict[str, list[Path]]:
    texts = {frame.file.name: frame.file.read_text() for frame in frames}
    for frame in reversed(frames):
        text = texts[frame.file.name]
        probe = PROBE.format(name=frame.name, line=text[frame.start:frame.end])
        texts[frame.file.name] = text[:frame.start] + probe + text[frame.end:]

    interpreter = shop.link("probed", texts)
    reaches = sorted((int(allocated), name, program)
                     for program in (SCHEME / "programs").glob("*.scm")
                     for name, allocated in re.findall(r"reached (\S+) (\d+)",
                                                       shop.run(interpreter, program, 0, 60).errors))
    return {frame.name: [program for _, name, program in reaches if name == frame.name]
            for frame in frames}


def try_frame(shop: Workshop, frame: Frame, programs: list[Path], seconds: int,
              furthest: dict[Path, float]) -> bool:
    text = frame.file.read_text()
    interpreter = shop.link("mutant", {frame.file.name: text[:frame.start] + text[frame.end:]})

    for program in programs:
        outcome = shop.run(interpreter, program, 1, seconds)
        if outcome.is_stale():
            place = re.search(r" at \S*?(\w+\.[ch]:\d+)", outcome.errors)
            print(f"caught {frame.name} in {program.name} after {outcome.seconds:.1f} s, "
                  f"at {place[1] if place else 'no line'}", flush=True)
            furthest[program] = max(furthest.get(program, 0), outcome.seconds)
            return True
    print(f"MISSED {frame.name}, which {len(programs)} programs reach", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", nargs="?", type=Path, help="a build directory")
    parser.add_argument("--mode", choices=["colored", "plain"], default="colored",
                        help="the fixed mode needs only the frames that keep an object alive")
    parser.add_argument("--seconds", type=int, default=60, help="for each program")
    parser.add_argument("--only", nargs="+", metavar="FILE:LINE")
    parser.add_argument("--check", action="store_true", help="only find the frames")
    options = parser.parse_args()

    frames = find_frames()
    if options.check:
        print(f"the example has {len(frames)} frames")
        return 0 if len(frames) >= 20 else 1
    if not options.build:
        parser.error("a build directory is needed")

    with tempfile.TemporaryDirectory() as scratch:
        shop = Workshop(options.build.resolve(), options.mode, Path(scratch))
        programs = programs_that_reach(shop, frames)
        frames = [frame for frame in frames if frame.name in (options.only or programs)]
        furthest: dict[Path, float] = {}
        caught = sum(try_frame(shop, frame, programs[frame.name], options.seconds, furthest)
                     for frame in frames)
        whole = shop.link("whole", {})
        for program, seconds in furthest.items():
            outcome = shop.run(whole, program, 1, int(seconds * 1.25) + 2)
            if outcome.status not in (0, -signal.SIGKILL):
                sys.exit(f"{program.name} fails with every frame in place:\n{outcome.errors}")
    print(f"{caught} of {len(frames)} caught")
    return 0 if frames and caught >= GOAL * len(frames) else 1


if __name__ == "__main__":
    sys.exit(main())
