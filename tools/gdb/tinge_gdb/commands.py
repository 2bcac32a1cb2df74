"""The commands. Importing this registers them, with the printers."""
from __future__ import annotations

import gdb

from .frames import contexts_of
from .heap import heaps
from .objects import at, lines_of, types_of
from .watch import watch
from .words import Printers, describe, describe_target, target_of, word_of


class Command(gdb.Command):
    def __init__(self, name: str) -> None:
        super().__init__(f"tinge {name}", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        """gdb prints a traceback for any other kind of error."""
        try:
            self.run(argument.strip())
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None

    def run(self, argument: str) -> None:
        raise NotImplementedError


class Prefix(gdb.Command):
    """Look into Tinge's heaps.

See also `help function tinge`."""

    def __init__(self) -> None:
        super().__init__("tinge", gdb.COMMAND_DATA, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f'Undefined tinge command: "{argument}". Try "help tinge".')
        gdb.execute("help tinge")


class Heaps(Command):
    """List the heaps, with their modes and encodings.
Usage: tinge heaps"""

    def run(self, argument: str) -> None:
        found = heaps()
        for heap in found:
            layout = heap.layout
            encoding = (f", pointer tags {layout['tags']:#x}, prefix {layout['prefix']:#x}, "
                        f"spare {layout['free_bits'] & ~layout['all_colors'] & ~7:#x}"
                        if layout["tag_bits"] else "")
            print(f"{heap.title}: {heap.mode}, from {layout['base']:#x} to "
                  f"{layout['base'] + layout['reserved_bytes']:#x}{encoding}")
        if not found:
            print("No heap is running.")


class Show(Command):
    """Print the object that a slot, pointer or value refers to, wherever it is now.
Usage: tinge object EXPRESSION"""

    def run(self, argument: str) -> None:
        if not argument:
            raise gdb.GdbError("Usage: tinge object EXPRESSION")
        value = gdb.parse_and_eval(argument)
        target = target_of(value)
        if not target:
            print(f"{describe(word_of(value), heaps())} refers to no heap")
            return
        print(describe_target(target))
        found = None if target.is_dangling else target.heap.object_at(target.address)
        for line in lines_of(found) if found else []:
            print("  " + line.replace("\n", "\n  "))


class Frames(Command):
    """List the selected thread's frames, innermost first, and its root ranges.
Usage: tinge frames [all]
With `all`, list those of every thread and fiber."""

    def run(self, argument: str) -> None:
        if argument not in ("", "all"):
            raise gdb.GdbError("Usage: tinge frames [all]")
        found = [context for heap in heaps() for context in contexts_of(heap)
                 if argument or context.thread_id == gdb.selected_thread().ptid[1]]
        for context in found:
            print(f"{context.title}, in {context.heap.title}")
            for line in context.lines():
                print("  " + line)
        if not found:
            print("No thread is attached." if argument else "This thread is not attached.")


class Follow(Command):
    """Watch a field of an object, wherever the object moves and through whichever view.
Usage: tinge watch POINTER->MEMBER
       tinge watch POINTER[INDEX]
The watchpoint ends when the object dies."""

    def run(self, argument: str) -> None:
        if not argument:
            raise gdb.GdbError("Usage: tinge watch POINTER->MEMBER")
        watch(argument)


class Current(gdb.Function):
    """$tinge(SLOT) is a pointer to the object that a slot, pointer or value refers to now.
It has the object's own type if gdb knows that. It is a neutral address, which a core can read too."""

    def invoke(self, value: gdb.Value) -> gdb.Value:
        target = target_of(value)
        is_pointer = value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR
        fallback = value.type.strip_typedefs().target() if is_pointer else gdb.lookup_type("void")
        if not target:
            word, among = word_of(value), heaps()
            return at(among[0].foreign(word) if len(among) == 1 else word, fallback)
        if target.is_dangling:
            raise gdb.GdbError(describe_target(target))
        found = target.heap.object_at(target.address)
        kinds = [kind for kind in types_of(found) if kind is not None] if found else []
        return at(target.address, kinds[0] if kinds else fallback)


Prefix()
Heaps("heaps")
Show("object")
Frames("frames")
Follow("watch")
Current("tinge")
gdb.pretty_printers.append(Printers())
