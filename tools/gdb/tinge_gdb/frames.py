"""Listing the frames and root ranges of a heap's threads and fibers."""
from __future__ import annotations

from typing import Iterator

import gdb

from .heap import WORD, Heap, chain, number, string
from .objects import most_elements
from .words import as_text, describe, describe_target

# The words of a tinge_frame, of a tinge_range (see src/linked/threads/ranges.c) and of a tinge_record.
OUTER, SHAPE, VARIABLES = 0, 8, 16
BEGIN, END, NEXT, RECORD, MAP = 0, 8, 16, 40, 48
RECORD_BYTES, RECORD_LOCALS = 0, 8
MOST_VARIABLES = 16


def split_arguments(text: str) -> list[str]:
    parts, depth = [""], 0
    for each in text:
        depth += (each == "(") - (each == ")")
        if each == "," and not depth:
            parts.append("")
        else:
            parts[-1] += each
    return [part.strip() for part in parts]


class Context:
    """What a tinge_thread handle points to."""

    def __init__(self, heap: Heap, address: int) -> None:
        self.heap = heap
        self.address = address
        self.carrier = heap.member(address, "context.carrier")
        self.home = heap.member(address, "context.home")
        thread = self.carrier or self.home
        self.thread_id = heap.member(thread, "mutator.thread_id", 4) if thread else 0
        # A plain local has no color to say that it is stale, but its context is behind.
        is_behind = heap.mode == "plain" and heap.member(address, "context.epoch") != heap.variable("epoch")
        self.stale_color = heap.relocated_color() if is_behind else 0

    @property
    def title(self) -> str:
        if self.home:
            return f"thread {self.thread_id}, handle {self.address:#x}"
        return f"fiber {self.address:#x}, " + (f"on thread {self.thread_id}" if self.carrier else "parked")

    def local(self, address: int) -> str:
        heap, word = self.heap, number(address)
        tags = heap.tags_of(word) if heap.refers(word) else 0
        if self.stale_color and heap.contains(word ^ tags):
            return describe_target(heap.follow(word ^ tags | self.stale_color), tags)
        return describe(word, [heap], is_slot=False)

    def frame_lines(self, frame: int) -> Iterator[str]:
        shape, tag = number(frame + SHAPE), self.heap.table["site_tag"]
        place, names, count = "generated code", [], shape & 0xFFFFFFFF
        if shape & tag == tag:
            site = shape - tag
            text = string(site + WORD)
            place, count = as_text(text), number(site, 4)
            names = split_arguments(as_text(string(site + WORD + len(text) + 1)))[1:]
        if count > MOST_VARIABLES:
            yield f"frame {frame:#x} is damaged"
            return
        if len(names) != count:
            names = [f"variable {index + 1}" for index in range(count)]
        yield f"frame at {place}"
        for index, name in enumerate(names):
            yield f"  {name} = {self.local(number(frame + VARIABLES + WORD * index))}"

    def record_lines(self, begin: int, end: int, record: int) -> Iterator[str]:
        """Only the words that are not null."""
        stride = max(number(record + RECORD_BYTES) // WORD, 1) if record else 1
        locals_ = number(record + RECORD_LOCALS) if record else 1
        left = most_elements()
        for index in range((end - begin) // WORD):
            if locals_ >> index % stride & 1 and number(begin + WORD * index):
                if not left:
                    yield "  ..."
                    return
                left -= 1
                offset = f"+{WORD * (index % stride)}" if record else ""
                yield f"  [{index // stride}]{offset} = {self.local(begin + WORD * index)}"

    def range_lines(self, address: int) -> Iterator[str]:
        heap, mapper = self.heap, number(address + MAP)
        if mapper == heap.table["stack_map"]:
            stack = address - heap.table["value_stack.range"]
            yield f"open stack at {stack:#x}"
            yield from self.record_lines(number(stack), heap.member(stack, "value_stack.shown.end"),
                                         heap.member(stack, "value_stack.record"))
        elif mapper:
            yield f"range {address:#x}, whose locals only {describe(mapper, [], is_slot=False)} knows"
        else:
            yield f"range {address:#x}"
            yield from self.record_lines(number(address + BEGIN), number(address + END),
                                         number(address + RECORD))

    def lines(self) -> Iterator[str]:
        try:
            for frame in chain(self.heap.member(self.address, "context.handle.frames_"), OUTER):
                yield from self.frame_lines(frame)
            for each in chain(self.heap.member(self.address, "context.ranges"), NEXT):
                yield from self.range_lines(each)
        except gdb.MemoryError as error:
            yield f"the rest is damaged: {error}"


def contexts_of(heap: Heap) -> list[Context]:
    return [Context(heap, each) for each in chain(heap.variable("contexts"), heap.table["context.next"])
            if heap.member(each, "context.in_use", 1)][::-1]
