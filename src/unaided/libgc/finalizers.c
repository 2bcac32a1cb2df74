#include "unaided/libgc/finalizers.h"

#include "unaided/jobs.h"
#include "unaided/libgc/kinds.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"
#include "unaided/libgc/table.h"
#include "unaided/libgc/threads.h"

/* What a dead object's finalizer waits for, and makes others wait for. */
typedef enum order {
    ORDERED,       /* it runs before those of the objects that it reaches */
    IGNORING_SELF, /* likewise, but for pointers straight to itself */
    UNORDERED,     /* it holds up nobody */
    LAST,          /* as ORDERED, and it waits for the unordered that reach it too */
    ORDERS
} order;

typedef struct finalizer {
    uintptr_t object;
    tinge_gc_finalize_fn *run;
    void *data;
    order order;
} finalizer;

typedef void await_fn(void *object);

/* GC-LOCKED. */
static tinge_gc_table registered = { .entry_bytes = sizeof(finalizer) };
static size_t registered_in[ORDERS];
static tinge_gc_array queue;
static size_t first_untold; /* in the queue, from the closing pause until its host has told */
static uintptr_t cyclic_object;
static await_fn *on_queued;

_Atomic bool tinge_gc_finalizers_wait;

static void unregister(finalizer *entry)
{
    registered_in[entry->order]--;
    tinge_gc_table_remove(&registered, entry);
}

/* False, with nothing changed, if there is no memory. */
static bool replace(finalizer fresh, finalizer *old)
{
    finalizer *entry = tinge_gc_table_find(&registered, fresh.object);

    if (entry) {
        *old = *entry;
        registered_in[entry->order]--;
    } else if (fresh.run && !(entry = tinge_gc_table_add(&registered, fresh.object))) {
        return false;
    }
    if (fresh.run) {
        *entry = fresh;
        registered_in[fresh.order]++;
    } else if (entry) {
        tinge_gc_table_remove(&registered, entry);
    }
    return true;
}

static void register_finalizer(finalizer fresh, tinge_gc_finalize_fn **old_run, void **old_data)
{
    finalizer old = { 0 };

    if (TINGE_GC_GET(GC_find_leak))
        return;
    tinge_gc_lock();
    bool done = !GC_base((void *)fresh.object) || replace(fresh, &old);
    if (done && old_run)
        *old_run = old.run;
    if (done && old_data)
        *old_data = old.data;
    tinge_gc_unlock();
    if (!done)
        tinge_gc_warn("tinge: there is no memory for the finalizer of 0x%lx\n", fresh.object);
}

#define REGISTRAR(suffix, order)                                                                   \
    TINGE_GC_EXPORT void GC_register_finalizer##suffix(void *object, tinge_gc_finalize_fn *run,    \
                                                       void *data, tinge_gc_finalize_fn **old_run, \
                                                       void **old_data)                            \
    {                                                                                              \
        register_finalizer((finalizer){ (uintptr_t)object, run, data, order }, old_run, old_data); \
    }                                                                                              \
    TINGE_GC_EXPORT __attribute__((                                                                \
        alias("GC_register_finalizer" #suffix))) __typeof__(GC_register_finalizer##suffix)         \
        GC_debug_register_finalizer##suffix;

REGISTRAR(, ORDERED)
REGISTRAR(_ignore_self, IGNORING_SELF)
REGISTRAR(_no_order, UNORDERED)
REGISTRAR(_unreachable, LAST)

static void mark_queued(tinge_scanner *scanner, void *first)
{
    const finalizer *queued = queue.items;

    tinge_scan_any_offset(scanner, true);
    for (size_t i = *(size_t *)first; i < queue.count; i++) {
        tinge_scan_word(scanner, queued[i].object);
        tinge_scan_word(scanner, (uintptr_t)queued[i].data);
    }
    tinge_scan_any_offset(scanner, false);
}

void tinge_gc_finalizers_scan(tinge_scanner *scanner)
{
    mark_queued(scanner, &(size_t){ 0 });
    tinge_scan_any_offset(scanner, true);
    for (finalizer *each = NULL; (each = tinge_gc_table_next(&registered, each));)
        tinge_scan_word(scanner, (uintptr_t)each->data);
    tinge_scan_any_offset(scanner, false);
}

static bool is_dead(const finalizer *entry, tinge_block_id *block)
{
    return tinge_block_find(entry->object, block) && !tinge_block_is_marked(*block);
}

/* A marked object is passed over, which is how pointers to itself are ignored. */
static void mark_successors(tinge_scanner *scanner, void *context)
{
    const finalizer *entry = context;
    tinge_block_id block;

    if (!tinge_block_find(entry->object, &block))
        return;
    if (entry->order == IGNORING_SELF)
        tinge_block_set_marked(block, true);
    tinge_gc_scan_object(scanner, block);
    if (entry->order == IGNORING_SELF)
        tinge_block_set_marked(block, false);
}

/* One at a time, to tell an object that reaches itself from one that another reaches. */
static void mark_what_must_wait(void)
{
    tinge_turnout before = tinge_jobs_call(TINGE_POSTER_ALONE);
    tinge_block_id block;

    for (finalizer *each = NULL; (each = tinge_gc_table_next(&registered, each));) {
        if (each->order == UNORDERED || !is_dead(each, &block) ||
            !tinge_kind_rules[block.span->kind].scanned)
            continue;
        tinge_conservative_scan(mark_successors, each);
        tinge_conservative_drain(TINGE_NO_DEADLINE);
        if (tinge_block_is_marked(block))
            cyclic_object = each->object;
    }
    tinge_jobs_call(before);
}

typedef struct choice {
    bool takes_last;
    size_t first_queued;
} choice;

/* None is marked until all are queued. One that finds no room in the queue is kept for later. */
static void queue_dead(tinge_scanner *scanner, void *context)
{
    choice *job = context;
    tinge_block_id block;

    for (finalizer *each = NULL; (each = tinge_gc_table_next(&registered, each));) {
        bool was_freed = !tinge_block_find(each->object, &block);

        if (!was_freed &&
            (tinge_block_is_marked(block) || (each->order == LAST) != job->takes_last))
            continue;
        if (was_freed || tinge_gc_array_add(&queue, each, sizeof *each))
            unregister(each);
        else
            tinge_scan_word(scanner, tinge_block_start(block));
    }
    mark_queued(scanner, &job->first_queued);
}

static void queue_and_mark(bool takes_last)
{
    tinge_conservative_scan(queue_dead, &(choice){ takes_last, queue.count });
    tinge_conservative_drain(TINGE_NO_DEADLINE);
}

void tinge_gc_finalizers_choose(void)
{
    first_untold = queue.count;
    if (registered.count > registered_in[UNORDERED])
        mark_what_must_wait();
    queue_and_mark(false);
    if (registered_in[LAST])
        queue_and_mark(true);
    tinge_gc_table_shrink(&registered);
    atomic_store(&tinge_gc_finalizers_wait, queue.count != 0);
}

TINGE_GC_LOCKED_ACCESSORS(await_fn *, await_finalize_proc, on_queued)

void tinge_gc_finalizers_each(void (*visit)(void *object))
{
    for (finalizer *each = NULL; (each = tinge_gc_table_next(&registered, each));)
        visit((void *)each->object);
}

/* Every pause does this anyway. */
TINGE_GC_EXPORT void GC_push_finalizer_structures(void)
{
    if (tinge_gc_scanner)
        tinge_gc_finalizers_scan(tinge_gc_scanner);
}

void tinge_gc_finalizers_tell(void)
{
    uintptr_t object = cyclic_object;

    for (size_t i = first_untold; on_queued && i < queue.count; i++)
        on_queued((void *)((const finalizer *)queue.items)[i].object);
    cyclic_object = 0;
    if (object)
        tinge_gc_warn(
            "tinge: finalization cycle: the object at 0x%lx reaches itself, and so stays\n",
            object);
}

/* The object is on this stack before the queue lets go of it, and until its finalizer is done. */
static __attribute__((noinline)) bool run_one(void)
{
    volatile finalizer next = { 0 };

    tinge_gc_lock();
    if (queue.count)
        next = ((finalizer *)queue.items)[--queue.count];
    if (!queue.count)
        atomic_store(&tinge_gc_finalizers_wait, false);
    tinge_gc_unlock();

    if (!next.run)
        return false;
    next.run((void *)next.object, next.data);
    next.object = 0;
    next.data = NULL;
    return true;
}

TINGE_GC_EXPORT int GC_invoke_finalizers(void)
{
    int count = 0;

    tinge_gc_thread_ensure();
    while (run_one())
        count++;
    return count;
}

/* Returns whether any finalizer is queued. */
static bool queue_all(void)
{
    tinge_gc_lock();
    for (finalizer *each = NULL; (each = tinge_gc_table_next(&registered, each));) {
        if (GC_base((void *)each->object) && !tinge_gc_array_add(&queue, each, sizeof *each))
            tinge_gc_abort("GC_finalize_all found no memory");
        unregister(each);
    }

    bool any = queue.count != 0;
    tinge_gc_unlock();
    return any;
}

TINGE_GC_EXPORT void GC_finalize_all(void)
{
    while (queue_all())
        GC_invoke_finalizers();
}

TINGE_GC_EXPORT int GC_should_invoke_finalizers(void)
{
    tinge_gc_lock();
    bool any = queue.count != 0;
    tinge_gc_unlock();
    return any;
}

/* A finalizer that allocates runs no others inside itself. But one that has left by longjmp looks
 * the same from a deeper frame, so the guard lapses after some cycles. Their number doubles with
 * each level, which bounds the nesting when a finalizer really does take that long. */
typedef struct nesting {
    uintptr_t frame; /* 0 outside any finalizer */
    tinge_gc_word began_in_cycle;
    unsigned level;
} nesting;

static TINGE_THREAD_LOCAL nesting current;

static void restore_nesting(const nesting *outer)
{
    current = *outer;
}

static bool run_unasked(void)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    bool has_run = false;

    if (frame >= current.frame)
        current = (nesting){ 0 };
    else if ((TINGE_GC_GET(GC_gc_no) - current.began_in_cycle) >> current.level == 0)
        return false;

    __attribute__((cleanup(restore_nesting))) nesting outer = current;
    for (;; has_run = true) {
        current = (nesting){ frame, TINGE_GC_GET(GC_gc_no), outer.level + 1 };
        if (!run_one())
            return has_run;
    }
}

bool tinge_gc_finalizers_attend(void)
{
    if (tinge_gc_is_locked() || !tinge_gc_self || tinge_gc_self->blocked_frame)
        return false;
    if (!TINGE_GC_GET(GC_finalize_on_demand))
        return run_unasked();

    tinge_gc_notify_fn *notify = TINGE_GC_GET(GC_finalizer_notifier);
    if (atomic_exchange(&tinge_gc_finalizers_wait, false) && notify)
        notify();
    return false;
}
