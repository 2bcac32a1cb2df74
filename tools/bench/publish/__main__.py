"""Turns the output of `tinge bench --json` into the README's chart and the documentation's tables.

It prints the tables. With --write it draws docs/latency.svg, and replaces what stands between
<!-- figures: NAME --> and <!-- end of figures --> in README.md and the pages under docs/.
docs/benchmarks.md lists the names."""
import argparse
import re
import sys
from pathlib import Path

sys.dont_write_bytecode = True

import chart
import comparisons as c
import goals
import tables

CHART = "docs/latency.svg"
OPENING = "<!-- figures: "
BLOCK = re.compile(r"^(<!-- figures: ([^\n]+?) -->\n)(?:(?!<!-- figures: ).)*?^(<!-- end of figures -->)",
                   re.M | re.S)


def varied_name(comparison: c.Comparison) -> str:
    if comparison.sweep:
        return f"{comparison.workload} {comparison.sweep}"
    if comparison.has_no_limit:
        return f"{comparison.workload} with no limit"
    factor = comparison.results[0]["plan"].get("heap_factor", 2)
    return comparison.workload + ("" if factor == 2 else f" at {factor:g}")


def block_name(comparison: c.Comparison) -> str:
    return varied_name(comparison) + comparison.seating.suffix


def make_blocks(reports, comparisons, charted, placed):
    """Text by name. `placed` names the markers that the pages have."""
    blocks = {"conditions": tables.conditions(reports), "goals": tables.goals_table(goals.verdicts(comparisons))}
    if default_verdicts := goals.default_verdicts(comparisons):
        blocks["default goals"] = tables.goals_table(default_verdicts)
    for name, wanted in [("one core goals", goals.ONE_CORE_GOALS), ("two core goals", goals.TWO_CORE_GOALS)]:
        if verdicts := goals.confined_verdicts(wanted, comparisons):
            blocks[name] = tables.goals_table(verdicts)
    if charted:
        blocks["chart"] = f"![{tables.escaped(chart.title_of(charted))}]({CHART})"
    if tables.headline_table(comparisons):
        blocks["headline"] = tables.headline_table(comparisons)
    for each in comparisons:
        name = block_name(each) if block_name(each) in placed else "other workloads"
        blocks[name] = "\n\n".join(filter(None, [blocks.get(name), tables.workload_table(each)]))
    return blocks


def read_pages(root):
    pages = {path: path.read_text(encoding="utf-8")
             for path in [root / "README.md", *sorted((root / "docs").glob("*.md"))]}
    for path, text in pages.items():
        if len(re.findall("^" + OPENING, text, re.M)) != len(BLOCK.findall(text)):
            raise c.BadInput(f"{path} has a marker with no <!-- end of figures -->")
    return pages


def rewritten(path, text, blocks):
    def replace(match):
        if match[2] in blocks:
            return f"{match[1]}\n{blocks[match[2]]}\n\n{match[3]}"
        if match[2] == "other workloads":
            return match[1] + match[3]
        print(f"publish: {path.name}: no figures for '{match[2]}', which is left as it was",
              file=sys.stderr)
        return match[0]

    return BLOCK.sub(replace, text)


def publish(options):
    reports = [c.read_report(path) for path in options.files]
    comparisons = [each for report in reports for each in c.comparisons_in(report)]
    pages = read_pages(options.root) if options.write else {}
    placed = {match[2] for text in pages.values() for match in BLOCK.finditer(text)}
    charted = tables.fullest(comparisons, options.chart)
    charted = charted if charted and charted.median(c.TINGE, c.P99) is not None else None
    blocks = make_blocks(reports, comparisons, charted, placed)
    if not options.write:
        print("\n\n".join(text for name, text in blocks.items() if name != "chart"))
        return

    if any(report.get("asserts") for report in reports):
        raise c.BadInput("a file comes from a build with assertions on or optimisation off")
    files = {path: rewritten(path, text, blocks) for path, text in pages.items()}
    if charted:
        files[options.root / CHART] = chart.draw(charted)
    for name in blocks.keys() - placed:
        print(f"publish: no page has a marker for '{name}'", file=sys.stderr)
    for path, text in files.items():
        if text != pages.get(path):
            path.write_text(text, encoding="utf-8")
            print(f"wrote {path}")


def main():
    parser = argparse.ArgumentParser(prog="python3 tools/bench/publish", description=__doc__)
    parser.add_argument("files", nargs="+", metavar="FILE", help="the output of tinge bench --json")
    parser.add_argument("--write", action="store_true", help="rewrite the pages and the chart")
    parser.add_argument("--chart", default="cache-hot", metavar="WORKLOAD",
                        help="whose latency the chart shows (cache-hot)")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[3],
                        metavar="DIRECTORY", help="where README.md and docs/ are")
    try:
        publish(parser.parse_args())
    except (c.BadInput, OSError) as error:
        sys.exit(f"publish: {error}")


if __name__ == "__main__":
    main()
