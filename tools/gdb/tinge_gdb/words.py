"""Slots and locals in words, and the printers that gdb calls for them."""
from __future__ import annotations

import math
import re
import struct

import gdb

from .heap import Heap, Target, heaps

WORD_MASK = (1 << 64) - 1
LARGEST_TAG_WORD = 16 * 255 + 9  # see tingegc/tagged.h

# For each type that wraps one word: the members that lead to it, and whether it is weak.
SLOTS = {
    "tinge_ref": (["bits_"], False),
    "tinge_weak_ref": (["ref_", "bits_"], True),
    "tinge_tagged_ref": (["slot", "bits_"], False),
    "tinge_tagged_weak_ref": (["slot", "ref_", "bits_"], True),
    "tinge::slot": (["ref_", "bits_"], False),
    "tinge::weak": (["ref_", "ref_", "bits_"], True),
    "tinge::root": (["ref_", "bits_"], False),
}
LOCALS = {"tinge_tagged": (["word"], False), "tinge::local": (["object_"], False)}


def as_text(name: bytes) -> str:
    """The program's own bytes, without any that a terminal would act on or gdb could not print."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1]
                   for each in name.decode(errors="backslashreplace"))
    return text if gdb.host_charset() == "UTF-8" else text.encode("ascii", "backslashreplace").decode()


def family_of(value: gdb.Value) -> str:
    """The name of its struct, without template arguments."""
    return re.sub(r"<.*>$", "", value.type.strip_typedefs().unqualified().tag or "")


def word_of(value: gdb.Value) -> int:
    family = family_of(value)
    for member in (SLOTS.get(family) or LOCALS.get(family) or ([], False))[0]:
        value = value[member]
    if value.type.strip_typedefs().code == gdb.TYPE_CODE_FLT:
        return int.from_bytes(struct.pack("<d", float(value)), "little")
    try:
        return int(value) & WORD_MASK
    except gdb.error:
        raise gdb.GdbError(f"A {value.type} is not a slot, a pointer or a value.") from None


def follow(word: int, is_slot: bool, among: list[Heap]) -> Target | None:
    """Unlike a slot, a local may hold a pointer without the encoding's tags."""
    for heap in among:
        if heap.refers(word):
            return heap.follow_value(word)
        if not is_slot and heap.points_into(word):
            return heap.follow(word)
    return None


def target_of(value: gdb.Value) -> Target | None:
    if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    return follow(word_of(value), family_of(value) in SLOTS, heaps())


def describe_target(target: Target, tags: int = 0) -> str:
    if target.is_dangling:
        return f"{target.named:#x} (dangling: the last cycle found no live object there)"
    found = target.heap.object_at(target.address)
    notes = [f"tags {tags:#x}"] if tags else []
    if target.address != target.named:
        notes.append(f"moved from {target.named:#x}")
    if target.awaits:
        notes.append("about to move")
    if found:
        length = f"[{found.length}]" if found.element_bytes else ""
        text = f"{as_text(found.name)}{length} at {target.address:#x}"
    else:
        text = f"{target.address:#x}"
        notes.append("no object begins there")
    return f"{text} ({', '.join(notes)})" if notes else text


def describe_other(word: int, among: list[Heap], is_slot: bool, is_weak: bool) -> str:
    """Such a word does not say whose it is, so it is decoded only as far as the heaps agree."""
    if is_slot and len({heap.foreign(word) for heap in among}) == 1:
        word = among[0].foreign(word)
    if not word:
        return "NULL"
    if is_weak and any(heap.is_cleared(word) for heap in among):
        return f"{word:#x} (cleared)"
    real = struct.unpack("<d", word.to_bytes(8, "little"))[0]
    if among and all(heap.layout["prefix"] >> 52 & 0x7FF == 0x7FF for heap in among) \
            and word >> 52 and not math.isnan(real):
        return f"{word:#x} (the double {real!r})"
    return str(gdb.Value(word).cast(gdb.lookup_type("void").pointer()))


def describe(word: int, among: list[Heap], is_slot: bool = True, is_weak: bool = False) -> str:
    target = follow(word, is_slot, among)
    text = (describe_target(target, target.heap.tags_of(word) if target.heap.refers(word) else 0)
            if target else describe_other(word, among, is_slot, is_weak))
    return f"weak {text}" if is_weak else text


class Printer:
    def __init__(self, value: gdb.Value, family: str) -> None:
        self.value = value
        self.family = family

    def to_string(self) -> str:
        if self.value.is_optimized_out:
            return "<optimized out>"
        word = word_of(self.value)
        try:
            among = heaps()
        except gdb.GdbError as error:
            return f"{word:#x} <{error}>"
        if self.value.address is not None:
            among = [heap for heap in among if heap.points_into(int(self.value.address))] or among

        is_slot = self.family in SLOTS
        is_weak = is_slot and SLOTS[self.family][1]
        if not self.family.startswith("tinge_tagged"):
            return describe(word, among, is_slot, is_weak)
        rest = int(self.value["rest_"])
        if word > LARGEST_TAG_WORD and not any(heap.is_cleared(word) for heap in among):
            return f"tag {rest}, {describe(word, among, is_slot, is_weak)}"
        return f"tag {word >> 4}, bits {rest:#x}" if word & 15 == 9 else "tag 0"


class Printers:
    """gdb lists this in `info pretty-printer`, and can disable it."""

    name = "tinge"
    enabled = True

    def __call__(self, value: gdb.Value) -> Printer | None:
        family = family_of(value)
        return Printer(value, family) if family in SLOTS or family in LOCALS else None
