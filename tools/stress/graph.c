/* graph.c: a graph's life: growing it, stepping it, auditing it. */
#include "helpers.h"
#include "walker.h"

#include <stdlib.h>

#define BYTES_PER_TABLE_SLOT 512
#define BYTES_PER_LASTING_PIN (8 * KIB)
#define STEPS_BETWEEN_AUDITS_PER_OBJECT 8

static void op_interlude(walker *w)
{
    w->graph->plan.interlude(w->actor);
}

/* The thread takes the collector's steps while its own locals refer into the graph. */
static void op_offer(walker *w)
{
    helpers_offer(w->actor);
}

static void (*const operations[OP_COUNT])(walker *w) = {
    [OP_GROW] = op_grow,           [OP_GARBAGE] = op_garbage,
    [OP_VISIT] = op_visit,         [OP_WRITE] = op_write,
    [OP_LINK] = op_link,           [OP_SWAP] = op_swap,
    [OP_IMMEDIATE] = op_immediate, [OP_HASH] = op_hash,
    [OP_CLONE] = op_clone,         [OP_COPY] = op_copy,
    [OP_ANCHOR] = op_anchor,       [OP_RANGE] = op_range,
    [OP_INTERIOR] = op_interior,   [OP_NO_SAFEPOINTS] = op_no_safepoints,
    [OP_BLOCK] = op_block,         [OP_PIN] = op_pin,
    [OP_OFFER] = op_offer,         [OP_INTERLUDE] = op_interlude,
};

graph_plan graph_plan_default(size_t budget_bytes)
{
    return (graph_plan){ .budget_bytes = budget_bytes,
                         .big_table_percent = 10,
                         .weights = { [OP_GROW] = 450,
                                      [OP_GARBAGE] = 250,
                                      [OP_VISIT] = 70,
                                      [OP_WRITE] = 70,
                                      [OP_LINK] = 20,
                                      [OP_SWAP] = 40,
                                      [OP_IMMEDIATE] = 10,
                                      [OP_HASH] = 20,
                                      [OP_CLONE] = 15,
                                      [OP_COPY] = 8,
                                      [OP_ANCHOR] = 8,
                                      [OP_RANGE] = 8,
                                      [OP_INTERIOR] = 3,
                                      [OP_NO_SAFEPOINTS] = 3,
                                      [OP_BLOCK] = 2,
                                      [OP_OFFER] = this_run->plan.helpers } };
}

graph_plan graph_plan_with_pins(size_t budget_bytes)
{
    graph_plan wanted = graph_plan_default(budget_bytes);

    wanted.pins = BRIEF_PINS + (unsigned)(budget_bytes / BYTES_PER_LASTING_PIN);
    wanted.weights[OP_PIN] = 50;
    return wanted;
}

static void fill_wheel(graph *g)
{
    size_t total = 0;
    for (size_t op = 0; op < OP_COUNT; op++)
        total += g->plan.weights[op];

    size_t filled = 0;
    size_t so_far = 0;
    for (size_t op = 0; op < OP_COUNT; op++) {
        so_far += g->plan.weights[op];
        while (filled < so_far * WHEEL_SIZE / total)
            g->wheel[filled++] = (uint8_t)op;
    }
}

static void add_table(walker *w, size_t index, shape kind, size_t words)
{
    known table = walker_allocate(w, kind, words);
    if (!table.object)
        return;
    table.record->rank = TABLE_RANK;
    anchor_set(w, &w->graph->tables[index], table);
    model_release(w->model, table.record);
}

static void replace_big_table(walker *w, size_t index)
{
    static const shape shapes[] = { SHAPE_REFS,    SHAPE_REFS,   SHAPE_STRUCTS,
                                    SHAPE_STRUCTS, SHAPE_TRACED, SHAPE_RANGED,
                                    SHAPE_RANGED,  SHAPE_FLEX,   SHAPE_BYTES };
    graph *g = w->graph;
    const big_table_plan *big = &g->plan.big[index - 1];

    if (g->tables[index].record) {
        model_check_contents(w->t, anchor_get(w->t, &g->tables[index]));
        anchor_clear(w->t, w->model, &g->tables[index]);
    }
    g->table_expiry[index] = g->steps + rng_below(w->random, 2UL * big->lifetime_steps);

    shape kind = shapes[rng_below(w->random, COUNT_OF(shapes))];
    size_t bytes = rng_between(w->random, big->least_bytes, big->most_bytes);
    size_t words = shape_round_words(kind, bytes / 8);
    if (walker_make_room(w, shape_footprint_bytes(kind, words)))
        add_table(w, index, kind, words);
    if (g->tables[index].record && rng_one_in(w->random, 2))
        model_check_hash(w->t, anchor_get(w->t, &g->tables[index]));
}

static void renew_tables(walker *w)
{
    graph *g = w->graph;
    if (!g->tables[0].record) {
        add_table(w, 0, SHAPE_REFS, 16 + g->plan.budget_bytes / BYTES_PER_TABLE_SLOT);
        must_fit(g->tables[0].record, "a graph's table");
    }
    for (size_t i = 1; i < TABLES; i++) {
        if (g->plan.big[i - 1].most_bytes && g->steps >= g->table_expiry[i])
            replace_big_table(w, i);
    }
}

static bool is_short_of_budget(const graph *g)
{
    return g->model.live_bytes < g->plan.budget_bytes - g->plan.budget_bytes / 16;
}

static void step(walker *w)
{
    uint64_t dice = rng_next(w->random);
    if (is_short_of_budget(w->graph) && dice >> 62)
        op_grow(w);
    else
        operations[w->graph->wheel[dice % WHEEL_SIZE]](w);
    tinge_poll(w->t);
}

static void let_go(walker *w)
{
    for (size_t i = 0; i < HANDS; i++) {
        model_check(w->hands[i].object, w->hands[i].record, "frame variable");
        model_release(w->model, w->hands[i].record);
    }
    for (size_t i = 0; w->range.begin + i < w->range.end; i++) {
        model_check(w->range.begin[i], w->range_records[i], "root range");
        model_release(w->model, w->range_records[i]);
    }
}

static void take_steps(actor *self, graph *g, unsigned steps)
{
    void **stack = must_calloc(RANGE_WORDS, sizeof *stack);
    walker w = { .graph = g,
                 .model = &g->model,
                 .actor = self,
                 .t = self->t,
                 .random = &self->random,
                 .range = { .begin = stack, .end = stack } };
    FRAME(self, w.hands[0].object, w.hands[1].object, w.hands[2].object, w.hands[3].object);
    tinge_range_add(w.t, &w.range);

    renew_tables(&w);
    for (unsigned i = 0; i < steps; i++)
        step(&w);
    g->steps += steps;
    run_count_operations(steps);

    let_go(&w);
    tinge_range_remove(w.t, &w.range);
    free(stack);
}

static void schedule_audit(graph *g)
{
    g->next_audit_step = g->steps + STEPS_BETWEEN_AUDITS_PER_OBJECT * g->model.live_objects;
}

graph *graph_create(actor *self, const graph_plan *wanted)
{
    graph *g = must_calloc(1, sizeof *g);
    g->plan = *wanted;
    g->pins = must_calloc(wanted->pins, sizeof *g->pins);
    model_init(&g->model);
    fill_wheel(g);

    do {
        take_steps(self, g, 256);
    } while (is_short_of_budget(g));
    schedule_audit(g);
    return g;
}

void graph_run(actor *self, graph *g, unsigned steps)
{
    take_steps(self, g, steps);
    if (g->steps >= g->next_audit_step)
        graph_audit(self, g);
}

/* Returns how many objects it met for the first time. Each gets a new stamp, so that a second path
 * to an object fails if it leads to a second copy. RANKED bounds the recursion. */
static size_t audit_from(actor *self, model *m, known value)
{
    record *expected = value.record;
    if (!is_record(expected) || expected->last_audit == m->audits)
        return 0;
    expected->last_audit = m->audits;
    model_check_contents(self->t, value);
    model_restamp(m, self->t, value);

    size_t found = 1;
    FRAME(self, value.object);
    for (size_t i = 0; i < expected->slot_count; i++) {
        found += audit_from(self, m, model_follow(self->t, value, i));
        tinge_poll(self->t);
    }
    return found;
}

void graph_audit(actor *self, graph *g)
{
    model *m = &g->model;
    size_t found = 0;
    m->audits++;

    for (size_t i = 0; i < TABLES; i++) {
        if (g->tables[i].record)
            found += audit_from(self, m, anchor_get(self->t, &g->tables[i]));
    }
    for (size_t i = 0; i < ANCHORS; i++) {
        if (g->anchors[i].record)
            found += audit_from(self, m, anchor_get(self->t, &g->anchors[i]));
    }
    for (size_t i = 0; i < g->plan.pins; i++) {
        if (g->pins[i].record)
            found += audit_from(self, m, pin_get(self->t, &g->pins[i]));
    }

    EXPECT(found == m->live_objects, "an audit reached %zu of the model's %zu objects", found,
           m->live_objects);
    run_count_checked(found);
    schedule_audit(g);
}

void graph_destroy(actor *self, graph *g)
{
    graph_audit(self, g);
    for (size_t i = 0; i < g->plan.pins; i++)
        pin_clear(self->t, &g->model, &g->pins[i]);
    for (size_t i = 0; i < ANCHORS; i++)
        anchor_clear(self->t, &g->model, &g->anchors[i]);

    /* Freeing the model of a large graph takes a while, and needs no heap. */
    for (size_t i = 0; i < TABLES; i++) {
        record *table = g->tables[i].record;
        model_retain(table);
        anchor_clear(self->t, &g->model, &g->tables[i]);
        BLOCKING(self, model_release(&g->model, table));
    }
    free(g->pins);
    free(g);
}
