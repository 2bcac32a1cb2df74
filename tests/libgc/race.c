/* race.c: the course, and the thread that collects. */
#include "race.h"

#define COURSE_NODES (HERD * 160)
#define RACE_CYCLES 20
#define NODE_WORDS 15
#define LEAST_STEPS 50 /* of each racer, for each collection */

static void *volatile course;
static void (*racer_step)(racer *);
static atomic_bool finished;
static struct {
    _Alignas(64) atomic_size_t steps;
} progress[RACERS];

size_t racer_pick(racer *self, size_t bound)
{
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(self->random >> 33) % bound;
}

size_t racer_pick_own(racer *self)
{
    return racer_pick(self, HERD / RACERS) * RACERS + self->number;
}

void ***race_course(void)
{
    void ***slots = (void ***)unscanned_words(HERD);

    for (size_t i = 0; i < COURSE_NODES; i++) {
        void **node = GC_malloc(NODE_WORDS * sizeof(void *));
        node[0] = course;
        course = node;
        slots[i / (COURSE_NODES / HERD)] = &node[1];
    }
    return slots;
}

static void *run_racer(void *number)
{
    racer self = { .number = (size_t)number, .random = (size_t)number + 1 };

    while (!finished) {
        racer_step(&self);
        progress[self.number].steps++;
    }
    return NULL;
}

/* On a busy machine, or with an unfair lock, the racers might otherwise never run. */
static void await_steps(void)
{
    static size_t seen[RACERS];

    for (size_t i = 0; i < RACERS; i++) {
        while (progress[i].steps < seen[i] + LEAST_STEPS)
            usleep(100);
        seen[i] = progress[i].steps;
    }
}

static void allocate_until_collected(void)
{
    for (GC_word before = GC_get_gc_no(); GC_get_gc_no() == before;) {
        churn(8 * KIB);
        CHECK(GC_malloc_atomic(120 * KIB));
    }
}

void race_until(void (*step)(racer *self), bool (*enough)(void))
{
    const char *asked = getenv("RACE_CYCLES");
    GC_word end = GC_get_gc_no() + (asked ? strtoul(asked, NULL, 10) : RACE_CYCLES);
    pthread_t threads[RACERS];

    CHECK(course);
    racer_step = step;
    for (size_t i = 0; i < RACERS; i++)
        threads[i] = start_thread(run_racer, (void *)i);
    for (unsigned round = 0; GC_get_gc_no() < end || (enough && !enough()); round++) {
        await_steps();
        if (round % 2)
            allocate_until_collected();
        else
            GC_gcollect();
    }
    finished = true;
    for (size_t i = 0; i < RACERS; i++)
        join_thread(threads[i]);
}

void race(void (*step)(racer *self))
{
    race_until(step, NULL);
}
