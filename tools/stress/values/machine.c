/* machine.c: a machine's life, and its roots. */
#include "cells.h"

#include <stdlib.h>
#include <string.h>

#define STACK_TABLE_LENGTH 48

/* FORM_FRAME. */
typedef struct registers {
    uint64_t unused;
    tinge_value a, b, c;
    void *p, *q;
} registers;

static void empty(held set)
{
    memset(set.object, 0, set.entry->words * sizeof(any_word));
    memset(set.entry->cells, 0, set.entry->words * sizeof(cell));
}

static void each_root(machine *m, void (*call)(tinge_thread *t, tinge_ref *slot))
{
    for (form_id id = FORM_ROOTS; id < FORMS; id++) {
        held set = root_set(m, id);

        for (size_t i = 1; i < set.entry->words; i++) {
            if (form_role(id, i) != ROLE_REST)
                call(m->t, (tinge_ref *)set.object + i);
        }
    }
}

static void create_sets(machine *m)
{
    for (form_id id = FORM_FRAME; id < FORMS; id++) {
        const form *own = &forms[id];
        size_t words = id == FORM_TABLES ? TABLES_END : SET_WORDS;
        entry *model = entry_create(
            id, own->element_words ? (words - own->fixed_words) / own->element_words : 0);

        model->has_locals = id < FORM_ROOTS;
        m->sets[id - FORM_FRAME] = (held){ m->set_words[id - FORM_FRAME], model };
    }
}

static void create_table(machine *m, size_t index, form_id id, size_t length)
{
    cell_write(m, root_set(m, FORM_TABLES), index, allocate_object(m, id, length));
}

machine *machine_create(actor *self, const machine_plan *wanted)
{
    machine *m = must_calloc(1, sizeof *m);

    m->plan = *wanted;
    m->d = wanted->dialect;
    m->last_stamp = rng_next(&self->random) >> 40 << 36;
    create_sets(m);
    machine_bind(self, m);
    each_root(m, tinge_root_add);
    create_table(m, TABLE_STRONG, FORM_VECTOR, table_length(m, FORM_VECTOR));
    create_table(m, TABLE_WEAK, FORM_WEAK_VECTOR, table_length(m, FORM_WEAK_VECTOR));
    create_table(m, TABLE_MAP, FORM_MAP, table_length(m, FORM_MAP));
    create_table(m, TABLE_STACKS, FORM_VECTOR, STACK_TABLE_LENGTH);
    return m;
}

static void lend(actor *self, machine *m)
{
    m->actor = self;
    m->t = self->t;
    m->random = &self->random;
}

void machine_bind(actor *self, machine *m)
{
    lend(self, m);
    for (form_id i = 0; i < RANGES; i++) {
        held set = root_set(m, FORM_VALUE_RANGE + i);

        m->ranges[i] =
            (tinge_range){ .begin = set.object, .end = (void **)set.object + set.entry->words };
    }
    tinge_range_add(m->t, &m->ranges[0]);
    tinge_range_add_records(m->t, &m->ranges[1], &call_record);
    tinge_range_add_mapped(m->t, &m->ranges[2], map_locals);
}

void machine_unbind(machine *m)
{
    for (size_t i = 0; i < OPEN_STACKS; i++) {
        if (m->open[i])
            stack_close(m, m->open[i]);
    }
    for (form_id i = 0; i < RANGES; i++) {
        tinge_range_remove(m->t, &m->ranges[i]);
        empty(root_set(m, FORM_VALUE_RANGE + i));
    }
}

void machine_run(actor *self, machine *m, unsigned steps)
{
    registers own = { 0 };
    FRAME(self, own.a, own.b, own.c, own.p, own.q);
    held *frame = &m->sets[0];

    lend(self, m);
    frame->object = &own;
    for (unsigned i = 0; i < steps; i++) {
        take_step(m);
        if (m->fresh_bytes > m->plan.budget_bytes / 2)
            audit(m, rng_one_in(m->random, 4UL * this_run->plan.threads));
    }
    frame->object = m->set_words[0];
    empty(*frame);
    run_count_operations(steps);
}

void machine_destroy(actor *self, machine *m)
{
    lend(self, m);
    audit(m, true);
    machine_unbind(m);
    each_root(m, tinge_root_remove);
    machine_forget(m);
}

void machine_forget(machine *m)
{
    for (entry *one = m->entries, *next; one; one = next) {
        next = one->next;
        free(one);
    }
    for (size_t i = 0; i < ROOT_SETS; i++)
        free(m->sets[i].entry);
    free(m);
}
