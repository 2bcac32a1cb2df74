"""Printing an object: as the program's own struct if gdb knows that, and otherwise word by word."""
from __future__ import annotations

from typing import Iterator

import gdb

from .heap import WORD, Object, number, read
from .words import describe


def most_elements() -> int:
    return gdb.parameter("print elements") or 1 << 62


def type_named(name: str) -> gdb.Type | None:
    """gdb would repeat a name that it cannot convert in a warning, as it is."""
    for spelling in (name, "struct " + name) if name.isascii() and name.isprintable() else ():
        try:
            return gdb.lookup_type(spelling)
        except gdb.error:
            pass
    return None


def tail_of(whole: gdb.Type) -> gdb.Type | None:
    """The type of the elements of a flexible array member, or of a tinge::array."""
    whole = whole.strip_typedefs()
    if (whole.tag or "").startswith("tinge::array<"):
        return whole.template_argument(0)
    if whole.code == gdb.TYPE_CODE_STRUCT and whole.fields():
        last = whole.fields()[-1].type.strip_typedefs()
        if last.code == gdb.TYPE_CODE_ARRAY and not last.sizeof:
            return last.target()
    return None


def types_of(found: Object) -> tuple[gdb.Type | None, gdb.Type | None]:
    """Of the fixed part and of an element. A type counts only if both its name and its size fit."""
    name = found.name.decode(errors="replace")
    own = {"references": "tinge_ref", "weak_references": "tinge_weak_ref", "bytes": "char"}
    named = type_named(own.get(name, name) if not found.fixed_bytes else name)
    if named is None:
        return None, None
    if not found.element_bytes:
        return (named if named.sizeof == found.fixed_bytes else None), None

    element = tail_of(named)
    if element is None and not found.fixed_bytes:
        element = named
    if element is None or element.sizeof != found.element_bytes:
        return None, None
    return (named if found.fixed_bytes else None), element


def at(address: int, kind: gdb.Type) -> gdb.Value:
    return gdb.Value(address).cast(kind.pointer())


def words_of(found: Object) -> Iterator[str]:
    """Where only a trace function knows the slots, any word that looks like one is shown as one."""
    count = -(-found.payload_bytes // WORD)
    is_traced = found.is_traced
    for offset in range(0, WORD * min(count, most_elements()), WORD):
        word = int.from_bytes(read(found.address + offset, min(WORD, found.payload_bytes - offset)), "little")
        slot = found.slot_at(offset)
        if slot or is_traced and found.heap.refers(word):
            yield f"+{offset}: {describe(word, [found.heap], is_weak=slot == 'weak')}"
        else:
            yield f"+{offset}: {word:#x}"
    if count > most_elements():
        yield "..."


def lines_of(found: Object) -> Iterator[str]:
    fixed, element = types_of(found)
    if number(found.address - WORD) & found.heap.table["header_unmoving"]:
        yield "never moves"
    if fixed is None and element is None:
        yield from words_of(found)
    if fixed is not None:
        yield str(at(found.address, fixed).dereference())
    if element is not None and found.length:
        limit = gdb.parameter("max-value-size") or 1 << 62
        shown = max(1, min(found.length, most_elements(), limit // element.sizeof))
        elements = at(found.address + found.fixed_bytes, element.array(shown - 1)).dereference()
        yield f"{elements}{'...' if shown < found.length else ''}"
