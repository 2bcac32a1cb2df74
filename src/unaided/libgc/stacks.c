#include "unaided/libgc/stacks.h"

#include "os/mappings.h"
#include "unaided/libgc/locals.h"
#include "unaided/libgc/stops.h"

/* A bottom that is further than this above the stack pointer belongs to some other stack. */
#define LARGEST_DECLARED_BYTES ((uintptr_t)1 << 28)

static bool contains(tinge_address_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

static void scan_readable(tinge_scanner *scanner, uintptr_t start, uintptr_t end)
{
    tinge_scan_words(scanner, (const void *)start, end - start);
}

static void scan_pages(tinge_address_range pages, void *scanner)
{
    tinge_scan_foreign(scanner, pages);
}

/* For a thread that has left it, at an unknown depth. */
static void scan_whole_stack(tinge_scanner *scanner, tinge_address_range stack)
{
    tinge_pagemap_each_populated(stack, TINGE_PAGES_ANONYMOUS, scan_pages, scanner);
}

/* The end of the object or else the mapping around an address, or 0. */
static uintptr_t end_of_memory_at(uintptr_t address)
{
    static tinge_mappings mappings;
    tinge_block_id block;

    if (tinge_block_find(address, &block))
        return tinge_block_start(block) + tinge_block_bytes(block);
    if (tinge_mappings_read(&mappings, TINGE_OWN_MAPPINGS) != 0)
        return 0;

    const tinge_mapping *mapping = tinge_mappings_find(&mappings, address);
    return mapping ? mapping->end : 0;
}

/* A program that says which stack it has switched to pushes the others itself. One that does not
 * has all that could be its stacks scanned. */
static bool scan_from(tinge_scanner *scanner, const tinge_gc_thread *thread, uintptr_t pointer)
{
    uintptr_t bottom = (uintptr_t)*thread->bottom;

    if (contains(thread->stack, pointer)) {
        scan_readable(scanner, pointer, thread->stack.end);
        return true;
    }
    tinge_scan_word(scanner, pointer);
    if (bottom - pointer < LARGEST_DECLARED_BYTES && !contains(thread->stack, bottom - 1) &&
        tinge_scan_foreign(scanner, (tinge_address_range){ pointer, bottom }))
        return true;

    uintptr_t end = end_of_memory_at(pointer);
    scan_whole_stack(scanner, thread->stack);
    scan_whole_stack(scanner, (tinge_address_range){ pointer, end ? end : pointer });
    return end != 0;
}

static bool scan_stopped(tinge_scanner *scanner, const tinge_gc_thread *thread,
                         const tinge_stopped_thread *stopped)
{
    if (!stopped->alternate_end)
        return scan_from(scanner, thread, stopped->frame);

    scan_readable(scanner, stopped->frame, stopped->alternate_end);
    if (stopped->on_alternate_stack) {
        scan_whole_stack(scanner, thread->stack);
        return true;
    }
    tinge_scan_foreign(scanner,
                       (tinge_address_range){ stopped->stack_pointer - TINGE_RED_ZONE_BYTES,
                                              stopped->stack_pointer });
    return scan_from(scanner, thread, stopped->stack_pointer);
}

/* One that is neither stopped nor has a frame has ended without leaving the list. */
static bool scan_thread(tinge_scanner *scanner, const tinge_gc_thread *thread, uintptr_t frame)
{
    const tinge_stopped_thread *stopped = frame ? NULL : tinge_gc_thread_stopped(thread);

    if (!frame && !stopped)
        return true;
    return (tinge_gc_stops_scan_corrected(scanner, thread) ||
            (frame ? scan_from(scanner, thread, frame) : scan_stopped(scanner, thread, stopped))) &&
           tinge_gc_locals_scan(scanner, thread->descriptor);
}

bool tinge_gc_stacks_scan(tinge_scanner *scanner, const tinge_gc_thread *host, uintptr_t host_frame)
{
    tinge_gc_thread *thread;
    bool found_all = true;

    tinge_scan_any_offset(scanner, true);
    cds_list_for_each_entry(thread, &tinge_gc_threads, node)
    {
        uintptr_t frame = thread == host ? host_frame : thread->blocked_frame;

        tinge_scan_word(scanner, (uintptr_t)thread->kept);
        if (thread->id)
            found_all &= scan_thread(scanner, thread, frame);
    }
    tinge_scan_any_offset(scanner, false);
    return found_all;
}
