"""The README's chart: one comparison's latency by percentile, as SVG.

It brings its own background, since a site's theme need not be the one that an image is told of."""
import math
import re
from xml.sax.saxutils import escape

import comparisons as c

WIDTH, HEIGHT = 760, 292
LEFT, RIGHT, TOP, BOTTOM = 66, 620, 46, 256
LABEL_PIXELS = 15
MOST_NINES = 4

# peer: (light, dark, dashed), in the colors of `tinge report`
PENS = {
    "glibc": ("#6e7781", "#8d96a0", True),
    "boehm": ("#a86f00", "#f0b43c", True),
    "boehm-tuned": ("#a86f00", "#f0b43c", False),
    "zgc-17": ("#b04fa8", "#dd8fe0", True),
    "zgc-25": ("#b04fa8", "#dd8fe0", False),
    "g1": ("#cf3a12", "#ff7056", False),
    "go": ("#00815f", "#35c99a", False),
    c.TINGE: ("#0b62c9", "#58a6ff", False),
}


def style():
    def scheme(back, rule, text, which):
        pens = "".join(f".{peer}{{color:{pen[which]}}}" for peer, pen in PENS.items())
        return f"svg{{color:{text}}}rect{{fill:{back};stroke:{rule}}}line{{stroke:{rule}}}{pens}"

    return ("<style>text{font:13px system-ui,sans-serif;fill:currentColor}"
            "polyline{fill:none;stroke:currentColor;stroke-width:1.8;stroke-linejoin:round}"
            "path{stroke:currentColor;opacity:.4}"
            ".tinge polyline{stroke-width:3.5}.tinge text,.title{font-weight:700}\n"
            + scheme("#fff", "#dde2e7", "#424a53", 0) + "\n@media(prefers-color-scheme:dark){"
            + scheme("#0d1117", "#2b323b", "#c3ccd5", 1) + "}</style>")


def curve(latency):
    """(nines, nanoseconds), with the maximum one nine beyond the last percentile."""
    points = [(MOST_NINES + 1, latency["max_ns"])]
    for key, value in latency.items():
        digits = re.fullmatch(r"p(\d\d+)_ns", key)
        nines = -math.log10(1 - float("0." + digits[1])) if digits else math.inf
        if nines <= MOST_NINES + 1e-6:
            points.append((nines, value))
    return sorted((nines, max(value, 1)) for nines, value in points)


def x_of(nines):
    least = math.log10(2)
    return LEFT + (RIGHT - LEFT) * (nines - least) / (MOST_NINES + 1 - least)


def y_of(time_ns, powers):
    return BOTTOM - (BOTTOM - TOP) * (math.log10(time_ns) - powers[0]) / (powers[-1] - powers[0])


def text(x, y, words, anchor="start", more=""):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def axes(powers):
    for power in powers:
        y, unit = y_of(10**power, powers), min(power // 3, 3)
        yield f'<line x1="{LEFT}" x2="{RIGHT}" y1="{y:.0f}" y2="{y:.0f}"/>'
        yield text(LEFT - 8, y + 4, f"{10**(power - 3 * unit)} {['ns', 'µs', 'ms', 's'][unit]}", "end")
    ticks = [(math.log10(2), "median"), (MOST_NINES + 1, "worst")]
    ticks += [(nines, f"p{100 - 10**(2 - nines):g}") for nines in range(1, MOST_NINES + 1)]
    for nines, label in ticks:
        yield f'<line x1="{x_of(nines):.0f}" x2="{x_of(nines):.0f}" y1="{TOP}" y2="{BOTTOM + 5}"/>'
        yield text(x_of(nines), BOTTOM + 22, label, "middle")


def spread(wanted):
    """Places for the labels, in order, each near the one that it wants and none on another."""
    groups = []
    for y in sorted(wanted):
        groups.append([y])
        while len(groups) > 1 and first_place(groups[-1]) < (
                first_place(groups[-2]) + len(groups[-2]) * LABEL_PIXELS):
            groups[-2:] = [groups[-2] + groups[-1]]
    return [first_place(group) + i * LABEL_PIXELS for group in groups for i in range(len(group))]


def first_place(group):
    return max(sum(group) / len(group) - (len(group) - 1) * LABEL_PIXELS / 2, TOP)


def lines(curves, powers):
    ends = {peer: y_of(points[-1][1], powers) for peer, points in curves.items()}
    places = dict(zip(sorted(ends, key=ends.get), spread(ends.values())))
    for peer, points in curves.items():
        path = " ".join(f"{x_of(nines):.1f},{y_of(value, powers):.1f}" for nines, value in points)
        dashes = ' stroke-dasharray="6 4"' if PENS[peer][2] else ""
        yield (f'<g class="{peer}"><polyline points="{path}"{dashes}/>'
               f'<path d="M{RIGHT + 3} {ends[peer]:.1f}L{RIGHT + 19} {places[peer]:.1f}"/>'
               + text(RIGHT + 23, places[peer] + 4, c.peer_name(peer)) + "</g>")


def title_of(comparison):
    plan = comparison.results[0]["plan"]
    return (f"Latency of {comparison.workload}: {plan['rate']:,} requests a second, "
            f"in a heap of twice the live data")


def draw(comparison):
    curves = {peer: curve(comparison.result(peer)["median"]["latency"]) for peer in PENS
              if comparison.median(peer, c.P99) is not None}
    values = [math.log10(value) for points in curves.values() for _, value in points]
    powers = range(math.floor(min(values)), math.floor(max(values)) + 2)
    title = title_of(comparison)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" '
        f'height="{HEIGHT}" role="img"><title>{escape(title)}</title>',
        style(),
        f'<rect x=".5" y=".5" width="{WIDTH - 1}" height="{HEIGHT - 1}" rx="6"/>',
        text(14, 24, title, more=' class="title"'),
        *axes(powers), *lines(curves, powers), "</svg>\n"])
