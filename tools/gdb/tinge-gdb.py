"""Teaches gdb about Tinge's heaps. Load it with `source`, and see `help tinge`."""
import os
import sys


def _load_tinge() -> None:
    """gdb may have come here through a link. Loading twice does nothing."""
    spared, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))
    try:
        __import__("tinge_gdb.commands")
    finally:
        del sys.path[0]
        sys.dont_write_bytecode = spared


_load_tinge()
