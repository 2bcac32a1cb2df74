/* stacks.c: walking a stack once, and recognising it from then on.
 *
 * A walk is a chain of dependent look-ups, too slow for every allocation. But its result depends
 * only on the words that it reads, so a stack's record keeps those, as probes. A stack that has the
 * same words at the same distances is that stack, and checking so is a row of independent loads.
 *
 * STACK-PROBED  Probes are checked in the order of the walk, up to the first that differs. So any
 *               record may be tried on any stack: nothing is read that a walk would not read.
 *
 * Hints say which record to try. The first is chosen by the stack pointer, and each further one by
 * the word that ruled out the last. */
#include "unaided/origins/stacks.h"

#include "base/mix.h"
#include "base/sys.h"
#include "call_frame.h"
#include "os/memory.h"
#include "unaided/suspend.h"

#include <string.h>
#include <sys/uio.h>

#define RECORD_UNIT_BYTES 128
#define LEAST_RECORD_UNITS (1U << 14)
#define BUCKETS (1U << 15)
#define HINT_BITS 16
#define MOST_HINTS_TRIED 12

#define MOST_STEPS (TINGE_LEAK_FRAMES + 8)
#define MOST_PROBES (2 * MOST_STEPS)

/* The kernel maps nothing of its own accord this near the main thread's stack. */
#define MAIN_STACK_REACH_BYTES (8 * TINGE_MIB)

/* A probe is the word's distance from the stack pointer, in words; a flag for a value that is
 * itself such a distance, in bytes; and the value. */
#define PROBE_DISTANCE_SHIFT 49
#define PROBE_RELATIVE_SHIFT 48
#define PROBE_VALUE_MASK ((UINT64_C(1) << PROBE_RELATIVE_SHIFT) - 1)
#define PROBE_REACH_BYTES (sizeof(uintptr_t) << (64 - PROBE_DISTANCE_SHIFT))

extern void *__libc_stack_end;

/* Constant but for its verdicts once it is in a bucket. The sites' numbers follow the probes. */
typedef struct record {
    tinge_stack_id next;
    uint8_t probe_count; /* 0 if the stack cannot be recognised by probes */
    uint8_t frame_count;
    bool is_in_loader;
    uint8_t allocator;
    uint32_t hash;
    _Atomic uint8_t verdicts[TINGE_RULE_SETS]; /* relaxed: they follow from the sites' */
    uint64_t probes[];
} record;

/* Storing a number here is a release, which pairs with the acquire that loads it and brings its
 * record. */
typedef struct lookup {
    _Atomic tinge_stack_id hints[1U << HINT_BITS];
    _Atomic tinge_stack_id buckets[BUCKETS];
} lookup;

static struct {
    lookup *lookup;
    tinge_growing_table records;
    size_t inherited_units;
    _Atomic size_t used_units; /* relaxed: it only hands out room */
} stacks;

bool tinge_stacks_init(void)
{
    stacks.lookup = tinge_meta_map(sizeof *stacks.lookup);
    if (!stacks.lookup || !tinge_sites_init())
        return false;
    for (size_t units = 1U << TINGE_STACK_ID_BITS;
         !stacks.records.start && units >= LEAST_RECORD_UNITS; units /= 4)
        tinge_meta_reserve(&stacks.records, units * RECORD_UNIT_BYTES, false);
    stacks.inherited_units = 1;
    atomic_store_explicit(&stacks.used_units, 1, memory_order_relaxed);
    return stacks.records.start && tinge_meta_open(&stacks.records, RECORD_UNIT_BYTES);
}

static record *record_of(tinge_stack_id id)
{
    return (record *)(stacks.records.start + (size_t)id * RECORD_UNIT_BYTES);
}

static uint32_t *sites_of(record *stack)
{
    return (uint32_t *)(stack->probes + stack->probe_count);
}

typedef struct position {
    uintptr_t pc, sp, fp;
    tinge_allocator allocator;
} position;

typedef struct walk {
    position at;
    uintptr_t fp_slot; /* where the frame pointer is saved, if `at.fp` has yet to be read */
    uintptr_t origin;  /* the first stack pointer */
    uintptr_t safe_end;
    bool is_beyond_probes;
    uint8_t probe_count, frame_count;
    uint64_t probes[MOST_PROBES];
    uint32_t sites[TINGE_LEAK_FRAMES];
} walk;

/* How far up from `sp` memory is sure to be readable. */
static uintptr_t safe_end_above(uintptr_t sp)
{
    tinge_address_range own = tinge_suspend_self.stack;
    uintptr_t main_end = (uintptr_t)__libc_stack_end;

    if (sp >= own.start && sp < own.end)
        return own.end;
    if (main_end - sp < MAIN_STACK_REACH_BYTES)
        return main_end;
    return tinge_round_up(sp, tinge_kernel_page_bytes());
}

static bool read_through_kernel(uintptr_t slot, uintptr_t *word)
{
    struct iovec to = { word, sizeof *word }, from = { (void *)slot, sizeof *word };

    return TINGE_SYS(SYS_process_vm_readv, tinge_thread_id(), &to, 1, &from, 1) > 0;
}

/* 0 if it cannot be read: tables may be wrong, most of all at the end of a coroutine's stack. */
static uintptr_t read_word(walk *path, uintptr_t slot, bool is_relative)
{
    uintptr_t word = 0;

    if (slot % sizeof word == 0 && slot >= path->origin && slot < path->safe_end)
        word = *(const uintptr_t *)slot;
    else if (slot % sizeof word || !read_through_kernel(slot, &word))
        path->is_beyond_probes = true;
    else if (slot - path->safe_end < tinge_kernel_page_bytes())
        path->safe_end += tinge_kernel_page_bytes();
    word = tinge_saved_address(word);

    uintptr_t distance = slot - path->origin;
    uint64_t value = is_relative ? word - path->origin : word;
    if (distance >= PROBE_REACH_BYTES || value > PROBE_VALUE_MASK ||
        path->probe_count == MOST_PROBES)
        path->is_beyond_probes = true;
    else
        path->probes[path->probe_count++] = distance / sizeof word << PROBE_DISTANCE_SHIFT |
                                            (uint64_t)is_relative << PROBE_RELATIVE_SHIFT | value;
    return word;
}

/* 0 if it is not known. The frame pointer is read only here, since most code keeps data in it. */
static uintptr_t locate(walk *path, tinge_frame_place place, uintptr_t cfa)
{
    uintptr_t base = 0;

    if (place.base == TINGE_BASE_CFA) {
        base = cfa;
    } else if (place.base == TINGE_BASE_SP) {
        base = path->at.sp;
    } else if (place.base == TINGE_BASE_FP) {
        if (path->fp_slot)
            path->at.fp = read_word(path, path->fp_slot, true);
        path->fp_slot = 0;
        base = path->at.fp;
    }
    return base ? base + (uintptr_t)(intptr_t)place.offset : 0;
}

static bool step_to_caller(walk *path, const tinge_frame_rule *rule)
{
    uintptr_t cfa = locate(path, rule->cfa, 0);

    if (cfa && rule->cfa_is_stored)
        cfa = read_word(path, cfa, true);
    if (!cfa || (cfa <= path->at.sp && !rule->is_signal))
        return false;

    uintptr_t return_slot = locate(path, rule->return_address, cfa);
    uintptr_t resumes_at = return_slot ? read_word(path, return_slot, false) : 0;
    if (rule->frame_pointer.base != TINGE_BASE_UNCHANGED) {
        path->fp_slot = locate(path, rule->frame_pointer, cfa);
        path->at.fp = 0;
    }
    /* A call may be its function's last instruction, so the site is the call itself. */
    path->at.pc = resumes_at - !rule->is_signal;
    path->at.sp = cfa;
    return resumes_at > 1;
}

static void walk_up(walk *path)
{
    for (unsigned steps = 0; steps < MOST_STEPS; steps++) {
        uint32_t number = tinge_site_find(path->at.pc);
        const tinge_site *site = tinge_site_get(number);

        if (number && !site->is_own)
            path->sites[path->frame_count++] = number;
        if (path->frame_count == TINGE_LEAK_FRAMES || !step_to_caller(path, &site->rule))
            break;
    }
    if (path->is_beyond_probes)
        path->probe_count = 0;
}

static tinge_stack_id add_record(const walk *path, uint32_t hash, _Atomic tinge_stack_id *bucket)
{
    size_t probe_bytes = path->probe_count * sizeof *path->probes;
    size_t site_bytes = path->frame_count * sizeof *path->sites;
    size_t units = (sizeof(record) + probe_bytes + site_bytes - 1) / RECORD_UNIT_BYTES + 1;
    size_t first = atomic_fetch_add_explicit(&stacks.used_units, units, memory_order_relaxed);

    if (!tinge_meta_open(&stacks.records, (first + units) * RECORD_UNIT_BYTES))
        return 0;

    tinge_stack_id id = (tinge_stack_id)first;
    record *stack = record_of(id);
    *stack = (record){ .probe_count = path->probe_count,
                       .frame_count = path->frame_count,
                       .is_in_loader =
                           path->frame_count > 1 && tinge_site_get(path->sites[1])->is_in_loader,
                       .allocator = (uint8_t)path->at.allocator,
                       .hash = hash };
    memcpy(stack->probes, path->probes, probe_bytes);
    memcpy(sites_of(stack), path->sites, site_bytes);
    while (!atomic_compare_exchange_weak_explicit(bucket, &stack->next, id, memory_order_release,
                                                  memory_order_relaxed))
        continue;
    return id;
}

static tinge_stack_id intern(const walk *path)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < path->frame_count; i++)
        sum = sum * 1000003 + path->sites[i];

    uint32_t hash = (uint32_t)tinge_mix(sum);
    _Atomic tinge_stack_id *bucket = &stacks.lookup->buckets[hash % BUCKETS];
    for (tinge_stack_id id = atomic_load_explicit(bucket, memory_order_acquire); id;
         id = record_of(id)->next) {
        record *stack = record_of(id);

        if (stack->hash == hash && stack->frame_count == path->frame_count &&
            memcmp(sites_of(stack), path->sites, path->frame_count * sizeof *path->sites) == 0)
            return id;
    }
    return add_record(path, hash, bucket);
}

__attribute__((noinline)) static tinge_stack_id walk_and_intern(const position *start)
{
    walk path = { .at = *start, .origin = start->sp, .safe_end = safe_end_above(start->sp) };

    path.sites[path.frame_count++] = tinge_site_of(start->allocator);
    walk_up(&path);
    return intern(&path);
}

/* STACK-PROBED. If it is another stack, `*odd_word` is the first word that says so. */
static bool recognise(const record *stack, uintptr_t sp, uintptr_t *odd_word)
{
    for (size_t i = 0; i < stack->probe_count; i++) {
        uint64_t probe = stack->probes[i];
        uintptr_t word =
            tinge_saved_address(((const uintptr_t *)sp)[probe >> PROBE_DISTANCE_SHIFT]);
        uint64_t difference = word - (probe & PROBE_VALUE_MASK);

        if (difference != (probe >> PROBE_RELATIVE_SHIFT & 1) * sp) {
            *odd_word = word;
            return false;
        }
    }
    return true;
}

static tinge_stack_id identify(const position *start)
{
    _Atomic tinge_stack_id *hint = NULL;
    uintptr_t odd_word = start->sp;
    uint64_t key = start->allocator;
    tinge_stack_id id = 0;

    for (unsigned tried = 0; tried < MOST_HINTS_TRIED; tried++) {
        key = (key + odd_word) * UINT64_C(0x9e3779b97f4a7c15);
        hint = &stacks.lookup->hints[key >> (64 - HINT_BITS)];
        id = atomic_load_explicit(hint, memory_order_acquire);
        if (!id)
            break;
        if (record_of(id)->allocator == start->allocator &&
            recognise(record_of(id), start->sp, &odd_word))
            return id;
    }
    id = walk_and_intern(start);
    if (record_of(id)->probe_count)
        atomic_store_explicit(hint, id, memory_order_release);
    return id;
}

void tinge_stacks_drop_unloaded(void)
{
    if (tinge_sites_drop_unloaded())
        tinge_meta_release(stacks.lookup->hints, sizeof stacks.lookup->hints);
}

/* Every walk starts in this one frame. Asking for its address gives it a frame pointer, so the
 * callers' is among the words that are probed. */
__attribute__((noinline)) tinge_stack_id tinge_stack_here(tinge_allocator allocator)
{
    position start = { .fp = (uintptr_t)__builtin_frame_address(0), .allocator = allocator };

    TINGE_CAPTURE_POSITION(start.pc, start.sp);

    tinge_stack_id id = identify(&start);
    /* The loader allocates before it maps anything, so no unloading goes unnoticed for too long. */
    if (TINGE_UNLIKELY(record_of(id)->is_in_loader || !id))
        tinge_stacks_drop_unloaded();
    return id;
}

void tinge_stack_describe(tinge_stack_id id, tinge_found_stack *described)
{
    record *stack = record_of(id);

    *described = (tinge_found_stack){ .count = stack->frame_count };
    for (size_t i = 0; i < stack->frame_count; i++) {
        const tinge_site *site = tinge_site_get(sites_of(stack)[i]);
        described->frames[i] = (tinge_found_frame){ site->module, site->offset };
    }
}

bool tinge_stack_matches(tinge_stack_id id, tinge_rule_set rules)
{
    record *stack = record_of(id);
    tinge_verdict verdict = atomic_load_explicit(&stack->verdicts[rules], memory_order_relaxed);

    if (TINGE_LIKELY(verdict != TINGE_UNJUDGED))
        return verdict == TINGE_MATCH;
    verdict = TINGE_NO_MATCH;
    for (size_t i = 0; i < stack->frame_count && verdict != TINGE_MATCH; i++) {
        tinge_verdict of_site = atomic_load_explicit(
            &tinge_site_get(sites_of(stack)[i])->verdicts[rules], memory_order_relaxed);

        if (of_site != TINGE_NO_MATCH)
            verdict = of_site;
    }
    if (verdict != TINGE_UNJUDGED)
        atomic_store_explicit(&stack->verdicts[rules], (uint8_t)verdict, memory_order_relaxed);
    return verdict == TINGE_MATCH;
}

void tinge_stacks_after_fork(void)
{
    stacks.inherited_units = atomic_load_explicit(&stacks.used_units, memory_order_relaxed);
    tinge_meta_release(stacks.lookup, sizeof *stacks.lookup);
}

bool tinge_stack_is_inherited(tinge_stack_id id)
{
    return id && id < stacks.inherited_units;
}

bool tinge_stacks_are_all_inherited(void)
{
    return stacks.inherited_units == atomic_load_explicit(&stacks.used_units, memory_order_relaxed);
}
