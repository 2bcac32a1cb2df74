/* ranges.c: the list is linked both ways, through the ranges themselves.
 *
 * RANGE-ORDER  The ranges that lie on their thread's own stack come after all the others, so the
 *              list can be cut short once that stack is gone. */
#include "linked/threads/ranges.h"

#include "base/mix.h"
#include "base/owner.h"
#include "os/thread.h"

/* A tinge_range with names for all of its words. The last two are junk until it is added. */
typedef struct __attribute__((may_alias)) listed {
    void **begin;
    void **end;
    tinge_range *next;
    tinge_range **link; /* the one that leads here */
    uint64_t seal;
} listed;

_Static_assert(sizeof(listed) == sizeof(tinge_range), "a range has two words for the library");

static listed *inside(tinge_range *range)
{
    return (listed *)(void *)range;
}

/* Neither a copy of the range has it, nor one that was left in a context that has ended. */
static uint64_t seal_of(const tinge_context *context, const tinge_range *range)
{
    return tinge_mix(context->range_links.serial) ^ (uintptr_t)range;
}

void tinge_ranges_init(tinge_context *context)
{
    TINGE_OF_PROCESS static _Atomic uint64_t serials; /* relaxed: it need only differ each time */

    context->ranges = NULL;
    context->range_links = (tinge_range_links){
        .to_stacked = &context->ranges,
        .last = &context->ranges,
        .serial = atomic_fetch_add_explicit(&serials, 1, memory_order_relaxed) + 1,
    };
}

/* A new range's null link spares it a read of junk, which Valgrind would report. */
static bool is_listed(const tinge_context *context, tinge_range *range)
{
    return context->range_links.last == &range->next_ ||
           (range->next_ && inside(range)->seal == seal_of(context, range));
}

static bool is_on_stack(const tinge_context *context, const void *address)
{
    tinge_address_range stack = context->range_links.stack;

    return (uintptr_t)address >= stack.start && (uintptr_t)address < stack.end;
}

bool tinge_ranges_add(tinge_context *context, tinge_range *range)
{
    tinge_range_links *links = &context->range_links;

    if (is_listed(context, range))
        return false;
    if (context->home && !links->stack.end)
        links->stack = tinge_thread_frames();

    tinge_range **link = links->to_stacked;
    range->next_ = *link;
    inside(range)->link = link;
    inside(range)->seal = seal_of(context, range);
    TINGE_ASSERT(!*link || is_on_stack(context, *link), "RANGE-ORDER: only stacked ranges follow");
    *link = range;
    if (range->next_)
        inside(range->next_)->link = &range->next_;
    else
        links->last = &range->next_;
    if (!is_on_stack(context, range))
        links->to_stacked = &range->next_;
    return true;
}

bool tinge_ranges_remove(tinge_context *context, tinge_range *range)
{
    tinge_range_links *links = &context->range_links;

    if (!is_listed(context, range))
        return false;

    tinge_range **link = inside(range)->link;
    *link = range->next_;
    if (range->next_)
        inside(range->next_)->link = link;
    else
        links->last = link;
    if (links->to_stacked == &range->next_)
        links->to_stacked = link;
    range->next_ = NULL;
    inside(range)->seal = 0;
    return true;
}

void tinge_ranges_forget_stack(tinge_context *own)
{
    own->range_links.last = own->range_links.to_stacked;
    *own->range_links.last = NULL;
    for (tinge_range *range = own->ranges; range; range = range->next_)
        if (is_on_stack(own, range->begin))
            range->end = range->begin;
}
