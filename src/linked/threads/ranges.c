/* ranges.c: the list is linked both ways, through the ranges themselves.
 *
 * RANGE-ORDER  The ranges that lie on their thread's own stack come after all the others, so the
 *              list can be cut short once that stack is gone. A handle that is left has none, so
 *              it is always the stack of the thread that has entered. */
#include "linked/threads/ranges.h"

#include "base/mix.h"
#include "base/owner.h"
#include "os/thread.h"

/* Leaving takes constant time, so it looks at the words of no more ranges than this. */
#define RANGES_EXAMINED 8

/* A tinge_range with names for all of its words. The last four are junk until it is added. */
typedef struct __attribute__((may_alias)) listed {
    void **begin;
    void **end;
    tinge_range *next;
    tinge_range **link; /* the one that leads here */
    uint64_t seal;
    const tinge_record *record;
    tinge_stack_map_fn *map;
} listed;

_Static_assert(sizeof(listed) == sizeof(tinge_range), "a range has four words for the library");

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
    if (!context->home)
        return false;
    if (TINGE_UNLIKELY(!tinge_me.frames.end))
        tinge_me.frames = tinge_thread_frames();
    return (uintptr_t)address >= tinge_me.frames.start && (uintptr_t)address < tinge_me.frames.end;
}

bool tinge_ranges_add(tinge_context *context, tinge_range *range, const tinge_record *record,
                      tinge_stack_map_fn *map)
{
    tinge_range_links *links = &context->range_links;

    if (is_listed(context, range))
        return false;

    tinge_range **link = links->to_stacked;
    range->next_ = *link;
    inside(range)->link = link;
    inside(range)->seal = seal_of(context, range);
    inside(range)->record = record;
    inside(range)->map = map;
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

bool tinge_range_is_plain(tinge_range *range)
{
    return !inside(range)->record && !inside(range)->map;
}

void tinge_records_each_word(const tinge_record *record, void **begin, void **from, void **end,
                             tinge_local_visit_fn *visit, void *argument)
{
    static const tinge_record one_value = { sizeof(void *), 1, 0 };

    if (from >= end)
        return;
    record = record ?: &one_value;

    size_t stride = record->bytes / sizeof(void *);
    size_t low = (size_t)(from - begin), high = (size_t)(end - begin);
    for (size_t first = low - low % stride; first < high; first += stride) {
        for (uint64_t left = record->locals; left; left &= left - 1) {
            size_t word = first + (size_t)__builtin_ctzll(left);

            if (word >= low && word < high)
                visit(begin + word,
                      record->pointers & left & -left ? TINGE_LOCAL_POINTER : TINGE_LOCAL_VALUE,
                      argument);
        }
    }
}

void tinge_range_each_word(tinge_range *range, tinge_local_visit_fn *visit, void *argument)
{
    const listed *self = inside(range);

    if (!self->map)
        tinge_records_each_word(self->record, self->begin, self->begin, self->end, visit, argument);
    else if (self->begin != self->end)
        self->map(range, visit, argument);
}

bool tinge_ranges_part_with_stack(tinge_context *own)
{
    const tinge_range *range = own->ranges;

    /* Where the stack could not be found, every range was taken to lie on it. */
    if (is_on_stack(own, NULL)) {
        own->range_links.to_stacked = own->range_links.last;
        return true;
    }
    if (*own->range_links.to_stacked)
        return false;
    for (unsigned i = 0; range && i < RANGES_EXAMINED; i++, range = range->next_)
        if (range->begin != range->end && is_on_stack(own, range->begin))
            return false;
    return true;
}

void tinge_ranges_forget_stack(tinge_context *own)
{
    own->range_links.last = own->range_links.to_stacked;
    *own->range_links.last = NULL;
    /* With the stack's bounds unknown, every range would seem to be on it. */
    if (own->home && own->home->floats && is_on_stack(own, NULL))
        return;
    for (tinge_range *range = own->ranges; range; range = range->next_)
        if (is_on_stack(own, range->begin))
            range->end = range->begin;
}
