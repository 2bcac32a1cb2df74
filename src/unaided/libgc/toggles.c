#include "unaided/libgc/toggles.h"

#include "unaided/libgc/lock.h"
#include "unaided/libgc/marks.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"
#include "unaided/libgc/table.h"

typedef enum strength { DROPPED, STRONG, WEAK } strength;
typedef strength toggle_fn(void *object);

typedef struct toggle {
    void *object;
    strength strength;
} toggle;

/* GC-LOCKED. */
static tinge_gc_array toggles;
static toggle_fn *decide;

TINGE_GC_LOCKED_ACCESSORS(toggle_fn *, toggleref_func, decide)

TINGE_GC_EXPORT int GC_toggleref_add(void *object, int is_strong)
{
    toggle added = { object, is_strong ? STRONG : WEAK };

    tinge_gc_lock();
    bool done = !decide || tinge_gc_array_add(&toggles, &added, sizeof added);
    tinge_gc_unlock();
    return done ? TINGE_GC_SUCCESS : TINGE_GC_NO_MEMORY;
}

/* The callback may add one, and so move the others. */
static toggle *toggle_at(size_t index)
{
    return (toggle *)toggles.items + index;
}

static void keep_those(bool (*stays)(size_t index))
{
    size_t kept = 0;

    for (size_t i = 0; i < toggles.count; i++)
        if (stays(i))
            *toggle_at(kept++) = *toggle_at(i);
    toggles.count = kept;
}

static bool is_still_wanted(size_t index)
{
    void *object = toggle_at(index)->object;

    if ((uintptr_t)object - tinge_blocks.base < tinge_blocks.bytes && !GC_base(object))
        return false;

    strength answer = decide ? decide(object) : toggle_at(index)->strength;
    if (answer != DROPPED && answer != STRONG && answer != WEAK)
        tinge_gc_abort("the toggle reference callback returned %d, which is no status", answer);
    toggle_at(index)->strength = answer;
    return answer != DROPPED;
}

void tinge_gc_toggles_ask(void)
{
    keep_those(is_still_wanted);
}

void tinge_gc_toggles_scan(tinge_scanner *scanner)
{
    tinge_scan_any_offset(scanner, true);
    for (size_t i = 0; i < toggles.count; i++)
        if (toggle_at(i)->strength == STRONG)
            tinge_scan_word(scanner, (uintptr_t)toggle_at(i)->object);
    tinge_scan_any_offset(scanner, false);
}

static bool survives(size_t index)
{
    return tinge_gc_fate_of((uintptr_t)toggle_at(index)->object) == TINGE_GC_SURVIVES;
}

void tinge_gc_toggles_forget_dead(void)
{
    keep_those(survives);
}
