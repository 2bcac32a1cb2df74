"""Finding the heaps, and the object that a word refers to now.

This follows src/memory/address.h and src/linked/moving/forward.h. Every offset comes from the table
in src/linked/api/inspect/debug_layout.c. Memory is read at neutral addresses, as a core has no other.
"""
from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Iterator

import gdb

VERSION = 1
WORD = 8
ENTRY = struct.Struct("<32sQ")
GROUP_BITS = 128
SMALL_SHIFT = 3
MODES = {1: "colored", 2: "plain", 3: "fixed"}


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def number(address: int, size: int = WORD) -> int:
    return int.from_bytes(read(address, size), "little")


def string(address: int, most: int = 4096) -> bytes:
    """It reads in aligned pieces, since the next page may not exist."""
    found = b""
    while b"\0" not in found and len(found) < most:
        at = address + len(found)
        found += read(at, 64 - at % 64)
    return found.split(b"\0")[0]


def chain(first: int, link_offset: int) -> Iterator[int]:
    """The members of a linked list, which a damaged program may have bent into a circle."""
    seen = set()
    while first and first not in seen:
        seen.add(first)
        yield first
        first = number(first + link_offset)


@lru_cache(maxsize=None)
def table_at(address: int) -> dict[str, int]:
    version = number(address)
    if version != VERSION:
        raise gdb.GdbError(f"This script reads version {VERSION} of Tinge's layout, and the library "
                           f"has version {version}. Use the script that was installed with it.")
    entries: dict[str, int] = {}
    while True:
        address += ENTRY.size if entries else WORD
        name, value = ENTRY.unpack(read(address, ENTRY.size))
        if not name[0]:
            return entries
        entries[name.rstrip(b"\0").decode()] = value


gdb.events.new_objfile.connect(lambda event: table_at.cache_clear())


def heaps() -> list[Heap]:
    """Oldest first."""
    if not gdb.selected_inferior().pid:
        raise gdb.GdbError("There is no process or core.")
    try:
        address = int(gdb.parse_and_eval("(unsigned long) &tinge_debug_layout"))
    except gdb.error:
        raise gdb.GdbError("Tinge is not loaded, or is linked into a file that has no symbols.") from None
    return heaps_in(table_at(address))


def heaps_in(table: dict[str, int]) -> list[Heap]:
    return [Heap(table, at) for at in chain(number(table["first_heap"]), table["heap.next"])][::-1]


@dataclass(frozen=True)
class Target:
    """Where a pointer leads."""

    heap: Heap
    address: int  # neutral, and current
    named: int  # the neutral address that the pointer itself has
    awaits: int = 0  # the forwarding entry that is filled when it moves, if it is about to
    is_dangling: bool = False


class Heap:
    def __init__(self, table: dict[str, int], address: int) -> None:
        self.table = table
        self.address = address

    def place(self, variable: str) -> int:
        return self.table[variable] + self.address - self.table["default_heap"]

    def variable(self, name: str) -> int:
        return number(self.place(name))

    def member(self, address: int, name: str, size: int = WORD) -> int:
        return number(address + self.table[name], size)

    @cached_property
    def layout(self) -> dict[str, int]:
        return {name: self.variable(name)
                for name in ("base", "reserved_bytes", "all_colors", "finalizable", "stray_colors",
                             "young_colors", "tags", "tag_bits", "prefix", "free_bits")}

    @property
    def mode(self) -> str:
        return MODES[self.member(self.address, "heap.build") & 3]

    @property
    def title(self) -> str:
        count = number(self.place("heap_number"), 4)
        return f"heap {count}" if count else "the default heap"

    def contains(self, address: int) -> bool:
        return 0 <= address - self.layout["base"] < self.layout["reserved_bytes"]

    def uncolored(self, pointer: int) -> int:
        return pointer & ~self.layout["all_colors"]

    def tags_of(self, word: int) -> int:
        return word & self.layout["tag_bits"]

    def has_one_color_at_most(self, word: int) -> bool:
        color = word & self.layout["all_colors"] & ~self.layout["finalizable"]
        return not color & (color - 1)

    def refers(self, word: int) -> bool:
        """Whether a slot's bits, or a value, refer to this heap."""
        return (bool(self.layout["tags"] >> (word & 7) & 1) and self.has_one_color_at_most(word)
                and self.contains((word & ~self.layout["free_bits"]) - self.layout["prefix"]))

    def points_into(self, pointer: int) -> bool:
        """The same for a pointer without tags, which may point inside an object."""
        return self.has_one_color_at_most(pointer) and self.contains(self.uncolored(pointer))

    def is_cleared(self, word: int) -> bool:
        """Whether it is what is left of a reference in a weak slot."""
        return self.tags_of(word) == word and self.refers(word | self.layout["base"])

    def foreign(self, word: int) -> int:
        """The value of a slot that does not refer to the heap."""
        return word if word & 7 else word & ~self.layout["stray_colors"]

    def granule_of(self, address: int) -> int:
        return (address - self.layout["base"]) >> self.table["granule_shift"]

    def good_color(self, address: int) -> int:
        """For a live process only. It is 0 on a free page, and in the fixed mode."""
        if not self.layout["all_colors"]:
            return 0
        state = number(self.variable("states") + self.granule_of(address), 1)
        generation = number(self.place("generation_of_state") + WORD * state)
        return self.member(generation, "generation.good") if generation else 0

    def relocated_color(self) -> int:
        """The color that the latest flip made stale, if that began a relocation; or 0."""
        generation = self.variable("relocating")
        return self.member(generation, "generation.marked") if generation else 0

    def follow_value(self, word: int) -> Target:
        return self.follow(word & ~self.layout["tag_bits"])

    def follow(self, pointer: int) -> Target:
        """A pointer's color says whether it is stale, and picks the forwarding table."""
        address = self.uncolored(pointer)
        table = 0
        if address != pointer and not pointer & self.variable("weak_good"):
            is_young = pointer & self.layout["young_colors"]
            tables = self.variable("young_forwardings" if is_young else "old_forwardings")
            table = number(tables + WORD * self.granule_of(address))
        return self.forward(table, address) if table else Target(self, address, address)

    def forward(self, table: int, address: int) -> Target:
        start = self.member(table, "forwarding.start")
        shift = self.member(table, "forwarding.shift", 1)
        found = self.last_live(table, (address - start) >> shift)
        if found is None:
            return Target(self, address, address, is_dangling=True)

        bit, rank = found
        origin = start + (bit << shift) + (0 if shift == SMALL_SHIFT else self.table["block_prefix_bytes"])
        size = WORD if self.member(table, "forwarding.is_wide", 1) else 4
        entry = self.member(table, "forwarding.entries") + size * rank
        words = number(entry, size)
        home = self.layout["base"] + WORD * words if words else origin
        if address != origin and not 0 < address - origin <= self.payload_bytes(home):
            return Target(self, address, address, is_dangling=True)
        return Target(self, home + address - origin, address, 0 if words else entry)

    def last_live(self, table: int, bit: int) -> tuple[int, int] | None:
        """The last set bit of the table's live map at or before `bit`, and its rank."""
        bit = min(bit, 64 * self.member(table, "forwarding.word_count", 4) - 1)
        for index in range(bit // GROUP_BITS, -1, -1):
            group = table + self.table["forwarding.groups"] + index * self.table["forward_group_bytes"]
            bits = number(group, GROUP_BITS // 8) & ((2 << min(bit - index * GROUP_BITS, GROUP_BITS)) - 1)
            before = self.member(group, "forward_group.before", 4)
            if bits:
                return index * GROUP_BITS + bits.bit_length() - 1, before + bin(bits).count("1") - 1
            if not before:
                break
        return None

    def object_at(self, address: int) -> Object | None:
        """None unless a header that makes sense comes before the address."""
        try:
            header = number(address - WORD)
            kind = header & self.table["header_type"]
            if address % WORD or header & 1 or not kind or self.points_into(kind):
                return None
            if not self.table["type_bytes"] <= number(kind, 4) < 4096:
                return None
            element_bytes = self.member(kind, "type.element_bytes")
            return Object(self, address, header, kind, string(self.member(kind, "type.name")),
                          self.member(kind, "type.fixed_bytes"), element_bytes,
                          number(address - 2 * WORD) >> 1 if element_bytes else 0)
        except gdb.MemoryError:
            return None

    def payload_bytes(self, address: int) -> int:
        found = self.object_at(address)
        return found.payload_bytes if found else 0


@dataclass(frozen=True)
class Object:
    heap: Heap
    address: int
    header: int
    kind: int  # the address of its tinge_type
    name: bytes
    fixed_bytes: int
    element_bytes: int
    length: int

    @property
    def payload_bytes(self) -> int:
        return self.fixed_bytes + self.length * self.element_bytes

    @property
    def is_traced(self) -> bool:
        return any(self.heap.member(self.kind, name) for name in ("type.trace", "type.trace_range"))

    def slot_at(self, offset: int) -> str | None:
        """Whether its type lists a slot there: "strong", "weak" or None."""
        heap, part = self.heap, ""
        if offset >= self.fixed_bytes:
            offset, part = (offset - self.fixed_bytes) % self.element_bytes, "element_"
        weak = heap.member(self.kind, f"type.weak_{part}fields", 2)
        if heap.member(self.kind, "type.flags", 4) & heap.table["type_is_reference"]:
            weak = 1
        for index in range(min(heap.member(self.kind, f"type.{part}field_count", 4), 16)):
            field = self.kind + heap.table[f"type.{part}fields"] + WORD * index
            if 0 <= offset - number(field, 4) < WORD * number(field + 4, 4):
                return "weak" if weak >> index & 1 else "strong"
        return None
