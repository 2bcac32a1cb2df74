#!/usr/bin/env python3
"""Every variable of the linked library's upper layers has an owner: see src/base/owner.h."""
import re
import subprocess
import sys

owned, unowned, member = 0, [], ""
for line in subprocess.check_output(["objdump", "-t", sys.argv[1]], text=True).splitlines():
    if "file format" in line:
        member = line.split(":")[0]
    found = re.search(r" O (\S+)\s+\S+\s+(?:\.hidden )?(\S+)$", line)
    if not found or not re.match("(memory|work|blocks|linked)_", member):
        continue
    owned += found[1].startswith("tinge_of_")
    if re.match(r"\.(bss|data)(?!\.rel\.ro)", found[1]) and not found[2].startswith(("__", ".")):
        unowned.append(f"{found[2]} in {member} has no owner")
if not owned and not unowned:
    print("the objects hold no machine code yet, as with link-time optimisation")
    sys.exit(77)
sys.exit("\n".join(unowned) or 0)
