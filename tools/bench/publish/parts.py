"""The runs that the README and docs/results.md are made from."""
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

MOST_RUN_SECONDS = 120


@dataclass(frozen=True)
class Part:
    name: str
    seconds: int  # roughly, on two cores
    arguments: str
    runs: int = 3  # more where a figure is close to its goal, or varies much
    is_usual: bool = True
    is_transcript: bool = False  # the arguments are then commands in the build tree, with semicolons between

    @property
    def file_name(self) -> str:
        return self.name + (".txt" if self.is_transcript else ".json")


# The most important come first. Each has the peers that its goals name, and those that come closest.
PARTS = [
    Part("trees", 275, "trees --sweep no-limit --peers tinge,tinge-fixed,boehm-tuned,zgc-25,g1,go", runs=5),
    Part("splay", 140, "splay --sweep no-limit --peers tinge,boehm-tuned,go", runs=5),
    Part("cache-hot", 170, "cache-hot --sweep no-limit --seconds 3 --compare --peers tinge,boehm-tuned,zgc-25,g1,go"),
    Part("gcbench", 25, "gcbench --peers tinge,tinge-plain,tinge-fixed,boehm-tuned,g1"),
    Part("old-tree", 80, "old-tree --seconds 3 --peers tinge,tinge-fixed,boehm-tuned"),
    Part("scheme", 35, "scheme", runs=7),
    Part("malloc", 70, "malloc large-blocks", runs=7),
    Part("libgc", 125, "clients guile-live", runs=5),
    Part("mark", 25, "mark --peers tinge,boehm", runs=5),
    Part("one-core", 320, "cache-hot --cpus 1 --sweep no-limit --seconds 3"
         " --peers tinge,tinge-unthreaded,boehm-tuned,zgc-25,g1,go", runs=5),
    Part("trees-one-core", 80, "trees --cpus 1 --sweep no-limit --peers tinge,boehm-tuned,g1"),
    Part("splay-one-core", 110, "splay --cpus 1 --sweep no-limit --peers tinge,boehm-tuned,go"),
    Part("programs", 130, "programs --peers glibc,tinge-malloc,tinge-collect,tinge-both,tinge-unreachable"),
    Part("queue", 5, "queue --no-limit"),
    Part("frag", 50, "frag --peers tinge,boehm-tuned"),
    Part("pauses", 55, "pauses weak ephemerons fibers churn"),
    Part("ring", 70, "ring --sweep no-limit --peers tinge,zgc-17,go"),
    Part("cache-light", 115, "cache-light --seconds 4 --peers tinge,tinge-fixed,zgc-25,g1,go"),
    Part("leaks", 50, "lua python gawk xz redis --peers lsan,tinge-leaks"),
    Part("leaking", 65, "leaking", runs=5),
    Part("two-threads", 60, "cache-hot --cpus 2 --threads 2 --split --seconds 3 --peers tinge,go", runs=5),
    Part("tight", 30, "trees ring --heap-factor 1.25"),
    Part("tight-cache", 15, "cache-hot --heap-factor 1.25 --seconds 3"),
    Part("heaps", 25, "tests/hazards/crowd plain enter; tests/hazards/crowd colored idle 1000 64", is_transcript=True),
    Part("interning", 10, "tests/integration/values/interning-colored", is_transcript=True),
    Part("growth", 20, "tests/hazards/scaling colored 200; tests/hazards/scaling colored 2000", is_transcript=True),
    Part("cache-mid", 170, "cache-mid --peers tinge,zgc-25", is_usual=False),
    Part("cache-big", 450, "cache-big --peers tinge,boehm-tuned,g1,go", is_usual=False),
    Part("sleeping", 170, "cache-hot cache-light --cpus 1 --sleep --seconds 4 --peers tinge,tinge-unthreaded,zgc-25,go",
         is_usual=False),
    Part("light-one-core", 100, "cache-light --cpus 1 --seconds 4 --peers tinge,tinge-unthreaded,zgc-25,go",
         is_usual=False),
]


def commit_of(root: Path) -> str | None:
    try:
        return subprocess.run(["git", "-C", root, "rev-parse", "--short", "HEAD"], capture_output=True,
                              text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def benchmark(part: Part, tinge: str, commit: str | None) -> tuple[str, bool]:
    done = subprocess.run([tinge, "bench", *part.arguments.split(), "--runs", str(part.runs), "--json",
                           f"--timeout={MOST_RUN_SECONDS}"], stdout=subprocess.PIPE, check=False)
    if not done.stdout:
        done.check_returncode()
    return json.dumps({**json.loads(done.stdout), "commit": commit}), done.returncode == 0


def transcript(part: Part, tinge: str) -> tuple[str, bool]:
    build = Path(tinge).resolve().parents[2]
    text = ""
    for words in map(str.split, part.arguments.split(";")):
        subprocess.run(["ninja", "-C", build, words[0]], stdout=subprocess.DEVNULL, check=True)
        text += f"$ {' '.join(words)}\n" + subprocess.run(
            [build / words[0], *words[1:]], stdout=subprocess.PIPE, text=True, check=True,
            timeout=MOST_RUN_SECONDS).stdout
    return text, True


def measure(part: Part, tinge: str, directory: Path, commit: str | None) -> bool:
    """Stores whatever the part gave, failed trials too. Returns whether all of it passed."""
    try:
        text, passed = transcript(part, tinge) if part.is_transcript else benchmark(part, tinge, commit)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"publish: {part.name} gave no figures: {error}", file=sys.stderr)
        return False
    unfinished = directory / "unfinished"
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(directory / part.file_name)
    return passed
