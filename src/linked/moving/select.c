/* select.c: each step is alone, after marking. The pages' counts are its own, hence relaxed. */
#include "linked/moving/select.h"

#include "base/owner.h"
#include "linked/cycle/mistakes.h"
#include "linked/moving/choice.h"
#include "linked/moving/holes.h"
#include "linked/moving/reuse.h"
#include "linked/moving/tenure.h"
#include "linked/moving/vacate.h"
#include "linked/references/readers.h"
#include "telemetry/counters.h"
#include "testing/chaos.h"
#include "testing/untested.h"
#include "work/crew.h"

typedef struct survivor {
    tinge_page *page;
    struct survivor *next;
    bool is_taken;
} survivor;

/* One cycle's selection, while it is being made. */
typedef struct survey {
    const tinge_page *last_page;
    size_t count, with_holes;
    struct {
        survivor *first, *last;
    } grades[TINGE_GARBAGE_GRADES];
    survivor *sparsest; /* of them all, once the grades are joined */
    survivor *next;
    tinge_census census;
    tinge_choice choice;
    bool wide_tables, has_tables, promotes_all;
    unsigned threshold;
    size_t old_hole_bytes; /* what may yet be promoted of pages with holes */
} survey;

TINGE_OF_HEAP tinge_selection tinge_selected_;
TINGE_OF_CYCLE static survey surveying_;
#define surveying TINGE_IN_HEAP(surveying_)

TINGE_OF_HEAP static struct {
    survivor *survivors; /* room for every page of the heap */
    tinge_tenure tenure;
    bool owes_promotion;
} selector_;
#define selector TINGE_IN_HEAP(selector_)

bool tinge_select_init(void)
{
    size_t count = tinge_granule_count();

    selector.survivors = tinge_meta_map(count * sizeof(survivor));
    tinge_selected.evacuated = tinge_meta_map(count * sizeof(tinge_forwarding *));
    tinge_selected.promoted = tinge_meta_map(count * sizeof(tinge_addr));
    return selector.survivors && tinge_selected.evacuated && tinge_selected.promoted;
}

void tinge_select_owe_promotion(void)
{
    selector.owes_promotion = true;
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

static tinge_candidate candidate_for(const survey *self, const tinge_page *page)
{
    return (tinge_candidate){ page->bytes, live_bytes(page),
                              tinge_forward_bytes(page, self->wide_tables), garbage_of(page),
                              page->kind != TINGE_PAGE_LARGE };
}

static void begin_survey(tinge_cycle *cycle)
{
    (void)cycle;
    tinge_untested_note_cycle();
    tinge_forget_traced_stores();
    surveying = (survey){ .wide_tables =
                              tinge_forward_needs_width() || tinge_chaos(TINGE_CHAOS_WIDE_TABLES) };
    tinge_selected.evacuated_count = tinge_selected.promoted_count = 0;
}

static void add_survivor(survey *self, tinge_page *page)
{
    survivor *added = &selector.survivors[self->count++];

    tinge_page_shrink(page);
    page->settled = true;
    self->with_holes += page->has_holes;
    *added = (survivor){ .page = page };

    unsigned grade = tinge_choice_survey(&self->choice, candidate_for(self, page));
    /* Their holes are then ready for the others' objects. */
    if (tinge_config.torture)
        grade = !tinge_vacate_is_idle(page);
    *(self->grades[grade].last ? &self->grades[grade].last->next : &self->grades[grade].first) =
        added;
    self->grades[grade].last = added;
}

static void survey_page(survey *self, tinge_cycle *cycle, tinge_page *page)
{
    size_t filled_bytes = tinge_page_filled_bytes(page);

    TINGE_ASSERT(
        tinge_readers_are_settled(cycle->orders.generation),
        "REF-STILL, REF-SETTLED: nothing is freed or moved until the weak slots are settled");
    self->census.examined_bytes[page->age] += filled_bytes;
    self->census.live_bytes[page->age] += live_bytes(page);
    cycle->report.examined_bytes += filled_bytes;
    cycle->report.live_bytes += live_bytes(page);
    if (!page->settled && !page->has_holes) { /* BORN-OLD */
        cycle->report.born_old_bytes += filled_bytes;
        cycle->report.born_old_live_bytes += live_bytes(page);
    }
    if (live_bytes(page)) {
        add_survivor(self, page);
        return;
    }
    tinge_count(&tinge_counts.total.reclaimed_bytes, filled_bytes);
    tinge_count(&tinge_counts.generations[cycle->orders.generation].reclaimed_bytes, filled_bytes);
    tinge_holes_free_page(page);
}

static tinge_outcome survey_pages(tinge_cycle *cycle, tinge_step *step)
{
    survey *self = &surveying;
    tinge_page *page;

    while ((page = tinge_page_next(self->last_page, tinge_generation_of(cycle)))) {
        self->last_page = page;
        if (!tinge_page_is_new(page, tinge_generation_of(cycle)))
            survey_page(self, cycle, page);
        if (tinge_step_is_over(step))
            break;
    }
    tinge_event_signal(tinge_crew_news());
    return page ? TINGE_STEP_MORE : TINGE_STEP_DONE;
}

static void set_promotion(survey *self, const tinge_cycle *cycle)
{
    self->promotes_all = cycle->orders.promotes_all || selector.owes_promotion;
    /* Torture promotes at once, so that the next store to an object needs its barrier. */
    if (!self->promotes_all && !tinge_config.torture)
        self->threshold = tinge_tenure_threshold(
            &selector.tenure, &self->census, cycle->advice.heap_bytes, cycle->advice.keeps_young);
    tinge_count_set(&tinge_counts.generations[TINGE_YOUNG].tenuring_threshold, self->threshold);
    self->old_hole_bytes = selector.owes_promotion ? SIZE_MAX : tinge_reuse_old_allowance_bytes();
    selector.owes_promotion = false;
}

static void set_terms(tinge_cycle *cycle)
{
    survey *self = &surveying;

    if (cycle->orders.generation == TINGE_YOUNG)
        set_promotion(self, cycle);
    else
        tinge_vacate_count_pages(self->with_holes);
    /* Or the page that was just promoted to would take the old objects too, and the next pin. */
    if (cycle->orders.generation == TINGE_OLD && tinge_vacate_is_crowded())
        tinge_targets_retire(tinge_old);

    tinge_circumstances now = {
        .orders = cycle->orders,
        .advice = cycle->advice,
        .is_generational = tinge_is_generational(),
        .live_bytes = cycle->report.live_bytes,
        .committed_bytes = tinge_granules_committed_bytes(),
        .old_table_bytes = tinge_forward_used_bytes(tinge_old),
        /* A page promoted whole may have a pin, and add more. */
        .fills_old_holes =
            !self->old_hole_bytes && tinge_reuse_free_bytes(tinge_old) >= TINGE_GRANULE_BYTES / 2,
        .has_holes = self->with_holes != 0,
        .moves_all = tinge_chaos(TINGE_CHAOS_MOVE_ALL) || tinge_config.torture,
    };
    now.orders.promotes_all = self->promotes_all;
    tinge_choice_set_terms(&self->choice, &now);
    for (unsigned grade = TINGE_GARBAGE_GRADES; grade--;) {
        if (self->grades[grade].last) {
            self->grades[grade].last->next = self->sparsest;
            self->sparsest = self->grades[grade].first;
        }
    }
    self->next = self->sparsest;
}

static tinge_outcome choose_pages(tinge_cycle *cycle, tinge_step *step)
{
    survey *self = &surveying;

    while (self->next) {
        self->next->is_taken =
            tinge_choice_takes(&self->choice, candidate_for(self, self->next->page));
        self->next = self->next->next;
        if (tinge_step_is_over_after_item(step))
            return TINGE_STEP_MORE;
    }
    self->has_tables = tinge_forward_reserve(tinge_generation_of(cycle), self->choice.table_bytes,
                                             step->may_linger);
    self->next = self->sparsest;
    return TINGE_STEP_DONE;
}

/* What stays young is marked by every cycle, and keeps the cards that point to it dirty. So a page
 * that has been pinned for long is promoted, while survivors can be expected to fill its holes. */
static bool promotes_if_pinned(survey *self, const tinge_page *page)
{
    bool ripe = self->promotes_all || page->stays >= TINGE_OLDEST_YOUNG_AGE;

    if (tinge_vacate_is_crowded())
        return true;
    if (!ripe || page->bytes > self->old_hole_bytes)
        return false;
    self->old_hole_bytes -= page->bytes;
    return true;
}

static void plan_evacuation(survey *self, tinge_cycle *cycle, tinge_page *page)
{
    tinge_forwarding *table =
        tinge_forward_create(tinge_generation_of(cycle), page, self->wide_tables);
    bool young = cycle->orders.generation == TINGE_YOUNG;

    table->promotes = young && page->age >= self->threshold;
    table->promotes_all = self->promotes_all;
    table->promotes_staying = young && promotes_if_pinned(self, page);
    table->to_age = young && !table->promotes ? page->age + 1 : TINGE_AGE_OLD;
    cycle->report.copied_bytes += table->live_bytes;
    if (table->promotes)
        cycle->report.promoted_bytes += table->live_bytes;
    tinge_selected.evacuated[tinge_selected.evacuated_count++] = table;
}

/* A young page that stays where it is. */
static void age_in_place(const survey *self, tinge_cycle *cycle, tinge_page *page)
{
    tinge_generation_stats *stats = &tinge_counts.generations[TINGE_YOUNG];
    /* A sparse page stays for a budget, and would take an old cycle to get back. */
    bool sparse = page->kind != TINGE_PAGE_LARGE && garbage_of(page) >= TINGE_WORTHWHILE_GARBAGE;

    if (!self->promotes_all && (sparse || page->age < self->threshold)) {
        page->age = (uint8_t)tinge_min(page->age + 1U, TINGE_OLDEST_YOUNG_AGE);
        return;
    }
    tinge_page_promote(page, TINGE_GRANULE_PROMOTING);
    for (size_t at = 0; at < page->bytes; at += TINGE_GRANULE_BYTES)
        tinge_selected.promoted[tinge_selected.promoted_count++] = tinge_addr_plus(page->start, at);
    cycle->report.promoted_bytes += page->bytes;
    tinge_count(&stats->promoted_bytes, live_bytes(page));
    tinge_count(&stats->promoted_in_place_bytes, live_bytes(page));
}

static tinge_outcome plan_pages(tinge_cycle *cycle, tinge_step *step)
{
    survey *self = &surveying;

    while (self->next) {
        tinge_page *page = self->next->page;

        TINGE_ASSERT(!tinge_page_is_new(page, tinge_generation_of(cycle)),
                     "PAGE-NEW: a new page is left alone");
        tinge_starts_take_marks(page);
        tinge_page_forget_buffered(page);
        if (self->next->is_taken && self->has_tables)
            plan_evacuation(self, cycle, page);
        else if (cycle->orders.generation == TINGE_YOUNG)
            age_in_place(self, cycle, page);
        atomic_store_explicit(&page->live_bytes, 0, memory_order_relaxed);
        atomic_store_explicit(&page->live_objects, 0, memory_order_relaxed);
        self->next = self->next->next;
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

const tinge_stage tinge_select_stages[] = {
    { .action = begin_survey },          { .alone = survey_pages, .action = set_terms },
    { .alone = choose_pages },           { .alone = plan_pages },
    { .hold = TINGE_HOLD_PAGES_CHOSEN }, { 0 },
};
