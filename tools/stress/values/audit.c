/* audit.c: comparing a whole machine with its model, which is traced as the heap is.
 *
 * An object that only weak slots lead to may yet be read from one, so its model is kept, with those
 * of all that it leads to. Such an object is never touched here: that would keep it alive. */
#include "cells.h"

#include <stdlib.h>

typedef struct tour {
    machine *m;
    held *queue; /* the strongly reachable, and then the others, which have no object */
    size_t count;
    size_t bytes;
    uint32_t strong_mark, weak_mark;
    bool is_after_collection;
    bool is_full; /* of what is weakly reachable */
} tour;

static bool is_marked(const tour *self, const entry *one)
{
    return one->mark == self->strong_mark || one->mark == self->weak_mark;
}

static void enqueue(tour *self, held found, uint32_t mark)
{
    if (!found.entry || is_marked(self, found.entry))
        return;
    found.entry->mark = mark;
    self->bytes += entry_footprint_bytes(found.entry);
    self->queue[self->count++] = found;
}

static void check_header(const machine *m, held one)
{
    const entry *model = one.entry;
    const form *own = &forms[model->form];

    if (form_is_stack(model->form)) {
        const tinge_stack *stack = one.object;

        EXPECT(stack->end == stack->begin + model->used &&
                   stack->limit == stack->begin + model->words &&
                   stack->is_open == model->has_locals,
               "the bounds or the state of the %s at %p have changed", own->name, one.object);
    } else if (own->type) {
        EXPECT(tinge_type_of(one.object) == own->type && tinge_length(one.object) == model->length,
               "the %s at %p has another type or length", own->name, one.object);
    }
    EXPECT(!model->hash || tinge_identity_hash(m->t, one.object) == model->hash,
           "the identity hash of the %s at %p has changed", own->name, one.object);
}

static bool must_cut(const tour *self, const entry *holder, const entry *target)
{
    return target && !is_marked(self, target) && !self->is_after_collection &&
           holder->form != FORM_TABLES &&
           self->bytes + entry_footprint_bytes(target) > self->m->plan.budget_bytes / 4 * 3;
}

static void visit_strong(tour *self, held holder)
{
    check_header(self->m, holder);
    for (size_t i = 1; i < holder.entry->used; i++) {
        role kind = form_role(holder.entry->form, i);

        if (kind == ROLE_REST || role_is_weak(kind))
            continue;

        held found = cell_read(self->m, holder, i);
        if (must_cut(self, holder.entry, found.entry))
            cell_write(self->m, holder, i, (held){ NULL, NULL });
        else
            enqueue(self, found, self->strong_mark);
    }
}

/* Keeps the models of `first` and all that it leads to, unless they would exceed the budget. */
static bool keep_weakly(tour *self, entry *first)
{
    size_t start = self->count;

    if (self->is_full)
        return is_marked(self, first);
    enqueue(self, (held){ NULL, first }, self->weak_mark);
    for (size_t at = start; at < self->count; at++) {
        const entry *holder = self->queue[at].entry;

        for (size_t i = 1; i < holder->used; i++)
            enqueue(self, (held){ NULL, holder->cells[i].target }, self->weak_mark);
    }

    self->is_full = self->count > start && self->bytes > self->m->plan.budget_bytes;
    while (self->is_full && self->count > start)
        self->queue[--self->count].entry->mark = 0;
    return !self->is_full;
}

static void visit_weak_slot(tour *self, held holder, size_t index)
{
    machine *m = self->m;
    const tinge_weak_ref *slot = (void *)(words_of(holder) + index);
    const char *name = forms[holder.entry->form].name;
    entry *target = holder.entry->cells[index].target;

    if (!target) {
        cell_read(m, holder, index);
    } else if (target->mark == self->strong_mark) {
        held found = cell_read(m, holder, index);

        EXPECT(found.entry == target, "word %zu of the %s at %p has lost a reachable %s", index,
               name, holder.object, forms[target->form].name);
        EXPECT(tinge_weak_holds(m->t, slot, found.object) && !tinge_weak_holds(m->t, slot, NULL) &&
                   !m->d->weak_is_empty(slot),
               "the tests of a weak slot and a load differ on word %zu of a %s", index, name);
    } else if (tinge_weak_holds(m->t, slot, NULL)) {
        EXPECT(!cell_read(m, holder, index).entry, "word %zu of a %s is empty, but can be read",
               index, name);
    } else {
        EXPECT(!self->is_after_collection,
               "tinge_collect() left an unreachable%s %s in word %zu of the %s at %p",
               target->address ? ", unmoving" : "", forms[target->form].name, index, name,
               holder.object);
        if (!keep_weakly(self, target))
            cell_write(m, holder, index, (held){ NULL, NULL });
    }
}

static void visit_weak(tour *self, held holder)
{
    for (size_t i = 1; i < holder.entry->used; i++) {
        if (role_is_weak(form_role(holder.entry->form, i)))
            visit_weak_slot(self, holder, i);
    }
}

static void sweep(const tour *self)
{
    for (entry **link = &self->m->entries, *one; (one = *link);) {
        if (is_marked(self, one)) {
            link = &one->next;
            continue;
        }
        *link = one->next;
        self->m->entry_count--;
        free(one);
    }
}

static void make_tour(machine *m, bool is_after_collection)
{
    tour self = { .m = m,
                  .queue = must_calloc(m->entry_count + ROOT_SETS, sizeof(held)),
                  .strong_mark = m->last_mark + 1,
                  .weak_mark = m->last_mark + 2,
                  .is_after_collection = is_after_collection };

    m->last_mark += 2;
    for (size_t i = ROOT_SETS; i-- > 0;)
        enqueue(&self, m->sets[i], self.strong_mark);
    for (size_t i = 0; i < OPEN_STACKS; i++) {
        entry *open = m->open[i];

        if (open)
            enqueue(&self,
                    cells_check(m, tinge_unmoving_object(m->t, open->address), open, "range"),
                    self.strong_mark);
    }
    for (size_t i = 0; i < self.count; i++)
        visit_strong(&self, self.queue[i]);

    size_t strong_count = self.count;
    for (size_t i = 0; i < strong_count; i++)
        visit_weak(&self, self.queue[i]);

    sweep(&self);
    free(self.queue);
    m->fresh_bytes = 0;
    run_count_checked(strong_count);
}

/* A stray word on a conservative stack may keep anything. */
void audit(machine *m, bool collect)
{
    make_tour(m, false);
    if (!collect)
        return;
    tinge_collect(m->t);
    make_tour(m, m->actor->frames == m->t);
}
