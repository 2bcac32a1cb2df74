/* frag.c: footprint. Nine in ten small objects die, leaving holes that larger ones cannot use. */
#include <err.h>
#include <stdlib.h>

#include "bench/workloads/workloads.h"

#define SETTLE_SECONDS 4

typedef struct small {
    uint64_t words[FRAG_SMALL_WORDS];
} small;

typedef struct large {
    uint64_t words[FRAG_LARGE_WORDS];
} large;

static const rt_type small_type = RT_TYPE(small);
static const rt_type large_type = RT_TYPE(large);

/* An array of `count` objects, each filled with its index. */
static inline rt_ref *make_filled(rt_thread *t, const rt_type *type, size_t words, uint64_t count)
{
    rt_ref *objects = rt_new_refs(t, count);
    RT_FRAME(t, objects);

    for (uint64_t i = 0; i < count; i++) {
        uint64_t *object = rt_new(t, type);

        for (size_t j = 0; j < words; j++)
            object[j] = i;
        rt_store(t, &objects[i], object);
    }
    return objects;
}

/* Not inlined, so that the first array is gone from the registers when this returns. */
static __attribute__((noinline)) rt_ref *make_and_thin(mutator *m, uint64_t *kept_count)
{
    rt_thread *t = m->t;
    uint64_t count = m->plan->size, slots = frag_kept_slots(count);
    rt_ref *all = make_filled(t, &small_type, FRAG_SMALL_WORDS, count), *kept = NULL;
    RT_FRAME(t, all, kept);

    kept = rt_new_refs(t, slots);
    for (uint64_t i = 0; i < count; i++) {
        if ((next_random(&m->random) >> 1) % FRAG_KEEP_ONE_IN == 0) {
            if (*kept_count == slots)
                errx(EXIT_FAILURE, "this seed keeps more objects than frag has slots for");
            rt_store(t, &kept[(*kept_count)++], rt_load(t, &all[i]));
        } else if (RT_FREES) {
            rt_free(rt_load(t, &all[i]));
        }
        rt_poll(t);
    }
    rt_free(all);
    return kept;
}

static uint64_t sum_first_words(rt_thread *t, rt_ref *objects, uint64_t count)
{
    uint64_t sum = 0;
    RT_FRAME(t, objects);

    for (uint64_t i = 0; i < count; i++) {
        sum += *(const uint64_t *)rt_load(t, &objects[i]);
        rt_poll(t);
    }
    return sum;
}

void run_frag(mutator *m)
{
    rt_thread *t = m->t;
    double settle_seconds = m->plan->seconds > 0 ? m->plan->seconds : SETTLE_SECONDS;
    uint64_t small_count = 0, large_count = m->plan->size / FRAG_SMALL_PER_LARGE;
    rt_ref *smalls = NULL, *larges = NULL;
    RT_FRAME(t, smalls, larges);

    window_open(m);
    smalls = make_and_thin(m, &small_count);
    collect_together(m);
    larges = make_filled(t, &large_type, FRAG_LARGE_WORDS, large_count);
    collect_together(m);
    give_back_together(m);

    rt_wait_begin(t);
    tinge_sleep_ns((uint64_t)(settle_seconds * TINGE_SECOND));
    rt_wait_end(t);
    window_close(m);

    m->sum += sum_first_words(t, smalls, small_count);
    m->sum += sum_first_words(t, larges, large_count);
}
