/* scanners.c: the workers' scanners, and the steps in which they mark.
 *
 * SCAN-GUARD  A worker reads the heap directly only while its `visits` count is odd, and checks the
 *             guards after making it so. Whoever sets a guard then waits out each odd count. Both
 *             sides are sequentially consistent, so one of them sees the other.
 * MARK-PLAIN  A plain store of a mark would undo another thread's change to the same state. So a
 *             worker sets `marks_plainly` and then checks that this is allowed, and a thread that
 * is to change a state forbids it and then waits for those flags to clear, likewise. Two workers
 * may both mark a block, and both scan it. */
#include "base/clock.h"
#include "memory/tables.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "unaided/jobs.h"
#include "unaided/tracer.h"

#define HEAP_PART_BYTES (4 * TINGE_GRANULE_BYTES)
#define LONGEST_VISIT_NS (200 * TINGE_US)
#define AHEAD_BYTES 512

/* The bits of a guard: workers are to heed it, and all are known to. */
enum { GUARD_SET = 1, GUARD_HEEDED = 2 };

_Atomic tinge_plain_marks tinge_conservative_plain_marks;
static _Atomic bool never_marks_plainly;

static tinge_marker marker, deferred;
static tinge_scanner *scanners; /* one for each worker */
static unsigned scanner_count;
/* Sequentially consistent, both, with the counts of visits (SCAN-GUARD). */
static _Atomic uint8_t *guards; /* by slice; never cleared */
static _Atomic bool any_guard;

bool tinge_conservative_init(void)
{
    scanner_count = tinge_config.workers;
    scanners = tinge_meta_map(scanner_count * sizeof(tinge_scanner));
    guards = tinge_heap_table(TINGE_GRANULE_SLICES, false);
    tinge_jobs_init(scanner_count);
    return scanners && guards;
}

static size_t slice_of(uintptr_t address)
{
    return (address - tinge_blocks.base) >> TINGE_SLICE_SHIFT;
}

/* Returns the bits that every guard had before. */
static unsigned add_to_guards(tinge_address_range pages, uint8_t bits)
{
    unsigned common = GUARD_SET | GUARD_HEEDED;

    for (size_t slice = slice_of(pages.start); slice <= slice_of(pages.end - 1); slice++)
        common &= atomic_fetch_or(&guards[slice], bits);
    return common;
}

void tinge_conservative_guard(tinge_address_range pages)
{
    pages = tinge_blocks_clip(pages);
    if (pages.start >= pages.end)
        return;
    atomic_store(&any_guard, true);
    if (add_to_guards(pages, GUARD_SET) & GUARD_HEEDED)
        return;

    for (unsigned worker = 0; worker < scanner_count; worker++) {
        unsigned seen = atomic_load(&scanners[worker].visits);
        while (seen % 2 && atomic_load(&scanners[worker].visits) == seen)
            tinge_sleep_ns(20 * TINGE_US);
    }
    add_to_guards(pages, GUARD_HEEDED);
}

bool tinge_scanners_find_guard(tinge_address_range range)
{
    if (!atomic_load(&any_guard))
        return false;
    for (size_t slice = slice_of(range.start); slice <= slice_of(range.end - 1); slice++)
        if (atomic_load(&guards[slice]))
            return true;
    return false;
}

void tinge_conservative_allow_plain_marks(void)
{
    tinge_conservative_plain_marks = TINGE_PLAIN_MARKS_ALLOWED;
    if (never_marks_plainly)
        tinge_conservative_plain_marks = TINGE_PLAIN_MARKS_ENDED;
}

void tinge_conservative_end_plain_marks(bool for_good)
{
    if (for_good && !never_marks_plainly)
        never_marks_plainly = true;
    if (tinge_conservative_plain_marks == TINGE_PLAIN_MARKS_ENDED)
        return;
    tinge_conservative_plain_marks = TINGE_PLAIN_MARKS_ENDING;
    for (unsigned worker = 0; worker < scanner_count; worker++)
        while (scanners[worker].marks_plainly)
            tinge_sleep_ns(20 * TINGE_US);
    tinge_conservative_plain_marks = TINGE_PLAIN_MARKS_ENDED;
}

static void count_visit(tinge_scanner *scanner)
{
    atomic_fetch_add(&scanner->visits, 1);
}

void tinge_conservative_begin(void)
{
    tinge_marker_init(&marker, tinge_config.workers);
    tinge_marker_init(&deferred, 1);
    for (unsigned worker = 0; worker < scanner_count; worker++) {
        tinge_mark_feed_init(&scanners[worker].feed, &marker, worker);
        scanners[worker].totals = (tinge_mark_totals){ 0 };
        tinge_mark_feed_init(&scanners[worker].deferring, &deferred, worker);
        scanners[worker].takes_any_offset = scanners[worker].is_programs = false;
    }
}

tinge_mark_totals tinge_conservative_take_totals(void)
{
    tinge_mark_totals sum = { 0 };

    for (unsigned worker = 0; worker < scanner_count; worker++) {
        tinge_mark_totals *part = &scanners[worker].totals;

        sum.blocks += part->blocks;
        sum.last_block = tinge_max(sum.last_block, part->last_block);
        sum.missed_pages |= part->missed_pages;
        *part = (tinge_mark_totals){ 0 };
    }
    return sum;
}

static void discard_entries(tinge_mark_feed *feed)
{
    while (tinge_mark_pop(feed) || tinge_mark_feed_underflow(feed))
        continue;
    tinge_mark_feed_flush(feed);
}

void tinge_conservative_end(void)
{
    tinge_conservative_end_plain_marks(false);
    discard_entries(&scanners[0].feed);
    discard_entries(&scanners[0].deferring);
}

void tinge_conservative_scan(tinge_scan_fn *scan, void *context)
{
    TINGE_ASSERT(!tinge_jobs_are_running(), "JOB-QUIET: the poster has context 0");
    count_visit(&scanners[0]);
    scan(&scanners[0], context);
    count_visit(&scanners[0]);
    tinge_mark_feed_flush(&scanners[0].feed);
}

typedef struct heap_job {
    tinge_job job;
    tinge_scan_part_fn *scan;
    void *context;
    _Atomic size_t next_offset; /* relaxed: it only deals out the parts */
    size_t bytes;
} heap_job;

static tinge_outcome scan_heap_part(tinge_job *job, tinge_step *step)
{
    heap_job *self = (heap_job *)job;
    tinge_scanner *scanner = &scanners[step->context];
    size_t offset =
        atomic_fetch_add_explicit(&self->next_offset, HEAP_PART_BYTES, memory_order_relaxed);
    size_t end = tinge_min(offset + HEAP_PART_BYTES, self->bytes);

    if (offset >= end)
        return TINGE_STEP_DONE;
    count_visit(scanner);
    self->scan(scanner,
               (tinge_address_range){ tinge_blocks.base + offset, tinge_blocks.base + end },
               self->context);
    count_visit(scanner);
    tinge_mark_feed_flush(&scanner->feed);
    return end < self->bytes ? TINGE_STEP_MORE : TINGE_STEP_DONE;
}

static bool has_heap_parts(tinge_job *job)
{
    const heap_job *self = (heap_job *)job;

    return atomic_load_explicit(&self->next_offset, memory_order_relaxed) < self->bytes;
}

void tinge_conservative_scan_heap(tinge_scan_part_fn *scan, void *context)
{
    heap_job self = { .job = { scan_heap_part, has_heap_parts, TINGE_NO_DEADLINE, false },
                      .scan = scan,
                      .context = context,
                      .bytes = tinge_blocks_end() - tinge_blocks.base };

    tinge_job_run(&self.job);
}

TINGE_ALWAYS_INLINE void prefetch_entry(void *scanner, tinge_mark_entry entry)
{
    const char *start = (const char *)(entry & ADDRESS_MASK);

    (void)scanner;
    __builtin_prefetch(start);
    __builtin_prefetch(start + tinge_min((entry >> COUNT_SHIFT) * WORD_BYTES - 1, 64));
}

static bool begin_plain_marks(tinge_scanner *scanner)
{
    if (tinge_conservative_plain_marks != TINGE_PLAIN_MARKS_ALLOWED)
        return false;
    scanner->marks_plainly = true;
    if (tinge_conservative_plain_marks == TINGE_PLAIN_MARKS_ALLOWED)
        return true;
    scanner->marks_plainly = false;
    return false;
}

static bool is_near(tinge_mark_entry entry, const uintptr_t *last)
{
    return (entry & ADDRESS_MASK) - (uintptr_t)last + NEAR_BYTES < 2 * NEAR_BYTES &&
           entry >> COUNT_SHIFT <= NEAR_BLOCK_BYTES / WORD_BYTES;
}

/* The marking loop looks at the clock by entries, which says little about runs of near blocks. */
TINGE_ALWAYS_INLINE bool has_time(tracer *self)
{
    if (TINGE_LIKELY(self->marked < self->timed_to))
        return true;
    if (self->until_ns && tinge_now_ns() < self->until_ns)
        self->timed_to = self->marked + 4 * NEAR_BLOCKS;
    else
        self->until_ns = 0;
    return self->until_ns != 0;
}

TINGE_ALWAYS_INLINE void trace_entry(tracer *self, tinge_mark_entry entry, unsigned manner)
{
    if (TINGE_UNLIKELY(!(entry >> COUNT_SHIFT) || entry & WARILY)) {
        /* A mark procedure may free, and must not wait for its own step. */
        if (manner & PLAINLY)
            self->scanner->marks_plainly = false;
        tinge_scanner_scan_entry(self->scanner, entry);
        if (manner & PLAINLY && !begin_plain_marks(self->scanner))
            self->condemned = TINGE_BLOCK_UNUSED;
        return;
    }
    for (unsigned left = has_time(self) ? NEAR_BLOCKS : 0;; left--) {
        const uintptr_t *first = (const uintptr_t *)(entry & ADDRESS_MASK);

        trace_run(self, (word_run){ first, first + (entry >> COUNT_SHIFT) }, manner);
        if (!left || self->hand.top == self->hand.bottom || !is_near(self->hand.top[-1], first))
            return;
        entry = *--self->hand.top;
        __builtin_prefetch((const char *)(entry & ADDRESS_MASK) - AHEAD_BYTES);
        __builtin_prefetch((const char *)(entry & ADDRESS_MASK) + AHEAD_BYTES);
    }
}

#define DRAINER(name, manner)                                                                      \
    TINGE_ALWAYS_INLINE void name##_one(void *self, tinge_mark_entry entry)                        \
    {                                                                                              \
        trace_entry(self, entry, BY_HAND | (manner));                                              \
    }                                                                                              \
    static __attribute__((noinline)) void name(tinge_scanner *scanner, uint64_t until_ns)          \
    {                                                                                              \
        tracer self = tracer_for(scanner);                                                         \
        self.until_ns = until_ns;                                                                  \
        tinge_mark_drain_by_hand(&scanner->feed, &self.hand, prefetch_entry, name##_one, &self,    \
                                 until_ns);                                                        \
        scanner->totals.blocks += self.marked;                                                     \
    }

DRAINER(drain_packed, PACKED)
DRAINER(drain_plainly, PLAINLY)
DRAINER(drain_by_exchange, 0)

static void scan_around_guards(void *scanner, tinge_mark_entry entry)
{
    tinge_scanner_scan_entry(scanner, entry);
}

static void drain_until(tinge_scanner *scanner, uint64_t until_ns)
{
    if (atomic_load(&any_guard))
        tinge_mark_drain(&scanner->feed, prefetch_entry, scan_around_guards, scanner, until_ns);
    else if (tinge_conservative_sees_packed)
        drain_packed(scanner, until_ns);
    else if (begin_plain_marks(scanner))
        drain_plainly(scanner, until_ns);
    else
        drain_by_exchange(scanner, until_ns);
    scanner->marks_plainly = false;
}

/* One stack of them. */
static void take_deferred(tinge_scanner *scanner)
{
    for (tinge_mark_entry entry = tinge_mark_feed_underflow(&scanner->deferring); entry;
         entry = tinge_mark_pop(&scanner->deferring))
        tinge_mark_push(&scanner->feed, entry);
}

static tinge_outcome drain_some(tinge_job *job, tinge_step *step)
{
    tinge_scanner *scanner = &scanners[step->context];

    (void)job;
    scanner->is_programs = step->taker != TINGE_BY_WORKER;
    if (!scanner->is_programs)
        take_deferred(scanner);
    tinge_mark_feed_open(&scanner->feed);
    count_visit(scanner);
    drain_until(scanner, tinge_min(step->until_ns, tinge_now_ns() + LONGEST_VISIT_NS));
    count_visit(scanner);
    scanner->is_programs = false;
    tinge_mark_feed_flush(&scanner->deferring);
    return tinge_mark_feed_close(&scanner->feed);
}

bool tinge_conservative_has_entries(void)
{
    return tinge_marker_has_work(&marker) || tinge_marker_has_work(&deferred);
}

static bool has_entries(tinge_job *job)
{
    (void)job;
    return tinge_conservative_has_entries();
}

bool tinge_conservative_drain(uint64_t deadline_ns)
{
    return tinge_job_run(&(tinge_job){ drain_some, has_entries, deadline_ns, true });
}

void tinge_conservative_after_fork(void)
{
    for (unsigned worker = 0; worker < scanner_count; worker++) {
        if (atomic_load(&scanners[worker].visits) % 2)
            count_visit(&scanners[worker]);
        scanners[worker].marks_plainly = false;
    }
    tinge_conservative_plain_marks = TINGE_PLAIN_MARKS_ENDED;
    tinge_mark_space_after_fork();
}
