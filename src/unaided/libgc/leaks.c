#include "unaided/libgc/leaks.h"

#include "blocks/blocks.h"
#include "os/thread.h"
#include "unaided/farewell.h"
#include "unaided/libgc/debug.h"
#include "unaided/libgc/linkage.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/origins/census.h"
#include "unaided/origins/helper.h"
#include "unaided/origins/labels.h"
#include "unaided/origins/verdicts.h"
#include "unaided/own_stack.h"

#include <stdlib.h>

_Atomic bool tinge_gc_leaks_are_watched;

static _Atomic bool is_exiting;

/* A thread of the collector's ends a program that has none left, and cannot host a pause. */
static void collect_at_exit(void)
{
    if (!TINGE_GC_GET(GC_find_leak) || tinge_thread_is_ours())
        return;
    is_exiting = true;
    tinge_own_stack_scrub();
    GC_gcollect();
}

/* Only a block that covers a whole page can have had one made unreadable. */
static bool may_fault(tinge_block_id block)
{
    return tinge_block_bytes(block) >= tinge_kernel_page_bytes();
}

static tinge_leak_example describe(tinge_block_id block)
{
    tinge_leak_example example = { 0 };
    tinge_text text = tinge_text_in(example.text, sizeof example.text);

    tinge_gc_debug_describe(block, &text);
    return example;
}

void tinge_gc_leaks_start(void)
{
    if (!TINGE_GC_GET(GC_find_leak) || tinge_gc_labels_objects())
        return;
    tinge_helper_set_error_file(tinge_gc_error_path());
    tinge_sites_share_a_module = tinge_gc_is_bundled;
    if (!tinge_labels_init() || !tinge_helper_init() || !tinge_census_init(may_fault) ||
        !tinge_census_take_examples(describe) || atexit(collect_at_exit) != 0)
        tinge_gc_abort("finding leaks cannot start: memory is short, or a path is too long");
    tinge_farewell_prepare(true);
    tinge_arenas_begin_tagging();
    atomic_store_explicit(&tinge_gc_leaks_are_watched, true, memory_order_release);
}

TINGE_GC_EXPORT void GC_set_find_leak(int wanted)
{
    tinge_gc_lock();
    TINGE_GC_SET(GC_find_leak, wanted);
    if (TINGE_GC_GET(GC_gc_no))
        tinge_gc_leaks_start();
    tinge_gc_unlock();
}

void tinge_gc_leaks_label(const void *start, size_t bytes)
{
    tinge_block_id block;

    tinge_stacks_drop_unloaded(); /* the loader makes no call that would tell of it */
    if (tinge_block_find((uintptr_t)start, &block))
        tinge_label(block, tinge_stack_here(TINGE_BY_GC_MALLOC), bytes);
}

void tinge_gc_leaks_resize(tinge_block_id block, size_t bytes)
{
    if (tinge_gc_labels_objects())
        tinge_label(block, tinge_label_stack(block), bytes);
}

/* Finding out which leaks are suppressed is slow, and most cycles have none. */
static bool take_census(void)
{
    return tinge_census_take(false) &&
           (!tinge_census_total().blocks || !tinge_verdicts_update(TINGE_RULES_SUPPRESSIONS) ||
            tinge_census_take(false));
}

static void report(void *found)
{
    if (take_census())
        *(bool *)found = tinge_census_report(is_exiting ? TINGE_AT_EXIT : TINGE_IN_A_CYCLE,
                                             false) != TINGE_LEAKS_NONE;
    else
        tinge_farewell_say("cannot look for leaks: memory is short");
}

/* A program may have assigned the variable itself, after the library started. */
void tinge_gc_leaks_report(void)
{
    bool found = false;

    if (!TINGE_GC_GET(GC_find_leak))
        return;
    tinge_gc_leaks_start();
    tinge_on_spare_stack(report, &found);
    if (found)
        tinge_gc_abort_if_asked("leaks were found");
}
