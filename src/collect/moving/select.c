/* select.c: runs on the driver, after marking. The pages' counts are its alone, hence relaxed. */
#include "collect/moving/select.h"

#include "collect/driver.h"
#include "collect/moving/holes.h"
#include "collect/moving/reuse.h"
#include "collect/moving/tenure.h"
#include "os/settings.h"
#include "telemetry/counters.h"

#include <math.h>
#include <stdlib.h>

/* The part of a page that must be garbage for its evacuation to be worth the copying. */
#define WORTHWHILE_GARBAGE 0.25
#define LEAST_GARBAGE 0.03

/* No young cycle runs while old pages are being evacuated, so an ordinary old cycle copies at most
 * this much, a few tenths of a second's work. */
#define OLD_COPY_BUDGET_BYTES (256 * TINGE_MIB)

/* Old tables are kept until the next old mark, beside live maps and cards that take 3.5% of the
 * heap. An ordinary cycle goes past this only if it would otherwise leave most of the garbage. */
#define HEAP_PER_TABLE_BYTE 64

/* Likewise for young and old tables together, but a small heap's young cycles are not held back. */
#define HEAP_PER_BYTE_OF_ALL_TABLES 50
#define LEAST_YOUNG_TABLE_BYTES (8 * TINGE_MIB)

/* Each has room for every page of the heap. */
static tinge_page **survivors;
static tinge_forwarding **evacuated;
static tinge_page **promoted;

static tinge_tenure tenure;
static bool owes_promotion;

typedef struct policy {
    tinge_generation *generation;
    double least_garbage;
    size_t budget_bytes;
    unsigned threshold;
    bool promote_all;
    bool wide_tables;
    size_t table_budget_bytes;
    size_t old_hole_bytes; /* what may yet be promoted of pages with holes */
} policy;

bool tinge_select_init(void)
{
    size_t bytes = tinge_granule_count() * sizeof(void *);

    survivors = tinge_meta_map(bytes);
    evacuated = tinge_meta_map(bytes);
    promoted = tinge_meta_map(bytes);
    return survivors && evacuated && promoted;
}

static size_t live_bytes(const tinge_page *page)
{
    return atomic_load_explicit(&page->live_bytes, memory_order_relaxed);
}

/* The unused end of a medium page that is mostly full does not count: its objects would leave the
 * same on their next page, and be copied again by every cycle. */
static double garbage_of(const tinge_page *page)
{
    size_t top = atomic_load_explicit(&page->top, memory_order_relaxed);
    size_t bytes = page->kind == TINGE_PAGE_MEDIUM && top > page->bytes / 2 ? top : page->bytes;

    return 1 - (double)live_bytes(page) / (double)bytes;
}

static int sparsest_first(const void *a, const void *b)
{
    double difference = garbage_of(*(tinge_page *const *)b) - garbage_of(*(tinge_page *const *)a);

    return (difference > 0) - (difference < 0);
}

/* Frees the empty pages, and lists the rest in `survivors`. */
static size_t take_census(tinge_generation *generation, tinge_census *census,
                          tinge_cycle_report *report)
{
    size_t count = 0;
    size_t freed_bytes = 0;

    for (tinge_page *page = NULL; (page = tinge_page_next(page, generation));) {
        if (tinge_page_is_new(page, generation))
            continue;

        size_t filled_bytes = tinge_page_filled_bytes(page);
        census->examined_bytes[page->age] += filled_bytes;
        census->live_bytes[page->age] += live_bytes(page);
        report->examined_bytes += filled_bytes;
        report->live_bytes += live_bytes(page);
        if (live_bytes(page)) {
            tinge_page_shrink(page);
            page->settled = true;
            survivors[count++] = page;
        } else {
            freed_bytes += filled_bytes;
            tinge_holes_give_up(page);
            tinge_page_free(page);
        }
    }
    tinge_count(&tinge_counts.total.reclaimed_bytes, freed_bytes);
    tinge_count(&tinge_counts.generations[generation->id].reclaimed_bytes, freed_bytes);
    tinge_event_signal(&tinge_driver_progress);
    return count;
}

static size_t young_table_budget_bytes(void)
{
    size_t all_bytes = tinge_pages_committed_bytes() / HEAP_PER_BYTE_OF_ALL_TABLES;
    size_t old_bytes = tinge_forward_used_bytes(tinge_old);

    return tinge_max(all_bytes, old_bytes + LEAST_YOUNG_TABLE_BYTES) - old_bytes;
}

static policy choose_policy(tinge_generation *generation, tinge_cycle_kind kind, bool promote_all,
                            const tinge_census *census, size_t live)
{
    policy chosen = {
        .generation = generation,
        .least_garbage = WORTHWHILE_GARBAGE,
        .budget_bytes = SIZE_MAX,
        .promote_all = promote_all,
        .wide_tables = tinge_forward_needs_width() || tinge_config.chaos_seed % 3 == 1,
        .table_budget_bytes = SIZE_MAX,
    };
    tinge_selection_advice advice = tinge_driver_advise_selection();

    if (generation == tinge_young) {
        chosen.threshold = promote_all ? 0
                                       : tinge_tenure_threshold(&tenure, census, advice.heap_bytes,
                                                                advice.holds_young);
        tinge_count_set(&tinge_counts.generations[TINGE_YOUNG].tenuring_threshold,
                        chosen.threshold);
        chosen.old_hole_bytes = owes_promotion ? SIZE_MAX : tinge_reuse_old_allowance_bytes();
        owes_promotion = false;
        if (!promote_all)
            chosen.table_budget_bytes = young_table_budget_bytes();
        /* Survivors fill old holes first. A page promoted whole may have a pin, and add more. */
        if (!chosen.old_hole_bytes && tinge_reuse_free_bytes(tinge_old) >= TINGE_GRANULE_BYTES / 2)
            chosen.least_garbage = 0;
    } else if (tinge_driver_wants_full_compaction()) {
        chosen.least_garbage = kind == TINGE_CYCLE_FULL ? LEAST_GARBAGE : LEAST_GARBAGE / 4;
    } else {
        /* Garbage left on dense pages may take up to about half of the room that there is. */
        double room = 1 - (double)live / (double)advice.heap_bytes;

        chosen.least_garbage = fmin(fmax(room / 2, LEAST_GARBAGE), WORTHWHILE_GARBAGE);
        if (tinge_is_generational())
            chosen.budget_bytes = OLD_COPY_BUDGET_BYTES;
        chosen.table_budget_bytes = tinge_pages_committed_bytes() / HEAP_PER_TABLE_BYTE;
    }
    if (tinge_config.chaos_seed) {
        chosen.least_garbage = 0;
        chosen.table_budget_bytes = SIZE_MAX;
    }
    return chosen;
}

static bool is_worth_evacuating(const policy *rules, const tinge_page *page)
{
    return page->kind != TINGE_PAGE_LARGE && garbage_of(page) >= rules->least_garbage;
}

static size_t garbage_on_offer(const policy *rules, size_t count)
{
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        if (is_worth_evacuating(rules, survivors[i]))
            bytes += survivors[i]->bytes - live_bytes(survivors[i]);
    return bytes;
}

/* Moves the pages to evacuate to the front of `survivors`, and returns how many there are. */
static size_t pick_sparse(const policy *rules, size_t count)
{
    size_t picked = 0;
    size_t copy_bytes = 0;
    size_t table_bytes = 0;
    size_t freed_bytes = 0;
    size_t enough_bytes = garbage_on_offer(rules, count) / 2;

    qsort(survivors, count, sizeof(tinge_page *), sparsest_first);
    for (size_t i = 0; i < count && copy_bytes < rules->budget_bytes; i++) {
        tinge_page *page = survivors[i];

        if (table_bytes >= rules->table_budget_bytes && freed_bytes >= enough_bytes)
            break;
        if (!is_worth_evacuating(rules, page))
            continue;
        copy_bytes += live_bytes(page);
        freed_bytes += page->bytes - live_bytes(page);
        table_bytes += tinge_forward_bytes(page, rules->wide_tables);
        survivors[i] = survivors[picked];
        survivors[picked++] = page;
    }
    return tinge_forward_reserve(rules->generation, table_bytes) ? picked : 0;
}

/* What stays young is marked by every cycle, and keeps the cards that point to it dirty. So a page
 * that has been held for long is promoted, while survivors can be expected to fill its holes. */
static bool promotes_if_held(policy *rules, const tinge_page *page)
{
    bool ripe = rules->promote_all || page->stays >= TINGE_OLDEST_YOUNG_AGE;

    if (!ripe || page->bytes > rules->old_hole_bytes)
        return false;
    rules->old_hole_bytes -= page->bytes;
    return true;
}

static tinge_forwarding *plan_evacuation(policy *rules, tinge_page *page,
                                         tinge_cycle_report *report)
{
    tinge_forwarding *table = tinge_forward_create(rules->generation, page, rules->wide_tables);
    bool young = rules->generation == tinge_young;

    table->promotes = young && page->age >= rules->threshold;
    table->promotes_all = young && rules->promote_all;
    table->promotes_held = young && promotes_if_held(rules, page);
    table->to_age = young && !table->promotes ? page->age + 1 : TINGE_AGE_OLD;
    report->copied_bytes += table->live_bytes;
    if (table->promotes)
        report->promoted_bytes += table->live_bytes;
    return table;
}

/* A young page that stays where it is. True if it is promoted. */
static bool age_in_place(const policy *rules, tinge_page *page, tinge_cycle_report *report)
{
    tinge_generation_stats *stats = &tinge_counts.generations[TINGE_YOUNG];
    /* A sparse page stays for a budget, and would take an old cycle to get back. */
    bool sparse = page->kind != TINGE_PAGE_LARGE && garbage_of(page) >= WORTHWHILE_GARBAGE;

    if (!rules->promote_all && (sparse || page->age < rules->threshold)) {
        page->age = (uint8_t)tinge_min(page->age + 1U, TINGE_OLDEST_YOUNG_AGE);
        return false;
    }
    tinge_page_promote(page, TINGE_GRANULE_PROMOTING);
    report->promoted_bytes += page->bytes;
    tinge_count(&stats->promoted_bytes, live_bytes(page));
    tinge_count(&stats->promoted_in_place_bytes, live_bytes(page));
    return true;
}

void tinge_select_owe_promotion(void)
{
    owes_promotion = true;
}

tinge_selection tinge_select_pages(tinge_generation *generation, tinge_cycle_kind kind,
                                   bool promote_all, tinge_cycle_report *report)
{
    tinge_census census = { 0 };
    size_t count = take_census(generation, &census, report);
    policy rules =
        choose_policy(generation, kind, promote_all || owes_promotion, &census, report->live_bytes);
    tinge_selection chosen = { evacuated, pick_sparse(&rules, count), promoted, 0 };

    for (size_t i = 0; i < count; i++) {
        tinge_page *page = survivors[i];

        tinge_starts_take_marks(page);
        if (i < chosen.evacuated_count)
            evacuated[i] = plan_evacuation(&rules, page, report);
        else if (generation == tinge_young && age_in_place(&rules, page, report))
            promoted[chosen.promoted_count++] = page;

        atomic_store_explicit(&page->live_bytes, 0, memory_order_relaxed);
        atomic_store_explicit(&page->live_objects, 0, memory_order_relaxed);
    }
    return chosen;
}
