#include "linked/moving/choice.h"

#include <math.h>

#define LEAST_GARBAGE 0.03
#define ROOM_PER_BYTE_LEFT 6

/* No young cycle runs while old pages are being evacuated, so an ordinary old cycle copies at most
 * this much, a few tenths of a second's work. */
#define OLD_COPY_BUDGET_BYTES (256 * TINGE_MIB)

/* Old tables are kept until the next old mark, beside live maps and cards that take 3.5% of the
 * heap. An ordinary cycle goes past this only if it would otherwise leave most of the garbage. */
#define HEAP_PER_TABLE_BYTE 64

/* Likewise for young and old tables together, but a small heap's young cycles are not held back. */
#define HEAP_PER_BYTE_OF_ALL_TABLES 50
#define LEAST_YOUNG_TABLE_BYTES (8 * TINGE_MIB)

static unsigned grade_of(double garbage)
{
    return (unsigned)fmin(fmax(1 - garbage, 0) * TINGE_GARBAGE_GRADES, TINGE_GARBAGE_GRADES - 1);
}

unsigned tinge_choice_survey(tinge_choice *choice, tinge_candidate page)
{
    if (page.can_move)
        choice->free_bytes[grade_of(page.garbage)] += page.bytes - page.live_bytes;
    return grade_of(page.garbage);
}

static void set_young_terms(tinge_choice *choice, const tinge_circumstances *now)
{
    size_t all_bytes = now->committed_bytes / HEAP_PER_BYTE_OF_ALL_TABLES;

    choice->least_garbage = now->fills_old_holes ? 0 : TINGE_WORTHWHILE_GARBAGE;
    if (!now->orders.promotes_all)
        choice->most_table_bytes =
            tinge_max(all_bytes, now->old_table_bytes + LEAST_YOUNG_TABLE_BYTES) -
            now->old_table_bytes;
}

/* Garbage left on dense pages may take up to about half of the room that there is. */
static void set_old_terms(tinge_choice *choice, const tinge_circumstances *now)
{
    double room = 1 - (double)now->live_bytes / (double)now->advice.heap_bytes;

    choice->least_garbage = fmin(fmax(room / 2, LEAST_GARBAGE), TINGE_WORTHWHILE_GARBAGE);
    choice->most_table_bytes = now->committed_bytes / HEAP_PER_TABLE_BYTE;
    if (now->is_generational)
        choice->most_copied_bytes = OLD_COPY_BUDGET_BYTES;
}

/* Moving one old object makes every old pointer stale (FLIP-IDLE). */
static bool is_worth_a_flip(const tinge_circumstances *now, size_t free_bytes)
{
    size_t room_bytes = now->advice.heap_bytes - tinge_min(now->live_bytes, now->advice.heap_bytes);

    return free_bytes >= tinge_min(now->live_bytes, room_bytes) / ROOM_PER_BYTE_LEFT;
}

void tinge_choice_set_terms(tinge_choice *choice, const tinge_circumstances *now)
{
    choice->most_copied_bytes = choice->most_table_bytes = SIZE_MAX;
    if (now->moves_all)
        choice->least_garbage = 0;
    else if (now->orders.generation == TINGE_YOUNG)
        set_young_terms(choice, now);
    else if (now->advice.compacts_all)
        choice->least_garbage =
            now->orders.kind == TINGE_CYCLE_FULL ? LEAST_GARBAGE : LEAST_GARBAGE / 4;
    else
        set_old_terms(choice, now);
    for (unsigned grade = 0; grade <= grade_of(choice->least_garbage); grade++)
        choice->enough_bytes += choice->free_bytes[grade] / 2;
    if (now->orders.generation == TINGE_OLD && !now->moves_all && !now->advice.compacts_all &&
        !now->has_holes && !is_worth_a_flip(now, 2 * choice->enough_bytes))
        choice->most_copied_bytes = 0;
}

bool tinge_choice_takes(tinge_choice *choice, tinge_candidate page)
{
    if (!page.can_move || page.garbage < choice->least_garbage ||
        choice->copied_bytes >= choice->most_copied_bytes ||
        (choice->table_bytes >= choice->most_table_bytes &&
         choice->freed_bytes >= choice->enough_bytes))
        return false;
    choice->copied_bytes += page.live_bytes;
    choice->freed_bytes += page.bytes - page.live_bytes;
    choice->table_bytes += page.table_bytes;
    return true;
}
