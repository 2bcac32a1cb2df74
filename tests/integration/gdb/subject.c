/* subject.c: the program that gdb_test.py debugs. It calls stop() wherever there is something to
 * see.
 */
#include "../api/fiber.h"

#include <time.h>

enum { ROOTS = 300, CHANGES = 12 };

typedef struct cell {
    tinge_ref next;
    long value;
} cell;

typedef struct shelf {
    tinge_ref foreign, immediate, real;
    tinge_weak_ref alive, dead;
    tinge_tagged_ref object, bits;
    tinge_ref rest[];
} shelf;

typedef struct call {
    long line;
    cell *closure;
} call;

static const tinge_type cell_type = TINGE_TYPE(cell, next);
static const tinge_type shelf_type = TINGE_FLEX_TYPE(
    rest, (shelf, foreign, immediate, real, alive, dead, object.slot, bits.slot), TINGE_SLOTS);
static const tinge_record call_record = TINGE_RECORD(call, closure);

static tinge_ref roots[ROOTS], shelved, nameless, medium, abroad;
static long outside;
static unsigned views_seen, moves_seen, writes;

static __attribute__((noinline)) void stop(void)
{
    __asm__ __volatile__("" : : : "memory");
}

static cell *new_cell(tinge_thread *t, long value)
{
    for (int i = 0; i < 4; i++)
        tinge_alloc_bytes(t, 40);

    cell *made = tinge_alloc(t, &cell_type);
    made->value = value;
    return made;
}

static void add_root(tinge_thread *t, tinge_ref *slot, void *object)
{
    tinge_store(t, slot, object);
    tinge_root_add(t, slot);
}

static void fill_shelf(tinge_thread *t)
{
    shelf *made = tinge_alloc_array(t, &shelf_type, 2);

    TINGE_FRAME(t, made);
    add_root(t, &shelved, made);
    tinge_store(t, &made->foreign, &outside);
    tinge_store_value(t, &made->immediate, 0x2d);
    tinge_store_value(t, &made->real, TINGE_ENCODED_ ? 0x4045400000000000 : 0);
    tinge_weak_store(t, &made->alive, tinge_load(t, &roots[1]));
    tinge_weak_store(t, &made->dead, new_cell(t, -1));
    tinge_store_tagged(t, &made->object, tinge_tag_object(6, tinge_load(t, &roots[2])));
    tinge_store_tagged(t, &made->bits, tinge_tag_bits(3, 0xabc));
    tinge_store(t, &made->rest[1], tinge_load(t, &roots[3]));
}

/* Of a type that the debug information does not have. */
static void add_nameless(tinge_thread *t)
{
    static tinge_type type = TINGE_TYPE(cell, next);

    type.name = "odd\033[2J\n\xff";

    cell *made = tinge_alloc(t, &type);
    made->value = 0x77;
    tinge_store(t, &made->next, tinge_load(t, &roots[4]));
    add_root(t, &nameless, made);
}

static void hold_in_fiber(fiber *self)
{
    cell *in_fiber = new_cell(self->t, 0);

    TINGE_FRAME(self->t, in_fiber);
    fiber_yield(self);
}

/* The values are written after the move, so they are not in the places that the roots name. */
static void show(tinge_thread *t, tinge_thread *other)
{
    tinge_ref *all = tinge_alloc_refs(t, ROOTS);
    long *large = NULL;
    cell *foreigner = new_cell(other, 0);
    call calls[2] = { 0 };
    tinge_range range = { (void **)calls, (void **)(calls + 2), NULL };
    tinge_stack *stack = NULL;

    TINGE_FRAME(t, all, large, stack);
    TINGE_FRAME(other, foreigner);
    for (int i = 0; i < ROOTS; i++) {
        add_root(t, &roots[i], new_cell(t, 0));
        tinge_store(t, &all[i], tinge_load(t, &roots[i]));
    }
    for (int i = 0; i < 6; i++)
        large = tinge_alloc_bytes(t, 300000);
    add_root(t, &medium, large);
    fill_shelf(t);
    add_nameless(t);
    add_root(other, &abroad, foreigner);
    tinge_range_add_records(t, &range, &call_record);
    calls[1].closure = tinge_load(t, &roots[5]);
    fiber *parked = fiber_start(t, hold_in_fiber, 0);

    tinge_collect_young(t);
    tinge_collect_young(other);
    for (int i = 0; i < ROOTS; i++)
        ((cell *)tinge_load(t, &all[i]))->value = 1000 + i;
    large[9] = 99;
    foreigner->value = 555;

    stack = tinge_stack_create(t, NULL, 4);
    tinge_stack_open(t, stack);
    *stack->end++ = (void *)tinge_load_value(t, &all[6]);
    stop();

    tinge_stack_close(t, stack);
    tinge_range_remove(t, &range);
    fiber_free(t, parked);
}

static uint64_t pauses(void)
{
    tinge_stats stats;

    tinge_stats_get(&stats, sizeof stats);
    return stats.pauses;
}

static void take_step(tinge_thread *t)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    if (!tinge_work_until(t, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec + 10000))
        tinge_collect_soon();
}

static uintptr_t place_of(tinge_thread *t, void *object)
{
    void *address = tinge_pin(t, object);

    tinge_unpin(t, address);
    return (uintptr_t)address;
}

/* Live cells among garbage, which take a cycle many steps to mark and to move. */
static cell *new_ballast(tinge_thread *t)
{
    cell *list = NULL;

    TINGE_FRAME(t, list);
    for (int i = 0; i < 10000; i++) {
        cell *front = new_cell(t, i);

        tinge_store(t, &front->next, list);
        list = front;
    }
    return list;
}

/* Writes once after each of several pauses, and then through a pin. */
static void change_value(tinge_thread *t)
{
    cell *ballast = NULL, *watched = NULL;

    TINGE_FRAME(t, ballast, watched);
    tinge_collect(t);
    ballast = new_ballast(t);
    watched = new_cell(t, 0);

    uintptr_t place = place_of(t, watched), colors = 0;
    stop();
    for (uint64_t seen = pauses(); watched->value < CHANGES - 2; seen = pauses()) {
        while (pauses() == seen)
            take_step(t);
        writes++;
        watched->value++;

        uintptr_t now = place_of(t, watched);
        moves_seen += now != place;
        colors |= (uintptr_t)watched ^ now;
        place = now;
    }
    tinge_collect(t);
    watched->value++;

    cell *pinned = tinge_pin(t, watched);
    tinge_collect(t);
    pinned->value++;

    /* Where pointers have colors, this one goes stale. */
    cell *stale = watched;
    while (TINGE_MODE == TINGE_COLORED && stale == watched)
        take_step(t);
    stale->value = 99;
    tinge_collect(t);
    tinge_unpin(t, pinned);
    views_seen = (unsigned)__builtin_popcountll(colors);

    watched = NULL;
    tinge_collect(t);
    for (int i = 0; i < 100000; i++)
        new_cell(t, i);
}

/* The slot is healed and moved many times, and changes once. */
static void change_slot(tinge_thread *t)
{
    cell *holder = NULL;

    TINGE_FRAME(t, holder);
    tinge_collect(t);
    holder = new_cell(t, 0);
    tinge_store(t, &holder->next, new_cell(t, 1));
    stop();
    for (int i = 0; i < 3; i++) {
        (i == 1 ? tinge_collect : tinge_collect_young)(t);
        tinge_load(t, &holder->next);
    }
    tinge_store(t, &holder->next, tinge_alloc_bytes(t, 5));
    tinge_collect(t);
}

int main(void)
{
    tinge_options options = { .max_heap_bytes = 64 << 20, .background = TINGE_OFF };
    tinge_heap *heap = tinge_heap_create(&options);

    if (!heap || tinge_init(&options) != 0)
        return 1;

    tinge_thread *t = tinge_attach();
    show(t, tinge_heap_attach(heap));
    change_value(t);
    change_slot(t);
    return tinge_heap_destroy(heap, TINGE_FINALIZE_NONE);
}
