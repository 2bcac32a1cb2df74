"""A watchpoint that follows a field.

gdb watches all the memory that an expression reads, and evaluates it afresh whenever any of that is
written. So a watch is one expression, which reads

- the heap's count of changes, which the library writes at each flip and when the object dies;
- the field through its one good view, and at its neutral address;
- or in place of both, while the object waits to be moved, its forwarding entry. Nothing can write to
  the object until that is filled.
"""
from __future__ import annotations

import re

import gdb

from .heap import WORD, Heap, Object, heaps_in, number, read
from .words import as_text, target_of, word_of

watches: dict[int, Watch] = {}


def write_word(address: int, word: int) -> None:
    gdb.selected_inferior().write_memory(address, word.to_bytes(WORD, "little"))


def holder_of(expression: str, field: gdb.Value) -> tuple[Object, int, int]:
    """The object that `expression` reaches into, a colored pointer to it, and the field's offset."""
    cuts = [found.start() for found in re.finditer(r"->|\[", expression)][::-1]
    for text in [expression[:cut] for cut in cuts] + [expression.lstrip("*")]:
        try:
            pointer = gdb.parse_and_eval(text)
            if pointer.type.strip_typedefs().code != gdb.TYPE_CODE_PTR:
                continue
        except gdb.error:
            continue
        target = target_of(pointer)
        found = target.heap.object_at(target.address) if target and not target.is_dangling else None
        offset = int(field.address) - int(pointer)
        if found and 0 <= offset < found.payload_bytes:
            return found, with_color(found.heap, word_of(pointer)), offset
    raise gdb.GdbError("That is not a field of a live object. Write POINTER->MEMBER or POINTER[INDEX], "
                       "where the pointer is to the object's start.")


def with_color(heap: Heap, pointer: int) -> int:
    """A neutral address is current, but $tinge() gives one for an object that has yet to move."""
    if pointer != heap.uncolored(pointer):
        return pointer
    stale = pointer | heap.relocated_color()
    return stale if heap.follow(stale).awaits else pointer | heap.good_color(pointer)


def watch(expression: str) -> None:
    if getattr(gdb.selected_inferior().connection, "type", "") == "core":
        raise gdb.GdbError("A core cannot be watched.")
    field = gdb.parse_and_eval(expression)
    if field.address is None:
        raise gdb.GdbError("That is not a field of an object.")
    found, pointer, offset = holder_of(expression, field)
    if offset % WORD + field.type.sizeof > WORD:
        raise gdb.GdbError("That is more than one word. Watch one of its members.")
    is_slot = field.type.sizeof == WORD and (found.slot_at(offset) or found.is_traced)
    (SlotWatch if is_slot else Watch)(found, pointer, offset, field.type)


class Watch(gdb.Breakpoint):
    def __init__(self, found: Object, pointer: int, offset: int, kind: gdb.Type) -> None:
        self.pointer = pointer
        self.offset = offset
        self.heap = heap = found.heap
        self.process = gdb.selected_inferior().pid
        self.owner = gdb.selected_inferior()
        self.name = as_text(found.name)
        self.kind = kind
        first = heap.place("watched_objects")
        cells = range(first, first + WORD * heap.table["most_watches"], WORD)
        taken = [each.cell for each in watches.values()]
        self.cell: int = next((cell for cell in cells if cell not in taken), 0)
        if not self.cell:
            raise gdb.GdbError(f"A heap can have only {len(cells)} watches.")

        self.address = found.address
        self.changes = heap.variable("watch_changes")
        self.contents = read(self.address + self.offset, self.kind.sizeof)
        self.awaits = 0
        self.checked_at = (self.changes, self.address)
        self.is_news = False
        self.key = max(watches, default=0) + 1
        watches[self.key] = self
        write_word(self.cell, self.address)

        places = [f"{heap.place('watch_changes'):#x}"] + [f"$_tinge_place({self.key}, {view})" for view in (0, 1)]
        reads = " + ".join(f"*(unsigned long *) {place}" for place in places)
        try:
            super().__init__(f"$_tinge_field({self.key}, {reads})", gdb.BP_WATCHPOINT, gdb.WP_WRITE)
        except BaseException:
            self.forget()
            raise

    def has_heap(self) -> bool:
        return (gdb.selected_inferior().pid == self.process
                and any(heap.address == self.heap.address for heap in heaps_in(self.heap.table)))

    def forget(self) -> None:
        watches.pop(self.key, None)
        try:
            if self.has_heap() and number(self.cell) == self.address:
                write_word(self.cell, 0)
        except (gdb.error, gdb.GdbError):
            pass  # the process is gone

    def track(self) -> None:
        """Heals the pointer, as a load barrier would. An error makes gdb stop, and end the watch."""
        heap = self.heap
        died = gdb.GdbError(f"The watched {self.name} has died.")
        if not self.has_heap():
            raise died
        changes = heap.variable("watch_changes")
        if changes > self.changes + 1:
            raise gdb.GdbError(f"The watched {self.name} was lost while its watchpoint was disabled. "
                               f"Run `delete {self.number}`.")
        if number(self.cell) != self.address:
            raise died
        self.changes = changes

        target = heap.follow(self.pointer)
        self.awaits = target.awaits
        color = heap.good_color(target.address)
        if target.is_dangling or heap.layout["all_colors"] and not color:
            raise died
        if not self.awaits:
            self.pointer = target.address | color
        if self.address != target.address:
            self.address = target.address
            write_word(self.cell, self.address)

    def place(self, is_colored: bool) -> int:
        self.track()
        start = self.pointer if is_colored and self.heap.mode == "colored" else self.address
        return (self.awaits or start + self.offset) & -WORD

    def meaning(self, contents: bytes) -> object:
        return contents

    def value(self) -> gdb.Value:
        contents = self.contents if self.awaits else read(self.address + self.offset, len(self.contents))
        if contents != self.contents:
            self.is_news = self.meaning(contents) != self.meaning(self.contents)
            self.contents = contents
            if self.is_news and self.checked_at != (self.changes, self.address):
                print("The next change was made earlier: through a stale pointer, by the kernel, or by "
                      "another thread just as the object moved.")
        self.checked_at = (self.changes, self.address)
        return gdb.Value(contents, self.kind)


class SlotWatch(Watch):
    """It is a class of its own, since gdb allows no condition on a watchpoint that has stop()."""

    def meaning(self, contents: bytes) -> object:
        """A heal changes a slot's bits, and not this."""
        heap, word = self.heap, int.from_bytes(contents, "little")
        if heap.refers(word):
            return heap.follow_value(word).address, heap.tags_of(word)
        found = heap.object_at(self.address)
        return heap.foreign(word) if found and found.slot_at(self.offset) else word

    def stop(self) -> bool:
        return self.is_news


class Place(gdb.Function):
    """Internal to `tinge watch`."""

    def invoke(self, key: gdb.Value, view: gdb.Value) -> int:
        return watches[int(key)].place(bool(view))


class Field(gdb.Function):
    """Internal to `tinge watch`."""

    def invoke(self, key: gdb.Value, reads: gdb.Value) -> gdb.Value:
        return watches[int(key)].value()


def forget_deleted(deleted: gdb.Breakpoint) -> None:
    if isinstance(deleted, Watch):
        deleted.forget()


def delete_with_process(event: gdb.ExitedEvent) -> None:
    for each in list(watches.values()):
        if each.owner == event.inferior and each.is_valid():
            each.delete()


Place("_tinge_place")
Field("_tinge_field")
gdb.events.breakpoint_deleted.connect(forget_deleted)
gdb.events.exited.connect(delete_with_process)
