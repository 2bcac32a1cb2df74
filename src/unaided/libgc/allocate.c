#include "unaided/libgc/allocate.h"

#include "settings/settings.h"
#include "telemetry/counters.h"
#include "unaided/libgc/cycles.h"
#include "unaided/libgc/disclaim.h"
#include "unaided/libgc/finalizers.h"
#include "unaided/libgc/leaks.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"
#include "unaided/libgc/pause.h"
#include "unaided/libgc/statistics.h"
#include "unaided/libgc/threads.h"
#include "unaided/libgc/tunables.h"

#include <errno.h>
#include <string.h>

/* How much a list of objects holds, unless one object is more. */
#define LIST_BYTES (4 * TINGE_KIB)

/* About what a cache holds of one size class. All caches together may have a part of the limit. */
#define STOCK_BYTES (16 * TINGE_KIB)
#define STOCK_DIVISOR 8

/* Of the objects that are freed during one cycle. */
#define MOST_LEFT_BYTES TINGE_MIB

TINGE_THREAD_LOCAL tinge_gc_allocator tinge_gc_own;

/* The bits that are set in every thread's `stocked`. Relaxed: an estimate. */
static _Atomic size_t stock_count;

/* Freed in this cycle, but left for a sweep. Relaxed: it only counts. */
static _Atomic size_t left_bytes;

/* The allowance stays, or a program that keeps asking for statistics would never be paced. */
void tinge_gc_settle(void)
{
    tinge_gc_statistics_count((size_t)(tinge_gc_own.granted - tinge_gc_own.allowance),
                              tinge_gc_own.freed_bytes);
    tinge_gc_own.granted = tinge_gc_own.allowance;
    tinge_gc_own.freed_bytes = 0;
}

static void renew_allowance(ptrdiff_t bytes)
{
    tinge_gc_settle();
    tinge_gc_own.granted = tinge_gc_own.allowance = bytes;
}

static void flush_caches(bool destroy)
{
    tinge_busy_begin();
    for (unsigned kind = 0; kind < TINGE_BLOCK_KINDS; kind++) {
        tinge_block_cache *cache = tinge_gc_own.caches[kind];

        if (tinge_gc_own.stocked[kind])
            atomic_fetch_sub_explicit(&stock_count,
                                      (size_t)__builtin_popcountll(tinge_gc_own.stocked[kind]),
                                      memory_order_relaxed);
        tinge_gc_own.stocked[kind] = 0;
        if (cache && destroy) {
            tinge_gc_own.caches[kind] = NULL;
            tinge_block_cache_destroy(cache);
        } else if (cache) {
            tinge_block_cache_flush(cache);
        }
    }
    tinge_busy_end();
}

void tinge_gc_drop_caches(void)
{
    renew_allowance(0);
    flush_caches(true);
}

/* What a thread owes the collector before it takes more memory. */
static void do_duties(size_t upcoming_bytes)
{
    if (TINGE_UNLIKELY(!tinge_gc_self))
        tinge_gc_thread_ensure();
    if (tinge_gc_own.allowance < 0) {
        renew_allowance((ptrdiff_t)tinge_scheduler_step_bytes());
        tinge_gc_cycles_keep_up(upcoming_bytes < tinge_config.max_heap_bytes ? upcoming_bytes : 0);
    }
    if (TINGE_UNLIKELY(tinge_gc_pause_is_wanted()))
        tinge_gc_cycles_attend();
    if (TINGE_UNLIKELY(tinge_gc_finalizers_are_ready()))
        tinge_gc_finalizers_attend();
}

typedef struct request {
    size_t bytes; /* with any padding */
    size_t alignment;
    tinge_block_kind kind;
    void **list; /* where to put a list of such objects, or NULL for one */
} request;

/* PROC-PAUSED: the note is made in the same busy region as the object. */
static void *take_one(tinge_block_cache *cache, const request *wanted)
{
    void *start = tinge_blocks_alloc(cache, wanted->bytes, wanted->alignment);

    if (start && tinge_gc_kind_needs_pause(wanted->kind))
        tinge_gc_kind_note_object(start);
    if (start && TINGE_UNLIKELY(tinge_gc_labels_objects())) {
        tinge_gc_leaks_label(start, wanted->bytes - (wanted->list ? 0 : tinge_gc_padding_bytes));
        renew_allowance(-1); /* so the next object comes this way too */
    }
    return start;
}

/* The links of pointer-free objects keep nothing, so the list is whole, and where the program will
 * look for it, before this thread can be stopped. */
static void *take_list(tinge_block_cache *cache, const request *wanted)
{
    size_t count = tinge_max(LIST_BYTES / wanted->bytes, 1);
    bool is_plain =
        count > 1 && !tinge_gc_kind_needs_pause(wanted->kind) && !tinge_gc_labels_objects();
    unsigned size_class = is_plain ? tinge_size_class_of(wanted->bytes) : TINGE_LARGE_CLASS;
    void *first = NULL;
    void **link = &first;
    size_t taken = 0;

    for (; taken < count; taken++) {
        void *next = tinge_blocks_try_alloc(cache, size_class);

        if (TINGE_UNLIKELY(!next) && !(next = take_one(cache, wanted)))
            break;
        *link = next;
        link = next;
    }
    *link = NULL;
    tinge_gc_own.allowance -= (ptrdiff_t)(taken * wanted->bytes);
    /* Relaxed: a statistic. */
    if (tinge_gc_is_uncollectable(wanted->kind) && first)
        __atomic_fetch_add(&GC_non_gc_bytes, taken * tinge_span_at((uintptr_t)first)->block_bytes,
                           __ATOMIC_RELAXED);
    *wanted->list = first;
    return first;
}

static bool is_within_limit(size_t more_bytes)
{
    size_t limit_bytes = TINGE_GC_GET(tinge_gc_tuning.limit_bytes);

    return !limit_bytes || tinge_blocks_used_bytes() + more_bytes <= limit_bytes;
}

/* Nobody can take back what an idle thread has cached. So once the caches hold their share, a
 * thread gives up the size classes that it has before it stocks another. */
static void ration_caches(const request *wanted)
{
    uint64_t bit = UINT64_C(1) << tinge_size_class_of(wanted->bytes) % 64;

    if (tinge_gc_own.stocked[wanted->kind] & bit)
        return;
    if (atomic_fetch_add_explicit(&stock_count, 1, memory_order_relaxed) >
        tinge_gc_limit_bytes() / STOCK_DIVISOR / STOCK_BYTES)
        flush_caches(false);
    tinge_gc_own.stocked[wanted->kind] |= bit;
}

static void *take(const request *wanted)
{
    tinge_block_cache **cache = &tinge_gc_own.caches[wanted->kind];
    void *start = NULL;

    if (!is_within_limit(wanted->bytes))
        return NULL;
    if (wanted->bytes <= TINGE_MAX_SMALL_BLOCK_BYTES)
        ration_caches(wanted);

    tinge_busy_begin();
    if (!*cache)
        *cache = tinge_block_cache_create(wanted->kind, tinge_gc_kind_is_zeroed(wanted->kind));
    if (*cache)
        start = wanted->list ? take_list(*cache, wanted) : take_one(*cache, wanted);
    tinge_busy_end();
    return start;
}

static void *take_from_full_heap(const request *wanted)
{
    tinge_room_search search = { .bytes = wanted->bytes };
    void *start = NULL;

    flush_caches(false);
    while (!start && tinge_gc_cycles_make_room(&search)) {
        bool finalized = tinge_gc_finalizers_are_ready() && tinge_gc_finalizers_attend();

        /* Those that are still ready seem to be nested in another, until more cycles have run. */
        if (finalized ||
            (tinge_gc_finalizers_are_ready() && !TINGE_GC_GET(GC_finalize_on_demand)) ||
            search.rounds <= TINGE_GC_GET(GC_max_retries))
            search.is_exhausted = false;
        flush_caches(false);
        start = take(wanted);
    }
    return start;
}

/* NULL if there is no room, which has been warned of. */
static void *satisfy(const request *wanted)
{
    int saved_errno = errno;
    void *start = NULL;

    do_duties(wanted->bytes);
    if (wanted->bytes < tinge_config.max_heap_bytes &&
        wanted->alignment < tinge_config.max_heap_bytes) {
        start = take(wanted);
        if (TINGE_UNLIKELY(!start))
            start = take_from_full_heap(wanted);
    }
    if (TINGE_UNLIKELY(!start)) {
        tinge_count(&tinge_counts.total.failed_allocations, 1);
        tinge_gc_warn("tinge: out of memory: the heap has no room for %lu bytes\n", wanted->bytes);
        saved_errno = ENOMEM;
    }
    errno = saved_errno;
    return start;
}

static void *allocate(size_t bytes, size_t alignment, tinge_block_kind kind, bool is_counted)
{
    if (TINGE_UNLIKELY(!tinge_gc_self))
        tinge_gc_thread_ensure();

    request wanted = { tinge_gc_add_bytes(bytes, TINGE_GC_GET(tinge_gc_padding_bytes)), alignment,
                       kind, NULL };
    if (!is_counted && wanted.bytes < tinge_config.max_heap_bytes)
        tinge_gc_own.allowance -= (ptrdiff_t)wanted.bytes;
    return satisfy(&wanted);
}

static void *or_ask_program(void *start, size_t bytes)
{
    return TINGE_LIKELY(start) ? start : TINGE_GC_GET(GC_oom_fn)(bytes);
}

void *tinge_gc_allocate_slowly(size_t bytes, tinge_block_kind kind)
{
    return or_ask_program(
        allocate(bytes, TINGE_BLOCK_ALIGNMENT, kind, bytes < TINGE_MAX_SMALL_BLOCK_BYTES), bytes);
}

void *tinge_gc_allocate_uncollectable(size_t bytes, tinge_block_kind kind)
{
    void *start = tinge_gc_allocate(bytes, kind);
    tinge_block_id block;

    /* Relaxed: a statistic. */
    if (tinge_block_find((uintptr_t)start, &block) && block.span->kind == kind)
        __atomic_fetch_add(&GC_non_gc_bytes, tinge_block_bytes(block), __ATOMIC_RELAXED);
    return start;
}

void *tinge_gc_allocate_any(size_t bytes, tinge_block_kind kind)
{
    if (tinge_gc_is_uncollectable(kind))
        return tinge_gc_allocate_uncollectable(bytes, kind);
    if (tinge_gc_kind_needs_pause(kind))
        return or_ask_program(allocate(bytes, TINGE_BLOCK_ALIGNMENT, kind, false), bytes);
    return tinge_gc_allocate(bytes, kind);
}

void tinge_gc_allow_leaving(void)
{
    atomic_store_explicit(&left_bytes, 0, memory_order_relaxed);
}

static bool may_leave(tinge_block_id block)
{
    size_t bytes = tinge_block_bytes(block);

    return block.span->kind <= TINGE_GC_NORMAL && !tinge_gc_kind_disclaims(block.span->kind) &&
           !tinge_gc_labels_objects() &&
           atomic_fetch_add_explicit(&left_bytes, bytes, memory_order_relaxed) + bytes <=
               MOST_LEFT_BYTES;
}

/* MARK-PLAIN. A few objects cost less than marking by exchange would. */
bool tinge_gc_prepare_to_free(tinge_block_id block)
{
    if (block.span->size_class == TINGE_LARGE_CLASS || tinge_gc_is_uncollectable(block.span->kind))
        return true;
    if (!tinge_gc_self || tinge_gc_self->blocked_frame) {
        tinge_conservative_end_plain_marks(true);
    } else if (tinge_conservative_plain_marks != TINGE_PLAIN_MARKS_ENDED) {
        if (may_leave(block))
            return false;
        tinge_conservative_end_plain_marks(false);
    }
    return true;
}

bool tinge_gc_grow(tinge_block_id block, size_t bytes)
{
    tinge_block_kind kind = block.span->kind;
    size_t padded = tinge_gc_add_bytes(bytes, TINGE_GC_GET(tinge_gc_padding_bytes));
    size_t old_bytes = tinge_block_bytes(block);

    if (block.span->size_class != TINGE_LARGE_CLASS || tinge_gc_is_uncollectable(kind) ||
        padded <= tinge_max(old_bytes, TINGE_MAX_SMALL_BLOCK_BYTES) ||
        padded >= tinge_config.max_heap_bytes || !is_within_limit(padded - old_bytes))
        return false;

    tinge_busy_begin();
    bool has_grown = tinge_blocks_resize(block, padded, tinge_gc_kind_is_zeroed(kind));
    tinge_busy_end();
    if (has_grown)
        tinge_gc_own.allowance -= (ptrdiff_t)(padded - old_bytes);
    return has_grown;
}

TINGE_GC_EXPORT void *GC_memalign(size_t alignment, size_t bytes)
{
    if (alignment & (alignment - 1)) {
        errno = EINVAL;
        return NULL;
    }
    return or_ask_program(
        allocate(bytes, tinge_max(alignment, TINGE_BLOCK_ALIGNMENT), TINGE_GC_NORMAL, false),
        bytes);
}

TINGE_GC_EXPORT int GC_posix_memalign(void **result, size_t alignment, size_t bytes)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;

    void *start = GC_memalign(alignment, bytes);
    if (!start)
        return ENOMEM;
    *result = start;
    return 0;
}

/* The caller adds any padding, and asks the handler itself if the list is empty. */
TINGE_GC_EXPORT void GC_generic_malloc_many(size_t bytes, int kind, void **list)
{
    request wanted = { tinge_max(bytes, TINGE_BLOCK_ALIGNMENT), TINGE_BLOCK_ALIGNMENT,
                       tinge_gc_kind_checked(kind, "GC_generic_malloc_many"), list };

    if (!satisfy(&wanted))
        *list = NULL;
}

TINGE_GC_EXPORT void *GC_malloc_many(size_t bytes)
{
    void *list = NULL;

    tinge_gc_thread_ensure();
    GC_generic_malloc_many(tinge_gc_add_bytes(bytes, TINGE_GC_GET(tinge_gc_padding_bytes)),
                           TINGE_GC_NORMAL, &list);
    return list;
}

/* The trailer is in place before the program can store a pointer. What the handler gives for a
 * refusal is of another kind, and gets none. */
static void *allocate_typed(size_t bytes, tinge_block_kind kind, const tinge_gc_word *trailer)
{
    size_t trailer_bytes = tinge_gc_trailer_bytes(kind);
    char *start = tinge_gc_allocate(tinge_gc_add_bytes(bytes, trailer_bytes), kind);
    tinge_block_id block;

    if (tinge_block_find((uintptr_t)start, &block) && block.span->kind == kind)
        memcpy(start + tinge_block_bytes(block) - trailer_bytes, trailer, trailer_bytes);
    return start;
}

TINGE_GC_EXPORT void *GC_malloc_explicitly_typed(size_t bytes, tinge_gc_word descriptor)
{
    return allocate_typed(bytes, TINGE_GC_TYPED, &descriptor);
}

TINGE_GC_EXPORT void *GC_malloc_explicitly_typed_ignore_off_page(size_t bytes,
                                                                 tinge_gc_word descriptor)
{
    return allocate_typed(bytes, TINGE_GC_TYPED, &descriptor);
}

TINGE_GC_EXPORT void *GC_calloc_explicitly_typed(size_t count, size_t element_bytes,
                                                 tinge_gc_word descriptor)
{
    const tinge_gc_word trailer[] = { element_bytes, descriptor };
    size_t bytes;

    if (__builtin_mul_overflow(count, element_bytes, &bytes))
        bytes = SIZE_MAX;
    if (element_bytes % sizeof(void *))
        return tinge_gc_allocate(bytes, TINGE_GC_NORMAL);
    return allocate_typed(bytes, TINGE_GC_TYPED_ARRAY, trailer);
}
