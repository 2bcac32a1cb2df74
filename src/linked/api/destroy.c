/* destroy.c: ending a heap. */
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/api/fork_stop.h"
#include "linked/api/init.h"
#include "linked/control/help.h"
#include "linked/control/staff.h"
#include "linked/references/finalizers.h"
#include "linked/roots/root_set.h"
#include "os/library.h"
#include "telemetry/trace.h"

#include <tingegc/heap.h>

/* Finalizers may add more, and one may add itself without end. */
#define MOST_FINALIZER_ROUNDS 8

/* Whether the calling thread would return to code that is using the heap. */
static bool is_in_use_here(tinge_mutator *self)
{
    return self && (self->in_blocking_region || self->own->finalizers_running ||
                    tinge_mutator_context(self) != self->own || self->own->handle.frames_ ||
                    self->own->regions || tinge_latch_is_disabled(self->own));
}

/* The thread is blocked before and after. */
static void run_all_finalizers(tinge_mutator *self)
{
    bool any_due = true;

    for (unsigned round = 0; any_due && round < MOST_FINALIZER_ROUNDS; round++) {
        tinge_cycles_suspend();
        tinge_unblock(self);
        any_due = tinge_finalizers_make_all_due(self->own);
        tinge_cycles_resume();
        tinge_finalizers_run_all_due(self->own);
        tinge_block(self);
    }
}

/* Returns an error number. Otherwise no thread of the program's will use the heap again. */
static int vacate(tinge_finalize which)
{
    tinge_mutator *self = tinge_self;

    if (is_in_use_here(self) || tinge_finalizers_thread() == &tinge_me)
        return EBUSY;
    if (self)
        tinge_block(self);
    if (tinge_mutators_are_entered(tinge_finalizers_thread)) {
        if (self)
            tinge_unblock(self);
        return EBUSY;
    }
    if (!self && which == TINGE_FINALIZE_ALL) {
        if (!tinge_heap_attach(&tinge_this))
            return ENOMEM;
        self = tinge_self;
        tinge_block(self);
    }

    tinge_finalizers_dismiss_thread();
    if (which == TINGE_FINALIZE_ALL)
        run_all_finalizers(self);
    if (self)
        tinge_mutator_note_left(self);
    tinge_self = NULL;
    return 0;
}

static void shut_down(void)
{
    tinge_mutators_unbind();
    tinge_heaps_remove(&tinge_this);
    tinge_cycles_suspend();
    tinge_staff_dismiss();
    tinge_mutators_release();
    tinge_finalizers_release();
    tinge_root_set_release(&tinge_global_roots);
    tinge_root_set_release(&tinge_pinned);
    tinge_heap_finish_reports();
    tinge_trace_release();
    tinge_heap_end_now();
}

int tinge_heap_destroy(tinge_heap *heap, tinge_finalize which)
{
    if (!heap)
        return 0;
    TINGE_CHECK(which <= TINGE_FINALIZE_ALL,
                "%s: %u is neither TINGE_FINALIZE_NONE nor TINGE_FINALIZE_ALL", __func__,
                (unsigned)which);
    tinge_fork_step_aside();
    tinge_turn_to_heap(heap, __func__);
    TINGE_CHECK(tinge_is_running(), "%s: the default heap is not running", __func__);

    /* What such a heap had from malloc may be half changed, and its signal handler stays. */
    if (heap->why_lost) {
        tinge_heaps_remove(heap);
        tinge_heap_dismantle();
        return 0;
    }

    int error = vacate(which);
    if (error) {
        tinge_turn_away();
        errno = error;
        return -1;
    }

    void *library = heap->library;
    shut_down();
    tinge_heap_dismantle();
    tinge_fork_stop_dismiss_idle_watcher();
    return tinge_library_release(library);
}
