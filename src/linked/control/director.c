#include "linked/control/director.h"

#include "base/clock.h"
#include "base/owner.h"
#include "linked/control/forecast.h"
#include "memory/address.h"
#include "work/heap_size.h"

#include <math.h>

#define SAMPLE_NS (10 * TINGE_MS)
#define SMOOTHING 0.3
#define QUICK_SMOOTHING 0.5
#define MARGIN 1.25           /* on every prediction that a deadline rests on */
#define SPARE_ROOM_DIVISOR 20 /* the part of the room that no cycle is timed to use */
#define MOST_BUDGETS_PUT_OFF 4

/* A cycle that the program pays for lasts as long as its room does, which is no reason to start the
 * next any sooner. So it is timed to take no more than this many times its work. */
#define MOST_STRETCH 4

/* An early start hides a cycle's work from the program, at the cost of more cycles. One that runs
 * flat out, and takes this part of the room while a worker does one, gains more from a late start.
 */
#define COSTLY_ROOM_DIVISOR 8
#define COSTLY_OLD_SHARE 0.15
#define LATE_ROOM_DIVISOR 7
#define FLAT_OUT_SHARE 0.9

/* The young generation starts small enough to stay in the last-level cache, and grows only while
 * its cycles cost more than this share of the time. */
#define LEAST_YOUNG_BYTES (16 * TINGE_MIB)
#define AMPLE_YOUNG_BYTES (64 * TINGE_MIB)
#define YOUNG_SHARE_HIGH 0.06
#define YOUNG_SHARE_LOW 0.015

/* Cycles for the sake of final references may cost this much for each, as opening a file does. */
#define NS_PER_FINAL 2000
#define DEFAULT_LEAST_FINALS 256

#define IDLE_NS (4 * TINGE_SECOND)
#define IDLE_REPEAT_NS (15 * TINGE_SECOND)
#define IDLE_WORTHWHILE_BYTES (16 * TINGE_MIB)
#define PROACTIVE_NS (60 * TINGE_SECOND)
/* Cycles that nothing forces may take one part in this many of the time. */
#define SPARE_TIME_RATIO 50

static void estimate(tinge_estimate *value, double sample)
{
    if (value->samples++ == 0) {
        *value = (tinge_estimate){ sample, sample / 4, 1 };
        return;
    }
    value->spread += SMOOTHING * (fabs(sample - value->mean) - value->spread);
    value->mean += SMOOTHING * (sample - value->mean);
}

/* The soft limit gives way once the live data leaves no room to work under it. */
size_t tinge_director_aim(const tinge_director *director, const tinge_heap_view *heap)
{
    size_t kept = tinge_old_bytes(&director->cycles[TINGE_OLD].at_end);
    size_t live = tinge_min(kept, director->cycles[TINGE_OLD].live_bytes);

    return tinge_min(
        tinge_ceiling_bytes(director, heap),
        tinge_max(director->goal.limits.soft_bytes, live + live / 4 + 4 * TINGE_GRANULE_BYTES));
}

static size_t old_target_bytes(const tinge_director *director)
{
    const tinge_cycle_history *old = &director->cycles[TINGE_OLD];

    /* What the last cycle could not compact away is no reason for another. */
    return tinge_max(tinge_heap_target_bytes(old->live_bytes, old->share) +
                         director->sampled.root_bytes / 4,
                     tinge_old_bytes(&old->at_end) + old->live_bytes / 4 + TINGE_GRANULE_BYTES);
}

static size_t least_young_bytes(const tinge_director *director, const tinge_heap_view *heap)
{
    size_t bytes = tinge_min(LEAST_YOUNG_BYTES, tinge_director_aim(director, heap) / 8);

    return tinge_max(bytes, TINGE_GRANULE_BYTES);
}

/* The budget, within the room that the old generation leaves. */
static size_t young_size_bytes(const tinge_director *director, const tinge_heap_view *heap)
{
    size_t room = tinge_less(tinge_director_aim(director, heap), tinge_old_bytes(heap)) / 5 * 3;

    return tinge_max(tinge_min(director->young_budget_bytes, room), TINGE_GRANULE_BYTES / 2);
}

void tinge_director_init(tinge_director *director, tinge_limits limits, unsigned most_workers,
                         bool generational, uint64_t now_ns)
{
    tinge_heap_view empty = { .now_ns = now_ns };
    tinge_cycle_history none = { .at_start = empty, .at_end = empty };

    *director = (tinge_director){
        .goal.limits = limits,
        .least_finals = DEFAULT_LEAST_FINALS,
        .most_workers = most_workers,
        .generational = generational,
        .sampled = empty,
        .active_ns = now_ns,
        .cycles = { none, none },
        .promotion = TINGE_FIRST_PROMOTION,
    };
    director->young_budget_bytes = least_young_bytes(director, &empty);
}

void tinge_director_observe(tinge_director *director, const tinge_heap_view *heap)
{
    uint64_t elapsed_ns = heap->now_ns - director->sampled.now_ns;
    uint64_t bytes = heap->allocated_bytes - director->sampled.allocated_bytes;

    tinge_goal_observe(&director->goal, heap);
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++)
        director->external_low_bytes[id] =
            tinge_min(director->external_low_bytes[id], heap->external_bytes);

    director->promotion.has_many_finals = director->eden_finals + heap->finals.added -
                                              director->cycles[TINGE_YOUNG].at_start.finals.added >
                                          director->least_finals / 8;
    if (director->promotion.has_many_finals)
        director->promotion.birth = TINGE_BORN_YOUNG;

    /* The first sample comes early, since a small heap can fill within the usual interval. */
    if (elapsed_ns < (director->rate.samples ? SAMPLE_NS : TINGE_MS))
        return;
    estimate(&director->rate, (double)bytes / (double)elapsed_ns);

    if (bytes > 64 * TINGE_KIB) {
        director->active_ns = heap->now_ns;
        director->idle_cycles = 0;
    }
    director->sampled = *heap;
}

void tinge_director_observe_cpu(tinge_director *director, uint64_t now_ns, uint64_t cpu_ns)
{
    uint64_t elapsed_ns = now_ns - director->cpu_read_ns;

    if (elapsed_ns < SAMPLE_NS)
        return;
    director->is_flat_out =
        (double)tinge_less(cpu_ns, director->cpu_ns) > FLAT_OUT_SHARE * (double)elapsed_ns;
    director->cpu_ns = cpu_ns;
    director->cpu_read_ns = now_ns;
}

/* Even if the program has to do all the work of the old cycle, at a price that it hardly feels. */
static bool has_room_without_young(const tinge_director *director, const tinge_heap_view *heap)
{
    double eden =
        director->rate.mean * MOST_STRETCH * tinge_expected_work_ns(director, TINGE_OLD, heap);

    return 2 * eden < (double)tinge_less(tinge_director_aim(director, heap), tinge_old_bytes(heap));
}

void tinge_director_began(tinge_director *director, tinge_generation_id generation,
                          const tinge_heap_view *heap)
{
    tinge_cycle_history *history = &director->cycles[generation];

    if (generation == TINGE_YOUNG) {
        director->eden_finals = heap->finals.added - history->at_start.finals.added;
        director->eden_bytes = heap->allocated_bytes - history->at_start.allocated_bytes;
    } else {
        director->idle_cycles += tinge_director_is_idle(director, heap);
        if (director->generational)
            tinge_promotion_old_began(&director->promotion, has_room_without_young(director, heap));
    }
    director->external_low_bytes[generation] = heap->external_bytes;
    history->expected_ns = tinge_expected_work_ns(director, generation, heap);
    history->interval_ns = heap->now_ns - history->at_start.now_ns;
    history->at_start = *heap;
    history->running = true;
}

static size_t most_young_bytes(const tinge_director *director, const tinge_heap_view *heap)
{
    return tinge_min(tinge_director_aim(director, heap),
                     tinge_max(AMPLE_YOUNG_BYTES, tinge_old_bytes(heap)) + 2 * heap->root_bytes);
}

static void resize_young(tinge_director *director, const tinge_heap_view *heap)
{
    double share = director->cycles[TINGE_YOUNG].share;
    size_t budget = director->young_budget_bytes;

    if (tinge_are_born_old(director))
        return;
    if (share > YOUNG_SHARE_HIGH)
        budget += budget / 2;
    else if (share < YOUNG_SHARE_LOW)
        budget -= budget / 8;
    director->young_budget_bytes = tinge_max(tinge_min(budget, most_young_bytes(director, heap)),
                                             least_young_bytes(director, heap));
}

static void young_ended(tinge_director *director, const tinge_heap_view *heap,
                        const tinge_cycle_report *report)
{
    tinge_promotion_young_ended(&director->promotion, report, director->eden_bytes);
    director->young_copied_bytes = report->copied_bytes;
    resize_young(director, heap);
}

/* Those that a generation's last cycle did not find dead, and had the chance to. */
static uint64_t surviving_finals(const tinge_cycle_history *history)
{
    uint64_t newer = history->at_end.finals.added - history->at_start.finals.added;

    return history->running ? 0 : tinge_less(history->at_end.finals.registered, newer);
}

static void old_ended(tinge_director *director, const tinge_heap_view *heap,
                      const tinge_cycle_report *report)
{
    const tinge_cycle_history *old = &director->cycles[TINGE_OLD];

    tinge_goal_measured(&director->goal, &old->at_start, heap,
                        tinge_less(old->live_bytes, report->padding_bytes));
    director->live_finals = surviving_finals(old);

    bool were_born_old = tinge_are_born_old(director);
    size_t room = tinge_less(tinge_director_aim(director, heap), old->live_bytes) / 5 * 3;

    tinge_promotion_old_ended(&director->promotion, report,
                              tinge_min(room, most_young_bytes(director, heap)));
    /* A smaller young generation would be found futile again. */
    if (were_born_old && director->promotion.suspects_chain)
        director->young_budget_bytes =
            tinge_max(director->young_budget_bytes, 2 * report->born_old_live_bytes);
}

void tinge_director_ended(tinge_director *director, tinge_generation_id generation,
                          const tinge_heap_view *heap, const tinge_cycle_report *report)
{
    tinge_cycle_history *history = &director->cycles[generation];
    uint64_t duration_ns = heap->now_ns - history->at_start.now_ns;
    uint64_t cost_ns = report->work_ns + (heap->heal_ns - history->at_start.heal_ns);
    double share = (double)cost_ns / fmax((double)history->interval_ns, (double)duration_ns + 1);

    estimate(&history->duration_ns,
             fmin((double)duration_ns, MOST_STRETCH * (double)cost_ns + (double)TINGE_MS));
    estimate(&history->work_ns, (double)report->work_ns);
    history->share += QUICK_SMOOTHING * (share - history->share);
    history->live_bytes = tinge_less(report->live_bytes, report->waiting_bytes);
    history->at_end = *heap;
    history->running = false;
    director->judged_finals = tinge_max(director->judged_finals, history->at_start.finals.added);
    if (generation == TINGE_YOUNG)
        young_ended(director, heap, report);
    else
        old_ended(director, heap, report);
}

static tinge_generation_id nursery(const tinge_director *director)
{
    return director->generational ? TINGE_YOUNG : TINGE_OLD;
}

static uint64_t room_for_finals(const tinge_director *director, tinge_generation_id generation)
{
    return tinge_max(director->least_finals,
                     (size_t)(director->cycles[generation].work_ns.mean / NS_PER_FINAL)) +
           director->live_finals;
}

double tinge_director_finals_used(const tinge_director *director, const tinge_heap_view *heap)
{
    return (double)(heap->finals.added - director->judged_finals) /
           (double)room_for_finals(director, nursery(director));
}

bool tinge_director_external_is_full(const tinge_director *director, const tinge_heap_view *heap)
{
    return heap->external_bytes >
           director->goal.external_live_bytes + tinge_goal_external_room(&director->goal, heap);
}

/* Young cycles get the first half of each room outside the heap. An old one is for what they leave.
 */
static const char *outside_cause(const tinge_director *director, tinge_generation_id generation,
                                 const tinge_heap_view *heap)
{
    const tinge_cycle_history *history = &director->cycles[generation];
    size_t third_bytes = tinge_goal_external_room(&director->goal, heap) / 3;
    uint64_t finals =
        generation == nursery(director)
            ? heap->finals.added - history->at_start.finals.added
            : tinge_less(surviving_finals(&director->cycles[TINGE_YOUNG]), director->live_finals);

    if (tinge_less(heap->external_bytes, director->external_low_bytes[generation]) >= third_bytes &&
        (generation == TINGE_YOUNG ||
         heap->external_bytes >= director->goal.external_live_bytes + 2 * third_bytes))
        return "external memory";
    if (generation != nursery(director) &&
        director->cycles[TINGE_YOUNG].at_start.now_ns <= history->at_end.now_ns)
        return NULL;
    return finals >= room_for_finals(director, generation) / 2 ? "finalizers" : NULL;
}

/* What the program would add to a generation during a cycle that started now, with some to spare.
 * Until one has been timed, that is taken to be half of the room. */
static double runway_bytes(const tinge_director *director, tinge_generation_id generation,
                           const tinge_heap_view *heap)
{
    const tinge_cycle_history *history = &director->cycles[generation];
    size_t kept = generation == TINGE_YOUNG ? tinge_old_bytes(heap) : history->live_bytes;
    double room = (double)tinge_less(tinge_director_aim(director, heap), kept);

    if (!history->duration_ns.samples)
        return room / 2;

    double scale =
        tinge_scale_since_last(director, generation, heap) *
        (generation == TINGE_OLD && !director->old_takes_young ? director->promotion.share : 1);
    double bytes = room / SPARE_ROOM_DIVISOR + MARGIN * tinge_pessimistic(&director->rate) * scale *
                                                   tinge_pessimistic(&history->duration_ns);
    /* Not this generation's own room, which an old one full of garbage makes small for a while. */
    size_t whole_room =
        tinge_less(tinge_director_aim(director, heap), director->cycles[TINGE_OLD].live_bytes);
    bool is_costly = director->rate.mean * scale * history->work_ns.mean >
                     (double)whole_room / COSTLY_ROOM_DIVISOR;

    return director->is_flat_out && is_costly ? fmin(bytes, room / LATE_ROOM_DIVISOR) : bytes;
}

static const char *young_cause(const tinge_director *director, const tinge_heap_view *heap)
{
    const tinge_cycle_history *young = &director->cycles[TINGE_YOUNG];
    uint64_t eden = heap->allocated_bytes - young->at_start.allocated_bytes;
    size_t limit = tinge_director_aim(director, heap);

    if (!director->generational || young->running || director->promotion.keeps_young)
        return NULL;

    const char *outside = outside_cause(director, TINGE_YOUNG, heap);
    if (outside)
        return outside;
    /* Once the program has turned to garbage, that is born old until the next sample is judged. */
    if (director->promotion.birth == TINGE_BORN_SAMPLED &&
        eden >= least_young_bytes(director, heap) + 2 * heap->root_bytes)
        return "young generation full";
    /* Large objects are born young all the same. */
    if (tinge_are_born_old(director))
        eden = tinge_less(heap->young_bytes, 2 * TINGE_GRANULE_BYTES);
    /* It would free next to nothing, and hold up the old cycle, which will free more. But only
     * a young cycle shows that the program has changed its ways, so none is put off for long. */
    if (director->cycles[TINGE_OLD].running && tinge_promotion_is_futile(&director->promotion) &&
        eden < MOST_BUDGETS_PUT_OFF * director->young_budget_bytes &&
        (heap->used_bytes < limit || limit == tinge_ceiling_bytes(director, heap)))
        return NULL;
    if (eden >= young_size_bytes(director, heap))
        return "young generation full";
    /* None can run from now to the old cycle's end, which the program must have room to reach. */
    if (heap->old_has_drained && !heap->bars_young && !director->old_takes_young &&
        eden > tinge_max(tinge_less(limit, heap->used_bytes) / 2, 2 * TINGE_GRANULE_BYTES))
        return "old relocation";
    /* A cycle that needs much more room than it can free falls behind however early it starts, and
     * an early one only finds more alive. */
    if (eden < tinge_max(TINGE_GRANULE_BYTES / 2, tinge_less(limit, heap->used_bytes) / 3 * 2))
        return NULL;
    /* The program needs a new page as the mark starts. Survivors need one before the first is
     * freed, and no more than a few after that. */
    if (runway_bytes(director, TINGE_YOUNG, heap) + (double)TINGE_GRANULE_BYTES +
            (double)tinge_min(director->young_copied_bytes, 2 * TINGE_GRANULE_BYTES) >=
        (double)tinge_less(limit, heap->used_bytes))
        return "allocation rate";
    return NULL;
}

static bool is_hard_pressed(const tinge_director *director)
{
    return director->is_flat_out && director->cycles[TINGE_OLD].share > COSTLY_OLD_SHARE;
}

/* The room that young cycles need in order to keep up while an old one runs. */
static double young_room_bytes(const tinge_director *director, const tinge_heap_view *heap)
{
    if (!director->generational)
        return 0;
    if (tinge_are_born_old(director))
        return (double)heap->young_bytes;

    if (is_hard_pressed(director))
        return (double)least_young_bytes(director, heap);

    double working = director->rate.mean * director->cycles[TINGE_YOUNG].duration_ns.mean * 2;
    /* None runs while old pages are evacuated, and a prediction can be wrong. */
    double slack = (double)tinge_less(tinge_director_aim(director, heap),
                                      director->cycles[TINGE_OLD].live_bytes) /
                   4;

    return fmax(fmax(working + (double)least_young_bytes(director, heap), slack),
                (double)heap->young_bytes * director->promotion.share);
}

static bool wants_tidying(const tinge_director *director, const tinge_heap_view *heap)
{
    return tinge_heap_number && tinge_director_is_idle(director, heap) &&
           heap->allocated_bytes >=
               director->cycles[TINGE_OLD].at_start.allocated_bytes + TINGE_TIDYING_BYTES;
}

static const char *unforced_old_cause(const tinge_director *director, const tinge_heap_view *heap)
{
    const tinge_cycle_history *old = &director->cycles[TINGE_OLD];
    double since_ns = (double)(heap->now_ns - old->at_end.now_ns);
    bool affordable = since_ns >= SPARE_TIME_RATIO * old->work_ns.mean;

    if (heap->used_bytes < IDLE_WORTHWHILE_BYTES)
        return wants_tidying(director, heap) ? "idle" : NULL;
    /* A program can drop its data without allocating, so one idle cycle is not enough. */
    if (tinge_director_is_idle(director, heap))
        return !director->idle_cycles || (affordable && since_ns >= IDLE_REPEAT_NS) ? "idle" : NULL;
    return affordable && since_ns >= PROACTIVE_NS ? "proactive" : NULL;
}

static const char *old_cause(const tinge_director *director, const tinge_heap_view *heap)
{
    const tinge_cycle_history *old = &director->cycles[TINGE_OLD];
    size_t limit = tinge_director_aim(director, heap);
    size_t size = tinge_old_bytes(heap);
    size_t kept = tinge_old_bytes(&old->at_end);

    if (old->running)
        return NULL;
    if (size >= old_target_bytes(director))
        return "heap growth";

    /* Without growth, another cycle would only find what the last one did. What came while that one
     * ran is growth too, since it was not examined. */
    size_t examined = tinge_min(kept, tinge_old_bytes(&old->at_start));
    /* A third, where young cycles can go on in the rest at less cost than the old one would have.
     */
    size_t parts = director->old_takes_young && director->generational ? 3 : 16;
    if (tinge_less(size, examined) > tinge_less(limit, examined) / parts &&
        runway_bytes(director, TINGE_OLD, heap) + young_room_bytes(director, heap) >=
            (double)tinge_less(limit, size))
        return "allocation rate";

    const char *outside = outside_cause(director, TINGE_OLD, heap);
    return outside ? outside : unforced_old_cause(director, heap);
}

tinge_cycle_plan tinge_director_decide(const tinge_director *director, const tinge_heap_view *heap)
{
    const char *cause = old_cause(director, heap);

    if (cause)
        return (tinge_cycle_plan){ tinge_director_is_idle(director, heap) ? TINGE_CYCLE_FULL
                                                                          : TINGE_CYCLE_OLD,
                                   cause };
    cause = young_cause(director, heap);
    return (tinge_cycle_plan){ cause ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_NONE, cause };
}

bool tinge_director_is_idle(const tinge_director *director, const tinge_heap_view *heap)
{
    return heap->now_ns - director->active_ns >= IDLE_NS;
}

bool tinge_director_is_asleep(const tinge_director *director, const tinge_heap_view *heap)
{
    return tinge_director_is_idle(director, heap) && heap->used_bytes < IDLE_WORTHWHILE_BYTES &&
           !wants_tidying(director, heap);
}

/* Enough for the next tenth of a second and for a young cycle, whose workers take both pages and
 * the committer's processor. But never much beside what the program has shown that it uses. */
size_t tinge_director_commit_ahead(const tinge_director *director, const tinge_heap_view *heap)
{
    double horizon_ns = 100 * (double)TINGE_MS + director->cycles[TINGE_YOUNG].duration_ns.mean;
    double soon = tinge_pessimistic(&director->rate) * horizon_ns + 4 * (double)TINGE_GRANULE_BYTES;

    if (tinge_director_is_idle(director, heap) || heap->allocated_bytes < 2 * TINGE_GRANULE_BYTES)
        return 0;

    double most = (double)heap->used_bytes / 4 + 8 * (double)TINGE_GRANULE_BYTES;
    size_t ahead = heap->used_bytes + (size_t)fmin(soon, most);
    size_t limit = tinge_director_aim(director, heap);

    /* At the hard limit, the relocation reserve is worth having ready too. */
    return limit == director->goal.limits.hard_bytes ? ahead : tinge_min(ahead, limit);
}

size_t tinge_director_commit_keep(const tinge_director *director, const tinge_heap_view *heap)
{
    size_t young = director->generational ? 2 * director->young_budget_bytes : 0;

    if (tinge_director_is_idle(director, heap))
        return 0;
    return tinge_max(
        tinge_min(old_target_bytes(director) + young, tinge_director_aim(director, heap)),
        tinge_director_commit_ahead(director, heap));
}
