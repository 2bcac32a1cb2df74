#include "linked/control/sticky.h"

#include "work/heap_size.h"

#define MOST_PATIENCE 127

/* Below this a young cycle is cheap, even if an old one would be as cheap. */
#define LEAST_FUTILE_SURVIVAL 0.25

/* The parts of the room that are used between two old cycles: by allocation where there is one
 * generation, and by promotion where there are two. */
#define ALLOCATED_SHARE 0.75
#define PROMOTED_SHARE 0.5

void tinge_sticky_began(tinge_director *director, tinge_generation_id generation)
{
    tinge_heap_view *young_start = &director->cycles[TINGE_YOUNG].at_start;
    const tinge_heap_view *start = &director->cycles[generation].at_start;

    director->generational = generation == TINGE_YOUNG;
    director->promotion.keeps_young = false;
    director->cycles[TINGE_YOUNG].live_bytes = 0;
    young_start->allocated_bytes = start->allocated_bytes;
    young_start->finals.added = start->finals.added;
    director->external_low_bytes[TINGE_YOUNG] = start->external_bytes;
}

static double room_bytes(const tinge_director *director, const tinge_heap_view *heap)
{
    const tinge_cycle_history *old = &director->cycles[TINGE_OLD];

    return (double)tinge_less(tinge_min(tinge_director_aim(director, heap),
                                        tinge_heap_target_bytes(old->live_bytes, old->share)),
                              old->live_bytes) +
           1;
}

/* Work is counted in bytes marked for each byte allocated. What a young cycle promotes brings the
 * next old one nearer. A linked queue is the worst case: its last old cell keeps all later ones. */
static void judge_young(tinge_sticky *sticky, const tinge_director *director,
                        const tinge_cycle_report *report)
{
    double room = room_bytes(director, &director->cycles[TINGE_YOUNG].at_end);
    double old_work = (double)director->cycles[TINGE_OLD].live_bytes / room;
    double survival = (double)report->promoted_bytes / ((double)report->examined_bytes + 1);

    if (survival < LEAST_FUTILE_SURVIVAL ||
        survival * (1 + old_work / PROMOTED_SHARE) < old_work / ALLOCATED_SHARE)
        sticky->patience /= 2;
    else if ((double)report->examined_bytes > room / 4) /* or a larger one may do better */
        sticky->skips_left = 1 + sticky->patience;
}

/* A heap that is growing has survivors for a while only, which is no reason to wait longer. */
static void count_skip(tinge_sticky *sticky, const tinge_director *director)
{
    if (sticky->skips_left && --sticky->skips_left == 0 && director->promotion.old_was_fleeting)
        sticky->patience = (unsigned)tinge_min(2 * sticky->patience + 1, MOST_PATIENCE);
}

void tinge_sticky_ended(tinge_sticky *sticky, tinge_director *director,
                        tinge_generation_id generation, const tinge_cycle_report *report)
{
    tinge_heap_view *old_end = &director->cycles[TINGE_OLD].at_end;

    if (generation == TINGE_YOUNG)
        judge_young(sticky, director, report);
    else
        count_skip(sticky, director);
    director->generational = !sticky->skips_left;
    if (generation == TINGE_OLD && director->generational)
        old_end->young_bytes = tinge_less(old_end->used_bytes, report->live_bytes);
}
