#!/usr/bin/env python3
"""Includes run one way: down the layers of src/, and never round in a circle of headers."""
import graphlib
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src"
SHARED = ["base", "os", "settings", "telemetry", "testing", "memory", "work", "blocks"]
LINKED = SHARED + ["linked/objects", "linked/threads", "linked/roots", "linked/cycle",
                   "linked/references", "linked/control"]
BELOW = {layer: LINKED[:index] for index, layer in enumerate(LINKED)} | {
    "linked/moving": LINKED,
    "linked/fixed": LINKED,
    "linked/api": LINKED + ["linked/moving", "linked/fixed"],
    "unaided": SHARED,
    "unaided/origins": SHARED + ["unaided"],
    "unaided/malloc": SHARED + ["unaided", "unaided/origins"],
    "unaided/libgc": SHARED + ["unaided", "unaided/origins"],
}


def layer_of(name):
    return max((layer for layer in BELOW if name.startswith(layer + "/")), key=len)


includes = {str(path.relative_to(SOURCE)): [name for name in
                                           re.findall(r'^#include "(.*)"', path.read_text(), re.M)
                                           if (SOURCE / name).exists()]
            for path in SOURCE.rglob("*.[ch]")}
assert len(includes) > 100
upwards = [f"{name} includes {other}" for name, others in sorted(includes.items())
           for other in others if layer_of(other) not in [layer_of(name), *BELOW[layer_of(name)]]]
graphlib.TopologicalSorter(includes).prepare()
sys.exit("\n".join(upwards) or 0)
