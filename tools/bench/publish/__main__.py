"""Turns the output of `tinge bench --json` into the README's chart and the documentation's tables.

It prints the tables. With --write it draws docs/latency.svg, and replaces what stands between
<!-- figures: NAME --> and <!-- end of figures --> in README.md and the pages under docs/.
With --measure it first runs the benchmarks. docs/benchmarks.md has the details."""
import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True

import comparisons as c
import parts
import tables

CHART = "docs/latency.svg"
OTHERS = "other workloads"
OPENING = "<!-- figures: "
BLOCK = re.compile(r"^(<!-- figures: ([^\n]+?) -->\n)(?:(?!<!-- figures: ).)*?^(<!-- end of figures -->)",
                   re.M | re.S)


def find_tinge(options: argparse.Namespace) -> str:
    found = (shutil.which(options.tinge) if options.tinge
             else shutil.which(options.root / "build/tools/tinge/tinge") or shutil.which("tinge"))
    if not found:
        raise c.BadInput("the tinge command was not found: build it, or name it with --tinge")
    return str(found)


def draw(comparison: c.Comparison, tinge: str) -> str:
    done = subprocess.run([tinge, "report", "--svg", "-"], stdout=subprocess.PIPE, encoding="utf-8", check=False,
                          input=json.dumps({**comparison.report, "results": comparison.results}))
    if done.returncode:
        raise c.BadInput(f"{tinge} could not draw the chart")
    return done.stdout


def make_blocks(reports: list[dict], comparisons: list[c.Comparison], placed: set[str]) -> dict[str, str]:
    """Text by name. `placed` names the markers that the pages have."""
    blocks = {"conditions": tables.conditions(reports), "goals": tables.goals_tables(comparisons)}
    if headline := tables.headline_table(comparisons):
        blocks["headline"] = headline
    for name in dict.fromkeys(map(tables.table_name, comparisons)):
        text = tables.workload_table([each for each in comparisons if tables.table_name(each) == name])
        if name in placed:
            blocks[name] = text
        else:
            blocks[OTHERS] = f"{blocks.get(OTHERS, '')}\n\n### {tables.escaped(name)}\n\n{text}".lstrip()
    return blocks


def read_pages(root: Path) -> dict[Path, str]:
    pages = {path: path.read_text(encoding="utf-8")
             for path in [root / "README.md", *sorted((root / "docs").glob("*.md"))]}
    for path, text in pages.items():
        if len(re.findall("^" + OPENING, text, re.M)) != len(BLOCK.findall(text)):
            raise c.BadInput(f"{path} has a marker with no <!-- end of figures -->")
    return pages


def rewritten(path: Path, text: str, blocks: dict[str, str], is_whole: bool) -> str:
    """If `is_whole`, nothing from an earlier measurement stays."""
    def replace(match: re.Match) -> str:
        if match[2] == OTHERS and OTHERS not in blocks:
            return match[1] + match[3]
        if match[2] in blocks or is_whole:
            return f"{match[1]}\n{blocks.get(match[2], 'Not measured.')}\n\n{match[3]}"
        print(f"publish: {path.name}: no figures for '{match[2]}', which is left as it was", file=sys.stderr)
        return match[0]

    return BLOCK.sub(replace, text)


def publish(paths: list[Path], options: argparse.Namespace, transcripts: dict[str, str]) -> None:
    reports = [c.read_report(path) for path in paths]
    comparisons = [each for report in reports for each in c.comparisons_in(report)]
    pages = read_pages(options.root) if options.write else {}
    placed = {match[2] for text in pages.values() for match in BLOCK.finditer(text)}
    blocks = make_blocks(reports, comparisons, placed) | transcripts
    if not options.write:
        print("\n\n".join(blocks.values()))
        return

    if any(report.get("asserts") for report in reports):
        raise c.BadInput("a file comes from a build with assertions on or optimisation off")
    files = {}
    charted = c.fullest(comparisons, options.chart, c.USUAL)
    if charted and charted.median(c.TINGE, c.P99) is not None:
        files[options.root / CHART] = draw(charted, find_tinge(options))
        blocks["chart"] = f"![Latency of {tables.escaped(options.chart)}, in a heap of twice the live data]({CHART})"
    files |= {path: rewritten(path, text, blocks, bool(options.measure)) for path, text in pages.items()}
    for name in blocks.keys() - placed:
        print(f"publish: no page has a marker for '{name}'", file=sys.stderr)
    for path, text in files.items():
        if text != pages.get(path):
            path.write_text(text, encoding="utf-8")
            print(f"wrote {path}")


def measure(options: argparse.Namespace) -> bool:
    """Runs the parts, and publishes all that the directory then holds. Returns whether all passed."""
    tinge, commit = find_tinge(options), parts.commit_of(options.root)
    deadline = time.monotonic() + 60 * options.minutes
    spoiled = []
    if options.write:
        read_pages(options.root)
    options.measure.mkdir(parents=True, exist_ok=True)
    try:
        for part in options.parts:
            start = time.monotonic()
            if start + part.seconds > deadline:
                spoiled.append(f"{part.name} (no time)")
                continue
            if not parts.measure(part, tinge, options.measure, commit):
                spoiled.append(part.name)
            print(f"publish: {part.name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    except KeyboardInterrupt:
        spoiled.append("the rest (interrupted)")
    if spoiled:
        print("publish: incomplete: " + ", ".join(spoiled), file=sys.stderr)
    stored = {part: path for part in parts.PARTS if (path := options.measure / part.file_name).exists()}
    if paths := [path for part, path in stored.items() if not part.is_transcript]:
        publish(paths, options, {part.name: f"```\n{path.read_text(encoding='utf-8')}```"
                                 for part, path in stored.items() if part.is_transcript})
    elif not spoiled:
        raise c.BadInput(f"{options.measure} holds no benchmark's figures")
    return not spoiled


def named_parts(text: str) -> list[parts.Part]:
    known = {part.name: [part] for part in parts.PARTS} | {"all": parts.PARTS, "none": []}
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
    return [part for name in names for part in known[name]]


def main() -> None:
    listing = "\n".join(f"  {part.name + ' *' * (not part.is_usual):<18}{part.seconds:>4} s  {part.arguments}"
                        for part in parts.PARTS)
    parser = argparse.ArgumentParser(prog="python3 tools/bench/publish", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter,
                                     epilog="parts, in order (* runs only if it is asked for):\n" + listing)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="the output of tinge bench --json")
    parser.add_argument("--write", action="store_true", help="rewrite the pages and the chart")
    parser.add_argument("--measure", type=Path, metavar="DIRECTORY",
                        help="run the parts, keep their JSON there, and use every part that it holds")
    parser.add_argument("--parts", type=named_parts, default=[part for part in parts.PARTS if part.is_usual],
                        metavar="A,B", help="run these parts; or all, or none")
    parser.add_argument("--minutes", type=float, default=float("inf"), metavar="N",
                        help="start no part that would end later")
    parser.add_argument("--tinge", metavar="PATH", help="the command (that of build/, or else of PATH)")
    parser.add_argument("--chart", default="cache-hot", metavar="WORKLOAD",
                        help="whose latency the chart shows (cache-hot)")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[3],
                        metavar="DIRECTORY", help="where README.md and docs/ are")
    options = parser.parse_args()
    if bool(options.files) == bool(options.measure):
        parser.error("give either files or --measure")
    try:
        if options.files:
            publish(options.files, options, {})
        elif not measure(options):
            sys.exit(1)
    except (c.BadInput, OSError) as error:
        sys.exit(f"publish: {error}")


if __name__ == "__main__":
    main()
