/* disclaim.c: disclaim procedures, and finalized allocation. Boehm's library calls them as it
 * sweeps, which it does as the kind is allocated. */
#include "race.h"

#include <link.h>

#define LIVE 0x5a

/* Boehm's library also shows the procedure cells that are on a free list, and takes any whose
 * first word is even for one of those. */
typedef struct cell {
    uintptr_t odd;
    probe *child;
    size_t state;
} cell;

static int kind;
static atomic_size_t told;
static bool refuses, has_children;

static int disclaim(void *start)
{
    cell *dead = start;

    if (dead->state != LIVE)
        return 0;
    CHECK(!GC_is_marked(start));
    CHECK(!has_children || probe_is_intact(dead->child));
    if (refuses)
        return 1;
    dead->state = 0;
    told++;
    return 0;
}

static void make_kind(bool protects)
{
    kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
    GC_register_disclaim_proc(kind, disclaim, protects);
}

static cell *make_cell(void)
{
    cell *made = GC_generic_malloc(sizeof *made, kind);

    made->odd = 1;
    made->state = LIVE;
    return made;
}

static NOINLINE void drop_cells(GC_hidden_pointer *hidden)
{
    for (size_t i = 0; i < HERD; i++)
        hidden[i] = GC_HIDE_POINTER(make_cell());
}

static void collect_and_sweep(void)
{
    for (int i = 0; i < 3; i++) {
        collect();
        for (size_t made = 0; kind && made < 4 * HERD; made++)
            fill(GC_generic_malloc(sizeof(cell), kind), 0, sizeof(cell));
    }
}

TEST(a_disclaim_procedure_hears_once_of_each_dead_object)
{
    static cell *volatile kept;
    static GC_hidden_pointer hidden[HERD];

    make_kind(false);
    kept = make_cell();
    drop_cells(hidden);
    collect_and_sweep();
    CHECK(told >= MOST && told <= HERD && kept->state == LIVE);
}

TEST(a_disclaim_procedure_can_keep_an_object_for_a_cycle)
{
    static GC_hidden_pointer hidden[HERD];

    make_kind(false);
    refuses = true;
    drop_cells(hidden);
    collect_and_sweep();
    for (size_t i = 0; i < HERD; i++)
        CHECK(((cell *)GC_REVEAL_POINTER(hidden[i]))->state == LIVE);
    refuses = false;
    collect_and_sweep();
    CHECK(told >= MOST && told <= HERD);
}

static probe *make_child_of_garbage(size_t index)
{
    probe *child = probe_create(index);

    return make_cell()->child = child;
}

TEST(a_disclaim_procedure_may_follow_pointers_if_it_asked_to)
{
    make_kind(true);
    refuses = has_children = true;

    herd *children = herd_make(make_child_of_garbage);
    CHECK_KEPT(children);
    refuses = false;
    collect_and_sweep();
    CHECK(told >= MOST);
    CHECK_RECLAIMED(children);
}

static size_t freed_count;

static int count_freed(void *start)
{
    freed_count += ((cell *)start)->state == LIVE;
    return 0;
}

TEST(freeing_does_not_ask_the_disclaim_procedure)
{
    make_kind(false);
    GC_register_disclaim_proc(kind, count_freed, 0);
    GC_free(make_cell());
    collect_and_sweep();
    CHECK(freed_count == 0);
}

static void finalize(void *object, void *data)
{
    probe *dead = object;

    CHECK(probe_is_intact(dead) && probe_is_intact(dead->next) && probe_is_intact(data));
    dead->seal[0] = 0; /* so a second call fails */
    free(malloc(KIB));
    told++;
}

static probe *make_finalized(size_t index)
{
    struct GC_finalizer_closure *closure = GC_malloc(sizeof *closure);
    probe *child = probe_create(index);

    *closure = (struct GC_finalizer_closure){ finalize, probe_create(index) };
    probe *made = GC_finalized_malloc(sizeof *made, closure);
    CHECK(is_filled(made, 0, sizeof *made) && GC_base(made) == (void **)made - 1);
    probe_seal(made, index)->next = child;
    return made;
}

static NOINLINE void make_all_finalized(probe *volatile *into)
{
    for (size_t i = 0; i < HERD; i++)
        into[i] = make_finalized(i);
}

TEST(finalized_objects_are_finalized_once_with_all_that_they_reach, .uninitialized = true)
{
    static probe *volatile kept[HERD];

    GC_set_all_interior_pointers(0);
    GC_init();
    GC_init_finalized_malloc();
    GC_init_finalized_malloc();
    make_all_finalized(kept);
    collect_and_sweep();
    churn(256 * KIB);
    CHECK(told == 0);
    fill((void *)kept, 0, sizeof kept);
    collect_and_sweep();
    CHECK(told >= MOST && told <= HERD);
}

static void drop_finalized(GC_finalization_proc run)
{
    static struct GC_finalizer_closure closure;

    closure.proc = run;
    GC_init_finalized_malloc();
    for (size_t i = 0; i < HERD; i++)
        fill(GC_finalized_malloc(8, &closure), 0, 8);
}

static int stop_at_once(struct dl_phdr_info *module, size_t size, void *unused)
{
    return module && size && !unused;
}

static sem_t may_look, has_looked;

static void *look_at_loaders_list(void *unused)
{
    for (;;) {
        await(&may_look);
        dl_iterate_phdr(stop_at_once, NULL);
        sem_post(&has_looked);
    }
    return unused;
}

static void wait_for_the_loader(void *object, void *data)
{
    sigset_t blocked;

    CHECK(object != data && pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0);
    CHECK(!sigismember(&blocked, SIGSEGV));
    sem_post(&may_look);
    await(&has_looked);
    told++;
}

TEST(a_finalizer_has_the_programs_signals_and_may_wait_for_a_thread_in_the_loader)
{
    start_thread(look_at_loaders_list, NULL);
    sem_post(&may_look); /* starting takes the lock, which a finalizer holds */
    await(&has_looked);
    for (int round = 0; round < 2; round++) {
        told = 0;
        drop_finalized(wait_for_the_loader);
        collect_and_sweep();
        CHECK(told >= MOST);
        for (int i = 0; round == 0 && i < 2; i++)
            race_course(); /* too much for the caller to collect by itself */
    }
}

static void pass_cancellation_point(void *object, void *data)
{
    CHECK(object != data);
    pthread_testcancel();
    told++;
}

static void *collect_while_cancelled(void *unused)
{
    drop_finalized(pass_cancellation_point);
    pthread_cancel(pthread_self());
    collect_and_sweep();
    pthread_testcancel();
    return unused;
}

TEST(a_thread_is_not_cancelled_inside_a_disclaim_procedure)
{
    CHECK(join_thread(start_thread(collect_while_cancelled, NULL)) == PTHREAD_CANCELED);
    CHECK(told >= MOST);
    collect();
}

static void ***slots;

static void replace_finalized(racer *self)
{
    size_t index = racer_pick_own(self);
    probe *old = *slots[index];

    CHECK(!old || (probe_is_intact(old) && probe_is_intact(old->next) && old->index == index));
    if (!old || racer_pick(self, 16) == 0)
        *slots[index] = make_finalized(index);
    fill(GC_malloc(sizeof(probe)), 0xdd, sizeof(probe));
}

static bool many_were_told(void)
{
    return told > HERD;
}

TEST(finalized_objects_come_and_go_during_cycles, SHORT_RACE)
{
    GC_init_finalized_malloc();
    slots = race_course();
    race_until(replace_finalized, many_were_told);
}
